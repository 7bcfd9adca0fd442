//! The record of who changed what.

use std::collections::VecDeque;

use chrono::Utc;

use super::model::{Outcome, Ref, Value, data};
use super::sessions::Account;
use super::world::World;

/// The finished tasks that `recentTask` holds, as in vCenter. It holds every running one besides.
const RECENT: usize = 200;
/// A task stays readable for longer, so that a slow client still finds its own.
const KEPT: usize = 10_000;

#[derive(Default)]
pub struct Tasks {
    /// In the order in which they ended.
    finished: VecDeque<Ref>,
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
        let recent = Value::list(world.recent_tasks().items().iter().cloned().chain([Value::from(&task)]));
        set_recent(world, recent, &task);
        task
    }

    pub fn finish(&mut self, world: &mut World, task: &Ref, outcome: &Outcome) {
        let (state, field, value) = match outcome {
            Ok(result) => ("success", "result", result.clone()),
            Err(fault) => ("error", "error", fault.localized()),
        };
        let info =
            world.get(task, "info").with("completeTime", Utc::now()).with("state", state).with(field, value);
        world.set(task, "info", info);
        self.finished.push_back(task.clone());
        if let Some(old) = self.finished.iter().nth_back(RECENT) {
            let recent =
                Value::list(world.recent_tasks().items().iter().filter(|it| it.reference() != Some(old)));
            set_recent(world, recent, old);
        }
        if self.finished.len() > KEPT
            && let Some(oldest) = self.finished.pop_front()
        {
            world.remove(&oldest);
        }
    }
}

/// Sets `recentTask`, which `task` has just entered or left. Its entity has a list that follows from this one.
fn set_recent(world: &mut World, recent: Value, task: &Ref) {
    if let Some(manager) = world.content("taskManager").reference().cloned() {
        world.set(&manager, "recentTask", recent);
    }
    if let Some(entity) = world.link(task, "info.entity").cloned() {
        world.touch(&entity);
    }
}
