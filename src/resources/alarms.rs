//! The alarms that are defined at the top of a vCenter. Only those that an event sets off can be made.

use crate::settings::prelude::*;
use crate::vsphere::Selection;

pub static ALARMS: Resource = Resource {
    name: "alarms",
    kinds: &[Kind::VCenter],
    manager: Manager::OfServer("alarmManager"),
    source: Source::Gathered("alarms", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("event", Type::Set(Item::Word), "the events that set it off, such as `com.vmware.sso.PrincipalManagement`"),
        Field::new("enabled", Type::Flag, "it is on"),
        Field::new("description", Type::Text, "what it is for"),
    ],
    own: &[],
    privileges: &["Alarm.Create", "Alarm.Edit", "Alarm.Delete"],
    tasks: &["alarm"],
    read: |raw| {
        let mut entries = Entries::default();
        for info in &raw.value.children {
            let events = entries::set(triggers(info).into_iter().filter_map(event).map(Into::into).collect());
            entries.item(&decode_name(info.text_at("name").ok_or(ReadError::Unset("name of an alarm"))?));
            entries.add("present", Some(Setting::Bool(true))).flag("enabled", info, "enabled").text("description", info, "description");
            entries.add("event", (!events.is_empty()).then_some(Setting::List(events)));
        }
        Ok(entries.table())
    },
    context: &[Input::Gathered("alarms", |handle| Box::pin(gather(handle)))],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    // An alarm that exists may have an action, which can power off a VM or reboot a host.
    risk: |change, _| match change.action() {
        Action::Delete => Risk::Destructive,
        Action::Update if change.edit("event").is_some() => Risk::Disruptive,
        _ => Risk::Safe,
    },
    states: States::Derived {
        present: "vmware_vcenter.alarm_present",
        absent: Some("vmware_vcenter.alarm_absent"),
        getter: "vmware_vcenter.list_alarms",
        noun: "alarm",
        doc: "A new one needs `event`, and has no action. Actions are left alone.",
    },
};

/// The parts of an `AlarmSpec`, in order.
const SPEC: &[&str] = &["name", "systemName", "description", "enabled", "expression", "action", "actionFrequency", "setting"];

/// The `info` of each.
async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    const LIST: ReadMethod = ReadMethod::new("GetAlarm");
    let listed = handle.ask(ALARMS.manager, LIST, vec![handle.moref.element("entity")]).await?;
    let alarms = Vec::from_iter(listed.children.iter().filter_map(Element::reference));
    let selection = alarms.iter().fold(Selection::default().properties("Alarm", ["info"]), Selection::object);
    let found = if alarms.is_empty() { Vec::new() } else { handle.client.retrieve(&selection).await? };
    let mut infos = Vec::new();
    for alarm in found {
        infos.push(alarm.get("info")?.ok_or(ReadError::Unset("definition of an alarm"))?.clone());
    }
    Ok(Element::node("alarms", infos))
}

/// The innermost expressions.
fn triggers(outer: &Element) -> Vec<&Element> {
    outer.all("expression").flat_map(|it| if it.get("expression").is_some() { triggers(it) } else { vec![it] }).collect()
}

fn event(trigger: &Element) -> Option<&str> {
    let name = trigger.text_at("eventTypeId").filter(|id| !id.is_empty()).or(trigger.text_at("eventType"))?;
    Some(name.trim_start_matches("vim.event."))
}

/// A name with a dot is the id of an `EventEx`, and any other is a type of its own.
fn new_trigger(name: &str) -> Element {
    let (kind, id) = if name.contains('.') { ("EventEx", name.into()) } else { (name, format!("vim.event.{name}")) };
    let parts = [("eventType", kind), ("eventTypeId", &id), ("objectType", logged_on(name)), ("status", "yellow")];
    Element::node("expression", parts.map(|(name, value)| Element::leaf(name, value))).typed("EventAlarmExpression")
}

/// An alarm reaches only the objects of this class, so with the wrong one it would never go off.
fn logged_on(event: &str) -> &'static str {
    const STARTS: &[(&[&str], &str)] = &[
        (&["esx.", "vprob.", "Host", "Account", "EnteredMaint", "EnteringMaint", "ExitMaint"], "HostSystem"),
        (&["Vm", "com.vmware.vc.vm."], "VirtualMachine"),
        (&["Cluster", "Das", "Drs", "com.vmware.vc.HA."], "ClusterComputeResource"),
        (&["Datastore"], "Datastore"),
        (&["Dvs"], "VmwareDistributedVirtualSwitch"),
    ];
    let found = STARTS.iter().find(|(starts, _)| starts.iter().any(|start| event.starts_with(start)));
    found.map_or("Folder", |(_, class)| class)
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = change.item.as_str();
    let held = now.context.list("alarms").iter().find(|info| info.text_at("name").map(decode_name).as_deref() == Some(name));
    let alarm = held.and_then(|info| info.reference_at("alarm"));
    if let Some(alarm) = alarm.as_ref().filter(|_| change.action() == Action::Delete) {
        let loss = held.and_then(|info| info.get("action")).map(|_| format!("the action of {name}"));
        return Ok(Call::new("RemoveAlarm", []).on(alarm).losing(loss));
    }
    let kept = held.into_iter().flat_map(|info| &info.children).filter(|part| SPEC.contains(&part.name.as_str()));
    let mut spec = Element::node("spec", kept.cloned());
    spec.set("name", SPEC, held.and_then(|info| info.text_at("name")).unwrap_or(name));
    spec.set("description", SPEC, change.after("description", now.table).map(Setting::to_string).unwrap_or_default());
    spec.set("enabled", SPEC, change.after("enabled", now.table).is_none_or(Setting::is_true));
    if held.is_none() || change.edit("event").is_some() {
        let (events, before) = (change.new_value("event").map_or(&[][..], Setting::items), held.map(triggers).unwrap_or_default());
        if events.is_empty() {
            return Err(Refusal::new(format!("{name} needs an event to set it off; give `event`")));
        }
        if before.iter().any(|trigger| event(trigger).is_none()) {
            return Err(Refusal::new(format!("{name} watches a state or a metric, which `event` would replace; leave that out")));
        }
        let mut all = Vec::new();
        for name in events {
            let same = before.iter().filter(|trigger| event(trigger).is_some_and(|held| held.eq_ignore_ascii_case(name)));
            let same = Vec::from_iter(same.map(|trigger| (*trigger).clone()));
            all.extend(if same.is_empty() { vec![new_trigger(name)] } else { same });
        }
        *spec.child_mut("expression", SPEC) = Element::node("expression", all).typed("OrAlarmExpression");
    }
    Ok(match alarm {
        Some(alarm) => Call::new("ReconfigureAlarm", [spec]).on(&alarm),
        None => Call::new("CreateAlarm", [now.object.element("entity"), spec]),
    })
}
