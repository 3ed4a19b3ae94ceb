//! Takes all sides' rows in the order of key and hash, drops those that every side has, and pairs the rest by key.

use std::sync::Arc;

use redferry_core::{Error, Mapping, Result};

/// So many different rows of one key are paired with each other. It keeps memory flat where a key is no key.
const MOST_ROWS_OF_A_KEY: usize = 64;
pub(super) const HASH_BYTES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Source,
    Stage,
    Target,
}

impl Place {
    pub(crate) const ALL: [Self; 3] = [Self::Source, Self::Stage, Self::Target];

    pub(crate) fn name(self) -> &'static str {
        ["source", "stage", "target"][self as usize]
    }

    /// The leg that ends here. One that ends at the source stands for the whole way, where there is no stage.
    pub(crate) fn leg(self) -> &'static str {
        ["source to target", "source to stage", "stage to target"][self as usize]
    }

    pub(super) fn bit(self) -> u8 {
        1 << self as u8
    }
}

type Values = Arc<[Option<String>]>;

/// A row as each place has it, if it has it. The three are never all the same.
#[derive(Debug)]
pub(crate) struct Difference {
    rows: [Option<Values>; 3],
    pub(crate) times: u64,
}

impl Difference {
    pub(crate) fn row(&self, place: Place) -> Option<&[Option<String>]> {
        self.rows[place as usize].as_deref()
    }

    pub(crate) fn is_between(&self, one: Place, other: Place) -> bool {
        self.row(one).map(<[_]>::as_ptr) != self.row(other).map(<[_]>::as_ptr)
    }

    /// The first place that has the row otherwise than the source.
    pub(crate) fn first_at(&self) -> Place {
        if self.is_between(Place::Source, Place::Stage) { Place::Stage } else { Place::Target }
    }

    /// What has become of the source's row there.
    pub(crate) fn kind(&self) -> &'static str {
        match (self.row(Place::Source), self.row(self.first_at())) {
            (Some(_), Some(_)) => "changed",
            (Some(_), None) => "missing",
            (None, _) => "extra",
        }
    }

    /// The positions of the columns in which any two of these places' rows differ.
    pub(crate) fn changed_columns(&self, mapping: &Mapping, places: &[Place]) -> Vec<usize> {
        let rows: Vec<_> = places.iter().filter_map(|&place| self.row(place)).collect();
        let differs = |at: usize| rows.iter().any(|row| row[at] != rows[0][at]);
        (0..mapping.columns.len()).filter(|&at| mapping.columns[at].source.is_hashed() && differs(at)).collect()
    }
}

#[derive(Default)]
pub(super) struct Pairing {
    /// The last row's key, and then its hash.
    order: Vec<u8>,
    values: String,
    /// How often each place has had that row.
    counts: [u64; 3],
    /// The rows of the same key that some place has more often than another.
    surplus: Vec<(Values, [u64; 3])>,
    pub(super) found: Vec<Difference>,
}

impl Pairing {
    /// `places` has the bit of each place that the row counts for, and `values` is a JSON array.
    pub(super) fn push(&mut self, order: &[u8], places: u8, values: &str) -> Result<()> {
        if order != self.order {
            self.end_row()?;
            let key_bytes = order.len() - HASH_BYTES;
            let has_same_key =
                key_bytes > 0 && order.len() == self.order.len() && order[..key_bytes] == self.order[..key_bytes];
            if !has_same_key || self.surplus.len() >= MOST_ROWS_OF_A_KEY {
                self.end_key();
            }
            order.clone_into(&mut self.order);
            values.clone_into(&mut self.values);
        }
        for place in Place::ALL {
            self.counts[place as usize] += u64::from(places & place.bit() != 0);
        }
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.end_row().map(|()| self.end_key())
    }

    fn end_row(&mut self) -> Result<()> {
        let counts = std::mem::take(&mut self.counts);
        let everywhere = counts.into_iter().min().unwrap_or(0);
        if counts != [everywhere; 3] {
            let values: Vec<_> = serde_json::from_str(&self.values).map_err(Error::internal)?;
            self.surplus.push((values.into(), counts.map(|count| count - everywhere)));
        }
        Ok(())
    }

    fn end_key(&mut self) {
        let mut surplus = std::mem::take(&mut self.surplus);
        loop {
            let next = [0, 1, 2].map(|place| surplus.iter().position(|(_, counts)| counts[place] > 0));
            let taken = || (0..3).filter_map(|place| Some((next[place]?, place)));
            let Some(times) = taken().map(|(row, place)| surplus[row].1[place]).min() else { return };
            taken().for_each(|(row, place)| surplus[row].1[place] -= times);
            self.found.push(Difference { rows: next.map(|row| Some(surplus[row?].0.clone())), times });
        }
    }
}
