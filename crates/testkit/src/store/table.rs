//! A table: its columns, and its rows in clustered order.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::layout::Layout;
use super::{AliasType, Index, Mask, Tracking};
use crate::error::{Result, fail};
use crate::syntax::ast::{Encryption, IndexRole, Script};
use crate::types::{Kind, Type, Value};

/// One value for each column, computed ones included.
pub(crate) type Row = Arc<[Value]>;

#[derive(Clone)]
pub(crate) struct Computed {
    pub script: Script,
    pub persisted: bool,
    /// A column that is not deterministic is evaluated again at each read.
    pub deterministic: bool,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub ty: Type,
    pub alias: Option<AliasType>,
    pub nullable: bool,
    /// Seed and increment.
    pub identity: Option<(i64, i64)>,
    pub default: Option<Script>,
    pub computed: Option<Computed>,
    pub mask: Option<Mask>,
    pub encryption: Option<Encryption>,
}

impl Column {
    /// The type of what is stored, which for an encrypted column is ciphertext.
    pub fn stored_type(&self) -> Type {
        if self.encryption.is_some() { Type::sized(Kind::VarBinary, 8000) } else { self.ty }
    }

    /// Whether the server alone gives the column its values.
    pub fn is_generated(&self) -> bool {
        self.computed.is_some() || self.ty.kind == Kind::RowVersion
    }
}

#[derive(Clone)]
pub(crate) struct Table {
    pub id: i32,
    pub schema_id: i32,
    pub name: String,
    pub columns: Vec<Column>,
    /// The first is the heap or the clustered index.
    pub indexes: Vec<Index>,
    pub memory_optimized: bool,
    /// The predicate of a row-level security policy.
    pub row_filter: Option<Script>,
    pub last_identity: Option<i128>,
    pub tracking: Option<Tracking>,
    rows: Vec<Row>,
    layout: OnceLock<Layout>,
}

impl Table {
    pub fn new(id: i32, schema_id: i32, name: &str) -> Self {
        Self {
            id,
            schema_id,
            name: name.to_owned(),
            columns: Vec::new(),
            indexes: vec![Index::heap()],
            memory_optimized: false,
            row_filter: None,
            last_identity: None,
            tracking: None,
            rows: Vec::new(),
            layout: OnceLock::new(),
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| Layout::of(self))
    }

    /// Whether a range of this column can be read without reading the rest of the table.
    pub fn can_seek(&self, column: usize) -> bool {
        let partitioned = self.indexes[0].partitioning.as_ref().is_some_and(|by| by.column == column);
        partitioned || self.indexes.iter().any(|index| index.keys.first().is_some_and(|key| key.0 == column))
    }

    /// Adds all the rows, or none if one would repeat a unique key.
    pub fn insert(&mut self, rows: Vec<Row>) -> Result<()> {
        let mut new_keys = Vec::new();
        for index in &self.indexes {
            let mut keys = HashSet::new();
            for row in rows.iter().filter(|_| index.is_unique()) {
                let key = index.key_of(row, &self.columns);
                if index.taken.contains(&key) || !keys.insert(key) {
                    let number = if index.role == IndexRole::UniqueIndex { 2601 } else { 2627 };
                    fail!(
                        number,
                        "Violation of '{}'. Cannot insert duplicate key in object '{}'.",
                        index.name,
                        self.name
                    );
                }
            }
            new_keys.push(keys);
        }
        for (index, keys) in self.indexes.iter_mut().zip(new_keys) {
            index.taken.extend(keys);
        }
        let place = |row: &Row| self.indexes[0].key_of(row, &self.columns);
        // Sorting again for a handful of rows would make a script of single-row INSERTs quadratic.
        if rows.len() * 16 < self.rows.len() {
            for row in rows {
                let key = place(&row);
                self.rows.insert(self.rows.partition_point(|known| place(known) <= key), row);
            }
        } else {
            self.rows.extend(rows);
            self.rows.sort_by_cached_key(place);
        }
        self.layout = OnceLock::new();
        Ok(())
    }

    /// The same table with other rows, checked and ordered by its indexes as they now are.
    pub fn with_rows(&self, rows: Vec<Row>) -> Result<Self> {
        let mut table = self.clone();
        table.rows.clear();
        table.indexes.iter_mut().for_each(|index| index.taken.clear());
        table.insert(rows)?;
        Ok(table)
    }
}
