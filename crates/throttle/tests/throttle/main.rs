//! The throttle as its callers use it. No test needs the machine to be fast: they poll futures and count samples.

mod admission;
mod control;
mod governing;
mod sampling;
mod settings;
mod settling;
mod simulation;

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use redferry_core::TableName;
use redferry_mssql::{Address, Database, Pool};
use redferry_testkit::{LoadModel, ServerOptions, TdsServer};
use redferry_throttle::{Limits, Order, Permit, Throttle};
use tokio::task::JoinHandle;

const FOREVER: Duration = Duration::from_secs(86_400);

type Notices = Arc<Mutex<Vec<String>>>;

fn throttle(limits: Limits) -> (Throttle, Notices) {
    let notices = Notices::default();
    let heard = notices.clone();
    (Throttle::new(limits, Arc::new(move |notice| heard.lock().unwrap().push(notice.into()))), notices)
}

fn connections(connections: usize) -> Limits {
    Limits { connections, ..Limits::default() }
}

fn limit(connections: Option<usize>, source_load: Option<u8>, mb_per_second: Option<f64>) -> Order {
    Order::Limit { connections, source_load, mb_per_second }
}

fn poll<F: Future>(future: &mut Pin<Box<F>>) -> Option<F::Output> {
    match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

#[track_caller]
fn admitted(throttle: &Throttle) -> Permit {
    poll(&mut Box::pin(throttle.admit(0))).expect("a place is free")
}

async fn until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came to hold");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// A server on which a read runs until it is aborted, with the logins `watcher`, `azure_watcher` and `reader`.
fn server(options: ServerOptions, model: LoadModel) -> TdsServer {
    let database = redferry_testkit::Database::new("shop");
    database.run(
        "CREATE TABLE orders (id int PRIMARY KEY);
         CREATE USER reader WITH PASSWORD = 'pw'; GRANT SELECT TO reader;
         CREATE USER watcher WITH PASSWORD = 'pw'; GRANT SELECT, VIEW SERVER STATE TO watcher;
         CREATE USER azure_watcher WITH PASSWORD = 'pw'; GRANT SELECT, VIEW DATABASE STATE TO azure_watcher",
    );
    let server = TdsServer::start_with(&database, options);
    server.set_load_model(LoadModel { query_time: FOREVER, ..model });
    server
}

async fn open(url: &str, connections: usize) -> Arc<Database> {
    let pool = Pool::new(Address::parse(url).unwrap().unwrap(), connections);
    Arc::new(Database::open(Arc::new(pool)).await.unwrap())
}

fn start_read(source: &Arc<Database>, permit: Option<Permit>) -> JoinHandle<()> {
    let source = source.clone();
    tokio::spawn(async move {
        // It fails when the test ends and takes the server away.
        source.count(&TableName::new("dbo", "orders")).await.ok();
        drop(permit);
    })
}
