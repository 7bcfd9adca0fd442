//! The property collector.

mod filter;
mod filters;
pub mod spec;

use std::collections::{HashMap, VecDeque};

use indexmap::IndexSet;
use tokio::sync::watch;

use self::filter::Filter;
use self::filters::Filters;
use self::spec::Spec;
use super::model::{Fault, Outcome, Ref, Value, data};
use super::world::World;

/// Objects in a page when the client names no limit, and the most that it can ask for.
const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

/// Reads one property for one client.
pub type Reader<'a> = &'a dyn Fn(&Ref, &str) -> Outcome;

#[derive(Default)]
pub struct Collector {
    filters: Filters,
    version: u64,
    /// The number of the one wait that may still return. Sending wakes it; dropping ends it.
    turn: watch::Sender<u64>,
    /// Retrievals that have more pages: the page size, and the `ObjectContent`s to come.
    retrievals: HashMap<String, (usize, VecDeque<Value>)>,
    tokens: u64,
}

/// A client's place as the collector's one waiter.
pub struct Wait {
    pub wake: watch::Receiver<u64>,
    turn: u64,
    page: usize,
}

impl Collector {
    pub fn add_filter(&mut self, world: &World, filter: Ref, spec: &Value) -> Outcome<()> {
        self.filters.add(filter, Filter::new(world, Spec::new(world, spec)?));
        self.turn.send_modify(|_| {});
        Ok(())
    }

    pub fn remove_filter(&mut self, filter: &Ref) -> bool {
        self.filters.remove(filter)
    }

    pub fn filters(&self) -> usize {
        self.filters.count()
    }

    pub fn notice(&mut self, world: &World, changed: &IndexSet<Ref>) {
        self.filters.notice(world, changed);
        self.turn.send_modify(|_| {});
    }

    pub fn cancel_wait(&mut self) {
        self.turn.send_modify(|turn| *turn += 1);
    }

    /// Starts a wait, which cancels any other. The empty version asks for everything again.
    pub fn begin_wait(&mut self, world: &World, version: &str, limit: &Value) -> Outcome<Wait> {
        let page = page_size(limit, "maxObjectUpdates")?;
        if version.is_empty() {
            // Before the first report, every filter is already at its start.
            if self.version > 0 {
                self.filters.restart(world);
            }
        } else if version != self.version.to_string() {
            return Err(Fault::plain("InvalidCollectorVersion", "The version is out of date or unknown."));
        }
        self.cancel_wait();
        Ok(Wait { wake: self.turn.subscribe(), turn: *self.turn.borrow(), page })
    }

    /// The next `UpdateSet`, or unset when there is nothing to report.
    pub fn poll(&mut self, world: &World, wait: &mut Wait) -> Outcome {
        if *wait.wake.borrow_and_update() != wait.turn {
            return Err(canceled());
        }
        let (mut room, mut sets) = (wait.page, Vec::new());
        while room > 0
            && let Some((name, filter)) = self.filters.first_with_news(world)
        {
            let updates = Value::list(std::iter::from_fn(|| filter.next(world)).take(room));
            room -= updates.items().len();
            sets.push(data!("PropertyFilterUpdate" { filter: &*name, objectSet: updates }));
        }
        if sets.is_empty() {
            return Ok(Value::default());
        }
        self.version += 1;
        let truncated = self.filters.first_with_news(world).is_some();
        Ok(data!("UpdateSet" {
            version: self.version.to_string(),
            filterSet: Value::list(sets),
            truncated: truncated.then_some(true),
        }))
    }

    /// The first page of a retrieval, or unset when it found nothing.
    pub fn first_page(&mut self, contents: Vec<Value>, limit: &Value) -> Outcome {
        Ok(self.page(page_size(limit, "maxObjects")?, contents.into()))
    }

    /// The page that a token stands for. A token works once.
    pub fn next_page(&mut self, token: &str) -> Outcome {
        let (size, rest) = self.take_retrieval(token)?;
        Ok(self.page(size, rest))
    }

    pub fn take_retrieval(&mut self, token: &str) -> Outcome<(usize, VecDeque<Value>)> {
        self.retrievals.remove(token).ok_or_else(|| Fault::invalid_argument("token"))
    }

    fn page(&mut self, size: usize, mut rest: VecDeque<Value>) -> Value {
        if rest.is_empty() {
            return Value::default();
        }
        let page = data!("RetrieveResult" { objects: Value::list(rest.drain(..size.min(rest.len()))) });
        if rest.is_empty() {
            return page;
        }
        self.tokens += 1;
        self.retrievals.insert(self.tokens.to_string(), (size, rest));
        page.with("token", self.tokens.to_string())
    }
}

pub fn canceled() -> Fault {
    Fault::plain("RequestCanceled", "The request was canceled.")
}

/// The `ObjectContent` of every object that the specifications select. Unset properties are left out.
pub fn retrieve(world: &World, specs: &Value, read: Reader) -> Outcome<Vec<Value>> {
    let mut contents = Vec::new();
    for spec in specs.items() {
        let spec = Spec::new(world, spec)?;
        for object in spec.objects(world) {
            let (mut found, mut faults) = (Vec::new(), Vec::new());
            for path in spec.paths(&object) {
                match read(&object, path.text()) {
                    Ok(value) if value.is_set() => {
                        found.push(data!("DynamicProperty" { name: path, val: value }))
                    }
                    Ok(_) => {}
                    Err(fault) => faults.push(missing(path, &fault)),
                }
            }
            let (found, faults) = (Value::list(found), Value::list(faults));
            contents.push(data!("ObjectContent" { obj: object, propSet: found, missingSet: faults }));
        }
    }
    Ok(contents)
}

fn missing(path: &Value, fault: &Fault) -> Value {
    data!("MissingProperty" { path: path, fault: fault.localized() })
}

fn page_size(limit: &Value, name: &str) -> Outcome<usize> {
    match limit.number().map(usize::try_from) {
        None => Ok(DEFAULT_PAGE),
        Some(Ok(size @ 1..)) => Ok(size.min(MAX_PAGE)),
        Some(_) => Err(Fault::invalid_argument(name)),
    }
}
