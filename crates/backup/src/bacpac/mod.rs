//! Reads a `.bacpac`: a zip of `model.xml`, which describes the database, and of each table's rows in native BCP form.

mod archive;
mod batches;
mod cursor;
mod folders;
mod layout;
mod model;
mod schema;
mod shards;
mod unpacker;
mod values;
mod xml;

use std::fmt;
use std::sync::{Arc, OnceLock};

use md5::{Digest, Md5};
use redferry_columns::Decoded;
use redferry_core::schema::Schema;
use redferry_core::{Bounds, Catalog, Error, FileSpan, Result, Shard, ShardSize, TableName};

use self::archive::{Archive, EXPORT_HINT};
use self::batches::{Batches, Span};
use self::cursor::ParkedCursors;
use self::layout::{Layout, Prefixes};
use self::model::LIVE_SOURCE_HINT;
use crate::ReadAt;

const MAX_ORIGIN_BYTES: u64 = 1 << 20;
const PROBE_BYTES: u64 = 1 << 20;

/// An open `.bacpac`. Rows are unpacked as they are read, by any number of threads.
pub struct Bacpac {
    archive: Archive,
    /// The position of `model.xml` among the archive's entries.
    model: usize,
    catalog: Catalog,
    /// In the order of the catalog's tables.
    tables: Vec<TableData>,
    identity: String,
    stated_rows: Option<u64>,
    parked: ParkedCursors,
}

struct TableData {
    /// Positions among the archive's entries, ascending.
    files: Vec<usize>,
    prefixes: OnceLock<Prefixes>,
}

impl Bacpac {
    /// Reads the directory and the model. Errors, now and later, call the file `name`.
    pub fn open(file: Arc<dyn ReadAt>, name: &str) -> Result<Self> {
        let archive = Archive::open(file, name)?;
        let foreign = |what: &str| Error::source(format!("{name} is {what}")).with_hint(EXPORT_HINT);
        let model =
            archive.find("model.xml").ok_or_else(|| foreign("a zip archive without model.xml, not a .bacpac"))?;
        let origin = archive.find("Origin.xml").map(|entry| archive.head(entry, MAX_ORIGIN_BYTES)).transpose()?;
        let stated_rows = origin.as_deref().and_then(stated_rows);
        if !archive.entries.iter().any(folders::is_data_file) {
            if origin.as_deref().is_none_or(denies_data) {
                return Err(foreign("a .dacpac, which holds a schema but no rows"));
            } else if let Some(rows @ 1..) = stated_rows {
                return Err(foreign(&format!("without any data file, although it says that it holds {rows} rows")));
            }
        }
        let mut catalog = model::read_catalog(&archive, model)?;
        let files = folders::assign_files(&mut catalog, &archive.entries);
        let tables = files.into_iter().map(|files| TableData { files, prefixes: OnceLock::new() }).collect();
        let identity = digest(&archive, &origin.unwrap_or_default());
        Ok(Self { archive, model, catalog, tables, identity, stated_rows, parked: ParkedCursors::default() })
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Keys, defaults, views, procedures and all else that the model declares. This reads the model again.
    pub fn schema(&self) -> Result<Schema> {
        let mut schema = schema::read(&self.archive, self.model)?;
        if let Some(metadata) = self.archive.find("DacMetadata.xml") {
            schema.database = database_name(&self.archive.head(metadata, MAX_ORIGIN_BYTES)?);
        }
        Ok(schema)
    }

    /// Differs between two exports, and is the same for every copy of one.
    pub fn identity(&self) -> String {
        self.identity.clone()
    }

    /// The exporter's estimate of the rows of all tables.
    pub fn stated_rows(&self) -> Option<u64> {
        self.stated_rows
    }

    /// Even shards with exact row counts. This unpacks and checks all of the table, on up to `threads` threads.
    pub fn plan_shards(&self, table: &TableName, size: ShardSize, threads: usize) -> Result<Vec<Shard>> {
        let table = self.readable(table)?;
        shards::plan(&self.archive, &self.layout(table)?, &self.tables[table].files, size, threads)
    }

    /// The table's data files in at most `groups`, and at least one, groups of even size. This reads nothing.
    pub fn whole_files(&self, table: &TableName, groups: usize) -> Result<Vec<Bounds>> {
        Ok(shards::group_files(&self.archive, &self.tables[self.readable(table)?].files, groups))
    }

    /// All columns of the rows within `bounds`. A data file's CRC is checked at its end, so an error also voids the
    /// batches before it.
    pub fn read(
        self: &Arc<Self>,
        table: &TableName,
        bounds: &Bounds,
    ) -> Result<impl Iterator<Item = Result<Decoded>> + Send + 'static + use<>> {
        let table = self.readable(table)?;
        let files = &self.tables[table].files;
        let spans = match bounds {
            Bounds::Whole => files.iter().map(|&entry| (entry, 0..self.archive.entries[entry].size)).collect(),
            Bounds::Spans(spans) => spans.iter().map(|span| self.resolve(files, span)).collect::<Result<_>>()?,
            Bounds::Keys(_) => return Err(self.foreign_shard("ranges of keys")),
        };
        Ok(Batches::new(self.clone(), &self.catalog.tables[table].columns, self.layout(table)?, spans))
    }

    /// The position of a table that exists and is not refused.
    fn readable(&self, table: &TableName) -> Result<usize> {
        let file = self.archive.name();
        let position = self.catalog.position(table).ok_or_else(|| {
            Error::usage(format!("{file} has no table {table}")).with_hint("Check the name of the table and the source")
        })?;
        match &self.catalog.tables[position].refusal {
            Some(refusal) => Err(refusal.clone().within(table).within(file)),
            None => Ok(position),
        }
    }

    fn resolve(&self, files: &[usize], FileSpan { file, start, end }: &FileSpan) -> Result<Span> {
        let holds = |entry: &usize| start <= end && *end <= self.archive.entries[*entry].size;
        let entry = self.archive.find(file).filter(|entry| files.binary_search(entry).is_ok()).filter(holds);
        Ok((entry.ok_or_else(|| self.foreign_shard(&format!("bytes {start} to {end} of {file}")))?, *start..*end))
    }

    fn foreign_shard(&self, what: &str) -> Error {
        Error::source(format!("{} has no {what} for this table", self.archive.name()))
            .with_hint("The shard was planned for another source; start again with --restart")
    }

    fn layout(&self, table: usize) -> Result<Layout> {
        let known = &self.tables[table].prefixes;
        let prefixes = match known.get() {
            Some(&prefixes) => prefixes,
            None => self.probe_prefixes(table).map(|prefixes| *known.get_or_init(|| prefixes))?,
        };
        Ok(Layout::new(&self.catalog.tables[table].columns, prefixes))
    }

    fn probe_prefixes(&self, table: usize) -> Result<Prefixes> {
        let (files, table) = (&self.tables[table].files, &self.catalog.tables[table]);
        let mut candidates = Prefixes::candidates(&table.columns);
        let first = candidates[0];
        if table.estimated_bytes == 0 || candidates.len() == 1 {
            return Ok(first);
        }
        for &entry in files {
            let (head, size) = (self.archive.head(entry, PROBE_BYTES)?, self.archive.entries[entry].size);
            candidates.retain(|&prefixes| Layout::new(&table.columns, prefixes).fits(&head, size));
            // If none fits, reading the rows finds the fault and says where it is.
            if candidates.len() <= 1 {
                return Ok(candidates.pop().unwrap_or(first));
            }
        }
        let message =
            format!("the rows of {} do not show how its sql_variant or vector values are laid out", table.name);
        Err(Error::unfit(message).within(self.archive.name()).with_hint(LIVE_SOURCE_HINT))
    }
}

impl fmt::Debug for Bacpac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bacpac").field("name", &self.archive.name()).finish_non_exhaustive()
    }
}

fn denies_data(origin: &[u8]) -> bool {
    String::from_utf8_lossy(origin).to_ascii_lowercase().contains("<containsexporteddata>false<")
}

fn stated_rows(origin: &[u8]) -> Option<u64> {
    String::from_utf8_lossy(origin).split_once("<TableRowCountTotalTag>")?.1.split_once('<')?.0.trim().parse().ok()
}

fn database_name(metadata: &[u8]) -> Option<String> {
    let metadata = String::from_utf8_lossy(metadata);
    Some(quick_xml::escape::unescape(metadata.split_once("<Name>")?.1.split_once('<')?.0).ok()?.into_owned())
}

fn digest(archive: &Archive, origin: &[u8]) -> String {
    let mut digest = Md5::new_with_prefix(origin);
    for entry in &archive.entries {
        digest.update(format!("\0{}\0{}\0{}", entry.name, entry.size, entry.crc));
    }
    hex::encode(&digest.finalize()[..8])
}
