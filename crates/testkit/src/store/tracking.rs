//! Change Tracking: which keys each commit touched.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{Row, State, Table};
use crate::syntax::ast::IndexRole;

/// What is kept about one tracked table.
#[derive(Clone)]
pub(crate) struct Tracking {
    pub begin_version: i64,
    pub min_valid_version: i64,
    /// Oldest first, and within a version the rows that went before those that came.
    events: Vec<Event>,
}

#[derive(Clone)]
struct Event {
    version: i64,
    row: Row,
    has_come: bool,
}

/// All that happened to one key since some version.
pub(crate) struct NetChange {
    pub version: i64,
    pub row: Row,
    pub operation: &'static str,
}

impl Tracking {
    pub fn since(version: i64) -> Self {
        Self { begin_version: version, min_valid_version: version, events: Vec::new() }
    }

    pub fn clean_up(&mut self, version: i64) {
        (self.min_valid_version, self.events) = (version, Vec::new());
    }
}

impl Table {
    /// The rows that `other` lacks. An updated row is another row.
    pub fn rows_not_in(&self, other: &Self) -> Vec<Row> {
        let others: HashSet<_> = other.rows().iter().map(Arc::as_ptr).collect();
        self.rows().iter().filter(|row| !others.contains(&Arc::as_ptr(row))).cloned().collect()
    }

    /// The positions of the primary key's columns.
    pub fn primary_key(&self) -> Vec<usize> {
        let primary = self.indexes.iter().filter(|index| index.role == IndexRole::PrimaryKey);
        primary.flat_map(|index| &index.keys).map(|key| key.0).collect()
    }

    pub fn changes_after(&self, version: i64) -> Vec<NetChange> {
        let (key, mut changes) = (self.primary_key(), BTreeMap::new());
        let events = self.tracking.iter().flat_map(|tracking| &tracking.events);
        for event in events.filter(|event| event.version > version) {
            let values: Vec<_> = key.iter().map(|&at| event.row[at].key(&self.columns[at].stored_type())).collect();
            changes.entry(values).or_insert((event, event)).1 = event;
        }
        let net = |(first, last): (&Event, &Event)| {
            let operation = match (first.has_come, last.has_come) {
                (_, false) => "D",
                (true, true) => "I",
                (false, true) => "U",
            };
            NetChange { version: last.version, row: last.row.clone(), operation }
        };
        changes.into_values().map(net).collect()
    }
}

impl State {
    /// Records what one commit did to the tracked tables. Its version is given now, and not when it wrote.
    pub fn track_commit(&mut self, before: &Self) {
        let Some(version) = before.change_version.map(|last| last + 1) else { return };
        for (id, table) in self.tables.iter_mut().filter(|(_, table)| table.tracking.is_some()) {
            let Some(old) = before.tables.get(id).filter(|old| !Arc::ptr_eq(old, table)) else { continue };
            let events = |rows: Vec<Row>, has_come| rows.into_iter().map(move |row| Event { version, row, has_come });
            let events: Vec<_> =
                events(old.rows_not_in(table), false).chain(events(table.rows_not_in(old), true)).collect();
            if let Some(tracking) = Arc::make_mut(table).tracking.as_mut().filter(|_| !events.is_empty()) {
                tracking.events.extend(events);
                self.change_version = Some(version);
            }
        }
    }
}
