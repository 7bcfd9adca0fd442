//! HTTPS: the certificate, connections, and the choice of API by path.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::CONTENT_ENCODING;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::estate::certificate;
use super::http::{self, Request, Response};
use super::service::Service;
use super::{Error, control, rest, soap};

const MAX_REQUEST: usize = 16 << 20;

/// A fresh self-signed certificate for the loopback names.
pub struct Identity {
    pub acceptor: TlsAcceptor,
    pub pem: String,
    pub thumbprint: String,
}

impl Identity {
    pub fn new(issuer: Option<String>, days: Option<i32>) -> Result<Self, Error> {
        let key = rcgen::KeyPair::generate()?;
        let mut params = rcgen::CertificateParams::new(["localhost", "127.0.0.1", "::1"].map(String::from))?;
        params.distinguished_name.push(rcgen::DnType::CommonName, "Halosphere simulator");
        if let Some(issuer) = issuer {
            params.distinguished_name.push(rcgen::DnType::OrganizationName, issuer);
        }
        if let Some(end) = days.and_then(|days| certificate::in_days(days.into())) {
            certificate::end_at(&mut params, end);
        }
        let certificate = params.self_signed(&key)?;
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which a simulator can do without"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let config = rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        let digest = ring::digest::digest(&ring::digest::SHA256, certificate.der());
        let pairs: Vec<_> = digest.as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
        Ok(Self { acceptor: Arc::new(config).into(), pem: certificate.pem(), thumbprint: pairs.join(":") })
    }
}

pub struct Server {
    pub service: Arc<Mutex<Service>>,
    pub acceptor: TlsAcceptor,
    pub gzip: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    Front,
    Backstage,
}

impl Server {
    /// Serves the main address, and refuses connections to it while the service is stopped.
    pub async fn run_front(self: Arc<Self>, mut listener: TcpListener, address: SocketAddr) {
        let mut stopped = self.service.lock().control.stopped.subscribe();
        loop {
            tokio::select! {
                () = self.clone().run(listener, Door::Front) => {}
                _ = stopped.changed() => {}
            }
            let reopened = async {
                // Bound and not listening: nothing else can be given the port meanwhile.
                let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
                socket.set_reuseaddr(true)?;
                socket.bind(address)?;
                let _ = stopped.wait_for(|stopped| !stopped).await;
                socket.listen(1024)
            };
            match reopened.await {
                Ok(reopened) => listener = reopened,
                Err(error) => return eprintln!("{}", Error::Listen(address, error)),
            }
        }
    }

    /// Serves until it is dropped, which also closes every connection.
    pub async fn run(self: Arc<Self>, listener: TcpListener, door: Door) {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(connections.spawn(self.clone().connection(stream, door))),
                // Out of descriptors: some come free as connections close.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }

    /// An error here is one client's broken connection, and concerns nobody else.
    async fn connection(self: Arc<Self>, stream: TcpStream, door: Door) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let stream = TokioIo::new(self.acceptor.accept(stream).await?);
        let service = hyper::service::service_fn(|request| self.exchange(request, door));
        Ok(hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await?)
    }

    /// One request and its response. Whatever the network does to them, such as delay, happens
    /// here; an error drops the connection.
    async fn exchange(&self, request: hyper::Request<Incoming>, door: Door) -> anyhow::Result<Response> {
        let (head, body) = request.into_parts();
        let Ok(body) = Limited::new(body, MAX_REQUEST).collect().await else {
            return Ok(http::empty(StatusCode::PAYLOAD_TOO_LARGE));
        };
        let request = Request::from_parts(head, body.to_bytes());
        if let Some(command) = request.uri().path().strip_prefix("/simulator/") {
            return Ok(control::handle(&mut self.service.lock(), command, &request));
        }
        let latency = self.service.lock().pace.latency;
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        let fault =
            (door == Door::Front).then(|| self.service.lock().control.injection.take(&request)).flatten();
        match fault {
            Some(fault) => fault.spoil(self.route(&request)).await,
            None if self.gzip && http::accepts_gzip(&request) => {
                let response = http::gzipped(self.route(&request).await).await?;
                self.service.lock().control.count_gzip(response.headers().contains_key(CONTENT_ENCODING));
                Ok(response)
            }
            None => Ok(self.route(&request).await),
        }
    }

    async fn route(&self, request: &Request) -> Response {
        match (request.method().as_str(), request.uri().path()) {
            ("POST", "/sdk" | "/sdk/" | "/sdk/vimService") => soap::handle(&self.service, request).await,
            ("GET", "/sdk/vimServiceVersions.xml") => {
                let service = self.service.lock();
                soap::versions(
                    service.world.content("about.apiVersion").text(),
                    service.control.internal_version,
                )
            }
            (_, path) => match path.strip_prefix("/api/") {
                Some(path) => rest::handle(&mut self.service.lock(), path, request),
                None => http::empty(StatusCode::NOT_FOUND),
            },
        }
    }
}
