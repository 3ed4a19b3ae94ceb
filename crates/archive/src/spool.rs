//! Sorts rows by partition on their way to disk, so that memory depends on neither the rows nor the partitions.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use redferry_columns::loaded_type;
use redferry_core::{Checksum, Error, Result};

use crate::lake::io_fault;
use crate::layout::cast;
use crate::packing::{Dealt, Packing};
use crate::record::BATCHES_OF_A_RUN;
use crate::{Layout, Value};

/// Rows are packed fastest while they are in the processor's cache.
const LEAST_BUFFER_BYTES: usize = 12 << 20;
/// With many partitions it grows, so that their pieces stay worth writing.
const PIECE_BYTES: usize = 16 << 10;
const MOST_BUFFER_BYTES: usize = 32 << 20;
/// Partitions that are found without hashing. It is prime, since times are multiples of round numbers.
const RECENT: usize = 509;
const PIECE_ROWS: usize = 32_768;

/// The rows of one partition.
#[derive(Default)]
pub(crate) struct Pile {
    pub(crate) sum: Checksum,
    pieces: Vec<Piece>,
}

/// What one flush wrote.
struct Run {
    file: Arc<File>,
    packing: Packing,
}

struct Piece {
    run: Arc<Run>,
    place: Range<u64>,
    rows: usize,
}

impl Piece {
    fn read(&self, types: &[DataType]) -> Result<Vec<ArrayRef>> {
        let mut bytes = vec![0_u8; (self.place.end - self.place.start) as usize];
        let read = self.run.file.read_exact_at(&mut bytes, self.place.start).map_err(Into::into);
        read.and_then(|()| self.run.packing.unpack(&bytes.into(), self.rows, types))
            .map_err(|cause| Error::damaged(format!("a temporary file is damaged: {cause}")))
    }
}

struct Partition {
    value: Value,
    pile: Pile,
    /// The piece that takes its next row.
    open: Option<usize>,
}

pub(crate) type Piles = BTreeMap<Value, Pile>;

impl Pile {
    pub(crate) fn absorb(&mut self, other: Self) {
        self.sum += other.sum;
        self.pieces.extend(other.pieces);
    }

    /// Some rows at a time, in the hot table's types.
    pub(crate) fn read(&self, layout: &Layout) -> impl Iterator<Item = Result<Vec<ArrayRef>>> {
        let types: Vec<_> = layout.fields.iter().map(|field| loaded_type(field.target_type)).collect();
        self.pieces.iter().map(move |piece| piece.read(&types))
    }
}

/// One thread's share of the rows. Its file has no name, so a kill leaves nothing behind.
pub(crate) struct Spool {
    layout: Arc<Layout>,
    folder: PathBuf,
    file: Arc<File>,
    written: u64,
    batches: Vec<Dealt>,
    buffered_bytes: usize,
    /// The partition and the rows of each piece that is not on disk yet.
    pieces: Vec<(usize, usize)>,
    packed: Vec<u8>,
    partitions: Vec<Partition>,
    by_number: HashMap<Option<i64>, usize>,
    by_text: HashMap<Value, usize>,
}

impl Spool {
    pub(crate) fn new(layout: Arc<Layout>, folder: &Path) -> Result<Self> {
        let file = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        Ok(Self {
            layout,
            folder: folder.into(),
            file: Arc::new(file.map_err(io_fault(folder))?),
            written: 0,
            batches: Vec::new(),
            buffered_bytes: 0,
            pieces: Vec::new(),
            packed: Vec::new(),
            partitions: Vec::new(),
            by_number: HashMap::new(),
            by_text: HashMap::new(),
        })
    }

    /// The batch has the table's columns, and then the partition's.
    pub(crate) fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = Layout::fitted(&self.layout.fields, batch.columns())?;
        let keys = cast(batch.column(columns.len()), &loaded_type(self.layout.key.target_type))?;
        let rows = self.partitions_of(&keys)?.into_iter().zip(Layout::hashes(&columns)?);
        let pieces: Vec<_> = rows.map(|(partition, hash)| self.deal(partition, hash)).collect();
        self.buffered_bytes +=
            size_of_val(pieces.as_slice()) + columns.iter().map(Array::get_array_memory_size).sum::<usize>();
        self.batches.push(Dealt { columns: columns.iter().map(Array::to_data).collect(), pieces });
        let room = (self.partitions.len() * PIECE_BYTES).clamp(LEAST_BUFFER_BYTES, MOST_BUFFER_BYTES);
        if self.buffered_bytes >= room { self.flush() } else { Ok(()) }
    }

    /// Counts a row, and gives its piece.
    fn deal(&mut self, partition: usize, hash: u64) -> u32 {
        let Partition { pile, open, .. } = &mut self.partitions[partition];
        pile.sum += Checksum { rows: 1, sum: hash.into() };
        let piece = open.filter(|&piece| self.pieces[piece].1 < PIECE_ROWS).unwrap_or_else(|| {
            self.pieces.push((partition, 0));
            *open.insert(self.pieces.len() - 1)
        });
        self.pieces[piece].1 += 1;
        piece as u32
    }

    /// Only the first row of a partition has its value turned into text, where the value is a number underneath.
    fn partitions_of(&mut self, keys: &ArrayRef) -> Result<Vec<usize>> {
        if !(keys.data_type().is_integer() || keys.data_type().is_temporal()) {
            return (0..keys.len()).map(|row| self.partition_of(keys, row)).collect();
        }
        let (numbers, mut recent) = (cast(keys, &DataType::Int64)?, [None; RECENT]);
        let mut partitions = Vec::with_capacity(keys.len());
        for (row, number) in numbers.as_primitive::<Int64Type>().iter().enumerate() {
            let last = &mut recent[number.unwrap_or(0) as usize % RECENT];
            let known = last.filter(|(of, _)| *of == number).map(|(_, partition)| partition);
            let partition = match known.or_else(|| self.by_number.get(&number).copied()) {
                Some(partition) => partition,
                None => self.partition_of(keys, row).inspect(|&new| _ = self.by_number.insert(number, new))?,
            };
            *last = Some((number, partition));
            partitions.push(partition);
        }
        Ok(partitions)
    }

    fn partition_of(&mut self, keys: &dyn Array, row: usize) -> Result<usize> {
        let value = self.layout.key.value(keys, row)?;
        if let Some(&known) = self.by_text.get(&value) {
            return Ok(known);
        }
        check_partitions(self.partitions.len() + 1)?;
        self.by_text.insert(value.clone(), self.partitions.len());
        self.partitions.push(Partition { value, pile: Pile::default(), open: None });
        Ok(self.partitions.len() - 1)
    }

    fn flush(&mut self) -> Result<()> {
        let rows: Vec<_> = self.pieces.iter().map(|&(_, rows)| rows).collect();
        let (packing, places) = Packing::pack(&self.batches, &rows, &mut self.packed).map_err(Error::internal)?;
        let length = places.last().map_or(0, |last| last.end);
        (&*self.file).write_all(&self.packed[..length]).map_err(io_fault(&self.folder))?;
        let run = Arc::new(Run { file: self.file.clone(), packing });
        for ((partition, rows), place) in self.pieces.drain(..).zip(places) {
            let place = self.written + place.start as u64..self.written + place.end as u64;
            self.partitions[partition].pile.pieces.push(Piece { run: run.clone(), place, rows });
            self.partitions[partition].open = None;
        }
        self.batches.clear();
        (self.written, self.buffered_bytes) = (self.written + length as u64, 0);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Piles> {
        self.flush()?;
        Ok(self.partitions.into_iter().map(|it| (it.value, it.pile)).collect())
    }
}

pub(crate) fn check_partitions(count: usize) -> Result<()> {
    if count > BATCHES_OF_A_RUN as usize {
        return Err(Error::usage(format!("the rows fall into more than {BATCHES_OF_A_RUN} partitions"))
            .with_hint("Partition by something coarser, such as the day"));
    }
    Ok(())
}
