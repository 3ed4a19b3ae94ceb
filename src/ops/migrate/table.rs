//! One table, from its source to its publication. Its failure is its own, and stops no table outside its wave.

use std::collections::HashSet;
use std::sync::Arc;

use redferry_core::{Error, Generation, Mapping, Publication, Result, TableStatus};

use super::Run;
use super::consistency::check_one_moment;
use super::generation::{self, Standing};
use super::pipeline::Pipeline;
use super::shard::Job;
use crate::ops::TableReport;
use crate::ops::site::staged_total;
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
pub(super) async fn migrate(run: Arc<Run>, state: TableState) -> Result<Migrated> {
    let mut table = Migrated { report: TableReport::new(&state.source, &state.target), state, ready: None };
    match bring_over(&run, &mut table.state, &mut table.report).await {
        Ok(Some(ready)) => table.ready = Some(ready),
        ended => table.conclude(&run, ended.map(drop)),
    }
    Ok(table)
}

pub(super) async fn publish(run: Arc<Run>, mut table: Migrated) -> Migrated {
    if let Some(ready) = table.ready.take() {
        table.conclude(&run, run.site.target.publish(vec![ready]).await);
    }
    table
}

/// `None` if readers see this generation already.
async fn bring_over(run: &Arc<Run>, state: &mut TableState, report: &mut TableReport) -> Result<Option<Ready>> {
    let (site, source, name) = (&run.site, &run.reader.source, state.source.clone());
    let table = source.catalog().table(&name).ok_or_else(|| Error::internal("a chosen table is not in the catalog"))?;
    report.warnings.clone_from(&table.warnings);
    let mapping = Mapping::new(table, state.target.clone(), run.memo.policy)?;
    let (stage, publications) = (site.stage.table(&state.target), site.publications(&state.target));
    let live = publications.last();
    if live.is_none() {
        site.target.check_replaceable(&state.target).await?;
    }
    run.reader.read(&name, &name, || source.check_all_rows_visible(&name)).await?;
    let fingerprint = source.prepare(&name).await?;

    let standing = match generation::resumable(run, &stage, &mapping, &fingerprint, state.generation.as_deref()).await?
    {
        Some(standing) if generation::can_continue(run, &standing, state.renewal, live) => standing,
        standing => {
            let base = standing
                .filter(|standing| state.renewal != Some(Renewal::Restart) && standing.generation.mapping == mapping);
            let base = base.map(|standing| standing.generation);
            generation::begin(run, &stage, mapping, fingerprint, base, live).await?
        }
    };
    let published = live.filter(|live| standing.is(live));
    let Standing { generation, receipts } = standing;
    let id = generation.id.clone();
    (report.generation, report.shards.total) = (Some(id.clone()), generation.shards.len());
    report.warnings.extend(generation.mapping.notes().into_iter().chain(uneven_shards(run, &generation)));
    (state.generation, state.renewal) = (Some(id.clone()), None);
    run.state.reset_shards(&name, generation.shards.len(), receipts.values())?;
    run.state.put_table(state)?;

    if let Some(published) = published.filter(|_| site.standings[&state.target].is_present) {
        if let Some(finding) = &state.finding {
            return Err(finding.clone().within("when it was last verified"));
        }
        let receipts: Vec<_> = receipts.into_values().collect();
        (report.shards.reused, report.round) = (receipts.len(), Some(published.round));
        report.set_receipts(&receipts);
        report.set_target(published.checksum);
        return stage.write_manifest(&id, &receipts).await.map(|()| None);
    }

    let snapshot = run.snapshot().await?;
    stage.sweep(&id);
    let staged_earlier: HashSet<_> = receipts.keys().copied().collect();
    let job = Arc::new(Job::new(run.clone(), generation, stage).await?);
    let shadow = site.shadow(&job.mapping, &id);
    let receipts = Pipeline::new(&job, &shadow, receipts, report).run().await?;
    let checksum = staged_total(&receipts);
    report.set_receipts(&receipts);
    report.set_target(checksum);
    // Reloading what was published once says nothing new about the source.
    if published.is_none() || report.shards.exported > 0 {
        check_one_moment(&job, &receipts, &staged_earlier).await?;
    }
    job.stage.write_manifest(&id, &receipts).await?;

    // A reload is no step that a rollback could go back.
    let (earlier, next) = match publications.split_last() {
        Some((live, earlier)) if live.generation == id => (earlier, Publication { checksum, ..live.clone() }),
        _ => {
            let (round, wave) = (run.memo.round, run.memo.wave.clone());
            (publications, Publication { generation: id, checksum, round, wave, snapshot })
        }
    };
    report.round = Some(next.round);
    let swap = Swap {
        mapping: job.mapping.clone(),
        replaces: publications.into(),
        publications: earlier.iter().cloned().chain([next]).collect(),
    };
    let ready = Ready { swap, receipts };
    site.finish(&run.scope, &shadow, &ready).await?;
    Ok(Some(ready))
}

fn uneven_shards(run: &Run, generation: &Generation) -> Option<String> {
    let largest = generation.shards.iter().map(|shard| shard.estimated_rows).max()?;
    (largest / 4 > run.scope.settings.shard_rows).then(|| {
        format!(
            "one shard has about {largest} rows, and restarts whole after a fault; a clustered key lets a table be \
             cut evenly"
        )
    })
}
