//! A plan for people, with equal rows grouped: as text, and as Markdown.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::cli::output::plain;
use crate::plan::Plan;
use crate::plan::model::{Edit, Row, Tree};

/// The ids that are named in a group.
const NAMED: usize = 3;
/// The characters that are shown of one value or message.
const LONGEST: usize = 400;
/// The bytes of each section in Markdown. A comment on GitHub may have 65,536 characters.
const SECTION_BYTES: usize = 6000;

/// Shows text that came from a file or from vSphere.
type Quote = fn(&str) -> String;

struct Section {
    title: &'static str,
    /// Each with the objects that it is about.
    lines: Vec<(String, String)>,
}

pub fn text(plan: &Plan) -> String {
    let mut page = String::new();
    for Section { title, lines } in sections(plan, shortened) {
        page += &format!("{title}\n");
        for (line, ids) in lines {
            page += &if ids.is_empty() { format!("  {line}\n") } else { format!("  {line}\n      {ids}\n") };
        }
        page.push('\n');
    }
    format!("{page}{}\n", summary(plan))
}

pub fn markdown(plan: &Plan) -> String {
    let mut page = format!("### Halosphere plan\n\n{}\n", summary(plan));
    for Section { title, lines } in sections(plan, code) {
        page += &format!("\n#### {title}\n\n");
        let start = page.len();
        for (number, (line, ids)) in lines.iter().enumerate() {
            let item = if ids.is_empty() { format!("- {line}\n") } else { format!("- {line}\n  - {ids}\n") };
            if page.len() - start + item.len() > SECTION_BYTES {
                page += &format!("- and {} more, which `--json` lists\n", lines.len() - number);
                break;
            }
            page += &item;
        }
    }
    page
}

fn shortened(text: &str) -> String {
    let line = plain(&text.into());
    line.char_indices().nth(LONGEST).map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

/// A code span, in which nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let text = shortened(text);
    match text.split(|c| c != '`').map(str::len).max().unwrap_or(0) {
        0 if !text.is_empty() => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

fn some_of<'a>(ids: impl ExactSizeIterator<Item = &'a str>, most: usize, quote: Quote) -> String {
    let more = ids.len().saturating_sub(most);
    let named = crate::input::join(ids.take(most).map(quote));
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// One line for the rows that read alike, in the order of the first of each.
fn grouped<T>(rows: &[Row<T>], quote: Quote, say: impl Fn(&T) -> String) -> Vec<(String, String)> {
    let mut groups: IndexMap<_, IndexSet<&str>> = IndexMap::new();
    for row in rows {
        groups.entry((row.kind, say(&row.what))).or_default().insert(&row.id);
    }
    let lines = groups.into_iter().map(|((kind, said), ids)| {
        (format!("{}: {said}", counted(ids.len(), kind.noun())), some_of(ids.into_iter(), NAMED, quote))
    });
    lines.collect()
}

fn sections(plan: &Plan, quote: Quote) -> Vec<Section> {
    let value = |value: &Value| if value.is_null() { "unset".into() } else { quote(&value.to_string()) };
    let edit = |edit: Edit| ["added", "changed", "removed"][edit as usize];
    let tree = |tree: Tree| ["states", "pillar"][tree as usize];
    let alone = |line: String| (line, String::new());
    let errors = grouped(&plan.errors, quote, |it| match &it.state_id {
        Some(state) => format!("{}: {}", quote(state), quote(&it.error)),
        None => quote(&it.error),
    });
    let changes = grouped(&plan.changes, quote, |it| {
        let waived = if it.waived { ", waived" } else { "" };
        format!("{} {} → {} ({}{waived})", quote(&it.path), value(&it.old), value(&it.new), it.risk)
    });
    let conflicts = grouped(&plan.conflicts, quote, |it| {
        format!("{} and {} disagree on {}", quote(&it.first), quote(&it.second), quote(&it.path))
    });
    let dropped = grouped(&plan.dropped, quote, |it| format!("{} ({})", quote(&it.state_id), quote(&it.fun)));
    let audits = grouped(&plan.audits, quote, |it| {
        format!("{} is {}, which does not pass {}", quote(&it.path), value(&it.actual), value(&it.expected))
    });
    let policy =
        grouped(&plan.policy, quote, |it| format!("{} {}: {}", it.what, edit(it.change), quote(&it.text)));
    let unknown = grouped(&plan.unknown, quote, |it| quote(&it.reason));
    let minions = |ids: Vec<&String>, words: &str| {
        let line = format!("{} {words}", counted(ids.len(), "minion"));
        (!ids.is_empty()).then(|| (line, some_of(ids.into_iter().map(String::as_str), 20, quote)))
    };
    let minions = [
        minions(plan.minions.iter().collect(), "reached"),
        minions(plan.unvouched.keys().collect(), "that the index cannot vouch for"),
    ];
    let minions = minions.into_iter().flatten().chain(plan.notes.iter().map(|note| alone(quote(note))));
    let replaced = plan.replaced.iter();
    let replaced =
        replaced.map(|it| format!("{}: {} in place of {}", tree(it.kind), quote(&it.by), quote(&it.source)));
    let files =
        plan.files.iter().map(|it| format!("{}: {} {}", tree(it.kind), quote(&it.path), edit(it.change)));
    let all = [
        ("Errors", errors),
        ("Changes", changes),
        ("New conflicts", conflicts),
        ("States dropped", dropped),
        ("Audits that would fail", audits),
        ("Waivers and windows", policy),
        ("Not judged", unknown),
        ("Minions", minions.collect()),
        ("Files", replaced.chain(files).map(alone).collect()),
    ];
    all.into_iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(|(title, lines)| Section { title, lines })
        .collect()
}

fn summary(plan: &Plan) -> String {
    if plan.files.is_empty() {
        return "No difference: the files are the same as the master's.".into();
    }
    let counts = [
        (plan.errors.len(), "error"),
        (plan.changes.len(), "change"),
        (plan.conflicts.len(), "new conflict"),
        (plan.dropped.len(), "dropped state"),
        (plan.audits.len(), "failing audit"),
        (plan.policy.len(), "policy change"),
        (plan.unknown.iter().map(|row| &row.id).collect::<IndexSet<_>>().len(), "unjudged object"),
        (plan.minions.len(), "minion"),
    ];
    let found = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    let found = Some(crate::input::join(found)).filter(|found| !found.is_empty());
    let found = found.unwrap_or_else(|| "No difference".into());
    format!("{found}. The edit reaches {} of {}.", plan.reached, counted(plan.objects, "object"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan_of(values: impl IntoIterator<Item = Value>) -> Plan {
        let change = |(number, new): (usize, Value)| {
            json!({"id": format!("esx{number}"), "kind": "esxi", "state_id": "bias", "path": "options.Power.PerfBias",
                   "old": 17, "new": new, "risk": "safe", "waived": false})
        };
        let changes = values.into_iter().enumerate().map(change).collect();
        Plan { changes: serde_json::from_value(changes).unwrap(), ..Plan::default() }
    }

    #[test]
    fn equal_changes_are_one_line() {
        let page = text(&plan_of([4, 4, 5, 4, 4].map(Value::from)));
        let wanted = "Changes\n  4 hosts: options.Power.PerfBias 17 → 4 (safe)\n      esx0, esx1, esx3 and 1 more\n  \
                      1 host: options.Power.PerfBias 17 → 5 (safe)\n      esx2\n";
        assert!(page.starts_with(wanted), "{page}");
    }

    #[test]
    fn a_value_stays_text_in_markdown() {
        assert_eq!(code("`` @all\n# <b>`"), "``` `` @all\\n# <b>` ```");
    }

    #[test]
    fn markdown_fits_a_comment_and_says_what_it_leaves_out() {
        let page = markdown(&plan_of((0..5000).map(Value::from)));
        assert!(page.len() < SECTION_BYTES + 500);
        let shown = page.matches("1 host:").count();
        assert!(page.contains(&format!("- and {} more", 5000 - shown)));
    }
}
