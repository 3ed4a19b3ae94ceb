//! One shard's export and its checksum, on one connection.

use redferry_core::{Checksum, Column, ErrorKind, HashEncoding, Method, Result, SourceSum};

use super::{Database, INVALID_TEXT};
use crate::BatchSink;
use crate::driver::{Driver, Row, one_row};
use crate::sink::{Hashing, Watching};
use crate::sql::{self, Mode, Rows};

pub(super) struct SumTask<'a> {
    pub(super) database: &'a Database,
    pub(super) rows: Rows,
    pub(super) columns: &'a [Column],
    pub(super) mode: Mode,
    pub(super) encoding: HashEncoding,
    pub(super) in_snapshot: bool,
}

impl SumTask<'_> {
    /// `weakness` is the reason, if one is known already, why the server cannot compute the sum.
    pub(super) async fn run(
        &self,
        driver: &mut dyn Driver,
        mut weakness: Option<String>,
        sink: Option<&mut dyn BatchSink>,
    ) -> Result<SourceSum> {
        if self.in_snapshot {
            driver.execute("SET TRANSACTION ISOLATION LEVEL SNAPSHOT; BEGIN TRANSACTION").await?;
        }
        let export = self.database.select(&self.rows, self.columns, None);
        if let Some(sink) = sink {
            let mut watching = Watching { sink, saw_invalid_text: false };
            driver.read(&export, &mut watching).await?;
            weakness = weakness.or(watching.saw_invalid_text.then(|| INVALID_TEXT.into()));
        }
        let mut by_server = None;
        if weakness.is_none() {
            match server_checksum(driver, &self.rows, self.columns, self.mode, self.database.exact_floats()).await {
                Ok(Some(checksum)) => by_server = Some(checksum),
                Ok(None) => weakness = Some("a binary value is too long for the server to hash".into()),
                // Servers before 2016 hash at most 8,000 bytes, and a very wide table can pass the limits of a query.
                Err(error) if error.kind() == ErrorKind::Source => weakness = Some(error.message().into()),
                Err(error) => return Err(error),
            }
        }
        let sum = match by_server {
            Some(checksum) => SourceSum { checksum, method: self.mode.method(), weakness },
            None => {
                let mut hashing =
                    Hashing { columns: self.columns, encoding: self.encoding, checksum: Checksum::default() };
                driver.read(&export, &mut hashing).await?;
                SourceSum { checksum: hashing.checksum, method: Method::Reread, weakness }
            }
        };
        if self.in_snapshot {
            driver
                .execute("IF @@TRANCOUNT > 0 COMMIT TRANSACTION; SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                .await?;
        }
        Ok(sum)
    }
}

/// The checksum as the server computes it, or `None` if a binary value is too long for that.
pub(crate) async fn server_checksum(
    driver: &mut dyn Driver,
    rows: &Rows,
    columns: &[Column],
    mode: Mode,
    exact_floats: bool,
) -> Result<Option<Checksum>> {
    let longest_binary = longest_binary(driver, rows, columns).await?;
    let Some(select) = sql::checksum_query(rows, columns, mode, longest_binary, exact_floats) else { return Ok(None) };
    one_row(driver, &select, |row| Ok(Some(Checksum { rows: row.number(0)?, sum: row.number(1)? }))).await
}

/// The bytes of the longest value in the binary columns that can be long.
pub(super) async fn longest_binary(driver: &mut dyn Driver, rows: &Rows, columns: &[Column]) -> Result<usize> {
    let Some(select) = sql::longest_binary_query(rows, columns) else { return Ok(0) };
    let longest =
        |row: Row<'_>| (0..select.columns.len()).try_fold(0, |longest, at| Ok(row.number::<usize>(at)?.max(longest)));
    one_row(driver, &select, longest).await
}
