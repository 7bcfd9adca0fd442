//! Tells the slices of a batch for `'*'` from other jobs for a list.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::salt::bridge::Bridge;
use crate::salt::job::Job;

/// Pings that are remembered of one user.
const MAX_PINGS: usize = 32;

struct Ping {
    jid: String,
    to_everyone: bool,
}

/// Each user's latest pings.
///
/// A batch pings its target, and then sends the job to lists of those who answered. The master publishes nothing
/// that ties the two together, but its job cache has the options that only a batch gives.
#[derive(Default)]
pub struct Pings(Mutex<HashMap<String, Vec<Ping>>>);

impl Pings {
    pub(super) fn note(&self, job: &Job) {
        if job.fun == "test.ping" {
            let mut users = self.0.lock();
            let pings = users.entry(job.text("user").unwrap_or_default().into()).or_default();
            if pings.len() == MAX_PINGS {
                // The first may be the one that opened a batch which is still running.
                pings.remove(1);
            }
            pings.push(Ping { jid: job.jid.clone(), to_everyone: job.is_for_everyone() });
        }
    }

    /// Whether the job is for `'*'`, or is a slice of a batch for `'*'`.
    pub(super) async fn is_for_everyone(&self, job: &Job, bridge: &Bridge) -> bool {
        if job.text("tgt_type") != Some("list") {
            return job.is_for_everyone();
        }
        let user = job.text("user").unwrap_or_default();
        let jids: Vec<_> = match self.0.lock().get(user) {
            Some(pings) if pings.iter().any(|ping| ping.to_everyone) => {
                pings.iter().map(|ping| &ping.jid).chain([&job.jid]).cloned().collect()
            }
            _ => return false,
        };
        let Ok(options) = bridge.client_options(&Vec::from_iter(jids.iter().map(String::as_str))).await
        else {
            return false;
        };
        let gave =
            |jid: &str, option: &str| options.get(jid).map(|names| names.iter().any(|name| name == option));
        let mut users = self.0.lock();
        let pings = users.entry(user.into()).or_default();
        let opening = pings.iter().rposition(|ping| gave(&ping.jid, "yield_pub_data") == Some(true));
        let to_everyone = opening.is_some_and(|index| pings[index].to_everyone);
        let opening = opening.map(|index| pings[index].jid.clone());
        pings.retain(|ping| Some(&ping.jid) == opening.as_ref() || !options.contains_key(&ping.jid));
        to_everyone && ["raw", "gather_job_timeout"].iter().all(|option| gave(&job.jid, option) == Some(true))
    }
}
