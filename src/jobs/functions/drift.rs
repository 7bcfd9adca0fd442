//! `drift.*`.

use serde_json::Value;

use super::{Function, value};
use crate::input;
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
];
