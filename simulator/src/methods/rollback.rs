//! What vCenter does when a change to a host's network cuts it off.

use super::membership;
use crate::estate::adapters;
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

/// The simulated physical network routes only the VLANs below this one to vCenter.
const FIRST_ISOLATED_VLAN: i64 = 1000;

/// Undoes a change that has cut the management link. `before` is the properties that the host had.
pub fn check(world: &mut World, host: &Ref, before: &Value) -> Outcome<()> {
    let (old, new) = (before.get("config"), world.get(host, "config"));
    if !host.is_a("HostSystem") || world.network_follows || !world.is_vcenter() || !is_cut(old, new) {
        return Ok(());
    }
    let settings = world.content("setting").reference().map_or(Value::unset(), |it| world.get(it, "setting"));
    if settings
        .find("key", "config.vpxd.network.rollback")
        .is_some_and(|it| it.get("value").text() == "false")
    {
        membership::set_connection(world, host, "notResponding");
        return Err(Fault::host_not_connected());
    }
    world.insert(host, before.clone());
    let name = before.get("name").text();
    Err(Fault::new(
        data!("NetworkDisruptedAndConfigRolledBack" { host: name }),
        format!("Network configuration change disconnected the host '{name}' and has been rolled back."),
    ))
}

fn is_cut(old: &Value, new: &Value) -> bool {
    let has_gateway = |config: &Value| config.get("network.ipRouteConfig.defaultGateway").is_set();
    // A host that has been removed has no `config`.
    let Some(address) = working(old).next().filter(|_| new.is_set()) else { return false };
    !working(new).any(|other| other == address) || has_gateway(old) && !has_gateway(new)
}

/// The addresses of the management adapters that vCenter can reach.
fn working(config: &Value) -> impl Iterator<Item = &Value> {
    let is_linked = |adapter: &Value| {
        config.get("network.portgroup").find("spec.name", adapter.get("portgroup").text()).is_none_or(
            |group| {
                group.get("computedPolicy.nicTeaming.nicOrder").fields().iter().any(|(_, nics)| nics.is_set())
                    && group.get("spec.vlanId").number() < Some(FIRST_ISOLATED_VLAN)
            },
        )
    };
    let all = config.get("network.vnic").items().iter();
    all.filter(move |it| adapters::carries(config, "management", it.get("device").text()) && is_linked(it))
        .map(|adapter| adapter.get("spec.ip.ipAddress"))
}
