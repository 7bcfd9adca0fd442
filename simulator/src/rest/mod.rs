//! `/api`: REST sessions, and the choice of service by path.

mod appliance;
mod tags;

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::StatusCode;
use hyper::body::Body;
use hyper::header::AUTHORIZATION;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::appliance::Appliance;
use self::tags::Tags;
use super::http::{self, Request, Response};
use super::service::Service;
use super::sessions::Account;

#[derive(Default)]
pub struct Rest {
    /// By token.
    pub sessions: HashMap<String, Account>,
    pub tags: Tags,
    pub appliance: Appliance,
    /// Paths at which every request fails, with the status.
    pub failing: HashMap<String, StatusCode>,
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
    let Service { world, rest, control, .. } = service;
    if !world.is_vcenter() {
        return Err(NOT_FOUND);
    }
    let method = request.method().as_str();
    if (method, path) == ("POST", "session") {
        let account =
            credentials(request).and_then(|(user, password)| Account::authenticate(true, &user, &password));
        let account = control.admit(account);
        let token = uuid::Uuid::new_v4().simple().to_string();
        rest.sessions.insert(token.clone(), account.ok_or(UNAUTHENTICATED)?);
        return Ok(http::json(StatusCode::CREATED, &token.into()));
    }
    let token = http::header(request, "vmware-api-session-id");
    let account = *rest.sessions.get(token).ok_or(UNAUTHENTICATED)?;
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let query = request.uri().query().unwrap_or_default();
    let action = query.strip_prefix("action=").unwrap_or_default();
    let reads = method == "GET" || action.starts_with("list-") || action == "test";
    match (method, &*path) {
        ("GET", "session") => return found(json!({ "user": account.principal })),
        ("DELETE", "session") => return removed(rest.sessions.remove(token)),
        _ => control.count_rest(method, &path),
    }
    if let Some(&status) = rest.failing.get(&*path) {
        let named = [UNAUTHENTICATED, UNAUTHORIZED, NOT_FOUND, INVALID].into_iter().find(|it| it.0 == status);
        return Err(named.unwrap_or(Refusal(status, "ERROR")));
    }
    if (!reads || path.starts_with("appliance/")) && !account.has("Global.Settings") {
        return Err(UNAUTHORIZED);
    }
    if !reads {
        control.count_rest_write(account, request, &path);
    }
    let body = serde_json::from_slice(request.body()).unwrap_or(Value::Null);
    let response = match &path.split('/').collect::<Vec<_>>()[..] {
        ["cis", "tagging", more @ ..] if reads && control.without_tags.contains(account.login) => {
            match more {
                ["category" | "tag" | "tag-association"] => found(json!([])),
                _ => Err(UNAUTHORIZED),
            }
        }
        ["cis", "tagging", more @ ..] if reads => rest.tags.read(world, more, action, &body),
        ["cis", "tagging", more @ ..] => rest.tags.write(world, method, more, action, &body),
        _ => rest.appliance.answer(world, method, &path, query, &body),
    }?;
    let fits = !reads || response.body().size_hint().lower() <= control.rest_limit.unwrap_or(MAX_REPLY);
    if fits { Ok(response) } else { Err(TOO_LARGE) }
}

fn credentials(request: &Request) -> Option<(String, String)> {
    let encoded = http::header(request, AUTHORIZATION).strip_prefix("Basic ")?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    decoded.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, Refusal> {
    T::deserialize(value).map_err(|_| INVALID)
}

fn found(body: Value) -> Answer {
    Ok(http::json(StatusCode::OK, &body))
}

fn done() -> Answer {
    Ok(http::empty(StatusCode::NO_CONTENT))
}

fn removed<T>(item: Option<T>) -> Answer {
    item.map_or(Err(NOT_FOUND), |_| done())
}
