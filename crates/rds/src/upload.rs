//! Sends a local backup to S3 in parts, and goes on after the last part that is known to have arrived.

use futures::{StreamExt, TryStreamExt, stream};
use redferry_core::{Error, ErrorKind, Result};

use crate::chain::Step;
use crate::record::Upload;
use crate::{BackupFile, Object, Record, Restorer};

/// S3 takes no more in one upload.
const MAX_PARTS: u64 = 10_000;
const MEMORY_BYTES: u64 = 1 << 30;

/// The record is written after each part, so a large file gets large parts.
fn part_bytes(size: u64) -> u64 {
    (size / 1000).clamp(8 << 20, 64 << 20).max(size.div_ceil(MAX_PARTS))
}

/// Turns "there is no such object or upload" into `None`.
pub(crate) fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(None),
        other => other.map(Some),
    }
}

impl Restorer<'_> {
    pub(crate) async fn upload(&self, record: &mut Record, step: &Step) -> Result<()> {
        for (file, object) in &step.uploads {
            let known = record.uploads.iter().position(|upload| upload.object == *object);
            let (at, fresh) = (known.unwrap_or(record.uploads.len()), Upload::of(object));
            record.uploads.extend(known.is_none().then(|| fresh.clone()));
            let was_open = record.uploads[at].id.is_some();
            match self.send(record, at, file).await {
                // A bucket's lifecycle rule may have aborted it since the last run.
                Err(error) if was_open && error.kind() == ErrorKind::Damaged => {
                    record.uploads[at] = fresh.clone();
                    self.send(record, at, file).await?;
                }
                other => other?,
            }
            record.uploads[at] = fresh;
            self.site.store(Some(record))?;
        }
        Ok(())
    }

    pub(crate) async fn has_arrived(&self, file: &BackupFile, object: &Object) -> Result<bool> {
        Ok(if_present(self.objects.size(object).await)? == Some(file.content.file.size()))
    }

    async fn send(&self, record: &mut Record, at: usize, file: &BackupFile) -> Result<()> {
        let (object, size) = (&record.uploads[at].object.clone(), file.content.file.size());
        if self.has_arrived(file, object).await? {
            return Ok(());
        }
        let id = &match record.uploads[at].id.clone() {
            Some(id) => id,
            None => self.objects.begin(object).await?,
        };
        record.uploads[at].id = Some(id.clone());
        self.site.store(Some(record))?;
        let (part, done) = (part_bytes(size), record.uploads[at].tags.len());
        let parts = size.div_ceil(part) as usize;
        let send_part = |position: usize| async move {
            let (content, offset) = (file.content.clone(), position as u64 * part);
            let read = tokio::task::spawn_blocking(move || {
                let mut bytes = vec![0; part.min(size - offset) as usize];
                content.fill(offset, &mut bytes).map(|()| bytes)
            });
            self.objects.put_part(object, id, position, read.await.map_err(Error::internal)??).await
        };
        let percent = |parts_sent: usize| parts_sent * 100 / parts;
        let tell = |parts_sent| {
            let (name, megabytes) = (&file.content.name, size.div_ceil(1_000_000));
            self.site.notice(&format!("uploading {name}: {}% of {megabytes} MB", percent(parts_sent)));
        };
        tell(done);
        let at_once = self.uploads.min((MEMORY_BYTES / part) as usize).max(1);
        let mut tags = stream::iter(done..parts).map(send_part).buffered(at_once).boxed();
        while let Some(tag) = tags.try_next().await? {
            record.uploads[at].tags.push(tag);
            self.site.store(Some(record))?;
            let sent = record.uploads[at].tags.len();
            if percent(sent) > percent(sent - 1) {
                tell(sent);
            }
        }
        match self.objects.complete(object, id, &record.uploads[at].tags).await {
            // After a lost reply, the second request finds the upload gone and the object there.
            Err(error) if !self.has_arrived(file, object).await? => Err(error),
            _ => Ok(()),
        }
    }
}

impl Upload {
    fn of(object: &Object) -> Self {
        Self { object: object.clone(), id: None, tags: Vec::new() }
    }
}
