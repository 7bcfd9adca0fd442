//! `doctor --deep`: reads every resource on one object of each kind and version, with a client that cannot write.

mod sample;
mod shape;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use serde::Serialize;
use serde_json::{Value, json};

use self::shape::Names;
use super::{Level, Say};
use crate::config::Config;
use crate::input::join;
use crate::inventory::{Profile, VCenter, preview};
use crate::kind::Kind;
use crate::settings::live::Handle;
use crate::settings::resource::{Live, Source};
use crate::settings::{Family, ReadError, Reading};
use crate::vsphere::{Client, Error, MoRef};

/// The resources of one object that are read at a time.
const AT_ONCE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Read,
    /// The account lacks a privilege.
    Refused,
    /// This version, or a standalone host, does not have it.
    Unsupported,
    NotUnderstood,
    Failed,
}

/// One resource on one object.
#[derive(Serialize)]
pub struct Read {
    vcenter: String,
    kind: Kind,
    version: String,
    object: String,
    resource: String,
    outcome: Outcome,
    /// How many values were read, or why none was.
    detail: String,
    /// The type of vSphere's fault, and the privilege that it asks for.
    fault: Option<String>,
    privilege: Option<String>,
    #[serde(skip)]
    shape: Option<Vec<String>>,
}

impl Read {
    fn new(vcenter: &str, profile: &Profile, version: &str, family: &Family, reading: &Reading) -> Self {
        let error = reading.as_ref().err();
        let shape = match error {
            Some(ReadError::NotUnderstood { reply, .. }) => Some(shape::lines(reply, names_of(family))),
            _ => None,
        };
        let fault = error.and_then(ReadError::fault);
        Self {
            vcenter: vcenter.into(),
            kind: profile.kind,
            version: version.into(),
            object: profile.name.clone(),
            resource: family.name().into(),
            outcome: error.map_or(Outcome::Read, outcome),
            detail: match reading.as_ref().map(|table| table.iter().count()) {
                Ok(1) => "1 value".into(),
                Ok(count) => format!("{count} values"),
                Err(error) => error.to_string(),
            },
            fault: fault.map(|fault| fault.kind.clone()),
            privilege: fault.and_then(|fault| fault.privilege.clone()),
            shape,
        }
    }

    /// What may leave the site. An error's text can quote a name or a value, so it stays behind too.
    fn anonymous(&self) -> Value {
        let mut row = json!({
            "kind": self.kind, "version": self.version, "resource": self.resource, "outcome": self.outcome,
            "fault": self.fault, "privilege": self.privilege, "shape": self.shape,
        });
        row.as_object_mut().into_iter().for_each(|row| row.retain(|_, value| !value.is_null()));
        row
    }
}

fn outcome(error: &ReadError) -> Outcome {
    match error {
        _ if error.fault().is_some_and(|fault| fault.kind == "NoPermission") => Outcome::Refused,
        ReadError::Unsupported(_) | ReadError::Unavailable(_) => Outcome::Unsupported,
        ReadError::NotUnderstood { .. } | ReadError::Unset(_) => Outcome::NotUnderstood,
        ReadError::Call(error) if matches!(**error, Error::Reply(_)) => Outcome::NotUnderstood,
        _ => Outcome::Failed,
    }
}

/// A source that is not listed here may be JSON.
fn names_of(family: &Family) -> Names {
    match family.source() {
        Some(
            Source::Properties(_)
            | Source::HostLists(_)
            | Source::Optional(_)
            | Source::Portgroups(_)
            | Source::OfManager(_)
            | Source::Method(_)
            | Source::Esxcli(_),
        ) => Names::Schema,
        _ => Names::Doubtful,
    }
}

/// The file for a bug report.
pub fn saved(reads: &[Read]) -> Value {
    json!({"halosphere": env!("CARGO_PKG_VERSION"), "reads": Vec::from_iter(reads.iter().map(Read::anonymous))})
}

/// `everything` is the engine's options with every kind, so that a site learns of those that it may add later.
pub(super) async fn examine(
    everything: &Config,
    vcenter: &VCenter,
    client: &Arc<Client>,
    say: &mut impl Say,
) -> Result<Vec<Read>, Error> {
    let mut profiles = preview::read(everything, vcenter, client).await?;
    profiles.retain(|profile| preview::admits(everything, profile));
    let (rest, mut reads) = (Arc::default(), Vec::new());
    for ((kind, version), profile) in sample::pick(client, &profiles).await? {
        if !profile.is_connected() {
            let text =
                format!("{} is not connected, and no other {} has its version", profile.name, kind.noun());
            say(Level::Note, "deep", text);
            continue;
        }
        let handle = Handle {
            client,
            rest: &rest,
            kind,
            moref: &MoRef::new(kind.class(), &profile.moid),
            managers: &Default::default(),
            sealed: &Default::default(),
            portgroups: profile.portgroups.clone(),
        };
        let each = Family::of(kind).iter().map(async |family| {
            Read::new(&vcenter.name, profile, &version, family, &read(&handle, family).await)
        });
        reads.extend(futures::stream::iter(each).buffered(AT_ONCE).collect::<Vec<_>>().await);
    }
    let _ = rest.lock().await.close(client).await;
    sum_up(&reads, say);
    Ok(reads)
}

/// Each alone, since a property that this version lacks fails a whole call.
async fn read(handle: &Handle<'_>, family: &Family) -> Reading {
    let paths = family.paths();
    // The engine asks the host for these, and also watches vCenter's copy.
    if matches!(family.live(), Live::Ask(_)) && !paths.is_empty() {
        let properties = handle.client.properties(handle.moref, &paths).await?;
        Family::join(paths.iter().map(|path| family.read(path, &properties)))?;
    }
    let snapshot = handle.read(std::slice::from_ref(family)).await;
    snapshot.get(family).cloned().unwrap_or(Err(ReadError::Unset("reply")))
}

fn sum_up(reads: &[Read], say: &mut impl Say) {
    let with = |outcome| reads.iter().filter(move |read| read.outcome == outcome);
    let resources = |outcome| {
        let names: BTreeSet<_> = with(outcome).map(|read| &read.resource).collect();
        (!names.is_empty()).then(|| join(names))
    };
    match with(Outcome::Read).count() {
        0 => say(
            Level::Problem,
            "deep",
            "nothing was read; check `include`, `exclude` and what the account may see".into(),
        ),
        count => say(Level::Ok, "deep", format!("{count} of {} reads worked", reads.len())),
    }
    if let Some(names) = resources(Outcome::Refused) {
        let privileges: BTreeSet<_> =
            with(Outcome::Refused).filter_map(|read| read.privilege.as_ref()).collect();
        let privileges = if privileges.is_empty() { "a further privilege".into() } else { join(privileges) };
        say(
            Level::Note,
            "deep",
            format!("states on {names} stay unknown until the account has {privileges}"),
        );
    }
    if let Some(names) = resources(Outcome::NotUnderstood) {
        let advice = "run `halosphere doctor --deep --save FILE`, and send that file with a bug report";
        say(Level::Problem, "deep", format!("the replies for {names} were not understood; {advice}"));
    }
    if let Some(names) = resources(Outcome::Failed) {
        say(Level::Problem, "deep", format!("reading {names} failed; the table says why"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::acceptance::ACCEPTANCE;
    use crate::vsphere::{Element, Fault};

    fn read_of(reading: Reading) -> Read {
        let profile = json!({
            "kind": "esxi", "moid": "host-1", "name": "esx.planted", "attributes": {}, "portgroups": [],
            "runtime": {}, "facts": {},
        });
        Read::new(
            "planted",
            &serde_json::from_value(profile).unwrap(),
            "8.0.3",
            &ACCEPTANCE.family(),
            &reading,
        )
    }

    #[test]
    fn what_is_saved_has_the_shape_and_no_name_address_or_message() {
        let reply = Element::node("Response", [Element::leaf("level", "planted 192.0.2.1")]);
        let fault = |kind: &str| Fault {
            kind: kind.into(),
            message: "planted".into(),
            privilege: Some("A.B".into()),
        };
        let readings = [
            ACCEPTANCE.family().read_value("method", &reply),
            Err(fault("NoPermission").into()),
            Err(fault("SystemError").into()),
        ];
        let reads = readings.map(read_of);
        assert_eq!(
            reads.each_ref().map(|it| it.outcome),
            [Outcome::NotUnderstood, Outcome::Refused, Outcome::Failed]
        );
        let saved = saved(&reads);
        assert_eq!(saved["reads"][0]["shape"], json!(["Response", "  level: text"]));
        assert!(!saved.to_string().contains("planted") && json!(reads).to_string().contains("planted"));
    }
}
