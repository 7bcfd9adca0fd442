//! The control socket, by which the command line and the runners reach the engine.
//!
//! One line of JSON each way: `{"command", "args"}`, then `{"ok"}` or `{"error"}`. While the engine works on an
//! answer it sends spaces, which JSON allows, so that a client can tell a long command from a frozen engine.

use std::convert::Infallible;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::{UnixListener, UnixStream};

use super::Request;

const SOCKET: &str = "control.sock";
const MAX_REQUEST: u64 = 16 << 20;
const HEARTBEAT: Duration = Duration::from_secs(1);
/// The runners' client has the same limit.
const MAX_SILENCE: Duration = Duration::from_secs(6);

#[derive(Debug, thiserror::Error)]
#[error(
    "the engine is not answering: it has been silent for {} s, so it is frozen or overloaded. \
     Kill the process `halosphere engine`, and the master starts another",
    MAX_SILENCE.as_secs()
)]
pub struct Silent;

/// A result as JSON text. It comes in pieces, so that a long one is never held whole.
pub(super) type Answer = Box<dyn Iterator<Item = String> + Send>;

pub(super) fn whole(json: String) -> Answer {
    Box::new(std::iter::once(json))
}

pub(super) fn list(items: impl Iterator<Item = Value> + Send + 'static) -> Answer {
    let pieces =
        items.enumerate().map(|(place, item)| format!("{}{item}", if place == 0 { "" } else { "," }));
    Box::new(["[".into()].into_iter().chain(pieces).chain(["]".into()]))
}

pub(super) async fn serve<F>(
    run_dir: PathBuf,
    answer: impl Fn(Request) -> F + Send + Sync + 'static,
) -> anyhow::Result<Infallible>
where
    F: Future<Output = anyhow::Result<Answer>> + Send + 'static,
{
    let path = run_dir.join(SOCKET);
    let _ = std::fs::remove_file(&path);
    let listener =
        UnixListener::bind(&path).with_context(|| format!("cannot listen at {}", path.display()))?;
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600))?;
    let answer = Arc::new(answer);
    loop {
        let (mut stream, answer) = (listener.accept().await?.0, answer.clone());
        tokio::spawn(async move {
            let mut line = String::new();
            BufReader::new((&mut stream).take(MAX_REQUEST)).read_line(&mut line).await?;
            let outcome = match serde_json::from_str(&line) {
                Ok(line) => {
                    // In a task of its own, which finishes even if the client goes.
                    let mut work = tokio::spawn(async move { answer(Request::parse(line)?).await });
                    loop {
                        match tokio::time::timeout(HEARTBEAT, &mut work).await {
                            Ok(outcome) => break outcome?,
                            Err(_) => stream.write_all(b" ").await?,
                        }
                    }
                }
                Err(_) => {
                    Err(anyhow::anyhow!("the request is not JSON, or is over {} MiB", MAX_REQUEST >> 20))
                }
            };
            let (key, value) = outcome.map_or_else(
                |error| ("error", whole(json!(format!("{error:#}")).to_string())),
                |value| ("ok", value),
            );
            let mut stream = BufWriter::new(stream);
            for piece in [format!("{{\"{key}\":")].into_iter().chain(value).chain(["}\n".into()]) {
                stream.write_all(piece.as_bytes()).await?;
            }
            stream.flush().await
        });
    }
}

/// Asks the engine whose run folder this is.
pub async fn ask(run_dir: &Path, request: Request) -> anyhow::Result<Value> {
    ask_for(run_dir, request).await
}

/// As [`ask`], for an answer that is too large to hold as a `Value`.
pub async fn ask_for<T: serde::de::DeserializeOwned>(run_dir: &Path, request: Request) -> anyhow::Result<T> {
    let path = run_dir.join(SOCKET);
    let mut stream = UnixStream::connect(&path).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::PermissionDenied => anyhow::anyhow!("cannot open {}; run this as the master's user", path.display()),
        // Its queue of connections is full.
        std::io::ErrorKind::WouldBlock => Silent.into(),
        _ => anyhow::anyhow!(
            "the engine is not running (nothing listens at {}). If the master has just started, wait. Otherwise check \
             that it is up, that its `engines` list has halosphere, and its log; or name its config folder with -c",
            path.display()
        ),
    })?;
    let mut line = format!("{}\n", json!(request)).into_bytes();
    unless_silent(stream.write_all(&line)).await?;
    line.clear();
    while line.last() != Some(&b'\n') && unless_silent(stream.read_buf(&mut line)).await? > 0 {}
    match serde_json::from_slice::<Reply<T>>(&line) {
        Ok(Reply::Ok(answer)) => Ok(answer),
        Ok(Reply::Error(error)) => anyhow::bail!("{error}"),
        Err(error) if error.is_data() => {
            Err(error).context("cannot read the engine's answer; restart the master after an upgrade")
        }
        Err(error) => Err(error).context("the engine stopped before it answered"),
    }
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply<T> {
    Ok(T),
    Error(String),
}

async fn unless_silent<T>(step: impl Future<Output = std::io::Result<T>>) -> anyhow::Result<T> {
    Ok(tokio::time::timeout(MAX_SILENCE, step).await.map_err(|_| Silent)??)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_any_length_is_whole_json() {
        for count in 0..3 {
            let items = Vec::from_iter((0..count).map(|number| json!({"number": number})));
            assert_eq!(String::from_iter(list(items.clone().into_iter())), json!(items).to_string());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_gives_up_on_an_engine_that_says_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let _frozen = UnixListener::bind(folder.path().join(SOCKET)).unwrap();
        let began = tokio::time::Instant::now();
        assert!(ask(folder.path(), Request::Status {}).await.unwrap_err().is::<Silent>());
        assert!(began.elapsed() < Duration::from_secs(10));
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_waits_for_a_long_answer() {
        let folder = tempfile::tempdir().unwrap();
        tokio::spawn(serve(folder.path().into(), |_| async {
            tokio::time::sleep(MAX_SILENCE * 10).await;
            Ok(whole("7".into()))
        }));
        // A paused clock leaps to the next timer even while bytes are on their way, so keep one near.
        tokio::spawn(async {
            loop {
                tokio::time::sleep(HEARTBEAT / 20).await;
            }
        });
        tokio::task::yield_now().await;
        assert_eq!(ask(folder.path(), Request::Status {}).await.unwrap(), 7);
    }
}
