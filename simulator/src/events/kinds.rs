//! The event that each write gives rise to.

use chrono::Utc;

use crate::model::{Ref, Value, data};
use crate::service::Job;
use crate::world::World;

/// The events of a job that has succeeded, without their keys, each with the entity that it is about.
/// `before` is the properties that the job's entity had.
pub fn of(world: &World, job: &Job, before: &Value, result: &Value) -> Vec<(Ref, Value)> {
    let own = of_entity(world, job, before).map(|event| (job.entity().clone(), event));
    let all = own.into_iter().chain(super::objects::of(world, job, before, result));
    all.map(|(entity, event)| {
        let event = event
            .with("userName", event.get("userName").or(&job.by.principal.into()))
            .with("chainId", job.task.as_ref().map(|task| world.get(task, "info.eventChainId")))
            .with("createdTime", Utc::now());
        let event =
            super::lineage(world, &entity).iter().fold(event, |event, object| located(world, event, object));
        (entity, event)
    })
    .collect()
}

fn of_entity(world: &World, job: &Job, before: &Value) -> Option<Value> {
    let (entity, spec) = (job.entity(), job.call.arg("spec"));
    let of_vm = |ty: &str| data!(ty { template: world.get(entity, "config.template").is_true() });
    Some(match job.method {
        "ReconfigVM_Task" => of_vm("VmReconfiguredEvent").with("configSpec", spec),
        "Rename_Task" if entity.is_a("VirtualMachine") => of_vm("VmRenamedEvent")
            .with("oldName", before.get("name"))
            .with("newName", world.get(entity, "name")),
        "PowerOnVM_Task" => of_vm("VmPoweredOnEvent"),
        "PowerOffVM_Task" => of_vm("VmPoweredOffEvent"),
        "SuspendVM_Task" => of_vm("VmSuspendedEvent"),
        "ReconfigureComputeResource_Task" => data!("ClusterReconfiguredEvent" {}),
        "ReconfigureDvs_Task" => data!("DvsReconfiguredEvent" { configSpec: spec }),
        "ReconfigureDVPortgroup_Task" => data!("DVPortgroupReconfiguredEvent" { configSpec: spec }),
        "EnterMaintenanceMode_Task" => data!("EnteredMaintenanceModeEvent" {}),
        "ExitMaintenanceMode_Task" => data!("ExitMaintenanceModeEvent" {}),
        "SetField" | "setCustomValue" => attribute(world, job, before)?,
        _ => audit(world, job, before)?,
    })
}

/// Names `object` in the field that an event has for its type.
fn located(world: &World, event: Value, object: &Ref) -> Value {
    let fields = [
        ("Datacenter", "datacenter", "datacenter"),
        ("ComputeResource", "computeResource", "computeResource"),
        ("HostSystem", "host", "host"),
        ("VirtualMachine", "vm", "vm"),
        ("Datastore", "ds", "datastore"),
        ("Network", "net", "network"),
        ("DistributedVirtualSwitch", "dvs", "dvs"),
    ];
    let Some((_, field, link)) = fields.iter().find(|(ty, ..)| object.is_a(ty)) else { return event };
    event.with(&format!("{field}.name"), world.get(object, "name")).with(&format!("{field}.{link}"), object)
}

fn attribute(world: &World, job: &Job, before: &Value) -> Option<Value> {
    let available = world.read(job.entity(), "availableField").ok()?;
    let by = if job.method == "SetField" { "key" } else { "name" };
    let field = available.find(by, job.call.arg("key").text())?;
    Some(data!("CustomFieldValueChangedEvent" {
        entity: data!("ManagedEntityEventArgument" { name: before.get("name"), entity: job.entity() }),
        fieldKey: field.get("key"),
        name: field.get("name"),
        value: job.call.arg("value"),
        prevState: before.get("customValue").find("key", field.get("key").text()).map(|old| old.get("value")),
    }))
}

/// What a host reports of itself, however it was changed. None is known for options, clocks or networks.
fn audit(world: &World, job: &Job, before: &Value) -> Option<Value> {
    let (host, id) = (job.entity(), job.call.arg("id").text());
    let state = |enabled: bool| if enabled { "enabled" } else { "disabled" };
    let firewall = |operation| ("net.firewall.config.changed".to_owned(), vec![operation, id]);
    let (name, arguments) = match job.method {
        "EnableRuleset" => firewall("enable"),
        "DisableRuleset" => firewall("disable"),
        "UpdateRuleset" => firewall("addIP4"),
        "StartService" | "StopService" => {
            let (_, name) =
                [("TSM-SSH", "ssh"), ("TSM", "shell"), ("DCUI", "dcui")].into_iter().find(|it| it.0 == id)?;
            let ran = before.get("config.service.service").find("key", id)?.get("running").is_true();
            if ran == (job.method == "StartService") {
                return None;
            }
            (format!("{name}.{}", state(!ran)), Vec::new())
        }
        "ChangeLockdownMode" => {
            (format!("lockdownmode.{}", state(job.call.arg("mode").text() != "lockdownDisabled")), Vec::new())
        }
        "UpdateLockdownExceptions" => ("lockdownmode.exceptions.changed".into(), Vec::new()),
        "UpdateHostImageAcceptanceLevel" => ("esximage.hostacceptance.changed".into(), Vec::new()),
        _ => return None,
    };
    // Only the firewall's event names a user, and only for a change that came through vCenter.
    let names_user = name.starts_with("net.firewall") && !world.is_held(host);
    let arguments = (1..)
        .zip(arguments)
        .map(|(key, value): (i32, _)| data!("KeyAnyValue" { key: key.to_string(), value: value }));
    Some(data!("EventEx" {
        userName: if names_user { job.by.principal } else { "" },
        eventTypeId: format!("esx.audit.{name}"),
        severity: "info",
        arguments: Value::list(arguments),
        objectId: &*host.id,
        objectType: "HostSystem",
        objectName: before.get("name"),
    }))
}
