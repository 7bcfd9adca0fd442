//! `halosphere find`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use serde_json::{Value, json};

use super::fleet::Scope;
use super::master::Master;
use super::output::{Format, plain, print};
use crate::engine::Request;
use crate::lowstate::Question;
pub use crate::lowstate::Source;

const MAX_PATH_LIST: u64 = 8 << 20;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("question").required(true).args(["query", "state", "files"])))]
#[command(after_help = "Exits 0 with matches, 1 with none or when --strict cannot vouch, 2 on error.")]
pub struct Args {
    /// A compound target, which may also use SLS@, ID@, STATE@, NAME@, DRIFT@ and SETTING@
    query: Vec<String>,
    /// Match an SLS or a state ID
    #[arg(short = 'T', long, value_name = "GLOB")]
    state: Option<String>,
    /// Match the minions that these files reach: one path a line, or - for standard input
    #[arg(long, value_name = "FILE")]
    files: Option<PathBuf>,
    /// The folder in those paths that is the root of the state tree
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["query", "state"])]
    root: Option<String>,
    /// The folder in those paths that is the root of the pillar tree
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["query", "state"])]
    pillar_root: Option<String>,
    /// Which states count
    #[arg(long, value_enum, default_value_t)]
    source: Source,
    /// Print the ids with commas between them, for `salt -L`
    #[arg(long, conflicts_with = "json")]
    list: bool,
    /// Fail, and print no ids, if the answer may be incomplete
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    format: Format,
}

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let question = Question {
        query: (!args.query.is_empty()).then(|| args.query.join(" ")),
        sls_or_id: args.state,
        files: args.files.as_deref().map(read).transpose()?.as_deref().map(paths),
        root: args.root,
        pillar_root: args.pillar_root,
        source: Some(args.source),
        partial: false,
    };
    let answer = args.scope.ask(master, Request::Find(question)).await?;
    let (ids, doubts) = (items(&answer["ids"]), doubts(&answer));
    let refused = args.strict && !doubts.is_empty();
    for line in items(&answer["notes"]).iter().map(plain).chain(doubts) {
        eprintln!("halosphere: {line}");
    }
    if refused {
        eprintln!("halosphere: --strict: the answer may be incomplete; see `halosphere index --minions`");
    } else if ids.is_empty() {
        eprintln!("halosphere: no minion matches");
    }
    // A shell ignores the exit code in `salt -L "$(...)"`, so a refused answer must also be an empty one.
    let shown = if refused { &[][..] } else { ids };
    if args.list {
        print(&comma_list(shown)?)?;
    } else {
        args.format.print(&answer, |_| shown.iter().map(|id| plain(id) + "\n").collect())?;
    }
    Ok(ExitCode::from(u8::from(shown.is_empty())))
}

/// The items of a list that the engine may leave out.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Why the answer may be incomplete: a line for each reason, with all that it applies to.
fn doubts(answer: &Value) -> Vec<String> {
    let mut by_reason: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (id, reason) in answer["unvouched"].as_object().into_iter().flatten() {
        by_reason.entry(plain(reason)).or_default().push(plain(&json!(id)));
    }
    let minions =
        by_reason.iter().map(|(reason, ids)| format!("cannot vouch for {}: {reason}", ids.join(", ")));
    let files =
        items(&answer["unplaced"]).iter().map(|path| format!("cannot tell whom {} reaches", plain(path)));
    minions.chain(files).collect()
}

/// Salt splits a list at commas and drops spaces, so an id with either would come out as another minion's.
fn comma_list(ids: &[Value]) -> anyhow::Result<String> {
    let ids: Vec<&str> = ids.iter().filter_map(Value::as_str).collect();
    if let Some(id) =
        ids.iter().find(|id| id.contains(|c: char| c == ',' || c.is_whitespace() || c.is_control()))
    {
        anyhow::bail!(
            "`salt -L` cannot take the id {id:?}; leave it out of the query, or use the lowstate runner"
        );
    }
    Ok(if ids.is_empty() { String::new() } else { ids.join(",") + "\n" })
}

fn read(list: &Path) -> anyhow::Result<String> {
    let failed = || format!("cannot read the list of paths from {}", list.display());
    let source: Box<dyn Read> = match list.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(list).with_context(failed)?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_PATH_LIST + 1).read_to_end(&mut bytes).with_context(failed)?;
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_PATH_LIST,
        "the list of paths is over {} MiB",
        MAX_PATH_LIST >> 20
    );
    String::from_utf8(bytes).ok().context("the list of paths is not UTF-8 text")
}

/// The paths in what `git diff --name-only` prints, with or without `-z`.
fn paths(list: &str) -> Vec<String> {
    let lines = list.trim_start_matches('\u{feff}').split(['\n', '\0']).map(str::trim);
    lines.filter(|line| !line.is_empty()).map(unquote).collect()
}

/// Git puts a path with unusual characters in quotes, with C's escapes and octal bytes.
fn unquote(line: &str) -> String {
    let Some(inner) = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return line.into();
    };
    let (mut rest, mut bytes) = (inner.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                (((a & 7) << 6) | ((b & 7) << 3) | (c & 7), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn paths_are_the_same_however_the_list_was_saved() {
        for list in
            ["a.sls\nb c.sls\n", "\u{feff}a.sls\r\n\r\nb c.sls", "a.sls\0b c.sls\0", "\"a.sls\"\nb c.sls "]
        {
            assert_eq!(paths(list), ["a.sls", "b c.sls"]);
        }
    }

    #[test]
    fn an_id_that_salt_would_read_as_another_is_refused() {
        assert_eq!(comma_list(&[json!("a"), json!("b")]).unwrap(), "a,b\n");
        for id in ["web 1", "web,db"] {
            assert!(comma_list(&[json!("a"), json!(id)]).unwrap_err().to_string().contains(id));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_path_survives_the_quoting_of_git(path in "[a-z0-7/ \"\\\\é日]{1,20}") {
            let escape = |byte: u8| match byte {
                b'"' | b'\\' => format!("\\{}", byte as char),
                0x80.. => format!("\\{byte:03o}"),
                _ => (byte as char).into(),
            };
            let quoted = format!("\"{}\"\n", path.bytes().map(escape).collect::<String>());
            prop_assert_eq!(paths(&quoted), [path]);
        }
    }
}
