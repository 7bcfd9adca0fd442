//! Turns the engine's answer to `report` into text. Nothing here reads a clock, a socket or a file.

mod brief;
mod checklist;
mod csv;
mod details;
mod html;
mod json;
mod junit;
mod model;
mod packed;
mod summary;
mod table;
#[cfg(test)]
mod tests;
pub mod text;
mod words;

use serde::Deserialize;
use serde_json::Value;

pub use checklist::{Checklist, Style, checklists};
pub use model::Report;
pub use packed::Packed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Counts by severity, then the failing controls
    Summary,
    Table,
    Json,
    Csv,
    Junit,
    Html,
    /// A STIG Viewer 2 checklist
    Ckl,
    /// A STIG Viewer 3 checklist
    Cklb,
    /// XCCDF 1.2 results
    Xccdf,
}

impl Format {
    /// Of a format that has a document for each object.
    pub fn checklist(self) -> Option<Style> {
        match self {
            Self::Ckl => Some(Style::Ckl),
            Self::Cklb => Some(Style::Cklb),
            Self::Xccdf => Some(Style::Xccdf),
            _ => None,
        }
    }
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
    #[error("that format is not made from the findings alone")]
    Format,
}

pub const USUAL_WIDTH: usize = 80;

pub struct Rendered {
    pub text: String,
    /// Nothing is drifted or unknown, and there is no problem.
    pub clean: bool,
}

pub fn render(answer: &Value, format: Format, by: By) -> Result<Rendered, Error> {
    let report = Report::deserialize(answer)?;
    match format {
        Format::Json => Ok(Rendered { text: json::render(&report, answer)?, clean: report.is_clean() }),
        _ => render_findings(&report, format, by, USUAL_WIDTH),
    }
}

/// Any format but JSON, which repeats the whole answer, and the checklists. The summary keeps to `width` columns.
pub fn render_findings(report: &Report, format: Format, by: By, width: usize) -> Result<Rendered, Error> {
    let text = match format {
        Format::Json | Format::Ckl | Format::Cklb | Format::Xccdf => return Err(Error::Format),
        Format::Summary => brief::render(report, width),
        Format::Table => table::render(report, by),
        Format::Csv => csv::render(report, by)?,
        Format::Junit => junit::render(report, by),
        Format::Html => html::render(report, by),
    };
    Ok(Rendered { text, clean: report.is_clean() })
}
