//! Folders of Parquet files that another tool has put into the warehouse.

use std::path::{Path, PathBuf};

use redferry_core::TableName;

use super::{LocalTable, RECORD, Warehouse, entries, name_of, parquet_files};

impl Warehouse {
    /// A folder that cannot be listed is no table: the warehouse may share its root with anything.
    pub(crate) fn foreign_tables(&self) -> Vec<(TableName, LocalTable)> {
        let mut tables = Vec::new();
        for schema in visible_folders(&self.root) {
            for live in visible_folders(&schema) {
                if !live.join(RECORD).exists() && parquet_files(&live).is_ok_and(|files| !files.is_empty()) {
                    let name = TableName::new(name_of(&schema), name_of(&live));
                    tables.push((name.clone(), LocalTable { live, ..self.table(&name) }));
                }
            }
        }
        tables
    }
}

fn visible_folders(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_visible = |name: &str| !name.is_empty() && !name.starts_with(['.', '_']);
    entries(parent).unwrap_or_default().into_iter().filter(move |path| is_visible(name_of(path)) && path.is_dir())
}
