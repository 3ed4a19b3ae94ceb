//! Builds one Arrow column from SQL Server values. This is where the type mapping meets the values.

use std::mem;
use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray, StringArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};
use redferry_core::{Change, Changes, SqlType, TargetType};

use crate::text::{push_decimal, push_encoded, push_guid, push_time, push_utf16};
use crate::value::{DAY_1970, LAST_DAY, TICKS_PER_DAY};
use crate::variant::push_variant;
use crate::{Value, clr};

const NOT_ITS_TYPE: &str = "a value is not of the column's type, or is out of its range";

/// What [`Value::Bytes`] stands for in a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The bytes as SQL Server stores them.
    Stored,
    /// Text that the server sent as UTF-16 bytes.
    Utf16,
    /// A shape that the server converted: a big-endian SRID, then WKB.
    SridAndWkb,
}

enum Values {
    Bits(BooleanBufferBuilder),
    SmallInts(Vec<i16>),
    Ints(Vec<i32>),
    BigInts(Vec<i64>),
    Reals(Vec<f32>),
    Floats(Vec<f64>),
    Decimals {
        unscaled: Vec<i128>,
        scale: u8,
        limit: u128,
    },
    Dates(Vec<i32>),
    Timestamps(Vec<i64>),
    /// Text or binary: the bytes of all values, and where each one ends.
    Variable {
        bytes: Vec<u8>,
        ends: Vec<i32>,
    },
}

/// What the target's type could not keep.
#[derive(Default)]
struct Losses {
    seventh_digits: u64,
    offsets: u64,
    srids: u64,
}

pub(crate) struct ColumnBuilder {
    values: Values,
    sql_type: SqlType,
    form: Form,
    null_rows: Vec<usize>,
    losses: Losses,
    /// Rows in which U+FFFD stands for something that was not Unicode.
    pub(crate) invalid_rows: Vec<usize>,
}

impl ColumnBuilder {
    pub(crate) fn new(sql_type: SqlType, form: Form) -> Self {
        let values = match TargetType::of(sql_type) {
            TargetType::Boolean => Values::Bits(BooleanBufferBuilder::new(0)),
            TargetType::SmallInt => Values::SmallInts(Vec::new()),
            TargetType::Integer => Values::Ints(Vec::new()),
            TargetType::BigInt => Values::BigInts(Vec::new()),
            TargetType::Real => Values::Reals(Vec::new()),
            TargetType::Double => Values::Floats(Vec::new()),
            TargetType::Decimal { precision, scale } => {
                Values::Decimals { unscaled: Vec::new(), scale, limit: 10u128.pow(precision.into()) }
            }
            TargetType::Date => Values::Dates(Vec::new()),
            TargetType::Timestamp | TargetType::TimestampTz => Values::Timestamps(Vec::new()),
            TargetType::Time | TargetType::Varchar(_) | TargetType::Varbyte(_) => {
                Values::Variable { bytes: Vec::new(), ends: vec![0] }
            }
        };
        Self { values, sql_type, form, null_rows: Vec::new(), losses: Losses::default(), invalid_rows: Vec::new() }
    }

    /// Appends the value of `row`, and returns how many bytes of text or binary that took.
    // Callers pass a known variant, so inlining leaves one test of the column's kind.
    #[inline(always)]
    pub(crate) fn push(&mut self, row: usize, value: Value<'_>) -> Result<usize, &'static str> {
        match (&mut self.values, value) {
            (_, Value::Null) => self.push_null(row),
            (Values::Bits(bits), Value::Bit(bit)) => bits.append(bit),
            (Values::SmallInts(all), Value::Int(number)) => all.push(number.try_into().or(Err(NOT_ITS_TYPE))?),
            (Values::Ints(all), Value::Int(number)) => all.push(number.try_into().or(Err(NOT_ITS_TYPE))?),
            (Values::BigInts(all), Value::Int(number)) => all.push(number),
            (Values::BigInts(all), Value::Bytes(bytes)) if self.sql_type == SqlType::RowVersion => {
                all.push(i64::from_be_bytes(bytes.try_into().or(Err(NOT_ITS_TYPE))?));
            }
            (Values::Reals(all), Value::Real(number)) => all.push(number),
            (Values::Floats(all), Value::Float(number)) => all.push(number),
            (Values::Decimals { unscaled: all, scale: expected, limit }, Value::Decimal { unscaled, scale })
                if scale == *expected && unscaled.unsigned_abs() < *limit =>
            {
                all.push(unscaled);
            }
            (Values::Dates(all), Value::Date { days }) if days <= LAST_DAY => all.push(days as i32 - DAY_1970 as i32),
            (Values::Timestamps(all), _) => {
                let (days, ticks) = value.moment().ok_or(NOT_ITS_TYPE)?;
                // Cutting the time of day before adding the days makes dates before 1970 floor too.
                all.push((i64::from(days) - DAY_1970) * 86_400_000_000 + (ticks / 10) as i64);
                self.losses.seventh_digits += u64::from(ticks % 10 != 0);
                if let Value::DateTimeOffset { offset_minutes, .. } = value {
                    self.losses.offsets += u64::from(offset_minutes != 0);
                }
            }
            (Values::Variable { bytes, ends }, _) => {
                let start = bytes.len();
                let valid = match value {
                    Value::Utf16(text) => push_utf16(bytes, text),
                    Value::Encoded(text, encoding) => push_encoded(bytes, text, encoding),
                    Value::Text(text) => {
                        bytes.extend_from_slice(text.as_bytes());
                        true
                    }
                    _ => push_other(bytes, value, self.sql_type, self.form, &mut self.losses)?,
                };
                if !valid {
                    self.invalid_rows.push(row);
                }
                if self.sql_type.is_blank_padded() {
                    let padding = bytes[start..].iter().rev().take_while(|&&byte| byte == b' ').count();
                    bytes.truncate(bytes.len() - padding);
                }
                ends.push(bytes.len().try_into().or(Err("a value is larger than 2 GB"))?);
                return Ok(bytes.len() - start);
            }
            _ => return Err(NOT_ITS_TYPE),
        }
        Ok(0)
    }

    fn push_null(&mut self, row: usize) {
        self.null_rows.push(row);
        match &mut self.values {
            Values::Bits(bits) => bits.append(false),
            Values::SmallInts(all) => all.push(0),
            Values::Ints(all) | Values::Dates(all) => all.push(0),
            Values::BigInts(all) | Values::Timestamps(all) => all.push(0),
            Values::Reals(all) => all.push(0.0),
            Values::Floats(all) => all.push(0.0),
            Values::Decimals { unscaled, .. } => unscaled.push(0),
            Values::Variable { bytes, ends } => ends.push(bytes.len() as i32),
        }
    }

    pub(crate) fn take_losses(&mut self, column: &str, changes: &mut Changes) {
        let losses = mem::take(&mut self.losses);
        changes.add(column, Change::SeventhDigitCut, losses.seventh_digits);
        changes.add(column, Change::OffsetDropped, losses.offsets);
        changes.add(column, Change::SridDropped, losses.srids);
    }

    /// Takes the `rows` values pushed so far, and leaves room for as many again.
    pub(crate) fn finish(&mut self, rows: usize, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(rows + 1);
            valid.append_n(rows, true);
            self.null_rows.drain(..).filter(|&row| row < rows).for_each(|row| valid.set_bit(row, false));
            NullBuffer::new(valid.finish())
        });
        match &mut self.values {
            Values::Bits(bits) if bits.len() == rows => Ok(Arc::new(BooleanArray::new(bits.finish(), nulls))),
            Values::Bits(_) => Err(ArrowError::InvalidArgumentError("a row is incomplete".into())),
            Values::SmallInts(all) => primitive::<Int16Type>(all, nulls, data_type),
            Values::Ints(all) => primitive::<Int32Type>(all, nulls, data_type),
            Values::BigInts(all) => primitive::<Int64Type>(all, nulls, data_type),
            Values::Reals(all) => primitive::<Float32Type>(all, nulls, data_type),
            Values::Floats(all) => primitive::<Float64Type>(all, nulls, data_type),
            Values::Decimals { unscaled, .. } => primitive::<Decimal128Type>(unscaled, nulls, data_type),
            Values::Dates(all) => primitive::<Date32Type>(all, nulls, data_type),
            Values::Timestamps(all) => primitive::<TimestampMicrosecondType>(all, nulls, data_type),
            Values::Variable { bytes, ends } => {
                let (offsets, bytes) = (OffsetBuffer::new(take_all(ends).into()), take_all(bytes).into());
                ends.push(0);
                let is_text = matches!(self.sql_type, SqlType::Char(_) | SqlType::NChar(_) | SqlType::Guid);
                Ok(match data_type {
                    DataType::Binary => Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?),
                    _ if cfg!(debug_assertions) || !is_text => Arc::new(StringArray::try_new(offsets, bytes, nulls)?),
                    // SAFETY: every value came from a `str` or out of a decoder, so it is UTF-8 by itself, and the
                    // lengths were checked with the binary array.
                    _ => {
                        let (offsets, bytes, nulls) = BinaryArray::try_new(offsets, bytes, nulls)?.into_parts();
                        Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) })
                    }
                })
            }
        }
    }
}

/// Appends a value that becomes text or binary by more than transcoding. Returns false for invalid text.
fn push_other(
    out: &mut Vec<u8>,
    value: Value<'_>,
    sql_type: SqlType,
    form: Form,
    losses: &mut Losses,
) -> Result<bool, &'static str> {
    match (sql_type, value) {
        (_, Value::Bytes(bytes)) if form == Form::Utf16 => return Ok(push_utf16(out, bytes)),
        (SqlType::Variant, _) => push_variant(out, value).ok_or(NOT_ITS_TYPE)?,
        (SqlType::Binary(_) | SqlType::Clr, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
        (SqlType::Guid, Value::Guid(stored)) => push_guid(out, &stored),
        (SqlType::Decimal { .. }, Value::Decimal { unscaled, scale }) => push_decimal(out, unscaled, scale),
        (SqlType::Time { .. }, Value::Time { ticks }) if ticks < TICKS_PER_DAY => {
            losses.seventh_digits += u64::from(ticks % 10 != 0);
            push_time(out, ticks, 6);
        }
        (SqlType::HierarchyId, Value::Bytes(bytes)) => clr::push_hierarchy_path(out, bytes)?,
        (SqlType::Geography | SqlType::Geometry, Value::Bytes(bytes)) => {
            let geography = sql_type == SqlType::Geography;
            let srid = if form == Form::SridAndWkb {
                let (srid, wkb) = bytes.split_first_chunk().ok_or(NOT_ITS_TYPE)?;
                out.extend_from_slice(wkb);
                i32::from_be_bytes(*srid)
            } else {
                clr::push_wkb(out, bytes, geography)?
            };
            losses.srids += u64::from(srid != if geography { 4326 } else { 0 });
        }
        _ => return Err(NOT_ITS_TYPE),
    }
    Ok(true)
}

fn take_all<T>(values: &mut Vec<T>) -> Vec<T> {
    let room = values.len() + values.len() / 16;
    mem::replace(values, Vec::with_capacity(room))
}

fn primitive<T: ArrowPrimitiveType>(
    values: &mut Vec<T::Native>,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef, ArrowError> {
    Ok(Arc::new(PrimitiveArray::<T>::try_new(take_all(values).into(), nulls)?.with_data_type(data_type.clone())))
}
