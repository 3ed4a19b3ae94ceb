//! Converts the source's views against the tables as they are in the target.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use redferry_core::schema::{ModuleKind, Schema};
use redferry_core::{Catalog, Error, Mapping, Policy, Result, Table, TableName, short_hash};
use redferry_throttle::schedule::side_by_side;
use redferry_tsql::{Engine, Input, Object, Status};
use tokio::task::spawn_blocking;

use super::{ViewReport, ViewStatus};
use crate::ops::site::Site;
use crate::target::{ConvertedView, Target};

/// A view of the source.
pub(super) struct View {
    pub(super) source: TableName,
    pub(super) target: TableName,
    /// With the mapping that a table of its rows would have. A manual view has neither.
    pub(super) converted: Option<(ConvertedView, Mapping)>,
    /// The tables and views that it reads, by their names in the source.
    pub(super) reads: Vec<TableName>,
    /// Why its results in the target need not be the source's.
    pub(super) excuse: Option<String>,
    is_for_review: bool,
    notes: Vec<String>,
}

impl View {
    pub(super) fn report(&self, status: ViewStatus, note: Option<String>) -> ViewReport {
        let notes = note.into_iter().chain(self.notes.iter().cloned()).collect();
        let (source, target) = (self.source.to_string(), self.target.to_string());
        ViewReport { source, target, status, review: self.is_for_review, notes, sql: None }
    }

    /// Why it cannot be created yet, if the target holds only `present`.
    pub(super) fn wait(&self, present: &HashSet<TableName>) -> Option<String> {
        let absent = self.reads.iter().find(|name| !present.contains(name))?;
        Some(format!("it reads {absent}, which is not in the target"))
    }
}

pub(super) fn has_views(schema: &Schema) -> bool {
    schema.modules.iter().any(|module| module.kind == ModuleKind::View)
}

/// The mappings with which the catalog's tables are published now.
pub(super) async fn published(site: &Site, catalog: &Catalog) -> Result<Vec<Mapping>> {
    let names = catalog.target_names();
    let is_followed = |source: &TableName, target: &TableName| names.get(source) == Some(target);
    if let Target::Local(warehouse) = &site.target {
        let mappings = warehouse.tables()?.into_iter().map(|table| table.mapping);
        return Ok(mappings.filter(|mapping| is_followed(&mapping.source, &mapping.target)).collect());
    }
    let mut reads = Vec::new();
    for standing in site.target.standings().await?.into_iter().filter(|standing| standing.is_present) {
        let history = standing.history;
        if let Some(live) = history.live().filter(|_| is_followed(&history.source, &history.target)) {
            let (stage, id) = (site.stage.table(&history.target), live.generation.clone());
            reads.push(async move { stage.generation(&id).await });
        }
    }
    let generations: Vec<_> = side_by_side(reads, site.window()).try_collect().await?;
    Ok(generations.into_iter().flatten().map(|generation| generation.mapping).collect())
}

/// The catalog's other tables, as they would be copied.
pub(super) fn unpublished(catalog: &Catalog, published: &[Mapping]) -> Vec<Mapping> {
    let (names, known): (_, HashSet<_>) = (catalog.target_names(), published.iter().map(|it| &it.source).collect());
    let plain = |table: &Table| Mapping::new(table, names.get(&table.name)?.clone(), Policy::Fail).ok();
    catalog.tables.iter().filter(|table| !known.contains(&table.name)).filter_map(plain).collect()
}

/// Each view comes after those that it reads.
pub(super) async fn convert(
    schema: Arc<Schema>,
    catalog: &Catalog,
    mut tables: Vec<Mapping>,
    engine: Engine,
) -> Result<Vec<View>> {
    tables.extend(unpublished(catalog, &tables));
    let work = move || {
        let objects = redferry_tsql::convert(&Input { tables: &tables, schema: &schema, engine, views_only: true });
        let objects: Vec<_> = objects.into_iter().filter(|object| object.kind == "view").collect();
        let mut inherited: HashMap<_, _> =
            objects.iter().map(|view| (view.source.clone(), Legacy::default())).collect();
        for Mapping { source, query, .. } in &tables {
            let excuse = query.as_ref().map(|_| format!("a plan filters or changes the rows of {source}"));
            inherited.insert(source.clone(), Legacy { excuse, ..Legacy::default() });
        }
        objects.into_iter().map(|object| describe(object, &mut inherited)).collect()
    };
    spawn_blocking(work).await.map_err(Error::internal)
}

/// What a table or view passes on to the views that read it.
#[derive(Default)]
struct Legacy {
    /// Of its own query, and of all under it.
    digest: String,
    excuse: Option<String>,
}

fn digest(text: &str) -> String {
    short_hash(text) + &short_hash(&format!("{text}."))
}

fn describe(object: Object, inherited: &mut HashMap<TableName, Legacy>) -> View {
    let status = object.status();
    let Object { source, target, view, notes, needs: mut reads, .. } = object;
    reads.retain(|name| inherited.contains_key(name));
    let placed = |line: Option<u32>| line.map(|line| format!("line {line}: ")).unwrap_or_default();
    let notes = notes.into_iter().filter(|note| note.status == status && status != Status::Converted);
    let mut notes: Vec<_> = notes.map(|note| placed(note.line) + &note.text).collect();
    let mut excuse = reads.iter().find_map(|name| inherited[name].excuse.clone());
    let converted = view.and_then(|view| {
        let columns = Table { name: source.clone(), columns: view.columns, ..Table::default() };
        let mapping = Mapping::new(&columns, target.clone(), Policy::Fail);
        let mapping = mapping.inspect_err(|error| notes.push(error.message().into())).ok()?;
        if !view.is_repeatable {
            excuse = Some(format!("{source} is not repeatable: it reads the clock, or picks among rows that tie"));
        }
        let whole = reads.iter().fold(view.sql.clone(), |text, name| text + &inherited[name].digest);
        inherited.insert(source.clone(), Legacy { digest: digest(&whole), excuse: excuse.clone() });
        // A view that is bound keeps the definitions that the views under it had (RS-TXN-10).
        let defining = if view.binds_late { &view.sql } else { &whole };
        let types: String = mapping.columns.iter().map(|it| format!("\n{} {}", it.name, it.target_type)).collect();
        let converted = ConvertedView {
            name: target.clone(),
            digest: digest(&format!("{defining}{types}")),
            columns: mapping.columns.iter().map(|column| column.name.clone()).collect(),
            query: view.sql,
            binds_late: view.binds_late,
        };
        Some((converted, mapping))
    });
    View { source, target, converted, reads, excuse, is_for_review: status == Status::Review, notes }
}
