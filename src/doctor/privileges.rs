//! Whether the account's role has what the engine needs, at the root folder.

use std::collections::BTreeSet;

use super::{Level, Say};
use crate::input::join;
use crate::kind::Kind;
use crate::settings::Family;
use crate::vsphere::{Client, Element, Error, ReadMethod};

const AUDITING: &[&str] = &["System.View", "System.Read"];
const TERMINATE: &str = "Sessions.TerminateSession";
/// Those of the settings that nearly every site enforces. Any other matters only to a site that uses its states,
/// so its lack is a note.
const USUAL: &[&str] = &[
    "DVPortgroup.Modify",
    "DVPortgroup.PolicyOp",
    "Global.ManageCustomFields",
    "Global.SetCustomField",
    "Global.Settings",
    "Host.Config.AdvancedConfig",
    "Host.Config.DateTime",
    "Host.Config.Image",
    "Host.Config.Maintenance",
    "Host.Config.NetService",
    "Host.Config.Network",
    "Host.Config.Settings",
    "Host.Inventory.EditCluster",
    "VirtualMachine.Config.AdvancedConfig",
    "VirtualMachine.Config.Settings",
];

/// `written` are the kinds whose settings the engine may write.
pub(super) async fn examine(client: &Client, written: &[Kind], say: &mut impl Say) {
    let families = || written.iter().flat_map(|kind| Family::of(*kind));
    let wanted: BTreeSet<_> = families().flat_map(Family::privileges).chain(AUDITING).copied().collect();
    let (usual, further): (Vec<_>, Vec<_>) =
        wanted.into_iter().partition(|name| USUAL.contains(name) || AUDITING.contains(name));
    match lacking(client, &usual).await {
        Ok(names) if names.is_empty() => {
            say(Level::Ok, "privileges", "the root folder has those of the usual states".into())
        }
        Ok(names) => {
            let advice = "add them to the account's role or, only to audit, set `read_only: true`";
            say(Level::Problem, "privileges", format!("the root folder lacks {}; {advice}", join(names)));
        }
        Err(error) => return say(Level::Problem, "privileges", format!("they cannot be checked: {error}")),
    }
    match lacking(client, &further).await {
        Ok(names) if names.is_empty() => {}
        Ok(names) => {
            let needs_one = |family: &&Family| family.privileges().iter().any(|name| names.contains(name));
            let affected: BTreeSet<_> = families().filter(needs_one).map(Family::name).collect();
            let (names, affected) = (join(&names), join(affected));
            say(
                Level::Note,
                "privileges",
                format!("the root folder lacks {names}; add them if you manage {affected}"),
            );
        }
        Err(error) => say(Level::Note, "privileges", format!("{} cannot be checked: {error}", join(further))),
    }
    if lacking(client, &[TERMINATE]).await.is_ok_and(|names| !names.is_empty()) {
        let lost =
            format!("without {TERMINATE}, the session of an engine that was killed stays until it expires");
        say(Level::Note, "privileges", lost);
    }
}

async fn lacking(client: &Client, wanted: &[&'static str]) -> Result<Vec<&'static str>, Error> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let content = &client.session().await?.content;
    let current = client.property(&content.manager("sessionManager")?, "currentSession").await?;
    let key = current.text_at("key").ok_or_else(|| Error::lacks("session key"))?;
    let arguments = [content.manager("rootFolder")?.element("entity"), Element::leaf("sessionId", key)];
    let arguments = arguments.into_iter().chain(wanted.iter().map(|name| Element::leaf("privId", name)));
    const HAS: ReadMethod = ReadMethod::new("HasPrivilegeOnEntity");
    let reply =
        client.query(HAS, &content.manager("authorizationManager")?, Vec::from_iter(arguments)).await?;
    let mut held = reply.all("returnval").map(Element::flag);
    Ok(wanted.iter().copied().filter(|_| held.next() != Some(Some(true))).collect())
}
