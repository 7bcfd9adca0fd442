//! What is known of each control of the vSphere 8 STIG. `stig.tsv` names its sources.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::input;
use crate::kind::Kind;

#[derive(Debug, PartialEq)]
pub struct Control {
    /// Such as `ESXI-80-000005`.
    pub id: &'static str,
    pub group_id: &'static str,
    pub rule_id: &'static str,
    pub srg: &'static str,
    pub severity: &'static str,
    /// With semicolons between them.
    pub ccis: &'static str,
    pub title: &'static str,
}

pub static CONTROLS: LazyLock<Vec<Control>> = LazyLock::new(|| {
    let control = |line: &'static str| {
        let [id, group_id, rule_id, srg, severity, ccis, title] =
            Vec::from_iter(line.split('\t')).try_into().expect("each row has seven columns");
        Control { id, group_id, rule_id, srg, severity, ccis, title }
    };
    include_str!("stig.tsv").lines().filter(|line| !line.starts_with('#')).map(control).collect()
});

/// By its STIG id, group id or rule id, in any letter case.
pub fn find(id: &str) -> Option<&'static Control> {
    static BY_ID: LazyLock<HashMap<String, &'static Control>> = LazyLock::new(|| {
        let names = |it: &'static Control| [it.id, it.group_id, it.rule_id].map(|id| (id.to_uppercase(), it));
        CONTROLS.iter().flat_map(names).collect()
    });
    BY_ID.get(&id.trim().to_uppercase()).copied()
}

/// The controls that a state's `control` names, each of the STIG's under all its ids.
pub fn all_names(control: Option<&Value>) -> Vec<String> {
    let mut names = control.and_then(|control| input::list(control).ok()).unwrap_or_default();
    let others = names.iter().filter_map(|name| find(name)).flat_map(|it| [it.id, it.group_id, it.rule_id]);
    let others = Vec::from_iter(others.filter(|id| !names.iter().any(|name| name == id)).map(String::from));
    names.extend(others);
    names
}

/// Those that a state's `control` names.
pub fn named(control: &Value) -> Vec<&'static Control> {
    input::list(control).unwrap_or_default().iter().filter_map(|id| find(id)).collect()
}

/// The gravest among the controls.
pub fn severity(controls: &[&Control]) -> Option<&'static str> {
    ["high", "medium", "low"].into_iter().find(|word| controls.iter().any(|it| it.severity == *word))
}

pub struct Benchmark {
    pub kind: Kind,
    pub id: &'static str,
    pub product: &'static str,
    pub version: &'static str,
    pub release: &'static str,
    prefix: &'static str,
}

#[rustfmt::skip]
pub static BENCHMARKS: [Benchmark; 3] = [
    Benchmark { kind: Kind::Esxi, id: "VMW_vSphere_8-0_ESXi_STIG", product: "ESXi", version: "2", release: "3", prefix: "ESXI-" },
    Benchmark { kind: Kind::VCenter, id: "VMW_vSphere_8-0_vCenter_STIG", product: "vCenter", version: "2", release: "3", prefix: "VCSA-" },
    // DISA spells this one with a dot.
    Benchmark { kind: Kind::Vm, id: "VMW_vSphere_8.0_Virtual_Machine_STIG", product: "Virtual Machine", version: "2", release: "1", prefix: "VMCH-" },
];

impl Benchmark {
    pub fn of(kind: &str) -> Option<&'static Self> {
        BENCHMARKS.iter().find(|benchmark| benchmark.kind.as_str() == kind)
    }

    pub fn controls(&self) -> impl Iterator<Item = &'static Control> {
        CONTROLS.iter().filter(|control| control.id.starts_with(self.prefix))
    }

    pub fn title(&self) -> String {
        format!("VMware vSphere 8.0 {} Security Technical Implementation Guide", self.product)
    }
}

/// Whether objects of this kind have no benchmark of their own, and count towards their vCenter's.
pub fn is_part_of_vcenter(kind: &str) -> bool {
    Benchmark::of(kind).is_none()
}
