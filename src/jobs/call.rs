//! One function called on one object, or through it on those below.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Map;

use super::Services;
use super::functions::{self, Function, On};
use crate::input::Fields;
use crate::inventory::Object;
use crate::salt::arguments::Arguments;
use crate::salt::freeze::Freeze;
use crate::salt::job::{Job, Reply};
use crate::states::scope::{self, Reach, Scope};
use crate::states::{Failure, Result};

#[derive(Clone)]
pub struct Call {
    pub services: Arc<Services>,
    pub job: Arc<Job>,
    pub object: Arc<Object>,
    pub function: &'static Function,
    pub args: Fields,
}

/// Modules that minions have too, with more arguments than objects take.
const SALTS_OWN: &[&str] = &["config", "grains", "pillar", "saltutil", "sys", "test"];

/// The arguments of `state` functions that objects lack.
const ONLY_MINIONS: &[&str] = &["whitelist", "localconfig"];

impl Call {
    pub(super) fn freeze(&self) -> Freeze {
        freeze_of(&self.object)
    }

    /// A minion's answer under `minion_blackout`, if the object gives it.
    pub(super) fn blackout(&self, freeze: &Freeze) -> Option<Reply> {
        let name = self.function.name;
        let exempt = match name {
            // Mending holds these itself, and takes them up again when the blackout ends.
            "drift.remediate" | "drift.onboard" => true,
            // An object has no grains file to edit, so this is the way out of a blackout that a set grain began.
            "grains.delval" => self.args.raw("key").is_some_and(|key| key == "minion_blackout"),
            _ => false,
        };
        (freeze.blacks_out(name) && !exempt).then(|| {
            let refusal = "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume \
                           operations. Only saltutil.refresh_pillar allowed in blackout mode.";
            Reply::failed(format!("ERROR executing '{name}': {refusal}"), 1).for_minions(self.names_only_others_sls())
        })
    }

    /// Whether the job names SLS files, and the object's last highstate had none of them. It is all that can be
    /// told of an object that may not, or cannot, compile them.
    pub(super) fn names_only_others_sls(&self) -> bool {
        let mods = self.args.get("mods", crate::input::list).ok().flatten().unwrap_or_default();
        let record = self.services.monitor.compliance(&self.object).record;
        let mut own = record.states.iter().filter_map(|state| state.declaration.label.sls.as_deref());
        let is_named = |sls: &str| mods.iter().any(|name| format!("{sls}.").starts_with(&format!("{name}.")));
        !mods.is_empty() && !own.any(is_named)
    }
}

pub(super) async fn invoke(
    services: &Arc<Services>,
    job: &Arc<Job>,
    object: &Arc<Object>,
    name: &str,
    arguments: &Arguments,
) -> Reply {
    let Some(function) = functions::find(name) else {
        return Reply::failed(format!("'{name}' is not available."), 1).for_minions(true);
    };
    let scoped: &[&str] = if matches!(function.on, On::Object) { &[] } else { scope::ARGUMENTS };
    let args = match arguments.bind(name, function.parameters, &[function.inherited, scoped].concat()) {
        Ok(args) => args,
        Err(error) => {
            let is_salts = name.split_once('.').is_some_and(|(module, _)| SALTS_OWN.contains(&module));
            let is_minions =
                name.starts_with("state.") && ONLY_MINIONS.iter().any(|it| arguments.named.contains_key(*it));
            return Reply::failed(format!("Passed invalid arguments to {name}: {error}"), 1)
                .for_minions(is_salts || is_minions);
        }
    };
    let call = Call { services: services.clone(), job: job.clone(), object: object.clone(), function, args };
    if let Some(refusal) = call.blackout(&call.freeze()) {
        return refusal;
    }
    aim(function, call).await.unwrap_or_else(failed)
}

fn freeze_of(object: &Object) -> Freeze {
    let identity = object.identity();
    Freeze::of(&identity.pillar.value(), &identity.grains)
}

fn failed(failure: Failure) -> Reply {
    Reply::failed(format!("ERROR: {failure}"), 1)
}

async fn aim(function: &'static Function, call: Call) -> Result<Reply> {
    let On::VSphere(kind) = function.on else { return (function.run)(call).await };
    let mut members = match Scope::parse(&call.args)?.resolve(&call.services.inventory, &call.object, kind)? {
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
    let mut replies = Vec::new();
    if function.queued {
        // A write that breaks one member must not go on to break them all.
        members.sort_by_cached_key(|member| member.id());
        let mut broken = None;
        for member in members {
            if let Some(id) = &broken {
                replies.push((member.id(), failed(format!("not attempted, since {id} failed").into())));
                continue;
            }
            let attempted = member.reach().is_ok() && freeze_of(&member).reason().is_none();
            let (id, reply) = each(member).await;
            if attempted && reply.retcode != 0 {
                broken = Some(id.clone());
            }
            replies.push((id, reply));
        }
    } else {
        replies = join_all(members.into_iter().map(each)).await;
    }
    let retcode = replies.iter().map(|(_, reply)| reply.retcode).max().unwrap_or(0);
    let values: Map<_, _> = replies.into_iter().map(|(id, reply)| (id, reply.value)).collect();
    Ok(Reply { retcode, success: retcode == 0, ..Reply::ok(values) })
}
