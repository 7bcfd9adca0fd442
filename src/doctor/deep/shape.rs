//! The shape of a reply, for a bug report: its structure and types, and none of its values.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexMap;

use crate::vsphere::Element;

/// Where the names of a reply's elements come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    /// SOAP and esxcli, in which vSphere's schema gives every one.
    Schema,
    /// JSON, in which the key of a map can be a site's own name for something.
    Doubtful,
}

/// Every word of the field names in vSphere's schema, such as `host` and `name` from `hostName`.
static WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let fields = include_str!("../../settings/property/schema.txt").split_whitespace();
    let mut words = HashSet::from(["reply".to_owned(), "item".to_owned()]);
    for (name, _) in fields.filter_map(|field| field.split_once(':')) {
        let spaced =
            name.chars().flat_map(|c| [c.is_uppercase().then_some(' '), Some(c.to_ascii_lowercase())]);
        words.extend(String::from_iter(spaced.flatten()).split_whitespace().map(String::from));
    }
    words
});

/// A line for each element, indented. Siblings of one shape are given once, with their number.
pub fn lines(element: &Element, names: Names) -> Vec<String> {
    let is_kept = names == Names::Schema || element.name.split('_').all(|word| WORDS.contains(word));
    let mut head = if is_kept { element.name.to_string() } else { "(key)".into() };
    head.extend(element.kind.iter().map(|kind| format!(" <{kind}>")));
    match &element.class {
        Some(class) => head += &format!(": reference to {class}"),
        None if element.children.is_empty() => head += &format!(": {}", sort_of(&element.text)),
        None => {}
    }
    let mut children: IndexMap<Vec<String>, usize> = IndexMap::new();
    for child in &element.children {
        *children.entry(lines(child, names)).or_default() += 1;
    }
    let mut all = vec![head];
    for (mut child, count) in children {
        if count > 1 {
            child[0] += &format!(" ({count} times)");
        }
        all.extend(child.into_iter().map(|line| format!("  {line}")));
    }
    all
}

/// Not even its length, which says something about a password.
fn sort_of(text: &str) -> &'static str {
    match text.trim() {
        "" => "empty",
        "true" | "false" => "flag",
        text if text.parse::<i64>().is_ok() => "whole number",
        text if chrono::DateTime::parse_from_rfc3339(text).is_ok() => "time",
        _ => "text",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::vsphere::MoRef;

    #[test]
    fn the_structure_stays_and_like_siblings_are_counted() {
        let nic = |address| Element::node("vnic", [Element::leaf("ip", address), Element::leaf("mtu", 1500)]);
        let children =
            [nic("192.0.2.1"), nic("192.0.2.2"), nic(""), MoRef::new("HostSystem", "host-9").element("host")];
        let expected = [
            "val <HostNetworkInfo>",
            "  vnic (2 times)",
            "    ip: text",
            "    mtu: whole number",
            "  vnic",
            "    ip: empty",
            "    mtu: whole number",
            "  host: reference to HostSystem",
        ];
        assert_eq!(lines(&Element::node("val", children).typed("HostNetworkInfo"), Names::Schema), expected);
    }

    #[test]
    fn a_key_of_json_stays_only_if_it_is_made_of_vspheres_own_words() {
        let reply = json!({"alice": {"max_count": 9, "esx1.corp.example": true, "192.0.2.7": "s3cret"}});
        let expected =
            ["reply", "  (key)", "    max_count: whole number", "    (key): flag", "    (key): text"];
        assert_eq!(lines(&Element::from_json("reply", &reply), Names::Doubtful), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_planted_text_is_left(planted in "[a-z._:/]{0,6}zq[0-9]{3}[a-zA-Z._]{0,6}", number in 100_000..i64::MAX) {
            let reply = json!({"name": planted, "list": [planted, {&planted: number}], &planted: {"key": [number]}});
            let mut soap = Element::node("val", [MoRef::new("Datastore", &planted).element("ds"), Element::leaf("pin", number)]);
            soap.text = planted.as_str().into();
            let kept = [lines(&Element::from_json("reply", &reply), Names::Doubtful), lines(&soap, Names::Schema)].concat().join("\n");
            prop_assert!(!kept.contains("zq") && !kept.contains(&number.to_string()), "{}", kept);
        }
    }
}
