//! A scan whose partitions run on the cluster, and the rule that sends more of a query with them.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::execution_plan::SchedulingType;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
    replace_children_if_necessary,
};
use futures::{TryFutureExt, TryStreamExt, stream};

use crate::{ErrandExec, Link};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub struct RemoteExec {
    link: Link,
    /// What each partition runs. They differ only in their errands.
    fragments: Vec<Plan>,
    /// What EXPLAIN shows, from the scan upwards.
    steps: String,
    properties: Arc<PlanProperties>,
}

impl RemoteExec {
    pub fn new(link: Link, shown: String, schema: SchemaRef, errands: Vec<Vec<u8>>) -> Self {
        let leaf = |errand| Arc::new(ErrandExec::new(errand, schema.clone())) as Plan;
        let (like, fragments) = (leaf(Vec::new()), errands.into_iter().map(leaf).collect());
        Self::like(&like, link, fragments, shown)
    }

    fn like(plan: &Plan, link: Link, fragments: Vec<Plan>, steps: String) -> Self {
        let properties = PlanProperties::clone(plan.properties())
            .with_partitioning(Partitioning::UnknownPartitioning(fragments.len()))
            .with_scheduling_type(SchedulingType::Cooperative);
        Self { link, fragments, steps, properties: Arc::new(properties) }
    }

    /// This scan with `operator` at the end of each fragment, if executors would run that just as this process does.
    fn ending_in(&self, operator: &Plan) -> Result<Option<Plan>> {
        let extend = |fragment: &Plan| replace_children_if_necessary(operator.clone(), vec![fragment.clone()]);
        let fragments = self.fragments.iter().map(extend).collect::<Result<Vec<_>>>()?;
        let steps = format!("{}, then {}", self.steps, operator.name());
        let can_carry = fragments.first().is_some_and(|fragment| self.link.can_carry(fragment));
        Ok(can_carry.then(|| Arc::new(Self::like(operator, self.link.clone(), fragments, steps)) as Plan))
    }
}

impl DisplayAs for RemoteExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: jobs={}, {}", self.name(), self.fragments.len(), self.steps)
    }
}

impl ExecutionPlan for RemoteExec {
    fn name(&self) -> &str {
        "OnCluster"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (link, fragment) = (self.link.clone(), self.fragments[partition].clone());
        let job = async move { link.run(fragment, &context).await };
        let rows = stream::once(job.map_err(|error| DataFusionError::External(error.into()))).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}

/// Moves filters, projections and the first half of aggregates into the scans below them. It must be the last rule.
#[derive(Debug)]
pub struct MoveToExecutors;

impl PhysicalOptimizerRule for MoveToExecutors {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|plan| Ok(moved(&plan)?.map_or(Transformed::no(plan), Transformed::yes))).data()
    }

    fn name(&self) -> &str {
        "move_to_executors"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn moved(operator: &Plan) -> Result<Option<Plan>> {
    let needs_no_other_rows = operator.is::<FilterExec>()
        || operator.is::<ProjectionExec>()
        || operator.downcast_ref::<AggregateExec>().is_some_and(|it| *it.mode() == AggregateMode::Partial);
    let (true, &[input]) = (needs_no_other_rows, operator.children().as_slice()) else { return Ok(None) };
    if let Some(remote) = input.downcast_ref::<RemoteExec>() {
        return remote.ending_in(operator);
    }
    // Rows that are only dealt out to this machine's cores can pass the operator first.
    let deals = |it: &&RepartitionExec| matches!(it.partitioning(), Partitioning::RoundRobinBatch(_));
    let Some(dealing) = input.downcast_ref::<RepartitionExec>().filter(deals) else { return Ok(None) };
    let Some(remote) = dealing.input().downcast_ref::<RemoteExec>() else { return Ok(None) };
    remote.ending_in(operator)?.map(|remote| replace_children_if_necessary(input.clone(), vec![remote])).transpose()
}
