//! Values, and the keys by which they compare. A value means nothing without its [`Type`].

use std::sync::Arc;

use super::hierarchy::Hierarchy;
use super::number::power_of_ten;
use super::spatial::Spatial;
use super::{Kind, Type};

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    /// bit, the integers, decimal and money, in units of the type's last decimal place.
    Exact(i128),
    Float(f64),
    /// 100 ns ticks from 0001-01-01 (from midnight for `time`), in UTC where there is an offset in minutes.
    Moment {
        ticks: i64,
        offset: i16,
    },
    /// Binary data, code-page text, a GUID in stored order, json in UTF-8, or a vector with its header.
    Bytes(Arc<[u8]>),
    /// UTF-16 that need not be well formed.
    Wide(Arc<[u16]>),
    Hierarchy(Arc<Hierarchy>),
    Spatial(Arc<Spatial>),
    Variant(Arc<(Type, Value)>),
}

/// Orders, hashes and equates as the value does in SQL Server, with NULL first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Null,
    /// The whole part, and the fraction in units of 10^-38, so that scales need not agree.
    Number(i128, i128),
    Bytes(Vec<u8>),
    /// The rank of the base type's family, then the value.
    Variant(u8, Box<Key>),
}

impl Value {
    pub fn moment(ticks: i64) -> Self {
        Self::Moment { ticks, offset: 0 }
    }

    pub fn variant(base: Type, value: Value) -> Self {
        if value.is_null() { value } else { Self::Variant(Arc::new((base, value))) }
    }

    /// Text in the representation of `ty`, whatever its length.
    pub fn from_units(units: &[u16], ty: &Type) -> Self {
        if ty.kind.is_wide() { Self::Wide(units.into()) } else { ty.collation.code_page().encode(units).into() }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn exact(&self) -> i128 {
        match self {
            Self::Exact(number) => *number,
            other => unreachable!("binding let {other:?} through as an exact number"),
        }
    }

    pub fn float(&self) -> f64 {
        match self {
            Self::Float(number) => *number,
            other => unreachable!("binding let {other:?} through as a float"),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            other => unreachable!("binding let {other:?} through as bytes"),
        }
    }

    /// The ticks and the offset.
    pub fn instant(&self) -> (i64, i16) {
        match self {
            Self::Moment { ticks, offset } => (*ticks, *offset),
            other => unreachable!("binding let {other:?} through as a date or time"),
        }
    }

    /// The characters of any text type.
    pub fn units(&self, ty: &Type) -> Arc<[u16]> {
        match self {
            Self::Wide(units) => units.clone(),
            narrow => ty.collation.code_page().decode(narrow.bytes()).into(),
        }
    }

    pub fn string(&self, ty: &Type) -> String {
        String::from_utf16_lossy(&self.units(ty))
    }

    pub fn key(&self, ty: &Type) -> Key {
        match self {
            Self::Null => Key::Null,
            Self::Exact(number) if ty.scale == 0 => Key::Number(*number, 0),
            Self::Exact(number) => {
                let one = power_of_ten(ty.scale);
                Key::Number(number / one, number % one * power_of_ten(38 - ty.scale))
            }
            Self::Float(number) => {
                let magnitude = i128::from(number.abs().to_bits());
                Key::Number(if *number < 0.0 { -magnitude } else { magnitude }, 0)
            }
            Self::Moment { ticks, .. } => Key::Number((*ticks).into(), 0),
            Self::Wide(units) => Key::Bytes(ty.collation.sort_key(units, true)),
            Self::Bytes(bytes) if ty.kind.is_text() => Key::Bytes(ty.collation.narrow_sort_key(bytes)),
            Self::Bytes(bytes) if ty.kind == Kind::Guid => {
                Key::Bytes([&bytes[10..], &bytes[8..10], &bytes[6..8], &bytes[4..6], &bytes[..4]].concat())
            }
            // The shorter of two binary values is compared as if padded with zeros.
            Self::Bytes(bytes) => {
                Key::Bytes(bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)].to_vec())
            }
            Self::Hierarchy(node) => Key::Bytes(node.bytes.clone()),
            Self::Variant(variant) => {
                let (base, value) = &**variant;
                let family = match base.kind {
                    kind if kind.is_temporal() => 5,
                    kind if kind.is_float() => 4,
                    kind if kind.is_exact() => 3,
                    kind if kind.is_text() => 2,
                    kind => u8::from(kind.is_binary()),
                };
                Key::Variant(family, Box::new(value.key(base)))
            }
            Self::Spatial(_) => unreachable!("binding let a spatial value be compared"),
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Exact(flag.into())
    }
}

macro_rules! exact_from {
    ($($integer:ty),+) => {$(
        impl From<$integer> for Value {
            fn from(number: $integer) -> Self {
                Self::Exact(number as i128)
            }
        }
    )+};
}
exact_from!(u8, i32, i64, usize);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Wide(utf16(text).into())
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(crate) fn utf16(text: &str) -> Vec<u16> {
    if text.is_ascii() { super::code_page::widen(text.as_bytes()) } else { text.encode_utf16().collect() }
}

pub(crate) fn utf16_bytes(units: &[u16]) -> Vec<u8> {
    let mut bytes = vec![0; units.len() * 2];
    let (out, mut at) = (bytes.as_mut_slice(), 0);
    // Tests run unoptimised, where this loop is several times faster than an iterator chain.
    while at < units.len() {
        (out[2 * at], out[2 * at + 1]) = (units[at] as u8, (units[at] >> 8) as u8);
        at += 1;
    }
    bytes
}

/// Reads UTF-16LE. An odd last byte is padded with a zero, as SQL Server does.
pub(crate) fn utf16_units(bytes: &[u8]) -> Vec<u16> {
    bytes.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair.get(1).copied().unwrap_or(0)])).collect()
}

pub(crate) fn trim_blanks<T: Copy + PartialEq + From<u8>>(mut text: &[T]) -> &[T] {
    while let [rest @ .., last] = text
        && *last == T::from(b' ')
    {
        text = rest;
    }
    text
}

/// Upper-case hexadecimal.
pub(crate) fn hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    let mut digits = Vec::with_capacity(bytes.len() * 2);
    for byte in bytes {
        digits.extend_from_slice(&[DIGITS[(byte >> 4) as usize], DIGITS[(byte & 15) as usize]]);
    }
    String::from_utf8(digits).expect("hex digits are ASCII")
}
