//! The rows in which the sides of a table differ, in the order of their key.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray, UInt8Array};
use datafusion::arrow::datatypes::{DataType, UInt8Type};
use redferry_core::{HashEncoding, Result};

use super::narrow::narrow;
use super::pairing::{Difference, Pairing, Place};
use super::rows::Rows;
use super::side::Side;
use super::sorter::{Feed, Sorted, Sorter, row_bytes};

/// A side, and the places whose rows it shows: its own, and any that are known to hold the same.
#[derive(Clone)]
pub(crate) struct Witness {
    side: Side,
    places: u8,
}

impl Witness {
    pub(crate) fn new(side: &Side, places: &[Place]) -> Self {
        Self { side: side.clone(), places: places.iter().fold(0, |bits, place| bits | place.bit()) }
    }
}

pub(crate) struct Differences {
    sorted: Option<Sorted>,
    pairing: Pairing,
}

impl Differences {
    /// The witnesses come in the order of their places, and show each place once. When this returns, all sides have
    /// been read, so a caller that starts again after a fault has not yet seen a row.
    pub(crate) async fn find(witnesses: &[Witness], sorter: &Sorter) -> Result<Self> {
        let mut feeds = Vec::new();
        for round in rounds(witnesses) {
            let sides: Vec<_> = round.iter().map(|witness| &witness.side).collect();
            let encoding = sides[0].shared_encoding(sides[sides.len() - 1]).unwrap_or(HashEncoding::Utf8);
            let Some(choice) = narrow(&sides, encoding).await? else { continue };
            for Witness { side, places } in round {
                feeds.push(Feed { side, choice: choice.clone(), encode: Arc::new(move |rows| encode(rows, places)) });
            }
        }
        let mut differences = Self { sorted: None, pairing: Pairing::default() };
        if let Some(mapping) = feeds.first().map(|feed| feed.side.mapping.clone()) {
            let bytes = row_bytes(&mapping, (0..mapping.columns.len()).chain(mapping.key.clone()));
            differences.sorted = Some(sorter.sort(feeds, &[DataType::UInt8, DataType::Utf8], bytes).await?);
            differences.fill().await?;
        }
        Ok(differences)
    }

    /// Some more of them.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Difference>>> {
        self.fill().await?;
        Ok(Some(std::mem::take(&mut self.pairing.found)).filter(|found| !found.is_empty()))
    }

    async fn fill(&mut self) -> Result<()> {
        while self.pairing.found.is_empty()
            && let Some(sorted) = &mut self.sorted
        {
            let Some(batch) = sorted.next().await? else {
                self.sorted = None;
                return self.pairing.finish();
            };
            let (order, values) = (batch.column(0).as_binary::<i32>(), batch.column(2).as_string::<i32>());
            for (row, &places) in batch.column(1).as_primitive::<UInt8Type>().values().iter().enumerate() {
                self.pairing.push(order.value(row), places, values.value(row))?;
            }
        }
        Ok(())
    }
}

/// The sets of witnesses that are narrowed together. An old server and Redshift have no encoding in common, so each is
/// held against the stage, which then shows the other's place too.
fn rounds(witnesses: &[Witness]) -> Vec<Vec<Witness>> {
    match witnesses {
        [] | [_] => Vec::new(),
        [source, stage, target] if source.side.shared_encoding(&target.side).is_none() => {
            let also_for = |other: &Witness| Witness { places: stage.places | other.places, ..stage.clone() };
            vec![vec![source.clone(), also_for(target)], vec![also_for(source), target.clone()]]
        }
        _ => vec![witnesses.to_vec()],
    }
}

/// What [`Pairing::push`] takes.
fn encode(rows: &Rows, places: u8) -> Result<Vec<ArrayRef>> {
    let keys = rows.keys()?;
    let order = |(row, hash): (usize, u64)| {
        [keys.as_ref().map_or(&[][..], |keys| keys.row(row).data()), &hash.to_be_bytes()].concat()
    };
    Ok(vec![
        Arc::new(BinaryArray::from_iter_values(rows.hashes(HashEncoding::Utf8)?.into_iter().enumerate().map(order))),
        Arc::new(UInt8Array::from(vec![places; rows.len()])),
        Arc::new(StringArray::from(rows.texts()?)),
    ])
}
