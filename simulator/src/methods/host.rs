//! A host's services, clock, lockdown, acceptance level and maintenance mode.

use super::{Call, done, extras, item, needs_vcenter, one_of, put_item};
use crate::model::{Fault, Outcome, Ref};
use crate::world::World;

const SERVICES: &str = "config.service.service";

pub fn set_running(world: &mut World, call: &Call, running: bool) -> Outcome {
    let service = item(world, &call.this, SERVICES, "key", call.arg("id").text())?;
    if !running && service.get("required").is_true() {
        return Err(Fault::invalid_state());
    }
    put_item(world, &call.this, SERVICES, "key", service.with("running", running))
}

pub fn set_policy(world: &mut World, call: &Call) -> Outcome {
    let service = item(world, &call.this, SERVICES, "key", call.arg("id").text())?;
    one_of(call, "policy", &["on", "off", "automatic"])?;
    put_item(world, &call.this, SERVICES, "key", service.with("policy", call.arg("policy")))
}

pub fn set_time(world: &mut World, call: &Call) -> Outcome {
    // ESXi keeps no other time zone.
    one_of(call, "config.timeZone", &["UTC"])?;
    let ntp = call.arg("config.ntpConfig");
    if ntp.get("server").items().iter().any(|server| server.text().trim().is_empty()) {
        return Err(Fault::invalid_argument("config.ntpConfig.server"));
    }
    if ntp.is_set() {
        world.set(&call.this, "config.dateTimeInfo.ntpConfig", ntp);
    }
    done()
}

pub fn set_lockdown(world: &mut World, call: &Call) -> Outcome {
    needs_vcenter(world)?;
    world.set(&call.this, "config.lockdownMode", call.arg("mode"));
    world.set(&call.this, "config.adminDisabled", call.arg("mode").text() != "lockdownDisabled");
    done()
}

pub fn lockdown_exceptions(world: &mut World, call: &Call) -> Outcome {
    Ok(extras(world, &call.this)?.lockdown_exceptions.clone())
}

pub fn set_lockdown_exceptions(world: &mut World, call: &Call) -> Outcome {
    extras(world, &call.this)?.lockdown_exceptions = call.arg("users").clone();
    done()
}

pub fn acceptance_level(world: &mut World, call: &Call) -> Outcome {
    Ok(extras(world, &call.this)?.acceptance_level.clone())
}

pub fn set_acceptance_level(world: &mut World, call: &Call) -> Outcome {
    one_of(call, "newAcceptanceLevel", &["vmware_certified", "vmware_accepted", "partner", "community"])?;
    extras(world, &call.this)?.acceptance_level = call.arg("newAcceptanceLevel").clone();
    done()
}

/// Running machines move to another host of the cluster where there is one, and otherwise stay.
pub fn enter_maintenance(world: &mut World, call: &Call) -> Outcome {
    set_maintenance(world, &call.this, true)?;
    let is_available = |host: &&Ref| world.is_connected(host) && !in_maintenance(world, host);
    let refuge = world.link(&call.this, "parent").and_then(|cluster| world.hosts(cluster).find(is_available));
    if let Some(refuge) = refuge.cloned() {
        let all = call.arg("evacuatePoweredOffVms").is_true();
        let moves = |vm: &&Ref| all || world.get(vm, "runtime.powerState").text() == "poweredOn";
        for vm in world.guests(&call.this).filter(moves).cloned().collect::<Vec<_>>() {
            crate::estate::vm::set_host(world, &vm, &refuge);
        }
    }
    done()
}

pub fn exit_maintenance(world: &mut World, call: &Call) -> Outcome {
    set_maintenance(world, &call.this, false)
}

pub fn in_maintenance(world: &World, host: &Ref) -> bool {
    world.get(host, "runtime.inMaintenanceMode").is_true()
}

fn set_maintenance(world: &mut World, host: &Ref, wanted: bool) -> Outcome {
    if !world.is_connected(host) {
        return Err(Fault::host_not_connected());
    }
    if in_maintenance(world, host) == wanted {
        return Err(Fault::invalid_state());
    }
    world.set(host, "runtime.inMaintenanceMode", wanted);
    done()
}
