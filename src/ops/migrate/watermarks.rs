//! The setting `watermark`: which column of a table every insert and update raises.

use redferry_core::{Catalog, Column, Error, Result, SqlType, TableName};

use crate::ops::selection::Selection;

/// Forgets the watermarks that were given before.
const NONE: &str = "none";

/// Oldest first.
pub(super) struct Watermarks(Vec<Rule>);

struct Rule {
    text: String,
    tables: Selection,
    /// In lower case.
    column: String,
}

impl Rule {
    fn parse(text: &str) -> Result<Self> {
        let (tables, column) = match text.strip_suffix(']').and_then(|text| text.rsplit_once('[')) {
            Some((tables, column)) => (tables.trim_end_matches('.'), column),
            None => text.rsplit_once('.').unwrap_or(("", text)),
        };
        let tables = Vec::from_iter((!tables.is_empty()).then(|| tables.to_owned()));
        Ok(Self { text: text.into(), tables: Selection::of(&tables, &[])?, column: column.to_lowercase() })
    }

    fn column_of<'a>(&self, table: &TableName, columns: &'a [Column]) -> Option<&'a Column> {
        let columns = if self.tables.includes(table) { columns } else { &[] };
        columns.iter().find(|column| can_rise(column) && column.name.to_lowercase() == self.column)
    }
}

impl Watermarks {
    pub(super) fn new(remembered: &[String], given: &[String]) -> Result<Self> {
        let mut rules: Vec<Rule> = Vec::new();
        for text in remembered.iter().chain(given).map(|text| text.trim()) {
            if text == NONE {
                rules.clear();
            } else {
                rules.retain(|rule| rule.text != text);
                rules.push(Rule::parse(text)?);
            }
        }
        Ok(Self(rules))
    }

    pub(super) fn texts(&self) -> Vec<String> {
        self.0.iter().map(|rule| rule.text.clone()).collect()
    }

    /// The newest rule that fits decides.
    pub(super) fn column_of<'a>(&self, table: &TableName, columns: &'a [Column]) -> Option<&'a Column> {
        self.0.iter().rev().find_map(|rule| rule.column_of(table, columns))
    }

    /// A rule that fits no table is most likely a typo.
    pub(super) fn check(&self, catalog: &Catalog) -> Result<()> {
        let fits =
            |rule: &&Rule| catalog.tables.iter().any(|table| rule.column_of(&table.name, &table.columns).is_some());
        self.0.iter().find(|rule| !fits(rule)).map_or(Ok(()), |rule| {
            Err(Error::usage(format!("the watermark {} fits no table", rule.text))
                .with_hint("Name a column of numbers, dates or times, as COLUMN or TABLE.COLUMN"))
        })
    }
}

fn can_rise(column: &Column) -> bool {
    use SqlType::{
        BigInt, Date, DateTime, DateTime2, DateTimeOffset, Decimal, Int, RowVersion, SmallDateTime, SmallInt,
    };
    column.is_hashed()
        && matches!(
            column.sql_type,
            SmallInt
                | Int
                | BigInt
                | Decimal { .. }
                | RowVersion
                | Date
                | SmallDateTime
                | DateTime
                | DateTime2 { .. }
                | DateTimeOffset { .. }
        )
}
