//! Reads rows and does with them what an export would, but for storing them. It notes the time, and what does not fit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use redferry_columns::{Conformer, Decoded, ParquetEncoder, UnfitValues, checksum_of};
use redferry_core::{Changes, Compression, Error, HashEncoding, Mapping, Policy, Result, TableCost};

use super::AssessedTable;
use crate::ops::reader::Reader;
use crate::source::{BatchSink, Slice};

#[derive(Clone, Copy)]
pub(super) struct Cap {
    pub(super) rows: Option<u64>,
    pub(super) bytes: Option<u64>,
}

#[derive(Default)]
pub(super) struct Sample {
    pub(super) rows: u64,
    pub(super) bytes: u64,
    staged_bytes: usize,
    pub(super) was_cut: bool,
    /// A part of `computing`, which is a part of `elapsed`. None holds a wait for the throttle.
    hashing: Duration,
    computing: Duration,
    elapsed: Duration,
    /// By the column's position.
    unfit: BTreeMap<usize, UnfitValues>,
    losses: Changes,
}

struct Probe<'a> {
    reader: &'a Reader,
    slice: &'a Slice,
    cap: Cap,
    compression: Compression,
    conformer: Conformer,
    encoder: Option<ParquetEncoder>,
    waited: Duration,
    has_stopped: bool,
    sample: Sample,
}

#[async_trait]
impl BatchSink for Probe<'_> {
    async fn push(&mut self, decoded: Decoded) -> Result<()> {
        let (sample, batch, started) = (&mut self.sample, &decoded.batch, Instant::now());
        if self.cap.bytes.is_some_and(|most| sample.bytes >= most)
            || self.cap.rows.is_some_and(|most| sample.rows >= most)
        {
            self.has_stopped = true;
            return Err(Error::interrupted());
        }
        checksum_of(batch, &self.slice.columns, HashEncoding::Utf8)?;
        sample.hashing += started.elapsed();
        self.conformer.inspect(&decoded, &mut sample.unfit);
        let encoder = self.encoder.get_or_insert_with(|| ParquetEncoder::new(batch.schema(), self.compression));
        sample.staged_bytes += encoder.write(batch)?.iter().map(Bytes::len).sum::<usize>();
        sample.computing += started.elapsed();
        sample.losses.merge(&decoded.losses);
        let bytes =
            batch.columns().iter().flat_map(|column| column.to_data().get_slice_memory_size()).sum::<usize>() as u64;
        (sample.rows, sample.bytes) = (sample.rows + batch.num_rows() as u64, sample.bytes + bytes);
        let started = Instant::now();
        self.reader.throttle.pace(bytes).await;
        self.waited += started.elapsed();
        Ok(())
    }
}

impl Sample {
    pub(super) async fn take(
        reader: &Reader,
        mapping: &Arc<Mapping>,
        slice: &Slice,
        cap: Cap,
        compression: Compression,
    ) -> Result<Self> {
        let conformer = Conformer::new(mapping.clone(), Policy::Fail, HashEncoding::Utf8);
        let (encoder, waited, has_stopped, sample) = Default::default();
        let mut probe = Probe { reader, slice, cap, compression, conformer, encoder, waited, has_stopped, sample };
        let started = Instant::now();
        let read = reader.source.read(slice, cap.rows.map(|rows| rows as usize), &mut probe).await;
        if !probe.has_stopped {
            read?;
        }
        let rest = probe.encoder.map(ParquetEncoder::finish).transpose()?;
        probe.sample.staged_bytes += rest.iter().flatten().map(Bytes::len).sum::<usize>();
        let was_cut = probe.has_stopped || cap.rows.is_some_and(|most| probe.sample.rows >= most);
        Ok(Self { was_cut, elapsed: started.elapsed().saturating_sub(probe.waited), ..probe.sample })
    }

    pub(super) fn add(&mut self, other: Self) {
        (self.rows, self.bytes) = (self.rows + other.rows, self.bytes + other.bytes);
        self.staged_bytes += other.staged_bytes;
        self.was_cut |= other.was_cut;
        self.hashing += other.hashing;
        self.computing += other.computing;
        self.elapsed += other.elapsed;
        self.losses.merge(&other.losses);
        for (column, found) in other.unfit {
            self.unfit.entry(column).and_modify(|known| known.values += found.values).or_insert(found);
        }
    }

    /// Fills in the findings, and scales the cost up from the `share` of the table that was read. The cost's checksum is
    /// the client's.
    pub(super) fn conclude(self, table: &mut AssessedTable, saw_every_part: bool, share: f64) -> TableCost {
        table.is_scanned_whole = saw_every_part && !self.was_cut;
        let scale = if table.is_scanned_whole || share <= 0.0 { 1.0 } else { 1.0 / share };
        if table.is_scanned_whole || table.rows < self.rows {
            table.rows = (self.rows as f64 * scale).round() as u64;
        }
        (table.scanned_rows, table.changes) = (self.rows, self.losses.counts().to_vec());
        table.unfit = self.unfit.into_values().collect();
        TableCost {
            export: self.elapsed.as_secs_f64() * scale,
            checksum: Some(self.hashing.as_secs_f64() * scale),
            checksum_passes: 1,
            computing: self.computing.as_secs_f64() * scale,
            decoded_bytes: self.bytes as f64 * scale,
            staged_bytes: self.staged_bytes as f64 * scale,
            largest_share: 1.0,
        }
    }
}
