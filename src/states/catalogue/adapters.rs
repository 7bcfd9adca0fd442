//! A host's VMkernel adapters, with the arguments of saltext.vmware and of Salt's `esxi` module.

use super::{Definition, Name};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::vmkernel::{ADDRESS, DISTRIBUTED, VMKERNEL_ADAPTERS, VMOTION};
use crate::settings::{Change, Family, Setting};
use crate::states::derived::{Present, absence, item_name};
use crate::states::{Difference, Result, Seen, State, Want};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_esxi.vmkernel_adapter_present"],
        kind: Some(Kind::Esxi),
        arguments: &[
            "port_group_name",
            "dvswitch_name",
            "vswitch_name",
            "enable_fault_tolerance",
            "enable_management_traffic",
            "enable_provisioning",
            "enable_replication",
            "enable_replication_nfc",
            "enable_vmotion",
            "enable_vsan",
            "mtu",
            "network_default_gateway",
            "network_ip_address",
            "network_subnet_mask",
            "network_tcp_ip_stack",
            "network_type",
            "distributed",
            "accept",
            "force",
        ],
        inherited: &[],
        doc: "The VMkernel adapter `name` exists, and is set so. A new one needs `port_group_name`, and the lowest free name. \
              `vswitch_name`, `dvswitch_name` or `distributed` (true or false) tells port groups of one name apart. \
              `network_type` is `static` or `dhcp`. `network_tcp_ip_stack` is `default`, `vmotion`, `provisioning` or a \
              stack of the host's, and cannot change later. Changing one that carries management or storage needs `force`.",
        parse: &adapter,
    },
    Definition {
        names: &["vmware_esxi.vmkernel_adapter_absent"],
        kind: Some(Kind::Esxi),
        arguments: &["force"],
        inherited: &[],
        doc: "There is no VMkernel adapter called `name`. Removing one that carries management or storage needs `force`.",
        parse: &|name, _| {
            Ok(Box::new(vec![absence(&VMKERNEL_ADAPTERS, &item_name(&VMKERNEL_ADAPTERS, name)?)]))
        },
    },
    Definition {
        names: &["vmware_esxi.vmotion_configured", "esxi.vmotion_configured"],
        kind: Some(Kind::Esxi),
        arguments: &["enabled", "device"],
        inherited: &[],
        doc: "vMotion is `enabled`, or not, on the VMkernel adapter `device`. With no `device`, it is on some adapter \
              (`vmk0`, if none has it), or on none.",
        parse: &|_, fields| {
            let device = fields.get("device", input::text)?.map(|device| device.trim().to_lowercase());
            Ok(Box::new(VMotion { enabled: fields.need("enabled", input::flag)?, device }))
        },
    },
];

fn adapter(name: &Name, fields: &Fields) -> Result<Box<dyn State>> {
    let mut switch = None;
    let mut all = input::map(&fields.clone().into())?.clone();
    for (argument, is_distributed) in [("vswitch_name", false), ("dvswitch_name", true)] {
        let Some(name) = fields.get(argument, input::text)? else { continue };
        if all.insert(DISTRIBUTED.into(), is_distributed.into()).is_some() {
            return Err("give only one of `vswitch_name`, `dvswitch_name` and `distributed`"
                .to_owned()
                .into());
        }
        switch = Some((argument.to_owned(), Setting::Text(name)));
    }
    if all.contains_key(ADDRESS) {
        all.entry("network_type").or_insert("static".into());
    }
    let fields = Fields::new(&all, &Vec::from_iter(all.keys().map(String::as_str)), "an argument")?;
    let present = Present::parse(&VMKERNEL_ADAPTERS, &item_name(&VMKERNEL_ADAPTERS, name)?, &fields)?;
    Ok(Box::new(Adapter { present, switch }))
}

struct Adapter {
    present: Present,
    /// The argument that names its switch, which is no field of it.
    switch: Option<(String, Setting)>,
}

impl State for Adapter {
    fn reads(&self) -> Vec<Family> {
        self.present.reads()
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        self.present.wants(seen)
    }

    fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        let mut changes = self.present.changes(seen, differences);
        changes.iter_mut().for_each(|change| change.given.extend(self.switch.clone()));
        changes
    }
}

struct VMotion {
    enabled: bool,
    device: Option<String>,
}

impl State for VMotion {
    fn reads(&self) -> Vec<Family> {
        vec![VMKERNEL_ADAPTERS.family()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let table = seen.table(&VMKERNEL_ADAPTERS.family())?;
        let key = |device: &str| format!("{device}.{VMOTION}");
        let devices = match (&self.device, self.enabled) {
            (Some(device), _) => vec![device.as_str()],
            (None, true) => {
                vec![table.names(VMOTION).find(|device| table.json(&key(device)) == true).unwrap_or("vmk0")]
            }
            (None, false) => table.names(VMOTION).collect(),
        };
        let want = |device| {
            Want::exactly(VMKERNEL_ADAPTERS.family(), key(device), Some(Setting::Bool(self.enabled)))
        };
        Ok(devices.into_iter().filter_map(want).collect())
    }
}
