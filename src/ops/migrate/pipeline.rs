//! Stages a table's shards and loads them meanwhile. What the load shows to be damaged is made again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{TryFutureExt, TryStreamExt};
use redferry_core::{Error, ErrorKind, Receipt, Result};
use redferry_throttle::schedule::side_by_side;
use redferry_watch::Phase;
use tokio::sync::mpsc::{self, Sender};
use tracing::Instrument;

use super::shard::{Job, Staged};
use crate::engine::Shadow;
use crate::ops::site::staged_total;
use crate::ops::{Event, TableReport};

pub(super) struct Pipeline<'a> {
    job: &'a Arc<Job>,
    shadow: &'a Arc<Shadow>,
    report: &'a mut TableReport,
    receipts: BTreeMap<usize, Receipt>,
    exported: BTreeSet<usize>,
    /// The shards whose files were found damaged. A second time is final.
    mended: BTreeSet<usize>,
    was_discarded: bool,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(
        job: &'a Arc<Job>,
        shadow: &'a Arc<Shadow>,
        staged: BTreeMap<usize, Receipt>,
        report: &'a mut TableReport,
    ) -> Self {
        let (exported, mended) = Default::default();
        Self { job, shadow, report, receipts: staged, exported, mended, was_discarded: false }
    }

    /// Returns the receipts in order, once the shadow equals them.
    pub(super) async fn run(mut self) -> Result<Vec<Receipt>> {
        let (job, shadow) = (self.job, self.shadow);
        let shards = job.generation.shards.len();
        let rows = job.generation.shards.iter().map(|shard| shard.estimated_rows).sum();
        job.run.scope.progress.event(Event::TableStarted { table: &self.report.source, rows, shards });
        self.receipts.values().for_each(|receipt| job.count_as_read(receipt, 1));
        loop {
            let (sender, ready) = mpsc::channel(shards.max(1));
            // After a failed load the export goes on, so that a later run finds the table staged.
            let load = async {
                let loaded = shadow.fill(ready).await;
                Ok(loaded.inspect_err(|error| job.notice(format_args!("the load failed: {}", error.message()))))
            };
            let enter = |phase| job.run.scope.watch.enter(&job.mapping.source, phase);
            let ended = tokio::try_join!(self.stage_all(sender).inspect_ok(|()| enter(Phase::Loading)), load);
            self.count_shards();
            let ((), loaded) = ended?;
            enter(Phase::Checking);
            let checked = match loaded {
                Ok(()) => shadow.check(staged_total(self.receipts.values())).await,
                failed => failed,
            };
            match checked {
                Ok(()) => return Ok(self.receipts.into_values().collect()),
                Err(error) => self.mend(error).await?,
            }
        }
    }

    fn count_shards(&mut self) {
        let exported = self.receipts.keys().filter(|shard| self.exported.contains(shard)).count();
        (self.report.shards.exported, self.report.shards.reused) = (exported, self.receipts.len() - exported);
        if let Some(delta) = &mut self.report.sync {
            let rows = |was_exported| {
                let receipts =
                    self.receipts.values().filter(|each| self.exported.contains(&each.shard) == was_exported);
                receipts.map(|receipt| receipt.source.checksum.rows).sum()
            };
            (delta.rows_exported, delta.rows_reused) = (rows(true), rows(false));
        }
    }

    async fn stage_all(&mut self, ready: Sender<Receipt>) -> Result<()> {
        let (job, shards) = (self.job, self.job.generation.shards.len());
        // The queue has room for every shard. It is closed only by a load that has failed.
        let offer = |receipt: &Receipt| drop(ready.try_send(receipt.clone()));
        self.receipts.values().for_each(offer);
        let missing = (0..shards).filter(|shard| !self.receipts.contains_key(shard));
        let (missing, mended, own) = (Vec::from_iter(missing), self.mended.clone(), job.clone());
        let stage = move |shard: usize| {
            own.clone().stage(shard, !mended.contains(&shard)).instrument(tracing::info_span!("shard", shard))
        };
        let mut ended = job.run.reader.throttle.run_shards(missing.into_iter().map(stage));
        while let Some(Staged { receipt, was_exported, warning }) = ended.try_next().await? {
            offer(&receipt);
            self.exported.extend(was_exported.then_some(receipt.shard));
            self.report.warnings.extend(warning);
            self.receipts.insert(receipt.shard, receipt);
            let done = self.receipts.len();
            job.run.scope.progress.event(Event::ShardDone { table: &self.report.source, done, shards });
        }
        Ok(())
    }

    /// Prepares another attempt, or returns `error` if one would end the same way.
    async fn mend(&mut self, error: Error) -> Result<()> {
        let mut suspects = self.shadow.refused();
        let is_spoilt = suspects.is_empty() && error.kind() == ErrorKind::Mismatch;
        if is_spoilt {
            suspects = self.receipts.keys().copied().collect();
        }
        let damaged =
            self.job.find_damaged(suspects.iter().filter_map(|shard| self.receipts.get(shard)).collect()).await?;
        let is_hopeless = damaged.is_empty() && (self.was_discarded || !is_spoilt);
        if is_hopeless || damaged.iter().any(|(shard, _)| self.mended.contains(shard)) {
            return Err(error);
        }
        for (shard, damage) in damaged {
            self.job.notice(format_args!("{}; exporting shard {shard} again", damage.message()));
            self.receipts.remove(&shard).inspect(|receipt| self.job.count_as_read(receipt, -1));
            self.mended.insert(shard);
        }
        if is_spoilt {
            self.job.notice(format_args!("{}; loading it again", error.message()));
            self.shadow.discard().await?;
            self.was_discarded = true;
        }
        Ok(())
    }
}

impl Job {
    pub(super) async fn find_damaged(self: &Arc<Self>, receipts: Vec<&Receipt>) -> Result<Vec<(usize, Error)>> {
        let reread = |receipt: &Receipt| {
            let (job, receipt) = (self.clone(), receipt.clone());
            async move { Ok(Vec::from_iter(job.damage(&receipt).await?.map(|damage| (receipt.shard, damage)))) }
        };
        side_by_side(receipts.into_iter().map(reread).collect(), self.run.site.window()).try_concat().await
    }
}
