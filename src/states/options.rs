//! Holds the new values of advanced options to their definitions, which also type an option that has no value.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Difference, Fix, Result, Seen};
use crate::kind::Kind;
use crate::resources::options::{DEFINITIONS, Definition, OPTIONS, VCENTER_SETTINGS, definitions};
use crate::settings::secret::is_secret;
use crate::settings::{Setting, Table, Type};
use crate::shared::{Digest, digest};
use crate::{input, invalid};

pub struct Known {
    by_key: HashMap<String, Definition>,
    /// For keys that are no option. Finding the nearest of a thousand takes longer than the rest of a run.
    hints: Mutex<HashMap<String, String>>,
}

/// The sets of definitions that are kept. An estate has about one for each build.
const MOST_KEPT: usize = 64;

/// An object's own definitions, which a run reads at most once.
pub type Own = OnceCell<Known>;

/// Whose definitions count. Installed packages add and change some, so those of a peer may not be the object's.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// Only the object's own may refuse a value, or give a type to an option that has none.
    Own(&'a Own),
    /// A peer with the same build and the same options may do the second.
    Peers(&'a Own),
    /// It may do both.
    PeersAlone,
}

/// Definitions are 375 KB a host and nearly the same on every host of a build, so they are read
/// only when something differs, and once for each build.
#[derive(Default)]
pub struct Definitions(Mutex<HashMap<Digest, Arc<OnceCell<Known>>>>);

impl Definitions {
    /// Leaves the differences of other families as they are.
    pub async fn check(
        &self,
        seen: &Seen<'_>,
        differences: &mut [Difference],
        source: Source<'_>,
    ) -> Result<()> {
        let object = seen.object;
        let resource = if object.kind == Kind::VCenter { &VCENTER_SETTINGS } else { &OPTIONS };
        let mut options: Vec<_> =
            differences.iter_mut().filter(|it| it.want.family == resource.family()).collect();
        if options.is_empty() {
            return Ok(());
        }
        let read = async || -> Result<Known> {
            let by_key = definitions(&object.handle()?.context(resource, DEFINITIONS).await?);
            Ok(Known { by_key, hints: Mutex::default() })
        };
        let is_any_absent = options.iter().any(|option| option.actual.is_none());
        let own = match source {
            Source::Own(own) if is_any_absent => own,
            _ => {
                let keys = is_any_absent.then(|| seen.table(&resource.family())).transpose()?;
                let peers = self.of_peers(seen, keys);
                let shared = peers.get_or_try_init(read).await?;
                let fitted = options.iter_mut().try_for_each(|option| {
                    fit(seen, shared, option).map_err(|failure| (failure, option.actual.is_some()))
                });
                match (fitted, source) {
                    (Err((_, true)), Source::Own(own) | Source::Peers(own)) => own,
                    (fitted, _) => return fitted.map_err(|(failure, _)| failure),
                }
            }
        };
        let own = own.get_or_try_init(read).await?;
        options.into_iter().try_for_each(|option| fit(seen, own, option))
    }

    /// Those of the object's build; with `options`, only of objects that have just the same ones.
    fn of_peers(&self, seen: &Seen, options: Option<&Table>) -> Arc<OnceCell<Known>> {
        let object = seen.object;
        let mut name =
            format!("{} {} {:?}", object.vcenter.name, object.kind, object.profile().facts.get("osbuild"));
        name.extend(options.iter().flat_map(|table| table.keys()).flat_map(|key| [" ", key]));
        let mut known = self.0.lock();
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.entry(digest([name.as_bytes()])).or_default().clone()
    }
}

fn fit(seen: &Seen, definitions: &Known, difference: &mut Difference) -> Result<()> {
    let key = difference.key().to_owned();
    let (Some(value), Some(new)) = (&difference.want.rule.value, difference.new_value()) else {
        return Ok(());
    };
    let Some(allowed) = definitions.by_key.get(&key) else {
        let kind = seen.object.kind;
        if difference.actual.is_some() || (kind == Kind::VCenter && key.starts_with("config.")) {
            return Ok(());
        }
        let (table, mut hints) = (seen.table(&difference.want.family)?, definitions.hints.lock());
        let hint = hints.entry(key.clone()).or_insert_with(|| input::hint(&key, table.keys()));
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
