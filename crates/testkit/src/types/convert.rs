//! CAST, CONVERT and implicit conversion.

use std::sync::Arc;

use super::Kind::*;
use super::hierarchy::Hierarchy;
use super::spatial::Spatial;
use super::{MAX, Type, Value, document, hex, number, temporal, utf16, utf16_units, wire};
use crate::error::{Result, fail, refuse};
use crate::version::SQL_2016;

/// Fails as SQL Server does when it compiles a conversion that it does not allow.
pub(crate) fn check(from: &Type, to: &Type, explicit: bool) -> Result<()> {
    match is_implicit(from, to) {
        Some(true) => Ok(()),
        Some(false) if explicit => Ok(()),
        Some(false) => fail!(257, "Implicit conversion from data type {from} to {to} is not allowed. Use CONVERT."),
        None if explicit => fail!(529, "Explicit conversion from data type {from} to {to} is not allowed."),
        None => fail!(206, "Operand type clash: {from} is incompatible with {to}"),
    }
}

/// Nothing when the conversion is not allowed at all.
fn is_implicit(from: &Type, to: &Type) -> Option<bool> {
    let legacy_time = |kind| matches!(kind, DateTime | SmallDateTime);
    let (source, target) = (from.kind, to.kind);
    match (source, target) {
        _ if source == target => Some(true),
        (_, Variant) => (!from.is_large() && !source.is_clr() && source != RowVersion).then_some(true),
        (Variant, _) => (target.is_comparable() && !target.is_clr() && target != RowVersion).then_some(false),
        (Text | NText, _) => (target.is_text() || target == Xml).then_some(true),
        (Image, _) => target.is_binary().then_some(true),
        (Json | Vector, _) => target.is_string().then_some(source == Vector),
        (Xml | HierarchyId | Geometry | Geography, _) => (target.is_string() || target.is_binary()).then_some(false),
        (_, Image) => (source.is_binary() || matches!(source, Char | VarChar)).then_some(true),
        _ if source.is_string() => Some(!target.is_binary()),
        (_, Text | NText | Json | Vector) => None,
        _ if source.is_binary() => (!target.is_float()).then_some(!target.is_temporal() || legacy_time(target)),
        _ if target.is_string() => Some(true),
        _ if target.is_binary() => Some(!source.is_temporal()),
        (Date, Time) | (Time, Date) => None,
        _ if source.is_temporal() && target.is_temporal() => Some(true),
        _ if source.is_number() => (target.is_number() || legacy_time(target)).then_some(true),
        _ => (legacy_time(source) && target.is_number()).then_some(false),
    }
}

/// A conversion that has passed [`check`].
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub from: Type,
    pub to: Type,
    pub style: Option<i32>,
    pub major_version: u8,
}

impl Conversion {
    pub fn apply(&self, value: &Value) -> Result<Value> {
        let (from, to) = (&self.from, &self.to);
        match value {
            Value::Null => Ok(Value::Null),
            Value::Variant(variant) if to.kind != Variant => {
                check(&variant.0, to, true)?;
                // Inside a variant even the newer date types default to style 0.
                Self { from: variant.0, style: self.style.or(Some(0)), ..*self }.apply(&variant.1)
            }
            _ if to.kind.is_text() => self.make_text(value),
            _ if to.kind.is_binary() || to.kind == Image => self.make_binary(value),
            _ if from == to => Ok(value.clone()),
            _ if to.kind == Variant => Ok(Value::variant(*from, value.clone())),
            _ if from.kind.is_text() => self.parse_text(value),
            _ if from.kind.is_binary() => self.read_binary(value.bytes()),
            _ if from.kind.is_number() && to.kind.is_number() => number::convert(value, from, to),
            _ if from.kind.is_temporal() && to.kind.is_temporal() => {
                let mut local = temporal::local(value, from.kind);
                if from.kind == DateTime && self.major_version < SQL_2016 {
                    local = temporal::round(local, temporal::MILLISECOND);
                }
                temporal::fit(local, value.instant().1, to)
            }
            Value::Exact(days) if from.kind.is_integer() && days.abs() < 3_000_000 => {
                temporal::fit(temporal::YEAR_1900 + *days as i64 * temporal::DAY, 0, to)
            }
            _ => refuse!("conversion from {from} to {to}"),
        }
    }

    fn make_text(&self, value: &Value) -> Result<Value> {
        let (from, to) = (&self.from, &self.to);
        let style = self.style.unwrap_or(0);
        let whole = match value {
            Value::Wide(_) if to.kind.is_wide() => value.clone(),
            Value::Wide(units) => Value::from_units(units, to),
            Value::Bytes(_) if from.kind.is_text() => {
                let same_bytes = !to.kind.is_wide() && from.collation.code_page() == to.collation.code_page();
                if same_bytes { value.clone() } else { Value::from_units(&value.units(from), to) }
            }
            Value::Bytes(bytes) if from.kind.is_binary() && style == 0 => match to.kind.is_wide() {
                true => Value::Wide(utf16_units(bytes).into()),
                false => value.clone(),
            },
            _ => match self.print(value, style)? {
                ascii if !to.kind.is_wide() && ascii.is_ascii() => ascii.into_bytes().into(),
                text => Value::from_units(&utf16(&text), to),
            },
        };
        if length_of(&whole) <= to.length || from.kind.is_text() || from.kind.is_binary() || from.kind.is_temporal() {
            return Ok(fit_length(whole, to));
        }
        match from.kind {
            TinyInt | SmallInt | Int if !to.kind.is_wide() => Ok(fit_length(b"*".to_vec().into(), to)),
            Guid if !to.kind.is_wide() => {
                fail!(8170, "Insufficient result space to convert uniqueidentifier value to char.")
            }
            Xml => fail!(6354, "Target string size is too small to represent the XML instance"),
            _ => Err(number::overflow(to)),
        }
    }

    fn print(&self, value: &Value, style: i32) -> Result<String> {
        let from = &self.from;
        Ok(match value {
            Value::Exact(units) if from.kind.is_money() => number::format_money(*units, style)?,
            Value::Exact(units) => number::format_exact(*units, from.scale),
            // Older servers take a style that they do not know for style 0.
            Value::Float(float) if style == 3 && self.major_version < SQL_2016 => number::format_float(*float, 0)?,
            Value::Float(float) => number::format_float(*float, style)?,
            Value::Moment { .. } => temporal::format(value, from, self.style)?,
            Value::Hierarchy(node) => node.path.clone(),
            Value::Spatial(spatial) => spatial.wkt(true),
            _ => match (from.kind, style) {
                (Guid, _) => format_guid(value.bytes()),
                (Json, _) => String::from_utf8_lossy(value.bytes()).into_owned(),
                (Vector, _) => document::format_vector(value.bytes()),
                // Only whole bytes are printed.
                (_, 1 | 2) => {
                    let mut text = if style == 1 { format!("0x{}", hex(value.bytes())) } else { hex(value.bytes()) };
                    text.truncate(self.to.length & !1);
                    text
                }
                _ => fail!(9809, "The style {style} is not supported for conversions from {from} to {}.", self.to),
            },
        })
    }

    fn make_binary(&self, value: &Value) -> Result<Value> {
        let (from, to) = (&self.from, &self.to);
        let mut big_endian = match value {
            _ if from.kind.is_text() && self.style.is_some_and(|style| style != 0) => {
                let text = value.string(from);
                let digits = match self.style {
                    Some(1) => text.strip_prefix("0x"),
                    Some(2) => Some(text.as_str()),
                    _ => fail!(9809, "The style is not supported for conversions from {from} to {to}."),
                };
                let Some(bytes) = digits.and_then(parse_hex) else {
                    fail!(8114, "Error converting data type {from} to {to}.");
                };
                return Ok(fit_length(bytes.into(), to));
            }
            Value::Bytes(_) => return Ok(fit_length(value.clone(), to)),
            Value::Wide(_) | Value::Hierarchy(_) | Value::Spatial(_) if from.kind != Xml => {
                return Ok(fit_length(wire::encode(value, from).into(), to));
            }
            Value::Exact(units) if !from.kind.is_decimal() => {
                units.to_be_bytes()[16 - from.max_length() as usize..].to_vec()
            }
            Value::Float(_) => wire::encode(value, from).into_iter().rev().collect(),
            _ => refuse!("conversion from {from} to {to}"),
        };
        // Numbers are padded and cut on the left.
        if to.kind.is_padded() || big_endian.len() > to.length {
            big_endian.reverse();
            big_endian.resize(to.length, 0);
            big_endian.reverse();
        }
        Ok(big_endian.into())
    }

    fn parse_text(&self, value: &Value) -> Result<Value> {
        let (text, to) = (value.string(&self.from), &self.to);
        Ok(match to.kind {
            kind if kind.is_number() => number::parse(&text, to)?,
            kind if kind.is_temporal() => match self.style {
                None | Some(0 | 20 | 21 | 23 | 112 | 120 | 121 | 126 | 127) => temporal::parse(&text, to)?,
                Some(style) => refuse!("reading a date in style {style}"),
            },
            Guid => match parse_guid(&text) {
                Some(bytes) => bytes.into(),
                None => fail!(8169, "Conversion failed when converting from a character string to uniqueidentifier."),
            },
            Json => document::parse_json(&text)?.into(),
            Vector => document::parse_vector(&text, to.length)?.into(),
            HierarchyId => Value::Hierarchy(Arc::new(Hierarchy::parse(&text)?)),
            Geometry => Value::Spatial(Arc::new(Spatial::parse(&text, 0, false)?)),
            Geography => Value::Spatial(Arc::new(Spatial::parse(&text, 4326, true)?)),
            _ => Value::Wide(value.units(&self.from)),
        })
    }

    fn read_binary(&self, bytes: &[u8]) -> Result<Value> {
        let to = &self.to;
        let low_bytes = bytes[bytes.len().saturating_sub(8)..].iter().fold(0_u64, |sum, byte| sum << 8 | *byte as u64);
        Ok(match to.kind {
            Bit => (low_bytes as u8 != 0).into(),
            TinyInt => (low_bytes as u8).into(),
            SmallInt => i32::from(low_bytes as i16).into(),
            Int | SmallMoney => (low_bytes as i32).into(),
            BigInt | Money => (low_bytes as i64).into(),
            HierarchyId => Value::Hierarchy(Arc::new(Hierarchy::decode(bytes)?)),
            Guid => fit_length(bytes.to_vec().into(), &Type::sized(Binary, 16)),
            _ => refuse!("conversion from {} to {to}", self.from),
        })
    }
}

/// The length of text or binary data, in the units that its type is declared in.
pub(crate) fn length_of(value: &Value) -> usize {
    match value {
        Value::Wide(units) => units.len(),
        other => other.bytes().len(),
    }
}

/// Cuts text or binary data to the type's length without a word, and pads it for the fixed-length types.
pub(crate) fn fit_length(value: Value, ty: &Type) -> Value {
    let length = length_of(&value);
    if ty.length == MAX || length == ty.length || (length < ty.length && !ty.kind.is_padded()) {
        return value;
    }
    match &value {
        Value::Wide(units) => {
            let splits_pair = ty.collation.joins_surrogates()
                && matches!(units.get(ty.length - 1..=ty.length), Some([0xD800..=0xDBFF, 0xDC00..=0xDFFF]));
            Value::Wide(pad(&units[..length.min(ty.length) - usize::from(splits_pair)], 0x20, ty))
        }
        _ if ty.kind.is_text() => {
            Value::Bytes(pad(ty.collation.code_page().prefix(value.bytes(), ty.length), b' ', ty))
        }
        _ => Value::Bytes(pad(&value.bytes()[..length.min(ty.length)], 0, ty)),
    }
}

fn pad<T: Copy>(kept: &[T], filler: T, ty: &Type) -> Arc<[T]> {
    let mut padded = kept.to_vec();
    if ty.kind.is_padded() {
        padded.resize(ty.length, filler);
    }
    padded.into()
}

pub(crate) fn parse_hex(digits: &str) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|[high, low]| Some((digit(*high)? * 16 + digit(*low)?) as u8)).collect()
}

/// Turns printed order into stored order and back: the first three groups are little-endian.
fn swap_guid_groups(bytes: &mut [u8]) {
    for group in [0..4, 4..6, 6..8] {
        bytes[group].reverse();
    }
}

fn format_guid(stored: &[u8]) -> String {
    let mut bytes = stored.to_vec();
    swap_guid_groups(&mut bytes);
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-")
}

fn parse_guid(text: &str) -> Option<Vec<u8>> {
    let groups: Vec<&str> = text.strip_prefix('{').unwrap_or(text).get(..36)?.split('-').collect();
    let mut bytes =
        parse_hex(&groups.concat()).filter(|_| groups.iter().map(|group| group.len()).eq([8, 4, 4, 4, 12]))?;
    swap_guid_groups(&mut bytes);
    Some(bytes)
}
