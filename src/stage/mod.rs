//! The stage: Parquet shards with their receipts and COPY manifests, in a folder or on S3.
//!
//! ```text
//! <schema>/<table>/current.json                 names the newest generation
//! <schema>/<table>/kept-*.json                  the generations that one target keeps
//! <schema>/<table>/<generation>/generation.json
//!                               bookmark.json
//!                               00000-0.parquet
//!                               00000.receipt.json
//!                               quarantine/00000-0.parquet
//!                               manifest.json, and a *.manifest.json for each COPY
//! ```

mod clean;
mod manifest;
mod object;
mod unload;
mod upload;

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt, PutPayload};
use redferry_core::{Bookmark, Error, ErrorKind, Generation, Receipt, Result, StagedFile, TableName, short_hash};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub(crate) use unload::UnloadFolder;
pub(crate) use upload::{ParquetUpload, ShardFiles};

use crate::location::{Aws, FileSet, Location, Store};
use crate::stored;

const PARALLEL_REQUESTS: usize = 16;
const CURRENT: &str = "current.json";
const GENERATION: &str = "generation.json";
const BOOKMARK: &str = "bookmark.json";
const RECEIPT_ENDING: &str = ".receipt.json";

#[derive(Debug, Clone)]
pub(crate) struct Stage {
    store: Store,
}

#[derive(Serialize, Deserialize)]
struct Current {
    generation: String,
}

impl Stage {
    pub(crate) async fn open(location: &Location, aws: &Aws) -> Result<Self> {
        location.open(aws).await.map(Self::in_store)
    }

    pub(crate) fn in_store(store: Store) -> Self {
        Self { store }
    }

    /// The folder of a table, by its target name.
    pub(crate) fn table(&self, target: &TableName) -> StagedTable {
        let folder = self.store.root.clone().join(key_segment(&target.schema)).join(key_segment(&target.name));
        StagedTable { store: self.store.clone(), folder }
    }

    /// The newest generation of every table.
    pub(crate) async fn generations(&self) -> Result<Vec<Generation>> {
        let mut tables = Vec::new();
        for schema in self.store.subfolders(&self.store.root).await? {
            tables.extend(
                self.store
                    .subfolders(&schema)
                    .await?
                    .into_iter()
                    .map(|folder| StagedTable { store: self.store.clone(), folder }),
            );
        }
        let read = stream::iter(tables).map(|table| async move { table.current().await }).buffered(PARALLEL_REQUESTS);
        Ok(read.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }
}

/// A name in characters that mean the same in a path, an S3 key and a manifest's URL.
fn key_segment(name: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    if name.chars().all(is_plain) {
        return name.into();
    }
    format!("{}.{}", name.replace(|character| !is_plain(character), "_"), short_hash(name))
}

#[derive(Debug, Clone)]
pub(crate) struct StagedTable {
    store: Store,
    folder: Path,
}

impl StagedTable {
    fn path(&self, relative: &str) -> Path {
        relative.split('/').fold(self.folder.clone(), Path::join)
    }

    /// How a message names a file or folder of this table.
    pub(crate) fn shown(&self, relative: &str) -> String {
        self.store.shown(&self.path(relative))
    }

    pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(&self, work: impl Fn() -> F) -> Result<T> {
        self.store.retrying(work).await
    }

    async fn put(&self, relative: &str, bytes: Vec<u8>) -> Result<()> {
        let path = self.path(relative);
        let payload = PutPayload::from(bytes);
        self.store.attempt(&path, || self.store.objects.put(&path, payload.clone())).await.map(drop)
    }

    /// `None` if the file is missing or damaged. Whatever it vouched for is then done again.
    async fn get<T: DeserializeOwned>(&self, relative: &str) -> Result<Option<T>> {
        let path = self.path(relative);
        let bytes = self.store.attempt(&path, || async { self.store.objects.get(&path).await?.bytes().await }).await;
        match bytes.and_then(|bytes| stored::decode(&bytes, self.store.shown(&path))) {
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(None),
            other => other.map(Some),
        }
    }

    async fn list(&self, relative: &str) -> Result<Vec<ObjectMeta>> {
        self.store.list(&self.path(relative)).await
    }

    pub(crate) async fn current(&self) -> Result<Option<Generation>> {
        match self.get(CURRENT).await? {
            Some(Current { generation }) => self.generation(&generation).await,
            None => Ok(None),
        }
    }

    pub(crate) async fn generation(&self, id: &str) -> Result<Option<Generation>> {
        self.get(&format!("{id}/{GENERATION}")).await
    }

    pub(crate) async fn has_generation(&self, id: &str) -> Result<bool> {
        match self.store.head(&self.path(&format!("{id}/{GENERATION}"))).await {
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// Names a generation with a number from `lowest` on that no folder here has, and makes it the current one.
    pub(crate) async fn begin(&self, mut generation: Generation, mut lowest: u32) -> Result<Generation> {
        let folders = self.store.subfolders(&self.folder).await?;
        let numbered =
            folders.iter().filter_map(Path::filename).filter_map(|id| Some((Generation::number_of(id)?, id)));
        if let Some((number, id)) = numbered.max() {
            // A crash may have left the folder before it held any shard; its number is then taken again.
            let is_used = self.list(id).await?.iter().any(|file| file.location.filename() != Some(GENERATION));
            lowest = lowest.max(number + u32::from(is_used));
        }
        generation.id = Generation::make_id(lowest, &String::from_utf8_lossy(&stored::encode(&generation)?));
        self.put(&format!("{}/{GENERATION}", generation.id), stored::encode(&generation)?).await?;
        self.put(CURRENT, stored::encode(&Current { generation: generation.id.clone() })?).await?;
        Ok(generation)
    }

    /// The receipts of a generation, by shard.
    pub(crate) async fn receipts(&self, generation: &Generation) -> Result<BTreeMap<usize, Receipt>> {
        let files = self.list(&generation.id).await?;
        let names =
            files.iter().filter_map(|file| file.location.filename()).filter(|name| name.ends_with(RECEIPT_ENDING));
        let paths: Vec<_> = names.map(|name| format!("{}/{name}", generation.id)).collect();
        let read = stream::iter(paths).map(|path| async move { self.get::<Receipt>(&path).await });
        let receipts: Vec<_> = read.buffer_unordered(PARALLEL_REQUESTS).try_collect().await?;
        let belongs = |receipt: &Receipt| {
            generation.shards.get(receipt.shard).is_some_and(|shard| shard.bounds == receipt.bounds)
        };
        Ok(receipts.into_iter().flatten().filter(belongs).map(|receipt| (receipt.shard, receipt)).collect())
    }

    /// A generation with all its receipts, in order.
    pub(crate) async fn whole_generation(&self, id: &str) -> Result<(Generation, Vec<Receipt>)> {
        let lost = || Error::damaged(format!("the stage has lost the receipts in {}", self.shown(id)));
        let generation = self.generation(id).await?.ok_or_else(lost)?;
        let receipts: Vec<_> = self.receipts(&generation).await?.into_values().collect();
        if receipts.len() == generation.shards.len() { Ok((generation, receipts)) } else { Err(lost()) }
    }

    /// Leaves out the receipts whose files are gone, or no longer have their size.
    pub(crate) async fn retain_whole(&self, receipts: &mut BTreeMap<usize, Receipt>) -> Result<()> {
        if receipts.is_empty() {
            return Ok(());
        }
        let listing = self.store.list(&self.folder).await?;
        let sizes: HashMap<_, _> = listing.into_iter().map(|file| (file.location, file.size)).collect();
        let is_whole = |file: &StagedFile| sizes.get(&self.path(&file.path)) == Some(&file.bytes);
        receipts.retain(|_, receipt| receipt.files.iter().chain(&receipt.quarantine).all(is_whole));
        Ok(())
    }

    /// From the moment this returns, the shard counts as staged.
    pub(crate) async fn write_receipt(&self, generation: &str, receipt: &Receipt) -> Result<()> {
        self.put(&format!("{generation}/{:05}{RECEIPT_ENDING}", receipt.shard), stored::encode(receipt)?).await
    }

    pub(crate) async fn bookmark(&self, generation: &str) -> Result<Option<Bookmark>> {
        self.get(&format!("{generation}/{BOOKMARK}")).await
    }

    pub(crate) async fn write_bookmark(&self, generation: &str, bookmark: &Bookmark) -> Result<()> {
        self.put(&format!("{generation}/{BOOKMARK}"), stored::encode(bookmark)?).await
    }

    /// The files as they are now, whatever their receipts say.
    pub(crate) async fn files(&self, files: &[StagedFile]) -> Result<FileSet> {
        let paths: Vec<_> = files.iter().map(|file| self.path(&file.path)).collect();
        let head = |path: Path| async move { self.store.head(&path).await };
        let files = stream::iter(paths).map(head).buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(FileSet { store: self.store.clone(), files })
    }

    pub(crate) async fn read(&self, file: &StagedFile) -> Result<BoxStream<'static, Result<Bytes>>> {
        self.store.stream(&self.path(&file.path)).await
    }
}
