//! A round on a virtual clock. The order of tables, the windows, the throttle and the grouping of loads are the real
//! ones. Only the work is replaced, by waits at stated rates.

mod round;
mod warehouse;

use std::time::Duration;

use redferry_core::{Error, Result};
pub use warehouse::ten_terabytes;

use self::round::Round;
use crate::Limits;

/// Seconds are those of one connection or one core, for the whole table.
#[derive(Debug, Clone, Copy, Default)]
pub struct Table {
    /// At the source.
    pub bytes: f64,
    pub decoded_bytes: f64,
    pub staged_bytes: f64,
    pub shards: u64,
    /// The share of the rows that the largest shard has.
    pub largest_share: f64,
    pub export_seconds: f64,
    pub checksum_seconds: f64,
    /// The part of the export that is redferry's own computing.
    pub computing_seconds: f64,
}

/// What all tables share, in megabytes of staged Parquet a second.
#[derive(Debug, Clone, Copy)]
pub struct Rates {
    pub upload: f64,
    pub read_back: f64,
    pub copy: f64,
    pub target_checksum: f64,
    /// What each COPY, checksum or publication costs Redshift however small it is.
    pub statement_seconds: f64,
}

impl Rates {
    /// Assumptions for a machine with a 10 Gbit/s link and a cluster of 8 nodes. None has been measured.
    pub const ASSUMED: Self =
        Self { upload: 600.0, read_back: 600.0, copy: 250.0, target_checksum: 250.0, statement_seconds: 2.0 };
}

#[derive(Debug, Clone)]
pub struct Scenario {
    pub tables: Vec<Table>,
    pub limits: Limits,
    pub cores: usize,
    /// How many COPYs run at once.
    pub lanes: usize,
    pub rates: Rates,
    /// In megabytes of the source a second, if it must be restored before anything can be read.
    pub restore: Option<f64>,
    /// The percent of the source's CPU that others use, and that each read adds. The throttle samples it.
    pub source_load: Option<(f64, f64)>,
    /// When the process is killed, from the end of the restore.
    pub kills: Vec<Duration>,
    /// From a kill until the same command reads again.
    pub downtime: Duration,
}

/// In seconds from the start.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Outcome {
    pub restored: f64,
    pub staged: f64,
    pub published: f64,
    pub kills: usize,
    /// The shards that were begun, which is more than there are if a kill cut some off.
    pub exports: u64,
    pub most_connections: usize,
}

impl Scenario {
    /// What each stage would need if it never had to wait for another.
    pub fn stages_alone(&self) -> [(&'static str, f64); 7] {
        let sum = |part: fn(&Table) -> f64| self.tables.iter().map(part).sum::<f64>();
        let (staged, rates) = (sum(|table| table.staged_bytes) / 1e6, self.rates);
        let on_connections = sum(|table| table.export_seconds + table.checksum_seconds);
        [
            ("restore", self.restore.map_or(0.0, |rate| sum(|table| table.bytes) / 1e6 / rate)),
            ("export and source checksum", on_connections / self.limits.connections as f64),
            ("decoding and encoding", sum(|table| table.computing_seconds) / self.cores as f64),
            ("upload", staged / rates.upload),
            ("read-back", staged / rates.read_back),
            ("COPY", staged / rates.copy),
            ("target checksum", staged / rates.target_checksum),
        ]
    }

    /// It blocks, on a runtime of its own.
    pub fn simulate(&self) -> Result<Outcome> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let restored = self.stages_alone()[0].1;
        let read = runtime.map_err(Error::internal)?.block_on(Round::new(self).run())?;
        Ok(Outcome { restored, staged: restored + read.staged, published: restored + read.published, ..read })
    }
}
