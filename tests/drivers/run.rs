//! Lets the Python tests try the state run: one JSON lowstate a line in, one return a line out.
//!
//! Besides `test.*` there is `plain.*`: the same states in a module that has no `mod_watch`.

use async_trait::async_trait;
use halosphere::states::run::{Backend, Chunk, Options, Outcome, run};
use halosphere::states::testing;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Job {
    chunks: Vec<Value>,
    rendered: Vec<String>,
    pillar: Value,
    test: bool,
    failhard: bool,
    salt_line: u16,
}

#[async_trait]
impl Backend for Job {
    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome {
        testing::call(chunk, test, &self.pillar)
    }

    async fn on_watch(&self, chunk: &Chunk, _test: bool) -> Outcome {
        panic!("{} has no mod_watch", chunk.function())
    }

    fn has_watch(&self, _chunk: &Chunk) -> bool {
        false
    }

    fn pillar(&self) -> &Value {
        &self.pillar
    }

    fn rendered_sls(&self) -> &[String] {
        &self.rendered
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    for line in std::io::stdin().lines() {
        let job: Job = serde_json::from_str(&line?)?;
        let chunks: Vec<_> = job.chunks.iter().cloned().map(Chunk::new).collect::<Result<_, _>>()?;
        let options = Options { test: job.test, failhard: job.failhard, salt_line: job.salt_line };
        let report = run(&chunks, &job, &options).await;
        println!("{}", json!({"return": report.value, "retcode": report.retcode}));
    }
    Ok(())
}
