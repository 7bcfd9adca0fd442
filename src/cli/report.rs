//! `halosphere report`.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value, json};

use super::fleet::Scope;
use super::master::Master;
use super::output;
use crate::drift::Query;
use crate::drift::query::Filter;
use crate::engine::{Request, control};
use crate::report::text::printable;
use crate::report::{
    self, By, Format, Packed, Report, Style, USUAL_WIDTH, checklists, render, render_findings,
};

#[derive(clap::Args)]
#[command(after_help = "A filter takes several values with commas between them.\n\
                        Exit code: 0 clean, 1 drift or unknown in what is shown, 2 error.")]
pub struct Args {
    /// What to write [default: summary at a terminal, and otherwise table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// What to arrange the report by [default: object]
    #[arg(long, value_enum, ignore_case = true)]
    by: Option<By>,
    /// Report on a past moment, such as 2026-03-31, 2026-03-31T12:00:00Z or 30d (ago)
    #[arg(long, value_name = "DATE")]
    as_of: Option<String>,
    /// Report only what has changed since then, such as 2026-03-01 or 7d
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only the objects whose ids match
    #[arg(long, value_name = "GLOB")]
    id: Vec<String>,
    /// Only this status: drifted, unknown, waived, not_checked, compliant or not_applicable
    #[arg(long)]
    status: Vec<String>,
    /// Only this severity, such as high
    #[arg(long)]
    severity: Vec<String>,
    /// Only the states whose control or id matches
    #[arg(long, value_name = "GLOB")]
    control: Vec<String>,
    /// Write a checklist for each host, VM and vCenter into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    fn format(&self) -> Format {
        match self.format {
            Some(format) => format,
            None if self.json => Format::Json,
            None if self.by.is_none() && std::io::stdout().is_terminal() => Format::Summary,
            None => Format::Table,
        }
    }

    fn query(&self) -> Query {
        let list = |items: &[String]| (!items.is_empty()).then(|| json!(items));
        Query {
            as_of: self.as_of.clone().map(Into::into),
            since: self.since.clone().map(Into::into),
            id: list(&self.id),
            status: list(&self.status),
            severity: list(&self.severity),
            control: list(&self.control),
            with_parts: false,
        }
    }

    async fn ask(&self, master: &Master, query: Query) -> anyhow::Result<Value> {
        let answer = self.scope.ask(master, Request::Report(query.clone().into())).await?;
        check(answer.as_object().context("the engine's report is empty")?, &query)?;
        Ok(answer)
    }

    /// As `ask`, in a fraction of the memory where one engine answers.
    async fn findings(&self, master: &Master, query: Query) -> anyhow::Result<Report<'static>> {
        let request = Request::Report(query.clone().into());
        let packed: Packed = match self.scope.is_local(master)? {
            true => control::ask_for(&master.run_dir()?, request).await?,
            false => {
                serde_json::from_value(self.scope.ask(master, request).await?).map_err(report::Error::from)?
            }
        };
        check(&packed.rest, &query)?;
        Ok(packed.report()?)
    }
}

/// That the filters were applied, and that each has matched something.
fn check(answer: &Map<String, Value>, query: &Query) -> anyhow::Result<()> {
    let is_narrowed = query.since.is_some() || Filter::new(query)?.describe() != json!({});
    ensure!(
        !is_narrowed || answer.contains_key("filters"),
        "a running engine is too old for --since and the filters; restart every master after an upgrade"
    );
    if let Some(error) = answer.get("unmatched").and_then(|all| all.as_object()?.values().next()) {
        let problems = answer.get("problems").into_iter().flat_map(crate::input::items);
        bail!("{}", Vec::from_iter([error].into_iter().chain(problems).map(output::plain)).join("\n"));
    }
    Ok(())
}

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let (format, by) = (args.format(), args.by.unwrap_or(By::Object));
    let is_clean = match format.checklist() {
        Some(style) => write_checklists(master, &args, style).await?,
        None => {
            ensure!(
                args.out.is_none(),
                "--out is for --format ckl, cklb and xccdf; redirect any other with >"
            );
            let report = match format {
                Format::Json => render(&args.ask(master, args.query()).await?, format, by)?,
                _ => render_findings(&args.findings(master, args.query()).await?, format, by, width())?,
            };
            output::print(&report.text)?;
            report.clean
        }
    };
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn width() -> usize {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok());
    let of_terminal = || console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    given.filter(|columns| *columns > 0).or_else(of_terminal).unwrap_or(USUAL_WIDTH)
}

/// Returns whether all are clean.
async fn write_checklists(master: &Master, args: &Args, style: Style) -> anyhow::Result<bool> {
    ensure!(args.since.is_none(), "a checklist is about one moment; leave out --since, or use --as-of");
    ensure!(args.by.is_none_or(|by| by == By::Object), "a checklist is about one object; leave out --by");
    let query = args.query();
    let filter = Filter::new(&query)?;
    // A control's result takes all of its states, so the engine narrows only by id.
    let whole = Query { as_of: query.as_of, id: query.id, with_parts: true, ..Query::default() };
    let report = args.findings(master, whole).await?;
    let mut all = checklists(&report, &filter)?.peekable();
    let mut problems = Vec::from_iter(report.problems.iter().map(ToString::to_string));
    if all.peek().is_none() {
        eprintln!("halosphere: no control has that status, so there is no checklist");
    }
    let (mut is_clean, mut has_judged, mut taken) = (true, !args.status.is_empty(), HashSet::new());
    while let Some(checklist) = all.next() {
        match &args.out {
            Some(folder) => {
                let path = folder.join(checklist.file_name(style, &mut taken));
                save(folder, &path, &checklist.render(style))
                    .with_context(|| format!("cannot write {}", path.display()))?;
                output::print(&format!("{}\n", path.display()))?;
            }
            None if all.peek().is_some() => {
                bail!(
                    "there is a checklist for each host, VM and vCenter; pick one with --id, or give --out DIR"
                )
            }
            None => output::print(&checklist.render(style))?,
        }
        is_clean &= checklist.is_clean();
        has_judged |= !checklist.has_judged_nothing();
        problems.extend(checklist.problems);
    }
    if !has_judged && problems.is_empty() {
        problems.push("no control of the STIG was judged; check each state's `control`, and top.sls".into());
    }
    problems.iter().for_each(|problem| eprintln!("Problem: {}", printable(problem)));
    Ok(is_clean && problems.is_empty())
}

/// A reader never finds half a file, and a link in the file's place is replaced, not followed.
fn save(folder: &Path, path: &Path, text: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
