//! An archive's columns, as the hot table has them and in the types that Spectrum reads.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow_cast::display::FormatOptions;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Schema, SchemaRef};
use redferry_columns::{RowHasher, first_too_long, loaded_type};
use redferry_core::{BINARY_PIECE, Error, HashEncoding, Mapping, Result, TargetType};
use serde::{Deserialize, Serialize};

use crate::{Key, Value};

/// The column that tells which batch a row came in.
pub const BATCH: &str = "_batch";
/// Spectrum's limit (RS-SPEC-3).
const MOST_COLUMNS: usize = 1597;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub target_type: TargetType,
    /// A CHAR, whose trailing blanks mean nothing and are not archived.
    pub is_padded: bool,
    pub ignores_case: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The table's columns, which the checksum covers.
    pub fields: Vec<Field>,
    pub key: Key,
    /// Whether the files end with the column [`BATCH`].
    pub has_batches: bool,
}

impl Field {
    pub fn new(name: &str, target_type: TargetType) -> Self {
        Self { name: name.into(), target_type, is_padded: false, ignores_case: false }
    }

    pub fn all_of(mapping: &Mapping) -> Vec<Self> {
        let columns = mapping.columns.iter();
        columns.map(|it| Self { ignores_case: it.ignores_case, ..Self::new(&it.name, it.target_type) }).collect()
    }

    /// The first column in which two lists differ. Widths are checked value by value.
    pub fn difference(own: &[Self], others: &[Self]) -> Option<String> {
        let kind = |field: &Field| (field.name.clone(), loaded_type(field.target_type));
        let at = (0..own.len().max(others.len())).find(|&at| own.get(at).map(kind) != others.get(at).map(kind))?;
        let shown = |field: Option<&Field>| field.map_or("none".into(), |it| format!("{} {}", it.name, it.target_type));
        Some(format!("its column {} is {}, and not {}", at + 1, shown(own.get(at)), shown(others.get(at))))
    }

    /// A partitioned external table has no TIME, TIMESTAMPTZ or VARBYTE (RS-SPEC-3). They become text, UTC and hex.
    pub fn cold_type(&self) -> TargetType {
        match self.target_type {
            TargetType::Time => TargetType::Varchar(15),
            TargetType::TimestampTz => TargetType::Timestamp,
            TargetType::Varbyte(bytes) => TargetType::Varchar(2 * bytes.min(BINARY_PIECE as u32)),
            other => other,
        }
    }

    fn to_cold(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let cold = match values.as_binary_opt::<i32>() {
            Some(values) => Arc::new(values.iter().map(|bytes| bytes.map(hex::encode)).collect::<StringArray>()),
            None => cast(values, &loaded_type(self.cold_type()))?,
        };
        // Spectrum would cut such a value without a word (RS-SPEC-4).
        match self.cold_type().byte_limit().and_then(|limit| first_too_long(&cold, limit)) {
            None => Ok(cold),
            Some(bytes) => {
                let (name, cold_type) = (&self.name, self.cold_type());
                Err(Error::unfit(format!(
                    "a value of column {name} takes {bytes} bytes, and Spectrum's is {cold_type}"
                ))
                .with_hint("Leave such rows out with WHERE"))
            }
        }
    }

    fn to_hot(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let (TargetType::Varbyte(_), Some(texts)) = (self.target_type, values.as_string_opt::<i32>()) else {
            return cast(values, &loaded_type(self.target_type));
        };
        let bytes = |text: &str| hex::decode(text).map_err(|_| Error::damaged("a binary value is not hex"));
        Ok(Arc::new(texts.iter().map(|hex| hex.map(bytes).transpose()).collect::<Result<BinaryArray>>()?))
    }
}

/// A value that the type cannot hold is an error, and never NULL.
pub(crate) fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let format_options = FormatOptions::new().with_time_format(Some("%H:%M:%S%.6f"));
    cast_with_options(values, to, &CastOptions { safe: false, format_options }).map_err(Error::unfit)
}

fn schema<'a>(columns: impl Iterator<Item = (&'a str, TargetType)>) -> SchemaRef {
    let fields = columns.map(|(name, target_type)| arrow_schema::Field::new(name, loaded_type(target_type), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl Layout {
    pub fn new(fields: Vec<Field>, key: Key, has_batches: bool) -> Result<Self> {
        let layout = Self { fields, key, has_batches };
        let columns = layout.external_columns();
        let repeats = |at: &usize| columns[..*at].iter().any(|(name, _)| *name == columns[*at].0);
        if columns.len() > MOST_COLUMNS {
            Err(Error::unfit(format!("the external table would have more than Spectrum's {MOST_COLUMNS} columns")))
        } else if let Some(at) = (0..columns.len()).find(repeats) {
            Err(Error::usage(format!("the external table would have two columns named {}", columns[at].0))
                .with_hint("Name the partition column otherwise with AS, or rename the table's column"))
        } else if columns.len() == 1 {
            Err(Error::usage("the files would have no column").with_hint("Name the partition column with AS"))
        } else {
            Ok(layout)
        }
    }

    fn stored(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(at, _)| Some(*at) != self.key.position)
    }

    pub fn file_columns(&self) -> Vec<(&str, TargetType)> {
        let own = self.stored().map(|(_, field)| (field.name.as_str(), field.cold_type()));
        own.chain(self.has_batches.then_some((BATCH, TargetType::BigInt))).collect()
    }

    /// Those of the files, and then the partition column.
    pub fn external_columns(&self) -> Vec<(&str, TargetType)> {
        [self.file_columns(), vec![(self.key.name.as_str(), self.key.target_type)]].concat()
    }

    pub fn schema_of(fields: &[Field]) -> SchemaRef {
        schema(fields.iter().map(|field| (field.name.as_str(), field.target_type)))
    }

    pub(crate) fn file_schema(&self) -> SchemaRef {
        schema(self.file_columns().into_iter())
    }

    pub fn external_schema(&self) -> SchemaRef {
        schema(self.external_columns().into_iter())
    }

    /// What keeps rows of `other` out of an archive with this layout.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let spelling = |key: &Key| key.expression.split_whitespace().collect::<String>().to_lowercase();
        if (&self.key.name, spelling(&self.key)) != (&other.key.name, spelling(&other.key)) {
            return Some(format!("it is partitioned by {} AS {}", self.key.expression, self.key.name));
        }
        Field::difference(&self.fields, &other.fields)
    }

    /// Takes over what may change in the hot table without changing its values.
    pub fn follow(&mut self, hot: &[Field]) {
        for (own, now) in self.fields.iter_mut().zip(hot) {
            (own.is_padded, own.ignores_case) = (now.is_padded, now.ignores_case);
        }
    }

    /// The first columns in the hot table's types.
    pub fn fitted(fields: &[Field], columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        fields.iter().zip(columns).map(|(field, values)| cast(values, &loaded_type(field.target_type))).collect()
    }

    /// The `ck1` hash of each row, from columns in the hot table's types.
    pub fn hashes(columns: &[ArrayRef]) -> Result<Vec<u64>> {
        RowHasher::new(HashEncoding::Utf8).hash_rows(columns, columns.first().map_or(0, |first| first.len()))
    }

    /// Hot rows as a file holds them.
    pub(crate) fn to_file(&self, columns: &[ArrayRef], batch: i64) -> Result<RecordBatch> {
        let mut cold = self.stored().map(|(at, field)| field.to_cold(&columns[at])).collect::<Result<Vec<_>>>()?;
        cold.extend(self.has_batches.then(|| Arc::new(Int64Array::from_value(batch, columns[0].len())) as ArrayRef));
        RecordBatch::try_new(self.file_schema(), cold).map_err(Error::internal)
    }

    /// A file's rows as the external table shows them.
    pub fn to_external(&self, rows: &RecordBatch, value: &Value) -> Result<Vec<ArrayRef>> {
        Ok([rows.columns(), &[self.repeated(value, rows.num_rows())?]].concat())
    }

    /// A file's rows as the hot table would hold them.
    pub fn to_hot(&self, rows: &RecordBatch, value: &Value) -> Result<Vec<ArrayRef>> {
        let own = self.stored().zip(rows.columns()).map(|((_, field), values)| field.to_hot(values));
        let mut columns = own.collect::<Result<Vec<_>>>()?;
        if let Some(at) = self.key.position {
            columns.insert(at, self.repeated(value, rows.num_rows())?);
        }
        Ok(columns)
    }

    fn repeated(&self, value: &Value, rows: usize) -> Result<ArrayRef> {
        let one = self.key.column([value])?;
        arrow_select::take::take(&one, &UInt32Array::from_value(0, rows), None).map_err(Error::internal)
    }
}
