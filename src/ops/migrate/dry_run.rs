//! `--dry-run`: the shards, the DDL and the SQL of each table. It writes nothing.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use redferry_core::{Mapping, Policy, Result, Shard, ShardSize, Table, TableName, TableStatus};
use redferry_throttle::schedule::side_by_side;

use super::catch_up::Comparison;
use super::generation::Wanted;
use super::{Run, Wave};
use crate::ops::design::Designs;
use crate::ops::{Scope, TablePlan, TableReport};
use crate::source::{Slice, Source};
use crate::state::TableState;
use crate::target::TargetSpec;

pub(super) async fn plan(
    scope: &Scope,
    source: &dyn Source,
    designs: &Designs,
    destination: &TargetSpec,
    tables: &[(&Table, &TableName)],
    policy: Policy,
) -> Result<Vec<TableReport>> {
    let size = ShardSize::of_rows(scope.settings.shard_rows);
    let mut plans = Vec::new();
    for &(table, target) in tables {
        plans.push(async move {
            let mut report = TableReport { warnings: table.warnings.clone(), ..TableReport::new(&table.name, target) };
            let planned = async {
                let plain = Mapping::new(table, target.clone(), policy)?;
                source.check_all_rows_visible(&table.name).await?;
                let shards = source.plan_shards(&table.name, size).await?;
                let mapping = designs.design(&plain, policy, &shards, &mut report.warnings).await;
                describe(source, destination, &mapping, &shards, &mut report).await
            };
            if let Err(error) = planned.await {
                report.fail(error);
            }
            report
        });
    }
    Ok(stream::iter(plans).buffer_unordered(source.parallel_reads(scope.settings.connections)).collect().await)
}

impl Run {
    /// Finds what a sync would export.
    pub(in crate::ops) async fn rehearse(
        self: &Arc<Self>,
        waves: Vec<Wave>,
        destination: &TargetSpec,
    ) -> Result<Vec<TableReport>> {
        let mut works = Vec::new();
        for Wave { name, tables } in waves {
            for table in tables {
                let (run, wave, destination) = (self.clone(), name.clone(), destination.clone());
                works.push(async move {
                    let mut report = TableReport::new(&table.source, &table.target);
                    if let Err(error) = run.rehearse_table(&table, wave.as_deref(), &destination, &mut report).await {
                        report.fail(error);
                    }
                    Ok(report)
                });
            }
        }
        self.reader.governed(side_by_side(works, self.reader.connections()).try_collect()).await
    }

    async fn rehearse_table(
        self: &Arc<Self>,
        state: &TableState,
        wave: Option<&str>,
        destination: &TargetSpec,
        report: &mut TableReport,
    ) -> Result<()> {
        let (source, name) = (self.reader.source.as_ref(), &state.source);
        let wanted = Wanted::new(self, state, report).await?;
        let (mapping, shards, holding) = match wanted.compare(state, wave, report).await? {
            Some(Comparison { standing, holding, changed, .. }) => {
                let now = |(at, shard): (usize, Shard)| Shard {
                    estimated_rows: changed.get(&at).copied().unwrap_or(shard.estimated_rows),
                    ..shard
                };
                let stale =
                    standing.generation.shards.into_iter().enumerate().filter(|(at, _)| !holding.contains_key(at));
                (standing.generation.mapping, stale.map(now).collect(), holding)
            }
            None => {
                let size = ShardSize::of_rows(wanted.terms.shard_rows);
                let shards = self.reader.read(name, name, || source.plan_shards(name, size)).await?;
                let mapping = self.designs.design(&wanted.mapping, wanted.terms.policy, &shards, &mut report.warnings);
                (mapping.await, shards, Default::default())
            }
        };
        describe(source, destination, &mapping, &shards, report).await?;
        (report.shards.exported, report.shards.reused) = (shards.len(), holding.len());
        report.shards.total += holding.len();
        if let Some(delta) = &mut report.sync {
            delta.rows_exported = shards.iter().map(|shard| shard.estimated_rows).sum();
            delta.rows_reused = holding.values().map(|receipt| receipt.source.checksum.rows).sum();
        }
        Ok(())
    }
}

/// Fills in the plan for exporting these shards.
async fn describe(
    source: &dyn Source,
    destination: &TargetSpec,
    mapping: &Mapping,
    shards: &[Shard],
    report: &mut TableReport,
) -> Result<()> {
    report.warnings.extend(mapping.notes().into_iter().chain(mapping.possible_losses()));
    let remarks = mapping.layout.iter().flat_map(|layout| &layout.remarks);
    report.warnings.extend(remarks.filter(|remark| remark.is_loss).map(|remark| remark.text.clone()));
    report.set_design(mapping);
    let columns = mapping.source_columns();
    let encoding = source.hash_encoding(&columns).await?;
    let explain =
        |bounds| source.explain(&Slice { table: mapping.source.clone(), columns: columns.clone(), bounds }, encoding);
    let source_sql = shards.first().map(|shard| explain(shard.bounds.clone())).transpose()?.unwrap_or_default();
    let estimated_rows = shards.iter().map(|shard| shard.estimated_rows).sum();
    report.shards.total = shards.len();
    let target_sql =
        destination.redshift().map(|address| redferry_redshift::explain(address, mapping)).unwrap_or_default();
    report.plan = Some(TablePlan { estimated_rows, ddl: mapping.ddl(), source_sql, target_sql });
    report.status = TableStatus::Planned;
    Ok(())
}
