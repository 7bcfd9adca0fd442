//! What is particular to clusters and VMs.

use super::tests::{calls, changes, read, sent};
use super::*;
use crate::settings::prelude::*;

#[test]
fn a_rule_gives_its_members_by_name_and_keeps_those_that_it_cannot_see() {
    let rules = &rules::RULES;
    assert_eq!(
        ["apart.vms", "pinned.type"].map(|key| read(rules).json(key)),
        [json!(["VirtualMachine:vm-9", "web 1"]), json!("host_affinity")]
    );
    assert!(sent(rules, json!({"apart.enabled": false})).contains(
        "<rulesSpec><operation>edit</operation><info xsi:type=\"ClusterAntiAffinityRuleSpec\"><key>7</key><enabled>false</enabled><name>apart</name>\
         <ruleUuid>u7</ruleUuid><vm type=\"VirtualMachine\">vm-1</vm><vm type=\"VirtualMachine\">vm-9</vm></info></rulesSpec>"
    ));
    assert!(
        sent(rules, json!({"apart.present": null})).contains("<removeKey xsi:type=\"xsd:int\">7</removeKey>")
    );
    assert!(
        sent(rules, json!({"pinned.type": "host_anti_affinity"}))
            .contains("</vmGroupName><antiAffineHostGroupName>left<")
    );
}

#[test]
fn a_rule_that_cannot_be_is_refused_with_what_could() {
    let new =
        |sort: &str, vms: &str| sent(&rules::RULES, json!({"n.present": true, "n.type": sort, "n.vms": vms}));
    assert!(new("affinity", "WEB 1, a/b").contains(
        "<name>n</name><vm type=\"VirtualMachine\">vm-1</vm><vm type=\"VirtualMachine\">vm-2</vm>"
    ));
    assert!(new("affinity", "web 1").contains("two or more"));
    assert!(new("affinity", "web 1, twin").contains("vm-3, vm-4"));
    assert!(new("affinity", "web 1, web1").contains("did you mean 'web 1'"));
    assert!(new("dependency", "web 1").contains("takes `vm_group` and `depends_on`"));
    assert!(sent(&rules::RULES, json!({"apart.type": "affinity"})).contains("rule_absent"));
    let refusal =
        calls(&rules::RULES, &changes(&rules::RULES, json!({"pinned.host_group": "webs"}))).unwrap_err();
    assert!(refusal.reason.contains("left, spare") && refusal.obstacles == ["groups.webs"]);
}

#[test]
fn a_group_has_one_type_and_stays_while_a_rule_uses_it() {
    let groups = &groups::GROUPS;
    assert!(
        sent(groups, json!({"n.present": true, "n.hosts": "a"}))
            .contains("ClusterHostGroup\"><name>n</name><host type=\"HostSystem\">host-1<")
    );
    assert!(sent(groups, json!({"n.present": true})).contains("either `vms` or `hosts`"));
    assert!(sent(groups, json!({"webs.hosts": "a"})).contains("the other type"));
    assert!(sent(groups, json!({"left.present": null})).contains("the rules pinned use left"));
    assert!(
        sent(groups, json!({"spare.present": null})).contains("<removeKey xsi:type=\"xsd:string\">spare<")
    );
}

#[test]
fn the_admission_policy_is_sent_whole_and_only_when_it_changes() {
    let ha = &ha::HA;
    assert_eq!(["auto_percentages", "cpu_percent"].map(|key| read(ha).json(key)), [json!(true), json!(null)]);
    assert!(sent(ha, json!({"enabled": false})).contains("<dasConfig><enabled>false</enabled></dasConfig>"));
    assert!(sent(ha, json!({"cpu_percent": 25, "auto_percentages": false})).contains(
        "<cpuFailoverResourcesPercent>25</cpuFailoverResourcesPercent><memoryFailoverResourcesPercent>33</memoryFailoverResourcesPercent>\
         <failoverLevel>2</failoverLevel><autoComputePercentages>false<"
    ));
    assert!(sent(ha, json!({"admission_policy": "hosts", "failover_hosts": "a", "heartbeat_datastores": "vms"})).contains(
        "HostAdmissionControlPolicy\"><failoverHosts type=\"HostSystem\">host-1</failoverHosts><failoverLevel>2</failoverLevel>\
         </admissionControlPolicy><heartbeatDatastore type=\"Datastore\">datastore-1<"
    ));
    assert!(sent(ha, json!({"failover_hosts": "a"})).contains("add `admission_policy: hosts`"));
    assert!(sent(ha, json!({"admission_policy": "hosts"})).contains("give `failover_hosts`"));
}

#[test]
fn what_the_hardware_lacks_is_refused_with_what_it_has() {
    let mode = |mode: &str| sent(&evc::EVC, json!({"mode": mode}));
    assert_eq!(
        mode("Intel-Broadwell"),
        "<ConfigureEvcMode_Task><evcModeKey>intel-broadwell</evcModeKey></ConfigureEvcMode_Task>"
    );
    assert!(
        mode("intel-skylake").contains("use intel-broadwell or one below")
            && mode("amd-zen").contains("of a lack amd-zen")
    );
    assert!(mode("broadwel").contains("did you mean 'intel-broadwell'"));
    let power = |policy: &str| sent(&power_policy::POWER_POLICY, json!({"policy": policy}));
    assert!(
        power("High Performance").contains("<key>1</key>")
            && power("low").contains("accepted: static, dynamic")
    );
}

#[test]
fn a_vm_is_sent_its_options_in_the_order_of_the_schema() {
    let options = &vm_options::VM_OPTIONS;
    assert_eq!(
        sent(
            options,
            json!({"ft_encryption": "required", "vmotion_encryption": "required", "logging": true})
        ),
        "<ReconfigVM_Task><spec><flags><enableLogging>true</enableLogging></flags><migrateEncryption>required</migrateEncryption>\
         <ftEncryptionMode>ftEncryptionRequired</ftEncryptionMode></spec></ReconfigVM_Task>"
    );
    assert!(sent(options, json!({"graphics_3d": false})).contains("while the VM is off"));
    assert!(sent(options, json!({"secure_boot": true})).contains("takes EFI"));
}

#[test]
fn a_drive_is_sent_whole_with_the_version_that_was_read() {
    let devices = &devices::REMOVABLE_DEVICES;
    assert_eq!(Vec::from_iter(read(devices).names("connected")), ["cdrom-3000"]);
    assert_eq!(
        sent(devices, json!({"cdrom-3000.connected": false})),
        "<ReconfigVM_Task><spec><changeVersion>v1</changeVersion><deviceChange><operation>edit</operation><device xsi:type=\"VirtualCdrom\">\
         <key>3000</key><connectable><startConnected>true</startConnected><allowGuestControl>true</allowGuestControl><connected>false</connected>\
         </connectable></device></deviceChange></spec></ReconfigVM_Task>"
    );
}

#[test]
fn every_snapshot_of_the_tree_counts_and_a_vm_with_no_config_is_unreadable() {
    let family = snapshots::SNAPSHOTS.family();
    assert_eq!(
        read(&snapshots::SNAPSHOTS).names("created").collect::<std::collections::BTreeSet<_>>(),
        ["before", "before (2)"].into()
    );
    assert!(family.paths().iter().any(|path| family.read(path, &Default::default()).is_err()));
}
