//! The lowstate index: each term once, and for each minion the set of its terms' numbers.

use rusqlite::{Connection, Result, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Write, json_at, rows, to_text};

pub fn change_terms(made: Vec<(u32, usize, String)>, freed: Vec<u32>) -> Write {
    Box::new(move |db| {
        for (number, class, text) in &made {
            db.prepare_cached("REPLACE INTO terms VALUES (?, ?, ?)")?.execute(params![
                number,
                *class as u32,
                text
            ])?;
        }
        freed.iter().try_for_each(|number| {
            db.prepare_cached("DELETE FROM terms WHERE number = ?")?.execute([number]).map(drop)
        })
    })
}

pub fn save_minion(id: &str, entry: &impl Serialize, terms: Vec<u8>) -> Write {
    let (id, entry) = (id.to_owned(), to_text(entry));
    Box::new(move |db| {
        db.prepare_cached("REPLACE INTO minions VALUES (?, ?, ?)")?
            .execute(params![id, entry, terms])
            .map(drop)
    })
}

pub fn delete_minion(id: &str) -> Write {
    let id = id.to_owned();
    Box::new(move |db| db.prepare_cached("DELETE FROM minions WHERE id = ?")?.execute([&id]).map(drop))
}

pub fn terms(db: &Connection) -> Result<Vec<(u32, usize, String)>> {
    db.prepare("SELECT * FROM terms")?
        .query_map([], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize, row.get(2)?)))?
        .collect()
}

/// `unpack` turns each stored set into its form in memory, so that both are never held whole.
pub fn minions<E: DeserializeOwned, T>(
    db: &Connection,
    unpack: fn(&[u8]) -> T,
) -> Result<Vec<(String, E, T)>> {
    let mut query = db.prepare("SELECT * FROM minions")?;
    let minions =
        query.query_map([], |row| Ok((row.get(0)?, json_at(row, 1)?, unpack(row.get_ref(2)?.as_blob()?))))?;
    rows(minions, "a minion's entry in the index")
}
