//! An object's pillar and states: those of an object like it, or else from a compiler.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::question::Witness;
use super::sharing::{Reads, Recorded, Renders, Search};
use super::{Compiled, Compiler, Low, PackedChunk, Request, Show, Subject, read};
use crate::input::items;
use crate::salt::data::python_str;
use crate::salt::link::{Error, take};
use crate::salt::pillar::Pillar;

#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub(super) compiler: &'a Compiler,
    pub(super) renders: &'a Renders,
}

#[derive(Serialize)]
pub(super) struct Args<'a, T> {
    object: Subject<'a>,
    epoch: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pillar: Option<&'a Pillar>,
    #[serde(skip_serializing_if = "Option::is_none")]
    candidate: Option<&'a Value>,
    #[serde(flatten)]
    rest: T,
}

#[derive(Serialize)]
struct Recording<'a> {
    record: bool,
    #[serde(flatten)]
    request: &'a Request,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    value: Value,
    errors: Vec<Value>,
    no_top: bool,
    sls: Vec<String>,
    touched: bool,
    recipe: Option<Recorded>,
}

impl Answer {
    fn compiled(self, show: Show) -> Compiled {
        let Answer { mut value, errors, no_top, sls, touched, .. } = self;
        let chunks = if show == Show::Low { value.take() } else { Value::Null };
        let chunks = items(&chunks).iter().filter(|chunk| !chunk.is_null()).map(PackedChunk::new).collect();
        let low = Low::new(chunks, sls.into(), no_top);
        Compiled { low, value, errors, is_recorded: false, is_touched: touched }
    }
}

impl<'a> Renderer<'a> {
    pub(super) fn args<T>(&self, object: Subject<'a>, pillar: Option<&'a Pillar>, rest: T) -> Args<'a, T> {
        let epoch = self.compiler.epoch.load(Ordering::Relaxed);
        Args { object, epoch, pillar, candidate: self.renders.candidate.as_ref(), rest }
    }

    pub(super) async fn render(
        &self,
        op: &'static str,
        object: Subject<'_>,
        pillar: Option<&Pillar>,
        rest: impl Serialize,
    ) -> Result<rmpv::Value, Error> {
        self.compiler.rendered.fetch_add(1, Ordering::Relaxed);
        self.compiler.call(op, self.args(object, pillar, rest)).await
    }

    /// `None` for a job with pillar of its own, which the recorded questions would miss.
    fn search(
        &self,
        object: Subject<'a>,
        pillar: Option<&'a Pillar>,
        request: &'a Request,
    ) -> Option<Search<'a>> {
        let (witness, epoch) =
            (Witness::new(object, pillar, request.test), self.compiler.epoch.load(Ordering::Relaxed));
        request.pillar_override.is_none().then_some(Search { renderer: *self, witness, request, epoch })
    }

    /// The pillar, with the errors of any part that did not render.
    pub async fn pillar(
        &self,
        object: Subject<'_>,
        request: &Request,
    ) -> Result<(Arc<Pillar>, Vec<String>), Error> {
        let search = self.search(object, None, request);
        if let Some(search) = &search
            && let Some(pillar) = search.find_pillar().await
        {
            return Ok((pillar, Vec::new()));
        }
        let recording = Recording { record: search.is_some(), request };
        let mut answer = self.render("pillar", object, None, recording).await?;
        let missing = || Error::Reply("compiler", "it has no pillar".into());
        let pillar = Pillar::from_blob(take(&mut answer, "pillar").as_slice().ok_or_else(missing)?);
        if let Some((search, reads)) = search.zip(read::<Option<Reads>>(take(&mut answer, "reads"))?) {
            search.keep_pillar(reads, &pillar).await;
        }
        let errors: Vec<Value> = read(take(&mut answer, "errors"))?;
        Ok((pillar, errors.iter().map(python_str).collect()))
    }

    pub async fn compile(
        &self,
        object: Subject<'_>,
        pillar: &Pillar,
        request: &Request,
    ) -> Result<Compiled, Error> {
        let recorded = |low| Compiled { low, is_recorded: true, ..Compiled::default() };
        let search = self.search(object, Some(pillar), request).filter(|_| request.show == Show::Low);
        if let Some(search) = &search
            && let Some(low) = search.find_low().await?
        {
            return Ok(recorded(low));
        }
        let recording = Recording { record: search.is_some(), request };
        let mut answer: Answer = read(self.render("compile", object, Some(pillar), recording).await?)?;
        let (recipe, compiled) = (answer.recipe.take(), answer.compiled(request.show));
        let Some((search, recipe)) = search.zip(recipe) else { return Ok(compiled) };
        let unfit = || Error::Reply("compiler", "its values do not fit its chunks".into());
        search.keep_low(recipe, compiled.low).await.map(recorded).ok_or_else(unfit)
    }

    pub async fn single(
        &self,
        object: Subject<'_>,
        fun: &str,
        name: &Value,
        kwargs: &Map<String, Value>,
    ) -> Result<Compiled, Error> {
        let args = self.args(object, None, json!({"fun": fun, "name": name, "kwargs": kwargs}));
        Ok(self.compiler.ask::<Answer>("single", args).await?.compiled(Show::Low))
    }
}
