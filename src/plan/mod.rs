//! What would change if other state and pillar files were the master's.
//!
//! Each object that the edit reaches has its highstate rehearsed twice on the watched settings, from today's
//! files and from the candidate's. The plan is what only the second rehearsal does. Nothing is written or fired,
//! and no verdict or watched value is touched.

mod compare;
mod found;
pub mod model;
mod progress;
mod readings;
mod rehearsal;

use std::sync::Arc;

use anyhow::ensure;
use futures::StreamExt;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::compare::Side;
pub use self::model::Plan;
use self::model::{File, Replaced, Row, Tree, Unknown};
use self::progress::Meter;
pub use self::progress::{Progress, progress};
use crate::inventory::Object;
use crate::jobs::Services;
use crate::kind::Kind;
use crate::lowstate::Question;
use crate::salt::compiler::{Lane, Planned};

/// The objects that go to a compiler in one call.
const BATCH: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Folders on the master, as absolute paths.
    pub states: Option<String>,
    pub pillar: Option<String>,
    pub git: Option<String>,
    /// The environments whose sources the candidate stands for.
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// A name under which [`progress`] finds this plan.
    pub name: Option<String>,
}

#[derive(Deserialize)]
struct Prepared {
    /// For the compilers alone to read.
    candidate: Value,
    replaced: Vec<Replaced>,
    files: Vec<File>,
}

/// Has the compilers remove what they wrote out, however the plan ends.
struct Candidate {
    services: Arc<Services>,
    files: Value,
}

impl Drop for Candidate {
    fn drop(&mut self) {
        let (compiler, files) = (self.services.compiler.clone(), self.files.take());
        tokio::spawn(async move { compiler.turn(Lane::Job).await.discard_plan(&files).await });
    }
}

pub async fn plan(services: &Arc<Services>, request: Request) -> anyhow::Result<Plan> {
    let given = [&request.states, &request.pillar, &request.git];
    ensure!(
        given.into_iter().flatten().all(|text| !text.trim().is_empty()),
        "a folder or a ref is empty; if it comes from a variable, check that the variable is set"
    );
    ensure!(
        (request.states.is_some() || request.pillar.is_some()) != request.git.is_some(),
        "give folders with `states`, `pillar` or both, or else a ref with `git`"
    );
    let Prepared { candidate, replaced, files } =
        services.compiler.turn(Lane::Job).await.prepare_plan(&request).await?;
    let candidate = Arc::new(Candidate { services: services.clone(), files: candidate });
    let objects = services.inventory.objects();
    let mut plan = Plan { replaced, files, objects: objects.len(), ..Plan::default() };
    if !plan.files.is_empty() {
        add_objects(&candidate, &objects, request.name, &mut plan).await?;
        add_unplanned(services, &objects, &mut plan);
        add_minions(services, &mut plan).await;
    }
    plan.sort();
    Ok(plan)
}

async fn add_objects(
    candidate: &Arc<Candidate>,
    objects: &[Arc<Object>],
    name: Option<String>,
    plan: &mut Plan,
) -> anyhow::Result<()> {
    let meter = Meter::start(name, objects.len());
    let batches: Vec<_> = objects.chunks(BATCH).map(<[_]>::to_vec).collect();
    let start = |batch: Vec<_>| tokio::spawn(plan_batch(candidate.clone(), batch));
    // More than there are compilers, so that they work while the last answers are judged.
    let mut parts =
        futures::stream::iter(batches).map(start).buffer_unordered(candidate.services.master.compilers * 2);
    while let Some(part) = parts.next().await {
        let part = part??;
        meter.advance(part.objects);
        plan.absorb(part);
    }
    Ok(())
}

async fn plan_batch(candidate: Arc<Candidate>, batch: Vec<Arc<Object>>) -> anyhow::Result<Plan> {
    let services = &*candidate.services;
    let mut plan = Plan { objects: batch.len(), ..Plan::default() };
    let mut waiting = Vec::new();
    for object in batch {
        match object.failed_providers().into_iter().next() {
            Some(reason) => plan.unknown.push(Row::new(&object, Unknown { reason })),
            None => waiting.push((object.identity(), object)),
        }
    }
    while !waiting.is_empty() {
        let planned = waiting.iter().map(|(identity, object)| Planned {
            object: identity.subject(),
            // One whose states do not compile may have no pillar yet.
            pillar: services.monitor.desired(object).map(|_| &*identity.pillar),
        });
        let planned: Vec<_> = planned.collect();
        let compared = services.compiler.turn(Lane::Job).await.compare(&candidate.files, &planned).await?;
        let sides: Vec<_> = compared.sides.into_iter().map(|side| Side::new(services, side)).collect();
        let answered: Vec<_> = waiting.drain(..compared.objects.len()).zip(compared.objects).collect();
        let reached = answered.iter().filter_map(|((_, object), places)| {
            places.map(|[today, planned]| compare::object(services, object, &sides[today], &sides[planned]))
        });
        let reached: Vec<_> = reached.collect();
        join_all(reached).await.into_iter().for_each(|part| plan.absorb(part));
    }
    Ok(plan)
}

/// What the edit may change, and no render can show.
fn add_unplanned(services: &Services, objects: &[Arc<Object>], plan: &mut Plan) {
    let is_listed = |name: &str| objects.iter().any(|object| object.vcenter.name == name);
    for vcenter in services.inventory.vcenters.iter().filter(|it| !it.is_current() && !is_listed(&it.name)) {
        let reason = "it has not been read, so its objects are not known; see `halosphere status`".into();
        plan.unknown.push(Row { id: vcenter.name.clone(), kind: Kind::VCenter, what: Unknown { reason } });
    }
    let is_provider = |file: &&File| file.kind == Tree::States && file.path.starts_with("_grains_vsphere/");
    if let Some(file) = plan.files.iter().find(is_provider) {
        let reason = format!("{} differs, and a plan uses today's grains providers", file.path);
        plan.unknown
            .extend(objects.iter().map(|object| Row::new(object, Unknown { reason: reason.clone() })));
    }
}

async fn add_minions(services: &Services, plan: &mut Plan) {
    let minions = services.inventory.accepted().borrow().minions.clone();
    if minions.is_empty() {
        return;
    }
    let files = Some(plan.files.iter().map(|file| file.on_master.clone()).collect());
    let found = match services.index.find(Question { files, ..Question::default() }, &services.master).await {
        Ok(found) => found,
        Err(error) => {
            plan.unvouched = minions.into_iter().map(|id| (id, format!("{error:#}"))).collect();
            return;
        }
    };
    plan.minions = found.ids.iter().map(|id| id.to_string()).filter(|id| minions.contains(id)).collect();
    let unvouched = found.unvouched.into_iter().map(|(id, reason)| (id.to_string(), reason));
    plan.unvouched = unvouched.filter(|(id, _)| minions.contains(id)).collect();
    let unplaced =
        found.unplaced.iter().map(|path| format!("the index cannot tell which minions use {path}"));
    plan.notes = found.notes.into_iter().chain(unplaced).collect();
}
