//! What the engine says of itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use crate::drift::record::Status;
use crate::inventory::{Health, VCenter};
use crate::jobs::Services;
use crate::kind::Kind;
use crate::outbox::Event;
use crate::store::{self, time};

/// Every vCenter that can be reached is loaded, and every object registered and evaluated.
fn is_ready(services: &Services) -> bool {
    let inventory = &services.inventory;
    services.bus.connected()
        && !services.compiler.files_digest().is_empty()
        && inventory.vcenters.iter().all(|vcenter| matches!(vcenter.health(), Health::Up | Health::Down(_)))
        // The newest are evaluated last, so the search ends at once.
        && inventory.objects().iter().rev().all(|object| services.monitor.status(object).is_some())
}

pub(super) async fn announce_ready(services: &Services) {
    while let (began, false) = (Instant::now(), is_ready(services)) {
        // With many objects, looking must not take the time that loading them needs.
        tokio::time::sleep((began.elapsed() * 50).clamp(Duration::from_millis(100), Duration::from_secs(1)))
            .await;
    }
    services
        .outbox
        .send(Vec::new(), vec![Event::of_engine("ready", json!({"objects": status(services)["objects"]}))]);
}

pub(super) fn status(services: &Services) -> Value {
    let ready = is_ready(services);
    let inventory = &services.inventory;
    let objects = inventory.objects();
    let mut by_kind: BTreeMap<Kind, usize> = inventory.config.kinds.iter().map(|kind| (*kind, 0)).collect();
    let mut compliance = Map::new();
    for object in &objects {
        *by_kind.entry(object.kind).or_default() += 1;
        let status = json!(services.monitor.status(object).unwrap_or(Status::Unknown));
        let count = compliance.entry(status.as_str().unwrap_or_default()).or_insert(0.into());
        *count = (count.as_u64().unwrap_or(0) + 1).into();
    }
    let targets = objects.iter().filter(|object| object.is_target()).count();
    let describe = |vcenter: &VCenter| {
        let (state, error) = match vcenter.health() {
            Health::Starting | Health::Loading => ("loading", None),
            Health::Up => ("up", None),
            Health::Down(reason) => ("down", Some(reason)),
        };
        let confirmed = *vcenter.confirmed.lock();
        json!({
            "state": state, "error": error, "last_error": *vcenter.last_error.lock(),
            "objects": objects.iter().filter(|object| object.vcenter.name == vcenter.name).count(),
            "read_only": vcenter.client.as_ref().ok().map(|client| client.endpoint().read_only),
            "confirmed": confirmed.map(time), "lag_seconds": confirmed.map(|at| (store::now() - at) / 1000),
        })
    };
    let vcenters: Map<_, _> =
        inventory.vcenters.iter().map(|vcenter| (vcenter.name.clone(), describe(vcenter))).collect();
    json!({
        "ready": ready, "active": true, "pid": std::process::id(), "version": env!("CARGO_PKG_VERSION"),
        "objects": by_kind, "targets": targets, "vms_not_targets": objects.len() - targets, "compliance": compliance,
        "vcenters": vcenters, "mending": services.mender.status(), "store_error": services.store.trouble(),
        "compilers": services.master.compilers, "renders": services.compiler.rendered.load(Ordering::Relaxed),
        "queues": {"jobs": services.running.count(), "events": services.outbox.waiting(), "bus_dropped": services.bus.dropped()},
    })
}

/// Row by row, since those of 40,000 VMs take 100 MiB together.
pub(super) fn inventory(services: Arc<Services>) -> impl Iterator<Item = Value> {
    let mut objects = services.inventory.objects();
    objects.sort_by_cached_key(|object| (object.kind, object.id()));
    objects.into_iter().map(move |object| {
        let mut row = object.describe();
        row["parent"] = json!(services.inventory.above(&object).last().map(|above| above.id()));
        row["target"] = object.is_target().into();
        row["reachable"] = object.reach().is_ok().into();
        row["status"] = json!(services.monitor.status(&object).unwrap_or(Status::Unknown));
        row
    })
}
