//! `cutover`: one round of the dual run. Every round does the work of the final one, so that its time predicts that.
//!
//! A round sums every shard at the source while it syncs, and sums it again after all waves and comparisons. If both
//! sums agree everywhere, the whole source was, at one moment between them, what the target now holds.

mod gate;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use chrono::{SecondsFormat, Utc};
use gate::Record;
pub(super) use gate::newest_gate;
pub use gate::{Gate, Round, WaveResult};
use redferry_core::{Error, ErrorKind, History, Method, Result, TableStatus, short_hash};

use super::compare::Pair;
use super::places::Places;
use super::sql::Queries;
use super::{Applied, Outcome, Report, Rollback, Scope, Statement, TableReport};
use crate::state::Definitions;

/// Without `pairs`, those of the last round hold.
pub(super) async fn run(scope: &Scope, queries: &mut Queries, pairs: Option<Vec<Pair>>) -> Result<Report> {
    let (settings, places) = (&scope.settings, Places::of(scope)?);
    if !settings.tables.is_empty() || !settings.exclude.is_empty() || settings.wave.is_some() {
        return Err(Error::usage("a round of the cut-over takes every migrated table")
            .with_hint("Leave out --tables, --exclude and the wave; `redferry sync` takes them"));
    }
    let mut record = Record::read(&settings.state)?;
    record.needed = settings.clean_rounds.or(record.needed);
    let queries = pairs.is_some().then_some(queries);
    record.pairs = pairs.unwrap_or(record.pairs);
    let definitions = Definitions::read(&settings.state)?;
    let derived: Vec<_> = definitions.tables().iter().filter(|table| table.definition.query.is_some()).collect();
    let subject = serde_json::to_string(&(places.target.to_string(), derived, &record.pairs));
    let subject = short_hash(&subject.map_err(Error::internal)?);
    let gate = record.gate(&subject);
    if settings.dry_run {
        return Ok(Report { ok: true, cutover: Some(gate), ..places.report() });
    }
    if settings.final_round && !gate.is_open {
        let message =
            format!("the gate is closed: {} of {} rounds in a row are clean", gate.clean_in_a_row, gate.needed);
        return Err(Error::usage(message).with_hint("Run more rounds without --final before you stop the writes"));
    }

    let (started, started_at) = (Instant::now(), Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true));
    let mut round = Round { started_at, is_final: settings.final_round, subject: subject.clone(), ..Round::default() };
    let ended = Box::pin(one_round(scope, &places, queries, &record.pairs, &mut round)).await;
    let error = ended.as_ref().map_or_else(Some, |report| report.error.as_ref());
    // A round that the user stopped, or that could not begin as it was asked for, says nothing of the data.
    let has_begun = round.seconds > 0.0;
    if error.is_some_and(|it| it.kind() == ErrorKind::Interrupted || (it.kind() == ErrorKind::Usage && !has_begun)) {
        return ended;
    }
    round.seconds = started.elapsed().as_secs_f64();
    let comparisons = round.comparisons.clone();
    round.comparisons.iter_mut().for_each(|comparison| comparison.examples.clear());
    let ok = round.is_clean && !(round.is_final && round.source_moved);
    record.rounds.push(round);
    record.write(&settings.state)?;
    Ok(Report {
        ok,
        comparisons,
        cutover: Some(record.gate(&subject)),
        seconds: started.elapsed().as_secs_f64(),
        ..ended?
    })
}

async fn report_of(scope: &Scope, verb: Statement) -> Result<Report> {
    match scope.execute(&verb).await? {
        Outcome::Report(report) => Ok(*report),
        _ => Err(Error::internal("a verb gave no report")),
    }
}

async fn one_round(
    scope: &Scope,
    places: &Places,
    mut queries: Option<&mut Queries>,
    pairs: &[Pair],
    round: &mut Round,
) -> Result<Report> {
    let mut scope = scope.clone();
    scope.settings.full_check = true;
    scope.settings.allow_source_changes &= !round.is_final;
    let synced = report_of(&scope, Statement::Sync).await?;
    if synced.error.is_some() {
        return Ok(synced);
    }
    round.seconds = synced.seconds;
    round.rows_exported = synced.tables.iter().filter_map(|table| table.sync).map(|delta| delta.rows_exported).sum();
    for pair in pairs {
        scope.notice(format_args!("comparing {}", pair.name));
        let mut own = Queries::default();
        if queries.is_none() {
            own.provide(&scope, &pair.needs).await?;
        }
        round.comparisons.push(pair.compare(&scope, queries.as_deref_mut().unwrap_or(&mut own)).await?);
    }
    let mut report = report_of(&scope, Statement::Verify).await?;
    (report.consistency, report.views) = (synced.consistency, synced.views);
    report.warnings.extend(synced.warnings.into_iter().filter(|it| !report.warnings.contains(it)).collect::<Vec<_>>());
    let mut synced: HashMap<_, _> = synced.tables.into_iter().map(|table| (table.target.clone(), table)).collect();
    let has_moved = |table: &TableReport| table.status == TableStatus::SourceChanged;
    round.source_moved = report.tables.iter().any(has_moved);
    if round.is_final && report.tables.iter().any(|table| table.method == Some(Method::File)) {
        report.warnings.push("the source is a file, so only you can know that no write came after it was made".into());
    }

    let standings = places.open_target(&scope).await?.standings().await?;
    let histories: HashMap<_, _> = standings.iter().map(|it| (it.history.target.to_string(), &it.history)).collect();
    let mut waves: BTreeMap<Option<String>, Wave<'_>> = BTreeMap::new();
    for table in &mut report.tables {
        let (history, sync) = (histories.get(&table.target).copied(), synced.remove(&table.target));
        let wave = waves.entry(history.and_then(|history| history.live()?.wave.clone())).or_default();
        table.sync = sync.as_ref().and_then(|sync| sync.sync);
        let mut faults = Vec::new();
        if let Some(sync) = sync.filter(|sync| sync.status != TableStatus::Verified) {
            (table.status, table.error) = (sync.status, sync.error);
            faults.push(table.error.as_ref().map_or("it was held back with its wave", Error::message).to_owned());
        } else if !has_moved(table) {
            faults.extend(table.error.as_ref().map(|error| error.message().to_owned()));
        }
        let mut is_wrong = table.status == TableStatus::Different;
        // While the source moves, a pair may differ for that reason alone.
        for (pair, _) in
            pairs.iter().zip(&round.comparisons).filter(|(_, found)| found.differs() && !round.source_moved)
        {
            if history.is_some_and(|history| reads(pair, history)) {
                faults.push(format!("the queries of {} differ", pair.name));
                is_wrong = true;
            }
        }
        let was_changed = table.sync.is_some_and(|delta| delta.applied != Applied::Nothing);
        wave.changed.extend(history.filter(|_| was_changed).map(|history| (history, is_wrong)));
        wave.first_round = history.and_then(|it| it.publications.first()).map_or(wave.first_round, |it| it.round);
        (wave.tables, wave.is_wrong) = (wave.tables + 1, wave.is_wrong || is_wrong);
        wave.faults.extend(faults.into_iter().map(|fault| format!("{}: {fault}", table.source)));
    }
    let mut waves = Vec::from_iter(waves);
    waves.sort_by_key(|(_, wave)| wave.first_round);
    for (name, wave) in waves {
        round.waves.push(wave.conclude(&scope, name).await);
    }
    let agree = round.comparisons.iter().all(|comparison| comparison.agrees());
    round.is_clean = agree && round.waves.iter().all(|wave| wave.faults.is_empty());
    Ok(report)
}

/// A table that is read only through a view of Redshift's is not found.
fn reads(pair: &Pair, table: &History) -> bool {
    let (sql, name) = (pair.target.to_lowercase().replace('"', ""), table.target.to_string());
    let is_part_of_name = |sign: char| sign.is_alphanumeric() || sign == '_';
    sql.match_indices(&name)
        .any(|(at, _)| !sql[..at].ends_with(is_part_of_name) && !sql[at + name.len()..].starts_with(is_part_of_name))
}

#[derive(Default)]
struct Wave<'a> {
    tables: usize,
    first_round: u32,
    faults: Vec<String>,
    /// Whether readers see something wrong. A sync that fails has published nothing.
    is_wrong: bool,
    /// The tables that this round has changed, and whether each is wrong.
    changed: Vec<(&'a History, bool)>,
}

impl Wave<'_> {
    /// Rolls the wave back if it is wrong. Tables of no wave go back each by itself.
    async fn conclude(self, scope: &Scope, name: Option<String>) -> WaveResult {
        let goes_back = |&(history, is_wrong): &(&History, bool)| {
            let is_wrong = if name.is_some() { self.is_wrong } else { is_wrong };
            (is_wrong && history.publications.len() > 1).then(|| history.source.clone())
        };
        let mut scope = scope.clone();
        let tables = scope.settings.only.insert(Arc::new(self.changed.iter().filter_map(goes_back).collect())).len();
        let mut result = WaveResult { name, tables: self.tables, faults: self.faults, rolled_back: 0 };
        if tables > 0 {
            let report = report_of(&scope, Statement::Rollback(Rollback::Previous)).await;
            match report.and_then(|report| report.tables.into_iter().find_map(|it| it.error).map_or(Ok(()), Err)) {
                Ok(()) => result.rolled_back = tables,
                Err(error) => result.faults.push(format!("it could not be rolled back: {error}")),
            }
        }
        result
    }
}
