//! Calls to the compilers: pillar, the top file, SLS and the user's grains.

mod files;
mod low;
mod question;
mod recipe;
mod renderer;
mod sharing;
mod table;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit, mpsc};

pub use self::low::{Low, PackedChunk};
pub use self::renderer::Renderer;
pub use self::sharing::Renders;
use super::bus::to_json;
use super::link::{Error, Link};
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

#[derive(Clone, Default)]
pub struct Compiled {
    /// For [`Show::Low`].
    pub low: Arc<Low>,
    /// For the others.
    pub value: Value,
    pub errors: Vec<Value>,
    /// All that it read was recorded, so the same files and object give the same again.
    pub is_recorded: bool,
    /// Of a plan's compile that was not: it read a file that differs from today's.
    pub is_touched: bool,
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

pub struct Compiler {
    idle: Mutex<mpsc::UnboundedReceiver<Arc<Link>>>,
    returned: mpsc::UnboundedSender<Arc<Link>>,
    lanes: [Semaphore; 3],
    epoch: AtomicU64,
    /// Asked for every revision, so that answers come in order.
    first: Arc<Link>,
    files_digest: parking_lot::Mutex<Arc<str>>,
    limit: Duration,
    renders: Renders,
    /// How often a compiler has rendered a pillar, one SLS, or all of an object's.
    pub rendered: AtomicU64,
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
            renders: Renders::default(),
            rendered: AtomicU64::default(),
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
        Turn { renderer: Renderer { compiler: self, renders: &self.renders }, _permit }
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

/// The right to make calls, one after another.
pub struct Turn<'a> {
    renderer: Renderer<'a>,
    _permit: SemaphorePermit<'a>,
}

impl<'a> std::ops::Deref for Turn<'a> {
    type Target = Renderer<'a>;

    fn deref(&self) -> &Self::Target {
        &self.renderer
    }
}

impl Turn<'_> {
    /// Renders from the files of a plan.
    pub fn planning<'a>(&'a self, renders: &'a Renders) -> Renderer<'a> {
        Renderer { compiler: self.compiler, renders }
    }

    pub async fn config_get(
        &self,
        object: Subject<'_>,
        pillar: &Pillar,
        kwargs: Value,
    ) -> Result<Value, Error> {
        let args = self.args(object, Some(pillar), json!({"args": [], "kwargs": kwargs}));
        self.compiler.ask("config_get", args).await
    }

    /// Finds or writes out the files of a plan, which stay until [`Turn::discard_plan`].
    pub async fn prepare_plan<T: serde::de::DeserializeOwned>(
        &self,
        sources: impl Serialize,
    ) -> Result<T, Error> {
        self.compiler.ask("plan_prepare", sources).await
    }

    pub async fn discard_plan(&self, renders: &Renders) -> Result<(), Error> {
        self.compiler.call("plan_discard", json!({"candidate": renders.candidate})).await.map(drop)
    }

    pub async fn grains(&self, object: Subject<'_>) -> Result<Vec<Provided>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            providers: Vec<Provided>,
        }
        Ok(self.compiler.ask::<Answer>("grains", self.args(object, None, Map::new())).await?.providers)
    }
}
