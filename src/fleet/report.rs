//! `report` over several masters.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::View;
use crate::drift::Query;
use crate::drift::query::Filter;
use crate::input::items;
use crate::store;

impl View {
    pub fn report(mut self) -> anyhow::Result<Value> {
        self.check()?;
        let masters = self.masters(|_| None);
        let covered: Vec<_> = self.shares().map(|share| self.is_covered(share)).collect();
        let mut problems = Vec::from_iter(self.never_seen_notice());
        let (filters, unmatched) = (self.filters(), self.unmatched(covered.iter().all(|is| *is)));
        let filter = Filter::new(&Query::deserialize(filters.clone().unwrap_or(json!({})))?)?;
        let (mut objects, mut pauses, mut waivers, mut changes) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut as_of, mut since) = (Value::Null, Value::Null);
        for (share, is_covered) in self.own.iter_mut().chain(&mut self.lower).zip(covered) {
            let from_there = |mut row: Map<String, Value>| {
                row.insert("master".into(), share.id.as_str().into());
                row
            };
            // It serves minions alone, and what it says of having judged nothing is no problem here.
            if share.has_no_vcenter {
                continue;
            }
            let Some(Value::Object(mut answer)) = share.answer.take() else {
                if !is_covered {
                    problems.push(share.trouble());
                    let asked_for = share.objects.iter().filter(|object| {
                        let id = object.get("id").and_then(Value::as_str).unwrap_or_default();
                        filter.takes_status("unknown") && filter.takes_id(id)
                    });
                    objects.extend(asked_for.map(|object| from_there(unknown(object, share.trouble()))));
                }
                continue;
            };
            let mut rows = |key| serde_json::from_value::<Vec<_>>(answer.remove(key).unwrap_or(json!([])));
            objects.extend(rows("objects")?.into_iter().map(from_there));
            pauses.extend(rows("pauses")?.into_iter().map(from_there));
            waivers.extend(rows("waivers")?.into_iter().map(from_there));
            changes.extend(rows("changes")?.into_iter().map(from_there));
            let own_problems = answer.get("problems").into_iter().flat_map(items).filter_map(Value::as_str);
            problems.extend(own_problems.map(|problem| format!("on the master {}: {problem}", share.id)));
            as_of = answer.remove("as_of").unwrap_or(as_of);
            since = answer.remove("since").unwrap_or(since);
        }
        let is_whole = since.is_null() && filters.as_ref().is_none_or(|filters| *filters == json!({}));
        if objects.is_empty()
            && problems.is_empty()
            && (is_whole || self.shares().all(|it| it.has_no_vcenter))
        {
            problems.push("no master has a vSphere object, so nothing was judged".into());
        }
        let generated = store::time(store::now());
        let mut report = json!({"generated": generated, "as_of": as_of, "problems": problems, "masters": masters, "pauses": pauses});
        for (rows, key) in [(&mut waivers, "until"), (&mut changes, "time")] {
            rows.sort_by_cached_key(|row| row.get(key).map(Value::to_string));
        }
        (report["since"], report["unmatched"]) = (since, unmatched.into());
        if let Some(filters) = filters {
            report["filters"] = filters;
        }
        for (key, rows) in [("objects", objects), ("waivers", waivers), ("changes", changes)] {
            report[key] = rows.into_iter().map(Value::Object).collect();
        }
        Ok(report)
    }

    fn reports(&self) -> impl Iterator<Item = &Value> {
        self.shares().filter(|share| !share.has_no_vcenter).filter_map(|share| share.answer.as_ref())
    }

    /// Those that the masters applied. `None` if one is of a release that takes none.
    fn filters(&self) -> Option<Value> {
        self.reports().try_fold(json!({}), |_, answer| answer.get("filters").cloned())
    }

    /// A filter has matched nothing only if it has on every master, and none is missing.
    fn unmatched(&self, is_complete: bool) -> Map<String, Value> {
        let mut all =
            self.reports().map(|answer| answer["unmatched"].as_object().cloned().unwrap_or_default());
        let mut common = all.next().filter(|_| is_complete).unwrap_or_default();
        for other in all {
            common.retain(|key, _| other.contains_key(key));
            // The name that was meant may be on any of them.
            let has_guess = |error: &&Value| error.as_str().is_some_and(|text| text.contains("did you mean"));
            for (key, error) in &mut common {
                if let Some(better) = other.get(key).filter(has_guess) {
                    error.clone_from(better);
                }
            }
        }
        common
    }
}

fn unknown(object: &Map<String, Value>, reason: String) -> Map<String, Value> {
    let verdict = [("status", json!("unknown")), ("reason", json!(reason)), ("states", json!([]))];
    object.clone().into_iter().chain(verdict.map(|(key, value)| (key.into(), value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(lower: Value) -> Value {
        let view = json!({"own": null, "lower": lower, "minions": [], "never_seen": []});
        View::deserialize(view).unwrap().report().unwrap()
    }

    fn master(id: &str, unmatched: Value) -> Value {
        let answer = json!({
            "filters": {"id": ["esx*"]}, "problems": [], "objects": [], "unmatched": unmatched,
            "waivers": [{"until": id}], "changes": [{"time": id}],
        });
        json!({"id": id, "answered": true, "answer": answer})
    }

    #[test]
    fn a_filter_is_mistaken_only_if_every_master_says_so() {
        let misses = |id, error: &str| master(id, json!({"id esx*": error}));
        let report = merged(json!([misses("b", "no"), master("a", json!({}))]));
        assert_eq!((&report["unmatched"], &report["problems"]), (&json!({}), &json!([])));
        assert_eq!([&report["waivers"][0]["master"], &report["changes"][0]["master"]], ["a", "a"]);
        let report = merged(json!([misses("a", "no"), misses("b", "did you mean")]));
        assert_eq!(report["unmatched"], json!({"id esx*": "did you mean"}));
    }

    #[test]
    fn a_silent_masters_objects_are_unknown_as_far_as_they_were_asked_for() {
        let silent = json!({"id": "b", "objects": [{"id": "esx2"}, {"id": "vm.web"}]});
        let report = merged(json!([master("a", json!({"id esx*": "no"})), silent]));
        assert_eq!(
            (items(&report["objects"]).len(), &report["objects"][0]["status"]),
            (1, &json!("unknown"))
        );
        assert_eq!(report["unmatched"], json!({}));
    }

    #[test]
    fn a_master_that_ignored_the_filters_is_not_said_to_have_applied_them() {
        let old = json!({"id": "b", "answered": true, "answer": {"problems": [], "objects": []}});
        assert!(merged(json!([old, master("a", json!({}))])).get("filters").is_none());
    }
}
