//! The record of who changed what.

use std::collections::VecDeque;

use chrono::Utc;

use super::model::{Outcome, Ref, Value, data};
use super::sessions::Account;
use super::world::World;

/// The length of `recentTask`, as in vCenter.
const RECENT: usize = 200;
/// A task stays readable for longer, so that a slow client still finds its own.
const KEPT: usize = 10_000;

#[derive(Default)]
pub struct Tasks {
    kept: VecDeque<Ref>,
}

impl Tasks {
    /// Records a running task. One that has no entity is shown on the root folder.
    pub fn begin(&mut self, world: &mut World, description: &str, on: &Ref, by: Account) -> Ref {
        let task = world.allocate("Task", if world.is_vcenter() { "task-" } else { "haTask-" });
        let entity =
            if on.is_a("ManagedEntity") { Some(on) } else { world.content("rootFolder").reference() };
        let now = Value::from(Utc::now());
        let info = data!("TaskInfo" {
            key: &*task.id,
            task: &task,
            descriptionId: description.replace("ManagedEntity", on.ty.name),
            entity: entity,
            entityName: entity.map(|entity| world.get(entity, "name")),
            state: "running",
            cancelled: false,
            cancelable: false,
            reason: data!("TaskReasonUser" { userName: by.principal }),
            queueTime: &now,
            startTime: now,
            eventChainId: task.id.rsplit('-').next(),
        });
        world.insert(&task, data!("Task" { info: info }));
        self.kept.push_back(task.clone());
        if self.kept.len() > KEPT
            && let Some(oldest) = self.kept.pop_front()
        {
            world.remove(&oldest);
        }
        if let Some(manager) = world.content("taskManager").reference().cloned() {
            let recent = world.get(&manager, "recentTask").items();
            let recent = recent[recent.len().saturating_sub(RECENT - 1)..].iter().cloned();
            world.set(&manager, "recentTask", Value::list(recent.chain([Value::from(&task)])));
        }
        task
    }
}

pub fn finish(world: &mut World, task: &Ref, outcome: &Outcome) {
    world.set(task, "info.completeTime", Utc::now());
    let (state, path, value) = match outcome {
        Ok(result) => ("success", "info.result", result.clone()),
        Err(fault) => ("error", "info.error", fault.localized()),
    };
    world.set(task, "info.state", state);
    world.set(task, path, value);
}
