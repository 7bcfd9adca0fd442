//! What is left behind on a VM: connected media, and snapshots.

use serde_json::{Map, Value, json};

use super::Definition;
use super::audit::{Audit, Verdict};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::devices::{REMOVABLE_DEVICES, TYPES};
use crate::resources::snapshots::SNAPSHOTS;
use crate::settings::{Family, Setting, Table};
use crate::states::{Result, Seen, State, Want};
use crate::{dates, invalid, store};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_vm.devices_disconnected"],
        kind: Some(Kind::Vm),
        arguments: &["types"],
        inherited: &[],
        doc: "No device of these `types` is connected, or connects at power-on. They are `cdrom` and `floppy` unless given; \
              there are also `serial`, `parallel` and `sound`.",
        parse: &|_, fields| {
            let types = fields.get("types", types)?;
            Ok(Box::new(Disconnected(types.unwrap_or_else(|| vec!["cdrom".into(), "floppy".into()]))))
        },
    },
    Definition {
        names: &["vmware_vm.snapshots_limited"],
        kind: Some(Kind::Vm),
        arguments: &["max_age", "max_count"],
        inherited: &[],
        doc: "The VM has no snapshot older than `max_age`, such as `3d`, and no more than `max_count`. Audit only.",
        parse: &|_, fields| {
            let limits = Limits::parse(fields)?;
            let ages = limits.age.is_some();
            let judge = move |seen: &Seen| limits.judge(seen.table(&SNAPSHOTS.family())?, store::now());
            Audit { reads: vec![SNAPSHOTS.family()], ages, judge }.state()
        },
    },
];

fn types(value: &Value) -> input::Result<Vec<String>> {
    let (given, known) = (input::list(value)?, TYPES.map(|(name, _)| name));
    if given.is_empty() {
        return Err(invalid!("it is empty; give some of {}", input::join(known)));
    }
    given.into_iter().map(|name| input::choice(&name.into(), &known)).collect()
}

struct Disconnected(Vec<String>);

impl State for Disconnected {
    fn reads(&self) -> Vec<Family> {
        vec![REMOVABLE_DEVICES.family()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let is_asked = |key: &&str| self.0.iter().any(|name| key.split('-').next() == Some(name));
        let keys = seen.table(&REMOVABLE_DEVICES.family())?.keys().filter(is_asked);
        Ok(keys
            .filter_map(|key| Want::exactly(REMOVABLE_DEVICES.family(), key, Some(Setting::Bool(false))))
            .collect())
    }
}

struct Limits {
    /// In milliseconds, and as written.
    age: Option<(i64, String)>,
    count: Option<i64>,
}

impl Limits {
    fn parse(fields: &Fields) -> Result<Self> {
        let age = |value: &Value| match input::text(value)? {
            text if text.trim().parse::<f64>().is_ok() => {
                Err(invalid!("{text} has no unit; write such as 3d or 72h"))
            }
            text => Ok((input::duration(value)?.as_millis() as i64, text)),
        };
        let count = fields.get("max_count", |value| input::integer_in(value, 0..=1000))?;
        match (fields.get("max_age", age)?, count) {
            (None, None) => Err("nothing is asked for; give `max_age` or `max_count`".to_owned().into()),
            (age, count) => Ok(Self { age, count }),
        }
    }

    fn judge(&self, snapshots: &Table, now: i64) -> Result<Verdict> {
        let (mut found, mut expected, mut faults) = (Map::new(), Map::new(), Vec::new());
        for name in snapshots.names("created") {
            found.insert(name.into(), snapshots.json(&format!("{name}.created")));
        }
        if let Some((most, written)) = &self.age {
            for (name, created) in &found {
                if now - dates::parse(created)?.start > *most {
                    faults.push(format!("the snapshot '{name}' is older than {written}"));
                }
            }
            expected.insert("max_age".into(), json!(written));
        }
        if let Some(most) = self.count {
            if found.len() as i64 > most {
                faults.push(format!("the number of snapshots is {}, which is more than {most}", found.len()));
            }
            expected.insert("max_count".into(), json!(most));
        }
        let (passes, summary) = (faults.is_empty(), Some(faults.join("; ")));
        Ok(Verdict::Judged {
            passes,
            field: "snapshots".into(),
            found: found.into(),
            expected: expected.into(),
            summary,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(arguments: Value, now: &str) -> String {
        let times = [("old.created", "2026-01-01T00:00:00.123456Z"), ("new.created", "2026-01-03T00:00:00Z")];
        let table = times.into_iter().map(|(key, time)| (key, Setting::Text(time.into()))).collect();
        let limits = Limits::parse(&Fields::of(&arguments, STATES[1].arguments, "").unwrap());
        match limits.and_then(|limits| limits.judge(&table, dates::parse(&now.into()).unwrap().start)) {
            Ok(Verdict::Judged { summary, .. }) => summary.unwrap(),
            Ok(_) => panic!("it is always judged"),
            Err(failure) => failure.0,
        }
    }

    #[test]
    fn a_snapshot_fails_once_it_has_aged_or_is_one_too_many() {
        assert_eq!(faults(json!({"max_age": "3d", "max_count": "2"}), "2026-01-03T23:59:00Z"), "");
        assert_eq!(
            faults(json!({"max_age": "72h"}), "2026-01-04T00:01:00Z"),
            "the snapshot 'old' is older than 72h"
        );
        assert!(faults(json!({"max_count": 1}), "2026-01-04").contains("is 2, which is more than 1"));
        assert!(faults(json!({"max_age": 3}), "2026-01-04").contains("has no unit"));
    }
}
