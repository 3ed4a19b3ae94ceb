//! The code pages of China, Japan and Korea by table, which is several times as fast as their general decoders.

use std::hint::select_unpredictable;
use std::sync::OnceLock;

use encoding_rs::{BIG5, EUC_KR, Encoding, GBK, SHIFT_JIS};

/// For an ASCII byte, or a lead byte and the one after it: up to three bytes of UTF-8, and their number in the fourth.
/// It is 0 for anything else.
type Table = [u32; 1 << 16];

/// It leaves `out` as it was, and returns false, if the text needs the general decoder.
pub(crate) fn push_double_byte(out: &mut Vec<u8>, bytes: &[u8], encoding: &'static Encoding) -> bool {
    static TABLES: [OnceLock<Box<Table>>; 4] = [const { OnceLock::new() }; 4];
    let Some(place) = [GBK, SHIFT_JIS, EUC_KR, BIG5].iter().position(|&known| known == encoding) else {
        return false;
    };
    let table = TABLES[place].get_or_init(|| table_of(encoding));
    let (start, mut at, mut is_known) = (out.len(), 0, true);
    let mut end = start;
    out.resize(start + 2 * bytes.len() + 4, 0);
    while let Some(&first) = bytes.get(at) {
        let (first, second) = (usize::from(first), usize::from(bytes.get(at + 1).copied().unwrap_or(0)));
        let entry = table[select_unpredictable(first < 0x80, first, first << 8 | second)];
        out[end..end + 4].copy_from_slice(&entry.to_le_bytes());
        end += (entry >> 24) as usize;
        at += 1 + (first >> 7);
        is_known &= entry != 0;
    }
    out.truncate(if is_known { end } else { start });
    is_known
}

fn table_of(encoding: &'static Encoding) -> Box<Table> {
    let mut table = Box::new([0; _]);
    for code in (0..0x80_u16).chain(0x8000..=0xffff) {
        let bytes = &code.to_be_bytes()[usize::from(code < 0x80)..];
        let text = encoding.decode_without_bom_handling_and_without_replacement(bytes).unwrap_or_default();
        if text.chars().count() == 1 && text.len() <= 3 {
            let mut entry = [0, 0, 0, text.len() as u8];
            entry[..text.len()].copy_from_slice(text.as_bytes());
            table[usize::from(code)] = u32::from_le_bytes(entry);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::push_encoded;

    #[test]
    fn any_two_bytes_in_a_text_or_at_its_end_are_decoded_as_the_general_decoder_does() {
        for (encoding, [first, second]) in [GBK, SHIFT_JIS, EUC_KR, BIG5]
            .into_iter()
            .flat_map(|it| (0x7f00..=0xffff_u16).map(move |code| (it, code.to_be_bytes())))
        {
            for bytes in [&[b'a', first, second, 0xe0, 0xa1, b'z'][..], &[0xe0, 0xa1, first, second]] {
                let (mut out, (text, is_broken)) = (b"before".to_vec(), encoding.decode_without_bom_handling(bytes));
                assert_eq!(push_encoded(&mut out, bytes, encoding), !is_broken);
                assert_eq!(out, format!("before{text}").as_bytes(), "{} {bytes:x?}", encoding.name());
            }
        }
    }
}
