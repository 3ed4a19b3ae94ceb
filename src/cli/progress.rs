//! Progress on standard error: bars on a terminal, and plain lines in a pipe.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressState, ProgressStyle};
use redferry::{Event, Progress, TableReport, TableStatus};

use super::document::KeptRows;
use super::output::{log, one_line, print, stderr_is_json};
use super::summary;

const MOST_TABLE_BARS: usize = 8;
/// How often a pipe hears of a table that is still running.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Display {
    bars: Option<MultiProgress>,
    run: Mutex<Run>,
    /// Differing rows that wait for the one JSON document. Without it they are printed as they come.
    kept_rows: Option<Mutex<KeptRows>>,
}

#[derive(Default)]
struct Run {
    overall: Option<ProgressBar>,
    /// Each table's share of the overall bar, until it starts.
    waiting: HashMap<String, u64>,
    running: HashMap<String, Table>,
    tables: usize,
    done: usize,
}

struct Table {
    bar: ProgressBar,
    share: u64,
    /// The part of `share` that the overall bar shows.
    credited: u64,
    last_line: Instant,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = write!(out, "{}", HumanCount(state.per_sec() as u64));
    };
    ProgressStyle::with_template(template)
        .expect("the templates are fixed")
        .with_key("rate", rate)
        .progress_chars("━╸ ")
}

impl Display {
    pub(super) fn new(keeps_rows: bool) -> Self {
        Self {
            bars: (std::io::stderr().is_terminal() && !stderr_is_json()).then(MultiProgress::new),
            run: Mutex::default(),
            kept_rows: keeps_rows.then(Mutex::default),
        }
    }

    pub(super) fn differing_rows(&self) -> KeptRows {
        self.kept_rows.as_ref().map(|rows| std::mem::take(&mut *lock(rows))).unwrap_or_default()
    }

    pub(super) fn clear(&self) {
        let run = std::mem::take(&mut *lock(&self.run));
        run.running.values().map(|table| &table.bar).chain(&run.overall).for_each(ProgressBar::finish_and_clear);
    }

    fn above_bars(&self, write: impl FnOnce()) {
        match &self.bars {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    }

    fn line(&self, text: impl std::fmt::Display) {
        self.above_bars(|| log(text));
    }

    fn bar(&self, length: u64, template: &str, is_shown: bool) -> ProgressBar {
        let bar = ProgressBar::hidden().with_style(style(template));
        bar.set_length(length);
        match &self.bars {
            Some(bars) if is_shown => bars.add(bar),
            _ => bar,
        }
    }

    fn table_done(&self, run: &mut Run, report: &TableReport) {
        let running = run.running.remove(&report.source);
        let uncredited =
            running.as_ref().map(|table| table.share - table.credited).or(run.waiting.remove(&report.source));
        running.inspect(|table| table.bar.finish_and_clear());
        run.done += 1;
        if let Some(overall) = &run.overall {
            overall.inc(uncredited.unwrap_or(0));
            overall.set_prefix(format!("{} of {} tables", run.done, run.tables));
        }
        let place = format!("[{}/{}] {}", run.done, run.tables, report.source);
        match &report.error {
            Some(error) => self.line(format_args!("{place}: {}: {error}", report.status)),
            None if self.bars.is_none() => {
                // A pending table waits for those that it is published with.
                let status =
                    if report.status == TableStatus::Pending { "ready".into() } else { report.status.to_string() };
                log(format_args!("{place}: {status}, {} rows", HumanCount(report.rows.target.unwrap_or(0))))
            }
            None => {}
        }
    }
}

impl Progress for Display {
    fn event(&self, event: Event<'_>) {
        // A round of the cut-over is several runs.
        if matches!(event, Event::Started { .. }) {
            self.clear();
        }
        let run = &mut *lock(&self.run);
        match event {
            Event::Started { tables } => {
                run.waiting = tables.iter().map(|(name, size)| (name.clone(), (*size).max(1))).collect();
                run.tables = tables.len();
                let overall = self.bar(
                    run.waiting.values().sum(),
                    "{prefix:24!} {wide_bar:.green} {percent:>3}%  {elapsed} so far, {eta} left",
                    true,
                );
                overall.set_prefix(format!("0 of {} tables", run.tables));
                if self.bars.is_some() {
                    overall.enable_steady_tick(Duration::from_millis(250));
                }
                run.overall = Some(overall);
            }
            Event::TableStarted { table, rows, .. } => {
                let is_shown = run.running.values().filter(|table| !table.bar.is_hidden()).count() < MOST_TABLE_BARS;
                let bar = self.bar(
                    rows.max(1),
                    "{prefix:24!} {wide_bar:.cyan} {human_pos:>11} rows {rate:>9}/s {eta:>4} left",
                    is_shown,
                );
                bar.set_prefix(one_line(table));
                let share = run.waiting.remove(table).unwrap_or(0);
                run.running.insert(table.into(), Table { bar, share, credited: 0, last_line: Instant::now() });
            }
            Event::Rows { table, rows, skipped } => {
                let (Some(table), Some(overall)) = (run.running.get_mut(table), &run.overall) else { return };
                table.bar.set_position(table.bar.position().saturating_add_signed(rows));
                let fraction = table.bar.position() as f64 / table.bar.length().unwrap_or(1) as f64;
                let credited = ((table.share as f64 * fraction) as u64).min(table.share);
                overall.set_position((overall.position() + credited).saturating_sub(table.credited));
                table.credited = credited;
                // Rows that were not read now say nothing about the speed.
                if skipped && rows != 0 {
                    table.bar.reset_eta();
                    overall.reset_eta();
                }
            }
            Event::ShardDone { table: name, done, shards } => {
                let is_due = |table: &&mut Table| {
                    self.bars.is_none() && done < shards && table.last_line.elapsed() >= LINE_INTERVAL
                };
                if let Some(table) = run.running.get_mut(name).filter(is_due) {
                    table.last_line = Instant::now();
                    log(format_args!("{name}: {done} of {shards} shards, {} rows", HumanCount(table.bar.position())));
                }
            }
            Event::TableDone(report) => self.table_done(run, report),
            Event::DifferingRow(row) => match &self.kept_rows {
                Some(rows) => lock(rows).push(row),
                // If standard output fails, the summary that follows says so.
                None => self.above_bars(|| drop(print(&summary::differing_row(row)))),
            },
            Event::Notice(text) => self.line(text),
            _ => {}
        }
    }
}
