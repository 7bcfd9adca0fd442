//! `drift.*`.

use serde_json::Value;

use super::{Function, On, value};
use crate::drift::record::Cause;
use crate::input;
use crate::jobs::Call;
use crate::mend::{Mended, Request};
use crate::salt::job::Reply;
use crate::states::Result;
use crate::store::{events, time};

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "drift.status",
        &[],
        "The object's compliance and each state's, at once, from the watched copy.",
        value!(|call| call.services.monitor.record(&call.object).describe()),
    ),
    Function::new(
        "drift.history",
        &["limit"],
        "The object's latest events (50), newest first, across renames.",
        value!(|call| {
            let limit = call.args.get("limit", |limit| input::integer_in(limit, 1..=10_000))?.unwrap_or(50);
            let serial = call.object.serial;
            let history = call
                .services
                .store
                .read(move |db| events::history(db, serial, limit))
                .await
                .map_err(|error| error.to_string())?;
            let entry = |mut event: events::Event| {
                event.data["event"] = event.tag.rsplit('/').next().into();
                event.data["time"] = time(event.time).into();
                event.data
            };
            history.into_iter().map(entry).collect::<Value>()
        }),
    ),
    Function {
        on: On::VSphere(None),
        ..Function::new(
            "drift.remediate",
            &["event_id", "causes", "test"],
            "Applies the drifted states, with what they require or trigger, if no guard holds them. `causes` is `change` \
             by default. With `event_id`, does nothing unless the engine sent that drift event about this object, \
             or about a VM that is no target with this object as its `via`; then that VM is mended.",
            |call| Box::pin(remediate(call)),
        )
        .queued()
    },
    Function::new(
        "drift.onboard",
        &["event_id"],
        "Applies the highstate under the same guards, but in maintenance mode too, once, if `event_id` is that of this object's `added` event.",
        |call| Box::pin(onboard(call)),
    )
    .queued(),
];

async fn remediate(call: Call) -> Result<Reply> {
    let mender = &call.services.mender;
    let mut object = call.object.clone();
    // A rule that renders a forged event passes an empty id, which must not count as none given.
    if let Some(event_id) = call.args.given("event_id") {
        let event_id = event_id.as_str().unwrap_or_default();
        object = mender.confirm_drift(event_id).await?;
        if object.serial != call.object.serial
            && mender.event(event_id).await?.data["via"] != call.object.id()
        {
            return Err("that event is about another object; nothing was done".to_owned().into());
        }
    }
    let cause = |cause: String| {
        let cause = input::choice(&cause.into(), &["change", "desired", "initial"])?;
        Ok(serde_json::from_value(cause.into()).expect("it is one of the causes"))
    };
    let causes = call.args.get("causes", |causes| input::list(causes)?.into_iter().map(cause).collect())?;
    let request = Request::new(causes.unwrap_or(vec![Cause::Change]), user(&call));
    let test = call.args.get("test", input::flag)?.unwrap_or(false);
    // The job holds the queue of its own object only.
    let _turn = if object.serial == call.object.serial { None } else { Some(object.queue.lock().await) };
    Ok(mender.mend(&object, &request, &call.job.jid, test).await.into())
}

async fn onboard(call: Call) -> Result<Reply> {
    let mender = &call.services.mender;
    Ok(
        match mender
            .confirm_added(&call.object, &call.args.need("event_id", input::text)?, user(&call))
            .await?
        {
            Some(request) => mender.mend(&call.object, &request, &call.job.jid, false).await.into(),
            None => Mended::Nothing("that host has been onboarded already".into()).into(),
        },
    )
}

fn user(call: &Call) -> Option<String> {
    call.job.text("user").map(Into::into)
}
