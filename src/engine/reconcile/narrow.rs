//! Finds the buckets of the row hash in which some sides differ.
//!
//! Each pass makes every side hash all its rows, so there are as few as the network allows: the sums of a pass, and
//! the rows that are left at the end, should each be a small share of the table.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use redferry_core::{Buckets, HashEncoding, Result};

use super::rows::Choice;
use super::side::{Home, Side};

/// That share is one in so many.
const SHARE: u64 = 400;
/// So few rows are fetched sooner than another pass is made.
const FEW_ROWS: u64 = 256;
/// The most sums that a side keeps.
const MOST_SUMS: u64 = 1 << 16;
/// A server needs a scan for each 4,000 chosen buckets. With more than this, one plain read of all rows is cheaper.
const MOST_CHOSEN: usize = 16_000;

/// `None` if the sides are equal. The source, if it is among them, comes first.
pub(super) async fn narrow(sides: &[&Side], encoding: HashEncoding) -> Result<Option<Choice>> {
    let Some((last, first)) = sides.last().zip(sides.first()) else { return Ok(None) };
    let source_parts = if matches!(first.home, Home::Source(_)) { first.parts.len().max(1) as u64 } else { 1 };
    let mut modulus = (last.count().await? / SHARE / source_parts).clamp(16, MOST_SUMS);
    let (mut choice, mut table_rows, mut rows_before) = (Choice::all(encoding), None, u64::MAX);
    loop {
        let summed = try_join_all(sides.iter().map(|side| side.sums(&choice, modulus)).collect::<Vec<_>>()).await?;
        let buckets: BTreeSet<u64> = summed.iter().flat_map(|side| side.sums.keys().copied()).collect();
        let differs = |bucket: &u64| summed.iter().any(|side| side.sums.get(bucket) != summed[0].sums.get(bucket));
        let rows_in = |bucket: &u64| summed.iter().filter_map(|side| Some(side.sums.get(bucket)?.rows)).max();
        let table_rows = *table_rows.get_or_insert_with(|| buckets.iter().filter_map(rows_in).sum::<u64>());
        let remainders: Vec<_> = buckets.into_iter().filter(differs).collect();
        let (count, rows) = (remainders.len() as u64, remainders.iter().filter_map(rows_in).sum::<u64>());
        let remote_parts = summed.iter().map(|side| side.remote_parts).max().unwrap_or(0);
        if remainders.is_empty() {
            return Ok(None);
        }
        if remainders.len() > MOST_CHOSEN && remote_parts > 0 {
            return Ok(Some(choice));
        }
        choice.buckets = Buckets { modulus, remainders };
        // With this many new buckets for each, their sums and the rows that will be left cost the same.
        let fan = (rows / count / remote_parts.max(1)).isqrt().min(MOST_SUMS / count);
        let has_helped = rows <= std::mem::replace(&mut rows_before, rows) / 2;
        if remote_parts == 0 || fan < 2 || !has_helped || rows <= FEW_ROWS.max(table_rows / SHARE) {
            return Ok(Some(choice));
        }
        // The hash has 56 bits.
        match modulus.checked_mul(fan).filter(|finer| *finer < 1 << 56) {
            Some(finer) => modulus = finer,
            None => return Ok(Some(choice)),
        }
    }
}
