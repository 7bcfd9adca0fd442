//! `/simulator/`: what tests use to look behind the scenes, and to make things go wrong.

mod copy;
mod counts;
mod data;
mod estate;
mod set;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::Duration;

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;

use self::counts::{Counts, stats};
use super::faults::Injection;
use super::http::{self, Request, Response};
use super::model::{Ref, Value, schema};
use super::service::Service;
use super::sessions::Account;

#[derive(Default)]
pub struct Control {
    /// Methods that fail with `NoPermission`, and the privilege that each names.
    pub denied: BTreeMap<String, String>,
    pub injection: Injection,
    pub stopped: watch::Sender<bool>,
    /// Logins of the accounts that see no tag.
    pub without_tags: HashSet<&'static str>,
    /// The longest REST reply in bytes, if not vCenter's own.
    pub rest_limit: Option<u64>,
    pub internal_version: bool,
    /// Logins of the accounts whose right password is refused.
    refused: HashSet<&'static str>,
    /// The most objects in a page, whatever a client asks for.
    page: Option<i64>,
    counts: Counts,
    captured: Option<Vec<serde_json::Value>>,
    write_requests: VecDeque<serde_json::Value>,
}

impl Control {
    pub fn page_limit(&self, asked: &Value) -> Value {
        match self.page {
            Some(most) if asked.number().is_none_or(|asked| asked > most) => most.into(),
            _ => asked.clone(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Switch {
    enabled: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ignore {
    key: String,
    ignored: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deny {
    method: String,
    denied: bool,
    privilege: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    objects: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hide {
    #[serde(default)]
    all: bool,
    #[serde(default)]
    names: Vec<String>,
    /// The only hosts and machines that show.
    only: Option<HashSet<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hold {
    host: String,
    held: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskTime {
    method: String,
    ms: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Delay {
    ms: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RestLimit {
    bytes: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EventKey {
    next: i32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Restrictions {
    user: String,
    refused: Option<bool>,
    sees_tags: Option<bool>,
}

pub fn handle(service: &mut Service, path: &str, request: &Request) -> Response {
    match command(service, path, request) {
        Ok(answer) => http::json(StatusCode::OK, &answer),
        Err(error) => http::json(StatusCode::BAD_REQUEST, &json!({ "error": error.to_string() })),
    }
}

fn command(service: &mut Service, path: &str, request: &Request) -> anyhow::Result<serde_json::Value> {
    let (control, body) = (&mut service.control, request.body());
    match (request.method().as_str(), path) {
        ("GET", "stats") => return Ok(stats(service)),
        ("POST", "reset-stats") => control.counts = Counts::default(),
        ("GET", "capture") => {
            return Ok(control.captured.as_mut().map(std::mem::take).unwrap_or_default().into());
        }
        ("POST", "capture") => {
            control.captured = serde_json::from_slice::<Switch>(body)?.enabled.then(Vec::new)
        }
        ("POST", "expire-sessions") => end_sessions(service),
        ("POST", "stop") => {
            control.stopped.send_replace(true);
            end_sessions(service);
        }
        ("POST", "start") => {
            if *control.stopped.borrow() {
                end_sessions(service);
                service.control.stopped.send_replace(false);
            }
        }
        ("POST", "page") => control.page = serde_json::from_slice::<Page>(body)?.objects,
        ("POST", "hide") => {
            let Hide { all, names, only } = serde_json::from_slice(body)?;
            let named = names.iter().map(|name| find(service, "ManagedEntity", name));
            let mut hidden: Vec<_> = named.collect::<anyhow::Result<_>>()?;
            hidden.extend(service.world.all("ManagedEntity").filter(|_| all).cloned());
            if let Some(only) = only {
                let world = &service.world;
                let every = world.all("HostSystem").chain(world.all("VirtualMachine"));
                hidden.extend(every.filter(|it| !only.contains(world.get(it, "name").text())).cloned());
            }
            service.world.hide(hidden.into_iter().collect());
        }
        ("POST", "hold") => {
            let Hold { host, held } = serde_json::from_slice(body)?;
            let host = find(service, "HostSystem", &host)?;
            service.world.hold(&host, held);
        }
        ("POST", "datastore") => estate::datastore(service, serde_json::from_slice(body)?)?,
        ("POST", "copy") => copy::copy(service, serde_json::from_slice(body)?)?,
        ("POST", "set") => set::set(service, serde_json::from_slice(body)?)?,
        ("POST", "esxcli-data") => data::esxcli(service, serde_json::from_slice(body)?)?,
        ("POST", "rest-data") => data::rest(service, serde_json::from_slice(body)?)?,
        ("POST", "certificate") => data::certificate(service, serde_json::from_slice(body)?)?,
        ("POST", "license") => data::license(service, serde_json::from_slice(body)?)?,
        ("POST", "host-profile") => data::host_profile(service, serde_json::from_slice(body)?)?,
        ("POST", "reboot") => data::reboot(service, serde_json::from_slice(body)?)?,
        ("POST", "secrets") => return data::secrets(service, serde_json::from_slice(body)?),
        ("POST", "rollback") => {
            service.world.network_follows = !serde_json::from_slice::<Switch>(body)?.enabled
        }
        ("GET", "write-requests") => return Ok(control.write_requests.drain(..).collect()),
        ("POST", "esxcli") => estate::esxcli(service, serde_json::from_slice(body)?)?,
        ("POST", "push") => estate::push(service, serde_json::from_slice(body)?)?,
        ("POST", "in-maintenance") => estate::in_maintenance(service, serde_json::from_slice(body)?),
        ("POST", "swap-hosts") => {
            estate::swap_hosts(service, serde_json::from_slice(body)?)?;
            end_sessions(service);
        }
        ("GET", "writes") => return Ok(serde_json::to_value(&service.writes)?),
        ("POST", "task-time") => {
            let TaskTime { method, ms } = serde_json::from_slice(body)?;
            service.pace.set_time(&method, Duration::from_millis(ms))?;
        }
        ("POST", "finish-tasks") => service.pace.finish.send_replace(()),
        ("POST", "latency") => {
            service.pace.latency = Duration::from_millis(serde_json::from_slice::<Delay>(body)?.ms)
        }
        ("POST", "lag") => {
            service.pace.lag = Duration::from_millis(serde_json::from_slice::<Delay>(body)?.ms);
            service.world.end_lags(|_| true);
        }
        ("POST", "account") => restrict(service, serde_json::from_slice(body)?)?,
        ("POST", "rest-limit") => control.rest_limit = serde_json::from_slice::<RestLimit>(body)?.bytes,
        ("POST", "internal-version") => {
            control.internal_version = serde_json::from_slice::<Switch>(body)?.enabled
        }
        ("POST", "event-key") => {
            service.events.last_key = serde_json::from_slice::<EventKey>(body)?.next.wrapping_sub(1)
        }
        ("POST", "fault") => control.injection = serde_json::from_slice(body)?,
        ("POST", "ignore-option") => {
            let Ignore { key, ignored } = serde_json::from_slice(body)?;
            service.world.ignored_options.remove(&key);
            service.world.ignored_options.extend(ignored.then_some(key));
        }
        ("POST", "deny") => {
            let Deny { method, denied, privilege } = serde_json::from_slice(body)?;
            let known =
                schema::method(&method).ok_or_else(|| anyhow::anyhow!("there is no method {method}"))?;
            control.denied.remove(&method);
            control
                .denied
                .extend(denied.then(|| (method, privilege.unwrap_or_else(|| known.privilege.into()))));
        }
        (method, _) => anyhow::bail!("there is no command {method} /simulator/{path}; see docs/simulator.md"),
    }
    service.publish();
    Ok(json!({}))
}

fn restrict(
    service: &mut Service,
    Restrictions { user, refused, sees_tags }: Restrictions,
) -> anyhow::Result<()> {
    let logins = Account::all(service.world.is_vcenter()).map(|account| account.login);
    let login = logins.into_iter().find(|login| *login == user);
    let login = login.ok_or_else(|| anyhow::anyhow!("there is no account {user}; use one of {logins:?}"))?;
    let Control { refused: all_refused, without_tags, .. } = &mut service.control;
    for (logins, wanted) in [(all_refused, refused), (without_tags, sees_tags.map(|sees| !sees))] {
        if let Some(wanted) = wanted {
            logins.remove(login);
            logins.extend(wanted.then_some(login));
        }
    }
    Ok(())
}

fn end_sessions(service: &mut Service) {
    service.end_sessions(|_| true);
    service.rest.sessions.clear();
}

/// The object that has this name or this id.
fn find(service: &Service, ty: &str, name: &str) -> anyhow::Result<Ref> {
    let name_of =
        |object: &Ref| service.world.get(object, "name").or(service.world.get(object, "info.name")).text();
    let is_called = |object: &&Ref| *object.id == *name || name_of(object) == name;
    let found = service.world.all(ty).find(is_called);
    found.cloned().ok_or_else(|| anyhow::anyhow!("there is no {ty} called {name}"))
}
