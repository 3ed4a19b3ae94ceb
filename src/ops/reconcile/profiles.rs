//! The level `profiles`: one row for each column, which shows in what way it differs.

use datafusion::arrow::datatypes::DataType::{self, Int64, Utf8};
use redferry_core::Result;

use super::pair::Pair;
use super::{Reconciler, cell, listed, optional};
use crate::engine::reconcile::{Place, is_measured_by_length, shown_measure, shown_sum};
use crate::engine::table_function::Cells;

pub(super) const COLUMNS: &[(&str, DataType)] = &[
    ("source_column", Utf8),
    ("status", Utf8),
    ("leg", Utf8),
    ("measure", Utf8),
    ("source_rows", Int64),
    ("target_rows", Int64),
    ("source_nulls", Int64),
    ("target_nulls", Int64),
    ("source_min", Utf8),
    ("target_min", Utf8),
    ("source_max", Utf8),
    ("target_max", Utf8),
    ("source_sum", Utf8),
    ("target_sum", Utf8),
    ("detail", Utf8),
];

pub(super) async fn rows(reconciler: &Reconciler, pair: &Pair) -> Result<Vec<Cells>> {
    pair.prepare(reconciler).await?;
    let mut notes = pair.notes.clone();
    let (source, target) = (pair.source(reconciler, pair.policy()).await?, pair.target(reconciler, &mut notes).await?);
    let (source, target) = tokio::try_join!(source.profiles(), target.profiles())?;
    let mut staged = None;
    if source != target
        && let Some(stage) = pair.stage(reconciler, &mut notes).await?.filter(|stage| !stage.is_on_s3)
    {
        staged = Some(stage.side.profiles().await?);
    }
    let mut rows = Vec::new();
    for column in pair.whole.columns.iter().filter(|column| column.source.is_hashed()) {
        let mut row = vec![cell("source_column", &column.source.name), listed("detail", &notes, "; ")];
        let Some(at) = pair.mapping.columns.iter().position(|compared| compared.name == column.name) else {
            row.push(cell("status", "missing"));
            rows.push(row);
            continue;
        };
        let (source, target, of) = (source[at], target[at], column.target_type);
        let first_at = match &staged {
            Some(staged) if staged[at] != source => Place::Stage,
            Some(_) => Place::Target,
            None => Place::Source,
        };
        let measure = |name, measure: Option<i128>| optional(name, measure.map(|measure| shown_measure(measure, of)));
        let sum = |name, sum: Option<i128>| optional(name, sum.map(|sum| shown_sum(sum, of)));
        row.extend([
            cell("status", if source == target { "equal" } else { "different" }),
            optional("leg", (source != target).then(|| first_at.leg())),
            cell("measure", if is_measured_by_length(of) { "length" } else { "value" }),
            cell("source_rows", source.rows),
            cell("target_rows", target.rows),
            cell("source_nulls", source.nulls),
            cell("target_nulls", target.nulls),
            measure("source_min", source.min),
            measure("target_min", target.min),
            measure("source_max", source.max),
            measure("target_max", target.max),
            sum("source_sum", source.sum),
            sum("target_sum", target.sum),
        ]);
        rows.push(row);
    }
    Ok(rows)
}
