//! A plan as it runs: what stops it, and what a resumed one leaves out.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use redferry_core::{Error, ErrorKind, Result, short_hash};

use super::Plan;
use super::check::{self, Checked};
use super::journal::{Journal, what_readers_see};
use super::perform::Manner;
use super::syntax::Parsed;
use crate::ops::compare::Pair;
use crate::ops::{Outcome, Report, Session, Statement};

/// One statement of a plan that has run. `MIGRATE`s that run together are one step.
#[non_exhaustive]
pub struct Step {
    pub line: usize,
    pub statement: Statement,
    pub outcome: Outcome,
}

/// A checked plan. Nothing of it runs but through [`Self::next`].
pub struct Steps<'a> {
    session: &'a mut Session,
    name: Option<String>,
    recorded: Arc<redferry_signoff::Plan>,
    statements: Vec<Checked>,
    at: usize,
    journal: Option<Journal>,
    /// How many statements an earlier run ended.
    done_earlier: Option<usize>,
    /// The comparisons that wait for a `CUTOVER`, if one is to come.
    pairs: Option<Vec<Pair>>,
    /// Why the plan cannot end well.
    finding: Option<Error>,
}

impl Session {
    /// Checks the whole plan against the source and the target, and changes nothing yet.
    pub async fn run(&mut self, plan: &Plan) -> Result<Steps<'_>> {
        self.scope.settings.check()?;
        let statements = self.scope.unless_stopped(Box::pin(check::check(self, &plan.statements))).await;
        let statements = statements.map_err(|error| plan.name.iter().fold(error, Error::within))?;
        let (name, pairs) = (plan.name.clone(), plan.has_cutover().then(Vec::new));
        let (id, text) = (short_hash(&plan.transcript), plan.transcript.clone());
        let recorded = Arc::new(redferry_signoff::Plan { id, name: name.clone(), text });
        Ok(Steps {
            session: self,
            name,
            recorded,
            statements,
            at: 0,
            journal: None,
            done_earlier: None,
            pairs,
            finding: None,
        })
    }
}

impl Steps<'_> {
    /// Runs the next statement. It gives `None` only if every statement ended well: after a step whose report is not
    /// `ok`, the plan ends with an error, at once if something failed, and before its next change if something differs.
    pub async fn next(&mut self) -> Result<Option<Step>> {
        self.session.scope.plan = Some(self.recorded.clone());
        let step = Box::pin(self.advance()).await;
        self.session.scope.plan = None;
        if step.is_err() {
            (self.at, self.journal) = (self.statements.len(), None);
            self.finding = step.as_ref().err().cloned();
        }
        step.map_err(|error| self.name.iter().fold(error, Error::within))
    }

    async fn advance(&mut self) -> Result<Option<Step>> {
        while let Some(Checked { parsed, .. }) = self.statements.get(self.at) {
            let (at, parsed) = (self.at, parsed.clone());
            if let Some(finding) = self.finding.clone().filter(|it| it.kind() != ErrorKind::Mismatch || writes(&parsed))
            {
                let line = parsed.place.line();
                return Err(
                    finding.with_hint(format!("The plan stops before line {line}, and the same command resumes it"))
                );
            }
            self.at += 1;
            let outcome = self.step(at, &parsed).await.map_err(|error| match parsed.queries.as_slice() {
                [only] => only.locate(error),
                _ => error.within(parsed.place),
            })?;
            if let Some(Outcome::Report(report)) = &outcome {
                self.judge(report, &parsed);
            }
            if let Some(journal) = self.journal.as_mut().filter(|it| self.finding.is_none() && it.done <= at) {
                if parsed.changes_target() {
                    journal.seen = what_readers_see(&self.session.scope).await?;
                }
                (journal.done, journal.is_rolling_back) = (at + 1, false);
                journal.write()?;
            }
            if let Some(outcome) = outcome {
                return Ok(Some(Step { line: parsed.place.line(), statement: parsed.statement, outcome }));
            }
        }
        // Whoever tries again after exit status 1 must not go back another generation.
        let has_rollback = self.statements.iter().any(|each| is_rollback(&each.parsed));
        if self.finding.as_ref().is_none_or(|finding| finding.kind() == ErrorKind::Mismatch && !has_rollback) {
            self.journal.take().map_or(Ok(()), Journal::close)?;
        }
        self.finding.clone().map_or(Ok(None), Err)
    }

    /// `None` for a statement that has nothing to show.
    async fn step(&mut self, at: usize, parsed: &Parsed) -> Result<Option<Outcome>> {
        let (scope, statement) = (self.session.scope.clone(), &parsed.statement);
        match (statement, &mut self.pairs) {
            (Statement::Set(setting), _) if setting.is_given_in(&self.session.given) => return Ok(None),
            (Statement::Set(setting), _) => return setting.apply(&mut self.session.scope.settings).map(|()| None),
            (Statement::Compare { name, source, target }, Some(pairs)) => {
                let needs = self.session.declared.needed_by(&parsed.queries);
                pairs.push(Pair { name: name.clone(), source: source.clone(), target: target.clone(), needs });
                return Ok(None);
            }
            _ => {}
        }
        if scope.settings.dry_run {
            let follows_migrate = self.statements[..at].iter().any(|each| each.batch.is_some());
            let is_shown = self.statements[at].batch.is_some() || (parsed.changes_target() && !follows_migrate);
            if !is_shown {
                let line = format!("line {}: checked, and not run", parsed.place.line());
                return Ok((!parsed.declares()).then(|| Outcome::Done(vec![line])));
            }
        } else if self.is_done(at, parsed).await? {
            scope.notice(format_args!("line {} was done before the plan was cut off", parsed.place.line()));
            return Ok(None);
        }
        let is_cutover = *statement.verb() == Statement::Cutover;
        let pairs = if is_cutover { self.pairs.take() } else { self.pairs.as_ref().map(|_| Vec::new()) };
        let manner = Manner { is_resumed: self.done_earlier.is_some_and(|done| at <= done), pairs };
        match self.session.perform(&self.statements[at], &manner).await? {
            Outcome::Done(lines) if lines.is_empty() => Ok(None),
            // It must take effect whether or not the caller reads its rows.
            Outcome::Rows { schema, batches } if writes(parsed) || parsed.declares() || schema.fields().is_empty() => {
                let batches: Vec<_> = batches.try_collect().await?;
                let batches = stream::iter(batches).map(Ok).boxed();
                Ok((!schema.fields().is_empty()).then_some(Outcome::Rows { schema, batches }))
            }
            outcome => Ok(Some(outcome)),
        }
    }

    /// `MIGRATE` and `SYNC` always look again, since they find by themselves what is done, unless that would undo a
    /// rollback that came after them. Queries run again too.
    async fn is_done(&mut self, at: usize, parsed: &Parsed) -> Result<bool> {
        let all = || self.statements.iter().map(|each| &each.parsed);
        // The session's own tables are filled again, but an external one has kept its rows.
        let is_kept =
            parsed.first_word() == Some("insert") && all().flat_map(|it| &it.queries).any(|it| it.names("external"));
        let is_costly = matches!(
            parsed.statement.verb(),
            Statement::Verify | Statement::VerifyViews { .. } | Statement::Compare { .. }
        );
        if !(writes(parsed) || is_costly || is_kept) || !all().any(Parsed::changes_target) {
            return Ok(false);
        }
        let follows_change = all().take(at).any(Parsed::changes_target);
        let scope = &self.session.scope;
        let journal = match &mut self.journal {
            Some(journal) => journal,
            None => {
                let (mut journal, is_resumed) = Journal::open(scope, &self.statements)?;
                if std::mem::take(&mut journal.is_rolling_back) {
                    journal.done += usize::from(journal.seen != what_readers_see(scope).await?);
                }
                self.done_earlier = is_resumed.then_some(journal.done);
                journal.done = journal.done.max(at);
                journal.write()?;
                self.journal.insert(journal)
            }
        };
        let ended = self.statements.get(at..self.done_earlier.unwrap_or(0)).unwrap_or_default();
        if ended.iter().any(|each| is_rollback(&each.parsed)) {
            return Ok(true);
        }
        if is_rollback(parsed) {
            (journal.done, journal.seen, journal.is_rolling_back) = (at, what_readers_see(scope).await?, true);
            journal.write()?;
        }
        // What was checked or copied before new rows arrived says nothing of them.
        let may_be_done = !ended.is_empty() && !parsed.changes_target();
        Ok(may_be_done && (is_kept || !follows_change || journal.seen == what_readers_see(scope).await?))
    }

    fn judge(&mut self, report: &Report, parsed: &Parsed) {
        // Only what changes nothing may leave the statements after it to run.
        let located = |error: Error| match error.kind() {
            ErrorKind::Mismatch if parsed.changes_target() => Error::new(ErrorKind::SourceChanged, error.message()),
            _ => error,
        };
        let failure = report.failure().map(|error| located(error).within(format_args!("line {}", parsed.place.line())));
        self.finding = self.finding.take().or(failure);
    }
}

fn is_rollback(parsed: &Parsed) -> bool {
    matches!(parsed.statement.performed().map(Statement::verb), Some(Statement::Rollback(_)))
}

fn writes(parsed: &Parsed) -> bool {
    parsed.changes_target() || parsed.first_word() == Some("copy")
}
