//! `scheduler` and `executor`, and the cluster that `--cluster` names.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use redferry_cluster::{Link, Service, run_executor, run_scheduler};
use redferry_core::{Error, Result};

use super::places::Places;
use super::settings::MAX_CONNECTIONS;
use super::{Outcome, Scope};
use crate::engine::{Cluster, Executor, Notify, functions};
use crate::source::{SourceSpec, cores};

impl Scope {
    pub(super) async fn cluster(&self, places: &Places) -> Result<Option<Cluster>> {
        let Some(address) = self.settings.cluster.as_ref().filter(|_| !self.settings.dry_run) else { return Ok(None) };
        let link = Box::pin(Link::connect(address, functions(), self.notifier(), self.tasks.clone())).await?;
        let (source, notify) = (places.report().source, Notify(self.notifier()));
        let joined = Cluster::join(link, source, places.aws.clone(), self.settings.connections, notify);
        Box::pin(joined).await.map(Some)
    }

    fn service(&self, address: SocketAddr) -> Result<Service> {
        if IpAddr::is_unspecified(&address.ip()) {
            return Err(Error::usage(format!("the other machines cannot be told to call {}", address.ip()))
                .with_hint("Give --host the address at which they reach this one"));
        } else if self.settings.dry_run {
            return Err(Error::usage("a scheduler or an executor has no dry run").with_hint("Leave out --dry-run"));
        }
        Ok(Service { address, functions: functions(), notify: self.notifier() })
    }
}

pub(super) async fn scheduler(scope: &Scope, address: SocketAddr) -> Result<Outcome> {
    until_stopped(scope, run_scheduler(scope.service(address)?)).await
}

pub(super) async fn executor(
    scope: &Scope,
    address: SocketAddr,
    scheduler: &str,
    slots: Option<usize>,
) -> Result<Outcome> {
    // A shard waits for the source more than it computes.
    let slots = slots.unwrap_or((4 * cores()).min(MAX_CONNECTIONS));
    if !(1..=MAX_CONNECTIONS).contains(&slots) {
        return Err(Error::usage(format!("--slots must be from 1 to {MAX_CONNECTIONS}")));
    }
    let source = scope.settings.source.as_deref().map(SourceSpec::parse).transpose()?;
    let executor = Arc::new(Executor::new(source, scope.settings.state.clone()));
    until_stopped(scope, run_executor(scope.service(address)?, scheduler, slots, executor)).await
}

async fn until_stopped(scope: &Scope, service: impl Future<Output = Result<()>>) -> Result<Outcome> {
    let ended = scope.stop.run_until_cancelled(service).await.filter(|_| !scope.stop.is_cancelled());
    ended.transpose().map(|_| Outcome::Done(Vec::new()))
}
