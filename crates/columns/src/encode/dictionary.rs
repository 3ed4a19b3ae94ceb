//! The distinct values of a column chunk, for as long as they are worth their hashing.

/// Checked between slices of at most [`WINDOW`] values, so an index always fits 16 bits.
const MOST_ENTRIES: usize = 49_152;
const MOST_BYTES: usize = 2 << 20;
const FIRST_WINDOW: usize = 1024;
const WINDOW: usize = 8192;
const FIRST_SLOTS: usize = 256;
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
/// Marks the key of a text that is too long to be its own key.
const HASHED: u64 = 1 << 63;

pub(super) struct Dictionary {
    /// Open addressing, at most a quarter full. A slot holds an index plus one.
    slots: Vec<u16>,
    keys: Vec<u64>,
    /// The entries in plain encoding, and where each ends.
    pub(super) page: Vec<u8>,
    ends: Vec<u32>,
    /// The values and the entries since the last verdict, and the values before it.
    window: (usize, usize),
    judged: usize,
}

impl Dictionary {
    pub(super) fn new() -> Self {
        let (keys, page, window, judged) = Default::default();
        Self { slots: vec![0; FIRST_SLOTS], keys, page, ends: vec![0], window, judged }
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn entry(&self, index: u16) -> &[u8] {
        &self.page[self.ends[usize::from(index)] as usize..self.ends[usize::from(index) + 1] as usize]
    }

    /// How many values it takes before the next verdict.
    pub(super) fn room(&self) -> usize {
        (if self.judged == 0 { FIRST_WINDOW } else { WINDOW }) - self.window.0
    }

    /// Counts `values` more, and says whether to go on. Where there are few values to be met, new ones get rarer.
    pub(super) fn still_pays(&mut self, values: usize) -> bool {
        self.window.0 += values;
        if self.room() == 0 {
            let share = (self.len() - self.window.1) as f32 / self.window.0 as f32;
            let share_before = self.window.1 as f32 / self.judged as f32;
            if share > if self.judged == 0 { 0.99 } else { (share_before * 0.9).max(0.125) } {
                return false;
            }
            self.judged += self.window.0;
            self.window = (0, self.len());
        }
        self.len() <= MOST_ENTRIES && self.page.len() <= MOST_BYTES
    }

    #[inline]
    pub(super) fn of_number(&mut self, number: u64, width: usize) -> u16 {
        self.find(number, |_| true).unwrap_or_else(|slot| self.add(slot, number, &[], &number.to_le_bytes()[..width]))
    }

    /// `prefix` is what plain encoding puts before the value.
    #[inline]
    pub(super) fn of_bytes(&mut self, prefix: &[u8], value: &[u8]) -> u16 {
        let key = key_of(value);
        let is_same = |index| key < HASHED || self.entry(index)[prefix.len()..] == *value;
        self.find(key, is_same).unwrap_or_else(|slot| self.add(slot, key, prefix, value))
    }

    /// The index, or else the free slot.
    #[inline]
    fn find(&self, key: u64, is_same: impl Fn(u16) -> bool) -> Result<u16, usize> {
        let mut slot = ((key ^ key >> 32).wrapping_mul(MIXER) >> 40) as usize;
        loop {
            slot &= self.slots.len() - 1;
            match self.slots[slot].checked_sub(1) {
                None => return Err(slot),
                Some(index) if self.keys[usize::from(index)] == key && is_same(index) => return Ok(index),
                Some(_) => slot += 1,
            }
        }
    }

    fn add(&mut self, slot: usize, key: u64, prefix: &[u8], value: &[u8]) -> u16 {
        self.keys.push(key);
        self.page.extend_from_slice(prefix);
        self.page.extend_from_slice(value);
        self.ends.push(self.page.len() as u32);
        self.slots[slot] = self.len() as u16;
        if self.len() * 4 > self.slots.len() {
            self.slots = vec![0; self.slots.len() * 4];
            for index in 0..self.len() {
                if let Err(slot) = self.find(self.keys[index], |_| false) {
                    self.slots[slot] = index as u16 + 1;
                }
            }
        }
        self.len() as u16 - 1
    }
}

/// Up to seven bytes and their count are their own key.
#[inline]
fn key_of(value: &[u8]) -> u64 {
    let length = value.len() as u64;
    if let Some(last) = value.last_chunk() {
        let mix = |hash: u64, word: &[u8; 8]| (hash ^ u64::from_le_bytes(*word)).wrapping_mul(MIXER).rotate_left(29);
        return mix(value.as_chunks().0.iter().fold(length, mix), last) | HASHED;
    }
    let bytes = match (value.first_chunk(), value.last_chunk()) {
        // Where the two overlap they are equal.
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4))
        }
        _ => value.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)),
    };
    length << 56 | bytes
}
