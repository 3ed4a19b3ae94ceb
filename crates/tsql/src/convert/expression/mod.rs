//! Values and conditions.

mod arithmetic;
mod choice;
mod condition;
mod like;
mod subquery;

pub use condition::both;
pub use like::Pattern;
use redferry_core::{Length, SqlType};

use super::cast::Conversion;
use super::collation::Collation;
use super::names::is_same;
use super::translator::with_room;
use super::types::{Family, MAX_PRECISION, decimal};
use super::value::Constant;
use super::{Level, Result, Translator, Value, routine};
use crate::Note;
use crate::syntax::ast::{Expr, ExprKind, Span};

impl Translator<'_> {
    /// Inside [`Self::scoped`], columns are always qualified, so that no variable can be taken for one.
    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        let value = with_room(|| self.selected(expr, Self::own_value))?;
        self.count(&value.sql, expr.span)?;
        Ok(value)
    }

    pub fn values(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// A BOOLEAN, which is NULL where T-SQL says UNKNOWN.
    pub fn condition(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.value(expr)?;
        match value.sql_type {
            SqlType::Bit => Ok(value),
            other => {
                Err(self.manual(expr.span, format!("a value of {other} is no condition; compare it with something")))
            }
        }
    }

    fn own_value(&mut self, expr: &Expr) -> Result<Value> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Null => Ok(Value::null()),
            ExprKind::Number(digits) => self.number(digits, span),
            ExprKind::Money(digits) => {
                let number = self.number(digits, span)?;
                self.implicit(number, SqlType::Money, span)
            }
            ExprKind::Text { value, is_unicode } => Ok(self.text_literal(value, *is_unicode, span)),
            ExprKind::Binary(bytes) => {
                let digits = hex::encode(bytes);
                let length = if bytes.len() > 8000 { Length::Max } else { Length::UpTo(bytes.len().max(1) as u32) };
                Ok(Value::new(format!("FROM_HEX('{digits}')"), SqlType::Binary(length)).not_null())
            }
            ExprKind::Variable(name) => self.variable_value(name, span),
            ExprKind::Column(name) => self.column(name, span),
            ExprKind::Negate(value) => self.value(value).and_then(|value| self.negate(value, span)),
            ExprKind::BitNot(value) => self.value(value).and_then(|value| self.complement(value, span)),
            ExprKind::Arithmetic(left, operator, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.arithmetic(left, *operator, right, span)
            }
            ExprKind::Call(call) => self.call(call, span),
            ExprKind::Method { on, name, arguments } => self.method(on, name, arguments.as_deref(), span),
            ExprKind::StaticMethod { on, name, .. } => {
                Err(self.manual(span, format!("Redshift has no {on}::{name}; use its own spatial or text functions")))
            }
            ExprKind::Cast { value, to, style, is_try } => {
                let (value, to) = (self.value(value)?, self.sized_type(to, 30, span)?);
                let style =
                    style.as_ref().map(|style| self.whole_constant(style, "the style of CONVERT")).transpose()?;
                self.change(value, to, Conversion { style, is_try: *is_try, ..Conversion::default() }, span)
            }
            ExprKind::Parse { value, to, culture, is_try } => {
                let (value, to) = (self.value(value)?, self.sized_type(to, 30, span)?);
                let culture = culture.as_ref().map(|culture| self.value(culture)).transpose()?;
                self.require_english(culture.as_ref(), span)?;
                self.review(span, "PARSE becomes a CAST, which reads fewer forms of numbers and dates");
                self.change(value, to, Conversion { is_try: *is_try, ..Conversion::default() }, span)
            }
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref(), span)
            }
            ExprKind::Collate(value, name) => self.value(value).map(|value| self.collate(value, name)),
            ExprKind::AtTimeZone(value, zone) => {
                let (value, zone) = (self.value(value)?, self.value(zone)?);
                self.at_time_zone(value, &zone, span)
            }
            ExprKind::NextValue { sequence, order } => routine::next_value(self, sequence, order, span),
            ExprKind::Subquery(query) => self.scalar_subquery(query),
            ExprKind::Default | ExprKind::Identity { .. } => {
                Err(self.manual(span, "DEFAULT or IDENTITY cannot be converted in this place; write the value itself"))
            }
            _ => self.predicate(expr),
        }
    }

    /// An integer that must be known now. `what` names it for the user.
    pub fn whole_constant(&mut self, expr: &Expr, what: &str) -> Result<i128> {
        self.value(expr)?
            .as_integer()
            .ok_or_else(|| self.manual(expr.span, format!("{what} varies; make it a constant")))
    }

    pub fn number(&self, written: &str, span: Span) -> Result<Value> {
        if written.contains(['e', 'E']) {
            // T-SQL allows `1e`.
            let sql =
                format!("CAST({written}{} AS DOUBLE PRECISION)", if written.ends_with(['e', 'E']) { "0" } else { "" });
            return Ok(Value::new(sql, SqlType::Float).not_null().fixed(Constant::Other));
        }
        if let Ok(number) = written.parse::<i32>() {
            return Ok(Value { is_literal: true, ..Value::integer(number.into()) });
        }
        let (whole, fraction) = written.split_once('.').unwrap_or((written, ""));
        let whole = whole.trim_start_matches('0');
        if whole.len() + fraction.len() > MAX_PRECISION.into() {
            return Err(self.manual(span, format!("{written} has more than {MAX_PRECISION} digits; shorten it")));
        }
        let sql_type = decimal((whole.len() + fraction.len()).max(1) as u8, fraction.len() as u8);
        let whole = if whole.is_empty() { "0" } else { whole };
        let sql = match fraction {
            "" => format!("CAST({whole} AS {})", sql_type.target()),
            _ => format!("{whole}.{fraction}"),
        };
        Ok(Value::new(sql, sql_type).not_null().fixed(Constant::Other).inexact())
    }

    fn text_literal(&mut self, text: &str, is_unicode: bool, span: Span) -> Value {
        let collation = self.database.input.schema.collation.as_deref().unwrap_or_default().to_lowercase();
        let is_western = |character: char| character <= 'ÿ' || "€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ".contains(character);
        if !is_unicode && collation.contains("latin1") && !collation.contains("utf8") && !text.chars().all(is_western) {
            self.review(span, "a literal without N has characters that SQL Server turns into ?, and Redshift keeps");
        }
        if text.contains('\0') {
            self.review(span, "a NUL character is left out of a literal, since no statement may hold one");
        }
        Value::string(&text.replace('\0', ""), is_unicode)
    }

    pub fn variable_value(&mut self, name: &str, span: Span) -> Result<Value> {
        match (self.variable(name).cloned(), self.arguments_depth) {
            (Some(value), Some(depth)) if self.is_expanding() && value.constant.is_none() => {
                Ok(self.use_column(depth, value, None))
            }
            (Some(value), _) => Ok(value),
            (None, _) if name.starts_with("@@") => self.system_variable(name, span),
            (None, _) => Err(self.manual(span, format!("the variable {name} is not declared; declare it"))),
        }
    }

    fn collate(&self, mut value: Value, name: &str) -> Value {
        let collation =
            if is_same(name, "database_default") { self.database.collation } else { Collation::named(Some(name)) };
        value.text.collation = Some(Collation { is_explicit: true, ..collation });
        if collation.ignores_case { value } else { value.sensitive() }
    }

    fn method(&mut self, on: &Expr, name: &str, arguments: Option<&[Expr]>, span: Span) -> Result<Value> {
        if let (ExprKind::Subquery(query), Some(arguments)) = (&on.kind, arguments)
            && let Some(joined) = self.text_of_xml(query, name, arguments, span)?
        {
            return Ok(joined);
        }
        let owner = self.value(on)?;
        self.method_of(owner, name, arguments.unwrap_or_default(), span)
    }

    pub fn method_of(&mut self, owner: Value, name: &str, arguments: &[Expr], span: Span) -> Result<Value> {
        match (owner.sql_type, name.to_ascii_lowercase().as_str()) {
            (SqlType::Xml, "value") => self.xml_value(&owner, arguments, span),
            // The target stores a hierarchyid as its path, such as /1/2/.
            (SqlType::HierarchyId, "tostring") => {
                Ok(owner.then(&owner.sql, SqlType::NChar(Length::UpTo(4000))).caseless())
            }
            (SqlType::HierarchyId, "getlevel") => {
                let sql = format!("LEN({owner}) - LEN(REPLACE({owner}, '/', '')) - 1");
                Ok(owner.then(sql, SqlType::SmallInt).binding(Level::Sum).inexact())
            }
            (SqlType::HierarchyId, "isdescendantof") if arguments.len() == 1 => {
                let parent = self.value(&arguments[0])?;
                let sql = format!("LEFT({owner}, LEN({parent})) = {}", parent.operand());
                Ok(Value::of(sql, SqlType::Bit, &[&owner, &parent]).binding(Level::Comparison))
            }
            (SqlType::HierarchyId, "getancestor") if arguments.len() == 1 => {
                let steps =
                    format!("'([^/]+/){{{}}}$'", self.whole_constant(&arguments[0], "the level of GetAncestor")?);
                Ok(owner
                    .written(format!("CASE WHEN {owner} ~ {steps} THEN REGEXP_REPLACE({owner}, {steps}, '') END"))
                    .or_null())
            }
            _ => Err(self.no_method(&owner, name, span)),
        }
    }

    pub fn no_method(&self, owner: &Value, name: &str, span: Span) -> Note {
        let advice = match owner.sql_type {
            SqlType::Xml => "Redshift has no XQuery, so store the parts that are needed in columns, or as SUPER",
            spatial if spatial.is_spatial() => "use Redshift's ST_ functions on ST_GeomFromWKB of the column",
            _ => "rewrite it with functions on text",
        };
        self.manual(span, format!("the method {name} of {} is not converted; {advice}", owner.sql_type))
    }
}
