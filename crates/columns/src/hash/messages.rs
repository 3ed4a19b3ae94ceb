//! Sixteen messages that grow side by side, so that a column's tokens are made in vectors.

use std::array::from_fn;

use super::lanes::{BLOCK, Blocks, INITIAL, LANES, Lanes, State};

/// What a message may overwrite past its end: its padding, or a token that is copied in one piece of a fixed size.
const SLACK: usize = 2 * BLOCK;

pub(super) struct Messages {
    bytes: Vec<u8>,
    /// An odd number of blocks apart, so that they do not compete for the same lines of the cache.
    starts: Lanes,
    ends: Lanes,
}

impl Messages {
    pub(super) fn new(longest: usize) -> Self {
        let stride = ((longest + SLACK).div_ceil(BLOCK) | 1) * BLOCK;
        let starts = from_fn(|lane| (lane * stride) as u32);
        Self { bytes: vec![0; stride * LANES], starts, ends: starts }
    }

    /// Appends to each message the first so many of its bytes.
    #[inline(always)]
    pub(super) fn push_each<const N: usize>(&mut self, bytes: impl Fn(usize) -> [u8; N], lengths: &Lanes) {
        let (all, ends) = (self.bytes.as_mut_slice(), self.ends);
        for (lane, end) in ends.into_iter().enumerate() {
            all[end as usize..end as usize + N].copy_from_slice(&bytes(lane));
        }
        self.ends = from_fn(|lane| ends[lane] + lengths[lane]);
    }

    pub(super) fn push(&mut self, lane: usize, bytes: &[u8]) {
        self.bytes[self.ends[lane] as usize..][..bytes.len()].copy_from_slice(bytes);
        self.ends[lane] += bytes.len() as u32;
    }

    /// Empties the message.
    pub(super) fn take(&mut self, lane: usize) -> &[u8] {
        &self.bytes[self.starts[lane] as usize..std::mem::replace(&mut self.ends[lane], self.starts[lane]) as usize]
    }

    /// The digest of each message. They are all empty afterwards.
    #[inline(always)]
    pub(super) fn digests(&mut self, absorb: &impl Fn(&mut State, &Blocks<'_>, &Lanes)) -> Lanes<[u8; 16]> {
        let lengths: Lanes = from_fn(|lane| self.ends[lane] - self.starts[lane]);
        let counts: Lanes = from_fn(|lane| (lengths[lane] + 8) / BLOCK as u32 + 1);
        let padding: [u8; BLOCK] = from_fn(|at| if at == 0 { 0x80 } else { 0 });
        self.push_each(|_| padding, &from_fn(|lane| counts[lane] * BLOCK as u32 - 8 - lengths[lane]));
        self.push_each(|lane| (u64::from(lengths[lane]) * 8).to_le_bytes(), &[0; LANES]);
        self.ends = self.starts;
        let (blocks, mut state) = (self.bytes.as_chunks::<BLOCK>().0, INITIAL);
        for block in 0..counts.into_iter().fold(0, u32::max) {
            let is_live = from_fn(|lane| if block < counts[lane] { u32::MAX } else { 0 });
            absorb(&mut state, &from_fn(|lane| &blocks[(self.starts[lane] / BLOCK as u32 + block) as usize]), &is_live);
        }
        from_fn(|lane| state.iter().rfold(0, |all, words| all << 32 | u128::from(words[lane])).to_le_bytes())
    }
}
