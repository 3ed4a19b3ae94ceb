//! Which tables the user has asked for, so that `sync` can tell what to do with one that is new.

use std::collections::BTreeSet;
use std::path::Path;

use redferry_core::{Result, TableName};
use serde::{Deserialize, Serialize};

use super::Terms;
use crate::stored;

const FILE: &str = "choices.json";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Choices {
    /// One for each distinct selection that `migrate` has run with, oldest first.
    pub(crate) runs: Vec<Choice>,
    /// Tables that the source had, and that the user passed over or gave up.
    pub(crate) left_out: BTreeSet<TableName>,
    /// As `--watermark` gave them, oldest first.
    #[serde(default)]
    pub(crate) watermarks: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub(crate) patterns: Patterns,
    pub(crate) wave: Option<String>,
    pub(crate) terms: Terms,
}

/// `--tables` and `--exclude`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Patterns {
    pub(crate) tables: Vec<String>,
    pub(crate) exclude: Vec<String>,
}

impl Choices {
    pub(crate) fn read(state: &Path) -> Result<Self> {
        stored::read_file(&state.join(FILE)).map(Option::unwrap_or_default)
    }

    pub(crate) fn write(&self, state: &Path) -> Result<()> {
        stored::write_file(&state.join(FILE), self)
    }
}
