//! Asks vCenter's recent tasks who made a change. When in doubt it names nobody.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, FixedOffset, TimeDelta};

use crate::settings::Family;
use crate::vsphere::{Client, Element, Error, MoRef, ReadMethod, Selection};

/// A task that ended longer ago than this explains no change that has just arrived.
const RECENT: TimeDelta = TimeDelta::seconds(15);

struct Task {
    entity: String,
    /// Its `descriptionId`, in lower case.
    what: String,
    user: Option<String>,
    /// `None` while it runs.
    ended: Option<DateTime<FixedOffset>>,
    failed: bool,
}

#[derive(Default)]
pub(super) struct Tasks {
    known: HashMap<String, Task>,
    /// Tasks that have explained an earlier burst, and those that explain the present one.
    spent: HashSet<String>,
    spending: Vec<String>,
    /// By vCenter's clock. `None` if the last look failed.
    now: Option<DateTime<FixedOffset>>,
}

impl Tasks {
    pub async fn refresh(&mut self, client: &Client) -> Result<(), Error> {
        self.now = None;
        self.spent.extend(self.spending.drain(..));
        let manager = client.session().await?.content.manager("taskManager")?;
        const CLOCK: ReadMethod = ReadMethod::new("CurrentTime");
        let server = MoRef::new("ServiceInstance", "ServiceInstance");
        let (recent, now) =
            tokio::try_join!(client.properties(&manager, &["recentTask"]), client.query(CLOCK, &server, []))?;
        let recent: Vec<_> = recent
            .get("recentTask")?
            .iter()
            .flat_map(|all| &all.children)
            .filter_map(Element::reference)
            .collect();
        let ids: HashSet<_> = recent.iter().map(|task| &task.id).collect();
        self.known.retain(|id, task| ids.contains(id) && task.ended.is_some());
        self.spent.retain(|id| ids.contains(id));
        let unread: Vec<_> = recent.iter().filter(|task| !self.known.contains_key(&task.id)).collect();
        if !unread.is_empty() {
            let selection =
                unread.into_iter().fold(Selection::default().properties("Task", ["info"]), Selection::object);
            for task in client.retrieve(&selection).await? {
                let Some(info) = task.values.get("info") else { continue };
                let text = |path| info.text_at(path).unwrap_or_default();
                let known = Task {
                    entity: text("entity").into(),
                    what: text("descriptionId").to_lowercase(),
                    user: info.text_at("reason.userName").map(Into::into),
                    ended: text("completeTime").parse().ok(),
                    failed: text("state") == "error",
                };
                self.known.insert(task.object.id, known);
            }
        }
        self.now = now.text_at("returnval").and_then(|now| now.parse().ok());
        Ok(())
    }

    /// The one user whose recent tasks on `entities` could have changed this family.
    pub fn user(&mut self, entities: &[&str], family: &Family) -> Option<String> {
        let now = self.now?;
        let fits = |(id, task): &(&String, &Task)| {
            entities.contains(&task.entity.as_str())
                && family
                    .resource()
                    .iter()
                    .flat_map(|resource| resource.tasks)
                    .any(|word| task.what.contains(word))
                && !task.what.contains("refresh")
                && task.ended.is_none_or(|ended| now - ended < RECENT)
                && !self.spent.contains(*id)
        };
        let (ids, tasks): (Vec<_>, Vec<_>) = self.known.iter().filter(fits).unzip();
        self.spending.extend(
            ids.into_iter().zip(&tasks).filter(|(_, task)| task.ended.is_some()).map(|(id, _)| id.clone()),
        );
        // A failed task may have changed a part, so it can cast doubt; it cannot take the blame alone.
        let user = tasks.iter().find(|task| !task.failed)?.user.clone();
        user.filter(|user| tasks.iter().all(|task| task.user.as_ref() == Some(user)))
    }
}
