//! One table, from its source to its publication. Its failure is its own, and stops no table outside its wave.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use redferry_core::{Collation, ErrorKind, Generation, Publication, Result, ShardStatus, TableStatus, Widths};
use redferry_watch::Phase;
use tracing::Instrument;

use super::Run;
use super::consistency::check_one_moment;
use super::generation::{Standing, Wanted};
use super::pipeline::Pipeline;
use super::shard::Job;
use crate::ops::site::staged_total;
use crate::ops::{Applied, Settings, TableReport};
use crate::state::{Renewal, TableState};
use crate::target::{Ready, Swap};

pub(super) struct Migrated {
    pub(super) state: TableState,
    pub(super) report: TableReport,
    /// Until it is published.
    pub(super) ready: Option<Ready>,
}

impl Migrated {
    /// Records how the table ended: published, or not and why.
    pub(super) fn conclude(&mut self, run: &Run, ended: Result<()>) {
        let Self { state, report, .. } = self;
        match ended {
            Ok(()) => (report.status, state.round, state.finding) = (TableStatus::Verified, report.round, None),
            Err(error) => report.fail(error),
        }
        report.round = state.round;
        if report.status == TableStatus::SourceChanged {
            state.renewal = Some(Renewal::CatchUp);
        }
        (state.status, state.error) = (report.status, report.error.clone());
        if let Err(error) = run.state.put_table(state) {
            report.fail(error);
        }
    }
}

/// Takes a table as far as it is ready to be published.
pub(super) async fn migrate(run: Arc<Run>, state: TableState, wave: Option<String>) -> Result<Migrated> {
    let mut table = Migrated { report: TableReport::new(&state.source, &state.target), state, ready: None };
    let span = tracing::info_span!("table", table = table.report.source);
    match bring_over(&run, &mut table.state, wave, &mut table.report).instrument(span).await {
        Ok(Some(ready)) => {
            run.scope.watch.enter(&table.state.source, Phase::Ready);
            table.ready = Some(ready);
        }
        ended => table.conclude(&run, ended.map(drop)),
    }
    Ok(table)
}

pub(super) async fn publish(run: Arc<Run>, mut table: Migrated) -> Migrated {
    if table.ready.is_some() {
        let published = publish_together(&run, std::slice::from_mut(&mut table)).await;
        table.conclude(&run, published);
    }
    table
}

/// All of the tables are ready.
pub(super) async fn publish_together(run: &Run, tables: &mut [Migrated]) -> Result<()> {
    let mut ready: Vec<_> = tables.iter_mut().filter_map(|table| table.ready.take()).collect();
    run.site.publish(&run.scope, &mut ready).await?;
    for (table, ready) in tables.iter_mut().zip(ready) {
        let applied = if ready.is_patch { Applied::Patched } else { Applied::Replaced };
        table.report.sync.iter_mut().for_each(|delta| delta.applied = applied);
    }
    Ok(())
}

/// `None` if readers see this generation already.
async fn bring_over(
    run: &Arc<Run>,
    state: &mut TableState,
    wave: Option<String>,
    report: &mut TableReport,
) -> Result<Option<Ready>> {
    let wanted = Wanted::new(run, state, report).await?;
    let (site, stage, publications) = (&run.site, &wanted.stage, run.site.publications(&state.target));
    // A sync has just held every receipt against the source, so none counts as staged earlier.
    let ((standing, bookmark), inherited, staged_earlier) = if run.memo.is_sync {
        let comparison = wanted.compare(state, wave.as_deref(), report).await?;
        state.terms = Some(wanted.terms);
        (wanted.catch_up(comparison, &mut report.warnings).await?, BTreeMap::new(), HashSet::new())
    } else {
        let standing = wanted.resume_or_begin(state, &mut report.warnings).await?;
        let (inherited, staged) = (wanted.inherited(&standing).await?, standing.receipts.keys().copied().collect());
        ((standing, None), inherited, staged)
    };
    let published = wanted.live().filter(|live| standing.is(live));
    let Standing { generation, receipts } = standing;
    let id = generation.id.clone();
    (report.generation, report.shards.total) = (Some(id.clone()), generation.shards.len());
    report.warnings.extend(generation.mapping.notes().into_iter().chain(uneven_shards(&wanted, &generation)));
    report.warnings.extend(older_design(&run.scope.settings, &generation));
    report.set_design(&generation.mapping);
    let was_restarted = state.renewal == Some(Renewal::Restart);
    (state.generation, state.renewal) = (Some(id.clone()), None);
    run.state.reset_shards(&state.source, generation.shards.len(), receipts.values())?;
    run.state.put_table(state)?;
    let status = |shard| if receipts.contains_key(&shard) { ShardStatus::Done } else { ShardStatus::Pending };
    let letters = (0..generation.shards.len()).map(status).map(redferry_watch::Table::letter).collect();
    run.scope.watch.change(&state.source, |table| table.shards = letters);
    // Or a run that resumes this one might start the table afresh once more.
    if was_restarted {
        run.state.flush()?;
    }

    let job = Job::new(&wanted, generation, inherited);
    let bookmark = match bookmark {
        Some(bookmark) => Some(job.outline(bookmark).await?),
        None if receipts.is_empty() => job.bookmark().await?,
        None => None,
    };
    if let Some(bookmark) = &bookmark {
        stage.write_bookmark(&id, bookmark).await?;
    }
    // A plan says which wave a table is in, and only a publication records that.
    let joins_wave = run.scope.settings.only.is_some()
        && !run.memo.is_sync
        && wave.is_some()
        && published.is_some_and(|live| live.wave != wave);
    if let Some(published) = published.filter(|_| !joins_wave)
        && is_sound(&job, state, published).await?
    {
        let receipts: Vec<_> = receipts.into_values().collect();
        (report.shards.reused, report.round) = (receipts.len(), Some(published.round));
        report.set_receipts(&receipts);
        report.set_target(published.checksum);
        report.sync.iter_mut().for_each(|delta| delta.rows_reused = report.rows.source.unwrap_or(0));
        return stage.write_manifest(&id, &receipts).await.map(|()| None);
    }

    let snapshot = run.snapshot().await?;
    stage.sweep(&id);
    let may_patch = run.memo.is_sync && state.finding.is_none();
    let base = if may_patch { site.patch_base(&job.mapping, &id, receipts.values()).await? } else { None };
    let shadow = site.shadow_on(base.as_ref(), &job.mapping, &id);
    let receipts = Pipeline::new(&job, &shadow, receipts, report).run().await?;
    let checksum = staged_total(&receipts);
    report.set_receipts(&receipts);
    report.set_target(checksum);
    // Reloading what was published once says nothing new about the source.
    if published.is_none() || report.shards.exported > 0 {
        let trusted = bookmark.filter(|_| run.memo.is_sync && !run.scope.settings.full_check);
        check_one_moment(&job, &receipts, &staged_earlier, trusted.as_ref()).await?;
    }
    job.stage.write_manifest(&id, &receipts).await?;

    // A reload is no step that a rollback could go back.
    let (earlier, next) = match publications.split_last() {
        Some((live, earlier)) if live.generation == id => {
            (earlier, Publication { checksum, wave: if joins_wave { wave } else { live.wave.clone() }, ..live.clone() })
        }
        _ => (publications, Publication { generation: id, checksum, round: run.memo.round, wave, snapshot }),
    };
    report.round = Some(next.round);
    let swap = Swap {
        mapping: job.mapping.clone(),
        replaces: publications.into(),
        publications: earlier.iter().cloned().chain([next]).collect(),
    };
    site.finish(&run.scope, &shadow, base, swap, receipts, report).await.map(Some)
}

/// Whether the live table may stay as it is. `sync` mends one that `verify` found damaged, and `migrate` says so again.
async fn is_sound(job: &Job, state: &TableState, published: &Publication) -> Result<bool> {
    let run = &job.run;
    if run.site.outdated_remap(&run.scope, &state.target, run.memo.is_sync).await?.is_some() {
        return Ok(false);
    }
    match &state.finding {
        _ if !run.site.standings[&state.target].is_present => Ok(false),
        Some(_) if run.memo.is_sync => Ok(false),
        Some(finding) => Err(finding.clone().within("when it was last verified")),
        None if run.memo.is_sync && run.scope.settings.full_check => match run.site.sum_live(&job.mapping).await {
            Ok(found) => Ok(found == published.checksum),
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(false),
            Err(error) => Err(error),
        },
        None => Ok(true),
    }
}

fn older_design(settings: &Settings, generation: &Generation) -> Option<String> {
    let layout = generation.mapping.layout.as_ref();
    let (collation, widths) = layout.map_or((Collation::Target, Widths::Safe), |it| (it.collation, it.widths));
    let differs =
        settings.collation.is_some_and(|it| it != collation) || settings.widths.is_some_and(|it| it != widths);
    differs.then(|| "it keeps the collation and the widths that it was designed with; --restart designs it anew".into())
}

fn uneven_shards(wanted: &Wanted, generation: &Generation) -> Option<String> {
    let largest = generation.shards.iter().map(|shard| shard.estimated_rows).max()?;
    (largest / 4 > wanted.terms.shard_rows).then(|| {
        format!(
            "one shard has about {largest} rows, and restarts whole after a fault; a clustered key lets a table be \
             cut evenly"
        )
    })
}
