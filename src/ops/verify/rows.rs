//! `verify --rows`: the rows in which a side differs from one that is still as it was migrated.

use std::sync::Arc;

use redferry_core::{Mapping, Receipt, Result};

use super::Verifier;
use super::verdict::Verdict;
use crate::engine::reconcile::{Difference, Differences, Place, Side, SourceRows, Witness};
use crate::ops::reconcile::applied_policy;
use crate::ops::{DifferingRow, Event};
use crate::target::{HeldColumn, Target};

impl Verifier {
    /// Returns a warning for each side whose rows cannot be listed.
    pub(super) async fn list_rows(&self, mapping: &Mapping, receipts: &[Receipt], verdict: &Verdict) -> Vec<String> {
        let warning = |place: Place, cause: &str| {
            format!("the rows in which the {} differs cannot be listed: {cause}", place.name())
        };
        let unreadable = |place| Some(warning(place, verdict.unreadable(place)?));
        let mut warnings: Vec<_> = Place::ALL.into_iter().filter_map(unreadable).collect();
        let readable = Place::ALL.into_iter().filter(|&place| verdict.unreadable(place).is_none());
        let (mut moved, unmoved): (Vec<_>, Vec<_>) = readable.partition(|&place| verdict.departs(place));
        // Where every side has moved, the others are held against the first.
        let Some(reference) = unmoved.last().or(moved.first()).copied() else { return warnings };
        moved.retain(|&place| place != reference);
        // The sides that have not moved hold the same rows, and reading the stage troubles no server.
        let shown_by = if unmoved.contains(&Place::Stage) { Place::Stage } else { reference };
        let listed = async {
            let mut mapping = mapping.clone();
            if moved.contains(&Place::Source) || shown_by == Place::Source {
                let now = self.columns_now(&mapping)?;
                mapping.columns.iter_mut().zip(now).for_each(|(column, now)| column.source = now);
            }
            let mapping = Arc::new(mapping);
            let find = || self.find(&mapping, receipts, &moved, shown_by);
            let mut differences = self.scope.retrying(&mapping.source, find).await?;
            while let Some(found) = differences.next().await? {
                for difference in &found {
                    moved.iter().rev().for_each(|&place| self.tell(&mapping, difference, [place, reference]));
                }
            }
            Result::<()>::Ok(())
        };
        if !moved.is_empty()
            && let Err(error) = listed.await
        {
            warnings.extend(moved.iter().map(|&place| warning(place, error.message())));
        }
        warnings
    }

    async fn find(
        &self,
        mapping: &Arc<Mapping>,
        receipts: &[Receipt],
        moved: &[Place],
        shown_by: Place,
    ) -> Result<Differences> {
        let others: Vec<_> = Place::ALL.into_iter().filter(|place| !moved.contains(place)).collect();
        let mut witnesses = Vec::new();
        for place in Place::ALL {
            if place == shown_by {
                witnesses.push(Witness::new(&self.side(place, mapping, receipts).await?, &others));
            } else if moved.contains(&place) {
                witnesses.push(Witness::new(&self.side(place, mapping, receipts).await?, &[place]));
            }
        }
        Differences::find(&witnesses, &self.sorter).await
    }

    async fn side(&self, place: Place, mapping: &Arc<Mapping>, receipts: &[Receipt]) -> Result<Side> {
        let files = match (place, &self.site.target) {
            (Place::Source, _) => {
                let (source, throttle) = (self.reader.source.clone(), self.reader.throttle.clone());
                let policy = applied_policy(receipts);
                return SourceRows { source, throttle, mapping: mapping.clone(), policy }.side().await;
            }
            (Place::Stage, _) => {
                let files: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
                self.site.stage.table(&mapping.target).files(&files).await?
            }
            (Place::Target, Target::Local(warehouse)) => warehouse.table(&mapping.target).files().await?,
            (Place::Target, Target::Redshift(redshift)) => {
                let held: Vec<_> = mapping.columns.iter().map(HeldColumn::as_mapped).collect();
                let pairs: Vec<_> = held.iter().zip(&mapping.columns).collect();
                return Ok(Side::of_redshift(mapping, redshift.compared(&mapping.target, &pairs, false).await?, false));
            }
        };
        Ok(Side::of_files(mapping, files, mapping.columns.iter().map(|column| column.name.clone()).collect(), false))
    }

    /// Tells the row as each of two places has it, if they differ in it.
    fn tell(&self, mapping: &Mapping, difference: &Difference, [one, other]: [Place; 2]) {
        if !difference.is_between(one, other) {
            return;
        }
        let names = |positions: &[usize]| positions.iter().map(|&at| mapping.columns[at].name.clone()).collect();
        for (present_in, missing_from) in [(other, one), (one, other)] {
            let Some(values) = difference.row(present_in) else { continue };
            self.scope.progress.event(Event::DifferingRow(&DifferingRow {
                table: mapping.source.to_string(),
                present_in: present_in.name(),
                missing_from: missing_from.name(),
                times: difference.times,
                columns: mapping.columns.iter().map(|column| column.name.clone()).collect(),
                values: values.to_vec(),
                difference: difference.kind(),
                leg: difference.first_at().leg(),
                key: names(&mapping.key),
                changed_columns: names(&difference.changed_columns(mapping, &[one, other])),
            }));
        }
    }
}
