//! Which packages a host accepts.

use super::Definition;
use crate::input;
use crate::kind::Kind;
use crate::settings::Family;
use crate::states::{Access, Difference, Result, Rule, Want};
use crate::vsphere::Element;

const LEVELS: [&str; 4] = ["vmware_certified", "vmware_accepted", "partner", "community"];

pub const ACCEPTANCE_LEVEL: Definition = Definition {
    names: &["vmware_esxi.acceptance_level"],
    kind: Some(Kind::Esxi),
    arguments: &["acceptance_level", "accept"],
    inherited: &[],
    doc: "The host's acceptance level is `acceptance_level` (`vmware_certified`, `vmware_accepted`, `partner` or \
          `community`), or any that `accept` passes.",
    parse: |_, fields| {
        let level = fields.get("acceptance_level", |level| input::choice(level, &LEVELS))?;
        let rule = Rule::new(level.map(Into::into), fields.raw("accept"))?;
        Ok(Box::new(vec![Want::new(Family::Acceptance, "level", rule).called("acceptance_level").alone()]))
    },
};

pub(super) async fn write(access: &Access<'_>, level: &Difference) -> Result<()> {
    let level = level.new_value().map(|level| Element::leaf("newAcceptanceLevel", level));
    let manager = access.handle.manager("imageConfigManager").await?;
    access.handle.client.write(&Element::call("UpdateHostImageAcceptanceLevel", &manager, level)).await?;
    Ok(())
}
