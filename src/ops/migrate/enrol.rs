//! Brings the state's list of tables in line with a run.

use std::collections::HashMap;

use redferry_core::{Result, Table, TableName, TableStatus};

use super::{Run, round};
use crate::ops::selection::{Selection, Wishes};
use crate::state::{Choice, Choices, Renewal, TableState};

impl Run {
    /// Records the table as pending.
    pub(in crate::ops) fn enrol(&self, before: TableState) -> Result<TableState> {
        let renewal = if self.scope.settings.restart { Some(Renewal::Restart) } else { before.renewal };
        let table = TableState { status: TableStatus::Pending, error: None, renewal, ..before };
        self.state.put_table(&table).map(|()| table)
    }
}

/// Records the chosen tables as pending, and forgets those that this run has no more to do with.
pub(super) fn enrol(
    run: &Run,
    selection: &Selection,
    tables: &[(&Table, &TableName)],
    warnings: &mut Vec<String>,
) -> Result<Vec<TableState>> {
    let (settings, state, catalog) = (&run.scope.settings, &run.state, run.reader.source.catalog());
    let mut known: HashMap<_, _> = state.tables()?.into_iter().map(|table| (table.source.clone(), table)).collect();
    let mut enrolled = Vec::new();
    for &(table, target) in tables {
        let before = known.remove(&table.name).unwrap_or_default();
        enrolled.push(run.enrol(TableState { source: table.name.clone(), target: target.clone(), ..before })?);
    }
    let (mut gone, mut given_up) = (Vec::new(), Vec::new());
    for table in known.into_values() {
        let is_gone = catalog.table(&table.source).is_none();
        // An unfinished table stays on the list, and keeps `verify` from passing, until the user gives it up.
        let is_given_up = table.round.is_none() && (settings.restart || selection.excludes(&table.source));
        if is_gone || is_given_up {
            state.forget_table(&table.source)?;
        }
        gone.extend((is_gone && table.round.is_some()).then(|| table.target.to_string()));
        given_up.extend(is_given_up.then_some(table.source));
    }
    if let Some(first) = gone.iter().min() {
        let count = gone.len();
        warnings.push(format!("{count} earlier tables, such as {first}, are not in this source; they stay in the target, and verify skips them"));
    }
    state.flush()?;
    remember_choice(run, selection, given_up)?;
    Ok(enrolled)
}

/// Notes what this run chose and what it passed over, so that `sync` can tell which new tables are wanted.
fn remember_choice(run: &Run, selection: &Selection, given_up: Vec<TableName>) -> Result<()> {
    let settings = &run.scope.settings;
    let mut choices = Choices::read(&settings.state)?;
    let patterns = selection.patterns();
    choices.runs.retain(|earlier| earlier.patterns != patterns);
    let terms = round::terms(settings, &run.memo, None);
    choices.runs.push(Choice { patterns, wave: settings.wave.clone(), terms });
    choices.left_out.extend(given_up);
    let wishes = Wishes::new(&choices.runs)?;
    for table in &run.reader.source.catalog().tables {
        if run.state.table(&table.name)?.is_some() {
            choices.left_out.remove(&table.name);
        } else if wishes.choice_of(&table.name).is_none() {
            choices.left_out.insert(table.name.clone());
        }
    }
    choices.write(&settings.state)
}
