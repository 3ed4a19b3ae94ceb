//! A column: what the server is asked to send for it, and how that becomes its values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, TimeUnit};
use redferry_core::{Error, Result};

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
    /// The server's SQL for the value as text, or as bytes. Moments come in UTC, without an offset.
    pub(crate) expression: String,
}

impl Column {
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.data_type.clone(), true)
    }

    pub(crate) fn values(&self, sent: &ArrayRef) -> Result<ArrayRef> {
        let (parsed_as, zone) = match &self.data_type {
            DataType::Timestamp(unit, zone) => (DataType::Timestamp(*unit, None), zone.clone()),
            other => (other.clone(), None),
        };
        let values = arrow_cast::cast(sent, &parsed_as).map_err(Error::internal)?;
        // The cast makes NULL of what it cannot read, such as `infinity` or `0000-00-00`.
        if let Some(row) = (0..sent.len()).find(|&row| values.is_null(row) && sent.is_valid(row)) {
            let value = arrow_cast::display::array_value_to_string(sent, row).map_err(Error::internal)?;
            let message = format!("column {} holds {value}, which is no value of {}", self.name, self.data_type);
            return Err(Error::unfit(message).with_hint("Leave the column out, or read a view that casts it to text"));
        }
        Ok(match zone {
            Some(zone) => Arc::new(values.as_primitive::<TimestampMicrosecondType>().clone().with_timezone(zone)),
            None => values,
        })
    }
}

pub(crate) fn timestamp(zone: Option<&str>) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into))
}

/// For a declaration such as `numeric(9,2)`. One that no 128-bit decimal holds stays text.
pub(crate) fn decimal(declared: &str) -> DataType {
    let digits = || {
        let (precision, scale) = declared.split(['(', ')']).nth(1)?.split_once(',')?;
        let (precision, scale) = (precision.parse::<u8>().ok()?, scale.parse::<u8>().ok()?);
        (scale <= precision && precision <= 38).then_some(DataType::Decimal128(precision, scale as i8))
    };
    digits().unwrap_or(DataType::Utf8)
}
