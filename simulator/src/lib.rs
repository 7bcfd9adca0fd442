//! A simulated vCenter or ESXi host, for the demo, the tests and the benchmark.
//!
//! `docs/simulator.md` says what it serves and where it differs from the real thing.

pub mod cli;
mod collector;
mod control;
mod estate;
mod events;
mod faults;
mod http;
mod managers;
mod methods;
mod model;
mod properties;
mod rest;
mod server;
mod service;
mod sessions;
mod soap;
mod tasks;
#[cfg(test)]
mod tests;
mod world;
mod writes;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub use self::estate::{Estate, Release};
use self::server::{Door, Identity, Server};
use self::service::{Pace, Service};
use self::sessions::Account;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0}: {1}; choose another address, or port 0 for any free port")]
    Listen(SocketAddr, std::io::Error),
    #[error("virtual machines need a host to run on; ask for at least one host")]
    NoHosts,
    #[error(
        "{0} is no method that leaves a task; name one such as EnterMaintenanceMode_Task or UpdateOptions"
    )]
    NoTask(String),
    #[error(transparent)]
    Load(#[from] estate::recording::Error),
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}

#[derive(Debug, Clone)]
pub struct Config {
    pub listen: SocketAddr,
    pub estate: Estate,
    /// A `govc object.save` folder to serve in place of `estate`.
    pub load: Option<PathBuf>,
    /// Added to every request.
    pub latency: Duration,
    /// How long the tasks of these methods take.
    pub task_times: Vec<(String, Duration)>,
    /// How long properties lag behind a write.
    pub lag: Duration,
    /// Whether replies are compressed for a client that asks.
    pub gzip: bool,
    /// The organisation that issues its TLS certificate, and the days until that expires.
    pub cert_issuer: Option<String>,
    pub cert_days: Option<i32>,
}

impl Default for Config {
    /// The default estate, on a free loopback port.
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            estate: Estate::default(),
            load: None,
            latency: Duration::ZERO,
            task_times: Vec::new(),
            lag: Duration::ZERO,
            gzip: true,
            cert_issuer: None,
            cert_days: None,
        }
    }
}

/// How to reach a running simulator. Dropping it stops the simulator.
#[derive(Debug, Serialize)]
pub struct Endpoint {
    /// `https://<address>/sdk`.
    pub url: String,
    pub user: &'static str,
    /// The password of every account.
    pub password: &'static str,
    /// The certificate's SHA-256 digest, as `AB:CD:…`.
    pub thumbprint: String,
    /// A second administrator.
    pub operator_user: &'static str,
    pub read_only_user: &'static str,
    /// A second address of the same service, which meets no injected fault and stays open while it is stopped.
    pub backstage_url: String,
    /// The certificate in PEM form. It is its own authority.
    #[serde(skip)]
    pub certificate: String,
    #[serde(skip)]
    _server: JoinSet<()>,
}

/// Builds the inventory and serves it on the current runtime.
pub async fn start(config: Config) -> Result<Endpoint, Error> {
    let Config { listen, estate, load, latency, task_times, lag, gzip, cert_issuer, cert_days } = config;
    let mut pace = Pace::default();
    (pace.latency, pace.lag) = (latency, lag);
    task_times.iter().try_for_each(|(method, time)| pace.set_time(method, *time))?;
    let bind = async |address| {
        let bound =
            TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
        bound.map_err(|error| Error::Listen(address, error))
    };
    let (address, listener) = bind(listen).await?;
    let (backstage_address, backstage) = bind(SocketAddr::new(listen.ip(), 0)).await?;
    let world = match load {
        Some(folder) => estate::recording::load(&folder)?,
        None if estate.hosts == 0 && estate.vms > 0 && !estate.standalone => return Err(Error::NoHosts),
        None => estate.build(),
    };
    let [user, operator_user, read_only_user] = Account::all(world.is_vcenter()).map(|account| account.login);
    let Identity { acceptor, pem, thumbprint } = Identity::new(cert_issuer, cert_days)?;
    let mut server = JoinSet::new();
    let shared = Arc::new(Server { service: Arc::new(Service::new(world, pace).into()), acceptor, gzip });
    server.spawn(shared.clone().run_front(listener, address));
    server.spawn(shared.run(backstage, Door::Backstage));
    Ok(Endpoint {
        url: format!("https://{address}/sdk"),
        user,
        password: sessions::PASSWORD,
        thumbprint,
        operator_user,
        read_only_user,
        backstage_url: format!("https://{backstage_address}/sdk"),
        certificate: pem,
        _server: server,
    })
}
