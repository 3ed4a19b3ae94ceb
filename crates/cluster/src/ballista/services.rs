//! The scheduler and the executor.

use std::fs::Permissions;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use redferry_core::{Error, Result};
use tokio::net::TcpListener;

use super::cancelling::CancellingEngine;
use super::codec::Codec;
use super::host_and_port;
use super::link::MESSAGE_BYTES;
use crate::{Performer, Service};

const HEARTBEAT_SECONDS: u64 = 2;
/// After so long a silence, an executor's jobs go to the others.
const SILENCE_SECONDS: u64 = 15;
/// How long an ended job is kept for a coordinator that has died.
const KEPT_SECONDS: u64 = 120;

async fn listen(address: SocketAddr) -> Result<(TcpListener, u16)> {
    let bound = TcpListener::bind(address).await.and_then(|socket| Ok((socket.local_addr()?.port(), socket)));
    let (port, socket) = bound.map_err(|cause| {
        Error::usage(format!("cannot listen on {address}: {cause}")).with_hint("Choose another --host or --port")
    })?;
    Ok((socket, port))
}

/// As it stands before a port.
fn host(address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    }
}

/// It ends only with an error.
pub async fn run_scheduler(Service { address, functions, notify }: Service) -> Result<()> {
    let (socket, port) = listen(address).await?;
    let config = Arc::new(SchedulerConfig {
        bind_host: host(address),
        external_host: host(address),
        bind_port: port,
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        no_executors_grace_period_seconds: 2 * SILENCE_SECONDS,
        finished_job_data_clean_up_interval_seconds: KEPT_SECONDS,
        finished_job_state_clean_up_interval_seconds: KEPT_SECONDS,
        override_physical_codec: Some(Arc::new(Codec::new(functions, None))),
        ..SchedulerConfig::default()
    });
    let serve = async {
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.clone()).await?;
        notify(&format!("the scheduler listens on {}:{port}", host(address)));
        start_grpc_service_with_listener(socket, scheduler).await
    };
    serve.await.map_err(|cause| Error::usage(format!("the scheduler has stopped: {cause}")))
}

/// It waits for its scheduler, and runs up to `slots` jobs at once. It ends only with an error.
pub async fn run_executor(
    service: Service,
    scheduler: &str,
    slots: usize,
    performer: Arc<dyn Performer>,
) -> Result<()> {
    let (Service { address, functions, notify }, (scheduler_host, scheduler_port)) =
        (service, host_and_port(scheduler)?);
    // Ballista binds both ports itself, and cannot be told to take any.
    let next = SocketAddr::new(address.ip(), if address.port() == 0 { 0 } else { address.port().saturating_add(1) });
    let (port, grpc_port) = tokio::try_join!(listen(address), listen(next)).map(|(rows, orders)| (rows.1, orders.1))?;
    // The rows of queries wait in it.
    let scratch = tempfile::Builder::new().prefix("redferry-").permissions(Permissions::from_mode(0o700)).tempdir();
    let scratch = scratch.map_err(|cause| {
        Error::usage(format!("cannot make a temporary folder: {cause}")).with_hint("Set TMPDIR to a folder with room")
    })?;
    let codec = Arc::new(Codec::new(functions, Some(performer)));
    let config = ExecutorProcessConfig {
        bind_host: host(address),
        external_host: Some(host(address)),
        port,
        grpc_port,
        scheduler_host: scheduler_host.into(),
        scheduler_port,
        scheduler_connect_timeout_seconds: u16::MAX,
        vcores: slots,
        work_dir: Some(scratch.path().display().to_string()),
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        grpc_max_encoding_message_size: MESSAGE_BYTES as u32,
        override_execution_engine: Some(Arc::new(CancellingEngine)),
        override_function_registry: Some(codec.functions.clone()),
        override_physical_codec: Some(codec),
        ..ExecutorProcessConfig::default()
    };
    notify(&format!("an executor with {slots} slots, on ports {port} and {grpc_port}, joins {scheduler}"));
    let cause = start_executor_process(Arc::new(config)).await.err().map(|cause| cause.to_string());
    let cause = cause.unwrap_or(format!("its scheduler had heard nothing of it for {SILENCE_SECONDS} seconds"));
    Err(Error::usage(format!("the executor has stopped: {cause}")).with_hint("Start it again"))
}
