//! `--cluster`: the coordinator's side. It admits every read as it does on one machine, and sends it as an errand.

mod errand;
mod executor;

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::error::Result as EngineResult;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::common::collect;
pub(crate) use executor::Executor;
use redferry_cluster::{ErrandExec, Link, RemoteExec};
use redferry_core::{Bounds, Error, ErrorKind, FileSums, HashEncoding, Mapping, Receipt, Result, SourceSum, TableName};
use redferry_mssql::Read;
use serde::de::DeserializeOwned;

use self::errand::{Errand, Exported, Files, Terms, VERSION, Work};
use super::fault::{from_engine, to_engine};
use super::{Notify, ShardPlan, Spent, Worker};
use crate::location::{Aws, FileSet};
use crate::source::{Check, Slice, Source};

const SILENT_WAIT: Duration = Duration::from_secs(5);

/// Of the errands that give one value, as JSON.
static ANSWER: LazyLock<SchemaRef> =
    LazyLock::new(|| Arc::new(Schema::new(vec![Field::new("answer", DataType::Utf8, false)])));

#[derive(Debug, Clone)]
pub(crate) struct Cluster {
    link: Link,
    terms: Arc<Terms>,
    notify: Notify,
    /// How many jobs one scan is cut into, at most.
    pub(crate) width: usize,
}

impl Cluster {
    /// It returns once an executor has answered.
    pub(crate) async fn join(link: Link, source: String, aws: Aws, width: usize, notify: Notify) -> Result<Self> {
        let terms = Terms { version: VERSION.into(), statement: uuid::Uuid::new_v4().to_string(), source, aws };
        let cluster = Self { link, terms: Arc::new(terms), notify, width };
        cluster.await_executor().await.map(|()| cluster)
    }

    async fn await_executor(&self) -> Result<()> {
        let explain_the_wait = async {
            tokio::time::sleep(SILENT_WAIT).await;
            self.notify.send("waiting for a free executor; `redferry executor` adds one");
            std::future::pending().await
        };
        tokio::select! { greeted = self.ask_once(Work::Greet) => greeted, never = explain_the_wait => never }
    }

    fn errand(&self, work: Work) -> Result<Vec<u8>> {
        serde_json::to_vec(&Errand { terms: self.terms.clone(), work }).map_err(Error::internal)
    }

    /// Without executors, the caller's next attempt would wait in silence.
    async fn ask<T: DeserializeOwned>(&self, work: Work) -> Result<T> {
        let answer = self.ask_once(work).await;
        if answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::Transient) {
            self.await_executor().await.ok();
        }
        answer
    }

    async fn ask_once<T: DeserializeOwned>(&self, work: Work) -> Result<T> {
        let plan = Arc::new(ErrandExec::new(self.errand(work)?, ANSWER.clone()));
        let rows = collect(Box::pin(self.link.run(plan, &TaskContext::default())).await?).await.map_err(from_engine)?;
        let answer = rows.iter().flat_map(|rows| rows.column(0).as_string::<i32>()).flatten().next();
        serde_json::from_str(answer.unwrap_or_default()).map_err(Error::internal)
    }

    /// Idle connections count against the limit too, so this process gives up its own.
    async fn hand_over(source: &dyn Source, table: &TableName) -> Result<String> {
        source.prepare(table).await.inspect(|_| source.hang_up())
    }

    /// [`ShardPlan::run`]. The cap on the rate is kept shard by shard.
    pub(crate) async fn export(&self, plan: &ShardPlan, worker: &Worker) -> Result<(Receipt, Spent)> {
        let fingerprint = Self::hand_over(worker.source.as_ref(), &plan.mapping.source).await?;
        let Exported { receipt, spent } = self.ask(Work::Export { fingerprint, plan: plan.clone() }).await?;
        (worker.on_rows)(receipt.source.checksum.rows);
        let started = Instant::now();
        worker.throttle.pace(spent.decoded_bytes).await;
        Ok((receipt, Spent { resting: started.elapsed(), ..spent }))
    }

    pub(crate) async fn sum_source(&self, source: &dyn Source, slice: &Slice, check: Check) -> Result<SourceSum> {
        let fingerprint = Self::hand_over(source, &slice.table).await?;
        self.ask(Work::SumSource { fingerprint, slice: slice.clone(), check }).await
    }

    pub(crate) async fn sum_files(
        &self,
        mapping: &Arc<Mapping>,
        set: &FileSet,
        encoding: HashEncoding,
    ) -> Result<FileSums> {
        self.ask(Work::SumFiles { files: Files::of(&set.store, &set.files), mapping: mapping.clone(), encoding }).await
    }

    fn scan(
        &self,
        shown: String,
        schema: SchemaRef,
        works: impl Iterator<Item = Work>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let errands = works.map(|work| self.errand(work)).collect::<Result<_>>()?;
        Ok(Arc::new(RemoteExec::new(self.link.clone(), shown, schema, errands)))
    }

    pub(super) async fn scan_source(
        &self,
        source: &dyn Source,
        read: &Arc<Read>,
        parts: Vec<Bounds>,
        (shown, schema): (String, SchemaRef),
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let fingerprint = Self::hand_over(source, &read.table).await?;
        let work = |bounds| Work::ScanSource { fingerprint: fingerprint.clone(), read: read.clone(), bounds };
        self.scan(shown, schema, parts.into_iter().map(work))
    }

    /// The files' columns are found by the names in `schema`.
    pub(super) fn scan_files(
        &self,
        FileSet { store, files }: &FileSet,
        schema: SchemaRef,
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let shares = files.chunks(files.len().div_ceil(self.width).max(1));
        let works = shares.map(|share| Work::ScanFiles { files: Files::of(store, share), limit });
        self.scan(format!("ParquetScan: files={}", files.len()), schema, works).map_err(to_engine)
    }
}
