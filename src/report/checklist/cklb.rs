//! The JSON checklist of STIG Viewer 3.

use serde_json::{Value, json};

use super::{Checklist, Rule};
use crate::report::text::time;

/// These hold DISA's own text, which is not shipped. Readers expect the keys all the same.
const LEFT_EMPTY: &str = "discussion check_content fix_text false_positives false_negatives mitigations potential_impacts \
                          third_party_tools mitigation_control responsibility security_override_guidance ia_controls";

fn uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub fn render(checklist: &Checklist) -> String {
    let (benchmark, stig_uuid, moment) = (checklist.benchmark, uuid(), time(Some(checklist.moment)));
    let [address, fqdn] = checklist.address_and_fqdn();
    let rules: Value = checklist.rules.iter().map(|it| rule(it, &stig_uuid, &moment)).collect();
    let target = json!({
        "target_type": "Computing", "host_name": checklist.host_name(), "ip_address": address, "mac_address": "",
        "fqdn": fqdn, "comments": checklist.comment(), "role": "None", "is_web_database": false,
        "technology_area": "", "web_db_site": "", "web_db_instance": "",
    });
    let stig = json!({
        "stig_name": benchmark.title(), "display_name": format!("VMware vSphere 8.0 {}", benchmark.product),
        "stig_id": benchmark.id, "version": benchmark.version, "release_info": checklist.release_info(),
        "uuid": stig_uuid, "reference_identifier": "", "size": checklist.rules.len(), "rules": rules,
    });
    let document = json!({
        "title": checklist.host_name(), "id": uuid(), "cklb_version": "1.0", "active": false, "mode": 1,
        "has_path": true, "target_data": target, "stigs": [stig],
    });
    format!("{document:#}\n")
}

fn rule(rule: &Rule, stig_uuid: &str, moment: &str) -> Value {
    let control = rule.control;
    let status = ["open", "not_reviewed", "not_a_finding", "not_applicable"][rule.outcome() as usize];
    let group = json!({"id": control.group_id, "title": control.srg, "description": ""});
    let mut entry = json!({
        "uuid": uuid(), "stig_uuid": stig_uuid, "group_id": control.group_id, "group_id_src": control.group_id,
        "rule_id": control.rule_id.trim_end_matches("_rule"), "rule_id_src": control.rule_id,
        "rule_version": control.id, "rule_title": control.title, "group_title": control.srg, "group_tree": [group],
        "severity": control.severity, "weight": "10.0", "classification": "Unclassified", "documentable": "false",
        "ccis": Vec::from_iter(control.ccis.split(';')), "legacy_ids": [], "overrides": {},
        "createdAt": moment, "updatedAt": moment,
        "status": status, "finding_details": rule.details, "comments": rule.comments,
    });
    LEFT_EMPTY.split(' ').for_each(|key| entry[key] = "".into());
    entry
}
