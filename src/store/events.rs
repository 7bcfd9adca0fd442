//! Events: the queue of those not yet sent, and each object's history.

use std::io::Read;
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use rusqlite::{Connection, Result, params};
use serde_json::Value;

use super::{Write, json_at, rows, to_text};

#[derive(Clone, Debug)]
pub struct Event {
    pub event_id: String,
    pub object: Option<i64>,
    pub time: i64,
    pub tag: String,
    pub data: Value,
    pub job: Option<PackedJob>,
}

/// A synthetic job, `{load, return}`, compressed. Thousands can be waiting, and a host's is 40 KB as text.
#[derive(Clone, Debug)]
pub struct PackedJob(Arc<[u8]>);

impl PackedJob {
    pub fn new(job: &Value) -> Self {
        let (text, mut packed) = (to_text(job), Vec::new());
        let mut encoder = DeflateEncoder::new(text.as_bytes(), Compression::fast());
        encoder.read_to_end(&mut packed).expect("it is in memory");
        Self(packed.into())
    }

    fn text(&self) -> String {
        std::io::read_to_string(DeflateDecoder::new(&*self.0)).expect("it was packed here")
    }

    pub fn unpack(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap_or_default()
    }
}

pub fn insert(event: &Event) -> Write {
    let Event { event_id, object, time, tag, data, job } = event;
    let (event_id, object, time, tag) = (event_id.clone(), *object, *time, tag.clone());
    let (data, job) = (to_text(data), job.clone());
    Box::new(move |db| {
        let sql =
            "INSERT OR IGNORE INTO events (event_id, object, time, tag, data, job) VALUES (?, ?, ?, ?, ?, ?)";
        let values = params![event_id, object, time, tag, data, job.as_ref().map(PackedJob::text)];
        db.prepare_cached(sql)?.execute(values).map(drop)
    })
}

pub fn mark_sent(event_id: String) -> Write {
    Box::new(move |db| {
        db.prepare_cached("UPDATE events SET sent = 1, job = NULL WHERE event_id = ?")?
            .execute([&event_id])
            .map(drop)
    })
}

pub fn prune(before: i64) -> Write {
    Box::new(move |db| db.execute("DELETE FROM events WHERE sent AND time < ?", [before]).map(drop))
}

pub fn unsent(db: &Connection) -> Result<Vec<Event>> {
    select(db, "WHERE NOT sent ORDER BY sequence", [])
}

pub fn find(db: &Connection, event_id: &str) -> Result<Option<Event>> {
    Ok(select(db, "WHERE event_id = ?", [event_id])?.pop())
}

/// An object's latest events, newest first.
pub fn history(db: &Connection, object: i64, limit: i64) -> Result<Vec<Event>> {
    select(db, "WHERE object = ? ORDER BY sequence DESC LIMIT ?", params![object, limit])
}

fn select(db: &Connection, clause: &'static str, values: impl rusqlite::Params) -> Result<Vec<Event>> {
    let mut query =
        db.prepare_cached(&format!("SELECT event_id, object, time, tag, data, job FROM events {clause}"))?;
    let events = query.query_map(values, |row| {
        let (event_id, object, time, tag) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        let job = json_at::<Option<Value>>(row, 5)?.as_ref().map(PackedJob::new);
        Ok(Event { event_id, object, time, tag, data: json_at(row, 4)?, job })
    })?;
    rows(events, "an event")
}
