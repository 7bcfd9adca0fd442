//! A ZeroMQ link to one Python worker. `docs/protocol.md` has the messages.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use zeromq::{RouterRecvHalf, RouterSendHalf, RouterSocket, Socket, SocketRecv, SocketSend, ZmqMessage};

use super::bus::to_json;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen for the {0}: {1}")]
    Bind(&'static str, String),
    #[error("the {0} stopped before it answered; the master's log says why")]
    Restarted(&'static str),
    #[error("the {0} did not answer within {1} s; see the master's log")]
    Timeout(&'static str, u64),
    #[error("the {0} gave an answer that cannot be read: {1}")]
    Reply(&'static str, String),
    #[error("{0}")]
    Refused(String),
}

type Answer = Result<rmpv::Value, Error>;

pub struct Link {
    role: &'static str,
    sender: mpsc::UnboundedSender<ZmqMessage>,
    peer: watch::Sender<Option<Bytes>>,
    pending: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    next_id: AtomicU64,
}

impl Link {
    /// Listens at `path`. Messages that answer no call are given to `unasked`.
    pub async fn bind(
        role: &'static str,
        path: &Path,
        unasked: impl Fn(Value) + Send + 'static,
    ) -> Result<Arc<Self>, Error> {
        // A process that was killed leaves its socket behind.
        let _ = std::fs::remove_file(path);
        let mut socket = RouterSocket::new();
        socket
            .bind(&format!("ipc://{}", path.display()))
            .await
            .map_err(|error| Error::Bind(role, error.to_string()))?;
        let (outgoing, incoming) = socket.split();
        let (sender, queue) = mpsc::unbounded_channel();
        let link = Arc::new(Self {
            role,
            sender,
            peer: watch::Sender::new(None),
            pending: Mutex::default(),
            next_id: 1.into(),
        });
        tokio::spawn(send_all(outgoing, queue));
        tokio::spawn(link.clone().receive_all(incoming, unasked));
        Ok(link)
    }

    /// Changes whenever a worker connects.
    pub fn connections(&self) -> watch::Receiver<Option<Bytes>> {
        self.peer.subscribe()
    }

    /// Calls the worker, first waiting for it to connect if it has not.
    pub async fn call(&self, op: &str, args: impl Serialize, limit: Duration) -> Answer {
        #[derive(Serialize)]
        struct Call<'a, A> {
            id: u64,
            op: &'a str,
            args: A,
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let frame = rmp_serde::to_vec_named(&Call { id, op, args }).expect("arguments are plain data");
        let exchange = async {
            let _ = self.peer.subscribe().wait_for(Option::is_some).await;
            let (answer, answered) = oneshot::channel();
            let mut message = ZmqMessage::from(frame);
            {
                let mut pending = self.pending.lock();
                pending.insert(id, answer);
                message.push_front(self.peer.borrow().clone().unwrap_or_default());
            }
            let _ = self.sender.send(message);
            answered.await.unwrap_or(Err(Error::Restarted(self.role)))
        };
        let outcome = tokio::time::timeout(limit, exchange).await;
        self.pending.lock().remove(&id);
        outcome.unwrap_or(Err(Error::Timeout(self.role, limit.as_secs())))
    }

    /// As [`Link::call`], for an answer that holds no blob.
    pub async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        op: &str,
        args: impl Serialize,
        limit: Duration,
    ) -> Result<T, Error> {
        let answer = to_json(self.call(op, args, limit).await?);
        serde_json::from_value(answer).map_err(|error| Error::Reply(self.role, error.to_string()))
    }

    async fn receive_all(self: Arc<Self>, mut incoming: RouterRecvHalf, unasked: impl Fn(Value)) {
        while let Ok(message) = incoming.recv().await {
            let (Some(peer), Some(frame)) = (message.get(0), message.get(1)) else { continue };
            if frame.is_empty() {
                // Under one lock, so that a call that waited for this worker is not failed with the last one's.
                let mut pending = self.pending.lock();
                pending.clear();
                self.peer.send_replace(Some(peer.clone()));
                continue;
            }
            let Ok(mut message) = rmpv::decode::read_value(&mut frame.as_ref()) else {
                tracing::error!(
                    "the {} sent a message that cannot be read, or is nested too deeply",
                    self.role
                );
                continue;
            };
            let Some(id) = message["id"].as_u64() else {
                unasked(to_json(message));
                continue;
            };
            let answer = match message["error"].as_str() {
                Some(error) => Err(Error::Refused(error.to_owned())),
                None => Ok(take(&mut message, "ok")),
            };
            if let Some(waiting) = self.pending.lock().remove(&id) {
                let _ = waiting.send(answer);
            }
        }
    }
}

/// A message for a worker that has gone is dropped; its call fails when the next worker connects.
async fn send_all(mut outgoing: RouterSendHalf, mut queue: mpsc::UnboundedReceiver<ZmqMessage>) {
    while let Some(message) = queue.recv().await {
        let _ = outgoing.send(message).await;
    }
}

/// Moves a field out of a msgpack map; nil if it has none.
pub(super) fn take(map: &mut rmpv::Value, key: &str) -> rmpv::Value {
    let rmpv::Value::Map(fields) = map else { return rmpv::Value::Nil };
    let index = fields.iter().position(|(name, _)| name.as_str() == Some(key));
    index.map_or(rmpv::Value::Nil, |index| fields.swap_remove(index).1)
}
