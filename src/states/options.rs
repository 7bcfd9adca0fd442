//! Holds the new values of advanced options to their definitions, which also type an option that has no value.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Difference, Fix, Result, Seen};
use crate::kind::Kind;
use crate::resources::options::{DEFINITIONS, Definition, OPTIONS, VCENTER_SETTINGS, definitions};
use crate::settings::secret::is_secret;
use crate::settings::{Setting, Type};
use crate::{input, invalid};

type ByKey = Arc<HashMap<String, Definition>>;

/// Definitions are 375 KB a host and nearly the same on every host of a build, so they are read
/// only when something differs, and once for each build.
#[derive(Default)]
pub struct Definitions(Mutex<HashMap<String, Arc<OnceCell<ByKey>>>>);

impl Definitions {
    /// Leaves the differences of other families as they are.
    pub async fn check(&self, seen: &Seen<'_>, differences: &mut [Difference]) -> Result<()> {
        let object = seen.object;
        let resource = if object.kind == Kind::VCenter { &VCENTER_SETTINGS } else { &OPTIONS };
        let mut options: Vec<_> =
            differences.iter_mut().filter(|it| it.want.family == resource.family()).collect();
        if options.is_empty() {
            return Ok(());
        }
        let read = async || -> Result<ByKey> {
            Ok(definitions(&object.handle()?.context(resource, DEFINITIONS).await?).into())
        };
        let build =
            format!("{} {} {:?}", object.vcenter.name, object.kind, object.profile().facts.get("osbuild"));
        let cell = self.0.lock().entry(build).or_default().clone();
        let shared = cell.get_or_try_init(read).await?;
        // Installed packages add and change definitions, so only this object's own may refuse a value or give it a type.
        if options.iter_mut().all(|option| option.actual.is_some() && fit(seen, shared, option).is_ok()) {
            return Ok(());
        }
        let own = read().await?;
        options.into_iter().try_for_each(|option| fit(seen, &own, option))
    }
}

fn fit(seen: &Seen, definitions: &ByKey, difference: &mut Difference) -> Result<()> {
    let key = difference.key().to_owned();
    let (Some(value), Some(new)) = (&difference.want.rule.value, difference.new_value()) else {
        return Ok(());
    };
    let Some(allowed) = definitions.get(&key) else {
        let kind = seen.object.kind;
        if difference.actual.is_some() || (kind == Kind::VCenter && key.starts_with("config.")) {
            return Ok(());
        }
        let hint = input::hint(&key, seen.table(&difference.want.family)?.keys());
        return Err(format!("'{key}' is not an option of this {}; {hint}", kind.noun()).into());
    };
    let fitted = || {
        let new = if difference.actual.is_none() && !value.is_array() {
            Type::AsHeld.parse(value, &allowed.like)?
        } else {
            new.clone()
        };
        match (&new, &allowed.range) {
            _ if allowed.read_only => Err(invalid!("it is read-only")),
            (Setting::Int(_) | Setting::Long(_), Some(range)) => {
                input::integer_in(value, range.clone()).map(|_| new)
            }
            (Setting::Text(_), _) if value.is_boolean() && !allowed.choices.is_empty() => {
                input::choice(value, &allowed.choices).map(Setting::Text)
            }
            (Setting::Text(text), _) if !allowed.choices.is_empty() && !allowed.choices.contains(text) => {
                Err(invalid!("{value} is not one of {}", input::join(&allowed.choices)))
            }
            _ => Ok(new),
        }
    };
    let cause = |error: input::Invalid| {
        if is_secret(&key) { "its definition does not allow the value".into() } else { error.0 }
    };
    difference.fix = Fix::Set(fitted().map_err(|error| format!("{key}: {}", cause(error)))?);
    Ok(())
}
