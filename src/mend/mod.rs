//! Guarded mending. What is written is decided by the engine's own verdicts, never by an event.
//!
//! `docs/mending.md` states the safety rules. `guards`, `plan` and `ledger` take every decision and are pure,
//! so that `model` can test those rules on them; the other modules connect them to the engine.

mod case;
mod confirm;
mod guards;
mod ledger;
#[cfg(test)]
mod model;
mod orders;
mod pauses;
mod plan;
mod release;
mod request;
mod resend;
mod run;
mod waivers;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use self::case::{Case, Hold, Subject};
use self::ledger::{Decision, HELD, Ledger, SWITCHES};
pub use self::orders::Order;
pub use self::request::Request;
pub use self::waivers::Terms;
use crate::drift::Monitor;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::outbox::{Event, Outbox};
use crate::salt::job::Reply;
use crate::states::Runtime;
use crate::states::run::Report;
use crate::store::{self, Store, notes};

pub enum Mended {
    /// There was nothing to do, and why.
    Nothing(String),
    Held(Hold),
    Ran(Report),
    /// A guard closed while it ran.
    Stopped(Hold, Report),
}

pub struct Mender {
    inventory: Arc<Inventory>,
    monitor: Arc<Monitor>,
    states: Arc<Runtime>,
    outbox: Outbox,
    store: Store,
    salt_line: u16,
    ledger: Mutex<Ledger>,
    /// Since when a reactor rule is known to answer `drift` events.
    rule_since: Mutex<Option<i64>>,
}

impl Mender {
    pub async fn open(
        monitor: Arc<Monitor>,
        states: Arc<Runtime>,
        outbox: Outbox,
        store: Store,
        salt_line: u16,
    ) -> Result<Arc<Self>, store::Error> {
        let (mut switches, held, mut rule) = store
            .read(|db| Ok((notes::all(db, SWITCHES)?, notes::all(db, HELD)?, notes::all(db, resend::RULE)?)))
            .await?;
        let switches = switches.pop().map(|(_, switches)| switches).unwrap_or_default();
        let held = held.into_iter().filter_map(|(serial, held)| Some((serial.parse().ok()?, held))).collect();
        let inventory = states.inventory.clone();
        let ledger = Ledger::new(switches, held, (&inventory.config).into(), store::now()).into();
        let rule_since = rule.pop().map(|(_, since)| since).into();
        let mender = Self { inventory, monitor, states, outbox, store, salt_line, ledger, rule_since };
        mender.pause_if_store_was_replaced().await?;
        Ok(mender.into())
    }

    /// Mends one object, whose queue the caller holds. With `test` it only says what it would do.
    pub async fn mend(
        self: &Arc<Self>,
        object: &Arc<Object>,
        request: &Request,
        jid: &str,
        test: bool,
    ) -> Mended {
        self.mend_for(object, Some(request), jid, test).await
    }

    /// With no `asked`, it takes up what was held.
    async fn mend_for(
        self: &Arc<Self>,
        object: &Arc<Object>,
        asked: Option<&Request>,
        jid: &str,
        test: bool,
    ) -> Mended {
        if !test {
            self.update(|ledger, _| ledger.ask(object.serial, asked.cloned(), store::now()));
        }
        // An edit that has not been noticed yet would pass for `change`, or hide a new waiver.
        let compilation = self.monitor.reread(object).await;
        self.monitor.settle(object).await;
        self.count_moves();
        let case = self.case(object);
        let asked = asked.map(|asked| asked.clone().approving(&case.compliance.record));
        let (request, decision) = self.update(|ledger, events| {
            let request =
                if test { asked } else { ledger.ask(object.serial, asked, case.now) }.unwrap_or_default();
            let decision = ledger.decide(&case, &request);
            if !test {
                events.extend(ledger.begin(&case, &decision).map(|hold| held(object, &hold, Some(jid))));
            }
            (request, decision)
        });
        match decision {
            Decision::Hold(hold, _) => Mended::Held(hold),
            Decision::Nothing => Mended::Nothing(format!(
                "no state has drift to mend with the cause {}",
                json!(request.causes())
            )),
            Decision::Run(plan) => {
                // The request and its place in the cluster's limit must outlive a kill during the first write.
                let _ = self.store.write(Vec::new()).await;
                self.apply(run::Mend { object, case, request, plan, jid, test }, compilation).await
            }
        }
    }

    /// Changes the ledger, and stores that together with the events that `change` adds.
    fn update<T>(&self, change: impl FnOnce(&mut Ledger, &mut Vec<Event>) -> T) -> T {
        let (mut ledger, mut events) = (self.ledger.lock(), Vec::new());
        let outcome = change(&mut ledger, &mut events);
        let write = |(key, value): (String, Option<_>)| match value {
            Some(value) => notes::set(key, &value),
            None => notes::remove(key),
        };
        let writes: Vec<_> = ledger.take_changes().into_iter().map(write).collect();
        if !writes.is_empty() || !events.is_empty() {
            self.outbox.send(writes, events);
        }
        outcome
    }

    fn subject(&self, object: &Object) -> Subject {
        let profile = object.profile();
        // Objects in no cluster share one limit for their vCenter.
        let cluster = profile.cluster.as_ref().map_or("", |cluster| &cluster.moid);
        Subject {
            serial: object.serial,
            id: object.id(),
            cluster: format!("{}/{cluster}", object.vcenter.name),
            cluster_name: profile.level_name(Kind::Cluster).map(Into::into),
            in_maintenance: profile.runtime.maintenance_mode == Some(true),
            freeze: self.monitor.freeze(object),
        }
    }

    fn case(&self, object: &Object) -> Case<'_> {
        Case {
            object: self.subject(object),
            compliance: self.monitor.compliance(object),
            member: Box::new(|serial| self.inventory.find_serial(serial).map(|member| self.subject(&member))),
            now: store::now(),
        }
    }

    /// Waits until what was ordered is in the store.
    async fn stored(&self) -> anyhow::Result<()> {
        let _ = self.store.write(Vec::new()).await;
        let trouble = self.store.trouble();
        trouble.map_or(Ok(()), |trouble| {
            anyhow::bail!("it is in force, but would not survive a restart: {trouble}")
        })
    }
}

fn held(object: &Object, hold: &Hold, jid: Option<&str>) -> Event {
    object.event("held", json!({"reason": hold.reason, "detail": hold.detail, "jid": jid}))
}

/// What `drift.remediate` returns.
impl From<Mended> for Reply {
    fn from(mended: Mended) -> Self {
        match mended {
            Mended::Nothing(detail) => Reply::ok(json!({"status": "nothing", "detail": detail})),
            Mended::Held(hold) => {
                Reply::ok(json!({"status": "held", "reason": hold.reason, "detail": hold.detail}))
            }
            Mended::Stopped(hold, report) => Reply::ok(
                json!({"status": "held", "reason": hold.reason, "detail": hold.detail, "states": report.value}),
            ),
            Mended::Ran(Report { value, retcode }) => {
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
