//! What a source holds, whether it is a server or a file.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Definition, Error, SqlType, TargetNames};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub fn new(schema: impl Into<String>, name: impl Into<String>) -> Self {
        Self { schema: schema.into(), name: name.into() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Computed {
    #[default]
    No,
    Deterministic,
    /// Each read may give another value, so no checksum can cover the column.
    Volatile,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub sql_type: SqlType,
    pub nullable: bool,
    pub collation: Option<String>,
    pub computed: Computed,
}

impl Column {
    pub fn new(name: impl Into<String>, sql_type: SqlType, nullable: bool) -> Self {
        Self { name: name.into(), sql_type, nullable, collation: None, computed: Computed::No }
    }

    /// Whether the checksum covers this column.
    pub fn is_hashed(&self) -> bool {
        self.computed != Computed::Volatile
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table {
    pub name: TableName,
    /// The columns that can be read, in their declared order.
    pub columns: Vec<Column>,
    /// Positions in `columns` of the primary key or, without one, of a unique key. Errors name rows by it.
    pub key: Vec<usize>,
    /// The size at the source. It orders the work and sizes shards, and proves nothing.
    pub estimated_bytes: u64,
    /// What the user should know about the copy of this table, one sentence each.
    pub warnings: Vec<String>,
    /// Why a copy would not be whole. A refused table is never read.
    pub refusal: Option<Error>,
    /// What a plan has said about it.
    pub definition: Option<Definition>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Catalog {
    /// Sorted by name.
    pub tables: Vec<Table>,
    /// What the user should know about the source as a whole.
    pub warnings: Vec<String>,
}

impl Catalog {
    pub fn target_names(&self) -> TargetNames {
        let mut names = TargetNames::new(self.tables.iter().map(|table| &table.name));
        for table in &self.tables {
            table.definition.iter().for_each(|definition| names.set(&table.name, &definition.target));
        }
        names
    }

    pub fn position(&self, name: &TableName) -> Option<usize> {
        self.tables.binary_search_by(|table| table.name.cmp(name)).ok()
    }

    pub fn table(&self, name: &TableName) -> Option<&Table> {
        self.position(name).map(|position| &self.tables[position])
    }
}
