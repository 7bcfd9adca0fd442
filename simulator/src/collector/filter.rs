//! One filter: what its client has been told, and what it has yet to be.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexSet;

use super::missing;
use super::spec::{Spec, Walk};
use crate::model::{Outcome, Ref, Value, data};
use crate::world::World;

pub struct Filter {
    spec: Spec,
    walk: Walk,
    /// The last value reported for each path. Values are shared with the world, not copied.
    reported: HashMap<Ref, Vec<Outcome>>,
    queue: VecDeque<Ref>,
    queued: HashSet<Ref>,
}

impl Filter {
    pub fn new(world: &World, spec: Spec) -> Self {
        let (walk, reported, queue, queued) = Default::default();
        let mut filter = Self { spec, walk, reported, queue, queued };
        filter.restart(world);
        filter
    }

    /// Forgets what was reported, so that every object enters again.
    pub fn restart(&mut self, world: &World) {
        self.reported.clear();
        self.walk = self.spec.walk(world);
        self.queue = self.spec.objects(world).into_iter().collect();
        self.queued = self.queue.iter().cloned().collect();
    }

    /// The only objects whose changes concern it. `None` if it has a view, which any object may enter.
    pub fn interests(&self) -> Option<impl Iterator<Item = &Ref>> {
        self.spec.views().is_empty().then(|| self.walk.selected.iter().chain(&self.walk.followed))
    }

    /// Queues those of the changed objects that concern this filter. Returns whether its interests changed.
    pub fn notice(&mut self, world: &World, changed: &IndexSet<Ref>) -> bool {
        let mut affected = Vec::new();
        let walks_again = changed.iter().any(|object| self.walk.followed.contains(object));
        if walks_again {
            let old = std::mem::replace(&mut self.walk, self.spec.walk(world));
            affected.extend(old.selected.symmetric_difference(&self.walk.selected).cloned());
        }
        let is_gone = |view: &Ref| !world.link(view, "container").is_some_and(|it| world.contains(it));
        if self.spec.views().iter().any(|view| changed.contains(view) && is_gone(view)) {
            affected.extend(self.reported.keys().cloned());
        }
        for object in changed.iter().chain(&affected) {
            let concerns = self.reported.contains_key(object) || self.selects(world, object);
            if concerns && self.queued.insert(object.clone()) {
                self.queue.push_back(object.clone());
            }
        }
        walks_again
    }

    fn selects(&self, world: &World, object: &Ref) -> bool {
        self.spec.covers(object)
            && world.contains(object)
            && (self.walk.selected.contains(object)
                || self.spec.views().iter().any(|view| world.view_holds(view, object)))
    }

    /// Whether there is anything to report. Objects that turn out unchanged leave the queue, so a
    /// page marked `truncated` is always followed by one that is not empty.
    pub fn has_news(&mut self, world: &World) -> bool {
        while let Some(object) = self.queue.front() {
            let unchanged = match (self.reported.get(object), self.selects(world, object)) {
                (Some(old), true) => *old == self.values(world, object, Some(old)),
                (old, selected) => old.is_none() && !selected,
            };
            if !unchanged {
                return true;
            }
            self.pop();
        }
        false
    }

    /// The next `ObjectUpdate`.
    pub fn next(&mut self, world: &World) -> Option<Value> {
        let object = self.has_news(world).then(|| self.pop())??;
        let old = self.reported.remove(&object);
        if !self.selects(world, &object) {
            return Some(data!("ObjectUpdate" { kind: "leave", obj: object }));
        }
        let new = self.values(world, &object, old.as_deref());
        let (mut changes, mut faults) = (Vec::new(), Vec::new());
        for (index, (path, value)) in self.spec.paths(&object).into_iter().zip(&new).enumerate() {
            match value {
                _ if old.as_ref().is_some_and(|old| old[index] == *value) => {}
                Ok(value) => changes.push(data!("PropertyChange" { name: path, op: "assign", val: value })),
                Err(fault) => faults.push(missing(path, fault)),
            }
        }
        self.reported.insert(object.clone(), new);
        Some(data!("ObjectUpdate" {
            kind: if old.is_some() { "modify" } else { "enter" },
            obj: object,
            changeSet: Value::list(changes),
            missingSet: Value::list(faults),
        }))
    }

    fn pop(&mut self) -> Option<Ref> {
        self.queued.take(&self.queue.pop_front()?)
    }

    fn values(&self, world: &World, object: &Ref, reported: Option<&[Outcome]>) -> Vec<Outcome> {
        let value = |(index, path): (usize, &Value)| {
            let new = world.read(object, path.text())?;
            Ok(match reported.map(|reported| &reported[index]) {
                Some(Ok(old)) => world.pushed(object, path.text(), old, new),
                _ => new,
            })
        };
        self.spec.paths(object).into_iter().enumerate().map(value).collect()
    }
}
