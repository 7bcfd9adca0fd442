//! A field of a resource, and its type, which brings what people write and what vSphere holds to one form.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use super::Setting;
use crate::input::{self, Result};
use crate::invalid;

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its part of a key, and its argument in a derived state. A `*` at the end stands for any text.
    pub name: &'static str,
    pub of: Type,
    pub doc: &'static str,
    /// Another family has it too, under this path, and so journals, compares and captures it.
    pub listed_as: Option<&'static str>,
    /// An earlier release read the family without it, so its first appearance is no change.
    pub is_later_addition: bool,
    /// It is never written or captured.
    pub is_audit_only: bool,
    /// It is an object's own, and a captured SLS takes it from pillar.
    pub is_from_pillar: bool,
    /// Its reader gives references, and the table has those objects' names.
    pub names_objects: bool,
    /// It moves by itself, or with another field, and is not journalled.
    pub is_gauge: bool,
    /// Of a resource's first field: how the names of its items are brought to one form.
    pub item_spelling: Option<Spelling>,
}

/// Checks a text and brings it to one form. The error says what would be accepted.
pub type Spelling = fn(&str) -> std::result::Result<String, String>;

impl Field {
    /// The first field of every resource whose items can be created and deleted.
    pub const PRESENT: Field = Field::new("present", Type::Flag, "It exists");

    /// Beside an item's first field, where that takes effect only at a reboot.
    pub const RUNNING: Field = Field::new("running", Type::AsHeld, "the value in use").audit_only();
    /// Beside an item's first field, so that `capture` can leave out what nobody has set.
    pub const DEFAULT: Field = Field::new("default", Type::AsHeld, "the value as shipped").audit_only();

    pub const fn new(name: &'static str, of: Type, doc: &'static str) -> Self {
        Self {
            name,
            of,
            doc,
            listed_as: None,
            is_later_addition: false,
            is_audit_only: false,
            is_from_pillar: false,
            names_objects: false,
            is_gauge: false,
            item_spelling: None,
        }
    }

    /// A secret that vSphere never gives back. The table holds a slow hash of what the engine last wrote.
    pub const fn write_only(self) -> Self {
        Self { of: Type::Secret, is_from_pillar: true, ..self }
    }

    pub const fn audit_only(self) -> Self {
        Self { is_audit_only: true, ..self }
    }

    #[allow(clippy::wrong_self_convention)]
    pub const fn from_pillar(self) -> Self {
        Self { is_from_pillar: true, ..self }
    }

    pub const fn names_objects(self) -> Self {
        Self { names_objects: true, ..self }
    }

    pub const fn gauge(self) -> Self {
        Self { is_gauge: true, ..self }
    }

    pub const fn items_spelt(self, spelling: Spelling) -> Self {
        Self { item_spelling: Some(spelling), ..self }
    }

    pub const fn listed_as(self, path: &'static str) -> Self {
        Self { listed_as: Some(path), ..self }
    }

    pub const fn added_later(self) -> Self {
        Self { is_later_addition: true, ..self }
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name.strip_suffix('*').map_or(self.name == name, |start| name.starts_with(start))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Type {
    /// Whichever type the value that vSphere holds has.
    #[default]
    AsHeld,
    Flag,
    /// A flag that may also be written `accept` or `reject`.
    Permission,
    Number(i64, i64),
    Text,
    /// Text whose letter case means nothing.
    Name,
    /// Each choice's spellings, vSphere's first.
    Choice(&'static [&'static [&'static str]]),
    List(Item),
    /// A list whose order means nothing.
    Set(Item),
    /// A set that vSphere holds as one text, with commas.
    Joined,
    /// Text with rules of its own. A list is taken as its items with commas between them.
    Spelt(Spelling),
    /// See [`Field::write_only`].
    Secret,
}

#[derive(Clone, Copy, Debug)]
pub enum Item {
    /// A host, domain or device, in any letter case. Commas and spaces both separate them.
    Word,
    /// A name in any letter case, which may hold spaces.
    Account,
    Address,
    Network,
    /// A word with rules of its own. One that they turn into nothing is left out.
    Spelt(Spelling),
}

impl Type {
    /// What to write for `value`. `held` is the present value, which gives the type where the field has none.
    pub fn parse(self, value: &Value, held: &Setting) -> Result<Setting> {
        Ok(match self {
            Type::Joined if value.is_array() => Setting::Text(Item::Account.parse_all(value)?.join(",")),
            Type::AsHeld | Type::Joined => as_held(value, held)?,
            Type::Flag => Setting::Bool(input::flag(value)?),
            Type::Permission => Setting::Bool(input::flag(value).or_else(|error| {
                input::choice(value, &["accept", "reject"]).map(|word| word == "accept").or(Err(error))
            })?),
            Type::Number(least, most) => Setting::Int(input::integer_in(value, least..=most)?),
            Type::Text => Setting::Text(input::text(value)?),
            Type::Spelt(spell) => {
                let text = if value.is_array() { input::list(value)?.join(",") } else { input::text(value)? };
                Setting::Text(spell(text.trim()).map_err(input::Invalid)?)
            }
            // YAML may have changed a number or a word such as `no`, and the error must not quote it.
            Type::Secret => match value {
                Value::String(text) if !text.is_empty() => Setting::Text(text.clone()),
                _ => return Err(invalid!("it is empty or not text; put it in quotes")),
            },
            Type::Name => Setting::Text(input::text(value)?.trim().into()),
            Type::Choice(choices) => Setting::Text(choose(value, choices)?.into()),
            Type::List(item) => Setting::List(item.parse_all(value)?),
            Type::Set(item) => Setting::List(super::entries::set(item.parse_all(value)?)),
        })
    }

    /// A value that vSphere holds, as a state may give it.
    pub fn tidy(self, held: &Setting) -> Setting {
        match (self, held) {
            (Type::List(item) | Type::Set(item), Setting::List(items)) => {
                let items = item.split(items).map(|text| item.tidy(text));
                Setting::List(items.filter(|text| !text.is_empty()).collect())
            }
            (Type::Spelt(spell), Setting::Text(text)) => {
                Setting::Text(spell(text.trim()).unwrap_or(text.clone()))
            }
            _ => held.clone(),
        }
    }

    /// The form in which two values that mean the same are equal.
    pub fn fold(self, held: &Setting) -> Setting {
        let lower = |items: &[String]| items.iter().map(|item| item.to_lowercase()).collect();
        match (self, self.tidy(held)) {
            (Type::Name, Setting::Text(text)) => Setting::Text(text.trim().to_lowercase()),
            (Type::Secret, Setting::Text(text)) => Setting::Text(super::sealed::seal(&text)),
            (Type::Joined, Setting::Text(text)) => Type::Set(Item::Account).fold(&Setting::List(vec![text])),
            (Type::List(_), Setting::List(items)) => Setting::List(lower(&items)),
            (Type::Set(_), Setting::List(items)) => Setting::List(super::entries::set(lower(&items))),
            // One version of ESXi calls a number int, and the next long.
            (_, Setting::Long(number)) => Setting::Int(number),
            (_, other) => other,
        }
    }

    pub fn is_same(self, one: Option<&Setting>, other: Option<&Setting>) -> bool {
        match (one, other) {
            (Some(Setting::Text(one)), Some(Setting::Text(other))) if is_boolean(one) => {
                one.eq_ignore_ascii_case(other)
            }
            _ => one == other || one.map(|one| self.fold(one)) == other.map(|other| self.fold(other)),
        }
    }

    /// What it takes, for the reference.
    pub fn describe(self) -> Option<String> {
        Some(match self {
            Type::Flag => "true or false".into(),
            Type::Permission => "`accept` or `reject`".into(),
            Type::Number(least, most) => format!("{least} to {most}"),
            Type::Choice(choices) => input::join(choices.iter().map(|choice| format!("`{}`", choice[0]))),
            Type::List(_) => "a list, in order".into(),
            Type::Set(_) | Type::Joined => "a list, in any order".into(),
            Type::Secret => "write only".into(),
            Type::AsHeld | Type::Text | Type::Name | Type::Spelt(_) => return None,
        })
    }
}

impl Item {
    fn split(self, texts: &[String]) -> impl Iterator<Item = &str> {
        let separates = move |c: char| c == ',' || (c.is_whitespace() && !matches!(self, Item::Account));
        texts
            .iter()
            .flat_map(move |text| text.split(separates))
            .map(str::trim)
            .filter(|text| !text.is_empty())
    }

    fn tidy(self, text: &str) -> String {
        let tidied = match self {
            Item::Address => text.parse::<IpAddr>().ok().map(|address| address.to_string()),
            Item::Network => text.parse::<IpNet>().ok().map(|network| network.trunc().to_string()),
            Item::Spelt(spell) => spell(text).ok(),
            Item::Word | Item::Account => None,
        };
        tidied.unwrap_or_else(|| text.into())
    }

    fn parse_all(self, value: &Value) -> Result<Vec<String>> {
        let texts = input::list(value)?;
        if texts.iter().any(|text| text.trim().is_empty()) {
            return Err(invalid!(
                "an item is empty; check the pillar or grain that it comes from, or write [] for none"
            ));
        }
        self.split(&texts).map(|text| self.parse(text)).filter(|item| item.as_deref() != Ok("")).collect()
    }

    fn parse(self, text: &str) -> Result<String> {
        match (self, text.parse::<IpNet>()) {
            (Item::Address, _) if text.parse::<IpAddr>().is_err() => {
                Err(invalid!("'{text}' is not an IP address such as 192.0.2.1"))
            }
            (Item::Spelt(spell), _) => spell(text).map_err(input::Invalid),
            (Item::Network, Err(_)) => Err(invalid!("'{text}' is not a network such as 192.0.2.0/24")),
            (Item::Network, Ok(network)) if network != network.trunc() => {
                Err(invalid!("'{text}' has host bits set; the network is {}", network.trunc()))
            }
            _ => Ok(self.tidy(text)),
        }
    }
}

fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

fn choose(value: &Value, choices: &[&[&'static str]]) -> Result<&'static str> {
    let as_flag = input::flag(value).map(Value::from);
    let spells =
        |choice: &&&[&str]| [value].into_iter().chain(&as_flag).any(|it| input::choice(it, choice).is_ok());
    let names = || input::join(choices.iter().map(|choice| choice[0]));
    choices
        .iter()
        .find(spells)
        .map(|choice| choice[0])
        .ok_or_else(|| invalid!("{value} is not one of {}", names()))
}

/// `value` in the type of `held`, however YAML typed it.
fn as_held(value: &Value, held: &Setting) -> Result<Setting> {
    Ok(match (held, value) {
        (Setting::Bool(_), _) => Setting::Bool(input::flag(value)?),
        (Setting::Int(_), _) => Setting::Int(input::integer_in(value, i32::MIN.into()..=i32::MAX.into())?),
        (Setting::Long(_), _) => Setting::Long(input::integer(value)?),
        // YAML turned a word into a boolean, so answer in the words that the setting already uses.
        (Setting::Text(now), Value::Bool(flag)) => {
            let pairs = [["off", "on"], ["no", "yes"], ["0", "1"], ["FALSE", "TRUE"], ["False", "True"]];
            let words =
                pairs.into_iter().find(|pair| pair.contains(&now.as_str())).unwrap_or(["false", "true"]);
            Setting::Text(words[usize::from(*flag)].into())
        }
        // XML and hosts alike turn Windows line ends into plain ones.
        (Setting::Text(_), _) => Setting::Text(input::text(value)?.replace("\r\n", "\n")),
        (Setting::List(_), _) => Setting::List(input::list(value)?),
        (Setting::Other(_), _) => Setting::Other(value.clone().into()),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn list(items: &[&str]) -> Setting {
        Setting::List(items.iter().map(ToString::to_string).collect())
    }

    fn means(of: Type, value: Value, held: Setting) -> bool {
        of.is_same(Some(&of.parse(&value, &held).unwrap()), Some(&held))
    }

    #[test]
    fn two_spellings_of_one_value_are_the_same() {
        for value in [json!("a b"), json!(["a,b"]), json!(["A ", " b"])] {
            assert!(means(Type::List(Item::Word), value, list(&["a", "b"])));
        }
        assert!(!means(Type::List(Item::Word), json!("b a"), list(&["a", "b"])));
        assert!(means(Type::Joined, json!(["b", "a"]), Setting::Text("a, b".into())));
        assert!(means(Type::Set(Item::Account), json!([r"lab\ESX ops"]), list(&[r"LAB\esx ops"])));
        assert!(means(Type::Name, json!("LAB.test"), Setting::Text("lab.test".into())));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_vsphere_holds_passes_once_it_is_tidied(items in proptest::collection::vec("[aA, ]{0,4}", 0..4)) {
            for of in [Type::List(Item::Word), Type::Set(Item::Word), Type::Set(Item::Account)] {
                let held = Setting::List(items.clone());
                prop_assert!(means(of, of.tidy(&held).to_json(), held));
            }
        }
    }
}
