//! What a job's `mock=True` and an object's disabled state functions do to a run.

use async_trait::async_trait;
use serde_json::Value;

use crate::salt::freeze::Freeze;
use crate::states::run::{Backend, Chunk, Outcome};

pub(super) struct Overridden<'a> {
    pub backend: &'a dyn Backend,
    pub freeze: &'a Freeze,
    pub mock: bool,
}

#[async_trait]
impl Backend for Overridden<'_> {
    fn instead(&self, chunk: &Chunk) -> Option<Outcome> {
        let function = chunk.function();
        match self.freeze.disables_function(function) {
            Some(by) => Some(Outcome::failed(format!(
                "The state function \"{function}\" is currently disabled by \"{by}\", to re-enable, run state.enable {by}."
            ))),
            None => self.mock.then(|| Outcome::passed("Not called, mocked")),
        }
    }

    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.backend.call(chunk, test).await
    }

    async fn on_watch(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.backend.on_watch(chunk, test).await
    }

    fn has_watch(&self, chunk: &Chunk) -> bool {
        self.backend.has_watch(chunk)
    }

    fn pillar(&self) -> &Value {
        self.backend.pillar()
    }

    fn rendered_sls(&self) -> &[String] {
        self.backend.rendered_sls()
    }
}
