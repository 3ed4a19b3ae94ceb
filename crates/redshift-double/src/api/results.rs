//! Rows as GetStatementResult returns them (RS-API-8 to RS-API-11).

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio_postgres::types::Type;

use super::{Answer, Refusal};
use crate::config::Config;
use crate::failure::{INTERNAL, Result};
use crate::postgres::{Column, Row, Rows};

const LONGEST_ROW: usize = 64 << 10;

pub fn check(config: &Config, rows: &Rows) -> Result<()> {
    let lengths = rows.values.iter().map(|row| row.iter().flatten().map(String::len).sum::<usize>());
    match lengths.max() {
        Some(length) if length > LONGEST_ROW => {
            config.refuse("RS-API-11", INTERNAL, format!("Packet for query is too large ({length} > {LONGEST_ROW})"))
        }
        _ => Ok(()),
    }
}

pub(super) fn page(rows: &Rows, token: Option<&str>, page_rows: usize) -> Answer {
    let total = rows.values.len();
    let start = token.map_or(Some(0), |token| token.strip_prefix("row-")?.parse().ok().filter(|start| *start < total));
    let start: usize = start.ok_or_else(|| Refusal::invalid("NextToken is not valid"))?;
    let end = total.min(start.saturating_add(page_rows.max(1)));
    let record =
        |row: &Row| Value::Array(rows.columns.iter().zip(row).map(|(column, text)| field(column, text)).collect());
    let mut page = json!({
        "ColumnMetadata": rows.columns.iter().map(metadata).collect::<Vec<_>>(),
        "TotalNumRows": total,
        "NextToken": (end < total).then(|| format!("row-{end}")),
    });
    page["Records"] = rows.values[start..end].iter().map(record).collect();
    Ok(page)
}

fn field(column: &Column, text: &Option<String>) -> Value {
    let Some(text) = text else { return json!({"isNull": true}) };
    // JSON has no number for NaN and the infinities, so the protocol spells them as PostgreSQL does.
    let float =
        |number: Option<f64>| number.filter(|number| number.is_finite()).map_or_else(|| json!(text), Value::from);
    match column.data_type {
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => json!({"longValue": text.parse::<i64>().ok()}),
        Type::FLOAT4 => json!({"doubleValue": float(text.parse::<f32>().ok().map(f64::from))}),
        Type::FLOAT8 => json!({"doubleValue": float(text.parse().ok())}),
        Type::BOOL => json!({"booleanValue": text == "t"}),
        Type::BYTEA => json!({"stringValue": hex::decode(text).ok().map(|bytes| BASE64_STANDARD.encode(bytes))}),
        _ => json!({"stringValue": text}),
    }
}

fn metadata(column: &Column) -> Value {
    let length = column.length().unwrap_or_default() as i32;
    let (precision, scale) = column.precision_and_scale().unwrap_or((length, 0));
    let numbers = [Type::INT2, Type::INT4, Type::INT8, Type::FLOAT4, Type::FLOAT8, Type::NUMERIC];
    json!({
        "name": column.name,
        "label": column.name,
        "typeName": column.type_name(),
        "precision": precision,
        "scale": scale,
        "length": 0,
        "nullable": 1,
        "schemaName": "",
        "tableName": "",
        "isSigned": numbers.contains(&column.data_type),
        "isCaseSensitive": matches!(column.data_type, Type::VARCHAR | Type::BPCHAR | Type::TEXT),
        "isCurrency": false,
    })
}
