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
mod sides;

use std::sync::Arc;

use anyhow::ensure;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::model::Plan;
use self::model::{File, Replaced, Row, Tree, Unknown};
use self::progress::Meter;
pub use self::progress::{Progress, progress};
use crate::inventory::Object;
use crate::jobs::Services;
use crate::kind::Kind;
use crate::lowstate::Question;
use crate::salt::compiler::{Lane, Renders};

/// More than there are compilers, since a rehearsal may wait for vSphere.
const AT_ONCE: usize = 32;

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
    renders: Arc<Renders>,
    /// Some file of pillar differs from today's.
    has_pillar: bool,
}

impl Drop for Candidate {
    fn drop(&mut self) {
        let (compiler, renders) = (self.services.compiler.clone(), self.renders.clone());
        tokio::spawn(async move { compiler.turn(Lane::Job).await.discard_plan(&renders).await });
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
    services.compiler.begin_epoch();
    let has_pillar = files.iter().any(|file| file.kind == Tree::Pillar);
    let renders = Arc::new(Renders::of_plan(candidate));
    let candidate = Arc::new(Candidate { services: services.clone(), renders, has_pillar });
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
    let start = |object| tokio::spawn(plan_object(candidate.clone(), object));
    let mut parts = futures::stream::iter(objects.to_vec()).map(start).buffer_unordered(AT_ONCE);
    while let Some(part) = parts.next().await {
        meter.advance(1);
        plan.absorb(part??);
    }
    Ok(())
}

async fn plan_object(candidate: Arc<Candidate>, object: Arc<Object>) -> anyhow::Result<Plan> {
    if let Some(reason) = object.failed_providers().into_iter().next() {
        return Ok(Plan { unknown: vec![Row::new(&object, Unknown { reason })], ..Plan::default() });
    }
    Ok(match sides::of(&candidate, &object).await? {
        Some([today, planned]) => compare::object(&candidate.services, &object, &today, &planned).await,
        None => Plan::default(),
    })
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
