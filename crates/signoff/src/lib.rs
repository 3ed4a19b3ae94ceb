//! The sign-off report: one [`Document`], written as HTML, Markdown, JSON or CSV. It does no I/O.

mod document;
mod html;
mod sections;
mod text;

use std::path::Path;

pub use document::{Comparison, Document, Evidence, Figures, Object, Plan, Row, Statement, Table};
use redferry_core::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub enum Format {
    Html,
    Markdown,
    Json,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "html" | "htm" => Self::Html,
            "md" | "markdown" => Self::Markdown,
            "json" => Self::Json,
            "csv" => Self::Csv,
            _ => {
                return Err(Error::usage(format!("the name {} does not tell the report's format", path.display()))
                    .with_hint("End it in .html, .md, .json or .csv"));
            }
        })
    }

    pub fn write(self, document: &Document) -> Result<Vec<u8>> {
        match self {
            Self::Html => Ok(html::page(document).into()),
            Self::Markdown => Ok(text::markdown(document).into()),
            Self::Json => serde_json::to_vec_pretty(document).map_err(Error::internal),
            Self::Csv => text::csv(document).map_err(Error::internal),
        }
    }
}
