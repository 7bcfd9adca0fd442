//! What one master found, and the table that is made of one or more such answers. Pure.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::column::is_below;

/// What stands in a cell whose value is not known. The row's `unvouched` tells it from a value of that text.
pub const UNKNOWN: &str = "unknown";
/// A table is held whole, in the engine too.
const MAX_CELLS: usize = 1_000_000;

/// What one column gives for one object. A path with neither a value nor a gap is not set on it.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Cells {
    pub values: Vec<(String, Value)>,
    pub gaps: Vec<Gap>,
}

/// All that lies below `start` is not known.
#[derive(Debug, Deserialize, Serialize)]
pub struct Gap {
    pub start: String,
    /// The heading to show it under, if no other object has a value there.
    pub heading: String,
    pub reason: String,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Found {
    /// As they were typed.
    pub columns: Vec<String>,
    /// Each object's id, and its cells for each column.
    pub rows: Vec<(String, Vec<Cells>)>,
    /// The objects that the target may be wrong about.
    pub unvouched: BTreeMap<String, String>,
    /// Why whole objects may be missing.
    pub problems: Vec<String>,
    /// The columns and words that name nothing on this master, each with its error.
    pub unmatched: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Table {
    pub columns: Vec<String>,
    /// Each has `id` and every column; and `unvouched`, by column, if any value is not known.
    pub rows: Vec<Map<String, Value>>,
    /// Each object that is in doubt, with or without a row, and the reason.
    pub unvouched: BTreeMap<String, String>,
    pub problems: Vec<String>,
}

pub fn check_size(cells: usize) -> anyhow::Result<()> {
    anyhow::ensure!(
        cells <= MAX_CELLS,
        "the answer has more than {MAX_CELLS} values; name fewer columns, or fewer objects with -C"
    );
    Ok(())
}

/// A name is a mistake only if every master says so. The longest error is the one that has a suggestion.
pub fn unmatched_everywhere<'a>(
    each: impl Iterator<Item = &'a BTreeMap<String, String>> + Clone,
) -> BTreeMap<String, String> {
    let everywhere = |name: &String| {
        let errors: Option<Vec<_>> = each.clone().map(|unmatched| unmatched.get(name)).collect();
        Some((name.clone(), errors?.into_iter().max_by_key(|error| error.len())?.clone()))
    };
    each.clone().take(1).flat_map(BTreeMap::keys).filter_map(everywhere).collect()
}

pub fn refuse_unmatched(unmatched: &BTreeMap<String, String>) -> anyhow::Result<()> {
    anyhow::ensure!(unmatched.is_empty(), "{}", Vec::from_iter(unmatched.values().cloned()).join("\n"));
    Ok(())
}

impl Found {
    pub fn into_table(self) -> anyhow::Result<Table> {
        refuse_unmatched(&self.unmatched)?;
        let headings: Vec<_> = (0..self.columns.len()).map(|column| self.headings(column)).collect();
        let columns: IndexSet<_> = headings.iter().flatten().cloned().collect();
        check_size(columns.len() * self.rows.len())?;
        let (mut rows, mut unvouched) = (Vec::new(), self.unvouched);
        for (id, cells) in self.rows {
            let mut row = Map::from_iter([("id".to_owned(), id.as_str().into())]);
            row.extend(columns.iter().map(|path| (path.clone(), Value::Null)));
            let mut doubts = Map::new();
            for (Cells { values, gaps }, headings) in cells.into_iter().zip(&headings) {
                for Gap { start, reason, .. } in gaps {
                    for path in headings.iter().filter(|path| is_below(path, &start)) {
                        row.insert(path.clone(), UNKNOWN.into());
                        doubts.insert(path.clone(), reason.as_str().into());
                    }
                    unvouched.entry(id.clone()).or_insert(reason);
                }
                row.extend(values);
            }
            if !doubts.is_empty() {
                row.insert("unvouched".into(), doubts.into());
            }
            rows.push(row);
        }
        Ok(Table { columns: columns.into_iter().collect(), rows, unvouched, problems: self.problems })
    }

    /// The paths that a column stands for. Never none.
    fn headings(&self, column: usize) -> Vec<String> {
        let cells = || self.rows.iter().filter_map(|(_, cells)| cells.get(column));
        let mut paths: BTreeSet<_> = cells().flat_map(|cells| &cells.values).map(|(path, _)| path).collect();
        // The longest start first, so that a gap of one grain gives its heading to a gap of them all.
        let gaps: BTreeMap<_, _> =
            cells().flat_map(|cells| &cells.gaps).map(|gap| (&gap.start, gap)).collect();
        for gap in gaps.values().rev() {
            if !paths.iter().any(|path| is_below(path, &gap.start)) {
                paths.insert(&gap.heading);
            }
        }
        if paths.is_empty() {
            paths.insert(&self.columns[column]);
        }
        paths.into_iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn table(rows: Value) -> Value {
        let found = Found {
            columns: vec!["dns.*".into()],
            rows: serde_json::from_value(rows).unwrap(),
            ..Found::default()
        };
        json!(found.into_table().unwrap().rows)
    }

    #[test]
    fn what_is_not_known_is_told_from_what_is_not_set() {
        let away =
            json!(["c", [{"values": [], "gaps": [{"start": "dns", "heading": "dns.*", "reason": "away"}]}]]);
        let (set, unset) = (
            json!(["a", [{"values": [["dns.domain", "x"]], "gaps": []}]]),
            json!(["b", [{"values": [], "gaps": []}]]),
        );
        let expected = json!([
            {"id": "a", "dns.domain": "x"},
            {"id": "b", "dns.domain": null},
            {"id": "c", "dns.domain": UNKNOWN, "unvouched": {"dns.domain": "away"}},
        ]);
        assert_eq!(table(json!([set, unset, away])), expected);
        assert_eq!(
            table(json!([away])),
            json!([{"id": "c", "dns.*": UNKNOWN, "unvouched": {"dns.*": "away"}}])
        );
    }

    #[test]
    fn a_name_that_one_master_knows_is_no_mistake() {
        let lacking =
            |names: &[&str], error: &str| names.iter().map(|name| (name.to_string(), error.into())).collect();
        let each: [BTreeMap<_, _>; 2] = [lacking(&["a", "b"], "none"), lacking(&["b"], "none; did you mean")];
        assert_eq!(unmatched_everywhere(each.iter()), each[1]);
    }
}
