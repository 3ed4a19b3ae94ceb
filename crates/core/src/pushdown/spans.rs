//! Exact numbers, dates and times as whole numbers of units, and spans of them as SQL.

use std::ops::{Range, RangeInclusive};

use chrono::{DateTime, Datelike};

use super::{NEVER, among, joined};
use crate::TargetType;

const MICROS_PER_DAY: i128 = 86_400_000_000;
/// About 250,000 years, which calendars can still count.
const MOST_DAYS: i128 = 90_000_000;

/// The values of a type that counts in whole units: the last digit of a number, days or microseconds since 1970, or
/// microseconds since midnight.
pub fn units(target_type: TargetType) -> Option<RangeInclusive<i128>> {
    let around_zero = |most: i128| -most..=most;
    Some(match target_type {
        TargetType::Boolean => 0..=1,
        TargetType::SmallInt => i16::MIN.into()..=i16::MAX.into(),
        TargetType::Integer => i32::MIN.into()..=i32::MAX.into(),
        TargetType::BigInt => i64::MIN.into()..=i64::MAX.into(),
        TargetType::Decimal { precision, .. } => around_zero(10i128.checked_pow(precision.into())? - 1),
        TargetType::Date => around_zero(MOST_DAYS),
        TargetType::Time => 0..=MICROS_PER_DAY - 1,
        TargetType::Timestamp | TargetType::TimestampTz => around_zero(MOST_DAYS * MICROS_PER_DAY),
        TargetType::Real | TargetType::Double | TargetType::Varchar(_) | TargetType::Varbyte(_) => return None,
    })
}

/// So many [`units`] as digits or in ISO 8601. `None` outside the years 1 to 9999.
pub fn unit_text(target_type: TargetType, count: i128) -> Option<String> {
    let (micros, format) = match target_type {
        TargetType::Date => (count.checked_mul(MICROS_PER_DAY)?, "%Y-%m-%d"),
        TargetType::Time => (count, "%H:%M:%S%.6f"),
        TargetType::Timestamp => (count, "%Y-%m-%dT%H:%M:%S%.6f"),
        TargetType::TimestampTz => (count, "%Y-%m-%dT%H:%M:%S%.6f+00:00"),
        TargetType::Decimal { scale: scale @ 1.., .. } => {
            let (one, sign, size) = (10u128.pow(scale.into()), if count < 0 { "-" } else { "" }, count.unsigned_abs());
            return Some(format!("{sign}{}.{:0width$}", size / one, size % one, width = usize::from(scale)));
        }
        _ => return Some(count.to_string()),
    };
    let moment = DateTime::from_timestamp_micros(micros.try_into().ok()?)?;
    (1..=9999).contains(&moment.year()).then(|| moment.format(format).to_string())
}

/// The values that one column of a server can hold, in [`units`]. Bounds are moved onto them, so that each literal has
/// the column's own type: the server then neither rounds it nor converts the column, and can seek.
pub trait Ruler {
    fn range(&self) -> RangeInclusive<i128>;

    /// The first value that is not below `count`.
    fn ceiling(&self, count: i128) -> i128 {
        count
    }

    /// Whether the server holds values between two units, which a migration cuts down to the lower.
    fn is_finer(&self) -> bool {
        false
    }

    fn literal(&self, count: i128) -> Option<String>;
}

/// The exact condition of a `Test::Spans` on the column `name`.
pub fn spans_sql(name: &str, spans: &[Range<i128>], negated: bool, ruler: &dyn Ruler) -> Option<String> {
    let (lowest, highest) = ruler.range().into_inner();
    let edge = |count: i128| ruler.ceiling(count.clamp(lowest, highest + 1)).min(highest + 1);
    let not_null = format!("{name} IS NOT NULL");
    let (mut points, mut terms) = (Vec::new(), Vec::new());
    for Range { start, end } in spans.iter().map(|span| edge(span.start)..edge(span.end)) {
        let from = || Some(format!("{name} >= {}", ruler.literal(start)?));
        let below = || Some(format!("{name} < {}", ruler.literal(end)?));
        match (start > lowest, end <= highest) {
            _ if start >= end => {}
            _ if edge(start + 1) == end && !ruler.is_finer() => points.push(ruler.literal(start)?),
            (false, false) => return Some(if negated { NEVER.into() } else { not_null }),
            (true, false) => terms.push(from()?),
            (false, true) => terms.push(below()?),
            (true, true) => terms.push(format!("({} AND {})", from()?, below()?)),
        }
    }
    terms.extend((!points.is_empty()).then(|| among(name, &points)));
    Some(match (joined(terms, "OR"), negated) {
        (None, false) => NEVER.into(),
        (None, true) => not_null,
        (Some(sql), false) => sql,
        (Some(sql), true) => format!("NOT ({sql})"),
    })
}
