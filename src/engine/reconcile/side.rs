//! The source, the stage or the target of a table. What a part of it cannot compute itself is computed from its rows.

use std::sync::Arc;

use async_trait::async_trait;
use redferry_core::{BucketSums, Checksum, Error, HashEncoding, Mapping, Profile, Result};
use tokio::task::JoinSet;

use super::profile::profile_of;
use super::rows::{Choice, Rows};
use crate::target::Compared;

#[async_trait]
pub(super) trait RowSink: Send {
    async fn push(&mut self, rows: Rows) -> Result<()>;
}

struct EachBatch<F>(F);

#[async_trait]
impl<F: FnMut(Rows) -> Result<()> + Send> RowSink for EachBatch<F> {
    async fn push(&mut self, rows: Rows) -> Result<()> {
        self.0(rows)
    }
}

/// A file, a key range or a whole table. `None` means that it has no cheaper way than to be read.
#[async_trait]
pub(super) trait Part: Send + Sync {
    async fn read(&self, choice: &Choice, sink: &mut dyn RowSink) -> Result<()>;

    async fn count(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    async fn sums(&self, _within: &Choice, _modulus: u64) -> Result<Option<BucketSums>> {
        Ok(None)
    }

    async fn profiles(&self) -> Result<Option<Vec<Profile>>> {
        Ok(None)
    }
}

#[derive(Clone)]
pub(crate) struct Side {
    /// The columns that are compared, and their key. It is the same for all sides.
    pub(super) mapping: Arc<Mapping>,
    pub(super) parts: Vec<Arc<dyn Part>>,
    /// How many parts are at work at once.
    pub(super) width: usize,
    pub(super) home: Home,
}

#[derive(Clone)]
pub(super) enum Home {
    /// With the encoding in which it can hash.
    Source(HashEncoding),
    Files,
    Redshift(Compared),
}

/// A side's sums, and how many of its parts sent theirs over the network.
#[derive(Default)]
pub(super) struct Summed {
    pub(super) sums: BucketSums,
    pub(super) remote_parts: u64,
}

impl Side {
    /// The encoding in which both sides can hash where they live, if there is one.
    pub(crate) fn shared_encoding(&self, other: &Self) -> Option<HashEncoding> {
        match (&self.home, &other.home) {
            (Home::Source(HashEncoding::Utf16), Home::Redshift(_)) => None,
            (Home::Source(encoding), _) => Some(*encoding),
            _ => Some(HashEncoding::Utf8),
        }
    }

    pub(super) async fn over_parts<T, F>(
        &self,
        work: impl Fn(Arc<dyn Part>) -> F,
        mut take: impl FnMut(T),
    ) -> Result<()>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (mut waiting, mut running) = (self.parts.iter(), JoinSet::new());
        loop {
            for part in waiting.by_ref().take(self.width - running.len()) {
                running.spawn(work(part.clone()));
            }
            let Some(ended) = running.join_next().await else { return Ok(()) };
            take(ended.map_err(Error::internal)??);
        }
    }

    pub(crate) async fn count(&self) -> Result<u64> {
        let count = |part: Arc<dyn Part>| async move {
            if let Some(count) = part.count().await? {
                return Ok(count);
            }
            let mut count = 0;
            let add = |rows: Rows| {
                count += rows.len() as u64;
                Ok(())
            };
            part.read(&Choice::all(HashEncoding::Utf8), &mut EachBatch(add)).await?;
            Ok(count)
        };
        let mut total = 0;
        self.over_parts(count, |count| total += count).await?;
        Ok(total)
    }

    pub(crate) async fn checksum(&self, encoding: HashEncoding) -> Result<Checksum> {
        Ok(self.sums(&Choice::all(encoding), 1).await?.sums.into_values().sum())
    }

    pub(super) async fn sums(&self, within: &Choice, modulus: u64) -> Result<Summed> {
        let sum = |part: Arc<dyn Part>| {
            let within = within.clone();
            async move {
                if let Some(sums) = part.sums(&within, modulus).await? {
                    return Ok(Summed { sums, remote_parts: 1 });
                }
                let mut sums = BucketSums::new();
                let add = |rows: Rows| {
                    for hash in rows.hashes(within.encoding)? {
                        *sums.entry(hash % modulus).or_default() += Checksum { rows: 1, sum: hash.into() };
                    }
                    Ok(())
                };
                part.read(&within, &mut EachBatch(add)).await?;
                Ok(Summed { sums, remote_parts: 0 })
            }
        };
        let mut total = Summed::default();
        let add = |part: Summed| {
            total.remote_parts += part.remote_parts;
            part.sums.into_iter().for_each(|(bucket, sum)| *total.sums.entry(bucket).or_default() += sum);
        };
        self.over_parts(sum, add).await?;
        Ok(total)
    }

    /// The profile of each column.
    pub(crate) async fn profiles(&self) -> Result<Vec<Profile>> {
        let profile = |part: Arc<dyn Part>| {
            let mapping = self.mapping.clone();
            async move {
                if let Some(profiles) = part.profiles().await? {
                    return Ok(profiles);
                }
                let mut profiles = vec![Profile::default(); mapping.columns.len()];
                let add = |rows: Rows| {
                    for ((total, fitted), column) in profiles.iter_mut().zip(&rows.columns).zip(&mapping.columns) {
                        *total = total.and(profile_of(fitted, column.target_type)?);
                    }
                    Ok(())
                };
                part.read(&Choice::all(HashEncoding::Utf8), &mut EachBatch(add)).await?;
                Ok(profiles)
            }
        };
        let mut totals = vec![Profile::default(); self.mapping.columns.len()];
        let add = |part: Vec<Profile>| totals.iter_mut().zip(part).for_each(|(total, part)| *total = total.and(part));
        self.over_parts(profile, add).await?;
        Ok(totals)
    }
}
