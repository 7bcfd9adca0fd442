//! The XML checklist of STIG Viewer 2.

use std::io;

use super::xml::{Writer, document, leaves, node};
use super::{Checklist, Rule};

/// These hold DISA's own text, which is not shipped. Readers expect the entries all the same.
const LEFT_EMPTY: [&str; 6] =
    ["Vuln_Discuss", "IA_Controls", "Check_Content", "Fix_Text", "False_Positives", "False_Negatives"];
const ALSO_EMPTY: [&str; 6] = [
    "Mitigations",
    "Potential_Impact",
    "Third_Party_Tools",
    "Mitigation_Control",
    "Responsibility",
    "Security_Override_Guidance",
];

pub fn render(checklist: &Checklist) -> String {
    document(|out| {
        node(out, "CHECKLIST", &[], |out| {
            node(out, "ASSET", &[], |out| asset(out, checklist))?;
            node(out, "STIGS", &[], |out| node(out, "iSTIG", &[], |out| stig(out, checklist)))
        })
    })
}

fn asset(out: &mut Writer, checklist: &Checklist) -> io::Result<()> {
    let [address, fqdn] = checklist.address_and_fqdn();
    leaves(
        out,
        &[
            ("ROLE", "None"),
            ("ASSET_TYPE", "Computing"),
            ("HOST_NAME", &checklist.host_name()),
            ("HOST_IP", &address),
            ("HOST_MAC", ""),
            ("HOST_FQDN", &fqdn),
            ("TARGET_COMMENT", &checklist.comment()),
            ("TECH_AREA", ""),
            ("TARGET_KEY", ""),
            ("WEB_OR_DATABASE", "false"),
            ("WEB_DB_SITE", ""),
            ("WEB_DB_INSTANCE", ""),
        ],
    )
}

fn stig(out: &mut Writer, checklist: &Checklist) -> io::Result<()> {
    let benchmark = checklist.benchmark;
    let (title, release, uuid) =
        (benchmark.title(), checklist.release_info(), uuid::Uuid::new_v4().to_string());
    let info = [
        ("version", benchmark.version),
        ("classification", "UNCLASSIFIED"),
        ("customname", ""),
        ("stigid", benchmark.id),
        ("description", ""),
        ("filename", ""),
        ("releaseinfo", &release),
        ("title", &title),
        ("uuid", &uuid),
        ("notice", "terms-of-use"),
        ("source", ""),
    ];
    node(out, "STIG_INFO", &[], |out| {
        info.into_iter().try_for_each(|(name, text)| {
            node(out, "SI_DATA", &[], |out| leaves(out, &[("SID_NAME", name), ("SID_DATA", text)]))
        })
    })?;
    let reference = format!("{title} :: Version {}, {release}", benchmark.version);
    checklist
        .rules
        .iter()
        .try_for_each(|rule| node(out, "VULN", &[], |out| vuln(out, rule, &reference, &uuid)))
}

fn vuln(out: &mut Writer, rule: &Rule, reference: &str, uuid: &str) -> io::Result<()> {
    let control = rule.control;
    let mut data = vec![
        ("Vuln_Num", control.group_id),
        ("Severity", control.severity),
        ("Group_Title", control.srg),
        ("Rule_ID", control.rule_id),
        ("Rule_Ver", control.id),
        ("Rule_Title", control.title),
    ];
    data.extend(LEFT_EMPTY.map(|name| (name, "")));
    data.push(("Documentable", "false"));
    data.extend(ALSO_EMPTY.map(|name| (name, "")));
    data.extend([("Weight", "10.0"), ("STIGRef", reference), ("STIG_UUID", uuid)]);
    data.extend(control.ccis.split(';').map(|cci| ("CCI_REF", cci)));
    for (name, text) in data {
        node(out, "STIG_DATA", &[], |out| {
            leaves(out, &[("VULN_ATTRIBUTE", name), ("ATTRIBUTE_DATA", text)])
        })?;
    }
    leaves(
        out,
        &[
            ("STATUS", ["Open", "Not_Reviewed", "NotAFinding", "Not_Applicable"][rule.outcome() as usize]),
            ("FINDING_DETAILS", &rule.details),
            ("COMMENTS", &rule.comments),
            ("SEVERITY_OVERRIDE", ""),
            ("SEVERITY_JUSTIFICATION", ""),
        ],
    )
}
