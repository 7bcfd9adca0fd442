//! One vCenter or host, and the calls made to it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use reqwest::header::{CONTENT_TYPE, COOKIE};
use reqwest::{RequestBuilder, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::io::StreamReader;

use super::session::Logins;
use super::tls::Trust;
use super::{Element, Error, Fault, MoRef, Password, ReadMethod, Session, xml};
use crate::changes::Permit;

/// Where and how to connect.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The address of `/sdk`.
    pub url: Url,
    pub user: String,
    pub trust: Trust,
    pub read_only: bool,
    pub max_calls: usize,
    pub timeout: Duration,
}

pub struct Client {
    pub(super) endpoint: Endpoint,
    password: Box<dyn Password>,
    /// A connection is driven by the runtime that opened it, so each has connections of its own.
    http: parking_lot::Mutex<HashMap<runtime::Id, reqwest::Client>>,
    pub(super) logins: Mutex<Logins>,
    /// What the server called the account at the last login.
    pub(super) account: parking_lot::Mutex<String>,
    mark: String,
    calls: Semaphore,
    /// Calls wait their turn here, so that the queue for `calls` is free for urgent ones.
    turns: Semaphore,
}

tokio::task_local! {
    static URGENT: ();
}

/// Has the calls of `work` take the next free place, ahead of all that wait.
pub async fn urgently<T>(work: impl Future<Output = T>) -> T {
    URGENT.scope((), work).await
}

impl Client {
    pub fn new(endpoint: Endpoint, password: Box<dyn Password>) -> Self {
        let [calls, turns] = [endpoint.max_calls; 2].map(Semaphore::new);
        let mark = uuid::Uuid::new_v4().simple().to_string();
        let account = endpoint.user.clone().into();
        Self {
            endpoint,
            password,
            http: Default::default(),
            logins: Mutex::default(),
            account,
            mark,
            calls,
            turns,
        }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The account as tasks and events name it: `VSPHERE.LOCAL\Administrator` for `administrator@vsphere.local`.
    pub fn account(&self) -> String {
        self.account.lock().clone()
    }

    /// What tells this client's sessions from all others in the server's list. It gives no access.
    pub fn mark(&self) -> &str {
        &self.mark
    }

    pub(super) async fn password(&self) -> Result<SecretString, Error> {
        self.password.read().await.map_err(Error::Setup)
    }

    pub(super) async fn call(&self, request: &Element) -> Result<Element, Error> {
        self.with_session(async |session| self.send(&session, request).await).await
    }

    /// Calls a method that changes nothing, and returns its response element.
    pub async fn query(
        &self,
        method: ReadMethod,
        this: &MoRef,
        arguments: impl IntoIterator<Item = Element>,
    ) -> Result<Element, Error> {
        let request = Element::call(method.name(), this, arguments);
        self.call(&request).await
    }

    /// The only way to send any other call. Only the executor can make a permit.
    pub async fn write(&self, _: &Permit, request: &Element) -> Result<Element, Error> {
        self.check_writable()?;
        self.call(request).await
    }

    pub fn check_writable(&self) -> Result<(), Error> {
        if self.endpoint.read_only { Err(Error::ReadOnly) } else { Ok(()) }
    }

    /// Work that met a dead session was not carried out, so it runs again in a new one.
    pub(super) async fn with_session<T, F>(&self, work: impl Fn(Arc<Session>) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let _turn = if URGENT.try_get().is_ok() { None } else { Some(self.turns.acquire().await) };
        let _permit = self.calls.acquire().await;
        let session = self.session().await?;
        match work(session.clone()).await {
            Err(error) if error.is("NotAuthenticated") => {
                self.forget(&session).await;
                work(self.session().await?).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn send(&self, session: &Session, request: &Element) -> Result<Element, Error> {
        self.stream(session, request, Duration::ZERO, "", |_, _| {}).await
    }

    /// Makes something that belongs to the session. Without an answer, it may exist under a name that we lack.
    pub(super) async fn create(&self, session: &Session, request: &Element) -> Result<MoRef, Error> {
        let risk = session.risk();
        let made = (self.send(session, request).await)
            .and_then(|made| made.reference_at("returnval").ok_or_else(|| Error::lacks("returnval")));
        if matches!(made, Ok(_) | Err(Error::Fault(_))) {
            risk.settle();
        }
        made
    }

    /// Sends a call that may take `patience` longer than others. See [`xml::read`] for `item` and `each`.
    pub(super) async fn stream(
        &self,
        session: &Session,
        request: &Element,
        patience: Duration,
        item: &str,
        each: impl FnMut(&Element, Element),
    ) -> Result<Element, Error> {
        self.within(patience, async {
            response(self.post(session, request)?.send().await?, item, each).await
        })
        .await
    }

    pub(super) async fn within<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let limit = self.endpoint.timeout + patience;
        tokio::time::timeout(limit, work).await.map_err(|_| Error::Timeout(limit))?
    }

    pub(super) fn post(&self, session: &Session, request: &Element) -> Result<RequestBuilder, Error> {
        if !request.is_writable() {
            return Err(Error::Unwritable);
        }
        let mut post = (self.http()?.post(self.endpoint.url.clone()))
            .header(CONTENT_TYPE, "text/xml; charset=utf-8")
            .header("SOAPAction", format!("\"urn:vim25/{}\"", session.version));
        if let Some(cookie) = &session.cookie {
            post = post.header(COOKIE, cookie.expose_secret());
        }
        Ok(post.body(request.envelope()))
    }

    /// Built on first use, so that a `ca_file` that is put right later needs no restart.
    pub(super) fn http(&self) -> Result<reqwest::Client, Error> {
        let (runtime, mut built) = (runtime::Handle::current().id(), self.http.lock());
        if let Some(http) = built.get(&runtime) {
            return Ok(http.clone());
        }
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(self.endpoint.trust.client_config()?)
            .user_agent(format!("halosphere/{} ({})", env!("CARGO_PKG_VERSION"), self.mark))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .connect_timeout(Duration::from_secs(10))
            .pool_idle_timeout(Duration::from_secs(20))
            .build()?;
        Ok(built.entry(runtime).or_insert(http).clone())
    }
}

pub(super) async fn read(
    reply: reqwest::Response,
    item: &str,
    each: impl FnMut(&Element, Element),
) -> Result<Element, Error> {
    Ok(xml::read(StreamReader::new(reply.bytes_stream().map_err(std::io::Error::other)), item, each).await?)
}

pub(super) async fn response(
    reply: reqwest::Response,
    item: &str,
    each: impl FnMut(&Element, Element),
) -> Result<Element, Error> {
    let status = reply.status();
    if !matches!(status, StatusCode::OK | StatusCode::INTERNAL_SERVER_ERROR) {
        return Err(Error::Status(status.as_u16()));
    }
    let body = read(reply, item, each).await?.take("Body").and_then(|mut body| body.children.pop());
    match body {
        Some(fault) if fault.name == "Fault" => Err(Fault::from_soap(&fault).into()),
        Some(response) if status.is_success() => Ok(response),
        _ if status.is_success() => Err(Error::lacks("SOAP body")),
        _ => Err(Error::Status(status.as_u16())),
    }
}
