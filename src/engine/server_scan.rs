//! A scan that shows in EXPLAIN what it sends, and in EXPLAIN ANALYZE how many rows came back.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use futures::TryStreamExt;

use super::scan::{self, Producer};

/// `name` says where the rows come from, and `details` are what EXPLAIN prints after it.
pub(super) fn plan(
    name: &'static str,
    details: Vec<(&'static str, String)>,
    schema: SchemaRef,
    producers: Vec<Arc<dyn Producer>>,
    limit: Option<usize>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let rows = scan::plan(schema, producers, None, limit)?;
    Ok(Arc::new(ServerScan { name, details, rows, metrics: ExecutionPlanMetricsSet::new() }))
}

pub(super) fn listed(details: &[(&str, String)], separator: &str) -> String {
    Vec::from_iter(details.iter().map(|(key, value)| format!("{key}={value}"))).join(separator)
}

#[derive(Debug)]
struct ServerScan {
    name: &'static str,
    details: Vec<(&'static str, String)>,
    rows: Arc<dyn ExecutionPlan>,
    metrics: ExecutionPlanMetricsSet,
}

impl DisplayAs for ServerScan {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => f.write_str(&listed(&self.details, "\n")),
            _ => write!(f, "{}: {}", self.name, listed(&self.details, ", ")),
        }
    }
}

impl ExecutionPlan for ServerScan {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.rows.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let batches =
            self.rows.execute(partition, context)?.inspect_ok(move |batch| metrics.record_output(batch.num_rows()));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
