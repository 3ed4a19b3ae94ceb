//! Brings a column to the type that redferry would give it. A value that would change on the way is set apart.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringArray, make_array, new_null_array};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{and, can_cast_types, cast, is_not_null, is_null, nullif, or};
use datafusion::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use redferry_core::Leeway;

type Result<T> = std::result::Result<T, ArrowError>;

pub(super) struct Fitted {
    /// NULL where a value does not fit.
    pub(super) values: ArrayRef,
    /// The text of each value that does not fit, if there is one.
    pub(super) misfits: Option<StringArray>,
}

pub(super) fn fit(held: &ArrayRef, to: &DataType, leeway: Leeway) -> Result<Fitted> {
    let held = respelled(in_microseconds(held, to)?, leeway);
    if held.data_type() == to {
        return Ok(Fitted { values: held, misfits: None });
    }
    let (values, is_misfit) = converted(&held, to)?;
    if is_misfit.true_count() == 0 {
        return Ok(Fitted { values, misfits: None });
    }
    let formatter = ArrayFormatter::try_new(&held, &FormatOptions::new())?;
    let misfits = (0..held.len()).map(|row| is_misfit.value(row).then(|| formatter.value(row).to_string())).collect();
    Ok(Fitted { values: nullif(&values, &is_misfit)?, misfits: Some(misfits) })
}

/// The values as `to`, and which of them that has changed.
fn converted(held: &ArrayRef, to: &DataType) -> Result<(ArrayRef, BooleanArray)> {
    let from = held.data_type();
    if !can_cast_types(from, to) || !can_cast_types(to, from) {
        return Ok((new_null_array(to, held.len()), is_not_null(held)?));
    }
    // Parsing straight into these would round without a word.
    let wider = match (from, to) {
        (DataType::Utf8, DataType::Decimal128(..)) => Some(DataType::Decimal256(76, 38)),
        (DataType::Utf8, DataType::Date32) => Some(DataType::Timestamp(TimeUnit::Microsecond, None)),
        _ => None,
    };
    let (values, is_changed) = match wider {
        Some(wider) => converted(&cast(held, &wider)?, to)?,
        None => {
            let values = cast(held, to)?;
            // Text spells one value in many ways, and a real that was loaded as text is not the real's own double.
            let is_changed = match (from, to) {
                (DataType::Utf8, _) | (DataType::Float64, DataType::Float32) => vec![false; held.len()].into(),
                _ => distinct(&cast(&values, from)?, held)?,
            };
            (values, is_changed)
        }
    };
    let is_lost = and(&is_not_null(held)?, &is_null(&values)?)?;
    Ok((values, or(&is_changed, &is_lost)?))
}

/// Cuts nanoseconds as a load does. A moment keeps its value in UTC, whatever zone it is shown in.
fn in_microseconds(held: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let zone = if let DataType::Timestamp(_, zone) = to { zone.clone() } else { None };
    let (unit, micros) = match held.data_type() {
        same if same == to => return Ok(held.clone()),
        DataType::Timestamp(unit, _) => (unit, DataType::Timestamp(TimeUnit::Microsecond, zone)),
        DataType::Time64(unit) => (unit, DataType::Time64(TimeUnit::Microsecond)),
        _ => return Ok(held.clone()),
    };
    let scale = |ticks: i64| match unit {
        TimeUnit::Second => ticks.saturating_mul(1_000_000),
        TimeUnit::Millisecond => ticks.saturating_mul(1000),
        TimeUnit::Microsecond => ticks,
        TimeUnit::Nanosecond => ticks.div_euclid(1000),
    };
    let ticks = cast(held, &DataType::Int64)?.as_primitive::<Int64Type>().unary::<_, Int64Type>(scale);
    Ok(make_array(ticks.into_data().into_builder().data_type(micros).build()?))
}

fn respelled(held: ArrayRef, leeway: Leeway) -> ArrayRef {
    let Some(texts) = held.as_string_opt::<i32>().map(IntoIterator::into_iter) else { return held };
    match leeway {
        Leeway::None => held.clone(),
        Leeway::Padding => Arc::new(texts.map(|text| Some(text?.trim_end_matches(' '))).collect::<StringArray>()),
        Leeway::LetterCase => Arc::new(texts.map(|text| Some(text?.to_ascii_uppercase())).collect::<StringArray>()),
    }
}
