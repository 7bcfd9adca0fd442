//! Property paths, which may reach into lists: `config.network.portgroup[*].spec.vlanId`.

use std::sync::LazyLock;

use fancy_regex::Regex;
use serde_json::Value;

use crate::input::Result;
use crate::invalid;
use crate::salt::matcher::Glob;
use crate::vsphere::Element;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    text: String,
    /// Each field's name, and what is between its brackets.
    steps: Vec<(String, Option<String>)>,
}

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        static STEP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([A-Za-z_][A-Za-z0-9_]*)(?:\[([^\[\]]+)\])?(?:\.(?!$)|$)").unwrap()
        });
        let text = text.trim();
        let malformed =
            || invalid!("'{text}' is not a property path such as config.network.portgroup[*].spec.vlanId");
        let (mut rest, mut steps) = (text, Vec::new());
        while !rest.is_empty() || steps.is_empty() {
            let step =
                STEP.captures(rest).ok().flatten().filter(|_| text.len() <= 500).ok_or_else(malformed)?;
            steps.push((step[1].to_owned(), step.get(2).map(|choice| choice.as_str().to_owned())));
            rest = &rest[step[0].len()..];
        }
        let path = Self { text: text.to_owned(), steps };
        if path.property() == "config" {
            return Err(invalid!(
                "all of 'config' is too large to read or watch; name a part, such as config.product"
            ));
        }
        Ok(path)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The part that vSphere can be asked for: up to the first list.
    pub fn property(&self) -> &str {
        self.text.split('[').next().unwrap_or_default()
    }

    /// Follows the rest of the path from the value of [`Path::property`]. Through a list, the result is a list.
    /// Secrets in it are masked.
    pub fn select(&self, value: Option<&Element>) -> Value {
        let mut value = value.cloned();
        value.iter_mut().for_each(super::secret::scrub);
        let value = value.as_ref();
        let mut steps = self.steps.iter().skip_while(|(_, choice)| choice.is_none());
        let Some((_, choice)) = steps.next() else {
            return super::secret::shown(&self.text, value.map(Element::to_json).unwrap_or_default());
        };
        let mut found: Vec<_> =
            value.iter().flat_map(|list| &list.children).filter(|item| chosen(item, choice)).collect();
        for (name, choice) in steps {
            found = found
                .into_iter()
                .flat_map(|item| item.all(name))
                .filter(|item| chosen(item, choice))
                .collect();
        }
        found.into_iter().map(Element::to_json).collect()
    }
}

/// Each of the conditions, separated by commas, is `field=glob`, `field!=glob`, or a glob over the item's type.
fn chosen(item: &Element, choice: &Option<String>) -> bool {
    choice.iter().flat_map(|choice| choice.split(',')).all(|condition| match condition.split_once('=') {
        Some((field, pattern)) => {
            let text = item.text_at(field.trim_end_matches('!').trim());
            text.is_some_and(|text| Glob::new(pattern.trim()).matches(text)) != field.ends_with('!')
        }
        None => Glob::new(condition.trim()).matches(item.kind.as_deref().unwrap_or(&item.name)),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_is_narrowed_by_type_and_by_field() {
        let device = |kind, key, on| {
            let fields = [Element::leaf("key", key), Element::node("link", [Element::leaf("on", on)])];
            Element::node("VirtualDevice", fields).typed(kind)
        };
        let devices = Element::node(
            "val",
            [device("Cdrom", 1, true), device("Cdrom", 2, false), device("Disk", 3, true)],
        );
        let select = |path| Path::parse(path).unwrap().select(Some(&devices));
        assert_eq!(select("a.device[*].key"), json!([1, 2, 3]));
        assert_eq!(select("a.device[Cd*, link.on!=true].key"), json!([2]));
        assert_eq!(select("a.device[Floppy]"), json!([]));
        assert_eq!(Path::parse("a.device[link.on=true].key").unwrap().property(), "a.device");
    }

    #[test]
    fn a_secret_is_masked_when_the_path_ends_at_it() {
        let shown = Path::parse("config.ipmi.password").unwrap().select(Some(&Element::leaf("val", "x")));
        assert_eq!(shown, crate::settings::secret::MASK);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_asked_of_vsphere_is_always_a_plain_path(text in r"[ab.\[\]*=!é]{0,10}") {
            if let Ok(path) = Path::parse(&text) {
                prop_assert!(path.property().split('.').all(|name| !name.is_empty() && name.chars().all(|c| "ab".contains(c))));
                path.select(Some(&Element::node("a", [Element::leaf("b", 1)])));
            }
        }
    }
}
