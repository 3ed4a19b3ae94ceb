//! The arithmetic of the `ck1` checksum: a row count, and the sum of a 56-bit hash of each row.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// The recipe's limits, which keep a row's string within what both databases can build and hash.
pub const COLUMNS_PER_GROUP: usize = 32;
pub const LONGEST_PLAIN_TEXT: usize = 60;
pub const BINARY_PIECE: usize = 32_000;

/// Order means nothing, duplicates count, and the checksums of shards add up to their table's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    pub rows: u64,
    #[serde(with = "digits")]
    pub sum: i128,
}

impl Checksum {
    pub fn of(row_hashes: &[u64]) -> Self {
        Self { rows: row_hashes.len() as u64, sum: row_hashes.iter().map(|&hash| i128::from(hash)).sum() }
    }

    /// What the checksum of the source's rows becomes once a policy has changed or removed some.
    pub fn adjusted(self, by: Adjustment) -> Self {
        Self { rows: self.rows.saturating_sub(by.rows_removed), sum: self.sum + by.sum_change }
    }
}

impl Add for Checksum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, sum: self.sum + other.sum }
    }
}

impl AddAssign for Checksum {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Checksum {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// What a policy did to a checksum: the hashes of the rows that it wrote, less those of the rows that it was given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adjustment {
    pub rows_removed: u64,
    #[serde(with = "digits")]
    pub sum_change: i128,
}

impl Adjustment {
    pub fn between(before: Checksum, after: Checksum) -> Self {
        Self { rows_removed: before.rows - after.rows, sum_change: after.sum - before.sum }
    }
}

impl AddAssign for Adjustment {
    fn add_assign(&mut self, other: Self) {
        self.rows_removed += other.rows_removed;
        self.sum_change += other.sum_change;
    }
}

/// The form in which a row's text goes into MD5. SQL Server before 2019 cannot produce UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HashEncoding {
    Utf8,
    Utf16,
}

/// How the source's leg of a check was computed, from the strongest way to the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Inside SQL Server, on a table without text.
    Ascii,
    /// Inside SQL Server, over UTF-8.
    Utf8,
    /// Inside SQL Server over UTF-16, which the stage is hashed in as well.
    Bridged,
    /// By the client, on a second read.
    Reread,
    /// By the client as it decodes a file, which has no engine of its own.
    File,
    /// By the client over the result of a plan's query, whose input was held against the source's own checksum.
    Query,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ascii => "ascii",
            Self::Utf8 => "utf8",
            Self::Bridged => "bridged",
            Self::Reread => "reread",
            Self::File => "file",
            Self::Query => "query",
        })
    }
}

/// The source's leg of a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceSum {
    pub checksum: Checksum,
    pub method: Method,
    /// Why the server could not compute it.
    pub weakness: Option<String>,
}

/// Sums pass 64 bits, which many JSON readers round, so they are stored as text.
mod digits {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(number: &i128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(number)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i128, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
