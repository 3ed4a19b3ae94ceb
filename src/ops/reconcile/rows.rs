//! `diff`: the rows that differ.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, Int64, Utf8};
use redferry_core::{Checksum, HashEncoding, Mapping, Result};
use serde_json::json;

use super::pair::Pair;
use super::{Names, Reconciler, cell, listed, no_such_table, optional};
use crate::engine::reconcile::Place::{self, Source, Stage, Target};
use crate::engine::reconcile::{Difference, Differences, Witness};
use crate::engine::table_function::{Cells, Sheet};

pub(super) const COLUMNS: &[(&str, DataType)] = &[
    ("difference", Utf8),
    ("leg", Utf8),
    ("times", Int64),
    ("key", Utf8),
    ("columns", Utf8),
    ("source_row", Utf8),
    ("stage_row", Utf8),
    ("target_row", Utf8),
];

struct Listing {
    mapping: Arc<Mapping>,
    has_stage: bool,
    differences: Differences,
}

impl Reconciler {
    pub(super) async fn list_rows(&self, tables: &[Names], sheet: &Sheet) -> Result<()> {
        for names in tables {
            let listing = self.scope.retrying(&names.source, || self.find(names)).await;
            let Some(mut listing) = listing.map_err(|error| error.within(&names.source))? else {
                if tables.len() == 1 {
                    return Err(no_such_table(names));
                }
                // A row, so that a count of differences cannot be 0 while a whole table is absent.
                sheet.add(&[names.row(vec![cell("difference", "table_missing")])]).await?;
                continue;
            };
            while let Some(found) = listing.differences.next().await? {
                let rows: Vec<_> = found.iter().map(|difference| names.row(listing.cells(difference))).collect();
                sheet.add(&rows).await?;
            }
        }
        Ok(())
    }

    async fn find(&self, names: &Names) -> Result<Option<Listing>> {
        let Some(pair) = Pair::open(self, names).await? else { return Ok(None) };
        pair.prepare(self).await?;
        let mut notes = pair.notes.clone();
        let compared = &pair.mapping.columns;
        for column in pair.whole.columns.iter().filter(|column| !compared.contains(column)) {
            notes.push(format!("column {} is left out: the target has none to compare with it", column.source.name));
        }
        let (witnesses, has_stage) = self.witnesses(&pair, &mut notes).await?;
        notes.iter().for_each(|note| self.scope.notice(format_args!("{}: {note}", names.source)));
        let differences = Differences::find(&witnesses, &self.sorter).await?;
        Ok(Some(Listing { mapping: pair.mapping, has_stage, differences }))
    }

    /// The sides to read, and whether they tell of a stage.
    async fn witnesses(&self, pair: &Pair, notes: &mut Vec<String>) -> Result<(Vec<Witness>, bool)> {
        let (source, target) = (pair.source(self, pair.policy()).await?, pair.target(self, notes).await?);
        let ends = |of_source: &[Place], of_target: &[Place]| {
            vec![Witness::new(&source, of_source), Witness::new(&target, of_target)]
        };
        let can_meet = source.shared_encoding(&target).is_some();
        let Some(stage) = pair.stage(self, notes).await? else {
            if !can_meet {
                notes.push("a server before 2019 cannot hash text as Redshift does, so it sends all rows".into());
            }
            return Ok((ends(&[Source, Stage], &[Target]), false));
        };
        // Reading a stage on S3 would bring every row over the network. An end that has not moved shows its rows too.
        if let Some((read, staged)) = stage.recorded.filter(|_| stage.is_on_s3 && can_meet) {
            if target.checksum(HashEncoding::Utf8).await? == staged.utf8 {
                return Ok((ends(&[Source], &[Stage, Target]), true));
            }
            if pair.sum_source(self, stage.check).await?.iter().map(|part| part.checksum).sum::<Checksum>() == read {
                return Ok((ends(&[Source, Stage], &[Target]), true));
            }
        }
        let mut all = ends(&[Source], &[Target]);
        all.insert(1, Witness::new(&stage.side, &[Stage]));
        Ok((all, true))
    }
}

impl Listing {
    fn cells(&self, difference: &Difference) -> Cells {
        let Mapping { columns, key, .. } = &*self.mapping;
        let object = |place, positions: &mut dyn Iterator<Item = usize>| {
            let row = difference.row(place)?;
            let members: Vec<_> =
                positions.map(|at| format!("{}: {}", json!(columns[at].name), json!(row[at]))).collect();
            (!members.is_empty()).then(|| format!("{{{}}}", members.join(", ")))
        };
        let whole = |place| object(place, &mut (0..columns.len()));
        let changed = difference.changed_columns(&self.mapping, &Place::ALL);
        let changed: Vec<_> = changed.into_iter().map(|at| columns[at].name.clone()).collect();
        vec![
            cell("difference", difference.kind()),
            cell("leg", if self.has_stage { difference.first_at() } else { Source }.leg()),
            cell("times", difference.times),
            optional("key", Place::ALL.into_iter().find_map(|place| object(place, &mut key.iter().copied()))),
            listed("columns", &changed, ", "),
            optional("source_row", whole(Source)),
            optional("stage_row", self.has_stage.then(|| whole(Stage)).flatten()),
            optional("target_row", whole(Target)),
        ]
    }
}
