//! How a query's memory is shared out.
//!
//! DataFusion's own pools let sorts fill them, and a sort then fails for want of the memory that spilling takes. Here
//! each kind of user has an allowance that the others cannot touch.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::resources_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

#[derive(Debug)]
pub(super) struct Allowances {
    limit: usize,
    spillers: AtomicUsize,
    /// By [`User`].
    used: [AtomicUsize; 5],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum User {
    /// Spills when it is refused. Each gets an equal part of an eighth of the limit.
    Spiller,
    /// The merging of a sort, which takes as many runs at once as it is allowed. It gets twice a spiller's part.
    Merger,
    /// Batches that wait for their partition. They spill beyond an eighth of the limit.
    Queue,
    /// Holds a batch or two of each partition, whatever the size of the data, so it is never refused.
    Relay,
    /// Fails when it is refused, as a hash join does. Together they get half of the limit.
    Holder,
}

impl User {
    fn of(consumer: &MemoryConsumer) -> Self {
        match consumer.name().split('[').next() {
            Some("ExternalSorterMerge") => Self::Merger,
            Some("RepartitionExec") => Self::Queue,
            Some("SortPreservingMergeExec") => Self::Relay,
            _ if consumer.can_spill() => Self::Spiller,
            _ => Self::Holder,
        }
    }
}

impl Allowances {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, spillers: 0.into(), used: Default::default() }
    }

    fn used_by(&self, reservation: &MemoryReservation) -> &AtomicUsize {
        &self.used[User::of(reservation.consumer()) as usize]
    }
}

impl MemoryPool for Allowances {
    fn name(&self) -> &str {
        "redferry"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add((User::of(consumer) == User::Spiller).into(), Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub((User::of(consumer) == User::Spiller).into(), Relaxed);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.used_by(reservation).fetch_add(bytes, Relaxed);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.used_by(reservation).fetch_sub(bytes, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let (own, of_its_kind) = (reservation.size(), self.used_by(reservation).load(Relaxed));
        let part = self.limit / 8 / self.spillers.load(Relaxed).max(1);
        let (has, allowance) = match User::of(reservation.consumer()) {
            User::Holder => (of_its_kind, self.limit / 2),
            User::Relay => (own, usize::MAX),
            // With nothing to spill, a refusal would only fail the query, over a batch that is in memory already.
            _ if own == 0 => (own, usize::MAX),
            User::Queue => (of_its_kind, self.limit / 8),
            User::Spiller => (own, part),
            User::Merger => (own, 2 * part),
        };
        if has.saturating_add(bytes) > allowance {
            let user = reservation.consumer().name();
            return Err(resources_datafusion_err!("{user} has {has} of {allowance} bytes, and needs {bytes} more"));
        }
        self.grow(reservation, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.used.iter().map(|used| used.load(Relaxed)).sum()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for Allowances {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({} bytes)", self.name(), self.limit)
    }
}
