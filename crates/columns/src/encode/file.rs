//! Lays column chunks out as row groups, and ends the file with their footer.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowSchemaConverter;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData};
use parquet::schema::types::SchemaDescPtr;
use redferry_core::Compression;

use super::chunk::{Chunk, can_encode};
use super::page::Packer;

const MAGIC: Bytes = Bytes::from_static(b"PAR1");
/// After so many row groups, a column whose dictionary did not pay gets one again.
const GROUPS_BETWEEN_TRIES: usize = 16;
const CREATED_BY: &str = concat!("redferry version ", env!("CARGO_PKG_VERSION"));

pub(super) struct FileWriter {
    schema: SchemaRef,
    layout: SchemaDescPtr,
    packer: Packer,
    has_statistics: bool,
    /// Empty between row groups.
    chunks: Vec<Chunk>,
    /// For each column, whether its dictionary lasted through the last row group.
    had_dictionary: Vec<bool>,
    rows: usize,
    groups: Vec<RowGroupMetaData>,
    ready: Vec<Bytes>,
    offset: i64,
}

impl FileWriter {
    /// `None` if some column has a type that it cannot encode.
    pub(super) fn new(schema: &SchemaRef, compression: Compression, has_statistics: bool) -> Result<Option<Self>> {
        if !schema.fields().iter().all(|field| can_encode(field.data_type())) {
            return Ok(None);
        }
        Ok(Some(Self {
            schema: schema.clone(),
            layout: Arc::new(ArrowSchemaConverter::new().convert(schema)?),
            packer: Packer::new(compression),
            has_statistics,
            chunks: Vec::new(),
            had_dictionary: vec![true; schema.fields().len()],
            rows: 0,
            groups: Vec::new(),
            ready: vec![MAGIC],
            offset: MAGIC.len() as i64,
        }))
    }

    /// Returns the size of the open row group.
    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<usize> {
        let fields = self.schema.fields();
        if !batch.columns().iter().map(|values| values.data_type()).eq(fields.iter().map(|field| field.data_type())) {
            return Err(ParquetError::General("they have other types than the file".into()));
        }
        if self.chunks.is_empty() {
            let tries_all = self.groups.len().is_multiple_of(GROUPS_BETWEEN_TRIES);
            let columns = self.layout.columns().iter().zip(&self.had_dictionary);
            self.chunks.extend(columns.map(|(column, &had)| Chunk::new(column, self.has_statistics, had || tries_all)));
        }
        for (chunk, values) in self.chunks.iter_mut().zip(batch.columns()) {
            chunk.push(values, &mut self.packer)?;
        }
        self.rows += batch.num_rows();
        Ok(self.chunks.iter().map(Chunk::size).sum())
    }

    pub(super) fn end_row_group(&mut self) -> Result<Vec<Bytes>> {
        if self.rows > 0 {
            let (start, mut columns) = (self.offset, Vec::new());
            self.had_dictionary = self.chunks.iter().map(Chunk::has_dictionary).collect();
            for chunk in self.chunks.drain(..) {
                let column = chunk.finish(self.offset, &mut self.packer, &mut self.ready)?;
                self.offset += column.compressed_size();
                columns.push(column);
            }
            let group = RowGroupMetaData::builder(self.layout.clone())
                .set_num_rows(std::mem::take(&mut self.rows) as i64)
                .set_file_offset(start)
                .set_total_byte_size(columns.iter().map(|column| column.uncompressed_size()).sum())
                .set_column_metadata(columns);
            self.groups.push(group.build()?);
        }
        Ok(std::mem::take(&mut self.ready))
    }

    pub(super) fn finish(mut self) -> Result<Vec<Bytes>> {
        let (mut pieces, mut footer) = (self.end_row_group()?, Vec::new());
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let file = FileMetaData::new(1, rows, Some(CREATED_BY.into()), None, self.layout, None);
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, self.groups)).finish()?;
        pieces.push(footer.into());
        Ok(pieces)
    }
}
