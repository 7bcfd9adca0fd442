//! One vCenter or host: its single session, and calls made within it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::TryStreamExt;
use reqwest::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use reqwest::{StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Mutex, Semaphore};
use tokio_util::io::StreamReader;

use super::login::Refusals;
use super::tls::Trust;
use super::{Element, Error, Fault, MoRef, Password, xml};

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

/// The server's `ServiceContent`.
#[derive(Debug, Default)]
pub struct Content(Element);

impl Content {
    pub fn manager(&self, name: &str) -> Result<MoRef, Error> {
        self.0.reference_at(name).ok_or_else(|| Error::lacks(name))
    }

    pub fn about(&self, field: &str) -> &str {
        self.0.get("about").and_then(|about| about.text_at(field)).unwrap_or_default()
    }

    pub fn is_vcenter(&self) -> bool {
        self.about("apiType") == "VirtualCenter"
    }
}

#[derive(Default)]
pub struct Session {
    pub content: Content,
    /// The API version that requests are sent in.
    pub version: String,
    key: Option<String>,
    cookie: Option<SecretString>,
}

#[derive(Default)]
struct Logins {
    session: Option<Arc<Session>>,
    refusals: Refusals,
    closed: bool,
}

pub struct Client {
    pub(super) endpoint: Endpoint,
    password: Box<dyn Password>,
    http: OnceLock<reqwest::Client>,
    logins: Mutex<Logins>,
    calls: Semaphore,
}

impl Client {
    pub fn new(endpoint: Endpoint, password: Box<dyn Password>) -> Self {
        let calls = Semaphore::new(endpoint.max_calls);
        Self { endpoint, password, http: OnceLock::new(), logins: Mutex::default(), calls }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The session, after logging in if there is none.
    pub async fn session(&self) -> Result<Arc<Session>, Error> {
        let mut logins = self.logins.lock().await;
        if let Some(session) = &logins.session {
            return Ok(session.clone());
        }
        if logins.closed {
            return Err(Error::Setup("the engine is stopping".into()));
        }
        let password = self.password().await?;
        let refused = || Error::Login(self.endpoint.user.clone());
        if !logins.refusals.allow(&password) {
            return Err(refused());
        }
        match self.within(Duration::ZERO, self.log_in(&password)).await {
            Ok(session) => {
                logins.refusals = Refusals::default();
                Ok(logins.session.insert(Arc::new(session)).clone())
            }
            Err(error) if error.is("InvalidLogin") => {
                logins.refusals.record(password);
                Err(refused())
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn password(&self) -> Result<SecretString, Error> {
        self.password.read().await.map_err(Error::Setup)
    }

    /// Drops a session that the server no longer knows, unless another task already has.
    pub async fn forget(&self, ended: &Arc<Session>) {
        self.logins.lock().await.session.take_if(|session| Arc::ptr_eq(session, ended));
    }

    /// What the server calls the present session, if there is one.
    pub async fn session_key(&self) -> Option<String> {
        self.logins.lock().await.session.as_ref()?.key.clone()
    }

    /// Ends an earlier session of ours. That changes no setting, so `read_only` allows it.
    pub async fn terminate(&self, key: &str) -> Result<(), Error> {
        let manager = self.session().await?.content.manager("sessionManager")?;
        self.call(&Element::call("TerminateSession", &manager, [Element::leaf("sessionId", key)]))
            .await
            .map(drop)
    }

    /// Logs out for good.
    pub async fn close(&self) -> Result<(), Error> {
        let mut logins = self.logins.lock().await;
        logins.closed = true;
        let Some(session) = logins.session.take() else { return Ok(()) };
        let logout = Element::call("Logout", &session.content.manager("sessionManager")?, []);
        self.send(&session, &logout).await.map(drop)
    }

    /// Makes a call that changes nothing, and returns its response element.
    pub async fn call(&self, request: &Element) -> Result<Element, Error> {
        self.with_session(async |session| self.send(&session, request).await).await
    }

    /// Makes a call that changes something. Every write goes through here.
    pub async fn write(&self, request: &Element) -> Result<Element, Error> {
        if self.endpoint.read_only {
            return Err(Error::ReadOnly);
        }
        self.call(request).await
    }

    /// The one retry: work that met a dead session was not carried out, so it runs again in a new one.
    pub(super) async fn with_session<T, F>(&self, work: impl Fn(Arc<Session>) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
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

    /// Sends a call that may take `patience` longer than others. See [`xml::read`] for `item` and `each`.
    pub(super) async fn stream(
        &self,
        session: &Session,
        request: &Element,
        patience: Duration,
        item: &str,
        each: impl FnMut(&Element, Element),
    ) -> Result<Element, Error> {
        self.within(patience, async { response(self.post(session, request).await?, item, each).await }).await
    }

    pub(super) async fn within<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let limit = self.endpoint.timeout + patience;
        tokio::time::timeout(limit, work).await.map_err(|_| Error::Timeout(limit))?
    }

    async fn log_in(&self, password: &SecretString) -> Result<Session, Error> {
        let mut session = Session { version: self.version().await?, ..Session::default() };
        let request =
            Element::call("RetrieveServiceContent", &MoRef::new("ServiceInstance", "ServiceInstance"), []);
        let content = self.send(&session, &request).await?.take("returnval");
        session.content = Content(content.ok_or_else(|| Error::lacks("service content"))?);
        let login = [
            Element::leaf("userName", &self.endpoint.user),
            Element::leaf("password", password.expose_secret()),
        ];
        let login = Element::call("Login", &session.content.manager("sessionManager")?, login);
        let reply = self.post(&session, &login).await?;
        let cookies = reply.headers().get_all(SET_COOKIE).iter().filter_map(|cookie| cookie.to_str().ok());
        let cookies: Vec<_> = cookies.filter_map(|cookie| cookie.split(';').next()).collect();
        session.cookie = Some(cookies.join("; ").into());
        match response(reply, "", |_, _| {}).await {
            Ok(user) => Ok(Session { key: user.text_at("returnval.key").map(Into::into), ..session }),
            Err(error @ (Error::Fault(_) | Error::Status(_))) => Err(error),
            // The server may have opened the session though its reply was damaged.
            Err(error) => {
                let logout = Element::call("Logout", &session.content.manager("sessionManager")?, []);
                self.send(&session, &logout).await.ok();
                Err(error)
            }
        }
    }

    /// The server's newest API version. Replies are read by name, so fields that it adds do no harm.
    async fn version(&self) -> Result<String, Error> {
        let url = format!("{}/vimServiceVersions.xml", self.endpoint.url);
        let reply = self.http()?.get(url).send().await?;
        if !reply.status().is_success() {
            return Err(Error::Status(reply.status().as_u16()));
        }
        let versions = read(reply, "", |_, _| {}).await?;
        let vim = versions.all("namespace").find(|namespace| namespace.text_at("name") == Some("urn:vim25"));
        Ok(vim
            .and_then(|vim| vim.text_at("version"))
            .ok_or_else(|| Error::lacks("vim25 version"))?
            .trim()
            .into())
    }

    async fn post(&self, session: &Session, request: &Element) -> Result<reqwest::Response, Error> {
        if !request.is_writable() {
            return Err(Error::Unwritable);
        }
        let mut post = (self.http()?.post(self.endpoint.url.clone()))
            .header(CONTENT_TYPE, "text/xml; charset=utf-8")
            .header("SOAPAction", format!("\"urn:vim25/{}\"", session.version));
        if let Some(cookie) = &session.cookie {
            post = post.header(COOKIE, cookie.expose_secret());
        }
        Ok(post.body(request.envelope()).send().await?)
    }

    /// Built on first use, so that a `ca_file` that is put right later needs no restart.
    pub(super) fn http(&self) -> Result<&reqwest::Client, Error> {
        if let Some(http) = self.http.get() {
            return Ok(http);
        }
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(self.endpoint.trust.client_config()?)
            .user_agent(concat!("halosphere/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .connect_timeout(Duration::from_secs(10))
            .pool_idle_timeout(Duration::from_secs(20))
            .build()?;
        Ok(self.http.get_or_init(|| http))
    }
}

async fn read(
    reply: reqwest::Response,
    item: &str,
    each: impl FnMut(&Element, Element),
) -> Result<Element, Error> {
    Ok(xml::read(StreamReader::new(reply.bytes_stream().map_err(std::io::Error::other)), item, each).await?)
}

async fn response(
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
