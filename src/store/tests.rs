use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::*;

fn event(id: &str) -> events::Event {
    events::Event {
        event_id: id.into(),
        object: Some(1),
        time: 0,
        tag: "t".into(),
        data: json!({"a": "';"}),
        job: None,
    }
}

#[tokio::test]
async fn an_unsent_event_survives_a_restart_in_a_private_file() {
    let folder = tempfile::tempdir().unwrap();
    let writes =
        vec![events::insert(&event("a")), events::insert(&event("b")), events::mark_sent("a".into())];
    Store::open(folder.path()).unwrap().write(writes).await.unwrap();
    let unsent = Store::open(folder.path()).unwrap().read(events::unsent).await.unwrap();
    assert_eq!(
        unsent.iter().map(|event| (&*event.event_id, &event.data)).collect::<Vec<_>>(),
        [("b", &event("b").data)]
    );
    assert_eq!(folder.path().join("halosphere.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

fn full_while(full: &'static AtomicBool) -> Write {
    let error = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_FULL);
    Box::new(move |_| {
        if full.load(Ordering::SeqCst) { Err(rusqlite::Error::SqliteFailure(error, None)) } else { Ok(()) }
    })
}

fn set_aside(folder: &Path) -> Vec<PathBuf> {
    glob::glob(&format!("{}/*.corrupt-*[0-9]", folder.display())).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_write_that_fails_is_kept_and_counts_as_saved_only_once_it_is() {
    static FULL: AtomicBool = AtomicBool::new(true);
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let mut saved = store.save(vec![events::insert(&event("a")), full_while(&FULL)]);
    assert!(store.read(events::unsent).await.unwrap().is_empty() && store.trouble().is_some());
    assert_eq!(saved.try_recv(), Err(oneshot::error::TryRecvError::Empty));
    FULL.store(false, Ordering::SeqCst);
    saved.await.unwrap();
    assert_eq!((store.read(events::unsent).await.unwrap().len(), store.trouble()), (1, None));
}

#[tokio::test]
async fn too_many_unsaved_writes_lose_the_store_and_none_counts_as_saved() {
    static FULL: AtomicBool = AtomicBool::new(true);
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let saved = store.save((0..=writer::MAX_BACKLOG).map(|_| full_while(&FULL)).collect());
    store.lost().await;
    assert!(saved.await.is_err() && set_aside(folder.path()).is_empty());
}

#[tokio::test]
async fn a_write_that_can_never_succeed_holds_up_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let refused: Write = Box::new(|db| db.execute("INSERT INTO notes VALUES ('a', NULL)", []).map(drop));
    store.write(vec![refused, events::insert(&event("a"))]);
    assert_eq!((store.read(events::unsent).await.unwrap().len(), store.trouble()), (1, None));
}

#[tokio::test]
async fn a_damaged_value_sets_the_store_aside_with_all_that_it_held() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let damage: Write = Box::new(|db| db.execute("UPDATE events SET data = '{'", []).map(drop));
    store.write(vec![events::insert(&event("a")), damage]);
    assert!(store.read(events::unsent).await.is_err());
    store.lost().await;
    assert!(Store::open(folder.path()).unwrap().read(events::unsent).await.unwrap().is_empty());
    let kept = Connection::open(&set_aside(folder.path())[0]).unwrap();
    assert_eq!(
        kept.query_row("SELECT event_id FROM events", [], |row| row.get::<_, String>(0)).unwrap(),
        "a"
    );
}

#[tokio::test]
async fn the_serial_of_an_object_that_was_never_saved_is_not_used_again() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    store.write(vec![Box::new(|db| db.execute("INSERT INTO settings VALUES (7, 'a', '{}')", []).map(drop))]);
    assert_eq!(store.read(objects::last_serial).await.unwrap(), 7);
}

#[test]
fn a_corrupt_store_is_set_aside_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("halosphere.db"), [7; 4096]).unwrap();
    Store::open(folder.path()).unwrap();
    assert_eq!(std::fs::read(&set_aside(folder.path())[0]).unwrap(), [7; 4096]);
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("halosphere.db");
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(&path).unwrap();
    assert!(matches!(Store::open(folder.path()), Err(Error::Newer(_, 999))));
    assert_eq!(std::fs::read(&path).unwrap(), before);
}
