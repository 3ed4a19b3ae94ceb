//! One SELECT of the target, and how it is written.

use redferry_core::target_columns;

use super::with::Clause;
use crate::convert::value::list;
use crate::convert::{Field, Level, Value, identifier, indent};

/// What is shorter stays on one line.
const LINE: usize = 90;

#[derive(Debug, Clone, Default)]
pub struct Block {
    /// With its line end.
    pub with: String,
    pub is_distinct: bool,
    pub columns: Vec<Column>,
    /// The block stands for one subquery for each value of these. They are written after the columns.
    pub keys: Vec<Key>,
    /// What the subquery asked of the outer row alone.
    pub outer_conditions: Vec<String>,
    pub from: String,
    pub filters: Vec<String>,
    /// GROUP BY and HAVING.
    pub grouping: Vec<String>,
    pub order: Vec<Sort>,
    pub limit: String,
    pub shape: Shape,
    /// With keys, what its aggregates give for a key that has no row.
    pub empty: Option<Vec<Value>>,
    /// The UNION or the like that `from` holds, and the items that would only repeat it.
    pub whole: Option<(String, Vec<String>)>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Shape {
    /// It has only columns, a FROM and a WHERE.
    pub is_plain: bool,
    /// It is exactly one row of aggregates.
    pub is_total: bool,
    /// Only its own WHERE names outer columns.
    pub is_direct: bool,
    /// And only as `inner = outer`.
    pub is_by_equality: bool,
    /// No two rows tie in its order.
    pub is_order_unique: bool,
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub target: String,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub struct Key {
    pub value: Value,
    /// What it must equal in the outer row.
    pub outer: String,
}

#[derive(Debug, Clone)]
pub struct Sort {
    pub value: Value,
    pub is_descending: bool,
}

impl Sort {
    /// NULL sorts first in SQL Server.
    pub fn clause(sorts: &[Self]) -> String {
        let write = |sort: &Self| match (sort.is_descending, sort.value.nullable) {
            (false, false) => sort.value.sql.clone(),
            (false, true) => format!("{} NULLS FIRST", sort.value),
            (true, false) => format!("{} DESC", sort.value),
            (true, true) => format!("{} DESC NULLS LAST", sort.value),
        };
        if sorts.is_empty() { String::new() } else { format!("ORDER BY {}", list(sorts.iter().map(write), ", ")) }
    }
}

/// Gives columns their target names.
pub fn named(columns: impl IntoIterator<Item = (String, Value)>) -> Vec<Column> {
    let (names, values): (Vec<String>, Vec<Value>) = columns.into_iter().unzip();
    let or_numbered =
        |(at, name): (usize, &String)| if name.is_empty() { format!("column_{}", at + 1) } else { name.clone() };
    let filled: Vec<_> = names.iter().enumerate().map(or_numbered).collect();
    let targets = target_columns(filled.iter().map(String::as_str));
    names.into_iter().zip(targets).zip(values).map(|((name, target), value)| Column { name, target, value }).collect()
}

pub fn parenthesized(sql: &str) -> String {
    if sql.contains('\n') { format!("(\n{}\n)", indent(sql)) } else { format!("({sql})") }
}

impl Block {
    /// All that `sql`, a whole query with these columns, gives.
    pub fn over(sql: String, fields: &[Field]) -> Self {
        let column = |field: &Field| {
            let value = field.value(format!("q.{}", identifier(&field.target)));
            Column { name: field.name.clone(), target: field.target.clone(), value }
        };
        let shape = Shape { is_plain: true, ..Shape::default() };
        let (columns, from) = (fields.iter().map(column).collect(), format!("{} AS q", parenthesized(&sql)));
        let mut block = Self { columns, from, shape, ..Self::default() };
        block.whole = Some((sql, block.items()));
        block
    }

    pub fn after(self, clause: &Clause) -> Self {
        match (clause.tables.is_empty(), self.with.is_empty()) {
            (true, _) => self,
            (false, true) => Self { with: clause.to_string(), ..self },
            (false, false) => Self { with: clause.to_string(), ..self.enclosed() },
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field::holding(&column.name, &column.target, &column.value)).collect()
    }

    /// Adds a column of the converter's own, and gives its target name.
    pub fn add(&mut self, stem: &str, value: Value) -> String {
        let is_free = |name: &String| self.columns.iter().all(|column| column.target != *name);
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let target = std::iter::once(stem.to_owned()).chain(numbered).find(is_free).unwrap_or_default();
        self.columns.push(Column { name: String::new(), target: target.clone(), value });
        target
    }

    /// Makes the keys its last columns, and gives what each must equal.
    pub fn show_keys(&mut self) -> Vec<String> {
        let keys = std::mem::take(&mut self.keys);
        let show = |key: Key| {
            self.add("join_key", key.value);
            key.outer
        };
        keys.into_iter().map(show).collect()
    }

    /// Undoes [`Self::show_keys`].
    pub fn hide_keys(&mut self, outer: Vec<String>) {
        let values = self.columns.split_off(self.columns.len() - outer.len());
        self.keys = values.into_iter().zip(outer).map(|(column, outer)| Key { value: column.value, outer }).collect();
    }

    /// Without an order that decides nothing.
    pub fn unordered(self) -> Self {
        if self.limit.is_empty() { Self { order: Vec::new(), ..self } } else { self }
    }

    /// The same rows, in a block whose columns can be changed freely.
    pub fn opened(self) -> Self {
        if self.is_distinct { self.wrap() } else { self }
    }

    /// The same rows in the same order, read from a derived table.
    pub fn wrap(mut self) -> Self {
        Self { with: std::mem::take(&mut self.with), ..self.enclosed() }
    }

    fn enclosed(mut self) -> Self {
        let width = self.columns.len();
        let mut positions = Vec::new();
        for sort in self.order.clone() {
            let own = self.columns.iter().position(|column| column.value.sql == sort.value.sql);
            positions.push((own.unwrap_or(self.columns.len()), sort.is_descending));
            if own.is_none() {
                self.add("sort_key", sort.value);
            }
        }
        let (outer, fields) = (self.show_keys(), self.fields());
        let shape = Shape { is_plain: true, is_order_unique: self.shape.is_order_unique, ..Shape::default() };
        let (outer_conditions, empty) = (std::mem::take(&mut self.outer_conditions), self.empty.take());
        let mut block = Self { outer_conditions, empty, shape, ..Self::over(self.unordered().into_sql(), &fields) };
        block.hide_keys(outer);
        let sort = |(position, is_descending): (usize, bool)| Sort {
            value: block.columns[position].value.clone(),
            is_descending,
        };
        block.order = positions.into_iter().map(sort).collect();
        block.columns.truncate(width);
        block
    }

    /// A subquery that gives `aggregate` over the rows.
    pub fn aggregate(&self, aggregate: &str) -> String {
        let block = if self.shape.is_plain { self.clone() } else { self.clone().wrap() };
        parenthesized(&block.unordered().write(vec![aggregate.to_owned()], true))
    }

    /// In parentheses, where the names of its columns mean nothing.
    pub fn into_subquery(self) -> String {
        let block = self.unordered().sortable();
        let items = block.columns.iter().map(|column| column.value.clone().typed().sql).collect();
        parenthesized(&block.write(items, true))
    }

    pub fn into_derived(self) -> String {
        parenthesized(&self.unordered().into_short_sql())
    }

    pub fn into_sql(self) -> String {
        let block = self.sortable();
        block.write(block.items(), false)
    }

    /// On one line if it is short.
    pub fn into_short_sql(self) -> String {
        let block = self.sortable();
        block.write(block.items(), true)
    }

    /// SELECT DISTINCT can only be ordered by its items.
    fn sortable(mut self) -> Self {
        let is_item = |sort: &Sort| self.columns.iter().any(|column| column.value.sql == sort.value.sql);
        if !self.is_distinct || self.order.iter().all(is_item) {
            return self;
        }
        Self { limit: std::mem::take(&mut self.limit), ..self.wrap() }
    }

    fn items(&self) -> Vec<String> {
        let write = |column: &Column| {
            let (sql, target) = (column.value.clone().typed().sql, identifier(&column.target));
            let is_named = sql.strip_suffix(&target).is_some_and(|rest| rest.ends_with('.'));
            if is_named && column.value.level == Level::Atom { sql } else { format!("{sql} AS {target}") }
        };
        self.columns.iter().map(write).collect()
    }

    fn write(&self, items: Vec<String>, may_fold: bool) -> String {
        let is_bare = !self.is_distinct && self.filters.is_empty() && self.grouping.is_empty() && self.order.is_empty();
        if let Some((whole, _)) =
            self.whole.as_ref().filter(|(_, own)| is_bare && self.limit.is_empty() && *own == items)
        {
            return format!("{}{whole}", self.with);
        }
        let is_short = |parts: &[String]| {
            parts.iter().map(|part| part.len() + 2).sum::<usize>() < LINE
                && !parts.iter().any(|part| part.contains('\n'))
        };
        let keyword = if self.is_distinct { "SELECT DISTINCT" } else { "SELECT" };
        let mut lines = vec![match is_short(&items) {
            true => format!("{keyword} {}", items.join(", ")),
            false => format!("{keyword}\n{}", indent(&items.join(",\n"))),
        }];
        lines.extend((!self.from.is_empty()).then(|| format!("FROM {}", self.from)));
        lines.extend(self.filters.iter().enumerate().map(|(at, filter)| match at {
            0 => format!("WHERE {filter}"),
            _ => indent(&format!("AND {filter}")),
        }));
        lines.extend(self.grouping.iter().cloned());
        lines.extend([Sort::clause(&self.order), self.limit.clone()].into_iter().filter(|line| !line.is_empty()));
        let body = if may_fold && is_short(&lines) {
            list(lines.iter().map(|line| line.trim_start()), " ")
        } else {
            lines.join("\n")
        };
        format!("{}{body}", self.with)
    }
}
