//! The `source`, `stage` and `target` catalogs. A table is looked into only when a query names it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{CatalogProvider, SchemaProvider, Session, TableProvider};
use datafusion::datasource::{TableType, ViewTable, provider_as_source};
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{SessionContext, ident};
use redferry_columns::loaded_schema;
use redferry_core::{Error, Generation, Mapping, Result, TableName, TargetNames, target_columns};

use super::fault::{from_engine, to_engine};
use super::files::FileTable;
use super::foreign::ForeignTable;
use super::plain_table::{PlainTable, Scan, Wanted};
use super::source_table::SourceTable;
use super::{Notify, archive, local_view, target_table};
use crate::source::Source;
use crate::stage::{Stage, StagedTable};
use crate::target::Target;

#[derive(Debug)]
enum Entry {
    Open(Arc<dyn TableProvider>),
    Loaded(Target, Mapping),
    /// Redshift does not keep the mapping, so it comes from the generation of this name.
    InRedshift(Target, StagedTable, String),
    Foreign(ForeignTable),
}

impl Entry {
    async fn open(&self) -> Result<Option<Arc<dyn TableProvider>>> {
        Ok(Some(match self {
            Self::Open(table) => table.clone(),
            Self::Foreign(table) => return table.open().await,
            Self::Loaded(target, mapping) => target_table::open(target, mapping).await?,
            Self::InRedshift(target, stage, id) => {
                let lost =
                    || Error::damaged(format!("the stage has lost {}, which describes the table", stage.shown(id)));
                let mapping = stage.generation(id).await?.ok_or_else(lost)?.mapping;
                target_table::open(target, &target.remap_record(&mapping.target).await?.held(&mapping)).await?
            }
        }))
    }
}

/// Its receipts are read only by a scan, so that listing the columns of all tables reads none.
#[derive(Debug)]
struct Staged(StagedTable, Generation);

#[async_trait]
impl PlainTable for Staged {
    fn schema(&self) -> SchemaRef {
        loaded_schema(&self.1.mapping)
    }

    async fn scan(&self, session: &dyn Session, wanted: Wanted<'_>) -> Scan {
        let Self(table, generation) = self;
        let receipts = table.receipts(generation).await.map_err(to_engine)?;
        let files: Vec<_> = receipts.into_values().flat_map(|receipt| receipt.files).collect();
        let files = table.files(&files).await.map_err(to_engine)?;
        FileTable::new(&generation.mapping, files).scan(session, wanted).await
    }
}

#[derive(Debug, Default)]
struct Tables(BTreeMap<String, Entry>);

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    async fn table(&self, name: &str) -> EngineResult<Option<Arc<dyn TableProvider>>> {
        match self.0.get(name) {
            Some(entry) => entry.open().await.map_err(to_engine),
            None => Ok(None),
        }
    }

    async fn table_type(&self, name: &str) -> EngineResult<Option<TableType>> {
        Ok(self
            .0
            .get(name)
            .map(|entry| if let Entry::Open(table) = entry { table.table_type() } else { TableType::Base }))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

/// A second name for a schema, whose tables are listed under the first.
#[derive(Debug)]
pub(super) struct Unlisted(pub(super) Arc<dyn SchemaProvider>);

#[async_trait]
impl SchemaProvider for Unlisted {
    fn table_names(&self) -> Vec<String> {
        Vec::new()
    }

    async fn table(&self, name: &str) -> EngineResult<Option<Arc<dyn TableProvider>>> {
        self.0.table(name).await
    }

    fn table_exist(&self, name: &str) -> bool {
        self.0.table_exist(name)
    }
}

/// Tables under the names by which a query finds them: in lower case, and as in the target where that would clash.
pub(super) fn folded_names<T>(tables: Vec<(TableName, T)>) -> Vec<(TableName, T)> {
    let lowered = |name: &TableName| TableName::new(name.schema.to_lowercase(), name.name.to_lowercase());
    let mut uses: HashMap<_, usize> = HashMap::new();
    tables.iter().for_each(|(name, _)| *uses.entry(lowered(name)).or_default() += 1);
    let targets = TargetNames::new(tables.iter().map(|(name, _)| name));
    let fold = |(own, table)| {
        let name = lowered(&own);
        (targets.get(&own).filter(|_| uses[&name] > 1).cloned().unwrap_or(name), table)
    };
    tables.into_iter().map(fold).collect()
}

/// The same for columns.
pub(super) fn folded_schema(fields: Vec<Field>) -> SchemaRef {
    let mut uses: HashMap<_, usize> = HashMap::new();
    fields.iter().for_each(|field| *uses.entry(field.name().to_lowercase()).or_default() += 1);
    let targets = target_columns(fields.iter().map(|field| field.name().as_str()));
    let fold = |(field, target): (Field, String)| {
        let lowered = field.name().to_lowercase();
        field.with_name(if uses[&lowered] == 1 { lowered } else { target })
    };
    Arc::new(Schema::new(fields.into_iter().zip(targets).map(fold).collect::<Vec<_>>()))
}

/// The table, or a view of it whose columns have the names of [`folded_schema`].
pub(super) fn with_folded_names(table: Arc<dyn TableProvider>) -> Result<Arc<dyn TableProvider>> {
    let own = table.schema();
    let folded = folded_schema(own.fields().iter().map(|field| field.as_ref().clone()).collect());
    if own.fields() == folded.fields() {
        return Ok(table);
    }
    let renamed = own.fields().iter().zip(folded.fields()).map(|(own, folded)| ident(own.name()).alias(folded.name()));
    let plan = LogicalPlanBuilder::scan("rows", provider_as_source(table), None)
        .and_then(|scan| scan.project(renamed)?.build());
    Ok(Arc::new(ViewTable::new(plan.map_err(from_engine)?, None)))
}

/// Where a context keeps what it creates itself, such as views.
pub(super) fn default_catalog(context: &SessionContext) -> Option<Arc<dyn CatalogProvider>> {
    context.catalog(&context.copied_config().options().catalog.default_catalog)
}

#[derive(Debug, Default)]
pub(super) struct Catalog(BTreeMap<String, Arc<Tables>>);

impl Catalog {
    fn new(entries: impl IntoIterator<Item = (TableName, Entry)>) -> Self {
        let mut schemas: BTreeMap<_, Tables> = BTreeMap::new();
        for (name, entry) in entries {
            schemas.entry(name.schema).or_default().0.insert(name.name, entry);
        }
        Self(schemas.into_iter().map(|(name, tables)| (name, Arc::new(tables))).collect())
    }

    pub(super) fn of_tables(tables: Vec<(TableName, Arc<dyn TableProvider>)>) -> Self {
        Self::new(folded_names(tables).into_iter().map(|(name, table)| (name, Entry::Open(table))))
    }

    pub(super) fn of_source(source: &Arc<dyn Source>, connections: usize, notify: &Notify, is_attached: bool) -> Self {
        let tables = source.catalog().tables.iter().map(|table| {
            let provider = SourceTable {
                source: source.clone(),
                table: table.clone(),
                connections,
                notify: notify.clone(),
                is_attached,
            };
            (table.name.clone(), Arc::new(provider) as _)
        });
        Self::of_tables(tables.collect())
    }

    /// The staged shards of each table's newest generation.
    pub(super) async fn of_stage(stage: &Stage) -> Result<Self> {
        Ok(Self::new(stage.generations().await?.into_iter().map(|generation| {
            let name = generation.mapping.target.clone();
            (name.clone(), Entry::Open(Staged(stage.table(&name), generation).provider()))
        })))
    }

    /// What redferry has published, and whatever else the target holds.
    pub(super) async fn of_target(
        target: &Target,
        stage: impl Future<Output = Result<Stage>>,
        notify: &Notify,
    ) -> Result<Self> {
        let (published, others) = tokio::try_join!(published(target, stage), ForeignTable::all(target, notify))?;
        let archives = archive::tables_of(target).await?.into_iter().map(|(name, table)| (name, Entry::Open(table)));
        // Of two entries with one name, the later stays.
        Ok(Self::new(
            others.into_iter().map(|(name, table)| (name, Entry::Foreign(table))).chain(archives).chain(published),
        ))
    }
}

async fn published(target: &Target, stage: impl Future<Output = Result<Stage>>) -> Result<Vec<(TableName, Entry)>> {
    if let Target::Local(warehouse) = target {
        let entry = |mapping: Mapping| (mapping.target.clone(), Entry::Loaded(target.clone(), mapping));
        let held = |mapping: Mapping| Ok(warehouse.table(&mapping.target).remap_record()?.held(&mapping));
        let tables = warehouse.tables()?.into_iter().map(|table| held(table.mapping)).collect::<Result<Vec<_>>>()?;
        let views = local_view::all(warehouse, &tables)?.into_iter().map(|(name, view)| (name, Entry::Open(view)));
        return Ok(views.chain(tables.into_iter().map(entry)).collect());
    }
    let stage = stage.await?;
    let standings = target.standings().await?.into_iter().filter(|standing| standing.is_present);
    let entries = standings.filter_map(|standing| {
        let (generation, name) = (standing.history.live()?.generation.clone(), standing.history.target);
        Some((name.clone(), Entry::InRedshift(target.clone(), stage.table(&name), generation)))
    });
    Ok(entries.collect())
}

impl CatalogProvider for Catalog {
    fn schema_names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        self.0.get(name).map(|tables| tables.clone() as _)
    }
}
