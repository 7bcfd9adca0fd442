//! Finds the engine from Salt's configuration folder, without the second that starting Python takes.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::engine::{Request, control};

/// The master that a command is about.
pub struct Master {
    pub config_dir: PathBuf,
}

#[derive(Default)]
struct Options {
    root_dir: Option<PathBuf>,
    sock_dir: Option<PathBuf>,
    default_include: Option<String>,
    include: Vec<String>,
    order_masters: Option<bool>,
}

impl Master {
    pub async fn ask(&self, request: Request) -> anyhow::Result<Value> {
        control::ask(&self.run_dir()?, request).await
    }

    /// Whether syndics connect to it.
    pub fn is_top(&self) -> anyhow::Result<bool> {
        Ok(self.options()?.order_masters == Some(true))
    }

    fn options(&self) -> anyhow::Result<Options> {
        // With a mistyped folder the defaults would apply, and another master's engine could answer.
        anyhow::ensure!(
            self.config_dir.is_dir(),
            "{} is no folder; name the master's with -c",
            self.config_dir.display()
        );
        let main = self.config_dir.join("master");
        let mut options = if main.exists() { read(&main)? } else { Options::default() };
        let first = options.default_include.take().unwrap_or_else(|| "master.d/*.conf".into());
        for pattern in [first].into_iter().chain(std::mem::take(&mut options.include)) {
            let folder = PathBuf::from(glob::Pattern::escape(&self.config_dir.to_string_lossy()));
            for file in glob::glob(&folder.join(pattern).to_string_lossy())? {
                let later = read(&file?)?;
                options.root_dir = later.root_dir.or(options.root_dir);
                options.sock_dir = later.sock_dir.or(options.sock_dir);
                options.order_masters = later.order_masters.or(options.order_masters);
            }
        }
        Ok(options)
    }

    pub fn run_dir(&self) -> anyhow::Result<PathBuf> {
        let options = self.options()?;
        let root = options.root_dir.unwrap_or_else(|| "/".into());
        let sockets = options.sock_dir.unwrap_or_else(|| "/var/run/salt/master".into());
        let sockets = if sockets.starts_with(&root) {
            sockets
        } else {
            root.join(sockets.strip_prefix("/").unwrap_or(&sockets))
        };
        Ok(sockets.join("halosphere"))
    }
}

fn read(path: &Path) -> anyhow::Result<Options> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read {}; run this as the master's user", path.display()))?;
    let options: Option<Options> =
        serde_yaml_ng::from_str(&text).with_context(|| format!("{} is not valid YAML", path.display()))?;
    Ok(options.unwrap_or_default())
}

/// By hand, so that other keys are skipped unread, whatever their types and tags.
impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> serde::de::Visitor<'de> for Visitor {
            type Value = Options;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("a map of options")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Options, A::Error> {
                let mut options = Options::default();
                while let Some(key) = map.next_key::<String>()? {
                    match key.as_str() {
                        "root_dir" => options.root_dir = map.next_value()?,
                        "sock_dir" => options.sock_dir = map.next_value()?,
                        "default_include" => options.default_include = map.next_value()?,
                        "order_masters" => {
                            options.order_masters = crate::input::flag(&map.next_value()?).ok()
                        }
                        "include" => {
                            options.include = crate::input::list(&map.next_value()?).unwrap_or_default()
                        }
                        _ => drop(map.next_value::<IgnoredAny>()?),
                    }
                }
                Ok(options)
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_files_win_and_root_dir_is_put_in_front() {
        let folder = tempfile::tempdir().unwrap();
        let master = Master { config_dir: folder.path().into() };
        assert!(Master { config_dir: folder.path().join("typo") }.run_dir().is_err());
        std::fs::create_dir(folder.path().join("master.d")).unwrap();
        std::fs::write(folder.path().join("master"), "# only comments\n").unwrap();
        assert_eq!(master.run_dir().unwrap(), Path::new("/var/run/salt/master/halosphere"));
        std::fs::write(
            folder.path().join("master.d/a.conf"),
            "root_dir: /srv\r\nsock_dir: /a\r\n7: {1: !!binary aGk=}\r\n",
        )
        .unwrap();
        std::fs::write(folder.path().join("master.d/b.conf"), "\u{feff}sock_dir: \"/b\"\n").unwrap();
        assert_eq!(master.run_dir().unwrap(), Path::new("/srv/b/halosphere"));
    }
}
