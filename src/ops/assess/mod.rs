//! `assess`: how big the source is, how much of it converts, what will fail, and how long a round will take.

mod estimate;
mod sample;
mod table;

use std::cmp::Reverse;
use std::time::Instant;

use futures::TryStreamExt;
use redferry_columns::UnfitValues;
use redferry_core::{ChangeCount, Error, Result, RoundTime, TableName};
use redferry_throttle::schedule::side_by_side;
use redferry_tsql::output::Tally;
use serde::Serialize;
use tokio::task::spawn_blocking;

use self::table::Examination;
use super::places::Places;
use super::reader::Reader;
use super::selection::Selection;
use super::{Report, Scope, convert, design};

/// A server sums one shard of each of so many of the largest tables.
const TIMED_CHECKSUMS: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The largest first.
    pub tables: Vec<AssessedTable>,
    /// What `convert` would make of each kind of object.
    pub objects: Vec<Tally>,
    pub round: RoundTime,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AssessedTable {
    pub source: String,
    /// Counted if `is_scanned_whole`, and otherwise estimated.
    pub rows: u64,
    /// At the source.
    pub bytes: u64,
    pub shards: u64,
    /// Why a server would not give the table in even shards.
    pub shard_problem: Option<String>,
    pub scanned_rows: u64,
    pub is_scanned_whole: bool,
    /// Among the scanned rows, as are `changes`.
    pub unfit: Vec<UnfitValues>,
    pub changes: Vec<ChangeCount>,
    pub warnings: Vec<String>,
    /// Why it cannot be copied.
    pub error: Option<Error>,
}

pub(super) async fn run(scope: &Scope) -> Result<Report> {
    let started = Instant::now();
    let (selection, places) = (Selection::new(&scope.settings)?, Places::of(scope)?);
    let reader = Reader::open(scope, places.source()?).await?;
    let mut report = Report { source: places.source()?.to_string(), ok: true, ..Report::default() };
    let designed = reader.governed(design::all(scope, &reader)).await?;
    report.warnings = convert::warnings(&reader, &designed);
    let count = move || {
        let (objects, chosen) = convert::chosen(&designed, &selection).map(|(all, names)| (all.tally(), names))?;
        Ok::<_, Error>((objects, chosen, designed))
    };
    let (objects, chosen, mut designed) = spawn_blocking(count).await.map_err(Error::internal)??;

    let catalog = reader.source.catalog();
    let outline = |name: &TableName| {
        let (bytes, warnings) =
            catalog.table(name).map(|it| (it.estimated_bytes, it.warnings.clone())).unwrap_or_default();
        let rows = designed.schema.tables.get(name).and_then(|declared| declared.rows).unwrap_or(0);
        AssessedTable { source: name.to_string(), rows, bytes, warnings, ..AssessedTable::default() }
    };
    let refused = designed.refused.iter().filter(|(name, _)| chosen.contains(name));
    let mut tables =
        Vec::from_iter(refused.map(|(name, error)| AssessedTable { error: Some(error.clone()), ..outline(name) }));
    designed.mappings.retain(|mapping| chosen.contains(&mapping.source));
    designed.mappings.sort_by_key(|mapping| Reverse(catalog.table(&mapping.source).map(|table| table.estimated_bytes)));
    let mut works = Vec::new();
    for (rank, mapping) in designed.mappings.iter().enumerate() {
        let examination = Examination {
            reader: reader.clone(),
            settings: scope.settings.clone(),
            mapping: mapping.clone().into(),
            is_clustered: (designed.schema.tables.get(&mapping.source))
                .is_some_and(|declared| declared.indexes.iter().any(|index| index.is_clustered)),
            times_checksum: rank < TIMED_CHECKSUMS,
        };
        let table = outline(&mapping.source);
        works.push(async move { Ok(examination.run(table).await) });
    }
    let examined: Vec<_> = reader.governed(side_by_side(works, reader.connections()).try_collect()).await?;
    let (examined, costs): (Vec<_>, Vec<_>) = examined.into_iter().unzip();
    let (limits, lanes) = (reader.throttle.reading().limits, scope.settings.copies);
    let estimate = move || estimate::round_time(&examined, &costs, limits, lanes).map(|round| (round, examined));
    let (round, examined) = spawn_blocking(estimate).await.map_err(Error::internal)??;
    tables.extend(examined);
    tables.sort_by(|left, right| (right.bytes, &left.source).cmp(&(left.bytes, &right.source)));
    Ok(Report {
        assessment: Some(Assessment { tables, objects, round }),
        seconds: started.elapsed().as_secs_f64(),
        ..report
    })
}
