//! One aggregate of a query: what the server computes of it, and how those parts are merged.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::error::Result;
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::prelude::{Expr, cast, ident, lit, when};
use redferry_core::pushdown::Item;

#[derive(Clone, Copy)]
pub(super) enum Total {
    Plain(Item),
    /// A server's own AVG rounds otherwise, so this is a sum and a count.
    Average(usize),
}

/// The aggregates' columns in a summary, and the expressions that merge them.
pub(super) struct Parts<'a> {
    summary: &'a str,
    pub(super) fields: Vec<Field>,
    pub(super) merges: Vec<Expr>,
}

impl<'a> Parts<'a> {
    pub(super) fn new(summary: &'a str) -> Self {
        Self { summary, fields: Vec::new(), merges: Vec::new() }
    }

    /// Adds a column, and returns its merged value.
    fn add(&mut self, data_type: &DataType, merge: fn(Expr) -> Expr) -> Expr {
        let [part, merged] = ["part", "total"].map(|kind| format!("{}_{kind}_{}", self.summary, self.fields.len()));
        self.fields.push(Field::new(&part, data_type.clone(), true));
        self.merges.push(merge(ident(part)).alias(&merged));
        ident(merged)
    }
}

pub(super) fn position(schema: &Schema, expr: &Expr) -> Option<usize> {
    schema.index_of(&expr.try_as_col()?.name).ok()
}

impl Total {
    pub(super) fn of(schema: &Schema, expr: &Expr) -> Option<Self> {
        use DataType::{Decimal128, Float64, Int16, Int32, Int64};
        let Expr::AggregateFunction(AggregateFunction { func, params }) = expr else { return None };
        let (column, cast_to) = match params.args.as_slice() {
            _ if params.distinct || params.filter.is_some() || !params.order_by.is_empty() => return None,
            [Expr::Literal(value, _)] if *func == count_udaf() && !value.is_null() => {
                return Some(Self::Plain(Item::Rows));
            }
            [Expr::Cast(cast)] => (&*cast.expr, Some(cast.field.data_type())),
            [column] => (column, None),
            _ => return None,
        };
        let at = position(schema, column)?;
        Some(match (schema.field(at).data_type(), cast_to) {
            // DataFusion averages integers as floats, which hold no bigint exactly.
            (Int16 | Int32, Some(Float64)) | (Decimal128(..), None) if *func == avg_udaf() => Self::Average(at),
            (Int16 | Int32, Some(Int64)) | (_, None) if *func == sum_udaf() => Self::Plain(Item::Sum(at)),
            (_, None) if *func == count_udaf() => Self::Plain(Item::Count(at)),
            (_, None) if *func == min_udaf() => Self::Plain(Item::Min(at)),
            (_, None) if *func == max_udaf() => Self::Plain(Item::Max(at)),
            _ => return None,
        })
    }

    pub(super) fn items(self) -> Vec<Item> {
        match self {
            Self::Plain(item) => vec![item],
            Self::Average(at) => vec![Item::Sum(at), Item::Count(at)],
        }
    }

    /// The aggregate's value as a `result`. It adds a part for each of its [`Self::items`].
    pub(super) fn merged(self, table: &Schema, result: &DataType, parts: &mut Parts) -> Result<Expr> {
        Ok(match self {
            Self::Plain(Item::Min(_)) => parts.add(result, min),
            Self::Plain(Item::Max(_)) => parts.add(result, max),
            // Each sum of decimals adds digits.
            Self::Plain(Item::Sum(_)) => cast(parts.add(result, sum), result.clone()),
            Self::Plain(_) => {
                let count = parts.add(result, sum);
                when(count.clone().is_not_null(), count).otherwise(lit(0i64))?
            }
            Self::Average(at) => {
                let scale = if let DataType::Decimal128(_, scale) = table.field(at).data_type() { *scale } else { 0 };
                let (total, count) =
                    (parts.add(&DataType::Decimal128(38, scale), sum), parts.add(&DataType::Int64, sum));
                match result {
                    DataType::Float64 => cast(total, DataType::Float64) / cast(count, DataType::Float64),
                    // Like AVG, a division keeps four more decimals and cuts the rest.
                    _ => cast(total / cast(count, DataType::Decimal128(20, 0)), result.clone()),
                }
            }
        })
    }
}
