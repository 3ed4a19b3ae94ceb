//! The report as titled grids of plain text, which HTML and Markdown then only have to escape.

use std::collections::{BTreeMap, BTreeSet};

use redferry_core::{Method, TableStatus};

use crate::{Document, Object, Statement, Table};

pub(crate) struct Section {
    pub(crate) title: &'static str,
    pub(crate) text: String,
    pub(crate) columns: &'static [&'static str],
    /// A cell may have several lines.
    pub(crate) rows: Vec<Vec<String>>,
}

fn section(title: &'static str, text: &str, columns: &'static [&'static str], rows: Vec<Vec<String>>) -> Section {
    Section { title, text: text.into(), columns, rows }
}

fn grouped(number: &u64) -> String {
    let digits = number.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

fn moment(time: &str) -> String {
    format!("{} UTC", time.get(..19).unwrap_or(time).replace('T', " "))
}

pub(crate) fn facts(document: &Document) -> Vec<(&'static str, String)> {
    let rows = document.tables.iter().filter_map(|table| table.evidence.rows.target).sum();
    let optional = [("Source as read", &document.consistency), ("Cut-over", &document.cutover)];
    let mut facts = vec![
        ("Source", document.source.clone()),
        ("Stage", document.stage.clone()),
        ("Target", document.target.clone()),
        ("Rows loaded", grouped(&rows)),
    ];
    facts.extend(optional.into_iter().filter_map(|(name, fact)| Some((name, fact.clone()?))));
    facts.push(("Written", format!("{} by redferry {}", moment(&document.written_at), document.version)));
    facts
}

pub(crate) fn sections(document: &Document) -> Vec<Section> {
    let tables = || document.tables.iter();
    let unverified = tables().filter(|table| table.evidence.status != TableStatus::Verified).map(|table| {
        let why = table.evidence.error.as_ref().map_or("No run has finished it.".into(), ToString::to_string);
        vec![table.source.clone(), table.evidence.status.to_string(), why]
    });
    let changes =
        tables().flat_map(|table| table.changes.iter().map(move |count| (table, count))).map(|(table, it)| {
            let cause = if it.change.is_by_policy() { "the policy for unfit values" } else { "the target's type" };
            vec![table.source.clone(), it.column.clone(), grouped(&it.values), it.change.to_string(), cause.into()]
        });
    let of_tables =
        tables().flat_map(|table| table.warnings.iter().map(|line| vec![table.source.clone(), line.clone()]));
    let warnings = document.warnings.iter().map(|line| vec!["The run".into(), line.clone()]).chain(of_tables);
    let rows = document.differing_rows.iter().flatten().map(|row| {
        let values = row.values.iter().map(|(name, value)| format!("{name}: {}", serde_json::json!(value)));
        let place = format!("in {}, not in {}", row.present_in, row.missing_from);
        vec![row.table.clone(), place, grouped(&row.times), Vec::from_iter(values).join("\n")]
    });
    let later = tables().flat_map(|it| it.later_changes.iter().map(|line| vec![it.source.clone(), line.clone()]));
    let comparisons = document
        .comparisons
        .iter()
        .map(|it| vec![it.name.clone(), (if it.agrees { "agrees" } else { "disagrees" }).into(), it.result.clone()]);
    let mut all = vec![
        section("Not verified", "", &["Table", "Status", "Why"], unverified.collect()),
        section("Not migrated", "", &["Table"], document.not_migrated.iter().map(|name| vec![name.clone()]).collect()),
        section("Pairs of queries", "", &["Name", "Status", "Result"], comparisons.collect()),
        section("Tables", TABLES, TABLE_COLUMNS, tables().map(table_row).collect()),
        section("How the figures were computed", CHECKSUM, &["Side", "Method"], methods(document)),
        match Vec::from_iter(changes) {
            none if none.is_empty() => section(CHANGES, "No value was altered, and no row was quarantined.", &[], none),
            some => section(CHANGES, "", &["Table", "Column", "Values", "What happened", "Because of"], some),
        },
        section("After the load", LATER, &["Table", "What happened"], later.collect()),
        section("Differing rows", "", &["Table", "Where", "Times", "Row"], rows.collect()),
        section("Warnings", "", &["Of", "Warning"], warnings.collect()),
        match tally(&document.objects) {
            none if none.is_empty() => section("Conversion", NO_CONVERSION, &[], none),
            some => section("Conversion", "", &["Kind", "Converted", "To review", "Manual"], some),
        },
        listed("Objects that need a person", document.objects.iter().filter(|object| object.status != "converted")),
        listed("Views in the target", document.views.iter()),
        section("Timeline", "", TIMELINE_COLUMNS, document.timeline.iter().map(timeline_row).collect()),
    ];
    all.retain(|section| !section.rows.is_empty() || section.columns.is_empty());
    all
}

const CHANGES: &str = "Altered and quarantined values";
const LATER: &str = "The figures above are those of the rows as they were loaded.";
const NO_CONVERSION: &str = "No conversion is on record. Run redferry convert, and write the report again.";
const TABLES: &str =
    "The source's count includes quarantined rows, and its checksum is that of the rows meant to arrive.";
const TABLE_COLUMNS: &[&str] = &["Table", "Status", "Side", "Rows", "Checksum", "Method"];
const TIMELINE_COLUMNS: &[&str] = &["Began", "Statement", "Took", "Result", "Version"];
const CHECKSUM: &str = "Each row's values are written as text in one fixed way, and hashed with MD5. A checksum is the \
                        sum of the first 56 bits of those hashes, so order means nothing and duplicates count.";

fn table_row(table: &Table) -> Vec<String> {
    let Table { evidence, .. } = table;
    let when = match (&table.verified_again_at, table.round) {
        (Some(time), _) => format!("read again {}", moment(time)),
        (None, Some(round)) => format!("as published in round {round}"),
        (None, None) => "not published".into(),
    };
    let lines = |figures: [Option<String>; 3]| figures.map(|figure| figure.unwrap_or("–".into())).join("\n");
    let (mut sides, mut rows, mut sums) = (
        "source\nstage\ntarget".to_owned(),
        lines(evidence.rows.each().map(|rows| rows.map(grouped))),
        lines(evidence.checksum.each().map(Option::<&String>::cloned)),
    );
    if let Some(sum) = &evidence.stage_checksum_utf16 {
        (sides, rows, sums) = (sides + "\nstage, UTF-16", rows + "\n–", sums + "\n" + sum);
    }
    let wave = table.wave.as_ref().map(|wave| format!("\nwave {wave}")).unwrap_or_default();
    let (name, method) =
        (format!("{}\n→ {}{wave}", table.source, table.target), evidence.method.map(|it| it.to_string()));
    vec![name, format!("{}\n{when}", evidence.status), sides, rows, sums, method.unwrap_or_default()]
}

fn methods(document: &Document) -> Vec<Vec<String>> {
    let used: BTreeSet<_> = document.tables.iter().filter_map(|table| table.evidence.method).collect();
    let words = |method| match method {
        Method::Ascii | Method::Utf8 => "Computed inside SQL Server, on the connection that exported the rows.",
        Method::Bridged => {
            "Computed inside SQL Server over UTF-16. It must equal the stage's UTF-16 checksum, and the target's must \
             equal the stage's other one. Both are taken from the same read of the stage."
        }
        Method::Reread => {
            "Computed by redferry on a second read, because the server could not. It would miss a fault of both reads."
        }
        Method::File => "Computed by redferry while decoding the file. It would miss a fault of that decoder.",
        _ => {
            "Computed by redferry over the result of the plan's query, which may filter or change rows. Its input was checked against the source."
        }
    };
    let target = match document.target.starts_with("redshift") {
        true => "Computed inside Redshift, over the loaded table.",
        false => "Computed by redferry from the local warehouse's own files.",
    };
    let others =
        [["stage", "Computed by redferry from the Parquet files, read back from the stage."], ["target", target]];
    let sources = used.into_iter().map(|method| vec![format!("source, {method}"), words(method).into()]);
    sources.chain(others.map(|row| row.map(String::from).into())).collect()
}

fn tally(objects: &[Object]) -> Vec<Vec<String>> {
    let mut kinds: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    objects.iter().for_each(|object| kinds.entry(&object.kind).or_default().push(&object.status));
    let row = |(kind, statuses): (&str, Vec<&str>)| {
        let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count().to_string();
        vec![kind.replace('_', " "), count("converted"), count("review"), count("manual")]
    };
    kinds.into_iter().map(row).collect()
}

fn listed<'a>(title: &'static str, objects: impl Iterator<Item = &'a Object>) -> Section {
    let row = |it: &Object| vec![it.name.clone(), it.kind.replace('_', " "), it.status.clone(), it.notes.join("\n")];
    section(title, "", &["Name", "Kind", "Status", "Notes"], objects.map(row).collect())
}

fn timeline_row(statement: &Statement) -> Vec<String> {
    let Statement { verb, settings, tables, verified, .. } = statement;
    let took = statement.seconds.map(|seconds| match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    });
    let result = match (&statement.error, &took) {
        (Some(error), _) => error.message().into(),
        (None, None) => "still running, or killed".into(),
        (None, _) if *tables == 0 => (if statement.ok { "done" } else { "failed" }).into(),
        (None, _) => format!("{verified} of {tables} tables verified"),
    };
    let plan = statement.plan.as_ref().map(|id| format!("\nof plan {id}")).unwrap_or_default();
    let what = format!("{}{plan}", format!("{verb} {settings}").trim_end());
    vec![moment(&statement.started_at), what, took.unwrap_or_default(), result, statement.version.clone()]
}
