use serde_json::json;

use super::*;
use crate::vsphere::tls::Trust;

fn parse(block: Value) -> Result<Config> {
    Config::parse(block.as_object().unwrap())
}

fn vcenter(entry: Value) -> Result<crate::vsphere::Endpoint> {
    parse(json!({"vcenters": {"vc1": entry}}))
        .unwrap()
        .vcenters
        .remove(0)
        .access
        .map(|(endpoint, _)| endpoint)
}

#[test]
fn case_and_quotes_do_not_change_the_meaning() {
    let entry = json!({"Host": "vc.test:8443", "USER": "u", "password": "p", "read-only": "Yes"});
    let config =
        parse(json!({"vCenters": {"VC1": entry}, "Kinds": "ESXi, VM", "max_targets": "10"})).unwrap();
    assert_eq!((config.kinds, config.max_targets), (vec![Kind::Esxi, Kind::Vm], 10));
    let (endpoint, _) = config.vcenters[0].access.as_ref().unwrap();
    assert_eq!(
        (config.vcenters[0].name.as_str(), endpoint.url.as_str()),
        ("vc1", "https://vc.test:8443/sdk")
    );
    assert!(endpoint.read_only && endpoint.trust == Trust::SystemRoots);
}

#[test]
fn a_misspelt_option_is_named_with_its_remedy() {
    assert!(parse(json!({"vcenter": {}})).unwrap_err().0.contains("did you mean 'vcenters'?"));
    let error = vcenter(json!({"host": "h", "user": "u", "password": "p", "readonly": true})).unwrap_err();
    assert!(error.0.starts_with("vcenters: vc1: 'readonly' is not") && error.0.contains("'read_only'?"));
}

#[test]
fn a_misplaced_read_only_stops_the_engine() {
    let entry = json!({"host": "h", "user": "u", "password": "p"});
    assert!(
        parse(json!({"vcenters": {"vc1": entry, "read_only": true}})).unwrap_err().0.contains("indent it")
    );
}

#[test]
fn no_message_quotes_the_password() {
    let wrong = [
        json!({"host": "h", "user": "u", "password": 424242}),
        json!({"host": "https://u:424242@h", "user": "u", "password": "p"}),
        json!({"host": "h", "user": "u", "password_file": "424242"}),
        json!([{"password": "424242"}]),
        json!({"host": {"password": "424242"}, "user": "u", "password": "p"}),
    ];
    for entry in wrong {
        assert!(!vcenter(entry).unwrap_err().0.contains("424242"));
    }
    for vcenters in [json!([{"password": "424242"}]), json!({"password:424242": null})] {
        assert!(!parse(json!({"vcenters": vcenters})).unwrap_err().0.contains("424242"));
    }
}

#[test]
fn an_ipv6_address_needs_brackets_only_before_a_port() {
    let url =
        |host| vcenter(json!({"host": host, "user": "u", "password": "p"})).map(|it| it.url.to_string());
    assert_eq!(url(json!("::1")).unwrap(), "https://[::1]/sdk");
    assert_eq!(url(json!("[::1]:8443")).unwrap(), "https://[::1]:8443/sdk");
    assert!(url(json!("https://::1")).unwrap_err().0.contains("[2001:db8::1]:8443"));
    assert!(url(json!(["::1"])).unwrap_err().0.contains("in quotes"));
}

#[test]
fn secret_keys_are_globs_in_any_case() {
    let keys = |given| parse(json!({"secret_keys": given})).unwrap().secret_keys;
    assert_eq!(keys(json!("*.PIN, a")), keys(json!(["*.pin", " a"])));
    assert_eq!(keys(json!("*.PIN")), ["*.pin"]);
}

#[test]
fn contradictory_trust_and_plain_http_are_refused() {
    let with = |key: &str, value| {
        vcenter(json!({"host": "h", "user": "u", "password": "p", "ca_file": "/c", key: value}))
    };
    assert!(with("verify_ssl", json!(false)).is_err() && with("host", json!("http://h")).is_err());
    assert!(with("verify_ssl", json!(true)).is_ok());
}

#[test]
fn an_empty_choice_of_objects_and_a_relative_path_are_refused() {
    for block in [json!({"kinds": []}), json!({"include": {}}), json!({"include": {"tag": ""}})] {
        assert!(parse(block).unwrap_err().0.contains("would remove every object"));
    }
    assert!(parse(json!({"exclude": [], "vm_targets": []})).is_ok());
    assert!(parse(json!({"state_dir": "data"})).unwrap_err().0.contains("full path"));
}

#[test]
fn every_option_is_documented() {
    let page = include_str!("../../docs/configuration.md");
    for option in OPTIONS.iter().chain(vcenter::OPTIONS) {
        assert!(page.contains(&format!("`{option}`")), "{option} is missing from docs/configuration.md");
    }
}
