//! Calls to the compilers: pillar, the top file, SLS and the user's grains.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit, mpsc};

use super::bus::to_json;
use super::link::{Error, Link, take};
use super::pillar::Pillar;

/// While jobs fill every compiler, background work pauses this long before each of its turns.
const YIELD_TO_JOBS: Duration = Duration::from_millis(200);

/// Kinds of work take turns, so that a long queue of one kind never starves another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    /// An object that was just added or changed.
    Inventory,
    Job,
    Background,
}

#[derive(Clone, Copy, Serialize)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub grains: &'a Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Show {
    #[default]
    Low,
    High,
    Top,
}

/// What to compile. The default is the highstate, as low chunks.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Request {
    pub show: Show,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mods: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saltenv: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pillarenv: Option<String>,
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub pillar_override: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub test: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Compiled {
    pub value: Value,
    pub errors: Vec<Value>,
    pub no_top: bool,
    /// Every SLS that was rendered, with or without states.
    pub sls: Vec<String>,
}

/// Digests that change when a file of that kind does. `grains` is empty when there are no providers.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Revision {
    pub states: String,
    pub pillar: String,
    pub data: String,
    pub grains: String,
}

#[derive(Debug, Deserialize)]
pub struct Provided {
    pub name: String,
    #[serde(default)]
    pub grains: Map<String, Value>,
    pub error: Option<String>,
}

/// An object to plan for, with its pillar if that has been compiled.
#[derive(Serialize)]
pub struct Planned<'a> {
    pub object: Subject<'a>,
    pub pillar: Option<&'a Pillar>,
}

/// The answer for the first few of the objects that were sent.
pub struct Compared {
    /// `None` if the edit does not reach it, or where `sides` has today's outcome and the planned one.
    pub objects: Vec<Option<[usize; 2]>>,
    pub sides: Vec<(Arc<Pillar>, Compiled)>,
}

#[derive(Serialize)]
struct Args<'a, T> {
    object: Subject<'a>,
    epoch: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pillar: Option<&'a Pillar>,
    #[serde(flatten)]
    rest: T,
}

pub struct Compiler {
    idle: Mutex<mpsc::UnboundedReceiver<Arc<Link>>>,
    returned: mpsc::UnboundedSender<Arc<Link>>,
    lanes: [Semaphore; 3],
    epoch: AtomicU64,
    /// Asked for every revision, so that answers come in order.
    first: Arc<Link>,
    files_digest: parking_lot::Mutex<Arc<str>>,
    limit: Duration,
}

impl Compiler {
    /// `timeout` is the workers' own limit on one call.
    pub async fn bind(run_dir: &Path, workers: usize, timeout: Duration) -> Result<Self, Error> {
        let (returned, mut idle) = mpsc::unbounded_channel();
        for worker in 0..workers {
            let _ = returned
                .send(Link::bind("compiler", &run_dir.join(format!("compiler-{worker}.ipc")), drop).await?);
        }
        let first = idle.recv().await.expect("there is a worker");
        let _ = returned.send(first.clone());
        // Background work leaves one worker free, even when its templates hang.
        let lanes = [workers, workers, (workers - 1).max(1)].map(Semaphore::new);
        // Workers outlive this process, so epochs must not start again from the same number.
        let epoch = (chrono::Utc::now().timestamp_micros() as u64).into();
        Ok(Self {
            idle: Mutex::new(idle),
            returned,
            lanes,
            epoch,
            first,
            files_digest: Default::default(),
            limit: timeout + Duration::from_secs(30),
        })
    }

    /// Makes every later call read its files afresh.
    pub fn begin_epoch(&self) {
        self.epoch.fetch_add(1, Ordering::Relaxed);
    }

    pub async fn turn(&self, lane: Lane) -> Turn<'_> {
        let _permit = self.lanes[lane as usize].acquire().await.expect("lanes are never closed");
        if lane == Lane::Background && self.lanes[Lane::Job as usize].available_permits() == 0 {
            tokio::time::sleep(YIELD_TO_JOBS).await;
        }
        Turn { compiler: self, _permit }
    }

    pub async fn revision(&self) -> Result<Revision, Error> {
        let revision: Revision = self.first.ask("revision", Map::new(), self.limit).await?;
        let digest = format!("{}/{}", revision.states, revision.pillar);
        let mut known = self.files_digest.lock();
        if **known != digest {
            self.begin_epoch();
            *known = digest.into();
        }
        Ok(revision)
    }

    /// Stands for the state and pillar files as [`Compiler::revision`] last saw them. Empty until it has.
    pub fn files_digest(&self) -> Arc<str> {
        self.files_digest.lock().clone()
    }

    async fn call(&self, op: &'static str, args: impl Serialize) -> Result<rmpv::Value, Error> {
        /// Goes back to the idle workers even if the call is cancelled.
        struct Borrowed<'a>(Arc<Link>, &'a mpsc::UnboundedSender<Arc<Link>>);
        impl Drop for Borrowed<'_> {
            fn drop(&mut self) {
                let _ = self.1.send(self.0.clone());
            }
        }
        let worker = Borrowed(self.idle.lock().await.recv().await.expect("a sender is held"), &self.returned);
        match worker.0.call(op, &args, self.limit).await {
            // Compiling changes nothing, so a call that its worker's restart cut off is safe to repeat.
            Err(Error::Restarted(_)) => worker.0.call(op, &args, self.limit).await,
            answer => answer,
        }
    }

    async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        op: &'static str,
        args: impl Serialize,
    ) -> Result<T, Error> {
        read(self.call(op, args).await?)
    }
}

fn read<T: serde::de::DeserializeOwned>(answer: rmpv::Value) -> Result<T, Error> {
    serde_json::from_value(to_json(answer)).map_err(|error| Error::Reply("compiler", error.to_string()))
}

fn pillar_of(answer: &mut rmpv::Value) -> Result<Arc<Pillar>, Error> {
    let missing = || Error::Reply("compiler", "it has no pillar".into());
    Ok(Pillar::from_blob(take(answer, "pillar").as_slice().ok_or_else(missing)?))
}

/// The right to make calls, one after another.
pub struct Turn<'a> {
    compiler: &'a Compiler,
    _permit: SemaphorePermit<'a>,
}

impl Turn<'_> {
    fn args<'a, T>(&self, object: Subject<'a>, pillar: Option<&'a Pillar>, rest: T) -> Args<'a, T> {
        Args { object, epoch: self.compiler.epoch.load(Ordering::Relaxed), pillar, rest }
    }

    /// The pillar, with the errors of any part that did not render.
    pub async fn pillar(
        &self,
        object: Subject<'_>,
        request: &Request,
    ) -> Result<(Arc<Pillar>, Vec<String>), Error> {
        let mut answer = self.compiler.call("pillar", self.args(object, None, request)).await?;
        let errors = to_json(take(&mut answer, "errors"));
        let errors = errors.as_array().into_iter().flatten().map(super::data::python_str).collect();
        Ok((pillar_of(&mut answer)?, errors))
    }

    pub async fn compile(
        &self,
        object: Subject<'_>,
        pillar: &Pillar,
        request: &Request,
    ) -> Result<Compiled, Error> {
        self.compiler.ask("compile", self.args(object, Some(pillar), request)).await
    }

    pub async fn single(
        &self,
        object: Subject<'_>,
        fun: &str,
        name: &Value,
        kwargs: &Map<String, Value>,
    ) -> Result<Compiled, Error> {
        self.compiler
            .ask("single", self.args(object, None, json!({"fun": fun, "name": name, "kwargs": kwargs})))
            .await
    }

    pub async fn config_get(
        &self,
        object: Subject<'_>,
        pillar: &Pillar,
        kwargs: Value,
    ) -> Result<Value, Error> {
        self.compiler
            .ask("config_get", self.args(object, Some(pillar), json!({"args": [], "kwargs": kwargs})))
            .await
    }

    /// Finds or writes out the files of a plan, which stay until [`Turn::discard_plan`].
    pub async fn prepare_plan<T: serde::de::DeserializeOwned>(
        &self,
        sources: impl Serialize,
    ) -> Result<T, Error> {
        self.compiler.ask("plan_prepare", sources).await
    }

    pub async fn compare(&self, candidate: &Value, objects: &[Planned<'_>]) -> Result<Compared, Error> {
        #[derive(Serialize)]
        struct Comparison<'a> {
            candidate: &'a Value,
            objects: &'a [Planned<'a>],
        }
        let mut answer = self.compiler.call("plan_compare", Comparison { candidate, objects }).await?;
        let sides = Vec::<rmpv::Value>::try_from(take(&mut answer, "sides")).unwrap_or_default();
        let sides = sides.into_iter().map(|mut side| Ok((pillar_of(&mut side)?, read(side)?)));
        Ok(Compared {
            objects: read(take(&mut answer, "objects"))?,
            sides: sides.collect::<Result<_, Error>>()?,
        })
    }

    pub async fn discard_plan(&self, candidate: &Value) -> Result<(), Error> {
        self.compiler.call("plan_discard", json!({"candidate": candidate})).await.map(drop)
    }

    pub async fn grains(&self, object: Subject<'_>) -> Result<Vec<Provided>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            providers: Vec<Provided>,
        }
        Ok(self.compiler.ask::<Answer>("grains", self.args(object, None, Map::new())).await?.providers)
    }
}
