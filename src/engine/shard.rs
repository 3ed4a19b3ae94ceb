//! One shard as a plan of its own: scan, conform, write, read back, and compare with the source.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::error::Result as EngineResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, collect};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use redferry_columns::{Conformer, Decoded, stage_schema};
use redferry_core::{
    Bounds, Compression, Error, HashEncoding, Mapping, Policy, Receipt, Result, SourceSum, StagedFile,
};
use redferry_throttle::Throttle;
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

use super::checksum_files;
use super::fault::{from_engine, to_engine};
use super::scan::{self, Output, Producer};
use crate::source::{BatchSink, Check, Slice, Source};
use crate::stage::{ShardFiles, StagedTable};

/// Everything that decides a shard's files, and no secret, so that it can be stored or sent to another process.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ShardPlan {
    /// Without its password.
    pub(crate) source: String,
    pub(crate) stage: String,
    pub(crate) generation: String,
    pub(crate) shard: usize,
    pub(crate) bounds: Bounds,
    pub(crate) mapping: Arc<Mapping>,
    pub(crate) encoding: HashEncoding,
    pub(crate) policy: Policy,
    pub(crate) compression: Compression,
}

/// What the process that runs a [`ShardPlan`] has opened for it.
#[derive(Clone)]
pub(crate) struct Worker {
    pub(crate) context: SessionContext,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) stage: StagedTable,
    pub(crate) throttle: Throttle,
    /// Hears of each batch's rows as they are read.
    pub(crate) on_rows: Arc<dyn Fn(u64) + Send + Sync>,
}

/// What one run of a plan took.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spent {
    /// For the throttle.
    pub(crate) resting: Duration,
    /// The part of the export in which no rows were being written, and the source's checksum.
    pub(crate) reading: Duration,
    pub(crate) writing: Duration,
    pub(crate) reading_back: Duration,
    pub(crate) decoded_bytes: u64,
}

impl ShardPlan {
    pub(crate) fn slice(&self) -> Slice {
        Slice {
            table: self.mapping.source.clone(),
            columns: self.mapping.source_columns(),
            bounds: self.bounds.clone(),
        }
    }

    /// Exports the shard. The receipt is stored only if it [matches the source](Receipt::matches_source).
    /// Running a plan again replaces its files.
    pub(crate) async fn run(&self, worker: &Worker) -> Result<(Receipt, Spent)> {
        let (schema, started) = (stage_schema(&self.mapping), Instant::now());
        let job = Arc::new(Job {
            plan: self.clone(),
            worker: worker.clone(),
            schema: schema.clone(),
            read: SetOnce::new(),
            written: SetOnce::new(),
        });
        let input = scan::plan(schema, vec![job.clone()], None, None).map_err(from_engine)?;
        collect(Arc::new(DataSinkExec::new(input, job.clone(), None)), worker.context.task_ctx())
            .await
            .map_err(from_engine)?;
        let (Some(read), Some((files, writing))) = (job.read.get(), job.written.get()) else {
            return Err(Error::internal("a shard's plan ended before its work"));
        };
        let exporting = started.elapsed();
        let stage =
            checksum_files(&worker.context, &self.mapping, worker.stage.files(files).await?, self.encoding).await?;
        let receipt = Receipt {
            shard: self.shard,
            bounds: self.bounds.clone(),
            files: files.clone(),
            quarantine: read.quarantine.clone(),
            source: read.sum.clone(),
            policy: self.policy,
            adjustment: read.conformer.adjustment,
            changes: read.conformer.changes.clone(),
            has_invalid_text: read.conformer.saw_invalid_text,
            stage,
        };
        if receipt.matches_source() {
            worker.stage.write_receipt(&self.generation, &receipt).await?;
        }
        let (reading, reading_back) = (exporting.saturating_sub(*writing + read.rested), started.elapsed() - exporting);
        Ok((
            receipt,
            Spent { resting: read.rested, reading, writing: *writing, reading_back, decoded_bytes: read.bytes },
        ))
    }
}

/// One run of a plan. It is both the scan and the sink, and keeps what each of them found.
struct Job {
    plan: ShardPlan,
    worker: Worker,
    schema: SchemaRef,
    read: SetOnce<Read>,
    written: SetOnce<(Vec<StagedFile>, Duration)>,
}

struct Read {
    sum: SourceSum,
    conformer: Conformer,
    quarantine: Vec<StagedFile>,
    bytes: u64,
    rested: Duration,
}

struct Conforming<'a> {
    conformer: Conformer,
    quarantine: ShardFiles,
    output: Output,
    worker: &'a Worker,
    bytes: u64,
    rested: Duration,
}

#[async_trait]
impl BatchSink for Conforming<'_> {
    async fn push(&mut self, decoded: Decoded) -> Result<()> {
        (self.worker.on_rows)(decoded.batch.num_rows() as u64);
        let bytes = decoded.batch.columns().iter().flat_map(|column| column.to_data().get_slice_memory_size());
        let (bytes, started) = (bytes.sum::<usize>() as u64, Instant::now());
        self.worker.throttle.pace(bytes).await;
        (self.bytes, self.rested) = (self.bytes + bytes, self.rested + started.elapsed());
        let conformed = self.conformer.conform(decoded)?;
        if let Some(rows) = &conformed.quarantined {
            self.quarantine.write(rows).await?;
        }
        self.output.send(conformed.batch).await
    }
}

#[async_trait]
impl Producer for Job {
    async fn produce(&self, output: Output) -> Result<()> {
        let Self { plan, worker, .. } = self;
        let mut sink = Conforming {
            conformer: Conformer::new(plan.mapping.clone(), plan.policy, plan.encoding),
            quarantine: ShardFiles::quarantine(
                &worker.stage,
                &plan.generation,
                plan.shard,
                self.schema.clone(),
                plan.compression,
            ),
            output,
            worker,
            bytes: 0,
            rested: Duration::ZERO,
        };
        let check = Check { encoding: plan.encoding, has_invalid_text: false };
        let sum = worker.source.checksum(&plan.slice(), check, Some(&mut sink)).await?;
        let Conforming { conformer, quarantine, bytes, rested, .. } = sink;
        let read = Read { sum, conformer, quarantine: quarantine.finish().await?, bytes, rested };
        self.read.set(read).map_err(|_| Error::internal("a shard was read twice"))
    }
}

#[async_trait]
impl DataSink for Job {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, mut batches: SendableRecordBatchStream, _: &Arc<TaskContext>) -> EngineResult<u64> {
        let plan = &self.plan;
        let mut files =
            ShardFiles::rows(&self.worker.stage, &plan.generation, plan.shard, self.schema.clone(), plan.compression);
        let (mut rows, mut writing) = (0, Duration::ZERO);
        while let Some(batch) = batches.try_next().await? {
            if batch.num_rows() > 0 {
                rows += batch.num_rows() as u64;
                let started = Instant::now();
                files.write(&batch).await.map_err(to_engine)?;
                writing += started.elapsed();
            }
        }
        // An empty shard has a file too, so that an empty table has its columns.
        if rows == 0 {
            files.write(&RecordBatch::new_empty(self.schema.clone())).await.map_err(to_engine)?;
        }
        let started = Instant::now();
        let written = self.written.set((files.finish().await.map_err(to_engine)?, writing + started.elapsed()));
        written.map(|()| rows).map_err(|_| to_engine(Error::internal("a shard was written twice")))
    }
}

impl DisplayAs for Job {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {} of {} into {}", self.plan.shard, self.plan.mapping.source, self.plan.stage)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
