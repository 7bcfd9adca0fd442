//! `/simulator/`: what tests use to look behind the scenes, and to make things go wrong.

use std::collections::BTreeMap;

use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::faults::Injection;
use super::http::{self, Request, Response};
use super::model::schema;
use super::service::Service;

/// Requests that are kept between two reads of the capture; later ones are not.
const MAX_CAPTURED: usize = 100_000;

#[derive(Default)]
pub struct Control {
    /// Methods that fail with `NoPermission`, and the privilege that each names.
    pub denied: BTreeMap<String, String>,
    pub injection: Injection,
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
        ("POST", "expire-sessions") => {
            service.end_sessions(|_| true);
            service.tags.sessions.clear();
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
    Ok(json!({}))
}

fn stats(service: &Service) -> serde_json::Value {
    let sessions = || service.sessions.values();
    let collectors = || sessions().flat_map(|session| session.collectors.values());
    let mut stats = json!(service.control.counts);
    stats["faults_left"] = service.control.injection.times.into();
    stats["soap_sessions"] = service.sessions.len().into();
    stats["rest_sessions"] = service.tags.sessions.len().into();
    stats["views"] = sessions().map(|session| session.views.len()).sum::<usize>().into();
    stats["filters"] = collectors().map(|collector| collector.filters()).sum::<usize>().into();
    stats
}
