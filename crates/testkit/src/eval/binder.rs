//! Slots, scopes and the resolution of column names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::aggregate::Summary;
use super::context::Context;
use super::scalar::{Coercibility, Scalar};
use crate::error::{Result, fail};
use crate::store::{Mask, Table};
use crate::types::{Type, Value};

/// A column of a relation.
#[derive(Clone)]
pub(super) struct Field {
    pub name: String,
    /// Reads the field's slot.
    pub reader: Scalar,
    pub encrypted: bool,
    pub denied: bool,
}

impl Field {
    pub fn new(name: &str, ty: Type, slot: usize) -> Self {
        let coercibility = if ty.kind.is_text() { Coercibility::Column } else { Coercibility::Literal };
        let reader = Scalar::in_slot(ty, slot).with_coercibility(coercibility);
        Self { name: name.to_owned(), reader, encrypted: false, denied: false }
    }

    pub fn slot(&self) -> usize {
        self.reader.slot.expect("a field reads a slot")
    }
}

/// An item of a FROM clause.
pub(super) struct Source {
    /// The alias, or the schema and name of a table that has none.
    pub name: Vec<String>,
    pub fields: Vec<Field>,
    /// Positions by folded name.
    positions: HashMap<String, usize>,
}

/// The names that one SELECT brings in.
#[derive(Default)]
pub(super) struct Scope {
    pub sources: Vec<Source>,
    /// Present while the clauses that may hold aggregates are being bound.
    pub summary: Option<Summary>,
}

/// Which slots the statement reads. It is complete only once all of the statement is bound.
#[derive(Clone, Default)]
pub(super) struct Usage(Rc<RefCell<Vec<bool>>>);

impl Usage {
    /// The offsets of the slots in `slots` that need filling.
    pub fn within(&self, slots: &Range<usize>) -> Vec<usize> {
        let used = self.0.borrow();
        (0..slots.len()).filter(|offset| used[slots.start + offset]).collect()
    }
}

pub(super) struct Binder {
    pub context: Rc<Context>,
    pub scopes: Vec<Scope>,
    pub usage: Usage,
    /// The slot of each column reference so far, from which [`Self::watch`] learns what an expression depends on.
    reads: Vec<usize>,
    /// The masks that the login sees in place of these slots, and of anything computed from them.
    pub masks: HashMap<usize, Mask>,
    pub names_user_table: bool,
    pub in_view: bool,
    pub nondeterministic: bool,
    /// Set when a comparison converts a column in a way that its index cannot follow.
    pub reordered_column: bool,
    pub case_depth: usize,
}

impl Binder {
    pub fn new(context: Rc<Context>) -> Self {
        Self {
            context,
            scopes: Vec::new(),
            usage: Usage::default(),
            reads: Vec::new(),
            masks: HashMap::new(),
            names_user_table: false,
            in_view: false,
            nondeterministic: false,
            reordered_column: false,
            case_depth: 0,
        }
    }

    pub fn slot_count(&self) -> usize {
        self.usage.0.borrow().len()
    }

    pub fn allocate(&mut self, count: usize) -> Range<usize> {
        let start = self.slot_count();
        self.usage.0.borrow_mut().resize(start + count, false);
        start..start + count
    }

    pub fn frame(&self) -> Vec<Value> {
        vec![Value::Null; self.slot_count()]
    }

    /// Binds something, and also gives the slots that it refers to.
    pub fn watch<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<usize>)> {
        let start = self.reads.len();
        let bound = bind(self)?;
        Ok((bound, self.reads[start..].to_vec()))
    }

    /// Binds something, and also tells whether it refers to a column from outside itself.
    pub fn watch_correlation<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, bool)> {
        let first_own = self.slot_count();
        let (bound, reads) = self.watch(bind)?;
        Ok((bound, reads.iter().any(|slot| *slot < first_own)))
    }

    pub fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a query has opened a scope")
    }

    pub fn source(&self, name: Vec<String>, fields: Vec<Field>) -> Result<Source> {
        let mut positions = HashMap::new();
        for (position, field) in fields.iter().enumerate() {
            if field.name.is_empty() {
                fail!(8155, "No column name was specified for column {} of '{}'.", position + 1, name.join("."));
            }
            if positions.insert(self.context.state.collation.fold_name(&field.name), position).is_some() {
                fail!(8156, "The column '{}' was specified multiple times for '{}'.", field.name, name.join("."));
            }
        }
        Ok(Source { name, fields, positions })
    }

    pub fn table_fields(table: &Table, slots: &Range<usize>) -> Vec<Field> {
        let fields = table.columns.iter().zip(slots.clone()).map(|(column, slot)| {
            let mut field = Field::new(&column.name, column.stored_type(), slot);
            field.reader.nullable = column.nullable;
            field.encrypted = column.encryption.is_some();
            field
        });
        fields.collect()
    }

    /// Binds something that sees one row of a table, in `slots`, and nothing else.
    pub fn within_table<T>(
        &mut self,
        table: &Table,
        slots: &Range<usize>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let source = self.source(vec![table.name.clone()], Self::table_fields(table, slots))?;
        let outer = std::mem::replace(&mut self.scopes, vec![Scope { sources: vec![source], summary: None }]);
        let bound = bind(self);
        self.scopes = outer;
        bound
    }

    pub fn is_named(&self, source: &Source, qualifier: &[String]) -> bool {
        qualifier.len() <= source.name.len()
            && qualifier.iter().rev().zip(source.name.iter().rev()).all(|(a, b)| self.context.state.same_name(a, b))
    }

    /// Finds a column in the innermost scope that has it.
    pub fn column(&mut self, name: &[String]) -> Result<Field> {
        let (column, qualifier) = name.split_last().expect("a name has a part");
        let folded = self.context.state.collation.fold_name(column);
        for depth in (0..self.scopes.len()).rev() {
            let sources = || self.scopes[depth].sources.iter().filter(|source| self.is_named(source, qualifier));
            let mut found = sources().filter_map(|source| Some(&source.fields[*source.positions.get(&folded)?]));
            match (found.next().cloned(), found.next()) {
                (Some(_), Some(_)) => fail!(209, "Ambiguous column name '{column}'."),
                (Some(field), None) => return self.read(field, depth),
                _ if !qualifier.is_empty() && sources().next().is_some() => {
                    fail!(207, "Invalid column name '{column}'.")
                }
                _ => {}
            }
        }
        if qualifier.is_empty() {
            fail!(207, "Invalid column name '{column}'.");
        }
        fail!(4104, "The multi-part identifier \"{}\" could not be bound.", name.join("."))
    }

    /// Records a reference to a field of the scope at `depth`.
    pub fn read(&mut self, field: Field, depth: usize) -> Result<Field> {
        if field.denied {
            fail!(230, "The SELECT permission was denied on the column '{}'.", field.name);
        }
        if let Some(summary) = &mut self.scopes[depth].summary {
            summary.note_column(&field);
        }
        self.usage.0.borrow_mut()[field.slot()] = true;
        self.reads.push(field.slot());
        Ok(field)
    }
}
