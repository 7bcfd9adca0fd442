//! Aims a state or function at the objects below its target, and never above or beside it.

mod name;

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use self::name::Name;
use super::{Failure, Result};
use crate::input::{self, Fields};
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;

/// Taken by every vSphere state and function.
pub const ARGUMENTS: &[&str] = &[
    "datacenter_name",
    "cluster_name",
    "host_name",
    "host_names",
    "vm_name",
    "switch_name",
    "datastore_name",
    UNUSED[0],
    UNUSED[1],
];
/// With these, saltext.vmware chooses its connection.
pub const UNUSED: [&str; 2] = ["profile", "service_instance"];

/// The names given for each kind, from the top down.
#[derive(Debug, Default)]
pub struct Scope(Vec<(Kind, Vec<Name>)>);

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
        reason.into()
    }
}

impl Scope {
    pub fn parse(fields: &Fields) -> Result<Self> {
        let mut scope = Self::default();
        for kind in Kind::ALL {
            let mut given = None;
            for argument in kind.scope_arguments() {
                let each = |value: &Value| input::items(value).iter().map(input::text).collect();
                if let Some(names) =
                    fields.get(argument, if kind == Kind::Esxi { input::list } else { each })?
                {
                    given.get_or_insert_with(Vec::new).extend(names);
                }
            }
            scope.0.extend(given.map(|names| (kind, names.into_iter().map(Name::new).collect())));
        }
        Ok(scope)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lowest level that it names.
    pub fn lowest(&self) -> Option<Kind> {
        self.0.last().map(|(kind, _)| *kind)
    }

    /// `kind` is what the state or function is for; `None` if it is for any.
    pub fn resolve(
        &self,
        inventory: &Inventory,
        target: &Object,
        kind: Option<Kind>,
    ) -> std::result::Result<Reach, Miss> {
        let lowest = self.lowest();
        let kind = kind.or(lowest.filter(|lowest| target.kind.contains(*lowest))).unwrap_or(target.kind);
        self.check_aim(target, kind)?;
        let (id, noun) = (target.id(), kind.noun());
        let (open, fixed): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|(level, _)| target.kind.contains(*level));
        if let Some((level, names)) = fixed
            .iter()
            .find(|(level, names)| !names.iter().any(|name| name.is_of(inventory, target, *level)))
        {
            return Err(Miss::Refused(format!(
                "{} '{}' is outside {id}, and a job never reaches above or beside its target; target that {} instead",
                argument(*level),
                input::join(names),
                level.noun(),
            )));
        }
        if kind == target.kind {
            return Ok(Reach::Itself);
        }
        check_lock(target).map_err(Miss::Refused)?;
        if !inventory.config.kinds.contains(&kind) && !kind.is_always_in_reach() {
            return Err(Miss::Refused(format!(
                "{noun}s are not watched; add {kind} to the engine's `kinds`"
            )));
        }
        let mut members = inventory.below(target, kind);
        for (level, names) in open {
            let unmatched = |name: &dyn Display| {
                Miss::Refused(format!("{} '{name}' matches no {noun} in {id}", argument(*level)))
            };
            let mut picked = HashSet::new();
            for name in names {
                let found = name
                    .pick(inventory, &members, *level)
                    .map_err(|reason| Miss::Refused(format!("{} {reason}", argument(*level))))?;
                if found.is_empty() {
                    return Err(unmatched(name));
                }
                picked.extend(found);
            }
            if names.is_empty() {
                return Err(unmatched(&""));
            }
            members.retain(|member| picked.contains(&member.serial));
        }
        Ok(Reach::Members(members))
    }

    /// Whether something for this `kind`, with this scope, can be given to the target at all.
    fn check_aim(&self, target: &Object, kind: Kind) -> std::result::Result<(), Miss> {
        let (noun, is) = (kind.noun(), || {
            format!("this is for a {}, and {} is a {}", kind.noun(), target.id(), target.kind.noun())
        });
        if kind != target.kind && !target.kind.contains(kind) {
            return Err(Miss::Unaimed(format!("{}; target the {noun}", is())));
        }
        if let Some((other, _)) = self.0.iter().find(|(level, _)| *level != kind && !level.contains(kind)) {
            return Err(Miss::Refused(format!("this is for a {noun}, so it takes no {}", argument(*other))));
        }
        let lowest = self.lowest();
        if kind != target.kind && (lowest.is_none() || (kind.is_capped() && lowest != Some(kind))) {
            return Err(Miss::Unaimed(format!(
                "{}; target the {noun}s, or say which with {} ('*' for all)",
                is(),
                argument(kind)
            )));
        }
        Ok(())
    }
}

fn argument(level: Kind) -> &'static str {
    level.scope_arguments().first().unwrap_or(&"")
}

/// Reads the object's own pillar, which a job's `pillar` argument cannot change. Doubt locks.
fn check_lock(target: &Object) -> std::result::Result<(), String> {
    let identity = target.identity();
    let (id, pillar) = (&identity.id, identity.pillar.value());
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
