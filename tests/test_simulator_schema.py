"""The simulator's schema table is what pyvmomi declares. Run this file as a script to rewrite the table."""

from importlib.metadata import version
from pathlib import Path

import pytest
from pyVmomi import VmomiSupport as vmomi
from pyVmomi import vmodl

TABLE = Path(__file__).parent.parent / "simulator/src/model/schema.txt"
HEADER = f"# vSphere API 8.0.3, read from pyvmomi {version('pyvmomi')} by tests/test_simulator_schema.py"
API = "vim.version.v8_0_3_0"

# Managed types whose properties are served. The others are only names.
SERVED = """
    ServiceInstance SessionManager TaskManager Task CustomFieldsManager OptionManager ContainerView Folder
    Datacenter ClusterComputeResource HostSystem VirtualMachine ResourcePool DistributedVirtualPortgroup
    VmwareDistributedVirtualSwitch HostServiceSystem HostDateTimeSystem HostFirewallSystem HostNetworkSystem
    HostAccessManager HostVirtualNicManager Datastore VirtualApp EventManager EventHistoryCollector
    AuthorizationManager AlarmManager Alarm LicenseManager HostSnmpSystem HostStorageSystem
    HostDatastoreSystem HostVMotionSystem HostPowerSystem HostAuthenticationManager
    HostActiveDirectoryAuthentication HostLocalAuthentication HostCertificateManager ClusterEVCManager
    VirtualMachineSnapshot HostProfileManager HostProfile
"""
FAULTS = """
    AlreadyExists ConcurrentAccess DuplicateName HostNotConnected InvalidArgument InvalidCollectorVersion
    InvalidLogin InvalidName InvalidPowerState InvalidProperty InvalidRequest InvalidState InvalidType
    ManagedObjectNotFound MethodNotFound NoPermission NotAuthenticated NotFound NotSupported RequestCanceled
    HostConfigFault Timedout LocalizedMethodFault ResourceInUse PlatformConfigFault UserNotFound
    AuthMinimumAdminPermission RemoveFailed SecurityError NetworkDisruptedAndConfigRolledBack
    NonADUserRequired DomainNotFound EVCModeIllegalByVendor EVCModeUnsupportedByHosts
    IscsiFaultVnicAlreadyBound IscsiFaultVnicNotBound IscsiFaultVnicNotFound IscsiFaultVnicHasMultipleUplinks
    IscsiFaultVnicHasNoUplinks
"""
EVENTS = """
    EventEx VmReconfiguredEvent VmRenamedEvent VmPoweredOnEvent VmPoweredOffEvent VmSuspendedEvent
    ClusterReconfiguredEvent CustomFieldValueChangedEvent DvsReconfiguredEvent DVPortgroupReconfiguredEvent
    EnteredMaintenanceModeEvent ExitMaintenanceModeEvent AccountCreatedEvent AccountUpdatedEvent
    AccountRemovedEvent RoleAddedEvent RoleUpdatedEvent RoleRemovedEvent PermissionAddedEvent
    PermissionUpdatedEvent PermissionRemovedEvent AlarmCreatedEvent AlarmReconfiguredEvent AlarmRemovedEvent
    DVPortgroupCreatedEvent DVPortgroupDestroyedEvent NASDatastoreCreatedEvent DatastoreRemovedOnHostEvent
"""
# After a colon: the privilege of a method for which pyvmomi names none, as it depends on the object.
METHODS = """
    RetrieveServiceContent CurrentTime Login Logout TerminateSession HasPrivilegeOnEntity CreateContainerView
    DestroyView CreatePropertyCollector DestroyPropertyCollector CreateFilter DestroyPropertyFilter
    WaitForUpdates WaitForUpdatesEx CancelWaitForUpdates RetrieveProperties RetrievePropertiesEx
    ContinueRetrievePropertiesEx CancelRetrievePropertiesEx AddCustomFieldDef SetField:Global.SetCustomField
    setCustomValue:Global.SetCustomField Rename_Task:Folder.Rename Destroy_Task:Folder.Delete CreateFolder
    CreateDatacenter CreateClusterEx AddHost_Task AddStandaloneHost_Task MoveInto_Task
    MoveIntoFolder_Task:Folder.Move DisconnectHost_Task ReconnectHost_Task CreateVM_Task RelocateVM_Task
    MarkAsTemplate QueryOptions UpdateOptions:Host.Config.AdvancedConfig StartService StopService
    RestartService UpdateServicePolicy RefreshServices UpdateDateTimeConfig RefreshDateTimeSystem
    UpdateDnsConfig UpdateVirtualSwitch UpdatePortGroup RefreshNetworkSystem EnableRuleset DisableRuleset
    UpdateRuleset RefreshFirewall ChangeLockdownMode QueryLockdownExceptions UpdateLockdownExceptions
    EnterMaintenanceMode_Task ExitMaintenanceMode_Task HostImageConfigGetAcceptance
    UpdateHostImageAcceptanceLevel ReconfigureComputeResource_Task
    ReconfigVM_Task:VirtualMachine.Config.AdvancedConfig PowerOnVM_Task PowerOffVM_Task SuspendVM_Task
    ReconfigureDVPortgroup_Task:DVPortgroup.Modify AddVirtualSwitch RemoveVirtualSwitch AddPortGroup
    RemovePortGroup CreateDVS_Task ReconfigureDvs_Task:DVSwitch.Modify AddDVPortgroup_Task RenameDatastore
    CreateResourcePool CreateVApp CreateChildVM_Task MoveIntoResourcePool:Resource.AssignVMToPool QueryEvents
    CreateCollectorForEvents ReadNextEvents ReadPreviousEvents SetCollectorPageSize RewindCollector
    ResetCollector DestroyCollector AddVirtualNic:Host.Config.Network UpdateVirtualNic:Host.Config.Network
    RemoveVirtualNic SelectVnicForNicType DeselectVnicForNicType QueryNetConfig SelectVnic DeselectVnic
    UpdateIpRouteConfig UpdateIpRouteTableConfig CreateNasDatastore RemoveDatastore RefreshStorageSystem
    RefreshDatastore RescanHba RescanAllHba UpdateSoftwareInternetScsiEnabled AddInternetScsiSendTargets
    RemoveInternetScsiSendTargets AddInternetScsiStaticTargets RemoveInternetScsiStaticTargets
    UpdateInternetScsiAuthenticationProperties UpdateInternetScsiName QueryBoundVnics BindVnic UnbindVnic
    SetMultipathLunPolicy UpdateHppMultipathLunPolicy QueryPathSelectionPolicyOptions ConfigurePowerPolicy
    RetrieveUserGroups CreateUser UpdateUser RemoveUser RetrieveHostAccessControlEntries ChangeAccessMode
    JoinDomain_Task LeaveCurrentDomain_Task ReconfigureSnmpAgent QueryModules
    QueryConfiguredModuleOptionString UpdateModuleOptionString fetchSoftwarePackages HostImageConfigGetProfile
    RebootHost_Task AddAuthorizationRole UpdateAuthorizationRole RemoveAuthorizationRole
    RetrieveAllPermissions RetrieveEntityPermissions RetrieveRolePermissions
    SetEntityPermissions:Authorization.ModifyPermissions
    RemoveEntityPermission:Authorization.ModifyPermissions GetAlarm CreateAlarm:Alarm.Create
    ReconfigureAlarm:Alarm.Edit RemoveAlarm:Alarm.Delete QueryAssignedLicenses EvcManager
    ConfigureEvcMode_Task DisableEvcMode_Task EnableNetworkResourceManagement UpdateDVSHealthCheckConfig_Task
    CreateDVPortgroup_Task CreateSnapshot_Task RemoveSnapshot_Task RemoveAllSnapshots_Task
    FindAssociatedProfile
"""
# Families too large to list whole: only the members named above are kept.
CLOSED = {"DynamicData", "MethodFault", "RuntimeFault", "Event", "ApplyProfile"}
STRINGS = {"TypeName", "PropertyPath", "MethodName"}


def named(name):
    return vmomi.GetWsdlType("urn:vim25", name)


def in_api(item_version):
    return vmomi.IsChildVersion(API, item_version)


def base_of(kind):
    base = kind.__bases__[0]
    is_root = base in (vmomi.DataObject, vmomi.ManagedObject, vmodl.DynamicData, Exception, object)
    return None if is_root else base


class Table:
    def __init__(self):
        self.rows = {}
        self.subtypes = {}
        for namespace, name in sorted(vmomi._wsdlDefMap.keys() | vmomi._wsdlTypeMap.keys()):
            if namespace != "urn:vim25" or name.startswith("ArrayOf"):
                continue
            kind = named(name)
            if issubclass(kind, vmomi.ManagedObject) and in_api(kind._version):
                base = base_of(kind)
                self.rows[name] = ["managed", name, base._wsdlName if base else "-"]
            elif issubclass(kind, vmomi.DataObject) and in_api(kind._version):
                self.subtypes.setdefault(base_of(kind), []).append(kind)

    def type_name(self, kind, owner=None):
        if issubclass(kind, vmomi.ManagedObject):
            return "ManagedObjectReference"
        if issubclass(kind, vmodl.MethodFault) and owner != "LocalizedMethodFault":
            kind = named("LocalizedMethodFault")
        if issubclass(kind, (vmomi.DataObject, vmomi.Enum)):
            self.add(kind)
        name = vmomi.GetWsdlName(kind)
        return "string" if name in STRINGS else name

    def fields(self, declared, owner=None):
        for field in declared:
            if in_api(field.version) and field.name not in ("dynamicType", "dynamicProperty", "msg"):
                many = issubclass(field.type, list)
                kind = field.type.Item if many else field.type
                name = "string" if field.flags & vmomi.F_LINK else self.type_name(kind, owner)
                optional = field.flags & vmomi.F_OPTIONAL
                yield f"{field.name}:{name}" + (("*" if optional else "+") if many else "?" * bool(optional))

    def add(self, kind, with_subtypes=True):
        name = kind._wsdlName
        if issubclass(kind, vmomi.Enum):
            self.rows[name] = ["enum", name, "-", *kind.values]
            return
        if name not in self.rows:
            base = base_of(kind)
            self.rows[name] = ["data", name, base._wsdlName if base else "-"]
            if base:
                self.add(base, with_subtypes=False)
            self.rows[name] += self.fields(kind._propList, name)
        if with_subtypes and name not in CLOSED:
            for subtype in self.subtypes.pop(kind, []):
                self.add(subtype)

    def serve(self, kind):
        if kind and len(self.rows[kind._wsdlName]) == 3:
            self.rows[kind._wsdlName] += self.fields(kind._propList)
            self.serve(base_of(kind))

    def method(self, entry):
        name, _, privilege = entry.partition(":")
        info = vmomi.GetWsdlMethod("urn:vim25", name).info
        owner = vmomi.GetVmodlType(info.typeName)._wsdlName
        if info.result is not type(None):
            self.type_name(getattr(info.result, "Item", info.result))
        return ["method", name, owner, privilege or info.privId or "System.View", *self.fields(info.params)]


def generate():
    table = Table()
    for name in SERVED.split():
        table.serve(named(name))
    for name in (FAULTS + EVENTS).split():
        table.add(named(name), with_subtypes=False)
    methods = [table.method(entry) for entry in METHODS.split()]
    return "\n".join([HEADER, *(" ".join(row) for row in sorted([*table.rows.values(), *methods]))]) + "\n"


def test_the_schema_table_is_what_pyvmomi_declares():
    table = TABLE.read_text()
    if not table.startswith(HEADER):
        pytest.skip("the table was read from another release of pyvmomi")
    assert table == generate()


if __name__ == "__main__":
    TABLE.write_text(generate())
