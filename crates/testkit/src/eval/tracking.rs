//! Turns Change Tracking on for a table, and reads it.

use std::rc::Rc;

use super::binder::{Binder, Field};
use super::define::commit;
use super::relation::{Relation, Rows, drive};
use super::write::Commit;
use crate::error::{Result, fail, refuse};
use crate::store::{Table, Tracking};
use crate::syntax::ast::{Expr, Permission};
use crate::types::{Kind, Type, Value};

impl Binder {
    pub fn track_table(&self, name: &[String], on: bool) -> Result<Commit> {
        let state = &self.context.state;
        let mut table = Table::clone(state.table(name)?);
        let Some(version) = state.change_version else {
            fail!(1718, "Change tracking must be enabled on database '{}' before it can be on a table.", state.name);
        };
        if table.primary_key().is_empty() {
            fail!(4997, "Cannot enable change tracking on table '{}'. It requires a primary key.", table.name);
        }
        if table.tracking.is_some() == on {
            fail!(if on { 4996 } else { 4998 }, "Change tracking is already so for table '{}'.", table.name);
        }
        table.tracking = on.then(|| Tracking::since(version));
        commit(|state| state.put_table(table))
    }

    /// As on the real server, a version that has been cleaned up gives too few rows, and no error.
    pub fn change_table(&mut self, name: &[String], after: &Expr) -> Result<Relation> {
        let context = self.context.clone();
        let table = context.state.table(name)?.clone();
        let key = table.primary_key();
        if table.tracking.is_none() {
            fail!(22105, "Change tracking is not enabled on table '{}'.", table.name);
        }
        if !context.login.has(Permission::ViewChangeTracking, Some(table.id), None)
            || !key.iter().all(|&column| context.login.can_select(&table, column))
        {
            fail!(229, "The VIEW CHANGE TRACKING permission was denied on the object '{}'.", table.name);
        }
        if !matches!(after, Expr::Number(_) | Expr::Variable(_) | Expr::Null) {
            refuse!("an expression as the version in CHANGETABLE");
        }
        let after = self.scalar(after)?;
        let after = self.coerce(after, Kind::BigInt)?;
        let own = [
            ("SYS_CHANGE_VERSION", Kind::BigInt.into()),
            ("SYS_CHANGE_OPERATION", Type::text(Kind::NChar, 1, context.state.collation)),
        ];
        let columns = own.into_iter().chain(key.iter().map(|&at| (&*table.columns[at].name, table.columns[at].ty)));
        let slots = self.allocate(own.len() + key.len());
        let fields = columns.zip(slots.clone()).map(|((name, ty), slot)| Field::new(name, ty, slot)).collect();
        let first_slot = slots.start;
        let rows: Rows = Rc::new(move |frame, emit| {
            let after = if let Value::Exact(version) = after.eval(frame)? { version as i64 } else { 0 };
            drive(table.changes_after(after), |change| {
                let own = [Value::Exact(change.version.into()), change.operation.into()];
                let values = own.into_iter().chain(key.iter().map(|&at| change.row[at].clone()));
                (first_slot..).zip(values).for_each(|(slot, value)| frame[slot] = value);
                emit(frame)
            })
        });
        Ok(Relation { fields, slots, rows })
    }
}
