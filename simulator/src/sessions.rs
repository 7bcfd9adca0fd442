//! Accounts, and the sessions that they open.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};

use super::collector::Collector;
use super::model::{Ref, Value, data};

/// The accounts are published: the simulator guards nothing.
pub const PASSWORD: &str = "simulated-Passw0rd";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Account {
    /// What is typed to log in.
    pub login: &'static str,
    /// What sessions and tasks show.
    pub principal: &'static str,
    read_only: bool,
}

impl Account {
    /// The administrator, a second one (so that changes can be told apart), and a read-only account.
    pub fn all(on_vcenter: bool) -> [Self; 3] {
        let names = match on_vcenter {
            true => [
                ("administrator@vsphere.local", "VSPHERE.LOCAL\\Administrator"),
                ("operator@vsphere.local", "VSPHERE.LOCAL\\operator"),
                ("readonly@vsphere.local", "VSPHERE.LOCAL\\readonly"),
            ],
            false => [("root", "root"), ("operator", "operator"), ("readonly", "readonly")],
        };
        names.map(|(login, principal)| Self { login, principal, read_only: login.starts_with("readonly") })
    }

    pub fn authenticate(on_vcenter: bool, login: &str, password: &str) -> Option<Self> {
        let is_named =
            |it: &Self| [it.login, it.principal].iter().any(|name| name.eq_ignore_ascii_case(login));
        Self::all(on_vcenter).into_iter().find(is_named).filter(|_| password == PASSWORD)
    }

    pub fn has(&self, privilege: &str) -> bool {
        !self.read_only || privilege.starts_with("System.")
    }
}

/// A SOAP session, with what it has created. All of that ends with it.
pub struct Session {
    pub key: String,
    pub account: Account,
    pub collectors: HashMap<Ref, Collector>,
    pub views: HashSet<Ref>,
    pub event_collectors: HashSet<Ref>,
    user_agent: String,
    since: DateTime<Utc>,
    last_call: DateTime<Utc>,
    calls: usize,
}

impl Session {
    /// Each session has the default collector to itself.
    pub fn new(account: Account, user_agent: &str, default_collector: Option<Ref>) -> Self {
        Self {
            key: uuid::Uuid::new_v4().to_string(),
            account,
            collectors: default_collector.into_iter().map(|it| (it, Collector::default())).collect(),
            views: HashSet::new(),
            event_collectors: HashSet::new(),
            user_agent: user_agent.to_owned(),
            since: Utc::now(),
            last_call: Utc::now(),
            calls: 0,
        }
    }

    pub fn count_call(&mut self) {
        self.calls += 1;
        self.last_call = Utc::now();
    }

    /// A reference to an object that belongs to this session.
    pub fn allocate(&self, ty: &str) -> Ref {
        Ref::new(ty, format!("session[{}]{}", self.key, uuid::Uuid::new_v4()))
    }

    pub fn describe(&self) -> Value {
        data!("UserSession" {
            key: self.key.as_str(),
            userName: self.account.principal,
            fullName: self.account.login,
            loginTime: self.since,
            lastActiveTime: self.last_call,
            locale: "en",
            messageLocale: "en",
            extensionSession: false,
            ipAddress: "127.0.0.1",
            userAgent: self.user_agent.as_str(),
            callCount: self.calls,
        })
    }
}
