//! Reads an object again when an event tells of a change that may reach no property, such as one made on a host itself.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Health, Inventory, VCenter};
use crate::kind::Kind;
use crate::settings::Family;
use crate::vsphere::{Activity, Update};

/// Each event, and the families that it may tell of.
const EVENTS: &[(&str, &[&str])] = &[
    ("esx.audit.net.firewall.config.changed", &["firewall"]),
    ("esx.audit.ssh.enabled", &["services"]),
    ("esx.audit.ssh.disabled", &["services"]),
    ("esx.audit.shell.enabled", &["services"]),
    ("esx.audit.shell.disabled", &["services"]),
    ("esx.audit.dcui.enabled", &["services"]),
    ("esx.audit.dcui.disabled", &["services"]),
    ("esx.audit.lockdownmode.enabled", &["lockdown"]),
    ("esx.audit.lockdownmode.disabled", &["lockdown"]),
    ("esx.audit.lockdownmode.exceptions.changed", &["lockdown_exceptions"]),
    ("esx.audit.esximage.hostacceptance.changed", &["acceptance"]),
    ("AccountCreatedEvent", &["accounts"]),
    ("AccountUpdatedEvent", &["accounts"]),
    ("AccountRemovedEvent", &["accounts"]),
    ("PermissionAddedEvent", &["permissions"]),
    ("PermissionUpdatedEvent", &["permissions"]),
    ("PermissionRemovedEvent", &["permissions"]),
    ("AlarmCreatedEvent", &["alarms"]),
    ("AlarmReconfiguredEvent", &["alarms"]),
    ("AlarmRemovedEvent", &["alarms"]),
];
/// Lets a script's events gather, and vCenter push what it knows, before a host is read.
const GATHER: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 8;

fn named(name: &str) -> Option<Family> {
    Family::named(Kind::Esxi, name).or_else(|| Family::named(Kind::VCenter, name))
}

pub(super) fn event_types() -> Vec<&'static str> {
    EVENTS.iter().map(|(name, _)| *name).collect()
}

#[derive(Default)]
pub(super) struct Audits {
    /// The keys on the last page, of this connection's collector or an earlier one's.
    seen: Mutex<Option<HashSet<String>>>,
    /// By the host's moid.
    unread: Mutex<HashMap<String, HashSet<Family>>>,
    reported: Notify,
}

impl Audits {
    /// Takes an update of the collector's `latestPage`. The very first tells of what was before the load.
    pub fn take(&self, update: &Update) {
        let page = update.properties.values.get("latestPage").into_iter().flat_map(|page| &page.children);
        let events: Vec<_> = page.filter_map(Activity::of_event).collect();
        let keys = events.iter().map(|event| event.id.clone()).collect();
        let Some(seen) = self.seen.lock().replace(keys) else { return };
        for event in events.into_iter().filter(|event| !seen.contains(&event.id)) {
            let Some((_, names)) = EVENTS.iter().find(|(name, _)| *name == event.what) else { continue };
            let families = names.iter().filter_map(|name| named(name));
            self.unread.lock().entry(event.entity).or_default().extend(families);
            self.reported.notify_one();
        }
    }

    pub async fn read_hosts(&self, inventory: &Inventory, vcenter: &VCenter) {
        loop {
            self.reported.notified().await;
            let _ = vcenter.health.subscribe().wait_for(|health| *health == Health::Up).await;
            tokio::time::sleep(GATHER).await;
            let unread = std::mem::take(&mut *self.unread.lock());
            let read = |(moid, families): (String, HashSet<Family>)| async move {
                if let Some(host) = inventory.find_moid(vcenter, &moid) {
                    // The sweep comes back to a host that cannot be read now.
                    let families = Vec::from_iter(families.into_iter().filter(|family| host.watches(family)));
                    let _ = inventory.read_live(&host, &families).await;
                }
            };
            futures::stream::iter(unread).for_each_concurrent(AT_ONCE, read).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_names_families_that_exist() {
        for name in EVENTS.iter().flat_map(|(_, names)| *names) {
            assert!(named(name).is_some(), "{name}");
        }
    }
}
