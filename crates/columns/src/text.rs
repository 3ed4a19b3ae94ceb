//! Appends text to a UTF-8 buffer, without allocating per value.

use std::hint::select_unpredictable;

use encoding_rs::Encoding;

use crate::double_byte::push_double_byte;
use crate::value::TICKS_PER_SECOND;

/// Returns false if U+FFFD had to stand in for a lone surrogate or half a unit.
#[inline]
pub(crate) fn push_utf16(out: &mut Vec<u8>, bytes: &[u8]) -> bool {
    let ((units, odd_byte), start) = (bytes.as_chunks::<2>(), out.len());
    if odd_byte.is_empty() && (push_ascii_units(out, bytes) || push_basic_units(out, units)) {
        return true;
    }
    out.truncate(start);
    transcode(out, bytes, encoding_rs::UTF_16LE)
}

/// Narrows eight units at a time, in vectors. It leaves `out` as it was if one of them is not ASCII.
#[inline(always)]
fn push_ascii_units(out: &mut Vec<u8>, bytes: &[u8]) -> bool {
    const NOT_ASCII: u128 = u128::MAX / 0xffff * 0xff80;
    let start = out.len();
    let Some(last) = bytes.last_chunk::<16>() else {
        let units = bytes.as_chunks::<2>().0;
        let is_ascii = units.iter().all(|&unit| u16::from_le_bytes(unit) < 0x80);
        out.extend(units.iter().take(if is_ascii { units.len() } else { 0 }).map(|unit| unit[0]));
        return is_ascii;
    };
    let narrow = |eight: &[u8; 16]| -> [u8; 8] { std::array::from_fn(|at| eight[2 * at]) };
    let mut bits = u128::from_le_bytes(*last);
    if bits & NOT_ASCII != 0 {
        return false;
    }
    for eight in bytes.as_chunks::<16>().0 {
        bits |= u128::from_le_bytes(*eight);
        out.extend(narrow(eight));
    }
    // The last eight overlap those before them.
    out.truncate(start + bytes.len() / 2 - 8);
    out.extend(narrow(last));
    if bits & NOT_ASCII != 0 {
        out.truncate(start);
    }
    bits & NOT_ASCII == 0
}

/// Without a branch on a character's width, which mixed text would mispredict. It fails if there is a surrogate.
fn push_basic_units(out: &mut Vec<u8>, units: &[[u8; 2]]) -> bool {
    let (mut end, mut has_surrogate) = (out.len(), false);
    out.resize(end + 3 * units.len() + 1, 0);
    for &unit in units {
        let unit = u32::from(u16::from_le_bytes(unit));
        let two = 0x80c0 | unit >> 6 | (unit & 0x3f) << 8;
        let three = 0x80_80e0 | unit >> 12 | (unit & 0xfc0) << 2 | (unit & 0x3f) << 16;
        let encoded = select_unpredictable(unit < 0x80, unit, select_unpredictable(unit < 0x800, two, three));
        out[end..end + 4].copy_from_slice(&encoded.to_le_bytes());
        end += 1 + usize::from(unit >= 0x80) + usize::from(unit >= 0x800);
        has_surrogate |= unit & 0xf800 == 0xd800;
    }
    out.truncate(end);
    !has_surrogate
}

/// Returns false if U+FFFD had to stand in for a broken sequence.
#[inline]
pub(crate) fn push_encoded(out: &mut Vec<u8>, bytes: &[u8], encoding: &'static Encoding) -> bool {
    if encoding.is_ascii_compatible() && bytes.is_ascii() {
        out.extend_from_slice(bytes);
        return true;
    }
    push_double_byte(out, bytes, encoding) || transcode(out, bytes, encoding)
}

fn transcode(out: &mut Vec<u8>, bytes: &[u8], encoding: &'static Encoding) -> bool {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let start = out.len();
    let room = decoder.max_utf8_buffer_length(bytes.len()).expect("a value in memory is far below usize::MAX / 3");
    out.resize(start + room, 0);
    let (_, _, written, replaced) = decoder.decode_to_utf8(bytes, &mut out[start..], true);
    out.truncate(start + written);
    !replaced
}

pub(crate) const UPPER_HEX: &[u8; 16] = b"0123456789ABCDEF";
pub(crate) const LOWER_HEX: &[u8; 16] = b"0123456789abcdef";

pub(crate) fn push_hex(out: &mut Vec<u8>, bytes: &[u8], digits: &[u8; 16]) {
    out.extend(bytes.iter().flat_map(|byte| [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]));
}

pub(crate) fn push_guid(out: &mut Vec<u8>, stored: &[u8; 16]) {
    /// Where each stored byte goes in the text.
    const PLACES: [usize; 16] = [6, 4, 2, 0, 11, 9, 16, 14, 19, 21, 24, 26, 28, 30, 32, 34];
    let mut text = [b'-'; 36];
    for (byte, place) in stored.iter().zip(PLACES) {
        text[place] = UPPER_HEX[usize::from(byte >> 4)];
        text[place + 1] = UPPER_HEX[usize::from(byte & 15)];
    }
    out.extend_from_slice(&text);
}

#[inline]
pub(crate) fn push_integer(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Exactly `scale` decimals, and a digit before the point.
pub(crate) fn push_decimal(out: &mut Vec<u8>, unscaled: i128, scale: u8) {
    if unscaled < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(unscaled.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(unscaled.unsigned_abs()),
    };
    let scale = usize::from(scale);
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// `HH:MM:SS.` and the first `decimals` of the seven digits of the fraction.
pub(crate) fn push_time(out: &mut Vec<u8>, ticks: u64, decimals: usize) {
    let seconds = ticks / TICKS_PER_SECOND;
    let mut text = *b"00:00:00.0000000";
    for (mut number, end) in
        [(seconds / 3600, 2), (seconds / 60 % 60, 5), (seconds % 60, 8), (ticks % TICKS_PER_SECOND, 16)]
    {
        for digit in text[..end].iter_mut().rev() {
            if number == 0 {
                break;
            }
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
        }
    }
    out.extend_from_slice(&text[..9 + decimals]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_unit_at_any_place_of_a_text_is_transcoded_as_the_standard_library_does() {
        for odd in [0x7f_u16, 0x80, 0x100, 0x7ff, 0x800, 0x5904, 0xd7ff, 0xd83d, 0xde00, 0xe000, 0xffff] {
            for (length, at) in (0..30).flat_map(|length| (0..=length).map(move |at| (length, at))) {
                let units = Vec::from_iter((0..length).map(|unit| if unit == at { odd } else { 0x41 + unit }));
                let mut out = b"before".to_vec();
                let is_valid = push_utf16(&mut out, &Vec::from_iter(units.iter().flat_map(|unit| unit.to_le_bytes())));
                assert_eq!(String::from_utf8(out).unwrap(), format!("before{}", String::from_utf16_lossy(&units)));
                assert_eq!(is_valid, String::from_utf16(&units).is_ok());
            }
        }
    }
}
