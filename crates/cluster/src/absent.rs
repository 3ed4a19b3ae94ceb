//! What stands for Ballista in a build without it.

use std::convert::Infallible;
use std::sync::Arc;

use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use redferry_core::{Error, Result};
use tokio_util::task::TaskTracker;

use crate::{Notify, Performer, Service};

fn absent() -> Error {
    Error::usage("this redferry was built without the feature `cluster`")
        .with_hint("Install it again with `--features cluster`")
}

/// There is no such value.
#[derive(Debug, Clone)]
pub struct Link(Infallible);

impl Link {
    pub async fn connect(_: &str, _: Vec<ScalarUDF>, _: Notify, _: TaskTracker) -> Result<Self> {
        Err(absent())
    }

    pub fn can_carry(&self, _: &Arc<dyn ExecutionPlan>) -> bool {
        match self.0 {}
    }

    pub async fn run(&self, _: Arc<dyn ExecutionPlan>, _: &TaskContext) -> Result<SendableRecordBatchStream> {
        match self.0 {}
    }
}

pub async fn run_scheduler(_: Service) -> Result<()> {
    Err(absent())
}

pub async fn run_executor(_: Service, _: &str, _: usize, _: Arc<dyn Performer>) -> Result<()> {
    Err(absent())
}
