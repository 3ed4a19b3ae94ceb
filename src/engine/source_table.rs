//! A table of the source as a `TableProvider`, whose partitions are parts of it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::TableType;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::TableProviderFilterPushDown;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::Expr;
use redferry_columns::source_schema;
use redferry_core::pushdown::{Clause, Condition, Item, Request};
use redferry_core::{Bounds, Column, Error, Result, Table, TargetType, target_columns};
use redferry_mssql::{Database, Read};

use super::fault::to_engine;
use super::pushdown::{self, Reads, ServerTable};
use super::scan::{AsTheyAre, Output, Producer};
use super::{Notify, server_scan};
use crate::source::{Slice, Source};

#[derive(Debug)]
pub(super) struct SourceTable {
    pub(super) source: Arc<dyn Source>,
    pub(super) table: Table,
    pub(super) connections: usize,
    pub(super) notify: Notify,
    /// Executors have no login for a source that is only attached.
    pub(super) is_attached: bool,
}

/// Columns under the names by which a query finds them: in lower case, and as in the target where that would clash.
pub(super) fn query_schema(columns: &[Column]) -> SchemaRef {
    let lowered: Vec<_> = columns.iter().map(|column| column.name.to_lowercase()).collect();
    let targets = target_columns(columns.iter().map(|column| column.name.as_str()));
    let is_unique = |name: &String| lowered.iter().filter(|other| *other == name).count() == 1;
    let names = lowered
        .iter()
        .zip(&targets)
        .map(|(name, target)| if name == target || is_unique(name) { name } else { target });
    let fields: Vec<_> = source_schema(columns)
        .fields()
        .iter()
        .zip(names)
        .map(|(field, name)| field.as_ref().clone().with_name(name))
        .collect();
    Arc::new(Schema::new(fields))
}

#[async_trait]
impl TableProvider for SourceTable {
    fn schema(&self) -> SchemaRef {
        query_schema(&self.table.columns)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> EngineResult<Vec<TableProviderFilterPushDown>> {
        Ok(pushdown::support(self, filters))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        pushdown::scan(self, session, projection, filters, limit).await
    }
}

impl SourceTable {
    fn server(&self) -> Option<&Database> {
        self.source.query_server(&self.table.name)
    }

    async fn parts(&self, width: usize, limit: Option<usize>) -> Result<Vec<Bounds>> {
        let name = &self.table.name;
        self.table.refusal.clone().map_or(Ok(()), Err)?;
        self.source.prepare(name).await?;
        self.source.check_all_rows_visible(name).await?;
        match limit {
            Some(_) => Ok(vec![Bounds::Whole]),
            None => self.source.split(name, width.min(self.connections)).await,
        }
    }
}

/// A source that is no server takes no clause and no summary, so its requests only choose columns.
#[async_trait]
impl ServerTable for SourceTable {
    fn target_type(&self, column: usize) -> TargetType {
        TargetType::of(self.table.columns[column].sql_type)
    }

    fn clause(&self, condition: &Condition) -> Option<Clause> {
        self.server().and_then(|_| Database::clause(&self.table.columns, condition))
    }

    fn can_summarize(&self, items: &[Item]) -> bool {
        self.server().is_some() && Database::can_summarize(&self.table.columns, items)
    }

    async fn read(
        &self,
        session: &dyn Session,
        mut request: Request,
        schema: SchemaRef,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let (name, limit) = (&self.table.name, request.limit);
        let fault = |error: Error| to_engine(error.within(name));
        let cluster = Reads::of(session.config_options()).cluster.as_ref();
        let cluster = cluster.filter(|_| !self.is_attached && self.source.can_be_read_elsewhere(name));
        let width = cluster.map_or(session.config().target_partitions(), |cluster| cluster.width);
        let parts = self.parts(width, limit).await.map_err(fault)?;
        if request.items.is_empty() && !self.table.columns.is_empty() {
            request.items.push(Item::Column(0));
        }
        let read = Arc::new(Read { table: name.clone(), columns: self.table.columns.clone(), request });
        let mut details = vec![("parts", parts.len().to_string())];
        let node = if let Some(server) = self.server() {
            details.push(("sql", server.explain_part(&read, &Bounds::Whole).map_err(fault)?));
            "SqlServerScan"
        } else {
            details.insert(0, ("table", name.to_string()));
            "SourceScan"
        };
        if let Some(cluster) = cluster {
            let shown = format!("{node}: {}", server_scan::listed(&details, ", "));
            return cluster.scan_source(self.source.as_ref(), &read, parts, (shown, schema)).await.map_err(fault);
        }
        let part = |bounds| {
            Arc::new(Part { source: self.source.clone(), read: read.clone(), bounds, notify: self.notify.clone() })
                as Arc<dyn Producer>
        };
        server_scan::plan(node, details, schema, parts.into_iter().map(part).collect(), limit)
    }
}

#[derive(Debug)]
pub(super) struct Part {
    pub(super) source: Arc<dyn Source>,
    pub(super) read: Arc<Read>,
    pub(super) bounds: Bounds,
    pub(super) notify: Notify,
}

#[async_trait]
impl Producer for Part {
    async fn produce(&self, output: Output) -> Result<()> {
        let (Read { table, columns, request }, mut sink) = (&*self.read, AsTheyAre::new(output, self.notify.clone()));
        let ended = if let Some(server) = self.source.query_server(table) {
            server.read_part(&self.read, &self.bounds, &mut sink).await
        } else {
            let columns = request.columns().map(|at| columns[at].clone()).collect();
            let slice = Slice { table: table.clone(), columns, bounds: self.bounds.clone() };
            self.source.read(&slice, request.limit, &mut sink).await
        };
        ended.map_err(|error| error.within(table))
    }
}
