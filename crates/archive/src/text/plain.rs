//! Splits the rows that hold nothing but values and delimiters, as most do, by looking at many bytes at once.

const BLOCK: usize = 32;

pub(super) struct PlainRows {
    delimiter: u8,
    /// A row with one of these is not plain.
    marks: [u8; 3],
}

impl PlainRows {
    pub(super) fn new(delimiter: u8, has_quotes: bool, escapes: bool) -> Self {
        let mark = |counts, byte| if counts { byte } else { b'\r' };
        Self { delimiter, marks: [b'\r', mark(has_quotes, b'"'), mark(escapes, b'\\')] }
    }

    /// Gives `field` the start and the end of each, and returns where the row ends. With `None`, those count for nothing:
    /// the row is not plain, or too near the end of `data`.
    #[inline]
    pub(super) fn split(&self, data: &[u8], mut at: usize, mut field: impl FnMut(usize, usize)) -> Option<usize> {
        let mut start = at;
        loop {
            let block = data.get(at..)?.first_chunk()?;
            let line_feeds = places(block, [b'\n']);
            let of_row = line_feeds ^ line_feeds.wrapping_sub(1);
            if places(block, self.marks) & of_row != 0 {
                return None;
            }
            let mut ends = (places(block, [self.delimiter]) | line_feeds) & of_row;
            while ends != 0 {
                let end = at + ends.trailing_zeros() as usize;
                field(start, end);
                (start, ends) = (end + 1, ends & (ends - 1));
            }
            if line_feeds != 0 {
                return Some(start);
            }
            at += BLOCK;
        }
    }
}

/// A bit for each byte of the block that is one of `wanted`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn places<const N: usize>(block: &[u8; BLOCK], wanted: [u8; N]) -> u32 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128, _mm_set1_epi8};
    // SAFETY: every x86-64 has SSE2, and each load takes the 16 bytes of its half.
    let of_half = |half: &[u8; 16]| unsafe {
        let bytes = _mm_loadu_si128(half.as_ptr().cast());
        let is_any = |found, &byte: &u8| _mm_or_si128(found, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8)));
        _mm_movemask_epi8(wanted.iter().fold(_mm_set1_epi8(0), is_any)) as u32
    };
    block.as_chunks().0.iter().rfold(0, |later, half| later << 16 | of_half(half))
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn places<const N: usize>(block: &[u8; BLOCK], wanted: [u8; N]) -> u32 {
    block.iter().rfold(0, |later, byte| later << 1 | u32::from(wanted.contains(byte)))
}
