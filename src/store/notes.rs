//! Small values by key.

use rusqlite::{Connection, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Write, json_at, rows, to_text};

pub fn set(key: impl Into<String>, value: &impl Serialize) -> Write {
    let row = (key.into(), to_text(value));
    Box::new(move |db| db.prepare_cached("REPLACE INTO notes VALUES (?, ?)")?.execute(row.clone()).map(drop))
}

pub fn remove(key: impl Into<String>) -> Write {
    let key = key.into();
    Box::new(move |db| db.prepare_cached("DELETE FROM notes WHERE key = ?")?.execute([&key]).map(drop))
}

/// The notes whose key starts with `prefix`, each with the rest of its key.
pub fn all<T: DeserializeOwned>(db: &Connection, prefix: &str) -> Result<Vec<(String, T)>> {
    let mut query = db.prepare_cached(
        "SELECT substr(key, length(?1) + 1), value FROM notes WHERE key >= ?1 AND key < ?1 || char(1114111)",
    )?;
    rows(query.query_map([prefix], |row| Ok((row.get(0)?, json_at(row, 1)?)))?, "a note")
}
