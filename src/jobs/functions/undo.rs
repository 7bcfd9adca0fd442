//! `drift.undo`.

use super::{Function, On};
use crate::input;
use crate::jobs::{Call, Services};
use crate::salt::job::Reply;
use crate::states::Result;
use crate::undo::{Request, Undo};

pub const FUNCTIONS: &[Function] = &[Function {
    on: On::VSphere(None),
    ..Function::new(
        "drift.undo",
        &["jid", "test", "force"],
        "Puts back what the job `jid` wrote to the object, and waives for 24 hours what is then drift.",
        |call| Box::pin(undo(call)),
    )
    .queued()
}];

impl Services {
    pub fn undo(&self) -> Undo<'_> {
        Undo {
            states: &self.states,
            monitor: &self.monitor,
            mender: &self.mender,
            outbox: &self.outbox,
            store: &self.store,
        }
    }
}

async fn undo(call: Call) -> Result<Reply> {
    let request = Request {
        jid: call.args.need("jid", input::text)?,
        id: None,
        dry_run: call.args.get("test", input::flag)?.unwrap_or(call.freeze().is_dry_run()),
        force: call.args.get("force", input::flag)?.unwrap_or(false),
        user: call.job.text("user").map(Into::into),
    };
    let report = call.services.undo().run(&request, &call.job.jid, Some(&call.object)).await;
    Ok(report.map_err(|error| format!("{error:#}"))?.reply())
}
