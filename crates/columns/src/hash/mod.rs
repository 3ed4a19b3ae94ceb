//! The row hash of the `ck1` checksum, which `docs/verification.md` defines. SQL Server and Redshift compute the same
//! number in SQL, so nothing here may change without a new name for the recipe.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod digits;
mod lanes;
mod messages;
#[cfg(test)]
mod tests;
mod texts;

use std::array::from_fn;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use md5::{Digest, Md5};
use redferry_core::{
    BINARY_PIECE, COLUMNS_PER_GROUP, Checksum, Column, Error, HashEncoding, LONGEST_PLAIN_TEXT, Result, TargetType,
};

use self::digits::MOST_DECIMALS;
use self::lanes::{Blocks, LANES, Lanes, State};
use self::messages::Messages;
use self::texts::push_short_texts;
use crate::schema::loaded_type;
use crate::text::{LOWER_HEX, push_decimal, push_hex, push_integer};

/// A text of four bytes to the character, with its count and separators. Numbers and digests are shorter.
const LONGEST_TOKEN: usize = 4 * LONGEST_PLAIN_TEXT + 4;

/// A column, downcast once for a whole batch.
enum Tokens<'a> {
    Bits(&'a BooleanArray),
    SmallInts(&'a [i16]),
    Ints(&'a [i32]),
    BigInts(&'a [i64]),
    Reals(&'a [f32]),
    Floats(&'a [f64]),
    Decimals(&'a [i128], u8),
    Text { values: &'a StringArray, ascii: bool },
    Binary(&'a BinaryArray),
}

impl<'a> Tokens<'a> {
    fn new(array: &'a dyn Array) -> Result<Self> {
        Ok(match *array.data_type() {
            DataType::Boolean => Self::Bits(array.as_boolean()),
            DataType::Int16 => Self::SmallInts(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Self::Ints(array.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Self::Ints(array.as_primitive::<Date32Type>().values()),
            DataType::Int64 => Self::BigInts(array.as_primitive::<Int64Type>().values()),
            DataType::Time64(TimeUnit::Microsecond) => {
                Self::BigInts(array.as_primitive::<Time64MicrosecondType>().values())
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Self::BigInts(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Float32 => Self::Reals(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Self::Floats(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(_, scale @ 0..) => {
                Self::Decimals(array.as_primitive::<Decimal128Type>().values(), scale as u8)
            }
            DataType::Utf8 => Self::Text { values: array.as_string(), ascii: array.as_string::<i32>().is_ascii() },
            DataType::Binary => Self::Binary(array.as_binary()),
            ref other => {
                return Err(Error::usage(format!("the row hash has no rule for type {other}"))
                    .with_hint("Cast the value to a type that Redshift has"));
            }
        })
    }
}

/// Hashes rows sixteen at a time.
pub struct RowHasher {
    encoding: HashEncoding,
    /// For the tokens that are too rare to have a quick way.
    token: Vec<u8>,
    hex: Vec<u8>,
    utf16: Vec<u8>,
}

type Source<'a> = (Tokens<'a>, Option<&'a NullBuffer>);

/// The values of the rows. Lanes beyond them get the default.
#[inline(always)]
fn lanes_of<T: Copy, U: Default>(all: &[T], rows: &Range<usize>, convert: impl Fn(T) -> U) -> Lanes<U> {
    match all[rows.clone()].first_chunk::<LANES>() {
        Some(values) => from_fn(|lane| convert(values[lane])),
        None => from_fn(|lane| all[rows.clone()].get(lane).map(|&value| convert(value)).unwrap_or_default()),
    }
}

impl RowHasher {
    pub fn new(encoding: HashEncoding) -> Self {
        Self { encoding, token: Vec::new(), hex: Vec::new(), utf16: Vec::new() }
    }

    /// The 56-bit hash of each of `rows` rows. Columns have the types of [`crate::loaded_schema`].
    pub fn hash_rows(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
        let columns =
            columns.iter().map(|array| Ok((Tokens::new(array)?, array.nulls()))).collect::<Result<Vec<_>>>()?;
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn with_avx2(hasher: &mut RowHasher, columns: &[Source<'_>], rows: usize) -> Vec<u64> {
                hasher.hash(columns, rows, |state, blocks, is_live| avx2::absorb(state, blocks, is_live))
            }
            // SAFETY: the processor has the feature.
            return Ok(unsafe { with_avx2(self, &columns, rows) });
        }
        Ok(self.hash(&columns, rows, lanes::absorb))
    }

    #[inline(always)]
    fn hash(
        &mut self,
        columns: &[Source<'_>],
        rows: usize,
        absorb: impl Fn(&mut State, &Blocks<'_>, &Lanes),
    ) -> Vec<u64> {
        let groups = columns.len().div_ceil(COLUMNS_PER_GROUP);
        let widening = if self.encoding == HashEncoding::Utf16 { 2 } else { 1 };
        let mut of_tokens = Messages::new(widening * LONGEST_TOKEN * columns.len().min(COLUMNS_PER_GROUP));
        let mut of_groups = Messages::new(widening * 32 * groups);
        let mut hashes = Vec::with_capacity(rows);
        for first in (0..rows).step_by(LANES) {
            let (rows, mut digests) = (first..rows.min(first + LANES), [[0; 16]; LANES]);
            for group in columns.chunks(COLUMNS_PER_GROUP) {
                for column in group {
                    self.push_column(column, &rows, &mut of_tokens);
                }
                digests = self.encoded(&mut of_tokens).digests(&absorb);
                for (lane, digest) in digests.iter().enumerate().filter(|_| groups > 1) {
                    of_groups.push(lane, self.rare(|token| push_hex(token, digest, LOWER_HEX)));
                }
            }
            if groups != 1 {
                digests = self.encoded(&mut of_groups).digests(&absorb);
            }
            hashes.extend(digests[..rows.len()].iter().map(|&digest| (u128::from_be_bytes(digest) >> 72) as u64));
        }
        hashes
    }

    fn encoded<'a>(&mut self, messages: &'a mut Messages) -> &'a mut Messages {
        for lane in (0..LANES).filter(|_| self.encoding == HashEncoding::Utf16) {
            encode_utf16(messages.take(lane), &mut self.utf16);
            messages.push(lane, &self.utf16);
        }
        messages
    }

    fn rare(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        self.token.clear();
        write(&mut self.token);
        &self.token
    }

    #[inline(always)]
    fn push_column(&mut self, (tokens, nulls): &Source<'_>, rows: &Range<usize>, out: &mut Messages) {
        let set = nulls.map_or(u64::MAX, |nulls| bits_of(nulls.inner(), rows)) & ((1 << rows.len()) - 1);
        let mut is_set: Lanes = from_fn(|lane| (set as u32 >> lane) & 1);
        let set_rows = || rows.clone().enumerate().filter(move |(lane, _)| set >> lane & 1 == 1);
        let mut scale = 0;
        let numbers: Lanes<i64> = match *tokens {
            Tokens::Bits(bits) => {
                let bits = bits_of(bits.values(), rows) as i64;
                from_fn(|lane| bits >> lane & 1)
            }
            Tokens::SmallInts(all) => lanes_of(all, rows, i64::from),
            Tokens::Ints(all) => lanes_of(all, rows, i64::from),
            Tokens::BigInts(all) => lanes_of(all, rows, i64::from),
            Tokens::Reals(all) => float_bits(&lanes_of(all, rows, f64::from), &mut is_set, out),
            Tokens::Floats(all) => float_bits(&lanes_of(all, rows, f64::from), &mut is_set, out),
            Tokens::Decimals(all, own) => {
                let is_wide = all[rows.clone()].iter().fold(false, |any, &it| any | (i128::from(it as i64) != it));
                if is_wide || own > MOST_DECIMALS {
                    set_rows().for_each(|(lane, row)| out.push(lane, self.rare(|it| push_decimal(it, all[row], own))));
                    return out.push_each(|_| *b"|", &[1; LANES]);
                }
                scale = own.into();
                lanes_of(all, rows, |unscaled| unscaled as i64)
            }
            Tokens::Text { values, ascii } => {
                if !push_short_texts(values, ascii, rows, &is_set, out) {
                    set_rows().for_each(|(lane, row)| out.push(lane, self.text_token(values.value(row), ascii)));
                }
                return out.push_each(|_| *b"|", &[1; LANES]);
            }
            Tokens::Binary(values) => {
                set_rows().for_each(|(lane, row)| out.push(lane, self.binary_token(values.value(row))));
                return out.push_each(|_| *b"|", &[1; LANES]);
            }
        };
        out.push_numbers(&numbers, scale, &is_set);
        out.push_each(|_| *b"|", &[1; LANES]);
    }

    fn begin_token(&mut self, length: usize) {
        self.rare(|token| push_integer(token, length));
        self.token.push(b':');
    }

    fn text_token(&mut self, text: &str, ascii: bool) -> &[u8] {
        let characters = if ascii { text.len() } else { text.chars().count() };
        self.begin_token(characters);
        if characters <= LONGEST_PLAIN_TEXT {
            self.token.extend_from_slice(text.as_bytes());
        } else {
            push_hex(&mut self.token, &md5(text.as_bytes(), self.encoding, &mut self.utf16), LOWER_HEX);
        }
        &self.token
    }

    fn binary_token(&mut self, bytes: &[u8]) -> &[u8] {
        self.begin_token(bytes.len() * 2);
        if bytes.len() * 2 <= LONGEST_PLAIN_TEXT {
            push_hex(&mut self.token, bytes, LOWER_HEX);
            return &self.token;
        }
        let start = self.token.len();
        for piece in bytes.chunks(BINARY_PIECE) {
            self.hex.clear();
            push_hex(&mut self.hex, piece, LOWER_HEX);
            push_hex(&mut self.token, &md5(&self.hex, self.encoding, &mut self.utf16), LOWER_HEX);
        }
        if bytes.len() > BINARY_PIECE {
            let digest = md5(&self.token[start..], self.encoding, &mut self.utf16);
            self.token.truncate(start);
            push_hex(&mut self.token, &digest, LOWER_HEX);
        }
        &self.token
    }
}

/// The first row's is the lowest.
#[inline(always)]
fn bits_of(bits: &BooleanBuffer, rows: &Range<usize>) -> u64 {
    let first = bits.offset() + rows.start;
    bits.values()[first / 8..].iter().take(3).rfold(0, |all, &byte| all << 8 | u64::from(byte)) >> (first % 8)
}

/// A value that is not finite is written here, and is then no longer set.
#[inline(always)]
fn float_bits(numbers: &Lanes<f64>, is_set: &mut Lanes, out: &mut Messages) -> Lanes<i64> {
    for (lane, number) in numbers.iter().enumerate().filter(|(_, number)| !number.is_finite()) {
        let name = match *number {
            f64::INFINITY => "Infinity",
            f64::NEG_INFINITY => "-Infinity",
            _ => "NaN",
        };
        out.push(lane, if std::mem::take(&mut is_set[lane]) == 1 { name.as_bytes() } else { b"" });
    }
    from_fn(|lane| numbers[lane].abs().to_bits() as i64 * if numbers[lane] < 0.0 { -1 } else { 1 })
}

fn encode_utf16(text: &[u8], utf16: &mut Vec<u8>) {
    utf16.clear();
    if text.is_ascii() {
        return utf16.extend(text.iter().flat_map(|&byte| [byte, 0]));
    }
    String::from_utf8_lossy(text).encode_utf16().for_each(|unit| utf16.extend(unit.to_le_bytes()));
}

#[inline]
fn md5(text: &[u8], encoding: HashEncoding, utf16: &mut Vec<u8>) -> [u8; 16] {
    match encoding {
        HashEncoding::Utf8 => Md5::digest(text).into(),
        HashEncoding::Utf16 => {
            encode_utf16(text, utf16);
            Md5::digest(utf16).into()
        }
    }
}

/// The checksum of decoded rows of a table with these columns.
pub fn checksum_of(batch: &RecordBatch, columns: &[Column], encoding: HashEncoding) -> Result<Checksum> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let load = |position: usize| {
        let loaded = loaded_type(TargetType::of(columns[position].sql_type));
        cast_with_options(batch.column(position), &loaded, &strict).map_err(Error::internal)
    };
    let hashed = (0..columns.len()).filter(|&position| columns[position].is_hashed());
    let arrays = hashed.map(load).collect::<Result<Vec<_>>>()?;
    Ok(Checksum::of(&RowHasher::new(encoding).hash_rows(&arrays, batch.num_rows())?))
}
