//! The tables and views of a database, whoever made them.

use std::collections::HashMap;

use redferry_core::{Result, TableName};

use crate::copy::NAME_PREFIX;
use crate::sql::records::SCHEMA;
use crate::{HeldColumn, Redshift, sql};

impl Redshift {
    /// Without Redshift's own, and without redferry's records and copies.
    pub async fn table_names(&self) -> Result<Vec<TableName>> {
        let rows = self.answer(&sql::catalog::relations(None)).await?;
        let names = rows.iter().map(|row| Ok(TableName::new(row.text(1)?, row.text(2)?)));
        let is_listed = |table: &TableName| {
            table.schema != SCHEMA && !table.schema.starts_with("pg_") && !table.name.starts_with(NAME_PREFIX)
        };
        Ok(names.collect::<Result<Vec<_>>>()?.into_iter().filter(is_listed).collect())
    }

    /// [`Self::held_columns`] of every table, in one query.
    pub async fn all_held_columns(&self) -> Result<HashMap<TableName, Vec<HeldColumn>>> {
        let mut tables: HashMap<_, Vec<_>> = HashMap::new();
        for row in self.answer(&sql::compare::all_columns()).await? {
            tables.entry(TableName::new(row.text(6)?, row.text(7)?)).or_default().push(HeldColumn::of(&row)?);
        }
        Ok(tables)
    }
}
