//! The objects that an engine with no history would make, from one read that changes nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

pub use super::estate::admits;
use super::id::{self, Holder};
use super::plan::Plan;
use super::tree::Tree;
use super::{Profile, VCenter, estate, grains};
use crate::config::Config;
use crate::vsphere::{Client, Error, Watcher, tags};

pub struct Candidate {
    pub id: String,
    /// The id that it would have if nothing else held that.
    pub first_choice: String,
    pub grains: Map<String, Value>,
    pub is_target: bool,
}

/// The objects of one vCenter, oldest first, whether or not the options [`admits`] them.
pub async fn read(config: &Config, vcenter: &VCenter, client: &Arc<Client>) -> Result<Vec<Profile>, Error> {
    let mut watcher = Watcher::open(client.clone()).await?;
    let session = watcher.session.clone();
    let (content, root) = (&session.content, session.content.manager("rootFolder")?);
    let mut tree = Tree::new(&vcenter.name, root.id.clone(), content);
    let plan = Plan::of_inventory(&config.kinds, content);
    let view = watcher.view(&plan.classes()).await?;
    watcher.watch(&plan.selection(&watcher.session.content).view(&view).object(&root)).await?;
    let reading = watcher.next(Duration::ZERO, |update| {
        let paths = plan.paths(&update.properties.object.class);
        tree.update(&update.properties, paths.iter().copied());
    });
    reading.await?;
    watcher.close().await;
    if content.is_vcenter() {
        if let Ok(manager) = content.manager("customFieldsManager")
            && let Ok(fields) = client.properties(&manager, &["field"]).await
        {
            tree.set_field_names(fields.get("field").map_err(Into::into));
        }
        let mut reader = vcenter.tags.lock().await;
        match reader.read(client).await {
            Ok(_) if reader.saw_no_tag() && config.uses_tags() => return Err(tags::none_visible()),
            Ok(tags) => tree.set_tags(tags),
            Err(error) if config.uses_tags() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(tree.take_changes().0.into_iter().map(|sighting| *sighting.profile).collect())
}

/// Gives ids to objects, each with the name of its vCenter. `foreign` holds the ids of other keys.
pub fn name(config: &Config, found: &[(String, Profile)], foreign: &HashSet<String>) -> Vec<Candidate> {
    let others = found.iter().filter(|(_, profile)| !profile.kind.is_capped()).count();
    let mut room = config.max_targets.saturating_sub(others);
    let mut taken = HashMap::new();
    let mut candidates = Vec::new();
    for (vcenter, profile) in found {
        let holder = |id: &str| match taken.get(id) {
            Some(other) if *other == (vcenter, profile.kind) => Holder::Sibling,
            None if !foreign.contains(id) => Holder::Nobody,
            _ => Holder::Stranger,
        };
        let id = id::choose(profile.kind, vcenter, &profile.name, &profile.moid, holder);
        let first_choice =
            id::choose(profile.kind, vcenter, &profile.name, &profile.moid, |_| Holder::Nobody);
        taken.insert(id.clone(), (vcenter, profile.kind));
        let mut all = grains::from_vsphere(&id, vcenter, profile);
        for (_, fixed) in config.grains.iter().filter(|(pattern, _)| pattern.matches(&id)) {
            grains::add(&mut all, profile.kind, fixed);
        }
        let is_capped = profile.kind.is_capped();
        let is_target = !is_capped || (room > 0 && estate::may_be_target(config, profile));
        room -= usize::from(is_capped && is_target);
        candidates.push(Candidate { id, first_choice, grains: all, is_target });
    }
    candidates
}
