//! What the stage stores about a table: its generations, and a receipt for each shard.

use serde::{Deserialize, Serialize};

use crate::{
    Adjustment, Bounds, Changes, Checksum, Compression, HashEncoding, Mapping, Policy, Shard, SourceSum, short_hash,
};

/// One copy of a table. It is written once, before its first shard, and never changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    /// Its name in paths, the state and the target, from [`Self::make_id`].
    pub id: String,
    /// The source that every row of this generation comes from.
    pub fingerprint: String,
    pub mapping: Mapping,
    pub compression: Compression,
    /// The encoding of the source's leg of each check.
    pub encoding: HashEncoding,
    pub shards: Vec<Shard>,
    /// An earlier generation, whose files are listed again for the shards that have kept their bounds and their rows.
    pub base: Option<String>,
}

impl Generation {
    /// `plan` is a text of all that the generation fixes, so two runs that cut a table differently never share files.
    pub fn make_id(number: u32, plan: &str) -> String {
        format!("g{number:04}-{}", short_hash(plan))
    }

    pub fn number_of(id: &str) -> Option<u32> {
        id.strip_prefix('g')?.split_once('-')?.0.parse().ok()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedFile {
    /// Relative to the table's folder in the stage.
    pub path: String,
    pub bytes: u64,
}

/// The proof that a shard is staged. It is stored after the shard's files, and only if they match the source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub shard: usize,
    pub bounds: Bounds,
    pub files: Vec<StagedFile>,
    /// Rows that the `quarantine` policy kept out of `files`.
    pub quarantine: Vec<StagedFile>,
    pub source: SourceSum,
    pub policy: Policy,
    pub adjustment: Adjustment,
    pub changes: Changes,
    pub has_invalid_text: bool,
    /// Read back from `files`.
    pub stage: FileSums,
}

impl Receipt {
    pub fn matches_source(&self) -> bool {
        self.source.checksum.adjusted(self.adjustment) == self.stage.for_source()
    }
}

/// The checksum of some Parquet files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSums {
    pub utf8: Checksum,
    /// Taken from the same batches where the source can hash only UTF-16, which links its number to the others.
    pub utf16: Option<Checksum>,
}

impl FileSums {
    pub fn for_source(self) -> Checksum {
        self.utf16.unwrap_or(self.utf8)
    }
}

impl std::iter::Sum for FileSums {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            utf8: total.utf8 + part.utf8,
            utf16: part.utf16.map(|sum| sum + total.utf16.unwrap_or_default()),
        })
    }
}
