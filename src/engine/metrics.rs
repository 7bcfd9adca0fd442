//! The figures of `status`, for Prometheus.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::header::CONTENT_TYPE;
use hyper::{Request, Response, body::Incoming};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::jobs::Services;

const MAX_CONNECTIONS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);

/// Never returns: a port that is taken costs the metrics, and not the engine.
pub(super) async fn serve(services: Arc<Services>) {
    let Some(address) = &services.inventory.config.metrics else { return std::future::pending().await };
    let listener = match TcpListener::bind(address).await {
        Ok(listener) => listener,
        Err(error) => {
            tracing::error!("no metrics: cannot listen at {address} ({error}); give `metrics` another port");
            return std::future::pending().await;
        }
    };
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let permit = room.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let services = services.clone();
        let answer = hyper::service::service_fn(move |request: Request<Incoming>| {
            let (code, text) = match request.uri().path() {
                "/metrics" => (200, render(&super::status::status(&services))),
                _ => (404, "See /metrics\n".into()),
            };
            let head = Response::builder().status(code).header(CONTENT_TYPE, "text/plain; version=0.0.4");
            std::future::ready(Ok::<_, Infallible>(
                head.body(Full::new(bytes::Bytes::from(text))).expect("the head is fixed"),
            ))
        });
        tokio::spawn(async move {
            let connection = hyper::server::conn::http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), answer);
            let _ = tokio::time::timeout(PATIENCE, connection).await;
            drop(permit);
        });
    }
}

/// Labels are kinds, statuses and names of vCenters, none of which can hold a character that needs escaping.
fn render(status: &Value) -> String {
    let one = |value: &Value| vec![(String::new(), value.clone())];
    let each = |key: &str, label: &str, pick: fn(&Value) -> Value| -> Vec<_> {
        let entries = status[key].as_object().into_iter().flatten();
        entries.map(|(name, value)| (format!("{{{label}=\"{name}\"}}"), pick(value))).collect()
    };
    let families = [
        ("ready", one(&status["ready"])),
        ("objects", each("objects", "kind", Value::clone)),
        ("targets", one(&status["targets"])),
        ("vms_not_targets", one(&status["vms_not_targets"])),
        ("compliance", each("compliance", "status", Value::clone)),
        ("vcenter_up", each("vcenters", "vcenter", |it| (it["state"] == "up").into())),
        ("vcenter_lag_seconds", each("vcenters", "vcenter", |it| it["lag_seconds"].clone())),
        ("jobs_running", one(&status["queues"]["jobs"])),
        ("events_waiting", one(&status["queues"]["events"])),
        ("bus_dropped_total", one(&status["queues"]["bus_dropped"])),
        ("mending_paused", one(&status["mending"]["paused"])),
        ("mending_held", one(&status["mending"]["held"])),
        ("breaker_open", one(&status["mending"]["breaker_open"])),
        ("store_ok", one(&status["store_error"].is_null().into())),
    ];
    let mut text = String::new();
    for (name, samples) in families {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# TYPE halosphere_{name} {kind}");
        for (labels, value) in samples {
            if let Some(number) = value.as_i64().or(value.as_bool().map(i64::from)) {
                let _ = writeln!(text, "halosphere_{name}{labels} {number}");
            }
        }
    }
    text
}
