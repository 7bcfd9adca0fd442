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

#[tokio::test]
async fn what_is_saved_reaches_the_main_file_with_no_further_write() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let size = || folder.path().join("halosphere.db").metadata().unwrap().len();
    let before = size();
    store.save(vec![notes::set("large", &"x".repeat(100_000))]).await.unwrap();
    let grown = async {
        while size() < before + 90_000 {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), grown).await.unwrap();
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

fn sql(statements: &'static str) -> Write {
    Box::new(move |db| db.execute_batch(statements))
}

async fn unsure(store: &Store) -> Option<String> {
    store.read(|db| notes::all(db, UNSURE)).await.unwrap().pop().map(|(_, reason)| reason)
}

#[tokio::test]
async fn a_bad_row_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    store.write(["a", "b", "c"].map(|id| events::insert(&event(id))).into());
    store.write((1..=3).map(|number| journal::append(1, number, &json!(number))).collect());
    store.write(vec![sql("UPDATE events SET data = '{' WHERE event_id = 'a';
                          UPDATE events SET data = CAST(x'ff' AS TEXT) WHERE event_id = 'b';
                          UPDATE journal SET entry = '[' WHERE time = 1")]);
    assert_eq!(
        Vec::from_iter(store.read(events::unsent).await.unwrap().iter().map(|it| &*it.event_id)),
        ["c"]
    );
    let page = store.read(|db| journal::read(db, 0, 0, None, 2)).await.unwrap();
    assert_eq!(Vec::from_iter(page.into_iter().map(|(_, entry)| entry)), [2, 3]);
    assert_eq!((store.trouble(), unsure(&store).await, set_aside(folder.path())), (None, None, vec![]));
}

#[tokio::test]
async fn grains_that_cannot_be_read_are_reset_and_mark_the_store_once() {
    let folder = tempfile::tempdir().unwrap();
    let save = |serial, depth| {
        let value = (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let grains = [("deep".to_owned(), value)].into_iter().collect();
        objects::save(
            objects::Row { serial, vcenter: "vc".into(), id: format!("esx{serial}"), profile: 0, grains },
            false,
        )
    };
    Store::open(folder.path()).unwrap().write(vec![save(1, 127), save(2, 1)]).await.unwrap();
    let store = Store::open(folder.path()).unwrap();
    let rows = store.read(objects::present::<u8>).await.unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.grains.len())), [0, 1]);
    assert_eq!(unsure(&store).await.unwrap(), "the set grains of esx1 in the store could not be read");
    store.write(vec![notes::remove(UNSURE)]).await.unwrap();
    assert_eq!(unsure(&Store::open(folder.path()).unwrap()).await, None);
}

#[tokio::test]
async fn a_new_store_is_marked_only_if_it_stands_in_for_another() {
    let (first, lost) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    assert_eq!(unsure(&Store::open_expecting(first.path(), false).unwrap()).await, None);
    assert_eq!(unsure(&Store::open_expecting(first.path(), true).unwrap()).await, None);
    assert!(unsure(&Store::open_expecting(lost.path(), true).unwrap()).await.unwrap().contains("is new"));
}

#[tokio::test]
async fn a_damaged_value_that_others_rest_on_sets_the_store_aside_with_all_that_it_held() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    store.write(vec![events::insert(&event("a")), sql("INSERT INTO terms VALUES (1, 'x', 'apache')")]);
    assert!(store.read(lowstate::terms).await.is_err());
    store.lost().await;
    let (next, aside) = (Store::open(folder.path()).unwrap(), &set_aside(folder.path())[0]);
    assert!(next.read(events::unsent).await.unwrap().is_empty());
    assert!(unsure(&next).await.unwrap().ends_with(aside.to_str().unwrap()));
    let kept = Connection::open(aside).unwrap();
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
