//! The T-SQL that redferry sends about a table's rows. Users' names and values reach it only through
//! [`quote_tsql`] and [`text_literal`].

mod checksum;
pub(crate) mod compare;
mod filter;
mod range;
mod select;

pub(crate) use checksum::{Applied, Mode, checksum_query, longest_binary_query, row_hash};
pub(crate) use filter::clause;
pub(crate) use range::{bound_text, can_bound, is_safe_bound, literal, sorted_cuts};
use redferry_core::{Bounds, Column, Error, Result, SqlType, TableName, quote_tsql};
pub(crate) use select::{Reader, Select};

pub(crate) const CLR_TYPE_ID: i32 = 240;

/// One core for each connection, so that `--connections` bounds the load on the server.
pub(crate) const ONE_CORE: &str = "OPTION (MAXDOP 1)";

/// Some rows under the alias `t`.
#[derive(Debug, Clone)]
pub(crate) struct Rows {
    pub(crate) source: String,
    pub(crate) filter: Option<String>,
}

impl Rows {
    pub(crate) fn all(table: &TableName) -> Self {
        Self { source: table_name(table), filter: None }
    }

    /// `columns` are all of the table's, among which the key's are looked up.
    pub(crate) fn within(table: &TableName, columns: &[Column], bounds: &Bounds) -> Result<Self> {
        let filter = match bounds {
            Bounds::Whole => None,
            Bounds::Keys(range) => range::predicate(range, columns)?,
            Bounds::Spans(_) => return Err(Error::internal("a shard of a file was given to a server")),
        };
        Ok(Self { filter, ..Self::all(table) })
    }

    pub(crate) fn of_query(query: &str) -> Self {
        // The line break ends a comment at the end of the query.
        Self { source: format!("({}\n)", query.trim_end().trim_end_matches(';')), filter: None }
    }

    /// Everything from FROM on, with `applies` joined to the rows.
    pub(crate) fn clauses(&self, applies: &str) -> String {
        let filter = self.filter.as_ref().map(|filter| format!(" WHERE {filter}")).unwrap_or_default();
        format!("FROM {} AS t{applies}{filter} {ONE_CORE}", self.source)
    }
}

pub(crate) fn table_name(table: &TableName) -> String {
    format!("{}.{}", quote_tsql(&table.schema), quote_tsql(&table.name))
}

pub(crate) fn column_name(column: &Column) -> String {
    format!("t.{}", quote_tsql(&column.name))
}

pub(crate) fn text_literal(text: &str) -> String {
    format!("N'{}'", text.replace('\'', "''"))
}

/// A query with the columns of `query` and no rows.
pub(crate) fn without_rows(query: &str) -> String {
    format!("SELECT TOP 0 * FROM {} AS t", Rows::of_query(query).source)
}

pub(crate) fn is_utf8(column: &Column) -> bool {
    column.collation.as_ref().is_some_and(|collation| collation.ends_with("_UTF8"))
}

/// A built-in type as the catalog describes it, with its length in bytes and -1 for `max`.
pub(crate) fn catalog_type(name: &str, bytes: i16, precision: u8, scale: u8) -> Option<SqlType> {
    let bytes_per_unit = if matches!(name, "nchar" | "nvarchar") { 2 } else { 1 };
    SqlType::from_name(name, u32::try_from(bytes).ok().map(|bytes| bytes / bytes_per_unit), precision, scale)
}

/// All CLR types share one type id, so they go by name.
pub(crate) fn clr_type(name: &str) -> SqlType {
    match name {
        "hierarchyid" => SqlType::HierarchyId,
        "geography" => SqlType::Geography,
        "geometry" => SqlType::Geometry,
        _ => SqlType::Clr,
    }
}
