//! Runs pieces of redferry's plans on Ballista.
//!
//! An *errand* is a serialised piece of work that gives rows, such as a shard's plan or a part of a scan. Each goes to
//! the cluster as a job of one task, with the operators above it that need no other rows. The coordinator therefore
//! knows how many run, and a lost executor costs only its own.

#[cfg(not(feature = "ballista"))]
mod absent;
#[cfg(feature = "ballista")]
mod ballista;
mod errand;
mod remote;

use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;

#[cfg(not(feature = "ballista"))]
pub use absent::{Link, run_executor, run_scheduler};
#[cfg(feature = "ballista")]
pub use ballista::{Link, run_executor, run_scheduler};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::ScalarUDF;
pub use errand::{ErrandExec, carried_error};
pub use remote::{MoveToExecutors, RemoteExec};

/// Takes a line for the user.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// Does errands, in an executor.
pub trait Performer: Debug + Send + Sync {
    /// An error that wraps a [`redferry_core::Error`] reaches the coordinator whole, and so do the notices.
    fn perform(self: Arc<Self>, errand: &[u8], schema: SchemaRef, notify: Notify) -> SendableRecordBatchStream;
}

/// A scheduler's or an executor's own part.
pub struct Service {
    /// With port 0, any free one.
    pub address: SocketAddr,
    /// The functions that plans may call beside DataFusion's.
    pub functions: Vec<ScalarUDF>,
    pub notify: Notify,
}
