//! Where a script's files come from.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use object_store::path::Path;
use redferry_backup::ReadAt;
use redferry_core::{Error, ErrorKind, Result};
use redferry_dump::{Disk, File, Files};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::ranged;
use crate::location::Store;

/// Large enough to hide the latency of an object store.
const REQUEST_BYTES: u64 = 4 << 20;

/// The files of a bucket or of the disk. Reading them fails once nobody waits for the script, as after Ctrl-C.
pub(super) struct Stoppable {
    pub(super) bucket: Option<Bucket>,
    pub(super) stop: CancellationToken,
}

impl Stoppable {
    fn files(&self) -> &dyn Files {
        match &self.bucket {
            Some(bucket) => bucket,
            None => &Disk,
        }
    }
}

impl Files for Stoppable {
    fn open(&self, path: &str) -> Result<Option<File>> {
        let stoppable = |file: File| File { bytes: Box::new(UntilStopped(file.bytes, self.stop.clone())), ..file };
        Ok(self.files().open(path)?.map(stoppable))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.files().list(folder)
    }
}

struct UntilStopped(Box<dyn Read + Send>, CancellationToken);

impl Read for UntilStopped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other(Error::interrupted())) } else { self.0.read(buffer) }
    }
}

pub(super) struct Bucket {
    pub(super) store: Store,
    pub(super) runtime: Handle,
}

impl Bucket {
    /// `None` for a path outside the bucket.
    fn key(&self, path: &str) -> Option<Path> {
        let key = path.strip_prefix(&self.store.origin).filter(|key| key.is_empty() || key.starts_with('/'))?;
        Path::parse(key).ok()
    }
}

impl Files for Bucket {
    fn open(&self, path: &str) -> Result<Option<File>> {
        let Some(root) = self.key(path).filter(|key| !key.as_ref().is_empty()) else { return Ok(None) };
        match self.runtime.block_on(ranged::remote(Store { root, ..self.store.clone() })) {
            Ok((file, modified)) => {
                let bytes =
                    BufReader::with_capacity(REQUEST_BYTES.min(file.size()) as usize, InOrder { file, offset: 0 });
                Ok(Some(File { path: path.into(), bytes: Box::new(bytes), modified }))
            }
            Err(missing) if missing.kind() == ErrorKind::Damaged => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let Some(key) = self.key(folder) else { return Ok(Vec::new()) };
        let files = self.runtime.block_on(self.store.list(&key))?;
        Ok(files.iter().map(|file| self.store.url(&file.location)).collect())
    }
}

struct InOrder {
    file: Arc<dyn ReadAt>,
    offset: u64,
}

impl Read for InOrder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(self.offset, buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}
