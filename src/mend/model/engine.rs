//! The engine's real decisions, joined as `drift` and `mend` join them, with no socket, task or clock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::oracle::Oracle;
use super::site::{CLUSTER, File, HOSTS, OBJECTS, Site, State, VCenter};
use crate::drift::coverage::{Coverage, LAG, Span};
use crate::drift::record::{Cause, Declaration, Deviation, Label, Record, Status, Verdict};
use crate::drift::transition::{self, Clock, Judged, Judgement, News};
use crate::drift::waivers::{Stored, Waivers};
use crate::drift::{Compliance, Policy};
use crate::mend::Request;
use crate::mend::case::{Case, Subject};
use crate::mend::guards::Limits;
use crate::mend::ledger::{Decision, Ending, HELD, Ledger, SWITCHES, Step, may_have_moved};
use crate::mend::plan::Plan;
use crate::salt::freeze::Freeze;

pub const LIMITS: Limits =
    Limits { breaker_limit: 2, breaker_window: 300_000, per_cluster: 2, mend_interval: 30_000 };
pub const FLAP_WINDOW: i64 = 600_000;

/// What outlives a kill.
#[derive(Default)]
pub struct Store {
    pub records: BTreeMap<i64, Arc<Record>>,
    pub waivers: BTreeMap<i64, Arc<Stored>>,
    notes: BTreeMap<String, Value>,
    /// The end of each span, by its start.
    pub coverage: BTreeMap<i64, i64>,
}

/// A mend that has begun, with the writes that it has still to try.
struct Running {
    case: Case<'static>,
    request: Request,
    plan: Plan,
    wanted: [u8; 4],
    writes: VecDeque<(i64, State)>,
    ending: Ending,
}

pub struct Engine {
    pub store: Store,
    pub ledger: Ledger,
    /// Published, and not yet begun.
    pub jobs: VecDeque<(i64, Option<Request>)>,
    running: BTreeMap<i64, Running>,
    pillars: BTreeMap<i64, (Arc<Policy>, Option<Freeze>)>,
    watched: [[u8; 4]; 5],
    confirmed: i64,
    coverage: Coverage,
}

fn clock(site: &Site) -> Clock {
    Clock { now: site.now, flap_window: FLAP_WINDOW, flap_limit: 3 }
}

impl Engine {
    pub fn start(mut store: Store, site: &Site, oracle: &mut Oracle) -> Self {
        let read = |value: &Value| value.to_string();
        for record in store.records.values_mut() {
            *record = serde_json::from_str(&read(&json!(record))).unwrap();
        }
        let switches = store.notes.get(SWITCHES).map(|note| serde_json::from_str(&read(note)).unwrap());
        let held = store.notes.iter().filter_map(|(key, note)| {
            Some((key.strip_prefix(HELD)?.parse().unwrap(), serde_json::from_str(&read(note)).unwrap()))
        });
        let mut ledger = Ledger::new(switches.unwrap_or_default(), held.collect(), LIMITS, site.now);
        for (serial, moved) in
            store.records.iter().filter_map(|(serial, record)| Some((*serial, record.moved?)))
        {
            ledger.guards.count_move(serial, moved, site.now);
        }
        let (jobs, running, pillars, watched, coverage) = Default::default();
        let mut engine =
            Self { store, ledger, jobs, running, pillars, watched, confirmed: site.now, coverage };
        engine.refresh(&OBJECTS, site, oracle);
        engine.resend(site);
        engine
    }

    pub fn resend(&mut self, site: &Site) {
        for serial in OBJECTS {
            let case = self.case(serial, site);
            if case.compliance.record.reason.is_none() && self.ledger.is_unanswered(&case) {
                self.jobs.push_back((serial, Some(Request::new(vec![Cause::Change], None))));
            }
        }
    }

    pub fn save(&mut self) {
        for (key, note) in self.ledger.take_changes() {
            match note {
                Some(note) => self.store.notes.insert(key, note),
                None => self.store.notes.remove(&key),
            };
        }
    }

    /// Compiles the `stale` objects, takes vCenter's updates, and judges what those or the clock have changed.
    pub fn refresh(&mut self, stale: &[i64], site: &Site, oracle: &mut Oracle) {
        self.cover(site);
        stale.iter().for_each(|serial| self.compile(*serial, site));
        let mut changed = BTreeSet::from_iter(stale.iter().copied());
        for host in HOSTS.into_iter().filter(|_| site.vcenter == VCenter::Up) {
            changed.extend(self.read(host, site));
        }
        let is_due =
            |record: &Record| transition::next_change(record, clock(site)).is_some_and(|due| due <= site.now);
        changed
            .extend(self.store.records.iter().filter(|(_, record)| is_due(record)).map(|(serial, _)| serial));
        changed.into_iter().for_each(|serial| self.evaluate(serial, site, oracle));
    }

    pub fn cover(&mut self, site: &Site) {
        if site.vcenter == VCenter::Down {
            self.coverage = Coverage::default();
            return;
        }
        if site.vcenter == VCenter::Up {
            self.confirmed = site.now;
        }
        let closed = self.coverage.observe(self.confirmed, site.now);
        let spans = closed.into_iter().chain(self.coverage.open(site.now));
        self.store.coverage.extend(spans.map(|Span { began, ended }| (began, ended)));
    }

    /// Returns the objects whose verdicts the reading bears on.
    fn read(&mut self, host: i64, site: &Site) -> Vec<i64> {
        let values = site.get(host).values;
        let has_changed = std::mem::replace(&mut self.watched[host as usize], values) != values;
        if has_changed { vec![host, CLUSTER] } else { Vec::new() }
    }

    fn compile(&mut self, serial: i64, site: &Site) {
        let known = self.pillars.entry(serial).or_default();
        known.1 = None;
        if !site.get(serial).provider_fails {
            let pillar = site.pillar(serial).to_json();
            *known = (Policy::read(&pillar).into(), Some(Freeze::of(&pillar, &Value::Null)));
        }
    }

    fn waivers(&self, serial: i64) -> Waivers {
        let stored = Vec::from_iter(self.store.waivers.get(&serial).cloned());
        Waivers { policy: self.pillars[&serial].0.clone(), stored }
    }

    fn judge(&self, owner: i64, site: &Site) -> Judgement {
        if !site.compiles(owner) || site.vcenter == VCenter::Down {
            return Err("away".into());
        }
        let waivers = self.waivers(owner);
        let states = Site::states_of(owner).filter(|state| site.files[*state as usize] != File::Empty);
        Ok(states.map(|state| self.judge_state(owner, state, site).waived(&waivers, site.now)).collect())
    }

    fn judge_state(&self, owner: i64, state: State, site: &Site) -> Judged {
        let wanted = (site.files[state as usize] == File::Whole).then_some(site.wanted[state as usize]);
        let declaration = Arc::new(Declaration {
            tag: state.tag(),
            fingerprint: format!("{wanted:?}"),
            conditions: (state == State::Triggered).then(|| "onchanges".into()),
            label: Label { state_id: state.tag(), sls: Some(state.tag()), ..Label::default() },
        });
        let targets = site.targets_of(owner);
        if wanted.is_none() || targets.is_empty() {
            return Judged::new(declaration, Verdict::Unknown("it cannot be judged".into()));
        }
        let holds_on = |host: &i64| Some(self.watched[*host as usize][state as usize]) == wanted;
        let holds = targets.iter().all(holds_on);
        let verdict = match state {
            State::Triggered => Verdict::NotChecked(String::new()),
            _ if holds => Verdict::Holds,
            _ => Verdict::Drifted(Box::new(Deviation {
                expected: json!(wanted),
                actual: Value::Null,
                comment: String::new(),
                changes: Map::from_iter([(String::new(), Value::Null)]),
                risky: (state == State::Risky && !site.may_mend_risky).then(String::new),
            })),
        };
        let status = |host: &i64| (*host, if holds_on(host) { Status::Compliant } else { Status::Drifted });
        let members = targets.iter().filter(|_| owner == CLUSTER).map(status).collect();
        Judged { holds, members, ..Judged::new(declaration, verdict) }
    }

    pub fn evaluate(&mut self, serial: i64, site: &Site, oracle: &mut Oracle) {
        let (policy, _) = &self.pillars[&serial];
        let before = self.store.records.get(&serial).cloned().unwrap_or_default();
        let (record, news) = transition::advance(&before, self.judge(serial, site), policy, clock(site));
        oracle.judged(serial, site, &self.watched, &news);
        if record.moved != before.moved {
            self.ledger.guards.count_move(serial, site.now, site.now);
            self.save();
        }
        if news.iter().any(|news| matches!(news, News::Drift(_) | News::Flapping(_))) {
            self.jobs.push_back((serial, Some(Request::new(vec![Cause::Change], None))));
        }
        self.store.records.insert(serial, record.into());
    }

    pub fn is_silent(&self, site: &Site) -> bool {
        site.vcenter == VCenter::Hanging && site.now - self.confirmed > LAG
    }

    pub fn case(&self, serial: i64, site: &Site) -> Case<'static> {
        let subject = |serial: i64| Subject {
            serial,
            id: format!("object{serial}"),
            in_maintenance: site.get(serial).in_maintenance,
            freeze: self.pillars[&serial].1.clone(),
            ..Subject::default()
        };
        let members = Vec::from_iter(HOSTS.into_iter().filter(|_| serial == CLUSTER).map(subject));
        Case {
            object: subject(serial),
            compliance: Compliance {
                record: self.store.records[&serial].clone(),
                desired: None,
                waivers: self.waivers(serial),
                stale: self.is_silent(site).then(|| "silent".into()),
            },
            member: Box::new(move |serial| members.iter().find(|member| member.serial == serial).cloned()),
            now: site.now,
        }
    }

    /// One step of the work that is waiting, which `choice` picks. Returns whether there was any.
    pub fn work(&mut self, choice: usize, site: &mut Site, oracle: &mut Oracle) -> bool {
        let job = self.jobs.iter().position(|(serial, _)| !self.running.contains_key(serial));
        let choices = self.running.len() + usize::from(job.is_some());
        match (self.running.keys().nth(choice % choices.max(1)).copied(), job) {
            (Some(serial), _) => self.write_next(serial, site, oracle),
            (None, Some(job)) => {
                let (serial, asked) = self.jobs.remove(job).unwrap();
                self.begin(serial, asked, site, oracle);
            }
            (None, None) => return false,
        }
        self.save();
        true
    }

    fn begin(&mut self, serial: i64, asked: Option<Request>, site: &Site, oracle: &mut Oracle) {
        if asked.is_none() && !self.ledger.pending().get(&serial).is_some_and(|pending| pending.is_held()) {
            return;
        }
        let case = self.case(serial, site);
        if asked.as_ref().is_some_and(|asked| asked.causes().contains(&Cause::Desired)) {
            oracle.approved(serial);
        }
        let asked = asked.map(|asked| asked.approving(&case.compliance.record));
        let request = self.ledger.ask(serial, asked, site.now).unwrap();
        let decision = self.ledger.decide(&case, &request);
        oracle.held(serial, self.ledger.begin(&case, &decision));
        let Decision::Run(plan) = decision else { return };
        oracle.began(serial, site);
        let state = |tag: &str| State::ALL.into_iter().find(|state| state.tag() == tag).unwrap();
        let writes =
            plan.picked.iter().map(|item| (item.member.unwrap_or(serial), state(&item.tag))).collect();
        self.running.insert(
            serial,
            Running { case, request, plan, wanted: site.wanted, writes, ending: Ending::Done },
        );
    }

    fn write_next(&mut self, serial: i64, site: &mut Site, oracle: &mut Oracle) {
        let mut run = self.running.remove(&serial).unwrap();
        oracle.worked(serial, site);
        let Some((host, state)) = run.writes.pop_front() else {
            return oracle.held(serial, self.ledger.finish(&run.case, &run.plan, run.ending, site.now));
        };
        let wanted = run.wanted[state as usize];
        let planned = run.case.compliance.record.state(&state.tag());
        if let Some(planned) = planned.filter(|_| site.get(host).values[state as usize] != wanted) {
            let is_barred = self.ledger.rules(&run.case, &run.request).skip_on(planned, host).is_some();
            let allowed = self
                .ledger
                .rules(&self.case(serial, site), &run.request)
                .allow_write(&planned.declaration, host);
            let is_refused = site.vcenter == VCenter::Down || site.get(host).refuses_writes;
            match allowed {
                _ if matches!(run.ending, Ending::Stopped(_))
                    && (is_barred || allowed.is_err() || is_refused) => {}
                Err(hold) if !is_barred => run.ending = Ending::Stopped(hold),
                _ if is_barred || is_refused => run.ending = Ending::Failed(String::new()),
                _ => {
                    oracle.writes(host, state, wanted, site);
                    site.object(host).values[state as usize] = wanted;
                    self.read(host, site).into_iter().for_each(|serial| self.evaluate(serial, site, oracle));
                    run.writes.extend((state == State::Plain).then_some((host, State::Triggered)));
                }
            }
        }
        self.running.insert(serial, run);
    }

    /// What the engine does once a second.
    pub fn tick(&mut self, site: &Site, oracle: &mut Oracle) {
        let has_moved = |serial| may_have_moved(&self.case(serial, site).compliance);
        if self.ledger.guards.switches.breaker_open && !OBJECTS.into_iter().any(has_moved) {
            self.ledger.guards.close_breaker(site.now);
            oracle.breaker_closed(site);
        }
        self.ledger.guards.lift(|pause| pause.until.is_some_and(|until| until <= site.now));
        for serial in Vec::from_iter(self.ledger.pending().keys().copied()) {
            if self.running.contains_key(&serial) || self.jobs.contains(&(serial, None)) {
                continue;
            }
            match self.ledger.review(&self.case(serial, site)) {
                Step::Wait => {}
                Step::Start => self.jobs.push_back((serial, None)),
                Step::Announce(hold) => oracle.held(serial, [hold]),
            }
        }
        self.save();
    }

    pub fn resume(&mut self, site: &Site) {
        self.ledger.guards.lift(|_| true);
        self.ledger.guards.close_breaker(site.now);
        for (serial, record) in &mut self.store.records {
            let (policy, freeze) = &self.pillars[serial];
            if freeze.is_some() && policy.lost_windows(record) {
                Arc::make_mut(record).had_windows = false;
            }
        }
        self.save();
    }
}
