//! Property paths, which may reach into lists and through references: `datastore[*].summary.accessible`.

mod route;
mod schema;

use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, OnceLock};

use fancy_regex::Regex;
pub use route::Route;

use super::ReadError;
use crate::input::Result;
use crate::invalid;
use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::vsphere::Element;

#[derive(Debug)]
pub struct Path {
    text: String,
    steps: Vec<Step>,
    routes: [OnceLock<Result<Box<Route>>>; Kind::ALL.len()],
}

/// A field's name, and what is between its brackets.
#[derive(Clone, Debug)]
struct Step {
    name: String,
    conditions: Option<Vec<Condition>>,
}

/// `field=glob`, `field!=glob`, or a glob over the item's type.
#[derive(Clone, Debug)]
struct Condition {
    field: Option<String>,
    is_negated: bool,
    pattern: String,
    glob: Glob,
}

impl Condition {
    fn parse(text: &str) -> Self {
        let (field, pattern) =
            text.split_once('=').map_or((None, text), |(field, pattern)| (Some(field), pattern));
        let (is_negated, pattern) = (field.is_some_and(|field| field.ends_with('!')), pattern.trim());
        let field = field.map(|field| field.trim_end_matches('!').trim().into());
        Self { field, is_negated, pattern: pattern.into(), glob: Glob::new(pattern) }
    }

    /// An item does not say its type where that is the `declared` one.
    fn passes(&self, item: &Element, declared: &str) -> bool {
        match &self.field {
            Some(field) => self.passes_text(item.text_at(field)),
            None => self.glob.matches(item.class.as_deref().or(item.kind.as_deref()).unwrap_or(declared)),
        }
    }

    fn passes_text(&self, text: Option<&str>) -> bool {
        text.is_some_and(|text| self.glob.matches(text)) != self.is_negated
    }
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
            let conditions = step.get(2).map(|all| all.as_str().split(',').map(Condition::parse).collect());
            steps.push(Step { name: step[1].to_owned(), conditions });
            rest = &rest[step[0].len()..];
        }
        Ok(Self { text: text.to_owned(), steps, routes: Default::default() })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Checks every part of it against vSphere's schema.
    pub fn route(&self, kind: Kind) -> std::result::Result<&Route, ReadError> {
        let route =
            self.routes[kind as usize].get_or_init(|| Route::new(kind.class(), &self.steps).map(Box::new));
        route.as_deref().map_err(|error| ReadError::Path(error.0.as_str().into()))
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Path {}

impl Hash for Path {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::vsphere::Properties;

    fn select(kind: Kind, path: &str, value: &Element) -> std::result::Result<Value, String> {
        let path = Path::parse(path).map_err(|error| error.0)?;
        let route = path.route(kind).map_err(|error| error.to_string())?;
        let values = [(route.property().to_owned(), value.clone())].into();
        Ok(route.select(&Properties { values, ..Properties::default() }).unwrap())
    }

    #[test]
    fn a_list_is_narrowed_by_type_and_by_field() {
        let device = |kind, key, on| {
            let fields =
                [Element::leaf("key", key), Element::node("connectable", [Element::leaf("connected", on)])];
            Element::node("VirtualDevice", fields).typed(kind)
        };
        let devices = Element::node(
            "val",
            [
                device("VirtualCdrom", 1, true),
                device("VirtualCdrom", 2, false),
                device("VirtualDisk", 3, true),
            ],
        );
        let select = |rest| select(Kind::Vm, &format!("config.hardware.device{rest}"), &devices).unwrap();
        assert_eq!(select("[*].key"), json!([1, 2, 3]));
        assert_eq!(select("[VirtualCd*, connectable.connected!=true].key"), json!([2]));
        assert_eq!(select("[VirtualFloppy]"), json!([]));
    }

    #[test]
    fn vsphere_is_asked_only_as_far_as_its_own_paths_go() {
        for (path, asked) in [
            ("configurationEx.rule[name=x].enabled", "configurationEx"),
            ("summary.currentEVCModeKey", "summary"),
            ("summary.numHosts", "summary.numHosts"),
            ("datastore[name=a].summary.accessible", "datastore"),
        ] {
            assert_eq!(Path::parse(path).unwrap().route(Kind::Cluster).unwrap().property(), asked);
        }
    }

    #[test]
    fn every_part_of_a_path_is_checked() {
        for (path, words) in [
            ("config.network.portgroup[*].spec.vlanID", "did you mean 'vlanId'"),
            ("config.network.portgroup[spec.nam=a].key", "did you mean 'name'"),
            ("config.storageDevice.scsiLun[HostScsiDisc].key", "did you mean 'HostScsiDisk'"),
            ("datastore[*].summary.acessible", "did you mean 'accessible'"),
            ("config.product.build.number", "single value"),
            ("config", "too large"),
        ] {
            let error = select(Kind::Esxi, path, &Element::default()).unwrap_err();
            assert!(error.contains(words), "{path}: {error}");
        }
    }

    #[test]
    fn a_secret_is_masked_when_the_path_ends_at_it() {
        let shown = select(Kind::Esxi, "config.ipmi.password", &Element::leaf("val", "x"));
        assert_eq!(shown.unwrap(), crate::settings::secret::MASK);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_asked_of_vsphere_is_always_a_plain_path(text in r"(datastore|vm|summary|name|parent|[.\[\]*=!,é]){0,8}") {
            if let Ok(path) = Path::parse(&text) && let Ok(route) = path.route(Kind::Esxi) {
                prop_assert!(route.property().split('.').all(|name| ["datastore", "vm", "summary", "name", "parent"].contains(&name)));
                select(Kind::Esxi, &text, &Element::node("a", [Element::leaf("name", 1)])).unwrap();
            }
        }
    }
}
