//! The SQL and the types of each kind of server.

use arrow_schema::{DataType, TimeUnit};

use crate::Table;
use crate::column::{Column, decimal, timestamp};

/// A domain goes by the type that it is based on.
const POSTGRES_CATALOG: &str = "SELECT coalesce(current_schema()::text, ''), n.nspname::text, c.relname::text, \
    a.attname::text, CASE WHEN t.typtype = 'd' THEN format_type(t.typbasetype, t.typtypmod) \
    ELSE format_type(a.atttypid, a.atttypmod) END \
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
    JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid \
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND a.attnum > 0 AND NOT a.attisdropped \
    AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_' AND has_schema_privilege(n.oid, 'USAGE') \
    AND has_column_privilege(c.oid, a.attnum, 'SELECT') ORDER BY c.oid, a.attnum";

const MYSQL_CATALOG: &str = "SELECT CAST(COALESCE(DATABASE(), '') AS CHAR), CAST(table_schema AS CHAR), \
    CAST(table_name AS CHAR), CAST(column_name AS CHAR), CAST(column_type AS CHAR) FROM information_schema.columns \
    WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') \
    ORDER BY CAST(table_schema AS BINARY), CAST(table_name AS BINARY), ordinal_position";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Postgres,
    MySql,
}

impl Dialect {
    /// For each column, table by table: the default schema, its schema, its table, its name and its declared type.
    pub(crate) fn catalog_query(self) -> &'static str {
        match self {
            Self::Postgres => POSTGRES_CATALOG,
            Self::MySql => MYSQL_CATALOG,
        }
    }

    pub(crate) fn column(self, name: &str, declared: &str) -> Column {
        let (data_type, expression) = match self {
            Self::Postgres => postgres_column(&self.quoted(name), declared),
            Self::MySql => mysql_column(&self.quoted(name), declared),
        };
        Column { name: name.into(), data_type, expression }
    }

    pub(crate) fn select(self, table: &Table, limit: Option<usize>) -> String {
        let columns: Vec<_> = table.columns.iter().map(|column| column.expression.as_str()).collect();
        let columns = if columns.is_empty() { "CAST('' AS CHAR)".into() } else { columns.join(", ") };
        let limit =
            limit.and_then(|rows| i64::try_from(rows).ok()).map_or(String::new(), |rows| format!(" LIMIT {rows}"));
        format!("SELECT {columns} FROM {}.{}{limit}", self.quoted(&table.name.schema), self.quoted(&table.name.name))
    }

    fn quoted(self, name: &str) -> String {
        let quote = if self == Self::Postgres { "\"" } else { "`" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }
}

fn postgres_column(column: &str, declared: &str) -> (DataType, String) {
    let without_size: String = declared.split(['(', ')']).step_by(2).collect();
    let data_type = match without_size.as_str() {
        "bytea" => return (DataType::Binary, format!("{column}::bytea")),
        "timestamp with time zone" => return (timestamp(Some("UTC")), format!("({column} AT TIME ZONE 'UTC')::text")),
        // Its own text has the signs of the server's locale.
        "money" => return (DataType::Utf8, format!("{column}::numeric::text")),
        "boolean" => DataType::Boolean,
        "smallint" => DataType::Int16,
        "integer" => DataType::Int32,
        "bigint" => DataType::Int64,
        "real" => DataType::Float32,
        "double precision" => DataType::Float64,
        "numeric" => decimal(declared),
        "date" => DataType::Date32,
        "time without time zone" => DataType::Time64(TimeUnit::Microsecond),
        "timestamp without time zone" => timestamp(None),
        _ => DataType::Utf8,
    };
    // Unlike a cast, this is the text that psql shows: `char` keeps its blanks, and `inet` gains no mask.
    (data_type, format!("CASE WHEN num_nulls({column}) = 0 THEN concat({column}) END"))
}

fn mysql_column(column: &str, declared: &str) -> (DataType, String) {
    let as_text = |value: &str| format!("CAST({value} AS CHAR)");
    let is_unsigned = declared.contains("unsigned");
    let data_type = match declared.split(['(', ' ']).next().unwrap_or_default() {
        // A cast of a long value would give NULL.
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => return (DataType::Utf8, column.into()),
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
            return (DataType::Binary, column.into());
        }
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring" | "multipolygon"
        | "geometrycollection" | "geomcollection" => return (DataType::Binary, format!("ST_AsWKB({column})")),
        "vector" => return (DataType::Binary, format!("CAST({column} AS BINARY)")),
        // The text of a FLOAT has only six digits, and that of a DOUBLE(m,d) only d decimals.
        "float" => return (DataType::Float32, as_text(&format!("{column} + 0e0"))),
        "double" => return (DataType::Float64, as_text(&format!("{column} + 0e0"))),
        "bit" => return (DataType::Decimal128(20, 0), as_text(&format!("CAST({column} AS UNSIGNED)"))),
        "smallint" if is_unsigned => DataType::Int32,
        "int" if is_unsigned => DataType::Int64,
        "bigint" if is_unsigned => DataType::Decimal128(20, 0),
        "tinyint" | "smallint" | "year" => DataType::Int16,
        "mediumint" | "int" => DataType::Int32,
        "bigint" => DataType::Int64,
        "decimal" => decimal(declared),
        "date" => DataType::Date32,
        "datetime" => timestamp(None),
        "timestamp" => timestamp(Some("UTC")),
        // TIME is among these, because it is a span of up to 838 hours.
        _ => DataType::Utf8,
    };
    (data_type, as_text(column))
}
