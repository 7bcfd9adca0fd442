//! A write as data: what is to change, how risky that is, and the calls that do it.

use serde::{Deserialize, Serialize};

use super::{Family, Field, Setting, Table};
use crate::vsphere::{Element, MoRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// No running workload notices.
    Safe,
    /// It can interrupt VMs, storage or logins.
    Disruptive,
    /// It deletes something.
    Destructive,
}

impl std::fmt::Display for Risk {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(["safe", "disruptive", "destructive"][*self as usize])
    }
}

/// One field's value before and after. `None` is unset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub field: String,
    pub old: Option<Setting>,
    pub new: Option<Setting>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Create,
    Update,
    Delete,
    /// Of a service. It edits nothing, and so has no inverse.
    Restart,
}

/// A change to one item of a family, or to a family that has no items.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub family: Family,
    /// Empty where the family has no items.
    pub item: String,
    pub edits: Vec<Edit>,
    /// What else the state gave: fields that must stay as they are, and arguments such as a task's timeout.
    pub given: Vec<(String, Setting)>,
    pub restarts: bool,
}

impl Change {
    pub fn new(family: &Family, item: &str, edits: Vec<Edit>) -> Self {
        Self { family: family.clone(), item: item.into(), edits, given: Vec::new(), restarts: false }
    }

    pub fn restart(family: &Family, item: &str) -> Self {
        Self { restarts: true, ..Self::new(family, item, Vec::new()) }
    }

    /// The changes that give these keys these values, or none, in their order.
    pub fn setting<'a>(
        values: impl IntoIterator<Item = (&'a Family, &'a str, Option<&'a Setting>, Option<&'a Setting>)>,
    ) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for (family, key, old, new) in values {
            let (item, field) = family.split(key);
            let edit = Edit { field: field.into(), old: old.cloned(), new: new.cloned() };
            match changes.last_mut().filter(|last| last.family == *family && last.item == item) {
                Some(last) => last.edits.push(edit),
                None => changes.push(Change::new(family, item, vec![edit])),
            }
        }
        changes
    }

    pub fn action(&self) -> Action {
        match self.edit(Field::PRESENT.name).filter(|_| !self.item.is_empty()) {
            _ if self.restarts => Action::Restart,
            Some(Edit { new: Some(_), .. }) => Action::Create,
            Some(_) => Action::Delete,
            None => Action::Update,
        }
    }

    /// The key of one of its item's fields.
    pub fn key(&self, field: &str) -> String {
        if self.item.is_empty() { field.into() } else { format!("{}.{field}", self.item) }
    }

    /// What a [`Refusal`] calls its item.
    pub fn item_path(&self) -> String {
        format!("{}.{}", self.family, self.item)
    }

    pub fn edit(&self, field: &str) -> Option<&Edit> {
        self.edits.iter().find(|edit| edit.field == field)
    }

    pub fn edits_any(&self, fields: &[&str]) -> bool {
        self.edits.iter().any(|edit| fields.contains(&edit.field.as_str()))
    }

    /// The value that it gives the field, if it changes it.
    pub fn new_value(&self, field: &str) -> Option<&Setting> {
        self.edit(field)?.new.as_ref()
    }

    /// The value that the state asks for, whether or not that is a change.
    pub fn asked(&self, field: &str) -> Option<&Setting> {
        self.new_value(field)
            .or_else(|| self.given.iter().find(|(name, _)| name == field).map(|(_, value)| value))
    }

    /// The field's value once the change is made.
    pub fn after<'a>(&'a self, field: &str, now: &'a Table) -> Option<&'a Setting> {
        self.edit(field).map_or_else(|| now.get(&self.key(field)), |edit| edit.new.as_ref())
    }

    pub fn holds_in(&self, edit: &Edit, value: Option<&Setting>, table: &Table) -> bool {
        let key = self.key(&edit.field);
        self.family.type_of(&key).is_same(table.get(&key), value)
    }

    /// What is left to do where the family is `now`, with the old values that it has there.
    pub fn outstanding(&self, now: &Table) -> Option<Change> {
        let (done, left): (Vec<_>, Vec<_>) =
            self.edits.iter().partition(|edit| self.holds_in(edit, edit.new.as_ref(), now));
        let edits = left
            .into_iter()
            .map(|edit| Edit { old: now.get(&self.key(&edit.field)).cloned(), ..edit.clone() });
        let held = done.into_iter().filter_map(|edit| Some((edit.field.clone(), edit.new.clone()?)));
        let given = self.given.iter().cloned().chain(held).collect();
        Some(Change { edits: edits.collect(), given, ..self.clone() })
            .filter(|left| left.restarts || !left.edits.is_empty())
    }

    /// What came of it, given the family before and after. Of an item, every field counts, since one can move another.
    pub fn as_made(&self, before: &Table, after: &Table) -> Change {
        let is_its = |key: &str| {
            let (item, field) = self.family.split(key);
            item == self.item && (!item.is_empty() || self.edit(field).is_some())
        };
        let edits = before.diff(after).into_iter().filter(|(key, ..)| is_its(key)).map(|(key, old, new)| {
            Edit { field: self.family.split(key).1.into(), old: old.cloned(), new: new.cloned() }
        });
        Change { edits: edits.collect(), ..self.clone() }
    }

    /// The change that takes it back. A restart has none.
    pub fn inverse(&self) -> Option<Change> {
        let back =
            |edit: &Edit| Edit { field: edit.field.clone(), old: edit.new.clone(), new: edit.old.clone() };
        (!self.restarts)
            .then(|| Change::new(&self.family, &self.item, self.edits.iter().rev().map(back).collect()))
    }
}

/// One method call that writes. A method whose name ends in `_Task` is followed to its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub via: Via,
    /// A SOAP method, the words of an esxcli command, or an HTTP method.
    pub method: &'static str,
    /// What it is called on, if that is not the resource's manager.
    pub on: Option<MoRef>,
    pub arguments: Vec<Element>,
    /// It makes something that the rest of the change needs, so the object is read again, and `calls` asked again.
    pub is_first_step: bool,
    /// What it could do to vCenter's hold on a host, or to data. It is then sent only with `force`.
    pub danger: Option<String>,
    /// What it takes away that no field holds, and so no undo brings back.
    pub loss: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Via {
    Soap,
    /// The arguments are leaves.
    Esxcli,
    /// A path under `/api`, and a body, which may be null.
    Rest(String, serde_json::Value),
}

impl Call {
    pub fn esxcli<V: std::fmt::Display>(
        words: &'static str,
        arguments: impl IntoIterator<Item = (&'static str, V)>,
    ) -> Self {
        let arguments = arguments.into_iter().map(|(name, value)| Element::leaf(name, value));
        Self { via: Via::Esxcli, ..Self::new(words, arguments) }
    }

    pub fn rest(method: &'static str, path: impl Into<String>, body: serde_json::Value) -> Self {
        Self { via: Via::Rest(path.into(), body), ..Self::new(method, []) }
    }

    /// Whether the text is one of its arguments, at any depth.
    pub fn carries(&self, text: &str) -> bool {
        fn has(element: &Element, text: &str) -> bool {
            element.text == text || element.children.iter().any(|child| has(child, text))
        }
        self.arguments.iter().any(|argument| has(argument, text))
    }

    pub fn new(method: &'static str, arguments: impl IntoIterator<Item = Element>) -> Self {
        Self {
            via: Via::Soap,
            method,
            on: None,
            arguments: arguments.into_iter().collect(),
            is_first_step: false,
            danger: None,
            loss: None,
        }
    }

    pub fn on(self, object: &MoRef) -> Self {
        Self { on: Some(object.clone()), ..self }
    }

    pub fn first_step(self) -> Self {
        Self { is_first_step: true, ..self }
    }

    pub fn losing(self, loss: Option<String>) -> Self {
        Self { loss, ..self }
    }

    pub fn dangerous(self, danger: Option<String>) -> Self {
        Self { danger, ..self }
    }
}

/// Why a resource makes no call for a change, with the remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub reason: String,
    /// The paths of the items that stand in the way. A dry run lets it pass if earlier states would change them all.
    pub obstacles: Vec<String>,
}

impl Refusal {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), obstacles: Vec::new() }
    }

    pub fn until_changed(self, obstacles: impl IntoIterator<Item = String>) -> Self {
        Self { obstacles: obstacles.into_iter().collect(), ..self }
    }
}
