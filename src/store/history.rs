//! Compliance over time, for reports about the past.

use std::collections::HashMap;

use rusqlite::{Connection, Result, params};
use serde_json::Value;

use super::damage::needed;
use super::{Write, json_at, rows, to_text};

/// The `state` of the rows about the object itself.
pub const OBJECT: &str = "";

pub fn add(object: i64, state: &str, time: i64, entry: Option<&Value>) -> Write {
    let row = (object, state.to_owned(), time, entry.map(to_text));
    Box::new(move |db| {
        db.prepare_cached("REPLACE INTO history VALUES (?, ?, ?, ?)")?.execute(row.clone()).map(drop)
    })
}

/// (object, state, entry) for everything that existed at `time`. Each object's own row comes first.
pub fn as_of(db: &Connection, time: i64) -> Result<Vec<(i64, String, Value)>> {
    let sql = "SELECT object, state, entry FROM (SELECT object, state, entry, max(time) FROM history WHERE time <= ?1 GROUP BY object, state)
               JOIN objects ON serial = object WHERE entry IS NOT NULL AND (removed IS NULL OR removed > ?1) ORDER BY object, state";
    let read = |row: &rusqlite::Row| match (row.get(0)?, row.get::<_, String>(1)?, json_at(row, 2)) {
        // A report that left the object out could pass for clean.
        (_, state, Err(error)) if state == OBJECT => Err(needed("an object's history at that time", &error)),
        (object, state, entry) => Ok((object, state, entry?)),
    };
    rows(db.prepare(sql)?.query_map([time], read)?, "a state's history")
}

/// One row of the history, with the entry that it replaced. An entry is null where there was none.
pub struct Step {
    pub time: i64,
    /// The object's last id.
    pub id: Value,
    pub before: Value,
    pub after: Value,
}

/// The steps after `since` and up to `until` that `keep` picks by their entries, oldest first.
/// An object's removal is a step too.
pub fn steps(db: &Connection, since: i64, until: i64, keep: fn(&Value, &Value) -> bool) -> Result<Vec<Step>> {
    let sql = "SELECT time, entry,
                      (SELECT entry FROM history WHERE (object, state) = (step.object, step.state) AND time < step.time ORDER BY time DESC LIMIT 1),
                      (SELECT entry FROM history WHERE (object, state) = (step.object, '') AND time <= ?2 ORDER BY time DESC LIMIT 1)
               FROM (SELECT object, state, time, entry FROM history WHERE time > ?1 AND time <= ?2
                     UNION ALL SELECT serial, '', removed, NULL FROM objects WHERE removed > ?1 AND removed <= ?2) AS step";
    let read = |row: &rusqlite::Row| {
        let (after, before) = (json_at(row, 1)?, json_at(row, 2)?);
        if !keep(&before, &after) {
            return Ok(None);
        }
        let id = json_at::<Value>(row, 3)?["id"].clone();
        Ok(Some(Step { time: row.get(0)?, id, before, after }))
    };
    let mut query = db.prepare(sql)?;
    let kept = query.query_map([since, until], read)?.filter_map(Result::transpose);
    let mut steps: Vec<Step> = rows(kept, "a state's history")?;
    steps.retain(|step| !step.id.is_null());
    steps.sort_by_key(|step| step.time);
    Ok(steps)
}

pub fn cover(vcenter: &str, began: i64, ended: i64) -> Write {
    let vcenter = vcenter.to_owned();
    Box::new(move |db| {
        db.prepare_cached("REPLACE INTO coverage VALUES (?, ?, ?)")?
            .execute(params![vcenter, began, ended])
            .map(drop)
    })
}

/// For each vCenter, the end of the last span that had begun by `time`.
pub fn covered_until(db: &Connection, time: i64) -> Result<HashMap<String, i64>> {
    let mut query =
        db.prepare("SELECT vcenter, max(ended) FROM coverage WHERE began <= ? GROUP BY vcenter")?;
    query.query_map([time], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

/// Keeps, of the rows before `before`, those that still stood at that time.
pub fn prune(before: i64) -> Write {
    Box::new(move |db| {
        let superseded = "DELETE FROM history WHERE time < ?1 AND (object IN (SELECT serial FROM objects WHERE removed < ?1) OR time <
                          (SELECT max(time) FROM history later WHERE (later.object, later.state) = (history.object, history.state) AND later.time < ?1))";
        db.execute(superseded, [before])?;
        db.execute("DELETE FROM history WHERE time < ? AND entry IS NULL", [before])?;
        db.execute("DELETE FROM coverage WHERE ended < ?", [before]).map(drop)
    })
}
