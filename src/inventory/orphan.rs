//! Ends the sessions that nobody can log out of: a killed engine's, and one whose login was never answered.
//!
//! The store holds each run's mark, which picks its sessions from vCenter's list and gives no access.

use std::sync::Arc;

use super::{Health, VCenter};
use crate::retry;
use crate::store::{Store, notes};
use crate::vsphere::Error;

/// The prefix of the notes that hold, for each vCenter, the marks that may have sessions there.
pub(super) const NOTES: &str = "session/";
/// Earlier runs that are remembered, where their sessions cannot be ended.
const EARLIER: usize = 20;

/// `stored` is the note that the last run left.
pub(super) async fn run(vcenter: Arc<VCenter>, store: Store, stored: Option<String>) {
    let Ok(client) = &vcenter.client else { return };
    let earlier = stored.iter().flat_map(|marks| marks.split_whitespace()).take(EARLIER);
    let mut marks: Vec<String> = [client.mark()].into_iter().chain(earlier).map(Into::into).collect();
    let note = |marks: &[String]| {
        store.write(vec![notes::set(format!("{NOTES}{}", vcenter.name), &marks.join(" "))]);
    };
    note(&marks);
    let (mut health, mut tidied_in) = (vcenter.health.subscribe(), None);
    let mut pauses = retry::RECONNECT.pauses();
    // A new session always means a new load, and so a change of health.
    loop {
        let answers = matches!(*health.borrow_and_update(), Health::Loading | Health::Up);
        if answers
            && let key @ Some(_) = client.session_key().await
            && key != tidied_in
        {
            match client.end_marked(&marks).await {
                Ok(()) => {
                    marks.truncate(1);
                    note(&marks);
                }
                Err(error @ Error::Fault(_)) => {
                    tracing::debug!("stray sessions in vCenter {} were not ended: {error}", vcenter.name);
                }
                Err(_) => {
                    tokio::time::sleep(pauses.next().unwrap_or_default()).await;
                    continue;
                }
            }
            tidied_in = key;
        }
        if health.changed().await.is_err() {
            return;
        }
    }
}
