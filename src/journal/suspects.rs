//! Decides from tasks or events who made a change. When in doubt it names nobody.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};

use super::entry::Change;
use crate::settings::Family;
use crate::vsphere::Activity;

/// What ended longer than this before a change arrived does not explain it.
pub(super) const RECENT: TimeDelta = TimeDelta::seconds(15);
/// One task can bring several updates, and one look can find the tasks of several changes, over this long.
const SAME_BURST: TimeDelta = TimeDelta::milliseconds(500);
/// vCenter may post an event this much later than it shows the change.
const EVENT_LAG: TimeDelta = TimeDelta::milliseconds(500);

/// The events that tell of a write to each family.
const EVENTS: &[(&str, &[&str])] = &[
    ("extra_config", &["VmReconfiguredEvent"]),
    ("power", &["VmPoweredOnEvent", "VmPoweredOffEvent", "VmSuspendedEvent"]),
    ("drs", &["ClusterReconfiguredEvent"]),
    ("ha", &["ClusterReconfiguredEvent"]),
    ("portgroups", &["DVPortgroupReconfiguredEvent"]),
    ("attributes", &["CustomFieldValueChangedEvent"]),
    ("maintenance", &["EnteredMaintenanceModeEvent", "ExitMaintenanceModeEvent"]),
    ("firewall", &["esx.audit.net.firewall.config.changed"]),
];

pub(super) fn events_of(family: &Family) -> &'static [&'static str] {
    EVENTS.iter().find(|(name, _)| *name == family.name()).map_or(&[], |(_, events)| events)
}

/// A change that is not ours.
pub(super) struct Question<'a> {
    pub family: &'a Family,
    /// The moids on which it may have been made.
    pub entities: Vec<&'a str>,
    /// By the server's clock.
    pub arrived: DateTime<Utc>,
    /// What the server calls our account.
    pub account: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Answer {
    User(String),
    Doubt,
    /// Nothing that could have made it was found.
    NoTrace,
}

impl Answer {
    /// It is about those changes of a reading that can be traced.
    pub fn author_of(&self, change: &Change) -> Option<&str> {
        match self {
            Answer::User(user) if change.is_traceable => Some(user),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Suspects {
    /// Tasks, events and their chains, each with the arrival of the first change that it was taken for.
    spent: HashMap<String, DateTime<Utc>>,
}

impl Suspects {
    pub fn by_tasks(&mut self, question: &Question, tasks: &[Activity]) -> Answer {
        let words = question.family.resource().map_or(&[][..], |resource| resource.tasks);
        let writes = |task: &&Activity| {
            words.iter().any(|word| task.what.contains(word)) && !task.what.contains("refresh")
        };
        self.decide(question, tasks.iter().filter(writes))
    }

    pub fn by_events(&mut self, question: &Question, events: &[Activity]) -> Answer {
        let writes = |event: &&Activity| {
            events_of(question.family).contains(&event.what.as_str())
                && event.ended <= Some(question.arrived + EVENT_LAG)
        };
        self.decide(question, events.iter().filter(writes))
    }

    /// Forgets what is too old to be taken for a change that arrives from `now` on.
    pub fn tidy(&mut self, now: DateTime<Utc>) {
        self.spent.retain(|_, at| now - *at < RECENT * 4);
    }

    fn decide<'a>(&mut self, question: &Question, writes: impl Iterator<Item = &'a Activity>) -> Answer {
        let fits = |it: &&Activity| {
            question.entities.contains(&it.entity.as_str())
                && it.ended.is_none_or(|ended| question.arrived - ended < RECENT)
                && !it.user.as_ref().is_some_and(|user| user.eq_ignore_ascii_case(question.account))
        };
        let mark = |it: &Activity| it.chain.as_ref().map_or(it.id.clone(), |chain| format!("chain {chain}"));
        let (mut suspects, mut spent): (Vec<_>, Vec<_>) =
            writes.filter(fits).partition(|it| !self.spent.contains_key(&mark(it)));
        // What still runs may do more. What has ended is taken again only for want of anything new.
        let nothing_new = suspects.is_empty();
        spent.retain(|it| {
            it.ended.is_none() || (nothing_new && question.arrived - self.spent[&mark(it)] < SAME_BURST)
        });
        suspects.append(&mut spent);
        for suspect in &suspects {
            self.spent.entry(mark(suspect)).or_insert(question.arrived);
        }
        // A failed task may have changed a part, so it can cast doubt; it cannot take the blame alone.
        match suspects.iter().find(|it| !it.failed).and_then(|it| it.user.as_ref()) {
            Some(user) if suspects.iter().all(|it| it.user.as_ref() == Some(user)) => {
                Answer::User(user.clone())
            }
            _ if suspects.is_empty() => Answer::NoTrace,
            _ => Answer::Doubt,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static FIREWALL: &Family = &crate::resources::firewall::FIREWALL.family();

    fn at(second: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(second, 0).unwrap()
    }

    fn change(second: i64) -> Question<'static> {
        Question { family: FIREWALL, entities: vec!["host-1"], arrived: at(second), account: "Engine" }
    }

    fn done(chain: u32, what: &str, user: &str, second: i64) -> Activity {
        Activity {
            id: format!("{what}-{chain}"),
            chain: Some(chain.to_string()),
            entity: "host-1".into(),
            what: what.into(),
            user: (!user.is_empty()).then(|| user.into()),
            ended: Some(at(second)),
            failed: false,
        }
    }

    const WRITE: &str = "host.firewallsystem.enableruleset";
    const EVENT: &str = "esx.audit.net.firewall.config.changed";

    #[test]
    fn our_own_tasks_and_refreshes_neither_explain_nor_cast_doubt() {
        let mut tasks =
            vec![done(1, WRITE, "ENGINE", 100), done(2, "host.firewallsystem.refresh", "bob", 100)];
        assert_eq!(Suspects::default().by_tasks(&change(100), &tasks), Answer::NoTrace);
        tasks.push(done(3, WRITE, "ann", 100));
        assert_eq!(Suspects::default().by_tasks(&change(100), &tasks), Answer::User("ann".into()));
        assert_eq!(Suspects::default().by_tasks(&change(116), &tasks), Answer::NoTrace);
        tasks.push(Activity { failed: true, ..done(4, WRITE, "bob", 100) });
        assert_eq!(Suspects::default().by_tasks(&change(100), &tasks), Answer::Doubt);
    }

    #[test]
    fn a_task_and_its_event_explain_one_burst() {
        let (mut suspects, tasks) =
            (Suspects::default(), [done(1, WRITE, "ann", 100), done(2, WRITE, "bob", 104)]);
        for _ in 0..2 {
            assert_eq!(suspects.by_tasks(&change(100), &tasks[..1]), Answer::User("ann".into()));
        }
        assert_eq!(suspects.by_tasks(&change(102), &tasks[..1]), Answer::NoTrace);
        assert_eq!(suspects.by_events(&change(102), &[done(1, EVENT, "ann", 100)]), Answer::NoTrace);
        assert_eq!(suspects.by_tasks(&change(104), &tasks), Answer::User("bob".into()));
    }

    #[test]
    fn an_event_without_a_user_casts_doubt_and_a_later_one_counts_for_nothing() {
        let events = [done(1, EVENT, "ann", 100), done(2, EVENT, "", 102)];
        assert_eq!(Suspects::default().by_events(&change(100), &events), Answer::User("ann".into()));
        assert_eq!(Suspects::default().by_events(&change(102), &events), Answer::Doubt);
    }
}
