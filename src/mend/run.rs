//! The state run of a mend, which keeps to its plan and asks the guards again before each write.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::case::{Case, Hold, Reason};
use super::ledger::Ending;
use super::plan::{Plan, SkipReason, risky};
use super::{Mended, Mender, Request, held};
use crate::changes::{Guard, Risk};
use crate::drift::record::Declaration;
use crate::drift::{Compilation, why_risky};
use crate::inventory::Object;
use crate::journal::Author;
use crate::states::ObjectRun;
use crate::states::run::{self, Backend, Chunk, Options, Outcome, Report};
use crate::store;

/// A mend that has passed the guards.
pub(super) struct Mend<'a> {
    pub object: &'a Arc<Object>,
    pub case: Case<'a>,
    pub request: Request,
    pub plan: Plan,
    pub jid: &'a str,
    pub test: bool,
}

impl Mend<'_> {
    /// The picked states with what they require or trigger; or the highstate, but for what has to wait.
    fn chunks(&self) -> Vec<Chunk> {
        let all = self.case.compliance.desired.as_ref().map_or(&[][..], |desired| &desired.chunks);
        let is_wanted = |index: &usize| {
            let tag = all[*index].tag();
            self.plan.picked.iter().any(|item| item.tag == tag)
                || (self.request.whole && !self.plan.left.iter().any(|(item, _)| item.tag == tag))
        };
        run::related(all, &Vec::from_iter((0..all.len()).filter(is_wanted)))
    }
}

impl Mender {
    pub(super) async fn apply(self: &Arc<Self>, mend: Mend<'_>, compilation: Compilation) -> Mended {
        let Mend { object, jid, test, .. } = mend;
        let gate = Arc::new(Gate {
            mender: self.clone(),
            object: object.clone(),
            request: mend.request.clone(),
            state: Mutex::default(),
            members: Mutex::default(),
            refusal: Mutex::default(),
        });
        let run = ObjectRun::new(&self.states, object)
            .with(compilation.pillar, false)
            .of_sls(compilation.compiled.low.sls.clone())
            .guarded(gate.clone());
        let options = Options { test, failhard: false, salt_line: self.salt_line };
        let (chunks, backend) = (mend.chunks(), Guarded { mend: &mend, gate: &gate, run });
        let work = run::run(&chunks, &backend, &options);
        let report = if mend.request.is_automatic() { Author::signs_mend(work).await } else { work.await };
        let refusal = gate.refusal.lock().take();
        if !test {
            let (changed, failed) = (changed(&report), states(&report, |result| result["result"] == false));
            let ending = match &refusal {
                Some(hold) => Ending::Stopped(hold.clone()),
                None if report.retcode == 0 => Ending::Done,
                None => {
                    let detail = failed.first().map_or(&report.value[0], |state| &state["comment"]);
                    Ending::Failed(detail.as_str().unwrap_or_default().into())
                }
            };
            self.update(|ledger, events| {
                if !changed.is_empty() {
                    events.push(object.event("remediated", json!({"jid": jid, "states": changed})));
                }
                for hold in ledger.finish(&mend.case, &mend.plan, ending, store::now()) {
                    let mut event = held(object, &hold, Some(jid));
                    if hold.reason == Reason::Failed {
                        event.data["states"] = json!(failed);
                    }
                    events.push(event);
                }
            });
        }
        match refusal {
            Some(hold) => Mended::Stopped(hold, report),
            None => Mended::Ran(report),
        }
    }
}

fn changed(report: &Report) -> Vec<Value> {
    states(report, |result| result["result"] == true && result["changes"] != json!({}))
}

/// Some of a run's results, as an event lists them.
fn states(report: &Report, which: fn(&Value) -> bool) -> Vec<Value> {
    let describe = |(tag, result): (&String, &Value)| {
        let (module, function) = (tag.split("_|-").next(), tag.rsplit("_|-").next());
        json!({
            "state_id": result["__id__"], "sls": result["__sls__"], "name": result["name"],
            "fun": format!("{}.{}", module.unwrap_or_default(), function.unwrap_or_default()),
            "changes": result["changes"], "comment": result["comment"],
        })
    };
    report.value.as_object().into_iter().flatten().filter(|(_, result)| which(result)).map(describe).collect()
}

/// Asks the rules again, on the facts of the moment of a write.
struct Gate {
    mender: Arc<Mender>,
    object: Arc<Object>,
    request: Request,
    /// The state that is running.
    state: Mutex<Arc<Declaration>>,
    /// The members of its scope that it is for. `None` is all, for a state that is only looked at.
    members: Mutex<Option<HashSet<i64>>>,
    /// The first refusal.
    refusal: Mutex<Option<Hold>>,
}

impl Gate {
    fn check(&self, object: &Object, risk: Risk) -> Result<(), Hold> {
        self.mender.count_moves();
        let (case, planned) = (self.mender.case(&self.object), self.state.lock().clone());
        self.mender.ledger.lock().rules(&case, &self.request).allow_write(&planned, object.serial)?;
        // A restart, or a state that runs on a condition, has no verdict that could have shown its risk.
        let mut states = case.compliance.desired.iter().flat_map(|desired| &desired.states);
        let state = states.find(|state| state.declaration.tag == planned.tag);
        let declared = state.and_then(|state| state.parsed());
        let declared =
            declared.ok_or_else(|| Hold::new(Reason::Unknown, "its states changed while the mend waited"))?;
        why_risky(declared, risk).map_or(Ok(()), |why| Err(risky(&planned.label.state_id, &why)))
    }
}

impl Guard for Gate {
    fn allow(&self, object: &Object, risk: Risk) -> Result<(), String> {
        self.check(object, risk).map_err(|hold| {
            let words = format!("Not mended: {}", hold.detail);
            self.refusal.lock().get_or_insert(hold);
            words
        })
    }

    fn includes(&self, member: &Object) -> bool {
        self.members.lock().as_ref().is_none_or(|members| members.contains(&member.serial))
    }
}

/// A requisite can bring in a state that must not be written. It passes if it holds, and fails what needs it if not.
struct Guarded<'a> {
    mend: &'a Mend<'a>,
    gate: &'a Gate,
    run: ObjectRun,
}

impl Guarded<'_> {
    /// Tells the gate which state is about to run, and says why it may only be looked at, if so.
    fn begin(&self, chunk: &Chunk) -> Option<SkipReason> {
        *self.gate.members.lock() = None;
        let Some(state) = self.mend.case.compliance.record.state(&chunk.tag()) else {
            return Some(SkipReason::Unknown);
        };
        *self.gate.state.lock() = state.declaration.clone();
        let ledger = self.gate.mender.ledger.lock();
        let rules = ledger.rules(&self.mend.case, &self.mend.request);
        let skip = rules.skip(state);
        if skip.is_none() {
            // Where some members have drifted, one that cannot be reached must not stop their mend.
            let members = state.targets().filter(|target| target.drifted || !state.is_drifted());
            let members = members.filter_map(|target| target.member);
            *self.gate.members.lock() =
                Some(members.filter(|serial| rules.skip_on(state, *serial).is_none()).collect());
        }
        skip
    }

    async fn look(&self, chunk: &Chunk, skip: SkipReason) -> Outcome {
        let why = match skip {
            SkipReason::Waived => return Outcome::passed("Waived, and left as it is"),
            SkipReason::Cause => "Not mended, since its drift has a cause that was not asked for".into(),
            SkipReason::Unknown => "Not mended, since it could not be judged".into(),
            SkipReason::Held(hold) => format!("Not mended: {}", hold.detail),
        };
        match self.run.call(chunk, true).await {
            Outcome { result: None, comment, .. } => Outcome::failed(format!("{why}. {comment}")),
            outcome => outcome,
        }
    }
}

#[async_trait]
impl Backend for Guarded<'_> {
    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome {
        match self.begin(chunk) {
            None => self.run.call(chunk, test).await,
            Some(skip) => self.look(chunk, skip).await,
        }
    }

    async fn on_watch(&self, chunk: &Chunk, test: bool) -> Outcome {
        match self.begin(chunk) {
            None => self.run.on_watch(chunk, test).await,
            Some(skip) => self.look(chunk, skip).await,
        }
    }

    fn has_watch(&self, chunk: &Chunk) -> bool {
        self.run.has_watch(chunk)
    }

    fn pillar(&self) -> &Value {
        self.run.pillar()
    }

    fn rendered_sls(&self) -> &[String] {
        self.run.rendered_sls()
    }
}
