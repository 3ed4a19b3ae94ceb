//! Runs a user's SQL over the catalogs.

mod completion;
mod memory;
mod mistakes;
mod pool;
mod set_operations;
mod show;
mod text;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use completion::Draft;
use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::{MemTable, MemorySchemaProvider, TableProvider};
use datafusion::common::{Column, TableReference};
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{Expr, SessionConfig, SessionContext};
pub(crate) use memory::{is_exhausted, limit_memory};
use redferry_cluster::MoveToExecutors;
use redferry_core::{Compression, Error, ErrorKind, Mapping, Result};
pub(crate) use text::Query;

use super::catalogs::{Catalog, default_catalog};
use super::fault::{from_engine, to_engine};
use super::planned::Planned;
use super::source_query::{self, DescribedOnCall, DescribedQueries, SourceQuery};
use super::table_function::TableFunction;
use super::{Notify, attach, context, copy, register_functions};
use crate::location::Aws;
use crate::source::{Address, Pool, Source};
use crate::stage::Stage;
use crate::target::Target;

/// It lives as long as its session, so that a view or a setting of one statement holds for the next.
pub(crate) struct QueryEngine {
    context: SessionContext,
    notify: Notify,
    memory_mb: Option<u64>,
}

impl QueryEngine {
    pub(crate) fn new(notify: Notify) -> Result<Self> {
        let state = context(SessionConfig::new().with_information_schema(true))?.into_state_builder();
        let context = state.with_physical_optimizer_rule(Arc::new(MoveToExecutors)).build().into();
        Ok(Self { context, notify, memory_mb: None })
    }

    /// Works on a context of the library's caller, whose settings it leaves as they are.
    pub(crate) fn on(context: &SessionContext, notify: Notify) -> Self {
        register_functions(context);
        Self { context: context.clone(), notify, memory_mb: None }
    }

    /// Gives this engine what was attached to the other.
    pub(crate) fn attach_all_of(&self, other: &Self) -> Result<()> {
        attach::share(&other.context, &self.context)
    }

    /// Offers `source_query` to statements that do not pass through [`Self::describe_source_queries`].
    pub(crate) fn attach_server(&self, address: &Address) {
        self.context.register_udtf(source_query::NAME, Arc::new(DescribedOnCall::new(address, &self.notify)));
    }

    pub(crate) async fn completions(&self, draft: &Draft) -> Vec<String> {
        draft.completions(&self.context).await
    }

    pub(crate) fn keep_within(&mut self, memory_mb: Option<u64>) -> Result<()> {
        if std::mem::replace(&mut self.memory_mb, memory_mb) == memory_mb {
            return Ok(());
        }
        limit_memory(&self.context, memory_mb.unwrap_or(u64::MAX))
    }

    pub(crate) async fn attach(&self, location: &str, name: &str, aws: &Aws, connections: usize) -> Result<()> {
        attach(&self.context, location, name, aws, connections, &self.notify).await
    }

    pub(crate) fn forget_source(&self) {
        self.context.register_catalog("source", Arc::new(Catalog::default()));
    }

    pub(crate) fn attach_source(&self, source: &Arc<dyn Source>, connections: usize) {
        self.context.register_catalog("source", Arc::new(Catalog::of_source(source, connections, &self.notify, false)));
    }

    pub(crate) async fn attach_stage(&self, stage: &Stage) -> Result<()> {
        self.context.register_catalog("stage", Arc::new(Catalog::of_stage(stage).await?));
        Ok(())
    }

    /// `stage` is opened only for a target that needs it.
    pub(crate) async fn attach_target(
        &self,
        target: &Target,
        stage: impl Future<Output = Result<Stage>>,
    ) -> Result<()> {
        self.context.register_catalog("target", Arc::new(Catalog::of_target(target, stage, &self.notify).await?));
        Ok(())
    }

    /// Gives this engine the other's own tables and views too.
    pub(crate) async fn copy_tables_of(&self, other: &Self) -> Result<()> {
        let Some(tables) = default_catalog(&other.context).and_then(|catalog| catalog.schema("public")) else {
            return Ok(());
        };
        for name in tables.table_names() {
            let (table, name) = (tables.table(&name).await.map_err(from_engine)?, TableReference::bare(name));
            if let Some(table) = table.filter(|_| !self.context.table_exist(name.clone()).unwrap_or(false)) {
                self.context.register_table(name, table).map_err(from_engine)?;
            }
        }
        Ok(())
    }

    /// Adds empty tables to a catalog that has just been attached.
    pub(crate) fn expect_in(&self, catalog: &str, tables: &[Arc<Mapping>]) {
        if let Some(present) = self.context.catalog(catalog).filter(|_| !tables.is_empty()) {
            self.context.register_catalog(catalog, Arc::new(Planned::over(present, tables)));
        }
    }

    /// Has a CREATE, DROP or SET take effect, and reads no row for it.
    pub(crate) async fn declare(&self, query: &Query) -> Result<()> {
        let mut plan = self.plan(query).await?;
        if let LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) = &mut plan {
            let no_rows = LogicalPlanBuilder::new(table.input.as_ref().clone()).limit(0, Some(0));
            table.input = Arc::new(no_rows.and_then(LogicalPlanBuilder::build).map_err(from_engine)?);
        }
        self.context.execute_logical_plan(plan).await.map(drop).map_err(from_engine)
    }

    pub(crate) fn read_as(&self, reads: super::Reads) {
        reads.install(&self.context);
    }

    /// Makes `rows` the table `redferry.<name>`.
    pub(crate) fn attach_rows(&self, name: &str, rows: RecordBatch) -> Result<()> {
        self.attach_own(name, Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]]).map_err(from_engine)?))
    }

    pub(crate) async fn attach_remap_logs(&self, target: &Target) -> Result<()> {
        super::remap::remap_logs(target).await?.into_iter().try_for_each(|(name, table)| self.attach_own(&name, table))
    }

    fn attach_own(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<()> {
        let attach = || {
            if let Some(catalog) = default_catalog(&self.context).filter(|catalog| catalog.schema("redferry").is_none())
            {
                catalog.register_schema("redferry", Arc::new(MemorySchemaProvider::new()))?;
            }
            let name = TableReference::partial("redferry", name);
            self.context.deregister_table(name.clone())?;
            self.context.register_table(name, table)
        };
        attach().map(drop).map_err(from_engine)
    }

    pub(crate) fn attach_functions(&self, functions: impl IntoIterator<Item = TableFunction>) {
        functions.into_iter().for_each(|function| self.context.register_udtf(function.name, Arc::new(function)));
    }

    /// Asks the server for the columns of the query's `source_query` calls.
    pub(crate) async fn describe_source_queries(&self, query: &mut Query, pool: &Arc<Pool>) -> Result<()> {
        let mut described = DescribedQueries::default();
        for text in query.source_queries() {
            let columns = pool.describe(text).await?;
            described.0.insert(
                text.into(),
                SourceQuery { pool: pool.clone(), text: text.into(), columns, notify: self.notify.clone() },
            );
        }
        for column in described.0.values().flat_map(|query| &query.columns) {
            query.spellings.entry(column.name.to_lowercase()).or_insert_with(|| column.name.clone());
        }
        self.context.register_udtf(source_query::NAME, Arc::new(described));
        Ok(())
    }

    pub(crate) async fn plan(&self, query: &Query) -> Result<LogicalPlan> {
        let plan = self.context.state().statement_to_plan(query.parse()?).await;
        let plan = plan.map_err(|error| mistakes::explained(error, &self.context, query))?;
        set_operations::count_duplicates(plan).map_err(from_engine)
    }

    /// Starts the query. With `explain` it returns the plan instead, and changes nothing.
    pub(crate) async fn run(
        &self,
        query: &Query,
        compression: Compression,
        explain: bool,
    ) -> Result<SendableRecordBatchStream> {
        let plan = match self.plan(query).await? {
            plan @ LogicalPlan::Explain(_) => Ok(plan),
            plan if explain => LogicalPlanBuilder::new(plan).explain(false, false).and_then(LogicalPlanBuilder::build),
            LogicalPlan::Copy(mut copy) if copy::is_one_parquet_file(&copy) => {
                let input = respelled(copy.input.as_ref().clone(), &query.spellings);
                copy.input = Arc::new(input.and_then(copy::with_loadable_types).map_err(from_engine)?);
                Ok(LogicalPlan::Copy(copy))
            }
            plan => respelled(plan, &query.spellings),
        };
        let plan = plan.map_err(from_engine)?;
        let rows = start(self.context.clone(), plan.clone(), compression).await.map_err(Self::fault)?;
        if !memory::may_start_again(&plan) {
            return Ok(rows);
        }
        let notify = self.notify.clone();
        Ok(memory::or_with_merge_joins(rows, self.context.state(), move |state| {
            notify.send("a join does not fit in memory, so the query starts again with one that spills to disk");
            start(SessionContext::new_with_state(state), plan, compression)
        }))
    }

    /// Turns an error from the stream of [`Self::run`] back into redferry's.
    pub(crate) fn fault(error: DataFusionError) -> Error {
        if memory::is_exhausted(&error) {
            return Error::usage("the query needs more memory than --max-memory allows").with_hint(
                "Raise it, or ask for less; for a large join, first SET datafusion.optimizer.prefer_hash_join = false",
            );
        }
        let is_io = memory::is_of_a_file(&error);
        match from_engine(error) {
            error if is_io && error.kind() == ErrorKind::Usage => {
                error.with_hint("A large query spills to the folder that TMPDIR names, which must have room")
            }
            error => error,
        }
    }
}

async fn start(
    context: SessionContext,
    plan: LogicalPlan,
    compression: Compression,
) -> Result<SendableRecordBatchStream, DataFusionError> {
    match plan {
        LogicalPlan::Copy(copy) if copy::is_one_parquet_file(&copy) => {
            let state = context.state();
            let input = state.create_physical_plan(&copy.input).await?;
            execute_stream(copy::plan(&copy, input, compression).await.map_err(to_engine)?, state.task_ctx())
        }
        plan => context.execute_logical_plan(plan).await?.execute_stream().await,
    }
}

/// Gives result columns the spelling that an alias or the server gave them.
fn respelled(plan: LogicalPlan, spellings: &HashMap<String, String>) -> Result<LogicalPlan, DataFusionError> {
    let spelling = |column: &Column| spellings.get(&column.name).filter(|&spelling| *spelling != column.name);
    let columns = plan.schema().columns();
    if !columns.iter().any(|column| spelling(column).is_some()) {
        return Ok(plan);
    }
    let respell = |column: Column| match spelling(&column) {
        Some(spelling) => Expr::Column(column.clone()).alias_qualified(column.relation, spelling),
        None => Expr::Column(column),
    };
    LogicalPlanBuilder::new(plan).project(columns.into_iter().map(respell))?.build()
}
