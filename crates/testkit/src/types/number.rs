//! Ranges, rounding and text forms of numbers.

use super::{Kind, Type, Value};
use crate::error::{Result, SqlError, fail, refuse};

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

pub(crate) fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[exponent as usize]
}

pub(crate) fn overflow(ty: &Type) -> SqlError {
    SqlError::new(8115, format!("Arithmetic overflow error converting expression to data type {ty}."))
}

/// The value, if it was computed without overflow and `ty` can hold it.
pub(crate) fn fit_exact(units: Option<i128>, ty: &Type) -> Result<Value> {
    let (lowest, highest) = match ty.kind {
        Kind::TinyInt => (0, 255),
        Kind::SmallInt => (i16::MIN as i128, i16::MAX as i128),
        Kind::Int | Kind::SmallMoney => (i32::MIN as i128, i32::MAX as i128),
        Kind::BigInt | Kind::Money => (i64::MIN as i128, i64::MAX as i128),
        _ => (1 - power_of_ten(ty.precision), power_of_ten(ty.precision) - 1),
    };
    match units {
        Some(units) if lowest <= units && units <= highest => Ok(Value::Exact(units)),
        _ => Err(overflow(ty)),
    }
}

pub(crate) fn fit_float(number: f64, ty: &Type) -> Result<Value> {
    let number = if ty.kind == Kind::Real { f64::from(number as f32) } else { number };
    if number.is_finite() { Ok(Value::Float(number)) } else { Err(overflow(ty)) }
}

/// Changes the number of decimal places, rounding halves away from zero.
pub(crate) fn rescale(units: i128, from: u8, to: u8) -> Option<i128> {
    if to >= from {
        return units.checked_mul(*POWERS_OF_TEN.get((to - from) as usize)?);
    }
    let step = *POWERS_OF_TEN.get((from - to) as usize)?;
    Some(units / step + if (units % step).abs() >= step / 2 { units.signum() } else { 0 })
}

pub(crate) fn format_exact(units: i128, scale: u8) -> String {
    if scale == 0 {
        return units.to_string();
    }
    let (one, sign) = (power_of_ten(scale), if units < 0 { "-" } else { "" });
    format!("{sign}{}.{:0width$}", units.abs() / one, units.abs() % one, width = scale as usize)
}

pub(crate) fn format_money(units: i128, style: i32) -> Result<String> {
    match style {
        0 => Ok(format_exact(rescale(units, 4, 2).expect("fewer places cannot overflow"), 2)),
        2 | 126 => Ok(format_exact(units, 4)),
        _ => refuse!("style {style} for money"),
    }
}

pub(crate) fn format_float(number: f64, style: i32) -> Result<String> {
    match style {
        0 => {
            let (mantissa, exponent) = scientific_parts(number, 6);
            let trim = |text: &str| match text.contains('.') {
                true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
                false => text.to_owned(),
            };
            Ok(match exponent {
                -4..=5 => trim(&format!("{number:.*}", (5 - exponent) as usize)),
                _ => format!("{}e{exponent:+04}", trim(&mantissa)),
            })
        }
        1 => Ok(scientific(number, 8)),
        2 | 126 => Ok(scientific(number, 16)),
        3 => Ok(scientific(number, 17)),
        _ => refuse!("style {style} for float"),
    }
}

pub(crate) fn scientific(number: f64, digits: usize) -> String {
    let (mantissa, exponent) = scientific_parts(number, digits);
    format!("{mantissa}e{exponent:+04}")
}

fn scientific_parts(number: f64, digits: usize) -> (String, i32) {
    let text = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
    (mantissa.to_owned(), exponent.parse().expect("the exponent is an integer"))
}

pub(crate) fn parse(text: &str, ty: &Type) -> Result<Value> {
    let text = text.trim_matches(' ');
    if ty.kind == Kind::Bit && (text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")) {
        return Ok(text.eq_ignore_ascii_case("true").into());
    }
    if ty.kind.is_float() {
        return match text.parse::<f64>() {
            Ok(number) if text.contains(|c: char| c.is_ascii_digit()) => fit_float(number, ty),
            _ if text.is_empty() => Ok(Value::Float(0.0)),
            _ => fail!(8114, "Error converting data type varchar to {ty}."),
        };
    }
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let well_formed = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    if ty.kind.is_decimal() || ty.kind.is_money() {
        if !well_formed || (ty.kind.is_decimal() && whole.is_empty() && fraction.is_empty()) {
            fail!(8114, "Error converting data type varchar to {ty}.");
        }
    } else if !well_formed || digits.contains('.') {
        fail!(245, "Conversion failed when converting the varchar value '{text}' to data type {ty}.");
    }
    let mut places = fraction.bytes().chain(std::iter::repeat(b'0'));
    let magnitude = whole
        .bytes()
        .chain(places.by_ref().take(ty.scale.into()))
        .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
        .and_then(|units| units.checked_add((places.next() >= Some(b'5')).into()));
    match ty.kind {
        Kind::Bit => Ok((magnitude != Some(0)).into()),
        _ => fit_exact(magnitude.map(|units| if text.starts_with('-') { -units } else { units }), ty),
    }
}

/// Converts between any two numeric types.
pub(crate) fn convert(value: &Value, from: &Type, to: &Type) -> Result<Value> {
    match *value {
        Value::Float(number) if to.kind == Kind::Bit => Ok((number != 0.0).into()),
        Value::Float(number) if to.kind.is_float() => fit_float(number, to),
        Value::Float(number) if to.kind.is_integer() => fit_exact(Some(number as i128), to),
        Value::Float(number) => parse(&format!("{number:.60}"), to),
        _ if to.kind == Kind::Bit => Ok((value.exact() != 0).into()),
        _ if to.kind.is_float() => parse(&format_exact(value.exact(), from.scale), to),
        _ if to.kind.is_integer() && from.kind.is_decimal() => {
            fit_exact(Some(value.exact() / power_of_ten(from.scale)), to)
        }
        _ => fit_exact(rescale(value.exact(), from.scale, to.scale), to),
    }
}
