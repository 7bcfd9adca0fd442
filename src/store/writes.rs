//! The record of what the engine wrote to vSphere.

use rusqlite::{Connection, Result, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::damage::needed;
use super::{Write, json_at, to_text};

pub fn save(number: i64, jid: &str, ended: bool, entry: &impl Serialize) -> Write {
    let (jid, entry) = (jid.to_owned(), to_text(entry));
    Box::new(move |db| {
        db.prepare_cached("REPLACE INTO writes VALUES (?, ?, ?, ?)")?
            .execute(params![number, jid, ended, entry])
            .map(drop)
    })
}

pub fn last_number(db: &Connection) -> Result<i64> {
    db.query_row("SELECT coalesce(max(number), 0) FROM writes", [], |row| row.get(0))
}

/// In the order in which they were sent.
pub fn of_job<T: DeserializeOwned>(db: &Connection, jid: &str) -> Result<Vec<T>> {
    let mut query = db.prepare("SELECT entry FROM writes WHERE jid = ? ORDER BY number")?;
    query
        .query_map([jid], |row| json_at(row, 0).map_err(|error| needed("a write of that job", &error)))?
        .collect()
}

/// Those that were never read back. One that cannot be read is left out.
pub fn unended<T: DeserializeOwned>(db: &Connection) -> Result<Vec<T>> {
    let mut query = db.prepare("SELECT entry FROM writes WHERE NOT ended ORDER BY number")?;
    super::rows(query.query_map([], |row| json_at(row, 0))?, "a write")
}

pub fn prune(before: i64) -> Write {
    Box::new(move |db| db.execute("DELETE FROM writes WHERE number < ? * 1000", [before]).map(drop))
}
