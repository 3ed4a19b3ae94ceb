//! Which tables a sync takes, and in which waves.

use std::collections::{BTreeMap, HashMap};

use redferry_core::{Error, ErrorKind, Result, Table, TableName};

use crate::ops::TableReport;
use crate::ops::migrate::{Run, Wave};
use crate::ops::selection::{Selection, Wishes};
use crate::state::{Choices, TableState};

/// A warning names so many tables.
const NAMED: usize = 10;

pub(super) struct Tables {
    pub(super) waves: Vec<Wave>,
    /// Published tables that the source no longer has.
    pub(super) dropped: Vec<TableReport>,
    /// Tables that are gone from the source, and that nobody needs to hear of again.
    forgotten: Vec<TableName>,
    /// Found in the target and not in the state, which has lost them.
    recovered: Vec<TableState>,
    choices: Choices,
}

impl Tables {
    pub(super) fn choose(run: &Run, selection: &Selection, warnings: &mut Vec<String>) -> Result<Self> {
        let (settings, catalog) = (&run.scope.settings, run.reader.source.catalog());
        let choices = Choices::read(&settings.state)?;
        let runs = choices.runs.clone();
        let wishes = Wishes::new(&runs)?;
        let mut this = Self { waves: vec![], dropped: vec![], forgotten: vec![], recovered: vec![], choices };
        let mut tables = this.known(run)?;
        let is_gone = |table: &TableState| catalog.table(&table.source).is_none();
        let is_let_go = |table: &TableState| table.round.is_none() || selection.excludes(&table.source);
        this.forgotten
            .extend(tables.extract_if(.., |_, table| is_gone(table) && is_let_go(table)).map(|(name, _)| name));
        this.add_new(run, selection, &wishes, &mut tables, warnings);
        if let Some(left_out) = selection.only_matches(&this.choices.left_out, tables.keys()) {
            return Err(Error::usage(format!("{left_out} was left out of the migration"))
                .with_hint("Give its whole name to --tables, or take it with `redferry migrate`"));
        }

        // With tables of its own choice, --wave names their wave. Otherwise it chooses.
        let named_wave = settings.wave.as_ref().filter(|_| selection.is_narrowed());
        let mut waves: BTreeMap<Option<String>, Vec<TableState>> = BTreeMap::new();
        for table in selection.choose(tables.into_values().collect(), |table| &table.source)? {
            let own = match run.site.publications(&table.target).last() {
                Some(live) => live.wave.as_ref(),
                None => wishes.choice_of(&table.source).and_then(|choice| choice.wave.as_ref()),
            };
            let wave = named_wave.or(own);
            if settings.wave.is_some() && wave != settings.wave.as_ref() {
                continue;
            }
            if is_gone(&table) {
                this.dropped.push(dropped(&table));
            } else {
                waves.entry(wave.cloned()).or_default().push(table);
            }
        }
        if let Some(wave) = settings.wave.as_ref().filter(|_| waves.is_empty() && this.dropped.is_empty()) {
            return Err(Error::usage(format!("no table is in a wave named {wave}"))
                .with_hint("Give the name that `migrate --wave` was given, or choose the tables with --tables"));
        }
        let mut first_rounds: HashMap<&Option<String>, u32> = HashMap::new();
        for publication in run.site.standings.values().flat_map(|standing| &standing.history.publications) {
            let first = first_rounds.entry(&publication.wave).or_insert(u32::MAX);
            *first = publication.round.min(*first);
        }
        this.waves = waves.into_iter().map(|(name, tables)| Wave { name, tables }).collect();
        this.waves.sort_by_key(|wave| first_rounds.get(&wave.name).copied().unwrap_or(u32::MAX));
        Ok(this)
    }

    /// The state's tables or, if it has lost them, the target's.
    fn known(&mut self, run: &Run) -> Result<BTreeMap<TableName, TableState>> {
        let mut known = run.state.tables()?;
        if known.is_empty() {
            for history in run.site.standings.values().map(|standing| &standing.history) {
                let (source, target) = (history.source.clone(), history.target.clone());
                let live = history.live();
                let (round, generation) = (live.map(|live| live.round), live.map(|live| live.generation.clone()));
                known.push(TableState { source, target, round, generation, ..TableState::default() });
            }
            self.recovered.clone_from(&known);
        }
        if known.is_empty() {
            return Err(Error::usage(format!("no table has been migrated into {}", run.site.target_name))
                .with_hint("Run `redferry migrate` first"));
        }
        Ok(known.into_iter().map(|table| (table.source.clone(), table)).collect())
    }

    /// Adds the source's other tables, as far as the user has asked for them.
    fn add_new(
        &mut self,
        run: &Run,
        selection: &Selection,
        wishes: &Wishes<'_>,
        tables: &mut BTreeMap<TableName, TableState>,
        warnings: &mut Vec<String>,
    ) {
        let catalog = run.reader.source.catalog();
        let (names, left_out) = (catalog.target_names(), &mut self.choices.left_out);
        let mut unasked = Vec::new();
        for Table { name, .. } in &catalog.tables {
            let Some(target) = names.get(name).filter(|_| !tables.contains_key(name)) else { continue };
            let choice = wishes.choice_of(name);
            let is_unwanted = left_out.contains(name) || (choice.is_none() && wishes.excludes(name));
            if selection.excludes(name) || (is_unwanted && !selection.names(name)) {
                left_out.insert(name.clone());
            } else if choice.is_some() || (selection.is_narrowed() && selection.includes(name)) {
                left_out.remove(name);
                let (source, target, terms) = (name.clone(), target.clone(), choice.map(|choice| choice.terms));
                tables.insert(name.clone(), TableState { source, target, terms, ..TableState::default() });
            } else if !selection.is_narrowed() {
                unasked.push(name.to_string());
            }
        }
        if !unasked.is_empty() {
            let more =
                if unasked.len() > NAMED { format!(" and {} more", unasked.len() - NAMED) } else { String::new() };
            unasked.truncate(NAMED);
            warnings.push(format!(
                "the source has tables that have not been migrated: {}{more}; `redferry sync --tables NAME` takes one, \
                 and `--exclude NAME` leaves it out for good",
                unasked.join(", ")
            ));
        }
    }

    pub(super) fn unpublished<'a>(&'a self, run: &'a Run) -> Vec<(&'a Table, &'a TableName)> {
        let tables = self.waves.iter().flat_map(|wave| &wave.tables);
        let unpublished = tables.filter(|table| run.site.publications(&table.target).is_empty());
        unpublished
            .filter_map(|table| Some((run.reader.source.catalog().table(&table.source)?, &table.target)))
            .collect()
    }

    /// Stores what was decided, and records the tables as pending.
    pub(super) fn enrol(self, run: &Run) -> Result<Vec<Wave>> {
        self.recovered.iter().try_for_each(|table| run.state.put_table(table))?;
        self.forgotten.iter().try_for_each(|table| run.state.forget_table(table))?;
        let enrol = |Wave { name, tables }| {
            Ok(Wave { name, tables: tables.into_iter().map(|table| run.enrol(table)).collect::<Result<_>>()? })
        };
        let waves = self.waves.into_iter().map(enrol).collect::<Result<_>>()?;
        run.state.flush()?;
        self.choices.write(&run.scope.settings.state).map(|()| waves)
    }
}

fn dropped(table: &TableState) -> TableReport {
    let mut report = TableReport { round: table.round, ..TableReport::new(&table.source, &table.target) };
    report.fail(
        Error::new(ErrorKind::SourceChanged, "the table is gone from the source").with_hint(format!(
            "It stays in the target; `redferry sync --exclude '{}'` stops following it",
            table.source
        )),
    );
    report
}
