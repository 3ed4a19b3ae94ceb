//! A quicker way from a timestamp to its day, which is what most archives are partitioned by.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use datafusion::arrow::temporal_conversions::MICROSECONDS_IN_DAY;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable, LogicalPlan, Volatility, create_udf};

const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// Arrow casts a timestamp to a date by way of the calendar. A division does the same for a column without a zone.
pub(super) fn with_divided_days(plan: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(projection) = &plan else { return Ok(plan) };
    let (input, names) = (projection.input.schema().clone(), NamePreserver::new(&plan));
    let rewrite = |expression: Expr| {
        let name = names.save(&expression);
        expression.transform_up(|part| divided(part, &input)).map(|new| new.update_data(|new| name.restore(new)))
    };
    plan.map_expressions(rewrite).data()
}

fn divided(expression: Expr, input: &DFSchema) -> Result<Transformed<Expr>> {
    let Expr::Cast(cast) = &expression else { return Ok(Transformed::no(expression)) };
    let is_timestamp = cast.expr.try_as_col().is_some() && cast.expr.get_type(input)? == TIMESTAMP;
    if !is_timestamp || expression.get_type(input)? != DataType::Date32 {
        return Ok(Transformed::no(expression));
    }
    let day_of = create_udf("day_of", vec![TIMESTAMP], DataType::Date32, Volatility::Immutable, Arc::new(days));
    Ok(Transformed::yes(day_of.call(vec![cast.expr.as_ref().clone()])))
}

fn days(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let times = arguments[0].to_array(1)?;
    let day = |micros: i64| micros.div_euclid(MICROSECONDS_IN_DAY) as i32;
    Ok(ColumnarValue::Array(Arc::new(times.as_primitive::<TimestampMicrosecondType>().unary::<_, Date32Type>(day))))
}
