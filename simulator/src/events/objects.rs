//! The events of writes that create, change or remove something inside their entity, or beside it.

use crate::methods::authority::is_same;
use crate::model::{Ref, Value, data};
use crate::service::Job;
use crate::world::World;

/// Each event with the entity that it is about. `before` is the properties that the job's entity had.
pub fn of(world: &World, job: &Job, before: &Value, result: &Value) -> Vec<(Ref, Value)> {
    let (entity, call) = (job.entity(), &job.call);
    // An event never holds a password.
    let account = || call.arg("user").with("password", Value::default());
    let datastore =
        |object: &Value, name: &Value| data!("DatastoreEventArgument" { name: name, datastore: object });
    let event = match job.method {
        "CreateUser" => data!("AccountCreatedEvent" { spec: account(), group: false }),
        "UpdateUser" => data!("AccountUpdatedEvent" { spec: account(), group: false }),
        "RemoveUser" => data!("AccountRemovedEvent" { account: call.arg("userName"), group: false }),
        "CreateNasDatastore" => {
            data!("NASDatastoreCreatedEvent" { datastore: datastore(result, call.arg("spec.localPath")) })
        }
        "RemoveDatastore" => {
            let kept = world.get(entity, "config.fileSystemVolume.mountInfo").items();
            let gone =
                before.get("config.fileSystemVolume.mountInfo").items().iter().find(|it| !kept.contains(it));
            let name = gone.map_or("", |it| it.get("volume.name").text());
            data!("DatastoreRemovedOnHostEvent" { datastore: datastore(call.arg("datastore"), &name.into()) })
        }
        "AddAuthorizationRole" => role(world.properties(entity), result, "RoleAddedEvent"),
        "UpdateAuthorizationRole" => role(world.properties(entity), call.arg("roleId"), "RoleUpdatedEvent"),
        "RemoveAuthorizationRole" => role(before, call.arg("roleId"), "RoleRemovedEvent"),
        "SetEntityPermissions" | "RemoveEntityPermission" => return permissions(world, entity, before),
        "CreateAlarm" => {
            return result
                .references()
                .flat_map(|it| alarm(world, world.properties(it), "AlarmCreatedEvent"))
                .collect();
        }
        "ReconfigureAlarm" => {
            return Vec::from_iter(alarm(world, world.properties(entity), "AlarmReconfiguredEvent"));
        }
        "RemoveAlarm" => return Vec::from_iter(alarm(world, before, "AlarmRemovedEvent")),
        "AddDVPortgroup_Task" | "CreateDVPortgroup_Task" => {
            let new = world.get(entity, "portgroup").references().skip(before.get("portgroup").items().len());
            return new.map(|group| (group.clone(), data!("DVPortgroupCreatedEvent" {}))).collect();
        }
        "Destroy_Task" => {
            let Some(switch) = before.get("config.distributedVirtualSwitch").reference() else {
                return Vec::new();
            };
            let group = data!("NetworkEventArgument" { name: before.get("name"), network: entity });
            return vec![(switch.clone(), data!("DVPortgroupDestroyedEvent" { net: group }))];
        }
        _ => return Vec::new(),
    };
    vec![(entity.clone(), event)]
}

/// `manager` is the properties of the authorization manager.
fn role_argument(manager: &Value, id: &Value) -> Value {
    let name = manager.get("roleList").find("roleId", id.text()).map_or("", |role| role.get("name").text());
    data!("RoleEventArgument" { roleId: id, name: name })
}

fn role(manager: &Value, id: &Value, ty: &str) -> Value {
    let event = data!(ty { role: role_argument(manager, id) });
    match manager.get("roleList").find("roleId", id.text()) {
        Some(role) if ty != "RoleRemovedEvent" => event.with("privilegeList", role.get("privilege")),
        _ => event,
    }
}

fn entity_argument(world: &World, entity: &Ref) -> Value {
    data!("ManagedEntityEventArgument" { name: world.get(entity, "name"), entity: entity })
}

fn permissions(world: &World, entity: &Ref, before: &Value) -> Vec<(Ref, Value)> {
    let manager =
        world.content("authorizationManager").reference().map_or(Value::unset(), |it| world.properties(it));
    let (old, new) = (before.get("permission").items(), world.get(entity, "permission").items());
    let event = |ty: &str, it: &Value| {
        data!(ty {
            entity: entity_argument(world, entity),
            principal: it.get("principal"),
            group: it.get("group")
        })
    };
    let set = new.iter().filter(|it| !old.contains(it)).map(|it| {
        let ty = if old.iter().any(|other| is_same(it, other)) {
            "PermissionUpdatedEvent"
        } else {
            "PermissionAddedEvent"
        };
        event(ty, it)
            .with("role", role_argument(manager, it.get("roleId")))
            .with("propagate", it.get("propagate"))
    });
    let removed = old.iter().filter(|it| !new.iter().any(|other| is_same(it, other)));
    let all = set.chain(removed.map(|it| event("PermissionRemovedEvent", it)));
    all.map(|event| (entity.clone(), event)).collect()
}

fn alarm(world: &World, properties: &Value, ty: &str) -> Option<(Ref, Value)> {
    let info = properties.get("info");
    let entity = info.get("entity").reference()?;
    let alarm = data!("AlarmEventArgument" { name: info.get("name"), alarm: info.get("alarm") });
    Some((entity.clone(), data!(ty { alarm: alarm, entity: entity_argument(world, entity) })))
}
