//! `report` over several masters.

use serde_json::{Map, Value, json};

use super::View;
use crate::input::items;
use crate::store;

impl View {
    pub fn report(mut self) -> anyhow::Result<Value> {
        self.check()?;
        let masters = self.masters(|_| None);
        let covered: Vec<_> = self.shares().map(|share| self.is_covered(share)).collect();
        let mut problems = Vec::from_iter(self.never_seen_notice());
        let (mut objects, mut pauses, mut as_of) = (Vec::new(), Vec::new(), Value::Null);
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
                    objects.extend(
                        share.objects.iter().map(|object| from_there(unknown(object, share.trouble()))),
                    );
                }
                continue;
            };
            let mut rows = |key| serde_json::from_value::<Vec<_>>(answer.remove(key).unwrap_or(json!([])));
            objects.extend(rows("objects")?.into_iter().map(from_there));
            pauses.extend(rows("pauses")?.into_iter().map(from_there));
            let own_problems = answer.get("problems").into_iter().flat_map(items).filter_map(Value::as_str);
            problems.extend(own_problems.map(|problem| format!("on the master {}: {problem}", share.id)));
            as_of = answer.remove("as_of").unwrap_or(as_of);
        }
        if objects.is_empty() && problems.is_empty() {
            problems.push("no master has a vSphere object, so nothing was judged".into());
        }
        let generated = store::time(store::now());
        let mut report = json!({"generated": generated, "as_of": as_of, "problems": problems, "masters": masters, "pauses": pauses});
        report["objects"] = objects.into_iter().map(Value::Object).collect();
        Ok(report)
    }
}

fn unknown(object: &Map<String, Value>, reason: String) -> Map<String, Value> {
    let verdict = [("status", json!("unknown")), ("reason", json!(reason)), ("states", json!([]))];
    object.clone().into_iter().chain(verdict.map(|(key, value)| (key.into(), value))).collect()
}
