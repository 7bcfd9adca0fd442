//! Takes up the writes that an earlier run sent and did not see to their end.

use std::sync::Arc;

use super::Executor;
use super::record::Record;
use crate::inventory::{Health, Object};

impl Executor {
    /// Each object's queue is taken before any job can get it, so nothing is written on top of a task that still runs.
    pub(super) fn resume(self: &Arc<Self>, unended: Vec<Record>) {
        for record in unended {
            let Some(object) = record.serial.and_then(|serial| self.inventory.find_serial(serial)) else {
                self.store.write(vec![record.save(true)]);
                continue;
            };
            let turn = record.task.as_ref().and_then(|_| object.queue.clone().try_lock_owned().ok());
            let expected = self.authors.expect(object.serial, &record.author, &record.changes());
            let executor = self.clone();
            tokio::spawn(async move {
                let _held = (turn, expected);
                executor.see_through(&object, record).await;
            });
        }
    }

    /// A vCenter that is down frees the queue, so that jobs fail and do not hang.
    async fn see_through(&self, object: &Arc<Object>, record: Record) {
        let mut health = object.vcenter.health.subscribe();
        let _ = health.wait_for(|health| matches!(health, Health::Up | Health::Down(_))).await;
        let Ok(handle) = object.handle() else { return };
        if let Some(task) = &record.task
            && let Err(error) = handle.client.follow(task).await
        {
            tracing::warn!(
                "a task of job {} on {}, begun before the restart: {error}",
                record.author.jid,
                record.id
            );
        }
        self.store.write(vec![record.save(true)]);
    }
}
