//! The `guestinfo.*` keys that states name. A guest writes the others as it likes, so the journal leaves them out.

use std::collections::HashMap;

use parking_lot::RwLock;

use super::Inventory;
use crate::resources::extra_config::EXTRA_CONFIG;
use crate::salt::matcher::Glob;
use crate::settings::Family;
use crate::store::{self, Store, notes};

const PREFIX: &str = "guestinfo.";
/// The prefix of the notes that say when each pattern was last in a highstate. After a start, the journal gets
/// values before any highstate is compiled.
const NOTES: &str = "declared-key/";
const DAY: i64 = 24 * 3600 * 1000;
/// How long a pattern counts after that.
const KEPT: i64 = 7 * DAY;

#[derive(Default)]
pub(super) struct DeclaredKeys(RwLock<HashMap<String, (Glob, i64)>>);

pub fn is_guestinfo(family: &Family, key: &str) -> bool {
    *family == EXTRA_CONFIG.family() && has_prefix(key)
}

fn has_prefix(key: &str) -> bool {
    key.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
}

impl Inventory {
    /// Takes the `name` of a state on `extraConfig`, which may be a glob.
    pub fn note_declared_key(&self, name: &str) {
        let (pattern, now) = (name.trim().to_lowercase(), store::now());
        if !has_prefix(&pattern)
            || self.declared_keys.0.read().get(&pattern).is_some_and(|(_, at)| now - at < DAY)
        {
            return;
        }
        self.outbox.send(vec![notes::set(format!("{NOTES}{pattern}"), &now)], Vec::new());
        self.declared_keys.0.write().insert(pattern.clone(), (Glob::new(&pattern), now));
    }

    pub fn is_journalled(&self, family: &Family, key: &str) -> bool {
        !is_guestinfo(family, key) || {
            let (key, now) = (key.to_lowercase(), store::now());
            let declared = self.declared_keys.0.read();
            declared.iter().any(|(text, (glob, at))| now - at < KEPT && (*text == key || glob.matches(&key)))
        }
    }

    pub(super) async fn restore_declared_keys(&self, store: &Store) -> Result<(), store::Error> {
        for (pattern, at) in store.read(|db| notes::all::<i64>(db, NOTES)).await? {
            if store::now() - at < KEPT {
                self.declared_keys.0.write().insert(pattern.clone(), (Glob::new(&pattern), at));
            } else {
                store.write(vec![notes::remove(format!("{NOTES}{pattern}"))]);
            }
        }
        Ok(())
    }
}
