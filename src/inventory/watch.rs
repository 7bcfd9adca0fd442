//! Follows one vCenter for as long as the engine runs, through one connection after another.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryFutureExt;
use serde_json::json;

use super::connection::follow;
use super::{Health, Inventory, Notice, VCenter};
use crate::outbox::Event;
use crate::retry;
use crate::settings::Family;
use crate::vsphere::{Error, Watcher};

/// How long one wait for updates lasts. Each also keeps the session alive.
pub(super) const WAIT: Duration = Duration::from_secs(20);

pub(super) async fn run(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    let client = match &vcenter.client {
        Ok(client) => client.clone(),
        Err(reason) => return inventory.set_health(&vcenter, Health::Down(reason.clone())),
    };
    let mut pauses = retry::RECONNECT.pauses();
    let mut bare_since = None;
    loop {
        let began = Instant::now();
        let error = match client.tidy().and_then(|()| Watcher::open(client.clone())).await {
            Err(error) => error,
            Ok(mut watcher) => {
                let Err(error) = follow(&inventory, &vcenter, &client, &mut watcher, &mut bare_since).await;
                if error.is("NotAuthenticated") {
                    client.forget(&watcher.session).await;
                } else {
                    tokio::spawn(watcher.close());
                }
                error
            }
        };
        let was_up = vcenter.health() == Health::Up;
        // An ended session or a dropped connection is no outage if the next try works.
        if was_up && !matches!(error, Error::Timeout(_)) {
            tracing::info!("reconnecting to vCenter {}: {error}", vcenter.name);
            *vcenter.last_error.lock() = Some(error.to_string());
            inventory.set_health(&vcenter, Health::Loading);
        } else {
            inventory.set_health(&vcenter, Health::Down(error.to_string()));
        }
        if was_up && began.elapsed() > Duration::from_secs(2) {
            pauses = retry::RECONNECT.pauses();
            continue;
        }
        tokio::time::sleep(pauses.next().unwrap_or_default()).await;
    }
}

impl Inventory {
    pub(super) fn set_health(&self, vcenter: &VCenter, health: Health) {
        let objects = self.objects_of(vcenter);
        // What is polled may be a whole sweep old at any time, so a new session alone does not outdate it.
        if health == Health::Up && matches!(vcenter.health(), Health::Down(_)) {
            for object in self.all_of(vcenter) {
                let is_swept = |family: &Family| {
                    matches!(family, Family::Property(_)) && family.pushed_path(object.kind).is_none()
                };
                object.watched.lock().forget(|family| family.is_polled() || is_swept(family));
            }
        }
        let before = vcenter.health.send_replace(health.clone());
        if before == health {
            return;
        }
        let (what, data) = match &health {
            Health::Down(reason) => {
                tracing::error!("vCenter {} is down: {reason}", vcenter.name);
                *vcenter.last_error.lock() = Some(reason.clone());
                ("vcenter_down", json!({"vcenter": vcenter.name, "reason": reason}))
            }
            _ => ("vcenter_up", json!({"vcenter": vcenter.name})),
        };
        let is_up = health == Health::Up;
        if health != Health::Loading && vcenter.announced.lock().replace(is_up) != Some(is_up) {
            self.outbox.send(Vec::new(), vec![Event::of_engine(what, data)]);
        }
        objects.into_iter().for_each(|object| self.notify(Notice::Changed(object)));
    }
}
