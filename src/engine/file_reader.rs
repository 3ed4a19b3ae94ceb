//! Reads Parquet from a store with that store's retries and errors. DataFusion's own reader turns a failed request for
//! a footer into text, which could not be told from a damaged file.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::location::Store;

/// Enough for most footers to come in one request.
const FOOTER_BYTES: usize = 64 << 10;

impl ParquetFileReaderFactory for Store {
    fn create_reader(
        &self,
        _: usize,
        file: PartitionedFile,
        _: Option<usize>,
        _: &ExecutionPlanMetricsSet,
    ) -> datafusion::error::Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(FileReader { store: self.clone(), file: file.object_meta }))
    }
}

pub(super) struct FileReader {
    pub(super) store: Store,
    pub(super) file: ObjectMeta,
}

fn to_parquet(error: redferry_core::Error) -> ParquetError {
    ParquetError::External(error.into())
}

impl AsyncFileReader for FileReader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        let (store, path) = (&self.store, &self.file.location);
        store.attempt(path, move || store.objects.get_range(path, range.clone())).map_err(to_parquet).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>>> {
        let (store, path) = (&self.store, &self.file.location);
        // A damaged footer may point anywhere, and the store would report that as a fault of its own.
        if ranges.iter().any(|range| range.is_empty() || range.end > self.file.size) {
            return futures::future::err(ParquetError::EOF("its footer points outside it".into())).boxed();
        }
        async move { store.attempt(path, || store.objects.get_ranges(path, &ranges)).await.map_err(to_parquet) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        let size = self.file.size;
        let reader = ParquetMetaDataReader::new().with_prefetch_hint(Some(FOOTER_BYTES));
        reader.load_and_finish(self, size).map_ok(Arc::new).boxed()
    }
}
