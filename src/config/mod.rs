//! The engine's block in the master's configuration.

mod filter;
mod master;
#[cfg(test)]
mod tests;
mod vcenter;

use std::path::PathBuf;
use std::time::Duration;

pub use filter::{Filter, globs};
pub use master::Master;
use serde_json::{Map, Value};
pub use vcenter::{PasswordSource, VCenter};

use crate::input::{self, Fields, Result};
use crate::invalid;
use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::settings::Family;

const OPTIONS: &[&str] = &[
    "vcenters",
    "kinds",
    "include",
    "exclude",
    "grains",
    "max_targets",
    "vm_targets",
    "max_in_maintenance",
    "sweep_interval",
    "pillar_interval",
    "tags_interval",
    "state_dir",
    "active_on",
    "metrics",
    "saltenv",
    "pillarenv",
    "state_top",
    "data_file",
    "grains_providers",
    "optional_ext_pillars",
    "compile_timeout",
    "compilers",
    "flap_limit",
    "flap_window",
    "retention",
    "max_mends_per_cluster",
    "mend_interval",
    "breaker_limit",
    "breaker_window",
    "backfill",
    "backfill_rate",
    "backfill_age",
    "secret_keys",
    "watch",
];

#[derive(Debug)]
pub struct Config {
    pub vcenters: Vec<VCenter>,
    pub kinds: Vec<Kind>,
    pub include: Option<Filter>,
    pub exclude: Option<Filter>,
    /// Static grains by id pattern, in the order written.
    pub grains: Vec<(Glob, Map<String, Value>)>,
    pub max_targets: usize,
    pub vm_targets: Option<Filter>,
    pub max_in_maintenance: usize,
    pub sweep_interval: Duration,
    pub pillar_interval: Duration,
    pub tags_interval: Duration,
    pub state_dir: Option<PathBuf>,
    pub active_on: Option<String>,
    /// Where Prometheus is served, as `host:port`.
    pub metrics: Option<String>,
    pub compile_timeout: Duration,
    /// A state that drifts more than `flap_limit` times within `flap_window` is flapping.
    pub flap_limit: usize,
    pub flap_window: Duration,
    /// How long history is kept.
    pub retention: Duration,
    /// At most this many objects of a cluster are mended within any `mend_interval`.
    pub max_mends_per_cluster: usize,
    pub mend_interval: Duration,
    /// The breaker opens when more objects than this drift within `breaker_window`.
    pub breaker_limit: usize,
    pub breaker_window: Duration,
    pub backfill: bool,
    /// Minions a minute.
    pub backfill_rate: usize,
    pub backfill_age: Duration,
    /// Globs, in lower case, of settings whose values are secret, beside those that always are.
    pub secret_keys: Vec<String>,
    /// The families that are polled for every object, each with its pace if it has one of its own.
    pub watch: Vec<(Family, Option<Duration>)>,
    /// The master's release, which objects give as their own.
    pub salt_version: String,
}

impl Config {
    pub fn parse(block: &Map<String, Value>) -> Result<Self> {
        let fields = Fields::new(block, OPTIONS, "an option of the halosphere engine")?;
        // The compiler and the supervisor read these themselves; they are checked here so that mistakes surface in one place.
        for name in ["saltenv", "pillarenv", "state_top", "data_file"] {
            fields.get(name, input::text)?;
        }
        for name in ["grains_providers", "optional_ext_pillars"] {
            fields.get(name, input::list)?;
        }
        fields.get("compilers", |value| input::integer_in(value, 2..=64))?;
        let secret_keys = fields.get("secret_keys", input::list)?.unwrap_or_default();
        let count = |name, default| -> Result<usize> {
            Ok(fields.get(name, |value| input::integer_in(value, 1..=1_000_000))?.unwrap_or(default) as usize)
        };
        let every = |name, seconds| Ok(fields.get(name, interval)?.unwrap_or(Duration::from_secs(seconds)));
        Ok(Self {
            vcenters: vcenters(fields.raw("vcenters"))?,
            kinds: fields.get("kinds", kinds)?.unwrap_or(vec![
                Kind::VCenter,
                Kind::Datacenter,
                Kind::Cluster,
                Kind::Esxi,
            ]),
            include: fields.get("include", include)?,
            exclude: fields.get("exclude", Filter::parse)?,
            grains: fields.get("grains", grains)?.unwrap_or_default(),
            max_targets: count("max_targets", 3000)?,
            vm_targets: fields.get("vm_targets", Filter::parse)?,
            max_in_maintenance: count("max_in_maintenance", 1)?,
            sweep_interval: every("sweep_interval", 900)?,
            pillar_interval: every("pillar_interval", 3600)?,
            tags_interval: every("tags_interval", 60)?,
            state_dir: fields.get("state_dir", vcenter::path)?,
            metrics: fields.get("metrics", metrics)?.flatten(),
            active_on: fields.get("active_on", input::text)?,
            compile_timeout: fields
                .get("compile_timeout", |value| input::integer_in(value, 1..=3600))?
                .map_or(Duration::from_secs(30), |seconds| Duration::from_secs(seconds as u64)),
            max_mends_per_cluster: count("max_mends_per_cluster", 5)?,
            mend_interval: every("mend_interval", 30)?,
            breaker_limit: count("breaker_limit", 25)?,
            breaker_window: every("breaker_window", 300)?,
            backfill: fields.get("backfill", input::flag)?.unwrap_or(true),
            backfill_rate: count("backfill_rate", 120)?,
            backfill_age: every("backfill_age", 86400)?,
            secret_keys: secret_keys.iter().map(|glob| glob.trim().to_lowercase()).collect(),
            watch: fields.get("watch", watch)?.unwrap_or_default(),
            salt_version: String::new(),
            flap_limit: count("flap_limit", 10)?,
            flap_window: every("flap_window", 600)?,
            retention: fields.get("retention", days)?.unwrap_or(Duration::from_secs(400 * 86400)),
        })
    }

    pub fn uses_tags(&self) -> bool {
        [&self.include, &self.exclude, &self.vm_targets]
            .into_iter()
            .flatten()
            .any(|filter| !filter.tag.is_empty())
    }
}

fn metrics(value: &Value) -> Result<Option<String>> {
    if let Ok(on) = input::flag(value) {
        return Ok(on.then(|| "127.0.0.1:9781".into()));
    }
    let text = input::text(value)?;
    let (host, port) = text.trim().rsplit_once(':').unwrap_or(("", text.trim()));
    match port.parse::<u16>() {
        Ok(port @ 1..) => Ok(Some(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))),
        _ => Err(invalid!("{value} is not true, a port or host:port")),
    }
}

/// Globs of families, as a list or as a map to their paces. The first that matches a family counts.
fn watch(value: &Value) -> Result<Vec<(Family, Option<Duration>)>> {
    let named: Vec<(String, Option<Duration>)> = match value {
        Value::Object(map) => {
            let pace = |pace: &Value| Some(pace).filter(|pace| !pace.is_null()).map(interval).transpose();
            map.iter().map(|(name, value)| Ok((name.clone(), pace(value)?))).collect::<Result<_>>()?
        }
        _ => input::list(value)?.into_iter().map(|name| (name, None)).collect(),
    };
    let polled =
        Vec::from_iter(crate::resources::ALL.iter().map(|it| it.family()).filter(Family::is_on_demand));
    let mut watched = Vec::new();
    for (name, pace) in named {
        let (glob, before) = (Glob::new(&name.trim().to_lowercase()), watched.len());
        watched.extend(
            polled.iter().filter(|family| glob.matches(family.name())).map(|family| (family.clone(), pace)),
        );
        if watched.len() == before {
            let hint = input::hint(&name, polled.iter().map(Family::name));
            return Err(invalid!("'{name}' is none of the settings that are read only on demand; {hint}"));
        }
    }
    Ok(watched)
}

fn interval(value: &Value) -> Result<Duration> {
    let interval = input::duration(value)?;
    if interval < Duration::from_secs(1) {
        return Err(invalid!("{value} is too short; the least is 1 second"));
    }
    Ok(interval)
}

/// A bare number is days here: read as seconds, `retention: 400` would erase the history.
fn days(value: &Value) -> Result<Duration> {
    input::integer(value).map_or_else(|_| interval(value), |days| interval(&format!("{days}d").into()))
}

fn vcenters(block: Option<&Value>) -> Result<Vec<VCenter>> {
    let Some(block) = block else { return Ok(Vec::new()) };
    let shape = || {
        invalid!("vcenters: give each a short name, as in `vc1:`, with `host` and the rest indented below it")
    };
    let block = block
        .as_object()
        .filter(|block| !block.get("host").is_some_and(Value::is_string))
        .ok_or_else(shape)?;
    let mut vcenters: Vec<VCenter> = Vec::new();
    for (name, entry) in block {
        // An option that slipped out of its vCenter, `read_only` above all, must not pass for a name.
        if !entry.is_object() && vcenter::OPTIONS.contains(&name.to_lowercase().as_str()) {
            return Err(invalid!(
                "vcenters: '{name}' belongs to one vCenter; indent it below that vCenter's name"
            ));
        }
        // A vCenter's options that slipped out of it, such as `password:Secret`, are not quoted.
        if !entry.is_object() && !vcenter::is_name(name) {
            return Err(shape());
        }
        let vcenter = VCenter::parse(name, entry).map_err(|error| invalid!("vcenters: {error}"))?;
        if vcenters.iter().any(|other| other.name == vcenter.name) {
            return Err(invalid!("vcenters: '{}' is named twice; ids ignore letter case", vcenter.name));
        }
        vcenters.push(vcenter);
    }
    Ok(vcenters)
}

/// An empty list may have been meant as "no limit", and would remove every object with its history.
const PICKS_NOTHING: &str = "it is empty, and would remove every object; fill it in or leave it out";

fn kinds(value: &Value) -> Result<Vec<Kind>> {
    let kinds = input::list(value)?;
    if kinds.is_empty() {
        return Err(invalid!("{PICKS_NOTHING}"));
    }
    kinds.into_iter().map(|kind| Kind::parse(&kind.into())).collect()
}

fn include(value: &Value) -> Result<Filter> {
    let filter = Filter::parse(value)?;
    if [&filter.name, &filter.cluster, &filter.folder, &filter.tag].iter().all(|globs| globs.is_empty()) {
        return Err(invalid!("{PICKS_NOTHING}"));
    }
    Ok(filter)
}

fn grains(value: &Value) -> Result<Vec<(Glob, Map<String, Value>)>> {
    let entry = |(pattern, grains): (&String, &Value)| match grains {
        Value::Object(grains) => Ok((Glob::new(&pattern.to_lowercase()), grains.clone())),
        _ => Err(invalid!(
            "'{pattern}' must be an id pattern with grains below it, as in `'esx*': {{site: lab}}`"
        )),
    };
    input::map(value)?.iter().map(entry).collect()
}
