//! The task behind a [`Bus`](super::Bus): connects, confirms the framing, then reads and writes until a fault.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::StreamExt;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};
use tokio_util::codec::FramedRead;
use tokio_util::either::Either;
use tracing::{debug, info, warn};

use super::frame::{self, Frame, Framing};
use super::{Address, Health, Outgoing, inbox, value};

const PROBE_TAG: &str = "halosphere/probe/";
const RECONNECT_DELAY: Duration = Duration::from_millis(250);
const FIRST_PROBE_WAIT: Duration = Duration::from_millis(250);
const LAST_PROBE_WAIT: Duration = Duration::from_secs(16);

type Stream = Either<UnixStream, TcpStream>;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("cannot read: {0}")]
    Read(#[from] frame::Error),
    #[error("cannot write: {0}")]
    Write(io::Error),
    #[error("the master closed the connection")]
    Closed,
    #[error("the master published no probe, in either framing")]
    NoEcho,
}

pub struct Client {
    pub address: Address,
    pub max_frame: usize,
    pub wanted: fn(&str, &[u8]) -> bool,
    pub events: inbox::Sender,
    pub health: Arc<Health>,
}

/// What outlives a connection.
struct Outbox {
    queue: mpsc::Receiver<Outgoing>,
    /// Taken from the queue and not yet written in full. The next connection starts with it.
    current: Option<Outgoing>,
    /// The framing to try first.
    framing: Framing,
}

impl Client {
    pub async fn run(self, queue: mpsc::Receiver<Outgoing>) {
        // A master that wants a length ignores a bare frame in silence; the reverse is an error in its log.
        let mut outbox = Outbox { queue, current: None, framing: Framing::Bare };
        while !outbox.queue.is_closed() {
            let Err(error) = self.session(&mut outbox).await else { break };
            let was_connected = self.health.connected.swap(false, Ordering::Relaxed);
            if was_connected {
                self.health.awaited.lock().clear();
                self.events.miss(None);
            }
            if was_connected || matches!(error, Error::NoEcho) {
                warn!("No connection to the master's event bus: {error}. Trying again.");
            } else {
                debug!("Waiting for the master's event bus: {error}");
            }
            sleep(RECONNECT_DELAY).await;
        }
    }

    /// Reading never waits for writing, because the master drops a subscriber that stalls.
    async fn session(&self, outbox: &mut Outbox) -> Result<(), Error> {
        let subscription = self.open(Socket::Publish).await?;
        let (echo, echoes) = watch::channel(String::new());
        let probes = format!("{PROBE_TAG}{}/", uuid::Uuid::new_v4().simple());
        tokio::select! {
            Err(error) = self.read(subscription, &probes, echo) => Err(error),
            outcome = self.write(outbox, &probes, echoes) => outcome,
        }
    }

    async fn read(
        &self,
        stream: Stream,
        probes: &str,
        echo: watch::Sender<String>,
    ) -> Result<Infallible, Error> {
        let mut frames = FramedRead::with_capacity(stream, frame::Decoder::new(self.max_frame), 64 << 10);
        loop {
            let Frame::Body(body) = frames.next().await.ok_or(Error::Closed)?? else {
                self.count_drop("it is too large or has no body");
                self.events.miss(None);
                continue;
            };
            match value::split(&body) {
                None => self.count_drop("its tag is missing or too long"),
                Some((tag, _)) if tag.starts_with(probes) => drop(echo.send_replace(tag.to_owned())),
                Some((tag, data)) => {
                    self.health.heard(tag);
                    if (self.wanted)(tag, data) && !self.events.offer(tag, data) {
                        self.count_drop("the engine is behind");
                    }
                }
            }
        }
    }

    fn count_drop(&self, reason: &str) {
        let total = self.health.dropped.fetch_add(1, Ordering::Relaxed) + 1;
        if total.is_power_of_two() {
            warn!("Dropped an event from the master's bus because {reason} ({total} dropped so far)");
        }
    }

    async fn write(
        &self,
        outbox: &mut Outbox,
        probes: &str,
        echoes: watch::Receiver<String>,
    ) -> Result<(), Error> {
        let (mut stream, framing) = self.confirm(outbox.framing, probes, echoes).await?;
        outbox.framing = framing;
        self.health.connected.store(true, Ordering::Relaxed);
        info!("Connected to the master's event bus");
        loop {
            if let Some(event) = &outbox.current {
                stream.write_all(&framing.wrap(&event.body)).await.map_err(Error::Write)?;
            }
            if let Some(event) = outbox.current.take() {
                event.written.send(()).ok();
            }
            tokio::select! {
                biased;
                // The master never writes to this socket, so anything readable is its end.
                _ = stream.read_u8() => return Err(Error::Closed),
                next = outbox.queue.recv() => match next {
                    Some(event) => outbox.current = Some(event),
                    None => return Ok(()),
                },
            }
        }
    }

    /// Returns a connection whose probe came back. A frame in the wrong form is lost with no error and spoils
    /// its connection, so each try has a connection and a tag of its own.
    async fn confirm(
        &self,
        first: Framing,
        probes: &str,
        mut echoes: watch::Receiver<String>,
    ) -> Result<(Stream, Framing), Error> {
        let mut wait = FIRST_PROBE_WAIT;
        while wait <= LAST_PROBE_WAIT {
            for framing in [first, first.other()] {
                let tag = format!("{probes}{framing:?}/{}", wait.as_millis()).to_lowercase();
                let mut stream = self.open(Socket::Pull).await?;
                let probe = framing.wrap(&value::pack(&tag, json!({}), usize::MAX));
                if stream.write_all(&probe).await.is_ok()
                    && let Ok(Ok(_)) = timeout(wait, echoes.wait_for(|echo| *echo == tag)).await
                {
                    return Ok((stream, framing));
                }
            }
            wait *= 2;
        }
        Err(Error::NoEcho)
    }

    async fn open(&self, socket: Socket) -> Result<Stream, Error> {
        match &self.address {
            Address::Ipc { publish, pull } => {
                UnixStream::connect(socket.pick(publish, pull)).await.map(Either::Left)
            }
            Address::Tcp { publish, pull } => TcpStream::connect(socket.pick(publish, pull))
                .await
                .and_then(|stream| stream.set_nodelay(true).map(|()| Either::Right(stream))),
        }
        .map_err(Error::Connect)
    }
}

enum Socket {
    Publish,
    Pull,
}

impl Socket {
    fn pick<T>(self, publish: T, pull: T) -> T {
        match self {
            Self::Publish => publish,
            Self::Pull => pull,
        }
    }
}
