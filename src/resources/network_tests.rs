//! What is particular to VMkernel adapters, routes and distributed switches.

use super::tests::{calls, changes, read, sent};
use super::*;
use crate::settings::prelude::*;

static ADAPTERS: &Resource = &vmkernel::VMKERNEL_ADAPTERS;

/// The calls that make vmk3, with these fields in place of good ones.
fn added(fields: Value) -> String {
    let mut all = json!({"present": true, "port_group_name": "a/b", "network_ip_address": "10.0.3.10", "network_subnet_mask": 24});
    all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    sent(
        ADAPTERS,
        all.as_object()
            .unwrap()
            .iter()
            .map(|(field, value)| (format!("vmk3.{field}"), value.clone()))
            .collect(),
    )
}

#[test]
fn an_adapter_gives_its_services_and_the_name_of_its_distributed_port_group() {
    let keys = [
        "vmk1.port_group_name",
        "vmk1.enable_vmotion",
        "vmk1.enable_vsan",
        "vmk1.other_services",
        "vmk0.distributed",
    ];
    assert_eq!(
        keys.map(|key| read(ADAPTERS).json(key)),
        [json!("dv"), json!(true), json!(false), json!(["ptp"]), json!(false)]
    );
}

#[test]
fn a_new_adapter_is_sent_in_the_order_of_the_schema_and_then_gets_its_services() {
    assert_eq!(
        added(
            json!({"mtu": 9000, "enable_vmotion": true, "enable_vsan": false, "network_default_gateway": "10.0.3.1"})
        ),
        "<AddVirtualNic><portgroup>a%2fb</portgroup><nic><ip><dhcp>false</dhcp><ipAddress>10.0.3.10</ipAddress>\
         <subnetMask>255.255.255.0</subnetMask></ip><mtu>9000</mtu><netStackInstanceKey>defaultTcpipStack</netStackInstanceKey>\
         <ipRouteSpec><ipRouteConfig><defaultGateway>10.0.3.1</defaultGateway></ipRouteConfig></ipRouteSpec></nic></AddVirtualNic>\
         <SelectVnicForNicType><nicType>vmotion</nicType><device>vmk3</device></SelectVnicForNicType>"
    );
    let distributed =
        added(json!({"port_group_name": "dv", "network_tcp_ip_stack": "vMotion", "enable_vmotion": true}));
    assert!(
        distributed.starts_with("<AddVirtualNic><portgroup></portgroup>")
            && distributed.ends_with("</AddVirtualNic>"),
        "{distributed}"
    );
    assert!(distributed.contains("</ip><distributedVirtualPort><switchUuid>50 aa</switchUuid><portgroupKey>dvportgroup-1</portgroupKey>"));
}

#[test]
fn a_new_adapter_that_cannot_be_is_refused_with_what_could() {
    for (fields, said) in [
        (json!({"network_ip_address": "10.0.1.10"}), "taken by vmk1; give a free address of 10.0.1.0/24"),
        (json!({"network_ip_address": "10.0.7.10"}), "taken by vmk0 of b"),
        (json!({"network_ip_address": "10.0.3.255"}), "first or last address"),
        (json!({"network_default_gateway": "10.0.4.1"}), "give an address in 10.0.3.0/24"),
        (json!({"network_subnet_mask": null}), "or `network_type: dhcp`"),
        (json!({"port_group_name": "mgmt"}), "vmk0 is on mgmt"),
        (json!({"port_group_name": "zzz"}), "accepted: a/b, mgmt, dv"),
        (json!({"port_group_name": "dv", "distributed": false}), "accepted: a/b, mgmt"),
        (json!({"network_tcp_ip_stack": "zzz"}), "accepted: default, vmotion, provisioning"),
        (json!({"network_tcp_ip_stack": "vmotion", "enable_vsan": true}), "the vmotion stack decides"),
    ] {
        let refusal = added(fields);
        assert!(refusal.contains(said), "{refusal}");
    }
    let early = changes(
        ADAPTERS,
        json!({"vmk5.present": true, "vmk5.port_group_name": "dv", "vmk5.network_type": "dhcp"}),
    );
    assert_eq!(
        calls(ADAPTERS, &early).unwrap_err().obstacles,
        ["vmkernel_adapters.vmk3", "vmkernel_adapters.vmk4"]
    );
    assert!(sent(ADAPTERS, json!({"vmk7.enable_vmotion": true})).contains("vmk0, vmk1, vmk2"));
}

#[test]
fn an_adapter_for_management_or_storage_changes_only_with_force() {
    for values in [
        json!({"vmk0.mtu": 9000}),
        json!({"vmk0.enable_management_traffic": false}),
        json!({"vmk2.present": null}),
    ] {
        assert!(sent(ADAPTERS, values.clone()).starts_with("force: "), "{values}");
    }
    assert!(sent(ADAPTERS, json!({"vmk0.enable_vmotion": true})).starts_with("<Select"));
    assert_eq!(
        sent(ADAPTERS, json!({"vmk1.mtu": 9000})),
        "<UpdateVirtualNic><device>vmk1</device><nic><mtu>9000</mtu></nic></UpdateVirtualNic>"
    );
}

#[test]
fn only_static_routes_count_and_one_that_covers_vcenter_or_storage_needs_force() {
    let routes = &routes::ROUTES;
    assert_eq!(Vec::from_iter(read(routes).names("present")), ["10.9.0.0/16"]);
    let moved = sent(routes, json!({"10.9.0.0/16.gateway": "10.0.2.1"}));
    assert!(
        moved.starts_with("<UpdateIpRouteTableConfig><config><ipRoute><changeOperation>remove<"),
        "{moved}"
    );
    assert!(moved.contains("add</changeOperation><route><network>10.9.0.0</network><prefixLength>16</prefixLength><gateway>10.0.2.1<"));
    let add = |network: &str, gateway: &str| {
        sent(routes, json!({format!("{network}.present"): true, format!("{network}.gateway"): gateway}))
    };
    assert!(
        add("198.51.100.0/24", "10.0.1.1").starts_with("force: ")
            && add("10.0.2.48/28", "10.0.1.1").starts_with("force: ")
    );
    assert!(add("10.8.0.0/16", "10.0.9.1").contains("192.0.2.0/24, 10.0.1.0/24, 10.0.2.0/24"));
    assert!(add("10.0.1.0/24", "10.0.2.1").contains("needs no route"));
    assert_eq!(
        sent(&gateway::GATEWAY, json!({"gateway": "192.0.2.2"})),
        "force: <UpdateIpRouteConfig><config><defaultGateway>192.0.2.2</defaultGateway></config></UpdateIpRouteConfig>"
    );
}

#[test]
fn dns_takes_a_host_name_and_needs_an_adapter_for_dhcp() {
    assert!(
        sent(&dns::DNS, json!({"host_name": "b"}))
            .contains("<dhcp>false</dhcp><hostName>b</hostName><domainName>lab.test<")
    );
    assert!(sent(&dns::DNS, json!({"dhcp": true})).contains("`network_type: dhcp`"));
}

#[test]
fn a_switch_is_reconfigured_before_anything_moves_its_version() {
    let switch = &distributed_switch::DISTRIBUTED_SWITCH;
    let all = sent(
        switch,
        json!({"health_check_teaming": true, "network_io_control": true, "discovery_operation": "disabled"}),
    );
    assert!(all.starts_with(
        "<ReconfigureDvs_Task><spec xsi:type=\"VMwareDVSConfigSpec\"><configVersion>4</configVersion><linkDiscoveryProtocolConfig>\
         <protocol>cdp</protocol><operation>none</operation></linkDiscoveryProtocolConfig></spec></ReconfigureDvs_Task><EnableNetwork"
    ));
    assert!(
        all.contains("VMwareDVSTeamingHealthCheckConfig\"><enable>true</enable><interval>1</interval>"),
        "{all}"
    );
    assert!(sent(switch, json!({"mtu": 9000})).starts_with("force: "));
    assert!(sent(switch, json!({"netflow_collector": "192.0.2.7"})).contains("add `netflow_port`"));
    assert_eq!(read(switch).json("mirror_sessions"), json!(["tap"]));
}

#[test]
fn a_port_group_of_a_switch_is_sent_only_what_changes() {
    let groups = &switch_portgroups::SWITCH_PORTGROUPS;
    assert_eq!(
        ["dv.vlan", "dv.overrides"].map(|key| read(groups).json(key)),
        [json!("21"), json!(["block", "vlan"])]
    );
    let policy = sent(groups, json!({"dv.overrides": ["Block"]}));
    assert!(policy.starts_with("<ReconfigureDVPortgroup_Task><spec><policy xsi:type=\"VMwareDVSPortgroupPolicy\"><blockOverrideAllowed>true<"));
    assert!(
        policy.contains("true</portConfigResetAtDisconnect><vlanOverrideAllowed>false<")
            && !policy.contains("macManagement"),
        "{policy}"
    );
    let teaming = sent(groups, json!({"dv.standby": "uplink 1"}));
    let order = "<inherited>false</inherited><activeUplinkPort>Uplink 2</activeUplinkPort><standbyUplinkPort>Uplink 1</standbyUplinkPort>";
    assert!(teaming.starts_with("force: ") && teaming.contains(order), "{teaming}");
    assert!(sent(groups, json!({"dv.active": "vmnic0"})).contains("Uplink 1, Uplink 2"));
    assert!(sent(groups, json!({"dv.present": null})).contains("vmk1 of a is on dv"));
    let new = sent(
        groups,
        json!({"x/y.present": true, "x/y.vlan": "10-20", "x/y.promiscuous": true, "x/y.netflow": true}),
    );
    assert!(
        new.starts_with(
            "<AddDVPortgroup_Task><spec><name>x%2fy</name><numPorts>8</numPorts><defaultPortConfig"
        ),
        "{new}"
    );
    assert!(
        new.contains("<end>20</end></vlanId></vlan><ipfixEnabled>")
            && new.contains("</ipfixEnabled><macManagementPolicy>"),
        "{new}"
    );
}
