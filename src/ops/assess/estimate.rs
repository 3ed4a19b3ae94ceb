//! The time of a round, from a simulation of the measured tables.

use std::time::Duration;

use redferry_core::{Capacity, Result, RoundTime, TableCost, checksum_seconds};
use redferry_throttle::Limits;
use redferry_throttle::simulation::{Rates, Scenario, Table};

use super::AssessedTable;
use crate::source::cores;

/// It blocks.
pub(super) fn round_time(
    tables: &[AssessedTable],
    costs: &[TableCost],
    limits: Limits,
    lanes: usize,
) -> Result<RoundTime> {
    let capacity = Capacity { connections: limits.connections, cores: cores(), mb_per_second: limits.mb_per_second };
    let simulated = |((table, cost), checksum_seconds): ((&AssessedTable, &TableCost), f64)| Table {
        bytes: table.bytes as f64,
        decoded_bytes: cost.decoded_bytes,
        staged_bytes: cost.staged_bytes,
        shards: table.shards,
        largest_share: cost.largest_share,
        export_seconds: cost.export,
        checksum_seconds,
        computing_seconds: cost.computing,
    };
    let scenario = Scenario {
        tables: tables.iter().zip(costs).zip(checksum_seconds(costs)).map(simulated).collect(),
        limits,
        cores: capacity.cores,
        lanes,
        rates: Rates::ASSUMED,
        restore: None,
        source_load: None,
        kills: Vec::new(),
        downtime: Duration::ZERO,
    };
    let (mut round, outcome) = (RoundTime::of(costs, capacity), scenario.simulate()?);
    // No bound of the source's explains so long a time.
    if outcome.staged > 1.5 * round.seconds + 60.0 {
        round.limited_by = "the assumed rates of S3 and Redshift";
    }
    (round.seconds, round.seconds_until_published) = (outcome.staged, outcome.published);
    Ok(round)
}
