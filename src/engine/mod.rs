//! The dataflow: everything that moves or hashes rows is a DataFusion plan built here.

pub(crate) mod archive;
mod attach;
mod catalogs;
mod checksum;
mod cluster;
mod copy;
mod fault;
mod file_reader;
mod files;
mod foreign;
mod load;
mod local_view;
mod nodes;
mod plain_table;
mod planned;
mod pushdown;
mod query;
pub(crate) mod reconcile;
mod remap;
mod scan;
mod server_scan;
mod shadow;
mod shard;
mod source_query;
mod source_table;
pub(crate) mod table_function;
mod target_table;
mod transform;

use std::fmt;
use std::sync::Arc;

pub(crate) use attach::{attach, shown_location, stored_location};
pub(crate) use checksum::checksum_files;
pub(crate) use cluster::{Cluster, Executor};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::ScalarUDF;
use datafusion::prelude::{SessionConfig, SessionContext};
pub(crate) use load::files_at_once;
pub(crate) use local_view::check_view;
pub(crate) use nodes::node;
pub(crate) use pushdown::{Reads, Unloading};
pub(crate) use query::{Draft, Query, QueryEngine};
use redferry_core::{HashEncoding, Result};
pub(crate) use remap::{Allowance, PartPlan, Rows, Snapshot, SplitLookup};
pub(crate) use shadow::{Holdings, Shadow, check_equal, difference, whole_sum};
pub(crate) use shard::{ShardPlan, Spent, Worker};
pub(crate) use transform::{Input, Part, Results, RowWise, Transform, is_volatile};

/// Each side of a join holds its own connections, so a limit over a whole query could leave it waiting for itself.
/// `--connections` limits each scan instead.
pub(crate) const CONNECTIONS_OF_A_QUERY: usize = 4096;

/// Takes a line for the user that is not part of a result.
#[derive(Clone)]
pub(crate) struct Notify(pub(crate) Arc<dyn Fn(&str) + Send + Sync>);

impl Notify {
    fn send(&self, line: impl fmt::Display) {
        self.0(&line.to_string());
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Notify")
    }
}

/// For the plans of a migration. Shards already run side by side, so each plan keeps to one partition.
pub(crate) fn shard_context() -> Result<SessionContext> {
    context(SessionConfig::new().with_target_partitions(1))
}

fn context(config: SessionConfig) -> Result<SessionContext> {
    // A cached footer would hide a file that was changed in place, and the cache would grow with the data.
    let runtime = RuntimeEnvBuilder::new().with_metadata_cache_limit(0).build_arc().map_err(fault::from_engine)?;
    let context = SessionContext::new_with_config_rt(config, runtime);
    register_functions(&context);
    Ok(context)
}

pub(crate) fn functions() -> Vec<ScalarUDF> {
    [HashEncoding::Utf8, HashEncoding::Utf16].map(redferry_udfs::row_hash).into()
}

fn register_functions(context: &SessionContext) {
    functions().into_iter().for_each(|function| context.register_udf(function));
}
