//! Aggregates, over a group or over a window.

use redferry_core::SqlType;

use super::math::promoted;
use super::text::after;
use crate::convert::collation::Letters;
use crate::convert::query::Sort;
use crate::convert::types::{Family, MAX_PRECISION, decimal, varying, widest};
use crate::convert::{Level, Result, Translator, Value};
use crate::syntax::ast::{Call, OrderItem, Span};

/// Each aggregate of one argument, and its name in Redshift.
const AGGREGATES: [(&str, &str); 11] = [
    ("approx_count_distinct", "COUNT"),
    ("avg", "AVG"),
    ("count", "COUNT"),
    ("count_big", "COUNT"),
    ("max", "MAX"),
    ("min", "MIN"),
    ("stdev", "STDDEV_SAMP"),
    ("stdevp", "STDDEV_POP"),
    ("sum", "SUM"),
    ("var", "VAR_SAMP"),
    ("varp", "VAR_POP"),
];

impl Translator<'_> {
    /// A call without OVER, if it is an aggregate.
    pub(super) fn aggregate(&mut self, name: &str, call: &Call, span: Span) -> Result<Option<Value>> {
        let mark = self.uses.len();
        let value = match name {
            "grouping" | "grouping_id" => Some(self.grouping(name, call, span)?),
            "string_agg" => Some(self.ungrouped(|this| this.string_agg(call, span))?),
            _ => self.ungrouped(|this| this.summary(name, call, "", span))?,
        };
        let Some(value) = value else { return Ok(None) };
        let uses = self.uses.get(mark..).unwrap_or_default();
        if !uses.is_empty()
            && uses.iter().all(|used| used.depth < self.depth())
            && !self.is_expanding()
            && self.frames[self.depth()].is_block
        {
            let text = "this aggregate names only columns of the outer query, so it belongs to that; compute it in a derived table";
            return Err(self.manual(span, text));
        }
        let selecting = &mut self.frame().selecting;
        selecting.aggregates += 1;
        selecting.has_distinct_aggregate |= call.is_distinct;
        let is_empty = selecting.is_empty;
        if selecting.has_distinct_aggregate && selecting.list_order.is_some() {
            return Err(self
                .manual(span, "Redshift allows no LISTAGG beside a DISTINCT aggregate; compute them in two queries"));
        }
        Ok(Some(match (is_empty, value.nullable) {
            (false, _) => value,
            (true, true) => Value::null_of(value.sql_type),
            (true, false) => self.implicit(Value::integer(0), value.sql_type, span)?,
        }))
    }

    /// One of [`AGGREGATES`], if `name` is among them. `over` follows each call.
    pub(super) fn summary(&mut self, name: &str, call: &Call, over: &str, span: Span) -> Result<Option<Value>> {
        let Some(&(_, function)) = AGGREGATES.iter().find(|(own, _)| *own == name) else { return Ok(None) };
        let counted = if name == "count" { SqlType::Int } else { SqlType::BigInt };
        let count = |what: &str| Value {
            is_exact: name != "count",
            ..Value::new(format!("COUNT({what}){over}"), counted).not_null()
        };
        let value = match &call.arguments[..] {
            [] if call.has_star && function == "COUNT" => return Ok(Some(count("*"))),
            [argument] => self.value(argument)?,
            _ => return Err(self.manual(span, format!("{} takes one argument; correct the call", call.name))),
        };
        let distinct = if call.is_distinct || name == "approx_count_distinct" { "DISTINCT " } else { "" };
        self.is_repeatable &= name != "approx_count_distinct";
        let of = |function: &str, value: &Value, sql_type| {
            Value::new(format!("{function}({distinct}{value}){over}"), sql_type)
        };
        Ok(Some(match function {
            "COUNT" if distinct.is_empty() => count(&value.typed().sql),
            "COUNT" => count(&format!("DISTINCT {}", self.key(&value, span))),
            "MIN" | "MAX" => self.least_or_greatest(function, value.typed(), over, span),
            "SUM" | "AVG" => {
                let number = if matches!(value.sql_type, SqlType::TinyInt | SqlType::SmallInt) {
                    Value { sql_type: SqlType::Int, ..value }
                } else {
                    value
                };
                let number = promoted(self, &number, span)?;
                // The order of adding floats differs between runs.
                self.is_repeatable &= !number.sql_type.is_float();
                match (function, number.sql_type) {
                    ("SUM", SqlType::Decimal { scale, .. }) => {
                        of(function, &number, decimal(MAX_PRECISION, scale)).inexact()
                    }
                    // The average has at least six places, and Redshift's only those of its argument.
                    ("AVG", SqlType::Decimal { scale, .. }) => {
                        let wide = self.cast(number, decimal(MAX_PRECISION, scale.max(6)), span)?.exact();
                        of(function, &wide, wide.sql_type)
                    }
                    ("AVG", SqlType::Money) => of(function, &number.exact(), SqlType::Money).inexact(),
                    (_, sql_type) => Value { is_exact: sql_type == SqlType::Float, ..of(function, &number, sql_type) },
                }
            }
            _ => {
                self.is_repeatable = false;
                of(function, &self.cast(value, SqlType::Float, span)?, SqlType::Float)
            }
        }))
    }

    fn least_or_greatest(&mut self, function: &str, value: Value, over: &str, span: Span) -> Value {
        self.doubt_order(&value, function, span);
        // The folded text decides, and the text itself rides behind it.
        if value.sql_type.is_text() && self.is_unfolded(&value) && !value.text.is_caseless() {
            let both = format!("{} || CHR(1) || {}", value.trimmed().lowered().operand(), value.operand());
            return value.written(format!("SPLIT_PART({function}({both}){over}, CHR(1), 2)")).or_null();
        }
        value.written(format!("{function}({value}){over}")).or_null()
    }

    fn grouping(&mut self, name: &str, call: &Call, span: Span) -> Result<Value> {
        let mut bits = Vec::new();
        for (place, argument) in call.arguments.iter().rev().enumerate().take(31) {
            let value = self.ungrouped(|this| this.value(argument))?;
            let key = self.frame().selecting.group_of(&value).map(|group| group.key.sql.clone());
            let key = key.ok_or_else(|| self.manual(span, "GROUPING names what GROUP BY does not; correct it"))?;
            bits.insert(
                0,
                if place == 0 { format!("GROUPING({key})") } else { format!("{} * GROUPING({key})", 1_u32 << place) },
            );
        }
        let sql_type = if name == "grouping" { SqlType::TinyInt } else { SqlType::Int };
        Ok(Value::new(bits.join(" + "), sql_type).not_null().inexact().binding(if bits.len() > 1 {
            Level::Sum
        } else {
            Level::Atom
        }))
    }

    /// What a window or WITHIN GROUP sorts by, as it is before any folding. A constant sorts nothing.
    pub(super) fn sorts(&mut self, order: &[OrderItem], place: &str) -> Result<Vec<Sort>> {
        let mut sorts = Vec::new();
        for item in order {
            let value = self.value(&item.value)?;
            if value.constant.is_none() {
                self.doubt_order(&value, place, item.value.span);
                sorts.push(Sort { value, is_descending: item.is_descending });
            }
        }
        Ok(sorts)
    }

    pub(super) fn order_by(&self, sorts: &[Sort]) -> String {
        Sort::clause(&sorts.iter().map(|sort| Sort { value: self.sort_key(&sort.value), ..*sort }).collect::<Vec<_>>())
    }

    /// LISTAGG skips empty texts (RS-SQL-6), so each gets its separator in front, and the first is cut off.
    fn string_agg(&mut self, call: &Call, span: Span) -> Result<Value> {
        let [value, separator] = &self.values(&call.arguments)?[..] else {
            return Err(self.manual(span, "STRING_AGG takes a value and a separator; correct the call"));
        };
        let (text, separator) = (self.text(value.clone(), span)?, self.concat(vec![separator.clone()], span)?);
        let sorts = self.sorts(&call.within_group, "STRING_AGG")?;
        self.is_repeatable &= sorts.iter().any(|sort| sort.value.sql == value.sql)
            || self.is_unique(&Vec::from_iter(sorts.iter().map(|sort| sort.value.clone())));
        let order = self.order_by(&sorts);
        if self.frame().selecting.list_order.replace(order.clone()).is_some_and(|earlier| earlier != order) {
            return Err(self
                .manual(span, "all LISTAGGs of a query must have one order in Redshift; compute them in two queries"));
        }
        let all = match separator.as_text().filter(|_| text.text.is_filled) {
            Some(separator) => self.list_of(&text, separator, &order, span),
            None => {
                let item = self.joined(vec![separator.clone(), text.clone()], span)?;
                let all = self.list_of(&item, "", &order, span);
                all.then(format!("SUBSTRING({all}, {})", after(&separator)), all.sql_type)
            }
        };
        Ok(Value {
            sql_type: if value.sql_type.is_text() { widest(text.sql_type) } else { varying(true, Some(4000)) },
            ..all
        })
    }

    /// `order` is an ORDER BY, or nothing.
    pub fn list_of(&mut self, item: &Value, separator: &str, order: &str, span: Span) -> Value {
        self.inform(span, "LISTAGG fails if its result passes 65,535 bytes");
        if self.needs.is_empty() && !self.has_temporary_tables() {
            self.review(span, "Redshift runs LISTAGG only in a query that reads a table");
        }
        let order = if order.is_empty() { String::new() } else { format!(" WITHIN GROUP ({order})") };
        let mut all = Value::new(
            format!("LISTAGG({}, {}){order}", item.clone().typed(), Value::string(separator, false)),
            item.sql_type,
        );
        all.text = item.text.changed();
        all.text.is_filled = true;
        if separator.contains(char::is_alphabetic) {
            all.text.letters = Letters::Any;
        }
        all
    }
}
