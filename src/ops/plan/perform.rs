//! Runs one checked statement: its clauses become settings, and the verb of the command line does the rest.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use redferry_core::{Error, Result};

use super::check::{self, Batch, Checked};
use super::syntax::{Parsed, Place};
use super::tables::Names;
use super::{explain, remap};
use crate::ops::compare::Pair;
use crate::ops::places::Places;
use crate::ops::selection::Selection;
use crate::ops::{Outcome, Scope, Session, Statement, cutover};
use crate::state::{Definitions, NamePattern, State};

/// How a plan wants a statement run.
#[derive(Default)]
pub(super) struct Manner {
    /// An earlier attempt has begun it, so `restart` has had its effect.
    pub(super) is_resumed: bool,
    /// A `CUTOVER` will bring the published tables up to date, and compare these.
    pub(super) pairs: Option<Vec<Pair>>,
}

impl Session {
    /// A statement with clauses, or after `EXPLAIN`, as a plan of its own.
    pub(in crate::ops) fn execute_alone(&mut self, statement: Statement) -> BoxFuture<'_, Result<Outcome>> {
        Box::pin(async move {
            let inner = match &statement {
                Statement::Explain { statement, .. } => statement,
                other => other,
            };
            let place = inner.clauses().map_or(Place::START, |clauses| clauses.place);
            let alone = [Parsed { statement, place, queries: Vec::new() }];
            let checked = self.scope.unless_stopped(check::check(self, &alone)).await?;
            self.perform(checked.first().ok_or_else(|| Error::internal("a statement was lost"))?, &Manner::default())
                .await
        })
    }

    pub(super) async fn perform(&mut self, checked: &Checked, manner: &Manner) -> Result<Outcome> {
        use Statement::{Cutover, Explain, Migrate, With};
        let (statement, explains) = match &checked.parsed.statement {
            Explain { analyze, statement } => (statement.as_ref(), Some(*analyze)),
            statement @ (With(..) | Migrate | Cutover) => (statement, None),
            other => return Box::pin(self.execute(other.clone())).await,
        };
        let mut scope = self.scope.clone();
        scope.settings.dry_run |= explains == Some(false);
        let own = statement.clauses().map(|clauses| clauses.options.as_slice()).unwrap_or_default();
        let options = checked.batch.as_ref().map_or(own, |batch| &batch.options);
        options.iter().try_for_each(|option| option.apply(&mut scope.settings))?;
        scope.settings.restart &= !manner.is_resumed;
        if let (Statement::Remap(verb), Some(clauses)) = (statement.verb(), statement.clauses()) {
            let Self { queries, declared, .. } = self;
            let perform = |scope: Scope| {
                async move { remap::perform(&scope, queries, declared, (verb.0, clauses), explains == Some(false)).await }
                    .boxed()
            };
            return scope.recorded("remap", perform).await;
        }
        let places = Places::of(&scope)?;
        if let Some(batch) = &checked.batch {
            let mut tables = batch.tables.clone();
            adopt(&mut scope, batch)?;
            Box::pin(crate::ops::remap::adopt(&scope, &batch.remaps)).await?;
            if manner.pairs.is_some() {
                for (name, target) in published_tables(&scope, &places).await? {
                    if !batch.definitions.has_left(&name, &target) {
                        tables.remove(&name);
                    }
                }
            }
            if tables.is_empty() {
                return Ok(Outcome::Done(Vec::new()));
            }
            scope.settings.only = Some(Arc::new(tables));
        } else if let Some(clauses) = statement.clauses().filter(|it| !it.tables.is_empty() || !it.except.is_empty()) {
            let tables = known_tables(&scope, published_tables(&scope, &places).await?)?;
            let chosen = clauses.choose(&tables, None, "migrated table")?.into_iter().map(|(name, _)| name);
            let selection = Selection::new(&scope.settings)?;
            let chosen: BTreeSet<_> =
                chosen.filter(|name| selection.includes(name) && !selection.excludes(name)).collect();
            if chosen.is_empty() {
                return Ok(Outcome::Done(Vec::new()));
            }
            scope.settings.only = Some(Arc::new(chosen));
        }
        match (explains, statement.verb()) {
            (Some(analyze), verb) => Box::pin(explain::run(&scope, verb, analyze)).await,
            (None, Cutover) => {
                let round = cutover::run(&scope, &mut self.queries, manner.pairs.clone());
                Box::pin(round).await.map(Outcome::from)
            }
            (None, verb) => scope.execute(verb).await,
        }
    }
}

/// Makes the batch's definitions hold from now on or, in a dry run, for this scope.
fn adopt(scope: &mut Scope, batch: &Batch) -> Result<()> {
    let texts = |patterns: &BTreeSet<NamePattern>| {
        patterns.iter().map(|pattern| pattern.parts.join(".")).collect::<BTreeSet<_>>()
    };
    // A selection without patterns would stand for every table.
    let names = || batch.tables.iter().map(ToString::to_string).collect();
    let settings = &mut scope.settings;
    settings.tables = if batch.patterns.is_empty() { names() } else { Vec::from_iter(texts(&batch.patterns)) };
    settings.exclude = Vec::from_iter(texts(&batch.except));
    scope.definitions = Some(batch.definitions.clone());
    if settings.dry_run || Definitions::read(&settings.state)? == *batch.definitions {
        return Ok(());
    }
    let state = State::open(&settings.state)?;
    let defined = batch.definitions.tables().iter();
    let owners: HashMap<_, _> = defined.map(|table| (&table.definition.target, &table.name)).collect();
    for table in state.tables()? {
        let has_left = batch.definitions.has_left(&table.source, &table.target);
        if has_left && table.round.is_some() {
            scope.notice(format_args!("{} stays in the target, and no longer follows {}", table.target, table.source));
        }
        if has_left || owners.get(&table.target).is_some_and(|owner| **owner != table.source) {
            state.forget_table(&table.source)?;
        }
    }
    state.flush()?;
    batch.definitions.write(&scope.settings.state)
}

pub(super) async fn published_tables(scope: &Scope, places: &Places) -> Result<Vec<Names>> {
    let standings = places.open_target(scope).await?.standings().await?;
    Ok(standings.into_iter().map(|standing| (standing.history.source, standing.history.target)).collect())
}

/// The published tables that are still followed, and those that a plan has defined.
pub(super) fn known_tables(scope: &Scope, mut published: Vec<Names>) -> Result<Vec<Names>> {
    let definitions = Definitions::read(&scope.settings.state)?;
    published.retain(|(name, _)| definitions.get(name).is_none());
    published.extend(definitions.tables().iter().map(|table| (table.name.clone(), table.definition.target.clone())));
    Ok(published)
}
