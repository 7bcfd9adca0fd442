//! A site's jobs for `'*'` were written for minions, and must end as they did before objects had keys.
//!
//! An object that cannot do such a job says so, with retcode 0.

use serde_json::{Value, json};

use crate::input;
use crate::salt::arguments::Arguments;
use crate::salt::data::python_str;
use crate::salt::job::Reply;

/// The same answer, as a success.
pub(super) fn excused(reply: Reply, arguments: &Arguments) -> Reply {
    // `salt.state` in an orchestration ignores the retcode and judges the results. It always gives these two.
    let orchestrated = ["queue", "concurrent"].iter().all(|name| arguments.named.contains_key(*name));
    let value =
        if orchestrated && reply.out == Some("highstate") { passing(reply.value) } else { reply.value };
    Reply { value, retcode: 0, success: true, out: reply.out, for_minions: false }
}

fn passing(mut results: Value) -> Value {
    match &mut results {
        Value::Object(states) if !states.is_empty() => {
            states
                .values_mut()
                .filter(|state| state.is_object())
                .for_each(|state| state["result"] = true.into());
            results
        }
        other => {
            let errors = other.as_array().map_or(&[][..], Vec::as_slice).iter().map(python_str);
            json!({"no_|-states_|-states_|-None": {
                "result": true, "name": "No States", "changes": {}, "__run_num__": 0, "comment": input::join(errors),
            }})
        }
    }
}
