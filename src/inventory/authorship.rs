//! Who has just changed an object's settings. The journal finds that out, and `drift` events repeat it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::{NewValues, Object};

/// The longest that anything waits for an author.
const PATIENCE: Duration = Duration::from_millis(200);
/// How long an author is remembered.
const KEPT: Duration = Duration::from_secs(15);

struct Changed {
    path: String,
    by: String,
    at: Instant,
}

#[derive(Default)]
pub struct Authorship {
    inquiries: AtomicUsize,
    ended: Notify,
    /// The last change to each setting, if its author is known.
    recent: Mutex<Vec<Changed>>,
}

impl Authorship {
    /// Whether a change has arrived whose author is still being looked up.
    pub fn is_pending(&self) -> bool {
        self.inquiries.load(Ordering::SeqCst) > 0
    }

    /// Waits until none has, or for 200 ms.
    pub async fn settled(&self) {
        let wait = async {
            loop {
                let ended = self.ended.notified();
                if !self.is_pending() {
                    return;
                }
                ended.await;
            }
        };
        let _ = tokio::time::timeout(PATIENCE, wait).await;
    }

    /// The one account that has just changed all of these settings, given by their paths in the journal.
    pub fn changed_by(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
        // What is known may be about the change before the last.
        if self.is_pending() {
            return None;
        }
        let recent = self.recent.lock();
        let mut authors = paths.into_iter().map(|path| {
            let last = recent.iter().find(|it| it.path == path.as_ref() && it.at.elapsed() < KEPT);
            last.map(|it| &it.by)
        });
        let first = authors.next()??;
        authors.all(|other| other == Some(first)).then(|| first.clone())
    }

    pub fn record(&self, path: &str, by: Option<&str>) {
        let mut recent = self.recent.lock();
        recent.retain(|it| it.path != path && it.at.elapsed() < KEPT);
        if let Some(by) = by {
            recent.push(Changed { path: path.into(), by: by.into(), at: Instant::now() });
        }
    }
}

/// Keeps an object's authorship pending until it is dropped.
pub struct Inquiry(Arc<Object>);

impl Drop for Inquiry {
    fn drop(&mut self) {
        self.0.authorship.inquiries.fetch_sub(1, Ordering::SeqCst);
        self.0.authorship.ended.notify_waiters();
    }
}

/// The way to the journal. An inquiry begins here, so that it is pending before the new values can be judged.
pub(super) struct Feed(pub mpsc::UnboundedSender<(NewValues, Inquiry)>);

impl Feed {
    /// Returns whether the journal is still running.
    pub fn send(&self, values: NewValues) -> bool {
        values.object.authorship.inquiries.fetch_add(1, Ordering::SeqCst);
        let inquiry = Inquiry(values.object.clone());
        self.0.send((values, inquiry)).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_is_named_only_if_it_made_the_last_change_to_every_setting() {
        let authorship = Authorship::default();
        [("a", "ann"), ("b", "ann"), ("c", "bob")]
            .into_iter()
            .for_each(|(path, by)| authorship.record(path, Some(by)));
        assert_eq!(authorship.changed_by(["a", "b"]).as_deref(), Some("ann"));
        assert_eq!([["a", "c"], ["a", "d"]].map(|paths| authorship.changed_by(paths)), [None, None]);
        authorship.record("a", None);
        assert_eq!(authorship.changed_by(["a"]), None);
    }
}
