//! The record of the dual run, and the gate that it opens.

use std::path::Path;

use redferry_core::Result;
use serde::{Deserialize, Serialize};

use crate::ops::compare::{Comparison, Pair};
use crate::stored;

const FILE: &str = "cutover.json";
const CLEAN_ROUNDS: u32 = 3;

/// One round of the dual run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Round {
    /// In UTC, as RFC 3339 writes it.
    pub started_at: String,
    pub seconds: f64,
    pub rows_exported: u64,
    /// Every table was synced and verified, and every pair of queries agreed.
    pub is_clean: bool,
    /// Some table was no longer as it had been synced when it was verified.
    pub source_moved: bool,
    pub is_final: bool,
    pub waves: Vec<WaveResult>,
    pub comparisons: Vec<Comparison>,
    /// A hash of the target, the tables' queries and the pairs. Rounds count only towards the same.
    pub(super) subject: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaveResult {
    /// The tables of no wave have none.
    pub name: Option<String>,
    pub tables: usize,
    /// Why it failed, a line each.
    pub faults: Vec<String>,
    /// How many tables went back to where they were before the round.
    pub rolled_back: usize,
}

/// Where the cut-over stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gate {
    /// Oldest first.
    pub rounds: Vec<Round>,
    pub clean_in_a_row: u32,
    pub needed: u32,
    pub is_open: bool,
    /// How long writes must stop for the final round: the time of the slowest of those clean rounds.
    pub predicted_seconds: Option<f64>,
    /// The newest round was final and clean, and the source did not move during it.
    pub is_complete: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) needed: Option<u32>,
    pub(super) pairs: Vec<Pair>,
    pub(super) rounds: Vec<Round>,
}

/// The gate as the newest round left it, if there has been one.
pub(in crate::ops) fn newest_gate(state: &Path) -> Result<Option<Gate>> {
    Record::read(state).map(|record| record.rounds.last().map(|newest| record.gate(&newest.subject)))
}

impl Record {
    pub(super) fn read(state: &Path) -> Result<Self> {
        stored::read_file(&state.join(FILE)).map(Option::unwrap_or_default)
    }

    pub(super) fn write(&self, state: &Path) -> Result<()> {
        stored::write_file(&state.join(FILE), self)
    }

    pub(super) fn gate(&self, subject: &str) -> Gate {
        let clean: Vec<_> = self.rounds.iter().rev().take_while(|it| it.is_clean && it.subject == subject).collect();
        let (needed, clean_in_a_row) = (self.needed.unwrap_or(CLEAN_ROUNDS), clean.len() as u32);
        Gate {
            rounds: self.rounds.clone(),
            clean_in_a_row,
            needed,
            is_open: clean_in_a_row >= needed,
            predicted_seconds: clean.iter().take(needed.max(1) as usize).map(|round| round.seconds).reduce(f64::max),
            is_complete: clean.first().is_some_and(|newest| newest.is_final && !newest.source_moved),
        }
    }
}
