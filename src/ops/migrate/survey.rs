//! Finds the shards whose rows at the source are no longer those of their receipts.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;
use redferry_core::{Receipt, Result};

use super::shard::Job;
use crate::ops::retry::side_by_side;

/// How many rows each changed shard has now.
pub(super) type Changed = BTreeMap<usize, u64>;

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
}
