//! Deals rows out to pieces of bytes, and makes columns of a piece again. No piece outlives its process.
//!
//! Each column is a few planes, and a plane is one number for each row. A piece holds its rows plane after plane, each
//! number as its distance from the plane's least and in as few bytes as the greatest needs, or in a bit if it is a flag.
//! Its texts follow.

use std::ops::Range;

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};

/// Numbers are read and written as whole words, so the last one of a piece needs this much room after it.
const WORD: usize = size_of::<i64>();

#[derive(Clone, Copy, PartialEq)]
enum Plane {
    Validity,
    Truth,
    Short,
    Int,
    Long,
    /// A decimal's lower half.
    Low,
    /// Its upper half, less the sign of the lower: 0 for any that fits in 64 bits.
    High,
    Length,
}

impl Plane {
    fn all_of(data_type: &DataType) -> Result<&'static [Self], ArrowError> {
        Ok(match (data_type, data_type.primitive_width()) {
            (DataType::Boolean, _) => &[Self::Validity, Self::Truth],
            (DataType::Utf8 | DataType::Binary, _) => &[Self::Validity, Self::Length],
            (_, Some(2)) => &[Self::Validity, Self::Short],
            (_, Some(4)) => &[Self::Validity, Self::Int],
            (_, Some(8)) => &[Self::Validity, Self::Long],
            (DataType::Decimal128(..), _) => &[Self::Validity, Self::Low, Self::High],
            _ => return Err(ArrowError::NotYetImplemented(format!("{data_type} in an archive"))),
        })
    }

    fn numbers(self, column: &ArrayData, numbers: &mut Vec<i64>) {
        fn values<T: ArrowNativeType>(column: &ArrayData) -> impl Iterator<Item = T> {
            column.buffer::<T>(0)[..column.len()].iter().copied()
        }
        fn ones(bits: &BooleanBuffer) -> impl Iterator<Item = i64> {
            let (bytes, first) = (bits.values(), bits.offset());
            (first..first + bits.len()).map(move |at| i64::from(bytes[at / 8] >> (at % 8) & 1))
        }
        numbers.clear();
        match self {
            Self::Validity => match column.nulls() {
                Some(nulls) => numbers.extend(ones(nulls.inner())),
                None => numbers.resize(column.len(), 1),
            },
            Self::Truth => {
                let bits = BooleanBuffer::new(column.buffers()[0].clone(), column.offset(), column.len());
                numbers.extend(ones(&bits));
            }
            Self::Short => numbers.extend(values::<i16>(column).map(i64::from)),
            Self::Int => numbers.extend(values::<i32>(column).map(i64::from)),
            Self::Long => numbers.extend(values::<i64>(column)),
            Self::Low => numbers.extend(values::<i128>(column).map(|it| it as i64)),
            Self::High => {
                numbers.extend(values::<i128>(column).map(|it| ((it >> 64) as i64).wrapping_sub(it as i64 >> 63)));
            }
            Self::Length => numbers.extend(text_ranges(column).map(|text| text.len() as i64)),
        }
    }
}

fn text_ranges(column: &ArrayData) -> impl Iterator<Item = Range<usize>> {
    column.buffer::<i32>(0)[..=column.len()].windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}

/// How one plane's numbers are stored.
struct Frame {
    plane: Plane,
    least: i64,
    /// 0, 1, or a multiple of 8.
    bits: u8,
}

impl Frame {
    fn of(column: usize, plane: Plane, batches: &[Dealt], numbers: &mut Vec<i64>) -> Self {
        let mut columns = batches.iter().map(|batch| &batch.columns[column]);
        match plane {
            Plane::Validity if columns.all(|column| column.null_count() == 0) => Self { plane, least: 1, bits: 0 },
            Plane::Validity | Plane::Truth => Self { plane, least: 0, bits: 1 },
            _ => {
                let (least, greatest) = columns.fold((i64::MAX, i64::MIN), |bounds, column| {
                    plane.numbers(column, numbers);
                    numbers.iter().fold(bounds, |(least, greatest), &it| (least.min(it), greatest.max(it)))
                });
                let bits = i64::BITS - greatest.wrapping_sub(least).leading_zeros();
                Self { plane, least, bits: bits.next_multiple_of(8) as u8 }
            }
        }
    }

    fn bytes(&self, rows: usize) -> usize {
        (rows * usize::from(self.bits)).div_ceil(8)
    }

    /// `ends` has the bit at which each piece goes on. What lies after a number is overwritten.
    fn write(&self, numbers: &[i64], pieces: &[u32], ends: &mut [usize], bytes: &mut [u8]) {
        for (&number, &piece) in numbers.iter().zip(pieces) {
            let end = &mut ends[piece as usize];
            let (at, bit) = (*end / 8, *end % 8);
            match self.bits {
                1 => bytes[at] = bytes[at] & ((1 << bit) - 1) | (number as u8) << bit,
                _ => bytes[at..at + WORD].copy_from_slice(&number.wrapping_sub(self.least).to_le_bytes()),
            }
            *end += usize::from(self.bits);
        }
    }

    /// `bytes` start with the plane, and go on for at least a word after it.
    fn read(&self, bytes: &[u8], rows: usize) -> impl ExactSizeIterator<Item = i64> {
        let (mask, width) = (((1_u128 << self.bits) - 1) as i64, self.bytes(1));
        (0..rows).map(move |row| {
            let word = bytes[row * width..].first_chunk().copied().unwrap_or_default();
            (i64::from_le_bytes(word) & mask).wrapping_add(self.least)
        })
    }
}

/// Some rows, and the piece that each goes to.
pub(crate) struct Dealt {
    pub(crate) columns: Vec<ArrayData>,
    pub(crate) pieces: Vec<u32>,
}

/// How the pieces that were packed together are read.
pub(crate) struct Packing {
    frames: Vec<Frame>,
}

impl Packing {
    /// `rows` has the number of rows of each piece. Returns where each lies in `bytes`, which may be longer than all.
    pub(crate) fn pack(
        batches: &[Dealt],
        rows: &[usize],
        bytes: &mut Vec<u8>,
    ) -> Result<(Self, Vec<Range<usize>>), ArrowError> {
        let (mut packing, mut numbers) = (Self { frames: Vec::new() }, Vec::new());
        for (at, column) in batches.iter().take(1).flat_map(|batch| &batch.columns).enumerate() {
            let planes = Plane::all_of(column.data_type())?.iter();
            packing.frames.extend(planes.map(|&plane| Frame::of(at, plane, batches, &mut numbers)));
        }
        let mut sizes: Vec<_> = rows.iter().map(|&rows| packing.plane_bytes(rows) + WORD).collect();
        packing.each_text(batches, |piece, text| sizes[piece] += text.len());
        let place = |end: &mut usize, size: usize| Some(std::mem::replace(end, *end + size)..*end);
        let places: Vec<_> = sizes.into_iter().scan(0, place).collect();
        bytes.resize(bytes.len().max(places.last().map_or(0, |last| last.end)), 0);

        let mut ends: Vec<_> = places.iter().map(|place| 8 * place.start).collect();
        for (column, frame) in packing.planes().filter(|(_, frame)| frame.bits > 0) {
            for batch in batches {
                frame.plane.numbers(&batch.columns[column], &mut numbers);
                frame.write(&numbers, &batch.pieces, &mut ends, bytes);
            }
            ends.iter_mut().for_each(|end| *end = end.next_multiple_of(8));
        }
        packing.each_text(batches, |piece, text| {
            bytes[ends[piece] / 8..][..text.len()].copy_from_slice(text);
            ends[piece] += 8 * text.len();
        });
        Ok((packing, places))
    }

    fn columns(&self) -> impl Iterator<Item = &[Frame]> {
        self.frames.chunk_by(|_, next| next.plane != Plane::Validity)
    }

    /// Each with the position of its column.
    fn planes(&self) -> impl Iterator<Item = (usize, &Frame)> {
        self.columns().enumerate().flat_map(|(column, frames)| frames.iter().map(move |frame| (column, frame)))
    }

    fn plane_bytes(&self, rows: usize) -> usize {
        self.frames.iter().map(|frame| frame.bytes(rows)).sum()
    }

    fn each_text(&self, batches: &[Dealt], mut take: impl FnMut(usize, &[u8])) {
        for (column, _) in self.planes().filter(|(_, frame)| frame.plane == Plane::Length) {
            for Dealt { columns, pieces } in batches {
                let texts = columns[column].buffers()[1].as_slice();
                for (text, &piece) in text_ranges(&columns[column]).zip(pieces) {
                    take(piece as usize, &texts[text]);
                }
            }
        }
    }

    /// `piece` has the length that [`Self::pack`] gave, but may be damaged.
    pub(crate) fn unpack(&self, piece: &Buffer, rows: usize, types: &[DataType]) -> Result<Vec<ArrayRef>, ArrowError> {
        let (mut start, mut texts) = (0, piece.slice(self.plane_bytes(rows)));
        let unpack = |(frames, data_type): (&[Frame], &DataType)| {
            let (mut nulls, mut buffers, mut decimals) = (None, Vec::new(), Vec::new());
            for frame in frames {
                let (plane, numbers) =
                    (piece.slice_with_length(start, frame.bytes(rows)), frame.read(&piece[start..], rows));
                start += plane.len();
                match frame.plane {
                    Plane::Validity => nulls = (frame.bits > 0).then_some(plane),
                    Plane::Truth => buffers.push(plane),
                    Plane::Short => buffers.push(Vec::from_iter(numbers.map(|it| it as i16)).into()),
                    Plane::Int => buffers.push(Vec::from_iter(numbers.map(|it| it as i32)).into()),
                    Plane::Long => buffers.push(Vec::from_iter(numbers).into()),
                    Plane::Low => decimals = numbers.map(i128::from).collect(),
                    Plane::High => {
                        let halves = decimals.iter_mut().zip(numbers);
                        halves.for_each(|(low, high)| *low = low.wrapping_add(i128::from(high) << 64));
                        buffers.push(std::mem::take(&mut decimals).into());
                    }
                    Plane::Length => {
                        let (mut ends, mut end) = (vec![0_i32], 0_i32);
                        ends.extend(numbers.map(|length| {
                            end = end.wrapping_add(length as i32);
                            end
                        }));
                        let length = texts.len().min(end as usize);
                        buffers.extend([ends.into(), texts.slice_with_length(0, length)]);
                        texts.advance(length);
                    }
                }
            }
            ArrayData::builder(data_type.clone())
                .len(rows)
                .null_bit_buffer(nulls)
                .buffers(buffers)
                .build()
                .map(make_array)
        };
        self.columns().zip(types).map(unpack).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::*;
    use arrow_select::concat::concat;
    use arrow_select::filter::filter;

    use super::*;

    const PIECES: u32 = 5;

    fn random(state: &mut u64) -> i64 {
        *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (*state ^ (*state >> 29)) as i64
    }

    /// The seed chooses how wide the numbers are, and whether some are NULL.
    fn columns(seed: u64, state: &mut u64, rows: usize) -> Vec<ArrayRef> {
        let number = |_| match random(state) {
            it if seed.is_multiple_of(3) && it % 4 == 0 => None,
            it if seed.is_multiple_of(7) => Some([i64::MIN, i64::MAX, -1, 0][it as usize % 4]),
            it => Some(it >> (seed % 64)),
        };
        let numbers: Vec<_> = (0..rows).map(number).collect();
        let each = || numbers.iter().copied();
        let decimal = |it: i64| i128::from(it) * if seed.is_multiple_of(2) { 1 } else { i128::from(it / 3).abs() };
        vec![
            Arc::new(StringArray::from_iter(each().map(|it| it.map(|it| "é\0😀".repeat(it as usize % 50))))),
            Arc::new(BooleanArray::from_iter(each().map(|it| it.map(|it| it % 3 == 0)))),
            Arc::new(Int16Array::from_iter(each().map(|it| it.map(|it| it as i16)))),
            Arc::new(Date32Array::from_iter(each().map(|it| it.map(|it| it as i32)))),
            Arc::new(Float64Array::from_iter(each().map(|it| it.map(|it| f64::from_bits(it as u64))))),
            Arc::new(TimestampMicrosecondArray::from_iter(each()).with_timezone("+00:00")),
            Arc::new(Decimal128Array::from_iter(each().map(|it| it.map(decimal)))),
            Arc::new(BinaryArray::from_iter(each().map(|it| it.map(|it| vec![it as u8; it as usize % 5])))),
            Arc::new(Int64Array::from_value(7, rows)),
        ]
    }

    fn dealt(seed: u64) -> (Vec<Dealt>, Vec<usize>) {
        let mut state = seed;
        let batches = [70, 0, 1, 33].map(|rows| Dealt {
            columns: columns(seed, &mut state, rows + 5).iter().map(|it| it.slice(3, rows).to_data()).collect(),
            pieces: (0..rows).map(|_| random(&mut state) as u32 % PIECES).collect(),
        });
        let count = |piece| batches.iter().flat_map(|batch| &batch.pieces).filter(|&&it| it == piece).count();
        let rows = (0..PIECES).map(count).collect();
        (batches.into(), rows)
    }

    fn types(batches: &[Dealt]) -> Vec<DataType> {
        batches[0].columns.iter().map(|column| column.data_type().clone()).collect()
    }

    #[test]
    fn each_piece_gives_its_rows_back_in_order() {
        let mut bytes = Vec::new();
        for seed in 0..200 {
            let (batches, rows) = dealt(seed);
            let (packing, places) = Packing::pack(&batches, &rows, &mut bytes).unwrap();
            for (piece, place) in places.into_iter().enumerate() {
                let is_dealt = batches.iter().flat_map(|batch| &batch.pieces).map(|&it| Some(it as usize == piece));
                let is_dealt: BooleanArray = is_dealt.collect();
                let expected = (0..batches[0].columns.len()).map(|at| {
                    let parts: Vec<_> = batches.iter().map(|batch| make_array(batch.columns[at].clone())).collect();
                    filter(&concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref))).unwrap(), &is_dealt).unwrap()
                });
                let found = packing.unpack(&Buffer::from(&bytes[place]), rows[piece], &types(&batches)).unwrap();
                assert_eq!(found, Vec::from_iter(expected), "seed {seed}, piece {piece}");
            }
        }
    }

    #[test]
    fn a_flag_takes_a_bit() {
        let flags = BooleanArray::from_iter((0..800).map(|row| (row % 3 > 0).then_some(row % 2 > 0)));
        let batch = Dealt { columns: vec![flags.to_data()], pieces: vec![0; 800] };
        let (_, places) = Packing::pack(&[batch], &[800], &mut Vec::new()).unwrap();
        assert_eq!(places[0], 0..2 * 100 + WORD);
    }

    #[test]
    fn a_damaged_piece_gives_an_error_or_as_many_rows() {
        let ((batches, rows), mut bytes) = (dealt(3), Vec::new());
        let (packing, places) = Packing::pack(&batches, &rows, &mut bytes).unwrap();
        let mut refused = 0;
        for at in places[0].clone() {
            let mut piece = bytes[places[0].clone()].to_vec();
            piece[at] ^= 0xff;
            match packing.unpack(&piece.into(), rows[0], &types(&batches)) {
                Ok(columns) => assert!(columns.iter().all(|column| column.len() == rows[0])),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
