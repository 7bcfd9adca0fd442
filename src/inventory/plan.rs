//! Which properties are watched on which classes.

use super::facts;
use crate::kind::Kind;
use crate::settings::Family;
use crate::settings::live::PORTGROUP;
use crate::settings::resource::Source;
use crate::vsphere::{Content, Selection};

pub(super) const VAPP: &str = "VirtualApp";

/// The paths of one filter, by class.
#[derive(Clone, Default)]
pub(super) struct Plan(Vec<(&'static str, Vec<&'static str>)>);

impl Plan {
    /// What makes identities and grains. It is small, so objects answer soon after a start.
    pub fn of_inventory(kinds: &[Kind], content: &Content) -> Self {
        let is_vcenter = content.is_vcenter();
        let in_reach =
            |kind: Kind| kinds.iter().any(|listed| *listed == kind || (is_vcenter && listed.contains(kind)));
        let host = [&["runtime.connectionState", "runtime.inMaintenanceMode"], facts::HOST_PATHS].concat();
        let vm = [
            "parentVApp",
            "runtime.host",
            "runtime.connectionState",
            "runtime.powerState",
            "config.template",
            "config.managedBy",
        ];
        let mut portgroup = vec!["config.uplink"];
        for family in Kind::ALL.into_iter().flat_map(Family::of) {
            if let Some(Source::Portgroups(paths)) = family.source() {
                portgroup.extend(paths.iter().filter(|path| content.knows(path)));
            }
        }
        portgroup.sort_unstable();
        portgroup.dedup();
        let classes: [(_, &[&str], _); 10] = [
            ("Folder", &[], true),
            (Kind::Datacenter.class(), &[], true),
            ("ComputeResource", &[], true),
            (Kind::Cluster.class(), &[], is_vcenter),
            (Kind::Esxi.class(), &host, true),
            (Kind::Vm.class(), &vm, kinds.contains(&Kind::Vm)),
            (VAPP, &["parentFolder", "parentVApp"], is_vcenter && kinds.contains(&Kind::Vm)),
            (Kind::Switch.class(), &["portgroup"], is_vcenter && in_reach(Kind::Switch)),
            (Kind::Datastore.class(), &[], in_reach(Kind::Datastore)),
            (PORTGROUP, &portgroup, is_vcenter && in_reach(Kind::Switch)),
        ];
        let wanted = classes.into_iter().filter(|(_, _, wanted)| *wanted);
        Self(
            wanted
                .map(|(class, own, _)| (class, [&["name", "parent", "customValue"], own].concat()))
                .collect(),
        )
    }

    /// The rest of every family of settings.
    pub fn of_settings(kinds: &[Kind], inventory: &Plan) -> Self {
        let paths = |kind: Kind| {
            let all = Family::of(kind).iter().flat_map(Family::paths);
            (
                kind.class(),
                all.filter(|path| !inventory.paths(kind.class()).contains(path)).collect::<Vec<_>>(),
            )
        };
        let watched = Kind::ALL.into_iter().filter(|kind| kinds.contains(kind) || kind.is_always_in_reach());
        let visible = watched.filter(|kind| !inventory.paths(kind.class()).is_empty());
        Self(visible.map(paths).filter(|(_, paths)| !paths.is_empty()).collect())
    }

    pub fn classes(&self) -> Vec<&'static str> {
        self.0.iter().map(|(class, _)| *class).collect()
    }

    pub fn paths(&self, class: &str) -> &[&'static str] {
        self.0.iter().find(|(known, _)| *known == class).map_or(&[], |(_, paths)| paths)
    }

    /// What the server does not have is not asked for, and so counts as unset.
    pub fn selection(&self, content: &Content) -> Selection {
        self.0.iter().fold(Selection::default(), |all, (class, paths)| {
            all.properties(class, paths.iter().filter(|path| content.knows(path)))
        })
    }
}
