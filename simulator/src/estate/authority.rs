//! The privileges, roles, permissions and alarms that a new vCenter has.
//!
//! The ids of privileges are facts read from a vCenter 7 in `lamw/govc-recordings` on GitHub.

use chrono::Utc;

use crate::model::{Ref, Value, data};
use crate::sessions::Account;
use crate::world::World;

pub const ADMIN: i32 = -1;
const READ_ONLY: i32 = -2;
const NO_CRYPTO: [&str; 6] = [
    "Cryptographer.",
    "TrustedAdmin.",
    "Global.Diagnostics",
    "Host.Inventory.Add",
    "Host.Local.ManageUserGroups",
    "VirtualMachine.Interact.GuestControl",
];
const POWER_USER: [&str; 5] = [
    "System.",
    "Datastore.Browse",
    "ScheduledTask.",
    "VirtualMachine.Interact.Power",
    "VirtualMachine.State.",
];

fn privileges() -> impl Iterator<Item = &'static str> {
    include_str!("privileges.txt").lines()
}

pub fn role(id: i64, name: &str, privileges: Value) -> Value {
    data!("AuthorizationRole" {
        roleId: id, system: id < 0, name: name, info: data!("Description" { label: name, summary: name }),
        privilege: privileges,
    })
}

pub fn role_of(account: Account) -> i32 {
    if account.has("Global.Settings") { ADMIN } else { READ_ONLY }
}

pub fn add_roles(world: &mut World) {
    let link = |path| world.content(path).reference().cloned();
    let (Some(manager), Some(root)) = (link("authorizationManager"), link("rootFolder")) else { return };
    let those = |starts: &[&str], wanted: bool| {
        Value::list(privileges().filter(|id| starts.iter().any(|start| id.starts_with(start)) == wanted))
    };
    let mut roles = vec![
        role(-5, "NoAccess", Value::default()),
        role(-4, "Anonymous", ["System.Anonymous"].into()),
        role(-3, "View", ["System.Anonymous", "System.View"].into()),
        role(READ_ONLY.into(), "ReadOnly", those(&["System."], true)).with("info.label", "Read-only"),
        role(ADMIN.into(), "Admin", those(&[], false)).with("info.label", "Administrator"),
    ];
    if world.is_vcenter() {
        roles.extend([
            role(-8, "NoTrustedAdmin", those(&["TrustedAdmin."], false)),
            role(-6, "NoCryptoAdmin", those(&NO_CRYPTO, false)),
            role(4, "VirtualMachinePowerUser", those(&POWER_USER, true)),
        ]);
    }
    let described = privileges().map(|id| {
        let (group, name) = id.rsplit_once('.').unwrap_or_default();
        data!("AuthorizationPrivilege" { privId: id, onParent: false, name: name, privGroupName: group })
    });
    world.set(&manager, "privilegeList", Value::list(described));
    world.set(&manager, "roleList", Value::list(roles));
    let permissions = Account::all(world.is_vcenter()).map(|account| {
        data!("Permission" {
            entity: &root, principal: account.principal, group: false, propagate: true,
            roleId: role_of(account),
        })
    });
    world.set(&root, "permission", permissions);
}

/// Two of the alarms that vCenter defines: one on a state, and one on an event.
pub fn add_alarms(world: &mut World, root: &Ref) {
    let state = data!("StateAlarmExpression" {
        operator: "isEqual", type: "HostSystem", statePath: "runtime.connectionState", red: "notResponding",
    });
    let event = data!("EventAlarmExpression" {
        eventType: "EventEx", eventTypeId: "esx.problem.storage.connectivity.lost", objectType: "HostSystem",
        status: "red",
    });
    let alarms = [
        ("alarm-1", "Host connection and power state", "alarm.HostConnectionStateAlarm", state),
        ("alarm-2", "Cannot connect to storage", "alarm.StorageConnectivityAlarm", event),
    ];
    for (id, name, system_name, expression) in alarms {
        let spec = data!("AlarmSpec" {
            name: name, systemName: system_name, description: name, enabled: true,
            expression: data!("OrAlarmExpression" { expression: [expression] }),
        });
        put_alarm(world, &Ref::new("Alarm", id), root, &spec);
    }
}

pub fn put_alarm(world: &mut World, alarm: &Ref, entity: &Ref, spec: &Value) {
    let info = data!("AlarmInfo" {
        key: &*alarm.id, alarm: alarm, entity: entity, lastModifiedTime: Utc::now(), lastModifiedUser: "",
        creationEventId: 0,
    });
    let info = spec.fields().iter().fold(info, |info, (field, value)| info.with(field.name, value));
    world.insert(alarm, data!("Alarm" { info: info }));
}
