//! A client's one session: how it begins and ends, and how none is left behind.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::RequestBuilder;
use reqwest::header::{COOKIE, SET_COOKIE};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{OnceCell, oneshot};

use super::client::{read, response};
use super::login::Refusals;
use super::{Client, Element, Error, MoRef};
use crate::retry;

/// How much longer than its caller a login is waited for, so that a late one can be logged out.
const LATE: Duration = Duration::from_secs(600);
const INSIST: Duration = Duration::from_secs(1800);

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

    /// Whether the server's API has this property, which an older one would refuse.
    pub fn knows(&self, path: &str) -> bool {
        const SINCE: &[(&str, [u32; 3])] = &[
            ("config.backingType", [7, 0, 0]),
            ("config.ftEncryptionMode", [7, 0, 2]),
            ("runtime.stateEncryption", [7, 0, 3]),
        ];
        let version =
            || self.about("apiVersion").split('.').map(|part| part.parse().unwrap_or(0)).chain([0, 0]);
        SINCE.iter().all(|(known, since)| *known != path || version().ge(*since))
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
    pub(super) cookie: Option<SecretString>,
    key: Option<String>,
    account: Option<String>,
    /// The server may hold something for it that we cannot name, and that only a logout frees.
    littered: AtomicBool,
    /// What runs esxcli on each host, by the host's moid.
    pub(super) executers: parking_lot::Mutex<HashMap<String, Arc<OnceCell<MoRef>>>>,
}

/// Marks its session as littered when dropped, by an error or by cancellation, unless it was settled.
pub(super) struct Risk<'a>(Option<&'a Session>);

impl Risk<'_> {
    pub fn settle(mut self) {
        self.0 = None;
    }
}

impl Drop for Risk<'_> {
    fn drop(&mut self) {
        self.0.inspect(|session| session.littered.store(true, Ordering::Relaxed));
    }
}

impl Session {
    pub(super) fn risk(&self) -> Risk<'_> {
        Risk(Some(self))
    }

    fn logout(&self) -> Result<Element, Error> {
        Ok(Element::call("Logout", &self.content.manager("sessionManager")?, []))
    }
}

#[derive(Default)]
pub(super) struct Logins {
    session: Option<Arc<Session>>,
    refusals: Refusals,
    closed: bool,
}

impl Client {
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
        logins.refusals.allow(&self.endpoint.user, &password)?;
        let anonymous = self.within(Duration::ZERO, self.greet()).await?;
        logins.refusals.begin(&password);
        match self.within(Duration::ZERO, self.log_in(anonymous, &password)).await {
            Ok(session) => {
                logins.refusals.accept(password);
                if let Some(account) = &session.account {
                    self.account.lock().clone_from(account);
                }
                Ok(logins.session.insert(session).clone())
            }
            Err(Error::Fault(fault)) if fault.refuses_login() => {
                logins.refusals.refuse(password);
                Err(Error::Login(self.endpoint.user.clone()))
            }
            Err(error) => {
                if matches!(error, Error::Fault(_) | Error::Status(503)) {
                    logins.refusals.acquit();
                }
                Err(error)
            }
        }
    }

    /// Drops a session that the server no longer knows, unless another task already has.
    pub async fn forget(&self, ended: &Arc<Session>) {
        self.logins.lock().await.session.take_if(|session| Arc::ptr_eq(session, ended));
    }

    /// Logs out of a littered session. It stays in use until that works, so sessions cannot pile up.
    pub async fn tidy(&self) -> Result<(), Error> {
        let session = self.logins.lock().await.session.clone();
        if let Some(session) = session.filter(|session| session.littered.load(Ordering::Relaxed)) {
            match self.send(&session, &session.logout()?).await {
                Ok(_) | Err(Error::Fault(_)) => self.forget(&session).await,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// What the server calls the present session, if there is one.
    pub async fn session_key(&self) -> Option<String> {
        self.logins.lock().await.session.as_ref()?.key.clone()
    }

    /// Ends every session but the present one that has one of these marks in its user agent. That
    /// takes `Sessions.TerminateSession`, and changes no setting, so `read_only` allows it.
    pub async fn end_marked(&self, marks: &[String]) -> Result<(), Error> {
        let session = self.session().await?;
        let (manager, own) = (session.content.manager("sessionManager")?, session.key.as_deref());
        let listed = self.properties(&manager, &["sessionList"]).await?;
        for other in listed.get("sessionList")?.iter().flat_map(|all| &all.children) {
            let agent = other.text_at("userAgent").unwrap_or_default();
            let is_ours = marks.iter().any(|mark| agent.ends_with(&format!("({mark})")));
            let Some(key) = other.text_at("key").filter(|key| is_ours && own.is_some_and(|own| own != *key))
            else {
                continue;
            };
            // Not `call`: if this session has ended meanwhile, the list may hold its successor.
            let request = Element::call("TerminateSession", &manager, [Element::leaf("sessionId", key)]);
            match self.send(&session, &request).await {
                Err(error) if !error.is("NotFound") => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Logs out for good.
    pub async fn close(&self) -> Result<(), Error> {
        let mut logins = self.logins.lock().await;
        logins.closed = true;
        let Some(session) = logins.session.take() else { return Ok(()) };
        self.send(&session, &session.logout()?).await.map(drop)
    }

    /// What the server tells anyone. Requests go in its newest API version: replies are read by name,
    /// so fields that it adds do no harm.
    async fn greet(&self) -> Result<Session, Error> {
        let reply = self.http()?.get(format!("{}/vimServiceVersions.xml", self.endpoint.url)).send().await?;
        if !reply.status().is_success() {
            return Err(Error::Status(reply.status().as_u16()));
        }
        let versions = read(reply, "", |_, _| {}).await?;
        let vim = versions.all("namespace").find(|namespace| namespace.text_at("name") == Some("urn:vim25"));
        let version = vim.and_then(first_dotted_version).ok_or_else(|| Error::lacks("vim25 version"))?;
        let session = Session { version: version.into(), ..Session::default() };
        let request =
            Element::call("RetrieveServiceContent", &MoRef::new("ServiceInstance", "ServiceInstance"), []);
        let content = self.send(&session, &request).await?.take("returnval");
        Ok(Session { content: Content(content.ok_or_else(|| Error::lacks("service content"))?), ..session })
    }

    /// The exchange is a task of its own, which logs out again if its caller has gone or cannot use the reply.
    async fn log_in(&self, mut session: Session, password: &SecretString) -> Result<Arc<Session>, Error> {
        let login = [
            Element::leaf("userName", &self.endpoint.user),
            Element::leaf("password", password.expose_secret()),
        ];
        let login = Element::call("Login", &session.content.manager("sessionManager")?, login);
        let login = self.post(&session, &login)?.timeout(self.endpoint.timeout + LATE);
        let logout = self.post(&session, &session.logout()?)?.timeout(self.endpoint.timeout);
        let (answer, answered) = oneshot::channel();
        tokio::spawn(async move {
            let mut unused = None;
            let exchange = async {
                let reply = login.send().await?;
                session.cookie = cookie(&reply);
                unused.clone_from(&session.cookie);
                let opened = response(reply, "", |_, _| {}).await?;
                session.key = opened.text_at("returnval.key").map(Into::into);
                session.account = opened.text_at("returnval.userName").map(Into::into);
                Ok(Arc::new(session))
            };
            let outcome = exchange.await;
            let (opened, refused) = (outcome.is_ok(), matches!(outcome, Err(Error::Fault(_))));
            let in_use = answer.send(outcome).is_ok() && opened;
            if let Some(cookie) = unused.filter(|_| !in_use && !refused) {
                let logout = logout.header(COOKIE, cookie.expose_secret());
                let _ = insist(|| send_again(&logout)).await;
            }
        });
        answered.await.map_err(|_| Error::Setup("the engine is stopping".into()))?
    }
}

/// The newest comes first, unless an internal name such as `uE1A2B3C4` stands before it.
fn first_dotted_version(namespace: &Element) -> Option<&str> {
    let prior = namespace.all("priorVersions").flat_map(|prior| prior.all("version"));
    let is_dotted =
        |name: &&str| name.contains('.') && name.split('.').all(|part| part.parse::<u32>().is_ok());
    namespace.all("version").chain(prior).map(|version| version.text.trim()).find(is_dotted)
}

fn cookie(reply: &reqwest::Response) -> Option<SecretString> {
    let cookies = reply.headers().get_all(SET_COOKIE).iter().filter_map(|cookie| cookie.to_str().ok());
    let cookies: Vec<_> = cookies.filter_map(|cookie| cookie.split(';').next()).collect();
    (!cookies.is_empty()).then(|| cookies.join("; ").into())
}

async fn send_again(request: &RequestBuilder) -> Result<Element, Error> {
    response(request.try_clone().ok_or(Error::Unwritable)?.send().await?, "", |_, _| {}).await
}

/// Repeats a request that frees something until the server itself answers it. The trouble that calls
/// for it may still last, and what it frees may otherwise stay for months.
pub(super) async fn insist<F>(request: impl FnMut() -> F) -> Result<Element, Error>
where
    F: Future<Output = Result<Element, Error>>,
{
    let policy = retry::RECONNECT.at_least_every(Duration::from_secs(60)).for_at_most(INSIST);
    policy.run(request, |error| error.fault().is_none()).await
}
