//! An external table's rows, as text that PostgreSQL casts to their types.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use tokio_postgres::types::Type;

use super::{NULL_PARTITION, Table};
use crate::copy::check_external;
use crate::dialect::{DataType, Kind, Location};
use crate::failure::{Failure, Result};
use crate::names::NUL_STAND_IN;
use crate::postgres::{Column, Row};
use crate::warehouse::Warehouse;

/// A partitioned table has only the rows of the partitions that were added (RS-SPEC-7).
pub async fn rows(warehouse: &Arc<Warehouse>, table: &Table) -> Result<Vec<Row>> {
    let whole = table.keys.is_empty().then(|| (Vec::new(), table.location.clone()));
    let mut rows = Vec::new();
    for (values, location) in table.partitions.clone().into_iter().chain(whole) {
        let values = values.into_iter().map(|value| Some(value).filter(|value| value != NULL_PARTITION));
        let folder = Location { key: format!("{}/", location.key.trim_end_matches('/')), ..location };
        let bucket = warehouse.buckets.open(&warehouse.config, &folder.bucket)?;
        for file in bucket.list(&folder).await? {
            // RS-SPEC-6.
            let is_hidden = |name: &str| name.starts_with(['.', '_', '#']) || name.ends_with('~');
            if file.key[folder.key.len()..].split('/').any(is_hidden) {
                continue;
            }
            let gone = || Failure::citing("RS-SPEC-6", "XX000", format!("Spectrum Scan Error: {} is gone", file.url()));
            let bytes = bucket.get(&file.key).await?.ok_or_else(gone)?;
            let own = file_rows(warehouse, table, &file.url(), bytes)?;
            rows.extend(own.into_iter().map(|row| row.into_iter().chain(values.clone()).collect::<Row>()));
        }
    }
    Ok(rows)
}

/// Columns go by name, and one that the file lacks is NULL (RS-SPEC-5).
fn file_rows(warehouse: &Arc<Warehouse>, table: &Table, url: &str, bytes: bytes::Bytes) -> Result<Vec<Row>> {
    let names = table.columns.iter().map(|(name, _)| warehouse.names.shown(name));
    let columns: Vec<_> = names.zip(&table.columns).map(|(name, (_, data_type))| column(name, data_type)).collect();
    let positions = check_external(warehouse, url, bytes.clone(), &columns)?;
    let mut rows = Vec::new();
    for row in SerializedFileReader::new(bytes)?.get_row_iter(None)? {
        let fields = row?.into_columns();
        let cell = |(position, column): (&Option<usize>, &Column)| match position {
            Some(at) => text(&fields[*at].1, column),
            None => Ok(None),
        };
        rows.push(positions.iter().zip(&columns).map(cell).collect::<Result<_>>()?);
    }
    Ok(rows)
}

fn column(name: String, data_type: &DataType) -> Column {
    let types = [
        Type::BOOL,
        Type::INT2,
        Type::INT4,
        Type::INT8,
        Type::FLOAT4,
        Type::FLOAT8,
        Type::NUMERIC,
        Type::DATE,
        Type::TIMESTAMP,
        Type::VARCHAR,
        Type::BPCHAR,
        Type::BYTEA,
    ];
    let sizes = data_type.sql.split(['(', ',', ')']).filter_map(|size| size.parse::<i32>().ok());
    let packed = sizes.fold(0, |packed, size| packed << 16 | size);
    Column {
        name,
        data_type: types.into_iter().find(|known| known.name() == data_type.base()).unwrap_or(Type::UNKNOWN),
        modifier: if data_type.kind == Kind::Varbyte { packed } else { packed + 4 },
    }
}

fn text(field: &Field, column: &Column) -> Result<Option<String>> {
    let moment = |since: TimeDelta| DateTime::UNIX_EPOCH.naive_utc() + since;
    Ok(Some(match field {
        Field::Null => return Ok(None),
        Field::Bool(_) | Field::Byte(_) | Field::Short(_) | Field::Int(_) | Field::Long(_) => field.to_string(),
        Field::Float(number) => format!("{number:e}"),
        Field::Double(number) => format!("{number:e}"),
        Field::Decimal(decimal) => {
            let sign = if decimal.data().first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
            let unscaled = decimal.data().iter().fold(sign, |number: i128, byte| number << 8 | i128::from(*byte));
            format!("{unscaled}e-{}", decimal.scale())
        }
        Field::Date(days) => moment(TimeDelta::days((*days).into())).date().to_string(),
        Field::TimestampMicros(micros) => moment(TimeDelta::microseconds(*micros)).to_string(),
        // RS-SPEC-4: a value that is too long is cut, and no error is raised.
        Field::Str(text) => {
            text[..text.floor_char_boundary(column.length().unwrap_or(usize::MAX))].replace('\0', NUL_STAND_IN)
        }
        Field::Bytes(bytes) => format!("\\x{}", hex::encode(bytes.data())),
        _ => return Err(Failure::unserved("external timestamps in any form but microseconds")),
    }))
}
