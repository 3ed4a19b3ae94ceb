//! The calendar, and the rounding and text forms of dates and times. Time is counted in ticks of 100 ns.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{Kind, Type, Value};
use crate::error::{Result, fail, refuse};

pub(crate) const MILLISECOND: i64 = 10_000;
pub(crate) const SECOND: i64 = 1000 * MILLISECOND;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;
pub(crate) const YEAR_1900: i64 = days_before_year(1900) * DAY;
const YEAR_10000: i64 = days_before_year(10_000) * DAY;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

const fn days_before_year(year: i64) -> i64 {
    let past = year - 1;
    past * 365 + past / 4 - past / 100 + past / 400
}

pub(crate) fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => days_before_year(year + 1) - days_before_year(year) - 337,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The tick at which a day starts, if there is such a day.
pub(crate) fn midnight(year: i64, month: i64, day: i64) -> Option<i64> {
    let exists =
        (1..=9999).contains(&year) && (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day);
    exists.then(|| {
        (days_before_year(year) + (1..month).map(|past| days_in_month(year, past)).sum::<i64>() + day - 1) * DAY
    })
}

/// The year, month and day.
pub(crate) fn civil(ticks: i64) -> (i64, i64, i64) {
    let days = ticks / DAY;
    let mut year = days / 366 + 1;
    while days_before_year(year + 1) <= days {
        year += 1;
    }
    let (mut month, mut day) = (1, days - days_before_year(year) + 1);
    while day > days_in_month(year, month) {
        day -= days_in_month(year, month);
        month += 1;
    }
    (year, month, day)
}

pub(crate) fn now() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    days_before_year(1970) * DAY + (elapsed.as_nanos() / 100) as i64
}

/// The time of day in the 1/300 s that `datetime` counts.
pub(crate) fn three_hundredths(ticks: i64) -> i64 {
    (ticks % DAY * 300 + SECOND / 2) / SECOND
}

pub(crate) fn from_three_hundredths(count: i64) -> i64 {
    (count * SECOND + 150) / 300
}

pub(crate) fn round_to_datetime(ticks: i64) -> i64 {
    ticks / DAY * DAY + from_three_hundredths(three_hundredths(ticks))
}

pub(crate) fn round(ticks: i64, step: i64) -> i64 {
    (ticks + step / 2) / step * step
}

/// The ticks in the last digit of a time with this scale.
pub(crate) fn resolution(scale: u8) -> i64 {
    10_i64.pow(7 - scale as u32)
}

/// What a clock at the value's offset shows. A bare time falls on 1900-01-01.
pub(crate) fn local(value: &Value, kind: Kind) -> i64 {
    let (ticks, offset) = value.instant();
    ticks + offset as i64 * MINUTE + if kind == Kind::Time { YEAR_1900 } else { 0 }
}

/// Rounds a local time to what `ty` holds, which can carry into the next day.
pub(crate) fn fit(local: i64, offset: i16, ty: &Type) -> Result<Value> {
    let (ticks, range) = match ty.kind {
        Kind::Date => (local.div_euclid(DAY) * DAY, 0..YEAR_10000),
        Kind::Time => (round(local, resolution(ty.scale)) % DAY, 0..DAY),
        Kind::DateTime => (round_to_datetime(local), days_before_year(1753) * DAY..YEAR_10000),
        Kind::SmallDateTime => (round(round_to_datetime(local), MINUTE), YEAR_1900..YEAR_1900 + 65_536 * DAY),
        _ => (round(local, resolution(ty.scale)), 0..YEAR_10000),
    };
    let offset = if ty.kind == Kind::DateTimeOffset { offset } else { 0 };
    let utc = ticks - offset as i64 * MINUTE;
    if !range.contains(&ticks) || !range.contains(&utc) {
        fail!(242, "The conversion to a {ty} data type resulted in an out-of-range value.");
    }
    Ok(Value::Moment { ticks: utc, offset })
}

/// Reads the ISO 8601 forms, which mean the same in every language.
pub(crate) fn parse(text: &str, ty: &Type) -> Result<Value> {
    let legacy = matches!(ty.kind, Kind::DateTime | Kind::SmallDateTime);
    match parse_iso(text.trim_matches(' '), legacy) {
        Some((local, offset)) => fit(local, offset, ty),
        None => fail!(241, "Conversion failed when converting date and/or time from character string '{text}'."),
    }
}

fn parse_iso(text: &str, legacy: bool) -> Option<(i64, i16)> {
    let (date, rest) = match text.split_once(['T', ' ']) {
        Some((date, rest)) if !date.contains(':') => (date, rest),
        _ if text.contains(':') => ("", text),
        _ => (text, ""),
    };
    let day = match date.split('-').collect::<Vec<_>>()[..] {
        [""] => YEAR_1900,
        [packed] if packed.len() == 8 => {
            let packed = digits(packed)?;
            midnight(packed / 10_000, packed / 100 % 100, packed % 100)?
        }
        [year, month, day] if year.len() == 4 => midnight(digits(year)?, digits(month)?, digits(day)?)?,
        _ => return None,
    };
    let (clock, offset) = match rest.find(['+', '-']) {
        Some(_) if legacy => return None,
        Some(sign) => (&rest[..sign], parse_offset(&rest[sign..])?),
        None => (rest.strip_suffix('Z').unwrap_or(rest), 0),
    };
    let (clock, fraction) = clock.trim().split_once('.').unwrap_or((clock.trim(), "0"));
    if fraction.len() > if legacy { 3 } else { 9 } {
        return None;
    }
    let nanoseconds = digits(fraction)? * 10_i64.pow(9 - fraction.len() as u32);
    let (hour, minute, second) = match clock.split(':').collect::<Vec<_>>()[..] {
        [""] => (0, 0, 0),
        [hour, minute] => (digits(hour)?, digits(minute)?, 0),
        [hour, minute, second] => (digits(hour)?, digits(minute)?, digits(second)?),
        _ => return None,
    };
    (hour < 24 && minute < 60 && second < 60)
        .then(|| (day + hour * HOUR + minute * MINUTE + second * SECOND + (nanoseconds + 50) / 100, offset))
}

/// Minutes from `+hh:mm` or `-hh:mm`.
pub(crate) fn parse_offset(text: &str) -> Option<i16> {
    let (hours, minutes) = text.strip_prefix(['+', '-'])?.split_once(':')?;
    let total = digits(hours)? * 60 + digits(minutes).filter(|minutes| *minutes < 60)?;
    (total <= 14 * 60).then(|| if text.starts_with('-') { -total } else { total } as i16)
}

fn digits(text: &str) -> Option<i64> {
    (text.len() < 10 && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().ok())?
}

/// The text of a CONVERT style.
pub(crate) fn format(value: &Value, ty: &Type, style: Option<i32>) -> Result<String> {
    let legacy = matches!(ty.kind, Kind::DateTime | Kind::SmallDateTime);
    let style = style.unwrap_or(if legacy { 0 } else { 121 });
    let (utc, offset) = value.instant();
    let scale = if legacy { 3 } else { ty.scale };
    let ticks = if style == 127 { utc } else { round(local(value, ty.kind), resolution(scale)) };
    let (year, month, day) = civil(ticks);
    let (hour, minute, second) = (ticks % DAY / HOUR, ticks % HOUR / MINUTE, ticks % MINUTE / SECOND);
    let fraction = round(ticks % SECOND, resolution(scale)) / resolution(scale);
    let iso_date = format!("{year:04}-{month:02}-{day:02}");
    let seconds = format!("{hour:02}:{minute:02}:{second:02}");
    let precise = if scale == 0 { seconds.clone() } else { format!("{seconds}.{fraction:00$}", scale as usize) };
    let (date, separator, time) = match style {
        0 | 100 => {
            let (hour, half) = ((hour + 11) % 12 + 1, if hour < 12 { "AM" } else { "PM" });
            let width = if ty.kind == Kind::Time { 1 } else { 2 };
            let date = format!("{} {day:2} {year:04}", MONTHS[month as usize - 1]);
            (date, " ", format!("{hour:width$}:{minute:02}{half}"))
        }
        1 => (format!("{month:02}/{day:02}/{:02}", year % 100), "", String::new()),
        2 => (format!("{:02}.{month:02}.{day:02}", year % 100), "", String::new()),
        3 => (format!("{day:02}/{month:02}/{:02}", year % 100), "", String::new()),
        23 => (iso_date, "", String::new()),
        101 => (format!("{month:02}/{day:02}/{year:04}"), "", String::new()),
        103 => (format!("{day:02}/{month:02}/{year:04}"), "", String::new()),
        108 => (String::new(), "", seconds),
        112 => (format!("{year:04}{month:02}{day:02}"), "", String::new()),
        20 | 120 => (iso_date, " ", seconds),
        21 | 121 => (iso_date, " ", precise),
        126 | 127 => (iso_date, "T", if fraction == 0 { seconds } else { precise }),
        _ => refuse!("style {style} for {ty}"),
    };
    let zone = format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, offset.abs() / 60, offset.abs() % 60);
    let text = match (ty.kind, style) {
        (Kind::Date, _) => date,
        (Kind::Time, _) => time,
        (Kind::DateTimeOffset, 126) => format!("{date}T{time}{zone}"),
        (Kind::DateTimeOffset, 127) => format!("{date}T{time}Z"),
        (Kind::DateTimeOffset, _) if !time.is_empty() => format!("{date}{separator}{time} {zone}"),
        _ => format!("{date}{separator}{time}"),
    };
    if text.is_empty() {
        fail!(8114, "Error converting data type {ty} to varchar.");
    }
    Ok(text)
}
