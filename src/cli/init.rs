//! `halosphere init`: writes out files that ship inside the program.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use serde::Serialize;
use serde_json::{Value, json};

use super::output::{Format, plain};
use crate::input::items;

/// Each file's path under the folder, and its text.
type Files = &'static [(&'static str, &'static str)];

/// The named files of a folder of the project.
macro_rules! shipped {
    ($folder:literal: $($path:literal),+) => {
        &[$(($path, include_str!(concat!("../../", $folder, "/", $path)))),+]
    };
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Bundle {
    /// The vSphere 8 STIG, as DIR/states and DIR/pillar
    Stig,
    /// Audits of snapshots, media, certificates, licences, paths and free space, as DIR/states and DIR/pillar
    Health,
    /// The reactor rules
    Reactors,
}

impl Bundle {
    fn files(self) -> Files {
        match self {
            Bundle::Stig => shipped!("examples/baselines":
                "pillar/attestations.sls",
                "pillar/baseline.sls",
                "pillar/top.sls",
                "states/baseline/appliance.sls",
                "states/baseline/attested.sls",
                "states/baseline/datacenter.sls",
                "states/baseline/host/accounts.sls",
                "states/baseline/host/init.sls",
                "states/baseline/host/lockdown.sls",
                "states/baseline/host/logging.sls",
                "states/baseline/host/network.sls",
                "states/baseline/host/platform.sls",
                "states/baseline/host/services.sls",
                "states/baseline/host/ssh.sls",
                "states/baseline/site.jinja",
                "states/baseline/switches.sls",
                "states/baseline/vcenter.sls",
                "states/baseline/vm.sls",
                "states/top.sls"
            ),
            Bundle::Health => shipped!("examples/health":
                "pillar/health.sls",
                "pillar/top.sls",
                "states/health/expiry.sls",
                "states/health/host.sls",
                "states/health/vcenter.sls",
                "states/health/vm.sls",
                "states/top.sls"
            ),
            Bundle::Reactors => {
                shipped!("reactors": "inconsistent.sls", "new-host.sls", "remediate.sls", "webhook.sls")
            }
        }
    }

    fn next_step(self) -> &'static str {
        match self {
            Bundle::Stig => {
                "Replace each CHANGE_ME in pillar/baseline.sls. Then put states in the master's file_roots and pillar \
                 in its pillar_roots; if it has top files already, add the lines of these to them. \
                 VMs are judged once the engine's `kinds` has vm."
            }
            Bundle::Health => {
                "The limits are in pillar/health.sls. Put states in the master's file_roots and pillar in its \
                 pillar_roots; if it has top files already, add the lines of these to them. \
                 VMs are judged once the engine's `kinds` has vm."
            }
            Bundle::Reactors => {
                "List the rules that you want under `reactor` in the master's config. Each names its tags."
            }
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Exits 0, 1 if it kept a file that differs from the shipped one, and 2 on error.")]
pub struct Args {
    /// What to write
    #[arg(value_enum, ignore_case = true)]
    bundle: Bundle,
    /// The folder to write to, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Replace files that differ from the shipped ones
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Outcome {
    written: Vec<String>,
    unchanged: Vec<String>,
    /// They differ from the shipped ones.
    kept: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let outcome = write(args.bundle.files(), &args.folder, args.force)?;
    args.format.print(&json!(outcome), |outcome| describe(outcome) + args.bundle.next_step() + "\n")?;
    Ok(ExitCode::from(u8::from(!outcome.kept.is_empty())))
}

fn describe(outcome: &Value) -> String {
    let lines = |key, before, after| {
        items(&outcome[key])
            .iter()
            .map(|path| format!("{before} {}{after}\n", plain(path)))
            .collect::<String>()
    };
    lines("written", "Wrote", "")
        + &lines("unchanged", "Up to date:", "")
        + &lines("kept", "Kept", ", which differs from the shipped file; --force replaces it")
}

fn write(files: Files, folder: &Path, force: bool) -> anyhow::Result<Outcome> {
    let mut outcome = Outcome::default();
    for (name, text) in files {
        let path = folder.join(name);
        // A link that leads nowhere is the user's too.
        let exists = path.symlink_metadata().is_ok();
        let list = if std::fs::read(&path).is_ok_and(|there| there == text.as_bytes()) {
            &mut outcome.unchanged
        } else if exists && !force {
            &mut outcome.kept
        } else {
            replace(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
            &mut outcome.written
        };
        list.push(path.display().to_string());
    }
    Ok(outcome)
}

/// Whole or not at all, since a running master may read the file at any moment.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let draft = path.with_extension(format!("draft-{}", std::process::id()));
    std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, path)).inspect_err(|_| {
        let _ = std::fs::remove_file(&draft);
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_file_of_each_folder_ships() {
        for (bundle, folder) in [
            (Bundle::Stig, "examples/baselines"),
            (Bundle::Health, "examples/health"),
            (Bundle::Reactors, "reactors"),
        ] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
            let all = glob::glob(&format!("{}/**/*", glob::Pattern::escape(folder.to_str().unwrap())));
            let there: BTreeSet<_> = all.unwrap().map(Result::unwrap).filter(|path| path.is_file()).collect();
            assert_eq!(there, bundle.files().iter().map(|(name, _)| folder.join(name)).collect());
        }
    }

    #[test]
    fn an_edited_file_is_replaced_only_by_force() {
        const FILES: Files = &[("a.sls", "a"), ("deep/b.sls", "b")];
        let folder = tempfile::tempdir().unwrap();
        let (folder, counts) =
            (folder.path(), |it: Outcome| [it.written.len(), it.unchanged.len(), it.kept.len()]);
        assert_eq!(counts(write(FILES, folder, false).unwrap()), [2, 0, 0]);
        std::fs::write(folder.join("a.sls"), "mine").unwrap();
        assert_eq!(counts(write(FILES, folder, false).unwrap()), [0, 1, 1]);
        assert_eq!(std::fs::read_to_string(folder.join("a.sls")).unwrap(), "mine");
        assert_eq!(counts(write(FILES, folder, true).unwrap()), [1, 1, 0]);
        assert_eq!(std::fs::read_to_string(folder.join("a.sls")).unwrap(), "a");
    }
}
