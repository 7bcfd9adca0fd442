//! Rows that cannot be read, and the mark on a store that may lack a pause or a waiver.

use rusqlite::{Connection, Result, params};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::{json_at, notes, now};

/// The note that says why the store cannot be relied on. Mending takes it away as it pauses.
pub const UNSURE: &str = "store/unsure";

/// SQLite checks its own structure alone, so damage inside a value shows only when that is read.
pub(super) fn is_in_value(error: &rusqlite::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
    matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..))
}

/// Collects a query's rows, without those that cannot be read. `what` names one in the log.
pub fn rows<T, C: FromIterator<T>>(rows: impl Iterator<Item = Result<T>>, what: &str) -> Result<C> {
    readable(rows, what).collect()
}

pub(super) fn readable<T>(
    rows: impl Iterator<Item = Result<T>>,
    what: &str,
) -> impl Iterator<Item = Result<T>> {
    rows.filter(move |row| match row {
        Err(error) if is_in_value(error) => {
            tracing::error!("{what} in the store cannot be read, and is left out: {error}");
            false
        }
        _ => true,
    })
}

/// For a row without which the answer would mislead. It fails that query, and does not count against the store.
pub(super) fn needed(what: &str, error: &rusqlite::Error) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(format!("{what} cannot be read ({error})").into())
}

pub(super) fn mark_unsure(db: &Connection, reason: &str) -> Result<()> {
    notes::set(UNSURE, &reason)(db)
}

/// A note or a set grain can be what holds mending back, so one that is unreadable is not just skipped.
/// Its text is kept in a note under `damaged/`, and the store is marked.
pub(super) fn repair(db: &Connection) -> Result<()> {
    let repairs = [
        (
            "the note",
            unreadable::<Value>(db, "SELECT key, value FROM notes")?,
            "DELETE FROM notes WHERE key = ?1",
        ),
        (
            "the set grains of",
            unreadable::<Value>(db, "SELECT id, grains FROM objects WHERE removed IS NULL")?,
            "UPDATE objects SET grains = '{}' WHERE id = ?1 AND removed IS NULL",
        ),
        (
            "the record of",
            unreadable::<IgnoredAny>(db, "SELECT id, profile FROM objects WHERE removed IS NULL")?,
            "UPDATE objects SET removed = unixepoch() * 1000 WHERE id = ?1 AND removed IS NULL",
        ),
    ];
    let mut lost = Vec::new();
    for (what, rows, remedy) in repairs {
        for (key, text) in rows {
            notes::set(format!("damaged/{}/{what} {key}", now()), &text)(db)?;
            db.execute(remedy, params![key])?;
            lost.push(format!("{what} {key}"));
        }
    }
    if lost.is_empty() {
        return Ok(());
    }
    let reason = format!("{} in the store could not be read", crate::input::join(lost.iter().take(10)));
    tracing::error!("{reason}; {} rows were reset, and all else is kept", lost.len());
    mark_unsure(db, &reason)
}

/// (key, text) of each row whose second column does not read as `T`.
fn unreadable<T: DeserializeOwned>(db: &Connection, query: &str) -> Result<Vec<(String, String)>> {
    let text = |row: &rusqlite::Row, column: usize| {
        Ok::<_, rusqlite::Error>(
            String::from_utf8_lossy(row.get_ref(column)?.as_bytes().unwrap_or_default()).into_owned(),
        )
    };
    let check = |row: &rusqlite::Row| match json_at::<T>(row, 1) {
        Ok(_) => Ok(None),
        Err(_) => Ok(Some((text(row, 0)?, text(row, 1)?))),
    };
    db.prepare(query)?.query_map([], check)?.filter_map(Result::transpose).collect()
}
