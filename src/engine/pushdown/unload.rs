//! A large read from Redshift, through Parquet files in the stage.

use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ParquetRecordBatchStreamBuilder;
use datafusion::parquet::errors::ParquetError;
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use redferry_core::{Error, Result};
use redferry_redshift::{Read, Unloaded};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use crate::engine::Notify;
use crate::engine::file_reader::FileReader;
use crate::engine::scan::Output;
use crate::location::{Aws, FileSet, Location, Store, causes};
use crate::stage::{Stage, UnloadFolder};
use crate::target::Redshift;

/// Each holds one row group in memory, which UNLOAD makes 32 MB.
const FILES_AT_ONCE: usize = 4;
const BATCH_BYTES: i64 = 4 << 20;
const MOST_BATCH_ROWS: i64 = 8192;

/// When and where reads are unloaded.
#[derive(Debug, Clone)]
pub(crate) struct Unloading {
    /// A read of more rows is unloaded.
    pub(crate) rows: u64,
    pub(crate) stage: Location,
    pub(crate) aws: Aws,
    /// Each task lasts until its read's files are gone.
    pub(crate) tasks: TaskTracker,
    pub(crate) notify: Notify,
}

impl Unloading {
    /// Sends the read's rows if they are many. Returns false, having sent none, if they must come over the connection.
    pub(in crate::engine) async fn send(&self, redshift: &Redshift, read: &Read, output: &Output) -> Result<bool> {
        if !redshift.exceeds(read, self.rows).await? {
            return Ok(false);
        }
        let folder = Stage::open(&self.stage, &self.aws).await?.new_unload();
        let ((answer, answered), (reading, ended)) = (oneshot::channel(), oneshot::channel::<()>());
        let (this, redshift, read) = (self.clone(), redshift.clone(), read.clone());
        // A LIMIT or an error may drop this read at any point, and UNLOAD runs on. So a task that outlives the read
        // awaits it and removes its files.
        let removed = self.tasks.spawn(async move {
            let _ = answer.send(this.write(&redshift, read, &folder).await);
            let _ = ended.await;
            if let Err(error) = folder.remove().await {
                this.notify.send(format!("`redferry clean` must remove {}: {}", folder.url(), error.message()));
            }
        });
        let sent = match answered.await.map_err(Error::internal)? {
            Ok((unloaded, files)) => send_files(&unloaded, files, output).await.map(|()| true),
            // A role that is only meant for COPY may not write to the stage.
            Err(error) => {
                self.notify.send(format!(
                    "UNLOAD failed, so the rows come over the connection (docs/aws.md lists the rights for it): {}",
                    error.message()
                ));
                Ok(false)
            }
        };
        drop(reading);
        removed.await.map_err(Error::internal)?;
        sent
    }

    async fn write(&self, redshift: &Redshift, read: Read, folder: &UnloadFolder) -> Result<(Unloaded, FileSet)> {
        let unloaded = redshift.unload(read, &folder.url(), self.aws.kms_key.as_deref()).await?;
        let files = folder.files(&unloaded.folder).await?;
        Ok((unloaded, files))
    }
}

async fn send_files(unloaded: &Unloaded, FileSet { store, files }: FileSet, output: &Output) -> Result<()> {
    let open = move |file| batches(store.clone(), file);
    let (mut batches, mut rows) = (stream::iter(files).map(open).flatten_unordered(FILES_AT_ONCE), 0);
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows() as u64;
        output.send_fitted(&unloaded.decode(&batch)?, batch.num_rows()).await?;
    }
    if rows != unloaded.rows {
        return Err(Error::damaged(format!("UNLOAD wrote {} rows, and its files hold {rows}", unloaded.rows))
            .with_hint("Run the query again, and no `redferry clean` meanwhile"));
    }
    Ok(())
}

fn batches(store: Store, file: ObjectMeta) -> BoxStream<'static, Result<RecordBatch>> {
    let place = store.shown(&file.location);
    let open = async move {
        let builder = ParquetRecordBatchStreamBuilder::new(FileReader { store, file }).await?;
        let row_bytes =
            builder.metadata().row_groups().iter().map(|group| group.total_byte_size() / group.num_rows().max(1));
        let rows = (BATCH_BYTES / row_bytes.max().unwrap_or(0).max(1)).clamp(1, MOST_BATCH_ROWS);
        builder.with_batch_size(rows as usize).build()
    };
    let fault = move |error: ParquetError| {
        let own = causes(&error).find_map(|cause| cause.downcast_ref::<Error>()).cloned();
        own.unwrap_or_else(|| Error::damaged(format!("{place} cannot be read: {error}")))
    };
    open.try_flatten_stream().map_err(fault).boxed()
}
