//! The safety rules, checked on books of its own. It reads none of the engine's records or causes.

use std::collections::{BTreeMap, BTreeSet};

use super::engine::LIMITS;
use super::site::{CLUSTER, File, HOSTS, Site, State, VCenter};
use crate::drift::transition::{AWAITED_FOR, News};
use crate::mend::case::{Hold, Reason};

/// A state on a host.
type Target = (i64, State);

#[derive(Default)]
pub struct Oracle {
    /// The first rule that was broken.
    pub broken: Option<String>,
    pub counts: BTreeMap<String, usize>,
    /// What the engine saw holding, under the state as it still is.
    held_before: BTreeMap<Target, u8>,
    /// The first value that the engine saw a state want, until it sees another.
    first_wanted: BTreeMap<Target, Option<u8>>,
    /// The last value that the engine saw a state want.
    last_wanted: BTreeMap<Target, u8>,
    approved: BTreeSet<(Target, u8)>,
    /// The date of a waiver that the engine saw, until the state holds without it.
    waived_until: BTreeMap<i64, i64>,
    had_windows: BTreeSet<i64>,
    /// Drift that followed a change on the host and nothing else, and so must be mended or held.
    pub owed: BTreeSet<Target>,
    holding: BTreeSet<Target>,
    /// When a file was emptied while drift of its state was owed.
    emptied: BTreeMap<Target, i64>,
    pub pauses: Vec<(Option<i64>, i64)>,
    pub stored_waivers: BTreeMap<i64, i64>,
    moved: BTreeMap<i64, i64>,
    breaker_open: bool,
    last_work: BTreeMap<i64, i64>,
    /// The reasons that `held` events have given for each object.
    pub told: BTreeMap<i64, Vec<Reason>>,
}

impl Oracle {
    pub fn require(&mut self, holds: bool, rule: impl FnOnce() -> String) {
        if !holds && self.broken.is_none() {
            self.broken = Some(rule());
        }
    }

    fn count(&mut self, what: String) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn is_waived(&self, host: i64, state: State, site: &Site) -> bool {
        let until = site.pillar(host).waived_until.max(self.stored_waivers.get(&host).copied());
        state == State::Plain && until > Some(site.now)
    }

    /// The engine has looked at an object, and has fired `news`.
    pub fn judged(&mut self, owner: i64, site: &Site, watched: &[[u8; 4]; 5], news: &[News]) {
        let pillar = site.pillar(owner);
        if !site.get(owner).provider_fails && pillar.has_window {
            self.had_windows.insert(owner);
        } else if !site.get(owner).provider_fails && pillar.always {
            self.had_windows.remove(&owner);
        }
        if !site.compiles(owner) || site.vcenter == VCenter::Down {
            return self.require(!news.contains(&News::Compliant), || format!("{owner} is compliant unseen"));
        }
        let is_announced = news.iter().any(|news| matches!(news, News::Drift(_)));
        for state in Site::states_of(owner) {
            for host in HOSTS.into_iter().filter(|host| state.owner(*host) == owner) {
                let value = watched[host as usize][state as usize];
                let has_moved = self.see((host, state), value, site);
                if has_moved && is_announced && !news.iter().any(|news| matches!(news, News::Flapping(_))) {
                    self.moved.insert(owner, site.now);
                }
            }
        }
        self.moved.retain(|_, at| site.now - *at < LIMITS.breaker_window);
        self.breaker_open |= self.moved.len() > LIMITS.breaker_limit;
        if news.contains(&News::Compliant) {
            let hidden = self.hidden_drift(site).find(|(host, state)| state.owner(*host) == owner);
            self.require(hidden.is_none(), || {
                format!("compliant fired while the file of {hidden:?} was empty")
            });
        }
    }

    /// Returns whether the host has just moved away from the state.
    fn see(&mut self, target @ (host, state): Target, value: u8, site: &Site) -> bool {
        let was_holding = self.holding.remove(&target);
        let in_scope = site.targets_of(state.owner(host)).contains(&host);
        if site.files[state as usize] != File::Whole || !in_scope {
            if self.owed.remove(&target)
                && site.files[state as usize] == File::Empty
                && !self.is_waived(host, state, site)
            {
                self.emptied.insert(target, site.now);
            }
            return false;
        }
        self.emptied.remove(&target);
        let wanted = site.wanted[state as usize];
        let is_edited = self.last_wanted.insert(target, wanted).is_some_and(|last| last != wanted);
        let first = self.first_wanted.entry(target).or_insert(Some(wanted));
        if is_edited {
            *first = None;
            self.held_before.remove(&target);
        }
        let waiver =
            site.pillar(host).waived_until.filter(|until| *until > site.now && state == State::Plain);
        if let Some(until) = waiver {
            self.waived_until.insert(host, until);
        }
        let lost_waiver =
            state == State::Plain && waiver.is_none() && self.waived_until.get(&host) > Some(&site.now);
        if value == wanted {
            self.held_before.insert(target, wanted);
            self.holding.insert(target);
            if lost_waiver {
                self.waived_until.remove(&host);
            }
        }
        if value == wanted || is_edited || lost_waiver {
            self.owed.remove(&target);
            return false;
        }
        let has_moved = was_holding && state != State::Triggered;
        if has_moved {
            self.owed.insert(target);
        }
        has_moved && !self.is_waived(host, state, site)
    }

    /// Drift that was owed a mend when its file was emptied, a moment ago.
    fn hidden_drift(&self, site: &Site) -> impl Iterator<Item = Target> {
        self.emptied.iter().filter(|(_, at)| site.now - **at < AWAITED_FOR).map(|(target, _)| *target)
    }

    /// A person has asked for drift with the cause `desired` to be mended.
    pub fn approved(&mut self, owner: i64) {
        let theirs = self.last_wanted.iter().filter(|((host, state), _)| state.owner(*host) == owner);
        self.approved.extend(theirs.map(|(target, wanted)| (*target, *wanted)));
    }

    pub fn resumed(&mut self, site: &Site) {
        self.pauses.clear();
        self.had_windows.retain(|serial| site.get(*serial).provider_fails || site.pillar(*serial).has_window);
        self.close_breaker();
    }

    fn close_breaker(&mut self) {
        self.breaker_open = false;
        self.moved.clear();
    }

    pub fn breaker_closed(&mut self, site: &Site) {
        let unwaived = self.owed.iter().copied().filter(|(host, state)| !self.is_waived(*host, *state, site));
        let left = unwaived
            .filter(|(host, state)| site.compiles(state.owner(*host)))
            .chain(self.hidden_drift(site))
            .next();
        let is_seen = site.vcenter != VCenter::Down;
        self.require(left.is_none() || !is_seen, || format!("the breaker closed while {left:?} was drifted"));
        self.close_breaker();
    }

    pub fn held(&mut self, owner: i64, holds: impl IntoIterator<Item = Hold>) {
        for hold in holds {
            self.count(format!("{:?}", hold.reason));
            self.told.entry(owner).or_default().push(hold.reason);
        }
    }

    pub fn began(&mut self, owner: i64, site: &Site) {
        let is_recent =
            |(other, at): &(&i64, &i64)| **other != owner && site.now - **at < LIMITS.mend_interval;
        let others = self.last_work.iter().filter(is_recent).count();
        self.require(others < LIMITS.per_cluster, || format!("{owner} is mended beside {others} others"));
        self.worked(owner, site);
    }

    pub fn worked(&mut self, owner: i64, site: &Site) {
        self.last_work.insert(owner, site.now);
    }

    /// The guard that is closed to a write, if one is.
    pub fn closed_guard(&self, host: i64, state: State, site: &Site) -> Option<&'static str> {
        let owner = state.owner(host);
        let pillar = site.pillar(owner);
        let either = |test: &dyn Fn(i64) -> bool| test(host) || test(owner);
        let is_paused = |serial| {
            self.pauses.iter().any(|(who, until)| who.is_none_or(|who| who == serial) && *until > site.now)
        };
        let guards = [
            ("a pause", either(&is_paused)),
            ("the breaker", self.breaker_open),
            ("a slip in pillar", pillar.has_typo),
            ("a window", self.had_windows.contains(&owner) && !(pillar.has_window && site.window_is_open())),
            ("a freeze", either(&|serial| site.pillar(serial).is_frozen)),
            ("a failed provider", either(&|serial| site.get(serial).provider_fails)),
            ("maintenance mode", site.get(host).in_maintenance),
            ("a waiver", self.is_waived(host, state, site)),
            ("its risk", state == State::Risky && !site.may_mend_risky),
            ("its file", site.files[state as usize] != File::Whole || !site.compiles(owner)),
            ("its scope", owner == CLUSTER && site.get(host).left_scope),
        ];
        guards.into_iter().find(|(_, is_closed)| *is_closed).map(|(guard, _)| guard)
    }

    /// The first rule.
    pub fn writes(&mut self, host: i64, state: State, value: u8, site: &Site) {
        let target = (host, state);
        self.count(format!("write of {state:?}"));
        let guard = self.closed_guard(host, state, site);
        self.require(guard.is_none(), || {
            format!("{target:?} was written despite {}", guard.unwrap_or_default())
        });
        self.require(value == site.wanted[state as usize], || {
            format!("{target:?} was written as it was before an edit")
        });
        let is_waiver_lost = state == State::Plain && self.waived_until.get(&host) > Some(&site.now);
        let restores = self.held_before.get(&target) == Some(&value) && !is_waiver_lost;
        let is_unedited_reaction =
            state == State::Triggered && self.first_wanted.get(&target) == Some(&Some(value));
        let is_allowed = restores || is_unedited_reaction || self.approved.contains(&(target, value));
        self.require(is_allowed, || {
            format!("{target:?} was set to {value}, which nobody had seen hold or asked for")
        });
    }
}
