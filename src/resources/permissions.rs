//! The permissions that are set on an object itself, and who holds which roles anywhere. Global permissions have no public API.

use std::collections::BTreeMap;

use super::roles::{self, MANAGER, OURS, ROLE_LIST};
use crate::settings::prelude::*;

pub static PERMISSIONS: Resource = Resource {
    name: "permissions",
    kinds: &Kind::ALL,
    manager: MANAGER,
    source: Source::Gathered("permissions", |handle| Box::pin(of_object(handle, false))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT.items_spelt(principal),
        Field::new("role", Type::Name, "its role, such as `Admin`, `ReadOnly` or `NoAccess`, which a new permission needs"),
        Field::new("group", Type::Flag, "the principal is a group, which a new one is not unless this says so"),
        Field::new("propagate", Type::Flag, "it holds below the object too, as a new one does unless this says otherwise"),
    ],
    own: &[],
    privileges: &["Authorization.ModifyPermissions"],
    tasks: &["permission"],
    read: |raw| {
        let mut entries = Entries::default();
        for permission in raw.value.all("returnval") {
            let (name, role) = holder(permission, raw.value)?;
            entries.item(&name).add("present", Some(Setting::Bool(true))).add("role", Some(Setting::Text(role)));
            entries.flag("group", permission, "group").flag("propagate", permission, "propagate");
        }
        Ok(entries.table())
    },
    context: &[
        Input::Gathered(IN_FORCE, |handle| Box::pin(of_object(handle, true))),
        Input::OfManager(ROLE_LIST),
        Input::Property(OURS),
    ],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, _| if change.action() == Action::Delete { Risk::Destructive } else { Risk::Disruptive },
    states: States::Derived {
        present: "vsphere.permission_present",
        absent: Some("vsphere.permission_absent"),
        getter: "vsphere.list_permissions",
        noun: "permission",
        doc: "`name` is the principal, as in `LAB\\ops` or `ops@vsphere.local`. One for the engine's account, or for a group that \
              may be what gives the engine its role, needs `force`.",
    },
};

pub static ROLE_HOLDERS: Resource = Resource {
    name: "role_holders",
    kinds: &[Kind::VCenter],
    manager: MANAGER,
    source: Source::Gathered("role_holders", |handle| Box::pin(of_all(handle))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[Field::new("roles", Type::AsHeld, "The roles that it holds on any object").audit_only()],
    own: &["*"],
    privileges: &["System.View"],
    tasks: &["permission"],
    read: |raw| {
        let mut held = BTreeMap::<String, Vec<String>>::new();
        for permission in raw.value.all("returnval") {
            let (name, role) = holder(permission, raw.value)?;
            held.entry(name).or_default().push(role);
        }
        if held.is_empty() {
            return Err(ReadError::Unset("permission, not even the engine's own,"));
        }
        Ok(held.into_iter().map(|(name, roles)| (format!("{name}.roles"), Setting::List(entries::set(roles)))).collect())
    },
    context: &[],
    calls: |_, _| Err(Refusal::new("this is only audited; set a permission on its own object")),
    risk: |_, _| Risk::Disruptive,
    states: States::NotCaptured,
};

const IN_FORCE: &str = "permissions";

/// vCenter shows `domain\name`, and ignores letter case.
fn principal(text: &str) -> Result<String, String> {
    if text.contains(char::is_control) {
        return Err(format!("{text:?} holds a control character; in double quotes YAML reads a backslash so, so use single ones"));
    }
    let text = text.to_lowercase();
    Ok(match text.rsplit_once('@') {
        Some((name, domain)) if !text.contains('\\') => format!("{domain}\\{name}"),
        _ => text,
    })
}

async fn of_object(handle: &Handle<'_>, inherited: bool) -> Result<Element, ReadError> {
    const RETRIEVE: ReadMethod = ReadMethod::new("RetrieveEntityPermissions");
    let reply = handle.ask(MANAGER, RETRIEVE, vec![handle.moref.element("entity"), Element::leaf("inherited", inherited)]).await?;
    if inherited { Ok(reply) } else { with_roles(handle, reply).await }
}

async fn of_all(handle: &Handle<'_>) -> Result<Element, ReadError> {
    const RETRIEVE: ReadMethod = ReadMethod::new("RetrieveAllPermissions");
    with_roles(handle, handle.ask(MANAGER, RETRIEVE, Vec::new()).await?).await
}

/// The list of roles is large, and most objects have no permission of their own.
async fn with_roles(handle: &Handle<'_>, mut reply: Element) -> Result<Element, ReadError> {
    if !reply.children.is_empty() {
        reply.children.push(handle.client.property(&handle.manager(MANAGER).await?, ROLE_LIST).await?.named(ROLE_LIST));
    }
    Ok(reply)
}

/// A permission's principal and the name of its role.
fn holder(permission: &Element, reply: &Element) -> Result<(String, String), ReadError> {
    let mut roles = reply.get(ROLE_LIST).into_iter().flat_map(|list| &list.children);
    let role = roles.find(|role| role.text_at("roleId") == permission.text_at("roleId")).and_then(|role| role.text_at("name"));
    let name = permission.text_at("principal").and_then(|name| principal(name).ok());
    name.zip(role.map(Into::into)).ok_or(ReadError::Unset("principal or role of a permission"))
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = change.item.as_str();
    let is_its = |it: &&Element| it.text_at("principal").and_then(|held| principal(held).ok()).as_deref() == Some(name);
    let in_force = Vec::from_iter(now.context.list(IN_FORCE).iter().filter(is_its));
    let spelt = in_force.first().and_then(|it| it.text_at("principal")).unwrap_or(name);
    let is_group = change.after("group", now.table).or(now.table.get(&change.key("group"))).is_some_and(Setting::is_true);
    // vCenter does not tell which groups an account is in.
    let may_hold_ours = is_group && in_force.iter().any(|it| roles::is_ours(now, it.text_at("roleId").unwrap_or_default()));
    let danger = (may_hold_ours || principal(&now.context.account).as_deref() == Ok(name))
        .then(|| format!("the engine may have its own role here as {spelt}, so this could lock it out"));
    let entity = now.object.element("entity");
    if change.action() == Action::Delete {
        let arguments = [entity, Element::leaf("user", spelt), Element::leaf("isGroup", is_group)];
        return Ok(Call::new("RemoveEntityPermission", arguments).dangerous(danger));
    }
    if change.action() == Action::Update && change.edit("group").is_some() {
        return Err(Refusal::new(format!("{spelt} is a {}; correct `group`", if is_group { "user" } else { "group" })));
    }
    let wanted = change.after("role", now.table).map(Setting::to_string);
    let wanted = wanted.ok_or_else(|| Refusal::new(format!("{spelt} has no permission here yet; add `role`")))?;
    let roles = now.context.list(ROLE_LIST);
    let role = roles.iter().find(|role| role.text_at("name").is_some_and(|name| name.eq_ignore_ascii_case(&wanted)));
    let role_id = role.and_then(|role| role.text_at("roleId")).ok_or_else(|| {
        let hint = input::hint(&wanted, roles.iter().filter_map(|role| role.text_at("name")));
        Refusal::new(format!("'{wanted}' is not a role of this vCenter; {hint}")).until_changed([format!("roles.{wanted}")])
    })?;
    let permission = [
        Element::leaf("principal", spelt),
        Element::leaf("group", is_group),
        Element::leaf("roleId", role_id),
        Element::leaf("propagate", change.after("propagate", now.table).is_none_or(Setting::is_true)),
    ];
    Ok(Call::new("SetEntityPermissions", [entity, Element::node("permission", permission)]).dangerous(danger))
}
