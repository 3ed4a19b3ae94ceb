//! The reads of a user's query, with the filters and aggregates that the server computes as DataFusion would.

use redferry_core::pushdown::{Clause, Condition, Item, Request};
use redferry_core::{Bounds, Column, Computed, Error, Length, Result, SqlType, TableName, TargetType};

use crate::sql::{self, Rows, Select, column_name};
use crate::{BatchSink, Database};

/// The server groups in rows of 8,060 bytes.
const MOST_GROUP_BYTES: u32 = 7000;
/// No number or time takes more.
const FIXED_BYTES: u32 = 20;

/// A read of a table, whose `columns` the request names by position.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Read {
    pub table: TableName,
    pub columns: Vec<Column>,
    pub request: Request,
}

impl Database {
    /// The condition in T-SQL, as far as the server can test it.
    pub fn clause(columns: &[Column], condition: &Condition) -> Option<Clause> {
        condition.clause(&|column, test| sql::clause(&columns[column], test))
    }

    /// Whether the server can compute these items of a summary.
    pub fn can_summarize(columns: &[Column], items: &[Item]) -> bool {
        let bytes = |&item: &Item| {
            answer(columns, item)?;
            let (Item::Column(at) | Item::Count(at) | Item::Sum(at) | Item::Min(at) | Item::Max(at)) = item else {
                return Some(FIXED_BYTES);
            };
            match (item, columns[at].sql_type) {
                _ if columns[at].computed == Computed::Volatile => None,
                (Item::Sum(_), SqlType::RowVersion) => None,
                // Text is there twice: as it is, and as bytes.
                (Item::Column(_), SqlType::Char(length)) => Some(2 * length.limit()? + FIXED_BYTES),
                (Item::Column(_), SqlType::NChar(length)) => Some(4 * length.limit()? + FIXED_BYTES),
                (Item::Column(_), SqlType::Guid) => Some(FIXED_BYTES),
                (Item::Column(_), other) => redferry_core::pushdown::units(TargetType::of(other)).map(|_| FIXED_BYTES),
                _ => Some(FIXED_BYTES),
            }
        };
        items.iter().map(bytes).sum::<Option<u32>>().is_some_and(|bytes| bytes <= MOST_GROUP_BYTES)
    }

    /// The query that [`Self::read_part`] sends.
    pub fn explain_part(&self, read: &Read, bounds: &Bounds) -> Result<String> {
        Ok(self.select_part(read, bounds)?.sql)
    }

    /// Streams the answer for the rows within `bounds`.
    pub async fn read_part(&self, read: &Read, bounds: &Bounds, sink: &mut dyn BatchSink) -> Result<()> {
        self.pool.read(&self.select_part(read, bounds)?, sink).await
    }

    fn select_part(&self, Read { table, columns, request }: &Read, bounds: &Bounds) -> Result<Select> {
        let mut rows = self.rows(table, bounds)?;
        rows.filter = rows.filter.into_iter().chain(request.filter()).reduce(|one, other| format!("{one} AND {other}"));
        let answers: Option<Vec<_>> = request.items.iter().map(|&item| answer(columns, item)).collect();
        let (expressions, answers): (Vec<_>, Vec<_>) =
            answers.ok_or_else(|| Error::internal("the server cannot compute an aggregate"))?.into_iter().unzip();
        if !request.is_summary {
            return Ok(self.select(&rows, &answers, request.limit));
        }
        let aliased = |(at, column): (usize, &Column)| Column { name: format!("c{at}"), ..column.clone() };
        let aliases: Vec<_> = answers.iter().enumerate().map(aliased).collect();
        let list: Vec<_> =
            expressions.iter().zip(&aliases).map(|(sql, alias)| format!("{sql} AS {}", alias.name)).collect();
        let filter = rows.filter.map(|filter| format!(" WHERE {filter}")).unwrap_or_default();
        let keys: Vec<_> = request.keys().map(|key| group_key(&columns[key])).collect();
        let groups = if keys.is_empty() { String::new() } else { format!(" GROUP BY {}", keys.join(", ")) };
        let source = format!("(SELECT {} FROM {} AS t{filter}{groups})", list.join(", "), rows.source);
        let mut select = self.select(&Rows { source, filter: None }, &aliases, request.limit);
        // Errors and losses name the table's columns, not the aliases.
        select.columns = answers;
        Ok(select)
    }
}

/// The item's expression, and the column in which it arrives.
fn answer(columns: &[Column], item: Item) -> Option<(String, Column)> {
    let target_type = item.target_type(|at| TargetType::of(columns[at].sql_type))?;
    let name = |at: usize| column_name(&columns[at]);
    let count = |of: &str| (format!("COUNT_BIG({of})"), Column::new("count", SqlType::BigInt, false));
    let extreme =
        |function, at| (format!("{function}({})", name(at)), Column { nullable: true, ..columns[at].clone() });
    Some(match item {
        Item::Column(at) => (name(at), columns[at].clone()),
        Item::Rows => count("*"),
        // COUNT itself refuses text, ntext and image.
        Item::Count(at) => count(&format!("CASE WHEN {} IS NOT NULL THEN 1 END", name(at))),
        // SUM keeps the type of an int or of money, and fails past its range.
        Item::Sum(at) => {
            let TargetType::Decimal { precision, scale } = target_type else { return None };
            let wide = SqlType::Decimal { precision, scale };
            (format!("SUM(CONVERT({wide}, {}))", name(at)), Column::new(&columns[at].name, wide, true))
        }
        Item::Min(at) => extreme("MIN", at),
        Item::Max(at) => extreme("MAX", at),
    })
}

/// Bytes part what the collation would join, and the length parts bytes that differ only in trailing zeros.
fn group_key(column: &Column) -> String {
    let name = column_name(column);
    let bytes = match column.sql_type {
        SqlType::Char(Length::Fixed(limit) | Length::UpTo(limit)) => limit,
        SqlType::NChar(Length::Fixed(limit) | Length::UpTo(limit)) => 2 * limit,
        _ => return name,
    };
    format!("{name}, CONVERT(varbinary({bytes}), {name}), DATALENGTH({name})")
}
