//! The steps of a migration that DataFusion has no node for, as extension nodes of a logical plan.

use std::fmt;
use std::sync::{Arc, LazyLock};

use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

static NO_COLUMNS: LazyLock<DFSchemaRef> = LazyLock::new(|| Arc::new(DFSchema::empty()));

#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
struct Node {
    name: &'static str,
    detail: String,
    inputs: Vec<LogicalPlan>,
}

pub(crate) fn node(name: &'static str, detail: String, inputs: impl IntoIterator<Item = LogicalPlan>) -> LogicalPlan {
    LogicalPlan::Extension(Extension { node: Arc::new(Node { name, detail, inputs: inputs.into_iter().collect() }) })
}

impl UserDefinedLogicalNodeCore for Node {
    fn name(&self) -> &str {
        self.name
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &NO_COLUMNS
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.detail)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> EngineResult<Self> {
        Ok(Self { name: self.name, detail: self.detail.clone(), inputs })
    }
}
