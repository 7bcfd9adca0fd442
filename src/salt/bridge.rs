//! Calls to the bridge: the master's keys, data cache, job cache and publisher.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::bus::to_json;
use super::job::Job;
use super::link::{Error, Link, take};
use super::pillar::Pillar;

const LIMIT: Duration = Duration::from_secs(120);
/// A job that waited this long for the engine is dropped, as it is for a minion that was down.
const STALE_JOB_SECONDS: f64 = 30.0;

#[derive(Debug, Default, Deserialize)]
pub struct Keys {
    pub ours: HashSet<String>,
    pub foreign: HashSet<String>,
    /// The foreign keys that are accepted.
    pub minions: HashSet<String>,
    /// Ours, but their grains and pillar have gone from the master's cache.
    #[serde(default)]
    pub uncached: HashSet<String>,
    /// Ours, but a minion has asked for them too.
    #[serde(default)]
    pub contested: HashSet<String>,
}

/// What the master knows of a target.
#[derive(Clone, PartialEq, Serialize)]
pub struct Registration {
    pub id: String,
    pub grains: Arc<Value>,
    pub pillar: Arc<Pillar>,
}

#[derive(Clone)]
pub struct Bridge(Arc<Link>);

impl Bridge {
    /// Also returns the jobs that the master publishes, the only source of jobs that there is.
    pub async fn bind(run_dir: &Path) -> Result<(Self, mpsc::UnboundedReceiver<Job>), Error> {
        let (jobs, published) = mpsc::unbounded_channel();
        let forward = move |mut message: Value| {
            let age =
                chrono::Utc::now().timestamp() as f64 - message["received"].as_f64().unwrap_or_default();
            match serde_json::from_value::<Job>(message.get_mut("job").map(Value::take).unwrap_or_default()) {
                Ok(job) if age > STALE_JOB_SECONDS => {
                    tracing::warn!("job {} came while the engine was down", job.jid)
                }
                Ok(job) => drop(jobs.send(job)),
                Err(_) => tracing::debug!("the master published something that is not a job"),
            }
        };
        Ok((Self(Link::bind("bridge", &run_dir.join("bridge.ipc"), forward).await?), published))
    }

    /// Changes whenever the bridge starts anew. Jobs that were published while it was away are lost.
    pub fn connections(&self) -> tokio::sync::watch::Receiver<Option<bytes::Bytes>> {
        self.0.connections()
    }

    pub async fn keys(&self) -> Result<Keys, Error> {
        self.0.ask("keys", Map::new(), LIMIT).await
    }

    /// Returns the ids that were refused, each with the reason.
    pub async fn register(&self, objects: &[Registration]) -> Result<HashMap<String, String>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            refused: HashMap<String, String>,
        }
        Ok(self.0.ask::<Answer>("register", HashMap::from([("objects", objects)]), LIMIT).await?.refused)
    }

    pub async fn unregister(&self, ids: &[String]) -> Result<(), Error> {
        self.0.ask("unregister", json!({"ids": ids}), LIMIT).await
    }

    pub async fn cached(&self, ids: &[&String]) -> Result<Vec<Registration>, Error> {
        let rmpv::Value::Map(entries) = self.0.call("cached", json!({"ids": ids}), LIMIT).await? else {
            return Ok(Vec::new());
        };
        let registration = |(id, mut entry): (rmpv::Value, rmpv::Value)| {
            let pillar = Pillar::from_blob(entry["pillar"].as_slice()?);
            Some(Registration {
                id: id.as_str()?.into(),
                grains: to_json(take(&mut entry, "grains")).into(),
                pillar,
            })
        };
        Ok(entries.into_iter().filter_map(registration).collect())
    }

    pub async fn store_returns(&self, job: &Job, returns: Vec<Value>) -> Result<(), Error> {
        let returners = ["ret", "ret_config", "ret_kwargs"].into_iter();
        let mut args: Map<_, _> =
            returners.filter_map(|key| Some((key.into(), job.rest.get(key)?.clone()))).collect();
        args.insert("returns".into(), returns.into());
        self.0.ask("store_returns", args, LIMIT).await
    }

    /// Saves jobs that were never published, each as `{load, return}`.
    pub async fn store_synthetic(&self, jobs: &[Value]) -> Result<(), Error> {
        self.0.ask("store_synthetic", json!({"jobs": jobs}), LIMIT).await
    }

    /// The names of the options that the client gave with each job, which the master does not publish.
    pub async fn client_options(&self, jids: &[&str]) -> Result<HashMap<String, Vec<String>>, Error> {
        self.0.ask("client_options", json!({"jids": jids}), LIMIT).await
    }

    /// Publishes a job to these minions, and returns `{jid, minions}`.
    pub async fn publish(&self, minions: &[String], fun: &str, arg: Value) -> Result<Value, Error> {
        self.0
            .ask("publish", json!({"tgt": minions, "tgt_type": "list", "fun": fun, "arg": arg}), LIMIT)
            .await
    }

    pub async fn saltenvs(&self) -> Result<Vec<String>, Error> {
        self.0.ask("saltenvs", Map::new(), LIMIT).await
    }

    /// Every file of a saltenv, with what its text says of the files that it loads.
    pub async fn state_tree<T: DeserializeOwned>(&self, saltenv: &str) -> Result<T, Error> {
        self.0.ask("state_tree", json!({"saltenv": saltenv}), LIMIT).await
    }

    /// The same for each environment of `pillar_roots`.
    pub async fn pillar_trees<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.0.ask("pillar_trees", Map::new(), LIMIT).await
    }

    /// The pillar SLS files of these ids. Answers are kept for as long as `revision` stays the same.
    pub async fn pillar_files<T: DeserializeOwned>(
        &self,
        ids: &[String],
        revision: &str,
    ) -> Result<T, Error> {
        self.0.ask("pillar_files", json!({"ids": ids, "revision": revision}), LIMIT).await
    }

    pub async fn sdb(&self, uri: &str) -> Result<String, Error> {
        self.0.ask("sdb", json!({"uri": uri}), LIMIT).await
    }
}
