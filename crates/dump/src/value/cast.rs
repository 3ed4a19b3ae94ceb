//! CAST, CONVERT and the conversions that SQL Server applies unasked.

use redferry_core::{Length, SqlType};

use super::moment::{DAY, Moment, YEAR_1900, is_moment, is_old};
use super::number::{self, digits_of, in_range, is_integer, is_money, scale_of};
use super::{CodePage, DateOrder, Notes, Typed, Value, date_text, is_text, print};
use crate::fault::{Fault, Outcome, invalid, unknown};

const SHOWN_LETTERS: usize = 40;
const MONTH_FIRST_NOTE: &str =
    "a date such as 01/02/2024 is read as January 2; SET DATEFORMAT dmy would make it 1 February";

#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub(crate) order: Option<DateOrder>,
    pub(crate) code_page: CodePage,
    pub(crate) style: Option<i64>,
    /// Text or binary that is too long is cut, as by CAST. An INSERT refuses it.
    pub(crate) cuts: bool,
    pub(crate) notes: &'a Notes,
}

pub(crate) fn cast(typed: Typed, to: SqlType, rules: Rules<'_>) -> Outcome<Typed> {
    let from = typed.sql_type;
    let value = match (typed.value, to) {
        (Value::Null, _) => Value::Null,
        (value, _) if from == to && !is_text(to) => value,
        (Value::Variant(inner), _) => return cast(*inner, to, rules),
        (value, SqlType::Variant) => Value::Variant(Box::new(Typed { value, sql_type: from })),
        (Value::Bytes(units), SqlType::NChar(length)) if is_text(from) => broken_text(units, length, rules)?,
        (Value::Bytes(_), _) if is_text(from) => return unknown(format_args!("half a surrogate pair as {to}")),
        (value, SqlType::Char(length) | SqlType::NChar(length)) => to_text(value, from, to, length, rules)?,
        (value, SqlType::Binary(length)) => to_binary(value, from, length, rules)?,
        (value, _) if is_moment(to) => Value::Moment(to_moment(value, from, to, rules)?.rounded_to(to)?),
        (value, SqlType::Real | SqlType::Float) => to_float(value, from, to)?,
        (value, _) if digits_of(to).is_some() => to_exact(value, from, to)?,
        (Value::Text(text), SqlType::Guid) => Value::Bytes(print::from_guid(&text).ok_or_else(|| not_a(&text, to))?),
        (Value::Bytes(mut bytes), SqlType::Guid) => {
            bytes.resize(16, 0);
            Value::Bytes(bytes)
        }
        (Value::Text(text), SqlType::HierarchyId) if !is_path(&text) => return Err(not_a(&text, to)),
        (text @ Value::Text(_), SqlType::Xml | SqlType::Json | SqlType::Vector | SqlType::HierarchyId) => text,
        (Value::Text(text), SqlType::Geography | SqlType::Geometry) => {
            return cast(Typed::point(&text, to, if to == SqlType::Geography { 4326 } else { 0 })?, to, rules);
        }
        (bytes @ Value::Bytes(_), SqlType::HierarchyId | SqlType::Geography | SqlType::Geometry | SqlType::Clr) => {
            bytes
        }
        _ => return clash(from, to),
    };
    Ok(Typed { value, sql_type: to })
}

impl Typed {
    /// The stored form of `POINT (x y)`, the only shape that is read from text.
    pub(crate) fn point(text: &str, sql_type: SqlType, srid: i32) -> Outcome<Self> {
        let text = text.trim().to_ascii_uppercase();
        let inside = text.strip_prefix("POINT").and_then(|rest| rest.trim_start().strip_prefix('(')?.strip_suffix(')'));
        let numbers: Option<Vec<f64>> =
            inside.and_then(|inside| inside.split_whitespace().map(|word| word.parse().ok()).collect());
        let Some(&[x, y]) = numbers.as_deref() else {
            return unknown("a shape in text, other than POINT (x y)");
        };
        let (first, second) = if sql_type == SqlType::Geography { (y, x) } else { (x, y) };
        // Version 1, valid, and a single point.
        let bytes = [&srid.to_le_bytes()[..], &[1, 0x0c], &first.to_le_bytes(), &second.to_le_bytes()].concat();
        Ok(Self { value: Value::Bytes(bytes), sql_type })
    }
}

fn clash<T>(from: SqlType, to: SqlType) -> Outcome<T> {
    unknown(format_args!("a conversion of {from} to {to}"))
}

fn not_a(text: &str, to: SqlType) -> Fault {
    let shown: String = text.chars().take(SHOWN_LETTERS).collect();
    Fault::Invalid(format!("'{}{}' cannot be read as {to}", shown.escape_debug(), if shown == text { "" } else { "…" }))
}

fn is_path(text: &str) -> bool {
    let is_level = |level: &str| level.split('.').all(|part| part.parse::<i64>().is_ok_and(|n| n.to_string() == part));
    text.starts_with('/') && text.ends_with('/') && text[1..].split_terminator('/').all(is_level)
}

fn to_exact(value: Value, from: SqlType, to: SqlType) -> Outcome<Value> {
    let (old, scale) = (scale_of(from), scale_of(to));
    let unscaled = match value {
        Value::Text(text) => exact_from_text(&text, to).ok_or_else(|| not_a(&text, to))?,
        Value::Exact(number) if to == SqlType::Bit => Some(number),
        Value::Exact(number) if is_integer(to) && !is_money(from) => Some(number / 10i128.pow(old.into())),
        Value::Exact(number) => number::rescale(number, old, scale),
        Value::Float(number) if to == SqlType::Bit => Some((number != 0.0).into()),
        Value::Float(number) => number::from_float(if is_integer(to) { number.trunc() } else { number }, scale),
        Value::Moment(moment) if is_old(from) => number::from_float(days_from_1900(moment), scale),
        Value::Bytes(bytes) if from != SqlType::Guid && !matches!(to, SqlType::Decimal { .. }) => {
            let number = bytes.iter().fold(0i64, |number, &byte| number << 8 | i64::from(byte));
            Some(match to {
                SqlType::Bit | SqlType::TinyInt => (number as u8).into(),
                SqlType::SmallInt => (number as i16).into(),
                SqlType::Int | SqlType::SmallMoney => (number as i32).into(),
                _ => number.into(),
            })
        }
        _ => return clash(from, to),
    };
    in_range(if to == SqlType::Bit { Some((unscaled != Some(0)).into()) } else { unscaled }, to)
}

fn exact_from_text(text: &str, to: SqlType) -> Option<Option<i128>> {
    let text = text.trim_matches(' ');
    match to {
        SqlType::Decimal { scale, .. } => number::parse(text, scale),
        _ if matches!(text, "" | "+" | "-") => Some(Some(0)),
        SqlType::Bit if text.eq_ignore_ascii_case("true") => Some(Some(1)),
        SqlType::Bit if text.eq_ignore_ascii_case("false") => Some(Some(0)),
        SqlType::Money | SqlType::SmallMoney => number::parse(&text.replace([',', '$', '£', '¥', '€', '￥'], ""), 4),
        _ => number::parse(text, 0).filter(|_| !text.contains('.')),
    }
}

fn days_from_1900(moment: Moment) -> f64 {
    (moment.widened().ticks - YEAR_1900) as f64 / DAY as f64
}

fn to_float(value: Value, from: SqlType, to: SqlType) -> Outcome<Value> {
    let number = match value {
        Value::Float(number) => number,
        Value::Exact(unscaled) => number::to_float(unscaled, scale_of(from)),
        Value::Text(text) if text.trim_matches(' ').is_empty() => 0.0,
        Value::Text(text) => text.trim_matches(' ').replace(['d', 'D'], "e").parse().map_err(|_| not_a(&text, to))?,
        Value::Moment(moment) if is_old(from) => days_from_1900(moment),
        _ => return clash(from, to),
    };
    let number = if to == SqlType::Real { f64::from(number as f32) } else { number };
    if number.is_finite() { Ok(Value::Float(number)) } else { invalid(format!("a number is out of the range of {to}")) }
}

fn to_moment(value: Value, from: SqlType, to: SqlType, rules: Rules<'_>) -> Outcome<Moment> {
    let after_1900 = |days: f64| Moment::at(YEAR_1900.saturating_add((days * DAY as f64) as i64));
    Ok(match value {
        Value::Moment(moment) if from == SqlType::DateTime => moment.widened(),
        Value::Moment(moment) => moment,
        Value::Text(text) => {
            let order = rules.style.and_then(DateOrder::of_style).or(rules.order);
            let read = |order| date_text::parse(&text, order, is_old(to));
            let moment = read(order.unwrap_or(DateOrder::MDY));
            let starts_with_year = text.trim_start().bytes().take_while(u8::is_ascii_digit).count() >= 4;
            match (moment, (order.is_none() && !starts_with_year).then(|| read(DateOrder::DMY)).flatten()) {
                (None, None) => return Err(not_a(&text, to)),
                (None, Some(_)) => return Err(not_a(&text, to).about("without SET DATEFORMAT dmy")),
                (Some(moment), day_first) => {
                    if day_first.is_some_and(|other| other != moment) {
                        rules.notes.add(MONTH_FIRST_NOTE);
                    }
                    moment
                }
            }
        }
        Value::Bytes(bytes) => {
            Moment::from_bytes(&bytes, to).ok_or_else(|| not_a(&format!("0x{}", hex::encode_upper(&bytes)), to))?
        }
        Value::Exact(unscaled) if is_old(to) => after_1900(number::to_float(unscaled, scale_of(from))),
        Value::Float(days) if is_old(to) => after_1900(days),
        _ => return clash(from, to),
    })
}

fn to_text(value: Value, from: SqlType, to: SqlType, length: Length, rules: Rules<'_>) -> Outcome<Value> {
    let is_unicode = matches!(to, SqlType::NChar(_));
    let may_be_cut = matches!(value, Value::Text(_) | Value::Moment(_)) || matches!(from, SqlType::Binary(_));
    let mut text = match (value, from) {
        (Value::Text(text), _) => text,
        (Value::Exact(unscaled), _) => print::exact(unscaled, from, rules.style)?,
        (Value::Float(number), _) => print::float(number, rules.style)?,
        (Value::Moment(moment), _) => print::moment(moment, from, rules.style)?,
        (Value::Bytes(bytes), SqlType::Guid) => print::guid(&bytes),
        (Value::Bytes(bytes), SqlType::Binary(_)) => match rules.style {
            Some(1) => format!("0x{}", hex::encode_upper(&bytes)),
            Some(2) => hex::encode_upper(&bytes),
            _ if is_unicode => return broken_text(bytes, length, rules),
            _ => {
                rules.code_page.decode(&bytes).ok_or_else(|| not_a(&format!("0x{}", hex::encode_upper(&bytes)), to))?
            }
        },
        _ => return clash(from, to),
    };
    if !is_unicode {
        text = rules.code_page.fit(text, rules.notes);
    }
    let Some(limit) = length.limit().map(|limit| limit as usize) else { return Ok(Value::Text(text)) };
    let is_fixed = matches!(length, Length::Fixed(_));
    if text.len() <= limit && !is_fixed {
        return Ok(Value::Text(text));
    }
    let (mut used, mut end) = (0, 0);
    for letter in text.chars() {
        let width = if is_unicode { letter.len_utf16() } else { rules.code_page.width(letter) };
        if used + width > limit {
            break;
        }
        (used, end) = (used + width, end + letter.len_utf8());
    }
    // Blanks at the end are dropped without a word.
    if text[end..].bytes().any(|byte| byte != b' ') && !(may_be_cut && rules.cuts) {
        if is_unicode || !matches!(from, SqlType::TinyInt | SqlType::SmallInt | SqlType::Int) {
            return invalid(format!("the value is too long for {to}, and would be truncated"));
        }
        (text, used, end) = ("*".into(), 1, 1);
    }
    text.truncate(end);
    text.extend(std::iter::repeat_n(' ', if is_fixed { limit - used } else { 0 }));
    Ok(Value::Text(text))
}

/// UTF-16 that may hold half a surrogate pair. Then it stays bytes, for `--on-unfit` to decide on.
fn broken_text(mut units: Vec<u8>, length: Length, rules: Rules<'_>) -> Outcome<Value> {
    let to = SqlType::NChar(length);
    units.resize(units.len().next_multiple_of(2), 0);
    match encoding_rs::UTF_16LE.decode_without_bom_handling_and_without_replacement(&units) {
        Some(text) => to_text(Value::Text(text.into()), to, to, length, rules),
        None if length.limit().is_none_or(|limit| units.len() / 2 <= limit as usize) => Ok(Value::Bytes(units)),
        None => invalid(format!("the value is too long for {to}, and would be truncated")),
    }
}

fn to_binary(value: Value, from: SqlType, length: Length, rules: Rules<'_>) -> Outcome<Value> {
    let to = SqlType::Binary(length);
    let mut bytes = match (value, rules.style) {
        (Value::Bytes(bytes), _) => bytes,
        (Value::Text(text), Some(style @ (1 | 2))) => {
            let digits = if style == 1 { text.strip_prefix("0x") } else { Some(text.as_str()) };
            digits.and_then(|digits| hex::decode(digits).ok()).ok_or_else(|| not_a(&text, to))?
        }
        (Value::Text(text), _) => match from {
            SqlType::NChar(_) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            SqlType::Char(_) => rules.code_page.encode(&text).ok_or_else(|| not_a(&text, to))?,
            _ => return clash(from, to),
        },
        // A number is padded and cut on its left.
        (Value::Exact(number), _) if is_integer(from) => {
            let own = [(SqlType::TinyInt, 1), (SqlType::SmallInt, 2), (SqlType::Int, 4)];
            let own = own.iter().find(|(known, _)| *known == from).map_or(8, |(_, bytes)| *bytes);
            let limit = length.limit().map_or(own, |limit| limit as usize);
            let padding = if let Length::Fixed(_) = length { limit.saturating_sub(own) } else { 0 };
            [&vec![0; padding], &number.to_be_bytes()[16 - own.min(limit)..]].concat()
        }
        _ => return clash(from, to),
    };
    let limit = length.limit().map_or(bytes.len(), |limit| limit as usize);
    if !rules.cuts && bytes.iter().skip(limit).any(|&byte| byte != 0) {
        return invalid(format!("the value is too long for {to}, and would be truncated"));
    }
    if bytes.len() > limit || matches!(length, Length::Fixed(_)) {
        bytes.resize(limit, 0);
    }
    Ok(Value::Bytes(bytes))
}
