//! The verbs. Each is a [`Statement`], so the command line and the library run the same code.

mod archive;
mod assess;
mod clean;
mod cluster;
mod compare;
mod convert;
mod cutover;
mod dashboard;
mod defined;
mod demo;
mod design;
mod init;
mod live;
mod matching;
mod migrate;
mod places;
mod plan;
mod progress;
mod publish;
mod reader;
mod reads;
mod reconcile;
mod recording;
mod remap;
mod report;
mod restore;
mod retry;
mod rollback;
mod selection;
mod settings;
mod sign_off;
mod site;
mod sql;
mod statement;
mod status;
mod sync;
mod verify;
mod views;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use assess::{AssessedTable, Assessment};
pub use compare::Comparison;
pub use cutover::{Gate, Round, WaveResult};
pub use dashboard::Dashboard;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::SessionContext;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
pub use plan::{Archival, Clauses, Plan, Setting, Step, Steps};
pub use progress::{Event, Progress};
use redferry_core::Result;
pub use redferry_rds::Restore;
use redferry_throttle::Order;
pub use remap::{Remap, RemapReport};
pub use report::{DifferingRow, Legs, Report, ShardCounts, TablePlan, TableReport};
pub use rollback::Rollback;
pub use settings::Settings;
pub use statement::Statement;
pub use sync::{Applied, Delta, FoundBy};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use views::{ViewReport, ViewStatus};

use self::defined::Intent;
use crate::state::Definitions;

#[non_exhaustive]
pub enum Outcome {
    /// A table that failed or differs is in the report, and is no error of the statement.
    Report(Box<Report>),
    /// What was done, or in a dry run would be, a line each.
    Done(Vec<String>),
    /// The query runs as the batches are read.
    Rows { schema: SchemaRef, batches: BoxStream<'static, Result<RecordBatch>> },
}

/// Runs statements, one after another, on a Tokio runtime.
pub struct Session {
    scope: Scope,
    queries: sql::Queries,
    /// As the caller gave them. The places among them win over a plan's.
    given: Settings,
    declared: plan::Declared,
}

/// What every verb gets.
#[derive(Clone)]
struct Scope {
    settings: Settings,
    progress: Arc<dyn Progress>,
    stop: CancellationToken,
    intent: Intent,
    /// Whether the source leaves out even the rows that were archived after their table was published.
    wants_hot_rows: bool,
    /// In place of the stored ones.
    definitions: Option<Arc<Definitions>>,
    /// Attached locations with their passwords, by the forms in which they are stored.
    logins: Arc<HashMap<String, String>>,
    /// Those that remove what UNLOAD wrote, and cancel the jobs of a cluster.
    tasks: TaskTracker,
    watch: Arc<recording::Watch>,
    /// The state folder that a [`Dashboard`] shows.
    watched_state: tokio::sync::watch::Sender<PathBuf>,
    /// The plan that the statement is part of.
    plan: Option<Arc<redferry_signoff::Plan>>,
}

impl Session {
    pub fn new(settings: Settings) -> Self {
        let scope = Scope {
            settings: settings.clone(),
            progress: Arc::new(|_: Event<'_>| {}),
            stop: CancellationToken::new(),
            intent: Intent::Check,
            wants_hot_rows: false,
            definitions: None,
            tasks: TaskTracker::new(),
            logins: Arc::default(),
            watch: Arc::default(),
            watched_state: tokio::sync::watch::Sender::new(settings.state.clone()),
            plan: None,
        };
        Self { scope, queries: sql::Queries::default(), given: settings, declared: plan::Declared::default() }
    }

    #[must_use]
    pub fn with_progress(mut self, progress: Arc<dyn Progress>) -> Self {
        self.scope.progress = progress;
        self
    }

    /// Once `stop` is cancelled, a migration ends at once with what it has finished, ready to resume, and a
    /// query ends with an error.
    #[must_use]
    pub fn with_stop(mut self, stop: CancellationToken) -> Self {
        self.scope.stop = stop;
        self
    }

    /// Gives a DataFusion context of your own the catalogs `source`, `stage` and `target`, whatever this session has
    /// attached, and redferry's functions. They list the tables that there are now; call it again after a run.
    ///
    /// The context keeps its own settings, memory pool and rules of SQL, and gains the optimizer rule that has servers
    /// aggregate. Names are in lower case.
    pub async fn register(&self, context: &SessionContext) -> Result<()> {
        self.scope.settings.check()?;
        self.scope.unless_stopped(self.queries.register(&self.scope, context).boxed()).await
    }

    /// For an editor: where the word before the byte `cursor` starts, and the names or keywords that could replace it.
    pub async fn complete(&mut self, text: &str, cursor: usize) -> (usize, Vec<String>) {
        self.queries.complete(&self.scope, text, cursor).boxed().await.unwrap_or((cursor, Vec::new()))
    }

    pub async fn execute(&mut self, statement: Statement) -> Result<Outcome> {
        self.queries.forget_completions();
        let Self { scope, queries, declared, .. } = self;
        scope.settings.check()?;
        match statement {
            Statement::Sql(text) => {
                let outcome = scope.unless_stopped(queries.run(scope, &text).boxed()).await;
                outcome.inspect(|_| declared.note_sql(&text))
            }
            Statement::Attach { location, name } => {
                let outcome = scope.unless_stopped(queries.attach(scope, &location, &name).boxed()).await;
                outcome.inspect(|_| declared.note_attachment(scope, &location, &name))
            }
            Statement::Set(setting) => {
                let mut settings = scope.settings.clone();
                setting.apply(&mut settings).and_then(|()| settings.check())?;
                scope.settings = settings;
                Ok(Outcome::Done(Vec::new()))
            }
            Statement::Compare { name, source, target } => {
                let pair = compare::Pair { name, source, target, needs: Default::default() };
                let compare = |scope: Scope| {
                    Box::pin(async move {
                        let found = pair.compare(&scope, queries).boxed().await?;
                        found.error.clone().map_or(Ok(()), Err)?;
                        Ok(Report { ok: found.agrees(), comparisons: vec![found], ..Report::default() }.into())
                    }) as BoxFuture<'_, _>
                };
                scope.recorded("compare", compare).await
            }
            Statement::Cutover => cutover::run(scope, queries, None).boxed().await.map(Outcome::from),
            statement @ (Statement::With(..) | Statement::Explain { .. }) => self.execute_alone(statement).await,
            verb => scope.execute(&verb).await,
        }
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Self::Report(Box::new(report))
    }
}

impl Scope {
    /// The verbs that need nothing of a session. Unboxed, their futures would nest too deep for a caller's crate to
    /// compile.
    fn execute<'a>(&'a self, verb: &'a Statement) -> BoxFuture<'a, Result<Outcome>> {
        let intent = match verb {
            _ if self.settings.dry_run => Intent::Check,
            Statement::Demo | Statement::Migrate => Intent::Keep,
            Statement::Sync => Intent::Refresh,
            _ => Intent::Check,
        };
        let scope = Self { intent, ..self.clone() };
        match verb.recorded_name() {
            Some(name) => Box::pin(async move { scope.recorded(name, |scope| scope.perform(verb)).await }),
            None => scope.perform(verb),
        }
    }

    fn perform(self, verb: &Statement) -> BoxFuture<'_, Result<Outcome>> {
        Box::pin(async move {
            let scope = &self;
            match verb {
                Statement::Demo => demo::run(scope).boxed().await.map(Outcome::from),
                Statement::Migrate => migrate::run(scope).boxed().await.map(Outcome::from),
                Statement::Sync => sync::run(scope).boxed().await.map(Outcome::from),
                Statement::Verify => scope.unless_stopped(verify::run(scope).boxed()).await.map(Outcome::from),
                Statement::VerifyViews { patterns, except } => {
                    scope.unless_stopped(views::verify(scope, patterns, except).boxed()).await.map(Outcome::from)
                }
                Statement::Archive(archival) => scope.unless_stopped(archive::run(scope, archival).boxed()).await,
                Statement::Status => status::run(scope).await.map(Outcome::from),
                Statement::Rollback(depth) => scope.unless_stopped(rollback::run(scope, depth).boxed()).await,
                Statement::Clean => scope.unless_stopped(clean::run(scope).boxed()).await.map(Outcome::Done),
                Statement::Init(out) => scope.unless_stopped(init::run(scope, out).boxed()).await.map(Outcome::Done),
                Statement::Convert(out) => convert::run(scope, out).boxed().await.map(Outcome::from),
                Statement::Assess => scope.unless_stopped(assess::run(scope).boxed()).await.map(Outcome::from),
                Statement::Restore(request) => {
                    scope.unless_stopped(restore::run(scope, Some(request.as_ref())).boxed()).await.map(Outcome::Done)
                }
                Statement::DeleteRestored => {
                    scope.unless_stopped(restore::run(scope, None).boxed()).await.map(Outcome::Done)
                }
                Statement::Report(out) => {
                    scope.unless_stopped(sign_off::run(scope, out).boxed()).await.map(Outcome::Done)
                }
                &Statement::Scheduler(address) => cluster::scheduler(scope, address).boxed().await,
                Statement::Executor { scheduler, address, slots } => {
                    cluster::executor(scope, *address, scheduler, *slots).boxed().await
                }
                Statement::Pause => live::steer(&scope.settings, Order::Pause).await,
                Statement::Resume => live::steer(&scope.settings, Order::Resume).await,
                &Statement::Limit { connections, max_source_load, max_rate } => {
                    let order = Order::Limit { connections, source_load: max_source_load, mb_per_second: max_rate };
                    live::steer(&scope.settings, order).await
                }
                _ => Err(redferry_core::Error::usage("only a verb takes clauses or EXPLAIN")),
            }
        })
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(redferry_core::Error::interrupted()))
    }

    fn notifier(&self) -> Arc<dyn Fn(&str) + Send + Sync> {
        let progress = self.progress.clone();
        Arc::new(move |line| {
            tracing::info!("{line}");
            progress.event(Event::Notice(line));
        })
    }

    fn notice(&self, line: impl std::fmt::Display) {
        self.notifier()(&line.to_string());
    }
}
