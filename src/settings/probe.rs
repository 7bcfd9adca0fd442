//! An esxcli command or a REST path that a state or a function names. Either only reads.

use serde_json::{Map, Value};

use super::ReadError;
use super::live::Handle;
use super::secret::{MASK, shown};
use crate::input::{self, Result};
use crate::invalid;
use crate::vsphere::Element;
use crate::vsphere::esxcli::ReadCommand;

/// The most things that a `*` in a path may stand for.
const MOST_LISTED: usize = 1000;
/// What `system snmp get` gives under these names holds communities or keys.
const SNMP_SECRETS: &[&str] = &["targets", "users", "remoteusers"];

#[derive(Debug, PartialEq)]
pub struct Probe {
    name: String,
    asks: Asks,
}

#[derive(Debug, PartialEq)]
enum Asks {
    Esxcli(ReadCommand, Vec<Element>),
    /// Under `/api`.
    Rest(String),
}

impl Probe {
    pub fn esxcli(command: &str, arguments: Option<&Map<String, Value>>) -> Result<Self> {
        let command = ReadCommand::parse(command)?;
        let (mut name, mut leaves) = (format!("esxcli {}", command.name()), Vec::new());
        for (given, value) in arguments.into_iter().flatten() {
            let argument = given.to_lowercase().replace(['-', '_'], "");
            if !argument.starts_with(|c: char| c.is_ascii_alphabetic())
                || !argument.chars().all(|c| c.is_ascii_alphanumeric())
            {
                return Err(invalid!("args: '{given}' is not the long name of an option, such as module"));
            }
            for item in input::items(value) {
                let text = input::text(item).map_err(|error| invalid!("args: {error}"))?;
                name = format!("{name} --{argument}={text}");
                leaves.push(Element::leaf(&argument, text));
            }
        }
        Ok(Self { name, asks: Asks::Esxcli(command, leaves) })
    }

    pub fn rest(given: &str) -> Result<Self> {
        let path = given.trim().trim_matches('/');
        let path = path.strip_prefix("api/").unwrap_or(path);
        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let is_plain = route.split('/').all(|part| part == "*" || is_segment(part))
            && route.matches('*').count() <= 1
            && query.split(['&', '=']).all(|part| part.is_empty() || is_segment(part));
        if !is_plain || route.starts_with("rest/") || query.to_lowercase().contains("action") {
            return Err(invalid!(
                "'{given}' is not a path to read under /api, such as /api/appliance/access/ssh; one part may be *"
            ));
        }
        Ok(Self { name: format!("/api/{path}"), asks: Asks::Rest(path.into()) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The reply, with its secrets masked.
    pub async fn read(&self, handle: &Handle<'_>) -> std::result::Result<Value, ReadError> {
        match &self.asks {
            Asks::Esxcli(command, arguments) => {
                let reply = handle.client.esxcli(handle.moref, *command, arguments).await?;
                let further = if command.name() == "system snmp get" { SNMP_SECRETS } else { &[] };
                Ok(masked("", reply.to_json(), further))
            }
            Asks::Rest(path) => {
                let rest = handle.rest().await?;
                let Some((list, _)) = path.split_once("/*") else {
                    return Ok(masked("", rest.get(path).await?, &[]));
                };
                let listed = rest.get(list).await?;
                let ids = listed.as_array().filter(|ids| ids.len() <= MOST_LISTED);
                let ids = ids.and_then(|ids| {
                    ids.iter().map(|id| id.as_str().filter(|id| is_segment(id))).collect::<Option<Vec<_>>>()
                });
                let wrong = || {
                    ReadError::Path(
                        format!("/api/{list} gives no list of up to {MOST_LISTED} ids; leave the * out")
                            .into(),
                    )
                };
                let mut replies = Vec::new();
                for id in ids.ok_or_else(wrong)? {
                    replies.push(rest.get(&path.replace('*', id)).await?);
                }
                Ok(masked("", replies.into(), &[]))
            }
        }
    }
}

/// It cannot lead out of `/api`, or to another server.
fn is_segment(text: &str) -> bool {
    !text.trim_matches('.').is_empty()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}

fn masked(key: &str, value: Value, further: &[&str]) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().map(|(key, value)| (key.clone(), masked(&key, value, further))).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| masked(key, item, further)).collect(),
        leaf if leaf != "" && further.contains(&key.to_lowercase().as_str()) => MASK.into(),
        leaf => shown(key, leaf),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_in_a_reply_are_masked() {
        let reply =
            json!({"Communities": ["a", "b"], "Targets": "h@162 a", "Port": 161, "in": [{"password": "c"}]});
        let expected =
            json!({"Communities": [MASK, MASK], "Targets": MASK, "Port": 161, "in": [{"password": MASK}]});
        assert_eq!(masked("", reply, SNMP_SECRETS), expected);
    }

    #[test]
    fn the_name_of_an_argument_cannot_be_markup() {
        let with = |name: &str| Probe::esxcli("system module get", json!({name: "x"}).as_object());
        assert_eq!(with("--Module").unwrap().name(), "esxcli system module get --module=x");
        assert!(with("a><b").is_err() && with("").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_path_never_leaves_the_api(given in r"(/|\.\.|\.|%2e|a|api|\\|\?|#|@|:|\*){0,8}") {
            if let Ok(Probe { asks: Asks::Rest(path), .. }) = Probe::rest(&given) {
                let url = reqwest::Url::parse("https://vc.test/sdk").unwrap().join(&format!("api/{path}")).unwrap();
                prop_assert!(url.as_str().starts_with("https://vc.test/api/") && url.fragment().is_none());
            }
        }
    }
}
