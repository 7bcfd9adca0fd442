//! The thread that writes, and what it does when it cannot.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::{oneshot, watch};

use super::{Health, Write, schema};
use crate::retry;

/// The most writes kept for another try while the disk is full.
pub(super) const MAX_BACKLOG: usize = 200_000;
const RETRY: retry::Policy = retry::RECONNECT.at_least_every(Duration::from_secs(1));

pub(super) enum Order {
    /// Answered once the writes have been tried, or at once while the store is failing.
    Try(Vec<Write>, oneshot::Sender<()>),
    /// Answered only once the writes are committed.
    Save(Vec<Write>, oneshot::Sender<()>),
    /// A reader has found the database corrupt. The sender is dropped once it is set aside.
    Condemn(String, oneshot::Sender<()>),
}

/// Commits writes in order, and never one without all that came before it. Returns when the store is lost.
pub(super) fn run(
    mut connection: Connection,
    path: &Path,
    queue: &mpsc::Receiver<Order>,
    health: &watch::Sender<Health>,
) {
    let (mut backlog, mut unsaved) = (Vec::new(), Vec::new());
    let mut retry_at: Option<Instant> = None;
    let mut pauses = RETRY.pauses();
    let condemn = |damage: &str| {
        let outcome = schema::set_aside(path, damage);
        health.send_replace(Health::Lost(
            outcome.map_or_else(|error| error.to_string(), |()| "it is corrupt".into()),
        ));
    };
    loop {
        let patience = retry_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
        let first = match queue.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let mut untried = Vec::new();
        for order in first.into_iter().chain(queue.try_iter().take(1000)) {
            let (writes, done, waiting) = match order {
                Order::Try(writes, done) => (writes, done, &mut untried),
                Order::Save(writes, done) => (writes, done, &mut unsaved),
                Order::Condemn(damage, _done) => return condemn(&damage),
            };
            backlog.extend(writes);
            waiting.push(done);
        }
        if retry_at.is_none_or(|at| at <= Instant::now()) {
            match commit(&mut connection, &backlog) {
                Ok(()) => {
                    if retry_at.take().is_some() {
                        pauses = RETRY.pauses();
                        health.send_replace(Health::Sound);
                    }
                    backlog.clear();
                    untried.append(&mut unsaved);
                }
                Err(error) if schema::is_damage(&error) => return condemn(&error.to_string()),
                Err(error) => {
                    if retry_at.replace(Instant::now() + pauses.next().unwrap_or_default()).is_none() {
                        let reason = format!(
                            "cannot write to the store: {error}; check the disk of {}",
                            path.display()
                        );
                        health.send_replace(Health::Failing(reason));
                    }
                }
            }
        }
        if backlog.len() > MAX_BACKLOG {
            health
                .send_replace(Health::Lost(format!("more than {MAX_BACKLOG} changes could not be written")));
            return;
        }
        for done in untried {
            let _ = done.send(());
        }
    }
}

/// A write that no disk would take is left out, or it would hold up every later one for ever.
fn commit(connection: &mut Connection, writes: &[Write]) -> rusqlite::Result<()> {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch};
    let transaction = connection.transaction()?;
    for write in writes {
        match write(&transaction) {
            Err(error)
                if matches!(error.sqlite_error_code(), Some(ConstraintViolation | TooBig | TypeMismatch)) =>
            {
                tracing::error!("the store refuses a change, which is left out: {error}");
            }
            outcome => outcome?,
        }
    }
    transaction.commit()
}
