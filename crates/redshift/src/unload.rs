//! Has Redshift write a read to S3 as Parquet, and turns those files' columns back into values.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use redferry_core::{Error, Result};

use crate::checksum::unreadable;
use crate::link::only_row;
use crate::rows::{Read, joined, placed};
use crate::sql::Script;
use crate::sql::checksum::Operand;
use crate::{Redshift, sql};

/// The Parquet files of one UNLOAD.
#[derive(Debug)]
pub struct Unloaded {
    /// The folder that holds them and nothing else, within the one that was given.
    pub folder: String,
    pub rows: u64,
    read: Read,
}

impl Redshift {
    /// Writes the read's rows below the folder `url`.
    pub async fn unload(&self, mut read: Read, url: &str, kms_key: Option<&str>) -> Result<Unloaded> {
        self.measure(&mut read).await?;
        let attempt = || async {
            // An attempt whose reply was lost may still be writing, so each has a folder of its own.
            let folder = uuid::Uuid::new_v4().simple().to_string();
            let (prefix, role) = (format!("{url}/{folder}/"), &self.0.address.iam_role);
            let mut script = Script::of([sql::rows::unload(&read.sql(), &read.operands, &prefix, role, kms_key)]);
            script.read("SELECT pg_last_unload_count()".into());
            let counted = self.transact(&script).await.map_err(unreadable)?.pop().unwrap_or_default();
            Ok((folder, only_row(&counted)?.number(0)?))
        };
        let (folder, rows) = self.retrying(attempt).await?;
        Ok(Unloaded { folder, rows, read })
    }
}

impl Unloaded {
    /// The columns that [`Redshift::fetch`] gives for the rows of this batch.
    pub fn decode(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let strange = || Error::damaged("UNLOAD wrote other columns than it was asked for").within(&self.read.table);
        let array = |(operand, pieces): (&Operand, Range<usize>)| {
            let arrays = batch.columns().get(pieces).ok_or_else(strange)?;
            if sql::rows::is_unloaded_plain(operand.target_type) {
                return Ok(arrays[0].clone());
            }
            let texts: Option<Vec<_>> = arrays.iter().map(AsArray::as_string_opt::<i32>).collect();
            let texts = texts.ok_or_else(strange)?;
            let text = |row, at: usize| texts[at].is_valid(row).then(|| texts[at].value(row));
            joined(operand, 0..texts.len(), batch.num_rows(), text)
        };
        placed(&self.read.operands).map(array).collect()
    }
}
