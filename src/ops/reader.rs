//! The source behind its throttle. Every read of `migrate` and `verify` passes through here.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use redferry_core::{Checksum, ErrorKind, Generation, Receipt, Result, SourceSum, TableName};
use redferry_throttle::Throttle;

use super::places::Places;
use super::settings::MAX_CONNECTIONS;
use super::{Scope, defined};
use crate::engine::{Cluster, ShardPlan, Spent, Worker};
use crate::source::{Check, Slice, Source, SourceSpec};
use crate::state::SourceSeen;

const SILENT_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct Reader {
    pub(super) source: Arc<dyn Source>,
    pub(super) throttle: Throttle,
    cluster: Option<Cluster>,
    scope: Scope,
}

impl Reader {
    /// The source's tables as plans have defined them.
    pub(super) async fn open(scope: &Scope, spec: &SourceSpec) -> Result<Self> {
        let plain = Self::plain(scope, spec).await?;
        let (cluster, source) = (scope.cluster(&Places::of(scope)?).await?, defined::open(scope, &plain).await?);
        scope.watch.source.get_or_init(|| SourceSeen {
            name: spec.to_string(),
            fingerprint: source.fingerprint().into(),
            tables: source.catalog().tables.iter().map(|table| table.name.to_string()).collect(),
        });
        // The cores that decode a file are then the executors'.
        let throttle =
            if cluster.is_some() { Throttle::new(scope.settings.limits()?, scope.notifier()) } else { plain.throttle };
        Ok(Self { source, throttle, cluster, scope: scope.clone() })
    }

    /// A first connection that fails is most often a typo, so only a server that asks for patience gets it.
    pub(super) async fn plain(scope: &Scope, spec: &SourceSpec) -> Result<Self> {
        // The throttle is the limit, because it can be raised on a live run.
        let attempt = || async {
            match spec.open(MAX_CONNECTIONS).await {
                Err(error) if error.kind() == ErrorKind::Busy => Err(error),
                other => Ok(other),
            }
        };
        let explain_the_wait = async {
            if matches!(spec, SourceSpec::Backup(_)) {
                tokio::time::sleep(SILENT_WAIT).await;
                scope.notice(format_args!("{spec}: finding its pages, for which a new backup is read from end to end"));
            }
            std::future::pending().await
        };
        let opened =
            tokio::select! { opened = scope.retrying(spec, attempt) => opened, never = explain_the_wait => never };
        let source = opened.flatten()?;
        let mut limits = scope.settings.limits()?;
        limits.connections = source.parallel_reads(limits.connections);
        limits.min_connections = limits.min_connections.min(limits.connections);
        Ok(Self { source, throttle: Throttle::new(limits, scope.notifier()), cluster: None, scope: scope.clone() })
    }

    /// Runs `work` while the throttle follows the source's load.
    pub(super) async fn governed<T>(&self, work: impl Future<Output = T>) -> T {
        let govern = async {
            self.throttle.govern(|| self.source.sample_load()).await;
            std::future::pending().await
        };
        tokio::select! { biased; ended = govern => ended, ended = work => ended }
    }

    /// The source's checksum of the receipt's shard, as it is now.
    pub(super) async fn sum_again(&self, generation: &Generation, receipt: &Receipt) -> Result<Checksum> {
        let (table, shard) = (&generation.mapping.source, receipt.shard);
        let (columns, bounds) = (generation.mapping.source_columns(), generation.shards[shard].bounds.clone());
        let slice = Slice { table: table.clone(), columns, bounds };
        let check = Check { encoding: generation.encoding, has_invalid_text: receipt.has_invalid_text };
        let now = self.read(table, format!("{table}, shard {shard}"), || self.sum(&slice, check));
        Ok(now.await?.checksum)
    }

    fn cluster_for(&self, table: &TableName) -> Option<&Cluster> {
        self.cluster.as_ref().filter(|_| self.source.can_be_read_elsewhere(table))
    }

    /// One attempt at a checksum, here or on the cluster.
    pub(super) async fn sum(&self, slice: &Slice, check: Check) -> Result<SourceSum> {
        match self.cluster_for(&slice.table) {
            Some(cluster) => Box::pin(cluster.sum_source(self.source.as_ref(), slice, check)).await,
            None => self.source.checksum(slice, check, None).await,
        }
    }

    /// One attempt at a shard, here or on the cluster.
    pub(super) async fn export(&self, plan: &ShardPlan, worker: &Worker) -> Result<(Receipt, Spent)> {
        match self.cluster_for(&plan.mapping.source) {
            Some(cluster) => Box::pin(cluster.export(plan, worker)).await,
            None => plan.run(worker).await,
        }
    }

    /// The most reads that may run at once.
    pub(super) fn connections(&self) -> usize {
        self.throttle.connections()
    }

    /// One read of `table`, tried again after a passing fault. A free connection goes to the largest table, because
    /// that one sets the end of the run.
    pub(super) async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        table: &TableName,
        what: impl Display,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let size = self.source.catalog().table(table).map_or(0, |table| table.estimated_bytes);
        let admitted = || async {
            let _permit = self.throttle.admit(size).await;
            attempt().await
        };
        self.scope.retrying(what, admitted).await
    }
}
