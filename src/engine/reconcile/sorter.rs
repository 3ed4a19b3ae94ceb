//! Sorts rows by a column of bytes within a limit on memory, and spills the rest to the folder for temporary files.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use redferry_core::{Error, HashEncoding, Mapping, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::rows::{Choice, Rows};
use super::side::{Home, Part, RowSink, Side};
use crate::engine::fault::from_engine;
use crate::engine::scan::{self, Output, Producer};

const MOST_MEGABYTES: u64 = 256;
const LEAST_MEGABYTES: u64 = 16;
/// A merge holds a few batches of each run, so a batch may take only this part of the memory.
const BATCHES_IN_MEMORY: usize = 64;

/// Its sorts take turns, so that together they keep to the limit.
pub(crate) struct Sorter {
    bytes: usize,
    turn: Arc<Mutex<()>>,
}

/// Turns rows into the columns that are sorted. The first is the bytes that order them.
pub(super) type Encode = Arc<dyn Fn(&Rows) -> Result<Vec<ArrayRef>> + Send + Sync>;

pub(super) struct Feed {
    pub(super) side: Side,
    pub(super) choice: Choice,
    pub(super) encode: Encode,
}

pub(super) struct Sorted {
    batches: SendableRecordBatchStream,
    _turn: OwnedMutexGuard<()>,
}

impl Sorter {
    /// It takes a quarter of the process's limit, if that is given and is less than its own.
    pub(crate) fn new(max_memory_mb: Option<u64>) -> Self {
        let megabytes = max_memory_mb.map_or(MOST_MEGABYTES, |all| (all / 4).clamp(LEAST_MEGABYTES, MOST_MEGABYTES));
        Self { bytes: megabytes as usize * 1_000_000, turn: Arc::default() }
    }

    /// `others` are the types of the columns after the first.
    pub(super) async fn sort(&self, feeds: Vec<Feed>, others: &[DataType], row_bytes: usize) -> Result<Sorted> {
        let turn = self.turn.clone().lock_owned().await;
        let types = [DataType::Binary].into_iter().chain(others.iter().cloned());
        let fields: Vec<_> = types.enumerate().map(|(at, of)| Field::new(format!("c{at}"), of, false)).collect();
        let schema = Arc::new(Schema::new(fields));
        let config = SessionConfig::new()
            .with_batch_size((self.bytes / BATCHES_IN_MEMORY / row_bytes.max(1)).clamp(4, 8192))
            .with_sort_spill_reservation_bytes(self.bytes / 8);
        let start = || {
            let input = scan::plan(schema.clone(), vec![Arc::new(Feeding { feeds, schema })], None, None)?;
            let runtime = RuntimeEnvBuilder::new().with_memory_limit(self.bytes, 1.0);
            let runtime = runtime.with_max_temp_directory_size(u64::MAX).build_arc()?;
            let task = TaskContext::default().with_session_config(config).with_runtime(runtime);
            let order = PhysicalSortExpr::new_default(Arc::new(Column::new("c0", 0)));
            SortExec::new([order].into(), input).execute(0, Arc::new(task))
        };
        Ok(Sorted { batches: start().map_err(fault)?, _turn: turn })
    }

    /// How many values of the key the side has in more than one row.
    pub(crate) async fn repeated_keys(&self, side: &Side) -> Result<u64> {
        if let Home::Redshift(table) = &side.home {
            return table.repeated_keys(&side.mapping.key).await;
        }
        let encode = |rows: &Rows| {
            let keys = rows.keys()?.ok_or_else(|| Error::internal("the table has no key"))?;
            Ok(vec![Arc::new(BinaryArray::from_iter_values(&keys)) as ArrayRef])
        };
        let feed = Feed { side: side.clone(), choice: Choice::all(HashEncoding::Utf8), encode: Arc::new(encode) };
        let mut sorted = self.sort(vec![feed], &[], row_bytes(&side.mapping, side.mapping.key.iter().copied())).await?;
        let (mut last, mut run, mut repeated) = (Vec::new(), 0, 0);
        while let Some(batch) = sorted.next().await? {
            for key in batch.column(0).as_binary::<i32>().iter().flatten() {
                run = if key == last { run + 1 } else { 0u64 };
                repeated += u64::from(run == 1);
                key.clone_into(&mut last);
            }
        }
        Ok(repeated)
    }
}

/// The most that these columns of a row can take as text.
pub(super) fn row_bytes(mapping: &Mapping, columns: impl Iterator<Item = usize>) -> usize {
    columns.map(|at| mapping.columns[at].target_type.byte_limit().unwrap_or(0) + 32).sum()
}

impl Sorted {
    pub(super) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.batches.try_next().await.map_err(fault)
    }
}

fn fault(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(_) => Error::usage("the rows are too wide to sort in the memory allowed")
            .with_hint("Raise --max-memory, or compare the table with reconcile(…, 'profiles')"),
        _ => from_engine(error),
    }
}

struct Feeding {
    feeds: Vec<Feed>,
    schema: SchemaRef,
}

impl std::fmt::Debug for Feeding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Feeding")
    }
}

#[async_trait]
impl Producer for Feeding {
    async fn produce(&self, output: Output) -> Result<()> {
        let output = Arc::new(output);
        for Feed { side, choice, encode } in &self.feeds {
            let read = |part: Arc<dyn Part>| {
                let mut sink = Encoding { encode: encode.clone(), schema: self.schema.clone(), output: output.clone() };
                let choice = choice.clone();
                async move { part.read(&choice, &mut sink).await }
            };
            side.over_parts(read, drop).await?;
        }
        Ok(())
    }
}

struct Encoding {
    encode: Encode,
    schema: SchemaRef,
    output: Arc<Output>,
}

#[async_trait]
impl RowSink for Encoding {
    async fn push(&mut self, rows: Rows) -> Result<()> {
        if rows.len() == 0 {
            return Ok(());
        }
        let batch = RecordBatch::try_new(self.schema.clone(), (self.encode)(&rows)?).map_err(Error::internal)?;
        self.output.send(batch).await
    }
}
