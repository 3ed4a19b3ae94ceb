//! What a report says. Times are in UTC, as RFC 3339 writes them.

use redferry_core::{ChangeCount, Error, Method, TableStatus};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize)]
pub struct Document {
    pub format: u32,
    /// Whether there are tables, all are verified, every pair of queries agrees, and no run is unfinished.
    pub ok: bool,
    pub written_at: String,
    pub version: String,
    pub source: String,
    pub stage: String,
    pub target: String,
    /// What a read of the source saw, in words.
    pub consistency: Option<String>,
    pub warnings: Vec<String>,
    pub is_unfinished: bool,
    pub tables: Vec<Table>,
    /// How many migrated tables were not chosen for this report.
    pub left_out: usize,
    /// The source's tables that no round has taken.
    pub not_migrated: Vec<String>,
    /// The newest result of each pair of queries.
    pub comparisons: Vec<Comparison>,
    /// As the newest `convert` left them.
    pub objects: Vec<Object>,
    /// As the newest rounds left them in the target.
    pub views: Vec<Object>,
    /// Where the cut-over stands, in words.
    pub cutover: Option<String>,
    /// Oldest first.
    pub timeline: Vec<Statement>,
    pub plans: Vec<Plan>,
    /// Only if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differing_rows: Option<Vec<Row>>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Table {
    pub source: String,
    pub target: String,
    pub wave: Option<String>,
    pub round: Option<u32>,
    pub shards: usize,
    #[serde(flatten)]
    pub evidence: Evidence,
    /// When `verify` read all sides again. Without it, the figures are those that the table was published with.
    pub verified_again_at: Option<String>,
    pub quarantined_rows: u64,
    pub changes: Vec<ChangeCount>,
    /// What archives and remaps have made of the rows, which the figures do not show.
    pub later_changes: Vec<String>,
    pub warnings: Vec<String>,
}

/// What one check of a generation found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub status: TableStatus,
    pub generation: Option<String>,
    pub rows: Figures<u64>,
    pub checksum: Figures<String>,
    pub stage_checksum_utf16: Option<String>,
    pub method: Option<Method>,
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Figures<T> {
    pub source: Option<T>,
    pub stage: Option<T>,
    pub target: Option<T>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    pub kind: String,
    pub status: String,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub name: String,
    pub agrees: bool,
    pub result: String,
}

/// One line of the timeline.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Statement {
    pub started_at: String,
    /// There are none for one that still runs, or was killed.
    pub seconds: Option<f64>,
    pub verb: String,
    /// Those that choose or shape the data, as flags.
    pub settings: String,
    pub version: String,
    /// The id of the plan that it was part of.
    pub plan: Option<String>,
    pub tables: usize,
    pub verified: usize,
    pub ok: bool,
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub id: String,
    pub name: Option<String>,
    /// Without comments, logins and the values of parameters.
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub table: String,
    pub present_in: String,
    pub missing_from: String,
    pub times: u64,
    pub values: Vec<(String, Option<String>)>,
}

impl<T> Figures<T> {
    pub(crate) fn each(&self) -> [Option<&T>; 3] {
        [&self.source, &self.stage, &self.target].map(Option::as_ref)
    }
}

impl Document {
    pub fn verdict(&self) -> String {
        let count = |holds: fn(&Table) -> bool| self.tables.iter().filter(|table| holds(table)).count();
        let (verified, all) = (count(|table| table.evidence.status == TableStatus::Verified), self.tables.len());
        let start = if self.ok { "Verified" } else { "Not ready for sign-off" };
        let mut verdict = format!("{start}: {verified} of {all} tables are equal in source, stage and target.");
        if self.is_unfinished {
            verdict += " The last run is unfinished.";
        }
        for (what, count) in [
            ("Pairs of queries that disagree", self.comparisons.iter().filter(|it| !it.agrees).count()),
            ("Tables of the source that were not migrated", self.not_migrated.len()),
            ("Migrated tables that this report leaves out", self.left_out),
            ("Tables with altered or quarantined values", count(|table| !table.changes.is_empty())),
            ("Tables whose source is the result of a query", count(|it| it.evidence.method == Some(Method::Query))),
            ("Tables that were archived or remapped after their load", count(|table| !table.later_changes.is_empty())),
        ] {
            verdict.extend((count > 0).then(|| format!(" {what}: {count}.")));
        }
        verdict
    }
}
