//! Whom changed files reach: as SLS files, through Jinja, as `salt://` sources and as pillar.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use roaring::RoaringBitmap;
use serde::Deserialize;

use super::{Answer, Holders, Lookup, Question, Test};
use crate::config::Master;
use crate::lowstate::Index;
use crate::lowstate::files::{Reach, reach, readings};
use crate::lowstate::graph::{Field, Layer};
use crate::lowstate::tree::{Survey, Tree, Users, Uses, sls_at};
use crate::salt::matcher::compound::Expr;

const CONDITIONAL: &str =
    "one of its templates may load a changed file, under a condition or by a computed name";

#[derive(Deserialize)]
struct PillarTrees {
    roots: Vec<PathBuf>,
    trees: Vec<Tree>,
}

/// Minions that get the same pillar SLS files.
#[derive(Deserialize)]
struct PillarGroup {
    ids: Vec<String>,
    files: BTreeSet<String>,
    /// Why they may get more.
    doubt: Option<String>,
}

/// One changed path.
struct Path {
    given: String,
    /// For each way to read it as a path in the state tree.
    in_states: Vec<Users>,
    /// If the pillar tree has it.
    in_pillar: Option<Users>,
}

/// All that takes waiting for, gathered before the entries are locked.
pub(super) struct Changed {
    paths: Vec<Path>,
    roots: Vec<PathBuf>,
    survey: Arc<Survey>,
    pillar_tops: BTreeSet<String>,
    pillar_groups: Vec<PillarGroup>,
}

impl Index {
    pub(super) async fn changed_files(
        &self,
        question: &Question,
        master: &Master,
    ) -> anyhow::Result<Changed> {
        let given = question.files.as_ref().context("give a query, an SLS or id, or files")?;
        let revision = self.look(&mut None).await;
        let survey = self.survey().await.context("cannot read the state tree")?;
        let mut pillar: PillarTrees =
            self.bridge.pillar_trees().await.context("cannot read the pillar tree")?;
        pillar.roots.extend(question.pillar_root.iter().map(Into::into));
        let roots: Vec<_> =
            question.root.iter().map(Into::into).chain(master.file_roots.iter().cloned()).collect();
        let (state_uses, pillar_uses) =
            (Uses::new(survey.trees.iter().map(|tree| &**tree)), Uses::new(&pillar.trees));
        let path = |given: &String| {
            // With a root for the states, the paths are a repository's, and pillar has a folder there too.
            let in_a_folder = usize::from(question.root.is_some() && question.pillar_root.is_none());
            let is_pillar = |path: &&String| pillar.trees.iter().any(|tree| tree.files.contains_key(*path));
            let as_pillar = readings(given, &pillar.roots);
            Path {
                given: given.clone(),
                in_states: readings(given, &roots).iter().map(|path| state_uses.users(path)).collect(),
                in_pillar: as_pillar[in_a_folder..]
                    .iter()
                    .find(is_pillar)
                    .map(|path| pillar_uses.users(path)),
            }
        };
        let paths: Vec<_> = given.iter().filter(|path| !path.trim().is_empty()).map(path).collect();
        let pillar_tops: BTreeSet<_> = pillar.trees.iter().map(|tree| tree.top.clone()).collect();
        let mut pillar_groups = Vec::new();
        if paths.iter().flat_map(|path| &path.in_pillar).any(|users| users.sure.is_disjoint(&pillar_tops)) {
            let ids: Vec<_> = self.entries.read().minions.keys().cloned().collect();
            pillar_groups =
                self.bridge.pillar_files(&ids, &revision).await.context("cannot render pillar")?;
        }
        Ok(Changed { paths, roots, survey, pillar_tops, pillar_groups })
    }
}

impl Changed {
    pub(super) fn plan(&self, lookup: Lookup, answer: &mut Answer) -> Expr<Test> {
        let lookup = Lookup { survey: Some(&self.survey), ..lookup };
        let everyone = lookup.entries.minions.values().map(|minion| minion.number).collect();
        let mut plan = Plan { changed: self, lookup, everyone, found: Found::default() };
        let known: BTreeSet<_> =
            lookup.entries.graph.holders(lookup.layers, Field::Sls).into_keys().collect();
        for path in &self.paths {
            let is_pillar = path.in_pillar.as_ref().is_some_and(|users| plan.add_pillar(users));
            let is_used = plan.add_states(path, is_pillar);
            match reach(&path.given, &self.roots, &known) {
                Reach::Everyone => plan.found.regardless |= &plan.everyone,
                _ if is_pillar || is_used => {}
                Reach::Near(names) => {
                    answer.notes.push(format!(
                        "{} is no SLS, and nothing is known to use it; it is taken to serve {}",
                        path.given,
                        crate::input::join(&names)
                    ));
                    names.iter().for_each(|name| plan.found.add(lookup.holders(&[Field::Sls], name)));
                }
                Reach::Sls(_) | Reach::Unknown => answer.unplaced.push(path.given.clone()),
            }
        }
        Expr::Or(plan.tests().into_iter().map(Expr::Leaf).collect())
    }
}

/// Whom the paths so far reach.
#[derive(Default)]
struct Found {
    /// Going by their entries. `None` while no path depends on those.
    holders: Option<Holders>,
    regardless: RoaringBitmap,
    perhaps: RoaringBitmap,
    depends_on_pillar: bool,
}

impl Found {
    fn add(&mut self, more: Holders) {
        self.holders.get_or_insert_default().add(more);
    }
}

impl Holders {
    fn add(&mut self, more: Holders) {
        self.sure |= more.sure;
        self.hollow |= more.hollow;
        self.elusive |= more.elusive;
    }

    fn all(&self) -> RoaringBitmap {
        &self.sure | &self.hollow
    }
}

struct Plan<'a> {
    changed: &'a Changed,
    lookup: Lookup<'a>,
    everyone: RoaringBitmap,
    found: Found,
}

impl Plan<'_> {
    /// Those who load one of these files of the state tree, as an SLS, a source or their top file.
    fn loading(&self, paths: &BTreeSet<String>) -> Holders {
        let mut holders = Holders::default();
        for path in paths {
            if self.changed.survey.trees.iter().any(|tree| tree.top == *path) {
                holders.sure |= &self.everyone;
            }
            match sls_at(path) {
                Some(name) => holders.add(self.lookup.holders(&[Field::Sls], &name)),
                // A state run does not show its sources.
                None => holders.elusive = true,
            }
            if self.lookup.layers.contains(&Layer::Highstate) {
                // The source of a `file.recurse` is a folder.
                let ends = path.match_indices('/').map(|(at, _)| at).chain([0, path.len()]);
                for source in ends.map(|end| &path[..end]) {
                    holders.hollow |= self.lookup.entries.graph.exactly(Layer::Files, Field::Name, source);
                }
            }
        }
        holders
    }

    /// Says whether anybody is known to use it.
    fn add_states(&mut self, path: &Path, is_pillar: bool) -> bool {
        let exists = |users: &&Users| {
            let trees = &self.changed.survey.trees;
            users.sure.iter().any(|path| trees.iter().any(|tree| tree.files.contains_key(path)))
        };
        // A file that has been deleted is still in the entries of those who had it.
        let was_used = |users: &&Users| !self.loading(&users.sure).all().is_empty();
        let Some(users) = path.in_states.iter().find(exists).or_else(|| path.in_states.iter().find(was_used))
        else {
            return false;
        };
        let (sure, possible) = (self.loading(&users.sure), self.loading(&users.possible));
        let perhaps = possible.all() - sure.all();
        let is_used = !possible.all().is_empty();
        if is_used || !is_pillar {
            self.found.add(Holders { elusive: possible.elusive, ..sure });
            self.found.perhaps |= perhaps;
        }
        is_used
    }

    /// Says whether anybody gets it, or may.
    fn add_pillar(&mut self, users: &Users) -> bool {
        let getting = |files: &BTreeSet<String>| match files.is_disjoint(&self.changed.pillar_tops) {
            true => self.numbers(|group| !group.files.is_disjoint(files)),
            false => self.everyone.clone(),
        };
        let (sure, possible) = (getting(&users.sure), getting(&users.possible));
        self.found.depends_on_pillar = true;
        self.found.regardless |= sure;
        self.found.perhaps |= &possible;
        !possible.is_empty()
    }

    fn numbers(&self, wanted: impl Fn(&PillarGroup) -> bool) -> RoaringBitmap {
        let ids =
            self.changed.pillar_groups.iter().filter(|group| wanted(group)).flat_map(|group| &group.ids);
        ids.filter_map(|id| Some(self.lookup.entries.minions.get(id)?.number)).collect()
    }

    fn tests(self) -> Vec<Test> {
        let doubts = self.changed.pillar_groups.iter().filter_map(|group| group.doubt.as_ref());
        let mut tests = Vec::new();
        for reason in BTreeSet::from_iter(doubts.filter(|_| self.found.depends_on_pillar)) {
            let minions = self.numbers(|group| group.doubt.as_ref() == Some(reason));
            tests.push(Test::Perhaps { minions, reason: reason.clone(), counts: false });
        }
        let Found { holders, regardless, perhaps, .. } = self.found;
        tests.push(Test::Among(regardless));
        tests.extend(holders.map(Test::Has));
        tests.push(Test::Perhaps { minions: perhaps, reason: CONDITIONAL.into(), counts: true });
        tests
    }
}
