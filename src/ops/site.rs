//! The stage and the target, opened, with the steps on them that several verbs share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use redferry_archive::Archive;
use redferry_core::{
    Checksum, Error, FileSums, HashEncoding, Mapping, Publication, Receipt, Result, StagedFile, TableName,
};
use redferry_throttle::schedule::{TABLES_IN_REDSHIFT, side_by_side};
use tokio::sync::Semaphore;

use super::Scope;
use super::places::Places;
use crate::engine::{self, Cluster, checksum_files, files_at_once, whole_sum};
use crate::location::FileSet;
use crate::source::cores;
use crate::stage::Stage;
use crate::state::Remaps;
use crate::target::{Standing, Target};

pub(super) struct Site {
    pub(super) stage: Stage,
    pub(super) target: Target,
    pub(super) target_name: String,
    pub(super) archives: Vec<Archive>,
    pub(super) context: SessionContext,
    /// The published tables as they stood when the site was opened, by target name.
    pub(super) standings: BTreeMap<TableName, Standing>,
    pub(super) file_reads: Arc<Semaphore>,
    pub(super) remaps: Remaps,
    cluster: Option<Cluster>,
    /// One for each file that the cluster may sum at once.
    remote_reads: Semaphore,
    /// The tables of a wave that are loaded, and so whole in the stage.
    awaiting_wave: Mutex<BTreeSet<TableName>>,
    _lock: Option<std::fs::File>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Site {
    pub(super) async fn open(scope: &Scope, places: &Places, access: Access) -> Result<Arc<Self>> {
        places.check_reach()?;
        let (stage, target) = (places.open_stage().await?, places.open_target(scope).await?);
        let lock = if access == Access::Write && !scope.settings.dry_run { target.lock()? } else { None };
        let (archives, standings) = (target.archives(lock.is_some()).await?, target.standings().await?);
        Ok(Arc::new(Self {
            stage,
            target,
            target_name: places.target.to_string(),
            archives,
            context: engine::shard_context()?,
            standings: standings.into_iter().map(|standing| (standing.history.target.clone(), standing)).collect(),
            file_reads: Arc::new(Semaphore::new(files_at_once())),
            remaps: Remaps::read(&scope.settings.state)?,
            cluster: scope.cluster(places).await?,
            remote_reads: Semaphore::new(scope.settings.connections),
            awaiting_wave: Mutex::default(),
            _lock: lock,
        }))
    }

    pub(super) fn publications(&self, table: &TableName) -> &[Publication] {
        self.standings.get(table).map_or(&[], |standing| &standing.history.publications)
    }

    /// The name by which progress and reports know a table of the target.
    pub(super) fn source_of<'a>(&'a self, table: &'a TableName) -> &'a TableName {
        self.standings.get(table).map_or(table, |standing| &standing.history.source)
    }

    pub(super) fn note_awaiting_wave(&self, table: &TableName) {
        self.awaiting_wave.lock().unwrap_or_else(PoisonError::into_inner).insert(table.clone());
    }

    pub(super) fn is_awaiting_wave(&self, table: &TableName) -> bool {
        self.awaiting_wave.lock().unwrap_or_else(PoisonError::into_inner).contains(table)
    }

    /// Those of the tables that were last published in the wave, if one is named.
    pub(super) fn in_wave<T>(
        &self,
        wave: Option<&str>,
        mut tables: Vec<T>,
        target: impl Fn(&T) -> &TableName,
    ) -> Result<Vec<T>> {
        let Some(name) = wave else { return Ok(tables) };
        tables.retain(|table| self.publications(target(table)).last().is_some_and(|live| live.wave.as_deref() == wave));
        if tables.is_empty() {
            return Err(Error::usage(format!("no table is in a wave named {name}"))
                .with_hint("Give the name that `migrate --wave` was given"));
        }
        Ok(tables)
    }

    /// How many tables keep the target busy.
    pub(super) fn window(&self) -> usize {
        match self.target {
            Target::Local(_) => cores(),
            Target::Redshift(_) => TABLES_IN_REDSHIFT,
        }
    }

    /// The checksum of what readers see, less what remaps have made of it.
    pub(super) async fn sum_live(self: &Arc<Self>, mapping: &Arc<Mapping>) -> Result<Checksum> {
        match &self.target {
            Target::Local(warehouse) => {
                let table = warehouse.table(&mapping.target);
                let (record, files) = (table.remap_record()?, table.files().await?);
                Ok(record
                    .shifted(self.sum_files(&Arc::new(record.summed(mapping)), files, HashEncoding::Utf8).await?.utf8))
            }
            Target::Redshift(redshift) => whole_sum(redshift.checksum(mapping, None).await?),
        }
    }

    pub(super) async fn sum_staged(
        self: &Arc<Self>,
        mapping: &Arc<Mapping>,
        files: &[StagedFile],
        encoding: HashEncoding,
    ) -> Result<FileSums> {
        self.sum_files(mapping, self.stage.table(&mapping.target).files(files).await?, encoding).await
    }

    async fn sum_files(
        self: &Arc<Self>,
        mapping: &Arc<Mapping>,
        files: FileSet,
        encoding: HashEncoding,
    ) -> Result<FileSums> {
        let sum_file = |file| {
            let (this, mapping) = (self.clone(), mapping.clone());
            async move {
                if let Some(cluster) = &this.cluster {
                    let _place = this.remote_reads.acquire().await.map_err(Error::internal)?;
                    // What an executor cannot read is read here, so that only this process calls a file damaged.
                    if let Ok(sums) = Box::pin(cluster.sum_files(&mapping, &file, encoding)).await {
                        return Ok(sums);
                    }
                }
                let _place = this.file_reads.acquire().await.map_err(Error::internal)?;
                checksum_files(&this.context, &mapping, file, encoding).await
            }
        };
        let at_once = self.cluster.as_ref().map_or(cores(), |cluster| cluster.width);
        let sums: Vec<_> = side_by_side(files.split().map(sum_file).collect(), at_once).try_collect().await?;
        Ok(sums.into_iter().sum())
    }
}

pub(super) fn staged_total<'a>(receipts: impl IntoIterator<Item = &'a Receipt>) -> Checksum {
    receipts.into_iter().map(|receipt| receipt.stage.utf8).sum()
}
