//! One query through connectorx.

use std::error::Error as StdError;
use std::time::Duration;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::{ArrayRef, make_array};
use connectorx::prelude::{
    ArrowStreamDestination, ArrowStreamTypeSystem, CXQuery, DestinationPartition, Dispatcher,
    MySQLArrowStreamTransport, MySQLSource, PartitionParser, PostgresArrowStreamTransport, PostgresSource, Source,
    SourcePartition, Transport,
};
use connectorx::sources::{mysql, postgres};
use connectorx_arrow::record_batch::RecordBatch as TheirBatch;
use postgres_openssl::MakeTlsConnector;
use redferry_core::{Error, Result};

use crate::Address;
use crate::dialect::Dialect;

const BATCH_ROWS: usize = 2048;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// With `row_security` off, a policy that would hide rows is an error.
const POSTGRES_SESSION: &str = "SET datestyle = ISO; SET extra_float_digits = 3; SET timezone = 'UTC'; \
    SET default_transaction_read_only = on; SET row_security = off";
/// The server must wait while a join or a slow reader holds the rows back.
const MYSQL_SESSION: &str =
    "SET time_zone = '+00:00', net_write_timeout = 86400, sql_select_limit = 18446744073709551615";

type Failure = Box<dyn StdError>;
type Sink<'a> = &'a mut dyn FnMut(Vec<ArrayRef>) -> Result<()>;

/// Gives `sink` the columns of each batch of rows.
pub(crate) fn query(address: &Address, sql: &str, sink: Sink<'_>) -> Result<()> {
    let ended = match address.dialect {
        Dialect::Postgres => query_postgres(address, sql, sink),
        Dialect::MySql => query_mysql(address, sql, sink),
    };
    ended.map_err(|failure| {
        let mut said = failure.to_string();
        for cause in std::iter::successors(failure.source(), |&cause| cause.source()).map(ToString::to_string) {
            if !said.contains(&cause) {
                said = format!("{said}: {cause}");
            }
        }
        address.fault(said)
    })
}

// connectorx's pool repeats a refused login for half a minute, which can lock the account. So each of these two
// first logs in once by itself.

fn query_postgres(address: &Address, sql: &str, sink: Sink<'_>) -> Result<(), Failure> {
    let (mut config, tls) = postgres::rewrite_tls_args(&address.url)?;
    // Under sslmode=disable there is no connector, and any will do, since it is not used.
    let unused = || postgres::rewrite_tls_args(&"postgres://unused".parse().ok()?).ok()?.1;
    let tls = tls.or_else(unused).ok_or("TLS cannot be set up")?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    config.connect(tls.clone())?;
    let source = PostgresSource::<postgres::BinaryProtocol, _>::new(config, tls, 1)?;
    let session: Vec<_> = POSTGRES_SESSION.split("; ").map(String::from).collect();
    transfer::<PostgresArrowStreamTransport<postgres::BinaryProtocol, MakeTlsConnector>>(source, &session, sql, sink)
}

fn query_mysql(address: &Address, sql: &str, sink: Sink<'_>) -> Result<(), Failure> {
    // The driver would otherwise leave the named port for a socket file that the server tells it of.
    let mut url = address.url.clone();
    url.query_pairs_mut().append_pair("prefer_socket", "false");
    r2d2_mysql::mysql::Conn::new(mysql::build_opts(url.as_str())?.tcp_connect_timeout(Some(CONNECT_TIMEOUT)))?;
    let source = MySQLSource::<mysql::TextProtocol>::new(url.as_str(), 1)?;
    transfer::<MySQLArrowStreamTransport<mysql::TextProtocol>>(source, &[MYSQL_SESSION.into()], sql, sink)
}

/// connectorx's own iterator reads ahead without limit, so this drives its parser and takes each batch as it fills.
fn transfer<T>(source: T::S, session: &[String], sql: &str, sink: Sink<'_>) -> Result<(), Failure>
where
    T: Transport<
            TSS = <<T as Transport>::S as Source>::TypeSystem,
            TSD = ArrowStreamTypeSystem,
            D = ArrowStreamDestination,
        >,
    T::Error: StdError + 'static,
    <T::S as Source>::Error: StdError + 'static,
{
    let mut batches = ArrowStreamDestination::new_with_batch_size(BATCH_ROWS);
    let mut dispatcher = Dispatcher::<_, _, T>::new(source, &mut batches, &[CXQuery::naked(sql)], None);
    dispatcher.set_pre_execution_queries(Some(session));
    let (_, mut readers, mut writers, sent_types, arrow_types) = dispatcher.prepare()?;
    let (mut parser, writer) = (readers[0].parser()?, &mut writers[0]);
    let mut pass_on = || Ok::<_, Failure>(sink(imported(&batches.record_batch()?.ok_or("a batch was lost")?)?)?);
    let mut rows = 0;
    loop {
        let (fetched, is_last) = parser.fetch_next()?;
        for _ in 0..fetched {
            for (&sent, &arrow) in sent_types.iter().zip(&arrow_types) {
                T::process(sent, arrow, &mut parser, writer)?;
            }
            rows += 1;
            if rows % BATCH_ROWS == 0 {
                pass_on()?;
            }
        }
        if is_last {
            writer.finalize()?;
            return pass_on();
        }
    }
}

/// connectorx has an older Arrow, whose arrays cross by the C data interface without a copy.
fn imported(batch: &TheirBatch) -> Result<Vec<ArrayRef>> {
    let import = |column: &connectorx_arrow::array::ArrayRef| {
        let (mut array, mut schema) = connectorx_arrow::ffi::to_ffi(&column.to_data()).map_err(Error::internal)?;
        // SAFETY: both versions lay these structs out as the interface defines, and they were just made from a valid
        // array. `from_raw` leaves empty ones behind, so each is released once.
        let data = unsafe {
            let schema = FFI_ArrowSchema::from_raw((&raw mut schema).cast());
            from_ffi(FFI_ArrowArray::from_raw((&raw mut array).cast()), &schema)
        };
        data.map(make_array).map_err(Error::internal)
    };
    batch.columns().iter().map(import).collect()
}
