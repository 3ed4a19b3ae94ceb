//! A table's load as a plan: its rows are receipts as they become ready, and its sink has the target load their files.

use std::fmt;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::error::Result as EngineResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, collect};
use futures::{StreamExt, TryStreamExt};
use redferry_core::{Error, Receipt, Result};
use redferry_throttle::schedule::Grouping;
use tokio::sync::Mutex;
use tokio::sync::mpsc::Receiver;
use tokio_util::task::AbortOnDropHandle;

use super::Shadow;
use super::fault::{from_engine, to_engine};
use super::scan::{self, Output, Producer};
use crate::source::cores;
use crate::target::Target;

static SCHEMA: LazyLock<SchemaRef> =
    LazyLock::new(|| Arc::new(Schema::new(vec![Field::new("receipt", DataType::Utf8, false)])));

/// How many files this process copies and sums at once. The spare two keep the cores busy while others wait for the disk.
pub(crate) fn files_at_once() -> usize {
    cores() + 2
}

struct Load {
    shadow: Arc<Shadow>,
    ready: Mutex<Receiver<Receipt>>,
    grouping: Grouping,
    loads_at_once: usize,
}

impl Shadow {
    /// Loads each shard that `ready` gives, until it is closed. Shards that the shadow has already are left alone.
    pub(crate) async fn fill(self: &Arc<Self>, ready: Receiver<Receipt>) -> Result<()> {
        self.open().await?;
        let (grouping, loads_at_once) = match self.target {
            Target::Local(_) => (Grouping::ONE_BY_ONE, files_at_once()),
            // COPYs into one table would only queue.
            Target::Redshift(_) => (Grouping::FOR_COPY, 1),
        };
        let load = Arc::new(Load { shadow: self.clone(), ready: ready.into(), grouping, loads_at_once });
        let input = scan::plan(SCHEMA.clone(), vec![load.clone()], None, None).map_err(from_engine)?;
        let plan = Arc::new(DataSinkExec::new(input, load, None));
        collect(plan, self.context.task_ctx()).await.map(drop).map_err(from_engine)
    }
}

#[async_trait]
impl Producer for Load {
    async fn produce(&self, output: Output) -> Result<()> {
        let mut ready = self.ready.lock().await;
        while let Some(group) = Some(self.grouping.next(&mut ready).await).filter(|group| !group.is_empty()) {
            let rows = group.iter().map(|receipt| serde_json::to_string(receipt).map(Some));
            let rows: StringArray = rows.collect::<Result<_, _>>().map_err(Error::internal)?;
            output.send(RecordBatch::try_new(SCHEMA.clone(), vec![Arc::new(rows)]).map_err(Error::internal)?).await?;
        }
        Ok(())
    }
}

async fn load_group(shadow: Arc<Shadow>, rows: RecordBatch) -> Result<u64> {
    let receipts = rows.column(0).as_string::<i32>().iter().flatten().map(serde_json::from_str);
    let receipts: Vec<Receipt> = receipts.collect::<Result<_, _>>().map_err(Error::internal)?;
    shadow.load(&receipts).await?;
    Ok(receipts.iter().map(|receipt| receipt.stage.utf8.rows).sum())
}

#[async_trait]
impl DataSink for Load {
    fn schema(&self) -> &SchemaRef {
        &SCHEMA
    }

    async fn write_all(&self, groups: SendableRecordBatchStream, _: &Arc<TaskContext>) -> EngineResult<u64> {
        let shadow = self.shadow.clone();
        let start = move |group: EngineResult<RecordBatch>| {
            let shadow = shadow.clone();
            async move {
                let load = AbortOnDropHandle::new(tokio::spawn(load_group(shadow, group?)));
                load.await.map_err(Error::internal).flatten().map_err(to_engine)
            }
        };
        let loads = groups.map(start).buffer_unordered(self.loads_at_once);
        loads.try_fold(0, |total, rows| async move { Ok(total + rows) }).await
    }
}

impl DisplayAs for Load {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "load into the shadow of {}", self.shadow.mapping.target)
    }
}

impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
