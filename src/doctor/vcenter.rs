//! One vCenter: reach, certificate, login and privileges. Each step is tried only if the last one worked.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Level, Report, Say, Survey, deep, privileges};
use crate::config::{self, Config, PasswordSource};
use crate::inventory::{Profile, VCenter, preview};
use crate::kind::Kind;
use crate::vsphere::tls::{self, Thumbprint, Trust};
use crate::vsphere::{Client, Element, Endpoint, Error, MoRef, Selection, tags};

/// `known` is what the running engine says of this vCenter, if anything. `everything` asks for the deep check.
pub(super) async fn examine(
    config: &Config,
    everything: Option<&Config>,
    entry: &config::VCenter,
    survey: &Survey,
    known: &Value,
    report: &mut Report,
) -> Vec<Profile> {
    let mut say = |level, check, text: String| report.add(level, check, format!("{}: {text}", entry.name));
    let (profiles, reads) = match steps(config, everything, entry, survey, known, &mut say).await {
        Ok(found) => found,
        Err((check, text)) => {
            say(Level::Problem, check, text);
            Default::default()
        }
    };
    report.reads.extend(reads);
    profiles
}

async fn steps(
    config: &Config,
    everything: Option<&Config>,
    entry: &config::VCenter,
    survey: &Survey,
    known: &Value,
    say: &mut impl Say,
) -> Result<(Vec<Profile>, Vec<deep::Read>), (&'static str, String)> {
    let (endpoint, mut password) = entry.access.clone().map_err(|error| ("config", error.0))?;
    let address = endpoint.url.authority();
    let thumbprint = handshake(&endpoint, &Trust::Anything).await.map_err(|error| {
        ("reach", format!("cannot reach {address}: {error:#}; check `host`, and that it is up"))
    })?;
    say(Level::Ok, "reach", format!("{address} answers"));
    handshake(&endpoint, &endpoint.trust)
        .await
        .map_err(|error| ("certificate", error.to_string().replace("unexpected error: ", "")))?;
    if endpoint.trust == Trust::Anything {
        let advice = format!(
            "any certificate is trusted; replace `verify_ssl: false` with `thumbprint: \"{thumbprint}\"` if that is its true one"
        );
        say(Level::Note, "certificate", advice);
    } else {
        say(Level::Ok, "certificate", format!("trusted; its SHA-256 thumbprint is {thumbprint}"));
    }
    let refused = Error::Login(endpoint.user.clone()).to_string();
    if known["error"].as_str().is_some_and(|error| error.contains(&refused)) {
        return Err(("login", format!("not tried, since the running engine says: {refused}")));
    }
    if let PasswordSource::Sdb(uri) = &password {
        let unread = || ("login", survey.sdb_errors.get(uri).cloned().unwrap_or_default());
        password = PasswordSource::Plain(survey.passwords.get(uri).ok_or_else(unread)?.as_str().into());
    }
    // Such a client refuses every write, and does not even have vCenter refresh its copy of a host.
    let access = Ok((Endpoint { read_only: true, ..endpoint.clone() }, password));
    let vcenter = VCenter::new(&config::VCenter { name: entry.name.clone(), access }, None);
    let client = vcenter.client.clone().map_err(|error| ("config", error))?;
    client.session().await.map_err(|error| match error {
        Error::Login(user) => (
            "login",
            format!("it refused '{user}'; correct `user` or the password. More tries may lock the account"),
        ),
        error => ("login", error.to_string()),
    })?;
    say(Level::Ok, "login", format!("logged in as {}", endpoint.user));
    privileges::examine(&client, if endpoint.read_only { &[] } else { &config.kinds }, say).await;
    let profiles = preview::read(config, &vcenter, &client).await;
    if let Ok(profiles) = &profiles {
        if vcenter.saw_no_tag().await {
            let text = format!("the account sees no tag. If this vCenter has any, {}", tags::HOW_TO_SEE_TAGS);
            say(Level::Note, "tags", text);
        }
        match under_configuration_profiles(config, &client, profiles).await {
            Ok(names) if names.is_empty() => {}
            Ok(names) => {
                let text = format!(
                    "vSphere Configuration Profiles manage {}. A state that disagrees with a profile is undone each \
                     time the cluster is remediated; make them agree, or give such states `mend: false`",
                    names.join(", ")
                );
                say(Level::Note, "profiles", text);
            }
            Err(error) => {
                say(Level::Note, "profiles", format!("Configuration Profiles cannot be checked: {error}"))
            }
        }
    }
    let mut reads = Vec::new();
    if let Some(everything) = everything.filter(|_| profiles.is_ok()) {
        match deep::examine(everything, &vcenter, &client, say).await {
            Ok(all) => reads = all,
            Err(error) => say(Level::Problem, "deep", format!("its objects cannot be listed: {error}")),
        }
    }
    vcenter.close().await;
    profiles.map(|profiles| (profiles, reads)).map_err(|error| ("inventory", error.to_string()))
}

/// The names of the clusters that have a second enforcer, of those in which the engine manages anything.
async fn under_configuration_profiles(
    config: &Config,
    client: &Client,
    profiles: &[Profile],
) -> Result<Vec<String>, Error> {
    const MANAGED: &str = "configManagerEnabled";
    let admitted = profiles.iter().filter(|profile| preview::admits(config, profile));
    let clusters: BTreeMap<_, _> =
        admitted.filter_map(|it| it.cluster.as_ref()).map(|it| (&it.moid, &it.name)).collect();
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let class = Kind::Cluster.class();
    let selection = Selection::default().properties(class, ["name", MANAGED]);
    let selection = clusters.keys().fold(selection, |all, moid| all.object(&MoRef::new(class, moid)));
    let found = match client.retrieve(&selection).await {
        // The property came with vCenter 8.
        Err(error) if error.is("InvalidProperty") => Vec::new(),
        found => found?,
    };
    let managed = found.iter().filter(|it| it.values.get(MANAGED).and_then(Element::flag) == Some(true));
    Ok(managed
        .filter_map(|it| clusters.get(&it.object.id))
        .map(|name| format!("the cluster {name}"))
        .collect())
}

/// Shakes hands and sends nothing.
async fn handshake(endpoint: &Endpoint, trust: &Trust) -> anyhow::Result<Thumbprint> {
    Ok(Thumbprint::of(&tls::certificate(endpoint, trust).await?, 32))
}
