//! A run in the local warehouse. It writes the table anew, and readers see that only once it has passed its check.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::Utc;
use futures::{FutureExt, TryStreamExt};
use redferry_core::remap::{Applied, Bound, Closing, Dialect, Rules, Tally, error_table};
use redferry_core::{Result, short_hash};
use redferry_throttle::schedule::side_by_side;

use super::lookups::{Lookups, allowance};
use super::subject::{Ended, Subject};
use crate::engine::{Allowance, PartPlan, Rows, check_equal};
use crate::stored::{io_fault, remove};
use crate::target::{LedgerRun, LocalTable, RemapFolder, RemapLedger};

async fn rows_in(subject: &Subject<'_>, folder: &RemapFolder) -> Result<Rows> {
    match &subject.mapping {
        Some(mapping) => Ok(Rows::loaded(&folder.record().held(mapping), folder.paths())),
        None => Rows::foreign(&subject.name, folder.paths()).await,
    }
}

/// Differs if anything that the run reads does.
fn run_id(folder: &RemapFolder, bound: &Bound, lookups: &Lookups, parts: u32) -> Result<String> {
    let mut read = format!("{} {:?} {} {parts}", bound.rules.id(), bound.applied.key, lookups.fingerprint());
    for path in folder.paths() {
        let file = path.metadata().map_err(io_fault(&path))?;
        read += &format!("\n{} {} {:?}", path.display(), file.len(), file.modified().ok());
    }
    Ok(short_hash(&read))
}

pub(super) async fn fill(subject: &Subject<'_>, table: &LocalTable, rules: &Rules, lookups: &Lookups) -> Result<Ended> {
    let (folder, allowance) = (table.remap_folder(subject.shadow)?, allowance(subject.scope)?);
    let before = rows_in(subject, &folder).await?;
    let bound = Arc::new(Bound::new(rules, &before.shape, folder.record(), lookups.types())?);
    let rows = before.count(allowance).await?;
    let parts = lookups.parts(subject.scope, rules, rows);
    let (id, begun_at) = (run_id(&folder, &bound, lookups, parts)?, Utc::now().timestamp_micros());
    let run = LedgerRun { table: subject.name.to_string(), from: rules.from.clone(), id, parts, begun_at };
    let ledger = folder.ledger(&rules.from);
    let done = ledger.open(&run)?;
    let mut tallies: Vec<_> = done.values().map(|row| row.tally).collect();
    subject.started(rules, rows, parts, tallies.iter().copied().sum());

    let after = before.afterwards(&bound, (0..parts).map(|part| ledger.rows_of(&run, part)).collect());
    if done.len() < parts as usize {
        if !ledger.split().exists() {
            before.split(&bound, &ledger.split(), parts, allowance).await?;
        }
        let (lookups, split) = (lookups.split(&bound, parts, allowance).await?, ledger.split());
        let plan =
            PartPlan { rows: after.clone(), bound: bound.clone(), lookups, split, allowance: allowance.shared() };
        let (plan, missing) = (Arc::new(plan), (0..parts).filter(|part| !done.contains_key(part)));
        let works = missing.map(|part| fill_part(plan.clone(), ledger.clone(), run.clone(), part).boxed()).collect();
        let mut ended = side_by_side(works, allowance.cores);
        while let Some(tally) = ended.try_next().await? {
            tallies.push(tally);
            subject.part_done(tally, tallies.len(), parts);
        }
    }
    remove(&ledger.split())?;

    let errors = Rows::loaded(&error_table(), (0..parts).map(|part| ledger.errors_of(part)).collect());
    let (closing, applied) = close(subject, &bound, [&before, &after, &errors], allowance).boxed().await?;
    let tally: Tally = tallies.into_iter().sum();
    if closing.check(tally).is_ok() {
        let applied = Applied { rules: rules.id(), lookups: lookups.fingerprint(), run: run.id, ..applied };
        folder.install(&ledger.rows(), bound.record.with(applied))?;
    } else {
        ledger.clear()?;
    }
    Ok(Ended { parts, parts_resumed: done.len() as u32, tally, closing })
}

async fn fill_part(plan: Arc<PartPlan>, ledger: RemapLedger, run: LedgerRun, part: u32) -> Result<Tally> {
    let tally = plan.run(part, ledger.rows_of(&run, part), ledger.errors_of(part)).await?;
    ledger.commit(&run, part, tally).map(|()| tally)
}

/// Reads the old files, the new ones and the errors again.
async fn close(
    subject: &Subject<'_>,
    bound: &Bound,
    [before, after, errors]: [&Rows; 3],
    allowance: Allowance,
) -> Result<(Closing, Applied)> {
    let (others, mut applied) = (bound.others(), bound.applied.clone());
    let (mut old_lists, mut new_lists) = (vec![others.as_slice()], vec![others.as_slice()]);
    // Only a table that answers to receipts needs the sums of all its columns.
    if subject.mapping.is_some() {
        old_lists.extend((bound.present().len() > others.len()).then(|| bound.present()));
        new_lists.push(&bound.shape.fields);
    }
    let (old, _) = before.totals(&old_lists, &[], allowance).await?;
    let (new, counts) = after.totals(&new_lists, &bound.sql(Dialect::DataFusion).closing_counts(), allowance).await?;
    applied.note_change(old[old.len() - 1], new[new.len() - 1]);
    let errors = errors.count(allowance).await?;
    Ok((
        Closing { filled: counts[0], null_ids: counts[1], errors, others_before: old[0], others_after: new[0] },
        applied,
    ))
}

/// Parquet has its names within each file, so all are written again. Returns where another tool's files were put.
pub(super) async fn swap(subject: &Subject<'_>, table: &LocalTable) -> Result<Option<PathBuf>> {
    let (folder, allowance) = (table.remap_folder(subject.shadow)?, allowance(subject.scope)?);
    let (before, record, next) = (rows_in(subject, &folder).await?, folder.record(), folder.scratch()?);
    let (files, stem) = (before.files(), short_hash(&format!("{record:?}")));
    let paths: Vec<_> = (0..files.len()).map(|at| next.join(format!("swap-{stem}-{at:05}.parquet"))).collect();
    let after = before.swapped(record, paths);
    let copies = files.into_iter().zip(after.files()).map(|(old, new)| old.copy_to(new, allowance.shared()).boxed());
    let copies: Vec<_> = copies.collect();
    side_by_side(copies, allowance.cores).try_collect::<()>().await?;
    let all = [before.shape.fields.as_slice()];
    let (found, expected) = (after.totals(&all, &[], allowance).await?.0, before.totals(&all, &[], allowance).await?.0);
    check_equal("the swapped copy", found[0], expected[0])?;
    folder.install(&next, record.swapped())?;
    folder.give_up_originals()
}
