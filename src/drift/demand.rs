//! At each sweep, ends the polls that no state needs any more, and judges again the states that time alone can change.

use std::collections::HashMap;
use std::sync::Arc;

use super::Monitor;
use crate::inventory::Object;
use crate::kind::Kind;
use crate::settings::Family;
use crate::states::Declared;
use crate::states::scope::Reach;

/// By the object's serial.
type Wanted = HashMap<i64, Vec<Family>>;

impl Monitor {
    pub(super) async fn review_demand(self: &Arc<Self>) {
        loop {
            tokio::time::sleep(self.inventory.config.sweep_interval).await;
            let mut wanted = Wanted::new();
            for object in self.inventory.objects() {
                let Some(Ok(desired)) = self.tracked(&object).lock().desired.clone() else { continue };
                for declared in desired.states.iter().filter_map(|state| state.parsed()) {
                    self.note_demand(&object, declared, &mut wanted);
                }
                if desired.declared().any(|declared| declared.state.ages()) {
                    self.evaluate(&object);
                }
                tokio::task::consume_budget().await;
            }
            for object in self.inventory.all_objects() {
                self.inventory.keep_polling(&object, wanted.get(&object.serial).map_or(&[], Vec::as_slice));
            }
        }
    }

    fn note_demand(&self, object: &Arc<Object>, declared: &Declared, wanted: &mut Wanted) {
        let mut want = |objects: &dyn Fn() -> Vec<Arc<Object>>, mut families: Vec<Family>| {
            families.retain(Family::is_on_demand);
            for object in if families.is_empty() { Vec::new() } else { objects() } {
                wanted.entry(object.serial).or_default().extend(families.iter().cloned());
            }
        };
        let reached = || match declared.reach(&self.inventory, object) {
            Ok(Reach::Itself) => vec![object.clone()],
            Ok(Reach::Members(members)) => members,
            Err(_) => Vec::new(),
        };
        want(&reached, declared.state.reads());
        let hosts = || reached().iter().flat_map(|it| self.inventory.below(it, Kind::Esxi)).collect();
        want(&hosts, declared.state.reads_of_hosts());
    }
}
