//! The jobs that write, noted before they run.

use rusqlite::{Connection, Result, params};

use super::Write;

/// Also forgets the jobs that were taken before `oldest`.
pub fn take(jid: String, object: i64, time: i64, oldest: i64) -> Write {
    Box::new(move |db| {
        db.prepare_cached("DELETE FROM jobs WHERE time < ?")?.execute([oldest])?;
        db.prepare_cached("REPLACE INTO jobs VALUES (?, ?, ?)")?.execute(params![time, jid, object]).map(drop)
    })
}

/// (jid, object) of each job taken since `oldest`.
pub fn taken<C: FromIterator<(String, i64)>>(db: &Connection, oldest: i64) -> Result<C> {
    db.prepare("SELECT jid, object FROM jobs WHERE time >= ?")?
        .query_map([oldest], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect()
}
