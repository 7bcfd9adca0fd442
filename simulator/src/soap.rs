//! `/sdk`: envelopes in and out, and the calls that take time.

use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::header::{COOKIE, HeaderValue, SET_COOKIE, USER_AGENT};
use parking_lot::Mutex;

use super::collector::Wait;
use super::http::{self, Response};
use super::methods::esxcli;
use super::model::decode::{self, Mode};
use super::model::{Fault, Outcome, Value, encode, schema, xml};
use super::service::{Reply, Request, Service};

const INTERNAL_VERSION: &str = "u0A1B2C3D";
const COOKIE_NAME: &str = "vmware_soap_session";
const OPEN: &str = concat!(
    r#"<?xml version="1.0" encoding="UTF-8"?>"#,
    "\n",
    r#"<soapenv:Envelope xmlns:soapenc="http://schemas.xmlsoap.org/soap/encoding/""#,
    r#" xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsd="http://www.w3.org/2001/XMLSchema""#,
    r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">"#,
    "\n<soapenv:Body>\n",
);
const CLOSE: &str = "\n</soapenv:Body>\n</soapenv:Envelope>";

/// `/sdk/vimServiceVersions.xml`: the service's own version, and the earlier ones that it also speaks.
/// With `internal`, a name that is no version stands first.
pub fn versions(current: &str, internal: bool) -> Response {
    let earlier =
        ["8.0.2.0", "8.0.1.0", "8.0.0.1", "7.0.3.0", "7.0.2.0", "7.0.1.0", "7.0.0.0", "6.7.3", "6.7", "6.5"];
    let earlier = earlier.iter().filter(|version| **version < current);
    let earlier = internal.then_some(current).into_iter().chain(earlier.copied());
    let current = if internal { INTERNAL_VERSION } else { current };
    let earlier: String = earlier.map(|version| format!("<version>{version}</version>")).collect();
    let body = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\" ?>\n<namespaces version=\"1.0\"><namespace><name>urn:vim25</name>\
         <version>{current}</version><priorVersions>{earlier}</priorVersions></namespace></namespaces>\n"
    );
    http::xml(StatusCode::OK, body)
}

/// A page of either kind that holds nothing, and says that more follow.
pub fn endless_page() -> Response {
    let page = "<returnval><token>0</token><version>0</version><truncated>true</truncated></returnval>";
    http::xml(StatusCode::OK, format!("{OPEN}<Response xmlns=\"urn:vim25\">{page}</Response>{CLOSE}"))
}

pub async fn handle(service: &Arc<Mutex<Service>>, http: &http::Request) -> Response {
    match parse(service, http) {
        Ok(request) => answer(service, &request).await,
        Err(reason) => Err(Fault::plain("InvalidRequest", reason)),
    }
    .unwrap_or_else(|fault| refusal(&fault))
}

fn parse(service: &Mutex<Service>, http: &http::Request) -> Result<Request, String> {
    let text = std::str::from_utf8(http.body()).map_err(|error| error.to_string())?;
    let envelope =
        xml::parse(text).map_err(|error| format!("The request is not well-formed XML: {error}"))?;
    let call =
        envelope.child("Body").and_then(|body| body.children.first()).ok_or("The request has no body.")?;
    service.lock().control.capture(&call.name, http::header(http, "soapaction"), text);
    let method = schema::method(&call.name).filter(|_| call.namespace == "urn:vim25");
    let method =
        method.ok_or_else(|| format!("The simulator has no method {{{}}}{}.", call.namespace, call.name))?;
    let args = decode::object(call, &method.request, Mode::Strict).map_err(|error| error.to_string())?;
    let cookies = http::header(http, COOKIE).split(';').filter_map(|cookie| cookie.trim().split_once('='));
    let cookie =
        cookies.filter(|(name, _)| *name == COOKIE_NAME).map(|(_, value)| value.trim_matches('"')).next();
    Ok(Request {
        method,
        this: args.get("_this").reference().ok_or("The request has no receiver.")?.clone(),
        args,
        body: http.body().clone(),
        cookie: cookie.unwrap_or_default().to_owned(),
        user_agent: http::header(http, USER_AGENT).to_owned(),
    })
}

async fn answer(service: &Arc<Mutex<Service>>, request: &Request) -> Outcome<Response> {
    let reply = service.lock().call(request)?;
    Ok(match reply {
        Reply::Now(value) => success(request, &value),
        Reply::Verbatim(status, body) => http::xml(status, body),
        Reply::Waiting(wait) => success(request, &updates(service, request, wait).await?),
        Reply::LoggedIn(session, cookie) => {
            let mut response = success(request, &session);
            let cookie = format!("{COOKIE_NAME}=\"{cookie}\"; Path=/; HttpOnly; Secure;");
            response
                .headers_mut()
                .insert(SET_COOKIE, HeaderValue::try_from(cookie).expect("a cookie is ASCII"));
            response
        }
        Reply::Started(job) => success(request, &job.answer(service.clone()).await?),
    })
}

/// The next updates, or unset once `maxWaitSeconds` has passed with none.
async fn updates(service: &Mutex<Service>, request: &Request, mut wait: Wait) -> Outcome {
    let limit = request.args.get("options.maxWaitSeconds").number().map(u64::try_from).transpose();
    let limit = limit.map_err(|_| Fault::invalid_argument("maxWaitSeconds"))?;
    let next = async {
        loop {
            let updates = service.lock().poll(request, &mut wait)?;
            if updates.is_set() {
                return Ok(updates);
            }
            // If the collector has gone, the next poll says why.
            let _ = wait.wake.changed().await;
        }
    };
    let limit = limit.map_or(Duration::MAX, Duration::from_secs);
    tokio::time::timeout(limit, next).await.unwrap_or_else(|_| Ok(Value::default()))
}

fn success(request: &Request, value: &Value) -> Response {
    let name = request.method.request.name;
    let mut out = format!("{OPEN}<{name}Response xmlns=\"urn:vim25\">");
    match name {
        "Fetch" => encode::element(&mut out, "returnval", schema::ANY, value),
        "QueryEvents" | "ReadNextEvents" | "ReadPreviousEvents" => {
            encode::field(&mut out, "returnval", "Event", value)
        }
        "RetrieveUserGroups" => encode::field(&mut out, "returnval", "UserSearchResult", value),
        "ExecuteSoap" => esxcli::encode_result(&mut out, value),
        _ => encode::field(&mut out, "returnval", value.items().first().unwrap_or(value).type_name(), value),
    }
    out.push_str(&format!("</{name}Response>{CLOSE}"));
    http::xml(StatusCode::OK, out)
}

fn refusal(fault: &Fault) -> Response {
    let (ty, fields) = (fault.detail.type_name(), encode::content(&fault.detail));
    let mut out = format!("{OPEN}<soapenv:Fault><faultcode>ServerFaultCode</faultcode><faultstring>");
    encode::text(&mut out, &fault.message);
    out.push_str(&format!(
        "</faultstring><detail><{ty}Fault xmlns=\"urn:vim25\" xsi:type=\"{ty}\">{fields}</{ty}Fault></detail>\
         </soapenv:Fault>{CLOSE}"
    ));
    http::xml(StatusCode::INTERNAL_SERVER_ERROR, out)
}
