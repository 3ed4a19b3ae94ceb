//! Errands and redferry's functions in Ballista's serialised plans.

use std::sync::Arc;

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::{not_impl_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use crate::{ErrandExec, Performer};

/// No message of Ballista's own starts with a zero.
const ERRAND_MARK: &[u8] = b"\0errand";

#[derive(Debug)]
pub(super) struct Codec {
    /// For the shuffle that the scheduler puts on top.
    ballistas: BallistaPhysicalExtensionCodec,
    pub(super) functions: Arc<BallistaFunctionRegistry>,
    performer: Option<Arc<dyn Performer>>,
}

impl Codec {
    pub(super) fn new(own: Vec<ScalarUDF>, performer: Option<Arc<dyn Performer>>) -> Self {
        let mut functions = BallistaFunctionRegistry::default();
        functions.scalar_functions.extend(own.into_iter().map(|function| (function.name().into(), Arc::new(function))));
        Self { ballistas: BallistaPhysicalExtensionCodec::default(), functions: Arc::new(functions), performer }
    }
}

/// A function travels by its name. Redshift's have the names of DataFusion's, and must not be taken for them.
fn check_is<T: PartialEq>(known: Option<&Arc<T>>, function: &T) -> Result<()> {
    if known.is_some_and(|known| **known == *function) { Ok(()) } else { not_impl_err!("executors lack a function") }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(leaf) = node.downcast_ref::<ErrandExec>() else {
            return self.ballistas.try_encode(node, out, converter);
        };
        out.extend_from_slice(ERRAND_MARK);
        StreamWriter::try_new(&mut *out, &leaf.schema())?.finish()?;
        out.extend_from_slice(&leaf.errand);
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(rest) = bytes.strip_prefix(ERRAND_MARK) else {
            return self.ballistas.try_decode(bytes, inputs, context, converter);
        };
        let mut reader = StreamReader::try_new(rest, None)?;
        reader.next().transpose()?;
        let mut leaf = ErrandExec::new(reader.get_ref().to_vec(), reader.schema());
        leaf.performer.clone_from(&self.performer);
        Ok(Arc::new(leaf))
    }

    fn try_encode_udf(&self, function: &ScalarUDF, _: &mut Vec<u8>) -> Result<()> {
        check_is(self.functions.scalar_functions.get(function.name()), function)
    }

    fn try_decode_udf(&self, name: &str, _: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.functions.scalar_functions.get(name).cloned().ok_or_else(|| not_impl_datafusion_err!("no function {name}"))
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, _: &mut Vec<u8>) -> Result<()> {
        check_is(self.functions.aggregate_functions.get(function.name()), function)
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> Result<Arc<AggregateUDF>> {
        let function = self.functions.aggregate_functions.get(name);
        function.cloned().ok_or_else(|| not_impl_datafusion_err!("no function {name}"))
    }
}
