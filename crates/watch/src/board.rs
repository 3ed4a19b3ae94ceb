//! What the page shows. Times are seconds since 1970.

use std::collections::{BTreeMap, VecDeque};

use redferry_core::{Error, ShardStatus, TableStatus};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Board {
    /// Of the newest statement. It is empty before the first.
    pub verb: String,
    pub source: String,
    pub target: String,
    pub started_at: f64,
    pub written_at: f64,
    pub ending: Option<Ending>,
    /// Those of earlier statements too.
    pub tables: Vec<Table>,
    /// From 0 to 1, by the tables' sizes.
    pub progress: f64,
    pub seconds_left: Option<f64>,
    /// By this statement, with the attempts that failed.
    pub rows_read: u64,
    pub samples: Vec<Sample>,
    /// Added up over all shards and tables.
    pub seconds_in: BTreeMap<Step, f64>,
    pub bottleneck: Option<Step>,
    /// The newest, each with its time.
    pub notices: VecDeque<(f64, String)>,
    pub differing_rows: u64,
    /// The first of them.
    pub differences: Vec<Difference>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    pub ok: bool,
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Table {
    pub name: String,
    pub size: u64,
    pub wave: Option<String>,
    pub phase: Phase,
    /// Whether the newest statement has chosen it.
    pub is_chosen: bool,
    pub rows: u64,
    pub expected_rows: u64,
    /// A letter for each, from [`Table::letter`].
    pub shards: String,
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Waiting,
    Reading,
    Loading,
    Checking,
    /// For its wave, or for readers' locks.
    Ready,
    Verified,
    SourceChanged,
    Different,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Throttle,
    Source,
    Writing,
    ReadBack,
    Load,
    Check,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sample {
    pub at: f64,
    pub rows_per_second: f64,
    pub reading: f64,
    pub allowed: f64,
}

/// A row that one side has and another lacks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Difference {
    pub table: String,
    pub present_in: String,
    pub missing_from: String,
    pub times: u64,
    pub changed_columns: Vec<String>,
    /// Each after its column's name. Only a watcher with the token gets them.
    pub values: Vec<(String, Option<String>)>,
}

impl Table {
    pub fn letter(status: ShardStatus) -> char {
        match status {
            ShardStatus::Pending => 'p',
            ShardStatus::Running => 'r',
            ShardStatus::Done => 'd',
            ShardStatus::Failed => 'f',
        }
    }

    pub(crate) fn share_read(&self) -> f64 {
        if self.phase >= Phase::Ready { 1.0 } else { (self.rows as f64 / self.expected_rows.max(1) as f64).min(1.0) }
    }
}

impl Phase {
    pub(crate) const ALL: [Self; 9] = {
        use Phase::*;
        [Waiting, Reading, Loading, Checking, Ready, Verified, SourceChanged, Different, Failed]
    };
}

impl From<TableStatus> for Phase {
    fn from(status: TableStatus) -> Self {
        match status {
            TableStatus::Verified => Self::Verified,
            TableStatus::Different => Self::Different,
            TableStatus::SourceChanged => Self::SourceChanged,
            TableStatus::Failed => Self::Failed,
            _ => Self::Waiting,
        }
    }
}
