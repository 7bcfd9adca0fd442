//! The report as one page that needs no network.
//!
//! Names and values reach the page only as JSON, which its script shows as text nodes. Its content security
//! policy lets that one script run and nothing be fetched.

mod data;

use base64::Engine;

use super::model::Report;
use super::{By, summary};

const SCRIPT: &str = concat!(
    include_str!("shared.js"),
    include_str!("overview.js"),
    include_str!("controls.js"),
    include_str!("registers.js"),
    include_str!("findings.js"),
    include_str!("filters.js"),
);

pub fn render(report: &Report, by: By) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, SCRIPT.as_bytes());
    format!(
        include_str!("page.html"),
        digest = base64::engine::general_purpose::STANDARD.encode(digest),
        style = concat!(include_str!("page.css"), include_str!("print.css")),
        objects = summary::estate(report).objects.words(),
        // With no `<` in it, the data cannot end its element or open a comment.
        data = data::pack(report, by).to_string().replace('<', "\\u003c"),
        script = SCRIPT,
    )
}
