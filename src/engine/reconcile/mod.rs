//! Compares the sides of a table: by totals, by profiles of its columns, or down to the rows that differ.
//!
//! A [`Side`] computes what it can where its rows live, and the rest here. To list rows, `narrow` finds the buckets of
//! the row hash that differ; their rows are sorted by key, on disk if need be; and `pairing` drops those that all
//! sides have, and pairs the rest.

mod differences;
mod files;
mod fit;
mod narrow;
mod pairing;
mod profile;
mod redshift;
mod rows;
mod side;
mod sorter;
mod source;

pub(crate) use differences::{Differences, Witness};
pub(crate) use files::file_columns;
pub(crate) use pairing::{Difference, Place};
pub(crate) use profile::{is_measured_by_length, shown_measure, shown_sum};
pub(crate) use side::Side;
pub(crate) use sorter::Sorter;
pub(crate) use source::SourceRows;
