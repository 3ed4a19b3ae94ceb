//! The server's part in finding the rows that differ. Where it cannot play it, the caller reads and hashes the rows.

use redferry_core::{Bounds, BucketSums, Buckets, Checksum, Column, HashEncoding, Profile, Result, TableName};

use super::Database;
use super::checksum::longest_binary;
use crate::BatchSink;
use crate::driver::{Row, for_each_row, one_row};
use crate::facts::unless_refused;
use crate::sql::{self, Applied, Mode, Rows, compare};

impl Database {
    /// `None` if the server cannot be trusted with this encoding, or a binary value is too long for it.
    async fn row_hash(
        &self,
        rows: &Rows,
        columns: &[Column],
        encoding: HashEncoding,
    ) -> Result<Option<Applied<String>>> {
        let mode = Mode::of(columns, encoding);
        if self.mode_fault(mode).await?.is_some() {
            return Ok(None);
        }
        let mut lease = self.pool.lease().await?;
        let longest = longest_binary(lease.driver(), rows, columns).await;
        Ok(sql::row_hash(columns, mode, lease.finish(longest)?, self.exact_floats()))
    }

    /// Sums the rows `within` some buckets by the remainder of their hash under `modulus`, if the server can.
    pub async fn bucket_sums(
        &self,
        (name, columns, bounds): (&TableName, &[Column], &Bounds),
        encoding: HashEncoding,
        within: &Buckets,
        modulus: u64,
    ) -> Result<Option<BucketSums>> {
        let rows = self.rows(name, bounds)?;
        let Some(hash) = self.row_hash(&rows, columns, encoding).await? else { return Ok(None) };
        let mut sums = BucketSums::new();
        for select in compare::bucket_sums(&rows, &hash, within, modulus) {
            let add = |row: Row<'_>| {
                *sums.entry(row.number(0)?).or_default() += Checksum { rows: row.number(1)?, sum: row.number(2)? };
                Ok(())
            };
            let mut lease = self.pool.lease().await?;
            let read = for_each_row(lease.driver(), &select, add).await;
            if unless_refused(lease.finish(read))?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(sums))
    }

    /// Streams the rows `within` some buckets, and tells whether the server could choose them.
    pub async fn read_buckets(
        &self,
        (name, columns, bounds): (&TableName, &[Column], &Bounds),
        encoding: HashEncoding,
        within: &Buckets,
        sink: &mut dyn BatchSink,
    ) -> Result<bool> {
        let rows = self.rows(name, bounds)?;
        let Some(hash) = self.row_hash(&rows, columns, encoding).await? else { return Ok(false) };
        for chosen in compare::bucket_rows(&rows, columns, &hash, within) {
            self.pool.read(&self.select(&chosen, columns, None), sink).await?;
        }
        Ok(true)
    }

    /// The profile of each column, if the server can compute them.
    pub async fn profiles(
        &self,
        name: &TableName,
        columns: &[Column],
        bounds: &Bounds,
    ) -> Result<Option<Vec<Profile>>> {
        let (rows, mut profiles) = (self.rows(name, bounds)?, Vec::new());
        for columns in columns.chunks(Profile::COLUMNS_PER_QUERY) {
            let parse = |row: Row<'_>| {
                let one =
                    |at: usize| Profile::parse(row.number(0)?, [1, 2, 3, 4].map(|part| row.optional(4 * at + part)));
                (0..columns.len()).map(one).collect::<Result<Vec<_>>>()
            };
            let mut lease = self.pool.lease().await?;
            let read = one_row(lease.driver(), &compare::profiles(&rows, columns, self.exact_floats()), parse).await;
            let Some(some) = unless_refused(lease.finish(read))? else { return Ok(None) };
            profiles.extend(some);
        }
        Ok(Some(profiles))
    }
}
