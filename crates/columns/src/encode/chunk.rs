//! One column of one row group. It starts with a dictionary, and goes on plain once that stops paying.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ByteArrayType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrowPrimitiveType, GenericByteArray};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;
use super::extremes::Extremes;
use super::hybrid::{push_indices, push_levels};
use super::page::{Kind, Packer, Pages};

/// A page is compressed while it is still in the processor's cache.
const PAGE_BYTES: usize = 96 << 10;
const PAGE_ROWS: usize = 32_768;
const PLAIN_SLICE_ROWS: usize = 2048;

pub(super) fn can_encode(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(
        data_type,
        Boolean | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal128(_, 0..) | Date32 | Utf8 | Binary
    ) || matches!(data_type, Time64(TimeUnit::Microsecond) | Timestamp(TimeUnit::Microsecond, _))
}

pub(super) struct Chunk {
    column: ColumnDescPtr,
    /// While values still go into it.
    dictionary: Option<Dictionary>,
    dictionary_page: Pages,
    pages: Pages,
    encodings: Vec<Encoding>,
    extremes: Option<Extremes>,
    rows: usize,
    /// The open page: which rows have a value, and those values in one of three forms.
    is_valid: BooleanBufferBuilder,
    indices: Vec<u16>,
    plain: Vec<u8>,
    booleans: BooleanBufferBuilder,
}

impl Chunk {
    pub(super) fn new(column: &ColumnDescPtr, has_statistics: bool, tries_dictionary: bool) -> Self {
        Self {
            column: column.clone(),
            dictionary: (tries_dictionary && column.physical_type() != Type::BOOLEAN).then(Dictionary::new),
            dictionary_page: Pages::default(),
            pages: Pages::default(),
            encodings: vec![Encoding::PLAIN, Encoding::RLE],
            extremes: has_statistics.then(Extremes::default),
            rows: 0,
            is_valid: BooleanBufferBuilder::new(0),
            indices: Vec::new(),
            plain: Vec::new(),
            booleans: BooleanBufferBuilder::new(0),
        }
    }

    pub(super) fn has_dictionary(&self) -> bool {
        self.dictionary.is_some()
    }

    pub(super) fn size(&self) -> usize {
        let dictionary = self.dictionary.as_ref().map_or(self.dictionary_page.bytes, |open| open.page.len());
        dictionary + self.pages.bytes + self.plain.len() + 2 * self.indices.len()
    }

    pub(super) fn push(&mut self, values: &dyn Array, packer: &mut Packer) -> Result<()> {
        if self.column.max_def_level() == 0 && values.null_count() > 0 {
            return Err(ParquetError::General(format!("column {} holds a NULL", self.column.name())));
        }
        let mut start = 0;
        while start < values.len() {
            let room = self.dictionary.as_ref().map_or(PLAIN_SLICE_ROWS, Dictionary::room);
            let slice = values.slice(start, room.min(values.len() - start));
            start += slice.len();
            match slice.nulls() {
                Some(nulls) => self.is_valid.append_buffer(nulls.inner()),
                None => self.is_valid.append_n(slice.len(), true),
            }
            self.extremes.iter_mut().for_each(|extremes| extremes.nulls += slice.null_count());
            self.push_values(&slice);
            if self.dictionary.as_mut().is_some_and(|open| !open.still_pays(slice.len() - slice.null_count())) {
                self.close_dictionary(packer, false)?;
            }
            if self.plain.len() >= PAGE_BYTES || self.is_valid.len() >= PAGE_ROWS {
                self.end_page(packer)?;
            }
        }
        Ok(())
    }

    fn push_values(&mut self, values: &dyn Array) {
        match values.data_type() {
            DataType::Boolean => values.as_boolean().iter().flatten().for_each(|bit| self.booleans.append(bit)),
            DataType::Int16 => self.push_numbers::<Int16Type>(values, |number| number as u64),
            DataType::Int32 => self.push_numbers::<Int32Type>(values, |number| number as u64),
            DataType::Date32 => self.push_numbers::<Date32Type>(values, |number| number as u64),
            DataType::Int64 => self.push_numbers::<Int64Type>(values, |number| number as u64),
            DataType::Time64(_) => self.push_numbers::<Time64MicrosecondType>(values, |number| number as u64),
            DataType::Timestamp(..) => self.push_numbers::<TimestampMicrosecondType>(values, |number| number as u64),
            DataType::Float32 => self.push_numbers::<Float32Type>(values, |number| number.to_bits().into()),
            DataType::Float64 => self.push_numbers::<Float64Type>(values, f64::to_bits),
            DataType::Decimal128(..) if self.column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY => {
                let unused = 16 - self.column.type_length() as usize;
                let numbers = values.as_primitive::<Decimal128Type>().iter().flatten();
                numbers.for_each(|number| self.push_bytes(&[], &number.to_be_bytes()[unused..]));
            }
            DataType::Decimal128(..) => self.push_numbers::<Decimal128Type>(values, |number| number as u64),
            DataType::Utf8 => self.push_texts(values.as_string::<i32>()),
            _ => self.push_texts(values.as_binary::<i32>()),
        }
    }

    fn push_numbers<T: ArrowPrimitiveType>(&mut self, values: &dyn Array, bits: impl Fn(T::Native) -> u64) {
        let all = values.as_primitive::<T>().values();
        self.push_bits(&match values.nulls() {
            Some(nulls) => Vec::from_iter(nulls.valid_indices().map(|row| bits(all[row]))),
            None => Vec::from_iter(all.iter().map(|&number| bits(number))),
        });
    }

    fn push_bits(&mut self, numbers: &[u64]) {
        self.extremes.iter_mut().for_each(|extremes| extremes.see_integers(numbers));
        let width = if matches!(self.column.physical_type(), Type::INT32 | Type::FLOAT) { 4 } else { 8 };
        match &mut self.dictionary {
            Some(open) => self.indices.extend(numbers.iter().map(|&number| open.of_number(number, width))),
            None if width == 4 => self.plain.extend(numbers.iter().flat_map(|&number| (number as u32).to_le_bytes())),
            None => self.plain.extend(numbers.iter().flat_map(|number| number.to_le_bytes())),
        }
    }

    fn push_texts<T: ByteArrayType<Offset = i32>>(&mut self, values: &GenericByteArray<T>) {
        let (ends, bytes) = (values.value_offsets(), values.value_data());
        let mut push = |row: usize| {
            let text = &bytes[ends[row] as usize..ends[row + 1] as usize];
            if let Some(extremes) = &mut self.extremes {
                extremes.see_text(text);
            }
            self.push_bytes(&(text.len() as u32).to_le_bytes(), text);
        };
        match values.nulls() {
            Some(nulls) => nulls.valid_indices().for_each(push),
            None => (0..values.len()).for_each(&mut push),
        }
    }

    #[inline(always)]
    fn push_bytes(&mut self, prefix: &[u8], value: &[u8]) {
        if let Some(open) = &mut self.dictionary {
            return self.indices.push(open.of_bytes(prefix, value));
        }
        self.plain.extend_from_slice(prefix);
        self.plain.extend_from_slice(value);
    }

    /// Unless it `is_kept` or a page refers to it already, the open page is spelt out and the dictionary is dropped.
    fn close_dictionary(&mut self, packer: &mut Packer, is_kept: bool) -> Result<()> {
        let is_kept = is_kept || self.encodings.contains(&Encoding::RLE_DICTIONARY);
        if is_kept {
            self.end_page(packer)?;
        }
        let Some(dictionary) = self.dictionary.take() else { return Ok(()) };
        self.pages.untried = 0;
        self.indices.drain(..).for_each(|index| self.plain.extend_from_slice(dictionary.entry(index)));
        if is_kept {
            packer.body.extend_from_slice(&dictionary.page);
            packer.pack(Kind::Dictionary, dictionary.len(), &mut self.dictionary_page)?;
        }
        Ok(())
    }

    fn end_page(&mut self, packer: &mut Packer) -> Result<()> {
        let is_valid = self.is_valid.finish();
        if is_valid.is_empty() {
            return Ok(());
        }
        if self.column.max_def_level() > 0 {
            push_levels(&mut packer.body, &is_valid);
        }
        // A chunk whose first page has only NULLs would need an empty dictionary, which not every reader takes.
        self.dictionary.take_if(|open| open.len() == 0);
        let encoding = if let Some(open) = &self.dictionary {
            push_indices(&mut packer.body, &self.indices, open.len());
            self.indices.clear();
            Encoding::RLE_DICTIONARY
        } else {
            packer.body.append(&mut self.plain);
            packer.body.extend_from_slice(self.booleans.finish().values());
            Encoding::PLAIN
        };
        if !self.encodings.contains(&encoding) {
            self.encodings.push(encoding);
        }
        self.rows += is_valid.len();
        packer.pack(Kind::Data(encoding), is_valid.len(), &mut self.pages)
    }

    /// Adds its pages to `out`, where they start at `offset` of the file.
    pub(super) fn finish(
        mut self,
        offset: i64,
        packer: &mut Packer,
        out: &mut Vec<Bytes>,
    ) -> Result<ColumnChunkMetaData> {
        let repeats = self.dictionary.as_ref().is_some_and(|open| open.len() * 2 < self.indices.len());
        self.close_dictionary(packer, repeats)?;
        self.end_page(packer)?;
        let Self { dictionary_page: first, pages, .. } = self;
        let mut column = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(packer.codec)
            .set_encodings(self.encodings)
            .set_num_values(self.rows as i64)
            .set_total_compressed_size((first.bytes + pages.bytes) as i64)
            .set_total_uncompressed_size((first.uncompressed_bytes + pages.uncompressed_bytes) as i64)
            .set_dictionary_page_offset((first.bytes > 0).then_some(offset))
            .set_data_page_offset(offset + first.bytes as i64);
        if let Some(statistics) = self.extremes.and_then(|extremes| extremes.statistics(self.column.physical_type())) {
            column = column.set_statistics(statistics);
        }
        out.extend(first.pieces.into_iter().chain(pages.pieces));
        column.build()
    }
}
