//! vCenter's roles.

use crate::settings::prelude::*;

pub static ROLES: Resource = Resource {
    name: "roles",
    kinds: &[Kind::VCenter],
    manager: MANAGER,
    source: Source::OfManager(ROLE_LIST),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("privilege_ids", Type::Set(Item::Spelt(privilege)), "all its privileges, such as `Folder.Create`"),
    ],
    // vCenter's own, whose privileges follow its version.
    own: &["Admin", "ReadOnly", "View", "Anonymous", "NoAccess", "NoCryptoAdmin", "TrustedAdmin", "NoTrustedAdmin"],
    privileges: &["Authorization.ModifyRoles"],
    tasks: &["authorizationrole"],
    read: |raw| {
        let mut entries = Entries::default();
        for role in &raw.value.children {
            let privileges = role.texts("privilege").into_iter().filter(|id| !IN_EVERY_ROLE.contains(&id.as_str()));
            entries.item(role.text_at("name").ok_or(ReadError::Unset("name of a role"))?);
            entries.add("present", Some(Setting::Bool(true))).list("privilege_ids", entries::set(privileges.collect()));
        }
        Some(entries.table()).filter(|table| !table.is_empty()).ok_or(ReadError::Unset("role, not even Admin,"))
    },
    context: &[Input::OfManager(ROLE_LIST), Input::OfManager("privilegeList"), Input::Property(OURS)],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, _| match change.action() {
        Action::Delete => Risk::Destructive,
        _ if narrows(change) => Risk::Disruptive,
        _ => Risk::Safe,
    },
    states: States::Derived {
        present: "vmware_vcenter.role_present",
        absent: Some("vmware_vcenter.role_absent"),
        getter: "vmware_vcenter.list_roles",
        noun: "role",
        doc: "Narrowing the engine's own role needs `force`. A role that a permission uses is not removed.",
    },
};

pub(super) const MANAGER: Manager = Manager::OfServer("authorizationManager");
pub(super) const ROLE_LIST: &str = "roleList";
/// The ids of the roles that the engine's account has on an object.
pub(super) const OURS: &str = "effectiveRole";
/// vCenter adds them, asked or not.
const IN_EVERY_ROLE: [&str; 3] = ["System.Anonymous", "System.View", "System.Read"];

fn privilege(id: &str) -> Result<String, String> {
    Ok(if IN_EVERY_ROLE.iter().any(|known| known.eq_ignore_ascii_case(id)) { String::new() } else { id.into() })
}

fn narrows(change: &Change) -> bool {
    let Some(Edit { old: Some(old), new, .. }) = change.edit("privilege_ids") else { return false };
    let kept = new.as_ref().map_or(&[][..], Setting::items);
    old.items().iter().any(|id| !kept.iter().any(|other| other.eq_ignore_ascii_case(id)))
}

pub(super) fn is_ours(now: &Now, role_id: &str) -> bool {
    now.context.list(OURS).iter().any(|id| id.text == role_id)
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = change.item.as_str();
    let listed = now.context.list("privilegeList").iter().filter_map(|it| it.text_at("privId"));
    let in_roles = now.context.list(ROLE_LIST).iter().flat_map(|role| role.all("privilege")).map(|id| id.text.as_str());
    let known = indexmap::IndexSet::<_>::from_iter(listed.chain(in_roles));
    let spelt = |id: &String| match known.iter().find(|known| known.eq_ignore_ascii_case(id)) {
        Some(id) => Ok(Element::leaf("privIds", id)),
        None => Err(Refusal::new(format!("'{id}' is not a privilege of this vCenter; {}", input::hint(id, known.iter().copied())))),
    };
    let privileges = change.new_value("privilege_ids").map_or(&[][..], Setting::items);
    let privileges = privileges.iter().map(spelt).collect::<Result<Vec<_>, _>>()?;
    let Some(held) = now.context.list(ROLE_LIST).iter().find(|role| role.text_at("name") == Some(name)) else {
        return Ok(Call::new("AddAuthorizationRole", [Element::leaf("name", name)].into_iter().chain(privileges)));
    };
    if held.flag_at("system") == Some(true) {
        return Err(Refusal::new(format!("{name} is one of vCenter's own roles, which cannot be changed; make a role of your own")));
    }
    let id = held.text_at("roleId").unwrap_or_default();
    let is_deleted = change.action() == Action::Delete;
    let call = match is_deleted {
        true => Call::new("RemoveAuthorizationRole", [Element::leaf("roleId", id), Element::leaf("failIfUsed", true)]),
        false => {
            let head = [Element::leaf("roleId", id), Element::leaf("newName", name)];
            Call::new("UpdateAuthorizationRole", head.into_iter().chain(privileges))
        }
    };
    let locks_out = is_ours(now, id) && (is_deleted || narrows(change));
    Ok(call.dangerous(locks_out.then(|| format!("{name} is the engine's own role, so this could lock it out"))))
}
