//! Brings the archive's files up to the origin's rows, and removes the files that nothing lists.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use redferry_core::{Compression, Error, Result};
use tokio::sync::Mutex;

use crate::difference::{Difference, Sides};
use crate::files::PartWriter;
use crate::spool::{Pile, Piles, Spool, check_partitions};
use crate::{Archive, Job, Lake, Layout, Part, Request, Rows, Shift, Standing, Value, blocking};

/// How much writing a kill may cost.
const CHECKPOINT: Duration = Duration::from_secs(30);

/// What became of one partition.
#[derive(Default)]
struct Written {
    part: Option<Part>,
    discarded: Vec<i64>,
}

impl Job {
    pub(crate) async fn spool(&self, archive: &Archive, rows: Rows) -> Result<Piles> {
        let (rows, layout) = (Mutex::new(rows.fuse()), Arc::new(archive.layout.clone()));
        let work = |_| async {
            let mut spool = Spool::new(layout.clone(), &self.scratch)?;
            loop {
                let next: Option<RecordBatch> = rows.lock().await.try_next().await?;
                let Some(batch) = next else { return blocking(|| spool.finish()).await };
                (self.on_rows)(batch.num_rows());
                spool = blocking(move || spool.push(&batch).map(|()| spool)).await?;
            }
        };
        let mut piles = Piles::new();
        for (value, pile) in try_join_all((0..self.workers).map(work)).await?.into_iter().flatten() {
            piles.entry(value).or_default().absorb(pile);
        }
        Ok(piles)
    }

    /// Adds what the archive lacks of the piles, and returns the batches that it wrote and read back.
    pub(crate) async fn write(&self, archive: &mut Archive, piles: Piles, request: &Request) -> Result<HashSet<i64>> {
        let mut sides: BTreeMap<Value, (Pile, Vec<Part>)> = BTreeMap::new();
        sides.extend(piles.into_iter().map(|(value, pile)| (value, (pile, Vec::new()))));
        // Listed rows have left a hot table, but a source still has them.
        for part in archive.parts.iter().filter(|part| request.is_source || part.standing != Standing::Listed) {
            sides.entry(part.value.clone()).or_default().1.push(part.clone());
        }
        sides.retain(|_, (pile, parts)| pile.sum != crate::total(parts.iter()));
        sides.retain(|_, (pile, parts)| pile.sum.rows > 0 || parts.iter().any(|it| it.standing != Standing::Listed));
        if sides.is_empty() {
            return Ok(HashSet::new());
        }
        check_partitions(sides.len())?;

        let mut next = archive.successor();
        let batches = next.begin_run();
        self.store(archive, next, Shift::None).await?;
        let (shared, lake) = (Arc::new(archive.clone()), self.lake.clone());
        let (compression, allows_changes) = (self.compression, request.allows_changes);
        let work = move |(batch, (value, (pile, parts))): (i64, (Value, (Pile, Vec<Part>)))| {
            let (archive, lake) = (shared.clone(), lake.clone());
            blocking(move || {
                let sides = Sides { archive: &archive, lake: lake.as_ref(), value: &value, pile: &pile, parts: &parts };
                write_partition(&sides, batch, compression, allows_changes)
            })
        };
        let mut works = stream::iter(batches.clone().zip(sides)).map(work).buffer_unordered(self.workers).boxed();
        let (mut next, mut stored_at, mut written) = (archive.successor(), Instant::now(), HashSet::new());
        while let Some(Written { part, discarded }) = works.try_next().await? {
            if !discarded.is_empty() {
                next.discard(|part| discarded.contains(&part.batch));
            }
            written.extend(part.iter().map(|part| part.batch));
            next.parts.extend(part);
            if stored_at.elapsed() >= CHECKPOINT {
                self.store(archive, next, Shift::None).await?;
                (next, stored_at) = (archive.successor(), Instant::now());
            }
        }
        next.unsure.retain(|unsure| *unsure != batches);
        self.store(archive, next, Shift::None).await.map(|()| written)
    }

    /// Removes the files of unfinished runs and of discarded parts.
    pub(crate) async fn sweep(&self, archive: &mut Archive) -> Result<()> {
        if archive.unsure.is_empty() {
            return Ok(());
        }
        let kept: HashSet<_> = archive.parts.iter().map(|part| part.batch).collect();
        let is_unwanted = |batch: i64| !kept.contains(&batch) && archive.unsure.iter().any(|it| it.contains(&batch));
        let mut files = self.list().await?;
        files.retain(|(path, _)| archive.batch_of(path).is_some_and(is_unwanted));
        if files.is_empty() {
            return Ok(());
        }
        // A new stamp stops any run that is still at work, and might yet list these files.
        let next = archive.successor();
        self.store(archive, next, Shift::None).await?;
        self.on_each(files, |lake, (path, _)| lake.remove(&path)).await
    }

    pub(crate) async fn list(&self) -> Result<Vec<(String, u64)>> {
        let lake = self.lake.clone();
        blocking(move || lake.list()).await
    }

    pub(crate) async fn on_each<T: Send + 'static>(
        &self,
        items: Vec<T>,
        work: impl Fn(&dyn Lake, T) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let (work, lake) = (Arc::new(work), self.lake.clone());
        let start = move |item: T| {
            let (work, lake) = (work.clone(), lake.clone());
            blocking(move || work(lake.as_ref(), item))
        };
        stream::iter(items).map(start).buffer_unordered(self.workers).boxed().try_collect().await
    }
}

fn write_partition(sides: &Sides<'_>, batch: i64, compression: Compression, allows_changes: bool) -> Result<Written> {
    let unfinished = sides.parts.iter().filter(|part| part.standing == Standing::Written).map(|part| part.batch);
    let (mut held, discarded) = match sides.difference(allows_changes)? {
        Difference::None => return Ok(Written::default()),
        Difference::Add(held) => (held, Vec::new()),
        Difference::Replace(held) => (held, unfinished.collect()),
    };
    let mut writer = PartWriter::new(sides.archive, sides.lake, compression, batch, sides.value.clone());
    let expected = held.rest_of(sides.pile.sum);
    for piece in sides.pile.read(&sides.archive.layout) {
        let mut columns = piece?;
        if !held.is_empty() {
            let hashes = Layout::hashes(&columns)?;
            let is_new: BooleanArray = hashes.iter().map(|&hash| held.lacks(hash)).collect();
            let rows = columns.iter().map(|values| filter(values, &is_new).map_err(Error::internal));
            columns = rows.collect::<Result<_>>()?;
        }
        writer.write(&columns)?;
    }
    Ok(Written { part: writer.finish(expected)?, discarded })
}
