//! A transaction that has written rows and has not committed them.

use std::sync::Arc;

use crate::Database;
use crate::store::State;

/// Readers see the rows from before it, as under READ_COMMITTED_SNAPSHOT, because this server has no locks.
#[must_use = "its rows are seen only after `commit`"]
pub struct OpenTransaction {
    database: Database,
    before: Arc<State>,
    after: Arc<State>,
}

impl Database {
    /// Runs INSERT, UPDATE and DELETE in a transaction that stays open. Its rows take their row versions now.
    ///
    /// # Panics
    /// With the server's error, if a statement fails.
    #[track_caller]
    pub fn begin(&self, sql: &str) -> OpenTransaction {
        let _writing = self.lock_for_writing();
        let own = self.fork();
        let before = own.state();
        own.run(sql);
        let after = own.state();
        self.modify(|state| {
            let has_taken_any = after.last_row_version > before.last_row_version;
            state.active_row_versions.extend(has_taken_any.then_some(before.last_row_version + 1));
            state.last_row_version = after.last_row_version;
        });
        OpenTransaction { database: self.clone(), before, after }
    }
}

impl OpenTransaction {
    /// # Panics
    /// If a row that it wrote has been changed meanwhile, which its locks would have prevented.
    pub fn commit(self) {
        let Self { database, before, after } = self;
        let _writing = database.lock_for_writing();
        database.commit(|state| {
            state
                .active_row_versions
                .retain(|&first| first <= before.last_row_version || first > after.last_row_version);
            for (id, old) in before.tables.iter().filter(|(id, old)| !Arc::ptr_eq(old, &after.tables[id])) {
                let (new, now) = (&after.tables[id], &state.tables[id]);
                let gone = old.rows_not_in(new);
                let stays = now.rows().iter().filter(|row| !gone.iter().any(|gone| Arc::ptr_eq(gone, row)));
                let mut rows: Vec<_> = stays.cloned().collect();
                assert_eq!(rows.len() + gone.len(), now.rows().len(), "a locked row of {} was changed", now.name);
                rows.extend(new.rows_not_in(old));
                let mut table = now.with_rows(rows).unwrap_or_else(|error| panic!("{error}"));
                table.last_identity = table.last_identity.max(new.last_identity);
                state.put_table(table);
            }
        });
    }
}
