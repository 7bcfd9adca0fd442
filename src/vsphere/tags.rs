//! Tags, which only the REST API has, and which it does not push.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::login::Refusals;
use super::{Client, Error};

/// Tags asked about in one call.
const BATCH: usize = 500;
/// How many polls pass before the names of known tags are read again.
const NAMES_LAST: u32 = 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tag {
    pub category: String,
    pub name: String,
}

/// The tags of each object that has any, by moid.
pub type Attached = HashMap<String, BTreeSet<Tag>>;

/// Reads tags within one REST session.
#[derive(Default)]
pub struct Reader {
    token: Option<SecretString>,
    /// Before 7.0 U2 the API is under `/rest`, with other paths, and wraps each result in `value`.
    legacy: bool,
    names: HashMap<String, Tag>,
    polls: u32,
    refusals: Refusals,
}

impl Reader {
    pub async fn read(&mut self, client: &Client) -> Result<Attached, Error> {
        if self.token.is_some() {
            match self.attached(client).await {
                Err(Error::Status(401)) => self.token = None,
                outcome => return outcome,
            }
        }
        self.log_in(client).await?;
        self.attached(client).await
    }

    pub async fn close(&mut self, client: &Client) -> Result<(), Error> {
        if self.token.is_some() {
            self.send(client, self.request(client, Method::DELETE, "session")?).await?;
            self.token = None;
        }
        Ok(())
    }

    async fn log_in(&mut self, client: &Client) -> Result<(), Error> {
        let password = client.password().await?;
        let refused = || Error::Login(client.endpoint.user.clone());
        if !self.refusals.allow(&password) {
            return Err(refused());
        }
        for legacy in [false, true] {
            self.legacy = legacy;
            let login = self.request(client, Method::POST, "session")?;
            match self
                .send(client, login.basic_auth(&client.endpoint.user, Some(password.expose_secret())))
                .await
            {
                Ok(Value::String(token)) => {
                    self.token = Some(token.into());
                    return Ok(());
                }
                Ok(_) | Err(Error::Status(400 | 404 | 405)) => {}
                Err(Error::Status(401)) => {
                    self.refusals.record(password);
                    return Err(refused());
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::lacks("REST API"))
    }

    async fn attached(&mut self, client: &Client) -> Result<Attached, Error> {
        let ids = self.send(client, self.request(client, Method::GET, "tagging/tag")?).await?;
        // govmomi's simulator gives null for an empty list.
        let ids: Option<Vec<String>> =
            serde_json::from_value(ids).map_err(|_| Error::lacks("list of tags"))?;
        let ids = ids.unwrap_or_default();
        self.polls += 1;
        if self.polls.is_multiple_of(NAMES_LAST) {
            self.names.clear();
        }
        let mut categories = HashMap::new();
        let mut attached = Attached::new();
        for batch in ids.chunks(BATCH) {
            let path =
                format!("tagging/tag-association?{}action=list-attached-objects-on-tags", self.pick("", "~"));
            let request = self.request(client, Method::POST, &path)?.json(&json!({"tag_ids": batch}));
            let entries = self.send(client, request).await?;
            for entry in entries.as_array().ok_or_else(|| Error::lacks("list of tagged objects"))? {
                for moid in
                    entry["object_ids"].as_array().into_iter().flatten().filter_map(|id| id["id"].as_str())
                {
                    let tag = self
                        .tag(client, entry["tag_id"].as_str().unwrap_or_default(), &mut categories)
                        .await?;
                    attached.entry(moid.to_owned()).or_default().insert(tag);
                }
            }
        }
        Ok(attached)
    }

    async fn tag(
        &mut self,
        client: &Client,
        id: &str,
        categories: &mut HashMap<String, String>,
    ) -> Result<Tag, Error> {
        if let Some(tag) = self.names.get(id) {
            return Ok(tag.clone());
        }
        let field = |model: &Value, name: &str| {
            model[name].as_str().map(String::from).ok_or_else(|| Error::lacks(name))
        };
        let model = self.model(client, "tag", id).await?;
        let category = field(&model, "category_id")?;
        if !categories.contains_key(&category) {
            categories
                .insert(category.clone(), field(&self.model(client, "category", &category).await?, "name")?);
        }
        let tag = Tag { category: categories[&category].clone(), name: field(&model, "name")? };
        self.names.insert(id.to_owned(), tag.clone());
        Ok(tag)
    }

    async fn model(&self, client: &Client, kind: &str, id: &str) -> Result<Value, Error> {
        let path = format!("tagging/{kind}/{}{id}", self.pick("", "id:"));
        self.send(client, self.request(client, Method::GET, &path)?).await
    }

    fn pick(&self, current: &'static str, legacy: &'static str) -> &'static str {
        if self.legacy { legacy } else { current }
    }

    fn request(&self, client: &Client, method: Method, path: &str) -> Result<RequestBuilder, Error> {
        let base = self.pick(if path == "session" { "api" } else { "api/cis" }, "rest/com/vmware/cis");
        let url =
            client.endpoint.url.join(&format!("{base}/{path}")).map_err(|_| Error::lacks("usable tag id"))?;
        let request = client.http()?.request(method, url);
        Ok(match &self.token {
            Some(token) => request.header("vmware-api-session-id", token.expose_secret()),
            None => request,
        })
    }

    async fn send(&self, client: &Client, request: RequestBuilder) -> Result<Value, Error> {
        let exchange = async {
            let reply = request.send().await?;
            match reply.status() {
                status if !status.is_success() => Err(Error::Status(status.as_u16())),
                status if status == StatusCode::NO_CONTENT || reply.content_length() == Some(0) => {
                    Ok(Value::Null)
                }
                _ => Ok(reply.json::<Value>().await?),
            }
        };
        let mut body = client.within(Duration::ZERO, exchange).await?;
        Ok(if self.legacy { body.get_mut("value").map(Value::take).unwrap_or_default() } else { body })
    }
}
