//! `status`: what the state holds about each table and shard.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use redferry_core::{Checksum, Error, Result, ShardStatus, TableStatus};

use super::live::{self, Overview};
use super::selection::Selection;
use super::{Report, Scope, Settings, TableReport};
use crate::state::{Memo, ShardState};

pub(super) async fn open(settings: &Settings) -> Result<(Memo, Overview)> {
    let memo = Memo::read(&settings.state)?.ok_or_else(|| {
        Error::usage(format!("no migration has been started with the state folder {}", settings.state.display()))
            .with_hint("Run `redferry migrate`, or name the folder with --state")
    })?;
    Ok((memo, live::overview(settings).await?))
}

pub(super) async fn run(scope: &Scope) -> Result<Report> {
    let (memo, overview) = open(&scope.settings).await?;
    let mut tables = Vec::new();
    for (table, shards) in Selection::new(&scope.settings)?.choose(overview.tables, |(table, _)| &table.source)? {
        let mut report = TableReport::new(&table.source, &table.target);
        (report.status, report.generation, report.error) = (table.status, table.generation, table.error);
        if let Some(finding) = table.finding.filter(|_| report.status == TableStatus::Verified) {
            report.fail(finding);
        }
        (report.round, report.shards.total) = (table.round, shards.len());
        report.shards.reused = shards.iter().filter(|shard| shard.status == ShardStatus::Done).count();
        let staged: Checksum = shards.iter().filter_map(|shard| shard.checksum).sum();
        (report.rows.stage, report.checksum.stage) = (Some(staged.rows), Some(staged.sum.to_string()));
        tables.push(report);
    }
    let mut report = Report { source: memo.source, stage: memo.stage, target: memo.target, ..Report::default() };
    report.pace = overview.pace.map(|reading| reading.to_string());
    if !memo.finished && report.pace.is_none() {
        let verb = if memo.is_sync { "sync" } else { "migrate" };
        report.warnings.push(format!("the last run is unfinished; `redferry {verb}` resumes it"));
    }
    report.conclude(tables);
    Ok(report)
}

/// The rows of `redferry.shard_state`.
pub(super) async fn shard_state(settings: &Settings) -> Result<RecordBatch> {
    let shards: Vec<_> = open(settings).await?.1.tables.into_iter().flat_map(|(_, shards)| shards).collect();
    let texts = |text: fn(&ShardState) -> Option<String>| {
        Arc::new(shards.iter().map(text).collect::<StringArray>()) as ArrayRef
    };
    let numbers = |number: fn(&ShardState) -> Option<i64>| {
        Arc::new(shards.iter().map(number).collect::<Int64Array>()) as ArrayRef
    };
    let times =
        TimestampMicrosecondArray::from_iter_values(shards.iter().map(|shard| shard.updated_at)).with_timezone("UTC");
    RecordBatch::try_from_iter([
        ("table", texts(|shard| Some(shard.table.to_string()))),
        ("shard", numbers(|shard| Some(shard.shard as i64))),
        ("status", texts(|shard| Some(shard.status.to_string()))),
        ("row_count", numbers(|shard| shard.checksum.map(|checksum| checksum.rows as i64))),
        ("checksum", texts(|shard| shard.checksum.map(|checksum| checksum.sum.to_string()))),
        ("updated_at", Arc::new(times)),
    ])
    .map_err(Error::internal)
}
