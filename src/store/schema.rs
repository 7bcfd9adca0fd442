//! Opens the database and brings it to the current format.

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use rusqlite::{Connection, ErrorCode};

use super::{Error, damage};

/// Format version N is the first N of these. Add to the list; never edit an entry that was released.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql"), include_str!("format-2.sql")];

/// A corrupt file is set aside under another name, and one from a newer release is left untouched.
pub(super) fn open(path: &Path, expected: bool) -> Result<Connection, Error> {
    match try_open(path, expected) {
        Err(Error::Sqlite(error)) if is_damage(&error) => {
            set_aside(path, &error.to_string())?;
            try_open(path, expected)
        }
        outcome => outcome,
    }
}

/// A bad value counts only where a query cannot do without its row: see [`damage::rows`].
pub(super) fn is_damage(error: &rusqlite::Error) -> bool {
    damage::is_in_value(error)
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

/// What became of the store that a new one stands in for, if there was one.
fn fate_of_last(path: &Path, expected: bool) -> Option<String> {
    let pattern = format!("{}.corrupt-*[0-9]", glob::Pattern::escape(&path.to_string_lossy()));
    match glob::glob(&pattern).into_iter().flatten().flatten().last() {
        Some(aside) => Some(format!("the store is new; a corrupt one is kept as {}", aside.display())),
        None => expected
            .then(|| format!("{} is new, though an engine has worked on these keys before", path.display())),
    }
}

fn try_open(path: &Path, expected: bool) -> Result<Connection, Error> {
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
    let transaction = connection.transaction()?;
    if !pending.is_empty() {
        pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    }
    if version == 0
        && let Some(reason) = fate_of_last(path, expected)
    {
        damage::mark_unsure(&transaction, &reason)?;
    }
    damage::repair(&transaction)?;
    transaction.commit()?;
    Ok(connection)
}
