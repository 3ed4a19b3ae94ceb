//! Does errands with the plans that a single process runs. Passwords and AWS credentials are this process's own.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionContext;
use futures::future::try_join_all;
use futures::{FutureExt, TryFutureExt, TryStreamExt, stream};
use object_store::path::Path;
use redferry_cluster::Performer;
use redferry_core::{Error, Result, TableName};
use redferry_throttle::{Limits, Throttle};
use serde::Serialize;
use tokio::sync::OnceCell;

use super::ANSWER;
use super::errand::{Errand, Exported, Files, Terms, VERSION, Work};
use crate::engine::fault::{from_engine, to_engine};
use crate::engine::files::FileTable;
use crate::engine::plain_table::{PlainTable, Wanted};
use crate::engine::source_table::Part;
use crate::engine::{CONNECTIONS_OF_A_QUERY, Notify, Worker, checksum_files, scan, shard_context};
use crate::location::{FileSet, Location, Store};
use crate::source::{Source, SourceSpec};
use crate::stage::Stage;

/// What is open of so many statements is kept.
const KEPT_STATEMENTS: usize = 4;
const SHARE_FOLDERS: &str = "Give every machine the same files at the same paths, or keep them on S3";

#[derive(Debug)]
pub(crate) struct Executor {
    /// The one source that it serves, if it was given one.
    own_source: Option<SourceSpec>,
    state: PathBuf,
    recent: Mutex<VecDeque<Arc<Opened>>>,
}

#[derive(Debug)]
struct Opened {
    terms: Arc<Terms>,
    source: OnceCell<Arc<dyn Source>>,
    stores: tokio::sync::Mutex<HashMap<String, Store>>,
}

/// Closes the source's idle connections when it is dropped, so that the cluster holds only those that are admitted.
struct Borrowed(Arc<dyn Source>);

impl Drop for Borrowed {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}

impl Performer for Executor {
    fn perform(
        self: Arc<Self>,
        errand: &[u8],
        schema: SchemaRef,
        notify: redferry_cluster::Notify,
    ) -> SendableRecordBatchStream {
        let (errand, wanted) = (serde_json::from_slice(errand).ok(), schema.clone());
        let start = async move {
            let errand = errand.filter(|errand: &Errand| errand.terms.version == VERSION).ok_or_else(|| {
                Error::usage(format!("an executor runs another version of redferry, {VERSION}"))
                    .with_hint("Install the same version on every machine")
            })?;
            self.start(errand, wanted, Notify(notify)).boxed().await
        };
        let rows = stream::once(start.map_err(to_engine)).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(schema, rows.map_err(|error| to_engine(from_engine(error)))))
    }
}

impl Executor {
    pub(crate) fn new(own_source: Option<SourceSpec>, state: PathBuf) -> Self {
        Self { own_source, state, recent: Mutex::default() }
    }

    fn opened(&self, terms: Arc<Terms>) -> Arc<Opened> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|it| it.terms.statement == terms.statement).and_then(|at| recent.remove(at));
        let opened =
            known.unwrap_or_else(|| Arc::new(Opened { terms, source: OnceCell::new(), stores: Default::default() }));
        recent.push_front(opened.clone());
        recent.truncate(KEPT_STATEMENTS);
        opened
    }

    async fn source(&self, opened: &Opened, table: &TableName, fingerprint: &str) -> Result<Borrowed> {
        let wanted = &opened.terms.source;
        let open = || async {
            let mut spec = self.own_source.clone().map_or_else(|| SourceSpec::parse(wanted), Ok)?;
            if spec.to_string() != *wanted {
                return Err(
                    Error::usage(format!("it serves only {spec}")).with_hint("Start it with this run's --source")
                );
            }
            spec.keep_index_in(&self.state);
            spec.open(CONNECTIONS_OF_A_QUERY).await
        };
        let source = opened.source.get_or_try_init(open).await.map_err(|error| error.within("an executor"))?;
        let source = Borrowed(source.clone());
        if source.0.prepare(table).await? != fingerprint {
            return Err(Error::usage(format!("an executor finds another source at {wanted}")).with_hint(SHARE_FOLDERS));
        }
        Ok(source)
    }

    async fn start(&self, errand: Errand, schema: SchemaRef, notify: Notify) -> Result<SendableRecordBatchStream> {
        let (opened, context) = (self.opened(errand.terms), shard_context()?);
        match errand.work {
            Work::Greet => answer(&()),
            Work::Export { fingerprint, plan } => {
                let stage = Stage::in_store(opened.store(&plan.stage).await?).table(&plan.mapping.target);
                if !stage.has_generation(&plan.generation).await? {
                    let message = format!("an executor does not see the stage in {}", plan.stage);
                    return Err(Error::usage(message).with_hint(SHARE_FOLDERS));
                }
                let source = self.source(&opened, &plan.mapping.source, &fingerprint).await?;
                let throttle = Throttle::new(Limits::default(), notify.0);
                let worker = Worker { context, source: source.0.clone(), stage, throttle, on_rows: Arc::new(|_| {}) };
                let (receipt, spent) = plan.run(&worker).await?;
                answer(&Exported { receipt, spent })
            }
            Work::SumSource { fingerprint, slice, check } => {
                answer(&self.source(&opened, &slice.table, &fingerprint).await?.0.checksum(&slice, check, None).await?)
            }
            Work::SumFiles { files, mapping, encoding } => {
                answer(&checksum_files(&context, &mapping, opened.files(files).await?, encoding).await?)
            }
            Work::ScanSource { fingerprint, read, bounds } => {
                let (source, limit) = (self.source(&opened, &read.table, &fingerprint).await?, read.request.limit);
                let part = Arc::new(Part { source: source.0.clone(), read, bounds, notify });
                let rows = run(scan::plan(schema.clone(), vec![part], None, limit), &context)?;
                // The closure holds the source until the rows are dropped.
                Ok(Box::pin(RecordBatchStreamAdapter::new(
                    schema,
                    rows.inspect_ok(move |_| {
                        let _held = &source;
                    }),
                )))
            }
            Work::ScanFiles { files, limit } => {
                let table = FileTable::with_schema(schema, opened.files(files).await?);
                run(table.scan(&context.state(), Wanted { projection: None, limit }).await, &context)
            }
        }
    }
}

impl Opened {
    async fn store(&self, location: &str) -> Result<Store> {
        let mut stores = self.stores.lock().await;
        if let Some(store) = stores.get(location) {
            return Ok(store.clone());
        }
        let store = Location::parse(location)?.open(&self.terms.aws).await?;
        Ok(stores.entry(location.into()).or_insert(store).clone())
    }

    async fn files(&self, Files { origin, paths }: Files) -> Result<FileSet> {
        let store = self.store(&format!("{origin}/")).await?;
        let paths = paths.iter().map(Path::parse).collect::<Result<Vec<_>, _>>().map_err(Error::internal)?;
        let files = try_join_all(Vec::from_iter(paths.iter().map(|path| store.head(path)))).await;
        Ok(FileSet { files: files.map_err(|error| error.within("an executor").with_hint(SHARE_FOLDERS))?, store })
    }
}

fn run(
    plan: datafusion::error::Result<Arc<dyn ExecutionPlan>>,
    context: &SessionContext,
) -> Result<SendableRecordBatchStream> {
    plan.and_then(|plan| execute_stream(plan, context.task_ctx())).map_err(from_engine)
}

fn answer(value: &impl Serialize) -> Result<SendableRecordBatchStream> {
    let json = StringArray::from(vec![serde_json::to_string(value).map_err(Error::internal)?]);
    let row = RecordBatch::try_new(ANSWER.clone(), vec![Arc::new(json)]).map_err(Error::internal)?;
    Ok(Box::pin(RecordBatchStreamAdapter::new(ANSWER.clone(), stream::iter([Ok(row)]))))
}
