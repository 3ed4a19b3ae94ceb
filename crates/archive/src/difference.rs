//! Which rows of one partition the archive lacks.

use std::collections::HashMap;

use redferry_core::{Checksum, Error, ErrorKind, Result};

use crate::files::check_part;
use crate::spool::Pile;
use crate::{Archive, Lake, Layout, Part, Standing, Value, total};

/// How often the archive holds each row of the origin already, by its hash.
#[derive(Default)]
pub(crate) struct Held(HashMap<u64, u64>);

impl Held {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The checksum of the origin's rows that are not held, given that of them all.
    pub(crate) fn rest_of(&self, all: Checksum) -> Checksum {
        self.0.iter().fold(all, |rest, (&hash, &count)| Checksum {
            rows: rest.rows - count,
            sum: rest.sum - i128::from(hash) * i128::from(count),
        })
    }

    /// Whether the row is new. If not, it uses up one that is held.
    pub(crate) fn lacks(&mut self, hash: u64) -> bool {
        match self.0.get_mut(&hash) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        }
    }
}

pub(crate) enum Difference {
    None,
    Add(Held),
    /// The same, in place of what an unfinished run has written, whose rows have changed since.
    Replace(Held),
}

/// One partition's rows in the origin, and the parts that stand for some of those.
pub(crate) struct Sides<'a> {
    pub(crate) archive: &'a Archive,
    pub(crate) lake: &'a dyn Lake,
    pub(crate) value: &'a Value,
    pub(crate) pile: &'a Pile,
    pub(crate) parts: &'a [Part],
}

impl Sides<'_> {
    pub(crate) fn difference(&self, allows_changes: bool) -> Result<Difference> {
        let has = |standing| self.parts.iter().any(|part| part.standing == standing);
        let is_purged = self.pile.sum.rows == 0 && !has(Standing::Written) && !has(Standing::Copied);
        if total(self.parts) == self.pile.sum || is_purged {
            return Ok(Difference::None);
        }
        let mut parts: Vec<_> = self.parts.iter().collect();
        let (mut held, mut gone) = self.compare(&parts)?;
        let replaces = gone > 0 && has(Standing::Written);
        if replaces {
            parts.retain(|part| part.standing != Standing::Written);
            (held, gone) = self.compare(&parts)?;
        }
        let new = self.pile.sum.rows - (total(parts).rows - gone);
        let place = format!("{} of {}", self.archive.layout.key.folder(self.value), self.archive.name);
        if gone > 0 && has(Standing::Copied) {
            let message = format!("{place} has copies of {gone} rows that have changed or gone, or are not chosen now");
            return Err(Error::new(ErrorKind::Mismatch, message).with_hint(
                "WITH (restart = true) discards the copies and writes them anew; if you deleted those rows yourself, \
                 keep this archive, and go on with another",
            ));
        } else if gone > 0 && new > 0 && !allows_changes {
            let message = format!("{place} has {gone} rows that the source lacks, and lacks {new} that it has");
            return Err(Error::new(ErrorKind::SourceChanged, message).with_hint(
                "If rows were updated, UNARCHIVE the partition and sync; WITH (allow_source_changes = true) adds the \
                 source's rows beside the archive's",
            ));
        }
        Ok(if replaces { Difference::Replace(held) } else { Difference::Add(held) })
    }

    /// How many rows only the origin has, and how many only the parts.
    pub(crate) fn unmatched(&self) -> Result<(u64, u64)> {
        let (own, held) = (self.pile.sum, total(self.parts));
        let gone = match own.rows {
            _ if own == held => 0,
            0 => held.rows,
            _ => self.compare(&Vec::from_iter(self.parts))?.1,
        };
        Ok((own.rows - (held.rows - gone), gone))
    }

    /// What the parts hold of the origin's rows, and how many rows they hold besides.
    fn compare(&self, parts: &[&Part]) -> Result<(Held, u64)> {
        let (mut unmatched, mut matched) = (Held::default(), Held::default());
        if parts.is_empty() {
            return Ok((matched, 0));
        }
        for part in parts {
            check_part(self.archive, self.lake, part, |hashes| {
                hashes.iter().for_each(|&hash| *unmatched.0.entry(hash).or_default() += 1);
            })?;
        }
        for piece in self.pile.read(&self.archive.layout) {
            for hash in Layout::hashes(&piece?)?.into_iter().filter(|&hash| !unmatched.lacks(hash)) {
                *matched.0.entry(hash).or_default() += 1;
            }
        }
        Ok((matched, unmatched.0.values().sum()))
    }
}
