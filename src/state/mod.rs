//! The state folder: what a run remembers in `run.json`, and the progress of tables and shards in sled.

mod choices;
mod definitions;
mod history;
mod memo;
mod remaps;
pub(crate) mod restored;
mod views;

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub(crate) use choices::{Choice, Choices, Patterns};
use chrono::Utc;
pub(crate) use definitions::{Defined, Definitions, Matcher, NamePattern, Rule, select_all};
pub(crate) use history::{Entry, History, SourceSeen};
pub(crate) use memo::Memo;
use redferry_core::{
    Checksum, Compression, Error, ErrorKind, Policy, Receipt, Result, ShardStatus, TableName, TableStatus,
};
pub(crate) use remaps::{Remapped, Remaps};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
pub(crate) use views::ViewRecord;

use crate::stored::{self, io_fault, storage_fault};

const CACHE_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct TableState {
    pub(crate) source: TableName,
    pub(crate) target: TableName,
    pub(crate) status: TableStatus,
    pub(crate) error: Option<Error>,
    pub(crate) generation: Option<String>,
    /// The round that published the table, if any has.
    pub(crate) round: Option<u32>,
    /// Set until the table's next generation has begun.
    pub(crate) renewal: Option<Renewal>,
    /// The damage that `verify` found in the published table or its stage, until either is mended.
    pub(crate) finding: Option<Error>,
    #[serde(default)]
    pub(crate) terms: Option<Terms>,
}

/// The settings that a table was exported with, which `sync` keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) policy: Policy,
    pub(crate) compression: Compression,
    pub(crate) shard_rows: u64,
}

/// Why a table needs a new generation although its fingerprint is the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Renewal {
    /// Export every shard again.
    Restart,
    /// Export the shards that have changed at the source.
    CatchUp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ShardState {
    pub(crate) table: TableName,
    pub(crate) shard: usize,
    pub(crate) status: ShardStatus,
    pub(crate) checksum: Option<Checksum>,
    /// Microseconds since 1970.
    pub(crate) updated_at: i64,
}

/// Only one process has it open. Nothing in it is the only copy: the stage's receipts and the target's records
/// decide what is done, so a write that a crash loses costs nothing.
pub(crate) struct State {
    folder: PathBuf,
    tables: sled::Tree,
    shards: sled::Tree,
    database: sled::Db,
    _lock: File,
    _scratch: Option<TempDir>,
}

impl State {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let lock = stored::lock_folder(folder, format_args!("the state folder {}", folder.display()))?;
        let path = folder.join("sled");
        let open = || {
            let database = sled::Config::new().path(&path).cache_capacity(CACHE_BYTES).open()?;
            Ok((database.open_tree("tables")?, database.open_tree("shard_state")?, database))
        };
        let opened = match open() {
            // A crash or a full disk can leave sled unreadable. It is filled again from the receipts.
            Err(sled::Error::Corruption { .. } | sled::Error::Unsupported(_) | sled::Error::ReportableBug(_)) => {
                fs::remove_dir_all(&path).map_err(io_fault(&path))?;
                open()
            }
            other => other,
        };
        let (tables, shards, database) = opened.map_err(|error| fault(folder, error))?;
        Ok(Self { folder: folder.into(), tables, shards, database, _lock: lock, _scratch: None })
    }

    /// An empty state that leaves nothing behind.
    pub(crate) fn temporary() -> Result<Self> {
        let scratch = tempfile::tempdir().map_err(io_fault(&std::env::temp_dir()))?;
        let state = Self::open(scratch.path())?;
        Ok(Self { _scratch: Some(scratch), ..state })
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.database.flush().map(drop).map_err(|error| fault(&self.folder, error))
    }

    fn read_all<T: DeserializeOwned>(&self, entries: sled::Iter) -> Result<Vec<T>> {
        let read = |value: sled::Result<sled::IVec>| {
            stored::decode(&value.map_err(|error| fault(&self.folder, error))?, self.folder.display())
        };
        entries.values().map(read).collect()
    }

    /// Sorted by source name.
    pub(crate) fn tables(&self) -> Result<Vec<TableState>> {
        self.read_all(self.tables.iter())
    }

    pub(crate) fn table(&self, source: &TableName) -> Result<Option<TableState>> {
        Ok(self.read_all(self.tables.scan_prefix(table_key(source)))?.pop())
    }

    pub(crate) fn put_table(&self, table: &TableState) -> Result<()> {
        self.tables
            .insert(table_key(&table.source), stored::encode(table)?)
            .map(drop)
            .map_err(|error| fault(&self.folder, error))
    }

    pub(crate) fn forget_table(&self, table: &TableName) -> Result<()> {
        self.clear_shards(table)?;
        self.tables.remove(table_key(table)).map(drop).map_err(|error| fault(&self.folder, error))
    }

    pub(crate) fn shards(&self, table: &TableName) -> Result<Vec<ShardState>> {
        self.read_all(self.shards.scan_prefix(table_key(table)))
    }

    /// Makes a table's shards agree with its receipts, which also rebuilds a state that was lost.
    pub(crate) fn reset_shards<'a>(
        &self,
        table: &TableName,
        shards: usize,
        receipts: impl IntoIterator<Item = &'a Receipt>,
    ) -> Result<()> {
        let done: HashMap<_, _> = receipts.into_iter().map(|receipt| (receipt.shard, receipt.stage.utf8)).collect();
        self.clear_shards(table)?;
        (0..shards).try_for_each(|shard| {
            let status = if done.contains_key(&shard) { ShardStatus::Done } else { ShardStatus::Pending };
            self.put_shard(table, shard, status, done.get(&shard).copied())
        })
    }

    pub(crate) fn put_shard(
        &self,
        table: &TableName,
        shard: usize,
        status: ShardStatus,
        checksum: Option<Checksum>,
    ) -> Result<()> {
        let key = [table_key(table), (shard as u64).to_be_bytes().into()].concat();
        let state =
            ShardState { table: table.clone(), shard, status, checksum, updated_at: Utc::now().timestamp_micros() };
        self.shards.insert(key, stored::encode(&state)?).map(drop).map_err(|error| fault(&self.folder, error))
    }

    fn clear_shards(&self, table: &TableName) -> Result<()> {
        let mut keys = self.shards.scan_prefix(table_key(table)).keys();
        keys.try_for_each(|key| self.shards.remove(key?).map(drop)).map_err(|error| fault(&self.folder, error))
    }
}

/// No name holds a NUL, so no key is the start of another table's.
fn table_key(table: &TableName) -> Vec<u8> {
    format!("{}\0{}\0", table.schema, table.name).into()
}

fn fault(folder: &Path, error: sled::Error) -> Error {
    match error {
        sled::Error::Io(error) => storage_fault(folder.display(), &error),
        other => Error::new(ErrorKind::Storage, format!("{}: {other}", folder.display()))
            .with_hint("Delete its sled folder and run the same command, which rebuilds it from the stage"),
    }
}
