//! `/api`: REST sessions and tagging.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::StatusCode;
use hyper::body::Body;
use hyper::header::AUTHORIZATION;
use indexmap::{IndexMap, IndexSet};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::{self, Request, Response};
use super::model::{Ref, schema};
use super::service::Service;
use super::sessions::Account;
use super::world::World;

#[derive(Default)]
pub struct Tags {
    /// By token.
    pub sessions: HashMap<String, Account>,
    categories: IndexMap<String, Category>,
    tags: IndexMap<String, Tag>,
}

#[derive(Serialize, Deserialize)]
struct Category {
    name: String,
    description: String,
    cardinality: Cardinality,
    associable_types: Vec<String>,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Cardinality {
    Single,
    Multiple,
}

#[derive(Serialize, Deserialize)]
struct Tag {
    name: String,
    description: String,
    category_id: String,
    #[serde(skip)]
    objects: IndexSet<Ref>,
}

#[derive(Deserialize)]
struct ObjectId {
    id: String,
    r#type: String,
}

/// A status, and the API's name for the error.
struct Refusal(StatusCode, &'static str);

const UNAUTHENTICATED: Refusal = Refusal(StatusCode::UNAUTHORIZED, "UNAUTHENTICATED");
const UNAUTHORIZED: Refusal = Refusal(StatusCode::FORBIDDEN, "UNAUTHORIZED");
const NOT_FOUND: Refusal = Refusal(StatusCode::NOT_FOUND, "NOT_FOUND");
const INVALID: Refusal = Refusal(StatusCode::BAD_REQUEST, "INVALID_ARGUMENT");
const EXISTS: Refusal = Refusal(StatusCode::BAD_REQUEST, "ALREADY_EXISTS");
const TOO_LARGE: Refusal = Refusal(StatusCode::INTERNAL_SERVER_ERROR, "UNABLE_TO_ALLOCATE_RESOURCE");

/// In bytes.
const MAX_REPLY: u64 = 7_000_000;

type Answer = Result<Response, Refusal>;

pub fn handle(service: &mut Service, path: &str, request: &Request) -> Response {
    route(service, path, request).unwrap_or_else(|Refusal(status, name)| {
        http::json(status, &json!({ "error_type": name, "messages": [] }))
    })
}

fn route(service: &mut Service, path: &str, request: &Request) -> Answer {
    let Service { world, tags, control, .. } = service;
    if !world.is_vcenter() {
        return Err(NOT_FOUND);
    }
    let method = request.method().as_str();
    if (method, path) == ("POST", "session") {
        let account =
            credentials(request).and_then(|(user, password)| Account::authenticate(true, &user, &password));
        let account = control.admit(account);
        let token = uuid::Uuid::new_v4().simple().to_string();
        tags.sessions.insert(token.clone(), account.ok_or(UNAUTHENTICATED)?);
        return Ok(http::json(StatusCode::CREATED, &token.into()));
    }
    let token = http::header(request, "vmware-api-session-id");
    let account = *tags.sessions.get(token).ok_or(UNAUTHENTICATED)?;
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let action = request.uri().query().and_then(|query| query.strip_prefix("action=")).unwrap_or_default();
    let reads = method == "GET" || action.starts_with("list-");
    let body = serde_json::from_slice(request.body()).unwrap_or(Value::Null);
    match (method, &path.split('/').collect::<Vec<_>>()[..]) {
        ("GET", ["session"]) => found(json!({ "user": account.principal })),
        ("DELETE", ["session"]) => removed(tags.sessions.remove(token)),
        (_, ["cis", "tagging", rest @ ..]) if reads && control.without_tags.contains(account.login) => {
            match rest {
                ["category" | "tag" | "tag-association"] => found(json!([])),
                _ => Err(UNAUTHORIZED),
            }
        }
        (_, ["cis", "tagging", rest @ ..]) if reads => {
            let response = tags.read(world, rest, action, &body)?;
            let fits = response.body().size_hint().lower() <= control.rest_limit.unwrap_or(MAX_REPLY);
            if fits { Ok(response) } else { Err(TOO_LARGE) }
        }
        _ if !account.has("InventoryService.Tagging.EditTag") => Err(UNAUTHORIZED),
        (_, ["cis", "tagging", rest @ ..]) => tags.write(world, method, rest, action, &body),
        _ => Err(NOT_FOUND),
    }
}

impl Tags {
    /// Gives each of two objects the tags of the other.
    pub fn swap(&mut self, first: &Ref, second: &Ref) {
        for objects in self.tags.values_mut().map(|tag| &mut tag.objects) {
            let (had_first, had_second) = (objects.shift_remove(first), objects.shift_remove(second));
            objects.extend(
                [had_first.then_some(second), had_second.then_some(first)].into_iter().flatten().cloned(),
            );
        }
    }

    fn read(&self, world: &World, path: &[&str], action: &str, body: &Value) -> Answer {
        let objects = |tag: &Tag| -> Value {
            let existing = tag.objects.iter().filter(|object| world.contains(object));
            existing.map(|object| json!({ "id": object.id, "type": object.ty.name })).collect()
        };
        match (path, action) {
            (["category"], "") => found(self.categories.keys().cloned().collect()),
            (["category", id], "") => described(id, self.categories.get(*id)),
            (["tag"], "") => found(self.tags.keys().cloned().collect()),
            (["tag", id], "") => described(id, self.tags.get(*id)),
            (["tag-association", id], "list-attached-objects") => {
                found(objects(self.tags.get(*id).ok_or(NOT_FOUND)?))
            }
            (["tag-association"], "list-attached-objects-on-tags") => {
                let ids: Vec<String> = parse(&body["tag_ids"])?;
                let tags = ids.iter().filter_map(|id| self.tags.get_key_value(id));
                found(tags.map(|(id, tag)| json!({ "tag_id": id, "object_ids": objects(tag) })).collect())
            }
            (["tag-association"], "list-attached-tags") => {
                let object = object(world, body)?;
                let attached = self.tags.iter().filter(|(_, tag)| tag.objects.contains(&object));
                found(attached.map(|(id, _)| id.as_str()).collect())
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn write(&mut self, world: &World, method: &str, path: &[&str], action: &str, body: &Value) -> Answer {
        match (method, path, action) {
            ("POST", ["category"], "") => {
                let category: Category = parse(body)?;
                if self.categories.values().any(|other| other.name == category.name) {
                    return Err(EXISTS);
                }
                created(&mut self.categories, "Category", category)
            }
            ("POST", ["tag"], "") => {
                let tag: Tag = parse(body)?;
                self.categories.get(&tag.category_id).ok_or(NOT_FOUND)?;
                if self
                    .tags
                    .values()
                    .any(|other| other.name == tag.name && other.category_id == tag.category_id)
                {
                    return Err(EXISTS);
                }
                created(&mut self.tags, "Tag", tag)
            }
            ("DELETE", ["category", id], "") => {
                self.tags.retain(|_, tag| tag.category_id != *id);
                removed(self.categories.shift_remove(*id))
            }
            ("DELETE", ["tag", id], "") => removed(self.tags.shift_remove(*id)),
            ("POST", ["tag-association", id], "attach") => self.attach(id, object(world, body)?),
            ("POST", ["tag-association", id], "detach") => {
                self.tags.get_mut(*id).ok_or(NOT_FOUND)?.objects.shift_remove(&object(world, body)?);
                Ok(http::empty(StatusCode::NO_CONTENT))
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn attach(&mut self, id: &str, object: Ref) -> Answer {
        let category_id = &self.tags.get(id).ok_or(NOT_FOUND)?.category_id;
        let Category { cardinality, associable_types: types, .. } = &self.categories[category_id];
        let mut siblings =
            self.tags.iter().filter(|(other, tag)| *other != id && tag.category_id == *category_id);
        let is_second =
            *cardinality == Cardinality::Single && siblings.any(|(_, tag)| tag.objects.contains(&object));
        if is_second || !types.is_empty() && !types.iter().any(|ty| object.is_a(ty)) {
            return Err(INVALID);
        }
        self.tags[id].objects.insert(object);
        Ok(http::empty(StatusCode::NO_CONTENT))
    }
}

fn credentials(request: &Request) -> Option<(String, String)> {
    let encoded = http::header(request, AUTHORIZATION).strip_prefix("Basic ")?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    decoded.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, Refusal> {
    T::deserialize(value).map_err(|_| INVALID)
}

fn object(world: &World, body: &Value) -> Result<Ref, Refusal> {
    let ObjectId { id, r#type } = parse(&body["object_id"])?;
    world.resolve(&Ref { ty: schema::find(&r#type).ok_or(INVALID)?, id: id.into() }).map_err(|_| NOT_FOUND)
}

fn found(body: Value) -> Answer {
    Ok(http::json(StatusCode::OK, &body))
}

fn described(id: &str, item: Option<&impl Serialize>) -> Answer {
    let mut body = json!(item.ok_or(NOT_FOUND)?);
    body["id"] = id.into();
    body["used_by"] = json!([]);
    found(body)
}

fn created<T>(items: &mut IndexMap<String, T>, kind: &str, item: T) -> Answer {
    let id = format!("urn:vmomi:InventoryService{kind}:{}:GLOBAL", uuid::Uuid::new_v4());
    items.insert(id.clone(), item);
    Ok(http::json(StatusCode::CREATED, &id.into()))
}

fn removed<T>(item: Option<T>) -> Answer {
    item.map(|_| http::empty(StatusCode::NO_CONTENT)).ok_or(NOT_FOUND)
}
