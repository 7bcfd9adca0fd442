//! A call that leaves a task: its start, the time that it takes, its effect, and the traces of that.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Service;
use crate::events;
use crate::methods::{Call, Handler, NO_TASK, rollback};
use crate::model::{Fault, Outcome, Ref, Value};
use crate::sessions::Account;

/// A task outlasts the call that starts it, so a client that does not wait for it is found out.
const TASK_TIME: Duration = Duration::from_millis(5);

/// How slow calls and writes are.
#[derive(Default)]
pub struct Pace {
    times: HashMap<String, Duration>,
    /// Added to every request.
    pub latency: Duration,
    /// How long properties lag behind a write.
    pub lag: Duration,
    /// Sending ends every running task at once.
    pub finish: watch::Sender<()>,
}

impl Pace {
    pub fn set_time(&mut self, method: &str, time: Duration) -> Result<(), crate::Error> {
        if !matches!(crate::methods::find(method), Some((_, Some(_)))) {
            return Err(crate::Error::NoTask(method.into()));
        }
        self.times.insert(method.into(), time);
        Ok(())
    }
}

pub struct Job {
    pub method: &'static str,
    pub call: Call,
    pub by: Account,
    pub task: Option<Ref>,
    pub started: DateTime<Utc>,
    handler: Handler,
    time: Duration,
    finish: watch::Receiver<()>,
}

impl Job {
    /// The object that it changes.
    pub fn entity(&self) -> &Ref {
        self.call.arg("entity").reference().unwrap_or(&self.call.this)
    }

    fn returns_task(&self) -> bool {
        self.method.ends_with("_Task")
    }

    /// The reply to the call. The work goes on even if the client has gone.
    pub async fn answer(mut self, service: Arc<Mutex<Service>>) -> Outcome {
        if self.time.is_zero() {
            return self.complete(service);
        }
        let task = self.returns_task().then(|| Value::from(self.task.as_ref()));
        let work = tokio::spawn(async move {
            let _ = tokio::time::timeout(self.time, self.finish.changed()).await;
            self.complete(service)
        });
        match task {
            Some(task) => Ok(task),
            None => {
                work.await.unwrap_or_else(|error| Err(Fault::plain("RequestCanceled", error.to_string())))
            }
        }
    }

    fn complete(&self, service: Arc<Mutex<Service>>) -> Outcome {
        let (outcome, lag) = service.lock().run(self);
        if let Some((number, time)) = lag {
            tokio::spawn(async move {
                tokio::time::sleep(time).await;
                let mut service = service.lock();
                service.world.end_lags(|other| other == number);
                service.publish();
            });
        }
        outcome
    }
}

/// A refresh leaves a task, and is no write.
pub(super) fn writes(method: &str) -> bool {
    !method.starts_with("Refresh")
}

impl Service {
    pub(super) fn begin(
        &mut self,
        method: &'static str,
        id: &str,
        handler: Handler,
        call: Call,
        by: Account,
    ) -> Job {
        let entity = call.arg("entity").reference().unwrap_or(&call.this);
        let task = (id != NO_TASK).then(|| self.tasks.begin(&mut self.world, id, entity, by));
        let least = if method.ends_with("_Task") { TASK_TIME } else { Duration::ZERO };
        let time = self.pace.times.get(method).copied().unwrap_or_default().max(least);
        Job {
            method,
            call,
            by,
            task,
            started: Utc::now(),
            handler,
            time,
            finish: self.pace.finish.subscribe(),
        }
    }

    /// Does a job's work. Returns its outcome, and the number and length of any lag that it begins.
    fn run(&mut self, job: &Job) -> (Outcome, Option<(u64, Duration)>) {
        let world = &mut self.world;
        let before = world.properties(job.entity()).clone();
        let outcome = world.resolve(&job.call.this).and_then(|_| (job.handler)(world, &job.call));
        let outcome =
            outcome.and_then(|result| rollback::check(world, job.entity(), &before).map(|()| result));
        if let Some(task) = &job.task {
            self.tasks.finish(world, task, &outcome);
        }
        let mut lag = None;
        if writes(job.method) {
            self.writes.record(job, &before, world.properties(job.entity()), &outcome);
            let events = outcome.as_ref().map(|result| events::of(world, job, &before, result));
            for (entity, event) in events.unwrap_or_default() {
                self.events.post(world, &entity, event);
            }
            if !self.pace.lag.is_zero() {
                lag = world.begin_lag(job.entity(), before).map(|number| (number, self.pace.lag));
            }
        }
        self.publish();
        (outcome, lag)
    }
}
