//! Turns a source's reads, which push batches, into the streams that DataFusion pulls.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Int64Type, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::error::Result as EngineResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::{RecordBatchReceiverStreamBuilder, RecordBatchStreamAdapter};
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, stream};
use redferry_columns::Decoded;
use redferry_core::{Changes, Error, Result};
use tokio::sync::mpsc::Sender;

use super::Notify;
use super::fault::to_engine;
use crate::source::BatchSink;

/// One partition of a scan.
#[async_trait]
pub(super) trait Producer: Debug + Send + Sync + 'static {
    async fn produce(&self, output: Output) -> Result<()>;
}

/// The bounded queue from a [`Producer`] to the rest of its plan.
pub(super) struct Output {
    schema: SchemaRef,
    sender: Sender<EngineResult<RecordBatch>>,
}

impl Output {
    /// Sends the batch's first columns under the scan's names. A scan of no columns still reads one.
    pub(super) async fn send(&self, batch: RecordBatch) -> Result<()> {
        self.send_columns(batch.columns()[..self.schema.fields().len()].to_vec(), batch.num_rows()).await
    }

    /// Like [`Self::send`] for a server's answer, in which times are text and sums have 38 digits.
    pub(super) async fn send_fitted(&self, columns: &[ArrayRef], rows: usize) -> Result<()> {
        let columns = columns.iter().zip(self.schema.fields()).map(|(column, field)| fitted(column, field.data_type()));
        self.send_columns(columns.collect::<Result<_, _>>().map_err(Error::internal)?, rows).await
    }

    async fn send_columns(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<()> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch =
            RecordBatch::try_new_with_options(self.schema.clone(), columns, &options).map_err(Error::internal)?;
        self.sender.send(Ok(batch)).await.map_err(|_| Error::interrupted())
    }
}

fn fitted(column: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    match (column.data_type(), to) {
        // DataFusion's sum of integers wraps around.
        (DataType::Decimal128(_, 0), DataType::Int64) => {
            Ok(Arc::new(column.as_primitive::<Decimal128Type>().unary::<_, Int64Type>(|sum| sum as i64)))
        }
        _ => cast_with_options(column, to, &CastOptions { safe: false, ..CastOptions::default() }),
    }
}

#[derive(Debug)]
struct Partition {
    schema: SchemaRef,
    producer: Arc<dyn Producer>,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, producer) = (self.schema.clone(), self.producer.clone());
        // The read starts when its first batch is wanted, so a waiting side of a join holds no connection.
        let start = async move {
            let mut builder = RecordBatchReceiverStreamBuilder::new(schema.clone(), 1);
            let output = Output { schema, sender: builder.tx() };
            builder.spawn(async move {
                // In a task of its own, a driver's panic is an error of this read and not the end of the process.
                let read =
                    tokio_util::task::AbortOnDropHandle::new(tokio::spawn(
                        async move { producer.produce(output).await },
                    ));
                read.await.map_err(Error::internal).flatten().map_err(to_engine)
            });
            builder.build()
        };
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), stream::once(start).flatten()))
    }
}

pub(super) fn plan(
    schema: SchemaRef,
    producers: Vec<Arc<dyn Producer>>,
    projection: Option<&Vec<usize>>,
    limit: Option<usize>,
) -> EngineResult<Arc<dyn ExecutionPlan>> {
    let partition = |producer| Arc::new(Partition { schema: schema.clone(), producer }) as Arc<dyn PartitionStream>;
    let partitions = producers.into_iter().map(partition).collect();
    Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, projection, [], false, limit)?))
}

/// For queries, which have no policy: rows pass as they are, and what their types could not keep is told at the end.
pub(super) struct AsTheyAre {
    output: Output,
    losses: Changes,
    notify: Notify,
}

impl AsTheyAre {
    pub(super) fn new(output: Output, notify: Notify) -> Self {
        Self { output, losses: Changes::default(), notify }
    }
}

#[async_trait]
impl BatchSink for AsTheyAre {
    async fn push(&mut self, decoded: Decoded) -> Result<()> {
        self.losses.merge(&decoded.losses);
        let batch = decoded.into_exact()?;
        self.output.send_fitted(batch.columns(), batch.num_rows()).await
    }
}

/// A LIMIT ends a read by dropping it, so this is the one place that every read passes.
impl Drop for AsTheyAre {
    fn drop(&mut self) {
        self.losses.counts().iter().for_each(|count| self.notify.send(count));
    }
}
