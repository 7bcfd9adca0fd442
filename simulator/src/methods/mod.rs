//! The methods of inventory objects and of their managers.

mod cluster;
mod distributed;
pub mod esxcli;
mod fields;
mod host;
mod inventory;
mod membership;
mod network;
mod options;
mod pools;
mod switches;
mod vm;

use super::model::{Fault, Outcome, Ref, Value};
use super::world::World;

/// A request that has passed the checks of schema, session and privilege.
#[derive(Clone)]
pub struct Call {
    /// The receiver or, for a `configManager` object, its host.
    pub this: Ref,
    pub args: Value,
}

impl Call {
    pub fn arg(&self, path: &str) -> &Value {
        self.args.get(path)
    }

    /// The object that an argument names, which must exist and be a `ty`.
    pub fn object(&self, world: &World, path: &str, ty: &str) -> Outcome<Ref> {
        let object =
            world.resolve(self.arg(path).reference().ok_or_else(|| Fault::invalid_argument(path))?)?;
        if object.is_a(ty) { Ok(object) } else { Err(Fault::invalid_argument(path)) }
    }
}

pub type Handler = fn(&mut World, &Call) -> Outcome;

/// A method's handler and, if it writes or refreshes, the `descriptionId` of the task that records it.
pub fn find(name: &str) -> Option<(Handler, Option<&'static str>)> {
    let read = |handler: Handler| Some((handler, None));
    let write = |handler: Handler, description| Some((handler, Some(description)));
    match name {
        "QueryOptions" => read(options::query),
        "RetrieveManagedMethodExecuter" => read(esxcli::executer),
        "ExecuteSoap" => read(esxcli::execute),
        "QueryLockdownExceptions" => read(host::lockdown_exceptions),
        "HostImageConfigGetAcceptance" => read(host::acceptance_level),
        "RefreshServices" => write(|w, c| refresh(w, c, "service"), "host.ServiceSystem.refresh"),
        "RefreshDateTimeSystem" => write(|w, c| refresh(w, c, "dateTimeInfo"), "host.DateTimeSystem.refresh"),
        "RefreshFirewall" => write(|w, c| refresh(w, c, "firewall"), "host.FirewallSystem.refresh"),
        "RefreshNetworkSystem" => write(|w, c| refresh(w, c, "network"), "host.NetworkSystem.refresh"),
        "UpdateOptions" => write(options::update, "option.OptionManager.updateValues"),
        "StartService" => write(|w, c| host::set_running(w, c, true), "host.ServiceSystem.start"),
        "StopService" => write(|w, c| host::set_running(w, c, false), "host.ServiceSystem.stop"),
        "RestartService" => write(|w, c| host::set_running(w, c, true), "host.ServiceSystem.restart"),
        "UpdateServicePolicy" => write(host::set_policy, "host.ServiceSystem.updatePolicy"),
        "UpdateDateTimeConfig" => write(host::set_time, "host.DateTimeSystem.updateConfig"),
        "ChangeLockdownMode" => write(host::set_lockdown, "host.HostAccessManager.changeLockdownMode"),
        "UpdateLockdownExceptions" => {
            write(host::set_lockdown_exceptions, "host.HostAccessManager.updateLockdownExceptions")
        }
        "UpdateHostImageAcceptanceLevel" => {
            write(host::set_acceptance_level, "host.ImageConfigManager.updateAcceptanceLevel")
        }
        "EnterMaintenanceMode_Task" => write(host::enter_maintenance, "HostSystem.enterMaintenanceMode"),
        "ExitMaintenanceMode_Task" => write(host::exit_maintenance, "HostSystem.exitMaintenanceMode"),
        "UpdateDnsConfig" => write(network::set_dns, "host.NetworkSystem.updateDnsConfig"),
        "AddVirtualSwitch" => write(switches::add_switch, "host.NetworkSystem.addVirtualSwitch"),
        "UpdateVirtualSwitch" => write(switches::update_switch, "host.NetworkSystem.updateVirtualSwitch"),
        "RemoveVirtualSwitch" => write(switches::remove_switch, "host.NetworkSystem.removeVirtualSwitch"),
        "AddPortGroup" => write(switches::add_port_group, "host.NetworkSystem.addPortGroup"),
        "UpdatePortGroup" => write(switches::update_port_group, "host.NetworkSystem.updatePortGroup"),
        "RemovePortGroup" => write(switches::remove_port_group, "host.NetworkSystem.removePortGroup"),
        "EnableRuleset" => write(|w, c| network::enable(w, c, true), "host.FirewallSystem.enableRuleset"),
        "DisableRuleset" => write(|w, c| network::enable(w, c, false), "host.FirewallSystem.disableRuleset"),
        "UpdateRuleset" => write(network::set_allowed_hosts, "host.FirewallSystem.updateRuleset"),
        "ReconfigureDVPortgroup_Task" => {
            write(distributed::reconfigure_port_group, "dvs.DistributedVirtualPortgroup.reconfigure")
        }
        "CreateDVS_Task" => write(distributed::create_switch, "Folder.createDistributedVirtualSwitch"),
        "ReconfigureDvs_Task" => {
            write(distributed::reconfigure_switch, "dvs.VmwareDistributedVirtualSwitch.reconfigure")
        }
        "AddDVPortgroup_Task" => {
            write(distributed::add_port_groups, "dvs.VmwareDistributedVirtualSwitch.addPortgroups")
        }
        "RenameDatastore" => write(inventory::rename, "Datastore.renameDatastore"),
        "CreateClusterEx" => write(cluster::create, "Folder.createClusterEx"),
        "ReconfigureComputeResource_Task" => write(cluster::reconfigure, "ComputeResource.reconfigureEx"),
        "CreateFolder" => write(inventory::create_folder, "Folder.createFolder"),
        "CreateDatacenter" => write(inventory::create_datacenter, "Folder.createDatacenter"),
        "Rename_Task" => write(inventory::rename, "ManagedEntity.rename"),
        "Destroy_Task" => write(inventory::destroy, "ManagedEntity.destroy"),
        "MoveIntoFolder_Task" => write(inventory::move_into_folder, "Folder.moveInto"),
        "AddHost_Task" => write(membership::add_to_cluster, "ClusterComputeResource.addHost"),
        "AddStandaloneHost_Task" => write(membership::add_standalone, "Folder.addStandaloneHost"),
        "MoveInto_Task" => write(membership::move_into_cluster, "ClusterComputeResource.moveInto"),
        "DisconnectHost_Task" => {
            write(|w, c| membership::connect(w, &c.this, false), "HostSystem.disconnect")
        }
        "ReconnectHost_Task" => write(|w, c| membership::connect(w, &c.this, true), "HostSystem.reconnect"),
        "CreateResourcePool" => write(pools::create_pool, "ResourcePool.createResourcePool"),
        "CreateVApp" => write(pools::create_app, "ResourcePool.createVApp"),
        "MoveIntoResourcePool" => write(pools::move_into, "ResourcePool.moveInto"),
        "CreateChildVM_Task" => write(vm::create_in_app, "VirtualApp.createVm"),
        "CreateVM_Task" => write(vm::create, "Folder.createVm"),
        "ReconfigVM_Task" => write(vm::reconfigure, "VirtualMachine.reconfigure"),
        "RelocateVM_Task" => write(vm::relocate, "VirtualMachine.relocate"),
        "MarkAsTemplate" => write(vm::mark_as_template, "VirtualMachine.markAsTemplate"),
        "PowerOnVM_Task" => write(|w, c| vm::power(w, c, "poweredOn"), "VirtualMachine.powerOn"),
        "PowerOffVM_Task" => write(|w, c| vm::power(w, c, "poweredOff"), "VirtualMachine.powerOff"),
        "SuspendVM_Task" => write(|w, c| vm::power(w, c, "suspended"), "VirtualMachine.suspend"),
        "AddCustomFieldDef" => write(fields::define, "CustomFieldsManager.addFieldDefinition"),
        "SetField" => write(fields::set_by_key, "CustomFieldsManager.setField"),
        "setCustomValue" => write(fields::set_by_name, "ExtensibleManagedObject.setCustomValue"),
        _ => None,
    }
}

/// The result of a method that returns nothing.
pub fn done() -> Outcome {
    Ok(Value::default())
}

fn refresh(world: &mut World, call: &Call, part: &str) -> Outcome {
    world.refresh(&call.this, part);
    done()
}

/// Refuses text that is set and is none of `allowed`.
fn one_of(call: &Call, path: &str, allowed: &[&str]) -> Outcome<()> {
    let value = call.arg(path);
    if value.is_set() && !allowed.contains(&value.text()) {
        Err(Fault::invalid_argument(path))
    } else {
        Ok(())
    }
}

/// Refuses what only a vCenter can do.
fn needs_vcenter(world: &World) -> Outcome<()> {
    if world.is_vcenter() { Ok(()) } else { Err(Fault::not_supported()) }
}

/// The item of a list property that has `key` at `key_path`.
fn item(world: &World, object: &Ref, list: &str, key_path: &str, key: &str) -> Outcome {
    world.get(object, list).find(key_path, key).cloned().ok_or_else(|| Fault::not_found(key))
}

/// Puts an item into a list property, in place of the one with the same key.
fn put_item(world: &mut World, object: &Ref, list: &str, key_path: &str, item: Value) -> Outcome {
    world.set(object, list, world.get(object, list).upsert(key_path, item));
    done()
}
