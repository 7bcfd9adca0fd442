//! Follows each request from the moment it is made until nothing is owed on it. Pure: it says what to
//! store and what to announce, and the time is passed in.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::case::{Case, Hold, Reason};
use super::guards::{Guards, Limits, Switches};
use super::plan::{Item, Plan, Rules};
use super::request::Request;
use crate::drift::Compliance;
use crate::drift::record::{Cause, StateRecord, Status};

/// The keys of its notes in the store.
pub(super) const SWITCHES: &str = "mend/switches";
pub(super) const HELD: &str = "mend/held/";

/// For how many milliseconds after a mend its drift may still show, before the mend counts as failed.
const SETTLING: i64 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    #[default]
    Held,
    Running,
    /// It ran well, and its drift should go at any moment.
    Ran,
    /// It is not tried again by itself: it would fail the same way for ever.
    Failed,
}

/// Stored as JSON, by the first release as a list of the first two fields: add others at the end, with defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pending {
    pub request: Request,
    /// As last announced.
    pub reason: Option<Reason>,
    #[serde(default)]
    pub detail: String,
    #[serde(default)]
    pub stage: Stage,
    /// When it was first asked for.
    #[serde(default)]
    pub since: i64,
    /// The keys of the items that wait for reasons of their own. With `None`, the object as a whole waits.
    #[serde(default)]
    waiting: Option<BTreeSet<String>>,
    /// The occurrences of drift that its last run was to mend, and when that ended.
    #[serde(default)]
    tried: BTreeSet<String>,
    #[serde(default)]
    ended: i64,
}

impl Pending {
    pub fn is_held(&self) -> bool {
        matches!(self.stage, Stage::Held | Stage::Failed)
    }

    /// An item that its last run mended may show as drift for a moment yet.
    pub fn holds_back(&self, item: &Item) -> bool {
        self.stage == Stage::Failed || self.waits_for(item)
    }

    fn waits_for(&self, item: &Item) -> bool {
        self.waiting.as_ref().is_none_or(|waiting| waiting.contains(&item.key))
    }

    fn has_tried(&self, item: &Item) -> bool {
        self.tried.contains(&item.occurrence())
    }
}

pub(super) enum Decision {
    Nothing,
    /// With the items that wait, unless the object as a whole does.
    Hold(Hold, Option<BTreeSet<String>>),
    Run(Plan),
}

/// How a run ended.
pub(super) enum Ending {
    Done,
    Failed(String),
    /// A guard refused a write.
    Stopped(Hold),
}

/// What [`Ledger::review`] asks for.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Wait,
    Start,
    Announce(Hold),
}

pub(super) struct Ledger {
    pub guards: Guards,
    pending: BTreeMap<i64, Pending>,
    saved: Switches,
    unsaved: BTreeSet<i64>,
}

impl Ledger {
    /// From what was stored. A mend that was running is taken up again.
    pub fn new(saved: Switches, mut pending: BTreeMap<i64, Pending>, limits: Limits, now: i64) -> Self {
        for pending in pending.values_mut().filter(|pending| pending.stage == Stage::Running) {
            (pending.stage, pending.waiting) = (Stage::Held, None);
            pending.reason = Some(Reason::Interrupted);
            pending.detail = "the engine restarted during the mend".into();
        }
        Self { guards: Guards::new(saved.clone(), limits, now), pending, saved, unsaved: BTreeSet::new() }
    }

    /// The notes that have changed since this was last asked; `None` removes one.
    pub fn take_changes(&mut self) -> Vec<(String, Option<Value>)> {
        let note =
            |serial| (format!("{HELD}{serial}"), self.pending.get(&serial).map(|pending| json!(pending)));
        let mut changes: Vec<_> = std::mem::take(&mut self.unsaved).into_iter().map(note).collect();
        if self.saved != self.guards.switches {
            self.saved.clone_from(&self.guards.switches);
            changes.push((SWITCHES.into(), Some(json!(self.saved))));
        }
        changes
    }

    pub fn pending(&self) -> &BTreeMap<i64, Pending> {
        &self.pending
    }

    fn entry(&mut self, serial: i64) -> &mut Pending {
        self.unsaved.insert(serial);
        self.pending.entry(serial).or_default()
    }

    pub fn remove(&mut self, serial: i64, now: i64) {
        self.guards.leave(serial, now);
        if self.pending.remove(&serial).is_some() {
            self.unsaved.insert(serial);
        }
    }

    /// Notes that a mend is starting, for a new request or with `None` for the one that was held.
    /// Returns all that is now asked of the object.
    pub fn ask(&mut self, serial: i64, request: Option<Request>, now: i64) -> Option<Request> {
        if let Some(request) = request {
            let pending = self.entry(serial);
            match pending.stage {
                Stage::Held | Stage::Running if pending.since != 0 || pending.reason.is_some() => {
                    pending.request.merge(request)
                }
                // The drift that it failed to restore is still owed a mend, but an approval is good for one run.
                Stage::Failed if pending.request.causes().contains(&Cause::Change) => {
                    *pending = Pending { request, since: now, ..Pending::default() };
                    pending.request.merge(Request::new(vec![Cause::Change], None));
                }
                _ => *pending = Pending { request, since: now, ..Pending::default() },
            }
        }
        self.pending.contains_key(&serial).then(|| {
            let pending = self.entry(serial);
            pending.stage = Stage::Running;
            pending.request.clone()
        })
    }

    pub fn rules<'a>(&'a self, case: &'a Case, request: &'a Request) -> Rules<'a> {
        Rules { case, guards: &self.guards, request }
    }

    /// What a mend would do now. Changes nothing.
    pub fn decide(&self, case: &Case, request: &Request) -> Decision {
        if let Some(reason) = case.compliance.unknown() {
            return Decision::Hold(Hold::new(Reason::Unknown, reason), None);
        }
        let plan = self.rules(case, request).plan();
        if plan.picked.is_empty() && !(request.whole && has_states(&case.compliance)) {
            // A highstate that is still to run waits as a whole.
            let waiting = (!request.whole).then(|| keys(&plan));
            return plan
                .left
                .into_iter()
                .next()
                .map_or(Decision::Nothing, |(_, hold)| Decision::Hold(hold, waiting));
        }
        let checked = self.guards.check(case, request.in_maintenance);
        match checked.and_then(|()| self.guards.check_limit(&case.object, case.now)) {
            Ok(()) => Decision::Run(plan),
            Err(hold) => Decision::Hold(hold, None),
        }
    }

    /// Acts on a decision. Returns the hold to announce, if it is news.
    pub fn begin(&mut self, case: &Case, decision: &Decision) -> Option<Hold> {
        match decision {
            Decision::Nothing => self.remove(case.object.serial, case.now),
            Decision::Hold(hold, waiting) => return self.hold(case.object.serial, hold, waiting.clone()),
            Decision::Run(_) => self.guards.enter(&case.object, case.now),
        }
        None
    }

    fn hold(&mut self, serial: i64, hold: &Hold, waiting: Option<BTreeSet<String>>) -> Option<Hold> {
        let pending = self.entry(serial);
        let has_more =
            matches!((&waiting, &pending.waiting), (Some(now), Some(before)) if !now.is_subset(before));
        let is_news = pending.reason != Some(hold.reason) || has_more;
        (pending.stage, pending.reason, pending.waiting) = (Stage::Held, Some(hold.reason), waiting);
        pending.detail.clone_from(&hold.detail);
        is_news.then(|| hold.clone())
    }

    fn fail(&mut self, serial: i64, hold: Hold) -> Hold {
        let pending = self.entry(serial);
        (pending.stage, pending.reason) = (Stage::Failed, Some(hold.reason));
        pending.detail.clone_from(&hold.detail);
        hold
    }

    /// Ends the run that was begun on `case` with `plan`. Returns the holds to announce.
    pub fn finish(&mut self, case: &Case, plan: &Plan, ending: Ending, now: i64) -> Vec<Hold> {
        let serial = case.object.serial;
        self.guards.leave(serial, now);
        let failure = match ending {
            Ending::Done => None,
            Ending::Failed(detail) => Some(Hold::new(Reason::Failed, detail)),
            // Only the write showed this risk, so another plan would come to the same refusal.
            Ending::Stopped(hold) if hold.reason == Reason::Risky => Some(hold),
            Ending::Stopped(hold) => return Vec::from_iter(self.hold(serial, &hold, None)),
        };
        let mut news = Vec::new();
        match plan.left.first() {
            Some((_, hold)) => news.extend(self.hold(serial, hold, Some(keys(plan)))),
            None => (self.entry(serial).stage, self.entry(serial).reason) = (Stage::Ran, None),
        }
        let pending = self.entry(serial);
        pending.request = std::mem::take(&mut pending.request).after_run(&case.compliance.record);
        pending.tried = plan.picked.iter().map(Item::occurrence).collect();
        (pending.waiting, pending.ended) = (Some(keys(plan)), now);
        news.extend(failure.map(|failure| self.fail(serial, failure)));
        news
    }

    /// Looks at what is owed on an object on which no mend is running, and forgets it if that is nothing.
    pub fn review(&mut self, case: &Case) -> Step {
        let serial = case.object.serial;
        let Some(pending) = self.pending.get(&serial) else { return Step::Wait };
        if pending.stage == Stage::Running {
            let plan = self.rules(case, &pending.request).plan();
            let mut news = self.finish(case, &plan, Ending::Failed("its job was killed".into()), case.now);
            return news.pop().map_or(Step::Wait, Step::Announce);
        }
        if case.compliance.unknown().is_some() {
            return Step::Wait;
        }
        let plan = self.rules(case, &pending.request).plan();
        // It may have failed only because it required a state that was held, and that has since been put right.
        let is_freed = pending.stage == Stage::Failed
            && pending.waiting.as_ref().is_some_and(|before| !before.is_subset(&keys(&plan)));
        let is_due =
            plan.picked.iter().any(|item| pending.waits_for(item) || (is_freed && pending.has_tried(item)))
                || (pending.request.whole && has_states(&case.compliance));
        if is_due {
            let may_run = matches!(self.decide(case, &pending.request), Decision::Run(_));
            return if may_run { Step::Start } else { Step::Wait };
        }
        if plan.picked.iter().any(|item| pending.has_tried(item)) {
            if pending.stage == Stage::Failed || case.now - pending.ended < SETTLING {
                return Step::Wait;
            }
            let detail = "the mend ran, and the drift is still there; see what `state.apply` says";
            return Step::Announce(self.fail(serial, Hold::new(Reason::Failed, detail)));
        }
        let is_owed = |(item, _): &&(Item, Hold)| pending.waits_for(item) || pending.has_tried(item);
        match plan.left.iter().find(is_owed) {
            Some((_, hold))
                if (pending.waiting.is_none() && !pending.request.whole) || pending.stage == Stage::Ran =>
            {
                // A file that is empty for a moment is no news.
                if hold.reason == Reason::Unknown {
                    return Step::Wait;
                }
                return self.hold(serial, hold, Some(keys(&plan))).map_or(Step::Wait, Step::Announce);
            }
            Some(_) => {}
            None if case.compliance.record.missing.iter().any(|gone| gone.state.is_drifted())
                && pending.is_held() => {}
            None => self.remove(serial, case.now),
        }
        Step::Wait
    }

    /// Whether the object has drift with the cause `change` for which no request has come.
    pub fn is_unanswered(&self, case: &Case) -> bool {
        let plan = self.rules(case, &Request::new(vec![Cause::Change], None)).plan();
        let pending = self.pending.get(&case.object.serial);
        let pending = pending.filter(|pending| pending.request.causes().contains(&Cause::Change));
        let is_answered = |item: &Item| {
            pending.is_some_and(|it| it.stage == Stage::Running || it.waits_for(item) || it.has_tried(item))
        };
        !plan.picked.iter().chain(plan.left.iter().map(|(item, _)| item)).all(is_answered)
    }
}

fn keys(plan: &Plan) -> BTreeSet<String> {
    plan.left.iter().map(|(item, _)| item.key.clone()).collect()
}

fn has_states(compliance: &Compliance) -> bool {
    !compliance.record.states.is_empty()
}

/// Whether the object may still have the kind of drift that opens the breaker. What cannot be seen may.
pub(super) fn may_have_moved(compliance: &Compliance) -> bool {
    let record = &compliance.record;
    let has_moved = |state: &StateRecord| {
        matches!(state.verdict.status(), Status::Drifted | Status::Unknown) && state.cause() == Cause::Change
    };
    compliance.stale.is_some()
        || record.states.iter().chain(record.missing.iter().map(|gone| &gone.state)).any(has_moved)
}
