//! `vmware_esxi.*`, in the shapes that saltext.vmware returns for one host. Writes go through the states' own code.

use serde_json::{Map, Value, json};

use super::vsphere::{property, read};
use super::{Function, On, Run, data, value};
use crate::input;
use crate::jobs::Call;
use crate::kind::Kind;
use crate::resources::{
    self, acceptance::ACCEPTANCE, lockdown::LOCKDOWN, maintenance::MAINTENANCE, options::OPTIONS,
    services::SERVICES,
};
use crate::settings::Setting;
use crate::states::catalogue::maintenance::Maintenance;
use crate::states::catalogue::services::{self, Service};
use crate::states::catalogue::{lockdown, options};
use crate::states::run::Outcome;
use crate::states::{ObjectRun, Result, State};

const fn reads(
    name: &'static str,
    parameters: &'static [&'static str],
    doc: &'static str,
    run: Run,
) -> Function {
    Function::new(name, parameters, doc, run).on(Kind::Esxi)
}

const fn writes(
    name: &'static str,
    parameters: &'static [&'static str],
    doc: &'static str,
    run: Run,
) -> Function {
    reads(name, parameters, doc, run).queued()
}

const BY_HOST: &[&str] = &["host", "catch_task_error"];

pub const FUNCTIONS: &[Function] = &[
    reads(
        "vmware_esxi.get",
        &["key", "default", "delimiter"],
        "The host's grains and run-time state, or one `key` of them.",
        value!(|call| {
            call.object.reach()?;
            let mut all = Value::from(call.object.profile().facts.clone());
            let runtime = &call.object.profile().runtime;
            all["connection_state"] = json!(runtime.connection_state);
            all["in_maintenance_mode"] = json!(runtime.maintenance_mode);
            all["vsphere"] = call.object.identity().grains["vsphere"].clone();
            call.args
                .get("key", input::text)?
                .map_or(Ok(all.clone()), |key| data::get(&all, &key, &call.args))?
        }),
    ),
    reads(
        "vmware_esxi.get_advanced_config",
        &["config_name"],
        "Advanced options as a map: one, a subtree such as `UserVars.`, or all.",
        value!(|call| advanced_config(&call).await?),
    ),
    writes(
        "vmware_esxi.set_advanced_config",
        &["config_name", "config_value", "force"],
        "Sets one advanced option.",
        value!(|call| {
            let config =
                (call.args.need("config_name", input::text)?, call.args.need("config_value", Ok)?.clone());
            set_options(&call, &Map::from_iter([config])).await?
        }),
    ),
    writes(
        "vmware_esxi.set_advanced_configs",
        &["config_dict", "force"],
        "Sets several advanced options.",
        value!(|call| set_options(&call, call.args.need("config_dict", input::map)?).await?),
    ),
    reads(
        "vmware_esxi.list_services",
        &["service_name", "state", "startup_policy"],
        "Each service's `state` (`running` or `stopped`) and `startup_policy`; the arguments narrow the list.",
        value!(|call| list_services(&call).await?),
    ),
    writes(
        "vmware_esxi.service_start",
        &["service_name"],
        "Starts a service.",
        value!(|call| service(&call, Some(true), None).await?),
    ),
    writes(
        "vmware_esxi.service_stop",
        &["service_name"],
        "Stops a service.",
        value!(|call| service(&call, Some(false), None).await?),
    ),
    writes(
        "vmware_esxi.service_restart",
        &["service_name"],
        "Restarts a service.",
        value!(|call| {
            let name = call.args.need("service_name", input::text)?;
            services::must_exist(&read(&call, SERVICES.family()).await?, &name)?;
            changed(ObjectRun::new(&call.services.states, &call.object).restart(&name, false).await)?
        }),
    ),
    writes(
        "vmware_esxi.service_policy",
        &["service_name", "startup_policy"],
        "Sets a service's start-up policy.",
        value!(|call| {
            service(&call, None, Some(call.args.need("startup_policy", services::policy)?)).await?
        }),
    ),
    reads(
        "vmware_esxi.get_ntp_config",
        &[],
        "The time zone and the NTP servers.",
        value!(|call| {
            let info = property(&call, "config.dateTimeInfo").await?;
            let zone = |field: &str| info.get(&format!("timeZone.{field}")).map(|value| value.to_json());
            let ntp = |field| info.get("ntpConfig").map(|ntp| ntp.texts(field)).unwrap_or_default();
            json!({
                "time_zone": zone("key"), "time_zone_name": zone("name"), "time_zone_description": zone("description"),
                "time_zone_gmt_offset": zone("gmtOffset"), "ntp_servers": ntp("server"), "ntp_config_file": ntp("configFile"),
            })
        }),
    ),
    writes(
        "vmware_esxi.set_ntp_config",
        &["ntp_servers"],
        "Sets the NTP servers.",
        value!(|call| {
            input::refuse_missing("ntp_servers", call.args.need("ntp_servers", Ok)?)?;
            converge(&call, &Vec::from_iter(services::ntp_servers(&call.args)?)).await.map(|_| true)?
        }),
    ),
    reads(
        "vmware_esxi.get_dns_config",
        &[],
        "The host's name, domain, DNS servers (`ip`) and search domains.",
        value!(|call| {
            let config = property(&call, "config.network.dnsConfig").await?;
            let dns = resources::dns::table(&config);
            json!({
                "dhcp": dns.json("dhcp"), "virtual_nic": config.text_at("virtualNicDevice"), "host_name": dns.json("host_name"),
                "domain_name": dns.json("domain_name"), "ip": dns.json("servers"), "search_domains": dns.json("search_domains"),
            })
        }),
    ),
    reads(
        "vmware_esxi.get_firewall_config",
        &["ruleset_name"],
        "A list that holds the ruleset, or all of them.",
        value!(|call| firewall(&call).await?),
    ),
    reads(
        "vmware_esxi.get_acceptance_level",
        &[],
        "The acceptance level.",
        value!(|call| read(&call, ACCEPTANCE.family()).await?.json("level")),
    ),
    reads(
        "vmware_esxi.in_maintenance_mode",
        &["host"],
        "`maintenanceMode`: `inMaintenance` or `normal`.",
        value!(|call| maintenance(&call, None).await?),
    ),
    writes(
        "vmware_esxi.maintenance_mode",
        &["host", "timeout", "evacuate_powered_off_vms", "max_in_maintenance"],
        "Enters maintenance mode, within the limit `max_in_maintenance`.",
        value!(|call| maintenance(&call, Some(true)).await?),
    )
    .inheriting(&["maintenance_spec", "catch_task_error"]),
    writes(
        "vmware_esxi.exit_maintenance_mode",
        &["host", "timeout"],
        "Leaves maintenance mode.",
        value!(|call| maintenance(&call, Some(false)).await?),
    )
    .inheriting(BY_HOST),
    reads(
        "vmware_esxi.in_lockdown_mode",
        &["host"],
        "`lockdownMode`: `inLockdown` or `normal`.",
        value!(|call| locked(&call, None).await?),
    ),
    writes(
        "vmware_esxi.lockdown_mode",
        &["host"],
        "Enters normal lockdown mode.",
        value!(|call| locked(&call, Some(true)).await?),
    )
    .inheriting(BY_HOST),
    writes(
        "vmware_esxi.exit_lockdown_mode",
        &["host"],
        "Leaves lockdown mode.",
        value!(|call| locked(&call, Some(false)).await?),
    )
    .inheriting(BY_HOST),
    Function {
        on: On::Object,
        ..Function::new(
            "vmware_esxi.list_hosts",
            &["datacenter_name", "cluster_name", "host_name"],
            "The names of the hosts in the target.",
            value!(|call| super::vsphere::list_hosts(&call)?),
        )
        .inheriting(&["host_names", "profile", "service_instance"])
    },
];

/// Returns whether anything changed.
async fn converge(call: &Call, state: &dyn State) -> Result<bool> {
    let force = call.args.get("force", input::flag)?.unwrap_or(false);
    changed(ObjectRun::new(&call.services.states, &call.object).converge(state, false, force).await)
}

fn changed(outcome: Outcome) -> Result<bool> {
    match outcome.result {
        Some(true) => Ok(!outcome.changes.is_empty()),
        _ if outcome.changes.is_empty() => Err(outcome.comment.into()),
        _ => Err(format!("{}. These did change: {}", outcome.comment, Value::from(outcome.changes)).into()),
    }
}

async fn advanced_config(call: &Call) -> Result<Map<String, Value>> {
    let table = read(call, OPTIONS.family()).await?;
    let Some(name) = call.args.get("config_name", input::text)?.filter(|name| !name.is_empty()) else {
        return Ok(table.to_map());
    };
    let (mut found, subtree) = (table.to_map(), format!("{}.", name.trim_end_matches('.')));
    found.retain(|key, _| if table.get(&name).is_some() { *key == name } else { key.starts_with(&subtree) });
    if found.is_empty() {
        return Err(format!(
            "'{name}' is not an option that has a value on this host; {}",
            input::hint(&name, table.keys())
        )
        .into());
    }
    Ok(found)
}

async fn set_options(call: &Call, configs: &Map<String, Value>) -> Result<Map<String, Value>> {
    converge(call, &options::many(configs)?).await?;
    let mut now = call
        .services
        .inventory
        .read_back(&call.object, &[OPTIONS.family()])
        .await?
        .table(&OPTIONS.family())?
        .to_map();
    now.retain(|key, _| configs.keys().any(|given| given.trim() == key));
    Ok(now)
}

async fn service(call: &Call, running: Option<bool>, policy: Option<String>) -> Result<bool> {
    converge(call, &Service::new(&call.args.need("service_name", input::text)?, running, policy))
        .await
        .map(|_| true)
}

async fn list_services(call: &Call) -> Result<Map<String, Value>> {
    let (table, args) = (read(call, SERVICES.family()).await?, &call.args);
    let wanted = args.get("service_name", input::text)?;
    wanted.iter().try_for_each(|name| services::must_exist(&table, name))?;
    let state = args.get("state", |state| input::choice(state, &["running", "stopped"]))?;
    let policy = args.get("startup_policy", services::policy)?;
    let describe = |name: &str| {
        let running = table.get(&format!("{name}.running")).is_some_and(Setting::is_true);
        let entry = json!({"state": if running { "running" } else { "stopped" }, "startup_policy": table.json(&format!("{name}.policy"))});
        let fits =
            |wanted: &Option<String>, actual: &Value| wanted.as_ref().is_none_or(|wanted| actual == wanted);
        (fits(&wanted, &name.into())
            && fits(&state, &entry["state"])
            && fits(&policy, &entry["startup_policy"]))
        .then(|| (name.to_owned(), entry))
    };
    Ok(table.names("running").filter_map(describe).collect())
}

async fn firewall(call: &Call) -> Result<Vec<Value>> {
    let info = property(call, "config.firewall").await?;
    let (table, wanted) = (resources::firewall::table(&info), call.args.get("ruleset_name", input::text)?);
    let describe = |ruleset: &crate::vsphere::Element| {
        let key = ruleset.text_at("key").filter(|key| wanted.as_ref().is_none_or(|wanted| wanted == key))?;
        let field = |field| table.json(&format!("{key}.{field}"));
        let rule = |rule: &crate::vsphere::Element| {
            let rule = rule.to_json();
            json!({"port": rule["port"], "end_port": rule["endPort"], "direction": rule["direction"], "port_type": rule["portType"], "protocol": rule["protocol"]})
        };
        Some(json!({
            "key": key, "service": ruleset.text_at("service"), "enabled": field("enabled"), "rule": ruleset.all("rule").map(rule).collect::<Vec<_>>(),
            "allowed_hosts": {"all_ip": field("all_ip"), "ip_address": field("ip_address"), "ip_network": field("ip_network")},
        }))
    };
    let found: Vec<_> = info.all("ruleset").filter_map(describe).collect();
    match wanted {
        Some(name) if found.is_empty() => Err(format!(
            "'{name}' is not a ruleset of this host; {}",
            input::hint(&name, table.names("enabled"))
        )
        .into()),
        _ => Ok(found),
    }
}

async fn maintenance(call: &Call, enter: Option<bool>) -> Result<Value> {
    let word = |inside| if inside { "inMaintenance" } else { "normal" };
    Ok(match enter {
        Some(enter) => {
            json!({"maintenanceMode": word(enter), "changes": converge(call, &Maintenance::new(enter, &call.args)?).await?})
        }
        None => {
            json!({"maintenanceMode": word(read(call, MAINTENANCE.family()).await?.json("enabled") == true)})
        }
    })
}

async fn locked(call: &Call, enter: Option<bool>) -> Result<Value> {
    let word = |inside| if inside { "inLockdown" } else { "normal" };
    Ok(match enter {
        Some(enter) => {
            json!({"lockdownMode": word(enter), "changes": converge(call, &vec![lockdown::locked(enter)?]).await?})
        }
        None => {
            json!({"lockdownMode": word(read(call, LOCKDOWN.family()).await?.json("mode") != "disabled")})
        }
    })
}
