//! Chooses the Salt id of an object.

use std::sync::LazyLock;

use fancy_regex::Regex;

use crate::kind::Kind;

/// An id is a file name on the master, and needs room for its prefix and a moid.
const MAX_NAME: usize = 150;

/// Who already has an id.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Nobody,
    /// Another host of the same vCenter.
    Sibling,
    /// A minion's key, or any other object.
    Stranger,
}

/// The first id in the documented order of preference that nobody holds.
pub fn choose(kind: Kind, vcenter: &str, name: &str, moid: &str, holder: impl Fn(&str) -> Holder) -> String {
    let name = clean(name);
    let plain = match kind {
        Kind::VCenter => format!("vcenter.{vcenter}"),
        Kind::Esxi if stands_alone(&name) && holder(&name) != Holder::Stranger => name,
        _ => format!("{kind}.{vcenter}.{name}"),
    };
    let with_moid = format!("{plain}.{}", clean(moid));
    let numbered = (2..).map(|number| format!("{with_moid}.{number}"));
    let mut candidates = [plain, with_moid.clone()].into_iter().chain(numbered);
    candidates.find(|id| holder(id) == Holder::Nobody).expect("there is always another number")
}

/// Lower case, with each other character turned into a dash.
fn clean(name: &str) -> String {
    let keep =
        |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c.to_ascii_lowercase() } else { '-' };
    name.chars().take(MAX_NAME).map(keep).collect()
}

/// Whether YAML 1.1 reads it as a string, a shell does not take it for a flag, and Salt not for a hidden file.
fn stands_alone(name: &str) -> bool {
    static TYPED: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"[0-9][0-9_]*(\.[0-9_]*)?(e-?[0-9]+)?|0x[0-9a-f_]+|0b[01_]+|0o[0-7_]+";
        Regex::new(&format!(
            r"^(y|n|yes|no|true|false|on|off|null|none|{number}|[0-9]{{4}}-[0-9][0-9]?-[0-9][0-9]?)$"
        ))
        .unwrap()
    });
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !TYPED.is_match(name).unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn host(name: &str, held: &[(&str, Holder)]) -> String {
        let holder = |id: &str| {
            held.iter().find(|(held, _)| *held == id).map_or(Holder::Nobody, |(_, holder)| *holder)
        };
        choose(Kind::Esxi, "vc1", name, "host-7", holder)
    }

    #[test]
    fn a_host_keeps_its_name_when_that_is_safe() {
        assert_eq!(host("ESX01.Lab.Test", &[]), "esx01.lab.test");
        assert_eq!(host("10.67.10.11", &[]), "10.67.10.11");
        for name in ["1234", "1.5", "no", "null", "2024-01-02", "0x1f", "-x", "..", ""] {
            assert_eq!(host(name, &[]), format!("esxi.vc1.{name}"));
        }
    }

    #[test]
    fn a_taken_name_falls_back_in_the_documented_order() {
        assert_eq!(host("a", &[("a", Holder::Stranger)]), "esxi.vc1.a");
        assert_eq!(host("a", &[("a", Holder::Sibling)]), "a.host-7");
        assert_eq!(
            host("a", &[("a", Holder::Stranger), ("esxi.vc1.a", Holder::Sibling)]),
            "esxi.vc1.a.host-7"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn ids_are_literal_and_unique(names in proptest::collection::vec("[aA./* é]{0,3}|.{0,300}", 1..12), kind in 1usize..5) {
            let mut ids: Vec<String> = Vec::new();
            for name in names {
                let holder = |id: &str| if ids.iter().any(|held| held == id) { Holder::Sibling } else { Holder::Nobody };
                let id = choose(Kind::ALL[kind], "vc1", &name, "Host-1", holder);
                prop_assert!(id.len() < 250 && id.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-')));
                prop_assert!(!ids.contains(&id));
                ids.push(id);
            }
        }
    }
}
