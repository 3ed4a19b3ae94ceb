//! Parquet as Redshift's COPY reads it: version 1 pages, plain or dictionary encoding, and Snappy, gzip or zstd.
//!
//! The parquet crate's own column writer took a third of an export. So the types that Redshift has are encoded here,
//! and the crate writes their page headers and the footer.

mod chunk;
mod dictionary;
mod extremes;
mod file;
mod hybrid;
mod page;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use redferry_core::{Compression, Error, Result};

use self::file::FileWriter;

/// A row group is held in memory until it is written, and again when it is read back.
const ROW_GROUP_BYTES: usize = 12 << 20;
/// Values that compress well would otherwise make a small row group that is huge once it is read.
const ROW_GROUP_DECODED_BYTES: usize = 32 << 20;

/// Encodes one file, and hands out its bytes a row group at a time.
pub struct ParquetEncoder {
    schema: SchemaRef,
    compression: Compression,
    writer: Option<Writer>,
    decoded_bytes: usize,
    is_scanned: bool,
}

enum Writer {
    Own(Box<FileWriter>),
    /// For the result of a query with lists, structs or other types that no table has.
    General(Box<ArrowWriter<Vec<u8>>>),
}

impl ParquetEncoder {
    pub fn new(schema: SchemaRef, compression: Compression) -> Self {
        Self { schema, compression, writer: None, decoded_bytes: 0, is_scanned: false }
    }

    /// For a file that queries read where it lies. They skip row groups by their statistics, which COPY never reads.
    #[must_use]
    pub fn for_scans(self) -> Self {
        Self { is_scanned: true, ..self }
    }

    /// Returns the pieces that are ready, which are none until a row group is full.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Bytes>> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self.writer.insert(self.start().map_err(unwritable)?),
        };
        // The columns may share one buffer, or be slices of larger ones.
        self.decoded_bytes +=
            batch.columns().iter().flat_map(|values| values.to_data().get_slice_memory_size()).sum::<usize>();
        if writer.write(batch).map_err(unwritable)? < ROW_GROUP_BYTES && self.decoded_bytes < ROW_GROUP_DECODED_BYTES {
            return Ok(Vec::new());
        }
        self.decoded_bytes = 0;
        writer.end_row_group().map_err(unwritable)
    }

    /// Returns the rest of the file. A file without rows still has its schema.
    pub fn finish(mut self) -> Result<Vec<Bytes>> {
        let finish = |writer| match writer {
            Writer::Own(writer) => writer.finish(),
            Writer::General(writer) => Ok(vec![writer.into_inner()?.into()]),
        };
        self.writer.take().map_or_else(|| self.start(), Ok).and_then(finish).map_err(unwritable)
    }

    fn start(&self) -> Result<Writer, ParquetError> {
        if let Some(writer) = FileWriter::new(&self.schema, self.compression, self.is_scanned)? {
            return Ok(Writer::Own(Box::new(writer)));
        }
        let properties = WriterProperties::builder()
            .set_writer_version(WriterVersion::PARQUET_1_0)
            .set_compression(page::codec(self.compression))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        Ok(Writer::General(Box::new(ArrowWriter::try_new_with_options(Vec::new(), self.schema.clone(), options)?)))
    }
}

impl Writer {
    /// Returns the size of the open row group.
    fn write(&mut self, batch: &RecordBatch) -> Result<usize, ParquetError> {
        match self {
            Self::Own(writer) => writer.write(batch),
            Self::General(writer) => writer.write(batch).map(|()| writer.memory_size() + writer.inner().len()),
        }
    }

    fn end_row_group(&mut self) -> Result<Vec<Bytes>, ParquetError> {
        match self {
            Self::Own(writer) => writer.end_row_group(),
            Self::General(writer) => writer.flush().map(|()| vec![std::mem::take(writer.inner_mut()).into()]),
        }
    }
}

fn unwritable(error: ParquetError) -> Error {
    Error::usage(format!("the rows cannot be written as Parquet: {error}"))
}
