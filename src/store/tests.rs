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
async fn a_write_that_fails_is_kept_and_tried_again() {
    static FULL: AtomicBool = AtomicBool::new(true);
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let disk: Write =
        Box::new(|_| if FULL.load(Ordering::SeqCst) { Err(rusqlite::Error::InvalidQuery) } else { Ok(()) });
    assert!(store.write(vec![events::insert(&event("a")), disk]).await.is_ok() && store.trouble().is_some());
    FULL.store(false, Ordering::SeqCst);
    assert_eq!((store.read(events::unsent).await.unwrap().len(), store.trouble()), (1, None));
}

#[test]
fn a_corrupt_store_is_set_aside_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("halosphere.db"), [7; 4096]).unwrap();
    Store::open(folder.path()).unwrap();
    let aside =
        glob::glob(&format!("{}/*.corrupt-*", folder.path().display())).unwrap().next().unwrap().unwrap();
    assert_eq!(std::fs::read(aside).unwrap(), [7; 4096]);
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
