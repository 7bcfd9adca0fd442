//! One session of vCenter's REST API, for any path under `/api`.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::tags::{Reader, body};
use super::{Client, Error, Fault, MoRef};
use crate::changes::Permit;

/// It logs out when it is dropped. A vCenter has one at a time.
pub struct Rest {
    reader: Option<OwnedMutexGuard<Reader>>,
    client: Arc<Client>,
}

impl Drop for Rest {
    fn drop(&mut self) {
        if let (Some(mut reader), Ok(runtime)) = (self.reader.take(), tokio::runtime::Handle::try_current()) {
            let client = self.client.clone();
            runtime.spawn(async move { reader.close(&client).await });
        }
    }
}

impl Rest {
    pub async fn open(reader: &Arc<Mutex<Reader>>, client: &Arc<Client>) -> Result<Self, Error> {
        let (mut reader, client) = (reader.clone().lock_owned().await, client.clone());
        // In a task of its own: a login that was abandoned would leave a session that nobody can end.
        let login = tokio::spawn(async move {
            reader.close(&client).await?;
            reader.log_in(&client).await?;
            Ok(Self { reader: Some(reader), client })
        });
        login.await.map_err(|_| Error::Setup("the engine is stopping".into()))?
    }

    pub async fn get(&self, path: &str) -> Result<Value, Error> {
        self.send("GET", path, &Value::Null).await
    }

    /// The ids of an object's tags. It is a POST that only reads.
    pub async fn tags_of(&mut self, object: &MoRef) -> Result<Value, Error> {
        let body = json!({"object_id": {"type": object.class, "id": object.id}});
        let ids = self.send("POST", "cis/tagging/tag-association?action=list-attached-tags", &body).await?;
        if ids.get(0).is_none() {
            // It fails if the account has lost sight of all tags, which must not pass for having none.
            self.reader.as_mut().expect("it is taken only by drop").list(&self.client).await?;
        }
        Ok(ids)
    }

    pub async fn write(&self, _: &Permit, method: &str, path: &str, body: &Value) -> Result<(), Error> {
        self.client.check_writable()?;
        self.send(method, path, body).await.map(drop)
    }

    async fn send(&self, method: &str, path: &str, content: &Value) -> Result<Value, Error> {
        let reader = self.reader.as_ref().expect("it is taken only by drop");
        let (address, content) = match reader.legacy {
            true => before_api(method, path, content)?,
            false => (format!("api/{path}"), content.clone()),
        };
        let verb = Method::from_bytes(method.as_bytes()).map_err(|_| Error::lacks("such HTTP method"))?;
        let request = reader.request_at(&self.client, verb, &address)?;
        let request = if content.is_null() { request } else { request.json(&content) };
        let exchange = async {
            let reply = request.send().await?;
            Ok((reply.status(), body(reply).await?))
        };
        let (status, bytes) = self.client.within(Duration::ZERO, exchange).await?;
        let parsed = if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice::<Value>(&bytes) };
        let parsed = parsed.map(|mut reply| match reply.get_mut("value").filter(|_| reader.legacy) {
            Some(value) => value.take(),
            None => reply,
        });
        match status.is_success() {
            true => parsed.map_err(|_| Error::Reply("it is not the JSON that the REST API gives".into())),
            false => Err(refusal(status.as_u16(), &parsed.unwrap_or_default(), path)),
        }
    }
}

/// Before 7.0 U2 only tagging is reached: under `/rest`, with ids marked and specs wrapped.
fn before_api(method: &str, path: &str, content: &Value) -> Result<(String, Value), Error> {
    let tagging = path.strip_prefix("cis/tagging/").ok_or_else(|| {
        Error::Unsupported("this vCenter has no REST API under /api, which came with 7.0 U2".into())
    })?;
    let content = match method {
        "PATCH" => json!({"update_spec": content}),
        "POST" if !tagging.contains('?') => json!({"create_spec": content}),
        _ => content.clone(),
    };
    Ok((format!("rest/com/vmware/cis/tagging/{}", tagging.replace('/', "/id:").replace('?', "?~")), content))
}

fn refusal(status: u16, reply: &Value, path: &str) -> Error {
    let messages = reply["messages"].as_array().into_iter().flatten();
    let said = Vec::from_iter(messages.filter_map(|message| message["default_message"].as_str())).join(" ");
    let fault = |kind: &str, message| Fault { kind: kind.into(), message, privilege: None }.into();
    match (status, reply["error_type"].as_str()) {
        (403, _) => {
            let remedy = match path.split('/').next() {
                Some("appliance") => {
                    "add it to the SSO group SystemConfiguration.ReadOnly, or to SystemConfiguration.Administrators to write"
                }
                Some("cis") => "give it a global permission with the privileges InventoryService.Tagging.*",
                Some("content") => {
                    "give it a global permission with the privilege ContentLibrary.GetConfiguration"
                }
                _ => "give it the privilege that vSphere's API reference names for that path",
            };
            fault(
                "NoPermission",
                format!("the account may not use /api/{path}; {remedy}. {said}").trim().into(),
            )
        }
        (404, _) => {
            Error::Unsupported(format!("this vCenter has nothing at /api/{path}. {said}").trim().into())
        }
        (_, Some(kind)) => fault(kind, said),
        (_, None) => Error::Status(status),
    }
}
