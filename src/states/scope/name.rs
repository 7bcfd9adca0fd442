//! Which objects a name in a scope stands for. An id or an exact name wins over a pattern, and must mean one object.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::input;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::salt::matcher::Glob;

#[derive(Debug)]
pub(super) struct Name {
    text: String,
    lower: String,
    glob: Glob,
}

/// The object of this kind that `object` is, or is in, as (moid, name).
fn at_level(object: &Object, level: Kind) -> Option<(String, String)> {
    let profile = object.profile();
    if level == object.kind {
        return Some((profile.moid.clone(), profile.name.clone()));
    }
    profile.level(level).map(|level| (level.moid.clone(), level.name.clone()))
}

impl Name {
    pub fn new(text: String) -> Self {
        let lower = text.to_lowercase();
        Self { glob: Glob::new(&lower), text, lower }
    }

    fn id_at(inventory: &Inventory, object: &Object, moid: &str) -> Option<String> {
        inventory.find_moid(&object.vcenter, moid).map(|found| found.id())
    }

    /// Whether it names the target, or what the target is in.
    pub fn is_of(&self, inventory: &Inventory, target: &Object, level: Kind) -> bool {
        let Some((moid, name)) = at_level(target, level) else { return false };
        let is_anothers_name = || {
            let is_called_so = |other: &Arc<Object>| {
                other.kind == level && other.profile().name.to_lowercase() == self.lower
            };
            self.lower.contains('[') && inventory.objects_of(&target.vcenter).iter().any(is_called_so)
        };
        name.to_lowercase() == self.lower
            || Self::id_at(inventory, target, &moid).is_some_and(|id| id == self.lower)
            || (self.glob.matches(&name.to_lowercase()) && !is_anothers_name())
    }

    /// The serials of those of `members` that it names, or that are in what it names.
    pub fn pick(
        &self,
        inventory: &Inventory,
        members: &[Arc<Object>],
        level: Kind,
    ) -> Result<Vec<i64>, String> {
        let mut found = BTreeMap::<String, (String, Vec<&Arc<Object>>)>::new();
        for member in members {
            if let Some((moid, name)) = at_level(member, level) {
                found.entry(moid).or_insert((name, Vec::new())).1.push(member);
            }
        }
        let Some(any) = members.first() else { return Ok(Vec::new()) };
        let id = |moid: &str| Self::id_at(inventory, any, moid).unwrap_or(moid.into());
        // A host's id is its name, which the first of two hosts of one name keeps.
        type Test<'a> = &'a dyn Fn(&str, &str) -> bool;
        let tests: [Test; 3] =
            [&|moid, _| id(moid) == self.lower, &|_, name| name == self.text, &|_, name| {
                name.to_lowercase() == self.lower
            }];
        for test in tests.into_iter().filter(|_| self.text != "*") {
            let exact: Vec<_> = found.iter().filter(|(moid, (name, _))| test(moid, name)).collect();
            match exact.as_slice() {
                [] => {}
                [(_, (_, inside))] => return Ok(inside.iter().map(|member| member.serial).collect()),
                _ => {
                    let ids = input::join(exact.iter().map(|(moid, _)| id(moid)));
                    return Err(format!(
                        "'{self}' is the name of more than one {}; give one of the ids {ids}",
                        level.noun()
                    ));
                }
            }
        }
        // vSphere manages its cluster services' VMs, and a template cannot be changed.
        let is_ordinary = |member: &&&Arc<Object>| {
            let runtime = &member.profile().runtime;
            level != Kind::Vm || (runtime.template != Some(true) && runtime.system_vm != Some(true))
        };
        let matched = found.values().filter(|(name, _)| self.glob.matches(&name.to_lowercase()));
        Ok(matched.flat_map(|(_, inside)| inside).filter(is_ordinary).map(|member| member.serial).collect())
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}
