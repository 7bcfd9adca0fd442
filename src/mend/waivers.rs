//! `halosphere waive`, `unwaive` and `waivers`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::Mender;
use super::orders::journal_entry;
use crate::drift::policy::matches;
use crate::drift::record::{Declaration, Waiver};
use crate::drift::waivers::Stored;
use crate::input;
use crate::inventory::Object;
use crate::store;

/// What a waiver is given on.
pub struct Terms {
    pub reason: String,
    pub length: Duration,
    pub ticket: Option<String>,
    /// Who gives it.
    pub user: Option<String>,
}

impl Terms {
    fn into_stored(self, id: &str, control: &str, tag: Option<&str>) -> Stored {
        let since = store::now();
        let expires = since + self.length.as_millis() as i64;
        Stored {
            key: uuid::Uuid::new_v4().to_string(),
            id: id.into(),
            objects: Default::default(),
            control: control.into(),
            tag: tag.map(Into::into),
            since,
            waiver: Waiver {
                reason: self.reason,
                expires,
                last_day: None,
                owner: self.user,
                ticket: self.ticket,
            },
        }
    }
}

/// By object, the ids of the states that a waiver covers.
type Matches = BTreeMap<String, Vec<String>>;

impl Mender {
    /// The object's states as last compiled, or as last judged while they do not compile.
    fn declarations(&self, object: &Object) -> Vec<Arc<Declaration>> {
        let compliance = self.monitor.compliance(object);
        match &compliance.desired {
            Some(desired) => desired.states.iter().map(|state| state.declaration.clone()).collect(),
            None => compliance.record.states.iter().map(|state| state.declaration.clone()).collect(),
        }
    }

    /// Waives the states that `control` names, on the objects that `id` names and that have one.
    pub(super) async fn waive(&self, id: &str, control: &str, terms: Terms) -> anyhow::Result<Value> {
        let stored = terms.into_stored(id, control, None);
        let (objects, others): (Vec<_>, Vec<_>) = (self.objects_matching(id)?.into_iter())
            .partition(|object| self.declarations(object).iter().any(|state| stored.covers(state)));
        if objects.is_empty() {
            let states = others.iter().take(100).flat_map(|object| self.declarations(object));
            let names: IndexSet<_> = states.flat_map(|state| names_of(&state)).collect();
            anyhow::bail!(
                "no state of '{id}' has the control, id or name '{control}', so nothing was waived; {}. A state that \
                 reaches an object by scope is waived on the object that has it; see `halosphere report`",
                input::hint(control, names.iter().map(String::as_str))
            );
        }
        self.give(&objects, stored).await
    }

    /// Waives exactly one state of one object. `tag` is its key in a highstate return. It is in force on return.
    pub async fn waive_state(&self, object: &Arc<Object>, tag: &str, terms: Terms) -> anyhow::Result<()> {
        let state = self.declarations(object).into_iter().find(|state| state.tag == tag);
        let state = state.with_context(|| format!("{} has no state {tag}", object.id()))?;
        let stored = terms.into_stored(&object.id(), &state.label.state_id, Some(tag));
        self.give(std::slice::from_ref(object), stored).await.map(drop)
    }

    /// It takes the place of a stored waiver with the same name on those objects.
    async fn give(&self, objects: &[Arc<Object>], mut stored: Stored) -> anyhow::Result<Value> {
        stored.objects = objects.iter().map(|object| object.serial).collect();
        let is_replaced =
            |old: &Stored| old.tag == stored.tag && old.control.eq_ignore_ascii_case(&stored.control);
        let mut before = self.monitor.stored_waivers();
        before.retain(|old| is_replaced(old));
        let entry = |object: &Arc<Object>| {
            let old = before.iter().find(|old| old.is_for(object));
            let (old, new) = (json!(old.map(|old| old.waiver.describe())), stored.waiver.describe());
            journal_entry(object, &path(&stored), &old, &new, stored.waiver.owner.as_deref())
        };
        self.monitor.change_waivers(
            objects,
            is_replaced,
            Some(stored.clone()),
            objects.iter().map(entry).collect(),
        );
        self.stored().await?;
        let mut row = self.describe_stored(&stored);
        let replaced = before.iter().filter(|old| objects.iter().any(|object| old.is_for(object)));
        let replaced = Vec::from_iter(replaced.map(|old| old.waiver.describe()));
        if !replaced.is_empty() {
            row["replaces"] = replaced.into();
        }
        Ok(row)
    }

    /// Ends the stored waivers whose own name `control` matches. Their drift is then mended, as at their expiry.
    pub(super) async fn unwaive(&self, id: &str, control: &str, user: Option<&str>) -> anyhow::Result<Value> {
        let objects = self.objects_matching(id)?;
        let ended = self.end_waivers(&objects, |stored| matches(control, &stored.control), user).await?;
        let mut others = self.monitor.stored_waivers();
        others.retain(|stored| objects.iter().any(|object| stored.is_for(object)));
        ensure!(
            !ended.is_empty(),
            "'{id}' has no stored waiver for '{control}'; {}. A waiver from pillar is removed there; see `halosphere waivers`",
            input::hint(control, others.iter().map(|stored| stored.control.as_str()))
        );
        Ok(ended.into())
    }

    /// Ends the chosen stored waivers on these objects, and describes them.
    pub async fn end_waivers(
        &self,
        objects: &[Arc<Object>],
        is_chosen: impl Fn(&Stored) -> bool,
        user: Option<&str>,
    ) -> anyhow::Result<Vec<Value>> {
        let on_these = |stored: &Arc<Stored>| Stored {
            objects: objects
                .iter()
                .filter(|object| stored.is_for(object))
                .map(|object| object.serial)
                .collect(),
            ..Stored::clone(stored)
        };
        let mut ended = Vec::from_iter(self.monitor.stored_waivers().iter().map(on_these));
        ended.retain(|stored| !stored.objects.is_empty() && is_chosen(stored));
        if ended.is_empty() {
            return Ok(Vec::new());
        }
        let mut journal = Vec::new();
        for stored in &ended {
            let own = objects.iter().filter(|object| stored.objects.contains(&object.serial));
            journal.extend(own.map(|object| {
                journal_entry(object, &path(stored), &stored.waiver.describe(), &Value::Null, user)
            }));
        }
        self.monitor.change_waivers(objects, is_chosen, None, journal);
        self.stored().await.map(|()| ended.iter().map(|stored| self.describe_stored(stored)).collect())
    }

    /// Those of the store, then those of pillar, each once however many objects have it.
    pub(super) fn waivers(&self) -> Value {
        let mut rows: Vec<_> =
            self.monitor.stored_waivers().iter().map(|stored| self.describe_stored(stored)).collect();
        let mut of_pillar = IndexMap::<String, (Value, Matches)>::new();
        for object in self.inventory.objects() {
            for (covers, waiver) in &self.monitor.policy(&object).waivers {
                let row = describe("pillar", &covers.patterns.join(", "), waiver);
                let (_, found) = of_pillar.entry(format!("{covers:?}{row}")).or_insert((row, Matches::new()));
                self.note_matches(found, &object, |state| covers.covers(&state.label));
            }
        }
        for (mut row, found) in of_pillar.into_values() {
            row["matches"] = json!(found);
            rows.push(row);
        }
        rows.into()
    }

    fn describe_stored(&self, stored: &Stored) -> Value {
        let mut found = Matches::new();
        for object in self.inventory.objects().into_iter().filter(|object| stored.is_for(object)) {
            self.note_matches(&mut found, &object, |state| stored.covers(state));
        }
        let mut row = describe("store", &stored.control, &stored.waiver);
        row["id"] = stored.id.as_str().into();
        row["since"] = store::time(stored.since).into();
        row["matches"] = json!(found);
        row
    }

    fn note_matches(&self, found: &mut Matches, object: &Object, covers: impl Fn(&Declaration) -> bool) {
        let states = self.declarations(object).into_iter().filter(|state| covers(state));
        let ids: IndexSet<_> = states.map(|state| state.label.state_id.clone()).collect();
        if !ids.is_empty() {
            found.insert(object.id(), ids.into_iter().collect());
        }
    }
}

fn describe(source: &str, control: &str, waiver: &Waiver) -> Value {
    let terms = waiver.describe();
    json!({
        "source": source, "id": null, "control": control, "reason": waiver.reason, "owner": waiver.owner,
        "ticket": waiver.ticket, "since": null, "expires": terms["expires"], "until": terms["until"],
        "expired": waiver.expires <= store::now(),
    })
}

fn path(stored: &Stored) -> String {
    format!("mending.waiver.{}", stored.control)
}

fn names_of(state: &Declaration) -> Vec<String> {
    let controls = state.label.control.as_ref().and_then(|control| input::list(control).ok());
    controls.into_iter().flatten().chain([state.label.state_id.clone()]).collect()
}
