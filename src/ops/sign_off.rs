//! `report`: gathers the evidence from the stage's receipts, the target's records and the state. It reads no rows.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use futures::TryStreamExt;
use redferry_core::{Error, ErrorKind, Result, TableStatus};
use redferry_signoff::{Document, Evidence, Format, Table};
use redferry_throttle::schedule::side_by_side;

use super::places::Places;
use super::selection::Selection;
use super::site::{Access, Site};
use super::{Gate, Scope, TableReport, cutover, status};
use crate::state::{History, TableState};
use crate::stored::io_fault;

const REPORT_FORMAT: u32 = 1;
const TABLES_AT_ONCE: usize = 16;

/// The newest check of each table by `verify`, with its time, by target name.
type Checks = HashMap<String, (String, Evidence)>;

pub(super) async fn run(scope: &Scope, out: &Path) -> Result<Vec<String>> {
    let (format, settings) = (Format::of(out)?, &scope.settings);
    let ((memo, overview), places) = (status::open(settings).await?, Places::of(scope)?);
    let (site, shown) = (Site::open(scope, &places, Access::Read).await?, places.report());
    let mut document = Document {
        format: REPORT_FORMAT,
        written_at: Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true),
        version: env!("CARGO_PKG_VERSION").into(),
        // The evidence is of the source that the rounds read, whatever is named now.
        source: memo.source,
        stage: shown.stage,
        target: shown.target,
        cutover: cutover::newest_gate(&settings.state)?.as_ref().map(in_words),
        ..Document::default()
    };
    let mut checks = add_history(&History(settings.state.clone()), &mut document)?;

    let mut known = Vec::from_iter(overview.tables.into_iter().map(|(table, _)| table));
    if known.is_empty() {
        let histories = site.standings.values().map(|standing| standing.history.clone());
        let status = TableStatus::Verified;
        known.extend(histories.map(|it| TableState {
            source: it.source,
            target: it.target,
            status,
            ..Default::default()
        }));
    }
    let count = known.len();
    let works = Selection::new(settings)?.choose(known, |table| &table.source)?.into_iter().map(|table| {
        let check = checks.remove(&table.target.to_string());
        describe(site.clone(), table, check)
    });
    document.tables = side_by_side(works.collect(), TABLES_AT_ONCE).try_collect().await?;
    document.tables.sort_by(|left, right| left.source.cmp(&right.source));
    if let left_out @ 1.. = count - document.tables.len() {
        document.warnings.push(format!("--tables and --exclude leave {left_out} migrated tables out of this report"));
    }
    if !memo.finished {
        document.warnings.push("the last run is unfinished".into());
    }
    let all_verified = document.tables.iter().all(|table| table.evidence.status == TableStatus::Verified);
    document.ok = memo.finished && all_verified && !document.tables.is_empty();
    if !settings.list_rows {
        hide_values(&mut document);
    }
    if settings.dry_run {
        return Ok(vec![document.verdict(), format!("would write {}", out.display())]);
    }
    out.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(io_fault(out))?;
    std::fs::write(out, format.write(&document)?).map_err(io_fault(out))?;
    Ok(vec![document.verdict(), format!("wrote {}", out.display())])
}

fn add_history(history: &History, document: &mut Document) -> Result<Checks> {
    let (mut checks, mut views, mut rows) = (Checks::new(), BTreeMap::new(), Vec::new());
    for entry in history.entries()? {
        let entry = entry?;
        let (verb, time) = (entry.statement.verb.as_str(), &entry.statement.started_at);
        if ["demo", "migrate", "sync", "verify"].contains(&verb) && entry.statement.seconds.is_some() {
            (document.warnings, rows) = (entry.warnings, entry.differing_rows);
        }
        checks.extend(entry.checks.into_iter().map(|(table, found)| (table, (time.clone(), found))));
        views.extend(entry.views.into_iter().map(|view| (view.name.clone(), view)));
        if !entry.objects.is_empty() {
            document.objects = entry.objects;
        }
        document.consistency = entry.consistency.or(document.consistency.take());
        document.timeline.push(entry.statement);
    }
    (document.views, document.differing_rows) = (views.into_values().collect(), Some(rows));
    document.plans = history.plans()?;
    Ok(checks)
}

async fn describe(site: Arc<Site>, state: TableState, check: Option<(String, Evidence)>) -> Result<Table> {
    let (mut report, live) = (TableReport::new(&state.source, &state.target), site.publications(&state.target).last());
    (report.status, report.error) = (state.status, state.error);
    if let Some(live) = live {
        (report.generation, report.round) = (Some(live.generation.clone()), Some(live.round));
        report.set_target(live.checksum);
        match site.stage.table(&state.target).whole_generation(&live.generation).await {
            Ok((generation, receipts)) => {
                (report.shards.total, report.warnings) = (receipts.len(), generation.mapping.notes());
                report.set_receipts(&receipts);
            }
            Err(error) if error.kind() == ErrorKind::Damaged => report.fail(error),
            Err(error) => return Err(error),
        }
    }
    let is_present = live.is_some() && site.standings.get(&state.target).is_some_and(|standing| standing.is_present);
    let is_equal = report.checksum.stage == report.checksum.target && report.rows.stage == report.rows.target;
    match state.finding.clone() {
        _ if report.status != TableStatus::Verified => {}
        Some(finding) => report.fail(finding),
        None if !is_present => report.fail(Error::new(ErrorKind::Mismatch, "the target no longer has it")),
        None if !is_equal => report.fail(Error::new(ErrorKind::Mismatch, "the stage's receipts are of other rows")),
        None => {}
    }
    // A check holds until its generation is replaced, or what it found is mended. It never makes a table look better.
    let holds = |(_, found): &(String, Evidence)| match found.status {
        _ if found.generation != report.generation => false,
        TableStatus::Different => state.finding.is_some(),
        _ => report.status == TableStatus::Verified,
    };
    let (verified_again_at, evidence) = check.filter(holds).unzip();
    Ok(Table {
        evidence: evidence.unwrap_or_else(|| report.evidence()),
        verified_again_at,
        wave: live.and_then(|live| live.wave.clone()),
        source: report.source,
        target: report.target,
        round: report.round,
        shards: report.shards.total,
        quarantined_rows: report.quarantined_rows,
        changes: report.changes,
        warnings: report.warnings,
    })
}

/// The error of an unfit value names its row by its key.
fn hide_values(document: &mut Document) {
    let of_tables = document.tables.iter_mut().map(|table| &mut table.evidence.error);
    let errors = of_tables.chain(document.timeline.iter_mut().map(|statement| &mut statement.error)).flatten();
    for error in errors.filter(|error| error.kind() == ErrorKind::Unfit) {
        *error = Error::unfit("it holds something that cannot arrive whole")
            .with_hint("`redferry report --rows` and `redferry status` say what, and may name a row");
    }
    document.differing_rows = None;
}

fn in_words(gate: &Gate) -> String {
    let state = match gate {
        Gate { is_complete: true, .. } => "complete",
        Gate { is_open: true, .. } => "the gate is open",
        _ => "the gate is closed",
    };
    format!("{state}; clean rounds in a row: {}, of {} needed", gate.clean_in_a_row, gate.needed)
}
