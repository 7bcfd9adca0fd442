//! Every SLS that a minion loads, by Salt's own rules for `include`. Pure.
//!
//! No function of Salt's lists them: an SLS that only includes, or renders to nothing, leaves no mark.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::tree::{Include, Tree};

/// An SLS, spelt as the top file or an include spells it. Relative includes depend on the spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sls {
    pub saltenv: String,
    pub name: String,
}

impl Sls {
    pub fn new(saltenv: &str, name: &str) -> Self {
        Self { saltenv: saltenv.into(), name: name.into() }
    }
}

/// What the minion has said.
#[derive(Default)]
pub struct Evidence {
    /// Names and globs.
    pub top: Vec<Sls>,
    /// Those with a state or an `extend` in its high data, which is from before `exclude`.
    pub declaring: BTreeSet<Sls>,
    /// The includes of the files that it was asked to render.
    pub includes: BTreeMap<Sls, Vec<Include>>,
}

#[derive(Debug, Default)]
pub struct Loaded {
    pub sls: BTreeSet<Sls>,
    /// Saltenvs whose trees are needed to go on.
    pub unread: BTreeSet<String>,
    /// Loaded files, with their paths, whose includes only the minion can tell and which may hide an SLS.
    pub undecided: BTreeSet<(Sls, String)>,
    /// The master's files are not those that the minion compiled.
    pub disagrees: bool,
}

pub fn loaded(evidence: &Evidence, trees: &HashMap<String, Arc<Tree>>) -> Loaded {
    let mut walk = Walk { evidence, trees, loaded: Loaded::default() };
    let mut left = Vec::from_iter(evidence.declaring.iter().cloned());
    for Sls { saltenv, name } in &evidence.top {
        left.extend(walk.expand(saltenv, name).iter().map(|name| Sls::new(saltenv, name)));
    }
    let mut templates = Vec::new();
    while let Some(sls) = left.pop() {
        let Some(tree) = walk.loaded.sls.insert(sls.clone()).then(|| walk.tree(&sls.saltenv)).flatten()
        else {
            continue;
        };
        let Some((path, file)) = tree.sls(&sls.name) else {
            walk.loaded.disagrees = true;
            continue;
        };
        walk.loaded.disagrees |= file.has_state && !evidence.declaring.contains(&sls);
        let rendered = evidence.includes.get(&sls);
        left.extend(walk.targets(&sls, path, rendered.unwrap_or(&file.includes)));
        templates.extend(rendered.is_none().then_some((sls, path, file)));
    }
    for (sls, path, file) in templates {
        // One that always has a state would be in the high data.
        let may_be_hidden = |target: &Sls, walk: &mut Walk| {
            !walk.loaded.sls.contains(target)
                && walk
                    .tree(&target.saltenv)
                    .and_then(|tree| tree.sls(&target.name))
                    .is_some_and(|(_, file)| !file.has_state)
        };
        let targets = walk.targets(&sls, path, &file.may_include);
        if file.may_include_anything || targets.iter().any(|target| may_be_hidden(target, &mut walk)) {
            walk.loaded.undecided.insert((sls, path.clone()));
        }
    }
    walk.loaded
}

struct Walk<'a> {
    evidence: &'a Evidence,
    trees: &'a HashMap<String, Arc<Tree>>,
    loaded: Loaded,
}

impl<'a> Walk<'a> {
    fn tree(&mut self, saltenv: &str) -> Option<&'a Tree> {
        let tree = self.trees.get(saltenv);
        self.loaded.unread.extend(tree.is_none().then(|| saltenv.to_owned()));
        tree.map(|tree| &**tree)
    }

    fn expand(&mut self, saltenv: &str, pattern: &str) -> Vec<String> {
        self.tree(saltenv).map(|tree| tree.expand(pattern)).unwrap_or_default()
    }

    fn targets(&mut self, from: &Sls, path: &str, includes: &[Include]) -> Vec<Sls> {
        let mut targets = Vec::new();
        for (saltenv, name) in includes.iter().filter_map(Include::parts) {
            let Some(name) = absolute(name, &from.name, path) else { continue };
            let saltenv = match saltenv {
                Some("_xenv") => self.only_saltenv_with(&name).unwrap_or(&from.saltenv),
                named => named.unwrap_or(&from.saltenv),
            };
            // Salt expands a glob in the including file's saltenv, whichever the include names.
            targets.extend(self.expand(&from.saltenv, &name).iter().map(|name| Sls::new(saltenv, name)));
        }
        targets
    }

    /// Among the saltenvs of the minion's top file.
    fn only_saltenv_with(&mut self, pattern: &str) -> Option<&'a str> {
        let mut saltenvs: BTreeSet<_> = self.evidence.top.iter().map(|sls| &*sls.saltenv).collect();
        let has = |tree: &Tree| tree.expand(pattern).iter().any(|name| tree.sls(name).is_some());
        saltenvs.retain(|saltenv| self.tree(saltenv).is_some_and(has));
        saltenvs.pop_first().filter(|_| saltenvs.is_empty())
    }
}

/// Resolves the dots that begin a relative include. `None` if they lead out of the tree.
fn absolute(include: &str, from: &str, path: &str) -> Option<String> {
    let name = include.trim_start_matches('.');
    let levels = include.len() - name.len();
    if levels == 0 {
        return Some(name.into());
    }
    let mut parts: Vec<_> = from.split('.').chain(path.ends_with("/init.sls").then_some("init")).collect();
    parts.truncate(parts.len().checked_sub(levels)?);
    parts.push(name);
    Some(parts.join("."))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn walk(files: Value, top: &str, declaring: &[&str]) -> Loaded {
        let tree = serde_json::from_value::<Tree>(json!({"files": files})).unwrap();
        let declaring = declaring.iter().map(|name| Sls::new("base", name)).collect();
        let evidence = Evidence { top: vec![Sls::new("base", top)], declaring, ..Evidence::default() };
        loaded(&evidence, &HashMap::from([("base".into(), tree.into())]))
    }

    #[test]
    fn a_minion_is_asked_only_about_an_include_that_could_hide_an_sls() {
        let files = |has_state| json!({"a.sls": {"may_include": ["b"]}, "b.sls": {"has_state": has_state}});
        assert!(walk(files(true), "a", &[]).undecided.is_empty());
        assert_eq!(walk(files(false), "a", &[]).undecided, [(Sls::new("base", "a"), "a.sls".into())].into());
        assert!(walk(files(false), "*", &[]).undecided.is_empty());
    }

    #[test]
    fn files_that_the_minion_cannot_have_compiled_are_noticed() {
        let files = || json!({"a/init.sls": {"includes": [".b"]}, "a/b.sls": {"has_state": true}});
        assert!(!walk(files(), "a", &["a.b"]).disagrees);
        assert!(walk(files(), "a", &[]).disagrees);
        assert!(walk(files(), "a", &["a.b", "local"]).disagrees);
    }
}
