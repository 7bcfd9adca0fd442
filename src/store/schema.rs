//! Opens the database and brings it to the current format.

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use rusqlite::{Connection, ErrorCode};

use super::Error;

/// Format version N is the first N of these. Add to the list; never edit an entry that was released.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];

/// A corrupt file is set aside under another name, and one from a newer release is left untouched.
pub(super) fn open(path: &Path) -> Result<Connection, Error> {
    match try_open(path) {
        Err(Error::Sqlite(error)) if is_damage(&error) => {
            set_aside(path, &error.to_string())?;
            try_open(path)
        }
        outcome => outcome,
    }
}

/// SQLite checks its own structure alone, so damage inside a value shows only when that is read.
pub(super) fn is_damage(error: &rusqlite::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
    matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..))
        || matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// The log goes first: left behind by a crash, it would be taken for that of the new database.
pub(super) fn set_aside(path: &Path, damage: &str) -> Result<(), Error> {
    let aside = format!("{}.corrupt-{}", path.display(), chrono::Utc::now().format("%Y%m%dT%H%M%S%3f"));
    tracing::error!("the store is corrupt ({damage}); it is kept as {aside}, and a new one is started");
    for suffix in ["-wal", "-shm", ""] {
        let file = format!("{}{suffix}", path.display());
        if Path::new(&file).exists() {
            std::fs::rename(&file, format!("{aside}{suffix}"))
                .map_err(|error| Error::File(file.into(), error))?;
        }
    }
    Ok(())
}

fn try_open(path: &Path) -> Result<Connection, Error> {
    let folder = path.parent().unwrap_or(path);
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    let created =
        created.and_then(|()| OpenOptions::new().append(true).create(true).mode(0o600).open(path).map(drop));
    created.map_err(|error| Error::File(path.into(), error))?;
    let mut connection = Connection::open(path)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(pending) = MIGRATIONS.get(version as usize..) else {
        return Err(Error::Newer(path.into(), version));
    };
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        let corrupt = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
        return Err(rusqlite::Error::SqliteFailure(corrupt, Some(verdict)).into());
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
    if !pending.is_empty() {
        let transaction = connection.transaction()?;
        pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    Ok(connection)
}
