//! A generation's copy in the target, before readers see it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::prelude::SessionContext;
use redferry_core::{Checksum, Error, ErrorKind, HashEncoding, Mapping, Receipt, Result};
use tokio::sync::Semaphore;

use super::checksum_files;
use crate::stage::StagedTable;
use crate::target::{LocalTable, Redshift, Target, TargetSum, part_name};

pub(crate) struct Shadow {
    pub(super) context: SessionContext,
    pub(super) target: Target,
    pub(crate) mapping: Arc<Mapping>,
    generation: String,
    /// What Redshift's records call it.
    name: String,
    /// The shards that need no load, because the live table has them.
    shared: Holdings,
    stage: StagedTable,
    /// One for each file that this process may copy and sum at once.
    file_reads: Arc<Semaphore>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The shards in the shadow. In Redshift it is the ledger; in a folder, what was read back.
    loaded: BTreeMap<usize, Checksum>,
    /// The shards that are left out of a shadow in Redshift.
    spared: BTreeMap<usize, Checksum>,
    /// The shards whose load failed.
    refused: Vec<usize>,
}

/// Some shards, known by their files, which keep their names from generation to generation.
#[derive(Default)]
pub(crate) struct Holdings(HashMap<String, Checksum>);

impl Holdings {
    pub(crate) fn of<'a>(receipts: impl IntoIterator<Item = &'a Receipt>) -> Self {
        let entry = |receipt: &Receipt| Some((receipt.files.first()?.path.clone(), receipt.stage.utf8));
        Self(receipts.into_iter().filter_map(entry).collect())
    }

    pub(crate) fn has(&self, receipt: &Receipt) -> bool {
        receipt.files.first().is_some_and(|file| self.0.get(&file.path) == Some(&receipt.stage.utf8))
    }
}

impl Shadow {
    pub(crate) fn new(
        context: SessionContext,
        target: Target,
        stage: StagedTable,
        file_reads: Arc<Semaphore>,
        mapping: Arc<Mapping>,
        generation: String,
    ) -> Self {
        let (name, shared) = (generation.clone(), Holdings::default());
        Self { context, target, mapping, generation, name, shared, stage, file_reads, progress: Mutex::default() }
    }

    /// This shadow as a patch on another generation. A folder links that one's files, and Redshift leaves them out.
    pub(crate) fn beside(self, other: &str, shared: Holdings) -> Self {
        Self { name: part_name(&self.generation, other), shared, ..self }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the shadow if it is absent, and learns what it holds.
    pub(super) async fn open(&self) -> Result<()> {
        self.progress().refused.clear();
        self.progress().spared.clear();
        match &self.target {
            Target::Local(warehouse) => warehouse.table(&self.mapping.target).settle(),
            Target::Redshift(redshift) => {
                let ledger = redshift.open_shadow(&self.mapping, &self.name).await?;
                self.progress().loaded = ledger;
                Ok(())
            }
        }
    }

    /// Loads those of the shards that are not loaded yet.
    pub(super) async fn load(&self, receipts: &[Receipt]) -> Result<()> {
        let loaded = match &self.target {
            Target::Local(warehouse) => self.load_files(&warehouse.table(&self.mapping.target), receipts).await,
            Target::Redshift(redshift) => self.copy(redshift, receipts).await,
        };
        loaded.inspect_err(|_| self.progress().refused.extend(receipts.iter().map(|receipt| receipt.shard)))
    }

    async fn copy(&self, redshift: &Redshift, receipts: &[Receipt]) -> Result<()> {
        // A table that was live is whole, and its ledger does not know of its patches.
        if redshift.is_kept(&self.mapping.target, &self.name) {
            return Ok(());
        }
        let (spared, mut missing): (Vec<_>, Vec<_>) = receipts.iter().partition(|receipt| self.shared.has(receipt));
        self.progress().spared.extend(spared.iter().map(|receipt| (receipt.shard, receipt.stage.utf8)));
        missing.sort_by_key(|receipt| receipt.shard);
        let mut sent = usize::MAX;
        // A COPY of a killed run may commit some of these shards first. The ledger then refuses, and the rest is sent.
        loop {
            missing.retain(|receipt| !self.progress().loaded.contains_key(&receipt.shard));
            match missing.len() {
                0 => return Ok(()),
                count if count == sent => return Err(Error::internal("a COPY ended without its rows in the ledger")),
                count => sent = count,
            }
            let manifest = self.stage.write_copy_manifest(&self.generation, &missing).await?;
            let shards: Vec<_> = missing.iter().map(|receipt| (receipt.shard, receipt.stage.utf8)).collect();
            let ledger = redshift.load(&self.mapping, &self.name, &manifest, &shards).await?;
            self.progress().loaded = ledger;
        }
    }

    async fn load_files(&self, table: &LocalTable, receipts: &[Receipt]) -> Result<()> {
        let _place = self.file_reads.acquire().await.map_err(Error::internal)?;
        for receipt in receipts {
            if self.progress().loaded.get(&receipt.shard) == Some(&receipt.stage.utf8) {
                continue;
            }
            if self.shared.has(receipt) {
                receipt.files.iter().for_each(|file| table.share(&self.generation, file));
            }
            if self.check_files(table, receipt).await.is_err() {
                for file in &receipt.files {
                    let load = || async {
                        table.load(&self.generation, &self.mapping, file, self.stage.read(file).await?).await
                    };
                    self.stage.retrying(load).await?;
                }
                self.check_files(table, receipt).await?;
            }
            self.progress().loaded.insert(receipt.shard, receipt.stage.utf8);
        }
        Ok(())
    }

    async fn check_files(&self, table: &LocalTable, receipt: &Receipt) -> Result<()> {
        let files = table.loaded(&self.generation, &receipt.files).await?;
        let found = checksum_files(&self.context, &self.mapping, files, HashEncoding::Utf8).await?.utf8;
        check_equal(format_args!("the loaded copy of shard {}", receipt.shard), found, receipt.stage.utf8)
    }

    /// The shards whose load failed since the shadow was last opened.
    pub(crate) fn refused(&self) -> Vec<usize> {
        self.progress().refused.clone()
    }

    /// Fails unless the shadow's checksum, computed where it lives, is `expected`.
    pub(crate) async fn check(&self, expected: Checksum) -> Result<()> {
        let found = match &self.target {
            Target::Local(_) => self.progress().loaded.values().copied().sum(),
            Target::Redshift(redshift) => {
                let loaded = whole_sum(redshift.checksum(&self.mapping, Some(&self.name)).await?)?;
                loaded + self.progress().spared.values().copied().sum()
            }
        };
        check_equal("the loaded copy", found, expected)
    }

    pub(crate) async fn discard(&self) -> Result<()> {
        self.progress().loaded.clear();
        match &self.target {
            Target::Local(warehouse) => warehouse.table(&self.mapping.target).discard_shadow(&self.generation),
            Target::Redshift(redshift) => redshift.discard_shadow(&self.mapping.target, &self.name).await,
        }
    }

    /// Sorts the rows and gathers statistics, where the target has use for that.
    pub(crate) async fn maintain(&self) -> Result<()> {
        match &self.target {
            Target::Local(_) => Ok(()),
            Target::Redshift(redshift) => redshift.maintain(&self.mapping.target, &self.name).await,
        }
    }
}

/// A sum that leaves columns out proves too little to be called verified.
pub(crate) fn whole_sum(sum: TargetSum) -> Result<Checksum> {
    if sum.unverified.is_empty() {
        return Ok(sum.checksum);
    }
    let columns = sum.unverified.join(", ");
    Err(Error::unfit(format!("not verified: Redshift fails the checksum's self-test for the columns {columns}"))
        .with_hint("Report their types as a bug in redferry, and leave the table out with --exclude meanwhile"))
}

pub(crate) fn check_equal(what: impl std::fmt::Display, found: Checksum, expected: Checksum) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Mismatch, format!("{what} has {}", difference(found, expected)))
        .with_hint("Run the same command again"))
}

/// How `found` differs from `expected`, to follow "has".
pub(crate) fn difference(found: Checksum, expected: Checksum) -> String {
    if found.rows == expected.rows {
        format!("other values in its {} rows", found.rows)
    } else {
        format!("{} rows instead of {}", found.rows, expected.rows)
    }
}
