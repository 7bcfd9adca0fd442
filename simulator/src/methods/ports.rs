//! The settings of distributed ports, which a port group inherits from its switch.

use crate::model::{Fault, Outcome, Value, data};

const SECURITY_FLAGS: [&str; 3] = ["allowPromiscuous", "macChanges", "forgedTransmits"];
const SECURITY_POLICIES: [&str; 2] = ["securityPolicy", "macManagementPolicy"];
const ORDER: &str = "uplinkTeamingPolicy.uplinkPortOrder";
const BALANCING: [&str; 5] = [
    "loadbalance_ip",
    "loadbalance_srcmac",
    "loadbalance_srcid",
    "failover_explicit",
    "loadbalance_loadbased",
];

/// `uplinks` is the switch's `uplinkPortPolicy`.
pub fn check(setting: &Value, uplinks: &Value) -> Outcome<()> {
    let refuse = |path: &str| Err(Fault::invalid_argument(&format!("spec.defaultPortConfig{path}")));
    let is_id = |id: &Value| id.number().is_none_or(|id| (0..=4094).contains(&id));
    let is_range = |it: &Value| {
        is_id(it.get("start")) && is_id(it.get("end")) && it.get("start").number() <= it.get("end").number()
    };
    let (ids, balancing) = (setting.get("vlan.vlanId"), setting.get("uplinkTeamingPolicy.policy.value"));
    if !is_id(ids)
        || !ids.items().iter().all(is_range)
        || setting.is_set() && setting.type_name() != "VMwareDVSPortSetting"
    {
        return refuse("");
    }
    if balancing.is_set() && !BALANCING.contains(&balancing.text()) {
        return refuse(".uplinkTeamingPolicy.policy");
    }
    let order = setting.get(ORDER);
    let named = [order.get("activeUplinkPort").items(), order.get("standbyUplinkPort").items()].concat();
    let fits = |(index, name): (usize, &Value)| {
        uplinks.get("uplinkPortName").items().contains(name) && !named[..index].contains(name)
    };
    if named.iter().enumerate().all(fits) { Ok(()) } else { refuse(&format!(".{ORDER}")) }
}

/// Applies `patch`. A policy marked `inherited` takes the value of `switch`, whatever it holds.
pub fn changed(old: &Value, patch: &Value, switch: &Value) -> Value {
    let mut new = old.merged(patch);
    for whole in ["vlan", ORDER].into_iter().filter(|path| patch.get(path).is_set()) {
        new = new.with(whole, patch.get(whole));
    }
    let fields = new.fields().iter().filter(|(field, _)| !SECURITY_POLICIES.contains(&field.name));
    let new = fields
        .fold(new.clone(), |all, (field, own)| all.with(field.name, resolved(own, switch.get(field.name))));
    with_security(new, old, patch, switch)
}

/// A port group's setting, once its switch's has changed.
pub fn refreshed(own: &Value, switch: &Value) -> Value {
    let inherited = SECURITY_POLICIES.into_iter().filter(|name| own.get(name).get("inherited").is_true());
    let patch =
        inherited.fold(data!("VMwareDVSPortSetting" {}), |patch, name| patch.with(name, own.get(name)));
    changed(own, &patch, switch)
}

fn resolved(own: &Value, above: &Value) -> Value {
    if own.get("inherited").is_true() && above.is_set() {
        return as_inherited(above);
    }
    own.fields()
        .iter()
        .fold(own.clone(), |all, (field, part)| all.with(field.name, resolved(part, above.get(field.name))))
}

/// A setting with every policy in it marked `inherited`.
pub fn as_inherited(setting: &Value) -> Value {
    setting.fields().iter().fold(setting.clone(), |all, (field, part)| {
        all.with(field.name, if field.name == "inherited" { true.into() } else { as_inherited(part) })
    })
}

/// Keeps the two copies of the security flags equal. `macManagementPolicy` wins where both are given, and a
/// flag that it leaves out becomes false.
fn with_security(mut new: Value, old: &Value, patch: &Value, switch: &Value) -> Value {
    let (mac, security) = (patch.get("macManagementPolicy"), patch.get("securityPolicy"));
    let inherits = mac.or(security).get("inherited");
    if !inherits.is_set() {
        return new;
    }
    for flag in SECURITY_FLAGS {
        let inherited = inherits.is_true() || !mac.is_set() && security.get(flag).get("inherited").is_true();
        let of = |setting: &Value| {
            setting
                .get("macManagementPolicy")
                .get(flag)
                .or(setting.get("securityPolicy").get(flag).get("value"))
                .clone()
        };
        let value = match (inherited, mac.is_set()) {
            (true, _) => of(switch),
            (false, true) => mac.get(flag).is_true().into(),
            (false, false) => security.get(flag).get("value").or(&of(old)).clone(),
        };
        new = new
            .with(
                &format!("securityPolicy.{flag}"),
                data!("BoolPolicy" { inherited: inherited, value: &value }),
            )
            .with(&format!("macManagementPolicy.{flag}"), value);
    }
    new.with("securityPolicy.inherited", inherits).with("macManagementPolicy.inherited", inherits)
}
