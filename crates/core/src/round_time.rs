//! How long reading a source will take, scaled up from samples of its tables.

use serde::Serialize;

/// What the whole of one table will cost, in seconds of one connection or one core.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TableCost {
    pub export: f64,
    /// One pass of the source's checksum, if it was measured.
    pub checksum: Option<f64>,
    pub checksum_passes: u32,
    /// The part of all that which is redferry's own computing.
    pub computing: f64,
    pub decoded_bytes: f64,
    /// As Parquet.
    pub staged_bytes: f64,
    /// The share of the rows that its largest shard has, which no other connection can help with.
    pub largest_share: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    pub connections: usize,
    pub cores: usize,
    pub mb_per_second: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RoundTime {
    /// From the start of a round until every shard is read and summed.
    pub seconds: f64,
    /// Until every table is published in Redshift, at assumed rates for S3, COPY and its checksum.
    pub seconds_until_published: f64,
    /// Over all tables, as if on one connection.
    pub export_seconds: f64,
    pub checksum_seconds: f64,
    pub connections: usize,
    /// What sets `seconds`, in words.
    pub limited_by: &'static str,
}

/// Each table's seconds for all passes of its checksum. One that was not measured costs as much, beside its export, as
/// those that were.
pub fn checksum_seconds(tables: &[TableCost]) -> Vec<f64> {
    let measured = tables.iter().filter_map(|table| Some((table.export, table.checksum?)));
    let (export, checksum) = measured.fold((0.0, 0.0), |sum, table| (sum.0 + table.0, sum.1 + table.1));
    let ratio = if export > 0.0 { checksum / export } else { 1.0 };
    tables.iter().map(|it| it.checksum.unwrap_or(it.export * ratio) * f64::from(it.checksum_passes)).collect()
}

impl RoundTime {
    /// The least that a round needs, which is the tightest of its bounds.
    pub fn of(tables: &[TableCost], capacity: Capacity) -> Self {
        let sum = |part: &dyn Fn(&TableCost) -> f64| tables.iter().map(part).fold(0.0, |sum, part| sum + part);
        let checksums = checksum_seconds(tables);
        let (export_seconds, checksum_seconds) =
            (sum(&|table| table.export), checksums.iter().fold(0.0, |sum, it| sum + it));
        let longest =
            tables.iter().zip(&checksums).map(|(table, checksum)| (table.export + checksum) * table.largest_share);
        let bounds = [
            ((export_seconds + checksum_seconds) / capacity.connections as f64, "the number of connections"),
            (longest.fold(0.0, f64::max), "the largest shard"),
            (sum(&|table| table.computing) / capacity.cores as f64, "this machine's cores"),
            (capacity.mb_per_second.map_or(0.0, |rate| sum(&|table| table.decoded_bytes) / 1e6 / rate), "--max-rate"),
        ];
        let (seconds, limited_by) =
            bounds.into_iter().fold(bounds[0], |most, next| if next.0 > most.0 { next } else { most });
        let (seconds_until_published, connections) = (seconds, capacity.connections);
        Self { seconds, seconds_until_published, export_seconds, checksum_seconds, connections, limited_by }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_bound_sets_the_time() {
        let even = TableCost { export: 100.0, checksum_passes: 1, largest_share: 0.01, ..TableCost::default() };
        let measured = TableCost { checksum: Some(300.0), decoded_bytes: 5e9, ..even };
        let capacity = Capacity { connections: 8, cores: 2, mb_per_second: None };
        let time = |other, capacity| {
            let time = RoundTime::of(&[measured, other], capacity);
            (time.seconds, time.limited_by)
        };
        assert_eq!(time(even, capacity), (100.0, "the number of connections"));
        assert_eq!(
            time(TableCost { largest_share: 1.0, checksum_passes: 2, ..even }, capacity),
            (700.0, "the largest shard")
        );
        assert_eq!(time(TableCost { computing: 300.0, ..even }, capacity), (150.0, "this machine's cores"));
        assert_eq!(time(even, Capacity { mb_per_second: Some(10.0), ..capacity }), (500.0, "--max-rate"));
        assert_eq!(RoundTime::of(&[], capacity).seconds, 0.0);
    }
}
