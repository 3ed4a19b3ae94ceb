//! Folders and buckets for an archive, whose work runs on threads that block.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt, PutPayload};
use redferry_archive::{Folder, Lake};
use redferry_core::{Error, Result};
use tokio::runtime::Handle;

use super::{Aws, Location, Store};

const READ_BYTES: u64 = 8 << 20;

impl Location {
    pub(crate) async fn lake(&self, aws: &Aws) -> Result<Arc<dyn Lake>> {
        Ok(match self {
            Self::Local(folder) => Arc::new(Folder(folder.clone())),
            Self::S3 { .. } => Arc::new(BucketLake { store: self.open(aws).await?, runtime: Handle::current() }),
        })
    }
}

struct BucketLake {
    store: Store,
    runtime: Handle,
}

impl BucketLake {
    /// A partition's folder is escaped already.
    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(format!("{}/{path}", self.store.root)).map_err(Error::internal)
    }
}

impl Lake for BucketLake {
    fn list(&self) -> Result<Vec<(String, u64)>> {
        let root = &self.store.root;
        let relative = |file: &ObjectMeta| {
            let path = file.location.as_ref().strip_prefix(root.as_ref())?.trim_start_matches('/');
            (!path.is_empty()).then(|| (path.to_owned(), file.size))
        };
        Ok(self.runtime.block_on(self.store.list(root))?.iter().filter_map(relative).collect())
    }

    fn put(&self, path: &str, pieces: Vec<Bytes>) -> Result<()> {
        let (store, key, whole) = (&self.store, self.key(path)?, PutPayload::from_iter(pieces));
        self.runtime.block_on(store.attempt(&key, || store.objects.put(&key, whole.clone()))).map(drop)
    }

    fn get(&self, path: &str) -> Result<Bytes> {
        let (store, key) = (&self.store, self.key(path)?);
        self.runtime.block_on(store.attempt(&key, || async { store.objects.get(&key).await?.bytes().await }))
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.runtime.block_on(self.store.remove(&self.key(path)?))
    }
}

/// One file from its start to its end, a request at a time. It fails if the file is replaced meanwhile.
pub(crate) struct FileBytes {
    store: Store,
    file: ObjectMeta,
    runtime: Handle,
    fetched: u64,
    unread: Bytes,
}

impl FileBytes {
    pub(crate) fn new(store: Store, file: ObjectMeta) -> Self {
        Self { store, file, runtime: Handle::current(), fetched: 0, unread: Bytes::new() }
    }
}

impl Read for FileBytes {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() && self.fetched < self.file.size {
            let (store, path) = (&self.store, &self.file.location);
            let range = self.fetched..self.file.size.min(self.fetched + READ_BYTES);
            let options = GetOptions {
                range: Some(range.clone().into()),
                if_match: self.file.e_tag.clone(),
                ..Default::default()
            };
            let fetch = || async { store.objects.get_opts(path, options.clone()).await?.bytes().await };
            self.unread = self.runtime.block_on(store.attempt(path, fetch)).map_err(io::Error::other)?;
            self.fetched = range.end;
        }
        (&mut self.unread).reader().read(into)
    }
}
