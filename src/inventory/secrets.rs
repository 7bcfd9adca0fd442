//! Keeps the hashes of the secrets that were written to each object.

use std::sync::Arc;

use super::{Inventory, Object};
use crate::settings::sealed::{self, Row};
use crate::settings::{Action, Call, Change, Setting};
use crate::store::{self, Store, notes};

const SALT: &str = "secret-salt";
/// Followed by the object's serial.
const NOTES: &str = "sealed/";

impl Inventory {
    /// Takes a call that has succeeded. An item that is made or deleted starts with no secret.
    pub fn remember_secrets(self: &Arc<Self>, object: &Arc<Object>, changes: &[Change], call: &Call) {
        let (family, mut rows) = (&changes[0].family, object.sealed.0.lock().clone());
        for change in changes {
            let is_new = |key: &str| change.action() != Action::Update && family.split(key).0 == change.item;
            let is_given = |key: &str| change.asked(family.split(key).1).is_some();
            rows.retain(|(name, key, _)| name != family.name() || !is_new(key) || is_given(key));
            for edit in change.edits.iter().filter(|edit| family.is_write_only(&change.key(&edit.field))) {
                if let Some(Setting::Text(secret)) =
                    edit.new.as_ref().filter(|new| call.carries(&new.to_string()))
                {
                    let key = change.key(&edit.field);
                    rows.retain(|(name, known, _)| name != family.name() || *known != key);
                    rows.push((family.to_string(), key, sealed::seal(secret)));
                }
            }
        }
        if std::mem::replace(&mut *object.sealed.0.lock(), rows.clone()) == rows {
            return;
        }
        self.outbox.send(vec![notes::set(format!("{NOTES}{}", object.serial), &rows)], Vec::new());
        let pushed = object.watched.lock().pushed(family);
        pushed.inspect(|reading| self.push(object, family, reading));
    }

    pub(super) async fn restore_secrets(&self, store: &Store) -> Result<(), store::Error> {
        let (mut salts, all) = store
            .read(|db| Ok((notes::all::<String>(db, SALT)?, notes::all::<Vec<Row>>(db, NOTES)?)))
            .await?;
        let mut writes = vec![notes::set(SALT, &sealed::salt(salts.pop().map(|(_, salt)| salt)))];
        for (serial, rows) in all {
            match serial.parse().ok().and_then(|serial| self.find_serial(serial)) {
                Some(object) => *object.sealed.0.lock() = rows,
                None => writes.push(notes::remove(format!("{NOTES}{serial}"))),
            }
        }
        store.write(writes);
        Ok(())
    }
}
