//! What the operator allows, and the orders that change it on a live run.

use redferry_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Window, memory};

/// The unit of `--max-rate` and `--max-memory`.
pub(crate) const MEGABYTE: f64 = 1e6;
const DEFAULT_MEMORY_SHARE: f64 = 0.75;
const WHOLE_SOURCE: u8 = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The most reads that run at once.
    pub connections: usize,
    /// So many reads may run whatever the load.
    pub min_connections: usize,
    /// The percent of the source's CPU that may be busy, other people's work included. 100 turns sampling off.
    pub source_load: u8,
    /// The cap on all reads together.
    pub mb_per_second: Option<f64>,
    /// The exporter's own memory. Without it, three quarters of what the machine or its cgroup has, if that is known.
    pub memory_mb: Option<u64>,
    /// When reads may start. Empty for always.
    pub hours: Vec<Window>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 16,
            min_connections: 1,
            source_load: 70,
            mb_per_second: None,
            memory_mb: None,
            hours: Vec::new(),
        }
    }
}

impl Limits {
    /// Refuses limits under which a run could not go on, and names the flag.
    pub fn check(&self) -> Result<()> {
        let Self { connections, min_connections, source_load, .. } = *self;
        let (message, hint) = if connections == 0 {
            ("--connections is 0".into(), "Give 1 or more; `redferry pause` holds a live run")
        } else if min_connections == 0 {
            ("--min-connections is 0".into(), "Give 1 or more")
        } else if min_connections > connections {
            let message = format!("--min-connections {min_connections} is more than --connections {connections}");
            (message, "Lower the first or raise the second")
        } else if !(1..=WHOLE_SOURCE).contains(&source_load) {
            (format!("--max-source-load is {source_load}"), "Give a percent from 1 to 100")
        } else if let Some(rate) = self.mb_per_second.filter(|rate| !(rate.is_finite() && *rate > 0.0)) {
            (format!("--max-rate is {rate}"), "Give a number of megabytes per second above 0")
        } else if self.memory_mb == Some(0) {
            ("--max-memory is 0".into(), "Give a number of megabytes above 0")
        } else {
            return Ok(());
        };
        Err(Error::usage(message).with_hint(hint))
    }

    /// `memory_mb`, or else its default on this machine.
    pub fn memory_limit_mb(&self) -> Option<u64> {
        self.memory_mb.or_else(|| Some((memory::capacity_bytes()? as f64 * DEFAULT_MEMORY_SHARE / MEGABYTE) as u64))
    }

    pub(crate) fn watches_source(&self) -> bool {
        self.source_load < WHOLE_SOURCE
    }

    /// The nearest number of reads that these limits allow. Never 0, even under limits that fail the check.
    pub(crate) fn fit(&self, reads: usize) -> usize {
        reads.max(self.min_connections).min(self.connections).max(1)
    }

    /// These limits after an [`Order::Limit`].
    pub(crate) fn changed(&self, connections: Option<usize>, load: Option<u8>, rate: Option<f64>) -> Result<Self> {
        let connections = connections.unwrap_or(self.connections);
        let changed = Self {
            connections,
            // No order moves the minimum, so it must not stand in the way of one.
            min_connections: self.min_connections.min(connections),
            source_load: load.unwrap_or(self.source_load),
            mb_per_second: rate.or(self.mb_per_second).filter(|rate| *rate != 0.0),
            ..self.clone()
        };
        changed.check().map(|()| changed)
    }
}

/// What an operator tells a live run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// Running reads end, and no new one starts.
    Pause,
    Resume,
    /// Changes the limits that it names. A rate of 0 lifts the cap.
    Limit {
        connections: Option<usize>,
        source_load: Option<u8>,
        mb_per_second: Option<f64>,
    },
}
