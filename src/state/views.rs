//! Which views this migration has put into its target, so that it drops none of another source's.

use std::collections::BTreeSet;
use std::path::Path;

use redferry_core::{Result, TableName};
use serde::{Deserialize, Serialize};

use crate::stored;

const FILE: &str = "views.json";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ViewRecord {
    /// The last `migrate` left views out, and so `sync` does.
    pub(crate) is_off: bool,
    /// Each view's target, as it prints, and its name there.
    pub(crate) views: BTreeSet<(String, TableName)>,
}

impl ViewRecord {
    pub(crate) fn read(state: &Path) -> Result<Self> {
        stored::read_file(&state.join(FILE)).map(Option::unwrap_or_default)
    }

    pub(crate) fn change(state: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        stored::change_file(&state.join(FILE), change)
    }
}
