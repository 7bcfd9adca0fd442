//! Keeps each object's highstate compiled: after edits, after changes to its grains, and for jobs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;

use super::edits::Edits;
use super::{BATCH, Desired, Monitor, Policy};
use crate::inventory::{Object, Prepared};
use crate::lowstate::harvest::{Doubt, Lesson};
use crate::salt::compiler::{Compiled, Lane, Low, Request, Revision, Turn};
use crate::salt::data::python_str;
use crate::salt::freeze::Freeze;
use crate::salt::pillar::Pillar;
use crate::shared::digest;
use crate::{bulk, retry};

/// Salt has no event for an edited file, so the files are looked at this often, and when the kernel tells of an edit.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Pillar is rolled in at most this many steps. The objects of a step share one reading of the files.
const ROLLING_GROUPS: usize = 240;

/// The outcome of a compile, with the pillar that it used.
pub struct Compilation {
    pub compiled: Compiled,
    pub pillar: Arc<Pillar>,
    /// The errors are the pillar's.
    pub pillar_failed: bool,
}

impl Monitor {
    /// Compiles again soon, unless that is already arranged.
    pub(super) fn recompile(self: &Arc<Self>, object: &Arc<Object>, lane: Lane) {
        if std::mem::replace(&mut self.tracked(object).lock().queued[lane as usize], true) {
            return;
        }
        let (monitor, object) = (self.clone(), object.clone());
        bulk::runtime().spawn(async move {
            let turn = monitor.compiler.turn(lane).await;
            // In a wave, verdicts would otherwise pile up in memory faster than they can be stored.
            if lane == Lane::Background && object.serial % BATCH as i64 == 0 {
                let _ = monitor.store.write(Vec::new()).await;
            }
            monitor.tracked(&object).lock().queued[lane as usize] = false;
            if !object.is_removed() {
                // Boxed, since every object's task may be waiting for its turn at once.
                Box::pin(monitor.refresh_in(&object, turn, false)).await;
            }
        });
    }

    /// Compiles grains, pillar and highstate now, registers them, and judges the object by them.
    pub async fn refresh(self: &Arc<Self>, object: &Arc<Object>) -> Compilation {
        // In a task of its own: killing a job must not leave this half done.
        let (monitor, object) = (self.clone(), object.clone());
        let refresh =
            async move { monitor.refresh_in(&object, monitor.compiler.turn(Lane::Job).await, true).await };
        tokio::spawn(refresh).await.expect("refreshing does not panic")
    }

    /// As [`Monitor::refresh`], from the files as they are at this moment.
    pub async fn reread(self: &Arc<Self>, object: &Arc<Object>) -> Compilation {
        self.compiler.begin_epoch();
        self.refresh(object).await
    }

    /// Unless `for_job`, an object for which nothing has changed keeps its verdicts.
    async fn refresh_in(
        self: &Arc<Self>,
        object: &Arc<Object>,
        turn: Turn<'_>,
        for_job: bool,
    ) -> Compilation {
        let _compiling = object.compiling.lock().await;
        let revision = self.compiler.files_digest();
        let prepared = self.inventory.prepare(object, &turn).await;
        let (id, grains) = (prepared.identity.id.clone(), prepared.identity.grains.clone());
        let highstate = Request::default();
        let (compilation, ()) =
            tokio::join!(compile(turn, prepared, &highstate), self.inventory.publish(object));
        let desired = match compilation.compiled.errors.as_slice() {
            [] => self.parse(&compilation.compiled.low),
            [_, errors @ ..] if compilation.pillar_failed => {
                Err(format!("its grains or pillar are not whole: {}", headlines(errors)))
            }
            errors => Err(format!("its states do not compile: {}", headlines(errors))),
        };
        for chunk in desired.iter().flat_map(|desired| &desired.chunks) {
            if chunk.function().starts_with("vmware_vm.extra_config_") {
                self.inventory.note_declared_key(chunk.name());
            }
        }
        // While vCenter loads, so that these come with the rest.
        for family in desired.iter().flat_map(|desired| desired.reads(object.kind)) {
            if family.pushed_path(object.kind).is_some() {
                object.subscribe(family);
            }
        }
        self.index_highstate(object, id, desired.as_deref().ok(), revision);
        let described = rmp_serde::to_vec(&(object.describe(), &grains)).expect("it is plain data");
        let (described, pillar) = (digest([&described[..]]), compilation.pillar.clone());
        let tracked = self.tracked(object);
        let mut tracked = tracked.lock();
        let was = tracked.compiled_as.replace((described, pillar));
        let is_as_judged = tracked.current
            && was.is_some_and(|was| was.0 == described && Arc::ptr_eq(&was.1, &compilation.pillar))
            && matches!((&tracked.desired, &desired), (Some(Ok(was)), Ok(now)) if Arc::ptr_eq(was, now) && !now.looks_below());
        tracked.failures = if desired.is_ok() { 0 } else { tracked.failures + 1 };
        if desired.is_err() && !std::mem::replace(&mut tracked.retrying, true) {
            tokio::spawn(self.clone().retry(object.clone(), tracked.failures));
        }
        tracked.desired = Some(desired.clone());
        // A pillar that is not whole says nothing about waivers, windows or a freeze.
        tracked.is_pillar_known = !compilation.pillar_failed;
        if !compilation.pillar_failed {
            let pillar = &*compilation.pillar.value();
            tracked.freeze = Some(Freeze::of(pillar, &grains).following(
                tracked.freeze.as_ref(),
                pillar,
                crate::store::now(),
            ));
            tracked.policy = Policy::read(pillar).shared();
        }
        for problem in &tracked.policy.problems {
            self.inventory.warn_once(format!("nothing is mended where pillar has this mistake: {problem}"));
        }
        // States that no longer compile still count in a conflict: their absence must not free the other side.
        let now =
            desired.ok().filter(|_| !object.is_removed()).map(|desired| (desired, tracked.policy.clone()));
        let before = now.clone().and_then(|now| self.compiled.write().insert(object.serial, now));
        if for_job || !is_as_judged {
            self.evaluate_locked(object, &mut tracked);
        }
        drop(tracked);
        if let Some((before, now)) = before.zip(now)
            && (!Arc::ptr_eq(&before.0, &now.0) || before.1 != now.1)
        {
            self.review_conflicts(object, before.0.looks_below());
        }
        compilation
    }

    /// Reads a lowstate as states that can be judged.
    pub fn parse(&self, low: &Arc<Low>) -> Result<Arc<Desired>, String> {
        self.highstates.share(low).map_err(|error| error.to_string())
    }

    /// Only targets are indexed, since the index's answers are lists to send jobs to.
    fn index_highstate(&self, object: &Object, id: String, desired: Option<&Desired>, revision: Arc<str>) {
        let id = self.inventory.is_registered(&id).then_some(id);
        let before = std::mem::replace(&mut self.tracked(object).lock().indexed_as, id.clone());
        if let Some(before) = before.filter(|before| !self.inventory.is_registered(before)) {
            self.index.forget(&before);
        }
        match (id, desired) {
            (Some(id), Some(desired)) => {
                self.index.learn_of_highstate(&id, &desired.low, desired.outline(), revision)
            }
            (Some(id), None) => self.index.learn_of_object(&id, Lesson::Doubt(Doubt::Failed), revision),
            (None, _) => {}
        }
    }

    /// A failure can end with no edit, as when an external pillar comes back.
    async fn retry(self: Arc<Self>, object: Arc<Object>, failures: u32) {
        let pause = retry::SLOW.pauses().take(failures as usize).last();
        tokio::time::sleep(pause.unwrap_or_default()).await;
        let tracked = self.tracked(&object);
        tracked.lock().retrying = false;
        if tracked.lock().failures > 0 {
            self.compiler.begin_epoch();
            self.recompile(&object, Lane::Background);
        }
    }

    /// Compiles for a job, with fresh pillar. Before a run that `writes`, drift is brought up to the
    /// same files, or the run's own changes would be judged by the states of a moment ago.
    pub async fn compile(
        self: &Arc<Self>,
        object: &Arc<Object>,
        request: &Request,
        writes: bool,
    ) -> Compilation {
        if writes {
            let highstate = self.refresh(object).await;
            if *request == Request::default() {
                return highstate;
            }
        }
        let turn = self.compiler.turn(Lane::Job).await;
        let prepared = self.pillar_in(object, request, &turn).await;
        compile(turn, prepared, request).await
    }

    /// Fresh pillar, as a request asks for it.
    pub async fn pillar(self: &Arc<Self>, object: &Arc<Object>, request: &Request) -> Prepared {
        self.pillar_in(object, request, &self.compiler.turn(Lane::Job).await).await
    }

    async fn pillar_in(
        self: &Arc<Self>,
        object: &Arc<Object>,
        request: &Request,
        turn: &Turn<'_>,
    ) -> Prepared {
        let mut identity = object.identity();
        if request.saltenv.is_some() || request.pillarenv.is_some() || request.pillar_override.is_some() {
            let (pillar, mut errors) = turn
                .pillar(identity.subject(), request)
                .await
                .unwrap_or_else(|error| (Pillar::empty(), vec![error.to_string()]));
            errors.extend(object.failed_providers());
            identity.pillar = pillar;
            return Prepared { identity, errors };
        }
        let _compiling = object.compiling.lock().await;
        let prepared = self.inventory.prepare(object, turn).await;
        if prepared.identity != identity {
            self.recompile(object, Lane::Background);
        }
        prepared
    }

    pub(super) async fn first_revision(&self) -> Option<Revision> {
        let revision = self.compiler.revision().await;
        let revision = revision
            .inspect_err(|error| tracing::error!("cannot look at the state and pillar files: {error}"))
            .ok()?;
        self.inventory.has_providers.store(!revision.grains.is_empty(), Ordering::Relaxed);
        Some(revision)
    }

    pub(super) async fn follow_files(self: &Arc<Self>, mut known: Option<Revision>, edits: Edits) {
        loop {
            let _ = tokio::time::timeout(LOOK_EVERY, edits.next()).await;
            let Ok(revision) = self.compiler.revision().await else { continue };
            if known.as_ref() != Some(&revision) {
                self.inventory.has_providers.store(!revision.grains.is_empty(), Ordering::Relaxed);
                known = Some(revision);
                self.compiler.begin_epoch();
                self.inventory.objects().iter().for_each(|object| self.recompile(object, Lane::Background));
            }
        }
    }

    /// External pillar changes with no file changing, so each object's is compiled again in turn.
    pub(super) async fn roll_pillar(self: &Arc<Self>) {
        loop {
            let objects = self.inventory.objects();
            let groups = objects.chunks(objects.len().div_ceil(ROLLING_GROUPS).max(1));
            let gap = self.inventory.config.pillar_interval / groups.len().max(1) as u32;
            if objects.is_empty() {
                tokio::time::sleep(gap.min(LOOK_EVERY * 5)).await;
            }
            for group in groups {
                tokio::time::sleep(gap).await;
                self.compiler.begin_epoch();
                group.iter().for_each(|object| self.recompile(object, Lane::Background));
            }
        }
    }
}

async fn compile(turn: Turn<'_>, prepared: Prepared, request: &Request) -> Compilation {
    let Prepared { identity, errors } = prepared;
    let failed = |errors: Vec<String>| Compiled {
        errors: errors.into_iter().map(Into::into).collect(),
        ..Compiled::default()
    };
    let pillar_failed = !errors.is_empty();
    let compiled = match pillar_failed {
        true => failed(
            ["Pillar failed to render with the following messages:".into()]
                .into_iter()
                .chain(errors)
                .collect(),
        ),
        false => turn
            .compile(identity.subject(), &identity.pillar, request)
            .await
            .unwrap_or_else(|error| failed(vec![error.to_string()])),
    };
    Compilation { compiled, pillar: identity.pillar, pillar_failed }
}

/// The first line of each error. The compiler has taken out whatever could be a secret.
fn headlines(errors: &[Value]) -> String {
    let first_lines =
        errors.iter().map(|error| python_str(error).lines().next().unwrap_or_default().to_owned());
    first_lines.collect::<Vec<_>>().join("; ")
}
