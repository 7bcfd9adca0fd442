//! Whole requests and responses, as the three APIs see them.

use std::io::Write;

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::header::{ACCEPT_ENCODING, AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};

const MIN_GZIPPED: usize = 4096;

pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Full<Bytes>>;

/// The text of a header; empty when it is absent.
pub fn header(request: &Request, name: impl AsHeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn accepts_gzip(request: &Request) -> bool {
    header(request, ACCEPT_ENCODING).split(',').any(|encoding| encoding.trim().eq_ignore_ascii_case("gzip"))
}

/// The response compressed, unless it is too short to gain from that.
pub async fn gzipped(response: Response) -> anyhow::Result<Response> {
    let (mut head, body) = response.into_parts();
    let body = body.collect().await?.to_bytes();
    if body.len() < MIN_GZIPPED {
        return Ok(Response::from_parts(head, body.into()));
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&body)?;
    head.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    Ok(Response::from_parts(head, encoder.finish()?.into()))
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
