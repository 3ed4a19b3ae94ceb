//! The target's tables that redferry did not publish. Their columns come from the target itself.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use redferry_core::{ErrorKind, Result, TableName};

use super::Notify;
use super::attach::parquet_table;
use super::catalogs::folded_names;
use crate::target::{LocalTable, Target};

#[derive(Debug)]
pub(super) struct ForeignTable {
    name: TableName,
    place: Place,
    notify: Notify,
}

#[derive(Debug)]
enum Place {
    Folder(LocalTable),
}

impl ForeignTable {
    pub(super) async fn all(target: &Target, notify: &Notify) -> Result<Vec<(TableName, Self)>> {
        let places: Vec<_> = match target {
            Target::Local(warehouse) => {
                warehouse.foreign_tables().into_iter().map(|(name, table)| (name, Place::Folder(table))).collect()
            }
            Target::Redshift(_) => Vec::new(),
        };
        let table = |(name, place): (TableName, Place)| (name.clone(), Self { name, place, notify: notify.clone() });
        Ok(folded_names(places).into_iter().map(table).collect())
    }

    /// One that makes no table is left out with a notice, so that `information_schema` can still list the others.
    pub(super) async fn open(&self) -> Result<Option<Arc<dyn TableProvider>>> {
        let opened = match &self.place {
            Place::Folder(table) => async { parquet_table(table.files().await?).await }.await,
        };
        match opened {
            Err(error) if matches!(error.kind(), ErrorKind::Usage | ErrorKind::Damaged) => {
                self.notify.send(error.within(format_args!("target.{} is left out", self.name)));
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }
}
