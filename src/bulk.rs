//! The threads for work that comes by the thousand: jobs, plans, reports and waves of compiles.
//!
//! Tokio runs tasks in turn. On the main runtime, each step from a change to its event would wait behind them all.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

/// What a task spawns stays on its own runtime.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().thread_name("bulk").enable_all().build().expect("threads can be started")
    });
    RUNTIME.handle()
}
