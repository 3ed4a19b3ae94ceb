//! `rollback`: checks earlier generations against their own receipts, and publishes them together. It reads no source.

mod choice;
mod everything;

use std::sync::Arc;
use std::time::Instant;

use choice::Choice;
pub use choice::Rollback;
use futures::{StreamExt, TryStreamExt};
use redferry_core::{Error, ErrorKind, History, Publication, Receipt, Result, TableStatus};
use redferry_throttle::schedule::side_by_side;

use super::places::Places;
use super::publish::fill;
use super::selection::Selection;
use super::site::{Access, Site, staged_total};
use super::{Event, Outcome, Scope, Settings, TableReport};
use crate::engine::check_equal;
use crate::state::{Definitions, State, TableState};
use crate::target::{Ready, Swap, Target};

/// One table's way back.
#[derive(Clone)]
struct Step {
    history: History,
    kept: Vec<Publication>,
    /// The last of `kept`.
    to: Publication,
    snapshot: Option<String>,
}

pub(super) async fn run(scope: &Scope, depth: &Rollback) -> Result<Outcome> {
    let (started, settings, places) = (Instant::now(), &scope.settings, Places::of(scope)?);
    check(settings, &places, depth)?;
    let state = places.memo.as_ref().map(|_| State::open(&settings.state)).transpose()?;
    let site = Site::open(scope, &places, Access::Write).await?;
    if *depth == Rollback::Everything {
        super::archive::check_removal(&site)?;
        let lines = everything::run(scope, &places, &site, state.as_ref()).await?;
        if !settings.dry_run {
            crate::state::History(settings.state.clone()).remove_board()?;
        }
        return Ok(Outcome::Done(lines));
    }
    let mut report = places.report();
    let steps = plan(settings, &site, depth, &mut report.warnings)?;
    for Step { history, .. } in steps.iter().filter(|_| *depth != Rollback::Reload) {
        report.warnings.extend(site.remaps.looking_up(&history.target).map(|remap| {
            let (table, mapping) = (&remap.target, &history.target);
            format!("{table} keeps the ids that the newer {mapping} gives, until `rollback --reload --tables {table}`")
        }));
    }
    if settings.dry_run {
        let describe = |Step { history, to, .. }: &Step| {
            format!("would put {} back to generation {} of round {}", history.target, to.generation, to.round)
        };
        return Ok(Outcome::Done(steps.iter().map(describe).chain(report.warnings).collect()));
    }

    let sizes: Vec<_> = steps.iter().map(|step| (step.history.source.to_string(), step.to.checksum.rows)).collect();
    scope.progress.event(Event::Started { tables: &sizes });
    // Redshift restores one table at a time.
    let window = if settings.from_snapshot { 1 } else { site.window() };
    let works = steps.into_iter().map(|step| prepare(scope.clone(), site.clone(), step)).collect();
    let (mut tables, ready): (Vec<_>, Vec<_>) = side_by_side(works, window).try_collect().await?;
    match ready.into_iter().collect::<Option<Vec<_>>>() {
        Some(ready) => tables = publish(scope, &site, state.as_ref(), tables.into_iter().zip(ready).collect()).await?,
        None => report.warnings.push("no table was rolled back, because they go back together".into()),
    }
    report.conclude(tables);
    report.seconds = started.elapsed().as_secs_f64();
    Ok(Outcome::Report(Box::new(report)))
}

fn check(settings: &Settings, places: &Places, depth: &Rollback) -> Result<()> {
    let chooses = !settings.tables.is_empty() || !settings.exclude.is_empty() || settings.wave.is_some();
    let fault = match depth {
        Rollback::Everything if chooses => "--everything cannot be limited by --tables, --exclude or --wave",
        Rollback::Everything | Rollback::Reload if settings.from_snapshot => {
            "--from-snapshot goes with neither --everything nor --reload"
        }
        _ if settings.from_snapshot && places.target.redshift().is_none() => "--from-snapshot needs Redshift",
        _ => return Ok(()),
    };
    Err(Error::usage(fault).with_hint("Leave it out"))
}

fn plan(settings: &Settings, site: &Site, depth: &Rollback, warnings: &mut Vec<String>) -> Result<Vec<Step>> {
    if site.standings.is_empty() {
        return Err(Error::usage(format!("no table has been published in {}", site.target_name))
            .with_hint("Name the migration's folder with --state, or its places with --target and --stage"));
    }
    let definitions = Definitions::read(&settings.state)?;
    let histories = site.standings.values().map(|standing| &standing.history);
    let histories = histories.filter(|history| !definitions.has_left(&history.source, &history.target)).collect();
    let histories = Selection::new(settings)?.choose(histories, |history| &history.source)?;
    let (mut steps, mut new_tables) = (Vec::new(), Vec::new());
    for choice in choice::choose(histories, depth, settings.wave.as_deref())? {
        let Choice { history, kept } = choice;
        let Some(to) = kept.last().cloned() else {
            new_tables.push(&history.source);
            continue;
        };
        super::remap::check_rollback(site, history, &to)?;
        let snapshot = settings.from_snapshot.then(|| choice.snapshot().map(String::from)).transpose()?;
        super::archive::check_rollback(site, [&history.source, &history.target], &to.generation)?;
        steps.push(Step { history: history.clone(), kept: kept.into(), to, snapshot });
    }
    match new_tables.as_slice() {
        [] if steps.is_empty() => warnings.push("no table has changed since that round".into()),
        [first, ..] if steps.is_empty() && *depth == Rollback::Previous => {
            return Err(Error::usage(format!("{first} has no earlier generation, nor has any other chosen table"))
                .with_hint(
                    "--reload loads a table again from the stage; --everything removes all tables, and puts back \
                     those that --replace set aside",
                ));
        }
        tables => warnings.extend(tables.iter().map(|table| format!("{table} stays: it has no earlier generation"))),
    }
    let undone = steps.iter().filter_map(|step| step.history.live()).map(|live| live.round);
    if let (Rollback::Previous, None, Some(oldest), Some(newest)) =
        (depth, &settings.wave, undone.clone().min(), undone.max())
        && oldest < newest
    {
        warnings.push(format!(
            "this undoes parts of rounds {oldest} to {newest}; --to-round {} undoes only the newest",
            newest - 1
        ));
    }
    Ok(steps)
}

async fn prepare(scope: Scope, site: Arc<Site>, step: Step) -> Result<(TableReport, Option<Ready>)> {
    let mut report = TableReport::new(&step.history.source, &step.history.target);
    (report.generation, report.round) = (Some(step.to.generation.clone()), Some(step.to.round));
    let ready = restore(&scope, &site, step, &mut report).await.map_err(|error| match error.kind() {
        ErrorKind::Damaged | ErrorKind::Mismatch => error.with_hint(
            "That generation was cleaned or damaged; go back to another, or migrate its source again with --restart",
        ),
        _ => error,
    });
    let ready = ready.map_err(|error| report.fail(error)).ok();
    scope.progress.event(Event::TableDone(&report));
    Ok((report, ready))
}

/// Makes the generation ready again: from what the target kept, a snapshot, a patch backwards, or the stage.
async fn restore(scope: &Scope, site: &Site, step: Step, report: &mut TableReport) -> Result<Ready> {
    let Step { history, kept, to, snapshot } = step;
    let (generation, receipts) = site.stage.table(&history.target).whole_generation(&to.generation).await?;
    check_equal("the stage's generation of that name", staged_total(&receipts), to.checksum)?;
    (report.shards.total, report.shards.reused) = (receipts.len(), receipts.len());
    report.set_receipts(&receipts);
    let mapping = Arc::new(generation.mapping);
    let base = if snapshot.is_none() { site.patch_base(&mapping, &to.generation, &receipts).await? } else { None };
    let shadow = site.shadow_on(base.as_ref(), &mapping, &to.generation);
    if let (Some(snapshot), Target::Redshift(redshift)) = (&snapshot, &site.target) {
        let shards: Vec<_> = receipts.iter().map(|receipt| (receipt.shard, receipt.stage.utf8)).collect();
        redshift.restore_shadow(snapshot, &mapping, &to.generation, &shards).await?;
        shadow.check(to.checksum).await?;
    } else {
        fill(scope, &shadow, &receipts).await?;
    }
    report.set_target(to.checksum);
    let swap = Swap { mapping, replaces: history.publications, publications: kept };
    site.finish(scope, &shadow, base, swap, receipts, report).await
}

/// Publishes, then checks what readers see.
async fn publish(
    scope: &Scope,
    site: &Arc<Site>,
    state: Option<&State>,
    tables: Vec<(TableReport, Ready)>,
) -> Result<Vec<TableReport>> {
    let (reports, mut ready): (Vec<_>, Vec<_>) = tables.into_iter().unzip();
    let staged: Vec<_> = ready.iter().map(|ready| (ready.swap.mapping.clone(), ready.receipts.clone())).collect();
    if !ready.is_empty() {
        site.publish(scope, &mut ready).await?;
        scope.notice("published; checking what readers see");
    }
    let recheck = |(mut report, (mapping, receipts)): (TableReport, (Arc<_>, Vec<Receipt>))| {
        let site = site.clone();
        async move {
            let found = site.sum_live(&mapping).await.inspect(|&found| report.set_target(found));
            match found.and_then(|found| check_equal("the published table", found, staged_total(&receipts))) {
                Ok(()) => report.status = TableStatus::Verified,
                // The same command would go back one more generation.
                Err(error) => {
                    report.fail(error.with_hint("It is rolled back; mend it with `rollback --reload --tables NAME`"))
                }
            }
            Ok((report, mapping, receipts))
        }
    };
    let mut checked = side_by_side(reports.into_iter().zip(staged).map(recheck).collect(), site.window());
    let mut reports = Vec::new();
    while let Some(table) = checked.next().await {
        let (report, mapping, receipts) = table?;
        if let Some(state) = state {
            state.reset_shards(&mapping.source, receipts.len(), &receipts)?;
            state.put_table(&TableState {
                source: mapping.source.clone(),
                target: mapping.target.clone(),
                status: report.status,
                error: report.error.clone(),
                generation: report.generation.clone(),
                round: report.round,
                renewal: None,
                finding: None,
                ..state.table(&mapping.source)?.unwrap_or_default()
            })?;
        }
        reports.push(report);
    }
    state.map_or(Ok(()), State::flush)?;
    Ok(reports)
}
