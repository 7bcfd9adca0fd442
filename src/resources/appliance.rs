//! The vCenter appliance's own clock, logging and access.

use reqwest::Url;

use crate::settings::prelude::*;

pub static APPLIANCE: Resource = Resource {
    name: "appliance",
    kinds: &[Kind::VCenter],
    manager: Manager::Object,
    source: Source::Gathered("appliance", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new("ntp_servers", Type::List(Item::Word), "its NTP servers"),
        Field::new("time_sync", Type::Choice(&[&["NTP"], &["HOST"], &["DISABLED"]]), "what its clock follows"),
        Field::new("syslog", Type::Set(Item::Spelt(collector)), "up to three log collectors, such as `tls://log.example.com:6514`"),
        Field::new("ssh", Type::Flag, "SSH is on"),
        Field::new("shell", Type::Flag, "the Bash shell is on, which vCenter ends after a day"),
    ],
    own: &[],
    // Its API goes by SSO groups, which no privilege shows.
    privileges: &["System.Read"],
    tasks: &["appliance"],
    read,
    context: &[],
    calls: |changes, now| PATHS.iter().filter_map(|(field, path)| Some(call(&changes[0], now, changes[0].edit(field)?, path))).collect(),
    // A wrong clock cuts every host off.
    risk: |change, _| if change.edits_any(&["ntp_servers", "time_sync"]) { Risk::Disruptive } else { Risk::Safe },
    states: States::Derived {
        present: "vmware_vcenter.appliance_configured",
        absent: None,
        getter: "vmware_vcenter.get_appliance",
        noun: "appliance",
        doc: "From vCenter 7.0 U2. The account must be in the SSO group `SystemConfiguration.Administrators`.",
    },
};

/// In the order of writing: the clock can follow NTP only once there is a server.
const PATHS: [(&str, &str); 5] = [
    ("ntp_servers", "appliance/ntp"),
    ("time_sync", "appliance/timesync"),
    ("syslog", "appliance/logging/forwarding"),
    ("ssh", "appliance/access/ssh"),
    ("shell", "appliance/access/shell"),
];

async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    let (rest, mut replies) = (handle.rest().await?, Vec::new());
    for (field, path) in PATHS {
        replies.push(Element::from_json(field, &rest.get(path).await?));
    }
    Ok(Element::node("appliance", replies))
}

/// Protocol, host and port.
fn parts(text: &str) -> Option<(String, String, u16)> {
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("udp://{text}") }).ok()?;
    let protocol = ["udp", "tcp", "tls", "relp"].into_iter().find(|known| *known == url.scheme().replace("ssl", "tls"))?;
    let port = url.port().unwrap_or(if protocol == "tls" { 6514 } else { 514 });
    Some((protocol.into(), url.host_str().filter(|_| url.path().len() <= 1)?.into(), port))
}

fn collector(text: &str) -> Result<String, String> {
    let wrong = || format!("'{text}' is not a collector such as tls://log.example.com:6514; udp, tcp and relp are the others");
    parts(text).map(|(protocol, host, port)| format!("{protocol}://{host}:{port}")).ok_or_else(wrong)
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let list = |field| raw.value.get(field).map(|reply| &reply.children).ok_or(ReadError::Unset(field));
    let flag = |path| raw.value.flag_at(path).map(Setting::Bool).ok_or(ReadError::Unset(path));
    let written = |it: &Element| {
        let host = it.text_at("hostname")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
        Some(format!("{}://{host}:{}", it.text_at("protocol")?.to_lowercase(), it.text_at("port")?))
    };
    let collectors: Option<Vec<_>> = list("syslog")?.iter().map(written).collect();
    Ok(Entries::default()
        .list("ntp_servers", list("ntp_servers")?.iter().map(|server| server.text.to_string()).collect())
        .text("time_sync", raw.value, "time_sync")
        .list("syslog", entries::set(collectors.ok_or(ReadError::Unset("address of a log collector"))?))
        .add("ssh", Some(flag("ssh")?))
        .add("shell", Some(flag("shell.enabled")?))
        .table())
}

fn call(change: &Change, now: &Now, edit: &Edit, path: &str) -> Result<Call, Refusal> {
    let new = edit.new.as_ref().ok_or_else(|| Refusal::new(format!("`{}` cannot be unset", edit.field)))?;
    let has_servers = change.after("ntp_servers", now.table).is_some_and(|servers| !servers.items().is_empty());
    let body = match edit.field.as_str() {
        "ntp_servers" => json!({"servers": new.items()}),
        "time_sync" if new.to_string() == "NTP" && !has_servers => return Err(Refusal::new("NTP needs a server; add `ntp_servers`")),
        "time_sync" => json!({"mode": new.to_json()}),
        "syslog" if new.items().len() > 3 => return Err(Refusal::new("vCenter takes up to three log collectors; give fewer")),
        "syslog" => {
            let each = |(protocol, host, port): (String, String, u16)| {
                json!({"hostname": host.trim_matches(['[', ']']), "port": port, "protocol": protocol.to_uppercase()})
            };
            json!({"cfg_list": Vec::from_iter(new.items().iter().filter_map(|text| parts(text)).map(each))})
        }
        "ssh" => json!({"enabled": new.is_true()}),
        _ => json!({"enabled": new.is_true(), "timeout": if new.is_true() { 86_400 } else { 0 }}),
    };
    Ok(Call::rest("PUT", path, body))
}
