//! The coordinator's end: submits a job, waits for it, and fetches its rows. Ballista's own client never cancels one.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::client::BallistaClient;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::operator_metric::Metric;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobMetricsParams, GetJobStatusParams, KeyValuePair,
    PartitionLocation, execute_query_result,
};
use ballista_core::utils::create_grpc_client_connection;
use ballista_core::version::insert_version_header;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_proto::physical_plan::AsExecutionPlan;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::{StreamExt, TryStreamExt, stream};
use redferry_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tonic::transport::Channel;

use super::codec::Codec;
use super::host_and_port;
use crate::{ErrandExec, Notify, carried_error};

/// One batch must fit, and a single value may be as large as Redshift's longest.
pub(super) const MESSAGE_BYTES: usize = 1 << 30;
const LAST_WORD: Duration = Duration::from_secs(1);
const SHORTEST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(500);
const LONGEST_UNKNOWN: Duration = Duration::from_secs(30);
/// How Ballista tells a fault of a plan's own, such as a failed cast, from one of the cluster.
const OF_THE_PLAN: &str = "runtime execution error: ";

#[derive(Clone)]
pub struct Link {
    address: String,
    scheduler: SchedulerGrpcClient<Channel>,
    codec: Arc<Codec>,
    notify: Notify,
    tasks: TaskTracker,
}

/// When it is dropped, it cancels its job or, if that has ended, has the executor remove the job's rows.
struct Submitted {
    scheduler: SchedulerGrpcClient<Channel>,
    job_id: Option<String>,
    has_ended: bool,
    /// Keeps whoever waits for the tracker waiting until that has been sent.
    token: TaskTrackerToken,
}

impl Drop for Submitted {
    fn drop(&mut self) {
        let (Some(job_id), Ok(runtime)) = (self.job_id.take(), Handle::try_current()) else { return };
        let (mut scheduler, has_ended) = (self.scheduler.clone(), self.has_ended);
        let send = async move {
            match has_ended {
                true => drop(scheduler.clean_job_data(CleanJobDataParams { job_id, ..Default::default() }).await),
                false => drop(scheduler.cancel_job(CancelJobParams { job_id }).await),
            }
        };
        self.token.task_tracker().spawn_on(async { timeout(LAST_WORD, send).await }, &runtime);
    }
}

impl Link {
    /// A process waits for `tasks` before it ends, or its jobs would run on.
    pub async fn connect(address: &str, functions: Vec<ScalarUDF>, notify: Notify, tasks: TaskTracker) -> Result<Self> {
        host_and_port(address)?;
        let channel = create_grpc_client_connection(format!("http://{address}"), &Default::default()).await;
        let channel = channel.map_err(|_| {
            Error::usage(format!("no scheduler answers at {address}"))
                .with_hint("Start one with `redferry scheduler`, or leave out --cluster")
        })?;
        let scheduler = SchedulerGrpcClient::new(channel).max_decoding_message_size(MESSAGE_BYTES);
        Ok(Self { address: address.into(), scheduler, codec: Arc::new(Codec::new(functions, None)), notify, tasks })
    }

    /// Whether the plan can be written, and read by a process that knows nothing else.
    pub fn can_carry(&self, plan: &Arc<dyn ExecutionPlan>) -> bool {
        let written = PhysicalPlanNode::try_from_physical_plan(plan.clone(), self.codec.as_ref());
        let read = written.and_then(|node| node.try_into_physical_plan(&TaskContext::default(), self.codec.as_ref()));
        read.is_ok_and(|read| read.schema() == plan.schema())
    }

    /// The plan has one partition. Its rows wait on the executor's disk until it has ended.
    pub async fn run(&self, plan: Arc<dyn ExecutionPlan>, context: &TaskContext) -> Result<SendableRecordBatchStream> {
        let (schema, mut bytes) = (plan.schema(), Vec::new());
        let node = PhysicalPlanNode::try_from_physical_plan(plan, self.codec.as_ref());
        node.and_then(|node| node.try_encode(&mut bytes)).map_err(Error::internal)?;
        let settings = context.session_config().options().entries().into_iter();
        let settings = settings.map(|entry| KeyValuePair { key: entry.key, value: entry.value }).collect();
        let query = Some(Query::PhysicalPlan(bytes));
        let job = ExecuteQueryParams { query, settings, session_id: context.session_id(), ..Default::default() };
        let (scheduler, token) = (self.scheduler.clone(), self.tasks.token());
        let mut submitted = Submitted { scheduler, job_id: None, has_ended: false, token };
        let outputs = self.complete(job, &mut submitted).await?;
        self.pass_on_notices(submitted.job_id.clone().unwrap_or_default()).await?;
        let link = self.clone();
        let fetch = move |output| {
            let (link, _kept_with_the_rows) = (link.clone(), &submitted);
            async move { link.fetch(output).await.map_err(|error| DataFusionError::External(error.into())) }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, stream::iter(outputs).then(fetch).try_flatten())))
    }

    /// It polls, because a scheduler that pushes tells a job's id only at its end, too late to cancel it.
    async fn complete(&self, job: ExecuteQueryParams, submitted: &mut Submitted) -> Result<Vec<PartitionLocation>> {
        let mut request = tonic::Request::new(job);
        insert_version_header(request.metadata_mut());
        let refused = |status: tonic::Status| self.lost(status.message());
        let job_id = match submitted.scheduler.execute_query(request).await.map_err(refused)?.into_inner().result {
            Some(execute_query_result::Result::Success(accepted)) => accepted.job_id,
            refusal => return Err(Error::internal(format!("the scheduler refuses a job: {refusal:?}"))),
        };
        submitted.job_id = Some(job_id.clone());
        let started = Instant::now();
        loop {
            sleep((started.elapsed() / 20).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
            let news = submitted.scheduler.get_job_status(GetJobStatusParams { job_id: job_id.clone() }).await;
            let status = news.map_err(refused)?.into_inner().status.and_then(|job| job.status);
            submitted.has_ended = matches!(status, Some(Status::Successful(_) | Status::Failed(_)));
            match status {
                Some(Status::Successful(ended)) => return Ok(ended.partition_location),
                Some(Status::Failed(failed)) => {
                    let of_plan = || failed.error.split_once(OF_THE_PLAN).map(|(_, cause)| Error::usage(cause.trim()));
                    return Err(carried_error(&failed.error)
                        .or_else(of_plan)
                        .unwrap_or_else(|| self.lost(&failed.error)));
                }
                Some(_) => {}
                // A job is unknown for a moment after it was accepted.
                None if started.elapsed() < LONGEST_UNKNOWN => {}
                None => return Err(self.lost("the scheduler has forgotten a job")),
            }
        }
    }

    async fn pass_on_notices(&self, job_id: String) -> Result<()> {
        let job = self.scheduler.clone().get_job_metrics(GetJobMetricsParams { job_id }).await;
        let stages = job.map_err(|status| self.lost(status.message()))?.into_inner().stages;
        for metric in stages.into_iter().flat_map(|stage| stage.operators).flat_map(|operator| operator.metrics) {
            if let Some(Metric::Count(count)) = metric.metric
                && let Some(line) = count.name.strip_prefix(ErrandExec::NOTICE_MARK)
            {
                (0..count.value).for_each(|_| (self.notify)(line));
            }
        }
        Ok(())
    }

    async fn fetch(&self, output: PartitionLocation) -> Result<SendableRecordBatchStream> {
        let layout = output.layout();
        let (Some(executor), Some(partition)) = (output.executor_meta, output.partition_id) else {
            return Err(Error::internal("a job's rows have no place"));
        };
        let fetch = async {
            let (host, port) = (&executor.host, executor.port as u16);
            let mut client = BallistaClient::try_new(host, port, MESSAGE_BYTES, false, None, 1, 0, 0, 0).await?;
            client.fetch_partition(&executor.id, &partition.into(), output.file_id, layout, false).await
        };
        let (rows, link) = (fetch.await.map_err(|cause| self.lost(cause))?, self.clone());
        let (schema, lost) = (rows.schema(), move |cause| DataFusionError::External(link.lost(cause).into()));
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows.map_err(lost))))
    }

    fn lost(&self, cause: impl Display) -> Error {
        Error::new(ErrorKind::Transient, format!("the cluster at {}: {cause}", self.address))
            .with_hint("Check that its scheduler and executors run, then run the same command")
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}
