//! TOP and OFFSET. LIMIT serves for a constant count of a whole query, and ranks serve for the rest.

use redferry_core::SqlType;

use super::block::{Block, Sort};
use crate::convert::types::Family;
use crate::convert::value::list;
use crate::convert::{Level, Result, Translator, Value};
use crate::syntax::ast::{Query, Span, Top};

impl Translator<'_> {
    pub(super) fn top(&mut self, block: Block, top: &Top, span: Span) -> Result<Block> {
        let count = self.value(&top.count)?;
        let is_all = if top.is_percent {
            count.as_integer() == Some(100)
        } else {
            block.shape.is_total && count.as_integer() > Some(0)
        };
        if is_all {
            return Ok(block);
        }
        self.doubt_cut(&block, "TOP", top.with_ties, span);
        if let Some(count) = count.as_integer().filter(|_| !top.is_percent && !top.with_ties && block.keys.is_empty()) {
            return Ok(limited(block, format!("LIMIT {count}")));
        }
        let count = if count.sql_type.is_number() { count } else { self.cast(count, SqlType::BigInt, span)? };
        let (mut block, rank, total) = ranked(block, if top.with_ties { "RANK" } else { "ROW_NUMBER" }, top.is_percent);
        // A share of the rows is rounded up.
        block.filters.push(match total {
            Some(total) => format!("({rank} - 1) * 100 < {total} * {}", count.operand()),
            None => format!("{rank} <= {}", count.at(Level::Sum)),
        });
        Ok(block)
    }

    pub(super) fn skip_and_fetch(&mut self, block: Block, query: &Query) -> Result<Block> {
        let Some(offset) = &query.offset else { return Ok(block) };
        let (offset, fetch) = (self.value(offset)?, query.fetch.as_ref().map(|fetch| self.value(fetch)).transpose()?);
        if offset.as_integer() == Some(0) && fetch.is_none() {
            return Ok(block);
        }
        self.doubt_cut(&block, "OFFSET", false, query.span);
        if block.keys.is_empty() && std::iter::once(&offset).chain(&fetch).all(|count| count.as_integer().is_some()) {
            let limit = fetch.map(|fetch| format!("LIMIT {fetch} ")).unwrap_or_default();
            return Ok(limited(block, format!("{limit}OFFSET {offset}")));
        }
        let (mut block, rank, _) = ranked(block, "ROW_NUMBER", false);
        block.filters.push(format!("{rank} > {}", offset.at(Level::Sum)));
        block.filters.extend(fetch.map(|fetch| format!("{rank} - {} <= {}", offset.operand(), fetch.at(Level::Sum))));
        Ok(block)
    }

    fn doubt_cut(&mut self, block: &Block, place: &str, keeps_ties: bool, span: Span) {
        block.order.iter().for_each(|sort| self.doubt_order(&sort.value, place, span));
        if block.order.is_empty() {
            self.inform(
                span,
                format!("no ORDER BY says which rows {place} takes, so the two engines may choose different ones"),
            );
        }
        let is_sorted = |value: &Value| block.order.iter().any(|sort| sort.value.sql == value.sql);
        self.is_repeatable &=
            keeps_ties || block.shape.is_order_unique || block.columns.iter().all(|column| is_sorted(&column.value));
    }
}

fn limited(block: Block, limit: String) -> Block {
    let mut block = if block.limit.is_empty() { block } else { block.wrap() };
    (block.limit, block.shape.is_plain, block.shape.is_total) = (limit, false, false);
    block
}

/// The block, the rank of each row among those of its keys, and if wanted their number.
fn ranked(block: Block, function: &str, counts: bool) -> (Block, String, Option<String>) {
    let has_window = block.order.iter().any(|sort| sort.value.sql.contains(" OVER ("));
    let mut block = if has_window || block.is_distinct || !block.limit.is_empty() { block.wrap() } else { block };
    let width = block.columns.len();
    let partition = list(block.keys.iter().map(|key| &key.value), ", ");
    let partition = if partition.is_empty() { partition } else { format!("PARTITION BY {partition}") };
    let window = format!("{partition} {}", Sort::clause(&block.order));
    block.add("row_rank", Value::new(format!("{function}() OVER ({})", window.trim()), SqlType::BigInt));
    if counts {
        block.add("row_total", Value::new(format!("COUNT(*) OVER ({partition})"), SqlType::BigInt));
    }
    let mut block = block.wrap();
    let mut added = block.columns.split_off(width).into_iter().map(|column| column.value.sql);
    (block, added.next().unwrap_or_default(), added.next())
}
