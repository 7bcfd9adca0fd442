//! Tags, which only the REST API has, and which it does not push.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::login::Refusals;
use super::{Client, Error};
use crate::shared::{Pool, Pooled, Shared};

/// Tags asked about in one call, unless the reply would be too long.
const BATCH: usize = 500;
/// How many polls pass before the names of known tags are read again.
const NAMES_LAST: u32 = 10;
/// The most that one reply may have. That is about half a million pairs of tag and object.
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tag {
    pub category: String,
    pub name: String,
}

/// The tags of each object that has any, by moid.
pub type Attached = HashMap<String, Shared<BTreeSet<Tag>>>;

impl Pooled for BTreeSet<Tag> {
    fn pool() -> &'static Pool<Self> {
        static POOL: LazyLock<Pool<BTreeSet<Tag>>> = LazyLock::new(Pool::default);
        &POOL
    }
}

/// A tag or a category.
#[derive(Deserialize)]
struct Model {
    name: String,
    category_id: Option<String>,
}

#[derive(Deserialize)]
struct Tagged {
    tag_id: String,
    object_ids: Option<Vec<ObjectId>>,
}

#[derive(Deserialize)]
struct ObjectId {
    id: String,
}

#[derive(Deserialize)]
struct Wrapped<T> {
    value: T,
}

/// Reads tags, each time in a REST session of its own. Only its token can end such a session, and no
/// secret is stored, so one that was kept open would outlive an engine that is killed.
pub struct Reader {
    /// Kept between reads only when logging out failed.
    token: Option<SecretString>,
    /// Before 7.0 U2 the API is under `/rest`, with other paths, and wraps each result in `value`.
    pub(super) legacy: bool,
    names: HashMap<String, Tag>,
    polls: u32,
    saw_no_tag: bool,
    /// The id of a tag in the last list that had any.
    last_seen: Option<String>,
    refusals: Refusals,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            token: None,
            legacy: false,
            names: HashMap::new(),
            polls: 0,
            saw_no_tag: false,
            last_seen: None,
            refusals: Refusals::at_most(1),
        }
    }
}

/// The remedy for an account that gets an empty list of tags, which is no error to vCenter.
pub const HOW_TO_SEE_TAGS: &str = "only a global permission shows tags, and a role at the root folder does not; \
    give the account one, read-only, under Administration > Global Permissions";

pub fn none_visible() -> Error {
    Error::Setup(format!(
        "the engine's options choose objects by tag, and the account sees no tag at all. If this vCenter has \
         none, create one. If it has, {HOW_TO_SEE_TAGS}"
    ))
}

impl Reader {
    /// Whether the last list of tags, attached or not, was empty.
    pub fn saw_no_tag(&self) -> bool {
        self.saw_no_tag
    }

    /// Has the next read notice tags that were renamed.
    pub fn forget_names(&mut self) {
        self.names.clear();
    }

    pub async fn read(&mut self, client: &Client) -> Result<Attached, Error> {
        self.saw_no_tag = false;
        self.close(client).await?;
        self.log_in(client).await?;
        let attached = self.attached(client).await;
        // The next read tries again, before it logs in.
        let _ = self.close(client).await;
        attached
    }

    pub async fn close(&mut self, client: &Client) -> Result<(), Error> {
        if self.token.is_some() {
            match fetch(client, self.request(client, Method::DELETE, "session")?).await {
                Ok(_) | Err(Error::Status(400..500)) => self.token = None,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub(super) async fn log_in(&mut self, client: &Client) -> Result<(), Error> {
        let (user, password) = (&client.endpoint.user, client.password().await?);
        self.refusals.allow(user, &password)?;
        for legacy in [self.legacy, !self.legacy] {
            self.legacy = legacy;
            let login = self.request(client, Method::POST, "session")?;
            match self.send::<String>(client, login.basic_auth(user, Some(password.expose_secret()))).await {
                Ok(token) => {
                    self.token = Some(token.into());
                    self.refusals.accept(password);
                    return Ok(());
                }
                // The other API may be the one that this server has.
                Err(Error::Status(400 | 404 | 405)) => {}
                Err(Error::Reply(_)) if !legacy && self.polls == 0 => {}
                Err(Error::Status(401)) => {
                    self.refusals.refuse(password);
                    return Err(Error::Login(user.clone()));
                }
                Err(error) => return Err(error),
            }
        }
        self.legacy = false;
        Err(Error::lacks("REST API"))
    }

    /// The ids of all tags. An account that loses the right to see them gets an empty list, and no error.
    pub(super) async fn list(&mut self, client: &Client) -> Result<Vec<String>, Error> {
        // govmomi's simulator gives null for an empty list.
        let ids: Option<Vec<String>> =
            self.send(client, self.request(client, Method::GET, "tagging/tag")?).await?;
        let ids = ids.unwrap_or_default();
        self.saw_no_tag = ids.is_empty();
        if let Some(id) = self.last_seen.as_ref().filter(|_| ids.is_empty()) {
            match self.model(client, "tag", id).await {
                Err(Error::Status(404)) => {}
                Ok(_) | Err(Error::Status(403)) => {
                    return Err(Error::Setup(format!(
                        "the account no longer sees any tag; {HOW_TO_SEE_TAGS}"
                    )));
                }
                Err(error) => return Err(error),
            }
        }
        self.last_seen = ids.first().cloned();
        Ok(ids)
    }

    async fn attached(&mut self, client: &Client) -> Result<Attached, Error> {
        let ids = self.list(client).await?;
        self.polls += 1;
        if self.polls.is_multiple_of(NAMES_LAST) {
            self.names.clear();
        }
        let mut categories = HashMap::new();
        let mut attached = HashMap::<String, BTreeSet<Tag>>::new();
        let (mut left, mut size) = (ids.as_slice(), BATCH);
        while !left.is_empty() {
            let (batch, rest) = left.split_at(size.min(left.len()));
            let path =
                format!("tagging/tag-association?{}action=list-attached-objects-on-tags", self.pick("", "~"));
            let request = self.request(client, Method::POST, &path)?.json(&json!({"tag_ids": batch}));
            let tagged = match self.send::<Vec<Tagged>>(client, request).await {
                // So vCenter refuses a reply of over 7 MB.
                Err(Error::Status(500)) if batch.len() > 1 => {
                    size = batch.len() / 2;
                    continue;
                }
                tagged => tagged?,
            };
            left = rest;
            for Tagged { tag_id, object_ids } in tagged {
                for ObjectId { id } in object_ids.unwrap_or_default() {
                    let tag = self.tag(client, &tag_id, &mut categories).await?;
                    attached.entry(id).or_default().insert(tag);
                }
            }
        }
        Ok(attached.into_iter().map(|(id, tags)| (id, tags.into())).collect())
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
        let Model { name, category_id } = self.model(client, "tag", id).await?;
        let category = category_id.ok_or_else(|| Error::lacks("category_id"))?;
        if !categories.contains_key(&category) {
            categories.insert(category.clone(), self.model(client, "category", &category).await?.name);
        }
        let tag = Tag { category: categories[&category].clone(), name };
        self.names.insert(id.to_owned(), tag.clone());
        Ok(tag)
    }

    async fn model(&self, client: &Client, kind: &str, id: &str) -> Result<Model, Error> {
        let path = format!("tagging/{kind}/{}{id}", self.pick("", "id:"));
        self.send(client, self.request(client, Method::GET, &path)?).await
    }

    fn pick(&self, current: &'static str, legacy: &'static str) -> &'static str {
        if self.legacy { legacy } else { current }
    }

    fn request(&self, client: &Client, method: Method, path: &str) -> Result<RequestBuilder, Error> {
        let base = self.pick(if path == "session" { "api" } else { "api/cis" }, "rest/com/vmware/cis");
        self.request_at(client, method, &format!("{base}/{path}"))
    }

    pub(super) fn request_at(
        &self,
        client: &Client,
        method: Method,
        path: &str,
    ) -> Result<RequestBuilder, Error> {
        let url = client.endpoint.url.join(path).map_err(|_| Error::lacks("usable path"))?;
        let request = client.http()?.request(method, url);
        Ok(match &self.token {
            Some(token) => request.header("vmware-api-session-id", token.expose_secret()),
            None => request,
        })
    }

    async fn send<T: DeserializeOwned>(&self, client: &Client, request: RequestBuilder) -> Result<T, Error> {
        let body = fetch(client, request).await?;
        let parsed = match self.legacy {
            true => serde_json::from_slice(&body).map(|Wrapped { value }| value),
            false => serde_json::from_slice(&body),
        };
        // The parser's message could quote a token.
        parsed.map_err(|_| Error::Reply("it is not the JSON that the REST API gives".into()))
    }
}

async fn fetch(client: &Client, request: RequestBuilder) -> Result<Vec<u8>, Error> {
    let exchange = async {
        let reply = request.send().await?;
        if !reply.status().is_success() {
            return Err(Error::Status(reply.status().as_u16()));
        }
        body(reply).await
    };
    client.within(Duration::ZERO, exchange).await
}

pub(super) async fn body(mut reply: reqwest::Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        if body.len() + chunk.len() > MAX_BYTES {
            return Err(Error::Reply(format!("it is over {} MiB", MAX_BYTES >> 20)));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
