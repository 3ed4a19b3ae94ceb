//! A `.sql` file, or a folder of them, as a [`Source`].

use std::sync::Arc;

use async_trait::async_trait;
use redferry_core::schema::Schema;
use redferry_core::{
    Bounds, Catalog, Checksum, Column, Error, HashEncoding, Method, Result, Shard, ShardSize, SourceSum, TableName,
};
use redferry_dump::{Mode, Options, Script};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::script_files::{Bucket, Stoppable};
use super::{BatchSink, Check, Slice, Source, Stability, cores, decoding};
use crate::location::{Aws, Location};

/// How a file is read, should it be a script.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    pub(super) options: Options,
    pub(super) skips_rows: bool,
}

pub(super) struct ScriptSource {
    script: Arc<Script>,
    fingerprint: String,
}

impl ScriptSource {
    /// `None` if the location is neither a `.sql` file nor a folder.
    pub(super) async fn open(location: &Location, reading: &Reading) -> Result<Option<Self>> {
        let path = location.to_string();
        let is_named = |extension| path.to_lowercase().ends_with(extension);
        let bucket = match location {
            _ if is_named(".bacpac") => return Ok(None),
            Location::Local(local) if local.is_dir() || is_named(".sql") => None,
            Location::Local(_) => return Ok(None),
            Location::S3 { key, .. } => {
                let store = location.open(&Aws::default()).await?;
                if !is_named(".sql") && !key.is_empty() && store.head(&store.root).await.is_ok() {
                    return Ok(None);
                }
                Some(Bucket { store, runtime: Handle::current() })
            }
        };
        let files = Stoppable { bucket, stop: CancellationToken::new() };
        let _stops_when_dropped = files.stop.clone().drop_guard();
        let (options, mode) =
            (reading.options.clone(), if reading.skips_rows { Mode::Declarations } else { Mode::Rows });
        let script =
            spawn_blocking(move || Script::open(&files, &path, &options, mode)).await.map_err(Error::internal)??;
        let fingerprint =
            format!("script {}{}", script.identity(), if reading.skips_rows { " without rows" } else { "" });
        Ok(Some(Self { script: Arc::new(script), fingerprint }))
    }

    async fn decode(
        &self,
        slice: &Slice,
        hash: Option<HashEncoding>,
        sink: Option<&mut dyn BatchSink>,
    ) -> Result<Checksum> {
        let script = self.script.clone();
        decoding::stream(self.catalog(), slice, hash, sink, move |slice, positions, emit| {
            script.read(&slice.table, &slice.bounds)?.try_for_each(|decoded| emit(decoded?.project(positions)?))
        })
        .await
    }
}

#[async_trait]
impl Source for ScriptSource {
    fn catalog(&self) -> &Catalog {
        self.script.catalog()
    }

    /// Its variables may be secret, and NEWID() gives other rows each time that it runs.
    fn can_be_read_elsewhere(&self, _: &TableName) -> bool {
        false
    }

    async fn schema(&self) -> Result<Arc<Schema>> {
        Ok(self.script.schema().clone())
    }

    fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn stability(&self) -> Stability {
        Stability::Fixed
    }

    fn consistency(&self) -> &'static str {
        "the script does not change; its rows are those that it would leave in an empty database"
    }

    fn parallel_reads(&self, connections: usize) -> usize {
        connections.min(cores())
    }

    async fn check_all_rows_visible(&self, _: &TableName) -> Result<()> {
        Ok(())
    }

    async fn plan_shards(&self, table: &TableName, size: ShardSize) -> Result<Vec<Shard>> {
        self.script.plan_shards(table, size)
    }

    async fn split(&self, table: &TableName, parts: usize) -> Result<Vec<Bounds>> {
        Ok(self.script.split(table, parts as u64)?.into_iter().map(|shard| shard.bounds).collect())
    }

    async fn count(&self, table: &TableName) -> Result<Option<u64>> {
        Ok(self.script.schema().tables.get(table).and_then(|declared| declared.rows))
    }

    async fn hash_encoding(&self, _: &[Column]) -> Result<HashEncoding> {
        Ok(HashEncoding::Utf8)
    }

    async fn read(&self, slice: &Slice, _: Option<usize>, sink: &mut dyn BatchSink) -> Result<()> {
        self.decode(slice, None, Some(sink)).await.map(drop)
    }

    async fn checksum(&self, slice: &Slice, check: Check, sink: Option<&mut dyn BatchSink>) -> Result<SourceSum> {
        let checksum = self.decode(slice, Some(check.encoding), sink).await?;
        Ok(SourceSum { checksum, method: Method::File, weakness: None })
    }

    fn explain(&self, _: &Slice, _: HashEncoding) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
