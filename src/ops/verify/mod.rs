//! `verify`: reads source, stage and target again, and holds each against the receipts of the published generation.

mod rows;
mod verdict;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use futures::TryStreamExt;
use redferry_core::{
    Bounds, Column, Computed, Error, ErrorKind, FileSums, Generation, HashEncoding, Mapping, Receipt, Result,
    SourceSum, TableName, TableStatus,
};
use redferry_throttle::schedule::side_by_side;
use tracing::Instrument;

use self::verdict::{REPAIR, Verdict, found};
use super::places::Places;
use super::reader::Reader;
use super::selection::Selection;
use super::site::{Access, Site};
use super::{Event, Report, Scope, TableReport, archive, live};
use crate::engine::reconcile::Sorter;
use crate::source::{Check, Slice};
use crate::state::{State, TableState};

struct Verifier {
    scope: Scope,
    reader: Reader,
    site: Arc<Site>,
    sorter: Sorter,
}

struct Wanted {
    source: TableName,
    target: TableName,
    was_published: bool,
}

pub(super) async fn run(scope: &Scope) -> Result<Report> {
    let (started, settings, places) = (Instant::now(), &scope.settings, Places::of(scope)?);
    let spec = places.source()?;
    // The state stays locked, so that no migration moves the tables meanwhile.
    let state = places.memo.as_ref().map(|_| State::open(&settings.state).map(Arc::new)).transpose()?;
    let site = Site::open(scope, &places, Access::Read).await?;
    let known = wanted_tables(state.as_deref(), &site)?;
    let names: HashSet<_> = known.iter().map(|table| table.source.clone()).collect();
    let tables = Selection::new(settings)?.choose(known, |table| &table.source)?;
    let tables = site.in_wave(settings.wave.as_deref(), tables, |table| &table.target)?;
    if site.archives.iter().any(|archive| !archive.cuts.is_empty()) {
        archive::note_in_state(scope)?;
    }
    let reader = Reader::open(scope, spec).await?;
    let _listener = state.clone().and_then(|state| live::serve(scope, state, reader.throttle.clone()));
    let catalog = reader.source.catalog();
    if tables.is_empty() && !catalog.tables.is_empty() {
        return Err(Error::usage(format!("no table has been migrated into {}", places.target))
            .with_hint("Run `redferry migrate` first"));
    }
    let size = |table: &Wanted| catalog.table(&table.source).map_or(0, |table| table.estimated_bytes);
    let sizes: Vec<_> = tables.iter().map(|table| (table.source.to_string(), size(table))).collect();
    scope.progress.event(Event::Started { tables: &sizes });

    let window = reader.connections() + site.window();
    let sorter = Sorter::new(settings.max_memory);
    let verifier = Arc::new(Verifier { scope: scope.clone(), reader: reader.clone(), site, sorter });
    let works = tables.into_iter().map(|table| verifier.clone().report_on(table)).collect();
    let tables = side_by_side(works, window).inspect_ok(|table| scope.progress.event(Event::TableDone(table)));
    let mut report = Report { warnings: catalog.warnings.clone(), ..places.report() };
    let left_out: Vec<_> = catalog.tables.iter().filter(|table| !names.contains(&table.name)).collect();
    if let Some(first) = left_out.first() {
        let (count, name) = (left_out.len(), &first.name);
        report.warnings.push(format!("{count} of the source's tables, such as {name}, have not been migrated"));
    }
    report.conclude(reader.governed(tables.try_collect()).await?);
    // The state knows only of the target that it remembers.
    let state = state.filter(|_| places.memo.as_ref().is_some_and(|memo| memo.target == report.target));
    state.map_or(Ok(()), |state| record_findings(&state, &report.tables))?;
    report.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}

/// `migrate` reads no finished table again, and must not call a damaged one verified.
fn record_findings(state: &State, reports: &[TableReport]) -> Result<()> {
    let reports: HashMap<_, _> = reports.iter().map(|report| (report.target.as_str(), report)).collect();
    for table in state.tables()? {
        let Some(report) = reports.get(table.target.to_string().as_str()) else { continue };
        let finding = match report.status {
            TableStatus::Different => report.error.clone(),
            TableStatus::Verified | TableStatus::SourceChanged => None,
            _ => continue,
        };
        state.put_table(&TableState { finding, ..table })?;
    }
    state.flush()
}

/// The state's tables or, if it has lost them, the target's.
fn wanted_tables(state: Option<&State>, site: &Site) -> Result<Vec<Wanted>> {
    let known = state.map(State::tables).transpose()?.unwrap_or_default();
    let wanted = |source: &TableName, target: &TableName, was_published| Wanted {
        source: source.clone(),
        target: target.clone(),
        was_published,
    };
    if !known.is_empty() {
        return Ok(known.iter().map(|table| wanted(&table.source, &table.target, table.round.is_some())).collect());
    }
    Ok(site.standings.values().map(|table| wanted(&table.history.source, &table.history.target, true)).collect())
}

impl Verifier {
    async fn report_on(self: Arc<Self>, table: Wanted) -> Result<TableReport> {
        let mut report = TableReport::new(&table.source, &table.target);
        let span = tracing::info_span!("table", table = report.source);
        match self.compare(&table, &mut report).instrument(span).await {
            Ok(()) => report.status = TableStatus::Verified,
            Err(error) if error.kind() == ErrorKind::Damaged => {
                report.fail(Error::new(ErrorKind::Mismatch, error.message()).with_hint(REPAIR))
            }
            Err(error) => report.fail(error),
        }
        Ok(report)
    }

    async fn compare(self: &Arc<Self>, table: &Wanted, report: &mut TableReport) -> Result<()> {
        let stage = self.site.stage.table(&table.target);
        let Some(published) = self.site.publications(&table.target).last() else {
            return Err(match table.was_published {
                true => Error::damaged(format!("the target has no table {}", table.target)),
                false => Error::usage("it has not been published").with_hint("Run `redferry migrate` to finish it"),
            });
        };
        let (generation, receipts) = stage.whole_generation(&published.generation).await?;
        let mapping = Arc::new(generation.mapping.clone());
        (report.generation, report.round) = (Some(generation.id.clone()), Some(published.round));
        (report.shards.total, report.shards.reused) = (receipts.len(), receipts.len());
        report.warnings =
            self.reader.source.catalog().table(&table.source).map(|table| table.warnings.clone()).unwrap_or_default();
        report.warnings.extend(generation.mapping.notes());

        let rows = receipts.iter().map(|receipt| receipt.source.checksum.rows).sum();
        self.scope.progress.event(Event::TableStarted { table: &report.source, rows, shards: receipts.len() });

        let (source, staged, loaded) = tokio::try_join!(
            async { found(self.sum_source(&generation, &receipts).await) },
            async { found(self.sum_stage(&mapping, generation.encoding, &receipts).await) },
            async {
                found(
                    self.site.sum_live(&mapping).await.map(|live| archive::as_published(&self.site, &generation, live)),
                )
            },
        )?;
        let verdict = Verdict::new(report, &receipts, source, staged, loaded);
        if self.scope.settings.list_rows {
            report.warnings.extend(self.list_rows(&mapping, &receipts, &verdict).await);
        }
        let (compared, notes) = (verdict.into_result(), &mut report.warnings);
        // A source that has moved on must not hide a fault of the archive, which no round would mend.
        if compared.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::SourceChanged) {
            Box::pin(archive::verify(&self.scope, &self.site, &mapping, notes)).await?;
        }
        compared?;
        self.site.outdated_remap(&self.scope, &table.target, true).await?.map_or(Ok(()), Err)
    }

    async fn sum_source(self: &Arc<Self>, generation: &Generation, receipts: &[Receipt]) -> Result<Vec<SourceSum>> {
        let name = &generation.mapping.source;
        let columns = self.columns_now(&generation.mapping)?;
        self.reader.read(name, name, || self.reader.source.check_all_rows_visible(name)).await?;
        // Stored bounds mean something only in the source that they were cut from.
        let parts: Vec<(Bounds, bool)> = if generation.fingerprint == self.reader.source.prepare(name).await? {
            receipts.iter().map(|receipt| (receipt.bounds.clone(), receipt.has_invalid_text)).collect()
        } else {
            let has_invalid_text = receipts.iter().any(|receipt| receipt.has_invalid_text);
            let parts = self
                .reader
                .read(name, name, || self.reader.source.split(name, self.scope.settings.connections))
                .await?;
            parts.into_iter().map(|bounds| (bounds, has_invalid_text)).collect()
        };
        let sum_part = |(bounds, has_invalid_text)| {
            let (this, check) = (self.clone(), Check { encoding: generation.encoding, has_invalid_text });
            let slice = Slice { table: name.clone(), columns: columns.clone(), bounds };
            async move {
                let sum = || this.reader.sum(&slice, check);
                let sum = this.reader.read(&slice.table, &slice.table, sum).await?;
                this.scope.progress.event(Event::Rows {
                    table: &slice.table.to_string(),
                    rows: sum.checksum.rows as i64,
                    skipped: false,
                });
                Ok(sum)
            }
        };
        side_by_side(parts.into_iter().map(sum_part).collect(), self.scope.settings.connections).try_collect().await
    }

    /// The mapping's columns as the source describes them now. A file has no computed columns, so those may be extra.
    fn columns_now(&self, mapping: &Mapping) -> Result<Vec<Column>> {
        let changed = |how: String| Error::new(ErrorKind::SourceChanged, how);
        let table =
            self.reader.source.catalog().table(&mapping.source).ok_or_else(|| changed("the table is gone".into()))?;
        table.refusal.clone().map_or(Ok(()), Err)?;
        let is_mapped = |column: &Column| mapping.columns.iter().any(|mapped| mapped.source.name == column.name);
        if let Some(added) = table.columns.iter().find(|column| column.computed == Computed::No && !is_mapped(column)) {
            return Err(changed(format!("it has a new column, {}", added.name)));
        }
        let now = |then: Column| match table.columns.iter().find(|column| column.name == then.name) {
            Some(now) if now.sql_type == then.sql_type => Ok(Column { computed: then.computed, ..now.clone() }),
            Some(now) => Err(changed(format!("column {} was {} and is {}", now.name, then.sql_type, now.sql_type))),
            None => Err(changed(format!("column {} is gone", then.name))),
        };
        mapping.source_columns().into_iter().map(now).collect()
    }

    async fn sum_stage(
        &self,
        mapping: &Arc<Mapping>,
        encoding: HashEncoding,
        receipts: &[Receipt],
    ) -> Result<FileSums> {
        let quarantine: Vec<_> = receipts.iter().flat_map(|receipt| receipt.quarantine.clone()).collect();
        let quarantined = self.site.sum_staged(mapping, &quarantine, HashEncoding::Utf8).await?.utf8.rows;
        let expected: u64 = receipts.iter().map(|receipt| receipt.adjustment.rows_removed).sum();
        if quarantined != expected {
            return Err(Error::damaged(format!("its quarantine has {quarantined} rows instead of {expected}")));
        }
        let files: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        self.site.sum_staged(mapping, &files, encoding).await
    }
}
