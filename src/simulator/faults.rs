//! What a failing vCenter, or the network before it, does to a request and its reply.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use serde::Deserialize;

use super::http::{self, Response};

/// Longer than any client waits.
const HANG: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The request is not carried out, and gets a 503.
    Unavailable,
    /// The request is not carried out, and the connection closes.
    Drop,
    /// The request is not carried out, and is never answered.
    Hang,
    /// The request is carried out, and the first half of the reply is sent.
    Cut,
    /// The request is carried out, and the reply has a stray closing tag in its middle.
    Malformed,
}

/// The fault that the next `times` requests with `matching` in their body meet.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Injection {
    fault: Option<Fault>,
    #[serde(default)]
    pub times: u64,
    #[serde(default)]
    matching: String,
}

impl Injection {
    pub fn take(&mut self, body: &[u8]) -> Option<Fault> {
        if self.times == 0 || !String::from_utf8_lossy(body).contains(&self.matching) {
            return None;
        }
        self.times -= 1;
        self.fault
    }
}

impl Fault {
    /// What the client gets in place of `served`. An error closes the connection.
    pub async fn spoil(self, served: impl Future<Output = Response>) -> anyhow::Result<Response> {
        match self {
            Self::Unavailable => Ok(http::empty(StatusCode::SERVICE_UNAVAILABLE)),
            Self::Drop => anyhow::bail!("dropped on request"),
            Self::Hang => {
                tokio::time::sleep(HANG).await;
                anyhow::bail!("hung on request")
            }
            Self::Cut | Self::Malformed => {
                let (head, body) = served.await.into_parts();
                let whole = body.collect().await?.to_bytes();
                let (first, second) = whole.split_at(whole.len() / 2);
                let spoilt = match self {
                    Self::Cut => first.to_vec(),
                    _ => [first, b"\"></stray></stray>", second].concat(),
                };
                Ok(Response::from_parts(head, spoilt.into()))
            }
        }
    }
}
