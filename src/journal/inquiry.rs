//! Asks one vCenter who made the changes that are not ours: its tasks at once, and its events if those show nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::Noted;
use super::suspects::{Answer, Question, RECENT, Suspects, events_of};
use crate::inventory::VCenter;
use crate::settings::live::PORTGROUP;
use crate::settings::resource::Source;
use crate::vsphere::{Activity, Client, Error, MoRef, urgently};

/// How long vCenter may take to say who did it.
const ASKING: Duration = Duration::from_secs(2);
/// How long one reading of vCenter's clock is counted on from.
const CLOCK_LASTS: Duration = Duration::from_secs(300);
/// For more entities than this, all recent tasks are read.
const FEW: usize = 20;

/// The server's time at one of our instants.
#[derive(Clone, Copy)]
struct Clock(DateTime<Utc>, Instant);

impl Clock {
    fn at(self, instant: Instant) -> DateTime<Utc> {
        self.0 + instant.saturating_duration_since(self.1) - self.1.saturating_duration_since(instant)
    }
}

pub(super) struct Inquirer {
    vcenter: Arc<VCenter>,
    clock: Mutex<Option<Clock>>,
    suspects: Mutex<Suspects>,
}

impl Noted {
    fn entities(&self) -> Vec<MoRef> {
        match self.family.source() {
            Some(Source::Portgroups(_)) => {
                self.object.profile().portgroups.iter().map(|moid| MoRef::new(PORTGROUP, moid)).collect()
            }
            _ => vec![self.object.moref.clone()],
        }
    }

    pub(super) fn is_unexplained(&self) -> bool {
        self.answer == Answer::NoTrace && self.changes.iter().any(|change| change.is_traceable)
    }
}

impl Inquirer {
    pub fn new(vcenter: Arc<VCenter>) -> Self {
        Self { vcenter, clock: Mutex::default(), suspects: Mutex::default() }
    }

    /// One round trip, ahead of the calls of jobs, since a `drift` event may be waiting.
    pub async fn ask_tasks(&self, batch: &mut [Noted]) {
        let entities: HashSet<_> =
            batch.iter().filter(|it| it.is_unexplained()).flat_map(Noted::entities).collect();
        let (Ok(client), false) = (&self.vcenter.client, entities.is_empty()) else { return };
        let few = if entities.len() <= FEW { Vec::from_iter(entities) } else { Vec::new() };
        let tasks = async {
            match client.recent_tasks(&few).await {
                Err(error) if error.is("ManagedObjectNotFound") => client.recent_tasks(&[]).await,
                tasks => tasks,
            }
        };
        let asking = urgently(async { tokio::try_join!(self.clock(client), tasks) });
        self.answer(client, batch, asking, Suspects::by_tasks).await;
    }

    /// `recentTask` holds only the last 200 tasks of a whole vCenter. Events last, but are slower to get.
    pub async fn ask_events(&self, batch: &mut [Noted]) {
        let (mut types, mut first) = (Vec::new(), None);
        for noted in batch.iter().filter(|it| it.is_unexplained()) {
            types.extend_from_slice(events_of(noted.family));
            first.get_or_insert(noted.arrived);
        }
        types.sort_unstable();
        types.dedup();
        let (Ok(client), Some(first), false) = (&self.vcenter.client, first, types.is_empty()) else {
            return;
        };
        let asking = async {
            let clock = self.clock(client).await?;
            Ok((clock, client.events_since(clock.at(first) - RECENT, &types).await?))
        };
        self.answer(client, batch, asking, Suspects::by_events).await;
    }

    async fn answer(
        &self,
        client: &Client,
        batch: &mut [Noted],
        asking: impl Future<Output = Result<(Clock, Vec<Activity>), Error>>,
        decide: fn(&mut Suspects, &Question, &[Activity]) -> Answer,
    ) {
        let (clock, found) =
            match tokio::time::timeout(ASKING, asking).await.unwrap_or(Err(Error::Timeout(ASKING))) {
                Ok(reply) => reply,
                Err(error) => {
                    tracing::debug!("vCenter {} did not say who made a change: {error}", self.vcenter.name);
                    return;
                }
            };
        let (account, mut suspects) = (client.account(), self.suspects.lock());
        suspects.tidy(clock.at(Instant::now()));
        for noted in batch.iter_mut().filter(|it| it.is_unexplained()) {
            let entities = noted.entities();
            let entities = entities.iter().map(|entity| entity.id.as_str()).collect();
            let question = Question {
                family: noted.family,
                entities,
                arrived: clock.at(noted.arrived),
                account: &account,
            };
            noted.answer = decide(&mut suspects, &question, &found);
        }
    }

    async fn clock(&self, client: &Client) -> Result<Clock, Error> {
        let known = self.clock.lock().filter(|clock| clock.1.elapsed() < CLOCK_LASTS);
        if let Some(clock) = known {
            return Ok(clock);
        }
        let asked = Instant::now();
        let clock = Clock(client.clock().await?, asked + asked.elapsed() / 2);
        Ok(*self.clock.lock().insert(clock))
    }
}
