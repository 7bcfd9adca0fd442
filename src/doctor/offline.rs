//! Asks Salt, in the Python that has it. Requests and answers go by pipe, since they can hold passwords.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Nothing is imported from the working folder, which may well hold a `salt` of its own.
const START: &str = "import sys; sys.path[:] = filter(None, sys.path); \
                     from saltext.halosphere.offline.serve import main; main()";

pub struct Salt {
    pub python: PathBuf,
    pub config_dir: PathBuf,
    /// A file with the engine's block, to use in place of the installed one.
    pub options_file: Option<PathBuf>,
}

impl Salt {
    pub fn ask<T: DeserializeOwned>(&self, op: &str, args: Value) -> anyhow::Result<T> {
        let python = self.python.display();
        let mut child = Command::new(&self.python)
            .args(["-c", START])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {python}, the Python that should have Salt"))?;
        let request =
            json!({"op": op, "args": args, "config_dir": self.config_dir, "options_file": self.options_file});
        // If it has died already, its missing answer says so.
        let _ = child.stdin.take().expect("it is piped").write_all(request.to_string().as_bytes());
        // A parser's message could quote a password.
        let mut reply: Value = serde_json::from_slice(&child.wait_with_output()?.stdout)
            .ok()
            .with_context(|| format!("{python} gave no answer; its error is above"))?;
        if let Some(error) = reply["error"].as_str() {
            anyhow::bail!("{error}");
        }
        serde_json::from_value(reply["ok"].take())
            .ok()
            .context("the Python package does not fit this program; install Halosphere again")
    }
}
