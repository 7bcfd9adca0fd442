//! What is remembered of secrets that vSphere never gives back: a salted, slow hash of what the engine last wrote.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use ring::{digest, pbkdf2};
use serde_json::{Map, Value};

use super::secret::is_secret;
use super::{Family, Reading, Setting, Table};

const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();
/// XML cannot carry the first character, so no secret starts with it.
const MARK: &str = "\0pbkdf2-sha256:";

/// One for the store, so that a password that all hosts share is hashed once.
static SALT: OnceLock<String> = OnceLock::new();

/// Takes the salt that the store has, or else makes one. Gives the one in use.
pub fn salt(stored: Option<String>) -> &'static str {
    SALT.get_or_init(|| stored.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string()))
}

/// What is sealed already stays as it is.
pub fn seal(secret: &str) -> String {
    static MADE: LazyLock<Mutex<HashMap<Vec<u8>, String>>> = LazyLock::new(Mutex::default);
    if secret.starts_with(MARK) {
        return secret.into();
    }
    let key = digest::digest(&digest::SHA256, secret.as_bytes()).as_ref().to_vec();
    if let Some(made) = MADE.lock().get(&key) {
        return made.clone();
    }
    let mut hash = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt(None).as_bytes(), secret.as_bytes(), &mut hash);
    MADE.lock().entry(key).or_insert(format!("{MARK}{}", hex::encode(hash))).clone()
}

/// A state's arguments with its secrets sealed, so that a quick digest of them gives no way to guess one.
pub fn in_arguments(mut arguments: Map<String, Value>) -> Map<String, Value> {
    for (_, value) in arguments.iter_mut().filter(|(name, _)| is_secret(name)) {
        *value = seal(&value.as_str().map_or_else(|| value.to_string(), Into::into)).into();
    }
    arguments
}

/// The table as vSphere gave it.
pub fn without(family: &Family, table: &Table) -> Table {
    let has_any =
        family.resource().is_some_and(|it| it.fields.iter().any(|field| family.is_write_only(field.name)));
    if !has_any {
        return table.clone();
    }
    let keys = table.keys().filter(|key| family.is_write_only(key));
    table.patched(keys.map(|key| (key.to_owned(), None)).collect())
}

/// Family, key and hash.
pub type Row = (String, String, String);

/// One object's.
#[derive(Default)]
pub struct Sealed(pub Mutex<Vec<Row>>);

impl Sealed {
    /// The reading with the hashes of those of its items that exist.
    pub fn added_to(&self, family: &Family, reading: &Reading) -> Reading {
        let table = without(family, reading.as_ref().map_err(Clone::clone)?);
        let rows = self.0.lock();
        let own = rows
            .iter()
            .filter(|(name, key, _)| name == family.name() && !family.is_of_missing_item(key, &table));
        Ok(table
            .patched(own.map(|(_, key, hash)| (key.clone(), Some(Setting::Text(hash.clone())))).collect()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::settings::Type;

    #[test]
    fn a_secret_is_the_same_as_its_own_hash_alone() {
        let [held, same, other] = [seal("one"), "one".into(), "One".into()].map(Setting::Text);
        assert!(Type::Secret.is_same(Some(&held), Some(&same)));
        assert!(!Type::Secret.is_same(Some(&held), Some(&other)) && !Type::Secret.is_same(None, Some(&same)));
    }

    #[test]
    fn only_secret_arguments_are_sealed() {
        let arguments =
            in_arguments(json!({"password": "one", "role": "admin"}).as_object().unwrap().clone());
        assert_eq!(Value::from(arguments), json!({"password": seal("one"), "role": "admin"}));
    }
}
