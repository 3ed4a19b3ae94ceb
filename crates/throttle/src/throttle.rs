//! The handle that reads, the sampler and the operator share. All the waiting and all the clocks are here.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use redferry_core::{Error, ErrorKind, LoadSample, Result};
use tokio::time::{Instant, sleep, timeout};

use crate::gate::Ticket;
use crate::state::State;
use crate::{Limits, Order, Reading, memory};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// A run starts with all its connections, so its first samples come faster.
const QUICK_SAMPLES: u32 = 8;
const FIRST_SAMPLE_PATIENCE: Duration = Duration::from_secs(1);
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The read whose turn it is may give no batch for minutes, or may itself wait for one that rests.
const LONGEST_REST: Duration = Duration::from_secs(2);
/// How soon a read that waits under the rate cap sees a new cap.
const RATE_RECHECK: Duration = Duration::from_millis(200);

/// Decides how many reads of a source run, and how fast. Clones are handles to the same throttle.
#[derive(Clone)]
pub struct Throttle {
    state: Arc<Mutex<State>>,
    notice: Arc<dyn Fn(&str) + Send + Sync>,
    started: Instant,
}

/// The place of one read, until it is dropped.
#[must_use = "the place is given up when the permit is dropped"]
pub struct Permit {
    throttle: Throttle,
    ticket: Ticket,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.throttle.change(|state, _| state.gate.leave(self.ticket));
    }
}

struct Rest<'a> {
    throttle: &'a Throttle,
    turn: u64,
}

impl Drop for Rest<'_> {
    fn drop(&mut self) {
        self.throttle.change(|state, _| state.gate.end_rest(self.turn));
    }
}

impl Throttle {
    /// `notice` gets a line for the operator when the run is held back, steered, or cannot see the source's load.
    pub fn new(mut limits: Limits, notice: Arc<dyn Fn(&str) + Send + Sync>) -> Self {
        limits.memory_mb = limits.memory_limit_mb();
        Self { state: Arc::new(Mutex::new(State::new(limits))), notice, started: Instant::now() }
    }

    /// Waits for a free place, an open window and the end of any pause. The highest priority goes first, and among
    /// equals the first to ask. Dropping the future loses no place.
    pub async fn admit(&self, priority: u64) -> Permit {
        let (ticket, called) = self.change(|state, _| state.gate.queue(priority));
        let permit = Permit { throttle: self.clone(), ticket };
        called.await.ok();
        permit
    }

    /// To be called for each batch read. It keeps the cap on the rate, and while more reads run than are allowed, it
    /// has them take turns, so that a lowered limit need not wait for them to end.
    pub async fn pace(&self, bytes: u64) {
        let debt = self.change(|state, now| state.rate.charge(bytes, now));
        while let Some(wait) = self.change(|state, now| state.rate.time_to_pay(debt, now)) {
            sleep(wait.min(RATE_RECHECK)).await;
        }
        let (turn, called) = self.change(|state, _| state.gate.rest());
        let _rest = Rest { throttle: self, turn };
        timeout(LONGEST_REST, called).await.ok();
    }

    /// Moves the number of reads between the limits as the source's load and this process's memory change, and opens
    /// the windows. It never returns. `sample` gives `None` for a source that has no load; while it fails or hangs,
    /// the number of reads stays as it is.
    pub async fn govern<F: Future<Output = Result<Option<LoadSample>>>>(&self, sample: impl Fn() -> F) {
        self.govern_every(SAMPLE_INTERVAL, sample).await;
    }

    /// [`Self::govern`], with another time between samples than a second.
    pub async fn govern_every<F>(&self, interval: Duration, sample: impl Fn() -> F)
    where
        F: Future<Output = Result<Option<LoadSample>>>,
    {
        self.change(|state, _| state.awaits_first_sample = state.watches_source());
        let give_up_waiting = async {
            sleep(FIRST_SAMPLE_PATIENCE).await;
            self.change(|state, _| state.awaits_first_sample = false);
        };
        tokio::join!(self.watch_source(interval, sample), self.watch_memory_and_hours(interval), give_up_waiting);
    }

    async fn watch_source<F>(&self, interval: Duration, sample: impl Fn() -> F)
    where
        F: Future<Output = Result<Option<LoadSample>>>,
    {
        let no_answer = |_| Err(Error::new(ErrorKind::Transient, format!("no answer in {SAMPLE_TIMEOUT:?}")));
        let mut quick_samples = 0..QUICK_SAMPLES;
        loop {
            if self.change(|state, _| state.watches_source()) {
                let sample = timeout(SAMPLE_TIMEOUT, sample()).await.unwrap_or_else(no_answer);
                self.change(|state, now| {
                    state.awaits_first_sample = false;
                    state.judge_source(sample, now);
                });
            }
            sleep(quick_samples.next().map_or(interval, |_| interval / 4)).await;
        }
    }

    async fn watch_memory_and_hours(&self, interval: Duration) {
        loop {
            let resident_bytes = memory::resident_bytes();
            self.change(|state, _| resident_bytes.map(|bytes| state.judge_memory(bytes)));
            sleep(interval).await;
        }
    }

    /// Carries out an order at once. One that fails changes nothing.
    pub fn steer(&self, order: &Order) -> Result<()> {
        self.change(|state, now| state.steer(order, now))
    }

    /// The most reads that may run at once.
    pub fn connections(&self) -> usize {
        self.change(|state, _| state.limits.connections)
    }

    pub fn reading(&self) -> Reading {
        self.change(|state, now| {
            state.settle(now);
            state.reading()
        })
    }

    /// Every access goes through here, so that no change can leave a read waiting that might go.
    fn change<T>(&self, change: impl FnOnce(&mut State, Duration) -> T) -> T {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.started.elapsed();
        state.gate.count_work(now);
        let outcome = change(&mut state, now);
        state.settle(now);
        let notices = std::mem::take(&mut state.notices);
        drop(state);
        notices.iter().for_each(|notice| (self.notice)(notice));
        outcome
    }
}
