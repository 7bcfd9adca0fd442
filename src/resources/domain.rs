//! A host's membership of Active Directory.

use crate::settings::prelude::*;
use crate::settings::sls::from_pillar;

pub static DOMAIN: Resource = Resource {
    name: "domain",
    kinds: &[Kind::Esxi],
    manager: Manager::Object,
    source: Source::HostLists(&["config.authenticationManagerInfo"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[
        Field::new("name", Type::Name, "The domain that it has joined; empty if none"),
        Field::new("status", Type::Text, "The health of its membership, which is `ok` when all is well").audit_only(),
    ],
    own: &["status"],
    privileges: &["Host.Config.AuthenticationStore"],
    tasks: &["joindomain", "leavecurrentdomain"],
    read: |raw| {
        let is_directory = |store: &&Element| store.kind.as_deref() == Some("HostActiveDirectoryInfo");
        let joined = raw.value.all("authConfig").find(is_directory).filter(|store| store.flag_at("enabled") == Some(true));
        let text = |path| joined.and_then(|store| store.text_at(path)).map(|text| Setting::Text(text.into()));
        let name = text("joinedDomain").unwrap_or(Setting::Text(String::new()));
        Ok(Entries::default().add("name", Some(name)).add("status", text("domainMembershipStatus")).table())
    },
    context: &[Input::Through(STORES, "supportedStore")],
    calls: |changes, now| call(&changes[0], now).map(|call| vec![call]),
    risk: |_, _| Risk::Disruptive,
    states: States::Written {
        capture: |sls, original| {
            if original.value("name").as_str().is_some_and(|name| !name.is_empty()) {
                let [user, password] = ["domain.user", "domain.password"].map(|path| from_pillar(path, Value::Null));
                let arguments = json!({"name": original.value("name"), "user": user, "password": password});
                sls.state("Active Directory", "vmware_esxi.domain_joined", arguments);
            }
        },
        capture_reads: &[],
    },
};

const STORES: &str = "configManager.authenticationManager";

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let mut stores = now.context.list(STORES).iter().filter_map(Element::reference);
    let store = stores.find(|store| store.class == "HostActiveDirectoryAuthentication");
    let store = store.ok_or_else(|| Refusal::new("this host cannot join Active Directory"))?;
    let text = |value: Option<&Setting>| value.map(Setting::to_string).filter(|text| !text.is_empty());
    let Some(wanted) = text(change.after("name", now.table)) else {
        // With force, the permissions of the domain's accounts would be deleted. Without, vSphere refuses while there are any.
        return Ok(Call::new("LeaveCurrentDomain_Task", [Element::leaf("force", false)]).on(&store));
    };
    if let Some(held) = text(now.table.get("name")) {
        let reason = format!("the host is in {held}, and must leave that first; put domain_left before this state");
        return Err(Refusal::new(reason).until_changed(["domain.".to_owned()]));
    }
    if !wanted.contains('.') {
        return Err(Refusal::new(format!("'{wanted}' is not the DNS name of a domain, such as corp.example.com")));
    }
    let (Some(user), Some(password)) = (change.asked("user"), change.asked("password")) else {
        return Err(Refusal::new(format!("joining {wanted} needs `user` and `password`; give them to domain_joined")));
    };
    let arguments = [Element::leaf("domainName", wanted), Element::leaf("userName", user), Element::leaf("password", password)];
    Ok(Call::new("JoinDomain_Task", arguments).on(&store))
}
