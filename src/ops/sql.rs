//! `sql` and `ATTACH`: opens what a query names, and runs it.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use redferry_core::{Derivation, Error, ErrorKind, Mapping, Result};
use tokio_util::sync::CancellationToken;

use super::places::Places;
use super::{Event, Outcome, Scope, reconcile, status};
use crate::engine::{CONNECTIONS_OF_A_QUERY, Draft, Notify, Query, QueryEngine};
use crate::source::{Pool, Source, SourceSpec};

/// What the queries of a session share. It is opened by the first that needs it.
#[derive(Default)]
pub(super) struct Queries {
    engine: Option<QueryEngine>,
    source: OpenSource,
    /// The catalogs that completion has opened since the last statement.
    completed: HashSet<&'static str>,
    /// The last query that named a table with FROM.
    earlier: String,
    /// The source, where a verb has opened it already.
    opened: Option<Arc<dyn Source>>,
    /// The tables that a plan will have made by the time of the query that is being checked.
    expected: Vec<Arc<Mapping>>,
}

/// What is kept open of the source, for as long as the settings choose the same one.
#[derive(Default)]
struct OpenSource {
    chosen: SourceChoice,
    has_catalog: bool,
    pool: Option<Arc<Pool>>,
}

#[derive(Default, PartialEq)]
struct SourceChoice {
    given: Option<String>,
    /// Tells one remembered source from another.
    shown: Option<String>,
    connections: usize,
}

impl Queries {
    pub(super) fn over(source: Arc<dyn Source>) -> Self {
        Self { opened: Some(source), ..Self::default() }
    }

    /// Knows the same tables, and can gain more without these queries seeing them.
    pub(super) async fn fork(&self, scope: &Scope) -> Result<Self> {
        let mut fork = Self::default();
        if let Some(own) = &self.engine {
            let engine = engine_in(&mut fork.engine, scope)?;
            engine.attach_all_of(own)?;
            engine.copy_tables_of(own).await?;
        }
        Ok(fork)
    }

    pub(super) fn expect(&mut self, tables: &[Arc<Mapping>]) {
        self.expected = tables.into();
    }

    /// Attaches and creates what a stored query needs.
    pub(super) async fn provide(&mut self, scope: &Scope, query: &Derivation) -> Result<()> {
        for (name, stored) in &query.attachments {
            self.attach(scope, scope.logins.get(stored).unwrap_or(stored), name).await?;
        }
        for view in &query.views {
            self.declare(scope, view).await?;
        }
        Ok(())
    }

    pub(super) async fn declare(&mut self, scope: &Scope, text: &str) -> Result<()> {
        let mut query = Query::new(text)?;
        self.open(scope, &mut query).await?.declare(&query).await
    }

    pub(super) fn check_syntax(text: &str) -> Result<()> {
        Query::new(text)?.parse().map(drop)
    }

    pub(super) async fn run(&mut self, scope: &Scope, text: &str) -> Result<Outcome> {
        let (settings, mut query) = (&scope.settings, Query::new(text)?);
        let engine = self.open(scope, &mut query).await?;
        let stream = engine.run(&query, settings.compression.unwrap_or_default(), settings.dry_run).await?;
        if text.to_lowercase().contains("from") {
            self.earlier = text.into();
        }
        Ok(Outcome::Rows { schema: stream.schema(), batches: until_stopped(stream, scope.stop.clone()) })
    }

    /// Any statement may change what tables there are.
    pub(super) fn forget_completions(&mut self) {
        self.completed.clear();
    }

    /// A catalog that cannot be opened offers nothing. The statement will say why.
    pub(super) async fn complete(&mut self, scope: &Scope, text: &str, cursor: usize) -> Option<(usize, Vec<String>)> {
        let draft = Draft::new(text, cursor, &self.earlier)?;
        // The engine keeps the scope that made it, and this one prints nothing over the line that is being typed.
        engine_in(&mut self.engine, scope).ok()?;
        let quiet = Scope { progress: Arc::new(|_: Event<'_>| {}), ..scope.clone() };
        for catalog in ["source", "stage", "target"].into_iter().filter(|catalog| draft.needs(catalog)) {
            if self.completed.insert(catalog) {
                let _ = self.open(&quiet, &mut Query::new(&format!("{catalog}.")).ok()?).await;
            }
        }
        Some((draft.start, self.engine.as_ref()?.completions(&draft).await))
    }

    pub(super) async fn register(&self, scope: &Scope, context: &SessionContext) -> Result<()> {
        let (places, engine) = (Places::of(scope)?, QueryEngine::on(context, Notify(scope.notifier())));
        engine.read_as(scope.reads(&places).await?);
        if let Ok(source) = places.source() {
            engine.attach_source(&source.open(CONNECTIONS_OF_A_QUERY).await?, scope.settings.connections);
            if let SourceSpec::Server(address) = source {
                engine.attach_server(address);
            }
        }
        engine.attach_stage(&places.open_stage().await?).await?;
        engine.attach_target(&places.open_target(scope).await?, places.open_stage()).await?;
        if places.memo.is_some() {
            engine.attach_rows("shard_state", status::shard_state(&scope.settings).await?)?;
        }
        engine.attach_functions(reconcile::functions(scope));
        self.engine.iter().try_for_each(|own| engine.attach_all_of(own))
    }

    /// Opens what the statement names and plans it, but runs nothing.
    pub(super) async fn plan(&mut self, scope: &Scope, text: &str) -> Result<LogicalPlan> {
        let mut query = Query::new(text)?;
        self.open(scope, &mut query).await?.plan(&query).await
    }

    /// Like `CREATE VIEW`, it has neither columns nor rows. It changes nothing outside the session, so a dry run does it.
    pub(super) async fn attach(&mut self, scope: &Scope, location: &str, name: &str) -> Result<Outcome> {
        let aws = Places::of(scope)?.aws;
        let attached = engine_in(&mut self.engine, scope)?.attach(location, name, &aws, scope.settings.connections);
        attached.await.map_err(|error| error.within(format_args!("cannot attach {name}")))?;
        Ok(Outcome::Rows { schema: Arc::new(Schema::empty()), batches: stream::empty().boxed() })
    }

    /// The stage and the target are listed anew for each statement, since any run may change them.
    pub(super) async fn open(&mut self, scope: &Scope, query: &mut Query) -> Result<&QueryEngine> {
        let (settings, places) = (&scope.settings, Places::of(scope)?);
        let (engine, source) = (engine_in(&mut self.engine, scope)?, &mut self.source);
        let shown = places.source().ok().map(ToString::to_string);
        let chosen = SourceChoice { given: settings.source.clone(), shown, connections: settings.connections };
        if source.chosen != chosen {
            *source = OpenSource { chosen, ..OpenSource::default() };
            engine.forget_source();
        }
        let lists_tables = query.lists_tables();
        if !source.has_catalog && (query.names("source") || (lists_tables && places.has_source())) {
            let opened = match self.opened.clone() {
                Some(opened) => Ok(opened),
                None => places.source()?.open(CONNECTIONS_OF_A_QUERY).await,
            };
            match opened {
                Ok(opened) => {
                    engine.attach_source(&opened, settings.connections);
                    source.has_catalog = true;
                }
                Err(error) if !query.names("source") => {
                    scope.notice(error.within("the source's tables are not listed"))
                }
                Err(error) => return Err(error),
            }
        }
        if query.names("stage") || lists_tables {
            engine.attach_stage(&places.open_stage().await?).await?;
        }
        engine.expect_in("stage", if query.names("stage") { &self.expected } else { &[] });
        if query.names("target") || lists_tables {
            engine.attach_target(&places.open_target(scope).await?, places.open_stage()).await?;
        }
        engine.expect_in("target", if query.names("target") { &self.expected } else { &[] });
        engine.read_as(scope.reads(&places).await?);
        let reads_remaps =
            query.names("redferry") && (query.has_word("remap_progress") || query.has_word("remap_errors"));
        if reads_remaps {
            engine.attach_remap_logs(&places.open_target(scope).await?).await?;
        }
        // A remap needs no migration, and the state of shards does.
        if query.names("redferry") && (!reads_remaps || query.has_word("shard_state")) {
            engine.attach_rows("shard_state", status::shard_state(settings).await?)?;
        }
        if query.calls_source_query() {
            let SourceSpec::Server(address) = places.source()? else {
                return Err(Error::usage("source_query needs a live server, and the source is a file")
                    .with_hint("Query its tables as source.schema.table"));
            };
            let pool = source.pool.get_or_insert_with(|| Arc::new(Pool::new(address.clone(), CONNECTIONS_OF_A_QUERY)));
            engine.describe_source_queries(query, pool).await?;
        }
        engine.attach_functions(reconcile::functions(scope));
        Ok(engine)
    }
}

/// Ending the stream drops the query, which ends its reads.
fn until_stopped(rows: SendableRecordBatchStream, stop: CancellationToken) -> BoxStream<'static, Result<RecordBatch>> {
    let next = |(mut rows, stop): (SendableRecordBatchStream, CancellationToken)| async move {
        let batch = stop.run_until_cancelled(rows.next()).await;
        let batch = batch.ok_or_else(|| Error::new(ErrorKind::Interrupted, "interrupted"))?;
        Ok(batch.transpose().map_err(QueryEngine::fault)?.map(|batch| (batch, (rows, stop))))
    };
    stream::try_unfold((rows, stop), next).fuse().boxed()
}

fn engine_in<'a>(kept: &'a mut Option<QueryEngine>, scope: &Scope) -> Result<&'a QueryEngine> {
    let engine = match kept {
        Some(engine) => engine,
        None => kept.insert(QueryEngine::new(Notify(scope.notifier()))?),
    };
    engine.keep_within(scope.settings.limits()?.memory_limit_mb())?;
    Ok(engine)
}
