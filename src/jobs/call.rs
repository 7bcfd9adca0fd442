//! One function called on one object, or through it on those below.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Map;

use super::Services;
use super::functions::{self, Function, On};
use crate::input::Fields;
use crate::inventory::Object;
use crate::salt::arguments::Arguments;
use crate::salt::job::{Job, Reply};
use crate::states::scope::{self, Reach, Scope};
use crate::states::{Failure, Result};

#[derive(Clone)]
pub struct Call {
    pub services: Arc<Services>,
    pub job: Arc<Job>,
    pub object: Arc<Object>,
    pub args: Fields,
}

pub(super) async fn invoke(
    services: &Arc<Services>,
    job: &Arc<Job>,
    object: &Arc<Object>,
    name: &str,
    arguments: &Arguments,
) -> Reply {
    let Some(function) = functions::find(name) else {
        return Reply::failed(format!("'{name}' is not available."), 1);
    };
    let scoped: &[&str] = if matches!(function.on, On::Object) { &[] } else { scope::ARGUMENTS };
    let args = match arguments.bind(name, function.parameters, &[function.inherited, scoped].concat()) {
        Ok(args) => args,
        Err(error) => return Reply::failed(format!("Passed invalid arguments to {name}: {error}"), 1),
    };
    let call = Call { services: services.clone(), job: job.clone(), object: object.clone(), args };
    aim(function, call).await.unwrap_or_else(failed)
}

fn failed(failure: Failure) -> Reply {
    Reply::failed(format!("ERROR: {failure}"), 1)
}

async fn aim(function: &'static Function, call: Call) -> Result<Reply> {
    let On::VSphere(kind) = function.on else { return (function.run)(call).await };
    let members = match Scope::parse(&call.args)?.resolve(&call.services.inventory, &call.object, kind)? {
        Reach::Itself => return (function.run)(call).await,
        Reach::Members(members) => members,
    };
    let each = |member: Arc<Object>| {
        let call = Call { object: member.clone(), ..call.clone() };
        async move {
            let _turn = if function.queued { Some(member.queue.lock().await) } else { None };
            (member.id(), (function.run)(call).await.unwrap_or_else(failed))
        }
    };
    let replies = join_all(members.into_iter().map(each)).await;
    let retcode = replies.iter().map(|(_, reply)| reply.retcode).max().unwrap_or(0);
    let values: Map<_, _> = replies.into_iter().map(|(id, reply)| (id, reply.value)).collect();
    Ok(Reply { retcode, success: retcode == 0, ..Reply::ok(values) })
}
