//! The journal of changes, and the last settings seen.

use rusqlite::{Connection, Result, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::damage::readable;
use super::{Write, json_at, rows, to_text};

/// A cursor is the time in microseconds, or the last one plus 1. So one from a store that was lost still works.
pub fn append(object: i64, time: i64, entry: &Value) -> Write {
    let entry = to_text(entry);
    Box::new(move |db| {
        let sql = "INSERT INTO journal SELECT max(coalesce(max(cursor), 0) + 1, ?2 * 1000), ?1, ?2, ?3 FROM journal";
        db.prepare_cached(sql)?.execute(params![object, time, entry]).map(drop)
    })
}

/// Rows that are asked for beyond a page, to stand in for any that cannot be read.
const SPARE: u32 = 1000;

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
        "SELECT cursor, entry FROM journal WHERE cursor > max(?1, ?2 * 1000 - 1) AND time >= ?2 AND {chosen} ORDER BY cursor LIMIT ?4 + {SPARE}"
    );
    let mut query = db.prepare_cached(&sql)?;
    let entries = query.query_map(params![after, since, to_text(&objects), limit], |row| {
        Ok((row.get(0)?, json_at(row, 1)?))
    })?;
    readable(entries, "a journal entry").take(limit as usize).collect()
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
    let mut query = db.prepare("SELECT * FROM patterns")?;
    let patterns: Vec<(String, T)> =
        rows(query.query_map([], |row| Ok((row.get(0)?, json_at(row, 1)?)))?, "a pattern of settings")?;
    // The differences from a pattern that is lost would otherwise be laid over the one that replaces it.
    let kept = to_text(&Vec::from_iter(patterns.iter().map(|(name, _)| name)));
    if db.query_row("SELECT count(*) FROM patterns", [], |row| row.get::<_, i64>(0))? > patterns.len() as i64
    {
        db.execute("DELETE FROM settings WHERE pattern NOT IN (SELECT value FROM json_each(?))", [kept])?;
    }
    Ok(patterns)
}

/// Passes on each row of the objects that are present.
pub fn settings<T: DeserializeOwned>(db: &Connection, mut each: impl FnMut(i64, &str, T)) -> Result<()> {
    let mut query =
        db.prepare("SELECT settings.* FROM settings JOIN objects ON serial = object WHERE removed IS NULL")?;
    let pass_on = |row: &rusqlite::Row| {
        each(row.get(0)?, row.get_ref(1)?.as_str()?, json_at(row, 2)?);
        Ok(())
    };
    rows(query.query_map([], pass_on)?, "an object's settings")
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
