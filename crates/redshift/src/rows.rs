//! Reads a live table back as Arrow batches.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array, Int16Array,
    Int32Array, Int64Array, RecordBatch, RecordBatchOptions, StringArray, TimestampMicrosecondArray,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use redferry_columns::stage_schema;
use redferry_core::pushdown::{Clause, Condition, Item, Request};
use redferry_core::{Error, Mapping, Result, TableName, TargetType};

use crate::checksum::unreadable;
use crate::link::{Row, number, only_row};
use crate::sql::checksum::Operand;
use crate::{Redshift, sql};

/// One read of a live table.
#[derive(Debug, Clone)]
pub struct Read {
    pub(crate) table: TableName,
    pub(crate) operands: Vec<Operand>,
    relation: String,
    limit: Option<usize>,
    is_one_row: bool,
}

impl Read {
    /// The condition in Redshift's SQL, as far as Redshift can test it.
    pub fn clause(mapping: &Mapping, condition: &Condition) -> Option<Clause> {
        condition.clause(&|column, test| sql::rows::clause(&mapping.columns[column], test))
    }

    /// Whether Redshift can compute these items of a summary.
    pub fn can_summarize(mapping: &Mapping, items: &[Item]) -> bool {
        items
            .iter()
            .all(|item| item.target_type(|at| mapping.columns[at].target_type).is_some_and(sql::rows::can_group_by))
    }

    pub fn new(mapping: &Mapping, request: &Request) -> Result<Self> {
        let operand = |(at, item): (usize, &Item)| {
            Some(Operand::new(&format!("v{at}"), item.target_type(|column| mapping.columns[column].target_type)?))
        };
        let operands: Option<Vec<_>> = request.items.iter().enumerate().map(operand).collect();
        let operands = operands.ok_or_else(|| Error::internal("Redshift cannot compute an aggregate"))?;
        Ok(Self {
            table: mapping.target.clone(),
            relation: sql::rows::relation(mapping, request, &operands),
            operands,
            // Redshift's LIMIT is a 32-bit integer.
            limit: request.limit.filter(|&rows| i32::try_from(rows).is_ok()),
            is_one_row: request.is_summary && request.keys().next().is_none(),
        })
    }

    /// The query, without the outer SELECT that puts its values into a form that loses nothing.
    pub fn sql(&self) -> String {
        self.limit.map_or_else(|| self.relation.clone(), |rows| format!("{} LIMIT {rows}", self.relation))
    }

    /// Whether only a count can tell that it gives at most so many rows.
    pub fn may_exceed(&self, rows: u64) -> bool {
        !self.is_one_row && self.limit.is_none_or(|limit| limit as u64 > rows)
    }

    fn subquery(&self) -> String {
        format!("({}) AS chosen", self.relation)
    }
}

impl Redshift {
    /// The live table's rows, in no order, with the staged schema projected to `columns`.
    pub fn rows(
        &self,
        mapping: &Mapping,
        columns: &[usize],
        limit: Option<usize>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let request =
            Request { items: columns.iter().copied().map(Item::Column).collect(), limit, ..Request::default() };
        let (redshift, mapping, schema) = (self.clone(), mapping.clone(), stage_schema(mapping).project(columns));
        let start = async move {
            let schema = Arc::new(schema.map_err(Error::internal)?);
            let pages = redshift.fetch(Read::new(&mapping, &request)?).await?;
            Ok::<_, Error>(pages.map(move |page| {
                let (arrays, rows) = page?;
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                RecordBatch::try_new_with_options(schema.clone(), arrays, &options)
                    .map_err(|error| Error::damaged(error).within(&mapping.target))
            }))
        };
        stream::once(start).try_flatten().boxed()
    }

    /// Whether the read has more than so many rows, whatever its limit.
    pub async fn exceeds(&self, read: &Read, rows: u64) -> Result<bool> {
        let query = sql::rows::count(&read.relation, rows.saturating_add(1));
        let counted = self.retrying(|| async { self.query(&query).await.map_err(unreadable) }).await?;
        Ok(only_row(&counted)?.number::<u64>(0)? > rows)
    }

    /// The read's rows over the connection, a page at a time: the columns in their staged types, and their length.
    pub async fn fetch(&self, mut read: Read) -> Result<BoxStream<'static, Result<(Vec<ArrayRef>, usize)>>> {
        self.measure(&mut read).await?;
        let query = sql::checksum::select(&read.operands, &read.subquery(), read.limit);
        let pages = self.retrying(|| async { self.0.link.clone().pages(&query).await.map_err(unreadable) }).await?;
        let decode = move |page: Vec<Row>| Ok((arrays(&read.operands, &page)?, page.len()));
        Ok(pages.map(move |page| page.and_then(&decode)).boxed())
    }

    /// Finds how many pieces the read's binary values have.
    pub(crate) async fn measure(&self, read: &mut Read) -> Result<()> {
        let from = read.subquery();
        self.count_pieces_in(&mut read.operands, &from).await
    }
}

pub(crate) fn arrays(operands: &[Operand], page: &[Row]) -> Result<Vec<ArrayRef>> {
    let array = |(operand, pieces)| joined(operand, pieces, page.len(), |row, at| page[row].optional(at));
    placed(operands).map(array).collect()
}

/// Each operand with the positions of its pieces in a row.
pub(crate) fn placed(operands: &[Operand]) -> impl Iterator<Item = (&Operand, Range<usize>)> {
    operands.iter().scan(0, |next, operand| {
        *next += operand.pieces;
        Some((operand, *next - operand.pieces..*next))
    })
}

/// The column whose pieces `text` gives by row and position.
pub(crate) fn joined<'a>(
    operand: &Operand,
    pieces: Range<usize>,
    rows: usize,
    text: impl Fn(usize, usize) -> Option<&'a str>,
) -> Result<ArrayRef> {
    let value = |row| match text(row, pieces.start)? {
        whole if pieces.len() == 1 => Some(whole.into()),
        _ => Some(pieces.clone().filter_map(|at| text(row, at)).collect::<String>().into()),
    };
    let values: Vec<Option<Cow<'_, str>>> = (0..rows).map(value).collect();
    column(operand.target_type, &values.iter().map(Option::as_deref).collect::<Vec<_>>())
}

/// The staged form of values that [`sql::checksum::select`] has turned into text.
pub(crate) fn column(target_type: TargetType, texts: &[Option<&str>]) -> Result<ArrayRef> {
    fn read<T, A: FromIterator<Option<T>>>(texts: &[Option<&str>], value: impl Fn(&str) -> Result<T>) -> Result<A> {
        texts.iter().map(|text| text.map(&value).transpose()).collect()
    }
    Ok(match target_type {
        TargetType::Boolean => Arc::new(read::<_, BooleanArray>(texts, |text| Ok(number::<u8>(text)? != 0))?),
        TargetType::SmallInt => Arc::new(read::<i16, Int16Array>(texts, number)?),
        TargetType::Integer => Arc::new(read::<i32, Int32Array>(texts, number)?),
        TargetType::BigInt => Arc::new(read::<i64, Int64Array>(texts, number)?),
        TargetType::Real => Arc::new(read::<_, Float32Array>(texts, |text| Ok(float(text)? as f32))?),
        TargetType::Double => Arc::new(read::<_, Float64Array>(texts, float)?),
        TargetType::Decimal { precision, scale } => {
            let array = read::<_, Decimal128Array>(texts, |text| unscaled(text, scale.into()))?;
            Arc::new(array.with_precision_and_scale(precision, scale as i8).map_err(Error::internal)?)
        }
        TargetType::Date => Arc::new(read::<i32, Date32Array>(texts, number)?),
        TargetType::Time => Arc::new(read::<_, StringArray>(texts, time)?),
        TargetType::Timestamp => Arc::new(read::<i64, TimestampMicrosecondArray>(texts, number)?),
        TargetType::TimestampTz => {
            Arc::new(read::<i64, TimestampMicrosecondArray>(texts, number)?.with_timezone("UTC"))
        }
        TargetType::Varchar(_) => Arc::new(texts.iter().copied().collect::<StringArray>()),
        TargetType::Varbyte(_) => Arc::new(read::<_, BinaryArray>(texts, bytes)?),
    })
}

fn float(token: &str) -> Result<f64> {
    match token.parse::<i64>() {
        Ok(bits) => Ok(f64::from_bits(bits.unsigned_abs()).copysign(bits as f64)),
        // NaN or an infinity.
        Err(_) => number(token),
    }
}

fn unscaled(text: &str, scale: usize) -> Result<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.len() > scale {
        return Err(Error::damaged(format!("Redshift holds {text} in a column that should have {scale} decimals")));
    }
    number(&format!("{whole}{fraction:0<scale$}"))
}

fn time(token: &str) -> Result<String> {
    let micros: u64 = number(token)?;
    let seconds = micros / 1_000_000;
    Ok(format!("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60, micros % 1_000_000))
}

fn bytes(hex: &str) -> Result<Vec<u8>> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    let bytes = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>();
    bytes.ok_or_else(|| Error::damaged("Redshift answered with something other than hex digits for a binary value"))
}
