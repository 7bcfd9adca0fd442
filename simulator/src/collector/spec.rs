//! A `PropertyFilterSpec`: which objects, and which of their properties.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use crate::model::schema::{self, Kind, Type};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

pub struct Spec {
    properties: Vec<(&'static Type, Vec<Value>)>,
    /// Views of which just the members are selected. Membership is tested object by object, so a
    /// change never costs a walk of the view.
    views: Vec<Ref>,
    /// Every other starting point: the object, whether it is skipped, and its `selectSet`.
    walks: Vec<(Ref, bool, Value)>,
    named: HashMap<String, Value>,
}

/// The result of following a specification's traversals.
#[derive(Default)]
pub struct Walk {
    pub selected: IndexSet<Ref>,
    /// The objects whose properties were followed: the result stands until one of them changes.
    pub followed: HashSet<Ref>,
}

impl Spec {
    pub fn new(world: &World, spec: &Value) -> Outcome<Self> {
        let mut new =
            Self { properties: Vec::new(), views: Vec::new(), walks: Vec::new(), named: HashMap::new() };
        for properties in spec.get("propSet").items() {
            let ty = managed_type(properties.get("type"))?;
            let paths = match properties.get("all").is_true() {
                true => ty.fields.iter().map(|field| field.name.into()).collect(),
                false => properties.get("pathSet").items().to_vec(),
            };
            paths.iter().try_for_each(|path| check_path(ty, path.text()))?;
            properties
                .get("pathSet")
                .items()
                .iter()
                .try_for_each(|path| check_release(world, path.text()))?;
            new.properties.push((ty, paths));
        }
        let mut mentioned = Vec::new();
        for start in spec.get("objectSet").items() {
            let object = start.get("obj").reference().ok_or_else(|| Fault::invalid_argument("obj"))?;
            let object = match world.resolve(object) {
                Err(_) if spec.get("reportMissingObjectsInResults").is_true() => continue,
                found => found?,
            };
            let (skip, steps) = (start.get("skip").is_true(), start.get("selectSet"));
            new.learn(steps, &mut mentioned)?;
            match steps.items() {
                [step] if object.is_a("ContainerView") && is_plain_view_step(step) => {
                    new.views.push(object.clone());
                    new.walks.push((object, skip, Value::default()));
                }
                _ => new.walks.push((object, skip, steps.clone())),
            }
        }
        match mentioned.iter().all(|name| new.named.contains_key(name)) {
            true => Ok(new),
            false => Err(Fault::invalid_argument("selectSet.name")),
        }
    }

    fn learn(&mut self, steps: &Value, mentioned: &mut Vec<String>) -> Outcome<()> {
        for step in steps.items() {
            let name = step.get("name").text().to_owned();
            if step.type_name() != "TraversalSpec" {
                mentioned.push(name);
                continue;
            }
            check_path(managed_type(step.get("type"))?, step.get("path").text())?;
            self.named.insert(name, step.clone());
            self.learn(step.get("selectSet"), mentioned)?;
        }
        Ok(())
    }

    pub fn covers(&self, object: &Ref) -> bool {
        self.properties.iter().any(|(ty, _)| object.is_a(ty.name))
    }

    /// The paths asked of an object, each once and always in the same order.
    pub fn paths(&self, object: &Ref) -> Vec<&Value> {
        let mut paths: Vec<&Value> = Vec::new();
        for (_, more) in self.properties.iter().filter(|(ty, _)| object.is_a(ty.name)) {
            for path in more {
                if !paths.iter().any(|known| known.text() == path.text()) {
                    paths.push(path);
                }
            }
        }
        paths
    }

    pub fn views(&self) -> &[Ref] {
        &self.views
    }

    pub fn walk(&self, world: &World) -> Walk {
        let mut walk = Walk::default();
        let mut taken = HashSet::new();
        let mut pending: Vec<_> =
            self.walks.iter().rev().map(|(it, skip, steps)| (it.clone(), *skip, steps)).collect();
        while let Some((object, skip, steps)) = pending.pop() {
            if !world.contains(&object) {
                continue;
            }
            for step in steps.items() {
                let step =
                    if step.get("path").is_set() { step } else { &self.named[step.get("name").text()] };
                if object.is_a(step.get("type").text())
                    && taken.insert((object.clone(), std::ptr::from_ref(step)))
                {
                    walk.followed.insert(object.clone());
                    let next = world.read(&object, step.get("path").text()).unwrap_or_default();
                    let (first, skip) = (pending.len(), step.get("skip").is_true());
                    pending.extend(next.references().map(|it| (it.clone(), skip, step.get("selectSet"))));
                    pending[first..].reverse();
                }
            }
            if !skip {
                walk.selected.insert(object);
            }
        }
        walk
    }

    /// Every object that is selected now and has a property specification.
    pub fn objects(&self, world: &World) -> IndexSet<Ref> {
        let members = self.views.iter().flat_map(|view| world.view_members(view));
        self.walk(world).selected.into_iter().chain(members).filter(|object| self.covers(object)).collect()
    }
}

/// A recording of vCenter 7 does not know of Configuration Profiles.
fn check_release(world: &World, path: &str) -> Outcome<()> {
    if path == "configManagerEnabled" && world.content("about.apiVersion").text() < "8" {
        return Err(Fault::new(
            data!("InvalidProperty" { name: path }),
            format!("{path} came with vSphere 8."),
        ));
    }
    Ok(())
}

fn is_plain_view_step(step: &Value) -> bool {
    step.get("path").text() == "view" && !step.get("skip").is_true() && !step.get("selectSet").is_set()
}

pub fn managed_type(name: &Value) -> Outcome<&'static Type> {
    schema::find(name.text()).filter(|ty| ty.kind == Kind::Managed).ok_or_else(|| {
        Fault::new(data!("InvalidType" { argument: name }), format!("{} is no managed type.", name.text()))
    })
}

pub fn check_path(ty: &Type, path: &str) -> Outcome<()> {
    ty.resolve(path).map(drop).ok_or_else(|| {
        let message = format!("{} has no property {path}; a path enters no list and no subtype.", ty.name);
        Fault::new(data!("InvalidProperty" { name: path }), message)
    })
}
