//! What the history keeps of a statement.

use chrono::{DateTime, SecondsFormat, Utc};
use redferry_core::{Result, TableStatus};
use redferry_signoff::{Evidence, Object, Row, Statement};
use redferry_watch::Difference;

use crate::ops::{Comparison, Outcome, Scope, Settings, TableReport};
use crate::state::Entry;

/// The timeline names the tables of a statement that has so few.
const MOST_NAMED: usize = 5;

pub(super) fn begun(scope: &Scope, verb: &str) -> Statement {
    Statement {
        started_at: Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true),
        verb: verb.into(),
        settings: flags(&scope.settings),
        version: env!("CARGO_PKG_VERSION").into(),
        plan: scope.plan.as_ref().map(|plan| plan.id.clone()),
        ..Statement::default()
    }
}

/// The settings that choose or shape the data, or weaken its check.
fn flags(settings: &Settings) -> String {
    // A plan's own text has its tables.
    let listed = |list: &[String]| Some(list.join(",")).filter(|_| !list.is_empty() && settings.only.is_none());
    let switch = |is_on: bool| is_on.then(String::new);
    let flags = [
        ("tables", listed(&settings.tables)),
        ("exclude", listed(&settings.exclude)),
        ("wave", settings.wave.clone()),
        ("on-unfit", settings.on_unfit.map(|policy| policy.to_string())),
        ("watermark", Some(settings.watermark.join(",")).filter(|columns| !columns.is_empty())),
        ("restart", switch(settings.restart)),
        ("allow-source-changes", switch(settings.allow_source_changes)),
        ("full-check", switch(settings.full_check)),
        ("final", switch(settings.final_round)),
    ];
    let given =
        flags.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?).trim_end().to_owned()));
    Vec::from_iter(given).join(" ")
}

pub(super) fn ended(mut statement: Statement, ended: &Result<Outcome>) -> Entry {
    let started = statement.started_at.parse::<DateTime<Utc>>().unwrap_or_default();
    statement.seconds = Some((Utc::now() - started).as_seconds_f64());
    (statement.ok, statement.error) = (ended.is_ok(), ended.as_ref().err().cloned());
    let Ok(Outcome::Report(report)) = ended else { return Entry { statement, ..Entry::default() } };
    (statement.ok, statement.error, statement.tables) = (report.ok, report.error.clone(), report.tables.len());
    statement.verified = report.tables.iter().filter(|table| table.status == TableStatus::Verified).count();
    let is_check = ["demo", "migrate", "sync", "verify", "rollback"].contains(&statement.verb.as_str());
    let checked = report.tables.iter().filter(|table| is_check && table.status != TableStatus::Pending);
    let evidence = |table: &TableReport| match table.evidence() {
        whole if statement.verb == "verify" => whole,
        Evidence { status, generation, error, .. } => Evidence { status, generation, error, ..Evidence::default() },
    };
    let checks = checked.map(|table| (table.target.clone(), evidence(table))).collect();
    if ["archive", "unarchive", "remap", "rollback"].contains(&statement.verb.as_str())
        && report.tables.len() <= MOST_NAMED
    {
        statement.settings =
            report.tables.iter().map(|table| table.target.clone() + " ").collect::<String>() + &statement.settings;
    }
    let objects = report.conversion.iter().flat_map(|conversion| &conversion.objects).map(|object| Object {
        name: object.name.clone(),
        kind: object.kind.into(),
        status: object.status.to_string(),
        notes: object.notes.clone(),
    });
    let views = report.views.iter().map(|view| Object {
        name: view.target.clone(),
        kind: "view".into(),
        status: format!("{}{}", view.status, if view.review { ", to review" } else { "" }),
        notes: view.notes.clone(),
    });
    Entry {
        consistency: report.consistency.clone(),
        warnings: report.warnings.clone(),
        checks,
        comparisons: report.comparisons.iter().map(Comparison::for_sign_off).collect(),
        objects: objects.collect(),
        views: views.collect(),
        statement,
        ..Entry::default()
    }
}

pub(super) fn row(difference: &Difference) -> Row {
    let Difference { table, present_in, missing_from, times, values, .. } = difference.clone();
    Row { table, present_in, missing_from, times, values }
}
