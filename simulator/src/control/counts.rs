//! What clients have asked for: the counts, and the requests that are kept.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::Control;
use crate::http::Request;
use crate::service::Service;
use crate::sessions::Account;

/// Requests that are kept between two reads of the capture; later ones are not.
const MAX_CAPTURED: usize = 100_000;
const KEPT_WRITES: usize = 1000;

#[derive(Default, Serialize)]
pub struct Counts {
    logins: u64,
    failed_logins: u64,
    gzipped: u64,
    calls: BTreeMap<&'static str, u64>,
    writes: BTreeMap<&'static str, u64>,
    esxcli: BTreeMap<String, u64>,
    rest_calls: BTreeMap<String, u64>,
    rest_writes: BTreeMap<String, u64>,
}

impl Control {
    /// Counts a login, and says whether an account that gave its password is let in.
    pub fn admit(&mut self, account: Option<Account>) -> Option<Account> {
        let account = account.filter(|account| !self.refused.contains(account.login));
        *if account.is_some() { &mut self.counts.logins } else { &mut self.counts.failed_logins } += 1;
        account
    }

    pub fn count_gzip(&mut self, gzipped: bool) {
        self.counts.gzipped += u64::from(gzipped);
    }

    pub fn count_call(&mut self, method: &'static str) {
        *self.counts.calls.entry(method).or_default() += 1;
    }

    pub fn count_esxcli(&mut self, command: &str) {
        *self.counts.esxcli.entry(command.into()).or_default() += 1;
    }

    pub fn count_rest(&mut self, method: &str, path: &str) {
        *self.counts.rest_calls.entry(format!("{method} {path}")).or_default() += 1;
    }

    pub fn count_write(&mut self, method: &'static str, by: Account, body: &[u8]) {
        *self.counts.writes.entry(method).or_default() += 1;
        self.keep_write("soap", by, method, "/sdk", body);
    }

    pub fn count_rest_write(&mut self, by: Account, request: &Request, path: &str) {
        let method = request.method().as_str();
        *self.counts.rest_writes.entry(format!("{method} {path}")).or_default() += 1;
        let sent = request.uri().path_and_query().map_or("", |sent| sent.as_str());
        self.keep_write("rest", by, method, sent, request.body());
    }

    fn keep_write(&mut self, api: &str, by: Account, method: &str, path: &str, body: &[u8]) {
        if self.write_requests.len() == KEPT_WRITES {
            self.write_requests.pop_front();
        }
        let body = String::from_utf8_lossy(body);
        self.write_requests.push_back(
            json!({ "api": api, "account": by.login, "method": method, "path": path, "body": body }),
        );
    }

    pub fn capture(&mut self, method: &str, action: &str, body: &str) {
        if let Some(captured) = self.captured.as_mut().filter(|captured| captured.len() < MAX_CAPTURED) {
            captured.push(json!({ "method": method, "soap_action": action, "body": body }));
        }
    }
}

pub fn stats(service: &Service) -> serde_json::Value {
    let sessions = || service.sessions.values();
    let collectors = || sessions().flat_map(|session| session.collectors.values());
    let mut stats = json!(service.control.counts);
    stats["faults_left"] = service.control.injection.times.into();
    stats["soap_sessions"] = service.sessions.len().into();
    stats["rest_sessions"] = service.rest.sessions.len().into();
    stats["collectors"] = (collectors().count().saturating_sub(service.sessions.len())).into();
    stats["views"] = sessions().map(|session| session.views.len()).sum::<usize>().into();
    stats["event_collectors"] =
        sessions().map(|session| session.event_collectors.len()).sum::<usize>().into();
    stats["filters"] = collectors().map(|collector| collector.filters()).sum::<usize>().into();
    stats
}
