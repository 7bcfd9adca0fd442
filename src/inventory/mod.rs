//! The objects of every vCenter: their ids, grains, pillar and watched settings.

mod attached;
mod audit;
mod authorship;
mod census;
mod connection;
mod declared_keys;
mod departed;
mod estate;
mod facts;
mod grains;
mod host_names;
mod id;
mod object;
mod orphan;
mod plan;
mod polling;
pub mod preview;
mod profile;
mod properties;
mod refresh;
mod registry;
mod restore;
mod secrets;
mod sweep;
mod tree;
mod unlisted;
mod vcenter;
mod watch;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use authorship::{Authorship, Inquiry};
pub use declared_keys::is_guestinfo;
pub use host_names::short_name;
pub use object::Object;
use parking_lot::{Mutex, RwLock};
pub use profile::Profile;
pub use refresh::Prepared;
pub use registry::Accepted;
use tokio::sync::mpsc;
pub use vcenter::{Health, VCenter};

use crate::config::Config;
use crate::kind::Kind;
use crate::outbox::Outbox;
use crate::salt::bridge::Bridge;
use crate::salt::compiler::Lane;
use crate::settings::{Family, Table};

/// What the inventory tells the parts above it.
pub enum Notice {
    /// Its grains changed, so its pillar and highstate must be compiled again.
    Stale(Arc<Object>, Lane),
    /// Its settings changed, or whether it can be reached did.
    Changed(Arc<Object>),
    Removed(Arc<Object>),
}

/// A family's table as it has just become.
pub struct NewValues {
    pub object: Arc<Object>,
    pub family: Family,
    pub table: Table,
    /// It came with vCenter's updates, not from a live read.
    pub pushed: bool,
    /// The family was not being watched just before.
    pub after_gap: bool,
}

pub struct Inventory {
    pub config: Config,
    pub vcenters: Vec<Arc<VCenter>>,
    /// Whether the user has Python grains functions.
    pub has_providers: AtomicBool,
    estate: RwLock<estate::Estate>,
    registry: registry::Registry,
    outbox: Outbox,
    notices: mpsc::UnboundedSender<Notice>,
    values: authorship::Feed,
    declared_keys: declared_keys::DeclaredKeys,
    warned: Mutex<HashSet<String>>,
}

impl Inventory {
    pub fn new(
        config: Config,
        bridge: &Bridge,
        outbox: Outbox,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Notice>, mpsc::UnboundedReceiver<(NewValues, Inquiry)>) {
        crate::settings::secret::add_patterns(&config.secret_keys);
        let (notices, noticed) = mpsc::unbounded_channel();
        let (values, new_values) = mpsc::unbounded_channel();
        let inventory = Self {
            vcenters: config
                .vcenters
                .iter()
                .map(|vcenter| VCenter::new(vcenter, Some(bridge)).into())
                .collect(),
            config,
            has_providers: true.into(),
            estate: RwLock::default(),
            registry: registry::Registry::new(bridge.clone()),
            outbox,
            notices,
            values: authorship::Feed(values),
            declared_keys: Default::default(),
            warned: Mutex::default(),
        };
        (inventory.into(), noticed, new_values)
    }

    /// Watches every vCenter and keeps the master's keys in step, until dropped.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = tokio::task::JoinSet::new();
        for vcenter in &self.vcenters {
            tasks.spawn(watch::run(self.clone(), vcenter.clone()));
            tasks.spawn(sweep::run(self.clone(), vcenter.clone()));
            tasks.spawn(polling::run(self.clone(), vcenter.clone()));
            tasks.spawn(attached::run(self.clone(), vcenter.clone()));
            let (inventory, vcenter) = (self.clone(), vcenter.clone());
            tasks.spawn(async move { vcenter.audits.read_hosts(&inventory, &vcenter).await });
        }
        tasks.spawn(registry::run(self.clone()));
        tasks.join_all().await;
    }

    /// Every object, oldest first.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        self.estate.read().by_serial.values().cloned().collect()
    }

    pub fn objects_of(&self, vcenter: &VCenter) -> Vec<Arc<Object>> {
        let estate = self.estate.read();
        estate.by_serial.values().filter(|object| object.vcenter.name == vcenter.name).cloned().collect()
    }

    pub fn find(&self, id: &str) -> Option<Arc<Object>> {
        self.estate.read().by_id.get(id).cloned()
    }

    pub fn find_serial(&self, serial: i64) -> Option<Arc<Object>> {
        self.estate.read().by_serial.get(&serial).cloned()
    }

    pub fn find_moid(&self, vcenter: &VCenter, moid: &str) -> Option<Arc<Object>> {
        let estate = self.estate.read();
        let listed = estate.by_moid.get(&vcenter.name).and_then(|objects| objects.get(moid));
        listed.or_else(|| estate.unlisted.get(vcenter, moid)).cloned()
    }

    fn unlisted_of(&self, vcenter: &VCenter) -> Vec<Arc<Object>> {
        self.estate.read().unlisted.of(vcenter).cloned().collect()
    }

    /// With the switches and datastores that `kinds` leaves out.
    fn all_of(&self, vcenter: &VCenter) -> Vec<Arc<Object>> {
        [self.objects_of(vcenter), self.unlisted_of(vcenter)].concat()
    }

    /// The objects of `kind` inside `above`, by id.
    pub fn below(&self, above: &Object, kind: Kind) -> Vec<Arc<Object>> {
        let inside = |object: &&Arc<Object>| {
            object.kind == kind
                && (above.kind == Kind::VCenter
                    || object.profile().level(above.kind).is_some_and(|level| level.moid == above.moref.id))
        };
        let estate = self.estate.read();
        let objects =
            estate.by_kind[kind as usize].values().filter(|it| it.vcenter.name == above.vcenter.name);
        let mut objects: Vec<_> =
            objects.chain(estate.unlisted.of(&above.vcenter)).filter(inside).cloned().collect();
        objects.sort_by_cached_key(|object| object.id());
        objects
    }

    /// The objects that `object` is inside.
    pub fn above(&self, object: &Object) -> Vec<Arc<Object>> {
        let profile = object.profile();
        let levels = Kind::ALL.into_iter().filter(|kind| kind.contains(object.kind));
        let find = |kind| match kind {
            Kind::VCenter => self.estate.read().roots.get(&object.vcenter.name).cloned(),
            _ => self.find_moid(&object.vcenter, &profile.level(kind)?.moid),
        };
        levels.filter_map(find).collect()
    }

    fn notify(&self, notice: Notice) {
        let _ = self.notices.send(notice);
    }

    /// Logs a fault once, however many objects share it.
    pub fn warn_once(&self, message: String) {
        let mut warned = self.warned.lock();
        if warned.len() > 1000 {
            warned.clear();
        }
        if !warned.contains(&message) {
            tracing::warn!("{message}");
            warned.insert(message);
        }
    }
}
