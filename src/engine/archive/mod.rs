//! The SQL of an archive: its condition and its partition expression, and the tables that they run over.

mod days;
mod tables;
mod text;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, UInt64Type};
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::empty::EmptyTable;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use futures::{StreamExt, TryStreamExt};
use redferry_archive::{Field, Key, Layout, Rows};
use redferry_core::{Column, Error, Mapping, Policy, Result, SqlType, Table, TableName, TargetType, quote_redshift};
pub(super) use tables::tables_of;
pub(crate) use text::{TextFile, text_rows};

use super::fault::from_engine;
use super::{Query, QueryEngine, context, is_volatile, target_table};
use crate::target::Redshift;

const ROW_NUMBER: &str = "redferry row";

/// A query of one table, named `chosen`.
async fn plan_over(table: Arc<dyn TableProvider>, sql: &str) -> Result<(SessionContext, LogicalPlan)> {
    let context = context(SessionConfig::new())?;
    context.register_table("chosen", table).map_err(from_engine)?;
    let statement = Query::new(sql)?.parse()?;
    let plan = context.state().statement_to_plan(statement).await.map_err(from_engine)?;
    Ok((context, plan))
}

async fn rows_over(table: Arc<dyn TableProvider>, sql: &str) -> Result<Rows> {
    let (context, plan) = plan_over(table, sql).await?;
    let plan = days::with_divided_days(plan).map_err(from_engine)?;
    let rows = DataFrame::new(context.state(), plan).execute_stream().await.map_err(from_engine)?;
    Ok(rows.map_err(QueryEngine::fault).boxed())
}

/// Later rounds evaluate it again, so it must depend on the row alone.
async fn plan_of_rows(fields: &[Field], sql: &str) -> Result<(SessionContext, LogicalPlan)> {
    let (context, plan) = plan_over(Arc::new(EmptyTable::new(Layout::schema_of(fields))), sql).await?;
    let mut is_plain = true;
    let walked = plan.apply_with_subqueries(|node| {
        is_plain &= matches!(node, LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::TableScan(_));
        Ok(TreeNodeRecursion::Continue)
    });
    walked.map_err(from_engine)?;
    if !is_plain || is_volatile(&plan)? {
        return Err(Error::usage("it must depend on the row alone")
            .with_hint("Leave out subqueries, aggregates and random values; only WHERE may read the clock"));
    }
    Ok((context, plan))
}

/// The partition column that the expression gives for rows with these columns.
pub(crate) async fn partition_key(fields: &[Field], expression: &str, name: Option<&str>) -> Result<Key> {
    let (_, plan) = plan_of_rows(fields, &format!("SELECT {expression} FROM chosen")).await?;
    let expressions = plan.expressions();
    let [only] = expressions.as_slice() else { return Err(Error::usage("PARTITION BY takes one expression")) };
    let own = only.try_as_col().and_then(|column| fields.iter().position(|field| field.name == column.name));
    let unnamed = || Error::usage("the partition column has no name").with_hint("Add one, as in AS _dt");
    let name = name.or(own.map(|at| fields[at].name.as_str())).ok_or_else(unnamed)?;
    let (position, computed) = (own.filter(|&at| fields[at].name == name), plan.schema().field(0).data_type());
    let target_type = Key::type_of(computed).map(|computed| position.map_or(computed, |at| fields[at].target_type))?;
    Ok(Key { name: name.into(), target_type, expression: expression.into(), position })
}

/// What is known of a condition.
#[derive(Default)]
pub(crate) struct CutOff {
    pub(crate) bound: Option<(String, i64)>,
    /// In Redshift's SQL. It lets at least the condition's rows pass.
    pub(crate) filter: Option<String>,
}

pub(crate) async fn cut_off(fields: &[Field], condition: &str, redshift: Option<&Redshift>) -> Result<CutOff> {
    let (context, plan) = plan_of_rows(fields, &format!("SELECT * FROM chosen WHERE {condition}")).await?;
    let mut plan = &context.state().optimize(&plan).map_err(from_engine)?;
    while let LogicalPlan::Projection(projection) = plan {
        plan = projection.input.as_ref();
    }
    let LogicalPlan::Filter(filter) = plan else { return Ok(CutOff::default()) };
    let mapping = mapping_of(TableName::default(), fields.iter().map(|it| (it.name.as_str(), it.target_type)))?;
    let known = redshift.map(|redshift| target_table::condition(redshift, mapping, &filter.predicate));
    let in_redshift = known.and_then(|known| redferry_redshift::hot_filter(fields, &known));
    Ok(CutOff { bound: bound(&filter.predicate), filter: in_redshift })
}

/// The first time, or else the first number, that something is held below, and the rest of the predicate as text.
fn bound(predicate: &Expr) -> Option<(String, i64)> {
    let parts = split_conjunction(predicate);
    let below = |(at, part): (usize, &&Expr)| {
        let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Lt | Operator::LtEq), right }) = part else {
            return None;
        };
        let edge = right.as_literal()?;
        let kind = Some(edge.data_type()).filter(|kind| kind.is_integer() || kind.is_temporal())?;
        let ScalarValue::Int64(Some(edge)) = edge.cast_to(&DataType::Int64).ok()? else { return None };
        Some((kind.is_integer(), at, format!("{left} {op} {kind}"), edge))
    };
    let (_, at, own, edge) = parts.iter().enumerate().filter_map(below).min()?;
    let others = parts.iter().enumerate().filter(|(other, _)| *other != at).map(|(_, part)| format!(" AND ({part})"));
    Some((own + &String::from_iter(others), edge))
}

/// The positions of the values that meet a condition on the column `name`.
pub(crate) async fn values_where(name: &str, values: ArrayRef, condition: &str) -> Result<Vec<usize>> {
    let numbers: ArrayRef = Arc::new(UInt64Array::from_iter_values(0..values.len() as u64));
    let batch = RecordBatch::try_from_iter([(name, values), (ROW_NUMBER, numbers)]).map_err(Error::internal)?;
    let table = MemTable::try_new(batch.schema(), vec![vec![batch]]).map_err(from_engine)?;
    let sql = format!("SELECT {} FROM chosen WHERE {condition}", quote_redshift(ROW_NUMBER));
    let batches: Vec<RecordBatch> = rows_over(Arc::new(table), &sql).await?.try_collect().await?;
    let numbers = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<UInt64Type>().values());
    Ok(numbers.map(|&number| number as usize).collect())
}

/// A read goes only by the target's side of a mapping, so any type will do for the source's.
pub(super) fn mapping_of<'a>(name: TableName, held: impl Iterator<Item = (&'a str, TargetType)>) -> Result<Mapping> {
    let held: Vec<_> = held.collect();
    let columns = held.iter().map(|&(name, _)| Column::new(name, SqlType::Int, true)).collect();
    let mut mapping = Mapping::new(&Table { columns, ..Table::default() }, name, Policy::Fail)?;
    for (column, (name, target_type)) in mapping.columns.iter_mut().zip(held) {
        (column.name, column.target_type) = (name.into(), target_type);
    }
    Ok(mapping)
}
