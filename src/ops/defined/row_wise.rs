//! A filtered or masked table. It has the shards of the table that it reads, and each is transformed as it arrives.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use redferry_columns::{Decoded, checksum_of};
use redferry_core::{
    Bounds, Checksum, Column, Error, HashEncoding, Method, Result, SourceSum, Table, TableName, short_hash,
};
use serde::{Deserialize, Serialize};

use super::Intent;
use super::work::Folder;
use crate::engine::{RowWise, Transform};
use crate::ops::Scope;
use crate::ops::reader::Reader;
use crate::source::{BatchSink, Check, Slice, Source, Stability};
use crate::stored;

pub(super) struct RowWiseTable {
    source: Arc<dyn Source>,
    input: Table,
    query: RowWise,
    work: Folder,
    may_store: bool,
}

/// What a shard's rows gave. While the server's sum of them is the same, so is the result, and no row need be read.
#[derive(Serialize, Deserialize)]
struct Known {
    key: String,
    input: Checksum,
    has_invalid_text: bool,
    output: Checksum,
}

impl RowWiseTable {
    pub(super) fn new(scope: &Scope, plain: &Reader, transform: Transform, work: Folder) -> Result<Self> {
        let (input, query) = (transform.inputs.into_iter().next().zip(transform.row_wise))
            .ok_or_else(|| Error::internal("a query that works row by row reads no table"))?;
        let may_store = scope.intent != Intent::Check;
        Ok(Self { source: plain.source.clone(), input: input.table, query, work, may_store })
    }

    pub(super) fn base(&self) -> &TableName {
        &self.input.name
    }

    pub(super) fn input(&self, bounds: &Bounds) -> Slice {
        Slice { table: self.input.name.clone(), columns: self.input.columns.clone(), bounds: bounds.clone() }
    }

    pub(super) async fn fingerprint(&self) -> Result<String> {
        if self.may_store {
            self.work.create()?;
        }
        Ok(format!("{} through query {}", self.source.prepare(self.base()).await?, self.work.query_id))
    }

    pub(super) async fn read(&self, slice: &Slice, sink: &mut dyn BatchSink) -> Result<()> {
        let mut rows = Transforming::new(self, &slice.columns, None, Some(sink));
        self.source.read(&self.input(&slice.bounds), None, &mut rows).await
    }

    pub(super) async fn checksum(
        &self,
        slice: &Slice,
        encoding: HashEncoding,
        sink: Option<&mut dyn BatchSink>,
    ) -> Result<SourceSum> {
        let input = self.input(&slice.bounds);
        let mut check = Check { encoding: self.source.hash_encoding(&input.columns).await?, has_invalid_text: false };
        let (key, path) = self.place_of_known(slice, &input, [check.encoding, encoding])?;
        let known = stored::read_file::<Known>(&path).ok().flatten().filter(|known| known.key == key);
        // A file has no server to sum it, so it is read in any case.
        if let Some(known) = known.filter(|_| sink.is_none() && self.source.stability() != Stability::Fixed) {
            check.has_invalid_text = known.has_invalid_text;
            let now = self.source.checksum(&input, check, None).await?;
            if now.checksum == known.input {
                return Ok(SourceSum { checksum: known.output, method: Method::Query, ..now });
            }
        }
        let mut rows = Transforming::new(self, &slice.columns, Some([check.encoding, encoding]), sink);
        let server = self.source.checksum(&input, check, Some(&mut rows)).await?;
        let Transforming { sums: [received, output], has_invalid_text, .. } = rows;
        if received == server.checksum && self.may_store {
            stored::write_file(&path, &Known { key, input: received, has_invalid_text, output })?;
        }
        // Where the rows that arrived are not those that the server summed, the result must equal nothing either.
        let rows = output.rows + server.checksum.rows.abs_diff(received.rows);
        let checksum = Checksum { rows, sum: output.sum + server.checksum.sum - received.sum };
        Ok(SourceSum { checksum, method: Method::Query, ..server })
    }

    fn place_of_known(&self, slice: &Slice, input: &Slice, encodings: [HashEncoding; 2]) -> Result<(String, PathBuf)> {
        let key = serde_json::to_string(&(&slice.bounds, &slice.columns, &input.columns, encodings));
        let key = key.map_err(Error::internal)?;
        let path = self.work.path.join(short_hash(&key) + ".json");
        Ok((key, path))
    }
}

struct Transforming<'a, 'b> {
    table: &'a RowWiseTable,
    columns: &'a [Column],
    /// Of the input and of the output, like `sums`.
    encodings: Option<[HashEncoding; 2]>,
    sums: [Checksum; 2],
    has_invalid_text: bool,
    sink: Option<&'a mut (dyn BatchSink + 'b)>,
}

impl<'a, 'b> Transforming<'a, 'b> {
    fn new(
        table: &'a RowWiseTable,
        columns: &'a [Column],
        encodings: Option<[HashEncoding; 2]>,
        sink: Option<&'a mut (dyn BatchSink + 'b)>,
    ) -> Self {
        Self { table, columns, encodings, sums: Default::default(), has_invalid_text: false, sink }
    }
}

#[async_trait]
impl BatchSink for Transforming<'_, '_> {
    async fn push(&mut self, decoded: Decoded) -> Result<()> {
        self.has_invalid_text |= !decoded.invalid_text.is_empty();
        let input = decoded.batch.clone();
        let output = self.table.query.apply(decoded)?;
        let schema = output.batch.schema();
        let positions = self.columns.iter().map(|column| schema.index_of(&column.name).map_err(Error::internal));
        let positions = positions.collect::<Result<Vec<_>>>()?;
        let losses = output.losses.clone();
        let output = Decoded { losses, ..output.project(&positions)? };
        if let Some([of_input, of_output]) = self.encodings {
            self.sums[0] += checksum_of(&input, &self.table.input.columns, of_input)?;
            self.sums[1] += checksum_of(&output.batch, self.columns, of_output)?;
        }
        match &mut self.sink {
            Some(sink) => sink.push(output).await,
            None => Ok(()),
        }
    }
}
