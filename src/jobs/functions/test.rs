//! `test.*`.

use serde_json::json;

use super::{Function, value};
use crate::input;
use crate::salt::job::Reply;

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "test.ping",
        &[],
        "True if vCenter answers and the object is connected to it; otherwise False.",
        |call| {
            Box::pin(async move {
                Ok(if call.object.reach().is_ok() { Reply::ok(true) } else { Reply::failed(false, 1) })
            })
        },
    ),
    Function::new(
        "test.echo",
        &["text"],
        "Returns `text`.",
        value!(|call| call.args.need("text", Ok)?.clone()),
    ),
    Function::new(
        "test.arg",
        &["*args", "**kwargs"],
        "Returns the arguments as they arrived.",
        value!(|call| json!({"args": call.args.raw("args"), "kwargs": call.args.raw("kwargs")})),
    ),
    Function::new(
        "test.sleep",
        &["length"],
        "Returns True after `length` seconds.",
        value!(|call| {
            tokio::time::sleep(call.args.need("length", input::duration)?).await;
            true
        }),
    ),
    Function::new(
        "test.version",
        &[],
        "The master's Salt version.",
        value!(|call| call.services.master.version.clone()),
    ),
];
