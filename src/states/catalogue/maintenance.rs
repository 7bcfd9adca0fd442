//! A host's maintenance mode.

use serde_json::Value;

use super::Definition;
use super::host_name::ForHost;
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::maintenance::MAINTENANCE;
use crate::settings::{Change, Family, Setting, Type};
use crate::states::{Difference, Finding, Result, Seen, State, Want};

pub const MAINTENANCE_MODE: Definition = Definition {
    names: &["vmware_esxi.maintenance_mode"],
    kind: Some(Kind::Esxi),
    arguments: &["enter_maintenance_mode", "timeout", "evacuate_powered_off_vms", "max_in_maintenance"],
    inherited: &["maintenance_spec", "host"],
    doc: "The host is in maintenance mode or not. `timeout` is in seconds (0: none). Entering fails while \
          `max_in_maintenance` hosts of the cluster are in it or entering it (the engine's option, 1). If `name` is another host, or a list without this one, nothing is done.",
    parse: &|name, fields| {
        let enter = fields.need("enter_maintenance_mode", input::flag)?;
        Ok(Box::new(Maintenance { host: ForHost::new(name)?, ..Maintenance::new(enter, fields)? }))
    },
};

pub struct Maintenance {
    host: ForHost,
    enter: bool,
    /// The arguments of the task, and the limit that the executor keeps.
    given: Vec<(String, Setting)>,
}

impl Maintenance {
    pub fn new(enter: bool, fields: &Fields) -> Result<Self> {
        fields.only("maintenance_spec", Value::Null)?;
        let arguments = [
            ("timeout", Type::Number(0, i32::MAX.into())),
            ("evacuate_powered_off_vms", Type::Flag),
            ("max_in_maintenance", Type::Number(1, 1000)),
        ];
        let mut given = Vec::new();
        for (name, of) in arguments {
            given.extend(
                fields
                    .get(name, |value| of.parse(value, &Setting::Int(0)))?
                    .map(|value| (name.into(), value)),
            );
        }
        Ok(Self { host: ForHost::default(), enter, given })
    }
}

impl State for Maintenance {
    fn reads(&self) -> Vec<Family> {
        vec![MAINTENANCE.family()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let enter = self.host.skips(seen)?.is_none().then_some(Setting::Bool(self.enter));
        Ok(Vec::from_iter(
            Want::exactly(MAINTENANCE.family(), "enabled", enter)
                .map(|want| want.called("maintenance_mode").alone()),
        ))
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        self.host.compare(seen, self.wants(seen)?)
    }

    fn changes(&self, _: &Seen, differences: &[Difference]) -> Vec<Change> {
        let with_arguments = |change| Change { given: self.given.clone(), ..change };
        Difference::changes(differences).into_iter().map(with_arguments).collect()
    }
}
