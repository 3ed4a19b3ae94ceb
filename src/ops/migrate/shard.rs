//! One shard, from the coordinator's side: reuse it, or export it until it matches the source.

use std::collections::BTreeMap;
use std::sync::Arc;

use redferry_core::{
    Checksum, Error, ErrorKind, Generation, HashEncoding, Mapping, Policy, Receipt, Result, ShardStatus,
};
use redferry_watch::Step;

use super::Run;
use super::generation::Wanted;
use crate::engine::{ShardPlan, Spent, Worker, check_equal};
use crate::ops::Event;
use crate::ops::matching::export_until_equal;
use crate::ops::progress::AttemptRows;
use crate::stage::StagedTable;

/// What the shards of one generation share.
pub(super) struct Job {
    pub(super) run: Arc<Run>,
    pub(super) generation: Generation,
    pub(super) mapping: Arc<Mapping>,
    pub(super) stage: StagedTable,
    policy: Policy,
    /// Receipts of earlier generations, which are listed again if they still hold.
    inherited: BTreeMap<usize, Receipt>,
}

pub(super) struct Staged {
    pub(super) receipt: Receipt,
    pub(super) was_exported: bool,
    pub(super) warning: Option<String>,
}

impl Job {
    pub(super) fn new(wanted: &Wanted, generation: Generation, inherited: BTreeMap<usize, Receipt>) -> Arc<Self> {
        let (run, stage, mapping) = (wanted.run.clone(), wanted.stage.clone(), Arc::new(generation.mapping.clone()));
        Arc::new(Self { run, generation, mapping, stage, policy: wanted.terms.policy, inherited })
    }

    fn plan(&self, shard: usize) -> ShardPlan {
        ShardPlan {
            source: self.run.memo.source.clone(),
            stage: self.run.memo.stage.clone(),
            generation: self.generation.id.clone(),
            shard,
            bounds: self.generation.shards[shard].bounds.clone(),
            mapping: self.mapping.clone(),
            encoding: self.generation.encoding,
            policy: self.policy,
            compression: self.generation.compression,
        }
    }

    pub(super) async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        shard: usize,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let table = &self.mapping.source;
        self.run.reader.read(table, format!("{table}, shard {shard}"), attempt).await
    }

    fn record(&self, shard: usize, status: ShardStatus, receipt: Option<&Receipt>) -> Result<()> {
        self.run.scope.watch.tracker().set_shard(&self.mapping.source.to_string(), shard, status);
        self.run.state.put_shard(&self.mapping.source, shard, status, receipt.map(|receipt| receipt.stage.utf8))
    }

    pub(super) fn notice(&self, line: impl std::fmt::Display) {
        self.run.scope.notice(format_args!("{}: {line}", self.mapping.source));
    }

    /// Moves the progress by a shard that is not read now: forward with a `sign` of 1, and back with -1.
    pub(super) fn count_as_read(&self, receipt: &Receipt, sign: i64) {
        let (table, rows) = (self.mapping.source.to_string(), sign * receipt.source.checksum.rows as i64);
        self.run.scope.progress.event(Event::Rows { table: &table, rows, skipped: true });
    }

    pub(super) async fn stage(self: Arc<Self>, shard: usize, may_adopt: bool) -> Result<Staged> {
        if may_adopt && let Some(receipt) = self.adopt_from_base(shard).await? {
            self.count_as_read(&receipt, 1);
            return Ok(Staged { receipt, was_exported: false, warning: None });
        }
        let exported = self.export(shard).await;
        let status = if exported.is_ok() { ShardStatus::Done } else { ShardStatus::Failed };
        let recorded = self.record(shard, status, exported.as_ref().ok().map(|(receipt, _)| receipt));
        let (receipt, warning) = exported?;
        recorded.map(|()| Staged { receipt, was_exported: true, warning })
    }

    /// Lists the base generation's files again if the source still has exactly their rows.
    async fn adopt_from_base(&self, shard: usize) -> Result<Option<Receipt>> {
        let Some(receipt) = self.inherited.get(&shard) else { return Ok(None) };
        if self.sum_again(receipt).await? != receipt.source.checksum {
            return Ok(None);
        }
        self.stage.write_receipt(&self.generation.id, receipt).await?;
        self.record(shard, ShardStatus::Done, Some(receipt))?;
        Ok(Some(receipt.clone()))
    }

    /// The source's checksum of the receipt's shard, as it is now.
    pub(super) async fn sum_again(&self, receipt: &Receipt) -> Result<Checksum> {
        self.run.reader.sum_again(&self.generation, receipt).await
    }

    /// Reads the receipt's files again, and says what is wrong with them.
    pub(super) async fn damage(&self, receipt: &Receipt) -> Result<Option<Error>> {
        let found = self.run.site.sum_staged(&self.mapping, &receipt.files, HashEncoding::Utf8).await;
        let what = format!("the staged copy of shard {}", receipt.shard);
        match found.and_then(|found| check_equal(what, found.utf8, receipt.stage.utf8)) {
            Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Mismatch) => Ok(Some(error)),
            other => other.map(|()| None),
        }
    }

    fn account_for(&self, receipt: &Receipt, Spent { resting, reading, writing, reading_back, .. }: Spent) {
        let (rows, bytes) = (receipt.stage.utf8.rows, receipt.files.iter().map(|file| file.bytes).sum::<u64>());
        tracing::info!(rows, bytes, matches_source = receipt.matches_source(), "a shard is exported");
        let mut tracker = self.run.scope.watch.tracker();
        tracker.spend(Step::Throttle, resting);
        tracker.spend(Step::Source, reading);
        tracker.spend(Step::Writing, writing);
        tracker.spend(Step::ReadBack, reading_back);
    }

    /// A stored receipt, and a warning if it took more than one read to get it.
    async fn export(&self, shard: usize) -> Result<(Receipt, Option<String>)> {
        let plan = self.plan(shard);
        let rows = Arc::new(AttemptRows::new(self.run.scope.progress.clone(), self.mapping.source.to_string()));
        let counter = rows.clone();
        let worker = Worker {
            context: self.run.site.context.clone(),
            source: self.run.reader.source.clone(),
            stage: self.stage.clone(),
            throttle: self.run.reader.throttle.clone(),
            on_rows: Arc::new(move |count| counter.add(count)),
        };
        let attempt = || async {
            rows.take_back();
            self.record(shard, ShardStatus::Running, None)?;
            let (receipt, spent) = self.run.reader.export(&plan, &worker).await?;
            self.account_for(&receipt, spent);
            Ok(receipt)
        };
        export_until_equal(|| self.read(shard, attempt)).await
    }
}
