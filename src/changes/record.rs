//! What is stored of a write. Stored as JSON: add fields with defaults, and never rename one.

use serde::{Deserialize, Serialize};

use crate::journal::Signature;
use crate::kind::Kind;
use crate::settings::secret::{MASK, shown};
use crate::settings::{Change, Edit, Family, Setting};
use crate::store::{Write, writes};
use crate::vsphere::MoRef;

/// The changes that one state made to one family of one object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub number: i64,
    pub author: Signature,
    /// The object's id at the time.
    pub id: String,
    pub vcenter: String,
    pub kind: Kind,
    pub moid: String,
    /// The object's number in the store, where it has one. A moid alone can come to mean another object.
    pub serial: Option<i64>,
    pub family: String,
    pub force: bool,
    pub items: Vec<Item>,
    /// The task that was being waited for.
    pub task: Option<MoRef>,
    /// `items` holds what was read back, and not just what was to be sent.
    pub is_read_back: bool,
    /// What its calls took away that no undo brings back.
    #[serde(default)]
    pub losses: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub name: String,
    pub edits: Vec<Edit>,
    /// The fields that changed and whose values are not stored.
    pub secrets: Vec<String>,
    pub restarted: bool,
}

impl From<&Change> for Item {
    fn from(change: &Change) -> Self {
        let is_secret = |edit: &Edit| {
            [&edit.old, &edit.new]
                .into_iter()
                .flatten()
                .any(|value| shown(&edit.field, Setting::to_json(value)) == MASK)
        };
        let (secrets, edits): (Vec<_>, Vec<_>) = change.edits.iter().cloned().partition(is_secret);
        let secrets = secrets.into_iter().map(|edit| edit.field).collect();
        Self { name: change.item.clone(), edits, secrets, restarted: change.restarts }
    }
}

impl Record {
    pub fn family(&self) -> Option<Family> {
        Family::named(self.kind, &self.family)
    }

    /// Without what is secret, and without restarts.
    pub fn changes(&self) -> Vec<Change> {
        let change = |item: &Item| Some(Change::new(&self.family()?, &item.name, item.edits.clone()));
        self.items.iter().filter(|item| !item.edits.is_empty()).filter_map(change).collect()
    }

    pub(super) fn save(&self, ended: bool) -> Write {
        writes::save(self.number, &self.author.jid, ended, self)
    }
}
