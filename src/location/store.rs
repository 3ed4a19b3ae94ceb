//! An opened folder or bucket, and the faults of its requests.

use std::error::Error as StdError;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};
use redferry_core::{Error, ErrorKind, Result, Retries};

use super::{Bucket, causes};
use crate::stored::storage_fault;

const FILE_ORIGIN: &str = "file://";
const CHUNK_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Store {
    pub(crate) objects: Arc<dyn ObjectStore>,
    pub(crate) bucket: Option<Arc<Bucket>>,
    /// `file://` or `s3://bucket`.
    pub(crate) origin: String,
    pub(crate) root: Path,
}

impl Store {
    pub(crate) fn local(root: Path) -> Self {
        Self { objects: Arc::new(LocalFileSystem::new()), bucket: None, origin: FILE_ORIGIN.into(), root }
    }

    pub(crate) fn url(&self, path: &Path) -> String {
        format!("{}/{path}", self.origin)
    }

    /// How a message names `path`. In a folder, that is its path on disk.
    pub(crate) fn shown(&self, path: &Path) -> String {
        self.url(path).trim_start_matches(FILE_ORIGIN).into()
    }

    pub(crate) fn fault(&self, path: &Path, error: &(dyn StdError + 'static)) -> Error {
        let place = self.shown(path);
        if let Some(bucket) = &self.bucket {
            return bucket.fault(&place, error);
        }
        if let Some(object_store::Error::NotFound { .. }) = causes(error).find_map(|cause| cause.downcast_ref()) {
            return Error::damaged(format!("{place} is missing"));
        }
        let innermost = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).last();
        innermost.map_or_else(
            || Error::new(ErrorKind::Storage, format!("{place}: {error}")),
            |error| storage_fault(&place, error),
        )
    }

    /// Repeats work on this store after a passing fault. One that outlasts the retries is final, so that the callers'
    /// own retries do not multiply the wait.
    pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(&self, work: impl Fn() -> F) -> Result<T> {
        let Some(bucket) = &self.bucket else { return work().await };
        let mut retries = Retries::new(bucket.retries);
        loop {
            let error = match work().await {
                Err(error) if error.kind() == ErrorKind::Transient => error,
                ended => return ended.inspect(|_| bucket.note_answer()),
            };
            let Some(wait) = retries.wait_after(&error) else {
                return Err(Error::new(ErrorKind::Storage, error.message()).with_hint(error.hint().unwrap_or_default()));
            };
            tokio::time::sleep(wait).await;
        }
    }

    /// [`Self::retrying`], for one request about `path`.
    pub(crate) async fn attempt<T, F>(&self, path: &Path, request: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.retrying(|| async { request().await.map_err(|error| self.fault(path, &error)) }).await
    }

    pub(crate) async fn head(&self, path: &Path) -> Result<ObjectMeta> {
        self.attempt(path, || self.objects.head(path)).await
    }

    pub(crate) async fn stream(&self, path: &Path) -> Result<BoxStream<'static, Result<Bytes>>> {
        let contents = self.attempt(path, || self.objects.get(path)).await?;
        let (store, path) = (self.clone(), path.clone());
        Ok(match contents.payload {
            GetResultPayload::Stream(chunks) => chunks.map_err(move |error| store.fault(&path, &error)).boxed(),
            // object_store would change threads for every 8 KB, and on busy cores each change is a wait.
            GetResultPayload::File(file, _) => {
                stream::try_unfold(file, next_chunk).map_err(move |error| store.fault(&path, &error)).boxed()
            }
        })
    }

    /// Every file below `folder`.
    pub(crate) async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        self.attempt(folder, || self.objects.list(Some(folder)).try_collect()).await
    }

    pub(crate) async fn subfolders(&self, folder: &Path) -> Result<Vec<Path>> {
        Ok(self.attempt(folder, || self.objects.list_with_delimiter(Some(folder))).await?.common_prefixes)
    }

    /// A file that is gone already is no fault.
    pub(crate) async fn remove(&self, path: &Path) -> Result<()> {
        match self.attempt(path, || self.objects.delete(path)).await {
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(()),
            other => other,
        }
    }
}

async fn next_chunk(file: File) -> io::Result<Option<(Bytes, File)>> {
    let read = move || {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let length = (&file).take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
        Ok((length > 0).then(|| (chunk.into(), file)))
    };
    tokio::task::spawn_blocking(read).await?
}

/// Some Parquet files in one store.
#[derive(Debug, Clone)]
pub(crate) struct FileSet {
    pub(crate) store: Store,
    pub(crate) files: Vec<ObjectMeta>,
}

impl FileSet {
    /// Each file as a set of its own.
    pub(crate) fn split(self) -> impl Iterator<Item = Self> {
        self.files.into_iter().map(move |file| Self { store: self.store.clone(), files: vec![file] })
    }
}
