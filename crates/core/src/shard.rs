//! Shards: the units of work, retry and resume. Their bounds are fixed once and stored.

use serde::{Deserialize, Serialize};

/// How large a shard should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShardSize {
    pub rows: u64,
    /// Source bytes. Where rows are wide, this limit is met first.
    pub bytes: u64,
}

impl ShardSize {
    /// More shards than this in one table cost more to track than they save; past it they grow instead.
    pub const MAX_SHARDS: u64 = 100_000;

    pub fn of_rows(rows: u64) -> Self {
        Self { rows: rows.max(1), bytes: 512 << 20 }
    }

    /// Into how many even shards a table of this size is cut.
    pub fn shard_count(self, rows: u64, bytes: u64) -> u64 {
        rows.div_ceil(self.rows).max(bytes.div_ceil(self.bytes)).min(rows).clamp(1, Self::MAX_SHARDS)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub bounds: Bounds,
    /// For progress only.
    pub estimated_rows: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bounds {
    Whole,
    Keys(KeyRange),
    Spans(Vec<FileSpan>),
}

/// Whole rows of one data file in an archive: the bytes `start..end` once it is unpacked.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileSpan {
    pub file: String,
    pub start: u64,
    pub end: u64,
}

/// A place between two rows in the server's order of the key, in which NULL comes first.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cut {
    /// The server's text for the first columns of the key. Only the server compares them.
    pub values: Vec<String>,
    /// Whether rows equal to `values` lie below the cut, and not above it.
    pub after: bool,
}

/// The rows between two cuts. An absent cut leaves that end open, so stale cuts cost balance and never rows.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyRange {
    pub columns: Vec<String>,
    pub from: Option<Cut>,
    pub to: Option<Cut>,
}

impl KeyRange {
    /// The ranges that `cuts`, in the server's order, divide a table into.
    pub fn between(columns: &[String], cuts: &[Cut]) -> Vec<Self> {
        let edges = || cuts.iter().cloned().map(Some);
        let (froms, tos) = (std::iter::once(None).chain(edges()), edges().chain([None]));
        froms.zip(tos).map(|(from, to)| Self { columns: columns.to_vec(), from, to }).collect()
    }
}

/// Rows that a histogram or a list of partitions cannot divide, and the cut that ends them, if one can.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub rows: f64,
    pub end: Option<Cut>,
}

/// Picks, for each of `shards` equal shares of the rows, the end of the step nearest to it.
/// Returns the cuts and each range's share of all rows, from which the caller judges whether they are even enough.
pub fn cuts_from_steps(steps: &[Step], shards: u64) -> (Vec<Cut>, Vec<f64>) {
    let total: f64 = steps.iter().map(|step| step.rows).sum();
    let size = total / shards as f64;
    let (mut cuts, mut shares) = (Vec::new(), Vec::new());
    let (mut passed, mut last_cut) = (0.0, 0.0);
    for (step, next) in steps.iter().zip(steps.iter().skip(1)) {
        passed += step.rows;
        let goal = ((last_cut / size).round() + 1.0) * size;
        let nearest = passed + next.rows / 2.0 >= goal;
        if let Some(end) = &step.end
            && nearest
            && passed > last_cut
            && passed < total
            && goal < total - size / 2.0
        {
            cuts.push(end.clone());
            shares.push((passed - last_cut) / total);
            last_cut = passed;
        }
    }
    shares.push(if total > 0.0 { (total - last_cut) / total } else { 1.0 });
    (cuts, shares)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(rows: &[f64]) -> Vec<Step> {
        let step =
            |(at, &rows): (usize, &f64)| Step { rows, end: Some(Cut { values: vec![at.to_string()], after: true }) };
        rows.iter().enumerate().map(step).collect()
    }

    #[test]
    fn even_steps_give_even_shards() {
        let (cuts, shares) = cuts_from_steps(&steps(&[10.0; 200]), 4);
        assert_eq!(cuts.iter().map(|cut| cut.values[0].as_str()).collect::<Vec<_>>(), ["49", "99", "149"]);
        assert_eq!(shares, [0.25; 4]);
    }

    #[test]
    fn a_heavy_step_stands_alone_and_shows_in_the_shares() {
        let (_, shares) = cuts_from_steps(&steps(&[10.0, 80.0, 5.0, 5.0]), 10);
        assert_eq!(shares, [0.1, 0.8, 0.1]);
    }

    #[test]
    fn no_rows_give_one_range() {
        assert_eq!(cuts_from_steps(&steps(&[0.0, 0.0]), 4), (vec![], vec![1.0]));
        assert_eq!(cuts_from_steps(&[], 4), (vec![], vec![1.0]));
    }

    #[test]
    fn wide_rows_make_more_shards_but_never_empty_ones() {
        let size = ShardSize::of_rows(1_000_000);
        assert_eq!(size.shard_count(0, 0), 1);
        assert_eq!(size.shard_count(2_000_001, 1), 3);
        assert_eq!(size.shard_count(1000, 5 << 30), 10);
        assert_eq!(size.shard_count(2, 5 << 30), 2);
    }
}
