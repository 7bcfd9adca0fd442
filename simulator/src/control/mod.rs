//! `/simulator/`: what tests use to look behind the scenes, and to make things go wrong.

mod estate;

use std::collections::BTreeMap;

use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use super::faults::Injection;
use super::http::{self, Request, Response};
use super::model::{Ref, Value, schema};
use super::service::Service;

/// Requests that are kept between two reads of the capture; later ones are not.
const MAX_CAPTURED: usize = 100_000;

#[derive(Default)]
pub struct Control {
    /// Methods that fail with `NoPermission`, and the privilege that each names.
    pub denied: BTreeMap<String, String>,
    pub injection: Injection,
    pub stopped: watch::Sender<bool>,
    /// The most objects in a page, whatever a client asks for.
    page: Option<i64>,
    counts: Counts,
    captured: Option<Vec<serde_json::Value>>,
}

#[derive(Default, Serialize)]
struct Counts {
    logins: u64,
    failed_logins: u64,
    calls: BTreeMap<&'static str, u64>,
    writes: BTreeMap<&'static str, u64>,
}

impl Control {
    pub fn page_limit(&self, asked: &Value) -> Value {
        match self.page {
            Some(most) if asked.number().is_none_or(|asked| asked > most) => most.into(),
            _ => asked.clone(),
        }
    }

    pub fn count_login(&mut self, succeeded: bool) {
        *if succeeded { &mut self.counts.logins } else { &mut self.counts.failed_logins } += 1;
    }

    pub fn count_call(&mut self, method: &'static str) {
        *self.counts.calls.entry(method).or_default() += 1;
    }

    pub fn count_write(&mut self, method: &'static str) {
        *self.counts.writes.entry(method).or_default() += 1;
    }

    pub fn capture(&mut self, method: &str, action: &str, body: &str) {
        if let Some(captured) = self.captured.as_mut().filter(|captured| captured.len() < MAX_CAPTURED) {
            captured.push(json!({ "method": method, "soap_action": action, "body": body }));
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Capture {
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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hold {
    host: String,
    held: bool,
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
            control.captured = serde_json::from_slice::<Capture>(body)?.enabled.then(Vec::new)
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
            let Hide { all, names } = serde_json::from_slice(body)?;
            let named = names.iter().map(|name| find(service, "ManagedEntity", name));
            let mut hidden: Vec<_> = named.collect::<anyhow::Result<_>>()?;
            hidden.extend(service.world.all("ManagedEntity").filter(|_| all).cloned());
            service.world.hide(hidden.into_iter().collect());
        }
        ("POST", "hold") => {
            let Hold { host, held } = serde_json::from_slice(body)?;
            let host = find(service, "HostSystem", &host)?;
            service.world.hold(&host, held);
        }
        ("POST", "datastore") => estate::datastore(service, serde_json::from_slice(body)?)?,
        ("POST", "set") => estate::set(service, serde_json::from_slice(body)?)?,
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

fn end_sessions(service: &mut Service) {
    service.end_sessions(|_| true);
    service.tags.sessions.clear();
}

/// The object that has this name or this id.
fn find(service: &Service, ty: &str, name: &str) -> anyhow::Result<Ref> {
    let is_called = |object: &&Ref| *object.id == *name || service.world.get(object, "name").text() == name;
    let found = service.world.all(ty).find(is_called);
    found.cloned().ok_or_else(|| anyhow::anyhow!("there is no {ty} called {name}"))
}

fn stats(service: &Service) -> serde_json::Value {
    let sessions = || service.sessions.values();
    let collectors = || sessions().flat_map(|session| session.collectors.values());
    let mut stats = json!(service.control.counts);
    stats["faults_left"] = service.control.injection.times.into();
    stats["soap_sessions"] = service.sessions.len().into();
    stats["rest_sessions"] = service.tags.sessions.len().into();
    stats["collectors"] = (collectors().count().saturating_sub(service.sessions.len())).into();
    stats["views"] = sessions().map(|session| session.views.len()).sum::<usize>().into();
    stats["filters"] = collectors().map(|collector| collector.filters()).sum::<usize>().into();
    stats
}
