//! The raw rows that a query reads, staged in the state's work folder with receipts of their own.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{TryFutureExt, TryStreamExt};
use redferry_core::{Compression, ErrorKind, Generation, Mapping, Policy, Receipt, Result, ShardSize, TargetType};
use redferry_throttle::schedule::side_by_side;
use serde::{Deserialize, Serialize};

use crate::engine::{self, Input, ShardPlan, Worker};
use crate::location::FileSet;
use crate::ops::matching::export_until_equal;
use crate::ops::reader::Reader;
use crate::source::Stability;
use crate::stage::{Stage, StagedTable};

#[derive(Serialize, Deserialize)]
pub(super) struct Raw {
    pub(super) generation: Generation,
    pub(super) receipts: Vec<Receipt>,
}

/// Nothing here goes to Redshift as it is, so no column has a width.
pub(super) fn mapping_of(input: &Input) -> Result<Mapping> {
    let mut mapping = Mapping::new(&input.table, input.table.name.clone(), Policy::Fail)?;
    for (column, name) in mapping.columns.iter_mut().zip(&input.names) {
        column.name.clone_from(name);
        if let TargetType::Varchar(width) | TargetType::Varbyte(width) = &mut column.target_type {
            *width = u32::MAX;
        }
    }
    Ok(mapping)
}

impl Raw {
    /// Keeps the shards of an earlier attempt that still hold.
    pub(super) async fn stage(
        reader: &Reader,
        stage: &Stage,
        input: &Input,
        size: ShardSize,
        policy: Policy,
    ) -> Result<(Self, FileSet)> {
        let (source, name, mapping) = (&reader.source, &input.table.name, mapping_of(input)?);
        let (folder, fingerprint) = (stage.table(name), source.prepare(name).await?);
        let generation = match folder.current().await? {
            Some(earlier) if earlier.fingerprint == fingerprint && earlier.mapping == mapping => earlier,
            _ => {
                let encoding = reader.read(name, name, || source.hash_encoding(&input.table.columns)).await?;
                let shards = reader.read(name, name, || source.plan_shards(name, size)).await?;
                let (id, compression) = (String::new(), Compression::Snappy);
                folder
                    .begin(Generation { id, fingerprint, mapping, compression, encoding, shards, base: None }, 1)
                    .await?
            }
        };
        let mut receipts = folder.receipts(&generation).await?;
        folder.retain_whole(&mut receipts).await?;
        let mut this = Self { generation, receipts: receipts.into_values().filter(|it| it.policy == policy).collect() };
        let changed = this.changed(reader).await?;
        let holding = this.receipts.drain(..).filter(|receipt| !changed.contains(&receipt.shard));
        let mut receipts: BTreeMap<_, _> = holding.map(|receipt| (receipt.shard, receipt)).collect();
        let missing = (0..this.generation.shards.len()).filter(|shard| !receipts.contains_key(shard));
        let mapping = Arc::new(this.generation.mapping.clone());
        let plan = |shard: usize| ShardPlan {
            source: name.to_string(),
            stage: folder.shown(""),
            generation: this.generation.id.clone(),
            shard,
            bounds: this.generation.shards[shard].bounds.clone(),
            mapping: mapping.clone(),
            encoding: this.generation.encoding,
            policy,
            compression: this.generation.compression,
        };
        let works = missing.map(|shard| export(reader.clone(), folder.clone(), plan(shard))).collect();
        let exported: Vec<_> = side_by_side(works, reader.connections()).try_collect().await?;
        receipts.extend(exported.into_iter().map(|receipt| (receipt.shard, receipt)));
        this.receipts = receipts.into_values().collect();
        let files: Vec<_> = this.receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        Ok((this, folder.files(&files).await?))
    }

    /// The shards whose rows at the source are no longer those of their receipts.
    pub(super) async fn changed(&self, reader: &Reader) -> Result<Vec<usize>> {
        if reader.source.stability() == Stability::Fixed {
            return Ok(Vec::new());
        }
        let generation = Arc::new(self.generation.clone());
        let sum_again = |receipt: &Receipt| {
            let (reader, generation, receipt) = (reader.clone(), generation.clone(), receipt.clone());
            async move {
                let now = reader.sum_again(&generation, &receipt).await?;
                Ok(Vec::from_iter((now != receipt.source.checksum).then_some(receipt.shard)))
            }
        };
        side_by_side(self.receipts.iter().map(sum_again).collect(), reader.connections()).try_concat().await
    }
}

async fn export(reader: Reader, stage: StagedTable, plan: ShardPlan) -> Result<Receipt> {
    let (source, throttle, name) = (reader.source.clone(), reader.throttle.clone(), &plan.mapping.source);
    let worker = Worker { context: engine::shard_context()?, source, stage, throttle, on_rows: Arc::new(|_| {}) };
    let exported = export_until_equal(|| reader.read(name, name, || plan.run(&worker).map_ok(|ran| ran.0))).await;
    exported.map(|(receipt, _)| receipt).map_err(|error| match error.kind() {
        ErrorKind::Unfit => error.within(name).with_hint("Mend it at the source, or add on_unfit = truncate"),
        ErrorKind::SourceChanged => error.within(name).with_hint("Migrate from a read-only copy"),
        ErrorKind::Mismatch => error.within(name),
        _ => error,
    })
}
