//! The settings of a session. Each flag of the command line is one of them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use redferry_core::{Collation, Compression, Error, Policy, Result, TableName, Widths};
use redferry_throttle::Limits;

pub(super) const MAX_CONNECTIONS: usize = 1024;
const MAX_UPLOADS: usize = 1024;
/// Redshift runs at most 50 statements at once, and checks and publishing need some.
const MAX_COPIES: usize = 48;
const MAX_WAVE_BYTES: usize = 127;
const MAX_LOCK_WAIT: Duration = Duration::from_secs(3600);
const MAX_DEMO_ROWS: u64 = 1_000_000_000;

/// It has no `Debug`, because the source may hold a password.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// A server's address, or a file. Like `target` and `stage`, it defaults to what the state remembers.
    pub source: Option<String>,
    pub target: Option<String>,
    pub stage: Option<String>,
    pub state: PathBuf,
    /// Of a source's scripts, if it is not UTF-8. It defaults to what the state remembers of the same source.
    pub encoding: Option<String>,
    /// The sqlcmd variables of a source's scripts, each as `NAME=VALUE`.
    pub variables: Vec<String>,
    /// Globs over source names, in any letter case. None means every table.
    pub tables: Vec<String>,
    pub exclude: Vec<String>,
    pub shard_rows: u64,
    pub connections: usize,
    /// A scheduler, as `HOST:PORT`, whose executors do the reading. It needs the cargo feature `cluster`.
    pub cluster: Option<String>,
    /// The throttle never goes below so many reads.
    pub min_connections: usize,
    /// The percent of the source's CPU that may be busy. 100 turns the sampling of its load off.
    pub max_source_load: u8,
    /// In megabytes per second, over all reads of the source.
    pub max_rate: Option<f64>,
    /// In megabytes of this process, above which fewer reads run.
    pub max_memory: Option<u64>,
    /// The windows in which reads may start, such as `22:00-06:00`. None means always.
    pub hours: Vec<String>,
    /// How many requests may send Parquet to S3 at once.
    pub uploads: usize,
    /// How many COPYs may run in Redshift at once.
    pub copies: usize,
    /// The SSE-KMS key of a stage on S3. Like `keep_generations`, it defaults to what the state remembers.
    pub kms_key: Option<String>,
    /// How many earlier copies of a table the target keeps.
    pub keep_generations: Option<usize>,
    /// Publish the chosen tables together under this name, or sync, verify or roll back the tables that were.
    pub wave: Option<String>,
    /// Take a snapshot of Redshift before the round changes it.
    pub snapshot: bool,
    /// Roll back from that snapshot.
    pub from_snapshot: bool,
    /// Set aside a Redshift table that redferry did not create, and publish in its place.
    pub replace: bool,
    /// Sort and analyse each table in Redshift before it is published.
    pub vacuum: bool,
    /// How long publishing waits for a reader's lock before it tries again.
    pub lock_wait: Duration,
    /// How long publishing waits for others' transactions that are older than the new rows. Zero does not wait.
    pub transaction_wait: Duration,
    /// Have SQL Server and Redshift run a query's filters, limits and aggregates, where the answer is the same.
    pub pushdown: bool,
    /// A query that reads more rows from a Redshift table gets them through UNLOAD and the stage.
    pub unload_rows: u64,
    /// Like `on_unfit`, it defaults to what the last run of the same source used.
    pub compression: Option<Compression>,
    pub on_unfit: Option<Policy>,
    /// Like `widths`, it holds for the tables that are designed from now on, and defaults to what the state remembers.
    pub collation: Option<Collation>,
    pub widths: Option<Widths>,
    /// How often one piece of work is tried again after a passing fault.
    pub retries: u32,
    /// Abandon an unfinished run, and export the chosen tables afresh.
    pub restart: bool,
    /// Publish a table whose shards each matched the source when they were read, although it has changed since.
    pub allow_source_changes: bool,
    /// Columns, as `[TABLE.]COLUMN`, that every insert and update raises. Later syncs remember them.
    pub watermark: Vec<String>,
    /// Have `sync` sum every shard at the source, and every unchanged table in the target, and `assess` scan every row.
    pub full_check: bool,
    /// How many rows of a larger table `assess` scans.
    pub sample_rows: u64,
    /// Create the converted views after the tables. `migrate` does by default, and `sync` follows the last `migrate`.
    pub views: Option<bool>,
    /// Have `verify` list the rows that differ.
    pub list_rows: bool,
    pub dry_run: bool,
    /// The prescriptions that the demo generates.
    pub demo_rows: u64,
    /// How many clean rounds in a row open the cut-over's gate. It defaults to the last round's, or 3.
    pub clean_rounds: Option<u32>,
    /// The writes have stopped, and this round of the cut-over is to prove it.
    pub final_round: bool,
    /// The tables that a plan's statement has chosen.
    pub(super) only: Option<Arc<BTreeSet<TableName>>>,
}

impl Default for Settings {
    fn default() -> Self {
        let limits = Limits::default();
        Self {
            source: None,
            target: None,
            stage: None,
            state: ".redferry".into(),
            encoding: None,
            variables: Vec::new(),
            tables: Vec::new(),
            exclude: Vec::new(),
            shard_rows: 1_000_000,
            connections: limits.connections,
            cluster: None,
            min_connections: limits.min_connections,
            max_source_load: limits.source_load,
            max_rate: None,
            max_memory: None,
            hours: Vec::new(),
            uploads: 16,
            copies: 4,
            kms_key: None,
            keep_generations: None,
            wave: None,
            snapshot: false,
            from_snapshot: false,
            replace: false,
            vacuum: true,
            lock_wait: Duration::from_secs(10),
            transaction_wait: Duration::from_secs(3600),
            pushdown: true,
            unload_rows: 100_000,
            compression: None,
            on_unfit: None,
            collation: None,
            widths: None,
            retries: 8,
            restart: false,
            allow_source_changes: false,
            watermark: Vec::new(),
            full_check: false,
            sample_rows: 100_000,
            views: None,
            list_rows: false,
            dry_run: false,
            demo_rows: 2_000_000,
            clean_rounds: None,
            final_round: false,
            only: None,
        }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        let fault = if self.shard_rows == 0 {
            "--shard-rows must be at least 1".into()
        } else if self.sample_rows == 0 {
            "--sample-rows must be at least 1".into()
        } else if !(1..=MAX_CONNECTIONS).contains(&self.connections) {
            format!("--connections must be from 1 to {MAX_CONNECTIONS}")
        } else if !(1..=MAX_UPLOADS).contains(&self.uploads) {
            format!("--uploads must be from 1 to {MAX_UPLOADS}")
        } else if !(1..=MAX_COPIES).contains(&self.copies) {
            format!("--copies must be from 1 to {MAX_COPIES}")
        } else if self.lock_wait.is_zero() || self.lock_wait > MAX_LOCK_WAIT {
            format!("--lock-wait must be from 1 to {} seconds", MAX_LOCK_WAIT.as_secs())
        } else if self.wave.as_ref().is_some_and(|wave| !(1..=MAX_WAVE_BYTES).contains(&wave.len())) {
            format!("the name of a wave must have 1 to {MAX_WAVE_BYTES} bytes")
        } else if self.clean_rounds == Some(0) {
            "the gate needs at least 1 clean round".into()
        } else if self.demo_rows > MAX_DEMO_ROWS {
            format!("the demo makes at most {MAX_DEMO_ROWS} rows")
        } else {
            return self.limits().map(drop);
        };
        Err(Error::usage(fault))
    }

    pub(super) fn limits(&self) -> Result<Limits> {
        let limits = Limits {
            connections: self.connections,
            min_connections: self.min_connections,
            source_load: self.max_source_load,
            mb_per_second: self.max_rate.filter(|&rate| rate != 0.0),
            memory_mb: self.max_memory,
            hours: self.hours.iter().map(|window| window.parse()).collect::<Result<_>>()?,
        };
        limits.check().map(|()| limits)
    }
}
