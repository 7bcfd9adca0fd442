//! `halosphere engine`: puts the parts together, and runs until the supervisor goes.

mod commands;
pub mod control;
mod metrics;
mod panic;
mod standby;
mod status;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

pub use self::commands::Request;
use crate::bulk;
use crate::config::{Config, Master};
use crate::drift::Monitor;
use crate::inventory::Inventory;
use crate::jobs::{self, Services};
use crate::journal::Journal;
use crate::lowstate::Index;
use crate::mend::Mender;
use crate::outbox::Outbox;
use crate::salt::bridge::Bridge;
use crate::salt::bus;
use crate::salt::compiler::Compiler;
use crate::states::Runtime;
use crate::store::{self, Store};

/// Tells the supervisor that starting again would not help.
const BAD_CONFIG: u8 = 78;

#[derive(Deserialize)]
struct Startup {
    options: Map<String, Value>,
    master: Master,
}

pub async fn run() -> anyhow::Result<ExitCode> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    // The parser's message could quote the password.
    let Startup { options, master } = serde_json::from_str(&line)
        .ok()
        .context("this command is for the Salt master to start; see `engines` in the README")?;
    begin(&master.log_level);
    let config = match Config::parse(&options) {
        Ok(config) => Config { salt_version: master.version.clone(), ..config },
        Err(error) => {
            return Ok(refuse(format!("{error}. Correct the engine's options and restart the master")));
        }
    };
    if let Some(active) = config.active_on.as_ref().filter(|active| !master.is_called(active)) {
        return tokio::select! {
            stopped = stopped() => stopped.map(|()| ExitCode::SUCCESS),
            Err(error) = standby::stand_idle(&master, active) => Err(error),
        };
    }
    let folder = config.state_dir.clone().unwrap_or_else(|| master.pki_dir.join("halosphere"));
    let store = match Store::open_expecting(&folder, master.marker_dir.join("writer").exists()) {
        Ok(store) => store,
        Err(error @ store::Error::Newer(..)) => return Ok(refuse(error.to_string())),
        Err(error) => return Err(error.into()),
    };
    standby::claim_keys(&master);
    let stop = stopped();
    tokio::pin!(stop);
    let (services, mut tasks) = tokio::select! {
        started = start(config, master, store) => started?,
        stopped = &mut stop => return stopped.map(|()| ExitCode::SUCCESS),
    };
    let outcome = tokio::select! {
        stopped = stop => stopped,
        ended = tasks.join_next() => Err(anyhow::anyhow!("a part of the engine stopped: {ended:?}")),
    };
    services.monitor.note_coverage();
    tasks.shutdown().await;
    let logouts =
        futures::future::join_all(services.inventory.vcenters.iter().map(|vcenter| vcenter.close()));
    let _ =
        tokio::join!(tokio::time::timeout(Duration::from_secs(3), logouts), services.store.write(Vec::new()));
    // Tasks that are cut off as the runtime ends may panic, which is no bug.
    std::panic::set_hook(Box::new(|_| {}));
    outcome.map(|()| ExitCode::SUCCESS)
}

fn begin(log_level: &str) {
    start_log(log_level);
    panic::end_process_on_panic();
}

fn refuse(reason: String) -> ExitCode {
    tracing::error!("{reason}");
    ExitCode::from(BAD_CONFIG)
}

async fn start(config: Config, master: Master, store: Store) -> anyhow::Result<(Arc<Services>, JoinSet<()>)> {
    let (bus, events) = bus::connect(master.bus.clone(), master.max_event_size, Index::wants);
    let (bridge, published) = Bridge::bind(&master.run_dir).await?;
    let compiler = Arc::new(Compiler::bind(&master.run_dir, master.compilers, config.compile_timeout).await?);
    let outbox = Outbox::start(store.clone(), bus.clone(), bridge.clone()).await?;
    let (inventory, notices, new_values) = Inventory::new(config, &bridge, outbox.clone());
    inventory.restore(&store).await?;
    let index = Index::open(inventory.clone(), bridge.clone(), compiler.clone(), store.clone()).await?;
    let monitor =
        Monitor::new(inventory.clone(), compiler.clone(), outbox.clone(), index.clone(), &store).await?;
    let states = Runtime::open(inventory.clone(), store.clone()).await?;
    let journal = Journal::new(inventory.clone(), states.authors.clone(), outbox.clone(), store.clone());
    let mender =
        Mender::open(monitor.clone(), states.clone(), outbox.clone(), store.clone(), master.line()).await?;
    let services = Arc::new(Services {
        master,
        bus,
        bridge,
        compiler,
        store,
        outbox,
        inventory,
        index,
        journal,
        mender,
        monitor,
        states,
        running: Default::default(),
        pings: Default::default(),
    });

    let mut tasks = JoinSet::new();
    tasks.spawn(services.store.clone().lost());
    tasks.spawn(services.inventory.clone().run());
    let roots = [&services.master.file_roots[..], &services.master.pillar_roots].concat();
    tasks.spawn(services.monitor.clone().run(notices, roots));
    tasks.spawn_on(jobs::run(services.clone(), published), bulk::runtime());
    tasks.spawn(services.index.clone().run(events));
    tasks.spawn(services.journal.clone().run(new_values));
    tasks.spawn_on(services.mender.clone().run(), bulk::runtime());
    tasks.spawn(
        services.mender.clone().resend_lost(services.bridge.connections(), services.master.remediates),
    );
    tasks.spawn(metrics::serve(services.clone()));
    tasks.spawn(keep_house(services.clone()));
    let answering = services.clone();
    let control = control::serve(services.master.run_dir.clone(), move |request| {
        commands::answer(answering.clone(), request)
    });
    let control = async {
        let Err(error) = control.await;
        tracing::error!("{error:#}");
    };
    tasks.spawn_on(control, bulk::runtime());
    Ok((services, tasks))
}

async fn keep_house(services: Arc<Services>) {
    status::announce_ready(&services).await;
    loop {
        let before = store::now() - services.inventory.config.retention.as_millis() as i64;
        services.store.write(
            [store::events::prune, store::journal::prune, store::history::prune, store::writes::prune]
                .map(|prune| prune(before))
                .into(),
        );
        services.journal.tidy();
        tokio::time::sleep(Duration::from_secs(6 * 3600)).await;
    }
}

/// Resolves on a signal to stop, or when the supervisor's end of standard input closes.
async fn stopped() -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (closed, on_close) = oneshot::channel::<()>();
    // A plain thread: the runtime would wait for a read of its own at exit.
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        drop(closed);
    });
    tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {}, _ = on_close => {} }
    Ok(())
}

/// Only this crate's messages: the HTTP libraries' could show a session cookie.
fn start_log(level: &str) {
    use tracing_subscriber::prelude::*;
    let level = level.parse().unwrap_or(tracing::Level::WARN);
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).without_time().with_target(false);
    let ours = tracing_subscriber::filter::Targets::new().with_target("halosphere", level);
    tracing_subscriber::registry()
        .with(lines.with_writer(std::io::stderr).log_internal_errors(false))
        .with(ours)
        .init();
}
