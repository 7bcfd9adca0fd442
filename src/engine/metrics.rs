//! The figures of `status`, for Prometheus.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::header::CONTENT_TYPE;
use hyper::{Request, Response, body::Incoming};
use hyper_util::rt::TokioIo;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::jobs::Services;

const MAX_CONNECTIONS: usize = 16;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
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
            let (code, format, text) = match request.uri().path() {
                "/metrics" => match Figures::deserialize(super::status::status(&services)) {
                    Ok(figures) => (200, OPEN_METRICS, figures.render()),
                    Err(error) => (500, "text/plain", format!("{error}\n")),
                },
                _ => (404, "text/plain", "See /metrics\n".into()),
            };
            let head = Response::builder().status(code).header(CONTENT_TYPE, format);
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

/// The part of `status` that is served.
#[derive(Deserialize)]
struct Figures {
    ready: bool,
    objects: BTreeMap<String, i64>,
    targets: i64,
    vms_not_targets: i64,
    compliance: BTreeMap<String, i64>,
    vcenters: BTreeMap<String, VCenter>,
    queues: Queues,
    mending: Mending,
    store_error: Option<String>,
}

#[derive(Deserialize)]
struct VCenter {
    state: String,
    lag_seconds: Option<i64>,
}

#[derive(Deserialize)]
struct Queues {
    jobs: i64,
    events: i64,
    bus_dropped: u64,
}

#[derive(Deserialize)]
struct Mending {
    paused: bool,
    held: i64,
    breaker_open: bool,
}

impl Figures {
    fn render(self) -> String {
        let Self { queues, mending, vcenters, .. } = &self;
        let mut registry = Registry::with_prefix("halosphere");
        for (name, help, value) in [
            ("ready", "Whether every object is loaded and judged", self.ready.into()),
            ("store_ok", "Whether the store can be written", self.store_error.is_none().into()),
            ("targets", "Objects that have a key", self.targets),
            ("vms_not_targets", "Objects that are watched and have no key", self.vms_not_targets),
            ("jobs_running", "Jobs running or queued, one for each object", queues.jobs),
            ("events_waiting", "Events that are not yet on the bus", queues.events),
            ("mending_paused", "Whether mending is paused", mending.paused.into()),
            ("mending_held", "Mends that a guard holds", mending.held),
            ("breaker_open", "Whether the breaker stops mending", mending.breaker_open.into()),
        ] {
            registry.register(name, help, ConstGauge::<i64>::new(value));
        }
        registry.register(
            "bus_dropped",
            "Events of the bus that were dropped",
            ConstCounter::new(queues.bus_dropped),
        );
        let up = vcenters.iter().map(|(name, it)| (name.clone(), (it.state == "up").into())).collect();
        let lag = vcenters.iter().filter_map(|(name, it)| Some((name.clone(), it.lag_seconds?))).collect();
        for (name, help, label, values) in [
            ("objects", "Objects of each kind", "kind", self.objects),
            ("compliance", "Objects in each status", "status", self.compliance),
            ("vcenter_up", "Whether the vCenter is watched", "vcenter", up),
            ("vcenter_lag_seconds", "Time since the vCenter was last heard", "vcenter", lag),
        ] {
            let family = Family::<Vec<(&str, String)>, Gauge>::default();
            for (key, value) in values {
                family.get_or_create(&vec![(label, key)]).set(value);
            }
            registry.register(name, help, family);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
