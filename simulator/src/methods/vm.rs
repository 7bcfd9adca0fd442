//! Virtual machines.

use chrono::Utc;

use super::{Call, devices, done, host, inventory, needs_vcenter, one_of};
use crate::estate::vm;
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

/// `extraConfig` keys under this prefix are accepted and ignored, as keys are that vSphere manages
/// through another field of the specification.
const IGNORED_PREFIX: &str = "vmx.";

/// Fields of a specification, and where each goes in `config`.
const SETTINGS: [(&str, &str); 11] = [
    ("firmware", "firmware"),
    ("bootOptions", "bootOptions"),
    ("uuid", "uuid"),
    ("guestId", "guestId"),
    ("annotation", "annotation"),
    ("flags", "flags"),
    ("numCPUs", "hardware.numCPU"),
    ("memoryMB", "hardware.memoryMB"),
    ("managedBy", "managedBy"),
    ("migrateEncryption", "migrateEncryption"),
    ("ftEncryptionMode", "ftEncryptionMode"),
];

pub fn create(world: &mut World, call: &Call) -> Outcome {
    inventory::check_holds(world, &call.this, "VirtualMachine")?;
    let name = inventory::free_name(world, &call.this, call.arg("config.name").text())?;
    let host = placement(world, call, "host", "pool")?;
    check_extra_config(call.arg("config"))?;
    let created = vm::add(world, &call.this, &host, &name);
    apply(world, &created, call.arg("config"));
    place_in_pool(world, &created, &host, call.arg("pool").reference());
    Ok(created.into())
}

pub fn create_in_app(world: &mut World, call: &Call) -> Outcome {
    if !call.this.is_a("VirtualApp") {
        return Err(Fault::not_supported());
    }
    let name = inventory::stored_name(call.arg("config.name").text())?;
    let host = placement(world, call, "host", "_this")?;
    check_extra_config(call.arg("config"))?;
    let created = vm::add(world, &call.this, &host, &name);
    apply(world, &created, call.arg("config"));
    vm::set_pool(world, &created, &call.this);
    Ok(created.into())
}

/// Puts a machine in the pool that is wanted if its host serves that, and otherwise in the root pool.
pub fn place_in_pool(world: &mut World, machine: &Ref, host: &Ref, wanted: Option<&Ref>) {
    let wanted = wanted.and_then(|pool| world.resolve(pool).ok());
    let served = wanted.filter(|pool| world.link(pool, "owner") == world.link(host, "parent"));
    if let Some(pool) = served.or_else(|| vm::pool_of(world, host)) {
        vm::set_pool(world, machine, &pool);
    }
}

/// The host that a call names or, failing that, one that serves the pool that it names.
fn placement(world: &World, call: &Call, host: &str, pool: &str) -> Outcome<Ref> {
    if call.arg(host).is_set() {
        let host = call.object(world, host, "HostSystem")?;
        return if world.is_connected(&host) { Ok(host) } else { Err(Fault::host_not_connected()) };
    }
    let owner = world.link(&call.object(world, pool, "ResourcePool")?, "owner");
    let found = owner.and_then(|owner| world.hosts(owner).find(|host| world.is_connected(host)));
    found.cloned().ok_or_else(|| Fault::invalid_argument(pool))
}

pub fn reconfigure(world: &mut World, call: &Call) -> Outcome {
    check_usable(world, &call.this)?;
    let spec = call.arg("spec");
    let version = world.get(&call.this, "config.changeVersion");
    if spec.get("changeVersion").or(version) != version {
        return Err(Fault::plain("ConcurrentAccess", "Another operation has changed the virtual machine."));
    }
    check_extra_config(spec)?;
    one_of(call, "spec.migrateEncryption", &["disabled", "opportunistic", "required"])?;
    one_of(
        call,
        "spec.ftEncryptionMode",
        &["ftEncryptionDisabled", "ftEncryptionOpportunistic", "ftEncryptionRequired"],
    )?;
    one_of(call, "spec.firmware", &["bios", "efi"])?;
    let (config, state) =
        (world.get(&call.this, "config"), world.get(&call.this, "runtime.powerState").text());
    let devices = devices::changed(config.get("hardware.device"), spec, state == "poweredOn")?;
    if state != "poweredOff" && devices::needs_power_off(config, spec) {
        return Err(wrong_power(state, "poweredOff"));
    }
    let wanted = |path| spec.get(path).or(config.get(path));
    if wanted("bootOptions.efiSecureBootEnabled").is_true() && wanted("firmware").text() != "efi" {
        return Err(Fault::invalid_argument("spec.bootOptions.efiSecureBootEnabled"));
    }
    if spec.get("name").is_set() {
        inventory::set_name(world, &call.this, spec.get("name").text())?;
    }
    apply(world, &call.this, spec);
    if spec.get("deviceChange").is_set() {
        vm::set_devices(world, &call.this, &devices);
    }
    done()
}

fn check_extra_config(spec: &Value) -> Outcome<()> {
    let is_text = |option: &Value| matches!(option.get("value").type_name(), "string" | "");
    let all_text = spec.get("extraConfig").items().iter().all(is_text);
    if all_text { Ok(()) } else { Err(Fault::invalid_argument("spec.extraConfig")) }
}

fn apply(world: &mut World, vm: &Ref, spec: &Value) {
    let mut config = world.get(vm, "config").with("changeVersion", Utc::now());
    for (from, to) in SETTINGS {
        config = config.with(to, config.get(to).merged(spec.get(from)));
    }
    let mut extra = config.get("extraConfig").clone();
    for option in spec.get("extraConfig").items() {
        let key = option.get("key").text();
        if !key.starts_with(IGNORED_PREFIX) && !world.ignored_options.contains(key) {
            let deletes = option.get("value").text().is_empty();
            extra = if deletes { extra.without("key", key) } else { extra.upsert("key", option.clone()) };
        }
    }
    world.set(vm, "config", config.with("extraConfig", extra));
}

pub fn relocate(world: &mut World, call: &Call) -> Outcome {
    needs_vcenter(world)?;
    check_usable(world, &call.this)?;
    let moves = call.arg("spec.host").or(call.arg("spec.pool")).is_set();
    let host = moves.then(|| placement(world, call, "spec.host", "spec.pool")).transpose()?;
    if call.arg("spec.folder").is_set() {
        let folder = call.object(world, "spec.folder", "Folder")?;
        inventory::check_holds(world, &folder, "VirtualMachine")?;
        inventory::set_parent(world, &call.this, &folder)?;
    }
    if let Some(host) = host {
        let pool = call.arg("spec.pool").or(world.get(&call.this, "resourcePool")).clone();
        place_in_pool(world, &call.this, &host, pool.reference());
        vm::set_host(world, &call.this, &host);
    }
    done()
}

pub fn mark_as_template(world: &mut World, call: &Call) -> Outcome {
    needs_vcenter(world)?;
    check_usable(world, &call.this)?;
    check_off(world, &call.this)?;
    if world.get(&call.this, "parentVApp").is_set() {
        return Err(Fault::not_supported());
    }
    world.set(&call.this, "config.template", true);
    world.set(&call.this, "resourcePool", Value::default());
    done()
}

pub fn power(world: &mut World, call: &Call, wanted: &str) -> Outcome {
    check_usable(world, &call.this)?;
    let state = world.get(&call.this, "runtime.powerState").text();
    if state == wanted || wanted == "suspended" && state != "poweredOn" {
        return Err(wrong_power(state, wanted));
    }
    let host = world.link(&call.this, "runtime.host");
    if wanted == "poweredOn" && host.is_some_and(|it| host::in_maintenance(world, it)) {
        return Err(Fault::invalid_state());
    }
    vm::set_power(world, &call.this, wanted);
    done()
}

pub fn check_off(world: &World, vm: &Ref) -> Outcome<()> {
    let state = world.get(vm, "runtime.powerState").text();
    if state == "poweredOn" { Err(wrong_power(state, "poweredOff")) } else { Ok(()) }
}

/// Refuses a template, and a machine that vCenter cannot reach.
pub fn check_usable(world: &World, vm: &Ref) -> Outcome<()> {
    if !world.is_connected(vm) {
        return Err(Fault::host_not_connected());
    }
    let is_template = world.get(vm, "config.template");
    if is_template.is_true() || !is_template.is_set() { Err(Fault::not_supported()) } else { Ok(()) }
}

fn wrong_power(existing: &str, requested: &str) -> Fault {
    let detail = data!("InvalidPowerState" { requestedState: requested, existingState: existing });
    Fault::new(
        detail,
        format!("The attempted operation cannot be performed in the current state ({existing})."),
    )
}
