//! SQL Server values as Arrow columns, from the moment they are decoded until they are Parquet bytes.
//!
//! Every source pushes [`Value`]s into a [`BatchBuilder`], which is why a value arrives the same from a file as from
//! either driver. A [`Conformer`] applies the policy for values that Redshift cannot hold, [`RowHasher`] computes the
//! `ck1` row hash, and [`ParquetEncoder`] writes what Redshift's COPY reads.

mod batch;
mod clr;
mod column;
mod conform;
mod double_byte;
mod encode;
mod hash;
mod schema;
mod text;
mod value;
mod variant;

pub use batch::{BatchBuilder, Decoded};
pub use column::Form;
pub use conform::{Conformed, Conformer, UnfitValues, first_too_long, long_rows};
pub use encode::ParquetEncoder;
pub use hash::{RowHasher, checksum_of};
pub use schema::{loaded_schema, loaded_type, source_schema, stage_schema};
pub use value::Value;
