//! A server's partial aggregates of one table, as a table of their own.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::prelude::Expr;
use redferry_core::pushdown::Request;

use super::ServerTable;

#[derive(Debug)]
pub(super) struct Summary {
    pub(super) table: Arc<dyn ServerTable>,
    pub(super) request: Request,
    /// A field for each item of the request.
    pub(super) schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Summary {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// The request stays whole, because its columns are also what it groups by.
    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let groups = self.table.read(session, self.request.clone(), self.schema()).await?;
        let Some(projection) = projection else { return Ok(groups) };
        let column = |&at: &usize| {
            let name = self.schema.field(at).name();
            ProjectionExpr::new(Arc::new(Column::new(name, at)), name)
        };
        Ok(Arc::new(ProjectionExec::try_new(projection.iter().map(column), groups)?))
    }
}
