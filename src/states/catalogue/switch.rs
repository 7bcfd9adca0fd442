//! The port groups of a distributed switch: one by its name, or all that a glob matches.

use super::each_item::EachItem;
use super::{Definition, Name};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::distributed_portgroups::belongs_to_nsx;
use crate::resources::switch_portgroups::SWITCH_PORTGROUPS;
use crate::salt::matcher::Glob;
use crate::settings::{Change, Family};
use crate::states::derived::{Present, absence, item_name};
use crate::states::{Difference, Finding, Result, Seen, State, Want};

const ARGUMENTS: &[&str] = &[
    "vlan",
    "active",
    "standby",
    "load_balancing",
    "promiscuous",
    "mac_changes",
    "forged_transmits",
    "netflow",
    "overrides",
    "reset_at_disconnect",
    "accept",
    "force",
];

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_dvswitch.portgroup_present"],
        kind: Some(Kind::Switch),
        arguments: ARGUMENTS,
        inherited: &[],
        doc: "The port group `name` exists, and is set so. `vlan` is an id, or a trunk's ranges such as `10-20,30`. Teaming and \
              security are as in `vmware_esxi.portgroup_present`, with uplinks by their names and also `loadbalance_loadbased`. \
              `overrides` lists all that a port may override, of `block`, `shaping`, `vendor_config`, `live_port_moving`, \
              `resource_pool`, `traffic_filter`, `vlan`, `teaming`, `security`, `netflow` and `mac_management`. With a VMkernel \
              adapter on it, a change to the VLAN or teaming needs `force`.",
        parse: &|name, fields| {
            Ok(Box::new(Present::parse(&SWITCH_PORTGROUPS, &item_name(&SWITCH_PORTGROUPS, name)?, fields)?))
        },
    },
    Definition {
        names: &["vmware_dvswitch.portgroup_absent"],
        kind: Some(Kind::Switch),
        arguments: &["force"],
        inherited: &[],
        doc: "There is no port group called `name`. One that has a VM or a VMkernel adapter is not removed.",
        parse: &|name, _| {
            Ok(Box::new(vec![absence(&SWITCH_PORTGROUPS, &item_name(&SWITCH_PORTGROUPS, name)?)]))
        },
    },
    Definition {
        names: &["vmware_dvswitch.portgroups_configured"],
        kind: Some(Kind::Switch),
        arguments: ARGUMENTS,
        inherited: &[],
        doc: "As `vmware_dvswitch.portgroup_present`, for each port group that exists and that the glob `name` matches. It \
              leaves out uplinks and NSX's segments.",
        parse: &matching,
    },
];

struct Matching {
    pattern: String,
    each: EachItem,
}

fn matching(name: &Name, fields: &Fields) -> Result<Box<dyn State>> {
    let asked = &ARGUMENTS[..ARGUMENTS.len() - 1];
    if asked.iter().all(|name| fields.raw(name).is_none()) {
        return Err(format!("nothing is asked for; give at least one of {}", input::join(asked)).into());
    }
    Ok(Box::new(Matching { pattern: name.text.into(), each: EachItem::parse(&SWITCH_PORTGROUPS, fields)? }))
}

impl State for Matching {
    fn reads(&self) -> Vec<Family> {
        vec![SWITCH_PORTGROUPS.family()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let (table, glob) = (seen.table(&SWITCH_PORTGROUPS.family())?, Glob::new(&self.pattern));
        let all = || table.names("present").filter(|name| !belongs_to_nsx(table, name));
        let exact = all().find(|name| *name == self.pattern && *name != "*");
        let names =
            exact.map_or_else(|| all().filter(|name| glob.matches(name)).collect(), |name| vec![name]);
        // Any name but "all of them" that finds nothing is a mistake.
        if names.is_empty() && self.pattern != "*" {
            let hint = input::hint(&self.pattern, all());
            return Err(format!("'{}' matches no port group of this switch; {hint}", self.pattern).into());
        }
        self.each.wants(seen, &names)
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let wants = self.wants(seen)?;
        if wants.is_empty() {
            Ok(Finding::inapplicable("the switch has no port group of its own"))
        } else {
            wants.compare(seen)
        }
    }

    fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        self.each.changes(seen, differences)
    }
}
