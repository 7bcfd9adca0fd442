//! Guarded mending. What is written is decided by the engine's own verdicts, never by an event.

mod confirm;
mod guards;
mod orders;
mod plan;
mod release;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::guards::{Guards, Hold};
pub use self::orders::Order;
use self::plan::{Guarded, Plan};
use crate::drift::record::{Cause, Verdict};
use crate::drift::{Monitor, Policy};
use crate::inventory::{Inventory, Object};
use crate::outbox::Outbox;
use crate::salt::job::Reply;
use crate::states::run::{self, Options};
use crate::states::{ObjectRun, Runtime};
use crate::store::{self, Store, notes};

const SWITCHES: &str = "mend/switches";
const HELD: &str = "mend/held/";

/// Stored as JSON while it is held: add fields with defaults, and never rename one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub causes: Vec<Cause>,
    /// Run the whole highstate, as for a new host.
    pub whole: bool,
    /// The Salt user who asked.
    pub user: Option<String>,
}

pub enum Mended {
    /// There was nothing to do, and why.
    Nothing(String),
    Held(Hold),
    Ran(run::Report),
}

pub struct Mender {
    inventory: Arc<Inventory>,
    monitor: Arc<Monitor>,
    states: Arc<Runtime>,
    outbox: Outbox,
    store: Store,
    salt_line: u16,
    guards: Mutex<Guards>,
    /// By object: what was asked, and the reason that was last announced.
    held: Mutex<HashMap<i64, (Request, String)>>,
}

impl Mender {
    pub async fn open(
        monitor: Arc<Monitor>,
        states: Arc<Runtime>,
        outbox: Outbox,
        store: Store,
        salt_line: u16,
    ) -> Result<Arc<Self>, store::Error> {
        let (mut switches, held) =
            store.read(|db| Ok((notes::all(db, SWITCHES)?, notes::all(db, HELD)?))).await?;
        let mut guards = Guards::default();
        guards.switches = switches.pop().map(|(_, switches)| switches).unwrap_or_default();
        let held = held.into_iter().filter_map(|(serial, held)| Some((serial.parse().ok()?, held))).collect();
        let inventory = states.inventory.clone();
        Ok(Arc::new(Self {
            inventory,
            monitor,
            states,
            outbox,
            store,
            salt_line,
            guards: guards.into(),
            held: Mutex::new(held),
        }))
    }

    /// Mends one object, whose queue the caller holds. With `test` it only says what it would do.
    pub async fn mend(&self, object: &Arc<Object>, request: &Request, jid: &str, test: bool) -> Mended {
        // An edit that has not been noticed yet would pass for `change`, or hide a new waiver.
        let compilation = self.monitor.reread(object).await;
        let (record, desired) = self.monitor.settled(object).await;
        let policy = self.monitor.policy(object);
        let (Some(desired), None) = (desired, &record.reason) else {
            return self.hold(
                object,
                request,
                Hold::new("unknown", record.reason.unwrap_or_default()),
                jid,
                test,
            );
        };
        let plan = Plan::new(&record, &desired, &policy, request);
        let flapping = || {
            self.hold(
                object,
                request,
                Hold::new("flapping", "a state keeps drifting back; find what is changing it"),
                jid,
                test,
            )
        };
        if plan.picked.is_empty() && plan.flapping {
            return flapping();
        }
        if plan.picked.is_empty() && (!request.whole || desired.chunks.is_empty()) {
            self.unhold(object.serial, request, test);
            return Mended::Nothing(format!(
                "no state has drift to mend with the cause {}",
                json!(request.causes)
            ));
        }
        let _place = match self.admit(object, &plan, &policy, !test) {
            Ok(place) => place,
            Err(hold) => return self.hold(object, request, hold, jid, test),
        };
        let run = ObjectRun::new(&self.states, object)
            .with(compilation.pillar, false)
            .of_sls(compilation.compiled.sls);
        let options = Options { test, failhard: false, salt_line: self.salt_line };
        let report =
            run::run(&plan.chunks(&desired, request.whole), &Guarded { plan: &plan, run }, &options).await;
        self.unhold(object.serial, request, test);
        if !test {
            self.announce(object, &report, jid);
        }
        if plan.flapping {
            flapping();
        }
        Mended::Ran(report)
    }

    /// Passes every guard, and with `enter` takes a place within the cluster's limit.
    fn admit(
        &self,
        object: &Object,
        plan: &Plan,
        policy: &Policy,
        enter: bool,
    ) -> Result<Option<Place<'_>>, Hold> {
        // The changes of a scoped state are keyed by the objects below.
        let changed = plan.picked.iter().filter_map(|state| {
            if let Verdict::Drifted(drift) = &state.verdict { Some(drift.changes.keys()) } else { None }
        });
        let members: Vec<_> = changed.flatten().filter_map(|id| self.inventory.find(id)).collect();
        let touched: Vec<_> = members.iter().map(Arc::as_ref).chain([object]).collect();
        self.count_drifts();
        let mut guards = self.guards.lock();
        guards.check(object, &touched, policy, &self.inventory.config)?;
        Ok(enter.then(|| Place {
            mender: self,
            cluster: guards.enter(object, &self.inventory.config),
            object: object.serial,
        }))
    }

    /// Keeps the request for when its guard lifts, and fires `held` unless it has for this reason.
    fn hold(&self, object: &Object, request: &Request, hold: Hold, jid: &str, test: bool) -> Mended {
        if !test {
            let mut held = self.held.lock();
            let (kept, told) = held.entry(object.serial).or_insert((request.clone(), String::new()));
            kept.causes.extend(
                request.causes.iter().filter(|cause| !kept.causes.contains(cause)).collect::<Vec<_>>(),
            );
            kept.whole |= request.whole;
            let is_news = std::mem::replace(told, hold.reason.into()) != hold.reason;
            let event = is_news.then(|| {
                object.event("held", json!({"reason": hold.reason, "detail": hold.detail, "jid": jid}))
            });
            self.outbox.send(
                vec![notes::set(format!("{HELD}{}", object.serial), &(&*kept, &*told))],
                Vec::from_iter(event),
            );
        }
        Mended::Held(hold)
    }

    /// Drops what was held for the object, if `done` covers all of it.
    fn unhold(&self, object: i64, done: &Request, test: bool) {
        let mut held = self.held.lock();
        let covered = |(kept, _): &(Request, String)| {
            (done.whole || !kept.whole) && kept.causes.iter().all(|cause| done.causes.contains(cause))
        };
        if !test && held.get(&object).is_some_and(covered) {
            held.remove(&object);
            self.store.write(vec![notes::remove(format!("{HELD}{object}"))]);
        }
    }

    /// A failure is not tried again by itself: it would fail the same way for ever.
    fn announce(&self, object: &Object, report: &run::Report, jid: &str) {
        let results = || report.value.as_object().into_iter().flatten();
        let describe = |(tag, result): (&String, &Value)| {
            let function = format!(
                "{}.{}",
                tag.split("_|-").next().unwrap_or_default(),
                tag.rsplit("_|-").next().unwrap_or_default()
            );
            json!({
                "state_id": result["__id__"], "sls": result["__sls__"], "fun": function, "name": result["name"],
                "changes": result["changes"], "comment": result["comment"],
            })
        };
        let changed: Vec<_> = results()
            .filter(|(_, result)| result["result"] == true && result["changes"] != json!({}))
            .map(describe)
            .collect();
        let failed: Vec<_> =
            results().filter(|(_, result)| result["result"] == false).map(describe).collect();
        let mut events = Vec::from_iter(
            (!changed.is_empty()).then(|| object.event("remediated", json!({"jid": jid, "states": changed}))),
        );
        if report.retcode != 0 {
            let detail = failed.first().map_or(&report.value[0], |state| &state["comment"]);
            events.push(
                object.event(
                    "held",
                    json!({"reason": "failed", "detail": detail, "jid": jid, "states": failed}),
                ),
            );
        }
        self.outbox.send(Vec::new(), events);
    }
}

/// A place within a cluster's limit, given up however the mend ends.
struct Place<'a> {
    mender: &'a Mender,
    cluster: String,
    object: i64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.mender.guards.lock().leave(&self.cluster, self.object);
    }
}

/// What `drift.remediate` returns.
impl From<Mended> for Reply {
    fn from(mended: Mended) -> Self {
        match mended {
            Mended::Nothing(detail) => Reply::ok(json!({"status": "nothing", "detail": detail})),
            Mended::Held(hold) => {
                Reply::ok(json!({"status": "held", "reason": hold.reason, "detail": hold.detail}))
            }
            Mended::Ran(run::Report { value, retcode }) => {
                let status = if retcode == 0 { "ran" } else { "failed" };
                Reply {
                    retcode,
                    success: retcode == 0,
                    ..Reply::ok(json!({"status": status, "states": value}))
                }
            }
        }
    }
}
