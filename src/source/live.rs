//! A live SQL Server as a [`Source`].

use std::sync::Arc;

use async_trait::async_trait;
use redferry_core::schema::Schema;
use redferry_core::{
    Bounds, BucketSums, Buckets, Catalog, Column, HashEncoding, LoadSample, Mark, Profile, Result, Shard, ShardSize,
    SourceSum, TableName,
};
use redferry_mssql::Database;

use super::{BatchSink, Check, Slice, Source, Stability};

/// A smaller part is read sooner than its bounds are found.
const SMALLEST_PART_BYTES: u64 = 256 << 20;

#[async_trait]
impl Source for Database {
    fn catalog(&self) -> &Catalog {
        self.catalog()
    }

    async fn schema(&self) -> Result<Arc<Schema>> {
        self.schema().await
    }

    fn fingerprint(&self) -> &str {
        self.identity()
    }

    fn stability(&self) -> Stability {
        if self.is_frozen() { Stability::BetweenRuns } else { Stability::AnyTime }
    }

    fn consistency(&self) -> &'static str {
        self.consistency()
    }

    fn parallel_reads(&self, connections: usize) -> usize {
        connections
    }

    fn hang_up(&self) {
        self.hang_up();
    }

    async fn sample_load(&self) -> Result<Option<LoadSample>> {
        self.sample_load().await.map(Some)
    }

    fn query_server(&self, _: &TableName) -> Option<&Database> {
        Some(self)
    }

    async fn check_all_rows_visible(&self, table: &TableName) -> Result<()> {
        self.check_all_rows_visible(table).await
    }

    async fn plan_shards(&self, table: &TableName, size: ShardSize) -> Result<Vec<Shard>> {
        self.plan_shards(table, size).await
    }

    async fn split(&self, table: &TableName, parts: usize) -> Result<Vec<Bounds>> {
        let bytes = self.catalog().table(table).map_or(0, |table| table.estimated_bytes);
        let size = ShardSize { rows: u64::MAX, bytes: bytes.div_ceil(parts as u64).max(SMALLEST_PART_BYTES) };
        Ok(self.plan_shards(table, size).await?.into_iter().map(|shard| shard.bounds).collect())
    }

    fn shard_key(&self, table: &TableName) -> Option<Vec<String>> {
        self.shard_key(table)
    }

    async fn split_shard(&self, table: &TableName, shard: &Shard, parts: u64) -> Result<Vec<Shard>> {
        self.split_shard(table, shard, parts).await
    }

    async fn mark(&self, table: &TableName, watermark: Option<&Column>) -> Result<Option<Mark>> {
        self.mark(table, watermark).await
    }

    async fn is_touched(&self, table: &TableName, bounds: &Bounds, rows: u64, since: &Mark) -> Result<bool> {
        self.is_touched(table, bounds, rows, since).await
    }

    async fn count(&self, table: &TableName) -> Result<Option<u64>> {
        self.count(table).await.map(Some)
    }

    async fn hash_encoding(&self, columns: &[Column]) -> Result<HashEncoding> {
        self.hash_encoding(columns).await
    }

    async fn read(&self, slice: &Slice, limit: Option<usize>, sink: &mut dyn BatchSink) -> Result<()> {
        self.read(&slice.table, &slice.columns, &slice.bounds, limit, sink).await
    }

    async fn checksum(&self, slice: &Slice, check: Check, sink: Option<&mut dyn BatchSink>) -> Result<SourceSum> {
        self.checksum(&slice.table, &slice.columns, &slice.bounds, check, sink).await
    }

    async fn bucket_sums(
        &self,
        slice: &Slice,
        encoding: HashEncoding,
        within: &Buckets,
        modulus: u64,
    ) -> Result<Option<BucketSums>> {
        self.bucket_sums((&slice.table, &slice.columns, &slice.bounds), encoding, within, modulus).await
    }

    async fn read_buckets(
        &self,
        slice: &Slice,
        encoding: HashEncoding,
        within: &Buckets,
        sink: &mut dyn BatchSink,
    ) -> Result<bool> {
        self.read_buckets((&slice.table, &slice.columns, &slice.bounds), encoding, within, sink).await
    }

    async fn profiles(&self, slice: &Slice) -> Result<Option<Vec<Profile>>> {
        self.profiles(&slice.table, &slice.columns, &slice.bounds).await
    }

    fn explain(&self, slice: &Slice, encoding: HashEncoding) -> Result<Vec<String>> {
        self.explain(&slice.table, &slice.columns, &slice.bounds, encoding)
    }
}
