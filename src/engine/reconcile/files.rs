//! Parquet files as a side. Each is read in its own types, and its columns are found by name.

use std::error::Error as StdError;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::new_null_array;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use futures::{FutureExt, TryStreamExt};
use object_store::ObjectMeta;
use redferry_core::{Error, Mapping, Result};

use super::rows::{Choice, Rows};
use super::side::{Home, Part, RowSink, Side};
use crate::engine::file_reader::FileReader;
use crate::location::{FileSet, Store, causes};
use crate::source::cores;

const BATCH_BYTES: i64 = 2 << 20;
const BATCH_ROWS: i64 = 8192;

struct File {
    store: Store,
    meta: ObjectMeta,
}

struct FilePart {
    file: File,
    mapping: Arc<Mapping>,
    names: Arc<[String]>,
    is_foreign: bool,
}

impl Side {
    /// `names` has the files' name for each of the mapping's columns. `is_foreign` means that another tool wrote them.
    pub(crate) fn of_files(mapping: &Arc<Mapping>, files: FileSet, names: Vec<String>, is_foreign: bool) -> Self {
        let names: Arc<[String]> = names.into();
        let part = |meta| {
            let file = File { store: files.store.clone(), meta };
            Arc::new(FilePart { file, mapping: mapping.clone(), names: names.clone(), is_foreign }) as Arc<dyn Part>
        };
        let parts = files.files.into_iter().map(part).collect();
        Self { mapping: mapping.clone(), parts, width: cores(), home: Home::Files }
    }
}

/// The columns of the first file, if there is one.
pub(crate) async fn file_columns(files: &FileSet) -> Result<Option<SchemaRef>> {
    let Some(meta) = files.files.first().cloned() else { return Ok(None) };
    Ok(Some(File { store: files.store.clone(), meta }.open().await?.schema().clone()))
}

impl File {
    async fn open(&self) -> Result<ParquetRecordBatchStreamBuilder<FileReader>> {
        // The writer's own Arrow types, such as dictionaries, say nothing about the values.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let reader = FileReader { store: self.store.clone(), file: self.meta.clone() };
        ParquetRecordBatchStreamBuilder::new_with_options(reader, options).await.map_err(|error| self.fault(&error))
    }

    fn fault(&self, error: &(dyn StdError + 'static)) -> Error {
        let of_store = causes(error).find_map(|cause| cause.downcast_ref::<Error>());
        of_store.cloned().unwrap_or_else(|| self.damaged(error))
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::damaged(format!("{} cannot be read: {cause}", self.store.shown(&self.meta.location)))
    }
}

#[async_trait]
impl Part for FilePart {
    async fn read(&self, choice: &Choice, sink: &mut dyn RowSink) -> Result<()> {
        let builder = self.file.open().await?;
        let schema = builder.schema().clone();
        let position = |name: &String| {
            let in_any_case =
                || schema.fields().iter().position(|own| own.name().to_lowercase() == name.to_lowercase());
            schema.index_of(name).ok().or_else(in_any_case)
        };
        let positions: Vec<_> = self.names.iter().map(position).collect();
        let mask = ProjectionMask::roots(builder.parquet_schema(), positions.iter().flatten().copied());
        let groups = builder.metadata().row_groups().iter();
        let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(0);
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as usize;
        let batches = builder.with_projection(mask).with_batch_size(batch_rows).build();
        let mut batches = batches.map_err(|error| self.file.fault(&error))?;
        loop {
            // The Parquet reader panics on some damaged pages.
            let next = AssertUnwindSafe(batches.try_next()).catch_unwind().await;
            let next = next.map_err(|_| self.file.damaged("a page is damaged"))?;
            let Some(batch) = next.map_err(|error| self.file.fault(&error))? else { return Ok(()) };
            let column = |position: &Option<usize>| {
                let held = position.and_then(|position| batch.column_by_name(schema.field(position).name()));
                held.cloned().unwrap_or_else(|| new_null_array(&DataType::Utf8, batch.num_rows()))
            };
            let held: Vec<_> = positions.iter().map(column).collect();
            sink.push(Rows::new(&self.mapping, &held, self.is_foreign)?.chosen(choice)?).await?;
        }
    }

    async fn count(&self) -> Result<Option<u64>> {
        Ok(Some(self.file.open().await?.metadata().file_metadata().num_rows().max(0) as u64))
    }
}
