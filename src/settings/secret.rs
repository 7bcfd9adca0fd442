//! Keeps the values of secret settings out of events, returns, reports and the store.

use serde_json::Value;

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

/// Judged by how the key ends: `mail.smtp.password` is a secret, and `Security.PasswordHistory` is not.
pub fn is_secret(key: &str) -> bool {
    let letters: String =
        key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    ENDINGS.iter().any(|ending| letters.ends_with(ending))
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
        if child.children.is_empty() && shown(key, child.to_json()) == MASK {
            child.text = MASK.into();
        }
        scrub(child);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
