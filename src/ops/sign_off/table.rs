//! One table of the report. It is verified only if the state, the records and the history all say so.

use std::sync::Arc;

use redferry_core::{Error, ErrorKind, Result, TableName, TableStatus};
use redferry_signoff::Table;

use super::past::Check;
use crate::ops::TableReport;
use crate::ops::site::Site;
use crate::state::TableState;

pub(super) async fn describe(
    site: Arc<Site>,
    source: String,
    state: TableState,
    check: Option<Check>,
) -> Result<Table> {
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
    let was_verified = report.status == TableStatus::Verified;
    match state.finding.or_else(|| doubt(check.as_ref()?, &report)) {
        _ if !was_verified => {}
        Some(finding) => report.fail(finding),
        None if !is_present => report.fail(Error::new(ErrorKind::Mismatch, "the target no longer has it")),
        None if !is_equal => report.fail(Error::new(ErrorKind::Mismatch, "the stage's receipts are of other rows")),
        None => {}
    }
    let other = check.as_ref().and_then(|check| check.source.as_ref()).filter(|seen| seen.name != source);
    report.warnings.extend(other.map(|seen| format!("it was last held against {}", seen.name)));
    let tells_the_same =
        |it: &Check| it.evidence.status == report.status && it.evidence.generation == report.generation;
    let read = check.filter(tells_the_same).and_then(|check| Some((check.read_at?, check.evidence)));
    let (verified_again_at, evidence) = read.unzip();
    Ok(Table {
        evidence: evidence.unwrap_or_else(|| report.evidence()),
        verified_again_at,
        wave: live.and_then(|live| live.wave.clone()),
        later_changes: later_changes(&site, &state.target),
        source: report.source,
        target: report.target,
        round: report.round,
        shards: report.shards.total,
        quarantined_rows: report.quarantined_rows,
        changes: report.changes,
        warnings: report.warnings,
    })
}

/// Why the history does not bear out that the live generation equals the newest source.
fn doubt(check: &Check, live: &TableReport) -> Option<Error> {
    let why = match &check.source {
        _ if check.evidence.status != TableStatus::Verified => return check.evidence.error.clone(),
        None => "it was rolled back, and has not been held against the source since",
        Some(_) if check.is_outdated => "it has not been held against the newest source",
        Some(_) if check.evidence.generation != live.generation => "it has been replaced since its last check",
        Some(_) => return None,
    };
    Some(Error::new(ErrorKind::SourceChanged, why).with_hint("Run `redferry verify`, or `redferry sync`"))
}

fn later_changes(site: &Site, table: &TableName) -> Vec<String> {
    let archives = site.archives.iter().filter(|archive| archive.hot.as_ref() == Some(table)).map(|archive| {
        format!("{} rows are in the archive {}", archive.listed().map(|part| part.sum.rows).sum::<u64>(), archive.name)
    });
    let remaps = site.remaps.of(table).into_iter().map(|remap| {
        let how = if remap.is_swapped { "has been replaced by new ids" } else { "has new ids beside it" };
        format!("column {} {how}", remap.rules.from)
    });
    archives.chain(remaps).collect()
}
