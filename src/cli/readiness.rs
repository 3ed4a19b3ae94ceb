//! What `convert` and `assess` found, as people read it.

use std::time::Duration;

use indicatif::{DecimalBytes, HumanCount, HumanDuration};
use redferry::{AssessedTable, Assessment, Conversion, ObjectStatus, Report, Tally};

use super::output::one_line;
use super::summary::{counted, grid};

/// The rest are in the JSON.
const MOST_LISTED: usize = 20;
const CODE: [&str; 3] = ["view", "procedure", "function"];

pub(super) fn conversion(report: &Report, conversion: &Conversion) -> String {
    let mut lines = Vec::new();
    for status in [ObjectStatus::Manual, ObjectStatus::Review] {
        let objects = Vec::from_iter(conversion.objects.iter().filter(|object| object.status == status));
        lines.extend(
            objects.iter().take(MOST_LISTED).map(|object| {
                format!("{status}: {}: {}", object.file, object.notes.first().map_or("", String::as_str))
            }),
        );
        if objects.len() > MOST_LISTED {
            lines.push(format!("{status}: {} more are in report.json", objects.len() - MOST_LISTED));
        }
    }
    let unmasked = conversion.unmasked_columns.iter();
    lines.extend(unmasked.map(|it| format!("unmasked: {}.{} was masked with {}", it.table, it.column, it.mask)));
    let objects = conversion.summary.iter().map(|it| it.converted + it.review + it.manual).sum();
    let last = format!(
        "{} for {}, in {:.1} s. Start with deploy.sql.",
        counted(objects, "object"),
        report.target,
        report.seconds
    );
    paragraphs([inventory(&conversion.summary), findings(report, lines), share(&conversion.summary) + &one_line(last)])
}

pub(super) fn assessment(report: &Report, Assessment { tables, objects, round, .. }: &Assessment) -> String {
    let row = |table: &AssessedTable| {
        let scanned = match (&table.error, table.is_scanned_whole) {
            (Some(_), _) => "-".into(),
            (None, true) => "whole".into(),
            (None, false) => format!("a sample of {}", counted(table.scanned_rows as usize, "row")),
        };
        let rows = format!("{}{}", if table.is_scanned_whole { "" } else { "~" }, HumanCount(table.rows));
        vec![table.source.clone(), rows, DecimalBytes(table.bytes).to_string(), table.shards.to_string(), scanned]
    };
    let mut sizes =
        grid(&["table", "rows", "size", "shards", "scanned"], 1..4, tables.iter().take(MOST_LISTED).map(row));
    if tables.len() > MOST_LISTED {
        sizes += &format!("\nand {}, which --json lists", counted(tables.len() - MOST_LISTED, "smaller table"));
    }
    let mut lines = Vec::new();
    for AssessedTable { source, error, unfit, shard_problem, changes, warnings, .. } in tables {
        lines.extend(error.iter().map(|error| format!("fails: {source}: {error}")));
        lines.extend(unfit.iter().map(|it| {
            format!("unfit: {source}: {} in column {}; {}", counted(it.values as usize, "value"), it.column, it.first)
        }));
        lines.extend(shard_problem.iter().map(|problem| format!("shard key: {source}: {problem}")));
        lines.extend(changes.iter().map(|change| format!("will change: {source}: {change}")));
        lines.extend(warnings.iter().map(|warning| format!("note: {source}: {warning}")));
    }
    let count = |holds: fn(&AssessedTable) -> bool| tables.iter().filter(|table| holds(table)).count();
    let mut last = format!(
        "{} with {} in {}; {} would stop a migration.\n",
        counted(tables.len(), "table"),
        counted(tables.iter().map(|table| table.rows as usize).sum(), "row"),
        DecimalBytes(tables.iter().map(|table| table.bytes).sum()),
        count(|table| table.error.is_some() || !table.unfit.is_empty()),
    );
    if let sampled @ 1.. = count(|table| table.error.is_none() && !table.is_scanned_whole) {
        last +=
            &format!("Of {}, only a sample was scanned; --full-check scans every row.\n", counted(sampled, "table"));
    }
    last += &share(objects);
    last += &format!(
        "A round reads the source in about {} on {}, limited by {}.\n\
         On one connection the export takes {} and the source's checksum {}.\n\
         Simulated with assumed rates for S3 and Redshift, the last table is published after {}.",
        duration(round.seconds),
        counted(round.connections, "connection"),
        round.limited_by,
        duration(round.export_seconds),
        duration(round.checksum_seconds),
        duration(round.seconds_until_published),
    );
    paragraphs([sizes, inventory(objects), findings(report, lines), last])
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{seconds:.1} s"),
        ..5400.0 => HumanDuration(Duration::from_secs_f64(seconds)).to_string(),
        _ => format!("{:.1} hours", seconds / 3600.0),
    }
}

fn inventory(tallies: &[Tally]) -> String {
    let row = |Tally { kind, converted, review, manual, .. }: &Tally| {
        vec![kind.replace('_', " "), converted.to_string(), review.to_string(), manual.to_string()]
    };
    grid(&["kind", "converted", "review", "manual"], 1..4, tallies.iter().map(row))
}

/// A line, if there is any code.
fn share(tallies: &[Tally]) -> String {
    let sum = |part: fn(&Tally) -> usize| tallies.iter().filter(|it| CODE.contains(&it.kind)).map(part).sum::<usize>();
    let (converted, review, manual) = (sum(|it| it.converted), sum(|it| it.review), sum(|it| it.manual));
    match converted + review + manual {
        0 => String::new(),
        all => {
            let [converted, review, manual] = [converted, review, manual].map(|part| 100.0 * part as f64 / all as f64);
            format!(
                "Views, procedures and functions: {converted:.0}% converted, {review:.0}% to review, {manual:.0}% manual.\n"
            )
        }
    }
}

fn findings(report: &Report, lines: Vec<String>) -> String {
    let warnings = report.warnings.iter().map(|warning| format!("warning: {warning}"));
    Vec::from_iter(warnings.chain(lines).map(one_line)).join("\n")
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n") + "\n"
}
