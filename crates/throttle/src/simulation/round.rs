//! The steps of `migrate`, each as a wait.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{TryStreamExt, future};
use redferry_core::{Error, LoadSample, Result, Usage};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Outcome, Scenario, Table};
use crate::schedule::{Grouping, TABLES_IN_REDSHIFT, order_tables};
use crate::{Limits, Throttle};

/// Beyond so many shards in all, several are simulated as one.
const MOST_SHARDS: u64 = 200_000;
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

fn wait(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default().min(LONGEST_WAIT)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Something that all share, and that serves one piece of work after another.
struct Queue(Mutex<Instant>);

impl Queue {
    fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    async fn serve(&self, seconds: f64) {
        let end = {
            let mut free_at = lock(&self.0);
            *free_at = Instant::now().max(*free_at) + wait(seconds);
            *free_at
        };
        sleep_until(end).await;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shard {
    Pending,
    Staged,
    Loaded,
}

/// What survives a kill: receipts, the ledger and publications.
pub(super) struct Round {
    scenario: Scenario,
    started: Instant,
    /// Empty for a table that is published.
    shards: Vec<Mutex<Vec<Shard>>>,
    outcome: Mutex<Outcome>,
}

/// One process's share of the round.
struct Attempt {
    round: Arc<Round>,
    throttle: Throttle,
    lanes: Vec<tokio::sync::Mutex<()>>,
    capped_rate: Queue,
    cores: Queue,
    upload: Queue,
    read_back: Queue,
    copy: Queue,
    target_checksum: Queue,
}

impl Round {
    pub(super) fn new(scenario: &Scenario) -> Arc<Self> {
        let mut scenario = scenario.clone();
        order_tables(&mut scenario.tables, |table| table.bytes as u64);
        let as_one = scenario.tables.iter().map(|table| table.shards).sum::<u64>().div_ceil(MOST_SHARDS).max(1);
        let pending = |table: &Table| Mutex::new(vec![Shard::Pending; table.shards.max(1).div_ceil(as_one) as usize]);
        let shards = scenario.tables.iter().map(pending).collect();
        Arc::new(Self { scenario, started: Instant::now(), shards, outcome: Mutex::default() })
    }

    pub(super) async fn run(self: Arc<Self>) -> Result<Outcome> {
        let mut kills = self.scenario.kills.iter().map(|&after| self.started + after);
        loop {
            let kill = async {
                match kills.find(|&at| at > Instant::now()) {
                    Some(at) => sleep_until(at).await,
                    None => future::pending().await,
                }
            };
            tokio::select! {
                ended = Attempt::new(&self).run() => return ended.map(|()| *lock(&self.outcome)),
                () = kill => lock(&self.outcome).kills += 1,
            }
            sleep(self.scenario.downtime).await;
        }
    }
}

impl Attempt {
    fn new(round: &Arc<Round>) -> Arc<Self> {
        let Scenario { limits, lanes, .. } = &round.scenario;
        // These three go by the real machine and its clock, or would wake too often.
        let limits = Limits { mb_per_second: None, hours: Vec::new(), memory_mb: Some(u64::MAX >> 24), ..*limits };
        Arc::new(Self {
            round: round.clone(),
            throttle: Throttle::new(limits, Arc::new(|_| {})),
            lanes: (0..*lanes).map(|_| tokio::sync::Mutex::new(())).collect(),
            capped_rate: Queue::new(),
            cores: Queue::new(),
            upload: Queue::new(),
            read_back: Queue::new(),
            copy: Queue::new(),
            target_checksum: Queue::new(),
        })
    }

    async fn run(self: Arc<Self>) -> Result<()> {
        let unpublished = (0..self.round.shards.len()).filter(|&table| !lock(&self.round.shards[table]).is_empty());
        let tables = unpublished.map(|table| self.clone().table(table)).collect();
        let govern = async {
            if let Some((of_others, of_a_read)) = self.round.scenario.source_load {
                let sample = || {
                    let cpu_percent = of_others + of_a_read * self.throttle.reading().in_use as f64;
                    let usage = Some(Usage { cpu_percent, ..Usage::default() });
                    future::ok(Some(LoadSample::Measured { usage, blocked_requests: 0 }))
                };
                self.throttle.govern(sample).await;
            }
            future::pending().await
        };
        let all = self.throttle.run_tables(tables, TABLES_IN_REDSHIFT).try_collect();
        tokio::select! { biased; never = govern => never, ended = all => ended }
    }

    fn now(&self) -> f64 {
        self.round.started.elapsed().as_secs_f64()
    }

    fn share(&self, table: usize, shard: usize) -> f64 {
        let count = lock(&self.round.shards[table]).len() as f64;
        let largest = self.round.scenario.tables[table].largest_share.clamp(1.0 / count, 1.0);
        if shard == 0 { largest } else { (1.0 - largest) / (count - 1.0) }
    }

    async fn table(self: Arc<Self>, table: usize) -> Result<()> {
        let (Scenario { tables, rates, .. }, shards) = (&self.round.scenario, &self.round.shards[table]);
        let (standing, megabytes) = (lock(shards).clone(), tables[table].staged_bytes / 1e6);
        let that_are = |wanted| Vec::from_iter((0..standing.len()).filter(|&shard| standing[shard] == wanted));
        let (sender, mut ready) = mpsc::channel(standing.len());
        let stage = async {
            let offer = move |shard| sender.try_send(shard).map_err(Error::internal);
            that_are(Shard::Staged).into_iter().try_for_each(&offer)?;
            let this = self.clone();
            let works = that_are(Shard::Pending).into_iter().map(move |shard| this.clone().shard(table, shard));
            self.throttle.run_shards(works).try_for_each(|shard| future::ready(offer(shard))).await
        };
        let load = async {
            while let Some(group) = Some(Grouping::FOR_COPY.next(&mut ready).await).filter(|it| !it.is_empty()) {
                let _lane = self.lanes[table % self.lanes.len()].lock().await;
                let share: f64 = group.iter().map(|&shard| self.share(table, shard)).sum();
                sleep(wait(rates.statement_seconds)).await;
                self.copy.serve(megabytes * share / rates.copy).await;
                group.into_iter().for_each(|shard| lock(shards)[shard] = Shard::Loaded);
            }
        };
        tokio::join!(stage, load).0?;
        self.target_checksum.serve(megabytes / rates.target_checksum).await;
        sleep(wait(2.0 * rates.statement_seconds)).await;
        lock(shards).clear();
        lock(&self.round.outcome).published = self.now();
        Ok(())
    }

    /// As in a real run, the connection's place is held until the files have been read back.
    async fn shard(self: Arc<Self>, position: usize, shard: usize) -> Result<usize> {
        let Scenario { tables, limits, cores, rates, .. } = &self.round.scenario;
        let (table, share) = (tables[position], self.share(position, shard));
        let _permit = self.throttle.admit(table.bytes as u64).await;
        {
            let mut outcome = lock(&self.round.outcome);
            outcome.exports += 1;
            outcome.most_connections = outcome.most_connections.max(self.throttle.reading().in_use);
        }
        let megabytes = table.staged_bytes * share / 1e6;
        tokio::join!(
            sleep(wait(table.export_seconds * share)),
            self.capped_rate.serve(limits.mb_per_second.map_or(0.0, |rate| table.decoded_bytes * share / 1e6 / rate)),
            self.cores.serve(table.computing_seconds * share / *cores as f64),
            self.upload.serve(megabytes / rates.upload),
        );
        sleep(wait(table.checksum_seconds * share)).await;
        self.read_back.serve(megabytes / rates.read_back).await;
        lock(&self.round.shards[position])[shard] = Shard::Staged;
        lock(&self.round.outcome).staged = self.now();
        Ok(shard)
    }
}
