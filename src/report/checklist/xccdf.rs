//! An XCCDF 1.2 `TestResult`, which refers to DISA's benchmark by its id.

use std::io;

use super::xml::{Writer, document, leaf, node};
use super::{Checklist, Outcome, Rule};
use crate::report::text::{printable, time};

const OWN: &str = "urn:halosphere:xccdf";

pub fn render(checklist: &Checklist) -> String {
    let moment = time(Some(checklist.moment));
    let attributes = [
        ("xmlns", "http://checklists.nist.gov/xccdf/1.2"),
        ("xmlns:hs", OWN),
        ("id", &format!("xccdf_halosphere_testresult_{}", checklist.benchmark.id)),
        ("end-time", &moment),
        ("test-system", concat!("cpe:/a:halosphere:halosphere:", env!("CARGO_PKG_VERSION"))),
    ];
    document(|out| node(out, "TestResult", &attributes, |out| results(out, checklist)))
}

fn results(out: &mut Writer, checklist: &Checklist) -> io::Result<()> {
    let benchmark = format!("xccdf_mil.disa.stig_benchmark_{}", checklist.benchmark.id);
    leaf(out, "benchmark", &[("href", &benchmark), ("id", &benchmark)], "")?;
    leaf(out, "title", &[], &checklist.benchmark.title())?;
    leaf(out, "remark", &[], &checklist.comment())?;
    leaf(out, "target", &[], &checklist.host_name())?;
    let [address, _] = checklist.address_and_fqdn();
    if !address.is_empty() {
        leaf(out, "target-address", &[], &address)?;
    }
    node(out, "target-facts", &[], |out| {
        let name = [("name", "urn:xccdf:fact:asset:identifier:host_name"), ("type", "string")];
        leaf(out, "fact", &name, &printable(checklist.object.name))
    })?;
    checklist.rules.iter().try_for_each(|rule| rule_result(out, rule))?;
    // By XCCDF's rules, what is not checked or not applicable is not scored.
    let count = |outcome| checklist.rules.iter().filter(|rule| rule.outcome() == outcome).count();
    let (passed, failed) = (count(Outcome::NotAFinding), count(Outcome::Open));
    let score =
        [("system", "urn:xccdf:scoring:flat-unweighted"), ("maximum", &(passed + failed).to_string())];
    leaf(out, "score", &score, &passed.to_string())
}

fn rule_result(out: &mut Writer, rule: &Rule) -> io::Result<()> {
    let control = rule.control;
    let id = format!("xccdf_mil.disa.stig_rule_{}", control.rule_id);
    let attributes =
        [("idref", id.as_str()), ("severity", control.severity), ("version", control.id), ("weight", "10.0")];
    node(out, "rule-result", &attributes, |out| {
        leaf(out, "result", &[], ["fail", "notchecked", "pass", "notapplicable"][rule.outcome() as usize])?;
        for cci in control.ccis.split(';') {
            leaf(out, "ident", &[("system", "http://cyber.mil/cci")], cci)?;
        }
        leaf(
            out,
            "message",
            &[("severity", "info")],
            format!("{}\n{}", rule.details, rule.comments).trim_end(),
        )?;
        // XCCDF has no place for a reviewer's comment. STIG Manager looks for one here.
        node(out, "check", &[("system", OWN)], |out| {
            node(out, "check-content", &[], |out| {
                leaf(out, "hs:detail", &[], &rule.details)?;
                leaf(out, "hs:comment", &[], &rule.comments)
            })
        })
    })
}
