//! The options that a host's kernel modules are loaded with.

use futures::future::try_join_all;

use crate::settings::prelude::*;

pub static MODULES: Resource = Resource {
    name: "modules",
    kinds: &[Kind::Esxi],
    manager: MANAGER,
    source: Source::Gathered("modules", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[
        Field::new("options", Type::Spelt(options), "all its options from the next boot, such as `max_vfs=8 RSS=4`"),
        Field::RUNNING,
        Field::DEFAULT,
    ],
    own: &["*.running"],
    privileges: &["Host.Config.Settings"],
    tasks: &["moduleoption"],
    read: |raw| {
        let mut entries = Entries::default();
        for module in &raw.value.children {
            let text = |path| Some(Setting::Text(module.text_at(path).unwrap_or_default().trim().into()));
            let running = text("optionString").filter(|_| module.flag_at("loaded") == Some(true));
            entries.item(module.text_at("name").ok_or(ReadError::Unset("name of a module"))?);
            entries.add("options", text("configured.returnval")).add("running", running);
            entries.add("default", Some(Setting::Text(String::new())));
        }
        Ok(entries.table())
    },
    context: &[],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    // A bad one shows only at the next boot.
    risk: |_, _| Risk::Disruptive,
    states: States::Derived {
        present: "vmware_esxi.module_options",
        absent: None,
        getter: "vmware_esxi.list_module_options",
        noun: "kernel module",
        doc: "The comment says when it waits for a reboot.",
    },
};

const MANAGER: Manager = Manager::OfHost("kernelModuleSystem");

/// The list has the options in use. Those for the next boot take a call for each module.
async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    const LIST: ReadMethod = ReadMethod::new("QueryModules");
    const CONFIGURED: ReadMethod = ReadMethod::new("QueryConfiguredModuleOptionString");
    let mut modules = handle.ask(MANAGER, LIST, Vec::new()).await?;
    let mut asks = Vec::new();
    for module in &modules.children {
        asks.push(handle.ask(MANAGER, CONFIGURED, Vec::from_iter(module.get("name").cloned())));
    }
    let configured = try_join_all(asks).await?;
    modules.children.iter_mut().zip(configured).for_each(|(module, reply)| module.children.push(reply.named("configured")));
    Ok(modules)
}

/// Their order means nothing. Quotes may hold spaces, so such a text stays as it is.
fn options(text: &str) -> Result<String, String> {
    if text.contains(['"', '\'']) {
        return Ok(text.into());
    }
    match text.split_whitespace().find(|option| !option.contains('=')) {
        Some(option) => Err(format!("'{option}' is not name=value; put spaces between the options")),
        None => Ok(entries::set(text.split_whitespace().map(Into::into).collect()).join(" ")),
    }
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = &change.item;
    let Some(wanted) = now.table.get(&change.key("options")).and(change.new_value("options")) else {
        let hint = input::hint(name, now.table.names("options"));
        return Err(Refusal::new(format!("this host has no kernel module '{name}'; {hint}")));
    };
    Ok(Call::new("UpdateModuleOptionString", [Element::leaf("name", name), Element::leaf("options", wanted)]))
}
