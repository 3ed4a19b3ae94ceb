//! An errand as the leaf of a plan.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{exec_err, internal_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use redferry_core::Error;
use tokio_util::sync::CancellationToken;

use crate::Performer;

/// Ballista hands on only the text of an error, in several layers of quotes.
const ERROR_MARK: &str = "redferry-error=";

#[derive(Debug)]
pub struct ErrandExec {
    pub errand: Vec<u8>,
    /// Only in an executor.
    pub performer: Option<Arc<dyn Performer>>,
    /// Ends the rows with an error.
    pub cancelled: CancellationToken,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ErrandExec {
    /// Metrics are all that comes back beside the rows, so a notice travels as the name of a counter, after this.
    pub const NOTICE_MARK: &str = "notice: ";

    pub fn new(errand: Vec<u8>, schema: SchemaRef) -> Self {
        let (columns, one) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(1));
        let properties = Arc::new(PlanProperties::new(columns, one, EmissionType::Incremental, Boundedness::Bounded));
        Self {
            errand,
            performer: None,
            cancelled: CancellationToken::new(),
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

fn as_text(error: DataFusionError) -> DataFusionError {
    let DataFusionError::External(cause) = &error else { return error };
    let json = cause.downcast_ref::<Error>().and_then(|own| serde_json::to_string(own).ok());
    let marked = |json: String| format!("{ERROR_MARK}{}", utf8_percent_encode(&json, NON_ALPHANUMERIC));
    json.map(marked).map_or(error, DataFusionError::Execution)
}

/// The error of an errand, within Ballista's message about its job.
pub fn carried_error(message: &str) -> Option<Error> {
    let mut parts = message.split_once(ERROR_MARK)?.1.split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '%');
    serde_json::from_slice(&Vec::from_iter(percent_decode_str(parts.next()?))).ok()
}

impl DisplayAs for ErrandExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ErrandExec {
    fn name(&self) -> &str {
        "Errand"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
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

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let Some(performer) = self.performer.clone() else { return internal_err!("only an executor does errands") };
        let metrics = self.metrics.clone();
        let notify =
            move |line: &str| MetricBuilder::new(&metrics).counter(format!("{}{line}", Self::NOTICE_MARK), 0).add(1);
        let rows = performer.perform(&self.errand, self.schema(), Arc::new(notify));
        let next = |(mut rows, cancelled): (SendableRecordBatchStream, CancellationToken)| async move {
            let Some(batch) = cancelled.run_until_cancelled(rows.next()).await else { return exec_err!("cancelled") };
            Ok(batch.transpose()?.map(|batch| (batch, (rows, cancelled))))
        };
        let rows = stream::try_unfold((rows, self.cancelled.clone()), next);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.map_err(as_text))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
