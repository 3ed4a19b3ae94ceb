//! Reads what a design wants to know of a table's rows. Every read passes the throttle.

use async_trait::async_trait;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{cast, max, min};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use futures::TryStreamExt;
use redferry_columns::Decoded;
use redferry_core::{Error, Mapping, Result, Shard};
use redferry_throttle::Throttle;
use redferry_throttle::schedule::side_by_side;
use redferry_tsql::design::{Measurements, Spread, Survey};

use crate::ops::reader::Reader;
use crate::source::{BatchSink, Slice};

/// A sample is the first rows of some shards, which a server finds by one seek each.
const SAMPLED_SHARDS: usize = 16;
const SAMPLED_ROWS: usize = 1000;

pub(super) async fn take(
    reader: &Reader,
    mapping: &Mapping,
    survey: &Survey,
    shards: &[Shard],
    warnings: &mut Vec<String>,
) -> Measurements {
    let (table, mut measured) = (Table { reader, mapping }, Measurements::default());
    let mut warn =
        |what: &str, error: Error| warnings.push(format!("{what} could not be measured: {}", error.message()));
    if !survey.spread.is_empty() && shards.len() > 1 {
        let sampled: Vec<_> = shards.iter().step_by(shards.len().div_ceil(SAMPLED_SHARDS)).cloned().collect();
        match table.fold(&survey.spread, &sampled, Some(SAMPLED_ROWS), add_texts).await {
            Ok(columns) => {
                let skew = |runs: Vec<Texts>| runs.into_iter().collect::<Spread>().skew();
                measured.skew = columns.into_iter().filter_map(|(at, runs)| Some((at, skew(runs)?))).collect();
            }
            Err(error) => warn("its skew", error),
        }
    }
    if let Some(identity) = survey.identity {
        match table.fold(&[identity], shards, None, add_extremes).await {
            Ok(columns) => {
                measured.identity = Some(columns.into_iter().flat_map(|(_, all)| all).flatten().reduce(span))
            }
            Err(error) => warn("the last value of its identity", error),
        }
    }
    if !survey.widths.is_empty() {
        match table.fold(&survey.widths, shards, None, add_longest).await {
            Ok(columns) => {
                let longest = |(at, all): (usize, Vec<Option<u32>>)| Some((at, all.into_iter().flatten().max()?));
                measured.longest = columns.into_iter().filter_map(longest).collect();
            }
            Err(error) => warn("the widths of its text", error),
        }
    }
    measured
}

type Texts = Vec<Option<String>>;
type Add<T> = fn(&mut T, &ArrayRef) -> Result<()>;

fn add_texts(texts: &mut Texts, values: &ArrayRef) -> Result<()> {
    let values = cast(values, &DataType::Utf8).map_err(Error::internal)?;
    texts.extend(values.as_string::<i32>().iter().map(|value| value.map(str::to_lowercase)));
    Ok(())
}

fn add_extremes(extremes: &mut Option<(i64, i64)>, values: &ArrayRef) -> Result<()> {
    let values = cast(values, &DataType::Int64).map_err(Error::internal)?;
    let values = values.as_primitive::<Int64Type>();
    *extremes = extremes.iter().copied().chain(min(values).zip(max(values))).reduce(span);
    Ok(())
}

fn span(one: (i64, i64), other: (i64, i64)) -> (i64, i64) {
    (one.0.min(other.0), one.1.max(other.1))
}

fn add_longest(longest: &mut Option<u32>, values: &ArrayRef) -> Result<()> {
    let values = values.as_string_opt::<i32>().ok_or_else(|| Error::internal("a text column holds no text"))?;
    *longest = values.iter().flatten().map(|text| text.len() as u32).max().max(*longest);
    Ok(())
}

struct Table<'a> {
    reader: &'a Reader,
    mapping: &'a Mapping,
}

impl Table<'_> {
    /// Each of the columns, with what its values in each shard add up to.
    async fn fold<T: Default + Clone + Send + 'static>(
        &self,
        positions: &[usize],
        shards: &[Shard],
        limit: Option<usize>,
        add: Add<T>,
    ) -> Result<Vec<(usize, Vec<T>)>> {
        let columns: Vec<_> = positions.iter().map(|&at| self.mapping.columns[at].source.clone()).collect();
        let mut reads = Vec::new();
        for Shard { bounds, .. } in shards {
            let slice = Slice { table: self.mapping.source.clone(), columns: columns.clone(), bounds: bounds.clone() };
            reads.push(fold_slice(self.reader.clone(), slice, limit, add));
        }
        let mut by_column: Vec<_> = positions.iter().map(|&at| (at, Vec::new())).collect();
        let mut ended = side_by_side(reads, self.reader.connections());
        while let Some(totals) = ended.try_next().await? {
            by_column.iter_mut().zip(totals).for_each(|((_, all), total)| all.push(total));
        }
        Ok(by_column)
    }
}

async fn fold_slice<T: Default + Clone + Send>(
    reader: Reader,
    slice: Slice,
    limit: Option<usize>,
    add: Add<T>,
) -> Result<Vec<T>> {
    let attempt = || async {
        let (totals, throttle) = (vec![T::default(); slice.columns.len()], reader.throttle.clone());
        let mut sink = Folding { totals, add, throttle, room: limit.unwrap_or(usize::MAX), has_enough: false };
        let read = reader.source.read(&slice, limit, &mut sink).await;
        if sink.has_enough { Ok(sink.totals) } else { read.map(|()| sink.totals) }
    };
    reader.read(&slice.table, &slice.table, attempt).await
}

struct Folding<T> {
    totals: Vec<T>,
    add: Add<T>,
    throttle: Throttle,
    room: usize,
    has_enough: bool,
}

#[async_trait]
impl<T: Send> BatchSink for Folding<T> {
    async fn push(&mut self, decoded: Decoded) -> Result<()> {
        let rows = decoded.batch.num_rows();
        let batch = decoded.batch.slice(0, rows.min(self.room));
        let bytes = batch.columns().iter().map(|values| values.to_data().get_slice_memory_size().unwrap_or(0));
        let bytes = bytes.sum::<usize>() as u64;
        self.throttle.pace(bytes).await;
        for (total, values) in self.totals.iter_mut().zip(batch.columns()) {
            (self.add)(total, values)?;
        }
        // A file reads on past a limit, until its sink fails.
        self.has_enough = rows > self.room;
        self.room -= batch.num_rows();
        if self.has_enough { Err(Error::interrupted()) } else { Ok(()) }
    }
}
