//! What a changed file reaches, going by its path alone. Pure.

use std::collections::BTreeSet;
use std::path::PathBuf;

#[derive(Debug, PartialEq)]
pub enum Reach<'a> {
    Everyone,
    /// The file is this SLS, which may be one that nobody has.
    Sls(String),
    /// A file that nothing is known to use is taken to serve the SLS files of its folder.
    Near(Vec<&'a str>),
    Unknown,
}

/// What `path` could be within a tree: itself, and then what follows each folder that ends one of `roots`.
pub fn readings(path: &str, roots: &[PathBuf]) -> Vec<String> {
    let path = path.trim().trim_matches('"').replace('\\', "/");
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let ends_a_root = |length: &usize| roots.iter().any(|root| root.ends_with(parts[..*length].join("/")));
    let starts = [0].into_iter().chain((1..parts.len()).rev().filter(ends_a_root));
    starts.map(|start| parts[start..].join("/")).collect()
}

/// `path` may be absolute, or relative to a file root or to a folder above one.
pub fn reach<'a>(path: &str, roots: &[PathBuf], known: &BTreeSet<&'a str>) -> Reach<'a> {
    let within = |path: &String| within_root(&Vec::from_iter(path.split('/')), known);
    let mut readings: Vec<_> = readings(path, roots).iter().map(within).collect();
    let is_used = |reach: &Reach| {
        !matches!(reach, Reach::Unknown)
            && !matches!(reach, Reach::Sls(name) if !known.contains(name.as_str()))
    };
    readings.swap_remove(readings.iter().position(is_used).unwrap_or(readings.len().min(2) - 1))
}

fn within_root<'a>(parts: &[&str], known: &BTreeSet<&'a str>) -> Reach<'a> {
    let Some((file, folders)) = parts.split_last() else { return Reach::Unknown };
    match (file.strip_suffix(".sls"), folders) {
        (Some("top"), []) => Reach::Everyone,
        // Custom modules, which any state may call.
        (_, [first, ..]) if first.starts_with('_') => Reach::Everyone,
        (Some("init"), [_, ..]) => Reach::Sls(folders.join(".")),
        (Some(name), _) => Reach::Sls([folders, &[name]].concat().join(".")),
        (None, _) => {
            let inside = |depth| {
                let folder = folders[..depth].join(".");
                let is_inside = |sls: &&str| {
                    sls.strip_prefix(&folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                };
                Some(known.iter().copied().filter(is_inside).collect::<Vec<_>>())
                    .filter(|found| !found.is_empty())
            };
            (1..=folders.len()).rev().find_map(inside).map_or(Reach::Unknown, Reach::Near)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_placed_however_git_prints_it() {
        let known = BTreeSet::from(["apache", "apache.ssl", "apachex", "salt.minion"]);
        let reach = |path| reach(path, &["/srv/salt".into()], &known);
        for path in [
            "apache/init.sls",
            "./apache.sls\r",
            "salt/apache/init.sls",
            "/srv/salt/apache/init.sls",
            "apache\\init.sls",
        ] {
            assert_eq!(reach(path), Reach::Sls("apache".into()), "{path}");
        }
        assert_eq!(reach("salt/minion.sls"), Reach::Sls("salt.minion".into()));
        assert_eq!(reach("apache/files/httpd.conf"), Reach::Near(vec!["apache", "apache.ssl"]));
        assert_eq!(
            (reach("salt/top.sls"), reach("README.md"), reach("")),
            (Reach::Everyone, Reach::Unknown, Reach::Unknown)
        );
    }
}
