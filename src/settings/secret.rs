//! Keeps the values of secret settings out of events, returns, reports and the store.

use parking_lot::RwLock;
use serde_json::Value;

use crate::salt::matcher::Glob;
use crate::vsphere::Element;

pub const MASK: &str = "********";

const ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "secret",
    "token",
    "community",
    "communities",
    "credential",
    "credentials",
    "privatekey",
    "apikey",
    "accesskey",
    "secretkey",
    "userdata",
    "ovfenv",
    "encryptionbundle",
];

/// A guest's own scripts choose the names under `guestinfo`, and are terser than VMware.
const GUEST_ENDINGS: &[&str] = &["pass", "pw", "key", "keys"];

/// The engine's `secret_keys`. They hold for the whole process, so that no place that shows a value can lack them.
static FURTHER: RwLock<Vec<Glob>> = RwLock::new(Vec::new());

/// Takes globs in lower case, of keys or of paths as the journal gives them.
pub fn add_patterns(globs: &[String]) {
    for glob in globs {
        let families = crate::resources::ALL.iter();
        let key = families.filter_map(|family| glob.strip_prefix(family.name)?.strip_prefix('.')).next();
        // A bare star would hide the keys of every other family too.
        FURTHER
            .write()
            .extend([glob.as_str()].into_iter().chain(key.filter(|key| *key != "*")).map(Glob::new));
    }
}

/// Judged by how the key ends: `mail.smtp.password` is a secret, and `Security.PasswordHistory` is not.
pub fn is_secret(key: &str) -> bool {
    let letters = || key.bytes().filter(u8::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase());
    let last = letters().next_back();
    let ends_with =
        |end: &&str| end.bytes().next_back() == last && letters().rev().take(end.len()).eq(end.bytes().rev());
    ENDINGS.iter().any(ends_with)
        || (letters().take(9).eq("guestinfo".bytes())
            && GUEST_ENDINGS.iter().any(ends_with)
            && !ends_with(&"bypass"))
        || FURTHER.read().iter().any(|glob| glob.matches(&key.to_lowercase()))
}

/// The value as it may be shown. That a secret is unset or empty, or a mere switch, is no secret.
pub fn shown(key: &str, value: Value) -> Value {
    if value.is_null() || value.is_boolean() || value == "" || !is_secret(key) { value } else { MASK.into() }
}

/// As [`shown`], all through a property's value, in which options appear as `key` and `value`.
pub fn scrub(element: &mut Element) {
    let option = element.text_at("key").map(String::from);
    for child in &mut element.children {
        let key = option.as_deref().filter(|_| child.name == "value").unwrap_or(&child.name);
        if child.children.is_empty() && is_secret(key) && shown(key, child.to_json()) == MASK {
            child.text = MASK.into();
        }
        scrub(child);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guests_short_names_and_the_sites_own_patterns_are_secrets() {
        add_patterns(&["site.*pin".into(), "extra_config.site.code".into()]);
        for key in ["guestinfo.db_pass", "guestinfo.ssh_key", "Site.DoorPIN", "site.code"] {
            assert!(is_secret(key), "{key}");
        }
        for key in ["guestinfo.proxy_bypass", "guestinfo.role", "key", "site.pinned"] {
            assert!(!is_secret(key), "{key}");
        }
    }

    #[test]
    fn secrets_are_masked_and_password_policies_are_not() {
        let option = |key| Element::node("option", [Element::leaf("key", key), Element::leaf("value", 7)]);
        let options = ["mail.smtp.password", "guestinfo.API_KEY", "Security.PasswordHistory"].map(option);
        let mut value = Element::node("val", options.into_iter().chain([Element::leaf("chapSecret", "x")]));
        scrub(&mut value);
        let shown: Vec<_> =
            value.children.iter().map(|child| child.text_at("value").unwrap_or(&child.text)).collect();
        assert_eq!(shown, [MASK, MASK, "7", MASK]);
    }
}
