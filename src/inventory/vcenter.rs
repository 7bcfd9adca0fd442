//! One configured vCenter: its client and its health.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use secrecy::SecretString;
use tokio::sync::{Notify, Semaphore, watch};

use super::audit::Audits;
use super::properties::Paths;
use crate::config::{self, PasswordSource};
use crate::salt::bridge::Bridge;
use crate::settings::Family;
use crate::vsphere::tags::{self, Attached};
use crate::vsphere::{Client, Error, Password};

const BACKGROUND_READS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// Not yet tried.
    Starting,
    /// It answers, but the watched copy is not whole.
    Loading,
    Up,
    Down(String),
}

pub struct VCenter {
    pub name: String,
    /// Or what is wrong with its options.
    pub client: Result<Arc<Client>, String>,
    pub health: watch::Sender<Health>,
    /// When, in Unix milliseconds, it last showed that the watched copy was current.
    pub confirmed: Mutex<Option<i64>>,
    pub last_error: Mutex<Option<String>>,
    /// Whether its last event was `vcenter_up`.
    pub(super) announced: Mutex<Option<bool>>,
    /// Taken by a run while it reads its object.
    pub reading_runs: Semaphore,
    pub(super) background_reads: Semaphore,
    pub(super) paths: Paths,
    pub(super) audits: Audits,
    /// Some object waits for its attached tags.
    pub(super) tags_wanted: Notify,
    /// When the last poll of all tags began, and whether it worked.
    pub(super) tags_polled: Mutex<Option<(Instant, bool)>>,
    /// The moids of the hosts on which a live read has found what vCenter's copy does not show.
    pub(super) unpushed: Mutex<HashSet<String>>,
    /// Families, by moid, that need a live read before the load that is under way counts as whole.
    pub(super) needs_live_read: Mutex<HashMap<String, HashSet<Family>>>,
    pub(super) tags: Arc<tokio::sync::Mutex<tags::Reader>>,
}

impl VCenter {
    pub fn new(config: &config::VCenter, bridge: Option<&Bridge>) -> Self {
        let client = config.access.clone().map_err(|error| error.0).map(|(endpoint, source)| {
            Arc::new(Client::new(endpoint, Box::new(Secret { source, bridge: bridge.cloned() })))
        });
        let max_calls = client.as_ref().map_or(1, |client| client.endpoint().max_calls);
        Self {
            name: config.name.clone(),
            client,
            health: watch::Sender::new(Health::Starting),
            confirmed: Mutex::default(),
            last_error: Mutex::default(),
            announced: Mutex::default(),
            reading_runs: Semaphore::new(max_calls),
            background_reads: Semaphore::new(BACKGROUND_READS),
            paths: Paths::default(),
            audits: Audits::default(),
            tags_wanted: Notify::new(),
            tags_polled: Mutex::default(),
            unpushed: Mutex::default(),
            needs_live_read: Mutex::default(),
            tags: Default::default(),
        }
    }

    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    /// Whether the watched copy can be trusted.
    pub fn is_current(&self) -> bool {
        *self.health.borrow() == Health::Up
    }

    /// Every object's tags, and whether the account saw no tag at all. Only with `renamed` is a new name sure to show.
    pub(super) async fn read_tags(
        &self,
        client: &Arc<Client>,
        renamed: bool,
    ) -> (Result<Attached, Error>, bool) {
        let (mut reader, client) = (self.tags.clone().lock_owned().await, client.clone());
        if renamed {
            reader.forget_names();
        }
        // In a task of its own: a login that was abandoned would leave a session that nobody can end.
        let reading = tokio::spawn(async move { (reader.read(&client).await, reader.saw_no_tag()) });
        reading.await.unwrap_or_else(|_| (Err(Error::Setup("the engine is stopping".into())), false))
    }

    /// Whether its last list of tags was empty.
    pub async fn saw_no_tag(&self) -> bool {
        self.tags.lock().await.saw_no_tag()
    }

    /// Ends both sessions.
    pub async fn close(&self) {
        let Ok(client) = &self.client else { return };
        let (soap, rest) = tokio::join!(client.close(), async { self.tags.lock().await.close(client).await });
        if let Err(error) = soap.and(rest) {
            tracing::info!("could not log out of vCenter {}: {error}", self.name);
        }
    }
}

struct Secret {
    source: PasswordSource,
    bridge: Option<Bridge>,
}

#[async_trait]
impl Password for Secret {
    async fn read(&self) -> Result<SecretString, String> {
        let password = match (&self.source, &self.bridge) {
            (PasswordSource::Plain(password), _) => return Ok(password.clone()),
            (PasswordSource::File(path), _) => {
                let text = tokio::fs::read_to_string(path).await;
                let text =
                    text.map_err(|error| format!("cannot read password_file {}: {error}", path.display()))?;
                text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
            }
            (PasswordSource::Sdb(uri), Some(bridge)) => bridge
                .sdb(uri)
                .await
                .map_err(|error| format!("cannot read the password from sdb: {error}"))?,
            (PasswordSource::Sdb(_), None) => {
                return Err("only the running engine can read a password from sdb".into());
            }
        };
        if password.is_empty() {
            return Err("the password is empty; check `password_file` or the sdb entry".into());
        }
        Ok(password.into())
    }
}
