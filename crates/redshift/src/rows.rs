//! Reads a live table back as Arrow batches.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array, Int16Array,
    Int32Array, Int64Array, RecordBatch, RecordBatchOptions, StringArray, TimestampMicrosecondArray,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use redferry_columns::stage_schema;
use redferry_core::{Error, Mapping, Result, TargetType};

use crate::checksum::unreadable;
use crate::link::{Row, number};
use crate::sql::checksum::Operand;
use crate::{Redshift, sql};

impl Redshift {
    /// The live table's rows, in no order, with the staged schema projected to `columns`.
    pub fn rows(
        &self,
        mapping: &Mapping,
        columns: &[usize],
        limit: Option<usize>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let (redshift, mapping, columns) = (self.clone(), mapping.clone(), columns.to_vec());
        let start = async move {
            let schema = Arc::new(stage_schema(&mapping).project(&columns).map_err(Error::internal)?);
            let chosen = columns.iter().map(|&at| &mapping.columns[at]);
            let mut operands: Vec<_> = chosen.map(|column| Operand::new(&column.name, column.target_type)).collect();
            redshift.count_pieces(&mut operands, &mapping.target).await?;
            let query = sql::checksum::select(&operands, &sql::table(&mapping.target), limit);
            let pages =
                redshift.retrying(|| async { redshift.0.link.clone().pages(&query).await.map_err(unreadable) }).await?;
            Ok::<_, Error>(pages.map(move |page| {
                let page = page?;
                let options = RecordBatchOptions::new().with_row_count(Some(page.len()));
                RecordBatch::try_new_with_options(schema.clone(), arrays(&operands, &page)?, &options)
                    .map_err(|error| Error::damaged(error).within(&mapping.target))
            }))
        };
        stream::once(start).try_flatten().boxed()
    }
}

pub(crate) fn arrays(operands: &[Operand], page: &[Row]) -> Result<Vec<ArrayRef>> {
    let mut next = 0;
    let array = |operand: &Operand| {
        let pieces = next..next + operand.pieces;
        next = pieces.end;
        let joined: Vec<Option<Cow<'_, str>>> = (page.iter())
            .map(|row| match row.optional(pieces.start)? {
                whole if pieces.len() == 1 => Some(whole.into()),
                _ => Some(pieces.clone().filter_map(|at| row.optional(at)).collect::<String>().into()),
            })
            .collect();
        column(operand.target_type, &joined.iter().map(Option::as_deref).collect::<Vec<_>>())
    };
    operands.iter().map(array).collect()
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
