//! Reads PostgreSQL and MySQL tables, through connectorx if the feature of that name is on.
//!
//! connectorx rounds decimals and panics on types that it does not know. So the server is asked for text or bytes
//! only, and `column` turns those into values that are exact, or fails.

mod address;
mod column;
mod dialect;
#[cfg(feature = "connectorx")]
mod driver;

use std::sync::Arc;

pub use address::Address;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Schema};
pub use column::Column;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use redferry_core::{Error, Result, TableName};

#[cfg(not(feature = "connectorx"))]
mod driver {
    use super::{Address, ArrayRef, Error, Result};

    pub(crate) fn query(_: &Address, _: &str, _: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>) -> Result<()> {
        Err(Error::usage("this redferry was built without PostgreSQL and MySQL")
            .with_hint("Build it with `cargo install --locked --path . --features connectorx`"))
    }
}

#[derive(Debug, Clone)]
pub struct Table {
    pub name: TableName,
    pub columns: Vec<Column>,
}

/// The tables and views that a login can see.
#[derive(Debug)]
pub struct Catalog {
    /// Where the server looks for a table that is named without its schema.
    pub default_schema: Option<String>,
    pub tables: Vec<Table>,
}

impl Address {
    pub async fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog { default_schema: None, tables: Vec::new() };
        let mut batches = self.query(self.dialect.catalog_query().into());
        while let Some(batch) = batches.try_next().await? {
            let as_text = |array: &ArrayRef| arrow_cast::cast(array, &DataType::Utf8).map_err(Error::internal);
            let texts = batch.iter().map(as_text).collect::<Result<Vec<_>>>()?;
            for row in 0..texts[0].len() {
                let [default_schema, schema, table, column, declared] =
                    std::array::from_fn(|at| texts[at].as_string::<i32>().value(row));
                let (name, column) = (TableName::new(schema, table), self.dialect.column(column, declared));
                match catalog.tables.last_mut().filter(|table| table.name == name) {
                    Some(table) => table.columns.push(column),
                    None => catalog.tables.push(Table { name, columns: vec![column] }),
                }
                if schema == default_schema {
                    catalog.default_schema.get_or_insert_with(|| schema.into());
                }
            }
        }
        Ok(catalog)
    }

    /// These columns of the table's rows, on a connection of their own.
    pub fn read(&self, table: &Table, limit: Option<usize>) -> BoxStream<'static, Result<RecordBatch>> {
        let Table { name, columns } = table.clone();
        let schema = Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Vec<_>>()));
        let typed = move |sent: Vec<ArrayRef>| {
            let options = RecordBatchOptions::new().with_row_count(Some(sent[0].len()));
            let values = columns.iter().zip(&sent).map(|(column, sent)| column.values(sent)).collect::<Result<_>>()?;
            RecordBatch::try_new_with_options(schema.clone(), values, &options).map_err(Error::internal)
        };
        let batches = self.query(self.dialect.select(table, limit));
        batches.map(move |sent| sent.and_then(&typed).map_err(|error| error.within(&name))).boxed()
    }

    /// The driver blocks, so it has a thread. It waits while a batch is unread, and stops when the stream is dropped.
    fn query(&self, sql: String) -> BoxStream<'static, Result<Vec<ArrayRef>>> {
        let (address, (sender, mut receiver)) = (self.clone(), tokio::sync::mpsc::channel(1));
        std::thread::spawn(move || {
            let mut send = |batch| sender.blocking_send(Ok(batch)).map_err(|_| Error::interrupted());
            let read = std::panic::AssertUnwindSafe(|| driver::query(&address, &sql, &mut send));
            let ended = std::panic::catch_unwind(read).unwrap_or_else(|panic| {
                let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Err(address.fault(said.unwrap_or("the driver failed")))
            });
            if let Err(error) = ended {
                let _ = sender.blocking_send(Err(error));
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
    }
}
