//! Sixteen numbers at once as decimal text, eight digits at a time and with no branch on one number's length.

use std::array::from_fn;

use super::lanes::{LANES, Lanes};
use super::messages::Messages;

const EIGHT_DIGITS: u64 = 100_000_000;
pub(super) const MOST_DECIMALS: u8 = 7;

/// The four digits as text, the first in the lowest byte. Each multiplication and shift is a division.
#[inline(always)]
fn four_digits(number: u32) -> u64 {
    let hundreds = (number * 5243) >> 19;
    let twos = (number - 100 * hundreds) << 16 | hundreds;
    let tens = ((twos * 103) >> 10) & 0x000f_000f;
    u64::from((twos - 10 * tens) << 8 | tens | 0x3030_3030)
}

/// Eight digits of each number, and how many of them are not leading zeros.
#[inline(always)]
fn spell(numbers: &Lanes) -> (Lanes<u64>, Lanes) {
    let (mut texts, mut counts) = ([0; LANES], [0; LANES]);
    for ((text, count), &number) in texts.iter_mut().zip(&mut counts).zip(numbers) {
        *text = four_digits(number / 10_000) | four_digits(number % 10_000) << 32;
        for power in [0, 9, 99, 999, 9_999, 99_999, 999_999, 9_999_999] {
            *count += u32::from(number as i32 > power);
        }
    }
    (texts, counts)
}

impl Messages {
    /// Of the last `counts` digits of each text, all but the last `held_back`. `is_set` is 1 or 0.
    #[inline(always)]
    fn push_digits(&mut self, texts: &Lanes<u64>, counts: &Lanes, held_back: u32, is_set: &Lanes) {
        let (mut shifted, mut lengths) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            shifted[lane] = texts[lane].wrapping_shr(64 - 8 * counts[lane]);
            lengths[lane] = (counts[lane] - held_back) & is_set[lane].wrapping_neg();
        }
        self.push_each(|lane| shifted[lane].to_le_bytes(), &lengths);
    }

    /// With exactly `scale` decimals, and a digit before the point. Lanes whose `is_set` is 0 get nothing.
    #[inline(always)]
    pub(super) fn push_numbers(&mut self, numbers: &Lanes<i64>, scale: u32, is_set: &Lanes) {
        // The least digits that the next group has: eight, once a group before it has had any.
        let (mut least, mut lowest): (Lanes, Lanes) = ([0; LANES], from_fn(|lane| numbers[lane] as u32));
        if numbers.iter().fold(false, |any, &number| any | (number as u64 >= EIGHT_DIGITS)) {
            self.push_each(|_| *b"-", &from_fn(|lane| u32::from(numbers[lane] < 0) & is_set[lane]));
            let upper: Lanes<u64> = from_fn(|lane| numbers[lane].unsigned_abs() / EIGHT_DIGITS);
            lowest = from_fn(|lane| (numbers[lane].unsigned_abs() - upper[lane] * EIGHT_DIGITS) as u32);
            let mut middle = from_fn(|lane| upper[lane] as u32);
            if upper.iter().fold(false, |any, &number| any | (number >= EIGHT_DIGITS)) {
                self.push_group(&from_fn(|lane| (upper[lane] / EIGHT_DIGITS) as u32), &mut least, is_set);
                middle = from_fn(|lane| (upper[lane] % EIGHT_DIGITS) as u32);
            }
            self.push_group(&middle, &mut least, is_set);
        }
        let (texts, counts) = spell(&lowest);
        self.push_digits(&texts, &from_fn(|lane| counts[lane].max(least[lane]).max(scale + 1)), scale, is_set);
        if scale > 0 {
            let fraction = |lane: usize| (texts[lane] >> (64 - 8 * scale) << 8 | u64::from(b'.')).to_le_bytes();
            self.push_each(fraction, &from_fn(|lane| (scale + 1) & is_set[lane].wrapping_neg()));
        }
    }

    #[inline(always)]
    fn push_group(&mut self, numbers: &Lanes, least: &mut Lanes, is_set: &Lanes) {
        let (texts, counts) = spell(numbers);
        let counts = from_fn(|lane| counts[lane].max(least[lane]));
        self.push_digits(&texts, &counts, 0, is_set);
        *least = from_fn(|lane| if counts[lane] > 0 { 8 } else { 0 });
    }
}
