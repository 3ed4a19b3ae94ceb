//! Conversions to numbers. An explicit cast does not round in Redshift (RS-SQL-10), so each says what it does.

use redferry_core::SqlType;

use super::Conversion;
use crate::convert::types::{Family, MAX_PRECISION, decimal, precedence};
use crate::convert::value::Constant;
use crate::convert::{Level, Result, Translator, Value};
use crate::syntax::ast::Span;

const WHOLE: &str = "'^[-+]?[0-9]+$'";
const FRACTIONAL: &str = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)$'";
const SCIENTIFIC: &str = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'";

/// The least and the greatest value of a type, as SQL.
fn bounds(sql_type: SqlType) -> Option<(String, String)> {
    let (least, greatest) = match sql_type {
        SqlType::TinyInt => ("0", "255"),
        SqlType::SmallInt => ("-32768", "32767"),
        SqlType::Int => ("-2147483648", "2147483647"),
        SqlType::BigInt => ("-9223372036854775808", "9223372036854775807"),
        SqlType::SmallMoney => ("-214748.3648", "214748.3647"),
        SqlType::Money => ("-922337203685477.5808", "922337203685477.5807"),
        SqlType::Decimal { precision, scale } => {
            let whole = if precision == scale { "0".into() } else { "9".repeat((precision - scale).into()) };
            let greatest = if scale == 0 { whole } else { format!("{whole}.{}", "9".repeat(scale.into())) };
            return Some((format!("-{greatest}"), greatest));
        }
        _ => return None,
    };
    Some((least.into(), greatest.into()))
}

/// Whether `to` has room before the point for every value of `from`.
fn holds(to: SqlType, from: &Value) -> bool {
    if to.is_integer() && from.sql_type.is_integer() {
        let (least, greatest) = bounds(to).unwrap_or_default();
        let is_within = |number: i128| {
            least.parse().is_ok_and(|least: i128| least <= number)
                && greatest.parse().is_ok_and(|most: i128| number <= most)
        };
        return from.as_integer().map_or(precedence(to) >= precedence(from.sql_type), is_within);
    }
    let whole = |(precision, scale): (u8, u8)| precision - scale;
    let from = Value { is_literal: true, ..from.clone() };
    let is_decimal = matches!(to, SqlType::Decimal { .. });
    from.digits()
        .zip(to.digits())
        .is_some_and(|(from, to)| whole(from) + u8::from(!is_decimal || from.1 > to.1) <= whole(to))
}

impl Translator<'_> {
    pub(super) fn as_number(&mut self, value: Value, to: SqlType, how: Conversion, span: Span) -> Result<Value> {
        let from = value.sql_type;
        let number = match from {
            _ if from.is_text() => return self.read_number(value, to, how, span),
            SqlType::Bit => match value.as_integer() {
                Some(bit) => Value::integer(bit),
                None if to == SqlType::Int => value.then(format!("CAST({value} AS INTEGER)"), to),
                None => value.then(format!("CAST({value} AS INTEGER)"), SqlType::TinyInt).inexact(),
            },
            _ if from.is_number() => value,
            SqlType::RowVersion => Value { sql_type: SqlType::BigInt, ..value },
            SqlType::Binary(_) if to.is_integer() => {
                self.review(
                    span,
                    "binary longer than its integer is an error in Redshift, where SQL Server takes its last bytes",
                );
                return Ok(value.then(&value.sql, to).spelled_out());
            }
            SqlType::DateTime | SqlType::SmallDateTime => {
                let milliseconds = format!(
                    "CAST(DATEDIFF(millisecond, CAST('1900-01-01' AS TIMESTAMP), {value}) AS DOUBLE PRECISION)"
                );
                let days = value.then(format!("{milliseconds} / 86400000"), SqlType::Float).binding(Level::Product);
                if to.is_integer() {
                    return Ok(days.then(format!("FLOOR({days} + 0.5)"), to).spelled_out());
                } else {
                    days
                }
            }
            _ => return Err(self.no_conversion(from, to, span)),
        };
        Ok(renumbered(number, to, how))
    }

    fn read_number(&mut self, value: Value, to: SqlType, how: Conversion, span: Span) -> Result<Value> {
        if let Some(number) = value.as_text().and_then(|text| self.constant_number(text.trim(), to, span)) {
            return Ok(renumbered(number, to, how));
        }
        let text = Value::of(format!("TRIM({})", value.sensitive()), value.sql_type, &[&value]);
        let bare = if to.is_money() { text.written(format!("TRANSLATE({text}, '$,', '')")) } else { text.clone() };
        let (pattern, wide) = match to.digits() {
            Some(_) if to == SqlType::Bit => (WHOLE, decimal(MAX_PRECISION, 0)),
            Some(_) if to.is_integer() => (WHOLE, if how.is_try { decimal(MAX_PRECISION, 0) } else { to }),
            // More places than are kept, so that ROUND decides.
            Some((precision, scale)) => (
                FRACTIONAL,
                decimal(
                    MAX_PRECISION,
                    (scale + 12).min((MAX_PRECISION - 1 + scale).saturating_sub(precision)).max(scale),
                ),
            ),
            None => (SCIENTIFIC, to),
        };
        let function = if how.is_try { "TRY_CAST" } else { "CAST" };
        let number = renumbered(
            text.then(format!("{function}({bare} AS {})", wide.target()), wide),
            to,
            Conversion { is_implied: false, ..how },
        );
        // An empty text is 0, but not as a decimal.
        let mut branches = match to {
            SqlType::Bit => {
                format!("WHEN LOWER({text}) = 'true' THEN TRUE WHEN LOWER({text}) IN ('false', '') THEN FALSE ")
            }
            SqlType::Decimal { .. } => String::new(),
            _ if value.text.is_filled && value.text.is_trimmed && !how.is_try && value.text.is_caseless() => {
                String::new()
            }
            // So is a sign without digits.
            _ if to.is_money() => format!("WHEN {bare} IN ('', '-', '+', '.') THEN 0 "),
            _ if to.is_integer() => format!("WHEN {text} IN ('', '-', '+') THEN 0 "),
            _ => format!("WHEN {text} = '' THEN 0 "),
        };
        if !how.is_try && branches.is_empty() {
            return Ok(number);
        }
        branches +=
            &if how.is_try { format!("WHEN {bare} ~ {pattern} THEN {number}") } else { format!("ELSE {number}") };
        let is_exact = matches!(to, SqlType::Int | SqlType::BigInt | SqlType::Bit);
        Ok(Value { nullable: value.nullable || how.is_try, is_exact, ..Value::new(format!("CASE {branches} END"), to) })
    }

    /// The number that a literal text plainly is.
    fn constant_number(&mut self, text: &str, to: SqlType, span: Span) -> Option<Value> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "false" if to == SqlType::Bit => {
                return Some(Value::integer(text.eq_ignore_ascii_case("true").into()));
            }
            "" if !matches!(to, SqlType::Decimal { .. }) => return Some(Value::integer(0)),
            _ => {}
        }
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let allows_point = !to.is_integer() && to != SqlType::Bit;
        let plain = if allows_point { digits.replacen('.', "", 1) } else { digits.to_owned() };
        (!plain.is_empty() && plain.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
        let number = self.number(digits, span).ok()?;
        if text.starts_with('-') { self.negate(number, span).ok() } else { Some(number) }
    }
}

/// A number other than a bit, as another type of number.
fn renumbered(value: Value, to: SqlType, how: Conversion) -> Value {
    let from = value.sql_type;
    let constant = value
        .constant
        .clone()
        .map(|constant| if to.is_integer() && from.is_integer() { constant } else { Constant::Other });
    let cast =
        |sql: &str| Value { constant: constant.clone(), ..value.then(format!("CAST({sql} AS {})", to.target()), to) };
    let unchanged = || Value {
        sql_type: to,
        constant: constant.clone(),
        is_exact: value.is_exact && from.target() == to.target(),
        ..value.clone()
    };
    let Some((_, scale)) = to.digits() else {
        let is_plain =
            from == to || (how.is_implied && to == SqlType::Float && value.constant.is_some() && from != SqlType::Real);
        return if is_plain { unchanged() } else { cast(&value.sql) };
    };
    if to == SqlType::Bit {
        let is_set = value.then(format!("{} <> 0", value.at(Level::Sum)), to).binding(Level::Comparison);
        return value.as_integer().map_or(is_set, |number| Value::truth(number != 0));
    }
    let adjusted = match from.digits() {
        Some((_, own)) if own <= scale => value.sql.clone(),
        _ if to.is_integer() => format!("{}({value})", if from.is_money() { "ROUND" } else { "TRUNC" }),
        _ if from == SqlType::Real => format!("ROUND(CAST({value} AS DOUBLE PRECISION), {scale})"),
        _ => format!("ROUND({value}, {scale})"),
    };
    let fits = holds(to, &value);
    match bounds(to) {
        _ if from == to => value,
        _ if fits && adjusted == value.sql && (how.is_implied || (to == SqlType::Int && value.constant.is_some())) => {
            unchanged()
        }
        Some((least, greatest)) if how.is_try && !fits => {
            Value::new(format!("CASE WHEN {adjusted} BETWEEN {least} AND {greatest} THEN {} END", cast(&adjusted)), to)
        }
        _ => cast(&adjusted),
    }
}
