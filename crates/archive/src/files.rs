//! Writes a part's Parquet files, and reads them back.

use std::fmt::Display;

use arrow_array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::ChunkReader;
use redferry_columns::ParquetEncoder;
use redferry_core::{Checksum, Compression, Error, ErrorKind, Result};

use crate::{Archive, Lake, Layout, Part, Standing, Value};

/// Within the 64 MB to 1 GB that AWS advises. A file is held in memory, and goes to S3 in one request, since the marker
/// of an upload in parts would lie where Spectrum reads.
const FILE_BYTES: usize = 128 << 20;
const BATCH_BYTES: i64 = 4 << 20;
const MOST_BATCH_ROWS: i64 = 8192;

pub(crate) struct PartWriter<'a> {
    archive: &'a Archive,
    lake: &'a dyn Lake,
    compression: Compression,
    open: Option<(ParquetEncoder, Vec<Bytes>)>,
    part: Part,
}

impl<'a> PartWriter<'a> {
    pub(crate) fn new(archive: &'a Archive, lake: &'a dyn Lake, codec: Compression, batch: i64, value: Value) -> Self {
        let (files, sum) = Default::default();
        let part = Part { batch, value, files, sum, plain_bytes: 0, standing: Standing::Written };
        Self { archive, lake, compression: codec, open: None, part }
    }

    pub(crate) fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        if columns[0].is_empty() {
            return Ok(());
        }
        let layout = &self.archive.layout;
        let start = || (ParquetEncoder::new(layout.file_schema(), self.compression).for_scans(), Vec::new());
        let (encoder, pieces) = self.open.get_or_insert_with(start);
        pieces.extend(encoder.write(&layout.to_file(columns, self.part.batch)?)?);
        let sizes = columns.iter().flat_map(|values| values.to_data().get_slice_memory_size());
        self.part.plain_bytes += sizes.sum::<usize>() as u64;
        if size(pieces) >= FILE_BYTES { self.close() } else { Ok(()) }
    }

    fn close(&mut self) -> Result<()> {
        let Some((encoder, mut pieces)) = self.open.take() else { return Ok(()) };
        pieces.extend(encoder.finish()?);
        let path = self.archive.path(self.part.batch, &self.part.value, self.part.files.len());
        self.part.files.push(size(&pieces) as u64);
        self.lake.put(&path, pieces)
    }

    /// The part, once its files have been read back and gave `expected`. There is none if that has no rows.
    pub(crate) fn finish(mut self, expected: Checksum) -> Result<Option<Part>> {
        self.close()?;
        self.part.sum = expected;
        check_part(self.archive, self.lake, &self.part, |_| {})?;
        Ok(Some(self.part).filter(|part| part.sum.rows > 0))
    }
}

fn size(pieces: &[Bytes]) -> usize {
    pieces.iter().map(Bytes::len).sum()
}

pub(crate) fn unreadable(place: impl Display, cause: impl Display) -> Error {
    Error::damaged(format!("{place} cannot be read: {cause}"))
}

pub(crate) fn open(file: impl ChunkReader + 'static) -> parquet::errors::Result<ParquetRecordBatchReader> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let groups = builder.metadata().row_groups().iter();
    let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(0);
    builder.with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, MOST_BATCH_ROWS) as usize).build()
}

/// Hands over the part's rows as its files hold them.
pub fn read_part(
    archive: &Archive,
    lake: &dyn Lake,
    part: &Part,
    mut take: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let expected = archive.layout.file_schema();
    for (path, _) in archive.files(part) {
        let place = format!("{}/{path}", archive.location);
        for rows in open(lake.get(&path)?).map_err(|cause| unreadable(&place, cause))? {
            let rows = rows.map_err(|cause| unreadable(&place, cause))?;
            if rows.schema_ref().fields() != expected.fields() {
                return Err(unreadable(&place, "it has other columns than the archive"));
            }
            take(rows)?;
        }
    }
    Ok(())
}

/// Fails unless the files hold the rows that the record says. `see` gets their hashes.
pub(crate) fn check_part(archive: &Archive, lake: &dyn Lake, part: &Part, mut see: impl FnMut(&[u64])) -> Result<()> {
    let mut found = Checksum::default();
    read_part(archive, lake, part, |rows| {
        let hashes = Layout::hashes(&archive.layout.to_hot(&rows, &part.value)?)?;
        found += Checksum::of(&hashes);
        see(&hashes);
        Ok(())
    })?;
    let folder = archive.layout.key.folder(&part.value);
    check_equal(format_args!("the files in {}/{folder}", archive.location), found, part.sum)
}

pub(crate) fn check_equal(what: impl Display, found: Checksum, expected: Checksum) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let [found, expected] = [found, expected].map(|it| format!("{} rows with checksum {}", it.rows, it.sum));
    Err(Error::new(ErrorKind::Mismatch, format!("{what}: there are {found}, and should be {expected}")).with_hint(
        "No row has moved. Take out any file that is not redferry's; `restart` writes anew what is not listed yet",
    ))
}
