//! Records a statement for those who did not start it: as a board for the page, as an entry for the sign-off report,
//! and as a tracing span. A record that cannot be written never fails the statement.

mod entry;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use chrono::Utc;
use futures::future::BoxFuture;
use redferry_core::{Error, Result, TableName, TableStatus};
use redferry_throttle::Throttle;
use redferry_watch::{Difference, Ending, Phase, Table, Tracker};
use tracing::Instrument;

use super::places::Places;
use super::{DifferingRow, Event, Outcome, Progress, Scope, TableReport};
use crate::state::{Entry, History, Memo, SourceSeen};

const TICK: Duration = Duration::from_secs(1);
/// A large board is written less often, but at least every few ticks.
const BOARD_BYTES_A_TICK: usize = 250_000;
const MOST_SKIPPED_TICKS: usize = 5;

/// The board of the running statement. Outside one, nobody reads it.
#[derive(Default)]
pub(super) struct Watch {
    tracker: Mutex<Tracker>,
    pub(super) throttle: OnceLock<Throttle>,
    pub(super) source: OnceLock<SourceSeen>,
}

impl Watch {
    pub(super) fn tracker(&self) -> MutexGuard<'_, Tracker> {
        self.tracker.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn change(&self, table: &TableName, change: impl FnOnce(&mut Table)) {
        self.tracker().change(&table.to_string(), change);
    }

    pub(super) fn enter(&self, table: &TableName, phase: Phase) {
        self.change(table, |table| table.phase = phase);
    }
}

/// Sees each event on its way to the caller.
struct Recorder {
    /// As the caller gave it.
    scope: Scope,
    watch: Arc<Watch>,
    history: History,
    begun: redferry_signoff::Statement,
}

fn now() -> f64 {
    Utc::now().timestamp_millis() as f64 / 1000.0
}

impl Scope {
    pub(super) async fn recorded<'a>(
        &self,
        verb: &str,
        work: impl FnOnce(Self) -> BoxFuture<'a, Result<Outcome>>,
    ) -> Result<Outcome> {
        if self.settings.dry_run {
            return work(self.clone()).await;
        }
        self.watched_state.send_replace(self.settings.state.clone());
        let (watch, history) = (Arc::new(Watch::default()), History(self.settings.state.clone()));
        watch.tracker().board.verb = verb.into();
        let recorder =
            Arc::new(Recorder { scope: self.clone(), watch: watch.clone(), history, begun: entry::begun(self, verb) });
        let run = async {
            let work = work(Self { progress: recorder.clone(), watch, ..self.clone() });
            let ended = tokio::select! { ended = work => ended, never = recorder.keep_board() => never };
            recorder.warn_unless(recorder.end(&ended));
            ended
        };
        run.instrument(tracing::info_span!("run", verb)).await
    }
}

impl Recorder {
    fn warn_unless(&self, written: Result<()>) {
        if let Err(error) = written {
            self.scope.notice(format_args!("warning: the report and the page will lack this run: {}", error.message()));
        }
    }

    /// By now the statement holds the state folder, so that no other process is writing there.
    fn start(&self, tables: &[(String, u64)]) -> Result<()> {
        let earlier = self.history.board().unwrap_or_default();
        self.watch.tracker().start(earlier.tables, tables, now());
        self.put_board()?;
        self.put(Entry { statement: self.begun.clone(), ..Entry::default() })
    }

    fn put_board(&self) -> Result<usize> {
        let (mut board, places) = (self.watch.tracker().board.clone(), Places::of(&self.scope)?.report());
        (board.source, board.target) = (places.source, places.target);
        self.history.put_board(&board)
    }

    async fn keep_board<T>(&self) -> T {
        let mut skipped_ticks = 0;
        loop {
            tokio::time::sleep(TICK).await;
            if self.watch.tracker().has_started() {
                let pace = self.watch.throttle.get().map(Throttle::reading);
                self.watch.tracker().tick(pace.as_ref(), now());
                skipped_ticks = match skipped_ticks {
                    0 => (self.put_board().unwrap_or(usize::MAX) / BOARD_BYTES_A_TICK).min(MOST_SKIPPED_TICKS),
                    more => more - 1,
                };
            }
        }
    }

    fn end(&self, ended: &Result<Outcome>) -> Result<()> {
        let mut entry = entry::ended(self.begun.clone(), ended);
        let (ok, error) = (entry.statement.ok, entry.statement.error.clone());
        tracing::info!(ok, error = error.as_ref().map(Error::message), "the statement has ended");
        if self.watch.tracker().has_started() {
            if let Ok(Outcome::Report(report)) = ended {
                report.tables.iter().filter(|it| it.status != TableStatus::Pending).for_each(|it| self.conclude(it));
            }
            self.watch.tracker().end(Ending { ok, error }, now());
            entry.differing_rows = self.watch.tracker().board.differences.iter().map(entry::row).collect();
            self.put_board()?;
        } else if !matches!(Memo::read(&self.history.0), Ok(Some(_))) {
            return Ok(());
        } else if ended.is_err() {
            // The statement's own error says more than one about its record could.
            let recorded =
                self.history.end_board(&self.begun.verb, Ending { ok, error }).and_then(|()| self.put(entry));
            return recorded.or(Ok(()));
        }
        self.put(entry)
    }

    fn put(&self, mut entry: Entry) -> Result<()> {
        entry.target = Places::of(&self.scope).map(|places| places.target.to_string()).unwrap_or_default();
        entry.source = self.watch.source.get().cloned();
        self.scope.plan.as_ref().map_or(Ok(()), |plan| self.history.put_plan(plan))?;
        self.history.put(&entry)
    }

    fn conclude(&self, report: &TableReport) {
        self.watch.tracker().change(&report.source, |table| {
            table.phase = if report.status == TableStatus::Pending { Phase::Ready } else { report.status.into() };
            (table.rows, table.error) = (report.rows.source.unwrap_or(table.rows), report.error.clone());
        });
    }
}

impl Progress for Recorder {
    fn event(&self, event: Event<'_>) {
        match event {
            Event::Started { tables } => self.warn_unless(self.start(tables)),
            Event::TableStarted { table, rows, .. } => {
                let phase = if self.begun.verb == "verify" { Phase::Checking } else { Phase::Reading };
                self.watch.tracker().change(table, |table| (table.phase, table.expected_rows) = (phase, rows));
            }
            Event::Rows { table, rows, skipped } => self.watch.tracker().count_rows(table, rows, skipped),
            Event::TableDone(report) => {
                let (table, error) = (&report.source, report.error.as_ref().map(Error::message));
                tracing::info!(table, status = %report.status, rows = report.rows.target, error, "a table is done");
                self.conclude(report);
            }
            Event::DifferingRow(row) => self.watch.tracker().differ(|| difference(row)),
            Event::Notice(line) => self.watch.tracker().notice(line, now()),
            Event::ShardDone { .. } => {}
        }
        self.scope.progress.event(event);
    }
}

fn difference(row: &DifferingRow) -> Difference {
    Difference {
        table: row.table.clone(),
        present_in: row.present_in.into(),
        missing_from: row.missing_from.into(),
        times: row.times,
        changed_columns: row.changed_columns.clone(),
        values: row.columns.iter().cloned().zip(row.values.iter().cloned()).collect(),
    }
}
