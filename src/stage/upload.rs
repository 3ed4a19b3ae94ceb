//! Encodes batches as Parquet files on their way into a store.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;

use object_store::path::Path;
use redferry_columns::ParquetEncoder;
use redferry_core::{Compression, Result, StagedFile};

use super::StagedTable;
use super::object::ObjectUpload;
use crate::location::Store;

pub(super) const QUARANTINE: &str = "quarantine";
/// COPY works best with files of up to 1 GB. Only a table that cannot be cut has larger shards.
const LARGEST_FILE_BYTES: u64 = 1_000_000_000;

/// One Parquet file on its way into a store.
pub(crate) struct ParquetUpload {
    encoder: ParquetEncoder,
    object: ObjectUpload,
}

impl ParquetUpload {
    pub(crate) fn new(store: &Store, path: Path, schema: SchemaRef, compression: Compression) -> Self {
        Self { encoder: ParquetEncoder::new(schema, compression), object: ObjectUpload::new(store, path) }
    }

    pub(crate) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.object.put_all(self.encoder.write(batch)?).await
    }

    /// Makes the file appear, and returns its size.
    pub(crate) async fn finish(self) -> Result<u64> {
        let Self { encoder, mut object } = self;
        object.put_all(encoder.finish()?).await?;
        object.finish().await
    }
}

/// The files of one shard. Their names depend on the shard alone, so a second attempt replaces the first.
pub(crate) struct ShardFiles {
    table: StagedTable,
    stem: String,
    schema: SchemaRef,
    compression: Compression,
    open: Option<ParquetUpload>,
    finished: Vec<StagedFile>,
}

impl ShardFiles {
    pub(crate) fn rows(
        table: &StagedTable,
        generation: &str,
        shard: usize,
        schema: SchemaRef,
        compression: Compression,
    ) -> Self {
        let stem = format!("{generation}/{shard:05}");
        Self { table: table.clone(), stem, schema, compression, open: None, finished: Vec::new() }
    }

    pub(crate) fn quarantine(
        table: &StagedTable,
        generation: &str,
        shard: usize,
        schema: SchemaRef,
        compression: Compression,
    ) -> Self {
        Self::rows(table, &format!("{generation}/{QUARANTINE}"), shard, schema, compression)
    }

    fn next_path(&self) -> String {
        format!("{}-{}.parquet", self.stem, self.finished.len())
    }

    pub(crate) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut upload = self.open.take().unwrap_or_else(|| {
            ParquetUpload::new(
                &self.table.store,
                self.table.path(&self.next_path()),
                self.schema.clone(),
                self.compression,
            )
        });
        upload.write(batch).await?;
        if upload.object.bytes >= LARGEST_FILE_BYTES {
            return self.close(upload).await;
        }
        self.open = Some(upload);
        Ok(())
    }

    async fn close(&mut self, upload: ParquetUpload) -> Result<()> {
        let bytes = upload.finish().await?;
        self.finished.push(StagedFile { path: self.next_path(), bytes });
        Ok(())
    }

    /// There is no file unless [`Self::write`] was called.
    pub(crate) async fn finish(mut self) -> Result<Vec<StagedFile>> {
        if let Some(upload) = self.open.take() {
            self.close(upload).await?;
        }
        Ok(self.finished)
    }
}
