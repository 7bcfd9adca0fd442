//! The journal of changes, and the last settings seen.

use rusqlite::{Connection, Result, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Write, json_at, to_text};

/// A cursor is the time in microseconds, or the last one plus 1. So one from a store that was lost still works.
pub fn append(object: i64, time: i64, entry: &Value) -> Write {
    let entry = to_text(entry);
    Box::new(move |db| {
        let sql = "INSERT INTO journal SELECT max(coalesce(max(cursor), 0) + 1, ?2 * 1000), ?1, ?2, ?3 FROM journal";
        db.prepare_cached(sql)?.execute(params![object, time, entry]).map(drop)
    })
}

/// (cursor, entry) from `after` on, for these objects or for all.
pub fn read(
    db: &Connection,
    after: i64,
    since: i64,
    objects: Option<&[i64]>,
    limit: u32,
) -> Result<Vec<(i64, Value)>> {
    let chosen =
        if objects.is_some() { "object IN (SELECT value FROM json_each(?3))" } else { "?3 = 'null'" };
    let sql = format!(
        "SELECT cursor, entry FROM journal WHERE cursor > max(?1, ?2 * 1000 - 1) AND time >= ?2 AND {chosen} ORDER BY cursor LIMIT ?4"
    );
    let mut query = db.prepare_cached(&sql)?;
    query
        .query_map(params![after, since, to_text(&objects), limit], |row| {
            Ok((row.get(0)?, json_at(row, 1)?))
        })?
        .collect()
}

pub fn save_pattern(name: &str, settings: &impl Serialize) -> Write {
    let row = (name.to_owned(), to_text(settings));
    Box::new(move |db| db.execute("REPLACE INTO patterns VALUES (?, ?)", row.clone()).map(drop))
}

pub fn save_settings(object: i64, pattern: &str, differences: &impl Serialize) -> Write {
    let row = (object, pattern.to_owned(), to_text(differences));
    Box::new(move |db| {
        db.prepare_cached("REPLACE INTO settings VALUES (?, ?, ?)")?.execute(row.clone()).map(drop)
    })
}

pub fn patterns<T: DeserializeOwned>(db: &Connection) -> Result<Vec<(String, T)>> {
    db.prepare("SELECT * FROM patterns")?.query_map([], |row| Ok((row.get(0)?, json_at(row, 1)?)))?.collect()
}

/// Passes on each row of the objects that are present.
pub fn settings<T: DeserializeOwned>(db: &Connection, mut each: impl FnMut(i64, &str, T)) -> Result<()> {
    let mut query =
        db.prepare("SELECT settings.* FROM settings JOIN objects ON serial = object WHERE removed IS NULL")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        each(row.get(0)?, row.get_ref(1)?.as_str()?, json_at(row, 2)?);
    }
    Ok(())
}

pub fn prune(before: i64) -> Write {
    Box::new(move |db| {
        db.execute(
            "DELETE FROM settings WHERE object IN (SELECT serial FROM objects WHERE removed IS NOT NULL)",
            [],
        )?;
        // The newest entry stays, so that cursors never run backwards.
        db.execute(
            "DELETE FROM journal WHERE cursor < min(? * 1000, (SELECT max(cursor) FROM journal))",
            [before],
        )
        .map(drop)
    })
}
