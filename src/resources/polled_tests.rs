//! What is particular to accounts, access, esxcli and the appliance.

use super::tests::{calls, changes, read, sent};
use super::*;
use crate::settings::Via;
use crate::settings::prelude::*;

/// Each REST call as its method, path and body.
fn rest(resource: &'static Resource, values: Value) -> Vec<String> {
    let line = |call: Call| match call.via {
        Via::Rest(path, body) => format!("{} {path} {body}", call.method),
        _ => panic!("{} is no REST call", call.method),
    };
    calls(resource, &changes(resource, values)).unwrap().into_iter().map(line).collect()
}

#[test]
fn the_accounts_that_a_host_needs_are_never_written() {
    let accounts = &accounts::ACCOUNTS;
    assert!(sent(accounts, json!({"dcui.password": "x"})).contains("never written"));
    assert!(sent(accounts, json!({"root.present": null})).contains("never removed"));
    assert!(sent(accounts, json!({"root.role": "read_only"})).starts_with("force: "));
    assert!(sent(accounts, json!({"new.present": true})).contains("add `password`"));
    assert_eq!(read(accounts).json("ops.role"), "none");
}

#[test]
fn a_trap_target_keeps_its_community_and_a_new_one_takes_the_first() {
    let request = sent(&snmp::SNMP, json!({"targets": ["nms", "other@1162"]}));
    assert!(
        request.contains("<hostName>nms</hostName><port>162</port><community>traps</community>"),
        "{request}"
    );
    assert!(
        request.contains("<hostName>other</hostName><port>1162</port><community>one</community>"),
        "{request}"
    );
    let refused =
        snmp::SNMP.family().type_of("targets").parse(&json!("nms@162/hunter2"), &Setting::Bool(true));
    assert!(!refused.unwrap_err().0.contains("hunter2"));
}

#[test]
fn what_a_host_lacks_is_refused_with_what_it_has() {
    assert!(sent(&sshd::SSHD, json!({"permittunel.value": "no"})).contains("did you mean 'permittunnel'"));
    assert!(sent(&kernel::KERNEL, json!({"disableHwrng.value": 3})).contains("true or false"));
    assert!(sent(&kernel::KERNEL, json!({"entropySources.value": "lots"})).contains("takes a number"));
    assert!(sent(&modules::MODULES, json!({"lpfx.options": "a=1"})).contains("lpfc"));
    assert!(sent(&hardening::HARDENING, json!({"key_persistence": false})).contains("this version"));
    assert!(sent(&coredump::COREDUMP, json!({"host_vnic": "vmk9"})).contains("vmk0"));
    assert!(sent(&roles::ROLES, json!({"Salt.privilege_ids": ["Folder.Delet"]})).contains("Folder.Delete"));
}

#[test]
fn what_could_lock_the_engine_out_needs_force() {
    let (roles, permissions) = (&roles::ROLES, &permissions::PERMISSIONS);
    assert!(sent(roles, json!({"Salt.privilege_ids": ["Folder.Delete"]})).starts_with("force: "));
    assert!(
        sent(roles, json!({"Salt.privilege_ids": ["folder.create", "Folder.Delete"]})).starts_with("<Update")
    );
    assert!(sent(permissions, json!({r"lab\robots.present": null})).starts_with("force: "));
    assert!(
        sent(permissions, json!({r"lab\ann.present": true, r"lab\ann.role": "admin"}))
            .starts_with("<SetEntity")
    );
}

#[test]
fn a_category_is_never_narrowed_and_allows_one_tag_if_it_says_so() {
    assert!(
        sent(&tags::TAG_CATEGORIES, json!({"a/b.associable_types": ["Datastore"]})).contains("cannot narrow")
    );
    assert!(
        sent(&attached_tags::ATTACHED_TAGS, json!({"a%2fb/test.present": true})).contains("allows one tag")
    );
    assert_eq!(
        rest(&tags::TAGS, json!({"a%2fb/prod.description": "x"})),
        [r#"PATCH cis/tagging/tag/t1 {"description":"x"}"#]
    );
}

#[test]
fn an_alarm_keeps_its_action() {
    let request = sent(&alarms::ALARMS, json!({"Off.enabled": false}));
    assert!(
        request.contains("<enabled>false</enabled>")
            && request.contains("GroupAlarmAction")
            && !request.contains("<key>")
    );
    assert_eq!(read(&alarms::ALARMS).json("Off.event"), json!(["VmPoweredOffEvent"]));
}

#[test]
fn the_appliance_gets_its_servers_before_it_follows_them() {
    let appliance = &appliance::APPLIANCE;
    assert_eq!(
        rest(appliance, json!({"time_sync": "ntp", "ntp_servers": "a"})),
        [r#"PUT appliance/ntp {"servers":["a"]}"#, r#"PUT appliance/timesync {"mode":"NTP"}"#]
    );
    assert!(sent(appliance, json!({"time_sync": "ntp"})).contains("`ntp_servers`"));
    assert_eq!(read(appliance).json("syslog"), json!(["udp://[2001:db8::1]:514"]));
}

#[test]
fn a_certificate_and_a_licence_give_their_ends() {
    assert_eq!(read(&certificate::CERTIFICATE).json("issuer"), json!(["O=Example, Inc.", "CN=ca"]));
    assert!(read(&certificate::CERTIFICATE).json("expires").as_str().unwrap().starts_with("2036-12-"));
    assert_eq!(
        Value::from(read(&license::LICENSE).to_map()),
        json!({"edition": "eval", "expires": "2030-01-02T00:00:00Z"})
    );
}
