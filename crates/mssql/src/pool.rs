//! A bounded set of connections to one server.

use std::sync::Mutex;

use redferry_core::{Column, Error, ErrorKind, Result};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::driver::{self, Driver};
use crate::facts::unless_refused;
use crate::sql::{Reader, Select};
use crate::{Address, BatchSink, self_test};

/// Connects on demand, and never holds more than its limit of connections.
pub struct Pool {
    pub(crate) address: Address,
    places: Semaphore,
    idle: Mutex<Vec<Box<dyn Driver>>>,
    reader: OnceCell<Option<Reader>>,
}

/// A connection in use. Dropping it closes it, which also ends its query and transaction on the server;
/// only [`Self::release`] lets it be used again.
pub(crate) struct Lease<'a> {
    driver: Box<dyn Driver>,
    pool: &'a Pool,
    _place: SemaphorePermit<'a>,
}

impl Lease<'_> {
    pub(crate) fn driver(&mut self) -> &mut dyn Driver {
        self.driver.as_mut()
    }

    pub(crate) fn release(self) {
        self.pool.idle().push(self.driver);
    }

    /// Releases the connection if the work on it went well.
    pub(crate) fn finish<T>(self, result: Result<T>) -> Result<T> {
        match &result {
            Ok(_) => self.release(),
            // What broke this connection has most likely broken the idle ones, which would each cost a retry.
            Err(error) if error.kind() == ErrorKind::Transient => self.pool.idle().clear(),
            Err(_) => {}
        }
        result
    }
}

impl Pool {
    pub fn new(address: Address, connections: usize) -> Self {
        Self { address, places: Semaphore::new(connections), idle: Mutex::default(), reader: OnceCell::new() }
    }

    pub(crate) fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Box<dyn Driver>>> {
        self.idle.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub(crate) async fn lease(&self) -> Result<Lease<'_>> {
        let place = self.places.acquire().await.map_err(Error::internal)?;
        let idle = self.idle().pop();
        let driver = match idle {
            Some(driver) => driver,
            None => driver::connect(&self.address).await?,
        };
        Ok(Lease { driver, pool: self, _place: place })
    }

    /// The columns that a T-SQL query returns. The query is not run.
    pub async fn describe(&self, query: &str) -> Result<Vec<Column>> {
        let mut lease = self.lease().await?;
        let columns = lease.driver().describe(query).await.map_err(|error| match error.kind() {
            ErrorKind::Source if error.hint().is_none() => {
                error.with_hint("source_query takes one SELECT that can stand in a FROM clause: name every column, and leave out ORDER BY")
            }
            _ => error,
        });
        lease.finish(columns)
    }

    /// Runs a T-SQL query, whose `columns` come from [`Self::describe`].
    pub async fn query(&self, query: &str, columns: &[Column], sink: &mut dyn BatchSink) -> Result<()> {
        // A gateway may refuse the self-test, which shows no fault, and still answer the user's own query.
        let reader = match unless_refused(self.test_readers().await)? {
            Some(_) => self.reader().await?,
            None => Reader::all_of(self.address.driver)[0],
        };
        self.read(&Select::query(query, columns, reader), sink).await
    }

    /// The way of reading that has passed the self-test.
    pub(crate) async fn reader(&self) -> Result<Reader> {
        self.test_readers().await?.ok_or_else(|| {
            Error::source("text from this server does not arrive as it was sent").with_hint("Try the other driver")
        })
    }

    async fn test_readers(&self) -> Result<Option<Reader>> {
        self.reader.get_or_try_init(|| self_test::choose_reader(self)).await.copied()
    }

    pub(crate) async fn read(&self, select: &Select, sink: &mut dyn BatchSink) -> Result<()> {
        let mut lease = self.lease().await?;
        let outcome = lease.driver().read(select, sink).await;
        lease.finish(outcome)
    }
}
