//! Tests the safety rules of `docs/mending.md` on thousands of seeded histories.
//!
//! `site` is what is true, `engine` runs the real decisions on it, and `oracle` checks what they do.

mod engine;
mod oracle;
mod site;

use std::collections::BTreeMap;

use fastrand::Rng;

use self::engine::{Engine, FLAP_WINDOW, Store};
use self::oracle::Oracle;
use self::site::{File, HOSTS, HOUR, OBJECTS, Pillar, Site, State, VCenter};
use super::Request;
use super::case::Reason;
use super::guards::Pause;
use crate::drift::coverage::LAG;
use crate::drift::record::{Cause, Status, Waiver};
use crate::drift::waivers::Stored;

const HISTORIES: u64 = 2000;
const ACTIONS: usize = 24;
/// An hour before a window closes.
const START: i64 = 20_000 * 24 * HOUR + 11 * HOUR;

#[derive(Clone, Copy, Debug)]
enum Action {
    Change(i64, State, u8),
    Edit(State, u8),
    Save(State, File),
    AllowRisk(bool),
    SetPillar(i64, Pillar),
    FailProvider(i64, bool),
    SilencePillar(i64, bool),
    Maintenance(i64, bool),
    LeaveScope(i64, bool),
    RefuseWrites(i64, bool),
    Connect(VCenter),
    Pause(Option<i64>, i64),
    Resume,
    Waive(i64, i64),
    AskForDesired(i64),
    KillEngine,
    KillBridge,
    Wait(i64),
}

impl Action {
    /// A fault mostly ends soon after it began, so each action comes with the one that takes it back.
    fn draw(rng: &mut Rng, site: &Site) -> (Self, Option<Self>) {
        let (host, object) = (HOSTS[rng.usize(..3)], OBJECTS[rng.usize(..4)]);
        let (state, length) =
            (State::ALL[[0, 0, 1, 2, 3, 3][rng.usize(..6)]], [5_000, 40_000, 2 * HOUR][rng.usize(..3)]);
        let pillar = site.get(object).pillar;
        let toggle =
            |action: fn(i64, bool) -> Self, serial| (action(serial, true), Some(action(serial, false)));
        let for_a_while = |changed| (Self::SetPillar(object, changed), Some(Self::SetPillar(object, pillar)));
        match rng.u8(..40) {
            0..12 => (Self::Change(host, state, rng.u8(..3)), None),
            12..14 => (Self::Edit(state, rng.u8(..3)), None),
            14..17 => {
                let file = [File::Empty, File::Empty, File::Half, File::Broken][rng.usize(..4)];
                (Self::Save(state, file), Some(Self::Save(state, File::Whole)))
            }
            17 => (Self::AllowRisk(!site.may_mend_risky), None),
            18..20 => (
                Self::SetPillar(
                    host,
                    Pillar { waived_until: Some(site.now + length), ..site.get(host).pillar },
                ),
                None,
            ),
            20 => (
                Self::SetPillar(object, Pillar { has_window: rng.bool(), always: rng.bool(), ..pillar }),
                None,
            ),
            21 => for_a_while(Pillar { has_typo: true, ..pillar }),
            22 => for_a_while(Pillar { is_frozen: true, ..pillar }),
            23 => toggle(Self::FailProvider, object),
            24..26 => toggle(Self::SilencePillar, object),
            26 => toggle(Self::Maintenance, host),
            27 => toggle(Self::LeaveScope, host),
            28 => toggle(Self::RefuseWrites, host),
            29 => (Self::Connect(VCenter::Down), Some(Self::Connect(VCenter::Up))),
            30 => (Self::Connect(VCenter::Hanging), Some(Self::Connect(VCenter::Up))),
            31 => (Self::Pause(rng.bool().then_some(object), length), Some(Self::Resume)),
            32 => (Self::Waive(host, length), Some(Self::Waive(host, 0))),
            33 => (Self::AskForDesired(object), None),
            34..36 => (Self::KillEngine, None),
            36 => (Self::KillBridge, None),
            _ => (Self::Wait(length), None),
        }
    }
}

struct History {
    site: Site,
    /// Or its store, while it is dead.
    engine: Result<Engine, Store>,
    oracle: Oracle,
    /// Since when each object has not been compliant.
    wrong_since: BTreeMap<i64, i64>,
    /// Times at which the record of an object said `compliant` although the lag had passed.
    wrongly_compliant: Vec<(i64, i64)>,
}

impl History {
    fn new(rng: &mut Rng) -> Self {
        let mut site = Site { now: START, ..Site::default() };
        for host in HOSTS {
            site.object(host).values = [0; 4].map(|_: u8| u8::from(rng.u8(..8) == 0));
            site.object(host).pillar.has_window = rng.u8(..5) == 0;
            site.object(host).pillar.waived_until = (rng.u8(..4) == 0).then_some(START + 3 * HOUR);
        }
        let mut oracle = Oracle::default();
        let engine = Ok(Engine::start(Store::default(), &site, &mut oracle));
        Self { site, engine, oracle, wrong_since: BTreeMap::new(), wrongly_compliant: Vec::new() }
    }

    fn act(&mut self, action: Action) {
        let site = &mut self.site;
        let mut stale = Vec::new();
        match action {
            Action::Change(host, state, value) => site.object(host).values[state as usize] = value,
            Action::Edit(state, value) => (site.wanted[state as usize], stale) = (value, OBJECTS.into()),
            Action::Save(state, file) => (site.files[state as usize], stale) = (file, OBJECTS.into()),
            Action::AllowRisk(allowed) => (site.may_mend_risky, stale) = (allowed, HOSTS.into()),
            Action::SetPillar(serial, pillar) => (site.object(serial).pillar, stale) = (pillar, vec![serial]),
            Action::FailProvider(serial, fails) => {
                (site.object(serial).provider_fails, stale) = (fails, vec![serial])
            }
            Action::SilencePillar(serial, is) => {
                (site.object(serial).pillar_is_silent, stale) = (is, vec![serial])
            }
            Action::Maintenance(host, is) => site.object(host).in_maintenance = is,
            Action::LeaveScope(host, has) => {
                (site.object(host).left_scope, stale) = (has, vec![site::CLUSTER])
            }
            Action::RefuseWrites(host, does) => site.object(host).refuses_writes = does,
            // Only a connection that works can come to hang.
            Action::Connect(VCenter::Hanging) if site.vcenter == VCenter::Down || self.engine.is_err() => {}
            Action::Connect(vcenter) => (site.vcenter, stale) = (vcenter, OBJECTS.into()),
            Action::KillEngine => self.kill(),
            Action::Wait(length) => self.wait(length),
            order => self.order(order),
        }
        if let Ok(engine) = &mut self.engine {
            engine.refresh(&stale, &self.site, &mut self.oracle);
        }
        self.wait(1);
    }

    fn kill(&mut self) {
        let engine = std::mem::replace(&mut self.engine, Err(Store::default()));
        self.engine = Err(engine.map_or_else(|store| store, |engine| engine.store));
        if self.site.vcenter == VCenter::Hanging {
            self.site.vcenter = VCenter::Up;
        }
    }

    fn revive(&mut self) {
        let engine = std::mem::replace(&mut self.engine, Err(Store::default()));
        self.engine = Ok(engine.unwrap_or_else(|store| Engine::start(store, &self.site, &mut self.oracle)));
    }

    /// What needs a running engine.
    fn order(&mut self, action: Action) {
        self.revive();
        let (Ok(engine), site, oracle) = (&mut self.engine, &self.site, &mut self.oracle) else { return };
        match action {
            Action::Pause(who, length) => {
                let (id, until) = (who.map(|who| format!("object{who}")), site.now + length);
                engine.ledger.guards.pause(Pause { id, until: Some(until), ..Pause::default() });
                engine.save();
                oracle.pauses.push((who, until));
            }
            Action::Resume => {
                engine.resume(site);
                oracle.resumed(site);
            }
            Action::Waive(host, length) => {
                let waiver = Waiver { expires: site.now + length, ..Waiver::default() };
                oracle.stored_waivers.insert(host, waiver.expires);
                engine
                    .store
                    .waivers
                    .insert(host, Stored { control: "plain".into(), waiver, ..Stored::default() }.into());
                engine.evaluate(host, site, oracle);
            }
            Action::AskForDesired(serial) => {
                engine
                    .jobs
                    .push_back((serial, Some(Request::new(vec![Cause::Desired, Cause::Initial], None))));
            }
            _ => {
                engine.jobs.retain(|(_, published)| published.is_none());
                engine.resend(site);
            }
        }
    }

    fn wait(&mut self, length: i64) {
        self.note_truth();
        let end = self.site.now + length;
        while self.site.now < end {
            self.site.now = end.min(self.site.now + 20_000);
            self.engine.iter_mut().for_each(|engine| engine.cover(&self.site));
        }
        self.engine.iter_mut().for_each(|engine| engine.refresh(&[], &self.site, &mut self.oracle));
        self.check_compliant();
    }

    fn note_truth(&mut self) {
        for owner in OBJECTS {
            let site = &self.site;
            let checked = Site::states_of(owner).filter(|state| *state != State::Triggered);
            let mut checked = checked.filter(|state| site.files[*state as usize] != File::Empty);
            if checked.all(|state| site.targets_of(owner).iter().all(|host| site.holds(*host, state))) {
                self.wrong_since.remove(&owner);
            } else {
                self.wrong_since.entry(owner).or_insert(site.now);
            }
        }
    }

    /// The second rule, for now. Notes what it forbids a later report to say of this moment.
    fn check_compliant(&mut self) {
        let store = self.engine.as_ref().map_or_else(|store| store, |engine| &engine.store);
        for (owner, since) in &self.wrong_since {
            if store.records[owner].status == Status::Compliant && self.site.now - since > LAG {
                self.wrongly_compliant.push((*owner, self.site.now));
                let is_shown = self.engine.as_ref().is_ok_and(|engine| !engine.is_silent(&self.site));
                self.oracle
                    .require(!is_shown, || format!("{owner} is compliant, long after it stopped being so"));
            }
        }
    }

    fn work(&mut self, rng: &mut Rng, steps: usize) {
        if let Ok(engine) = &mut self.engine {
            engine.tick(&self.site, &mut self.oracle);
            let _ = (0..steps).all(|_| engine.work(rng.usize(..), &mut self.site, &mut self.oracle));
        }
    }

    /// Long enough for every mend to get its place, and for flapping to end.
    fn settle(&mut self, rng: &mut Rng) {
        self.revive();
        for length in [1, FLAP_WINDOW, 31_000, 31_000, 31_000] {
            self.wait(length);
            self.work(rng, 200);
        }
    }

    /// The third rule.
    fn check_owed(&mut self) {
        let Ok(engine) = &self.engine else { return };
        for (host, state) in self.oracle.owed.clone() {
            let owner = state.owner(host);
            if self.oracle.is_waived(host, state, &self.site) {
                continue;
            }
            let reason =
                engine.ledger.pending().get(&owner).filter(|it| it.is_held()).and_then(|it| it.reason);
            let is_told = reason.is_some_and(|reason| {
                reason == Reason::Interrupted
                    || self.oracle.told.get(&owner).is_some_and(|told| told.contains(&reason))
            });
            self.oracle.require(is_told, || format!("{state:?} on {host} is neither mended nor held"));
            let has_failed = self.oracle.told.get(&owner).is_some_and(|told| told.contains(&Reason::Failed));
            let is_guarded = engine.ledger.guards.switches.breaker_open
                || self.oracle.closed_guard(host, state, &self.site).is_some();
            self.oracle
                .require(is_guarded || has_failed, || format!("{state:?} on {host} is held by nothing"));
        }
    }

    /// The second rule, for `report --as-of`.
    fn check_past(&mut self) {
        let Ok(engine) = &self.engine else { return };
        for (owner, at) in &self.wrongly_compliant {
            let is_covered = engine.store.coverage.range(..at).any(|(_, ended)| ended >= at);
            self.oracle.require(!is_covered, || format!("{owner} is compliant as of a time when it was not"));
        }
    }
}

/// Plays one history. Returns what the oracle counted, or the rule that was broken and how.
fn play(seed: u64) -> Result<BTreeMap<String, usize>, String> {
    let rng = &mut Rng::with_seed(seed);
    let mut history = History::new(rng);
    let (mut played, mut endings) = (Vec::new(), Vec::new());
    while played.len() < ACTIONS && history.oracle.broken.is_none() {
        let (action, ending) = match endings.len() {
            open @ 1.. if rng.usize(..5) < open => (endings.remove(0), None),
            _ => Action::draw(rng, &history.site),
        };
        endings.extend(ending);
        if rng.u8(..3) == 0 {
            history.revive();
        }
        history.act(action);
        let steps = [0, 1, 2, 9][rng.usize(..4)];
        history.work(rng, steps);
        played.push((action, steps));
    }
    // First the faults end, and then the guards lift.
    let (faults, guards): (Vec<_>, Vec<_>) = (endings.into_iter()).partition(|ending| {
        matches!(ending, Action::Save(..) | Action::FailProvider(..) | Action::Connect(_))
    });
    for actions in [faults, [guards, vec![Action::Resume]].concat()] {
        actions.into_iter().for_each(|action| history.act(action));
        history.settle(rng);
        history.check_owed();
    }
    history.check_past();
    match history.oracle.broken {
        None => Ok(history.oracle.counts),
        Some(rule) => Err(format!("history {seed}: {rule}, after (action, steps of work) {played:?}")),
    }
}

#[test]
fn the_safety_rules_hold_in_every_history() {
    let mut counts = BTreeMap::<String, usize>::new();
    for seed in 0..HISTORIES {
        for (what, count) in play(seed).unwrap_or_else(|broken| panic!("{broken}")) {
            *counts.entry(what).or_default() += count;
        }
    }
    println!("{counts:?}");
    // Histories in which nothing is written or held would prove nothing: four states, and twelve reasons to hold.
    assert!(counts.len() == 16 && counts.values().all(|count| *count >= 5), "{counts:?}");
}
