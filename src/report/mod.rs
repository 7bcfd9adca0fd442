//! Turns the engine's answer to `report` into text. Nothing here reads a clock, a socket or a file.

mod csv;
mod html;
mod json;
mod junit;
mod model;
mod summary;
mod table;
#[cfg(test)]
mod tests;
pub mod text;

use serde::Deserialize;
use serde_json::Value;

use model::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Junit,
    Html,
}

/// What a report is arranged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Object,
    Cluster,
    Control,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the engine's report; restart the master after an upgrade")]
    Read(#[from] serde_json::Error),
    #[error("cannot write the report as CSV")]
    Csv(#[from] ::csv::Error),
}

pub struct Rendered {
    pub text: String,
    /// Nothing is drifted or unknown, and there is no problem.
    pub clean: bool,
}

pub fn render(answer: &Value, format: Format, by: By) -> Result<Rendered, Error> {
    let report = Report::deserialize(answer)?;
    let text = match format {
        Format::Table => table::render(&report, by),
        Format::Json => json::render(&report, answer)?,
        Format::Csv => csv::render(&report, by)?,
        Format::Junit => junit::render(&report, by),
        Format::Html => html::render(&report, by),
    };
    Ok(Rendered { text, clean: report.is_clean() })
}
