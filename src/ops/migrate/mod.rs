//! `migrate`: the coordinator. It alone touches the state and the target; shards run as plans of their own.

mod consistency;
mod dry_run;
mod enrol;
mod generation;
mod pipeline;
mod round;
mod shard;
mod table;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures::{FutureExt, TryStreamExt, future};
use redferry_core::{Error, ErrorKind, Result, Table, TableName, TableStatus};
use tokio::sync::OnceCell;

use super::places::Places;
use super::reader::Reader;
use super::retry::side_by_side_within;
use super::selection::Selection;
use super::site::{Access, Site};
use super::{Event, Report, Scope, TableReport, live};
use crate::location::Location;
use crate::source::{Source, Stability};
use crate::state::{Memo, State, TableState};
use crate::target::{Planned, Target};

/// What all tables of one run share.
struct Run {
    scope: Scope,
    memo: Memo,
    reader: Reader,
    site: Arc<Site>,
    state: Arc<State>,
    snapshot: OnceCell<Result<Option<String>>>,
}

pub(super) async fn run(scope: &Scope) -> Result<Report> {
    let (started, settings) = (Instant::now(), &scope.settings);
    let (selection, places) = (Selection::new(settings)?, Places::of(scope)?);
    if settings.snapshot && places.target.redshift().is_none() {
        return Err(Error::usage("--snapshot needs Redshift as the target").with_hint("Leave it out"));
    }
    let reader = scope.unless_stopped(Reader::open(scope, places.source()?)).await?;
    let source = reader.source.as_ref();
    let catalog = source.catalog();
    let names = catalog.target_names();
    let mut tables = selection.choose(catalog.tables.iter().collect(), |table| &table.name)?;
    // The largest table sets the end of the run, so it starts first.
    tables.sort_by_key(|table| std::cmp::Reverse(table.estimated_bytes));
    let tables: Vec<_> = tables.into_iter().filter_map(|table| Some((table, names.get(&table.name)?))).collect();
    let consistency = Some(stated_consistency(scope, source));
    let mut report = Report { consistency, warnings: catalog.warnings.clone(), ..places.report() };
    if tables.is_empty() {
        report.warnings.push("the source has no tables".into());
    }
    if settings.dry_run {
        let policy = round::next_memo(settings, &places, places.memo.as_ref(), source)?.policy;
        report.conclude(scope.unless_stopped(dry_run::plan(scope, source, &places.target, &tables, policy)).await?);
        return Ok(report);
    }

    places.check_reach()?;
    let state = Arc::new(State::open(&settings.state)?);
    let _listener = live::serve(scope, state.clone(), reader.throttle.clone());
    // Read again, now that no other process can be writing it.
    let mut memo = round::next_memo(settings, &places, Memo::read(&settings.state)?.as_ref(), source)?;
    let site = scope.unless_stopped(Box::pin(Site::open(scope, &places, Access::Write))).await?;
    for warning in scope.unless_stopped(Box::pin(preflight(&site, &places, &tables))).await? {
        scope.notice(format_args!("warning: {warning}"));
        report.warnings.push(warning);
    }
    round::number(&mut memo, &site);
    let states = enrol::enrol(scope, &state, source, &selection, &tables, &mut report.warnings)?;
    memo.write(&settings.state)?;
    let run =
        Arc::new(Run { scope: scope.clone(), memo, reader: reader.clone(), site, state, snapshot: OnceCell::new() });

    let sizes: Vec<_> = tables.iter().map(|(table, _)| (table.name.to_string(), table.estimated_bytes)).collect();
    scope.progress.event(Event::Started { tables: &sizes });
    let mut reports: HashMap<_, _> =
        tables.iter().map(|(table, target)| (table.name.clone(), TableReport::new(&table.name, target))).collect();
    let all_tables = reader.governed(Box::pin(run.migrate_all(states, &mut reports, &mut report.warnings)));
    let ended = scope.unless_stopped(all_tables).await.and(run.state.flush());
    let finished = ended.is_ok() && !reports.values().any(can_resume);
    let recorded = if finished { Memo { finished, ..run.memo.clone() }.write(&settings.state) } else { Ok(()) };
    report.error = ended.and(recorded).err();
    let was_done = |table: &&TableReport| table.status == TableStatus::Verified && table.shards.exported == 0;
    if let done @ 1.. = reports.values().filter(was_done).count() {
        report.warnings.push(format!(
            "{done} of the tables were staged already, and their figures are from then; \
             `redferry verify` reads all sides again, and --restart copies afresh"
        ));
    }
    let read: Option<u64> = reports.values().map(|table| table.rows.source).sum();
    if let Some((read, stated)) = read.zip(source.stated_rows()).filter(|_| reports.len() == catalog.tables.len())
        && read < stated
    {
        report.warnings.push(format!(
            "the file holds {read} rows, and its exporter estimated {stated}; make sure that no data was taken out of it"
        ));
    }
    report.conclude(reports.into_values().collect());
    report.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}

/// Fails now on what would otherwise fail after hours of export. Returns warnings.
async fn preflight(site: &Site, places: &Places, tables: &[(&Table, &TableName)]) -> Result<Vec<String>> {
    if matches!(places.stage, Location::Local(_)) {
        return Ok(Vec::new());
    }
    let manifest = site.stage.write_probe().await?;
    let Target::Redshift(redshift) = &site.target else { return Ok(Vec::new()) };
    let planned = |&(table, target): &(&Table, &TableName)| Planned {
        target: target.clone(),
        estimated_bytes: table.estimated_bytes,
    };
    redshift.preflight(&tables.iter().map(planned).collect::<Vec<_>>(), &manifest).await
}

impl Run {
    async fn migrate_all(
        self: &Arc<Self>,
        states: Vec<TableState>,
        reports: &mut HashMap<TableName, TableReport>,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let works = states.into_iter().map(|state| table::migrate(self.clone(), state)).collect();
        let run = self.clone();
        let loaded = side_by_side_within(works, move || run.reader.connections() + run.site.window());
        // A table that waits for readers takes no place from those that are still to be loaded.
        let run = self.clone();
        let mut ended = loaded
            .map_ok(move |table| match run.memo.wave {
                Some(_) => future::ok(table).boxed(),
                None => table::publish(run.clone(), table).map(Ok).boxed(),
            })
            .try_buffer_unordered(usize::MAX);
        let mut waiting = Vec::new();
        while let Some(table) = ended.try_next().await? {
            self.scope.progress.event(Event::TableDone(&table.report));
            reports
                .insert(table.state.source.clone(), TableReport { round: table.state.round, ..table.report.clone() });
            waiting.extend(table.ready.is_some().then_some(table));
        }
        if waiting.is_empty() {
            return Ok(());
        }
        if reports.values().any(|table| table.error.is_some()) {
            let count = waiting.len();
            warnings.push(format!("{count} tables are loaded but not published, because others of their wave failed"));
            return Ok(());
        }
        self.scope.notice(format_args!("publishing {} tables together", waiting.len()));
        self.site.target.publish(waiting.iter_mut().filter_map(|table| table.ready.take()).collect()).await?;
        for mut table in waiting {
            table.conclude(self, Ok(()));
            reports.insert(table.state.source, table.report);
        }
        Ok(())
    }

    /// The snapshot from before this round. The first table that has something to load takes it.
    async fn snapshot(&self) -> Result<Option<String>> {
        let take = || async {
            let (Target::Redshift(redshift), true, None) =
                (&self.site.target, self.scope.settings.snapshot, &self.memo.snapshot)
            else {
                return Ok(self.memo.snapshot.clone());
            };
            let snapshot = Some(redshift.snapshot(self.memo.round).await?);
            Memo { snapshot: snapshot.clone(), ..self.memo.clone() }.write(&self.scope.settings.state)?;
            Ok(snapshot)
        };
        self.snapshot.get_or_init(take).await.clone()
    }
}

fn stated_consistency(scope: &Scope, source: &dyn Source) -> String {
    let across_shards = match (source.stability() == Stability::AnyTime, scope.settings.allow_source_changes) {
        (false, _) => "",
        (true, false) => ", and a table is published only if no shard has changed by the end of its export",
        (true, true) => ", at a moment of its own: a row that moved between shards meanwhile is missing or doubled",
    };
    format!("{}{across_shards}", source.consistency())
}

/// Whether the same command, with the same source, would get further with this table.
fn can_resume(table: &TableReport) -> bool {
    let needs_a_change =
        |error: &Error| matches!(error.kind(), ErrorKind::Unfit | ErrorKind::Usage | ErrorKind::Source);
    table.status == TableStatus::Failed && !table.error.as_ref().is_some_and(needs_a_change)
}
