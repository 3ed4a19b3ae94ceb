//! The tokens of sixteen short texts at once.

use std::array::from_fn;
use std::ops::Range;

use arrow_array::StringArray;
use redferry_core::LONGEST_PLAIN_TEXT;

use super::lanes::{LANES, Lanes};
use super::messages::Messages;

/// Counts and copies each text together with what follows it, which takes no loop and no call. It fails, and writes
/// nothing, if a text is long or the rows are the column's last.
#[inline(always)]
pub(super) fn push_short_texts(
    values: &StringArray,
    ascii: bool,
    rows: &Range<usize>,
    is_set: &Lanes,
    out: &mut Messages,
) -> bool {
    let Some(ends) = values.value_offsets()[rows.start..].first_chunk::<{ LANES + 1 }>() else { return false };
    let lengths: Lanes = from_fn(|lane| (ends[lane + 1] - ends[lane]) as u32 & is_set[lane].wrapping_neg());
    let (bytes, longest) = (values.value_data(), lengths.into_iter().fold(0, u32::max) as usize);
    match longest {
        _ if ends[LANES] as usize + 128 > bytes.len() => false,
        ..=32 => push_windows::<32>(bytes, ends, &lengths, ascii, is_set, out),
        33..=64 => push_windows::<64>(bytes, ends, &lengths, ascii, is_set, out),
        65..=127 => push_windows::<128>(bytes, ends, &lengths, ascii, is_set, out),
        _ => false,
    }
}

#[inline(always)]
fn push_windows<const N: usize>(
    bytes: &[u8],
    starts: &[i32],
    lengths: &Lanes,
    ascii: bool,
    is_set: &Lanes,
    out: &mut Messages,
) -> bool {
    let window = |lane: usize| bytes[starts[lane] as usize..].as_chunks::<N>().0[0];
    let mut characters = *lengths;
    for (lane, count) in characters.iter_mut().enumerate().filter(|_| !ascii) {
        let (window, length, mut starts) = (window(lane), *count as i8, 0_u8);
        for (at, byte) in window.into_iter().enumerate() {
            starts = starts.wrapping_add(u8::from(((at as i8) < length) & (byte as i8 >= -0x40)));
        }
        *count = starts.into();
    }
    if characters.into_iter().fold(0, u32::max) as usize > LONGEST_PLAIN_TEXT {
        return false;
    }
    let (mut heads, mut head_lengths) = ([0; LANES], [0; LANES]);
    for lane in 0..LANES {
        let (tens, is_short) = ((characters[lane] * 103) >> 10, u32::from(characters[lane] < 10));
        heads[lane] = (u32::from_le_bytes(*b"00:\0") | tens | (characters[lane] - 10 * tens) << 8) >> (8 * is_short);
        head_lengths[lane] = (3 - is_short) & is_set[lane].wrapping_neg();
    }
    out.push_each(|lane| heads[lane].to_le_bytes(), &head_lengths);
    out.push_each(window, lengths);
    true
}
