//! Gives an object the render of another that would have answered each of its questions alike.
//!
//! A render is a program that asks about its object and the files. Two runs that get the same answers ask the
//! same next question and end alike, so following the recorded questions finds the result without running it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::files::Files;
use super::low::Low;
use super::question::{Asks, Question, Witness};
use super::recipe::{Hole, Part, Recipe};
use super::table::{Entry, Table};
use super::{Renderer, Request};
use crate::salt::link::Error;
use crate::salt::pillar::Pillar;
use crate::shared::{Digest, digest};

/// The renders of one set of files: the master's, or a plan's.
#[derive(Default)]
pub struct Renders {
    /// Tells the compilers where the files of a plan are.
    pub(super) candidate: Option<Value>,
    table: Mutex<Table>,
    files: tokio::sync::Mutex<Files>,
}

impl Renders {
    /// A plan finds today's renders too, and adds nothing to them.
    pub fn of_plan(candidate: Value) -> Self {
        Self { candidate: Some(candidate), ..Self::default() }
    }
}

/// Each question of a render, with the answer that the compiler gave it.
pub(super) type Reads = Vec<(Asks, Value)>;

#[derive(Deserialize)]
pub(super) struct RecordedPart {
    reads: Reads,
    shape: String,
    values: Vec<Value>,
}

#[derive(Deserialize)]
pub(super) struct Recorded {
    reads: Reads,
    parts: Vec<RecordedPart>,
    holes: Option<Vec<Hole>>,
}

/// The search for one object's pillar or states.
pub(super) struct Search<'a> {
    pub renderer: Renderer<'a>,
    pub witness: Witness<'a>,
    pub request: &'a Request,
    pub epoch: u64,
}

impl Search<'_> {
    pub async fn find_pillar(&self) -> Option<Arc<Pillar>> {
        match self.follow(self.root("pillar")).await? {
            (_, Entry::Pillar(pillar)) => pillar.upgrade(),
            _ => None,
        }
    }

    pub async fn keep_pillar(&self, reads: Reads, pillar: &Arc<Pillar>) {
        self.keep(self.root("pillar"), reads, Entry::Pillar(Arc::downgrade(pillar))).await;
    }

    /// Renders only those SLS that no object has rendered with the same answers.
    pub async fn find_low(&self) -> Result<Option<Arc<Low>>, Error> {
        let (mut from, mut parts) = (self.root_of_states(), Vec::new());
        loop {
            match self.follow(from).await {
                Some((key, Entry::Ask(question))) => {
                    let Some(part) = self.part(&question).await? else { return Ok(None) };
                    from = question.after(&key, part.shape.as_bytes());
                    parts.push(part);
                }
                Some((key, Entry::Recipe(recipe))) => {
                    let key = with_values(&key, &parts);
                    if let Some(Entry::Low(low)) = self.get(&key)
                        && let Some(low) = low.upgrade()
                    {
                        return Ok(Some(low));
                    }
                    let low = recipe.and_then(|recipe| recipe.fill(&parts));
                    return Ok(low.inspect(|low| self.put(key, Entry::Low(Arc::downgrade(low)))));
                }
                _ => return Ok(None),
            }
        }
    }

    /// Takes a lowstate that may have holes, and gives it whole.
    pub async fn keep_low(&self, recorded: Recorded, low: Arc<Low>) -> Option<Arc<Low>> {
        let Recorded { reads, parts: rendered, holes } = recorded;
        let roots = reads.iter().filter(|(asks, _)| matches!(asks, Asks::Part(..)));
        let roots: Vec<_> = roots.map(|(asks, _)| self.root(asks)).collect();
        let mut parts = Vec::new();
        for (root, part) in roots.into_iter().zip(rendered) {
            parts.push(self.keep_part(root, part).await);
        }
        let recipe = match holes {
            Some(holes) => Some(Arc::new(Recipe::new(&low, holes)?)),
            None => None,
        };
        let low = recipe.as_ref().map_or(Some(low), |recipe| recipe.fill(&parts))?;
        if let Some(key) = self.keep(self.root_of_states(), reads, Entry::Recipe(recipe)).await {
            self.put(with_values(&key, &parts), Entry::Low(Arc::downgrade(&low)));
        }
        Some(low)
    }

    async fn part(&self, question: &Question) -> Result<Option<Arc<Part>>, Error> {
        let Asks::Part(saltenv, sls) = &question.asks else { return Ok(None) };
        let root = self.root(&question.asks);
        if let Some((_, Entry::Part(part))) = self.follow(root).await {
            return Ok(Some(part));
        }
        let mut rest = json!(self.request);
        rest["part"] = json!([saltenv, sls]);
        let answer = self.renderer.render("part", self.witness.object, self.witness.pillar, rest).await?;
        Ok(match super::read(answer)? {
            Some(part) => Some(self.keep_part(root, part).await),
            None => None,
        })
    }

    async fn keep_part(
        &self,
        root: Digest,
        RecordedPart { reads, shape, values }: RecordedPart,
    ) -> Arc<Part> {
        let part = Part::new(shape, &values);
        self.keep(root, reads, Entry::Part(part.clone())).await;
        part
    }

    fn root(&self, what: impl Serialize) -> Digest {
        let Request { saltenv, pillarenv, .. } = self.request;
        digest([&rmp_serde::to_vec(&(what, saltenv, pillarenv)).expect("it is plain data")[..]])
    }

    fn root_of_states(&self) -> Digest {
        self.root(("states", &self.request.mods, &self.request.exclude))
    }

    fn get(&self, key: &Digest) -> Option<Entry> {
        let Renderer { compiler, renders } = self.renderer;
        let own = renders.table.lock().get(key);
        own.or_else(|| renders.candidate.as_ref().and_then(|_| compiler.renders.table.lock().get(key)))
    }

    fn put(&self, key: Digest, entry: Entry) {
        self.renderer.renders.table.lock().put(key, entry);
    }

    /// Answers questions up to a result, or a question about a part. `None` where no render has gone.
    async fn follow(&self, mut key: Digest) -> Option<(Digest, Entry)> {
        loop {
            let entry = self.get(&key)?;
            let Entry::Ask(question) = &entry else { return Some((key, entry)) };
            key = match question.asks {
                Asks::Part(..) => return Some((key, entry)),
                Asks::File(_) => question.after(&key, self.look(question).await?.as_bytes()),
                _ => question.after(&key, &self.witness.answer(question)?),
            };
        }
    }

    /// `None` if the files cannot be read. The compile that follows says why.
    async fn look(&self, question: &Arc<Question>) -> Option<Arc<str>> {
        let Renderer { compiler, renders } = self.renderer;
        let mut files = renders.files.lock().await;
        if let Some(answer) = files.get(question, self.epoch) {
            return Some(answer);
        }
        let (asked, epoch) = (files.unanswered(), compiler.epoch.load(Ordering::Relaxed));
        let names = asked.iter().map(|it| if let Asks::File(name) = &it.asks { &name[..] } else { &[] });
        let args = json!({"epoch": epoch, "candidate": renders.candidate, "names": Vec::from_iter(names)});
        let answers: Vec<Arc<str>> = compiler.ask("look", args).await.ok()?;
        files.learn(epoch, asked.into_iter().zip(answers));
        files.get(question, self.epoch)
    }

    /// Gives the key of `result`, or `None` if the render cannot be shared after all.
    async fn keep(&self, mut key: Digest, reads: Reads, result: Entry) -> Option<Digest> {
        let mut steps = Vec::new();
        for (asks, given) in reads {
            let question = Question::new(asks);
            let answer = match (&question.asks, given) {
                (Asks::File(_), Value::String(seen)) => {
                    // No object may go back to the older file.
                    if self.renderer.renders.files.lock().await.contradicts(&question, &seen) {
                        self.renderer.compiler.begin_epoch();
                    }
                    seen.into_bytes()
                }
                (Asks::Part(..), Value::String(shape)) => shape.into_bytes(),
                // Should our matcher ever differ from Salt's, Salt's counts.
                (_, Value::Bool(matched)) => {
                    self.witness.answer(&question).filter(|ours| *ours == [u8::from(matched)])?
                }
                _ => self.witness.answer(&question)?,
            };
            let next = question.after(&key, &answer);
            steps.push((std::mem::replace(&mut key, next), Entry::Ask(question)));
        }
        steps.into_iter().chain([(key, result)]).for_each(|(key, entry)| self.put(key, entry));
        Some(key)
    }
}

fn with_values(key: &Digest, parts: &[Arc<Part>]) -> Digest {
    digest([&b"values"[..], key].into_iter().chain(parts.iter().map(|part| &part.digest[..])))
}
