//! Decides whether a table resumes its generation or begins a new one.

use std::collections::BTreeMap;

use redferry_core::{Generation, Mapping, Publication, Receipt, Result, ShardSize};

use super::Run;
use crate::ops::site::staged_total;
use crate::source::Stability;
use crate::stage::StagedTable;
use crate::state::Renewal;

/// A generation, and what is staged for it already.
pub(super) struct Standing {
    pub(super) generation: Generation,
    pub(super) receipts: BTreeMap<usize, Receipt>,
}

impl Standing {
    pub(super) fn is_whole(&self) -> bool {
        self.receipts.len() == self.generation.shards.len()
    }

    /// Whether the target's record is of exactly these receipts. Another stage may have a generation of this name.
    pub(super) fn is(&self, published: &Publication) -> bool {
        self.is_whole()
            && published.generation == self.generation.id
            && published.checksum == staged_total(self.receipts.values())
    }
}

/// The stage's newest generation, if it was made from the same source with the same settings. Where another
/// migration shares the stage, the one that this state last worked on may be.
pub(super) async fn resumable(
    run: &Run,
    stage: &StagedTable,
    mapping: &Mapping,
    fingerprint: &str,
    last: Option<&str>,
) -> Result<Option<Standing>> {
    let is_same = |generation: &Generation| {
        generation.fingerprint == fingerprint
            && generation.compression == run.memo.compression
            && (generation.mapping == *mapping || generation.mapping == mapping.with_source_nullability())
    };
    let generation = match (stage.current().await?.filter(is_same), last) {
        (None, Some(last)) => stage.generation(last).await?.filter(is_same),
        (current, _) => current,
    };
    let Some(generation) = generation else { return Ok(None) };
    let mut receipts = stage.receipts(&generation).await?;
    let fits = receipts.values().all(|receipt| fits_policy(run, receipt));
    stage.retain_whole(&mut receipts).await?;
    let standing = Standing { generation, receipts };
    // The `null` policy frees columns, which a table that is whole without it does not need.
    Ok((fits && (standing.generation.mapping == *mapping || standing.is_whole())).then_some(standing))
}

/// A shard in which every value fitted is the same under any policy.
pub(super) fn fits_policy(run: &Run, receipt: &Receipt) -> bool {
    receipt.policy == run.memo.policy || !receipt.changes.any_by_policy()
}

/// Whether the standing generation can be worked on, and not merely reported as done.
/// A published one is never exported into again from a source that may have moved on.
pub(super) fn can_continue(
    run: &Run,
    standing: &Standing,
    renewal: Option<Renewal>,
    published: Option<&Publication>,
) -> bool {
    let is_published = published.is_some_and(|published| published.generation == standing.generation.id);

    renewal.is_none() && (!is_published || standing.is_whole() || run.reader.source.stability() == Stability::Fixed)
}

/// Fixes the bounds of a new generation, and stores it. With a `base`, it keeps that one's bounds.
pub(super) async fn begin(
    run: &Run,
    stage: &StagedTable,
    mapping: Mapping,
    fingerprint: String,
    base: Option<Generation>,
    published: Option<&Publication>,
) -> Result<Standing> {
    let (name, columns) = (&mapping.source, mapping.source_columns());
    let (encoding, shards) = match &base {
        Some(base) => (base.encoding, base.shards.clone()),
        None => {
            let size = ShardSize::of_rows(run.scope.settings.shard_rows);
            (
                run.reader.read(name, name, || run.reader.source.hash_encoding(&columns)).await?,
                run.reader.read(name, name, || run.reader.source.plan_shards(name, size)).await?,
            )
        }
    };
    let generation = Generation {
        id: String::new(),
        fingerprint,
        mapping,
        compression: run.memo.compression,
        encoding,
        shards,
        base: base.map(|base| base.id),
    };
    let lowest = published.and_then(|published| Generation::number_of(&published.generation)).unwrap_or(0) + 1;
    Ok(Standing { generation: stage.begin(generation, lowest).await?, receipts: BTreeMap::new() })
}
