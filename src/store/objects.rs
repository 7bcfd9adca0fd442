//! What is kept about each object.

use std::collections::HashMap;

use rusqlite::{Connection, Result, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Write, json_at, now, rows, to_text};

pub struct Row<P> {
    pub serial: i64,
    pub vcenter: String,
    pub id: String,
    pub profile: P,
    pub grains: Map<String, Value>,
}

pub fn save(row: Row<impl Serialize + Send + 'static>, removed: bool) -> Write {
    let removed = removed.then(now);
    Box::new(move |db| {
        let values =
            params![row.serial, row.vcenter, row.id, to_text(&row.profile), to_text(&row.grains), removed];
        db.prepare_cached("REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?)")?.execute(values).map(drop)
    })
}

/// The objects that have not been removed, oldest first.
pub fn present<P: DeserializeOwned>(db: &Connection) -> Result<Vec<Row<P>>> {
    let mut query = db.prepare("SELECT * FROM objects WHERE removed IS NULL ORDER BY serial")?;
    let objects = query.query_map([], |row| {
        let (serial, vcenter, id) = (row.get(0)?, row.get(1)?, row.get(2)?);
        Ok(Row { serial, vcenter, id, profile: json_at(row, 3)?, grains: json_at(row, 4)? })
    })?;
    rows(objects, "an object")
}

/// (serial, last id) of every object, removed ones too.
pub fn ids(db: &Connection) -> Result<Vec<(i64, String)>> {
    db.prepare("SELECT serial, id FROM objects")?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect()
}

/// A crash can leave a new object's settings saved without the object, and no other may inherit them.
pub fn last_serial(db: &Connection) -> Result<i64> {
    let sql = "SELECT max((SELECT coalesce(max(serial), 0) FROM objects), (SELECT coalesce(max(object), 0) FROM settings))";
    db.query_row(sql, [], |row| row.get(0))
}

pub fn save_compliance(serial: i64, record: &impl Serialize) -> Write {
    let record = to_text(record);
    Box::new(move |db| {
        db.prepare_cached("REPLACE INTO compliance VALUES (?, ?)")?.execute(params![serial, record]).map(drop)
    })
}

pub fn compliance<R: DeserializeOwned>(db: &Connection) -> Result<HashMap<i64, R>> {
    let sql = "SELECT object, record FROM compliance JOIN objects ON serial = object WHERE removed IS NULL";
    rows(db.prepare(sql)?.query_map([], |row| Ok((row.get(0)?, json_at(row, 1)?)))?, "a verdict")
}
