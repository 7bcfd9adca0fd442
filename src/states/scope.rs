//! Aims a state or function at the objects below its target, and never above or beside it.

use std::sync::Arc;

use serde_json::Value;

use super::{Failure, Result};
use crate::input::{self, Fields};
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::salt::matcher::Glob;

/// Taken by every vSphere state and function. The last two are accepted and unused.
pub const ARGUMENTS: &[&str] =
    &["datacenter_name", "cluster_name", "host_name", "host_names", "vm_name", "profile", "service_instance"];

/// The names given for each level, from the top down.
#[derive(Debug, Default)]
pub struct Scope(Vec<(Kind, Vec<(String, Glob)>)>);

pub enum Reach {
    Itself,
    Members(Vec<Arc<Object>>),
}

/// Why a scope gives no objects.
pub enum Miss {
    /// It is for another kind of object, and names none.
    Unaimed(String),
    Refused(String),
}

impl From<Miss> for Failure {
    fn from((Miss::Unaimed(reason) | Miss::Refused(reason)): Miss) -> Self {
        Self(reason)
    }
}

impl Scope {
    pub fn parse(fields: &Fields) -> Result<Self> {
        // `host` is what some of saltext.vmware's functions call it.
        let levels = [
            (Kind::Datacenter, &["datacenter_name"][..]),
            (Kind::Cluster, &["cluster_name"]),
            (Kind::Esxi, &["host_name", "host_names", "host"]),
            (Kind::Vm, &["vm_name"]),
        ];
        let mut scope = Self::default();
        for (kind, arguments) in levels {
            let mut given = None;
            for argument in arguments {
                let each = |value: &Value| input::items(value).iter().map(input::text).collect();
                if let Some(names) =
                    fields.get(argument, if kind == Kind::Esxi { input::list } else { each })?
                {
                    given.get_or_insert_with(Vec::new).extend(names);
                }
            }
            let pattern = |name: String| (name.clone(), Glob::new(&name.to_lowercase()));
            scope.0.extend(given.map(|names| (kind, names.into_iter().map(pattern).collect())));
        }
        Ok(scope)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `kind` is what the state or function is for; `None` if it is for any.
    pub fn resolve(
        &self,
        inventory: &Inventory,
        target: &Object,
        kind: Option<Kind>,
    ) -> std::result::Result<Reach, Miss> {
        let lowest = self.0.last().map(|(kind, _)| *kind);
        let kind = kind.unwrap_or(lowest.unwrap_or(target.kind).max(target.kind));
        let (id, noun) = (target.id(), kind.noun());
        if kind < target.kind {
            return Err(Miss::Unaimed(format!(
                "this is for a {noun}, and {id} is a {}; target the {noun}",
                target.kind.noun()
            )));
        }
        if let Some(lowest) = lowest.filter(|lowest| *lowest > kind) {
            return Err(Miss::Refused(format!("this is for a {noun}, so it takes no {}", argument(lowest))));
        }
        if kind > target.kind && (lowest.is_none() || (kind == Kind::Vm && lowest != Some(kind))) {
            return Err(Miss::Unaimed(format!(
                "this is for a {noun}, and {id} is a {}; target the {noun}s, or say which with {} ('*' for all)",
                target.kind.noun(),
                argument(kind),
            )));
        }
        let (fixed, open): (Vec<_>, Vec<_>) = self.0.iter().partition(|(level, _)| *level <= target.kind);
        if let Some((level, names)) =
            fixed.iter().find(|(level, names)| !names.iter().any(|name| is_named(target, *level, name)))
        {
            let names = input::join(names.iter().map(|(name, _)| name));
            return Err(Miss::Refused(format!(
                "{} '{names}' is outside {id}, and a job never reaches above or beside its target; target that {} instead",
                argument(*level),
                level.noun(),
            )));
        }
        if kind == target.kind {
            return Ok(Reach::Itself);
        }
        check_lock(target).map_err(Miss::Refused)?;
        if !inventory.config.kinds.contains(&kind) {
            return Err(Miss::Refused(format!(
                "{noun}s are not watched; add {kind} to the engine's `kinds`"
            )));
        }
        let mut members = inventory.below(target, kind);
        for (level, names) in open {
            let unmatched =
                names.iter().find(|name| !members.iter().any(|member| is_named(member, *level, name)));
            if unmatched.is_some() || names.is_empty() {
                let name = unmatched.map_or("", |(name, _)| name);
                return Err(Miss::Refused(format!(
                    "{} '{name}' matches no {noun} in {id}",
                    argument(*level)
                )));
            }
            members.retain(|member| names.iter().any(|name| is_named(member, *level, name)));
        }
        Ok(Reach::Members(members))
    }
}

fn argument(level: Kind) -> &'static str {
    ["", "datacenter_name", "cluster_name", "host_name", "vm_name"][level as usize]
}

fn is_named(object: &Object, level: Kind, (name, glob): &(String, Glob)) -> bool {
    let profile = object.profile();
    let own = if level == object.kind { Some(profile.name.as_str()) } else { profile.level_name(level) };
    own.is_some_and(|own| own == name || glob.matches(&own.to_lowercase()))
        || (level == object.kind && object.id() == *name)
}

/// Reads the object's own pillar, which a job's `pillar` argument cannot change. Doubt locks.
fn check_lock(target: &Object) -> std::result::Result<(), String> {
    let identity = target.identity();
    let (id, pillar) = (&identity.id, &identity.pillar.value);
    if pillar.get("_errors").is_some() {
        return Err(format!(
            "the pillar of {id} does not render, so it cannot be told whether halosphere:scope allows this"
        ));
    }
    let scope = pillar.get("halosphere:scope").unwrap_or(&pillar["halosphere"]["scope"]);
    match input::choice(scope, &["self", "below"]).as_deref() {
        _ if scope.is_null() => Ok(()),
        Ok("below") => Ok(()),
        Ok(_) => Err(format!(
            "the pillar of {id} sets halosphere:scope to self, which locks out the levels below it"
        )),
        Err(error) => Err(format!("halosphere:scope in the pillar of {id}: {error}")),
    }
}
