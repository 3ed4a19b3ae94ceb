//! Reads a `.bak`, or an `.mdf` with its `.ndf` files: SQL Server's own pages, found through its system tables.
//!
//! `container` finds the extents in a backup, `storage` the pages and records of a table, `catalog` the tables, and
//! `values` what a record's bytes mean. Each refuses what it does not know for sure.

mod bytes;
mod catalog;
mod container;
mod fault;
mod rows;
mod shards;
mod storage;
mod values;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use md5::{Digest, Md5};
use redferry_columns::Decoded;
use redferry_core::schema::Schema;
use redferry_core::{Bounds, Catalog, Error, ErrorKind, Result, Shard, ShardSize, TableName};

use self::catalog::{Base, Objects, Partition};
pub use self::container::{Label, SetKind};
use self::rows::{Projection, Rows};
use self::shards::{Tallies, Tally};
use self::storage::{Allocation, Pager, Store};
use crate::ReadAt;

/// A stripe of a backup, or a data file. Errors call it `name`.
#[derive(Clone)]
pub struct NamedFile {
    pub name: String,
    pub file: Arc<dyn ReadAt>,
}

impl NamedFile {
    /// Fills all of `buffer`, which must lie within the file.
    pub fn fill(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        crate::read_at::fill(&*self.file, &self.name, offset, buffer)
    }
}

#[derive(Debug, Clone, Default)]
pub struct BackupOptions {
    /// Which backup set to read, from 1. Without one it is the first, with a warning if there are more.
    pub set: Option<u32>,
    /// Without it, the page index lasts only as long as the [`Backup`].
    pub index: Option<KeptIndex>,
}

/// Where the page index is kept between runs. It replaces the index of any other backup there.
#[derive(Debug, Clone)]
pub struct KeptIndex {
    pub path: PathBuf,
    /// Changes whenever one of the files does, as their modification times do.
    pub stamp: String,
}

/// An open backup or set of data files. Any number of threads may read it at once.
pub struct Backup {
    name: String,
    store: Store,
    base: Base,
    objects: Objects,
    catalog: Catalog,
    /// In the order of the catalog's tables.
    partitions: Vec<Vec<Partition>>,
    tallies: Tallies,
}

impl Backup {
    /// Takes all stripes of a backup or all data files of a database, in any order, and reads the catalog. A backup
    /// whose index is not kept is first read from end to end.
    pub fn open(files: Vec<NamedFile>, options: &BackupOptions) -> Result<Self> {
        let name = files.first().map(|file| file.name.clone()).unwrap_or_default();
        let open = || {
            let store = Store::open(files, options)?;
            let mut pager = Pager::new(&store);
            let base = Base::read(&mut pager)?;
            let objects = Objects::read(&base, &mut pager)?;
            let (catalog, partitions) = catalog::read_tables(&base, &objects, &mut pager)?;
            Ok(Self { name: name.clone(), store, base, objects, catalog, partitions, tallies: Tallies::default() })
        };
        open().map_err(|error: Error| error.within(&name))
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Reads the rest of the system tables.
    pub fn schema(&self) -> Result<Schema> {
        let schema = catalog::read_schema(&self.base, &self.objects, &mut Pager::new(&self.store));
        schema.map_err(|error| error.within(&self.name))
    }

    /// Differs between two backup sets, and is the same for every copy of one.
    pub fn identity(&self) -> String {
        let set = self.store.index().map_or("", |index| &index.findings.identity);
        hex::encode(&Md5::new_with_prefix(set).chain_update(&self.base.boot_page).finalize()[..8])
    }

    /// How many rows the catalog counts in the table.
    pub fn stated_rows(&self, table: &TableName) -> Result<u64> {
        let partitions = &self.partitions[self.readable(table)?];
        Ok(partitions.iter().fold(0, |sum, partition| partition.rows.saturating_add(sum)))
    }

    /// Even shards, none smaller than an extent. This reads only the table's allocation maps.
    pub fn plan_shards(&self, table: &TableName, size: ShardSize) -> Result<Vec<Shard>> {
        let bytes = self.catalog.tables[self.readable(table)?].estimated_bytes;
        self.split(table, size.shard_count(self.stated_rows(table)?, bytes))
    }

    /// Like [`Self::plan_shards`], for at most `parts` shards.
    pub fn split(&self, table: &TableName, parts: u64) -> Result<Vec<Shard>> {
        let (partitions, rows) = (&self.partitions[self.readable(table)?], self.stated_rows(table)?);
        let shards = shards::plan(&mut Pager::new(&self.store), partitions, rows, parts.min(ShardSize::MAX_SHARDS));
        shards.map_err(|error| error.within(&self.name))
    }

    /// Hands `emit` the columns at `positions` of the rows within `bounds`. The read that completes a partition fails
    /// if that differs from what the catalog says, so an error also voids the batches before it. With a `limit`, it
    /// stops after the page that reaches it.
    pub fn read(
        &self,
        table: &TableName,
        positions: &[usize],
        bounds: &Bounds,
        limit: Option<usize>,
        emit: &mut dyn FnMut(Decoded) -> Result<()>,
    ) -> Result<()> {
        let table = self.readable(table)?;
        let (partitions, columns) = (&self.partitions[table], &self.catalog.tables[table].columns);
        let foreign = || {
            Error::source(format!("{} has no such shard of this table", self.name))
                .with_hint("The shard was planned for another source; start again with --restart")
        };
        let spans: Vec<_> = match bounds {
            Bounds::Whole => partitions.iter().map(|partition| (partition, None)).collect(),
            Bounds::Spans(spans) => {
                let partition = |name: &str| partitions.iter().find(|found| name.parse() == Ok(found.rowset));
                let spans = spans.iter().map(|span| Some((partition(&span.file)?, Some(span.start..span.end))));
                spans.collect::<Option<_>>().ok_or_else(foreign)?
            }
            Bounds::Keys(_) => return Err(foreign()),
        };
        let columns: Vec<_> = positions.iter().map(|&position| columns[position].clone()).collect();
        let (mut pager, mut rows) = (Pager::new(&self.store), Rows::new(&columns, emit));
        let mut wanted = limit.map_or(u64::MAX, |limit| limit as u64);
        let read = || {
            for (partition, span) in spans {
                let allocation = Allocation::read(&mut pager, partition.first_map)?;
                let (projection, mut tally) = (Projection::new(partition, positions), Tally::default());
                let span = span.unwrap_or(allocation.positions());
                let scanned = allocation.each_data_page(&mut pager, &span, &mut |pager, page| {
                    let count = rows.add_page(pager, page, &projection)?;
                    tally.add_page(page, count);
                    wanted = wanted.saturating_sub(count);
                    if wanted == 0 { Err(Error::interrupted()) } else { Ok(()) }
                });
                match scanned {
                    Err(error) if wanted == 0 && error.kind() == ErrorKind::Interrupted => break,
                    scanned => scanned?,
                }
                self.tallies.add(partition, allocation.positions(), span, tally)?;
            }
            rows.flush()
        };
        read().map_err(|error| error.within(&self.name))
    }

    /// The position of a table that exists and is not refused.
    fn readable(&self, table: &TableName) -> Result<usize> {
        let position = self.catalog.position(table).ok_or_else(|| {
            Error::usage(format!("{} has no table {table}", self.name))
                .with_hint("Check the name of the table and the source")
        })?;
        match &self.catalog.tables[position].refusal {
            Some(refusal) => Err(refusal.clone().within(table).within(&self.name)),
            None => Ok(position),
        }
    }
}

impl fmt::Debug for Backup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backup").field("name", &self.name).finish_non_exhaustive()
    }
}
