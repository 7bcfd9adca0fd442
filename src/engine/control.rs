//! The control socket, by which the command line and the runners reach the engine.
//!
//! One line of JSON each way: `{"command", "args"}`, then `{"ok"}` or `{"error"}`.

use std::convert::Infallible;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::{UnixListener, UnixStream};

use super::Request;

const SOCKET: &str = "control.sock";
const MAX_REQUEST: u64 = 16 << 20;

/// A result as JSON text. It comes in pieces, so that a long one is never held whole.
pub(super) type Answer = Box<dyn Iterator<Item = String> + Send>;

pub(super) fn whole(json: String) -> Answer {
    Box::new(std::iter::once(json))
}

pub(super) async fn serve<F>(
    run_dir: PathBuf,
    answer: impl Fn(Request) -> F + Send + Sync + 'static,
) -> anyhow::Result<Infallible>
where
    F: Future<Output = anyhow::Result<Answer>> + Send,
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
                Ok(line) => async { answer(Request::parse(line)?).await }.await,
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
    let path = run_dir.join(SOCKET);
    let mut stream = UnixStream::connect(&path).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::PermissionDenied => anyhow::anyhow!("cannot open {}; run this as the master's user", path.display()),
        _ => anyhow::anyhow!(
            "the engine is not running (nothing listens at {}). Check that the master is up, that its `engines` \
             list has halosphere, and its log; or name its config folder with -c",
            path.display()
        ),
    })?;
    stream.write_all(format!("{}\n", json!(request)).as_bytes()).await?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await?;
    let mut reply: Value = serde_json::from_str(&line).context("the engine stopped before it answered")?;
    match reply["error"].as_str() {
        Some(error) => anyhow::bail!("{error}"),
        None => Ok(reply["ok"].take()),
    }
}
