//! Where rows come from: a live SQL Server, or a file.

mod backup;
mod backup_spec;
mod bacpac;
mod decoding;
mod live;
mod ranged;
mod script;
mod script_files;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use redferry_core::schema::Schema;
use redferry_core::{
    Bounds, BucketSums, Buckets, Catalog, Column, HashEncoding, LoadSample, Mark, Profile, Result, Shard, ShardSize,
    SourceSum, TableName,
};
pub(crate) use redferry_dump::Options as ScriptOptions;
pub(crate) use redferry_mssql::Address;
use redferry_mssql::Database;
pub(crate) use redferry_mssql::{BatchSink, Check, Pool};
use serde::{Deserialize, Serialize};

use self::backup_spec::BackupSpec;
pub(crate) use self::ranged::open as open_ranged;
use crate::location::Location;

const BACKUP_INDEX: &str = "backup.index";
pub(crate) const PASSWORD_VARIABLE: &str = "REDFERRY_SOURCE_PASSWORD";

/// A source before it is opened. It prints without its password.
#[derive(Debug, Clone)]
pub(crate) enum SourceSpec {
    Server(Address),
    /// A `.bacpac`, a script, or a folder of scripts.
    File(Location, script::Reading),
    Backup(BackupSpec),
}

impl SourceSpec {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        match Address::parse(text) {
            Some(address) => Ok(Self::Server(address?.or_password(std::env::var(PASSWORD_VARIABLE).ok()))),
            None => match BackupSpec::parse(text) {
                Some(backup) => backup.map(Self::Backup),
                None => Ok(Self::File(Location::parse(text)?, script::Reading::default())),
            },
        }
    }

    /// A backup then needs its index pass only once, and not for each command.
    pub(crate) fn keep_index_in(&mut self, state: &Path) {
        if let Self::Backup(backup) = self {
            backup.index = Some(state.join(BACKUP_INDEX));
        }
    }

    pub(crate) async fn open(&self, connections: usize) -> Result<Arc<dyn Source>> {
        Ok(match self {
            Self::Server(address) => Arc::new(Database::open(Arc::new(Pool::new(address.clone(), connections))).await?),
            Self::Backup(spec) => Arc::new(backup::BackupSource::open(spec).await?),
            Self::File(location, reading) => match script::ScriptSource::open(location, reading).await? {
                Some(script) => Arc::new(script),
                None => Arc::new(bacpac::BacpacSource::open(location).await?),
            },
        })
    }

    /// Only scripts have use for them.
    pub(crate) fn with_script_options(mut self, options: &ScriptOptions) -> Self {
        if let Self::File(_, reading) = &mut self {
            reading.options.clone_from(options);
        }
        self
    }

    /// For a caller that wants only declarations. A script's tables are then empty, and no statement of it is a fault.
    pub(crate) fn without_rows(&self) -> Self {
        let mut spec = self.clone();
        if let Self::File(_, reading) = &mut spec {
            reading.skips_rows = true;
        }
        spec
    }
}

impl fmt::Display for SourceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(address) => address.fmt(f),
            Self::File(location, _) => location.fmt(f),
            Self::Backup(spec) => spec.fmt(f),
        }
    }
}

/// When rows can change under one fingerprint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stability {
    Fixed,
    /// A read-only database, which may have been writable since the last run.
    BetweenRuns,
    AnyTime,
}

/// Some columns of some rows of a table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Slice {
    pub(crate) table: TableName,
    pub(crate) columns: Vec<Column>,
    pub(crate) bounds: Bounds,
}

/// Reads never change a source, so each may be repeated, and any number may run at once.
#[async_trait]
pub(crate) trait Source: Send + Sync {
    fn catalog(&self) -> &Catalog;

    /// Keys, defaults, views, procedures and all else that the source declares.
    async fn schema(&self) -> Result<Arc<Schema>> {
        Ok(Arc::default())
    }

    /// Differs between any two sources whose rows must not be mixed. It holds no secret.
    fn fingerprint(&self) -> &str;

    fn stability(&self) -> Stability;

    /// What one read sees, in words.
    fn consistency(&self) -> &'static str;

    /// How many reads at once are of use, given a limit on connections.
    fn parallel_reads(&self, connections: usize) -> usize;

    /// How many rows a file says that its tables hold. It is only an estimate.
    fn stated_rows(&self) -> Option<u64> {
        None
    }

    /// Makes the table ready to be read, and returns its own fingerprint. Bounds and receipts hold only under that.
    async fn prepare(&self, _table: &TableName) -> Result<String> {
        Ok(self.fingerprint().into())
    }

    /// Whether another process that opens the same address reads the same rows of the table.
    fn can_be_read_elsewhere(&self, _table: &TableName) -> bool {
        true
    }

    /// Closes the connections that no read is using.
    fn hang_up(&self) {}

    /// How busy the source is. A file has no load.
    async fn sample_load(&self) -> Result<Option<LoadSample>> {
        Ok(None)
    }

    /// The server that holds the table just as the catalog describes it, and so can filter and sum it for a query.
    fn query_server(&self, _table: &TableName) -> Option<&Database> {
        None
    }

    /// Fails if reads of the table would leave rows out without saying so.
    async fn check_all_rows_visible(&self, table: &TableName) -> Result<()>;

    /// Shards that together hold each row exactly once.
    async fn plan_shards(&self, table: &TableName, size: ShardSize) -> Result<Vec<Shard>>;

    /// Like [`Self::plan_shards`] for one read in about `parts` parts, where cheap matters more than even.
    async fn split(&self, table: &TableName, parts: usize) -> Result<Vec<Bounds>>;

    /// The columns by which [`Self::plan_shards`] would cut the table now, if it cuts by columns.
    fn shard_key(&self, _table: &TableName) -> Option<Vec<String>> {
        None
    }

    /// About `parts` shards that together hold the rows of `shard`, or that shard alone if it cannot be cut.
    async fn split_shard(&self, _table: &TableName, shard: &Shard, _parts: u64) -> Result<Vec<Shard>> {
        Ok(vec![shard.clone()])
    }

    /// Where the table's own record of changes stands now, if it has one. `watermark` may serve as that.
    async fn mark(&self, _table: &TableName, _watermark: Option<&Column>) -> Result<Option<Mark>> {
        Ok(None)
    }

    /// Whether a shard that had `rows` rows at some time after the mark can have changed since.
    async fn is_touched(&self, _table: &TableName, _bounds: &Bounds, _rows: u64, _since: &Mark) -> Result<bool> {
        Ok(true)
    }

    /// The rows of the whole table, counted without regard to shards, if that is cheaper than reading them.
    async fn count(&self, table: &TableName) -> Result<Option<u64>>;

    /// The encoding in which the source's leg of a check is strongest.
    async fn hash_encoding(&self, columns: &[Column]) -> Result<HashEncoding>;

    /// Streams the slice. It may stop after `limit` rows.
    async fn read(&self, slice: &Slice, limit: Option<usize>, sink: &mut dyn BatchSink) -> Result<()>;

    /// The checksum of the slice. With a `sink` it streams the rows too, as they were at the same moment if it can.
    async fn checksum(&self, slice: &Slice, check: Check, sink: Option<&mut dyn BatchSink>) -> Result<SourceSum>;

    /// Sums the rows `within` some buckets by the remainder of their hash under `modulus`, where they live.
    /// With `None` the caller reads them, and hashes them itself.
    async fn bucket_sums(
        &self,
        _slice: &Slice,
        _encoding: HashEncoding,
        _within: &Buckets,
        _modulus: u64,
    ) -> Result<Option<BucketSums>> {
        Ok(None)
    }

    /// Streams the rows `within` some buckets. If it cannot choose them, it streams none and returns false.
    async fn read_buckets(
        &self,
        _slice: &Slice,
        _encoding: HashEncoding,
        _within: &Buckets,
        _sink: &mut dyn BatchSink,
    ) -> Result<bool> {
        Ok(false)
    }

    /// The profile of each column, if it can be computed where the rows live.
    async fn profiles(&self, _slice: &Slice) -> Result<Option<Vec<Profile>>> {
        Ok(None)
    }

    /// The SQL that [`Self::checksum`] would send.
    fn explain(&self, slice: &Slice, encoding: HashEncoding) -> Result<Vec<String>>;
}

impl fmt::Debug for dyn Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.fingerprint())
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
