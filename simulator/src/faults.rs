//! What a failing vCenter, or the network before it, does to a request and its reply.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use serde::Deserialize;

use super::http::{self, Request, Response};
use super::soap;

/// Longer than any client waits.
const HANG: Duration = Duration::from_secs(3600);
const LATE: Duration = Duration::from_secs(6);
const PADDING: usize = 40 << 20;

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
    /// The request is carried out, and the connection closes.
    Lost,
    /// The request is carried out, and answered six seconds later.
    Late,
    /// The reply starts with 40 MiB of spaces.
    Huge,
    /// A page does not say that more follow.
    LastPage,
    /// A page leaves out its last object, and looks complete.
    Omit,
    /// The request is not carried out, and gets an empty page that says that more follow.
    Endless,
}

/// The fault that `times` requests with `matching` in their path or body meet, once `after` such have passed.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Injection {
    fault: Option<Fault>,
    #[serde(default)]
    pub times: u64,
    #[serde(default)]
    after: u64,
    #[serde(default)]
    matching: String,
}

impl Injection {
    pub fn take(&mut self, request: &Request) -> Option<Fault> {
        let holds = |text: &str| text.contains(&self.matching);
        if self.times == 0
            || !(holds(request.uri().path()) || holds(&String::from_utf8_lossy(request.body())))
        {
            return None;
        }
        if self.after > 0 {
            self.after -= 1;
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
            Self::Lost => {
                served.await;
                anyhow::bail!("lost on request")
            }
            Self::Late => {
                let response = served.await;
                tokio::time::sleep(LATE).await;
                Ok(response)
            }
            Self::Endless => Ok(soap::endless_page()),
            Self::Cut => rewrite(served.await, |whole| whole.as_bytes()[..whole.len() / 2].into()).await,
            Self::Malformed => {
                let spoil = |whole: &str| {
                    let (first, second) = whole.as_bytes().split_at(whole.len() / 2);
                    [first, b"\"></stray></stray>", second].concat()
                };
                rewrite(served.await, spoil).await
            }
            Self::Huge => rewrite(served.await, |whole| (" ".repeat(PADDING) + whole).into()).await,
            Self::LastPage => {
                rewrite(served.await, |whole| without_last(whole, ["truncated", "token"])).await
            }
            Self::Omit => rewrite(served.await, |whole| without_last(whole, ["objectSet", "objects"])).await,
        }
    }
}

async fn rewrite(response: Response, spoil: impl Fn(&str) -> Vec<u8>) -> anyhow::Result<Response> {
    let (head, body) = response.into_parts();
    let spoilt = spoil(std::str::from_utf8(&body.collect().await?.to_bytes())?);
    Ok(Response::from_parts(head, spoilt.into()))
}

/// Cuts out the last element of whichever name the reply has.
fn without_last(xml: &str, names: [&str; 2]) -> Vec<u8> {
    let cut = |name| {
        let (before, after) = xml.rsplit_once(&format!("</{name}>"))?;
        Some([before.rsplit_once(&format!("<{name}"))?.0, after].concat())
    };
    names.into_iter().find_map(cut).unwrap_or_else(|| xml.into()).into()
}
