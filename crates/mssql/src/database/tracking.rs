//! Asks the server which ranges of a table have changed, by Change Tracking, a rowversion or a watermark column.
//! Whatever the server refuses counts as a change, and the range's checksum then decides.

use std::collections::HashSet;

use redferry_core::{Bounds, Column, Mark, Result, SqlType, Table, TableName, Tracker, quote_tsql};

use super::Database;
use crate::driver::{Row, for_each_row, one_row};
use crate::facts::unless_refused;
use crate::sql::{self, Rows, Select};

impl Database {
    /// Where the table's best record of changes stands now, if it has one.
    pub async fn mark(&self, name: &TableName, watermark: Option<&Column>) -> Result<Option<Mark>> {
        let (table, layout) = self.find(name)?;
        let mut tracker = None;
        if self.tracked.get_or_try_init(|| self.read_tracked()).await?.contains(&layout.object_id) {
            tracker = self.change_versions(layout.object_id).await?;
        }
        let rowversion = table.columns.iter().find(|column| column.sql_type == SqlType::RowVersion);
        if let (None, Some(column)) = (&tracker, rowversion) {
            tracker = self.lowest_active(column).await?;
        }
        if let (None, Some(column)) = (&tracker, watermark) {
            let highest = sql::bound_text(&format!("MAX({})", sql::column_name(column)), column.sql_type);
            let select = Select::texts(&[highest], &Rows::all(name).clauses(""));
            let highest = self.ask(&select, |row| Ok(row.optional(0).map(String::from))).await?;
            tracker = highest.map(|highest| Tracker::Watermark { column: column.name.clone(), highest });
        }
        Ok(tracker.map(|tracker| Mark { table_id: layout.object_id, tracker }))
    }

    /// Whether the range, which had `rows` rows at some time after the mark, can have changed since.
    /// A watermark shows only the rows that are as new as the mark.
    pub async fn is_touched(&self, name: &TableName, bounds: &Bounds, rows: u64, since: &Mark) -> Result<bool> {
        let (table, range) = (self.find(name)?.0, self.rows(name, bounds)?);
        let column = |name: &str| table.columns.iter().find(|column| column.name == name);
        let is_quiet = match &since.tracker {
            &Tracker::ChangeTracking { version, .. } => {
                let is_quiet = self.has_no_tracked_change(table, bounds, rows, version).await?;
                // The cleanup may have run meanwhile, and CHANGETABLE does not say so.
                let now = self.change_versions(since.table_id).await?;
                is_quiet && now.is_some_and(|tracker| Mark { tracker, ..*since }.reaches_back_to(since))
            }
            Tracker::Rowversion { column, lowest_active } => {
                // A row that has left the range shows only in the count.
                let newer =
                    format!("COUNT_BIG(CASE WHEN t.{} >= 0x{lowest_active:016X} THEN 1 END)", quote_tsql(column));
                let select = Select::texts(&["COUNT_BIG(*)", &newer], &range.clauses(""));
                self.ask(&select, |row| Ok([row.number(0)?, row.number(1)?])).await? == Some([rows, 0])
            }
            Tracker::Watermark { column: name, highest } => match column(name).zip(highest.as_ref()) {
                Some((column, highest)) => {
                    let newer = format!("{} >= {}", sql::column_name(column), sql::literal(highest, column));
                    let filter = range.filter.iter().fold(newer, |newer, range| format!("{newer} AND {range}"));
                    self.counts(&Rows { filter: Some(filter), ..range }, "", 0).await?
                }
                None => false,
            },
        };
        Ok(!is_quiet)
    }

    async fn has_no_tracked_change(&self, table: &Table, bounds: &Bounds, rows: u64, version: i64) -> Result<bool> {
        let range = self.rows(&table.name, bounds)?;
        let changes = format!("CHANGETABLE(CHANGES {}, {version})", range.source);
        let key: Vec<_> = table.key.iter().map(|&at| &table.columns[at].name).collect();
        if !matches!(bounds, Bounds::Keys(range) if !range.columns.iter().all(|column| key.contains(&column))) {
            return self.counts(&Rows { source: changes, ..range }, "", 0).await;
        }
        // A change names its primary key, and not the range that its row has left. That shows in the count.
        let same: Vec<_> = key.iter().map(|name| format!("c.{0} = t.{0}", quote_tsql(name))).collect();
        let join = format!(" JOIN {changes} AS c ON {}", same.join(" AND "));
        Ok(self.counts(&range, &join, 0).await? && self.counts(&range, "", rows).await?)
    }

    async fn counts(&self, rows: &Rows, join: &str, expected: u64) -> Result<bool> {
        let select = Select::texts(&["COUNT_BIG(*)"], &rows.clauses(join));
        Ok(unless_refused(self.number(&select).await)? == Some(expected))
    }

    async fn read_tracked(&self) -> Result<HashSet<i32>> {
        let select = Select::texts(
            &["t.object_id"],
            "FROM sys.change_tracking_tables AS c JOIN sys.tables AS t ON t.object_id = c.object_id \
             WHERE HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(t.schema_id)) + N'.' + QUOTENAME(t.name), 'OBJECT', \
             'VIEW CHANGE TRACKING') = 1",
        );
        let (mut ids, mut lease) = (Vec::new(), self.pool.lease().await?);
        let read = for_each_row(lease.driver(), &select, |row| row.number(0).map(|id| ids.push(id))).await;
        unless_refused(lease.finish(read))?;
        Ok(ids.into_iter().collect())
    }

    async fn change_versions(&self, table_id: i32) -> Result<Option<Tracker>> {
        let oldest = format!("CHANGE_TRACKING_MIN_VALID_VERSION({table_id})");
        let select = Select::texts(&["CHANGE_TRACKING_CURRENT_VERSION()", &oldest], "");
        let versions = |row: Row<'_>| {
            let tracker = Tracker::ChangeTracking { version: row.number(0)?, oldest: row.number(1)? };
            Ok(row.optional(1).map(|_| tracker))
        };
        self.ask(&select, versions).await.map(Option::flatten)
    }

    /// A replica or a standby does not know which versions its primary has yet to commit.
    async fn lowest_active(&self, column: &Column) -> Result<Option<Tracker>> {
        let select = Select::texts(
            &["CONVERT(bigint, MIN_ACTIVE_ROWVERSION())", "DATABASEPROPERTYEX(DB_NAME(), 'Updateability')"],
            "",
        );
        let lowest = |row: Row<'_>| {
            let tracker = Tracker::Rowversion { column: column.name.clone(), lowest_active: row.number(0)? };
            Ok((row.text(1) == "READ_WRITE").then_some(tracker))
        };
        self.ask(&select, lowest).await.map(Option::flatten)
    }

    /// `None` if the server refuses the query.
    async fn ask<T: Send>(
        &self,
        select: &Select,
        read: impl Fn(Row<'_>) -> Result<T> + Send + Sync,
    ) -> Result<Option<T>> {
        let mut lease = self.pool.lease().await?;
        let answer = one_row(lease.driver(), select, read).await;
        unless_refused(lease.finish(answer))
    }
}
