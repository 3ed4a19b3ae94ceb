//! `report`: gathers the evidence from the stage's receipts, the target's records and the state. It reads no rows.

mod past;
mod table;

use std::collections::HashSet;
use std::path::Path;

use chrono::{SecondsFormat, Utc};
use futures::TryStreamExt;
use redferry_core::{Error, ErrorKind, Result, TableStatus};
use redferry_signoff::{Document, Format};
use redferry_throttle::schedule::side_by_side;

use self::past::Past;
use super::places::Places;
use super::selection::Selection;
use super::site::{Access, Site};
use super::{Gate, Scope, cutover, status};
use crate::state::{History, TableState};
use crate::stored::io_fault;

const REPORT_FORMAT: u32 = 1;
const TABLES_AT_ONCE: usize = 16;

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
        ..Document::default()
    };
    let mut past = Past::read(&History(settings.state.clone()), &mut document)?;
    if let Some(gate) = cutover::newest_gate(&settings.state)? {
        document.cutover = Some(in_words(&gate, past.rolled_back_at.as_deref()));
        // A pair that a later plan has dropped no longer counts.
        if let Some(round) = gate.rounds.last() {
            round.comparisons.iter().for_each(|it| past.compare(&round.started_at, it.for_sign_off()));
        }
    }

    let known = known_tables(overview.tables.into_iter().map(|(table, _)| table).collect(), &site, &past);
    let migrated: HashSet<_> = known.iter().map(|table| table.source.to_string()).collect();
    let of_source = past.source.iter().flat_map(|source| &source.tables);
    document.not_migrated = of_source.filter(|name| !migrated.contains(*name)).cloned().collect();
    let works = Selection::new(settings)?.choose(known, |table| &table.source)?.into_iter().map(|table| {
        let check = past.checks.remove(&table.target.to_string());
        table::describe(site.clone(), document.source.clone(), table, check)
    });
    document.tables = side_by_side(works.collect(), TABLES_AT_ONCE).try_collect().await?;
    document.tables.sort_by(|left, right| left.source.cmp(&right.source));
    (document.left_out, document.is_unfinished) = (migrated.len() - document.tables.len(), !memo.finished);
    document.comparisons = past.comparisons.into_values().map(|(_, comparison)| comparison).collect();
    let unverified = || document.tables.iter().filter(|table| table.evidence.status != TableStatus::Verified);
    let all_agree = unverified().next().is_none() && document.comparisons.iter().all(|it| it.agrees);
    if settings.list_rows {
        let rows = unverified().filter_map(|table| past.differing_rows.remove(&table.source));
        document.differing_rows = Some(rows.flatten().collect());
    } else {
        hide_values(&mut document);
    }
    document.ok = memo.finished && all_agree && !document.tables.is_empty();
    if settings.dry_run {
        return Ok(vec![document.verdict(), format!("would write {}", out.display())]);
    }
    out.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(io_fault(out))?;
    std::fs::write(out, format.write(&document)?).map_err(io_fault(out))?;
    Ok(vec![document.verdict(), format!("wrote {}", out.display())])
}

/// The state's tables, and those of the target that it has lost.
fn known_tables(mut known: Vec<TableState>, site: &Site, past: &Past) -> Vec<TableState> {
    let in_state: HashSet<_> = known.iter().map(|table| table.source.to_string()).collect();
    let in_source: HashSet<_> = past.source.iter().flat_map(|source| &source.tables).collect();
    let is_lost = |name: String| in_state.is_empty() || (!in_state.contains(&name) && in_source.contains(&name));
    let lost =
        site.standings.values().map(|standing| standing.history.clone()).filter(|it| is_lost(it.source.to_string()));
    let error = Error::usage("the state folder does not know it").with_hint("`redferry migrate` takes it up again");
    known.extend(lost.map(|it| TableState {
        source: it.source,
        target: it.target,
        error: Some(error.clone()),
        ..Default::default()
    }));
    known
}

/// The message of an unfit value names its row by its key, and that of a query or a server may quote any value.
fn hide_values(document: &mut Document) {
    use ErrorKind::{Damaged, Interrupted, Mismatch, SourceChanged};
    let of_tables = document.tables.iter_mut().map(|table| &mut table.evidence.error);
    let errors = of_tables.chain(document.timeline.iter_mut().map(|statement| &mut statement.error)).flatten();
    for error in errors.filter(|error| !matches!(error.kind(), Damaged | Interrupted | Mismatch | SourceChanged)) {
        let what =
            if error.kind() == ErrorKind::Unfit { "it holds something that cannot arrive whole" } else { "it failed" };
        *error =
            Error::new(error.kind(), what).with_hint("`redferry report --rows` has the cause, which may quote a row");
    }
}

fn in_words(gate: &Gate, rolled_back_at: Option<&str>) -> String {
    let times = gate.rounds.last().zip(rolled_back_at);
    let is_undone = times.is_some_and(|(round, time)| past::is_not_before(time, &round.started_at));
    let state = match gate {
        _ if is_undone => "tables were rolled back during or after the last round",
        Gate { is_complete: true, .. } => "complete",
        Gate { is_open: true, .. } => "the gate is open",
        _ => "the gate is closed",
    };
    format!("{state}; clean rounds in a row: {}, of {} needed", gate.clean_in_a_row, gate.needed)
}
