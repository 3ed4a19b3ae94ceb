//! Finds which values of a column equal a literal, whatever casts DataFusion puts between the two.
//!
//! The casts here never reverse an order. So a binary search with DataFusion's own casts and comparison finds the
//! edges, and no rule of rounding has to be known twice.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use redferry_core::TargetType;
use redferry_core::pushdown::{unit_text, units};

pub(super) struct Thresholds<'a> {
    data_type: DataType,
    range: RangeInclusive<i128>,
    casts: &'a [&'a DataType],
}

impl<'a> Thresholds<'a> {
    /// `None` unless the column counts in whole units, and the casts keep its order.
    pub(super) fn new(target_type: TargetType, data_type: &DataType, casts: &'a [&'a DataType]) -> Option<Self> {
        let sources = std::iter::once(data_type).chain(casts.iter().copied());
        let is_ordered = sources.zip(casts).all(|(from, to)| keeps_order(from, to));
        Some(Self { data_type: data_type.clone(), range: units(target_type)?, casts }).filter(|_| is_ordered)
    }

    /// The units that equal `literal`. All before the span are less, and all after it greater.
    pub(super) fn equal_to(&self, literal: &ScalarValue) -> Option<Range<i128>> {
        // DataFusion's comparisons and lists differ on -0 and NaN.
        let is_odd = |number: f64| number.is_nan() || (number == 0.0 && number.is_sign_negative());
        match *literal {
            ScalarValue::Float32(Some(number)) if is_odd(number.into()) => return None,
            ScalarValue::Float64(Some(number)) if is_odd(number) => return None,
            _ if literal.is_null() || self.value(0)?.data_type() != literal.data_type() => return None,
            _ => {}
        }
        // A cast fails only for values that are too far from zero.
        let order =
            |count: i128| self.value(count).and_then(|value| value.partial_cmp(literal)).unwrap_or(count.cmp(&0));
        let first = |from: i128, holds: fn(Ordering) -> bool| {
            let (mut low, mut high) = (from, self.range.end() + 1);
            while low < high {
                let middle = low + (high.abs_diff(low) / 2) as i128;
                (low, high) = if holds(order(middle)) { (low, middle) } else { (middle + 1, high) };
            }
            low
        };
        let start = first(*self.range.start(), Ordering::is_ge);
        Some(start..first(start, Ordering::is_gt))
    }

    /// What the filter sees of a column that holds so many units.
    fn value(&self, count: i128) -> Option<ScalarValue> {
        let small = count as i64;
        let value = match &self.data_type {
            DataType::Boolean => (count != 0).into(),
            DataType::Int16 => (count as i16).into(),
            DataType::Int32 => (count as i32).into(),
            DataType::Int64 => small.into(),
            DataType::Decimal128(precision, scale) => ScalarValue::Decimal128(Some(count), *precision, *scale),
            DataType::Date32 => ScalarValue::Date32(Some(count as i32)),
            DataType::Time64(_) => ScalarValue::Time64Microsecond(Some(small)),
            DataType::Timestamp(_, zone) => ScalarValue::TimestampMicrosecond(Some(small), zone.clone()),
            DataType::Utf8 => unit_text(TargetType::Time, count)?.into(),
            _ => return None,
        };
        self.casts.iter().try_fold(value, |value, to| value.cast_to(to).ok().filter(|cast| !cast.is_null()))
    }
}

/// Text here is always a time of day, which sorts as it counts.
fn keeps_order(from: &DataType, to: &DataType) -> bool {
    let is_exact =
        |each: &DataType| each.is_integer() || matches!(each, DataType::Decimal128(..) | DataType::Decimal256(..));
    let is_moment = |each: &DataType| match each {
        // Other zones may put their clocks back.
        DataType::Timestamp(_, zone) => matches!(zone.as_deref(), None | Some("UTC" | "+00:00")),
        other => *other == DataType::Date32,
    };
    let is_time = |each: &DataType| matches!(each, DataType::Time32(_) | DataType::Time64(_));
    (is_exact(from) && (is_exact(to) || matches!(to, DataType::Float32 | DataType::Float64)))
        || (is_moment(from) && is_moment(to))
        || (from.is_string() && to.is_string())
        || ((from.is_string() || is_time(from)) && is_time(to))
}
