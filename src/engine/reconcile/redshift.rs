//! A table in Redshift as a side.

use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use redferry_core::{BucketSums, Mapping, Profile, Result};

use super::rows::{Choice, Rows};
use super::side::{Home, Part, RowSink, Side};
use crate::target::Compared;

struct RedshiftPart {
    table: Compared,
    mapping: Arc<Mapping>,
    is_foreign: bool,
}

impl Side {
    pub(crate) fn of_redshift(mapping: &Arc<Mapping>, table: Compared, is_foreign: bool) -> Self {
        let part = RedshiftPart { table: table.clone(), mapping: mapping.clone(), is_foreign };
        Self { mapping: mapping.clone(), parts: vec![Arc::new(part)], width: 1, home: Home::Redshift(table) }
    }
}

/// Redshift hashes UTF-8 only, and [`Side::shared_encoding`] never asks it for another.
#[async_trait]
impl Part for RedshiftPart {
    async fn read(&self, choice: &Choice, sink: &mut dyn RowSink) -> Result<()> {
        let mut pages = self.table.rows(&choice.buckets);
        while let Some(page) = pages.try_next().await? {
            let rows = Rows::new(&self.mapping, &page, self.is_foreign)?;
            sink.push(if self.table.can_hash() { rows } else { rows.chosen(choice)? }).await?;
        }
        Ok(())
    }

    async fn count(&self) -> Result<Option<u64>> {
        self.table.count().await.map(Some)
    }

    async fn sums(&self, within: &Choice, modulus: u64) -> Result<Option<BucketSums>> {
        self.table.bucket_sums(&within.buckets, modulus).await
    }

    async fn profiles(&self) -> Result<Option<Vec<Profile>>> {
        self.table.profiles().await
    }
}
