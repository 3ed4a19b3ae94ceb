//! GROUP BY and DISTINCT. Where the target would tell texts apart that the source does not, rows are grouped by a folded
//! key, and show one of the group's spellings.

use super::block::Block;
use super::selecting::Group;
use crate::convert::value::list;
use crate::convert::{Result, Translator, Value};
use crate::syntax::ast::{
    Body, Call, Comparison, Expr, ExprKind, Grouping, Name, Query, Select, SelectItem, Span, TableKind, TableRef,
};

/// Redshift's limit.
const MAX_SETS: usize = 64;
const TOTAL: &str = "total";

/// The keys of each grouping set.
pub struct Sets(Vec<Vec<String>>);

impl Sets {
    pub fn has_total(&self) -> bool {
        self.0.iter().any(Vec::is_empty)
    }
}

/// A SELECT with HAVING and no GROUP BY, as a WHERE over its one row. A correlated one needs that form, since its
/// HAVING must also judge the outer rows that match nothing.
pub fn filtered_total(select: &Select, having: &Expr) -> Select {
    let span = select.span;
    let at = |kind| Expr { kind, span };
    let item = |value, alias: &str| SelectItem::Value { value, alias: Some(alias.to_owned()) };
    let column = |name: &str| at(ExprKind::Column(Name(vec![TOTAL.into(), name.into()])));
    let one = at(ExprKind::Number("1".into()));
    let is_kept = ExprKind::Case { operand: None, branches: vec![(having.clone(), one.clone())], otherwise: None };
    let count = Call { has_star: true, ..Call::new(Name::single("count"), Vec::new()) };
    let mut inner = vec![item(at(is_kept), "is_kept"), item(at(ExprKind::Call(Box::new(count))), "row_count")];
    let mut items = Vec::new();
    for (position, own) in select.items.iter().enumerate() {
        let (value, alias) = match own {
            SelectItem::Value { value, alias } => (value.clone(), alias.as_deref().unwrap_or_default()),
            _ => (one.clone(), ""),
        };
        let name = format!("item_{}", position + 1);
        inner.push(item(value, &name));
        items.push(item(column(&name), alias));
    }
    let inner = Select { items: inner, having: None, top: None, ..select.clone() };
    let kind = TableKind::Derived(Box::new(Query::new(Body::Select(Box::new(inner)), span)));
    let from = vec![TableRef { kind, alias: Some(TOTAL.into()), columns: Vec::new(), span }];
    let filter = Some(at(ExprKind::Compare(Box::new(column("is_kept")), Comparison::Equal, Box::new(one))));
    Select { items, from, filter, top: select.top.clone(), span, ..Select::default() }
}

impl Translator<'_> {
    /// Converts the GROUP BY. From then on, its expressions stand for their groups.
    pub(super) fn group_by(&mut self, select: &Select) -> Result<Sets> {
        if select.groups_all {
            return Err(self
                .manual(select.span, "GROUP BY ALL is not converted; move the WHERE into CASE inside the aggregates"));
        }
        let (mut groups, mut sets) = (Vec::new(), vec![Vec::new()]);
        for grouping in &select.group {
            let own = self.sets_of(grouping, &mut groups, select.span)?;
            sets = sets.iter().flat_map(|set| own.iter().map(move |more| [&set[..], more].concat())).collect();
            self.check_sets(sets.len(), select.span)?;
        }
        for (position, group) in groups.iter_mut().enumerate() {
            if sets.iter().any(|set| !set.contains(&position)) {
                if group.key.sql != group.value.sql {
                    group.shown.sql = format!("CASE WHEN GROUPING({}) = 0 THEN {} END", group.key, group.shown);
                }
                (group.shown.nullable, group.shown.constant) = (true, None);
            }
        }
        let keys = |set: &Vec<usize>| {
            (0..groups.len()).filter(|at| set.contains(at)).map(|at| groups[at].key.sql.clone()).collect()
        };
        let sets = Sets(sets.iter().map(keys).collect());
        self.frame().selecting.groups = groups;
        Ok(sets)
    }

    fn check_sets(&self, count: usize, span: Span) -> Result<()> {
        if count <= MAX_SETS {
            Ok(())
        } else {
            Err(self.manual(span, format!("Redshift allows {MAX_SETS} grouping sets; split the query")))
        }
    }

    /// Each set, as positions in `groups`.
    fn sets_of(&mut self, grouping: &Grouping, groups: &mut Vec<Group>, span: Span) -> Result<Vec<Vec<usize>>> {
        Ok(match grouping {
            Grouping::Set(exprs) => vec![self.positions(exprs, groups)?],
            Grouping::Rollup(parts) | Grouping::Cube(parts) => {
                let parts = parts.iter().map(|part| self.positions(part, groups)).collect::<Result<Vec<_>>>()?;
                if let Grouping::Rollup(_) = grouping {
                    return Ok((0..=parts.len()).rev().map(|count| parts[..count].concat()).collect());
                }
                self.check_sets(1 << parts.len().min(16), span)?;
                let extend = |sets: Vec<Vec<usize>>, part: &Vec<usize>| {
                    sets.into_iter().flat_map(|set| [[&set[..], part].concat(), set]).collect()
                };
                parts.iter().fold(vec![Vec::new()], extend)
            }
            Grouping::Sets(members) => {
                members.iter().map(|member| self.sets_of(member, groups, span)).collect::<Result<Vec<_>>>()?.concat()
            }
        })
    }

    fn positions(&mut self, exprs: &[Expr], groups: &mut Vec<Group>) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for expr in exprs {
            let value = self.value(expr)?;
            positions.push(groups.iter().position(|group| group.value.sql == value.sql).unwrap_or(groups.len()));
            if positions.last() == Some(&groups.len()) {
                let (key, shown) = self.key_and_shown(&value, expr.span);
                groups.push(Group { expr: expr.clone(), value, key, shown });
            }
        }
        Ok(positions)
    }

    /// What to group `value` by, and what then stands for it.
    pub(super) fn key_and_shown(&mut self, value: &Value, span: Span) -> (Value, Value) {
        // A bare number would be taken for a position.
        if value.constant.is_some() {
            return (value.spelled_out(), value.clone());
        }
        let key = self.key(value, span);
        let shown = if key.sql == value.sql { value.clone() } else { value.any() };
        (key, shown)
    }

    /// The GROUP BY of an aggregated block, with the keys of a subquery that has become a join.
    pub(super) fn group_clause(&mut self, Sets(sets): Sets, span: Span) -> Result<Option<String>> {
        let selecting = &self.frame().selecting;
        let copies = selecting.domain.iter().flat_map(|domain| &domain.copies).map(|(_, copy)| copy);
        let mut shared: Vec<String> = Vec::new();
        for key in selecting.keys.iter().chain(copies) {
            shared.extend((!shared.contains(&key.sql)).then(|| key.sql.clone()));
        }
        if !shared.is_empty() && sets.len() > 1 && sets.iter().any(Vec::is_empty) {
            return Err(
                self.manual(span, "a grand total in a correlated subquery is not converted; join a grouped query")
            );
        }
        let keys = |set: &Vec<String>| list(shared.iter().chain(set.iter().filter(|key| !shared.contains(key))), ", ");
        Ok(match &sets[..] {
            [only] if only.is_empty() && shared.is_empty() => None,
            [only] => Some(format!("GROUP BY {}", keys(only))),
            _ => Some(format!(
                "GROUP BY GROUPING SETS ({})",
                list(sets.iter().map(|set| format!("({})", keys(set))), ", ")
            )),
        })
    }

    pub(super) fn distinct(&mut self, mut block: Block, span: Span) -> Block {
        if block.columns.iter().all(|column| self.key(&column.value, span).sql == column.value.sql) {
            (block.is_distinct, block.shape.is_plain) = (true, false);
            return block;
        }
        self.grouped_by_all(block.wrap(), span)
    }

    /// One row for each distinct row of a block that only names columns of a derived table.
    pub(super) fn grouped_by_all(&mut self, mut block: Block, span: Span) -> Block {
        let mut keys: Vec<_> = block.keys.iter().map(|key| key.value.sql.clone()).collect();
        let values = block.columns.iter_mut().map(|column| &mut column.value);
        for value in values.chain(block.order.iter_mut().map(|sort| &mut sort.value)) {
            let (key, shown) = self.key_and_shown(value, span);
            keys.extend((!keys.contains(&key.sql)).then_some(key.sql));
            *value = shown;
        }
        (block.grouping, block.shape.is_plain) = (vec![format!("GROUP BY {}", keys.join(", "))], false);
        block
    }
}
