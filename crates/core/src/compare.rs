//! What the sides of a comparison compute where they live: sums by bucket of the row hash, and profiles of columns.

use std::collections::HashMap;

use crate::{Checksum, Error, Result, SqlType, TargetType};

/// With more digits, the sum of ten billion values could pass the 38 that both databases keep.
const MOST_SUMMED_DIGITS: u8 = 28;
/// So many remainders go into one query, which keeps it well within the Data API's 200 KB.
const REMAINDERS_PER_QUERY: usize = 4000;

/// The rows whose hash leaves one of these remainders.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Buckets {
    pub modulus: u64,
    /// Sorted.
    pub remainders: Vec<u64>,
}

/// The checksum of each bucket that has rows, by its remainder.
pub type BucketSums = HashMap<u64, Checksum>;

impl Buckets {
    pub fn all() -> Self {
        Self { modulus: 1, remainders: vec![0] }
    }

    pub fn is_all(&self) -> bool {
        self.remainders.len() as u64 == self.modulus
    }

    pub fn holds(&self, hash: u64) -> bool {
        self.remainders.binary_search(&(hash % self.modulus)).is_ok()
    }

    /// Conditions on `hash`, in SQL that both databases take. Each row of the buckets meets exactly one.
    pub fn conditions(&self, hash: &str) -> Vec<String> {
        if self.is_all() {
            return vec!["1 = 1".into()];
        }
        let condition = |remainders: &[u64]| {
            let remainders: Vec<_> = remainders.iter().map(u64::to_string).collect();
            format!("{hash} % {} IN ({})", self.modulus, remainders.join(","))
        };
        self.remainders.chunks(REMAINDERS_PER_QUERY).map(condition).collect()
    }
}

/// How another tool may have spelled a value without changing it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leeway {
    None,
    /// It may have kept the blanks that fill a `char`.
    Padding,
    /// It may have written a GUID in lower case.
    LetterCase,
}

impl Leeway {
    /// A table that redferry loaded has none, so that every check of it gives the same verdict.
    pub fn of(sql_type: SqlType, is_foreign: bool) -> Self {
        match sql_type {
            SqlType::Guid if is_foreign => Self::LetterCase,
            _ if is_foreign && sql_type.is_blank_padded() => Self::Padding,
            _ => Self::None,
        }
    }
}

/// A column in figures that no collation affects. Each value is measured as a whole number: text by its code points,
/// binary by its bytes, and any other by its token in the checksum, without the decimal point.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Profile {
    pub rows: u64,
    pub nulls: u64,
    pub min: Option<i128>,
    pub max: Option<i128>,
    pub sum: Option<i128>,
}

impl Profile {
    /// So many columns are profiled by one query. Redshift's select list ends at 1,664 terms.
    pub const COLUMNS_PER_QUERY: usize = 200;

    /// A sum of floats depends on the order of the rows.
    pub fn has_sum(target_type: TargetType) -> bool {
        match target_type {
            TargetType::Decimal { precision, .. } => precision <= MOST_SUMMED_DIGITS,
            other => !matches!(other, TargetType::Real | TargetType::Double),
        }
    }

    /// The decimals that a database prints in a measure of this type.
    pub fn scale(target_type: TargetType) -> u8 {
        if let TargetType::Decimal { scale, .. } = target_type { scale } else { 0 }
    }

    /// From a database's count of the values, and their least, greatest and summed measures.
    pub fn parse(rows: u64, [values, min, max, sum]: [Option<&str>; 4]) -> Result<Self> {
        let number = |text: Option<&str>| {
            let unreadable = |text| Error::damaged(format!("the database answered {text:?} where a number belongs"));
            text.map(|text| text.trim().replace('.', "").parse::<i128>().map_err(|_| unreadable(text))).transpose()
        };
        let nulls = rows.saturating_sub(number(values)?.unwrap_or(0) as u64);
        Ok(Self { rows, nulls, min: number(min)?, max: number(max)?, sum: number(sum)? })
    }

    /// The profile of the rows of both.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let join = |one: Option<i128>, other, by: fn(i128, i128) -> i128| one.into_iter().chain(other).reduce(by);
        Self {
            rows: self.rows + other.rows,
            nulls: self.nulls + other.nulls,
            min: join(self.min, other.min, i128::min),
            max: join(self.max, other.max, i128::max),
            sum: join(self.sum, other.sum, i128::wrapping_add),
        }
    }
}
