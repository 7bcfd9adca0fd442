//! The handler of each method. The ids of tasks are those that a recorded vCenter describes.

use super::*;

/// In place of a task's id: the write leaves no task.
pub const NO_TASK: &str = "";

type Found = Option<(Handler, Option<&'static str>)>;

/// A method's handler and, if it writes or refreshes, the `descriptionId` of the task that records it.
pub fn find(name: &str) -> Found {
    [of_hosts, of_storage, of_security, of_inventory].iter().find_map(|table| table(name))
}

fn read(handler: Handler) -> Found {
    Some((handler, None))
}

fn write(handler: Handler, description: &'static str) -> Found {
    Some((handler, Some(description)))
}

fn of_hosts(name: &str) -> Found {
    match name {
        "QueryOptions" => read(options::query),
        "RetrieveManagedMethodExecuter" => read(esxcli::executer),
        "ExecuteSoap" => write(esxcli::execute, NO_TASK),
        "QueryLockdownExceptions" => read(host::lockdown_exceptions),
        "HostImageConfigGetAcceptance" => read(host::acceptance_level),
        "RefreshServices" => write(|w, c| refresh(w, c, &["service"]), "host.ServiceSystem.refresh"),
        "RefreshDateTimeSystem" => {
            write(|w, c| refresh(w, c, &["dateTimeInfo"]), "host.DateTimeSystem.refresh")
        }
        "RefreshFirewall" => write(|w, c| refresh(w, c, &["firewall"]), "host.FirewallSystem.refresh"),
        "RefreshNetworkSystem" => write(
            |w, c| refresh(w, c, &["network", "virtualNicManagerInfo", "vmotion"]),
            "host.NetworkSystem.refresh",
        ),
        "UpdateOptions" => {
            write(|w, c| options::write(w, c, c.arg("changedValue")), "option.OptionManager.updateValues")
        }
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
        "AddVirtualNic" => write(adapters::add, "host.NetworkSystem.addVirtualNic"),
        "UpdateVirtualNic" => write(adapters::update, "host.NetworkSystem.updateVirtualNic"),
        "RemoveVirtualNic" => write(adapters::remove, "host.NetworkSystem.removeVirtualNic"),
        "QueryNetConfig" => read(adapters::service),
        "SelectVnicForNicType" => {
            write(|w, c| adapters::select(w, c, true), "host.VirtualNicManager.selectVnic")
        }
        "DeselectVnicForNicType" => {
            write(|w, c| adapters::select(w, c, false), "host.VirtualNicManager.deselectVnic")
        }
        "SelectVnic" => write(adapters::select_for_vmotion, "host.VMotionSystem.selectVnic"),
        "DeselectVnic" => write(adapters::select_for_vmotion, "host.VMotionSystem.deselectVnic"),
        "UpdateIpRouteConfig" => write(routes::set_gateway, "host.NetworkSystem.updateIpRouteConfig"),
        "UpdateIpRouteTableConfig" => write(routes::change, "host.NetworkSystem.updateIpRouteTableConfig"),
        "ConfigurePowerPolicy" => write(system::set_power_policy, "host.PowerSystem.configurePolicy"),
        "QueryModules" => read(system::modules),
        "QueryConfiguredModuleOptionString" => {
            read(|w, c| system::module_options(w, &c.this, c.arg("name").text()).map(Value::from))
        }
        "UpdateModuleOptionString" => write(
            |w, c| system::set_module_options(w, &c.this, c.arg("name").text(), c.arg("options").text()),
            "host.KernelModuleSystem.updateModuleOptionString",
        ),
        "fetchSoftwarePackages" => read(system::packages),
        "HostImageConfigGetProfile" => read(system::image_profile),
        "RebootHost_Task" => write(system::reboot, "HostSystem.reboot"),
        "ReconfigureSnmpAgent" => write(snmp::reconfigure, "host.SnmpSystem.reconfigureSnmpAgent"),
        _ => None,
    }
}

fn of_storage(name: &str) -> Found {
    match name {
        "RefreshStorageSystem" => {
            write(|w, c| refresh(w, c, &["storageDevice", "fileSystemVolume"]), "host.StorageSystem.refresh")
        }
        "CreateNasDatastore" => write(storage::mount_nfs, "host.DatastoreSystem.createNasDatastore"),
        "RemoveDatastore" => write(storage::remove_datastore, "host.DatastoreSystem.removeDatastore"),
        "QueryPathSelectionPolicyOptions" => read(storage::path_policies),
        "SetMultipathLunPolicy" => {
            write(storage::set_path_policy, "host.StorageSystem.setMultipathLunPolicy")
        }
        "UpdateHppMultipathLunPolicy" => {
            write(storage::set_hpp_policy, "host.StorageSystem.updateHppMultipathLunPolicy")
        }
        "RescanHba" => write(iscsi::rescan, "host.StorageSystem.rescanHba"),
        "RescanAllHba" => write(iscsi::rescan, "host.StorageSystem.rescanAllHba"),
        "UpdateSoftwareInternetScsiEnabled" => {
            write(iscsi::enable, "host.StorageSystem.updateSoftwareInternetScsiEnabled")
        }
        "UpdateInternetScsiName" => write(iscsi::set_name, "host.StorageSystem.updateInternetScsiName"),
        "AddInternetScsiSendTargets" => write(
            |w, c| iscsi::change_targets(w, c, iscsi::SEND, true),
            "host.StorageSystem.addInternetScsiSendTargets",
        ),
        "RemoveInternetScsiSendTargets" => write(
            |w, c| iscsi::change_targets(w, c, iscsi::SEND, false),
            "host.StorageSystem.removeInternetScsiSendTargets",
        ),
        "AddInternetScsiStaticTargets" => write(
            |w, c| iscsi::change_targets(w, c, iscsi::STATIC, true),
            "host.StorageSystem.addInternetScsiStaticTargets",
        ),
        "RemoveInternetScsiStaticTargets" => write(
            |w, c| iscsi::change_targets(w, c, iscsi::STATIC, false),
            "host.StorageSystem.removeInternetScsiStaticTargets",
        ),
        "UpdateInternetScsiAuthenticationProperties" => {
            write(iscsi::set_chap, "host.StorageSystem.updateInternetScsiAuthenticationProperties")
        }
        "QueryBoundVnics" => read(iscsi::bound),
        "BindVnic" => write(
            |w, c| iscsi::bind(w, &c.this, c.arg("iScsiHbaName").text(), c.arg("vnicDevice").text()),
            "host.IscsiManager.bindVnic",
        ),
        "UnbindVnic" => write(
            |w, c| iscsi::unbind(w, &c.this, c.arg("iScsiHbaName").text(), c.arg("vnicDevice").text()),
            "host.IscsiManager.unbindVnic",
        ),
        "RefreshDatastore" => write(|_, _| done(), "Datastore.refresh"),
        _ => None,
    }
}

fn of_security(name: &str) -> Found {
    match name {
        "RetrieveUserGroups" => read(accounts::search),
        "CreateUser" => write(
            |w, c| accounts::put(w, &c.this, c.arg("user"), true),
            "host.LocalAccountManager.createUser",
        ),
        "UpdateUser" => write(
            |w, c| accounts::put(w, &c.this, c.arg("user"), false),
            "host.LocalAccountManager.updateUser",
        ),
        "RemoveUser" => write(
            |w, c| accounts::remove(w, &c.this, c.arg("userName").text()),
            "host.LocalAccountManager.removeUser",
        ),
        "RetrieveHostAccessControlEntries" => read(accounts::access),
        "ChangeAccessMode" => write(accounts::change_access, "host.HostAccessManager.changeAccessMode"),
        "JoinDomain_Task" => write(accounts::join, "host.ActiveDirectoryAuthentication.joinDomain"),
        "LeaveCurrentDomain_Task" => {
            write(accounts::leave, "host.ActiveDirectoryAuthentication.leaveCurrentDomain")
        }
        "AddAuthorizationRole" => write(authority::add_role, NO_TASK),
        "UpdateAuthorizationRole" => write(authority::update_role, NO_TASK),
        "RemoveAuthorizationRole" => write(authority::remove_role, NO_TASK),
        "RetrieveAllPermissions" | "RetrieveRolePermissions" => read(authority::permissions),
        "RetrieveEntityPermissions" => read(authority::entity_permissions),
        "SetEntityPermissions" => write(authority::set_permissions, NO_TASK),
        "RemoveEntityPermission" => write(authority::remove_permission, NO_TASK),
        "GetAlarm" => read(alarms::list),
        "CreateAlarm" => write(alarms::create, NO_TASK),
        "ReconfigureAlarm" => write(alarms::reconfigure, NO_TASK),
        "RemoveAlarm" => write(alarms::remove, NO_TASK),
        "QueryAssignedLicenses" => read(system::licenses),
        "FindAssociatedProfile" => read(system::profiles),
        _ => None,
    }
}

fn of_inventory(name: &str) -> Found {
    match name {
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
        "EvcManager" => read(evc::manager),
        "ConfigureEvcMode_Task" => write(evc::configure, "cluster.EVCManager.configureEvc"),
        "DisableEvcMode_Task" => write(evc::set, "cluster.EVCManager.disableEvc"),
        "EnableNetworkResourceManagement" => write(
            monitoring::set_io_control,
            "dvs.VmwareDistributedVirtualSwitch.enableNetworkResourceManagement",
        ),
        "UpdateDVSHealthCheckConfig_Task" => {
            write(monitoring::set_health_checks, "dvs.VmwareDistributedVirtualSwitch.updateHealthCheckConfig")
        }
        "CreateDVPortgroup_Task" => write(
            |w, c| distributed::add_port_group(w, c, c.arg("spec")),
            "dvs.VmwareDistributedVirtualSwitch.addPortgroup",
        ),
        "CreateSnapshot_Task" => write(snapshots::create, "VirtualMachine.createSnapshot"),
        "RemoveSnapshot_Task" => write(snapshots::remove, "vm.Snapshot.remove"),
        "RemoveAllSnapshots_Task" => write(snapshots::remove_all, "VirtualMachine.removeAllSnapshots"),
        _ => None,
    }
}
