//! Cuts a table into key ranges of even size.
//!
//! The key's histogram costs no scan, and is used when it is fresh and fine enough. Otherwise the server sorts a
//! sample of pages, which also copes with skewed and composite keys. Either way, the server confirms the order of
//! the cuts.

use redferry_core::{Bounds, Column, Cut, KeyRange, Result, Shard, ShardSize, Step, Table, cuts_from_steps};

use crate::Pool;
use crate::catalog::{Index, Layout};
use crate::driver::{Row, for_each_row};
use crate::facts::unless_refused;
use crate::sql::{self, Rows, Select};

/// A range on a key that does not order the rows may cost the server a scan, so there are few of them.
const MAX_UNORDERED_SHARDS: u64 = 16;
/// A histogram is not used if one shard would be this much larger than its share,
const MAX_IMBALANCE: f64 = 1.35;
/// or if the table's row count has moved by this fraction of a shard since it was built.
const MAX_DRIFT: f64 = 0.25;
/// A shard's size then varies by about a fourteenth.
const SAMPLED_PAGES_PER_SHARD: f64 = 200.0;
/// A longer list of constants is slow to compile.
const CUTS_PER_QUERY: usize = 500;

pub(crate) async fn plan(pool: &Pool, table: &Table, layout: &Layout, size: ShardSize) -> Result<Vec<Shard>> {
    let count = size.shard_count(layout.rows, table.estimated_bytes);
    let planner = Planner { pool, table, layout };
    let shards = match (&layout.clustered, layout.partition_column, &layout.unique) {
        _ if count == 1 => None,
        (Some(clustered), ..) => planner.by_index(clustered, count).await?,
        (None, Some(column), _) => planner.by_partitions(&table.columns[column], count).await?,
        (None, None, Some(unique)) => planner.by_index(unique, count.min(MAX_UNORDERED_SHARDS)).await?,
        (None, None, None) => None,
    };
    Ok(shards.unwrap_or_else(|| vec![Shard { bounds: Bounds::Whole, estimated_rows: layout.rows }]))
}

/// The columns that [`plan`] cuts by, or a first part of them.
pub(crate) fn key<'a>(table: &'a Table, layout: &Layout) -> Vec<&'a Column> {
    match (&layout.clustered, layout.partition_column, &layout.unique) {
        (Some(index), ..) | (None, None, Some(index)) => index_key(table, index),
        (None, Some(column), _) => vec![&table.columns[column]],
        (None, None, None) => Vec::new(),
    }
}

/// Where one value of the index holds more than a shard, the unique key divides its rows.
fn index_key<'a>(table: &'a Table, index: &Index) -> Vec<&'a Column> {
    let tie_breakers = table.key.iter().filter(|position| !index.is_unique && !index.key.contains(position));
    let columns = index.key.iter().chain(tie_breakers).map(|&position| &table.columns[position]);
    columns.take_while(|column| sql::can_bound(column.sql_type)).collect()
}

/// Cuts one shard into about `parts`, by sorting its own keys. The outer bounds stay as they are.
pub(crate) async fn split(
    pool: &Pool,
    table: &Table,
    layout: &Layout,
    shard: &Shard,
    parts: u64,
) -> Result<Vec<Shard>> {
    let (planner, key) = (Planner { pool, table, layout }, key(table, layout));
    let (from, to, narrowest) = match &shard.bounds {
        Bounds::Keys(range) if layout.clustered.is_some() => {
            (range.from.clone(), range.to.clone(), range.columns.len())
        }
        Bounds::Whole => {
            return plan(pool, table, layout, ShardSize::of_rows(shard.estimated_rows.div_ceil(parts))).await;
        }
        // More ranges of a heap would be more scans of it.
        _ => return Ok(vec![shard.clone()]),
    };
    let rows = Rows::within(&table.name, &table.columns, &shard.bounds)?;
    // A cut of more columns than an outer bound has may not be known to lie within it.
    for key in [key.len(), narrowest].into_iter().filter_map(|width| key.get(..width)) {
        let Some(mut cuts) = planner.cuts_from_rows(&rows, key, parts, None).await? else { continue };
        cuts.retain(|cut| Some(cut) != from.as_ref());
        let edges: Vec<_> = from.iter().chain(&cuts).chain(&to).cloned().collect();
        if !cuts.is_empty() && planner.can_cut_at(key, &edges).await? {
            let names: Vec<_> = key.iter().map(|column| column.name.clone()).collect();
            let estimated_rows = shard.estimated_rows / (cuts.len() as u64 + 1);
            let ranges = KeyRange::between(&names, &edges).into_iter().skip(usize::from(from.is_some()));
            let shard = |range| Shard { bounds: Bounds::Keys(range), estimated_rows };
            return Ok(ranges.take(cuts.len() + 1).map(shard).collect());
        }
    }
    Ok(vec![shard.clone()])
}

struct Planner<'a> {
    pool: &'a Pool,
    table: &'a Table,
    layout: &'a Layout,
}

impl Planner<'_> {
    async fn by_index(&self, index: &Index, count: u64) -> Result<Option<Vec<Shard>>> {
        let (key, rows) = (index_key(self.table, index), Rows::all(&self.table.name));
        let Some(first) = key.first() else { return Ok(None) };
        if let Some((cuts, shares)) = self.cuts_from_histogram(first, index, count).await? {
            return Ok(Some(self.shards(&key[..1], &cuts, &shares)));
        }
        let percent = 100.0 * SAMPLED_PAGES_PER_SHARD * count as f64 / self.layout.row_pages as f64;
        let sampled = if percent < 50.0 { self.cuts_from_rows(&rows, &key, count, Some(percent)).await? } else { None };
        let cuts = match sampled {
            Some(cuts) => Some(cuts),
            None => self.cuts_from_rows(&rows, &key, count, None).await?,
        };
        Ok(cuts.map(|cuts| self.shards(&key, &cuts, &vec![1.0 / (cuts.len() + 1) as f64; cuts.len() + 1])))
    }

    async fn cuts_from_histogram(
        &self,
        column: &Column,
        index: &Index,
        count: u64,
    ) -> Result<Option<(Vec<Cut>, Vec<f64>)>> {
        let select = Select::texts(
            &[
                &sql::bound_text("h.range_high_key", column.sql_type),
                "CONVERT(bigint, h.range_rows)",
                "CONVERT(bigint, h.equal_rows)",
            ],
            &format!(
                "FROM sys.dm_db_stats_histogram({}, {}) AS h ORDER BY h.step_number",
                self.layout.object_id, index.id
            ),
        );
        let read_steps = |row: Row<'_>| {
            Ok([
                Step { rows: row.number(1)?, end: cut(&row, 1, false) },
                Step { rows: row.number(2)?, end: cut(&row, 1, true) },
            ])
        };
        let Some(steps) = self.collect(&select, read_steps).await? else { return Ok(None) };
        let steps = steps.concat();
        let (rows, counted) = (self.layout.rows as f64, steps.iter().map(|step| step.rows).sum::<f64>());
        let (cuts, shares) = cuts_from_steps(&steps, count);
        let is_fresh = (rows - counted).abs() <= MAX_DRIFT * rows / count as f64;
        let is_even = shares.iter().all(|share| share * count as f64 <= MAX_IMBALANCE);
        Ok((is_fresh && is_even && self.can_cut_at(&[column], &cuts).await?).then_some((cuts, shares)))
    }

    /// The keys that start each `count`th of the sorted rows, of all pages or of `percent` of them.
    async fn cuts_from_rows(
        &self,
        rows: &Rows,
        key: &[&Column],
        count: u64,
        percent: Option<f64>,
    ) -> Result<Option<Vec<Cut>>> {
        let names: Vec<_> = key.iter().map(|column| sql::column_name(column)).collect();
        let aliased: Vec<_> = names.iter().enumerate().map(|(at, name)| format!("{name} AS k{at}")).collect();
        let texts: Vec<_> =
            key.iter().enumerate().map(|(at, column)| sql::bound_text(&format!("s.k{at}"), column.sql_type)).collect();
        let sample = percent.map(|percent| format!(" TABLESAMPLE SYSTEM ({percent:.6} PERCENT)")).unwrap_or_default();
        let filter = rows.filter.as_ref().map(|filter| format!(" WHERE {filter}")).unwrap_or_default();
        let rest = format!(
            "FROM (SELECT {}, ROW_NUMBER() OVER (ORDER BY {}) AS place, COUNT_BIG(*) OVER () AS total FROM {} AS t{sample}{filter}) AS s \
             WHERE s.place > 1 AND (s.place - 1) * {count} / s.total > (s.place - 2) * {count} / s.total ORDER BY s.place {}",
            aliased.join(", "),
            names.join(", "),
            rows.source,
            sql::ONE_CORE,
        );
        let cuts = self.collect(&Select::texts(&texts, &rest), |row| Ok(cut(&row, key.len(), false))).await?;
        let mut cuts: Vec<_> = cuts.into_iter().flatten().flatten().collect();
        cuts.dedup();
        Ok(self.can_cut_at(key, &cuts).await?.then_some(cuts))
    }

    /// Whether there are cuts, and they still ascend after their trip through text. Otherwise ranges would overlap,
    /// and their rows would be copied twice with every checksum in agreement.
    async fn can_cut_at(&self, key: &[&Column], cuts: &[Cut]) -> Result<bool> {
        for start in (0..cuts.len()).step_by(CUTS_PER_QUERY) {
            // Each run ends with the first cut of the next.
            let run = &cuts[start..cuts.len().min(start + CUTS_PER_QUERY + 1)];
            let places = self.collect(&sql::sorted_cuts(key, run), |row| row.number::<usize>(0)).await?;
            if !places.is_some_and(|places| places.into_iter().eq(0..run.len())) {
                return Ok(false);
            }
        }
        Ok(!cuts.is_empty())
    }

    /// Ranges of whole partitions. They hold boundary values, because a split or a merge renumbers partitions.
    async fn by_partitions(&self, column: &Column, count: u64) -> Result<Option<Vec<Shard>>> {
        let select = Select::texts(
            &[&sql::bound_text("v.value", column.sql_type), "p.rows", "f.boundary_value_on_right"],
            &format!(
                "FROM sys.partitions AS p \
                 JOIN sys.indexes AS i ON i.object_id = p.object_id AND i.index_id = p.index_id \
                 JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id \
                 JOIN sys.partition_functions AS f ON f.function_id = s.function_id \
                 LEFT JOIN sys.partition_range_values AS v ON v.function_id = f.function_id AND v.boundary_id = p.partition_number \
                 WHERE p.object_id = {} AND p.index_id <= 1 ORDER BY p.partition_number",
                self.layout.object_id
            ),
        );
        let steps =
            self.collect(&select, |row| Ok(Step { rows: row.number(1)?, end: cut(&row, 1, !row.flag(2)) })).await?;
        let (cuts, shares) = cuts_from_steps(&steps.unwrap_or_default(), count);
        Ok(self.can_cut_at(&[column], &cuts).await?.then(|| self.shards(&[column], &cuts, &shares)))
    }

    /// `None` if the server refuses the query: the next way of cutting is tried, and at worst the table is one shard.
    async fn collect<T: Send>(
        &self,
        select: &Select,
        read: impl Fn(Row<'_>) -> Result<T> + Send + Sync,
    ) -> Result<Option<Vec<T>>> {
        let mut items = Vec::new();
        let mut lease = self.pool.lease().await?;
        let outcome = for_each_row(lease.driver(), select, |row| read(row).map(|item| items.push(item))).await;
        Ok(unless_refused(lease.finish(outcome))?.map(|()| items))
    }

    fn shards(&self, key: &[&Column], cuts: &[Cut], shares: &[f64]) -> Vec<Shard> {
        let names: Vec<_> = key.iter().map(|column| column.name.clone()).collect();
        let shard = |(range, share): (KeyRange, &f64)| Shard {
            bounds: Bounds::Keys(range),
            estimated_rows: (share * self.layout.rows as f64).round() as u64,
        };
        KeyRange::between(&names, cuts).into_iter().zip(shares).map(shard).collect()
    }
}

/// The cut at the key in the row's first `width` columns. A NULL ends the key, since it lies below every value.
fn cut(row: &Row<'_>, width: usize, after: bool) -> Option<Cut> {
    let values: Vec<String> = (0..width).map_while(|column| row.optional(column).map(Into::into)).collect();
    let is_usable = !values.is_empty() && !row.is_inexact && values.iter().all(|value| sql::is_safe_bound(value));
    is_usable.then_some(Cut { values, after })
}
