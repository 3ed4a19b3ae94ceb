//! Finds the shards whose rows at the source are no longer those of their receipts. A record of changes only rules
//! shards out; of the others, the checksum decides.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;
use redferry_core::{Bookmark, Mark, Receipt, Result, Tracker};
use redferry_throttle::schedule::side_by_side;

use super::shard::Job;
use crate::ops::FoundBy;
use crate::source::{Check, Slice};

/// How many rows each changed shard has now.
pub(super) type Changed = BTreeMap<usize, u64>;

pub(super) fn found_by(mark: &Mark) -> FoundBy {
    match mark.tracker {
        Tracker::ChangeTracking { .. } => FoundBy::ChangeTracking,
        Tracker::Rowversion { .. } => FoundBy::Rowversion,
        Tracker::Watermark { .. } => FoundBy::Watermark,
    }
}

impl Job {
    /// Has the source sum these shards again.
    pub(super) async fn changed(self: &Arc<Self>, receipts: Vec<&Receipt>) -> Result<Changed> {
        let check = |receipt: &Receipt| {
            let (job, receipt) = (self.clone(), receipt.clone());
            async move {
                let now = job.sum_again(&receipt).await?;
                Ok((now != receipt.source.checksum).then_some((receipt.shard, now.rows)))
            }
        };
        let checks = receipts.into_iter().map(check).collect();
        let verdicts: Vec<_> = side_by_side(checks, self.run.reader.connections()).try_collect().await?;
        Ok(verdicts.into_iter().flatten().collect())
    }

    /// The present moment, if the source keeps a record of the table's changes. It comes before any shard is read.
    pub(super) async fn bookmark(self: &Arc<Self>) -> Result<Option<Bookmark>> {
        let (reader, name, columns) = (&self.run.reader, &self.mapping.source, self.mapping.source_columns());
        let watermark = self.run.watermarks.column_of(name, &columns);
        match reader.read(name, name, || reader.source.mark(name, watermark)).await? {
            Some(mark) => self.outline(Bookmark { mark, outlines: BTreeMap::new() }).await.map(Some),
            None => Ok(None),
        }
    }

    /// Adds the outlines that a watermark needs and the bookmark lacks.
    pub(super) async fn outline(self: &Arc<Self>, mut bookmark: Bookmark) -> Result<Bookmark> {
        let Tracker::Watermark { column: watermark, .. } = &bookmark.mark.tracker else { return Ok(bookmark) };
        let columns = self.mapping.source_columns().into_iter().enumerate();
        let columns = columns.filter(|(at, column)| self.mapping.key.contains(at) || column.name == *watermark);
        let columns: Vec<_> = columns.map(|(_, column)| column).collect();
        let outline = |shard: usize| {
            let (job, bounds) = (self.clone(), self.generation.shards[shard].bounds.clone());
            let slice = Slice { table: self.mapping.source.clone(), columns: columns.clone(), bounds };
            let check = Check { encoding: self.generation.encoding, has_invalid_text: false };
            async move {
                let sum = job.read(shard, || job.run.reader.source.checksum(&slice, check, None)).await?;
                Ok((shard, sum.checksum))
            }
        };
        let missing = (0..self.generation.shards.len()).filter(|shard| !bookmark.outlines.contains_key(shard));
        let outlines = side_by_side(missing.map(outline).collect(), self.run.reader.connections());
        bookmark.outlines.extend(outlines.try_collect::<Vec<_>>().await?);
        Ok(bookmark)
    }

    /// Those of the generation's receipts that can have stopped holding between two bookmarks.
    pub(super) async fn touched<'a>(
        self: &Arc<Self>,
        mut receipts: Vec<&'a Receipt>,
        then: &Bookmark,
        now: &Bookmark,
    ) -> Result<Vec<&'a Receipt>> {
        let ask = |receipt: &&Receipt| {
            let (job, mark, Receipt { shard, bounds, source, .. }) =
                (self.clone(), then.mark.clone(), (*receipt).clone());
            let (rows, outline) = (source.checksum.rows, now.outlines.get(&shard));
            let differs = outline != then.outlines.get(&shard) || outline.is_some_and(|outline| outline.rows != rows);
            async move {
                let ask = || job.run.reader.source.is_touched(&job.mapping.source, &bounds, rows, &mark);
                Ok((shard, differs || job.read(shard, ask).await?))
            }
        };
        let asked = side_by_side(receipts.iter().map(ask).collect(), self.run.reader.connections());
        let is_touched: BTreeMap<_, _> = asked.try_collect::<Vec<_>>().await?.into_iter().collect();
        receipts.retain(|receipt| is_touched[&receipt.shard]);
        Ok(receipts)
    }
}
