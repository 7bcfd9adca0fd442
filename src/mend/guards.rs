//! What stops a mend: pauses, the breaker, pillar's switches, windows, maintenance mode and the limit per cluster. Pure.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::case::{Case, Hold, Reason, Subject};
use crate::config::Config;
use crate::drift::policy::matches;
use crate::store::time;

/// Lengths of time are in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Limits {
    pub breaker_limit: usize,
    pub breaker_window: i64,
    pub per_cluster: usize,
    pub mend_interval: i64,
}

impl From<&Config> for Limits {
    fn from(config: &Config) -> Self {
        Self {
            breaker_limit: config.breaker_limit,
            breaker_window: config.breaker_window.as_millis() as i64,
            per_cluster: config.max_mends_per_cluster,
            mend_interval: config.mend_interval.as_millis() as i64,
        }
    }
}

/// Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pause {
    /// A pattern of ids; `None` pauses everything.
    pub id: Option<String>,
    /// What the pattern matched at first. A rename does not free them.
    pub objects: BTreeSet<i64>,
    pub reason: String,
    pub user: Option<String>,
    pub since: i64,
    pub until: Option<i64>,
}

impl Pause {
    pub fn covers(&self, serial: i64, id: &str) -> bool {
        self.id.as_ref().is_none_or(|pattern| self.objects.contains(&serial) || matches(pattern, id))
    }

    pub fn describe(&self) -> Value {
        let since = (self.since != 0).then(|| time(self.since));
        json!({"id": self.id, "reason": self.reason, "user": self.user, "since": since, "until": self.until.map(time)})
    }

    fn hold(&self) -> Hold {
        let whose = self.id.as_ref().map(|id| format!(" of {id}")).unwrap_or_default();
        let until = self.until.map(|until| format!(" until {}", time(until))).unwrap_or_default();
        let only = self.id.as_ref().map(|id| format!(" --id '{id}'")).unwrap_or_default();
        Hold::new(
            Reason::Paused,
            format!("mending{whose} is paused{until} ({}); run `halosphere resume{only}`", self.reason),
        )
    }
}

/// Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Switches {
    /// How the first release kept its one pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    paused: Option<String>,
    pub pauses: Vec<Pause>,
    pub breaker_open: bool,
    /// When the breaker last closed. Earlier drift no longer counts.
    counting_since: i64,
    /// By cluster, when each object's last mend ended; `None` while it runs.
    mending: BTreeMap<String, BTreeMap<i64, Option<i64>>>,
}

pub(super) struct Guards {
    pub switches: Switches,
    pub limits: Limits,
    /// When each object last moved away from a state that held. Its record keeps that across a restart.
    moved: HashMap<i64, i64>,
}

impl Guards {
    pub fn new(mut switches: Switches, limits: Limits, now: i64) -> Self {
        switches.pauses.extend(switches.paused.take().map(|reason| Pause { reason, ..Pause::default() }));
        for ended in switches.mending.values_mut().flat_map(BTreeMap::values_mut) {
            ended.get_or_insert(now);
        }
        Self { switches, limits, moved: HashMap::new() }
    }

    /// A pause takes the place of one for the same objects, unless that would end it sooner.
    pub fn pause(&mut self, pause: Pause) {
        let end = |pause: &Pause| pause.until.unwrap_or(i64::MAX);
        let is_replaced = |old: &Pause| {
            old.id == pause.id && old.objects.is_subset(&pause.objects) && end(old) <= end(&pause)
        };
        self.switches.pauses.retain(|old| !is_replaced(old));
        self.switches.pauses.push(pause);
    }

    pub fn lift(&mut self, which: impl Fn(&Pause) -> bool) -> Vec<Pause> {
        self.switches.pauses.extract_if(.., |pause| which(pause)).collect()
    }

    /// Counts a drift. Returns how many objects have drifted, if that opens the breaker.
    pub fn count_move(&mut self, object: i64, at: i64, now: i64) -> Option<usize> {
        if self.switches.breaker_open || at <= self.switches.counting_since {
            return None;
        }
        self.moved.insert(object, at);
        if self.moved.len() > self.limits.breaker_limit {
            self.moved.retain(|_, at| now - *at < self.limits.breaker_window);
        }
        self.switches.breaker_open = self.moved.len() > self.limits.breaker_limit;
        self.switches.breaker_open.then_some(self.moved.len())
    }

    pub fn close_breaker(&mut self, now: i64) {
        (self.switches.breaker_open, self.switches.counting_since) = (false, now);
        self.moved.clear();
    }

    fn check_pauses(&self, subject: &Subject, now: i64) -> Result<(), Hold> {
        let mut live =
            self.switches.pauses.iter().filter(|pause| pause.until.is_none_or(|until| until > now));
        live.rfind(|pause| pause.covers(subject.serial, &subject.id))
            .map_or(Ok(()), |pause| Err(pause.hold()))
    }

    /// The guards of an object that is written to, whether it has the state or is a member of its scope.
    pub fn check_target(&self, target: &Subject, in_maintenance: bool, now: i64) -> Result<(), Hold> {
        self.check_pauses(target, now)?;
        let id = &target.id;
        let Some(freeze) = &target.freeze else {
            return Err(Hold::new(Reason::Unknown, format!("the pillar of {id} is not known")));
        };
        if let Some(reason) = freeze.reason_not_to_mend(now) {
            return Err(Hold::new(Reason::Frozen, format!("{id} is frozen: {reason}")));
        }
        if target.in_maintenance && !in_maintenance {
            return Err(Hold::new(Reason::MaintenanceMode, format!("{id} is in maintenance mode")));
        }
        Ok(())
    }

    /// Every guard of the object that has the states, but for the limit. `in_maintenance` allows maintenance mode.
    pub fn check(&self, case: &Case, in_maintenance: bool) -> Result<(), Hold> {
        self.check_pauses(&case.object, case.now)?;
        if self.switches.breaker_open {
            let limit = self.limits.breaker_limit;
            let detail = format!(
                "more than {limit} objects drifted at once; if they should be mended, run `halosphere resume`"
            );
            return Err(Hold::new(Reason::Breaker, detail));
        }
        let policy = case.compliance.policy();
        if !policy.problems.is_empty() {
            return Err(Hold::new(Reason::BadPolicy, policy.problems.join("; ")));
        }
        if policy.lost_windows(&case.compliance.record) {
            let detail = "its change windows have gone from pillar; if that is meant, set halosphere:windows to \
                          `always`, or run `halosphere resume`";
            return Err(Hold::new(Reason::Window, detail));
        }
        if policy
            .windows
            .as_ref()
            .is_some_and(|windows| !windows.iter().any(|window| window.is_open(case.now)))
        {
            return Err(Hold::new(Reason::Window, "it is outside the change windows in halosphere:windows"));
        }
        self.check_target(&case.object, in_maintenance, case.now)
    }

    pub fn check_limit(&self, object: &Subject, now: i64) -> Result<(), Hold> {
        let Limits { per_cluster, mend_interval, .. } = self.limits;
        let mends = self.switches.mending.get(&object.cluster).into_iter().flatten();
        let others = mends
            .filter(|(serial, ended)| **serial != object.serial && is_recent(**ended, mend_interval, now));
        if others.count() < per_cluster {
            return Ok(());
        }
        let place =
            object.cluster_name.as_ref().map_or("outside clusters".into(), |name| format!("in {name}"));
        let seconds = mend_interval / 1000;
        let detail = format!(
            "max_mends_per_cluster is {per_cluster}, and as many objects {place} were mended in the last {seconds} s"
        );
        Err(Hold::new(Reason::ClusterLimit, detail))
    }

    /// Whether a mend has held a place within some cluster's limit since then.
    pub fn has_mended_since(&self, time: i64) -> bool {
        let mut mends = self.switches.mending.values().flat_map(BTreeMap::values);
        mends.any(|ended| ended.is_none_or(|ended| ended + self.limits.mend_interval >= time))
    }

    /// Takes a place within the cluster's limit.
    pub fn enter(&mut self, object: &Subject, now: i64) {
        self.switches.mending.retain(|_, mends| {
            mends.retain(|_, ended| is_recent(*ended, self.limits.mend_interval, now));
            !mends.is_empty()
        });
        self.switches.mending.entry(object.cluster.clone()).or_default().insert(object.serial, None);
    }

    /// Ends the object's mend, if one is running. Its place is free once the interval has passed.
    pub fn leave(&mut self, object: i64, now: i64) {
        for ended in self.switches.mending.values_mut().filter_map(|mends| mends.get_mut(&object)) {
            ended.get_or_insert(now);
        }
    }
}

/// In either direction, so that a clock that is set back holds nothing up for long.
fn is_recent(ended: Option<i64>, interval: i64, now: i64) -> bool {
    ended.is_none_or(|ended| (now - ended).abs() < interval)
}
