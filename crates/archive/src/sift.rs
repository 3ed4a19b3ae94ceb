//! Takes archived rows out of a local table's Parquet files, and puts them back.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use redferry_columns::ParquetEncoder;
use redferry_core::{Checksum, Compression, Error, Result};

use crate::files::{check_part, open, read_part, unreadable};
use crate::lake::io_fault;
use crate::layout::cast;
use crate::{Archive, Lake, Layout, Part};

/// The hash of every row of some parts, sorted.
pub struct Hashes<'a> {
    layout: &'a Layout,
    sorted: Vec<u64>,
}

/// A Parquet file that is begun by its first row.
struct Output<'a> {
    path: &'a Path,
    open: Option<(ParquetEncoder, File)>,
}

impl Output<'_> {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        let (encoder, file) = match &mut self.open {
            Some(open) => open,
            None => {
                let file = File::create(self.path).map_err(io_fault(self.path))?;
                self.open.insert((ParquetEncoder::new(rows.schema(), Compression::Snappy), file))
            }
        };
        encoder.write(rows)?.iter().try_for_each(|piece| file.write_all(piece)).map_err(io_fault(self.path))
    }

    fn finish(self) -> Result<()> {
        let Some((encoder, mut file)) = self.open else { return Ok(()) };
        encoder
            .finish()?
            .iter()
            .try_for_each(|piece| file.write_all(piece))
            .and_then(|()| file.sync_all())
            .map_err(io_fault(self.path))
    }
}

/// Hands over the file's rows with their hashes.
fn read_hot(layout: &Layout, path: &Path, mut take: impl FnMut(&RecordBatch, Vec<u64>) -> Result<()>) -> Result<()> {
    let (file, place) = (File::open(path).map_err(io_fault(path))?, path.display());
    for rows in open(file).map_err(|cause| unreadable(&place, cause))? {
        let rows = rows.map_err(|cause| unreadable(&place, cause))?;
        let columns: Option<Vec<ArrayRef>> =
            layout.fields.iter().map(|field| rows.column_by_name(&field.name).cloned()).collect();
        let columns = columns.filter(|columns| columns.len() == rows.num_columns());
        let columns = columns.ok_or_else(|| unreadable(&place, "it has other columns than its table"))?;
        take(&rows, Layout::hashes(&Layout::fitted(&layout.fields, &columns)?)?)?;
    }
    Ok(())
}

impl<'a> Hashes<'a> {
    pub fn of(archive: &'a Archive, lake: &dyn Lake, parts: &[Part]) -> Result<Self> {
        let mut sorted = Vec::new();
        parts.iter().try_for_each(|part| check_part(archive, lake, part, |hashes| sorted.extend_from_slice(hashes)))?;
        sorted.sort_unstable();
        Ok(Self { layout: &archive.layout, sorted })
    }

    fn has(&self, hash: u64) -> bool {
        self.sorted.binary_search(&hash).is_ok()
    }

    /// The checksum of the archived rows in a hot file.
    pub fn found_in(&self, path: &Path) -> Result<Checksum> {
        let mut found = Checksum::default();
        read_hot(self.layout, path, |_, mut hashes| {
            hashes.retain(|&hash| self.has(hash));
            found += Checksum::of(&hashes);
            Ok(())
        })?;
        Ok(found)
    }

    /// Writes the file's other rows to `into`, if it has any, and reads them back.
    pub fn sift(&self, path: &Path, into: &Path) -> Result<()> {
        let (mut output, mut kept) = (Output { path: into, open: None }, Checksum::default());
        read_hot(self.layout, path, |rows, mut hashes| {
            let stays: BooleanArray = hashes.iter().map(|&hash| Some(!self.has(hash))).collect();
            hashes.retain(|&hash| !self.has(hash));
            kept += Checksum::of(&hashes);
            output.write(&filter_record_batch(rows, &stays).map_err(Error::internal)?)
        })?;
        output.finish()?;
        if kept.rows == 0 { Ok(()) } else { check_hot(self.layout, into, kept) }
    }
}

fn check_hot(layout: &Layout, path: &Path, expected: Checksum) -> Result<()> {
    let mut found = Checksum::default();
    read_hot(layout, path, |_, hashes| {
        found += Checksum::of(&hashes);
        Ok(())
    })?;
    crate::files::check_equal(path.display(), found, expected)
}

/// Writes the part's rows as a hot file with this schema, and reads them back.
pub fn restore(archive: &Archive, lake: &dyn Lake, part: &Part, schema: &SchemaRef, into: &Path) -> Result<()> {
    let mut output = Output { path: into, open: None };
    read_part(archive, lake, part, |rows| {
        let columns = archive.layout.to_hot(&rows, &part.value)?;
        let columns = columns.iter().zip(schema.fields()).map(|(values, field)| cast(values, field.data_type()));
        output.write(&RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?).map_err(Error::unfit)?)
    })?;
    output.finish()?;
    check_hot(&archive.layout, into, part.sum)
}
