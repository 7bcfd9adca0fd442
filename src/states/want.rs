//! One setting that a state wants, and how the object differs from it.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::{Failure, Result, Rule};
use crate::input::Fields;
use crate::settings::secret::{is_secret, shown};
use crate::settings::{Change, Edit, Family, Field, Risk, Setting, Table};

#[derive(Clone, Debug)]
pub struct Want {
    pub family: Family,
    pub key: String,
    /// Its name in `changes`.
    pub field: String,
    pub rule: Rule,
    /// The type to write when the key has no value to take it from.
    pub like: Setting,
    /// The state is about this one setting, so events give bare values for it, not maps.
    pub alone: bool,
}

impl Want {
    pub fn new(family: Family, key: impl Into<String>, rule: Rule) -> Self {
        let key = key.into();
        let rule = rule.typed(family.type_of(&key));
        Self { family, field: key.clone(), key, rule, like: Setting::Text(String::new()), alone: false }
    }

    /// Wants exactly `value`, if one was given.
    pub fn exactly(family: Family, key: impl Into<String>, value: Option<Setting>) -> Option<Self> {
        value
            .map(|value| Self { like: value.clone(), ..Self::new(family, key, Rule::equal(value.to_json())) })
    }

    /// Wants exactly what the state's `argument` says, if that was given. It is read as the key's type says.
    pub fn argument(
        family: Family,
        key: impl Into<String>,
        fields: &Fields,
        argument: &str,
    ) -> Result<Option<Self>> {
        let key = key.into();
        let value =
            fields.get(argument, |value| family.type_of(&key).parse(value, &Setting::Text(String::new())))?;
        Ok(Self::exactly(family, key, value))
    }

    pub fn called(self, field: impl Into<String>) -> Self {
        Self { field: field.into(), ..self }
    }

    pub fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    pub fn compare(&self, table: &Table) -> Result<Option<Difference>> {
        let actual = table.get(&self.key);
        let name_it = |error: crate::input::Invalid| match is_secret(&self.key) {
            true => Failure::from(format!(
                "{}: the value is of the wrong type, or does not pass `accept`",
                self.field
            )),
            false => Failure::from(format!("{}: {error}", self.field)),
        };
        let write = self.rule.to_write(actual.unwrap_or(&self.like)).map_err(name_it)?;
        if self.rule.passes(actual).map_err(name_it)? {
            return Ok(None);
        }
        let fix = match (write, &self.rule.accept) {
            (Some(setting), _) => Fix::Set(setting),
            (None, Some(accept)) => Fix::Audit(accept.clone()),
            (None, None) => Fix::Remove,
        };
        let mut difference =
            Difference { want: self.clone(), actual: actual.cloned(), fix, risk: Risk::Safe };
        if let [change] = Difference::changes(std::slice::from_ref(&difference)).as_mut_slice() {
            // A field of an item that is missing is a part of its creation.
            let creation =
                Edit { field: Field::PRESENT.name.into(), old: None, new: Some(Setting::Bool(true)) };
            change.edits.extend(self.family.is_of_missing_item(&self.key, table).then_some(creation));
            difference.risk = self.family.risk(change, table);
        }
        Ok(Some(difference))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fix {
    Set(Setting),
    Remove,
    /// Nothing can be written. Holds what would pass.
    Audit(Value),
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub want: Want,
    pub actual: Option<Setting>,
    pub fix: Fix,
    /// Of writing it.
    pub risk: Risk,
}

impl Difference {
    /// The changes that remove those of `differences` that can be written.
    pub fn changes(differences: &[Difference]) -> Vec<Change> {
        let writable = differences.iter().filter(|difference| difference.is_writable());
        Change::setting(writable.map(|it| (&it.want.family, it.key(), it.actual.as_ref(), it.new_value())))
    }

    pub fn is_writable(&self) -> bool {
        !matches!(self.fix, Fix::Audit(_))
    }

    /// The setting's path, as the journal gives it.
    pub fn path(&self) -> String {
        self.want.family.path(self.key())
    }

    pub fn key(&self) -> &str {
        &self.want.key
    }

    /// The value to write, unless the key is to be removed.
    pub fn new_value(&self) -> Option<&Setting> {
        if let Fix::Set(setting) = &self.fix { Some(setting) } else { None }
    }

    pub fn show(&self, setting: Option<&Setting>) -> Value {
        shown(self.key(), setting.map(Setting::to_json).unwrap_or_default())
    }

    pub fn shown_actual(&self) -> Value {
        self.show(self.actual.as_ref())
    }

    pub fn shown_expected(&self) -> Value {
        match &self.fix {
            Fix::Audit(accept) => shown(self.key(), accept.clone()),
            _ => self.show(self.new_value()),
        }
    }

    /// Its entry in `changes`, given the value afterwards.
    pub fn change(&self, after: Option<&Setting>) -> (String, Value) {
        (self.want.field.clone(), json!({"old": self.shown_actual(), "new": self.show(after)}))
    }

    pub fn describe(&self) -> String {
        let word = |value: Value| if value.is_null() { "unset".into() } else { value.to_string() };
        let verb = if matches!(self.fix, Fix::Audit(_)) { "which does not pass" } else { "not" };
        format!(
            "{} is {}, {verb} {}",
            self.want.field,
            word(self.shown_actual()),
            word(self.shown_expected())
        )
    }
}

/// The outcome of comparing one state with one object.
#[derive(Debug, Default)]
pub struct Finding {
    pub differences: Vec<Difference>,
    pub warnings: Vec<String>,
    /// Why the state is not meant for this object.
    pub skipped: Option<String>,
    /// The differences in the state's own words.
    pub summary: Option<String>,
    /// Why the state's control does not apply to this object.
    pub not_applicable: Option<String>,
    /// What was read, where that is not just the values that the state wants.
    pub found: Option<Value>,
}

impl Finding {
    /// A run skips such a state, and says why.
    pub fn inapplicable(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        let skipped = Some(format!("Not applicable: {reason}"));
        Self { skipped, not_applicable: Some(reason), ..Self::default() }
    }

    pub fn has_unwritable_difference(&self) -> bool {
        !self.differences.iter().all(Difference::is_writable)
    }

    /// The highest risk among what would be written.
    pub fn risk(&self) -> Option<Risk> {
        self.differences
            .iter()
            .filter(|difference| difference.is_writable())
            .map(|difference| difference.risk)
            .max()
    }

    pub fn describe(&self) -> String {
        let each = || {
            Vec::from_iter(IndexSet::<_>::from_iter(self.differences.iter().map(Difference::describe)))
                .join("; ")
        };
        self.summary.clone().unwrap_or_else(each)
    }

    /// The `changes` that mending would make.
    pub fn changes(&self) -> Map<String, Value> {
        let writable = self.differences.iter().filter(|difference| difference.is_writable());
        writable.map(|difference| difference.change(difference.new_value())).collect()
    }

    /// One side of each difference: a bare value, or a map by field.
    pub fn side(&self, pick: fn(&Difference) -> Value) -> Value {
        match self.differences.as_slice() {
            [only] if only.want.alone => pick(only),
            all => all.iter().map(|difference| (difference.want.field.clone(), pick(difference))).collect(),
        }
    }
}
