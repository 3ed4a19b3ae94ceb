//! Functions on dates and times. Their parts are always spelled out, since the short forms differ (RS-SQL-14).

use redferry_core::SqlType;

use super::Function;
use crate::convert::cast::{UTC_CLOCK, rounded_as_datetime};
use crate::convert::types::{Family, varying};
use crate::convert::{Level, Result, Translator, Value};
use crate::syntax::ast::Span;

/// The functions whose first argument is a date part.
pub(super) const TAKE_PARTS: [&str; 7] =
    ["dateadd", "datediff", "datediff_big", "datename", "datepart", "datetrunc", "date_bucket"];

pub(super) const FUNCTIONS: &[Function] = &[
    ("current_date", 0..=0, |t, _, span| {
        t.now(SqlType::DateTime, span).and_then(|now| t.cast(now, SqlType::Date, span))
    }),
    ("current_timestamp", 0..=0, |t, _, span| t.now(SqlType::DateTime, span)),
    ("date_bucket", 3..=4, date_bucket),
    ("dateadd", 3..=3, dateadd),
    ("datediff", 3..=3, |t, a, span| datediff(t, a, SqlType::Int, span)),
    ("datediff_big", 3..=3, |t, a, span| datediff(t, a, SqlType::BigInt, span)),
    ("datefromparts", 3..=3, |t, a, span| from_parts(t, a, SqlType::Date, span)),
    ("datename", 2..=2, datename),
    ("datepart", 2..=2, |t, a, span| part_named(t, &a[0], span).and_then(|part| extract(t, part, &a[1], span))),
    ("datetime2fromparts", 8..=8, |t, a, span| {
        scale(t, &a[7], span).and_then(|scale| from_parts(t, &a[..7], SqlType::DateTime2 { scale }, span))
    }),
    ("datetimefromparts", 7..=7, |t, a, span| from_parts(t, a, SqlType::DateTime, span)),
    ("datetrunc", 2..=2, datetrunc),
    ("day", 1..=1, |t, a, span| extract(t, "day", &a[0], span)),
    ("eomonth", 1..=2, eomonth),
    ("getdate", 0..=0, |t, _, span| t.now(SqlType::DateTime, span)),
    ("getutcdate", 0..=0, |t, _, _| Ok(t.now_in_utc(SqlType::DateTime))),
    ("month", 1..=1, |t, a, span| extract(t, "month", &a[0], span)),
    ("smalldatetimefromparts", 5..=5, |t, a, span| from_parts(t, a, SqlType::SmallDateTime, span)),
    ("switchoffset", 2..=2, |t, a, span| {
        t.cast(a[0].clone(), SqlType::DateTimeOffset { scale: a[0].sql_type.fraction().unwrap_or(7) }, span)
    }),
    ("sysdatetime", 0..=0, |t, _, span| t.now(SqlType::DateTime2 { scale: 7 }, span)),
    ("sysdatetimeoffset", 0..=0, |t, _, _| Ok(t.now_in_utc(SqlType::DateTimeOffset { scale: 7 }))),
    ("sysutcdatetime", 0..=0, |t, _, _| Ok(t.now_in_utc(SqlType::DateTime2 { scale: 7 }))),
    ("timefromparts", 5..=5, timefromparts),
    ("todatetimeoffset", 2..=2, |t, a, span| t.with_offset(&a[0], &a[1], span)),
    ("year", 1..=1, |t, a, span| extract(t, "year", &a[0], span)),
];

/// Each part, and its other spellings.
const PARTS: [&str; 15] = [
    "year yy yyyy",
    "quarter qq q",
    "month mm m",
    "dayofyear dy y",
    "day dd d",
    "week wk ww",
    "weekday dw w",
    "hour hh",
    "minute mi n",
    "second ss s",
    "millisecond ms",
    "microsecond mcs",
    "nanosecond ns",
    "tzoffset tz",
    "iso_week isowk isoww",
];

fn part_named(t: &Translator, name: &Value, span: Span) -> Result<&'static str> {
    let name = name.as_text().unwrap_or_default();
    let spellings =
        PARTS.into_iter().find(|spellings| spellings.split(' ').any(|spelling| spelling.eq_ignore_ascii_case(name)));
    spellings.and_then(|spellings| spellings.split(' ').next()).ok_or_else(|| no_part(t, name, span))
}

fn no_part(t: &Translator, part: &str, span: Span) -> crate::Note {
    t.manual(span, format!("the date part {part} is not converted here; the target keeps microseconds, and no offset"))
}

impl Translator<'_> {
    fn now(&mut self, sql_type: SqlType, span: Span) -> Result<Value> {
        self.is_repeatable = false;
        self.inform(span, "the clock has whole seconds and the session's time zone; set that to the source server's");
        Ok(Value::new("GETDATE()", sql_type).not_null())
    }

    fn now_in_utc(&mut self, sql_type: SqlType) -> Value {
        self.is_repeatable = false;
        let sql =
            if let SqlType::DateTimeOffset { .. } = sql_type { "CAST(GETDATE() AS TIMESTAMPTZ)" } else { UTC_CLOCK };
        Value::new(sql, sql_type).not_null()
    }

    /// The days from the start of its week to `moment`. Weeks start on Sunday unless SET DATEFIRST says otherwise.
    fn days_into_week(&self, moment: &str) -> String {
        match self.variable("@@datefirst").filter(|first| first.as_integer() != Some(7)) {
            Some(first) => format!("((EXTRACT(dow FROM {moment}) + 7 - {}) % 7)", first.operand()),
            None => format!("EXTRACT(dow FROM {moment})"),
        }
    }
}

/// A date stays one, since the target's functions take it.
fn moment_of(t: &mut Translator, value: &Value, span: Span) -> Result<Value> {
    if value.sql_type == SqlType::Date { Ok(value.clone()) } else { t.timestamp(value, span) }
}

fn extract(t: &mut Translator, part: &str, value: &Value, span: Span) -> Result<Value> {
    let moment = moment_of(t, value, span)?;
    let since = |unit: &str, start: &str| {
        format!("CAST(DATEDIFF({unit}, DATE_TRUNC('{start}', {moment}), {moment}) AS INTEGER)")
    };
    let (sql, level) = match part {
        "dayofyear" => (format!("EXTRACT(doy FROM {moment})"), Level::Atom),
        "iso_week" => (format!("EXTRACT(week FROM {moment})"), Level::Atom),
        "weekday" => (format!("{} + 1", t.days_into_week(&moment.sql)), Level::Sum),
        "week" => {
            (format!("(EXTRACT(doy FROM {moment}) + 12 - {}) / 7", t.days_into_week(&moment.sql)), Level::Product)
        }
        "second" => (since(part, "minute"), Level::Atom),
        "millisecond" | "microsecond" if part == "millisecond" || moment.sql_type != SqlType::DateTime => {
            (since(part, "second"), Level::Atom)
        }
        "nanosecond" if moment.sql_type != SqlType::DateTime => {
            (format!("{} * 1000", since("microsecond", "second")), Level::Product)
        }
        "microsecond" | "nanosecond" | "tzoffset" => return Err(no_part(t, part, span)),
        _ => (format!("EXTRACT({part} FROM {moment})"), Level::Atom),
    };
    Ok(moment.then(sql, SqlType::Int).binding(level))
}

fn datename(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let (part, sql_type) = (part_named(t, &a[0], span)?, varying(true, Some(30)));
    let Some((_, picture)) = [("month", "Month"), ("weekday", "Day")].into_iter().find(|(named, _)| *named == part)
    else {
        return extract(t, part, &a[1], span).and_then(|number| t.cast(number, sql_type, span));
    };
    let moment = t.timestamp(&a[1], span)?;
    Ok(moment.then(format!("RTRIM(TO_CHAR({moment}, '{picture}'))"), sql_type).one_spelling())
}

fn dateadd(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let (part, count) = (part_named(t, &a[0], span)?, t.int(&a[1], span)?);
    let value = if a[2].sql_type.is_temporal() { a[2].clone() } else { t.cast(a[2].clone(), SqlType::DateTime, span)? };
    let times = |factor: i128| {
        count
            .as_integer()
            .map_or_else(|| format!("{factor} * {}", count.operand()), |count| (factor * count).to_string())
    };
    // A year after 29 February is 1 March in Redshift, and twelve months after it is 28 February (RS-SQL-15).
    let (unit, amount) = match part {
        "year" => ("month", times(12)),
        "quarter" => ("month", times(3)),
        "dayofyear" | "weekday" => ("day", count.sql.clone()),
        "nanosecond" | "tzoffset" | "iso_week" => return Err(no_part(t, part, span)),
        _ => (part, count.sql.clone()),
    };
    let to = value.sql_type;
    let is_instant = matches!(to, SqlType::DateTimeOffset { .. }) && unit != "month";
    let moment =
        if is_instant { value.then(format!("TIMEZONE('UTC', {value})"), to) } else { moment_of(t, &value, span)? };
    let sum = format!("DATEADD({unit}, {amount}, {moment})");
    let digits = [("millisecond", 3), ("microsecond", 6)]
        .into_iter()
        .find(|(fine, _)| *fine == unit)
        .map_or(0, |(_, digits)| digits);
    let result = |sql, sql_type| Value::of(sql, sql_type, &[&value, &count]);
    match to {
        SqlType::DateTime if digits > 0 => Ok(result(rounded_as_datetime(&sum), to)),
        SqlType::SmallDateTime if !unit.ends_with("second") => Ok(result(sum, to)),
        SqlType::DateTime => Ok(result(sum, to)),
        _ => t.cast(result(sum, SqlType::DateTime2 { scale: digits.max(to.fraction().unwrap_or(0)) }), to, span),
    }
}

/// It counts the boundaries between two moments, and a week's is always Sunday.
fn datediff(t: &mut Translator, a: &[Value], sql_type: SqlType, span: Span) -> Result<Value> {
    let mut in_utc = |value: &Value| match value.sql_type {
        SqlType::DateTimeOffset { .. } => Ok(value.then(format!("TIMEZONE('UTC', {value})"), SqlType::DateTime)),
        _ => moment_of(t, value, span),
    };
    let (start, end) = (in_utc(&a[1])?, in_utc(&a[2])?);
    let (sql, level) = match part_named(t, &a[0], span)? {
        "week" => (
            format!("(DATEDIFF(day, {start}, {end}) + EXTRACT(dow FROM {start}) - EXTRACT(dow FROM {end})) / 7"),
            Level::Product,
        ),
        "dayofyear" | "weekday" => (format!("DATEDIFF(day, {start}, {end})"), Level::Atom),
        part @ ("nanosecond" | "tzoffset" | "iso_week") => return Err(no_part(t, part, span)),
        part => (format!("DATEDIFF({part}, {start}, {end})"), Level::Atom),
    };
    Ok(Value { is_exact: sql_type == SqlType::BigInt, level, ..Value::of(sql, sql_type, &[&start, &end]) })
}

fn datetrunc(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let moment = t.timestamp(&a[1], span)?;
    let sql = match part_named(t, &a[0], span)? {
        "week" => format!("DATEADD(day, -{}, DATE_TRUNC('day', {moment}))", t.days_into_week(&moment.sql)),
        "iso_week" => format!("DATE_TRUNC('week', {moment})"),
        "dayofyear" => format!("DATE_TRUNC('day', {moment})"),
        part @ ("weekday" | "nanosecond" | "tzoffset") => return Err(no_part(t, part, span)),
        part => format!("DATE_TRUNC('{part}', {moment})"),
    };
    t.cast(
        moment.then(sql, moment.sql_type),
        if a[1].sql_type.is_temporal() { a[1].sql_type } else { moment.sql_type },
        span,
    )
}

/// The start of the bucket that holds a moment. Buckets are counted from an origin, by default 1 January 1900.
fn date_bucket(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let (unit, factor) = match part_named(t, &a[0], span)? {
        "year" => ("month", 12),
        "quarter" => ("month", 3),
        "week" => ("day", 7),
        unit @ ("month" | "day" | "hour" | "minute") => (unit, 1),
        part => return Err(no_part(t, part, span)),
    };
    let (width, moment) = (t.int(&a[1], span)?, t.timestamp(&a[2], span)?);
    let origin = t.timestamp(a.get(3).unwrap_or(&Value::integer(0)), span)?;
    let width = if factor == 1 { width.operand() } else { format!("({factor} * {})", width.operand()) };
    let mut units = format!("DATEDIFF({unit}, {origin}, {moment})");
    // The last boundary before the moment may not complete a unit since the origin.
    if a.len() > 3 {
        units = format!(
            "({units} - CASE WHEN DATEADD({unit}, CAST({units} AS INTEGER), {origin}) > {moment} THEN 1 ELSE 0 END)"
        );
    }
    let start =
        format!("DATEADD({unit}, CAST({units} - ({units} % {width} + {width}) % {width} AS INTEGER), {origin})");
    let scale = origin.sql_type.fraction().filter(|_| a.len() > 3).unwrap_or(0);
    t.cast(Value::of(start, SqlType::DateTime2 { scale }, &[&moment, &origin, &a[1]]), a[2].sql_type, span)
}

fn eomonth(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let moment = moment_of(t, &a[0], span)?;
    let Some(months) = a.get(1) else { return Ok(moment.then(format!("LAST_DAY({moment})"), SqlType::Date)) };
    let months = t.int(months, span)?;
    Ok(Value::of(format!("LAST_DAY(DATEADD(month, {months}, {moment}))"), SqlType::Date, &[&moment, &months]))
}

fn scale(t: &Translator, value: &Value, span: Span) -> Result<u8> {
    let scale = value.as_integer().and_then(|scale| u8::try_from(scale).ok()).filter(|scale| *scale <= 7);
    scale.ok_or_else(|| t.manual(span, "the precision of a time must be a constant from 0 to 7; correct it"))
}

/// From a year, a month, a day and so on. A part out of range is an error in SQL Server, and carries over here.
fn from_parts(t: &mut Translator, a: &[Value], to: SqlType, span: Span) -> Result<Value> {
    let parts = a.iter().map(|part| t.int(part, span)).collect::<Result<Vec<_>>>()?;
    let part = |at: usize| parts[at].operand();
    let mut sql =
        format!("DATEADD(month, ({} - 1900) * 12 + {} - 1, CAST('1900-01-01' AS TIMESTAMP))", part(0), part(1));
    for (at, unit) in (2..parts.len()).zip(["day", "hour", "minute", "second", "microsecond"]) {
        let amount = match (unit, parts[at].as_integer(), to.fraction().unwrap_or(0)) {
            ("day", Some(1), _) | (_, Some(0), _) => continue,
            ("day", ..) => format!("{} - 1", part(at)),
            ("microsecond", _, 7) => format!("{} / 10", part(at)),
            ("microsecond", _, digits) => format!("{} * {}", part(at), 10_u32.pow((6 - digits).into())),
            _ => part(at),
        };
        sql = format!("DATEADD({unit}, {amount}, {sql})");
    }
    let scale = if parts.get(6).is_some_and(|fraction| fraction.as_integer() != Some(0)) {
        to.fraction().unwrap_or(0)
    } else {
        0
    };
    t.cast(Value::of(sql, SqlType::DateTime2 { scale }, &parts.iter().collect::<Vec<_>>()), to, span)
}

fn timefromparts(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let to = SqlType::Time { scale: scale(t, &a[4], span)? };
    from_parts(t, &[&[1900, 1, 1].map(Value::integer), &a[..4]].concat(), to, span)
}
