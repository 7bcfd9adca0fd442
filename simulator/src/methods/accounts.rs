//! A host's local accounts, who may log in to it, and its domain.

use serde_json::json;

use super::esxcli::{self, text};
use super::{Call, done, extras, membership};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

pub const ACCOUNTS: &str = "system.account.list";
const PERMISSIONS: &str = "system.permission.list";
const STORES: &str = "config.authenticationManagerInfo.authConfig";
const DIRECTORY: &str = "HostActiveDirectoryInfo";
/// The accounts of the system, and their numbers.
const BUILT_IN: [(&str, usize); 3] = [("root", 0), ("dcui", 100), ("vpxuser", 500)];
/// The API's name of a role, then esxcli's name and description.
pub const ROLES: [(&str, &str, &str); 3] = [
    ("accessAdmin", "Admin", "Full access rights"),
    ("accessReadOnly", "ReadOnly", "See details of objects, but not make changes"),
    ("accessNoAccess", "NoAccess", "Explicit access restriction"),
];

pub fn search(world: &mut World, call: &Call) -> Outcome {
    if !call.arg("domain").text().is_empty() {
        return Err(Fault::not_found(call.arg("domain").text()));
    }
    let wanted = call.arg("searchStr").text().to_lowercase();
    let matches = |name: &str| match call.arg("exactMatch").is_true() {
        true => name.to_lowercase() == wanted,
        false => name.to_lowercase().contains(&wanted),
    };
    let rows = esxcli::rows(world, &call.this, ACCOUNTS)?;
    let found = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| call.arg("findUsers").is_true() && matches(&text(&row["UserID"])));
    Ok(Value::list(found.map(|(index, row)| {
        let number = BUILT_IN.iter().find(|(name, _)| row["UserID"] == *name).map_or(997 + index, |it| it.1);
        data!("PosixUserSearchResult" {
            principal: text(&row["UserID"]), fullName: text(&row["Description"]), group: false, id: number,
            shellAccess: text(&row["Shellaccess"]) == "true",
        })
    })))
}

/// Creates an account from a `HostAccountSpec`, or changes what that sets.
pub fn put(world: &mut World, host: &Ref, spec: &Value, is_new: bool) -> Outcome {
    let (mut rows, id, password) =
        (esxcli::rows(world, host, ACCOUNTS)?, spec.get("id").text(), spec.get("password"));
    let is_name = id.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && id.len() <= 32
        && id.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    let index = match (rows.iter().position(|row| row["UserID"] == id), is_new) {
        (Some(_), true) => return Err(Fault::already_exists(id)),
        (None, false) => return Err(Fault::user_not_found(id)),
        (None, true) if !is_name => return Err(Fault::invalid_argument("id")),
        (None, true) => {
            rows.push(json!({ "Description": "ESXi User", "Shellaccess": true, "UserID": id }));
            rows.len() - 1
        }
        (Some(index), false) => index,
    };
    if is_new || password.is_set() {
        let rule = world.get(host, "config.option").find("key", "Security.PasswordQualityControl");
        if !is_strong(password.text(), rule.map_or("", |rule| rule.get("value").text())) {
            let detail = data!("InvalidArgument" { invalidProperty: "password" });
            return Err(Fault::new(
                detail,
                "Weak password: not enough different characters or classes for this length.",
            ));
        }
        extras(world, host)?.secrets.passwords.insert(id.into(), password.text().into());
        if id == "vpxuser" && world.is_vcenter() {
            membership::set_connection(world, host, "notResponding");
        }
    }
    if spec.get("description").is_set() {
        rows[index]["Description"] = spec.get("description").text().into();
    }
    if spec.get("shellAccess").is_set() {
        rows[index]["Shellaccess"] = spec.get("shellAccess").is_true().into();
    }
    esxcli::store(world, host, ACCOUNTS, rows.into())
}

/// `rule` is passwdqc's: `min` gives the least length for one class of characters, two, a phrase, three and
/// four. A capital at the start and a digit at the end count for no class.
fn is_strong(password: &str, rule: &str) -> bool {
    let setting = |name: &str| rule.split_whitespace().find_map(|word| word.strip_prefix(name));
    let least: Vec<_> = setting("min=").unwrap_or("disabled,disabled,disabled,7,7").split(',').collect();
    let counted = password.strip_prefix(|it: char| it.is_ascii_uppercase()).unwrap_or(password);
    let counted = counted.strip_suffix(|it: char| it.is_ascii_digit()).unwrap_or(counted);
    let classes: [fn(&char) -> bool; 4] =
        [char::is_ascii_lowercase, char::is_ascii_uppercase, char::is_ascii_digit, |it| {
            !it.is_ascii_alphanumeric()
        }];
    let classes = classes.iter().filter(|is_of| counted.chars().any(|it| is_of(&it))).count();
    let length = password.chars().count();
    let suffices =
        |index: &usize| least.get(*index).and_then(|it| it.parse().ok()).is_some_and(|it| length >= it);
    length <= setting("max=").and_then(|it| it.parse().ok()).unwrap_or(40)
        && [0, 1, 3, 4][..classes].iter().any(suffices)
}

/// Its permission goes with it.
pub fn remove(world: &mut World, host: &Ref, id: &str) -> Outcome {
    let mut rows = esxcli::rows(world, host, ACCOUNTS)?;
    rows.remove(rows.iter().position(|row| row["UserID"] == id).ok_or_else(|| Fault::user_not_found(id))?);
    if BUILT_IN.iter().any(|(name, _)| *name == id) {
        return Err(Fault::plain("SecurityError", format!("The system needs the account {id}.")));
    }
    set_access(world, host, id, false, "accessNone")?;
    extras(world, host)?.secrets.passwords.remove(id);
    esxcli::store(world, host, ACCOUNTS, rows.into())
}

pub fn access(world: &mut World, call: &Call) -> Outcome {
    Ok(Value::list(esxcli::rows(world, &call.this, PERMISSIONS)?.iter().map(|row| {
        data!("HostAccessControlEntry" {
            principal: text(&row["Principal"]), group: text(&row["IsGroup"]) == "true",
            accessMode: ROLES.iter().find(|role| row["Role"] == role.1).map_or("accessOther", |role| role.0),
        })
    })))
}

pub fn change_access(world: &mut World, call: &Call) -> Outcome {
    set_access(
        world,
        &call.this,
        call.arg("principal").text(),
        call.arg("isGroup").is_true(),
        call.arg("accessMode").text(),
    )
}

/// A principal is a local account or, once the host has joined a domain, any `DOMAIN\name`.
pub fn set_access(world: &mut World, host: &Ref, principal: &str, is_group: bool, mode: &str) -> Outcome {
    let is_local =
        !is_group && esxcli::rows(world, host, ACCOUNTS)?.iter().any(|row| row["UserID"] == principal);
    let role = ROLES.iter().find(|role| role.0 == mode);
    if role.is_none() && mode != "accessNone" {
        return Err(Fault::invalid_argument("accessMode"));
    }
    if !(is_local || principal.contains('\\') && directory(world, host)?.get("enabled").is_true()) {
        return Err(Fault::user_not_found(principal));
    }
    if ["dcui", "vpxuser"].contains(&principal) && mode != "accessAdmin" {
        return Err(Fault::plain("SecurityError", format!("The system needs the access of {principal}.")));
    }
    let mut rows = esxcli::rows(world, host, PERMISSIONS)?;
    rows.retain(|row| row["Principal"] != principal || row["IsGroup"] != is_group);
    rows.extend(role.map(|(_, role, description)| {
        json!({ "IsGroup": is_group, "Principal": principal, "Role": role, "RoleDescription": description })
    }));
    esxcli::store(world, host, PERMISSIONS, rows.into())
}

pub fn directory<'a>(world: &'a World, host: &Ref) -> Outcome<&'a Value> {
    world
        .get(host, STORES)
        .items()
        .iter()
        .find(|it| it.type_name() == DIRECTORY)
        .ok_or_else(Fault::not_supported)
}

fn set_directory(world: &mut World, host: &Ref, info: Value) -> Outcome {
    let all =
        world.get(host, STORES).items().iter().map(|it| if it.type_name() == DIRECTORY { &info } else { it });
    world.set(host, STORES, Value::list(all));
    done()
}

/// The name may go on with the path of an organisational unit. A host reports its domain in capitals.
pub fn join(world: &mut World, call: &Call) -> Outcome {
    let old = directory(world, &call.this)?;
    let domain = call.arg("domainName").text().split('/').next().unwrap_or_default();
    if old.get("enabled").is_true() {
        return Err(Fault::invalid_state());
    }
    if !domain.contains('.') {
        let detail = data!("DomainNotFound" { domainName: domain });
        return Err(Fault::new(
            detail,
            format!("The domain {domain} does not exist or could not be contacted."),
        ));
    }
    let password = call.arg("password").text();
    if call.arg("userName").text().is_empty() || password.is_empty() || password.starts_with("wrong") {
        return Err(Fault::plain(
            "InvalidLogin",
            "Cannot complete login due to an incorrect user name or password.",
        ));
    }
    let joined = old
        .with("enabled", true)
        .with("joinedDomain", domain.to_uppercase())
        .with("domainMembershipStatus", "ok");
    set_directory(world, &call.this, joined)
}

/// Permissions of the domain's users stop it, unless it is forced to drop them.
pub fn leave(world: &mut World, call: &Call) -> Outcome {
    let host = &call.this;
    if !directory(world, host)?.get("enabled").is_true() {
        return Err(Fault::invalid_state());
    }
    let rows = esxcli::rows(world, host, PERMISSIONS).unwrap_or_default();
    let (of_domain, local): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|row| text(&row["Principal"]).contains('\\'));
    if !of_domain.is_empty() {
        if !call.arg("force").is_true() {
            return Err(Fault::plain(
                "NonADUserRequired",
                "Users of the domain have permissions on the host.",
            ));
        }
        esxcli::store(world, host, PERMISSIONS, local.into())?;
    }
    set_directory(world, host, data!(DIRECTORY { enabled: false, smartCardAuthenticationEnabled: false }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_password_is_judged_by_its_classes_and_its_length() {
        let (usual, strict) =
            ("retry=3 min=disabled,disabled,disabled,7,7", "min=disabled,disabled,disabled,disabled,15");
        for (password, rule, strong) in [
            ("xQaTEhb!", usual, true),
            ("Xqatehb1", usual, false),
            ("xQaTEh2", usual, false),
            ("xQ!2a", usual, false),
            ("xQaT3#A", strict, false),
            ("xQaT3#Axxxxxxxx", strict, true),
            ("", usual, false),
        ] {
            assert_eq!(super::is_strong(password, rule), strong, "{password}");
        }
    }
}
