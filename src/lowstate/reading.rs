//! The jobs that read one minion in full, and what each answer adds. Every one only reads.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Index;
use super::harvest::{Doubt, Harvest, Lesson};
use super::loaded::{Evidence, Loaded, Sls, loaded};
use super::tree::Include;
use crate::input::items;

pub(super) const RENDERER: &str = "slsutil.renderer";
/// Renders each of `files`, and gives back nothing of it but its includes. The names arrive as data.
const SHOW_INCLUDES: &str = "\
{%- set found = [] %}
{%- for env, name, path in files %}
{%- set data = salt['test.try']('slsutil.renderer', path='salt://' ~ path, default_renderer=pipeline, saltenv=env, sls=name) %}
{%- do found.append([env, name, data.get('include', []) if data is mapping else none]) %}
{%- endfor %}
{{ found | tojson }}";
/// How often a minion is asked for includes. Each round can reveal files whose own includes are templated.
const MAX_ROUNDS: usize = 10;
/// The most saltenvs that one minion's highstate may draw on.
const MAX_SALTENVS: usize = 32;
/// How long a return on the bus waits for the master's files to be read. Other returns queue behind it.
const TREE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default, PartialEq, Eq, Hash)]
pub(super) enum Step {
    #[default]
    Top,
    High,
    Low,
    /// Only for files whose includes depend on the minion, and could hide an SLS.
    Includes {
        files: BTreeSet<(Sls, String)>,
        pipeline: String,
    },
}

impl Step {
    pub fn function(&self) -> &'static str {
        match self {
            Step::Top => "state.show_top",
            Step::High => "state.show_highstate",
            Step::Low => "state.show_lowstate",
            Step::Includes { .. } => RENDERER,
        }
    }

    /// Those of `test.try`.
    pub fn arguments(&self) -> Value {
        let Step::Includes { files, pipeline } = self else {
            return json!([{"module": self.function(), "queue": false, "__kwarg__": true}]);
        };
        let files: Vec<_> = files.iter().map(|(sls, path)| [&sls.saltenv, &sls.name, path]).collect();
        json!([{
            "module": RENDERER, "string": SHOW_INCLUDES, "default_renderer": "jinja|json", "files": files,
            "pipeline": pipeline, "__kwarg__": true,
        }])
    }
}

#[derive(Default)]
pub(super) struct Reading {
    pub step: Step,
    evidence: Evidence,
    /// Once its lowstate has come.
    harvest: Option<Harvest>,
    rounds: usize,
}

impl Reading {
    /// What has been learnt, if that is at least its states.
    pub fn lesson(self) -> Option<Lesson> {
        self.harvest.map(Lesson::Whole)
    }

    /// Takes the answer to the present step. `test.try` turns an exception into `None`.
    fn absorb(&mut self, returned: &Value) -> Result<(), Doubt> {
        match self.step {
            Step::Top => {
                for (saltenv, names) in returned.as_object().ok_or_else(|| Doubt::of(returned))? {
                    let names = items(names).iter().filter_map(Value::as_str);
                    self.evidence.top.extend(names.map(|name| Sls::new(saltenv, name)));
                }
                self.step = Step::High;
            }
            Step::High => {
                Harvest::from_high(returned)?;
                let declarations = [returned].into_iter().chain(items(&returned["__extend__"]));
                let bodies = declarations.filter_map(Value::as_object).flat_map(|ids| ids.values());
                let origin =
                    |body: &Value| Some(Sls::new(body["__env__"].as_str()?, body["__sls__"].as_str()?));
                self.evidence.declaring.extend(bodies.filter_map(origin));
                self.step = Step::Low;
            }
            Step::Low if returned.is_null() => return Err(Doubt::Busy),
            Step::Low => self.harvest = Some(Harvest::from_low(returned)?),
            Step::Includes { .. } => {
                let rows = items(returned)
                    .iter()
                    .filter_map(|row| <(String, String, Vec<Include>)>::deserialize(row).ok());
                self.evidence
                    .includes
                    .extend(rows.map(|(saltenv, name, includes)| (Sls { saltenv, name }, includes)));
                self.rounds += 1;
            }
        }
        Ok(())
    }
}

impl Index {
    /// Takes an answer. Gives `None` if the reading has a further step, and otherwise whether it is exact.
    pub(super) async fn advance(
        &self,
        reading: &mut Reading,
        returned: &Value,
    ) -> Result<Option<bool>, Doubt> {
        reading.absorb(returned)?;
        let Some(harvest) = &mut reading.harvest else { return Ok(None) };
        let (loaded, pipeline) = self.follow_includes(&reading.evidence).await;
        harvest.rendered.extend(loaded.sls.iter().map(|sls| sls.name.clone()));
        harvest.saltenvs.extend(loaded.sls.into_iter().map(|sls| sls.saltenv));
        if loaded.disagrees || !loaded.unread.is_empty() {
            return Ok(Some(false));
        }
        let is_exact = loaded.undecided.is_empty();
        let next = Step::Includes { files: loaded.undecided, pipeline };
        if is_exact || next == reading.step || reading.rounds == MAX_ROUNDS {
            return Ok(Some(is_exact));
        }
        reading.step = next;
        Ok(None)
    }

    /// Reads trees as the includes lead to them. Also gives the master's `renderer`.
    async fn follow_includes(&self, evidence: &Evidence) -> (Loaded, String) {
        let (mut trees, mut pipeline) = (HashMap::new(), String::new());
        loop {
            let loaded = loaded(evidence, &trees);
            let Some(saltenv) = loaded.unread.first().filter(|_| trees.len() < MAX_SALTENVS) else {
                return (loaded, pipeline);
            };
            match self.tree(saltenv).await {
                Ok(tree) => {
                    pipeline.clone_from(&tree.renderer);
                    trees.insert(saltenv.clone(), tree);
                }
                Err(error) => {
                    tracing::warn!("cannot read the files of the saltenv {saltenv}: {error}");
                    return (loaded, pipeline);
                }
            }
        }
    }

    /// The SLS files that these names and globs load on any minion.
    pub(super) async fn always_loaded(&self, saltenv: &str, names: Vec<String>) -> Vec<String> {
        let top = names.iter().map(|name| Sls::new(saltenv, name)).collect();
        let evidence = Evidence { top, ..Evidence::default() };
        match tokio::time::timeout(TREE_PATIENCE, self.follow_includes(&evidence)).await {
            Ok((loaded, _)) => loaded.sls.into_iter().map(|sls| sls.name).collect(),
            Err(_) => names.into_iter().filter(|name| !name.contains(['*', '?', '['])).collect(),
        }
    }
}
