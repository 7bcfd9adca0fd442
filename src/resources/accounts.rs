//! A host's local accounts, with what each may do there.

use crate::settings::live::USER_DIRECTORY;
use crate::settings::prelude::*;

pub static ACCOUNTS: Resource = Resource {
    name: "accounts",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("accountManager"),
    source: Source::Gathered("accounts", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("password", Type::Text, "its password, which a new account needs").write_only(),
        Field::new("description", Type::Text, "what it is for"),
        Field::new("role", Type::Choice(ROLES), "what it may do on the host"),
        Field::new("shell_access", Type::Flag, "it may use the shell, from ESXi 8.0"),
    ],
    own: RESERVED,
    privileges: &["Host.Local.ManageUserGroups", "Global.Settings"],
    tasks: &["localaccountmanager", "accessmode"],
    read,
    context: &[Input::Property(ACCESS_MANAGER)],
    calls: |changes, now| Ok(changes.iter().map(|change| calls(change, now)).collect::<Result<Vec<_>, _>>()?.concat()),
    risk: |change, _| match change.action() {
        Action::Delete => Risk::Destructive,
        Action::Update if change.edits_any(&["password", "role", "shell_access"]) => Risk::Disruptive,
        _ => Risk::Safe,
    },
    states: States::Derived {
        present: "vmware_esxi.user_present",
        absent: Some("vmware_esxi.user_absent"),
        getter: "vmware_esxi.list_users",
        noun: "account",
        doc: "`vpxuser`, `dcui` and the engine's own account are never written. Taking root's role or shell needs `force`.",
    },
};

const ACCESS_MANAGER: &str = "configManager.hostAccessManager";
/// vCenter and the console need them as they are.
const RESERVED: &[&str] = &["vpxuser", "dcui"];
/// The second spellings are vSphere's.
const ROLES: &[&[&str]] = &[
    &["admin", "accessAdmin", "administrator"],
    &["read_only", "accessReadOnly", "ReadOnly"],
    &["no_access", "accessNoAccess", "NoAccess"],
    &["none", "accessNone"],
    &["custom", "accessOther"],
];

async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    const USERS: ReadMethod = ReadMethod::new("RetrieveUserGroups");
    const ACCESS: ReadMethod = ReadMethod::new("RetrieveHostAccessControlEntries");
    const SHELLS: ReadCommand = ReadCommand::new("system account list");
    let search = [("searchStr", ""), ("exactMatch", "false"), ("findUsers", "true"), ("findGroups", "false")];
    let search = search.map(|(name, value)| Element::leaf(name, value));
    let (users, access, shells) = tokio::try_join!(
        handle.ask(USER_DIRECTORY, USERS, search.into()),
        handle.ask(Manager::OfHost("hostAccessManager"), ACCESS, Vec::new()),
        handle.client.esxcli(handle.moref, SHELLS, &[]),
    )?;
    Ok(Element::node("accounts", [users.named("users"), access.named("access"), shells.named("shells")]))
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let rows = |part: &str| raw.value.get(part).map_or(&[][..], |part| &part.children);
    if rows("users").is_empty() {
        return Err(ReadError::Unset("account, not even root,"));
    }
    let mut entries = Entries::default();
    for user in rows("users") {
        let name = user.text_at("principal").ok_or(ReadError::Unset("name of an account"))?;
        let is_its = |entry: &&Element| entry.text_at("principal") == Some(name) && entry.flag_at("group") != Some(true);
        let mode = rows("access").iter().find(is_its).map_or(Some("accessNone"), |entry| entry.text_at("accessMode"));
        let role = ROLES.iter().find(|role| Some(role[1]) == mode).ok_or(ReadError::Unset("known access mode"))?;
        let shell = rows("shells").iter().find(|row| cell(row, "UserID").is_some_and(|id| id.text == name));
        entries
            .item(name)
            .add("present", Some(Setting::Bool(true)))
            .add("description", Some(Setting::Text(user.text_at("fullName").unwrap_or_default().into())))
            .add("role", Some(Setting::Text(role[0].into())))
            .add("shell_access", shell.and_then(|row| cell(row, "Shellaccess")?.flag()).map(Setting::Bool));
    }
    Ok(entries.table())
}

fn calls(change: &Change, now: &Now) -> Result<Vec<Call>, Refusal> {
    let name = change.item.as_str();
    if RESERVED.iter().chain([&now.context.account.as_str()]).any(|kept| kept.eq_ignore_ascii_case(name)) {
        return Err(Refusal::new(format!("vCenter, the console or the engine itself needs {name}, so it is never written; audit it with `accept`")));
    }
    let (password, is_new) = (change.new_value("password"), change.action() == Action::Create);
    match change.action() {
        Action::Delete if name == "root" => return Err(Refusal::new("root is the way back in to a host, and is never removed")),
        Action::Delete => return Ok(vec![Call::new("RemoveUser", [Element::leaf("userName", name)])]),
        Action::Create if password.is_none() => return Err(Refusal::new(format!("{name} does not exist yet; add `password`"))),
        Action::Create if name.len() > 32 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) => {
            return Err(Refusal::new(format!("'{name}' is no name for a local account; use up to 32 letters, digits, dots, dashes and underscores")));
        }
        _ => {}
    }
    let mut calls = Vec::new();
    if is_new || change.edits_any(&["password", "description"]) {
        let parts = [("password", password), ("description", change.after("description", now.table))];
        let parts = parts.into_iter().filter_map(|(field, value)| Some(Element::leaf(field, value?)));
        let user = Element::node("user", [Element::leaf("id", name)].into_iter().chain(parts));
        calls.push(Call::new(if is_new { "CreateUser" } else { "UpdateUser" }, [user]));
    }
    let locks_out = |is_loss: bool| (is_loss && name == "root").then(|| "root is the way back in to a host".to_owned());
    if let Some(role) = change.new_value("role").map(Setting::to_string).filter(|role| !is_new || role != "none") {
        let mode = ROLES[..4].iter().find(|known| known[0] == role);
        let mode = mode.ok_or_else(|| Refusal::new("a custom role cannot be given through vCenter; choose admin, read_only, no_access or none"))?;
        let manager = now.context.get(ACCESS_MANAGER).and_then(Element::reference);
        let manager = manager.ok_or_else(|| Refusal::new("this host has no access manager; leave `role` out"))?;
        let arguments = [Element::leaf("principal", name), Element::leaf("isGroup", false), Element::leaf("accessMode", mode[1])];
        calls.push(Call::new("ChangeAccessMode", arguments).on(&manager).dangerous(locks_out(role != "admin")));
    }
    if let Some(shell) = change.new_value("shell_access") {
        if now.table.names("shell_access").next().is_none() {
            return Err(Refusal::new("`shell_access` needs ESXi 8.0 or later; leave it out for this host"));
        }
        let arguments = [("id", name.to_owned()), ("shellaccess", shell.to_string())];
        calls.push(Call::esxcli("system account set", arguments).dangerous(locks_out(!shell.is_true())));
    }
    Ok(calls)
}
