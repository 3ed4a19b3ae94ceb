//! The least and the greatest value of a column chunk, by which a query skips its row group.

use parquet::basic::Type;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// Longer texts would bloat the footer.
const LONGEST_TEXT: usize = 256;

#[derive(Default)]
pub(super) struct Extremes {
    pub(super) nulls: usize,
    integers: Option<(i64, i64)>,
    texts: Option<(Vec<u8>, Vec<u8>)>,
}

impl Extremes {
    pub(super) fn see_integers(&mut self, bits: &[u64]) {
        let Some(&first) = bits.first() else { return };
        let widen = |(least, most): (i64, i64), &bits: &u64| (least.min(bits as i64), most.max(bits as i64));
        self.integers = Some(bits.iter().fold(self.integers.unwrap_or((first as i64, first as i64)), widen));
    }

    pub(super) fn see_text(&mut self, text: &[u8]) {
        let (least, most) = self.texts.get_or_insert_with(|| (text.into(), text.into()));
        if text < least.as_slice() {
            text.clone_into(least);
        } else if text > most.as_slice() {
            text.clone_into(most);
        }
    }

    /// Floats, booleans and decimals of more than 18 digits have none.
    pub(super) fn statistics(self, physical: Type) -> Option<Statistics> {
        let (nulls, (least, most)) = (Some(self.nulls as u64), self.integers.unzip());
        fn signed<T>(least: Option<T>, most: Option<T>, nulls: Option<u64>) -> ValueStatistics<T> {
            ValueStatistics::new(least, most, None, nulls, false).with_backwards_compatible_min_max(true)
        }
        Some(match physical {
            Type::INT32 => signed(least.map(|it| it as i32), most.map(|it| it as i32), nulls).into(),
            Type::INT64 => signed(least, most, nulls).into(),
            Type::BYTE_ARRAY => {
                let texts = self.texts.filter(|(least, most)| least.len().max(most.len()) <= LONGEST_TEXT);
                let (least, most) = texts.map(|(least, most)| (ByteArray::from(least), ByteArray::from(most))).unzip();
                Statistics::new(least, most, None, nulls, false)
            }
            _ => return None,
        })
    }
}
