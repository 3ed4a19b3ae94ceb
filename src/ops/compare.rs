//! `COMPARE`: one business query on each system. They agree if they give the same rows, each as often, in any order.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use redferry_core::{Derivation, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::sql::Queries;
use super::{Outcome, Scope};

const MOST_EXAMPLES: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Pair {
    pub(super) name: String,
    pub(super) source: String,
    pub(super) target: String,
    /// The attachments and views that they name.
    pub(super) needs: Derivation,
}

/// What a pair of queries gave.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    pub name: String,
    pub source_rows: u64,
    pub target_rows: u64,
    pub only_in_source: u64,
    pub only_in_target: u64,
    /// Some of the rows that differ. They are never stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// Why a query could not run.
    pub error: Option<Error>,
}

impl Comparison {
    pub fn differs(&self) -> bool {
        self.only_in_source + self.only_in_target > 0
    }

    pub(super) fn for_sign_off(&self) -> redferry_signoff::Comparison {
        let Self { name, source_rows, target_rows, only_in_source, only_in_target, error, .. } = self.clone();
        let result = match error {
            Some(_) => "a query could not run".into(),
            None => format!(
                "{source_rows} rows against {target_rows}; {only_in_source} only in the source, {only_in_target} only in the target"
            ),
        };
        redferry_signoff::Comparison { name, agrees: self.agrees(), result }
    }

    pub(super) fn agrees(&self) -> bool {
        self.error.is_none() && !self.differs()
    }
}

pub(super) fn check_widths(source: usize, target: usize) -> Result<()> {
    if source == target && source > 0 {
        return Ok(());
    }
    Err(Error::usage(format!("the first query has {source} columns, and the second {target}"))
        .with_hint("Give two queries with the same columns in the same order"))
}

impl Pair {
    /// Only an interruption is an error of its own.
    pub(super) async fn compare(&self, scope: &Scope, queries: &mut Queries) -> Result<Comparison> {
        let mut found = Comparison { name: self.name.clone(), ..Comparison::default() };
        match scope.unless_stopped(Box::pin(self.count(scope, queries, &mut found))).await {
            Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
            Err(error) => Ok(Comparison { name: found.name, error: Some(error), ..Comparison::default() }),
            Ok(()) => Ok(found),
        }
    }

    /// Each side is read once, and the grouping spills to disk.
    async fn count(&self, scope: &Scope, queries: &mut Queries, found: &mut Comparison) -> Result<()> {
        let width = queries.plan(scope, &self.source).await?.schema().fields().len();
        check_widths(width, queries.plan(scope, &self.target).await?.schema().fields().len())?;
        let columns = (0..width).map(|at| format!("c{at}")).collect::<Vec<_>>().join(", ");
        let side = |sql: &str, marks: &str| format!("SELECT {marks}, {columns} FROM (\n{sql}\n) AS side ({columns})");
        let both = side(&self.source, "1 AS s, 0 AS t") + " UNION ALL " + &side(&self.target, "0 AS s, 1 AS t");
        let grouped = format!("SELECT sum(s), sum(t), {columns} FROM ({both}) GROUP BY {columns}");
        let mut real = scope.clone();
        real.settings.dry_run = false;
        let Outcome::Rows { mut batches, .. } = queries.run(&real, &grouped).await? else { return Ok(()) };
        let options = FormatOptions::new().with_null("NULL");
        while let Some(batch) = batches.try_next().await? {
            let counts = |at: usize| batch.column(at).as_primitive::<Int64Type>().values().iter().map(|&it| it as u64);
            for (row, (source, target)) in counts(0).zip(counts(1)).enumerate() {
                (found.source_rows, found.target_rows) = (found.source_rows + source, found.target_rows + target);
                found.only_in_source += source.saturating_sub(target);
                found.only_in_target += target.saturating_sub(source);
                if source != target && found.examples.len() < MOST_EXAMPLES {
                    let text = |column| ArrayFormatter::try_new(column, &options).map(|it| it.value(row).to_string());
                    let values = batch.columns()[2..].iter().map(|column| text(column.as_ref()));
                    let values = values.collect::<Result<Vec<_>, _>>().map_err(Error::internal)?.join(", ");
                    found
                        .examples
                        .push(format!("({values}) only in the {}", if source > target { "source" } else { "target" }));
                }
            }
        }
        found.examples.sort();
        Ok(())
    }
}
