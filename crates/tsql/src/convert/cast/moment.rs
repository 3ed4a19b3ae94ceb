//! Conversions to dates and times, each of which rounds in its own way.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use redferry_core::SqlType;

use super::Conversion;
use crate::convert::collation::Letters;
use crate::convert::types::Family;
use crate::convert::value::Constant;
use crate::convert::{Result, Translator, Value};
use crate::syntax::ast::Span;

const DAY_ZERO: &str = "CAST('1900-01-01' AS TIMESTAMP)";
pub const UTC_CLOCK: &str = "TIMEZONE('UTC', CAST(GETDATE() AS TIMESTAMPTZ))";
const PRECISE: SqlType = SqlType::DateTime2 { scale: 7 };

/// A TIMESTAMP rounded to 1/300 s, with the milliseconds that SQL Server shows.
pub fn rounded_as_datetime(sql: &str) -> String {
    let second = format!("DATE_TRUNC('second', {sql})");
    format!(
        "DATEADD(millisecond, ((DATEDIFF(microsecond, {second}, {sql}) * 3 + 5000) / 10000 * 10 + 1) / 3, {second})"
    )
}

/// Whether a moment is known to have no fraction. The target's clock has none.
pub fn has_whole_seconds(moment: &Value) -> bool {
    moment.sql_type.fraction().unwrap_or(0) == 0
        || ["GETDATE()", UTC_CLOCK].contains(&&*moment.sql)
        || (moment.constant.is_some() && !moment.sql.contains('.'))
}

/// A datetime's .003 and .007 are thirds of a hundredth, which show in a finer type.
fn in_thirds(value: &Value, to: SqlType) -> Value {
    // A seventh digit is cut off in the target.
    let down = if to.fraction() == Some(7) { 334 } else { 333 };
    let shift = format!("CASE EXTRACT(millisecond FROM {value}) % 10 WHEN 3 THEN 333 WHEN 7 THEN -{down} ELSE 0 END");
    value.then(format!("DATEADD(microsecond, {shift}, {value})"), PRECISE)
}

/// A TIMESTAMP that has `digits` after the second, rounded as `to` does.
fn rounded(sql: &str, digits: u8, to: SqlType) -> String {
    match (to, to.fraction().unwrap_or(7)) {
        (SqlType::SmallDateTime, _) => format!("DATE_TRUNC('minute', DATEADD(millisecond, 30001, {sql}))"),
        (SqlType::DateTime, _) if digits > 2 => rounded_as_datetime(sql),
        (_, scale) if scale >= digits.min(6) => sql.to_owned(),
        (_, 0) => format!("DATE_TRUNC('second', DATEADD(millisecond, 500, {sql}))"),
        (_, scale) => {
            let (second, unit) = (format!("DATE_TRUNC('second', {sql})"), 10_u32.pow((6 - scale).into()));
            format!(
                "DATEADD(microsecond, (DATEDIFF(microsecond, {second}, {sql}) + {}) / {unit} * {unit}, {second})",
                unit / 2
            )
        }
    }
}

/// The places of year, month and day in a date of three numbers that does not start with four digits.
fn order(style: Option<i128>) -> [usize; 3] {
    match style.unwrap_or(0) % 100 {
        3..=5 => [2, 1, 0],
        2 | 11 => [0, 1, 2],
        _ => [2, 0, 1],
    }
}

/// A literal, as us_english reads it, and its offset in minutes.
fn read(text: &str, style: Option<i128>, is_old: bool) -> Option<(NaiveDateTime, i64)> {
    let text = text.trim().to_ascii_uppercase();
    let hour_end = text.find(':').or_else(|| text.strip_suffix("AM").or(text.strip_suffix("PM")).map(str::len));
    let start = hour_end
        .map_or(text.len(), |end| text[..end].trim_end().trim_end_matches(|digit: char| digit.is_ascii_digit()).len());
    let (date, time) = (text[..start].trim(), text[start..].replace(' ', ""));
    let takes_day_first = is_old && order(style)[2] == 0 && !date.ends_with('T');
    let date = date.strip_suffix('T').filter(|iso| iso.len() == 10).unwrap_or(date);
    let (time, offset) = match time.find(['+', '-']) {
        Some(sign) => {
            let (hours, minutes) = time[sign + 1..].split_once(':')?;
            let minutes = i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?);
            (&time[..sign], if time[sign..].starts_with('-') { -minutes } else { minutes })
        }
        None => (time.trim_end_matches('Z'), 0),
    };
    let time = match time {
        "" => NaiveTime::MIN,
        hour if !hour.contains(':') => NaiveTime::parse_from_str(&format!("{hour} 0"), "%I%p %M").ok()?,
        _ => ["%H:%M", "%H:%M:%S%.f", "%H:%M:%S:%3f", "%I:%M%p", "%I:%M:%S%.f%p", "%I:%M:%S:%3f%p"]
            .iter()
            .find_map(|form| NaiveTime::parse_from_str(time, form).ok())?,
    };
    Some((read_date(date, style, takes_day_first)?.and_time(time), offset))
}

fn read_date(text: &str, style: Option<i128>, takes_day_first: bool) -> Option<NaiveDate> {
    let parts: Vec<_> = text.split([' ', ',', '-', '/', '.']).filter(|part| !part.is_empty()).collect();
    let is_name = |part: &str| part.parse::<chrono::Month>().is_ok();
    let [year, month, day] = match parts[..] {
        [] => ["1900", "1", "1"],
        [year] if year.len() == 4 => [year, "1", "1"],
        [all] if all.is_ascii() && matches!(all.len(), 6 | 8) => {
            [&all[..all.len() - 4], &all[all.len() - 4..all.len() - 2], &all[all.len() - 2..]]
        }
        [month, year] if is_name(month) && year.len() == 4 => [year, month, "1"],
        [year, day, month] if year.len() == 4 && !is_name(year) && !is_name(day) && takes_day_first => {
            [year, month, day]
        }
        [year, month, day] if year.len() == 4 && !is_name(year) => [year, month, day],
        [month, day, year] if is_name(month) => [year, month, day],
        [day, month, year] if is_name(month) => [year, month, day],
        [_, _, _] => order(style).map(|place| parts[place]),
        _ => return None,
    };
    let month = month.parse().ok().or_else(|| Some(month.parse::<chrono::Month>().ok()?.number_from_month()))?;
    let year = match (year.len(), year.parse::<i32>().ok()?) {
        (1 | 2, short) => short + if short < 50 { 2000 } else { 1900 },
        (4, year) => year,
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?)
}

fn constant((moment, offset): (NaiveDateTime, i64), to: SqlType) -> Option<Value> {
    let (second, nanoseconds) = (moment.with_nanosecond(0)?, i64::from(moment.nanosecond()));
    let moment = match (to, to.fraction()) {
        (SqlType::SmallDateTime, _) => (moment + TimeDelta::milliseconds(30_001)).with_second(0)?.with_nanosecond(0)?,
        (SqlType::DateTime, _) => {
            second + TimeDelta::milliseconds(((nanoseconds * 3 + 5_000_000) / 10_000_000 * 10 + 1) / 3)
        }
        (_, Some(scale)) => {
            let unit = 10_i64.pow((9 - scale).into());
            second + TimeDelta::microseconds((nanoseconds + unit / 2) / unit * unit / 1000)
        }
        _ => moment,
    };
    (1..=9999).contains(&moment.year()).then_some(())?;
    let text = match to {
        SqlType::DateTimeOffset { .. } => format!("{}+00", moment - TimeDelta::minutes(offset)),
        SqlType::Time { .. } => moment.time().to_string(),
        _ if to == SqlType::Date || moment.time() == NaiveTime::MIN => moment.date().to_string(),
        _ => moment.to_string(),
    };
    Some(Value::new(format!("CAST('{text}' AS {})", to.target()), to).not_null().fixed(Constant::Other))
}

impl Translator<'_> {
    /// Any date or time as a TIMESTAMP, with nothing rounded.
    pub fn timestamp(&mut self, value: &Value, span: Span) -> Result<Value> {
        let sql = match value.sql_type {
            _ if value.is_null() => return Ok(Value::null_of(SqlType::DateTime)),
            SqlType::DateTime | SqlType::SmallDateTime | SqlType::DateTime2 { .. } => return Ok(value.clone()),
            SqlType::Date => format!("CAST({value} AS TIMESTAMP)"),
            SqlType::Time { .. } => format!("(CAST('1900-01-01' AS DATE) + {})", value.operand()),
            SqlType::DateTimeOffset { .. } => {
                if value.zone.is_none() {
                    self.review(
                        span,
                        "the target keeps no offset, so this is the date and time in UTC, not where it happened",
                    );
                }
                format!("TIMEZONE('{}', {value})", value.zone.unwrap_or("UTC"))
            }
            text if text.is_text() => return self.cast(value.clone(), PRECISE, span),
            _ => return self.cast(value.clone(), SqlType::DateTime, span),
        };
        Ok(value.then(sql, SqlType::DateTime2 { scale: value.sql_type.fraction().unwrap_or(0) }))
    }

    pub(super) fn as_moment(&mut self, value: Value, to: SqlType, how: Conversion, span: Span) -> Result<Value> {
        let from = value.sql_type;
        let is_old = matches!(to, SqlType::DateTime | SqlType::SmallDateTime);
        let known = match (value.as_text(), value.as_integer()) {
            (Some(text), _) => Some(read(text, how.style, is_old)),
            (_, Some(days)) if is_old => {
                let day = read_date("", None, false)
                    .and_then(|zero| zero.checked_add_signed(TimeDelta::try_days(days.try_into().ok()?)?));
                Some(day.filter(|day| day.year() < 10_000).map(|day| (day.and_time(NaiveTime::MIN), 0)))
            }
            _ => None,
        };
        let (moment, digits) = match known.map(|known| known.and_then(|known| constant(known, to))) {
            Some(Some(constant)) => return Ok(constant),
            Some(None) if how.is_try => return Ok(Value::null_of(to)),
            Some(None) => {
                return Err(self.manual(span, format!("{value} is no {to} in us_english; write it as YYYY-MM-DD")));
            }
            None if from.is_text() && matches!(to, SqlType::DateTimeOffset { .. } | SqlType::Time { .. }) => {
                self.review(
                    span,
                    format!(
                        "Redshift reads this text as {to} by its own rules; check that it is ISO 8601 with seconds"
                    ),
                );
                let function = if how.is_try { "TRY_CAST" } else { "CAST" };
                return Ok(value.then(format!("{function}({} AS {})", value.sensitive(), to.target()), to).or_null());
            }
            None if from.is_text() => (
                self.read_moment(&value, is_old, how, span),
                if value.sql_type.limit().is_some_and(|n| n < 21) { 0 } else { 6 },
            ),
            None if from.is_number() && is_old => {
                let zero = Value::new(DAY_ZERO, to).not_null();
                return self.add_days(zero, false, value, to, span);
            }
            None if !from.is_temporal() => return Err(self.no_conversion(from, to, span)),
            None if from == SqlType::DateTime && to.fraction() > Some(3) && !has_whole_seconds(&value) => {
                (in_thirds(&value, to), 6)
            }
            None if from.target() == to.target() && !is_old && to.fraction() >= from.fraction() => {
                return Ok(Value { sql_type: to, ..value });
            }
            None if matches!((from, to), (SqlType::DateTimeOffset { .. }, SqlType::DateTimeOffset { .. })) => {
                (value.then(format!("TIMEZONE('UTC', {value})"), PRECISE), from.fraction().unwrap_or(0))
            }
            None => (
                self.timestamp(&value, span)?,
                if has_whole_seconds(&value) { 0 } else { from.fraction().unwrap_or(0) },
            ),
        };
        let sql = rounded(&moment.sql, digits, to);
        Ok(match to {
            SqlType::Date => moment.then(format!("CAST({moment} AS DATE)"), to),
            SqlType::Time { .. } => moment.then(format!("CAST({sql} AS TIME)"), to),
            SqlType::DateTimeOffset { .. } => moment.then(format!("TIMEZONE('UTC', {sql})"), to),
            _ => moment.then(sql, to),
        })
    }

    /// Text that is not known now. A style says in which order it has the parts.
    fn read_moment(&mut self, value: &Value, is_old: bool, how: Conversion, span: Span) -> Value {
        let is_made = value.text.letters == Letters::None && value.text.is_filled;
        let text = if is_made { value.sql.clone() } else { format!("TRIM({})", value.sensitive()) };
        if how.is_try && !is_made {
            self.review(span, "Redshift reads other forms of dates than SQL Server, so other texts may give NULL");
        }
        let iso = match how.style {
            Some(101 | 103 | 104 | 105 | 110) => {
                let [year, month, day] = order(how.style).map(|place| place + 1);
                // The old types take the day first even after a year.
                let text = if is_old && day == 1 {
                    format!(
                        "REGEXP_REPLACE({text}, '^([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}})( |$)', '\\\\1-\\\\3-\\\\2\\\\4')"
                    )
                } else {
                    text.clone()
                };
                let parts = "'^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})'";
                format!("REGEXP_REPLACE({text}, {parts}, '\\\\{year}-\\\\{month}-\\\\{day}')")
            }
            Some(102 | 111) => format!("REGEXP_REPLACE({text}, '^([0-9]{{4}})[/.]([0-9]+)[/.]', '\\\\1-\\\\2-')"),
            Some(20 | 21 | 23 | 25 | 112 | 120 | 121 | 126 | 127) => text.clone(),
            _ if is_made && how.style.is_none() && !value.sql.replace("YYYY", "").contains("YY") => text.clone(),
            _ => {
                self.review(span, "Redshift reads this text as a date by its own rules, which differ for two-digit years and some forms; give CONVERT a style with the century");
                text.clone()
            }
        };
        let moment = format!("{}({iso} AS TIMESTAMP)", if how.is_try { "TRY_CAST" } else { "CAST" });
        let sql = if is_made { moment } else { format!("CASE WHEN {text} = '' THEN {DAY_ZERO} ELSE {moment} END") };
        Value { nullable: value.nullable || how.is_try, ..Value::new(sql, PRECISE) }
    }

    /// `+` or `-` on a datetime, whose other operand counts days from 1900.
    pub fn add_days(&mut self, left: Value, subtracts: bool, right: Value, to: SqlType, span: Span) -> Result<Value> {
        let (moment, days) = if left.sql_type.is_number() && !subtracts { (right, left) } else { (left, right) };
        let (moment, sign) = (self.implicit(moment, to, span)?, if subtracts { "-" } else { "" });
        let (whole, rest) = match days.sql_type {
            number if number.is_integer() || number == SqlType::Bit => {
                let days = self.int(&days, span)?;
                return Ok(Value::of(
                    format!("DATEADD(day, {sign}{}, {moment})", days.operand()),
                    to,
                    &[&moment, &days],
                ));
            }
            number if number.is_number() => {
                let rest = format!("CAST(ROUND(({} - FLOOR({days})) * 86400000) AS INTEGER)", days.operand());
                (format!("CAST(FLOOR({days}) AS INTEGER)"), rest)
            }
            _ => {
                let other = self.implicit(days.clone(), to, span)?;
                (
                    format!("DATEDIFF(day, {DAY_ZERO}, {other})"),
                    format!("DATEDIFF(millisecond, DATE_TRUNC('day', {other}), {other})"),
                )
            }
        };
        let sql = format!("DATEADD(millisecond, {sign}{rest}, DATEADD(day, {sign}{whole}, {moment}))");
        Ok(Value::of(rounded(&sql, 3, to), to, &[&moment, &days]))
    }
}
