//! `status` over several masters: the totals, and each master's own.

use serde_json::{Map, Value, json};

use super::{Share, View};

impl View {
    pub fn status(self) -> anyhow::Result<Value> {
        self.check()?;
        let is_ready = |share: &Share| {
            share.answer.as_ref().map_or_else(|| self.is_covered(share), |status| status["ready"] == true)
        };
        let mut status = match &self.own {
            Some(Share { answer: Some(own @ Value::Object(_)), .. }) => own.clone(),
            Some(own) => {
                json!({"ready": false, "active": own.active_on.is_none(), "active_on": own.active_on})
            }
            None => json!({"ready": self.lower.iter().all(is_ready), "active": true}),
        };
        let (mut objects, mut compliance, mut vcenters) = (Map::new(), Map::new(), Map::new());
        let mut targets = 0u64;
        for share in self.shares() {
            let Some(own) = &share.answer else {
                for kind in share.objects.iter().filter_map(|object| object.get("kind")?.as_str()) {
                    add(&mut objects, kind, 1);
                    add(&mut compliance, "unknown", 1);
                }
                continue;
            };
            let entries = |key: &str| own[key].as_object().into_iter().flatten();
            for (totals, key) in [(&mut objects, "objects"), (&mut compliance, "compliance")] {
                entries(key).for_each(|(name, count)| add(totals, name, count.as_u64().unwrap_or(0)));
            }
            targets = targets.saturating_add(own["targets"].as_u64().unwrap_or(0));
            for (name, vcenter) in entries("vcenters") {
                let name =
                    if vcenters.contains_key(name) { format!("{}/{name}", share.id) } else { name.clone() };
                vcenters.insert(name, vcenter.clone());
            }
        }
        status["objects"] = objects.into();
        status["targets"] = targets.into();
        status["compliance"] = compliance.into();
        status["vcenters"] = vcenters.into();
        status["complete"] =
            (self.shares().all(|share| self.is_covered(share)) && self.never_seen.is_empty()).into();
        status["notes"] = self.never_seen_notice().into_iter().collect();
        status["masters"] = self.masters(|share| share.answer.as_ref());
        Ok(status)
    }

    /// Who was asked, and who answered.
    pub(super) fn masters(&self, status: fn(&Share) -> Option<&Value>) -> Value {
        let describe = |share: &Share| {
            let error = share.answer.is_none().then(|| share.trouble());
            let mut master = json!({"answered": share.answered, "error": error, "accepted": share.ids.len()});
            if let Some(status) = status(share) {
                master["status"] = status.clone();
            }
            (share.id.clone(), master)
        };
        self.shares().map(describe).collect()
    }
}

fn add(totals: &mut Map<String, Value>, key: &str, count: u64) {
    let total = totals.entry(key).or_insert(0.into());
    *total = total.as_u64().unwrap_or(0).saturating_add(count).into();
}
