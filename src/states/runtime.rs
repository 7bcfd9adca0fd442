//! What all runs share, and the look at one state that a plan takes.

use std::sync::Arc;

use super::options::{self, Source};
use super::{Declared, Finding, Result, Seen};
use crate::changes::{Executor, Order};
use crate::inventory::Inventory;
use crate::journal::Authors;
use crate::settings::Change;
use crate::store::{self, Store};

pub struct Runtime {
    pub inventory: Arc<Inventory>,
    pub authors: Arc<Authors>,
    pub executor: Arc<Executor>,
    pub(super) definitions: options::Definitions,
}

impl Runtime {
    pub async fn open(
        inventory: Arc<Inventory>,
        store: Store,
    ) -> std::result::Result<Arc<Self>, store::Error> {
        let authors = Arc::<Authors>::default();
        let executor = Executor::open(inventory.clone(), authors.clone(), store).await?;
        Ok(Arc::new(Self { inventory, authors, executor, definitions: Default::default() }))
    }
}

/// What a dry run finds with these settings, or refuses. It reads more only where something differs.
/// `earlier` is what the states before it in the run would change.
pub async fn preview(
    runtime: &Runtime,
    seen: &Seen<'_>,
    declared: &Declared,
    earlier: &[Change],
) -> Result<Finding> {
    let mut finding = declared.state.compare(seen)?;
    if !finding.differences.is_empty() && !finding.has_unwritable_difference() {
        runtime.definitions.check(seen, &mut finding.differences, Source::Peers(&Default::default())).await?;
        let changes = declared.state.changes(seen, &finding.differences);
        let force = declared.state.forces(seen, &changes).unwrap_or(declared.force);
        let object = runtime.inventory.find_moid(&seen.object.vcenter, &seen.object.moref.id);
        let object = &object.ok_or_else(|| format!("{} is no longer in vCenter", seen.object.id()))?;
        match runtime
            .executor
            .check(&Order { object, changes: &changes, force, guard: None }, seen.settings)
            .await
        {
            Err(error) if error.is_lifted(|path| earlier.iter().any(|change| change.item_path() == path)) => {
            }
            checked => checked?,
        }
    }
    Ok(finding)
}
