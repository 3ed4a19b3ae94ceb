//! Keeps queries within a limit on memory, by spilling to the folder for temporary files.

use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::common::tree_node::TreeNodeRecursion::{Continue, Stop};
use datafusion::error::{DataFusionError, Result as EngineResult};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::session_state::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt, stream};
use redferry_core::Result;

use super::pool::Allowances;
use crate::engine::copy;
use crate::engine::fault::from_engine;

const MEGABYTE: u64 = 1_000_000;

/// From now on the context's sorts, aggregates and merge joins spill rather than pass the limit.
pub(crate) fn limit_memory(context: &SessionContext, megabytes: u64) -> Result<()> {
    let pool = Allowances::new(usize::try_from(megabytes.saturating_mul(MEGABYTE)).unwrap_or(usize::MAX));
    let runtime = RuntimeEnvBuilder::from_runtime_env(&context.runtime_env()).with_memory_pool(Arc::new(pool));
    let runtime = runtime.with_max_temp_directory_size(u64::MAX).build_arc().map_err(from_engine)?;
    let mut state = SessionStateBuilder::new_from_existing(context.state()).with_runtime_env(runtime).build();
    // A repartition that spills into two files at once can wait for ever on the first. A file for each batch cannot.
    state.config_mut().options_mut().set("datafusion.execution.max_spill_file_size_bytes", "1").map_err(from_engine)?;
    *context.state_ref().write() = state;
    Ok(())
}

pub(crate) fn is_exhausted(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::ResourcesExhausted(_))
}

/// Tables fail with errors of their store, so this is most likely about a spill file.
pub(super) fn is_of_a_file(error: &DataFusionError) -> bool {
    match error.find_root() {
        DataFusionError::ArrowError(cause, _) => matches!(**cause, ArrowError::IoError(..)),
        root => matches!(root, DataFusionError::IoError(_)),
    }
}

/// Whether the plan has a join, and a failed attempt at it leaves nothing behind.
pub(super) fn may_start_again(plan: &LogicalPlan) -> bool {
    let leaves_nothing = match plan {
        LogicalPlan::Copy(copy) => copy::is_one_parquet_file(copy),
        LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) => false,
        _ => true,
    };
    // The optimizer makes joins of subqueries.
    let is_join = |node: &LogicalPlan| matches!(node, LogicalPlan::Join(_) | LogicalPlan::Subquery(_));
    let search = plan.apply_with_subqueries(|node| Ok(if is_join(node) { Stop } else { Continue }));
    leaves_nothing && search.is_ok_and(|ended| ended == Stop)
}

/// A hash join is the faster kind but cannot spill, and the size of its sides is seldom known beforehand. So a query
/// that runs out of memory before its first row is started `again`, with the joins that sort.
pub(super) fn or_with_merge_joins<F>(
    mut rows: SendableRecordBatchStream,
    mut state: SessionState,
    again: impl FnOnce(SessionState) -> F + Send + 'static,
) -> SendableRecordBatchStream
where
    F: Future<Output = EngineResult<SendableRecordBatchStream>> + Send,
{
    let schema = rows.schema();
    let started = async move {
        match rows.next().await {
            Some(Err(error)) if is_exhausted(&error) => drop(rows),
            first => return Ok(stream::iter(first).chain(rows).boxed()),
        }
        // The tasks of the first attempt give their memory back as they end.
        let pool = state.runtime_env().memory_pool.clone();
        for _ in (0..200).take_while(|_| pool.reserved() > 0) {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        let options = state.config_mut().options_mut();
        options.optimizer.prefer_hash_join = false;
        // With one partition, DataFusion plans only hash joins.
        options.execution.target_partitions = options.execution.target_partitions.max(2);
        again(state).await.map(StreamExt::boxed)
    };
    Box::pin(RecordBatchStreamAdapter::new(schema, stream::once(started).try_flatten()))
}
