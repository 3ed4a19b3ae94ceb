//! Values as Redshift prints them. One that its type would round or cut does not fit.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::builder::{
    BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float32Builder, Float64Builder, Int16Builder,
    Int32Builder, Int64Builder, PrimitiveBuilder, StringBuilder, Time64MicrosecondBuilder, TimestampMicrosecondBuilder,
};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ArrowPrimitiveType};
use chrono::{Datelike, NaiveDate};
use redferry_columns::loaded_type;
use redferry_core::TargetType;

use crate::Field;

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
const MOST_SHORT_DIGITS: usize = 18;
const DAYS_BEFORE_1970: i32 = 719_163;

/// What a builder starts with, so that it seldom has to grow.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    rows: usize,
    text_bytes: usize,
}

impl Room {
    pub(super) fn like(column: &ArrayRef) -> Self {
        let bytes = column.as_string_opt::<i32>().map_or(0, |texts| texts.value_data().len());
        Self { rows: column.len(), text_bytes: bytes + bytes / 16 }
    }
}

pub(super) enum Builder {
    Boolean(BooleanBuilder),
    SmallInt(Int16Builder),
    Integer(Int32Builder),
    BigInt(Int64Builder),
    Real(Float32Builder),
    Double(Float64Builder),
    Decimal { values: Decimal128Builder, bound: u128, scale: usize },
    Date(Date32Builder),
    Time(Time64MicrosecondBuilder),
    Timestamp { values: TimestampMicrosecondBuilder, has_zone: bool },
    Text { values: StringBuilder, width: usize, is_padded: bool },
    Binary { values: BinaryBuilder, width: usize },
}

impl Builder {
    pub(super) fn new(field: &Field, Room { rows, text_bytes }: Room) -> Self {
        let data_type = loaded_type(field.target_type);
        match field.target_type {
            TargetType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            TargetType::SmallInt => Self::SmallInt(PrimitiveBuilder::with_capacity(rows)),
            TargetType::Integer => Self::Integer(PrimitiveBuilder::with_capacity(rows)),
            TargetType::BigInt => Self::BigInt(PrimitiveBuilder::with_capacity(rows)),
            TargetType::Real => Self::Real(PrimitiveBuilder::with_capacity(rows)),
            TargetType::Double => Self::Double(PrimitiveBuilder::with_capacity(rows)),
            TargetType::Decimal { precision, scale } => Self::Decimal {
                values: PrimitiveBuilder::with_capacity(rows).with_data_type(data_type),
                bound: 10_u128.pow(precision.into()),
                scale: scale.into(),
            },
            TargetType::Date => Self::Date(PrimitiveBuilder::with_capacity(rows)),
            TargetType::Time => Self::Time(PrimitiveBuilder::with_capacity(rows)),
            TargetType::Timestamp | TargetType::TimestampTz => Self::Timestamp {
                values: PrimitiveBuilder::with_capacity(rows).with_data_type(data_type),
                has_zone: field.target_type == TargetType::TimestampTz,
            },
            TargetType::Varchar(width) => Self::Text {
                values: StringBuilder::with_capacity(rows, text_bytes),
                width: width as usize,
                is_padded: field.is_padded,
            },
            TargetType::Varbyte(width) => Self::Binary { values: BinaryBuilder::new(), width: width as usize },
        }
    }

    /// Gives `None` if the value does not fit.
    #[inline]
    pub(super) fn push(&mut self, text: Option<&[u8]>) -> Option<()> {
        match self {
            Self::Boolean(values) => values.append_option(parsed(text, boolean)?),
            Self::SmallInt(values) => push(values, text, |text| integer(text)?.try_into().ok())?,
            Self::Integer(values) => push(values, text, |text| integer(text)?.try_into().ok())?,
            Self::BigInt(values) => push(values, text, integer)?,
            Self::Real(values) => push(values, text, |text| float(text, f32::is_infinite))?,
            Self::Double(values) => push(values, text, |text| float(text, f64::is_infinite))?,
            Self::Decimal { values, bound, scale } => {
                push(values, text, |text| decimal(text, *scale).filter(|digits| digits.unsigned_abs() < *bound))?;
            }
            Self::Date(values) => push(values, text, date)?,
            Self::Time(values) => push(values, text, |text| time(text).filter(|it| it.1.is_empty()).map(|it| it.0))?,
            Self::Timestamp { values, has_zone } => push(values, text, |text| timestamp(text, *has_zone))?,
            Self::Text { values, width, is_padded } => match text {
                None => values.append_null(),
                Some(text) => {
                    // SAFETY: ASCII is UTF-8.
                    let ascii = text.is_ascii().then(|| unsafe { str::from_utf8_unchecked(text) });
                    let text = ascii.or_else(|| str::from_utf8(text).ok())?;
                    let text = if *is_padded { text.trim_end_matches(' ') } else { text };
                    values.append_value((text.len() <= *width).then_some(text)?);
                }
            },
            Self::Binary { values, width } => match text {
                None => values.append_null(),
                Some(text) => values.append_value(hex::decode(text).ok().filter(|bytes| bytes.len() <= *width)?),
            },
        }
        Some(())
    }

    pub(super) fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Boolean(values) => Arc::new(values.finish()),
            Self::SmallInt(values) => Arc::new(values.finish()),
            Self::Integer(values) => Arc::new(values.finish()),
            Self::BigInt(values) => Arc::new(values.finish()),
            Self::Real(values) => Arc::new(values.finish()),
            Self::Double(values) => Arc::new(values.finish()),
            Self::Decimal { values, .. } => Arc::new(values.finish()),
            Self::Date(values) => Arc::new(values.finish()),
            Self::Time(values) => Arc::new(values.finish()),
            Self::Timestamp { values, .. } => Arc::new(values.finish()),
            Self::Text { values, .. } => Arc::new(values.finish()),
            Self::Binary { values, .. } => Arc::new(values.finish()),
        }
    }
}

/// As in COPY, blanks round a value that is not text mean nothing, and an empty one is NULL.
#[inline]
fn parsed<T>(text: Option<&[u8]>, parse: impl Fn(&[u8]) -> Option<T>) -> Option<Option<T>> {
    match text.unwrap_or_default().trim_ascii() {
        [] => Some(None),
        text => parse(text).map(Some),
    }
}

#[inline]
fn push<T: ArrowPrimitiveType>(
    values: &mut PrimitiveBuilder<T>,
    text: Option<&[u8]>,
    parse: impl Fn(&[u8]) -> Option<T::Native>,
) -> Option<()> {
    parsed(text, parse).map(|value| values.append_option(value))
}

fn boolean(text: &[u8]) -> Option<bool> {
    let is_any = |words: [&[u8]; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match text {
        b"t" | b"f" => Some(text == b"t"),
        _ if is_any([b"t", b"true", b"1"]) => Some(true),
        _ => is_any([b"f", b"false", b"0"]).then_some(false),
    }
}

/// Appends digits to a number. The caller knows that they are too few to overflow.
#[inline(always)]
fn short_digits(number: u64, text: &[u8]) -> Option<u64> {
    text.iter().try_fold(number, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0')))
}

#[inline(always)]
fn digits(text: &[u8]) -> Option<u64> {
    if (1..=MOST_SHORT_DIGITS).contains(&text.len()) {
        return short_digits(0, text);
    }
    let add = |sum: u64, digit: &u8| sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into());
    text.iter().try_fold(0, add).filter(|_| !text.is_empty())
}

fn signed(text: &[u8]) -> (i8, &[u8]) {
    match text {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] | rest => (1, rest),
    }
}

fn integer(text: &[u8]) -> Option<i64> {
    let (sign, text) = signed(text);
    (i128::from(sign) * i128::from(digits(text)?)).try_into().ok()
}

/// A number too large for the type would be read as an infinity.
fn float<T: FromStr + Copy>(text: &[u8], is_infinite: fn(T) -> bool) -> Option<T> {
    let value = str::from_utf8(text).ok()?.parse().ok();
    value.filter(|&value| !is_infinite(value) || !text.iter().any(u8::is_ascii_digit))
}

/// The digits without the point, if no digit but 0 lies beyond the scale.
#[inline]
fn decimal(text: &[u8], scale: usize) -> Option<i128> {
    let (sign, text) = signed(text);
    // Redshift prints every digit of the scale, so the point is seldom elsewhere.
    if text.len() <= MOST_SHORT_DIGITS
        && let Some((whole, [b'.', fraction @ ..])) = text.split_at_checked(text.len().wrapping_sub(scale + 1))
        && scale > 0
    {
        let unscaled = short_digits(short_digits(0, whole)?, fraction)?;
        return Some(i128::from(i64::from(sign) * unscaled as i64));
    }
    let (whole, fraction) = text.split_at(text.iter().position(|&byte| byte == b'.').unwrap_or(text.len()));
    let fraction = fraction.get(1..).unwrap_or_default();
    let (kept, beyond) = fraction.split_at(fraction.len().min(scale));
    let add = |sum: u128, digit: &u8| sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into());
    let unscaled = whole.iter().chain(kept).try_fold(0, add)?.checked_mul(10_u128.pow((scale - kept.len()) as u32))?;
    let is_exact = whole.len() + fraction.len() > 0 && beyond.iter().all(|&digit| digit == b'0');
    is_exact.then_some(i128::from(sign) * i128::try_from(unscaled).ok()?)
}

#[inline]
fn date(text: &[u8]) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    let (year, month, day) = (digits(&text[..4])?, digits(&text[5..7])?, digits(&text[8..])?);
    let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32).filter(|_| year > 0)?;
    Some(date.num_days_from_ce() - DAYS_BEFORE_1970)
}

/// Microseconds from midnight, and what follows them.
#[inline]
fn time(text: &[u8]) -> Option<(i64, &[u8])> {
    let [_, _, b':', _, _, b':', _, _, rest @ ..] = text else { return None };
    let (hour, minute, second) = (digits(&text[..2])?, digits(&text[3..5])?, digits(&text[6..8])?);
    let length = rest.strip_prefix(b".").map_or(0, |it| 1 + it.iter().take_while(|it| it.is_ascii_digit()).count());
    let micros = if length == 0 { 0 } else { decimal(&rest[..length], 6)? as i64 };
    let seconds = (hour < 24 && minute < 60 && second < 60).then_some(hour * 3600 + minute * 60 + second)?;
    Some((seconds as i64 * MICROS_PER_SECOND + micros, &rest[length..]))
}

fn timestamp(text: &[u8], has_zone: bool) -> Option<i64> {
    let (day, rest) = text.split_at_checked(10)?;
    let (micros, zone) = match rest {
        [] => (0, rest),
        [b' ' | b'T', rest @ ..] => time(rest)?,
        _ => return None,
    };
    let offset = match zone {
        [] => 0,
        [b'+' | b'-', ..] if has_zone => {
            let (sign, zone) = signed(zone);
            let mut units = [3600, 60, 1].into_iter();
            let add = |sum: u64, part: &[u8]| Some(sum + units.next()? * digits(part).filter(|_| part.len() == 2)?);
            i64::from(sign) * zone.split(|&byte| byte == b':').try_fold(0, add)? as i64
        }
        _ => return None,
    };
    Some(i64::from(date(day)?) * MICROS_PER_DAY + micros - offset * MICROS_PER_SECOND)
}
