//! The profile of a column that is in memory, and a profile's figures as people read them.

use chrono::DateTime;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, DecimalType, Float64Type, Int64Type};
use redferry_core::{Error, Profile, Result, TargetType};

use super::fit::Fitted;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// A misfit is a value without a measure.
pub(super) fn profile_of(column: &Fitted, target_type: TargetType) -> Result<Profile> {
    let measures = measures(&column.values)?;
    let misfits = column.misfits.as_ref().map_or(0, |misfits| misfits.len() - misfits.null_count());
    Ok(Profile {
        rows: column.values.len() as u64,
        nulls: (column.values.null_count() - misfits) as u64,
        min: measures.iter().copied().min(),
        max: measures.iter().copied().max(),
        sum: measures.iter().copied().reduce(i128::wrapping_add).filter(|_| Profile::has_sum(target_type)),
    })
}

fn measures(values: &ArrayRef) -> Result<Vec<i128>> {
    let as_type = |to| cast(values, &to).map_err(Error::internal);
    Ok(match values.data_type() {
        DataType::Utf8 => values.as_string::<i32>().iter().flatten().map(|text| text.chars().count() as i128).collect(),
        DataType::Binary => values.as_binary::<i32>().iter().flatten().map(|bytes| bytes.len() as i128).collect(),
        DataType::Decimal128(..) => values.as_primitive::<Decimal128Type>().iter().flatten().collect(),
        DataType::Float32 | DataType::Float64 => {
            let bits = |real: f64| i128::from(real.abs().to_bits()) * if real < 0.0 { -1 } else { 1 };
            let reals = as_type(DataType::Float64)?;
            reals.as_primitive::<Float64Type>().iter().flatten().filter(|real| real.is_finite()).map(bits).collect()
        }
        _ => as_type(DataType::Int64)?.as_primitive::<Int64Type>().iter().flatten().map(i128::from).collect(),
    })
}

pub(crate) fn is_measured_by_length(target_type: TargetType) -> bool {
    target_type.byte_limit().is_some()
}

/// The least or greatest measure, as the value that it stands for.
pub(crate) fn shown_measure(measure: i128, target_type: TargetType) -> String {
    let moment = |micros: i128| DateTime::from_timestamp_micros(micros.try_into().ok()?);
    let real = f64::from_bits(measure.unsigned_abs() as u64).copysign(measure as f64);
    let shown = match target_type {
        TargetType::Real => Some(format!("{:?}", real as f32)),
        TargetType::Double => Some(format!("{real:?}")),
        TargetType::Date => moment(measure * i128::from(MICROS_PER_DAY)).map(|day| day.date_naive().to_string()),
        TargetType::Time => moment(measure).map(|moment| moment.time().to_string()),
        TargetType::Timestamp | TargetType::TimestampTz => moment(measure).map(|at| format!("{:?}", at.naive_utc())),
        _ => None,
    };
    shown.unwrap_or_else(|| shown_sum(measure, target_type))
}

pub(crate) fn shown_sum(sum: i128, target_type: TargetType) -> String {
    Decimal128Type::format_decimal(sum, u8::MAX, Profile::scale(target_type) as i8)
}
