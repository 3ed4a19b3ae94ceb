//! What a statement found, table by table. The command line prints it as a summary or as JSON.

use redferry_archive::ArchiveReport;
use redferry_core::{
    Adjustment, ChangeCount, Changes, Checksum, Error, ErrorKind, FileSums, Mapping, Method, Receipt, SourceSum,
    TableName, TableStatus,
};
use redferry_signoff::{Evidence, Figures};
use redferry_tsql::output::Conversion;
use serde::Serialize;

use super::{Assessment, Comparison, Delta, Gate, RemapReport, ViewReport, ViewStatus};

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether the statement ran to its end, and every table is as it should be.
    pub ok: bool,
    /// Without its password.
    pub source: String,
    pub stage: String,
    pub target: String,
    /// What a read of the source saw, in words.
    pub consistency: Option<String>,
    /// Sorted by source name.
    pub tables: Vec<TableReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<ViewReport>,
    pub warnings: Vec<String>,
    /// Why the statement ended early.
    pub error: Option<Error>,
    /// How fast a live run may read, and why.
    pub pace: Option<String>,
    /// A query to try next.
    pub suggestion: Option<String>,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutover: Option<Gate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<ArchiveReport>,
    /// Of `convert`, whose `target` is its folder.
    #[serde(flatten)]
    pub conversion: Option<Conversion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assessment: Option<Assessment>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct TableReport {
    pub source: String,
    pub target: String,
    pub status: TableStatus,
    pub generation: Option<String>,
    /// The round that published the table.
    pub round: Option<u32>,
    pub shards: ShardCounts,
    /// The source's count includes quarantined rows.
    pub rows: Legs<u64>,
    /// The source's sum is that of the rows meant to arrive, after any policy.
    pub checksum: Legs<String>,
    /// The stage's sum over UTF-16, which is the one to compare with the source's where `method` is `bridged`.
    pub stage_checksum_utf16: Option<String>,
    /// The weakest way in which the source's leg of any shard was computed.
    pub method: Option<Method>,
    /// The distribution and the sort key, as Redshift's SQL has them. Only of `migrate` and `sync`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub design: Option<String>,
    pub quarantined_rows: u64,
    pub changes: Vec<ChangeCount>,
    pub warnings: Vec<String>,
    pub error: Option<Error>,
    /// Only in a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<TablePlan>,
    /// Only of `sync`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync: Option<Delta>,
    /// The remaps that the statement ran on it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remaps: Vec<RemapReport>,
}

/// One figure for each side. A side that was not read has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Legs<T> {
    pub source: Option<T>,
    pub stage: Option<T>,
    pub target: Option<T>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ShardCounts {
    pub total: usize,
    /// Staged by this statement.
    pub exported: usize,
    /// Found staged.
    pub reused: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TablePlan {
    pub estimated_rows: u64,
    /// Redshift's CREATE TABLE with the reasons for its design, and its COMMENT statements.
    pub ddl: String,
    /// What the source would be sent for the first shard.
    pub source_sql: Vec<String>,
    /// What Redshift would be sent.
    pub target_sql: Vec<String>,
}

/// A row that one side has more often than another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DifferingRow {
    pub table: String,
    /// `source`, `stage` or `target`.
    pub present_in: &'static str,
    pub missing_from: &'static str,
    pub times: u64,
    pub columns: Vec<String>,
    /// As text, whole.
    pub values: Vec<Option<String>>,
    /// `missing`, `extra` or `changed`. A changed row comes once for each side.
    pub difference: &'static str,
    /// The leg on which the row first differs: `source to stage` or `stage to target`.
    pub leg: &'static str,
    /// The columns that name the row. There are none if the table has no key.
    pub key: Vec<String>,
    pub changed_columns: Vec<String>,
}

impl Report {
    pub(super) fn conclude(&mut self, mut tables: Vec<TableReport>) {
        tables.sort_by(|left, right| left.source.cmp(&right.source));
        let is_fine = |table: &TableReport| matches!(table.status, TableStatus::Verified | TableStatus::Planned);
        self.ok = self.error.is_none() && tables.iter().all(is_fine);
        self.tables = tables;
    }

    /// The report as one error, unless it is `ok`. Differences have the kind `Mismatch`.
    pub fn failure(&self) -> Option<Error> {
        let (kind, what) = match &self.error {
            _ if self.ok => return None,
            Some(error) if error.kind() == ErrorKind::Interrupted => (ErrorKind::Interrupted, "was interrupted"),
            None if self.has_differences() => (ErrorKind::Mismatch, "found differences"),
            _ => (ErrorKind::Usage, "failed"),
        };
        Some(Error::new(kind, format!("the statement {what}")))
    }

    /// Whether the sides of any table differ, or its source has changed, or a pair of queries or a view disagrees.
    pub fn has_differences(&self) -> bool {
        self.tables.iter().any(|table| matches!(table.status, TableStatus::Different | TableStatus::SourceChanged))
            || self.comparisons.iter().any(Comparison::differs)
            || self.views.iter().any(|view| view.status == ViewStatus::Missing)
    }
}

impl TableReport {
    pub(super) fn new(source: &TableName, target: &TableName) -> Self {
        Self { source: source.to_string(), target: target.to_string(), ..Self::default() }
    }

    pub(super) fn evidence(&self) -> Evidence {
        fn figures<T: Clone>(legs: &Legs<T>) -> Figures<T> {
            let Legs { source, stage, target } = legs.clone();
            Figures { source, stage, target }
        }
        Evidence {
            status: self.status,
            generation: self.generation.clone(),
            rows: figures(&self.rows),
            checksum: figures(&self.checksum),
            stage_checksum_utf16: self.stage_checksum_utf16.clone(),
            method: self.method,
            error: self.error.clone(),
        }
    }

    pub(super) fn set_design(&mut self, mapping: &Mapping) {
        self.design = Some(mapping.physical_design().to_string().trim().to_owned()).filter(|sql| !sql.is_empty());
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.status = match error.kind() {
            ErrorKind::Mismatch => TableStatus::Different,
            ErrorKind::SourceChanged => TableStatus::SourceChanged,
            _ => TableStatus::Failed,
        };
        self.error = Some(error);
    }

    /// Counts what the policy and the types changed, and returns what the policy did to the checksum.
    pub(super) fn set_changes(&mut self, receipts: &[Receipt]) -> Adjustment {
        let (mut changes, mut adjustment) = (Changes::default(), Adjustment::default());
        for receipt in receipts {
            changes.merge(&receipt.changes);
            adjustment += receipt.adjustment;
        }
        (self.changes, self.quarantined_rows) = (changes.counts().to_vec(), adjustment.rows_removed);
        adjustment
    }

    pub(super) fn set_source<'a>(&mut self, sums: impl IntoIterator<Item = &'a SourceSum>, adjustment: Adjustment) {
        let mut total = Checksum::default();
        for sum in sums {
            total += sum.checksum;
            self.method = self.method.max(Some(sum.method));
            let warning =
                sum.weakness.as_ref().map(|reason| format!("source checksum computed by the client: {reason}"));
            self.warnings.extend(warning.filter(|warning| !self.warnings.contains(warning)));
        }
        (self.rows.source, self.checksum.source) = (Some(total.rows), Some(total.adjusted(adjustment).sum.to_string()));
    }

    pub(super) fn set_stage(&mut self, sums: FileSums) {
        (self.rows.stage, self.checksum.stage) = (Some(sums.utf8.rows), Some(sums.utf8.sum.to_string()));
        self.stage_checksum_utf16 = sums.utf16.map(|checksum| checksum.sum.to_string());
    }

    pub(super) fn set_target(&mut self, checksum: Checksum) {
        (self.rows.target, self.checksum.target) = (Some(checksum.rows), Some(checksum.sum.to_string()));
    }

    /// The source's and the stage's legs, as they were when the shards were staged.
    pub(super) fn set_receipts(&mut self, receipts: &[Receipt]) {
        let adjustment = self.set_changes(receipts);
        self.set_source(receipts.iter().map(|receipt| &receipt.source), adjustment);
        self.set_stage(receipts.iter().map(|receipt| receipt.stage).sum());
    }
}
