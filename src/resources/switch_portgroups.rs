//! The port groups of a distributed switch, uplinks aside.

use super::distributed_portgroups::{BACKING, NSX, PORTS, VERSION, belongs_to_nsx, read_security, refuse_nsx, security_policy};
use super::distributed_switch::{self as switch, CONFIG, MEMBER_ADAPTERS, MEMBER_LIST};
use super::network_security::{self as security, FIELDS};
use super::vlans;
use crate::settings::prelude::*;

pub static SWITCH_PORTGROUPS: Resource = Resource {
    name: "portgroups",
    kinds: &[Kind::Switch],
    manager: Manager::Object,
    source: Source::Portgroups(&[PORTS, POLICY, BACKING]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT.added_later(),
        Field::new("vlan", Type::Spelt(vlans::spell), "its VLAN, or its trunk's ranges").added_later(),
        Field::new("active", Type::List(Item::Account), "the uplinks in use").added_later(),
        Field::new("standby", Type::List(Item::Account), "the uplinks that take over").added_later(),
        Field::new("load_balancing", BALANCING, "how traffic is spread over them").added_later(),
        FIELDS[0],
        FIELDS[1],
        FIELDS[2],
        Field::new("netflow", Type::Flag, "its traffic is reported to the switch's collector").added_later(),
        Field::new("overrides", Type::Set(Item::Spelt(spell_override)), "what a single port may set otherwise").added_later(),
        Field::new(RESET.0, Type::Flag, "a port loses its own settings when its VM leaves").added_later(),
        NSX.audit_only(),
    ],
    own: &[],
    privileges: &["DVPortgroup.Create", "DVPortgroup.Delete", "DVPortgroup.Modify", "DVPortgroup.PolicyOp", "DVPortgroup.Ipfix"],
    tasks: &["reconfigure", "portgroup", "destroy"],
    read,
    context: &[Input::Portgroups(&[VERSION, PORTS, POLICY, "vm"]), Input::Property(CONFIG), MEMBER_LIST, MEMBER_ADAPTERS],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, now| match change.action() {
        Action::Create => Risk::Safe,
        Action::Delete => Risk::Destructive,
        _ if change.edits_any(MOVES_TRAFFIC) => Risk::Disruptive,
        _ => security::risk(change, now),
    },
    states: States::Listed { getter: "vmware_dvswitch.list_portgroups", noun: "port group", capture, capture_reads: &[] },
};

const POLICY: &str = "config.policy";
const MOVES_TRAFFIC: &[&str] = &["vlan", "active", "standby", "load_balancing"];
const BALANCING: Type = Type::Choice(&[
    &["loadbalance_srcid", "portid"],
    &["loadbalance_srcmac", "mac"],
    &["loadbalance_ip", "iphash"],
    &["loadbalance_loadbased", "load"],
    &["failover_explicit", "explicit"],
]);
const LISTS: [(&str, &str); 2] = [("active", "activeUplinkPort"), ("standby", "standbyUplinkPort")];
const RESET: (&str, &str) = ("reset_at_disconnect", "portConfigResetAtDisconnect");
/// The flags of a port group's policy in the schema's order: our name, vSphere's, and whether it must be sent.
const FLAGS: [(&str, &str, bool); 12] = [
    ("block", "blockOverrideAllowed", true),
    ("shaping", "shapingOverrideAllowed", true),
    ("vendor_config", "vendorConfigOverrideAllowed", true),
    ("live_port_moving", "livePortMovingAllowed", true),
    (RESET.0, RESET.1, true),
    ("resource_pool", "networkResourcePoolOverrideAllowed", false),
    ("traffic_filter", "trafficFilterOverrideAllowed", false),
    ("vlan", "vlanOverrideAllowed", true),
    ("teaming", "uplinkTeamingOverrideAllowed", true),
    ("security", "securityPolicyOverrideAllowed", true),
    ("netflow", "ipfixOverrideAllowed", false),
    ("mac_management", "macManagementOverrideAllowed", false),
];

/// Our name and vSphere's, for each thing that a port may override.
fn overrides() -> impl Iterator<Item = (&'static str, &'static str)> {
    FLAGS.into_iter().map(|(ours, theirs, _)| (ours, theirs)).filter(|flag| *flag != RESET)
}

fn spell_override(text: &str) -> Result<String, String> {
    input::choice(&text.into(), &Vec::from_iter(overrides().map(|(ours, _)| ours))).map_err(|error| error.0)
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let (value, mut entries) = (raw.value, Entries::default());
    match raw.name {
        PORTS => {
            entries.add("present", Some(Setting::Bool(true))).add("vlan", vlans::read(value)).flag("netflow", value, "ipfixEnabled.value");
            read_security(entries.text("load_balancing", value, "uplinkTeamingPolicy.policy.value"), value);
            for (ours, theirs) in LISTS {
                entries.list(ours, value.get("uplinkTeamingPolicy.uplinkPortOrder").map(|order| order.texts(theirs)).unwrap_or_default());
            }
        }
        POLICY => {
            let allowed = overrides().filter(|(_, theirs)| value.flag_at(theirs) == Some(true)).map(|(ours, _)| ours.into());
            entries.list("overrides", entries::set(allowed.collect())).flag(RESET.0, value, RESET.1);
        }
        _ => _ = entries.add(NSX.name, (value.text == "nsx").then_some(Setting::Bool(true))),
    }
    Ok(entries.table())
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = &change.item;
    refuse_nsx(now.table, name)?;
    let unreadable = || Refusal::new(format!("the port group {name} is gone, or its policy may not be read"));
    let config = now.context.get(CONFIG).ok_or_else(unreadable)?;
    let Some((_, group)) = now.context.portgroups.iter().find(|(known, _)| known == name) else {
        let defaults = config.get("defaultPortConfig").filter(|_| change.action() == Action::Create).ok_or_else(unreadable)?;
        let mut spec = vec![Element::leaf("name", encode_name(name)), Element::leaf("numPorts", 8)];
        spec.extend(ports(change, defaults, true, config, now)?);
        spec.push(Element::leaf("type", "earlyBinding"));
        spec.extend(policy(change, None, now).into_iter().chain([Element::leaf("autoExpand", true)]));
        return Ok(Call::new("AddDVPortgroup_Task", [Element::node("spec", spec)]));
    };
    if change.action() == Action::Delete {
        let vms = group.values.get("vm").filter(|vms| !vms.children.is_empty()).map(|_| "a VM".to_owned());
        return match switch::adapter_on(now, "portgroupKey", &group.object.id).or(vms) {
            Some(user) => Err(Refusal::new(format!("{user} is on {name}; move it to another port group first"))),
            None => Ok(Call::new("Destroy_Task", []).on(&group.object)),
        };
    }
    let mut spec = Vec::from_iter(group.values.get(VERSION).map(|version| Element::leaf("configVersion", &version.text)));
    spec.extend(ports(change, group.values.get(PORTS).ok_or_else(unreadable)?, false, config, now)?);
    spec.extend(policy(change, group.values.get(POLICY), now));
    let danger = switch::danger(now, "portgroupKey", &group.object.id, name).filter(|_| change.edits_any(MOVES_TRAFFIC));
    Ok(Call::new("ReconfigureDVPortgroup_Task", [Element::node("spec", spec)]).on(&group.object).dangerous(danger))
}

/// A policy of one value, which is the port group's own.
fn own(name: &str, value: &Setting) -> Element {
    Element::node(name, [Element::leaf("inherited", false), Element::leaf("value", value)])
}

/// The parts of `defaultPortConfig` that change. `held` is the port group's, or for a new one the switch's.
fn ports(change: &Change, held: &Element, is_new: bool, config: &Element, now: &Now) -> Result<Option<Element>, Refusal> {
    const TEAMING: &[&str] = &["inherited", "policy", "reversePolicy", "notifySwitches", "rollingOrder", "failureCriteria", "uplinkPortOrder"];
    let mut parts = Vec::from_iter(change.new_value("vlan").map(vlans::element).transpose()?);
    if change.edits_any(&MOVES_TRAFFIC[1..]) {
        let kept = held.get("uplinkTeamingPolicy").filter(|_| !is_new);
        let mut teaming = kept.cloned().unwrap_or(Element::node("uplinkTeamingPolicy", []));
        teaming.set("inherited", TEAMING, false);
        if let Some(balancing) = change.new_value("load_balancing") {
            *teaming.child_mut("policy", TEAMING) = own("policy", balancing);
        }
        if change.edits_any(&["active", "standby"]) {
            *teaming.child_mut("uplinkPortOrder", TEAMING) = uplink_order(change, held, config)?;
        }
        parts.push(teaming);
    }
    let netflow = change.new_value("netflow").map(|is_on| own("ipfixEnabled", is_on));
    let edits_security = security::names().any(|(ours, _)| change.edit(ours).is_some());
    match security_policy(held, change, now).filter(|_| edits_security) {
        Some(older) if older.name == "securityPolicy" => parts.extend([older].into_iter().chain(netflow)),
        newer => parts.extend(netflow.into_iter().chain(newer)),
    }
    Ok((!parts.is_empty()).then(|| Element::node("defaultPortConfig", parts).typed("VMwareDVSPortSetting")))
}

/// A list that the change leaves out keeps those of its uplinks that the other does not take.
fn uplink_order(change: &Change, held: &Element, config: &Element) -> Result<Element, Refusal> {
    let mut known = switch::uplinks(config);
    known.extend(config.all("lacpGroupConfig").flat_map(|group| group.texts("name")));
    let mut named: Vec<(&str, &String)> = Vec::new();
    for (ours, theirs) in LISTS {
        for name in change.asked(ours).into_iter().flat_map(Setting::items) {
            let Some(uplink) = known.iter().find(|uplink| uplink.to_lowercase() == name.to_lowercase()) else {
                let hint = input::hint(name, known.iter().map(String::as_str));
                return Err(Refusal::new(format!("{ours}: '{name}' is not an uplink of this switch; {hint}")));
            };
            if named.iter().any(|(_, other)| *other == uplink) {
                return Err(Refusal::new(format!("{uplink} is listed twice in `active` and `standby`; keep one")));
            }
            named.push((theirs, uplink));
        }
    }
    let mut order = vec![Element::leaf("inherited", false)];
    for (ours, theirs) in LISTS {
        let before = held.get("uplinkTeamingPolicy.uplinkPortOrder").filter(|_| change.asked(ours).is_none());
        let before = before.into_iter().flat_map(|before| before.all(theirs));
        order.extend(before.filter(|uplink| named.iter().all(|(_, name)| uplink.text != name.as_str())).cloned());
        order.extend(named.iter().filter(|(list, _)| *list == theirs).map(|(_, name)| Element::leaf(theirs, name)));
    }
    Ok(Element::node("uplinkPortOrder", order))
}

/// The whole policy, if the change touches it. What a new port group is not given is as vCenter would set it.
fn policy(change: &Change, held: Option<&Element>, now: &Now) -> Option<Element> {
    let allowed = change.after("overrides", now.table).map(Setting::items);
    let flag = |(ours, theirs, is_required): (&str, &str, bool)| {
        let is_on = match ours == RESET.0 {
            true => change.after(ours, now.table).is_none_or(Setting::is_true),
            false => allowed.map_or(ours == "block", |allowed| allowed.iter().any(|name| name == ours)),
        };
        (is_on || is_required || held.is_some_and(|held| held.get(theirs).is_some())).then(|| Element::leaf(theirs, is_on))
    };
    let whole = || Element::node("policy", FLAGS.into_iter().filter_map(flag)).typed("VMwareDVSPortgroupPolicy");
    change.edits_any(&["overrides", RESET.0]).then(whole)
}

fn capture(sls: &mut Sls, original: &Original) {
    let (theirs, ours): (Vec<_>, Vec<_>) = original.table.names("present").partition(|name| belongs_to_nsx(original.table, name));
    for name in ours {
        let arguments = super::items::arguments(original, name);
        sls.state(&format!("port group {name} is present"), "vmware_dvswitch.portgroup_present", arguments);
    }
    sls.leave_out("since they belong to NSX", theirs);
}
