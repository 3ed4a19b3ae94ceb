//! A table of the source and its table in the target, with the stage between them if redferry made the copy.

use std::sync::Arc;

use futures::TryStreamExt;
use redferry_columns::stage_schema;
use redferry_core::{
    Adjustment, Checksum, Computed, Error, ErrorKind, FileSums, Generation, HashEncoding, MappedColumn, Mapping,
    Policy, Receipt, Result, SourceSum, Table,
};
use redferry_throttle::schedule::side_by_side;

use super::columns::{self, Described, Held};
use super::{Names, Reconciler, applied_policy};
use crate::engine::reconcile::{Side, SourceRows, file_columns};
use crate::location::FileSet;
use crate::ops::archive::has_shifted;
use crate::source::{Check, Slice};
use crate::target::Target;

pub(super) struct Pair {
    /// All the source's columns, as redferry would load them.
    pub(super) whole: Mapping,
    pub(super) held: Held,
    pub(super) described: Vec<Described>,
    /// For each of `whole`'s columns, its position in the target.
    pub(super) found: Vec<Option<usize>>,
    /// The columns that are compared, and their key.
    pub(super) mapping: Arc<Mapping>,
    /// The position in the target of each of those.
    positions: Vec<usize>,
    /// Of a table in a folder.
    files: Option<FileSet>,
    is_foreign: bool,
    record: Option<(Generation, Vec<Receipt>)>,
    /// What limits the comparison, a sentence each.
    pub(super) notes: Vec<String>,
}

/// The stage of a published table.
pub(super) struct Staged {
    pub(super) side: Side,
    pub(super) is_on_s3: bool,
    /// The receipts' sums of the source and of the stage, if they cover exactly the columns that are compared.
    pub(super) recorded: Option<(Checksum, FileSums)>,
    pub(super) check: Check,
    pub(super) adjustment: Adjustment,
}

impl Pair {
    /// `None` if the target has no such table.
    pub(super) async fn open(reconciler: &Reconciler, names: &Names) -> Result<Option<Self>> {
        let table = reconciler.reader.source.catalog().table(&names.source);
        let table = table.ok_or_else(|| Error::source(format!("the source has no table {}", names.source)))?;
        let mut histories = reconciler.standings.iter().map(|standing| &standing.history);
        let history = histories.find(|history| history.target == names.target && history.source == names.source);
        let (mut record, mut notes) = (None, Vec::new());
        if let Some((live, stage)) = history.and_then(|history| history.live()).zip(reconciler.stage.as_ref()) {
            record = unless_lost(stage.table(&names.target).whole_generation(&live.generation).await, &mut notes)?;
        }
        let whole = as_loaded(table, names, record.as_ref().map(|(generation, _)| &generation.mapping))?;
        let (held, files) = match &reconciler.target {
            Target::Redshift(redshift) => (Held::InRedshift(redshift.held_columns(&names.target).await?), None),
            Target::Local(warehouse) => {
                let files = warehouse.files_of(&names.target).await?;
                let schema = file_columns(&files).await?.or_else(|| history.map(|_| stage_schema(&whole)));
                (schema.map_or(Held::InFiles(Vec::new()), |schema| Held::in_files(&schema)), Some(files))
            }
        };
        let described = held.described();
        if described.is_empty() {
            return Ok(None);
        }
        let found = columns::matched(&whole, &described, &reconciler.request.renames)?;
        let is_compared = |at: &usize| found[*at].is_some_and(|position| described[position].is_comparable);
        let compared: Vec<_> = (0..found.len()).filter(is_compared).collect();
        let positions: Vec<_> = compared.iter().filter_map(|&at| found[at]).collect();
        let mut mapping =
            Mapping { columns: compared.iter().map(|&at| whole.columns[at].clone()).collect(), ..whole.clone() };
        let key: Option<Vec<_>> = match (&reconciler.request.key, &reconciler.target) {
            (Some(key), _) => {
                Some(key.iter().map(|name| columns::position(&mapping.columns, name)).collect::<Result<_>>()?)
            }
            (None, Target::Redshift(redshift)) if whole.key.is_empty() && history.is_none() => {
                let declared = redshift.declared_key(&names.target).await?;
                declared.iter().map(|name| positions.iter().position(|&at| described[at].name == *name)).collect()
            }
            (None, _) => whole.key.iter().map(|column| compared.iter().position(|at| at == column)).collect(),
        };
        mapping.key = key.unwrap_or_default();
        let (mapping, is_foreign) = (Arc::new(mapping), history.is_none());
        Ok(Some(Self { whole, held, described, found, mapping, positions, files, is_foreign, record, notes }))
    }

    /// Whether some column of the source is not compared.
    pub(super) fn is_partial(&self) -> bool {
        self.mapping.columns.len() < self.whole.columns.len()
    }

    /// Fails if the source's rows cannot be compared.
    pub(super) async fn prepare(&self, reconciler: &Reconciler) -> Result<()> {
        let (reader, table) = (&reconciler.reader, &self.whole.source);
        if self.mapping.columns.is_empty() {
            return Err(Error::unfit(format!("{} has none of its columns", self.whole.target))
                .with_hint("Pair them with columns => 'source_name = target_name, …'"));
        }
        reader.read(table, table, || reader.source.check_all_rows_visible(table)).await?;
        reader.source.prepare(table).await.map(drop)
    }

    pub(super) fn policy(&self) -> Option<Policy> {
        applied_policy(&self.record.as_ref()?.1)
    }

    pub(super) async fn source(&self, reconciler: &Reconciler, policy: Option<Policy>) -> Result<Side> {
        let (source, throttle) = (reconciler.reader.source.clone(), reconciler.reader.throttle.clone());
        SourceRows { source, throttle, mapping: self.mapping.clone(), policy }.side().await
    }

    /// The checksum of each part of the source, before any policy.
    pub(super) async fn sum_source(&self, reconciler: &Reconciler, check: Check) -> Result<Vec<SourceSum>> {
        let (reader, table) = (&reconciler.reader, &self.mapping.source);
        let mut works = Vec::new();
        for bounds in reader.read(table, table, || reader.source.split(table, reader.connections())).await? {
            let slice = Slice { table: table.clone(), columns: self.mapping.source_columns(), bounds };
            let reader = reader.clone();
            works.push(async move {
                reader.read(&slice.table, &slice.table, || reader.source.checksum(&slice, check, None)).await
            });
        }
        side_by_side(works, reader.connections()).try_collect().await
    }

    /// The encoding in which the source can be held straight against the target.
    pub(super) async fn direct_encoding(&self, reconciler: &Reconciler) -> Result<HashEncoding> {
        match reconciler.target {
            Target::Local(_) => reconciler.reader.source.hash_encoding(&self.mapping.source_columns()).await,
            Target::Redshift(_) => Ok(HashEncoding::Utf8),
        }
    }

    pub(super) async fn target(&self, reconciler: &Reconciler, notes: &mut Vec<String>) -> Result<Side> {
        match (&reconciler.target, &self.held, &self.files) {
            (Target::Redshift(redshift), Held::InRedshift(held), _) => {
                let pairs: Vec<_> = self.positions.iter().map(|&at| &held[at]).zip(&self.mapping.columns).collect();
                let table = redshift.compared(&self.mapping.target, &pairs, self.is_foreign).await?;
                if !table.can_hash() {
                    notes.push("Redshift cannot hash some column as the source's type, so it sends all rows".into());
                }
                Ok(Side::of_redshift(&self.mapping, table, self.is_foreign))
            }
            (_, _, Some(files)) => {
                let names = self.positions.iter().map(|&at| self.described[at].name.clone()).collect();
                Ok(Side::of_files(&self.mapping, files.clone(), names, self.is_foreign))
            }
            _ => Err(Error::internal("a table is neither in Redshift nor in files")),
        }
    }

    pub(super) async fn stage(&self, reconciler: &Reconciler, notes: &mut Vec<String>) -> Result<Option<Staged>> {
        let Some(((generation, receipts), stage)) = self.record.as_ref().zip(reconciler.stage.as_ref()) else {
            return Ok(None);
        };
        if has_shifted(&reconciler.archives, generation) {
            notes.push("the stage is left out, because an archive has moved rows since the round".into());
            return Ok(None);
        }
        let staged = &generation.mapping.columns;
        let name = |column: &MappedColumn| {
            Some(staged.iter().find(|then| then.source.name == column.source.name)?.name.clone())
        };
        let Some(names) = self.mapping.columns.iter().map(name).collect() else {
            notes.push("the stage is left out, because it lacks a column".into());
            return Ok(None);
        };
        let files: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        let Some(files) = unless_lost(stage.table(&self.mapping.target).files(&files).await, notes)? else {
            return Ok(None);
        };
        let is_covered = staged.len() == self.mapping.columns.len()
            && staged.iter().zip(&self.mapping.columns).all(|(then, now)| is_unchanged(then, now));
        let sums = (receipts.iter().map(|of| of.source.checksum).sum(), receipts.iter().map(|of| of.stage).sum());
        let mut adjustment = Adjustment::default();
        receipts.iter().for_each(|receipt| adjustment += receipt.adjustment);
        let has_invalid_text = receipts.iter().any(|receipt| receipt.has_invalid_text);
        Ok(Some(Staged {
            is_on_s3: files.store.bucket.is_some(),
            side: Side::of_files(&self.mapping, files, names, false),
            recorded: is_covered.then_some(sums),
            check: Check { encoding: generation.encoding, has_invalid_text },
            adjustment,
        }))
    }
}

/// Source and target can still be compared when the stage has lost files.
fn unless_lost<T>(read: Result<T>, notes: &mut Vec<String>) -> Result<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::Damaged => {
            notes.push(format!("the stage is left out: {}", error.message()));
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn is_unchanged(then: &MappedColumn, now: &MappedColumn) -> bool {
    then.source.name == now.source.name && then.source.sql_type == now.source.sql_type
}

/// The table's columns now, each as it was loaded if it was.
fn as_loaded(table: &Table, names: &Names, recorded: Option<&Mapping>) -> Result<Mapping> {
    let mut mapping = Mapping::new(table, names.target.clone(), Policy::Fail)?;
    let Some(recorded) = recorded else { return Ok(mapping) };
    let key: Vec<_> = mapping.key.iter().map(|&at| mapping.columns[at].source.name.clone()).collect();
    mapping.columns.retain_mut(|now| match recorded.columns.iter().find(|then| then.source.name == now.source.name) {
        Some(then) => {
            now.name.clone_from(&then.name);
            if is_unchanged(then, now) {
                let (mut source, nullable) = (now.source.clone(), now.nullable || then.nullable);
                source.computed = then.source.computed;
                *now = MappedColumn { source, nullable, ..then.clone() };
            }
            true
        }
        // A file has no computed columns, so a server may have more than the file that was migrated.
        None => now.source.computed == Computed::No,
    });
    let position = |name: &String| mapping.columns.iter().position(|column| column.source.name == *name);
    mapping.key = key.iter().map(position).collect::<Option<_>>().unwrap_or_default();
    Ok(mapping)
}
