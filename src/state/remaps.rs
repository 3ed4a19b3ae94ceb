//! The rules of the migrated tables' remaps. Every later round applies them, before readers see its rows.

use std::path::Path;

use redferry_core::remap::{Lookup, Rules};
use redferry_core::{Result, TableName};
use serde::{Deserialize, Serialize};

use crate::stored;

const FILE: &str = "remaps.json";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Remaps {
    /// Oldest first.
    pub(crate) all: Vec<Remapped>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Remapped {
    pub(crate) target: TableName,
    pub(crate) rules: Rules,
    pub(crate) is_swapped: bool,
    /// Whether its swap may take the id from rows that have no new one.
    pub(crate) may_leave_nulls: bool,
    /// The first round whose rows have had the remap. A rollback goes no further.
    pub(crate) since: u32,
}

impl Remaps {
    pub(crate) fn read(state: &Path) -> Result<Self> {
        stored::read_file(&state.join(FILE)).map(Option::unwrap_or_default)
    }

    pub(crate) fn change(state: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        stored::change_file(&state.join(FILE), change)
    }

    pub(crate) fn of(&self, target: &TableName) -> Vec<&Remapped> {
        self.all.iter().filter(|remap| remap.target == *target).collect()
    }

    /// Those that have this table of the target as a mapping table.
    pub(crate) fn looking_up<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a Remapped> {
        let is_named = |lookup: &Lookup| lookup.table == ["target", &table.schema, &table.name];
        self.all.iter().filter(move |remap| remap.rules.lookups().any(is_named))
    }

    /// Takes the place of the rules for the same id, and keeps what has become of those.
    pub(crate) fn put(&mut self, remap: Remapped) {
        match self.all.iter_mut().find(|own| own.target == remap.target && own.rules.from == remap.rules.from) {
            Some(own) => (own.rules, own.is_swapped) = (remap.rules, own.is_swapped || remap.is_swapped),
            None => self.all.push(remap),
        }
    }
}
