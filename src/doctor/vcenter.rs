//! One vCenter: reach, certificate, login and privileges. Each step is tried only if the last one worked.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use rustls::pki_types::ServerName;
use serde_json::Value;

use super::{Level, Report, Survey};
use crate::config::{self, Config, PasswordSource};
use crate::inventory::{Profile, VCenter, preview};
use crate::kind::Kind;
use crate::settings::Family;
use crate::vsphere::tls::{Thumbprint, Trust};
use crate::vsphere::{Client, Element, Endpoint, Error, MoRef, ReadMethod, Selection, tags};

const AUDITING: &[&str] = &["System.View", "System.Read"];
const TERMINATE: &str = "Sessions.TerminateSession";

/// `known` is what the running engine says of this vCenter, if anything.
pub(super) async fn examine(
    config: &Config,
    entry: &config::VCenter,
    survey: &Survey,
    known: &Value,
    report: &mut Report,
) -> Vec<Profile> {
    let mut say = |level, check, text: String| report.add(level, check, format!("{}: {text}", entry.name));
    match steps(config, entry, survey, known, &mut say).await {
        Ok(profiles) => profiles,
        Err((check, text)) => {
            say(Level::Problem, check, text);
            Vec::new()
        }
    }
}

async fn steps(
    config: &Config,
    entry: &config::VCenter,
    survey: &Survey,
    known: &Value,
    say: &mut impl FnMut(Level, &'static str, String),
) -> Result<Vec<Profile>, (&'static str, String)> {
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
    let access = Ok((endpoint.clone(), password));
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
    let written = config.kinds.iter().filter(|_| !endpoint.read_only).flat_map(|kind| Family::of(*kind));
    let mut wanted: Vec<_> = written.flat_map(Family::privileges).chain(AUDITING).copied().collect();
    wanted.sort_unstable();
    wanted.dedup();
    match lacking(&client, wanted).await {
        Ok(names) if names.is_empty() => {
            say(Level::Ok, "privileges", "none is missing at the root folder".into())
        }
        Ok(names) => {
            let advice = "add them to the account's role or, only to audit, set `read_only: true`";
            say(
                Level::Problem,
                "privileges",
                format!("the root folder lacks {}; {advice}", names.join(", ")),
            );
        }
        Err(error) => say(Level::Problem, "privileges", format!("they cannot be checked: {error}")),
    }
    if lacking(&client, vec![TERMINATE]).await.is_ok_and(|names| !names.is_empty()) {
        let lost =
            format!("without {TERMINATE}, the session of an engine that was killed stays until it expires");
        say(Level::Note, "privileges", lost);
    }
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
    vcenter.close().await;
    profiles.map_err(|error| ("inventory", error.to_string()))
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
    let host = endpoint.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let connector = tokio_rustls::TlsConnector::from(Arc::new(trust.client_config()?));
    let connecting = async {
        let stream = tokio::net::TcpStream::connect((host, endpoint.url.port().unwrap_or(443))).await?;
        anyhow::Ok(connector.connect(ServerName::try_from(host.to_owned())?, stream).await?)
    };
    let stream = tokio::time::timeout(endpoint.timeout, connecting).await.context("no answer in time")??;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    Ok(Thumbprint::of(certificate.context("it shows no certificate")?, 32))
}

async fn lacking(client: &Client, wanted: Vec<&'static str>) -> Result<Vec<&'static str>, Error> {
    let content = &client.session().await?.content;
    let current = client.property(&content.manager("sessionManager")?, "currentSession").await?;
    let key = current.text_at("key").ok_or_else(|| Error::lacks("session key"))?;
    let arguments = [content.manager("rootFolder")?.element("entity"), Element::leaf("sessionId", key)];
    let arguments = arguments.into_iter().chain(wanted.iter().map(|name| Element::leaf("privId", name)));
    const HAS: ReadMethod = ReadMethod::new("HasPrivilegeOnEntity");
    let reply =
        client.query(HAS, &content.manager("authorizationManager")?, Vec::from_iter(arguments)).await?;
    let mut held = reply.all("returnval").map(Element::flag);
    Ok(wanted.into_iter().filter(|_| held.next() != Some(Some(true))).collect())
}
