//! [`lanes::absorb`](super::lanes::absorb) with AVX2. The compiler would finish one vector's chain of steps before it
//! starts the other's, which leaves half of the processor idle.

use std::arch::x86_64::{
    __m256i, _mm256_add_epi32, _mm256_and_si256, _mm256_loadu2_m128i, _mm256_or_si256, _mm256_set1_epi32,
    _mm256_sllv_epi32, _mm256_srlv_epi32, _mm256_unpackhi_epi32, _mm256_unpackhi_epi64, _mm256_unpacklo_epi32,
    _mm256_unpacklo_epi64, _mm256_xor_si256,
};
use std::mem::transmute;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::lanes::{Blocks, Lanes, State, Word, sines, steps};

/// Sixteen words. Only [`absorb`] makes one, so wherever there is one, the processor has AVX2.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pair([__m256i; 2]);

macro_rules! on_both {
    ($operation:ident, $left:expr, $right:expr) => {{
        let (Pair(left), Pair(right)) = ($left, $right);
        // SAFETY: there is a `Pair`.
        unsafe { Pair([$operation(left[0], right[0]), $operation(left[1], right[1])]) }
    }};
}

macro_rules! operator {
    ($name:ident, $method:ident, $operation:ident) => {
        impl $name for Pair {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                on_both!($operation, self, other)
            }
        }
    };
}

operator!(BitAnd, bitand, _mm256_and_si256);
operator!(BitOr, bitor, _mm256_or_si256);
operator!(BitXor, bitxor, _mm256_xor_si256);

impl Not for Pair {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::all(u32::MAX)
    }
}

impl Word for Pair {
    #[inline(always)]
    fn all(word: u32) -> Self {
        // SAFETY: it is called only within `absorb`.
        Self([unsafe { _mm256_set1_epi32(word as i32) }; 2])
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        on_both!(_mm256_add_epi32, self, other)
    }

    #[inline(always)]
    fn turned(self, bits: u32) -> Self {
        on_both!(_mm256_sllv_epi32, self, Self::all(bits)) | on_both!(_mm256_srlv_epi32, self, Self::all(32 - bits))
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn absorb(state: &mut State, blocks: &Blocks<'_>, is_live: &Lanes) {
    // Four words of eight blocks at a time, each word into a vector of its own.
    let mut words = [Pair::all(0); 16];
    for (half, blocks) in blocks.as_chunks::<8>().0.iter().enumerate() {
        for (quarter, words) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let mut rows = [_mm256_set1_epi32(0); 4];
            for (lane, row) in rows.iter_mut().enumerate() {
                let [low, high] = [&blocks[lane][16 * quarter..][..16], &blocks[lane + 4][16 * quarter..][..16]];
                // SAFETY: each pointer is to sixteen bytes, and the load needs no alignment.
                *row = unsafe { _mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()) };
            }
            let low = (_mm256_unpacklo_epi32(rows[0], rows[1]), _mm256_unpacklo_epi32(rows[2], rows[3]));
            let high = (_mm256_unpackhi_epi32(rows[0], rows[1]), _mm256_unpackhi_epi32(rows[2], rows[3]));
            words[0].0[half] = _mm256_unpacklo_epi64(low.0, low.1);
            words[1].0[half] = _mm256_unpackhi_epi64(low.0, low.1);
            words[2].0[half] = _mm256_unpacklo_epi64(high.0, high.1);
            words[3].0[half] = _mm256_unpackhi_epi64(high.0, high.1);
        }
    }
    // SAFETY: a `Pair` is sixteen words in order, and any bits are valid for both.
    unsafe {
        let (mut own, is_live) = (transmute::<State, [Pair; 4]>(*state), transmute::<Lanes, Pair>(*is_live));
        let added = steps(own, &words, sines());
        for (own, added) in own.iter_mut().zip(added) {
            *own = own.plus(added & is_live);
        }
        *state = transmute::<[Pair; 4], State>(own);
    }
}
