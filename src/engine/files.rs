//! A list of Parquet files as a table.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::project_schema;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::empty::EmptyExec;
use redferry_columns::loaded_schema;
use redferry_core::Mapping;

use super::Reads;
use super::plain_table::{PlainTable, Scan, Wanted};
use crate::location::FileSet;

/// The files are named one by one, never by a prefix or a pattern, and read as their loaded types.
#[derive(Debug)]
pub(super) struct FileTable {
    schema: SchemaRef,
    files: FileSet,
    /// Whether executors can read them too, as they can a table of the stage or the target.
    is_shared: bool,
}

impl FileTable {
    pub(super) fn new(mapping: &Mapping, files: FileSet) -> Self {
        Self { schema: loaded_schema(mapping), files, is_shared: true }
    }

    pub(super) fn with_schema(schema: SchemaRef, files: FileSet) -> Self {
        Self { schema, files, is_shared: false }
    }
}

#[async_trait]
impl PlainTable for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    async fn scan(&self, session: &dyn Session, Wanted { projection, limit }: Wanted<'_>) -> Scan {
        if self.files.files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema, projection)?)));
        }
        if let Some(cluster) = Reads::of(session.config_options()).cluster.as_ref().filter(|_| self.is_shared) {
            return cluster.scan_files(&self.files, project_schema(&self.schema, projection)?, limit);
        }
        let origin = ObjectStoreUrl::parse(&self.files.store.origin)?;
        session.runtime_env().register_object_store(origin.as_ref(), self.files.store.objects.clone());
        let files = FileGroup::new(self.files.files.iter().cloned().map(PartitionedFile::from).collect());
        let reader = Arc::new(self.files.store.clone());
        let source = ParquetSource::new(self.schema.clone()).with_parquet_file_reader_factory(reader);
        let scan = FileScanConfigBuilder::new(origin, Arc::new(source))
            .with_file_groups(files.split_files(session.config().target_partitions()))
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(scan.build()))
    }
}
