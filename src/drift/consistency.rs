//! Announces when the hosts of a cluster come to differ, and when they agree again.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Monitor;
use crate::bulk;
use crate::inventory::Object;
use crate::kind::Kind;
use crate::settings::Family;
use crate::settings::compare::{Gap, Selection, Survey, survey};
use crate::states::catalogue::consistent::{HOSTS_CONSISTENT, families, watched};
use crate::store::{self, Store, notes};

/// A cluster is compared once its hosts have been still for this long, so that a change made to all is no news.
const SETTLE: Duration = Duration::from_secs(1);
/// Hosts that never rest are compared after this long.
const LONGEST: Duration = Duration::from_secs(10);
/// The differences in one event, which the bus limits in size.
const LISTED: usize = 100;
const NOTES: &str = "consistency/";

/// What is remembered of a cluster across restarts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Memory {
    /// The settings that were announced as differing, and are not known to agree again.
    differing: BTreeSet<String>,
    /// From its `hosts_consistent` states. They stay in force while its SLS does not compile.
    selections: Vec<Selection>,
}

#[derive(Default)]
struct Cluster {
    memory: Memory,
    /// When it was last touched, until a comparison takes that into account.
    touched: Option<Instant>,
    /// One task at a time compares it, so that its events are in order.
    debouncing: bool,
}

pub(super) struct Consistency(Mutex<HashMap<i64, Cluster>>);

impl Consistency {
    pub async fn load(store: &Store) -> Result<Self, store::Error> {
        let saved = store.read(|db| notes::all::<Memory>(db, NOTES)).await?;
        let clusters = saved
            .into_iter()
            .filter_map(|(key, memory)| Some((key.parse().ok()?, Cluster { memory, ..Cluster::default() })));
        Ok(Self(Mutex::new(clusters.collect())))
    }

    fn with<T>(&self, cluster: &Object, use_it: impl FnOnce(&mut Cluster) -> T) -> T {
        use_it(self.0.lock().entry(cluster.serial).or_default())
    }
}

impl Monitor {
    /// Has the cluster that `object` is, or is a host of, compared soon.
    pub(super) fn compare_hosts_soon(self: &Arc<Self>, object: &Arc<Object>) {
        let cluster = match object.kind {
            Kind::Cluster => Some(object.clone()),
            Kind::Esxi => self.inventory.above(object).into_iter().find(|above| above.kind == Kind::Cluster),
            _ => None,
        };
        let Some(cluster) = cluster else { return };
        let debouncing = self.consistency.with(&cluster, |state| {
            state.touched = Some(Instant::now());
            std::mem::replace(&mut state.debouncing, true)
        });
        if !debouncing {
            bulk::runtime().spawn(self.clone().debounce(cluster));
        }
    }

    async fn debounce(self: Arc<Self>, cluster: Arc<Object>) {
        let mut latest = Instant::now() + LONGEST;
        loop {
            let due = self.consistency.with(&cluster, |state| {
                state.debouncing = state.touched.is_some();
                state.touched.map(|touched| latest.min(touched + SETTLE))
            });
            match due {
                None => return,
                Some(due) if due > Instant::now() => tokio::time::sleep_until(due.into()).await,
                Some(_) => {
                    self.consistency.with(&cluster, |state| state.touched = None);
                    self.compare_hosts(&cluster).await;
                    latest = Instant::now() + LONGEST;
                }
            }
        }
    }

    async fn compare_hosts(&self, cluster: &Object) {
        let before = self.consistency.with(cluster, |state| state.memory.clone());
        let mut memory = Memory::default();
        let mut events = Vec::new();
        if !cluster.is_removed() {
            let Some(own) = self.selections(cluster, &before) else { return };
            let selections = if own.is_empty() { vec![Selection::default()] } else { own.clone() };
            let Some((survey, hosts)) = self.survey(cluster, &selections, &before).await else {
                return;
            };
            let (differing, news) = advance(&before.differing, &survey, hosts);
            events.extend(news.map(|(what, data)| cluster.event(what, data)));
            memory = Memory { differing, selections: own };
        }
        if memory != before {
            let key = format!("{NOTES}{}", cluster.serial);
            let write =
                if memory == Memory::default() { notes::remove(&key) } else { notes::set(&key, &memory) };
            self.outbox.send(vec![write], events);
            self.consistency.with(cluster, |state| state.memory = memory);
        }
    }

    /// What the cluster's own states compare. `None` until they have been compiled.
    fn selections(&self, cluster: &Object, before: &Memory) -> Option<Vec<Selection>> {
        let Ok(desired) = self.tracked(cluster).lock().desired.clone()? else {
            return Some(before.selections.clone());
        };
        let own = desired.declared().filter_map(|declared| declared.state.compared_across_hosts());
        let own: Vec<_> = own.cloned().collect();
        let name = HOSTS_CONSISTENT.names[0];
        let is_mistyped = own.is_empty() && desired.chunks.iter().any(|chunk| chunk.function() == name);
        Some(if is_mistyped { before.selections.clone() } else { own })
    }

    /// What differs, and the number of hosts, unless the watched copy cannot be trusted now.
    async fn survey(
        &self,
        cluster: &Object,
        selections: &[Selection],
        before: &Memory,
    ) -> Option<(Survey, usize)> {
        if !cluster.vcenter.is_current() {
            return None;
        }
        let look = |hosts: &[Arc<Object>], families: &[Family]| {
            let members = Vec::from_iter(hosts.iter().map(watched));
            cluster.vcenter.is_current().then(|| (survey(&members, families, selections), hosts.len()))
        };
        let hosts = self.inventory.below(cluster, Kind::Esxi);
        // Until its states are judged, it is not known what a host is polled for, and a difference there must not seem gone.
        let is_on_demand = |setting: &String| {
            Family::named(Kind::Esxi, setting.split('.').next().unwrap_or_default())
                .is_some_and(|it| it.is_on_demand())
        };
        if before.differing.iter().any(is_on_demand)
            && hosts.iter().any(|host| !self.tracked(host).lock().current)
        {
            return None;
        }
        let families = families(selections, &hosts);
        let (found, count) = look(&hosts, &families)?;
        let unread = |host: &Object| host.unread(families.iter());
        // What vCenter does not push waits for the sweep, unless there may be something to announce.
        let is_quiet = found.splits.is_empty() && before.differing.is_empty();
        if is_quiet || hosts.iter().all(|host| unread(host).is_empty()) {
            return Some((found, count));
        }
        drop(found);
        join_all(hosts.iter().map(|host| self.inventory.read_in_turn(host, || unread(host)))).await;
        look(&self.inventory.below(cluster, Kind::Esxi), &families)
    }
}

type News = Option<(&'static str, Value)>;

/// The settings that now count as differing, and the event to fire. No setting is taken to agree on a guess.
fn advance(announced: &BTreeSet<String>, now: &Survey, hosts: usize) -> (BTreeSet<String>, News) {
    let hides = |gap: &Gap, setting: &str| {
        gap.family.as_ref().is_none_or(|family| setting.starts_with(&format!("{family}.")))
    };
    let unsure = announced.iter().filter(|setting| now.gaps.iter().any(|gap| hides(gap, setting)));
    let differing: BTreeSet<_> =
        unsure.chain(now.splits.iter().map(|split| &split.setting)).cloned().collect();
    let unread: Vec<_> = now.gaps.iter().map(|gap| &gap.reason).take(LISTED).collect();
    let (new, older): (Vec<_>, Vec<_>) =
        now.splits.iter().partition(|split| !announced.contains(&split.setting));
    if !new.is_empty() {
        let (mut listed, mut odd) = (Vec::new(), BTreeSet::new());
        for found in new.iter().chain(&older).map(|split| split.vote()) {
            if listed.len() < LISTED {
                let mut entry = json!(found);
                entry["new"] = (listed.len() < new.len()).into();
                listed.push(entry);
            }
            odd.extend(found.odd.into_iter().map(|(id, _)| id).filter(|_| !found.tie));
        }
        let data = json!({"hosts": odd, "count": now.splits.len(), "differences": listed, "unread": unread});
        return (differing, Some(("inconsistent", data)));
    }
    if announced.is_empty() || !differing.is_empty() {
        return (differing, None);
    }
    // A family that the account may read on no host is no part of what is compared.
    let is_closed = |gap: &Gap| now.gaps.iter().filter(|other| other.family == gap.family).count() == hosts;
    match now.gaps.iter().all(is_closed) {
        true => (differing, Some(("consistent", json!({"unread": unread})))),
        false => (announced.clone(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Setting;
    use crate::settings::compare::Member;

    fn step(
        announced: &[&str],
        differing: &[&str],
        gaps: &[Option<Family>],
    ) -> (String, Option<&'static str>) {
        let ntp = Family::named(Kind::Esxi, "ntp").unwrap();
        let host = |number| {
            let table = differing.iter().map(|setting| (&setting["ntp.".len()..], Setting::Int(number)));
            let settings = Ok([(ntp.clone(), Ok(table.collect()))].into_iter().collect());
            Member { id: format!("h{number}"), settings }
        };
        let mut now = survey(&[1, 2].map(host), std::slice::from_ref(&ntp), &[Selection::default()]);
        now.gaps.extend(gaps.iter().map(|family| Gap {
            id: "h".into(),
            family: family.clone(),
            reason: "no".into(),
        }));
        let (after, news) = advance(&announced.iter().map(|text| text.to_string()).collect(), &now, 2);
        (crate::input::join(after), news.map(|(what, _)| what))
    }

    #[test]
    fn only_one_more_difference_or_the_last_one_going_is_news() {
        assert_eq!(step(&[], &[], &[]), ("".into(), None));
        assert_eq!(step(&["ntp.a"], &["ntp.a", "ntp.b"], &[]), ("ntp.a, ntp.b".into(), Some("inconsistent")));
        assert_eq!(step(&["ntp.a", "ntp.b"], &["ntp.b"], &[]), ("ntp.b".into(), None));
        assert_eq!(step(&["ntp.b"], &[], &[]), ("".into(), Some("consistent")));
    }

    #[test]
    fn what_could_not_be_read_is_not_taken_to_agree() {
        let (ntp, dns) = (Family::named(Kind::Esxi, "ntp"), Family::named(Kind::Esxi, "dns"));
        for gaps in [vec![None], vec![None, None], vec![dns.clone()], vec![ntp.clone(), ntp]] {
            assert_eq!(step(&["ntp.a"], &[], &gaps), ("ntp.a".into(), None), "{gaps:?}");
        }
        assert_eq!(step(&["ntp.a"], &[], &[dns.clone(), dns]), ("".into(), Some("consistent")));
    }
}
