//! A panic in any task or thread ends the process. Left to itself it would stop only that part, and silently.

use std::panic::PanicHookInfo;

/// Rust's own code for a panic. The supervisor starts the engine again.
const PANICKED: i32 = 101;

pub(super) fn end_process_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{}", describe(panic));
        // As after a kill, the store has all that was announced, and the next engine finds the rest.
        std::process::exit(PANICKED);
    }));
}

/// A message that was formatted can quote a password, so only a fixed one is shown.
fn describe(panic: &PanicHookInfo) -> String {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let message = panic.payload().downcast_ref::<&str>().map(|text| format!(" ({text})")).unwrap_or_default();
    format!("the engine has a bug at {place}{message}, and starts again; please report it")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const IN_CHILD: &str = "HALOSPHERE_TEST_IN_CHILD";

    /// Runs itself again in a process that it can lose.
    #[tokio::test]
    async fn a_panic_in_a_task_ends_the_process_and_logs_its_place_but_no_value() {
        if let Ok(secret) = std::env::var(IN_CHILD) {
            super::super::begin("error");
            // Without the hook this gives an error that nobody looks at, and the child passes.
            let _ = tokio::spawn(async move { panic!("{secret}") }).await;
            return;
        }
        let name = std::thread::current().name().unwrap().to_owned();
        let mut child = Command::new(std::env::current_exe().unwrap());
        let ended = child.args(["--exact", &name, "--nocapture"]).env(IN_CHILD, "hunter2").output().unwrap();
        let log = String::from_utf8_lossy(&ended.stderr);
        assert_eq!(ended.status.code(), Some(PANICKED), "{log}");
        assert!(log.contains("has a bug at src/engine/panic.rs") && !log.contains("hunter2"), "{log}");
    }
}
