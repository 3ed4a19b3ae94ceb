//! MD5 (RFC 1321) of sixteen blocks side by side. One digest is a chain of dependent steps, so only several at once can
//! use the processor's vectors.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor, Not};
use std::sync::LazyLock;

pub(super) const LANES: usize = 16;
pub(super) const BLOCK: usize = 64;
pub(super) const INITIAL: State =
    [[0x6745_2301; LANES], [0xefcd_ab89; LANES], [0x98ba_dcfe; LANES], [0x1032_5476; LANES]];

static SINES: LazyLock<[u32; 64]> =
    LazyLock::new(|| from_fn(|at| ((at as f64 + 1.0).sin().abs() * 4_294_967_296.0) as u32));

pub(super) type Lanes<T = u32> = [T; LANES];
pub(super) type State = [Lanes; 4];
pub(super) type Blocks<'a> = Lanes<&'a [u8; BLOCK]>;

/// One word, or the same word of every lane.
pub(super) trait Word:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    fn all(word: u32) -> Self;
    fn plus(self, other: Self) -> Self;
    fn turned(self, bits: u32) -> Self;
}

impl Word for u32 {
    #[inline(always)]
    fn all(word: u32) -> Self {
        word
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn turned(self, bits: u32) -> Self {
        self.rotate_left(bits)
    }
}

pub(super) fn sines() -> &'static [u32; 64] {
    &SINES
}

/// What a block adds to the state. It is written out, so that a loop round it is the innermost.
#[inline(always)]
pub(super) fn steps<W: Word>([mut a, mut b, mut c, mut d]: [W; 4], words: &[W; 16], sines: &[u32; 64]) -> [W; 4] {
    macro_rules! round {
        ($round:literal, $first:literal, $stride:literal, $turns:expr, $mix:expr) => {
            round!($round, $first, $stride, $turns, $mix, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
        };
        ($round:literal, $first:literal, $stride:literal, $turns:expr, $mix:expr, $($step:literal)*) => {$(
            let (round, step): (usize, usize) = ($round, $step);
            let input = words[($first + $stride * step) % 16].plus(W::all(sines[16 * round + step]));
            (a, b, c, d) = (d, a.plus(input).plus($mix).turned($turns[step % 4]).plus(b), b, c);
        )*};
    }
    round!(0, 0, 1, [7, 12, 17, 22], d ^ (b & (c ^ d)));
    round!(1, 1, 5, [5, 9, 14, 20], c ^ (d & (b ^ c)));
    round!(2, 5, 3, [4, 11, 16, 23], b ^ (c ^ d));
    round!(3, 0, 7, [6, 10, 15, 21], c ^ (b | !d));
    [a, b, c, d]
}

/// For any processor: the compiler vectorises the loop over the lanes. Those whose `is_live` is 0 stay as they are.
pub(super) fn absorb(state: &mut State, blocks: &Blocks<'_>, is_live: &Lanes) {
    let (mut words, sines) = ([[0; LANES]; 16], sines());
    for (lane, block) in blocks.iter().enumerate() {
        words.iter_mut().zip(block.as_chunks().0).for_each(|(words, bytes)| words[lane] = u32::from_le_bytes(*bytes));
    }
    for lane in 0..LANES {
        let added = steps(from_fn(|at| state[at][lane]), &from_fn(|at| words[at][lane]), sines);
        for (words, added) in state.iter_mut().zip(added) {
            words[lane] = words[lane].wrapping_add(added & is_live[lane]);
        }
    }
}
