//! The five kinds of vSphere object that get an identity.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::input;

/// Ordered from the top of the inventory down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    VCenter,
    Datacenter,
    Cluster,
    Esxi,
    Vm,
}

impl Kind {
    pub const ALL: [Kind; 5] = [Kind::VCenter, Kind::Datacenter, Kind::Cluster, Kind::Esxi, Kind::Vm];

    pub fn parse(value: &Value) -> input::Result<Self> {
        let name = input::choice(value, &Self::ALL.map(Self::as_str))?;
        Ok(Self::ALL.into_iter().find(|kind| kind.as_str() == name).expect("the choice is one of the kinds"))
    }

    pub fn as_str(self) -> &'static str {
        ["vcenter", "datacenter", "cluster", "esxi", "vm"][self as usize]
    }

    /// What people call it in a sentence.
    pub fn noun(self) -> &'static str {
        ["vCenter", "datacenter", "cluster", "host", "VM"][self as usize]
    }

    /// Its managed object class. A vCenter is represented by its root folder.
    pub fn class(self) -> &'static str {
        ["Folder", "Datacenter", "ClusterComputeResource", "HostSystem", "VirtualMachine"][self as usize]
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}
