//! Reads a DataFusion filter as a [`Condition`] on a table's columns.

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Operator};
use datafusion::prelude::Expr;
use redferry_core::TargetType;
use redferry_core::pushdown::{Condition, Test};

use super::ServerTable;
use super::thresholds::Thresholds;

/// SQL Server can run out of resources on a list of many thousands.
const MOST_VALUES: usize = 1000;
const MOST_DEPTH: usize = 16;

pub(super) fn of(table: &dyn ServerTable, filter: &Expr) -> Condition {
    let reaches_out = |expr: &Expr| {
        Ok(matches!(
            expr,
            Expr::OuterReferenceColumn(..)
                | Expr::Exists(_)
                | Expr::InSubquery(_)
                | Expr::SetComparison(_)
                | Expr::ScalarSubquery(_)
        ))
    };
    if filter.exists(reaches_out).unwrap_or(true) {
        return Condition::Unknown;
    }
    Columns { table, schema: table.schema() }.rows_where(filter, true, 0)
}

pub(super) fn unqualified(expr: Expr) -> Expr {
    unnormalize_col(expr.unalias_nested().data)
}

struct Columns<'a> {
    table: &'a dyn ServerTable,
    schema: SchemaRef,
}

/// A column under some casts, the innermost first.
struct Operand<'a> {
    column: usize,
    casts: Vec<&'a DataType>,
}

impl Columns<'_> {
    /// The rows for which `expr` is `wanted`, and so not NULL.
    fn rows_where(&self, expr: &Expr, wanted: bool, depth: usize) -> Condition {
        let deeper = |expr, wanted| self.rows_where(expr, wanted, depth + 1);
        let known = match expr {
            _ if depth > MOST_DEPTH => None,
            Expr::Alias(alias) => Some(deeper(&alias.expr, wanted)),
            Expr::Not(inner) => Some(deeper(inner, !wanted)),
            Expr::IsTrue(inner) if wanted => Some(deeper(inner, true)),
            Expr::IsFalse(inner) if wanted => Some(deeper(inner, false)),
            Expr::Literal(ScalarValue::Boolean(value), _) if *value == Some(wanted) => Some(Condition::All(Vec::new())),
            Expr::Literal(ScalarValue::Boolean(_), _) => Some(Condition::Any(Vec::new())),
            Expr::IsNull(inner) => self.is_null(inner, wanted),
            Expr::IsNotNull(inner) => self.is_null(inner, !wanted),
            Expr::Column(_) => self.among(expr, &[&ScalarValue::from(wanted)], false),
            Expr::InList(InList { expr, list, negated }) if (1..=MOST_VALUES).contains(&list.len()) => {
                let values: Option<Vec<_>> = list.iter().map(Expr::as_literal).collect();
                values.and_then(|values| self.among(expr, &values, *negated == wanted))
            }
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let join = if (*op == Operator::And) == wanted { Condition::All } else { Condition::Any };
                let terms = Some(split_binary(expr, *op)).filter(|terms| terms.len() <= MOST_VALUES);
                terms.map(|terms| join(terms.into_iter().map(|term| deeper(term, wanted)).collect()))
            }
            Expr::BinaryExpr(comparison) => self.comparison(comparison, wanted),
            _ => None,
        };
        known.unwrap_or(Condition::Unknown)
    }

    fn operand<'a>(&self, expr: &'a Expr) -> Option<Operand<'a>> {
        match expr {
            Expr::Column(column) => {
                Some(Operand { column: self.schema.index_of(&column.name).ok()?, casts: Vec::new() })
            }
            Expr::Cast(cast) => {
                let mut operand = self.operand(&cast.expr)?;
                operand.casts.push(cast.field.data_type());
                Some(operand)
            }
            _ => None,
        }
    }

    fn thresholds<'a>(&self, Operand { column, casts }: &'a Operand) -> Option<Thresholds<'a>> {
        Thresholds::new(self.table.target_type(*column), self.schema.field(*column).data_type(), casts)
    }

    fn is_null(&self, expr: &Expr, wanted: bool) -> Option<Condition> {
        let operand = self.operand(expr).filter(|operand| operand.casts.is_empty())?;
        Some(Condition::Column(operand.column, if wanted { Test::Null } else { Test::NotNull }))
    }

    fn comparison(&self, BinaryExpr { left, op, right }: &BinaryExpr, wanted: bool) -> Option<Condition> {
        let (expr, op, value) = match left.as_literal() {
            Some(value) => (right, op.swap()?, value),
            None => (left, *op, right.as_literal()?),
        };
        let (is_above, takes_equal) = match if wanted { op } else { op.negate()? } {
            Operator::Eq => return self.among(expr, &[value], false),
            Operator::NotEq => return self.among(expr, &[value], true),
            Operator::Gt => (true, false),
            Operator::GtEq => (true, true),
            Operator::Lt => (false, false),
            Operator::LtEq => (false, true),
            _ => return None,
        };
        let operand = self.operand(expr)?;
        let test = if let Some((from, to)) = self.around_float(&operand, value) {
            Test::Floats { from: is_above.then_some(from), to: (!is_above).then_some(to) }
        } else {
            let equal = self.thresholds(&operand)?.equal_to(value)?;
            let edge = if is_above == takes_equal { equal.start } else { equal.end };
            let span = if is_above { edge..i128::MAX } else { i128::MIN..edge };
            Test::Spans { spans: vec![span], negated: false }
        };
        Some(Condition::Column(operand.column, test))
    }

    fn among(&self, expr: &Expr, values: &[&ScalarValue], negated: bool) -> Option<Condition> {
        let operand = self.operand(expr)?;
        // A value may be the one that NULL stands for, so none is known to be outside such a list.
        if negated && values.iter().any(|value| value.is_null()) {
            return Some(Condition::Any(Vec::new()));
        }
        let values = values.iter().filter(|value| !value.is_null());
        let test = match self.table.target_type(operand.column) {
            TargetType::Varchar(_) if operand.casts.iter().all(|to| to.is_string()) => {
                let texts = values.map(|value| Some(value.try_as_str()??.to_owned()));
                Test::Texts { texts: texts.collect::<Option<_>>()?, negated }
            }
            TargetType::Real | TargetType::Double if !negated => {
                let near = |value: &&ScalarValue| {
                    let (from, to) = self.around_float(&operand, value)?;
                    Some(Condition::Column(operand.column, Test::Floats { from: Some(from), to: Some(to) }))
                };
                return values.map(near).collect::<Option<_>>().map(Condition::Any);
            }
            _ => {
                let thresholds = self.thresholds(&operand)?;
                Test::Spans { spans: values.map(|value| thresholds.equal_to(value)).collect::<Option<_>>()?, negated }
            }
        };
        Some(Condition::Column(operand.column, test))
    }

    /// Bounds a little below and above `value`, if the operand is a float column. Neither is subnormal.
    fn around_float(&self, operand: &Operand, value: &ScalarValue) -> Option<(f64, f64)> {
        let is_float = matches!(self.table.target_type(operand.column), TargetType::Real | TargetType::Double);
        let value = match *value {
            _ if !is_float || operand.casts.iter().any(|&to| *to != DataType::Float64) => return None,
            ScalarValue::Float32(value) => value?.into(),
            ScalarValue::Float64(value) => value?,
            _ => return None,
        };
        let margin = if value == 0.0 { 1e-300 } else { value.abs() * 1e-12 };
        Some((value - margin, value + margin)).filter(|(from, to)| from.is_normal() && to.is_normal())
    }
}
