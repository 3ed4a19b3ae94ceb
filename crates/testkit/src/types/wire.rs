//! The bytes of a value in TDS, without any length prefix.

use super::temporal::{self, DAY, MINUTE, YEAR_1900};
use super::{Kind, Type, Value, utf16_bytes, utf16_units};

/// The id of the type's fixed-length form, where it has two forms.
pub(crate) fn type_id(kind: Kind) -> u8 {
    match kind {
        Kind::Bit => 0x32,
        Kind::RowVersion => Kind::Binary.system_type_id(),
        Kind::Vector => 0xF5,
        other => other.system_type_id(),
    }
}

/// The id of the form that is followed by a size and can hold NULL, for the types that declare only that.
pub(crate) fn nullable_type_id(kind: Kind) -> Option<u8> {
    match kind {
        Kind::Bit => Some(0x68),
        Kind::Guid => Some(0x24),
        Kind::DateTime | Kind::SmallDateTime => Some(0x6F),
        _ if kind.is_integer() => Some(0x26),
        _ if kind.is_float() => Some(0x6D),
        _ if kind.is_money() => Some(0x6E),
        _ => None,
    }
}

pub(crate) fn encode(value: &Value, ty: &Type) -> Vec<u8> {
    let size = ty.max_length() as usize;
    match value {
        Value::Null => Vec::new(),
        Value::Exact(units) if ty.kind.is_decimal() => {
            [&[u8::from(*units >= 0)][..], &units.unsigned_abs().to_le_bytes()[..size - 1]].concat()
        }
        Value::Exact(units) if ty.kind == Kind::Money => (*units as i64).rotate_left(32).to_le_bytes().to_vec(),
        Value::Exact(units) => units.to_le_bytes()[..size].to_vec(),
        Value::Float(number) if ty.kind == Kind::Real => (*number as f32).to_le_bytes().to_vec(),
        Value::Float(number) => number.to_le_bytes().to_vec(),
        Value::Moment { ticks, offset } => encode_moment(*ticks, *offset, ty),
        Value::Bytes(bytes) => bytes.to_vec(),
        Value::Wide(units) => utf16_bytes(units),
        Value::Hierarchy(node) => node.bytes.clone(),
        Value::Spatial(spatial) => spatial.native(),
        Value::Variant(variant) => encode_variant(&variant.1, &variant.0),
    }
}

fn time_size(scale: u8) -> usize {
    Type::timed(Kind::Time, scale).max_length() as usize
}

fn encode_moment(ticks: i64, offset: i16, ty: &Type) -> Vec<u8> {
    let date = &(ticks / DAY).to_le_bytes()[..3];
    let time = &(ticks % DAY / temporal::resolution(ty.scale)).to_le_bytes()[..time_size(ty.scale)];
    let days_from_1900 = (ticks / DAY - YEAR_1900 / DAY).to_le_bytes();
    match ty.kind {
        Kind::Date => date.to_vec(),
        Kind::Time => time.to_vec(),
        Kind::DateTime2 => [time, date].concat(),
        Kind::DateTimeOffset => [time, date, &offset.to_le_bytes()].concat(),
        Kind::DateTime => [&days_from_1900[..4], &temporal::three_hundredths(ticks).to_le_bytes()[..4]].concat(),
        _ => [&days_from_1900[..2], &(ticks % DAY / MINUTE).to_le_bytes()[..2]].concat(),
    }
}

/// The base type, the number of property bytes, the properties and the value.
fn encode_variant(value: &Value, base: &Type) -> Vec<u8> {
    let max_length = (base.max_length() as u16).to_le_bytes();
    let properties = match base.kind {
        kind if kind.is_decimal() => vec![base.precision, base.scale],
        kind if kind.has_time_scale() => vec![base.scale],
        kind if kind.is_text() => [&base.collation.wire()[..], &max_length].concat(),
        kind if kind.is_binary() => max_length.to_vec(),
        _ => Vec::new(),
    };
    [vec![type_id(base.kind), properties.len() as u8], properties, encode(value, base)].concat()
}

/// Reads a parameter. Gives nothing when the length does not suit the type.
pub(crate) fn decode(bytes: &[u8], ty: &Type) -> Option<Value> {
    let unsigned = |bytes: &[u8]| bytes.iter().rev().fold(0_i128, |sum, byte| sum << 8 | i128::from(*byte));
    let signed = |bytes: &[u8]| unsigned(bytes) << (128 - 8 * bytes.len()) >> (128 - 8 * bytes.len());
    let days = |bytes: &[u8]| (unsigned(bytes) as i64).checked_mul(DAY);
    Some(match ty.kind {
        kind if kind.is_wide() => Value::Wide(utf16_units(bytes).into()),
        kind if kind.has_length() || kind.is_legacy_lob() => bytes.to_vec().into(),
        kind if kind.is_decimal() => {
            let (sign, magnitude) = bytes.split_first()?;
            Value::Exact(unsigned(magnitude).checked_mul(if *sign == 1 { 1 } else { -1 })?)
        }
        _ if bytes.len() as i64 != ty.max_length() => return None,
        Kind::Guid => bytes.to_vec().into(),
        Kind::Bit => (bytes[0] != 0).into(),
        Kind::TinyInt => bytes[0].into(),
        Kind::Money => (signed(bytes) as i64).rotate_left(32).into(),
        Kind::Real => Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        Kind::Float => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
        Kind::Date => Value::moment(days(bytes)?),
        Kind::DateTime => {
            let day = (signed(&bytes[..4]) as i64).checked_mul(DAY)?;
            Value::moment(YEAR_1900 + day + temporal::from_three_hundredths(unsigned(&bytes[4..]) as i64))
        }
        Kind::SmallDateTime => Value::moment(YEAR_1900 + days(&bytes[..2])? + unsigned(&bytes[2..]) as i64 * MINUTE),
        kind if kind.has_time_scale() => {
            let (time, rest) = bytes.split_at(time_size(ty.scale));
            let (date, offset) = rest.split_at(rest.len().min(3));
            let ticks = days(date)? + unsigned(time) as i64 * temporal::resolution(ty.scale);
            Value::Moment { ticks, offset: unsigned(offset) as i16 }
        }
        _ => Value::Exact(signed(bytes)),
    })
}
