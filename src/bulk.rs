//! The threads for work that comes by the thousand: jobs, plans, reports and waves of compiles.
//!
//! Tokio runs tasks in turn. On the main runtime, each step from a change to its event would wait behind them all.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

/// So that on a busy machine the main runtime gets a core first.
const NICENESS: i32 = 5;

/// What a task spawns stays on its own runtime.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        // On Linux this lowers the calling thread alone.
        let give_way = || _ = rustix::process::nice(NICENESS);
        let mut builder = Builder::new_multi_thread();
        builder
            .thread_name("bulk")
            .on_thread_start(give_way)
            .enable_all()
            .build()
            .expect("threads can be started")
    });
    RUNTIME.handle()
}
