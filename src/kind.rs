//! The kinds of vSphere object that get an identity.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::input;

/// The order is that of listings. For which kind lies in which, see [`Kind::contains`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    VCenter,
    Datacenter,
    Cluster,
    Esxi,
    Vm,
    Switch,
    Datastore,
}

struct Row {
    name: &'static str,
    noun: &'static str,
    class: &'static str,
    parents: &'static [Kind],
    /// The scope arguments that name objects of the kind. `host` is what some of saltext.vmware's functions take.
    arguments: &'static [&'static str],
    is_capped: bool,
}

impl Kind {
    pub const ALL: [Kind; 7] =
        [Kind::VCenter, Kind::Datacenter, Kind::Cluster, Kind::Esxi, Kind::Vm, Kind::Switch, Kind::Datastore];

    #[rustfmt::skip]
    fn row(self) -> Row {
        use Kind::*;
        let row = |name, noun, class, parents, arguments, is_capped| Row { name, noun, class, parents, arguments, is_capped };
        match self {
            VCenter => row("vcenter", "vCenter", "Folder", &[], &[], false),
            Datacenter => row("datacenter", "datacenter", "Datacenter", &[VCenter], &["datacenter_name"], false),
            Cluster => row("cluster", "cluster", "ClusterComputeResource", &[Datacenter], &["cluster_name"], false),
            Esxi => row("esxi", "host", "HostSystem", &[Cluster, Datacenter], &["host_name", "host_names", "host"], false),
            Vm => row("vm", "VM", "VirtualMachine", &[Esxi], &["vm_name"], true),
            Switch => row("switch", "distributed switch", "VmwareDistributedVirtualSwitch", &[Datacenter], &["switch_name"], true),
            Datastore => row("datastore", "datastore", "Datastore", &[Datacenter], &["datastore_name"], true),
        }
    }

    pub fn parse(value: &Value) -> input::Result<Self> {
        let name = input::choice(value, &Self::ALL.map(Self::as_str))?;
        Ok(Self::ALL.into_iter().find(|kind| kind.as_str() == name).expect("the choice is one of the kinds"))
    }

    pub fn as_str(self) -> &'static str {
        self.row().name
    }

    /// What people call it in a sentence.
    pub fn noun(self) -> &'static str {
        self.row().noun
    }

    /// Its managed object class. A vCenter is represented by its root folder.
    pub fn class(self) -> &'static str {
        self.row().class
    }

    pub fn scope_arguments(self) -> &'static [&'static str] {
        self.row().arguments
    }

    /// Whether objects of the kind `other` can lie inside one of this kind, at any depth.
    pub fn contains(self, other: Kind) -> bool {
        other.row().parents.iter().any(|parent| *parent == self || self.contains(*parent))
    }

    /// Its objects can be many, so they are targets only up to `max_targets`.
    pub fn is_capped(self) -> bool {
        self.row().is_capped
    }

    /// Scope reaches its objects even where `kinds` leaves it out.
    pub fn is_always_in_reach(self) -> bool {
        matches!(self, Kind::Switch | Kind::Datastore)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::Kind::{self, *};

    #[test]
    fn a_switch_and_a_datastore_lie_beside_clusters() {
        let above = |kind| Vec::from_iter(Kind::ALL.into_iter().filter(|above| above.contains(kind)));
        assert_eq!(above(Vm), [VCenter, Datacenter, Cluster, Esxi]);
        assert_eq!([above(Switch), above(Datastore)], [[VCenter, Datacenter]; 2]);
        assert_eq!(above(VCenter), []);
    }
}
