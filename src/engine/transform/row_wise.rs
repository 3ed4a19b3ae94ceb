//! A query of filters and projections over one table, which runs on each batch as it arrives.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as EngineResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::filter::batch_filter;
use redferry_columns::{Decoded, source_schema};
use redferry_core::{Column, Result};

use super::Input;
use super::columns::{Origin, staged};
use crate::engine::fault::from_engine;

pub(crate) struct RowWise {
    steps: Vec<Step>,
    schema: SchemaRef,
    /// For each result column, the input column that it passes on unchanged.
    passed: Vec<Option<usize>>,
}

enum Step {
    Filter(Arc<dyn PhysicalExpr>),
    Project(Vec<Arc<dyn PhysicalExpr>>, SchemaRef),
}

impl RowWise {
    /// `None` if a row of the result may depend on more than one row of the input.
    pub(super) fn new(
        mut plan: &LogicalPlan,
        state: &SessionState,
        input: &Input,
        columns: &[Column],
        origins: &[Option<Origin>],
    ) -> EngineResult<Option<Self>> {
        let mut steps = Vec::new();
        while !matches!(plan, LogicalPlan::TableScan(_)) {
            let (&[below], true) = (plan.inputs().as_slice(), has_no_subquery(plan)?) else { return Ok(None) };
            let physical = |expr: &Expr| state.create_physical_expr(expr.clone(), below.schema());
            match plan {
                LogicalPlan::Filter(filter) => steps.push(Step::Filter(physical(&filter.predicate)?)),
                LogicalPlan::Projection(projection) => {
                    let exprs = projection.expr.iter().map(physical).collect::<EngineResult<_>>()?;
                    steps.push(Step::Project(exprs, plan.schema().inner().clone()));
                }
                LogicalPlan::SubqueryAlias(_) => {}
                _ => return Ok(None),
            }
            plan = below;
        }
        steps.reverse();
        let read = &input.table.columns;
        let position = |origin: &Origin| read.iter().position(|column| column.name == origin.column.name);
        let passed = origins.iter().map(|origin| position(origin.as_ref()?)).collect();
        Ok(Some(Self { steps, schema: source_schema(columns), passed }))
    }

    pub(crate) fn apply(&self, decoded: Decoded) -> Result<Decoded> {
        let Decoded { batch, invalid_text, losses } = decoded;
        // Invalid text is rare, so where each such row lands is found by counting what the rows before it give.
        let (mut moved, mut counted, mut landed) = (Vec::new(), 0, 0);
        let mut places = invalid_text;
        places.sort_unstable();
        for in_row in places.chunk_by(|left, right| left.0 == right.0) {
            let row = in_row[0].0;
            landed += self.rows(batch.slice(counted, row - counted))?.num_rows();
            counted = row;
            let alone = self.rows(batch.slice(row, 1))?;
            let is_invalid = |&column: &usize| match self.passed[column] {
                Some(input) => in_row.contains(&(row, input)),
                None => (alone.column(column).as_string_opt::<i32>())
                    .is_some_and(|text| text.is_valid(0) && text.value(0).contains(char::REPLACEMENT_CHARACTER)),
            };
            let columns = 0..if alone.num_rows() == 0 { 0 } else { alone.num_columns() };
            moved.extend(columns.filter(is_invalid).map(|column| (landed, column)));
        }
        Ok(Decoded { batch: self.rows(batch)?, invalid_text: moved, losses })
    }

    fn rows(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let result = self.steps.iter().try_fold(batch, |batch, step| step.run(&batch)).map_err(from_engine)?;
        staged(result.columns(), &self.schema)
    }
}

fn has_no_subquery(plan: &LogicalPlan) -> EngineResult<bool> {
    let mut has_none = true;
    plan.apply_subqueries(|_| {
        has_none = false;
        Ok(TreeNodeRecursion::Stop)
    })?;
    Ok(has_none)
}

impl Step {
    fn run(&self, batch: &RecordBatch) -> EngineResult<RecordBatch> {
        match self {
            Self::Filter(predicate) => batch_filter(batch, predicate),
            Self::Project(exprs, schema) => {
                let rows = batch.num_rows();
                let columns = exprs.iter().map(|expr| expr.evaluate(batch)?.into_array(rows));
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<EngineResult<_>>()?, &options)?)
            }
        }
    }
}
