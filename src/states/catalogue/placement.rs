//! A cluster's affinity rules, and the groups that they refer to.

use super::Definition;
use crate::kind::Kind;
use crate::resources::groups::GROUPS;
use crate::resources::rules::RULES;
use crate::states::derived::{Present, absence, item_name};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_cluster.group_present"],
        kind: Some(Kind::Cluster),
        arguments: &["type", "vms", "hosts", "accept", "force"],
        inherited: &[],
        doc: "The group `name` has exactly these `vms`, or these `hosts`, by their names in vCenter. Its `type`, `vm` or `host`, \
              follows from which is given.",
        parse: &|name, fields| Ok(Box::new(Present::parse(&GROUPS, &item_name(&GROUPS, name)?, fields)?)),
    },
    Definition {
        names: &["vmware_cluster.group_absent"],
        kind: Some(Kind::Cluster),
        arguments: &["force"],
        inherited: &[],
        doc: "There is no group called `name`. One that a rule uses is not removed.",
        parse: &|name, _| Ok(Box::new(vec![absence(&GROUPS, &item_name(&GROUPS, name)?)])),
    },
    Definition {
        names: &["vmware_cluster.rule_present"],
        kind: Some(Kind::Cluster),
        arguments: &[
            "type",
            "vms",
            "vm_group",
            "host_group",
            "depends_on",
            "enabled",
            "mandatory",
            "accept",
            "force",
        ],
        inherited: &[],
        doc: "The rule `name` exists, and is set so. Its `type` is `affinity` or `anti_affinity`, with exactly these `vms`; \
              `host_affinity` or `host_anti_affinity`, with a `vm_group` and a `host_group`; or `dependency`, with a `vm_group` \
              and the one that it `depends_on`. A new rule is `enabled`. A `mandatory` one also binds HA and maintenance mode.",
        parse: &|name, fields| Ok(Box::new(Present::parse(&RULES, &item_name(&RULES, name)?, fields)?)),
    },
    Definition {
        names: &["vmware_cluster.rule_absent"],
        kind: Some(Kind::Cluster),
        arguments: &["force"],
        inherited: &[],
        doc: "There is no rule called `name`.",
        parse: &|name, _| Ok(Box::new(vec![absence(&RULES, &item_name(&RULES, name)?)])),
    },
];
