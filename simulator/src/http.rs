//! Whole requests and responses, as the three APIs see them.

use bytes::Bytes;
use http_body_util::Full;
use hyper::StatusCode;
use hyper::header::{AsHeaderName, CONTENT_TYPE, HeaderValue};

pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Full<Bytes>>;

/// The text of a header; empty when it is absent.
pub fn header(request: &Request, name: impl AsHeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn xml(status: StatusCode, body: String) -> Response {
    response(status, "text/xml; charset=utf-8", body)
}

pub fn json(status: StatusCode, body: &serde_json::Value) -> Response {
    response(status, "application/json", body.to_string())
}

pub fn empty(status: StatusCode) -> Response {
    response(status, "text/plain", String::new())
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
