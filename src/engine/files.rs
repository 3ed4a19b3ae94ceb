//! A list of Parquet files as a table.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::prelude::Expr;
use redferry_columns::loaded_schema;
use redferry_core::Mapping;

use crate::location::FileSet;

/// The files are named one by one, never by a prefix or a pattern, and read as their loaded types.
#[derive(Debug)]
pub(super) struct FileTable {
    schema: SchemaRef,
    files: FileSet,
}

impl FileTable {
    pub(super) fn new(mapping: &Mapping, files: FileSet) -> Self {
        Self::with_schema(loaded_schema(mapping), files)
    }

    pub(super) fn with_schema(schema: SchemaRef, files: FileSet) -> Self {
        Self { schema, files }
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if self.files.files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(datafusion::common::project_schema(&self.schema, projection)?)));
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
