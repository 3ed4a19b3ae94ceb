//! A batch of one side's rows, in the columns and types that all sides are compared in.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringArray};
use datafusion::arrow::compute::filter;
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::row::{RowConverter, Rows as Keys, SortField};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use redferry_columns::{RowHasher, loaded_schema};
use redferry_core::{Buckets, Error, HashEncoding, Leeway, Mapping, Result};

use super::fit::{Fitted, fit};

/// The rows in some buckets of the hash in one encoding.
#[derive(Debug, Clone)]
pub(super) struct Choice {
    pub(super) encoding: HashEncoding,
    pub(super) buckets: Buckets,
}

impl Choice {
    pub(super) fn all(encoding: HashEncoding) -> Self {
        Self { encoding, buckets: Buckets::all() }
    }
}

pub(super) struct Rows {
    mapping: Arc<Mapping>,
    pub(super) columns: Vec<Fitted>,
}

impl Rows {
    /// `held` has an array of any type for each of the mapping's columns.
    pub(super) fn new(mapping: &Arc<Mapping>, held: &[ArrayRef], is_foreign: bool) -> Result<Self> {
        let mut columns = Vec::new();
        for ((array, field), column) in held.iter().zip(loaded_schema(mapping).fields()).zip(&mapping.columns) {
            let fitted = fit(array, field.data_type(), Leeway::of(column.source.sql_type, is_foreign));
            let unfit = |cause| Error::unfit(format!("column {} cannot be compared: {cause}", column.name));
            columns.push(fitted.map_err(unfit)?);
        }
        Ok(Self { mapping: mapping.clone(), columns })
    }

    pub(super) fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    /// A row with a misfit gets a hash that no row of the source has.
    pub(super) fn hashes(&self, encoding: HashEncoding) -> Result<Vec<u64>> {
        let hashed = || self.columns.iter().zip(&self.mapping.columns).filter(|(_, column)| column.source.is_hashed());
        let mut hasher = RowHasher::new(encoding);
        let values: Vec<_> = hashed().map(|(fitted, _)| fitted.values.clone()).collect();
        let mut hashes = hasher.hash_rows(&values, self.len())?;
        for misfits in hashed().filter_map(|(fitted, _)| fitted.misfits.as_ref()) {
            let marks = hasher.hash_rows(&[Arc::new(misfits.clone())], self.len())?;
            for row in (0..self.len()).filter(|&row| misfits.is_valid(row)) {
                hashes[row] = (hashes[row] + marks[row]) % (1 << 56);
            }
        }
        Ok(hashes)
    }

    pub(super) fn chosen(self, choice: &Choice) -> Result<Self> {
        if choice.buckets.is_all() {
            return Ok(self);
        }
        let is_chosen: Vec<_> = self.hashes(choice.encoding)?.iter().map(|&hash| choice.buckets.holds(hash)).collect();
        let is_chosen = BooleanArray::from(is_chosen);
        let keep = |column: &Fitted| {
            let misfits = column.misfits.as_ref().map(|misfits| filter(misfits, &is_chosen)).transpose()?;
            let misfits = misfits.map(|misfits| misfits.as_string().clone());
            Ok::<_, ArrowError>(Fitted { values: filter(&column.values, &is_chosen)?, misfits })
        };
        let columns = self.columns.iter().map(keep).collect::<Result<_, _>>().map_err(Error::internal)?;
        Ok(Self { mapping: self.mapping, columns })
    }

    /// Each row's key as bytes that sort as its values do, or `None` if the table has no key.
    pub(super) fn keys(&self) -> Result<Option<Keys>> {
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for column in self.mapping.key.iter().map(|&at| &self.columns[at]) {
            let misfits = column.misfits.clone().unwrap_or_else(|| StringArray::new_null(self.len()));
            arrays.extend([without_negative_zero(&column.values), Arc::new(misfits) as _]);
        }
        let fields = arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect();
        let keys = || RowConverter::new(fields)?.convert_columns(&arrays);
        (!arrays.is_empty()).then(keys).transpose().map_err(Error::internal)
    }

    /// Each row as a JSON array of texts, which differ wherever the values do.
    pub(super) fn texts(&self) -> Result<Vec<String>> {
        let arrays: Vec<_> = self.columns.iter().map(|column| without_negative_zero(&column.values)).collect();
        let options = FormatOptions::new();
        let formatters = arrays.iter().map(|array| ArrayFormatter::try_new(array, &options));
        let formatters = formatters.collect::<Result<Vec<_>, _>>().map_err(Error::internal)?;
        let row_text = |row| {
            let text = |(column, formatter): (&Fitted, &ArrayFormatter<'_>)| match &column.misfits {
                Some(misfits) if misfits.is_valid(row) => Some(misfits.value(row).to_owned()),
                _ => column.values.is_valid(row).then(|| formatter.value(row).to_string()),
            };
            serde_json::to_string(&self.columns.iter().zip(&formatters).map(text).collect::<Vec<_>>())
        };
        (0..self.len()).map(row_text).collect::<Result<_, _>>().map_err(Error::internal)
    }
}

/// The hash takes both zeros for one.
fn without_negative_zero(values: &ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Float32 => Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(|real| real + 0.0)),
        DataType::Float64 => Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|real| real + 0.0)),
        _ => values.clone(),
    }
}
