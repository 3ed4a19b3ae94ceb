//! The board as Prometheus reads it. No metric names a table.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use redferry_core::{Error, Result, ShardStatus};
use redferry_throttle::Reading;
use serde::Serialize;

use crate::{Board, Phase, Table};

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

fn label(name: &'static str, value: impl Serialize) -> Labels {
    vec![(name, serde_json::json!(value).as_str().unwrap_or_default().into())]
}

pub(crate) fn render(board: &Board, pace: Option<&Reading>, is_live: bool) -> Result<String> {
    let mut registry = Registry::with_prefix("redferry");
    let of_pace = |figure: fn(&Reading) -> usize| pace.map(|pace| figure(pace) as f64);
    for (name, help, value) in [
        ("running", "Whether a statement is running", Some(f64::from(is_live))),
        ("ok", "Whether the last statement ended well", board.ending.as_ref().map(|ending| f64::from(ending.ok))),
        ("progress_ratio", "The share of the chosen tables that is read, by size", Some(board.progress)),
        ("remaining_seconds", "An estimate of the time until all is read", board.seconds_left.filter(|_| is_live)),
        ("connections_in_use", "Reads of the source that are running", of_pace(|pace| pace.in_use)),
        ("connections_allowed", "Reads that the throttle allows", of_pace(|pace| pace.allowed)),
        ("reads_waiting", "Reads that wait for a connection", of_pace(|pace| pace.waiting)),
        ("differing_rows", "Rows that verify --rows has listed", Some(board.differing_rows as f64)),
    ] {
        value.into_iter().for_each(|value| registry.register(name, help, ConstGauge::new(value)));
    }
    registry.register("rows_read", "Rows that this statement has read", ConstCounter::new(board.rows_read));

    let (tables, shards) = (Family::<Labels, Gauge>::default(), Family::<Labels, Gauge>::default());
    for phase in Phase::ALL {
        let count = board.tables.iter().filter(|table| table.phase == phase).count();
        tables.get_or_create(&label("state", phase)).set(count as i64);
    }
    for status in [ShardStatus::Pending, ShardStatus::Running, ShardStatus::Done, ShardStatus::Failed] {
        let count: usize = board.tables.iter().map(|table| table.shards.matches(Table::letter(status)).count()).sum();
        shards.get_or_create(&label("state", status)).set(count as i64);
    }
    let steps = Family::<Labels, Counter<f64, AtomicU64>>::default();
    for (step, &seconds) in &board.seconds_in {
        steps.get_or_create(&label("step", step)).inc_by(seconds);
    }
    registry.register("tables", "Tables by state", tables);
    registry.register("shards", "Shards by state", shards);
    registry.register("step_seconds", "Time in each step, added up over shards and tables", steps);
    let mut text = String::new();
    encode(&mut text, &registry).map(|()| text).map_err(Error::internal)
}
