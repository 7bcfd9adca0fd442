//! Ends the session that a killed engine left in a vCenter.
//!
//! The store holds a session's key, which names it and, unlike its cookie, gives no access.

use std::sync::Arc;

use super::{Health, VCenter};
use crate::store::{Store, notes};

/// The prefix of the notes that hold each vCenter's latest session key.
pub(super) const NOTES: &str = "session/";

/// Keeps the key of the present session in the store, after ending the one that `stored` names.
pub(super) async fn run(vcenter: Arc<VCenter>, store: Store, stored: Option<String>) {
    let Ok(client) = &vcenter.client else { return };
    let (mut health, mut orphan, mut noted) = (vcenter.health.subscribe(), stored, None);
    // A new session always means a new load, and so a change of health.
    loop {
        let answers = matches!(*health.borrow_and_update(), Health::Loading | Health::Up);
        if answers
            && let Some(key) = client.session_key().await
            && noted.as_ref() != Some(&key)
        {
            store.write(vec![notes::set(format!("{NOTES}{}", vcenter.name), &key)]);
            noted = Some(key);
            // It fails after a clean stop, and for an account that may not end sessions.
            if let Some(orphan) = orphan.take()
                && let Err(error) = client.terminate(&orphan).await
            {
                tracing::debug!("the last run's session in vCenter {} was not ended: {error}", vcenter.name);
            }
        }
        if health.changed().await.is_err() {
            return;
        }
    }
}
