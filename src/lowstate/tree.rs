//! The master's files, each with what its text says of the files that it loads. The bridge reads them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use super::Index;
use super::graph::{Field, Layer};
use crate::salt::link::Error;
use crate::salt::matcher::Glob;

/// With more saltenvs than this, as when each git branch is one, only those in use are read.
const MAX_SALTENVS: usize = 8;

/// The one name of an SLS that Salt also takes as `a/b` or `a.b.init`.
pub fn canonical(sls: &str) -> String {
    let dotted = sls.replace('/', ".");
    dotted.strip_suffix(".init").unwrap_or(&dotted).into()
}

/// The same for a query's word. A glob keeps its end, or `*.init` would match every SLS.
pub fn canonical_pattern(pattern: &str) -> String {
    if Glob::new(pattern).literal().is_some() { canonical(pattern) } else { pattern.replace('/', ".") }
}

/// The name of the SLS at this path, if it is one.
pub fn sls_at(path: &str) -> Option<String> {
    path.strip_suffix(".sls").map(canonical)
}

/// One item under `include`.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Include {
    Name(String),
    InSaltenv(indexmap::IndexMap<String, String>),
}

impl Include {
    /// Its saltenv, if it names one, and its SLS or glob. Of several, Salt takes the last.
    pub fn parts(&self) -> Option<(Option<&str>, &str)> {
        match self {
            Include::Name(name) => Some((None, name)),
            Include::InSaltenv(map) => map.last().map(|(saltenv, name)| (Some(&**saltenv), &**name)),
        }
    }
}

/// What holds for every minion, and under `may_`, what depends on the minion.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct File {
    pub includes: Vec<Include>,
    pub may_include: Vec<Include>,
    pub may_include_anything: bool,
    pub has_state: bool,
    pub may_exclude: bool,
    /// The paths that its Jinja imports or reads.
    pub uses: Vec<String>,
    /// Globs.
    pub may_use: Vec<String>,
}

/// One environment.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Tree {
    pub files: BTreeMap<String, File>,
    pub top: String,
    pub renderer: String,
}

impl Tree {
    /// As Salt finds it: `a/b.sls` before `a/b/init.sls`.
    pub fn sls(&self, name: &str) -> Option<(&String, &File)> {
        let stem = name.replace('.', "/");
        [".sls", "/init.sls"].iter().find_map(|end| self.files.get_key_value(&format!("{stem}{end}")))
    }

    /// The SLS names that a glob matches. Anything else stands for itself, as it is written.
    pub fn expand(&self, pattern: &str) -> Vec<String> {
        let glob = Glob::new(pattern);
        let names =
            self.files.keys().take_while(|_| glob.literal().is_none()).filter_map(|path| sls_at(path));
        let found: Vec<_> = names.filter(|name| glob.matches(name)).collect();
        if found.is_empty() { vec![pattern.into()] } else { found }
    }
}

/// The saltenvs that a query may depend on.
pub struct Survey {
    pub trees: Vec<Arc<Tree>>,
    /// The SLS files that a minion can load without a state run showing them. `None` if any may be such.
    hollow: Option<BTreeSet<String>>,
}

impl Survey {
    fn new(trees: Vec<Arc<Tree>>, has_every_saltenv: bool) -> Self {
        let files = || trees.iter().flat_map(|tree| &tree.files);
        // `exclude` can take away all the states of any SLS.
        let is_bounded = has_every_saltenv && !files().any(|(_, file)| file.may_exclude);
        let hollow = files().filter(|(_, file)| !file.has_state).filter_map(|(path, _)| sls_at(path));
        Self { hollow: is_bounded.then(|| hollow.collect()), trees }
    }

    pub fn may_be_hollow(&self, pattern: &str) -> bool {
        let glob = Glob::new(pattern);
        self.hollow.as_ref().is_none_or(|names| names.iter().any(|name| glob.matches(name)))
    }
}

#[derive(Default)]
struct Cached {
    revision: Arc<str>,
    trees: HashMap<String, Arc<Tree>>,
    survey: Option<Arc<Survey>>,
}

/// Read when first needed, and again after any change to the files.
#[derive(Default)]
pub(super) struct Trees(tokio::sync::Mutex<Cached>);

impl Index {
    async fn cached_trees(&self) -> tokio::sync::MutexGuard<'_, Cached> {
        let mut cached = self.trees.0.lock().await;
        let revision = self.compiler.files_digest();
        if cached.revision != revision {
            *cached = Cached { revision, ..Cached::default() };
        }
        cached
    }

    pub(super) async fn tree(&self, saltenv: &str) -> Result<Arc<Tree>, Error> {
        self.tree_in(&mut *self.cached_trees().await, saltenv).await
    }

    async fn tree_in(&self, cached: &mut Cached, saltenv: &str) -> Result<Arc<Tree>, Error> {
        if let Some(tree) = cached.trees.get(saltenv) {
            return Ok(tree.clone());
        }
        let tree = Arc::new(self.bridge.state_tree::<Tree>(saltenv).await?);
        // Minions name the saltenvs, so only those that exist are kept.
        if !tree.files.is_empty() {
            cached.trees.insert(saltenv.into(), tree.clone());
            cached.survey = None;
        }
        Ok(tree)
    }

    pub(super) async fn survey(&self) -> Result<Arc<Survey>, Error> {
        let mut cached = self.cached_trees().await;
        if let Some(survey) = &cached.survey {
            return Ok(survey.clone());
        }
        let mut saltenvs = self.bridge.saltenvs().await?;
        let has_every_saltenv =
            saltenvs.len() <= MAX_SALTENVS && !saltenvs.iter().any(|name| name == "__env__");
        if !has_every_saltenv {
            let entries = self.entries.read();
            let in_use = entries.graph.holders(&[Layer::Files], Field::Id).into_keys().chain(["base"]);
            saltenvs = BTreeSet::from_iter(in_use).into_iter().map(Into::into).collect();
        }
        let mut trees = Vec::new();
        for saltenv in saltenvs {
            trees.push(self.tree_in(&mut cached, &saltenv).await?);
        }
        Ok(cached.survey.insert(Survey::new(trees, has_every_saltenv).into()).clone())
    }
}

/// The files whose rendering depends on one file, itself among them.
#[derive(Debug, Default)]
pub struct Users {
    pub sure: BTreeSet<String>,
    /// With those that depend on it for some minions only.
    pub possible: BTreeSet<String>,
}

/// Who uses whom, in all environments together.
#[derive(Default)]
pub struct Uses<'a> {
    users: HashMap<&'a str, Vec<&'a str>>,
    possible_users: Vec<(Glob, &'a str)>,
}

impl<'a> Uses<'a> {
    pub fn new(trees: impl IntoIterator<Item = &'a Tree>) -> Self {
        let mut uses = Self::default();
        for tree in trees {
            for (path, file) in &tree.files {
                file.uses.iter().for_each(|used| uses.users.entry(used).or_default().push(path));
                uses.possible_users.extend(file.may_use.iter().map(|glob| (Glob::new(glob), &**path)));
            }
            // What a top file includes is more of the top file.
            let included = tree
                .files
                .get(&tree.top)
                .into_iter()
                .flat_map(|top| top.includes.iter().chain(&top.may_include));
            for name in included.filter_map(Include::parts).flat_map(|(_, name)| tree.expand(name)) {
                tree.sls(&name)
                    .into_iter()
                    .for_each(|(path, _)| uses.users.entry(path).or_default().push(&tree.top));
            }
        }
        uses
    }

    pub fn users(&self, path: &str) -> Users {
        let follow = |possibly: bool| {
            let (mut found, mut left) = (BTreeSet::new(), vec![path]);
            while let Some(path) = left.pop() {
                if found.insert(path.to_owned()) {
                    left.extend(self.users.get(path).into_iter().flatten());
                    let possible =
                        self.possible_users.iter().filter(|(glob, _)| possibly && glob.matches(path));
                    left.extend(possible.map(|(_, user)| *user));
                }
            }
            found
        };
        Users { sure: follow(false), possible: follow(true) }
    }
}
