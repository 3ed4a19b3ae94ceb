//! One round: its tables side by side, and its waves one after another.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{FutureExt, TryStreamExt, future};
use redferry_core::{Error, ErrorKind, Result, Table, TableName, TableStatus};
use redferry_throttle::schedule::order_tables;
use tokio::sync::OnceCell;

use super::round::{self, Verb};
use super::table;
use super::watermarks::Watermarks;
use crate::location::Location;
use crate::ops::design::Designs;
use crate::ops::places::Places;
use crate::ops::reader::Reader;
use crate::ops::site::{Access, Site};
use crate::ops::views::{self, Manner};
use crate::ops::{Event, Report, Scope, TableReport};
use crate::state::{Choices, Memo, State, TableState};
use crate::target::{Planned, Target};

/// What all tables of one run share.
pub(in crate::ops) struct Run {
    pub(in crate::ops) scope: Scope,
    pub(super) memo: Memo,
    pub(in crate::ops) reader: Reader,
    pub(in crate::ops) site: Arc<Site>,
    pub(in crate::ops) state: Arc<State>,
    pub(super) watermarks: Watermarks,
    pub(in crate::ops) designs: Designs,
    snapshot: OnceCell<Result<Option<String>>>,
}

/// Tables that are published together or, where it has no name, each by itself.
pub(in crate::ops) struct Wave {
    pub(in crate::ops) name: Option<String>,
    pub(in crate::ops) tables: Vec<TableState>,
}

type Reports = HashMap<TableName, TableReport>;

impl Run {
    /// Opens the stage and the target, and changes nothing yet.
    pub(in crate::ops) async fn open(
        scope: &Scope,
        places: &Places,
        reader: Reader,
        state: Arc<State>,
        verb: Verb,
    ) -> Result<Arc<Self>> {
        // Read again, now that no other process can be writing it.
        let last = Memo::read(&scope.settings.state)?;
        let mut memo = round::next_memo(&scope.settings, places, last.as_ref(), reader.source.as_ref(), verb)?;
        let given = &scope.settings.watermark;
        if verb == Verb::Sync {
            Watermarks::new(&[], given)?.check(reader.source.catalog())?;
        }
        let watermarks = Watermarks::new(&Choices::read(&scope.settings.state)?.watermarks, given)?;
        let site = scope.unless_stopped(Box::pin(Site::open(scope, places, Access::Write))).await?;
        crate::ops::archive::check_followed(scope, &site, reader.source.catalog())?;
        round::number(&mut memo, &site);
        let (designs, snapshot) = (Designs::new(&reader, memo.collation, memo.widths), OnceCell::new());
        Ok(Arc::new(Self { scope: scope.clone(), memo, reader, site, state, watermarks, designs, snapshot }))
    }

    /// Fails now on what would otherwise fail after hours of export.
    pub(in crate::ops) async fn preflight(
        &self,
        places: &Places,
        tables: &[(&Table, &TableName)],
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        if matches!(places.stage, Location::Local(_)) {
            return Ok(());
        }
        let planned = |&(table, target): &(&Table, &TableName)| Planned {
            target: target.clone(),
            estimated_bytes: table.estimated_bytes,
        };
        let check = async {
            let manifest = self.site.stage.write_probe().await?;
            let Target::Redshift(redshift) = &self.site.target else { return Ok(Vec::new()) };
            redshift.preflight(&tables.iter().map(planned).collect::<Vec<_>>(), &manifest).await
        };
        for warning in self.scope.unless_stopped(Box::pin(check)).await? {
            self.scope.notice(format_args!("warning: {warning}"));
            warnings.push(warning);
        }
        Ok(())
    }

    /// Returns a report of every table. What ended the run early is in `report`.
    pub(in crate::ops) async fn execute(
        self: &Arc<Self>,
        mut waves: Vec<Wave>,
        report: &mut Report,
    ) -> Result<Vec<TableReport>> {
        let (scope, catalog) = (&self.scope, self.reader.source.catalog());
        self.memo.write(&scope.settings.state)?;
        if !scope.settings.watermark.is_empty() {
            let choices = Choices { watermarks: self.watermarks.texts(), ..Choices::read(&scope.settings.state)? };
            choices.write(&scope.settings.state)?;
        }
        let size = |table: &TableState| catalog.table(&table.source).map_or(0, |table| table.estimated_bytes);
        waves.iter_mut().for_each(|wave| order_tables(&mut wave.tables, size));
        let tables = || waves.iter().flat_map(|wave| &wave.tables);
        let sizes: Vec<_> = tables().map(|table| (table.source.to_string(), size(table))).collect();
        scope.progress.event(Event::Started { tables: &sizes });
        for wave in waves.iter().filter(|wave| wave.name.is_some()) {
            wave.tables.iter().for_each(|table| scope.watch.change(&table.source, |it| it.wave.clone_from(&wave.name)));
        }
        let mut reports: Reports =
            tables().map(|table| (table.source.clone(), TableReport::new(&table.source, &table.target))).collect();
        let all_waves = async {
            for wave in waves {
                self.bring_over(wave, &mut reports, &mut report.warnings).await?;
            }
            Ok(())
        };
        let ended = scope.unless_stopped(self.reader.governed(Box::pin(all_waves))).await.and(self.state.flush());
        // A table that fails day after day must not keep every sync in one round.
        let finished = ended.is_ok() && (self.memo.is_sync || !reports.values().any(can_resume));
        let recorded =
            if finished { Memo { finished, ..self.memo.clone() }.write(&scope.settings.state) } else { Ok(()) };
        report.warnings.extend(self.designs.warning());
        report.error = ended.and(recorded).err();
        Ok(reports.into_values().collect())
    }

    async fn bring_over(self: &Arc<Self>, wave: Wave, reports: &mut Reports, warnings: &mut Vec<String>) -> Result<()> {
        let Wave { name, tables } = wave;
        let (mut waiting, mut has_failed) = (Vec::new(), false);
        // A remap may look its ids up in another table of the wave.
        let (others, remapped): (Vec<_>, Vec<_>) =
            tables.into_iter().partition(|table| self.site.remaps.of(&table.target).is_empty());
        for tables in [others, remapped] {
            let works = tables.into_iter().map(|state| table::migrate(self.clone(), state, name.clone())).collect();
            let loaded = self.reader.throttle.run_tables(works, self.site.window());
            // A table that waits for readers takes no place from those that are still to be loaded.
            let (run, is_together) = (self.clone(), name.is_some());
            let mut ended = loaded
                .map_ok(move |table| match is_together {
                    true => future::ok(table).boxed(),
                    false => table::publish(run.clone(), table).map(Ok).boxed(),
                })
                .try_buffer_unordered(usize::MAX);
            while let Some(table) = ended.try_next().await? {
                self.scope.progress.event(Event::TableDone(&table.report));
                has_failed |= table.report.error.is_some();
                reports.insert(
                    table.state.source.clone(),
                    TableReport { round: table.state.round, ..table.report.clone() },
                );
                if table.ready.is_some() {
                    self.site.note_awaiting_wave(&table.state.target);
                    waiting.push(table);
                }
            }
        }
        if waiting.is_empty() {
            return Ok(());
        }
        let count = waiting.len();
        if has_failed {
            warnings.push(format!("{count} tables are loaded but not published, because others of their wave failed"));
            return Ok(());
        }
        self.scope.notice(format_args!("publishing {count} tables together"));
        let published = match table::publish_together(self, &mut waiting).await {
            // The other waves of a sync go on.
            Err(error) if !self.memo.is_sync => return Err(error),
            published => published,
        };
        for mut table in waiting {
            table.conclude(self, published.clone());
            reports.insert(table.state.source, table.report);
        }
        Ok(())
    }

    pub(in crate::ops) async fn publish_views(&self, places: &Places, verb: Verb, report: &mut Report) {
        let manner = Manner { places, site: Some(&self.site), designs: &self.designs, is_sync: verb == Verb::Sync };
        views::publish(&self.scope, self.reader.source.as_ref(), manner, report).await;
        if !self.scope.settings.dry_run
            && let Err(error) = Box::pin(crate::ops::archive::add_views(places, &self.site)).await
        {
            report.warnings.push(format!("an archive has no view yet: {error}"));
        }
    }

    /// The snapshot from before this round. The first table that has something to load takes it.
    pub(super) async fn snapshot(&self) -> Result<Option<String>> {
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

/// Whether the same command, with the same source, would get further with this table.
fn can_resume(table: &TableReport) -> bool {
    let needs_a_change =
        |error: &Error| matches!(error.kind(), ErrorKind::Unfit | ErrorKind::Usage | ErrorKind::Source);
    table.status == TableStatus::Failed && !table.error.as_ref().is_some_and(needs_a_change)
}
