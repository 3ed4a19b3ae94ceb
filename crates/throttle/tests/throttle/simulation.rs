//! The simulated round.

use std::time::Duration;

use redferry_throttle::Limits;
use redferry_throttle::simulation::{Rates, Scenario, Table, ten_terabytes};

const FREE: Rates = Rates { upload: 1e12, read_back: 1e12, copy: 1e12, target_checksum: 1e12, statement_seconds: 0.0 };

/// One table of 40 shards, each 10 seconds of a connection and 100 MB of Parquet, on 4 connections.
fn small() -> Scenario {
    let table =
        Table { shards: 40, export_seconds: 300.0, checksum_seconds: 100.0, staged_bytes: 4e9, ..Table::default() };
    let limits = Limits { connections: 4, ..Limits::default() };
    Scenario {
        tables: vec![table],
        limits,
        rates: FREE,
        restore: None,
        kills: Vec::new(),
        source_load: None,
        ..ten_terabytes()
    }
}

#[track_caller]
fn assert_takes(seconds: f64, expected: f64) {
    assert!((seconds - expected).abs() < 0.5, "{seconds} and not {expected}");
}

#[test]
fn the_slowest_stage_sets_the_time() {
    assert_takes(small().simulate().unwrap().published, 100.0);
    // The first COPY starts with 8 shards, after 20 seconds.
    let slow_copy = Scenario { rates: Rates { copy: 10.0, ..FREE }, ..small() }.simulate().unwrap();
    assert_takes(slow_copy.staged, 100.0);
    assert_takes(slow_copy.published, 420.0);
    let uneven = Scenario { tables: vec![Table { largest_share: 0.5, ..small().tables[0] }], ..small() };
    assert_takes(uneven.simulate().unwrap().staged, 200.0);
}

#[test]
fn a_kill_costs_the_running_shards_and_the_downtime() {
    let (kills, downtime) = (vec![Duration::from_secs(35)], Duration::from_secs(60));
    let outcome = Scenario { kills, downtime, ..small() }.simulate().unwrap();
    assert_eq!((outcome.kills, outcome.exports), (1, 44));
    assert_takes(outcome.published, 165.0);
}

#[test]
fn the_throttle_spares_a_busy_source() {
    let tables = vec![Table { shards: 400, export_seconds: 4000.0, ..Table::default() }];
    let outcome = Scenario { tables, source_load: Some((45.0, 10.0)), ..small() }.simulate().unwrap();
    assert!((1700.0..2600.0).contains(&outcome.staged), "two reads fit under 70%: {outcome:?}");
}

#[test]
fn ten_terabytes_take_little_longer_than_their_slowest_stage_once_they_are_restored() {
    let scenario = ten_terabytes();
    let slowest = scenario.stages_alone().into_iter().map(|(_, seconds)| seconds).fold(0.0, f64::max);
    let outcome = scenario.simulate().unwrap();
    assert_eq!((outcome.kills, outcome.most_connections), (2, 32));
    assert!((slowest..slowest * 1.1).contains(&(outcome.published - outcome.restored)), "{outcome:?} {slowest}");
    assert!(outcome.published < 24.0 * 3600.0);
}
