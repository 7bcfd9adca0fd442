//! Sums up a burst of drift in one event, since Salt's reactor handles only a few a second.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexSet;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::input::items;
use crate::outbox::{Event, Outbox};

/// A burst ends after this long with no drift, or at the latest after `LONGEST`.
const QUIET: Duration = Duration::from_secs(3);
const LONGEST: Duration = Duration::from_secs(120);
/// Fewer objects than this are no burst.
const FEWEST: usize = 10;
const MOST_IDS: usize = 2500;

/// `drifts` carries the data of each `drift` event.
pub async fn run(mut drifts: mpsc::UnboundedReceiver<Value>, outbox: Outbox) {
    while let Some(digest) = next(&mut drifts).await {
        outbox.send(Vec::new(), vec![Event::of_engine("digest", digest)]);
    }
}

async fn next(drifts: &mut mpsc::UnboundedReceiver<Value>) -> Option<Value> {
    loop {
        let mut drift = Some(drifts.recv().await?);
        let end = Instant::now() + LONGEST;
        let (mut ids, mut counts) = (IndexSet::new(), BTreeMap::<&str, BTreeMap<String, usize>>::new());
        while let Some(data) = drift {
            let new = items(&data["states"])
                .iter()
                .filter(|state| state["new"] == true)
                .map(|state| ("by_state", &state["state_id"]));
            let places = [
                ("by_vcenter", &data["vcenter"]),
                ("by_cluster", &data["cluster"]),
                ("by_cause", &data["cause"]),
            ];
            for (group, name) in new.chain(places).filter_map(|(group, name)| Some((group, name.as_str()?))) {
                *counts.entry(group).or_default().entry(name.into()).or_default() += 1;
            }
            ids.insert(data["id"].clone());
            drift = timeout_at(end.min(Instant::now() + QUIET), drifts.recv()).await.ok().flatten();
        }
        if ids.len() >= FEWEST {
            let mut digest = json!({"count": ids.len(), "ids": Vec::from_iter(ids.iter().take(MOST_IDS))});
            for group in ["by_vcenter", "by_cluster", "by_cause", "by_state"] {
                digest[group] = json!(counts.remove(group).unwrap_or_default());
            }
            return Some(digest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_thousand_drifts_are_one_digest_and_a_few_are_none() {
        let (sender, mut drifts) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            for burst in [3, 1000] {
                for number in 0..burst {
                    sender.send(json!({"id": format!("h{number}"), "cluster": "c", "states": [{"state_id": "s", "new": true}]})).unwrap();
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                tokio::time::sleep(QUIET * 2).await;
            }
        });
        let digest = next(&mut drifts).await.unwrap();
        assert_eq!([&digest["count"], &digest["by_cluster"]["c"], &digest["by_state"]["s"]], [1000; 3]);
        assert_eq!(next(&mut drifts).await, None);
    }
}
