//! Reads a user table: permissions, isolation, row-level security, samples and index seeks.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::binder::{Binder, Usage};
use super::context::{Context, Visibility};
use super::predicate::Predicate;
use super::relation::{Emit, Flow, Relation, drive};
use super::scalar::{Frame, Scalar};
use crate::error::{Result, fail};
use crate::random::scramble;
use crate::store::{Row, Table};
use crate::syntax::ast::{Comparison, Expr, Permission, Sample};

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Lower,
    Upper,
}

/// The form of a condition that an index can answer: bare columns compared with other things.
#[derive(Clone, Copy)]
pub(super) struct SeekShape {
    column_references: usize,
    bound: Option<Bound>,
}

impl SeekShape {
    pub fn of(condition: &Expr) -> Option<Self> {
        let is_column = |expr: &Expr| matches!(expr, Expr::Column(_));
        let (column_references, bound) = match condition {
            Expr::Compare(Comparison::NotEqual, ..) => return None,
            Expr::Compare(Comparison::Equal, left, right) if is_column(left) || is_column(right) => (1, None),
            Expr::Compare(comparison, left, right) if is_column(left) || is_column(right) => {
                let greater = matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual);
                (1, Some(if greater == is_column(left) { Bound::Lower } else { Bound::Upper }))
            }
            Expr::IsNull(operand) if is_column(operand) => (1, None),
            Expr::Not(inner) if matches!(**inner, Expr::IsNull(_)) => return Self::of(inner),
            Expr::And(terms) | Expr::Or(terms) => {
                (terms.iter().map(|term| Some(Self::of(term)?.column_references)).sum::<Option<_>>()?, None)
            }
            _ => return None,
        };
        Some(Self { column_references, bound })
    }
}

struct Seek {
    column: usize,
    predicate: Predicate,
    bound: Option<Bound>,
}

pub(super) struct Scan {
    context: Rc<Context>,
    table: Arc<Table>,
    slots: Range<usize>,
    usage: Usage,
    sample: Option<Sample>,
    /// The computed columns that are not deterministic, by slot.
    volatile: Vec<(usize, Scalar)>,
    row_filter: Option<Predicate>,
    /// Rows that these reject are not counted as read.
    seeks: RefCell<Vec<Seek>>,
    counted_rows: Cell<usize>,
}

impl Scan {
    pub fn can_seek(&self, slot: Option<usize>) -> bool {
        slot.is_some_and(|slot| self.slots.contains(&slot) && self.table.can_seek(slot - self.slots.start))
    }

    /// Takes over a condition if it is about one indexed column alone.
    pub fn try_seek(&self, shape: SeekShape, reads: &[usize], predicate: &Predicate) -> bool {
        let one_column = reads.len() == shape.column_references && reads.iter().all(|slot| *slot == reads[0]);
        if !one_column || self.sample.is_some() || !self.can_seek(reads.first().copied()) {
            return false;
        }
        let column = reads[0] - self.slots.start;
        let stored_in_order = self.table.indexes[0].keys.first() == Some(&(column, false));
        let bound = shape.bound.filter(|_| stored_in_order);
        self.seeks.borrow_mut().push(Seek { column, predicate: predicate.clone(), bound });
        true
    }

    /// MIN and MAX of an indexed column read only the ends of the index.
    pub fn count_at_most(&self, rows: usize) {
        self.counted_rows.set(rows);
    }

    fn accepts(&self, seek: &Seek, row: &Row, frame: &mut Frame) -> Result<bool> {
        frame[self.slots.start + seek.column] = row[seek.column].clone();
        Ok((seek.predicate)(frame)? == Some(true))
    }

    /// The runs of rows to visit: sampled pages, or what the bounds on the clustered key leave.
    fn runs(&self, frame: &mut Frame) -> Result<Vec<&[Row]>> {
        let mut rows = self.table.rows();
        if let Some(Sample { percent, seed }) = self.sample {
            let draw = |page: usize| scramble(scramble(seed).wrapping_add(page as u64)) % 1_000_000;
            let pages = self.table.layout().pages.iter().enumerate();
            return Ok(pages
                .filter(|(page, _)| (draw(*page) as f64) < percent * 1e4)
                .map(|(_, run)| &rows[run.clone()])
                .collect());
        }
        for seek in self.seeks.borrow().iter() {
            let mut failure = Ok(());
            let mut accepts =
                |row: &Row| self.accepts(seek, row, frame).map_err(|error| failure = Err(error)) == Ok(true);
            rows = match seek.bound {
                Some(Bound::Lower) => &rows[rows.partition_point(|row| !accepts(row))..],
                Some(Bound::Upper) => &rows[..rows.partition_point(|row| row[seek.column].is_null() || accepts(row))],
                None => rows,
            };
            failure?;
        }
        Ok(vec![rows])
    }

    fn run(&self, frame: &mut Frame, emit: Emit) -> Result<Flow> {
        self.context.read_table.set(true);
        let (seeks, columns) = (self.seeks.borrow(), self.usage.within(&self.slots));
        let mut uncounted = self.counted_rows.get();
        drive(self.runs(frame)?.into_iter().flatten(), |row| {
            for seek in seeks.iter() {
                if row[seek.column].is_null() && seek.bound.is_some()
                    || seek.bound.is_none() && !self.accepts(seek, row, frame)?
                {
                    return Ok(Flow::More);
                }
            }
            if uncounted > 0 {
                uncounted -= 1;
                self.context.instance.rows_scanned.fetch_add(1, Relaxed);
            }
            for &column in &columns {
                frame[self.slots.start + column] = row[column].clone();
            }
            for (slot, scalar) in &self.volatile {
                frame[*slot] = scalar.eval(frame)?;
            }
            match &self.row_filter {
                Some(visible) if visible(frame)? != Some(true) => Ok(Flow::More),
                _ => emit(frame),
            }
        })
    }
}

impl Binder {
    pub fn scan(&mut self, name: &[String], sample: Option<Sample>) -> Result<(Relation, Rc<Scan>)> {
        let context = self.context.clone();
        let table = visible_version(&context, context.state.table(name)?)?;
        if !self.in_view && !context.login.can_select_any(&table) {
            fail!(
                229,
                "The SELECT permission was denied on the object '{}', database '{}'.",
                table.name,
                context.state.name
            );
        }
        self.names_user_table = true;
        let slots = self.allocate(table.columns.len());
        let mut fields = Self::table_fields(&table, &slots);
        let mut volatile = Vec::new();
        for (position, (column, field)) in table.columns.iter().zip(&mut fields).enumerate() {
            field.denied = !self.in_view && !context.login.can_select(&table, position);
            if let Some(mask) = &column.mask
                && !context.login.has(Permission::Unmask, Some(table.id), Some(position))
            {
                self.masks.insert(field.slot(), mask.clone());
            }
            if let Some(computed) = column.computed.as_ref().filter(|computed| !computed.deterministic) {
                volatile.push((
                    field.slot(),
                    self.within_table(&table, &slots, |binder| binder.scalar(&computed.script.expr))?,
                ));
            }
        }
        let row_filter = match &table.row_filter {
            Some(script) => Some(self.within_table(&table, &slots, |binder| binder.predicate(&script.expr))?),
            None => None,
        };
        let scan = Rc::new(Scan {
            context,
            table,
            slots: slots.clone(),
            usage: self.usage.clone(),
            sample,
            volatile,
            row_filter,
            seeks: RefCell::default(),
            counted_rows: Cell::new(usize::MAX),
        });
        let reader = scan.clone();
        Ok((Relation { fields, slots, rows: Rc::new(move |frame, emit| reader.run(frame, emit)) }, scan))
    }
}

/// The table as the statement's isolation level shows it.
fn visible_version(context: &Context, latest: &Arc<Table>) -> Result<Arc<Table>> {
    let database = &context.state.name;
    match &context.visibility {
        Visibility::Latest => Ok(latest.clone()),
        _ if !context.state.allows_snapshot => fail!(
            3952,
            "Snapshot isolation transaction failed accessing database '{database}' \
             because snapshot isolation is not allowed."
        ),
        Visibility::TooLateForSnapshot => {
            fail!(3951, "Transaction failed in database '{database}' because it did not start in snapshot isolation.")
        }
        // Only rows have versions; definitions do not.
        Visibility::Snapshot(state) => match state.tables.get(&latest.id) {
            Some(table) if table.columns.len() == latest.columns.len() => Ok(table.clone()),
            _ => fail!(
                3961,
                "Snapshot isolation transaction failed because '{}' was modified by a DDL statement.",
                latest.name
            ),
        },
    }
}
