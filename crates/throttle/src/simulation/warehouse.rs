//! The yardstick: 10 TB in 4,000 tables, on a day with two failures.

use std::time::Duration;

use super::{Rates, Scenario, Table};
use crate::Limits;

const BYTES: f64 = 10e12;
const TABLES: i32 = 4000;
/// The table of rank n has a size in proportion to n to this power. The largest is then 39% of all.
const SKEW: f64 = -1.5;
const SHARD_BYTES: f64 = 200e6;
const STAGED_SHARE: f64 = 0.3;
const CONNECTIONS: usize = 32;
/// In bytes of the source a second. Export and checksum are of one connection, and computing is of one core.
const EXPORT_RATE: f64 = 310e6 / CONNECTIONS as f64;
const CHECKSUM_RATE: f64 = 20e6;
const COMPUTING_RATE: f64 = 100e6;
const RESTORE_MB_PER_SECOND: f64 = 1000.0;
const HOUR: Duration = Duration::from_secs(3600);

pub fn ten_terabytes() -> Scenario {
    let weights = (1..=TABLES).map(|rank| f64::from(rank).powf(SKEW));
    let total: f64 = weights.clone().sum();
    let table = |weight: f64| {
        let bytes = BYTES * weight / total;
        Table {
            bytes,
            decoded_bytes: bytes,
            staged_bytes: bytes * STAGED_SHARE,
            shards: (bytes / SHARD_BYTES).ceil() as u64,
            largest_share: 0.0,
            export_seconds: bytes / EXPORT_RATE,
            checksum_seconds: bytes / CHECKSUM_RATE,
            computing_seconds: bytes / COMPUTING_RATE,
        }
    };
    Scenario {
        tables: weights.map(table).collect(),
        limits: Limits { connections: CONNECTIONS, ..Limits::default() },
        cores: 16,
        lanes: 4,
        rates: Rates::ASSUMED,
        restore: Some(RESTORE_MB_PER_SECOND),
        source_load: Some((5.0, 1.5)),
        kills: (0..8).map(|half_day| HOUR * (12 * half_day + 1)).collect(),
        downtime: Duration::from_secs(300),
    }
}
