//! What of a round runs when. A real run and the simulation both go by it.

use std::cmp::Reverse;
use std::time::Duration;

use futures::{Stream, stream};
use redferry_core::{Error, Result};
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

use crate::Throttle;

/// Tables that wait for Redshift cost little, and the more there are, the fuller its batches.
pub const TABLES_IN_REDSHIFT: usize = 64;

/// The largest table sets the end of its wave, so it starts first.
pub fn order_tables<T>(tables: &mut [T], size: impl Fn(&T) -> u64) {
    tables.sort_by_key(|table| Reverse(size(table)));
}

impl Throttle {
    /// Runs enough tables to keep every connection busy, beside those that keep the target busy.
    pub fn run_tables<T, F>(
        &self,
        tables: Vec<F>,
        in_target: usize,
    ) -> impl Stream<Item = Result<T>> + Unpin + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let throttle = self.clone();
        side_by_side_within(tables.into_iter(), move || throttle.connections() + in_target)
    }

    /// One shard more than can be read waits in the queue, so that a free connection never goes to a smaller table.
    /// Each is made when its turn comes, because a table may have 100,000.
    pub fn run_shards<T, I>(&self, shards: I) -> impl Stream<Item = Result<T>> + Unpin + use<T, I>
    where
        T: Send + 'static,
        I: Iterator<Item: Future<Output = Result<T>> + Send + 'static>,
    {
        let throttle = self.clone();
        side_by_side_within(shards, move || throttle.connections() + 1)
    }
}

/// How many staged shards one load takes.
#[derive(Debug, Clone, Copy)]
pub struct Grouping {
    enough: usize,
    most: usize,
    /// How long the first shard waits for enough others.
    patience: Duration,
}

impl Grouping {
    pub const ONE_BY_ONE: Self = Self { enough: 1, most: 1, patience: Duration::ZERO };
    /// One COPY spreads its files over the slices.
    pub const FOR_COPY: Self = Self { enough: 8, most: 500, patience: Duration::from_secs(30) };

    /// The shards of the next load. There are none once `ready` is closed and empty.
    pub async fn next<T>(self, ready: &mut Receiver<T>) -> Vec<T> {
        let mut group = Vec::new();
        let mut received = ready.recv_many(&mut group, self.most).await;
        let deadline = Instant::now() + self.patience;
        while received > 0 && group.len() < self.enough {
            let room = self.most - group.len();
            received = timeout_at(deadline, ready.recv_many(&mut group, room)).await.unwrap_or(0);
        }
        group
    }
}

/// Runs at most `limit` of `works` at once, each in a task of its own, and yields their results as they end.
/// Dropping the stream stops them.
pub fn side_by_side<T, F>(works: Vec<F>, limit: usize) -> impl Stream<Item = Result<T>> + Unpin
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    side_by_side_within(works.into_iter(), move || limit)
}

/// [`side_by_side`], under a limit that may move.
fn side_by_side_within<T: Send + 'static>(
    mut waiting: impl Iterator<Item: Future<Output = Result<T>> + Send + 'static>,
    limit: impl Fn() -> usize + Send + 'static,
) -> impl Stream<Item = Result<T>> + Unpin {
    let mut running = JoinSet::new();
    stream::poll_fn(move |context| {
        let room = limit().saturating_sub(running.len());
        waiting.by_ref().take(room).for_each(|work| drop(running.spawn(work.in_current_span())));
        running.poll_join_next(context).map(|ended| Some(ended?.map_err(Error::internal).flatten()))
    })
}
