//! The table functions `reconcile` and `diff`, which compare the source with the target as both are now.

mod columns;
mod pair;
mod profiles;
mod request;
mod rows;
mod schema;
mod totals;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use futures::TryStreamExt;
use redferry_archive::Archive;
use redferry_core::{Error, ErrorKind, Policy, Receipt, Result, TableName};
use redferry_throttle::schedule::side_by_side;

use self::pair::Pair;
use self::request::{Level, Request};
use super::Scope;
use super::places::Places;
use super::reader::Reader;
use super::selection::Selection;
use crate::engine::reconcile::Sorter;
use crate::engine::table_function::{Answer, Arguments, Cells, DIFF, RECONCILE, Sheet, TableFunction};
use crate::stage::Stage;
use crate::target::{Standing, Target};

/// So many tables are compared at once. The throttle limits their reads of the source.
const TABLES_AT_ONCE: usize = 8;

pub(super) fn functions(scope: &Scope) -> [TableFunction; 2] {
    let function = |name, parameters, example, level: fn(&Arguments) -> Result<Level>| {
        let scope = scope.clone();
        let plan = move |arguments: &Arguments| {
            let request = Request::new(arguments, level(arguments)?)?;
            Ok(Arc::new(Call { scope: scope.clone(), request }) as Arc<dyn Answer>)
        };
        TableFunction { name, parameters, example, plan: Box::new(plan) }
    };
    [
        function(
            RECONCILE,
            &["tables", "level", "target", "key", "columns"],
            "reconcile('dbo.*', 'counts')",
            Level::of,
        ),
        function(DIFF, &["tables", "target", "key", "columns"], "diff('dbo.orders', key => 'id')", |_| Ok(Level::Rows)),
    ]
}

/// The policy that changed some of a generation's rows, if one did.
pub(super) fn applied_policy(receipts: &[Receipt]) -> Option<Policy> {
    receipts.iter().find(|receipt| receipt.changes.any_by_policy()).map(|receipt| receipt.policy)
}

struct Call {
    scope: Scope,
    request: Request,
}

#[async_trait]
impl Answer for Call {
    fn columns(&self) -> Vec<(&'static str, DataType)> {
        let own = match self.request.level {
            Level::Schema => schema::COLUMNS,
            Level::Counts => totals::COUNT_COLUMNS,
            Level::Checksums => totals::CHECKSUM_COLUMNS,
            Level::Profiles => profiles::COLUMNS,
            Level::Rows => rows::COLUMNS,
        };
        [&[("source_table", DataType::Utf8), ("target_table", DataType::Utf8)], own].concat()
    }

    async fn write(&self, sheet: &Sheet) -> Result<()> {
        let reconciler = Arc::new(Reconciler::open(&self.scope, &self.request).await?);
        let tables = reconciler.tables()?;
        if self.request.level == Level::Rows {
            return reconciler.reader.governed(reconciler.list_rows(&tables, sheet)).await;
        }
        let mut works = Vec::new();
        for table in tables {
            works.push(reconciler.clone().report_on(table));
        }
        let mut reports: Vec<_> = reconciler.reader.governed(side_by_side(works, TABLES_AT_ONCE).try_collect()).await?;
        reports.sort();
        let rows: Vec<_> = reports.into_iter().flat_map(|(_, rows)| rows).collect();
        sheet.add(&rows).await
    }
}

struct Reconciler {
    scope: Scope,
    request: Request,
    reader: Reader,
    target: Target,
    /// The tables that redferry has published.
    standings: Vec<Standing>,
    /// Opened only if there are any.
    stage: Option<Stage>,
    archives: Vec<Archive>,
    sorter: Sorter,
}

/// A table's names in the source and in the target.
#[derive(Clone)]
struct Names {
    source: TableName,
    target: TableName,
}

impl Names {
    fn row(&self, mut cells: Cells) -> Cells {
        cells.extend([cell("source_table", &self.source), cell("target_table", &self.target)]);
        cells
    }
}

fn cell(column: &'static str, value: impl ToString) -> (&'static str, Option<String>) {
    (column, Some(value.to_string()))
}

fn optional(column: &'static str, value: Option<impl ToString>) -> (&'static str, Option<String>) {
    (column, value.map(|value| value.to_string()))
}

/// NULL if there are none.
fn listed(column: &'static str, items: &[String], separator: &str) -> (&'static str, Option<String>) {
    (column, (!items.is_empty()).then(|| items.join(separator)))
}

impl Reconciler {
    async fn open(scope: &Scope, request: &Request) -> Result<Self> {
        let scope = &Scope { wants_hot_rows: true, ..scope.clone() };
        let places = Places::of(scope)?;
        let reader = Reader::open(scope, places.source()?).await?;
        let target = places.open_target(scope).await?;
        let (standings, archives) = (target.standings().await?, target.archives(false).await?);
        let stage = if standings.is_empty() { None } else { Some(places.open_stage().await?) };
        let sorter = Sorter::new(scope.settings.max_memory);
        Ok(Self { scope: scope.clone(), request: request.clone(), reader, target, standings, archives, stage, sorter })
    }

    fn tables(&self) -> Result<Vec<Names>> {
        let (catalog, mut settings) = (self.reader.source.catalog(), self.scope.settings.clone());
        settings.tables = vec![self.request.tables.clone()];
        let chosen = Selection::new(&settings)?.choose(catalog.tables.iter().collect(), |table| &table.name)?;
        self.request.check_fits(chosen.len())?;
        let targets = catalog.target_names();
        let names = |source: &TableName| {
            let planned = targets.get(source).unwrap_or(source);
            let published = || self.standings.iter().map(|of| &of.history).filter(|of| of.source == *source);
            let published = published().find(|of| of.target == *planned).or_else(|| published().next());
            let target = self.request.target_of(planned).or(published.map(|history| history.target.clone()));
            Names { source: source.clone(), target: target.unwrap_or_else(|| planned.clone()) }
        };
        Ok(chosen.into_iter().map(|table| names(&table.name)).collect())
    }

    /// One table's fault is a row of the result, so that the others are still compared.
    async fn report_on(self: Arc<Self>, names: Names) -> Result<(TableName, Vec<Cells>)> {
        let rows = match self.scope.retrying(&names.source, || self.compare(&names)).await {
            Ok(rows) => rows,
            Err(error) if matches!(error.kind(), ErrorKind::Usage | ErrorKind::Interrupted) => {
                return Err(error.within(&names.source));
            }
            Err(error) => {
                let status = if error.kind() == ErrorKind::Damaged { "different" } else { "failed" };
                vec![vec![cell("status", status), cell("detail", error.message())]]
            }
        };
        Ok((names.source.clone(), rows.into_iter().map(|cells| names.row(cells)).collect()))
    }

    async fn compare(&self, names: &Names) -> Result<Vec<Cells>> {
        let Some(pair) = Pair::open(self, names).await? else {
            return Ok(vec![vec![cell("status", "missing"), cell("detail", no_such_table(names).message())]]);
        };
        match self.request.level {
            Level::Schema => Ok(schema::rows(&pair)),
            Level::Profiles => profiles::rows(self, &pair).await,
            _ => totals::row(self, &pair).await.map(|row| vec![row]),
        }
    }
}

fn no_such_table(names: &Names) -> Error {
    Error::usage(format!("the target has no table {}", names.target))
        .with_hint("If it has another name there, add target => 'schema.table'")
}
