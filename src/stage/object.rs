//! Streams bytes into one object, which appears whole or not at all.

use std::sync::Arc;

use bytes::Bytes;
use object_store::buffered::BufWriter;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use redferry_core::{Error, ErrorKind, Result, short_hash};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio_util::task::AbortOnDropHandle;

use crate::location::{Bucket, Store};
use crate::stored;

/// Above S3's smallest part, and enough for a file of 80 GB.
const PART_BYTES: usize = 8 << 20;
pub(super) const MARKER_ENDING: &str = ".upload";

/// Lies beside a multipart upload while it is open. It tells `clean` which of a bucket's uploads are redferry's.
#[derive(Serialize, Deserialize)]
pub(super) struct Marker {
    pub(super) key: String,
    pub(super) upload_id: String,
}

pub(super) struct ObjectUpload {
    place: Place,
    pub(super) bytes: u64,
    way: Way,
}

#[derive(Clone)]
struct Place {
    store: Store,
    path: Path,
}

enum Way {
    File(BufWriter),
    Parts(Parts),
}

/// Each part is repeated by itself after a fault, while the next one fills.
struct Parts {
    bucket: Arc<Bucket>,
    unsent: Vec<Bytes>,
    upload_id: Option<String>,
    sending: Option<AbortOnDropHandle<Result<PartId>>>,
    sent: Vec<PartId>,
}

impl ObjectUpload {
    pub(super) fn new(store: &Store, path: Path) -> Self {
        let way = match store.bucket.clone() {
            Some(bucket) => {
                Way::Parts(Parts { bucket, unsent: Vec::new(), upload_id: None, sending: None, sent: Vec::new() })
            }
            None => Way::File(
                BufWriter::with_capacity(store.objects.clone(), path.clone(), PART_BYTES).with_max_concurrency(1),
            ),
        };
        Self { place: Place { store: store.clone(), path }, bytes: 0, way }
    }

    pub(super) async fn put_all(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        for piece in pieces {
            self.put(piece).await?;
        }
        Ok(())
    }

    async fn put(&mut self, bytes: Bytes) -> Result<()> {
        self.bytes += bytes.len() as u64;
        let Place { store, path } = &self.place;
        match &mut self.way {
            Way::File(writer) => writer.put(bytes).await.map_err(|error| store.fault(path, &error)),
            Way::Parts(parts) => {
                parts.unsent.push(bytes);
                let is_full = parts.unsent.iter().map(Bytes::len).sum::<usize>() >= PART_BYTES;
                if is_full { parts.send(&self.place).await } else { Ok(()) }
            }
        }
    }

    /// Makes the object appear, and returns its size.
    pub(super) async fn finish(self) -> Result<u64> {
        let Place { store, path } = &self.place;
        match self.way {
            Way::File(mut writer) => writer.shutdown().await.map_err(|error| store.fault(path, &error))?,
            Way::Parts(parts) => parts.finish(&self.place, self.bytes).await?,
        }
        Ok(self.bytes)
    }
}

impl Place {
    fn marker(&self, upload_id: &str) -> Result<Path> {
        Path::parse(format!("{}.{}{MARKER_ENDING}", self.path, short_hash(upload_id))).map_err(Error::internal)
    }
}

impl Parts {
    async fn begin(&self, place: &Place) -> Result<String> {
        let Place { store, path } = place;
        let upload_id = store.attempt(path, || self.bucket.client.create_multipart(path)).await?;
        let marker = PutPayload::from(stored::encode(&Marker { key: path.to_string(), upload_id: upload_id.clone() })?);
        let marker_path = place.marker(&upload_id)?;
        store.attempt(&marker_path, || store.objects.put(&marker_path, marker.clone())).await?;
        Ok(upload_id)
    }

    async fn await_part(&mut self) -> Result<()> {
        if let Some(sending) = self.sending.take() {
            self.sent.push(sending.await.map_err(Error::internal)??);
        }
        Ok(())
    }

    async fn send(&mut self, place: &Place) -> Result<()> {
        self.await_part().await?;
        let upload_id = match self.upload_id.clone() {
            Some(upload_id) => upload_id,
            None => self.begin(place).await?,
        };
        self.upload_id = Some(upload_id.clone());
        let (Place { store, path }, bucket, number) = (place.clone(), self.bucket.clone(), self.sent.len());
        let part: PutPayload = self.unsent.drain(..).collect();
        self.sending = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let _place = bucket.uploads.acquire().await.map_err(Error::internal)?;
            store.attempt(&path, || bucket.client.put_part(&path, &upload_id, number, part.clone())).await
        })));
        Ok(())
    }

    async fn finish(mut self, place: &Place, size: u64) -> Result<()> {
        let Place { store, path } = place;
        let Some(upload_id) = self.upload_id.clone() else {
            let whole: PutPayload = self.unsent.drain(..).collect();
            let _place = self.bucket.uploads.acquire().await.map_err(Error::internal)?;
            return store.attempt(path, || store.objects.put(path, whole.clone())).await.map(drop);
        };
        if !self.unsent.is_empty() {
            self.send(place).await?;
        }
        self.await_part().await?;
        let complete = || self.bucket.client.complete_multipart(path, &upload_id, self.sent.clone());
        if let Err(error) = store.attempt(path, complete).await {
            // After a lost reply, the second request finds the upload gone and the object there.
            let is_there = store.head(path).await.is_ok_and(|object| object.size == size);
            match error.kind() {
                _ if is_there => {}
                ErrorKind::Damaged => {
                    return Err(Error::new(ErrorKind::Transient, format!("S3 lost the upload of {path}")));
                }
                _ => return Err(error),
            }
        }
        // A marker that stays is `clean`'s to remove.
        let _ = store.remove(&place.marker(&upload_id)?).await;
        Ok(())
    }
}
