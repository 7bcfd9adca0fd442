//! Brings back the objects of the last run, so that ids stay and jobs are answered at once.

use std::collections::HashMap;
use std::sync::Arc;

use super::departed::Departed;
use super::{Inventory, Notice, Object, Profile, VCenter, orphan};
use crate::config;
use crate::input::Invalid;
use crate::kind::Kind;
use crate::salt::compiler::Lane;
use crate::salt::pillar::Pillar;
use crate::store::{Store, notes, objects};

impl Inventory {
    async fn restore_objects(self: &Arc<Self>, store: &Store) -> anyhow::Result<()> {
        let bridge = &self.registry.bridge;
        let (rows, last_serial) =
            store.read(|db| Ok((objects::present::<Profile>(db)?, objects::last_serial(db)?))).await?;
        let mut sessions: HashMap<_, _> =
            store.read(|db| notes::all::<String>(db, orphan::NOTES)).await?.into_iter().collect();
        for vcenter in &self.vcenters {
            tokio::spawn(orphan::run(vcenter.clone(), store.clone(), sessions.remove(&vcenter.name)));
        }
        self.restore_unpushed(store).await?;
        self.restore_declared_keys(store).await?;
        let departed = store.read(Departed::load).await?;
        let keys = self.registry.keys().await?;
        let cached = bridge.cached(&keys.ours.iter().collect::<Vec<_>>()).await?;
        let mut cached: HashMap<_, _> = cached.into_iter().map(|entry| (entry.id.clone(), entry)).collect();
        let ids = store.read(objects::ids).await?;
        let mut estate = self.estate.write();
        // A host's id is its name, and any other object's starts with its kind.
        let is_hosts = |id: &&String| !Kind::ALL.iter().any(|kind| id.starts_with(&format!("{kind}.")));
        ids.iter().map(|(_, id)| id).filter(is_hosts).for_each(|id| estate.host_names.add(id));
        estate.last_serial = last_serial;
        estate.former_hosts = departed;
        estate.foreign = &keys.foreign - &keys.ours;
        let mut dropped = Vec::new();
        for row in rows {
            let configured = self.vcenters.iter().find(|vcenter| vcenter.name == row.vcenter).cloned();
            // A crash can leave the old and the new holder of an id both in the store.
            let wanted = configured.is_some() && !estate.by_id.contains_key(&row.id);
            let vcenter = configured.unwrap_or_else(|| {
                let access = Err(Invalid("it is no longer in the engine's options".into()));
                VCenter::new(&config::VCenter { name: row.vcenter, access }, None).into()
            });
            let object = Arc::new(Object::new(row.serial, vcenter, row.id.clone(), row.profile));
            object.state().set_grains = row.grains;
            if !wanted {
                // Its key goes with it, whether or not the other vCenters can be read.
                if keys.ours.contains(&row.id) && !estate.by_id.contains_key(&row.id) {
                    self.registry.adopt(&object, None);
                }
                dropped.push(object);
                continue;
            }
            self.compose_grains(&object);
            let registered = keys.ours.contains(&row.id);
            object.state().is_target = registered || !object.kind.is_capped();
            let entry = cached.remove(&row.id).filter(|_| !keys.uncached.contains(&row.id));
            // With a pillar it counts as known, so a rename that is found before its first compile is announced.
            object.state().pillar =
                Some(entry.as_ref().map_or_else(Pillar::empty, |entry| entry.pillar.clone()));
            if registered {
                self.registry.adopt(&object, entry);
            }
            estate.insert(&object);
        }
        self.choose_targets(&estate);
        drop(estate);
        dropped.into_iter().for_each(|object| self.retire(object));
        Ok(())
    }

    pub async fn restore(self: &Arc<Self>, store: &Store) -> anyhow::Result<()> {
        self.restore_objects(store).await?;
        self.restore_secrets(store).await?;
        self.objects().into_iter().for_each(|object| self.notify(Notice::Stale(object, Lane::Background)));
        Ok(())
    }
}
