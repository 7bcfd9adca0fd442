//! One vSphere object that has an identity.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value, json};

use super::grains::PackedGrains;
use super::{Authorship, Health, Profile, VCenter};
use crate::kind::Kind;
use crate::outbox::Event;
use crate::resources::attached_tags::ATTACHED_TAGS;
use crate::salt::bridge::Registration;
use crate::salt::compiler::Provided;
use crate::salt::pillar::Pillar;
use crate::settings::live::{Handle, Managers};
use crate::settings::sealed::Sealed;
use crate::settings::{Family, Snapshot, Watched};
use crate::store::{self, Write};
use crate::vsphere::{Client, MoRef};

pub struct Object {
    /// Its number in the store, which a rename does not change.
    pub serial: i64,
    pub kind: Kind,
    pub moref: MoRef,
    pub vcenter: Arc<VCenter>,
    /// Held by whatever is running states on it or writing to it. Waiters are served in order.
    pub queue: Arc<tokio::sync::Mutex<()>>,
    /// Held while its grains, pillar and highstate are compiled, so that results land in order.
    pub compiling: tokio::sync::Mutex<()>,
    /// Held during a read in the background, so that two that want the same families read them once.
    pub(super) reading: tokio::sync::Mutex<()>,
    pub authorship: Authorship,
    pub(super) watched: Mutex<Watched>,
    state: Mutex<State>,
    managers: Managers,
    pub(super) sealed: Sealed,
}

pub(super) struct State {
    pub id: String,
    pub profile: Arc<Profile>,
    pub grains: PackedGrains,
    /// From `grains.setval`.
    pub set_grains: Map<String, Value>,
    /// From the user's Python functions.
    pub provided: Vec<Provided>,
    /// `None` until first compiled.
    pub pillar: Option<Arc<Pillar>>,
    pub is_target: bool,
    pub removed: bool,
    /// Inventory events, as (what, extra data), that wait until the master knows of the change.
    pub news: Vec<(&'static str, Value)>,
    pub unsaved: bool,
}

impl Object {
    pub(super) fn new(serial: i64, vcenter: Arc<VCenter>, id: String, profile: Profile) -> Self {
        Self {
            serial,
            kind: profile.kind,
            moref: MoRef::new(profile.kind.class(), &profile.moid),
            vcenter,
            queue: Arc::default(),
            compiling: Default::default(),
            reading: Default::default(),
            authorship: Authorship::default(),
            watched: Mutex::default(),
            managers: Managers::default(),
            sealed: Sealed::default(),
            state: Mutex::new(State {
                id,
                profile: profile.into(),
                grains: PackedGrains::default(),
                set_grains: Map::new(),
                provided: Vec::new(),
                pillar: None,
                is_target: false,
                removed: false,
                news: Vec::new(),
                unsaved: false,
            }),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn id(&self) -> String {
        self.state().id.clone()
    }

    pub fn profile(&self) -> Arc<Profile> {
        self.state().profile.clone()
    }

    pub fn is_target(&self) -> bool {
        self.state().is_target
    }

    /// False for a switch or datastore that `kinds` leaves out, which only a scope can reach.
    pub fn is_listed(&self) -> bool {
        self.serial > 0
    }

    pub fn is_removed(&self) -> bool {
        self.state().removed
    }

    /// Its id, grains and pillar at one moment.
    pub fn identity(&self) -> Registration {
        let state = self.state();
        let pillar = state.pillar.clone().unwrap_or_else(Pillar::empty);
        Registration { id: state.id.clone(), grains: state.grains.unpack(), pillar }
    }

    pub fn pillar(&self) -> Arc<Pillar> {
        self.state().pillar.clone().unwrap_or_else(Pillar::empty)
    }

    /// Those of the families that the watched copy has.
    pub fn snapshot_of(&self, families: &[Family]) -> Snapshot {
        let watched = self.watched.lock();
        families
            .iter()
            .filter_map(|family| Some((family.clone(), watched.current(family)?.0.clone())))
            .collect()
    }

    /// Those of the families that the watched copy lacks.
    pub fn unread<'a>(&self, families: impl Iterator<Item = &'a Family>) -> Vec<Family> {
        let watched = self.watched.lock();
        families.filter(|family| !watched.has(family)).cloned().collect()
    }

    /// The watched copy of its settings.
    pub fn snapshot(&self) -> Snapshot {
        self.watched.lock().snapshot()
    }

    /// Has the family kept in the watched copy from its next reading on, if it is one that is read on demand.
    pub fn demand(&self, family: &Family) {
        self.watched.lock().demand(family);
    }

    /// Has the family watched from now on. Says whether its first value is on its way with those of many
    /// objects, in which case a notice will tell of it.
    pub fn subscribe(&self, family: &Family) -> bool {
        self.demand(family);
        match family {
            Family::Property(path) => {
                let is_settled = self.vcenter.paths.want(self.kind, path);
                !is_settled && family.pushed_path(self.kind).is_some()
            }
            _ if *family == ATTACHED_TAGS.family() => {
                self.vcenter.tags_wanted.notify_one();
                true
            }
            _ => false,
        }
    }

    /// Whether the family is kept in the watched copy.
    pub fn watches(&self, family: &Family) -> bool {
        !family.is_on_demand() || self.watched.lock().demanded().contains(family)
    }

    /// When, in Unix milliseconds, a family that vCenter does not push was last read.
    pub fn read_live_at(&self, family: &Family) -> Option<i64> {
        self.watched.lock().read_live_at(family).map(|at| store::now() - at.elapsed().as_millis() as i64)
    }

    /// Why it cannot be reached, if it cannot.
    pub fn reach(&self) -> Result<(), String> {
        let state = self.state();
        match (self.vcenter.health(), &state.profile.runtime.connection_state) {
            _ if state.removed => Err(format!("{} is no longer in vCenter {}", state.id, self.vcenter.name)),
            (Health::Down(reason), _) => Err(format!("vCenter {} is down: {reason}", self.vcenter.name)),
            (Health::Starting, _) => Err(format!("vCenter {} has not answered yet", self.vcenter.name)),
            (_, Some(connection)) if !state.profile.is_connected() => Err(format!(
                "{} is {connection} in vCenter {}; reconnect it there",
                state.id, self.vcenter.name
            )),
            _ => Ok(()),
        }
    }

    /// The way to call it, if it can be reached.
    pub fn handle(&self) -> Result<Handle<'_>, String> {
        self.reach()?;
        let client = self.vcenter.client.as_ref().map_err(Clone::clone)?;
        Ok(self.handle_with(client))
    }

    pub(super) fn handle_with<'a>(&'a self, client: &'a Arc<Client>) -> Handle<'a> {
        let portgroups = self.profile().portgroups.clone();
        Handle {
            client,
            rest: &self.vcenter.tags,
            kind: self.kind,
            moref: &self.moref,
            managers: &self.managers,
            sealed: &self.sealed,
            portgroups,
        }
    }

    /// The fields that say which object an event or a row is about.
    pub fn describe(&self) -> Value {
        let (id, profile) = (self.id(), self.profile());
        let mut data =
            json!({"id": id, "kind": self.kind, "name": profile.name, "vcenter": self.vcenter.name});
        for kind in [Kind::Datacenter, Kind::Cluster] {
            if let Some(name) = profile.level_name(kind) {
                data[kind.as_str()] = name.into();
            }
        }
        if !self.is_target() && !self.is_removed() {
            data["target"] = false.into();
        }
        data
    }

    /// `extra` is a map of the event's own fields.
    pub fn event(&self, what: &str, extra: Value) -> Event {
        let mut data = self.describe();
        let tag = format!("vsphere/{}/{}/{what}", self.kind, data["id"].as_str().unwrap_or_default());
        if let (Some(data), Value::Object(extra)) = (data.as_object_mut(), extra) {
            data.extend(extra);
        }
        Event::new(tag, Some(self.serial), data)
    }

    pub(super) fn save(&self) -> Write {
        let state = self.state();
        let row = store::objects::Row {
            serial: self.serial,
            vcenter: self.vcenter.name.clone(),
            id: state.id.clone(),
            profile: state.profile.clone(),
            grains: state.set_grains.clone(),
        };
        store::objects::save(row, state.removed)
    }
}
