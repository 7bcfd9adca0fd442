//! Roles and permissions. They are kept and shown, and decide nothing.

use super::{Call, done, put_item};
use crate::estate::authority::{self, ADMIN};
use crate::model::{Fault, Outcome, Ref, Value};
use crate::world::World;

const ROLES: &str = "roleList";
/// vCenter adds these to every role.
const IMPLIED: [&str; 3] = ["System.Anonymous", "System.Read", "System.View"];

pub fn add_role(world: &mut World, call: &Call) -> Outcome {
    let name = call.arg("name").text();
    check_name(world, call, name)?;
    let privileges = privileges(world, call)?;
    let id = loop {
        let id = 1000 + world.next_number() as i64;
        if world.get(&call.this, ROLES).find("roleId", &id.to_string()).is_none() {
            break id;
        }
    };
    put_item(world, &call.this, ROLES, "roleId", authority::role(id, name, privileges))?;
    Ok(Value::scalar("int", id.to_string()))
}

/// With no privileges it only renames.
pub fn update_role(world: &mut World, call: &Call) -> Outcome {
    let (old, name) = (own_role(world, call)?, call.arg("newName").text());
    check_name(world, call, name)?;
    let privileges =
        if call.arg("privIds").is_set() { privileges(world, call)? } else { old.get("privilege").clone() };
    let role = old.with("name", name).with("info.label", name).with("privilege", privileges);
    put_item(world, &call.this, ROLES, "roleId", role)
}

/// The permissions that use it go with it.
pub fn remove_role(world: &mut World, call: &Call) -> Outcome {
    own_role(world, call)?;
    let id = call.arg("roleId").text();
    let users =
        world.all("ManagedEntity").filter(|it| world.get(it, "permission").find("roleId", id).is_some());
    let users: Vec<_> = users.cloned().collect();
    if !users.is_empty() && call.arg("failIfUsed").is_true() {
        return Err(Fault::plain("RemoveFailed", "The role is in use."));
    }
    users
        .iter()
        .for_each(|it| world.set(it, "permission", world.get(it, "permission").without("roleId", id)));
    world.set(&call.this, ROLES, world.get(&call.this, ROLES).without("roleId", id));
    done()
}

fn role<'a>(world: &'a World, call: &Call, id: &Value) -> Outcome<&'a Value> {
    world.get(&call.this, ROLES).find("roleId", id.text()).ok_or_else(|| Fault::not_found(id.text()))
}

/// The role that a call names, which must not be the system's.
fn own_role<'a>(world: &'a World, call: &Call) -> Outcome<&'a Value> {
    let role = role(world, call, call.arg("roleId"))?;
    if role.get("system").is_true() { Err(Fault::invalid_argument("roleId")) } else { Ok(role) }
}

fn check_name(world: &World, call: &Call, name: &str) -> Outcome<()> {
    let mut others =
        world.get(&call.this, ROLES).items().iter().filter(|it| it.get("roleId") != call.arg("roleId"));
    if name.trim().is_empty() {
        Err(Fault::invalid_name(name))
    } else if others.any(|other| other.get("name").text().eq_ignore_ascii_case(name)) {
        Err(Fault::already_exists(name))
    } else {
        Ok(())
    }
}

fn privileges(world: &World, call: &Call) -> Outcome {
    let known = world.get(&call.this, "privilegeList");
    if call.arg("privIds").texts().any(|id| known.find("privId", id).is_none()) {
        return Err(Fault::invalid_argument("privIds"));
    }
    Ok(Value::list(call.arg("privIds").texts().chain(IMPLIED).collect::<std::collections::BTreeSet<_>>()))
}

/// Every permission, or those of one role.
pub fn permissions(world: &mut World, call: &Call) -> Outcome {
    let wanted = call.arg("roleId");
    if wanted.is_set() {
        role(world, call, wanted)?;
    }
    let all = world.all("ManagedEntity").flat_map(|entity| world.get(entity, "permission").items());
    Ok(Value::list(all.filter(|it| !wanted.is_set() || it.get("roleId") == wanted)))
}

/// Of those that an entity inherits, only the nearest of each principal counts.
pub fn entity_permissions(world: &mut World, call: &Call) -> Outcome {
    let entity = call.object(world, "entity", "ManagedEntity")?;
    let mut found = world.get(&entity, "permission").items().to_vec();
    let above = world.ancestors(&entity).filter(|_| call.arg("inherited").is_true());
    for permission in above.flat_map(|it| world.get(it, "permission").items()) {
        if permission.get("propagate").is_true() && !found.iter().any(|it| is_same(it, permission)) {
            found.push(permission.clone());
        }
    }
    Ok(Value::list(found))
}

pub fn is_same(first: &Value, second: &Value) -> bool {
    first.get("principal").text().eq_ignore_ascii_case(second.get("principal").text())
        && first.get("group") == second.get("group")
}

/// A principal as vCenter shows it: `DOMAIN\name`, however it was given.
fn shown(principal: &str) -> String {
    let parts =
        principal.split_once('\\').or_else(|| principal.split_once('@').map(|(name, domain)| (domain, name)));
    parts.map_or_else(|| principal.into(), |(domain, name)| format!("{}\\{name}", domain.to_uppercase()))
}

/// Each takes the place of any that its principal has there. Those before a refused one stay.
pub fn set_permissions(world: &mut World, call: &Call) -> Outcome {
    let entity = call.object(world, "entity", "ManagedEntity")?;
    for given in call.arg("permission").items() {
        if ["View", "Anonymous"].contains(&role(world, call, given.get("roleId"))?.get("name").text()) {
            return Err(Fault::invalid_argument("permission.roleId"));
        }
        let principal = shown(given.get("principal").text());
        if principal.rsplit('\\').next().is_none_or(|name| name.is_empty() || name.starts_with("unknown")) {
            return Err(Fault::user_not_found(&principal));
        }
        let permission = given.with("entity", &entity).with("principal", principal);
        let mut all = world.get(&entity, "permission").items().to_vec();
        match all.iter_mut().find(|it| is_same(it, &permission)) {
            Some(old) => *old = permission.with("principal", old.get("principal")),
            None => all.push(permission),
        }
        store(world, &entity, Value::list(all))?;
    }
    done()
}

pub fn remove_permission(world: &mut World, call: &Call) -> Outcome {
    let entity = call.object(world, "entity", "ManagedEntity")?;
    let principal = shown(call.arg("user").text());
    let mut all = world.get(&entity, "permission").items().to_vec();
    let is_named = |it: &Value| {
        it.get("principal").text().eq_ignore_ascii_case(&principal) && it.get("group") == call.arg("isGroup")
    };
    all.remove(all.iter().position(is_named).ok_or_else(|| Fault::not_found(&principal))?);
    store(world, &entity, Value::list(all))
}

fn store(world: &mut World, entity: &Ref, permissions: Value) -> Outcome {
    let has_administrator = permissions.find("roleId", &ADMIN.to_string()).is_some();
    if world.content("rootFolder").reference() == Some(entity) && !has_administrator {
        return Err(Fault::plain(
            "AuthMinimumAdminPermission",
            "The change would leave the system with no administrator.",
        ));
    }
    world.set(entity, "permission", permissions);
    done()
}
