//! Hosts that have left a vCenter or its filters, kept so that one which comes back gets its grains and history.

use std::collections::HashSet;

use rusqlite::{Connection, params};
use serde_json::{Map, Value};

use super::{Object, Profile};
use crate::store::{self, Write};

pub(super) struct Former {
    pub serial: i64,
    vcenter: String,
    pub profile: Profile,
    pub grains: Map<String, Value>,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Departed(Vec<Former>);

impl Departed {
    pub fn load(db: &Connection) -> rusqlite::Result<Self> {
        let sql = r#"SELECT serial, vcenter, profile, grains, removed IS NOT NULL FROM objects
                     WHERE instr(profile, '"hardware_uuid":"') ORDER BY serial"#;
        let read = |row: &rusqlite::Row| {
            let (profile, grains) = (store::json_at(row, 2)?, store::json_at(row, 3)?);
            Ok((Former { serial: row.get(0)?, vcenter: row.get(1)?, profile, grains }, row.get(4)?))
        };
        let hosts: Vec<(Former, bool)> = store::rows(db.prepare(sql)?.query_map([], read)?, "a former host")?;
        let back: HashSet<i64> =
            hosts.iter().flat_map(|(host, _)| host.profile.former_serials.clone()).collect();
        let away = hosts.into_iter().filter(|(host, removed)| *removed && !back.contains(&host.serial));
        Ok(Self(away.map(|(host, _)| host).collect()))
    }

    pub fn add(&mut self, object: &Object) {
        let state = object.state();
        if state.profile.hardware_uuid.is_some() {
            let (profile, grains) = ((*state.profile).clone(), state.set_grains.clone());
            self.0.push(Former {
                serial: object.serial,
                vcenter: object.vcenter.name.clone(),
                profile,
                grains,
            });
        }
    }

    /// Whether the host may be one of these, and has yet to say: vCenter lists a host before it has reached it.
    pub fn may_have(&self, vcenter: &str, host: &Profile) -> bool {
        let is_namesake =
            |former: &Former| former.vcenter == vcenter && is_named_alike(&former.profile, host);
        host.hardware_uuid.is_none() && !host.is_connected() && self.0.iter().any(is_namesake)
    }

    /// Gives up the host that this one was. Clones and some boards share a UUID, so the name must be the same too;
    /// or else the serial number, with no other host known to have that UUID, here or `among_present`.
    pub fn take(
        &mut self,
        vcenter: &str,
        host: &Profile,
        among_present: impl FnOnce() -> bool,
    ) -> Option<Former> {
        host.hardware_uuid.as_ref()?;
        let same_uuid = |index: &usize| {
            self.0[*index].vcenter == vcenter && self.0[*index].profile.hardware_uuid == host.hardware_uuid
        };
        let candidates: Vec<_> = (0..self.0.len()).filter(same_uuid).collect();
        let namesake = candidates.iter().rfind(|index| is_named_alike(&self.0[**index].profile, host));
        let index = match (namesake, candidates.as_slice()) {
            (Some(index), _) => *index,
            (None, [only]) => {
                let number = host.serial_number()?;
                (self.0[*only].profile.serial_number() == Some(number) && !among_present())
                    .then_some(*only)?
            }
            _ => return None,
        };
        Some(self.0.remove(index))
    }
}

fn is_named_alike(one: &Profile, other: &Profile) -> bool {
    one.kind == other.kind && one.name.eq_ignore_ascii_case(&other.name)
}

/// Gives a host the events and journal entries that it had under its former serials. Past reports stay as they were.
pub(super) fn hand_over(host: &Object) -> Write {
    let (serial, former) = (host.serial, store::to_text(&host.profile().former_serials));
    Box::new(move |db| {
        ["events", "journal"].into_iter().try_for_each(|table| {
            let sql =
                format!("UPDATE {table} SET object = ? WHERE object IN (SELECT value FROM json_each(?))");
            db.execute(&sql, params![serial, former]).map(drop)
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn host(name: &str, uuid: Option<&str>, number: Option<&str>) -> Profile {
        let profile = json!({
            "kind": "esxi", "moid": "host-1", "name": name, "attributes": {}, "portgroups": [], "runtime": {},
            "facts": {"serialnumber": number}, "hardware_uuid": uuid,
        });
        serde_json::from_value(profile).unwrap()
    }

    fn found(away: &[Profile], back: &Profile, among_present: bool) -> Option<i64> {
        let former = |(serial, profile): (i64, &Profile)| Former {
            serial,
            vcenter: "vc".into(),
            profile: profile.clone(),
            grains: Map::new(),
        };
        let mut departed = Departed((1..).zip(away).map(former).collect());
        departed.take("vc", back, || among_present).map(|former| former.serial)
    }

    #[test]
    fn a_host_is_known_again_only_beyond_doubt() {
        let [a, b, c] = ["a", "b", "c"].map(|name| host(name, Some("u"), Some("N1")));
        let twins = [a, b];
        assert_eq!(found(&twins, &twins[1], true), Some(2));
        assert_eq!(found(&twins, &c, false), None);
        assert_eq!([false, true].map(|twin| found(&twins[..1], &c, twin)), [Some(1), None]);
        assert_eq!(found(&twins[..1], &host("c", Some("u"), None), false), None);
        assert_eq!(found(&twins[..1], &host("a", Some("other"), Some("N1")), false), None);
        assert_eq!(found(&twins[..1], &host("a", None, Some("N1")), false), None);
    }
}
