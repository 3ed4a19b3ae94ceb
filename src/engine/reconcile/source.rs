//! A table of the source as a side. Its reads pass the throttle.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use redferry_columns::{Conformer, Decoded, stage_schema};
use redferry_core::{BucketSums, Error, HashEncoding, Mapping, Policy, Profile, Result};
use redferry_throttle::{Permit, Throttle};

use super::rows::{Choice, Rows};
use super::side::{Home, Part, RowSink, Side};
use crate::source::{BatchSink, Slice, Source};

#[derive(Clone)]
pub(crate) struct SourceRows {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) throttle: Throttle,
    pub(crate) mapping: Arc<Mapping>,
    /// The policy that changed some rows on their way, if one did. Rows are compared as it leaves them.
    pub(crate) policy: Option<Policy>,
}

impl SourceRows {
    pub(crate) async fn side(self) -> Result<Side> {
        let (table, columns) = (&self.mapping.source, self.mapping.source_columns());
        let width = self.throttle.reading().limits.connections;
        let _permit = self.admit().await;
        let home = Home::Source(self.source.hash_encoding(&columns).await?);
        let part = |bounds| {
            let slice = Slice { table: table.clone(), columns: columns.clone(), bounds };
            Arc::new(SourcePart { rows: self.clone(), slice, is_hashed_here: AtomicBool::new(false) }) as Arc<dyn Part>
        };
        let parts = self.source.split(table, width).await?.into_iter().map(part).collect();
        Ok(Side { mapping: self.mapping.clone(), parts, width, home })
    }

    async fn admit(&self) -> Permit {
        self.throttle.admit(self.source.catalog().table(&self.mapping.source).map_or(0, |of| of.estimated_bytes)).await
    }

    fn as_loaded(&self, decoded: Decoded) -> Result<RecordBatch> {
        let Some(policy) = self.policy else { return Ok(decoded.batch) };
        let conformed = |decoded| Conformer::new(self.mapping.clone(), policy, HashEncoding::Utf8).conform(decoded);
        if let Ok(conformed) = conformed(decoded.clone()) {
            return Ok(conformed.batch);
        }
        // A row that no policy takes cannot have been loaded, so it is compared as it is.
        let one_row = |row| {
            let places = decoded.invalid_text.iter().filter(|place| place.0 == row);
            let (batch, invalid_text) = (decoded.batch.slice(row, 1), places.map(|place| (0, place.1)).collect());
            let one = Decoded { batch: batch.clone(), invalid_text, losses: Default::default() };
            conformed(one).map_or(batch, |conformed| conformed.batch)
        };
        let rows: Vec<_> = (0..decoded.batch.num_rows()).map(one_row).collect();
        concat_batches(&stage_schema(&self.mapping), &rows).map_err(Error::internal)
    }
}

struct SourcePart {
    rows: SourceRows,
    slice: Slice,
    /// The server hashes a row before a policy and redferry after it, so one choice of rows must not mix the two.
    is_hashed_here: AtomicBool,
}

#[async_trait]
impl Part for SourcePart {
    async fn read(&self, choice: &Choice, sink: &mut dyn RowSink) -> Result<()> {
        let (source, _permit) = (&self.rows.source, self.rows.admit().await);
        let mut sink = Decoding { rows: &self.rows, choice: None, sink };
        let asks_server = !choice.buckets.is_all() && !self.is_hashed_here.load(Ordering::Relaxed);
        if asks_server && source.read_buckets(&self.slice, choice.encoding, &choice.buckets, &mut sink).await? {
            return Ok(());
        }
        sink.choice = Some(choice);
        source.read(&self.slice, None, &mut sink).await
    }

    async fn sums(&self, within: &Choice, modulus: u64) -> Result<Option<BucketSums>> {
        if self.is_hashed_here.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let _permit = self.rows.admit().await;
        let sums = self.rows.source.bucket_sums(&self.slice, within.encoding, &within.buckets, modulus).await?;
        self.is_hashed_here.store(sums.is_none(), Ordering::Relaxed);
        Ok(sums)
    }

    async fn profiles(&self) -> Result<Option<Vec<Profile>>> {
        if self.rows.policy.is_some() {
            return Ok(None);
        }
        let _permit = self.rows.admit().await;
        self.rows.source.profiles(&self.slice).await
    }
}

struct Decoding<'a> {
    rows: &'a SourceRows,
    /// `None` where the server has chosen.
    choice: Option<&'a Choice>,
    sink: &'a mut dyn RowSink,
}

#[async_trait]
impl BatchSink for Decoding<'_> {
    async fn push(&mut self, decoded: Decoded) -> Result<()> {
        self.rows.throttle.pace(decoded.batch.get_array_memory_size() as u64).await;
        let rows = Rows::new(&self.rows.mapping, self.rows.as_loaded(decoded)?.columns(), false)?;
        let rows = match self.choice {
            Some(choice) => rows.chosen(choice)?,
            None => rows,
        };
        self.sink.push(rows).await
    }
}
