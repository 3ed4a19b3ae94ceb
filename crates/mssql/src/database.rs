//! One live database: its catalog, and the reads that a migration makes of it.

mod checksum;
mod compare;
mod pushdown;
mod tracking;

use std::collections::HashSet;
use std::sync::Arc;

use checksum::SumTask;
pub(crate) use checksum::server_checksum;
pub use pushdown::Read;
use redferry_core::schema::Schema;
use redferry_core::{
    Bounds, Catalog, Column, Error, HashEncoding, LoadSample, Result, Shard, ShardSize, SourceSum, SqlType, Table,
    TableName,
};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::catalog::{self, Layout, RowFilter};
use crate::driver::one_row;
use crate::facts::{Facts, Isolation, SQL_SERVER_2016};
use crate::load::LoadSampler;
use crate::sql::{self, Mode, Reader, Rows, Select};
use crate::{BatchSink, Pool, schema, self_test, sharding};

const INVALID_TEXT: &str = "some text is not valid Unicode, which the server would hash in its own way";

/// Which checksum of some rows is wanted.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Check {
    pub encoding: HashEncoding,
    /// Whether the rows are known to hold text that is not Unicode, which only the client can hash.
    pub has_invalid_text: bool,
}

pub struct Database {
    pool: Arc<Pool>,
    reader: Reader,
    facts: Facts,
    catalog: Catalog,
    layouts: Vec<Layout>,
    /// For each [`Mode`], once it has been tested, why it cannot be used.
    mode_faults: [OnceCell<Option<String>>; 3],
    load: LoadSampler,
    /// The ids of the tables whose Change Tracking this login may read.
    tracked: OnceCell<HashSet<i32>>,
    schema: OnceCell<Arc<Schema>>,
}

impl Database {
    pub async fn open(pool: Arc<Pool>) -> Result<Self> {
        let facts = Facts::read(&pool).await?;
        let reader = pool.reader().await?;
        let mut lease = pool.lease().await?;
        let read = catalog::read(lease.driver(), &facts).await;
        let (mut catalog, layouts) = lease.finish(read).map_err(|error| error.within("cannot read the catalog"))?;
        warn_of_variants(&pool, &facts, &mut catalog).await?;
        Ok(Self {
            pool,
            reader,
            facts,
            catalog,
            layouts,
            mode_faults: Default::default(),
            load: LoadSampler::default(),
            tracked: OnceCell::new(),
            schema: OnceCell::new(),
        })
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Keys, defaults, views, procedures and all else that the database declares. It is read once, on demand.
    pub async fn schema(&self) -> Result<Arc<Schema>> {
        let read = || async {
            let mut lease = self.pool.lease().await?;
            let read = schema::read(lease.driver(), &self.facts).await;
            let mut schema = lease.finish(read).map_err(|error| error.within("cannot read the catalog"))?;
            for (table, layout) in self.catalog.tables.iter().zip(&self.layouts) {
                schema.tables.entry(table.name.clone()).or_default().rows = Some(layout.rows);
            }
            Ok(Arc::new(schema))
        };
        self.schema.get_or_try_init(read).await.cloned()
    }

    /// Tells this database from any other, and from a later restore of itself.
    pub fn identity(&self) -> &str {
        &self.facts.identity
    }

    /// Whether no row can change while redferry reads.
    pub fn is_frozen(&self) -> bool {
        self.facts.isolation == Isolation::Frozen
    }

    /// What one read sees, in words.
    pub fn consistency(&self) -> &'static str {
        match self.facts.isolation {
            Isolation::Frozen => "the database is read-only, so all shards see the same rows",
            Isolation::Snapshot => "each shard is exported and summed in one SNAPSHOT transaction",
            Isolation::ReadCommitted => "each shard is exported and then summed under READ COMMITTED",
        }
    }

    /// Closes the connections that no read is using.
    pub fn hang_up(&self) {
        self.pool.idle().clear();
    }

    /// How busy the server is. It takes one connection beyond the pool's limit, and may be cancelled at any point.
    pub async fn sample_load(&self) -> Result<LoadSample> {
        self.load.sample(&self.pool.address, self.facts.version).await
    }

    fn find(&self, name: &TableName) -> Result<(&Table, &Layout)> {
        let position =
            self.catalog.position(name).ok_or_else(|| Error::source(format!("the source has no table {name}")))?;
        Ok((&self.catalog.tables[position], &self.layouts[position]))
    }

    fn rows(&self, name: &TableName, bounds: &Bounds) -> Result<Rows> {
        Rows::within(name, &self.find(name)?.0.columns, bounds)
    }

    fn select(&self, rows: &Rows, columns: &[Column], limit: Option<usize>) -> Select {
        Select::rows(rows, columns, limit, self.reader, self.exact_floats())
    }

    fn exact_floats(&self) -> bool {
        self.facts.version >= SQL_SERVER_2016
    }

    /// Fails if the login sees fewer rows than the table has. Every checksum would agree on such a partial copy.
    pub async fn check_all_rows_visible(&self, name: &TableName) -> Result<()> {
        let (_, layout) = self.find(name)?;
        let (cause, hint) = match layout.row_filter {
            RowFilter::None => return Ok(()),
            RowFilter::Enabled => (
                "row-level security hides rows",
                "Use a login that the policy exempts, or turn the policy off on a restored copy",
            ),
            RowFilter::Unknown => (
                "row-level security may be hiding rows",
                "Grant VIEW DEFINITION on the database, so that its policies can be seen",
            ),
        };
        // Rows may come and go meanwhile, so the count is held against the lower of the catalog's before and after.
        let stored = format!("FROM sys.partitions WHERE object_id = {} AND index_id <= 1", layout.object_id);
        let stored = Select::texts(&["SUM(rows)"], &stored);
        let (before, visible, after) =
            (self.number(&stored).await?, self.count(name).await?, self.number(&stored).await?);
        // A catalog that counts nothing, as it may for a memory-optimized table, would let any filter pass.
        if before.max(after) == 0 && (visible > 0 || layout.is_memory_optimized) {
            let hint = match layout.row_filter {
                RowFilter::Enabled => "Turn the policy off on a restored copy",
                _ => hint,
            };
            let message = "row-level security may be hiding rows, and the catalog has no count to tell by";
            return Err(Error::unfit(message).with_hint(hint));
        }
        if visible >= before.min(after) {
            return Ok(());
        }
        Err(Error::unfit(format!("{cause}: the login sees {visible} of {after}")).with_hint(hint))
    }

    pub async fn count(&self, name: &TableName) -> Result<u64> {
        self.number(&Select::texts(&["COUNT_BIG(*)"], &Rows::all(name).clauses(""))).await
    }

    async fn number(&self, select: &Select) -> Result<u64> {
        let mut lease = self.pool.lease().await?;
        let number = one_row(lease.driver(), select, |row| row.number(0)).await;
        lease.finish(number)
    }

    pub async fn plan_shards(&self, name: &TableName, size: ShardSize) -> Result<Vec<Shard>> {
        let (table, layout) = self.find(name)?;
        sharding::plan(&self.pool, table, layout, size).await
    }

    /// The columns by which the table would be cut now. A heap without a key has none.
    pub fn shard_key(&self, name: &TableName) -> Option<Vec<String>> {
        let (table, layout) = self.find(name).ok()?;
        Some(sharding::key(table, layout).into_iter().map(|column| column.name.clone()).collect())
    }

    pub async fn split_shard(&self, name: &TableName, shard: &Shard, parts: u64) -> Result<Vec<Shard>> {
        let (table, layout) = self.find(name)?;
        sharding::split(&self.pool, table, layout, shard, parts).await
    }

    /// UTF-8, unless the server can hash these columns only as UTF-16.
    pub async fn hash_encoding(&self, columns: &[Column]) -> Result<HashEncoding> {
        let direct_fails = self.mode_fault(Mode::of(columns, HashEncoding::Utf8)).await?.is_some();
        let is_bridged = direct_fails && self.mode_fault(Mode::Bridged).await?.is_none();
        Ok(if is_bridged { HashEncoding::Utf16 } else { HashEncoding::Utf8 })
    }

    async fn mode_fault(&self, mode: Mode) -> Result<Option<String>> {
        self.mode_faults[mode as usize].get_or_try_init(|| self_test::fault_of_mode(&self.pool, mode)).await.cloned()
    }

    /// The queries that export and sum a shard, for a dry run.
    pub fn explain(
        &self,
        name: &TableName,
        columns: &[Column],
        bounds: &Bounds,
        encoding: HashEncoding,
    ) -> Result<Vec<String>> {
        let rows = self.rows(name, bounds)?;
        let checksum = sql::checksum_query(&rows, columns, Mode::of(columns, encoding), 0, self.exact_floats());
        Ok([Some(self.select(&rows, columns, None)), checksum].into_iter().flatten().map(|select| select.sql).collect())
    }

    /// Streams `columns` of at most `limit` rows within `bounds`.
    pub async fn read(
        &self,
        name: &TableName,
        columns: &[Column],
        bounds: &Bounds,
        limit: Option<usize>,
        sink: &mut dyn BatchSink,
    ) -> Result<()> {
        self.pool.read(&self.select(&self.rows(name, bounds)?, columns, limit), sink).await
    }

    /// Takes the checksum of the rows within `bounds`. With a `sink`, it first exports them, on the same connection
    /// and, where the database allows it, in the same snapshot.
    pub async fn checksum(
        &self,
        name: &TableName,
        columns: &[Column],
        bounds: &Bounds,
        check: Check,
        sink: Option<&mut dyn BatchSink>,
    ) -> Result<SourceSum> {
        let rows = self.rows(name, bounds)?;
        let mode = Mode::of(columns, check.encoding);
        let weakness = if check.has_invalid_text { Some(INVALID_TEXT.into()) } else { self.mode_fault(mode).await? };
        // A memory-optimized table cannot be read in a SNAPSHOT transaction.
        let in_snapshot = self.facts.isolation == Isolation::Snapshot && !self.find(name)?.1.is_memory_optimized;
        let task = SumTask { database: self, rows, columns, mode, encoding: check.encoding, in_snapshot };
        let mut lease = self.pool.lease().await?;
        let outcome = task.run(lease.driver(), weakness, sink).await;
        lease.finish(outcome)
    }
}

async fn warn_of_variants(pool: &Pool, facts: &Facts, catalog: &mut Catalog) -> Result<()> {
    let has_variant = |table: &Table| table.columns.iter().any(|column| column.sql_type == SqlType::Variant);
    if !catalog.tables.iter().any(has_variant) {
        return Ok(());
    }
    let exact_floats = facts.version >= SQL_SERVER_2016;
    let is_trusted = self_test::converts_variants(pool, exact_floats).await?;
    let warnings = [
        (!exact_floats).then_some("before 2016, SQL Server gives 16 of the 17 digits of a float in a sql_variant"),
        (!is_trusted)
            .then_some("the server failed the self-test of sql_variant, so it may turn such values into wrong text"),
    ];
    for table in catalog.tables.iter_mut().filter(|table| has_variant(table)) {
        table.warnings.extend(warnings.into_iter().flatten().map(String::from));
    }
    Ok(())
}
