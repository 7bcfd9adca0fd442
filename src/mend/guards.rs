//! What stops a mend: the pause, the breaker, the limit per cluster, windows and maintenance mode.

use std::collections::HashMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::drift::Policy;
use crate::inventory::Object;
use crate::kind::Kind;
use crate::store;

/// Why a mend is held: a word for programs, and a sentence for people.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub reason: &'static str,
    pub detail: String,
}

impl Hold {
    pub fn new(reason: &'static str, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }
}

/// Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Switches {
    /// Why, if it is paused.
    pub paused: Option<String>,
    pub breaker_open: bool,
}

#[derive(Default)]
pub(super) struct Guards {
    pub switches: Switches,
    /// When each object last moved away from a state that held.
    drifted: HashMap<i64, Instant>,
    /// By cluster, when each object's last mend ended; `None` while it runs.
    mending: HashMap<String, HashMap<i64, Option<Instant>>>,
}

/// Objects in no cluster share one limit for their vCenter.
pub(super) fn cluster_of(object: &Object) -> String {
    format!(
        "{}/{}",
        object.vcenter.name,
        object.profile().cluster.as_ref().map_or("", |cluster| &cluster.moid)
    )
}

impl Guards {
    /// Counts a drift. Returns how many objects have drifted, if that opens the breaker.
    pub fn note_drift(&mut self, object: i64, config: &Config) -> Option<usize> {
        self.drifted.insert(object, Instant::now());
        if self.switches.breaker_open || self.drifted.len() <= config.breaker_limit {
            return None;
        }
        self.drifted.retain(|_, at| at.elapsed() < config.breaker_window);
        self.switches.breaker_open = self.drifted.len() > config.breaker_limit;
        self.switches.breaker_open.then_some(self.drifted.len())
    }

    pub fn close_breaker(&mut self) {
        self.switches.breaker_open = false;
        self.drifted.clear();
    }

    /// `touched` are the objects that would be written to.
    pub fn check(
        &self,
        object: &Object,
        touched: &[&Object],
        policy: &Policy,
        config: &Config,
    ) -> Result<(), Hold> {
        if let Some(why) = &self.switches.paused {
            return Err(Hold::new("paused", format!("mending is paused ({why}); run `halosphere resume`")));
        }
        if self.switches.breaker_open {
            let detail = format!(
                "more than {} objects drifted at once; if they should be mended, run `halosphere resume`",
                config.breaker_limit
            );
            return Err(Hold::new("breaker", detail));
        }
        if !policy.problems.is_empty() {
            return Err(Hold::new("bad_policy", policy.problems.join("; ")));
        }
        if policy
            .windows
            .as_ref()
            .is_some_and(|windows| !windows.iter().any(|window| window.is_open(store::now())))
        {
            return Err(Hold::new("window", "it is outside the change windows in halosphere:windows"));
        }
        if let Some(host) =
            touched.iter().find(|touched| touched.profile().runtime.maintenance_mode == Some(true))
        {
            return Err(Hold::new("maintenance_mode", format!("{} is in maintenance mode", host.id())));
        }
        let counts = |(serial, ended): &(&i64, &Option<Instant>)| {
            **serial != object.serial && ended.is_none_or(|at| at.elapsed() < config.mend_interval)
        };
        if self.mending.get(&cluster_of(object)).into_iter().flatten().filter(counts).count()
            >= config.max_mends_per_cluster
        {
            let place = object
                .profile()
                .level_name(Kind::Cluster)
                .map_or("outside clusters".into(), |name| format!("in {name}"));
            let (limit, seconds) = (config.max_mends_per_cluster, config.mend_interval.as_secs());
            return Err(Hold::new(
                "cluster_limit",
                format!(
                    "max_mends_per_cluster is {limit}, and as many objects {place} were mended in the last {seconds} s"
                ),
            ));
        }
        Ok(())
    }

    /// Takes a place within the cluster's limit, and returns the cluster's key for [`Guards::leave`].
    pub fn enter(&mut self, object: &Object, config: &Config) -> String {
        let cluster = cluster_of(object);
        let mending = self.mending.entry(cluster.clone()).or_default();
        mending.retain(|_, ended| ended.is_none_or(|at| at.elapsed() < config.mend_interval));
        mending.insert(object.serial, None);
        cluster
    }

    pub fn leave(&mut self, cluster: &str, object: i64) {
        self.mending.get_mut(cluster).map(|mending| mending.insert(object, Some(Instant::now())));
    }
}
