//! Seeded queries give the same answers with pushdown and without. `REDFERRY_PUSHDOWN_QUERIES` says how many are asked.

use std::collections::BTreeSet;
use std::fs::{self, File};

use redferry_testkit::TdsServer;

use super::queries::{COLUMNS, Random, traps};
use crate::cloud::{Cloud, WIRE};
use crate::harness::{DRIVERS, Run, Workdir, url};

const QUICK_QUERIES: usize = 144;
const END: &str = "end_of_answer";

fn queries(table: &str, seed: u64) -> Vec<String> {
    let count = std::env::var("REDFERRY_PUSHDOWN_QUERIES").map_or(QUICK_QUERIES, |count| count.parse().unwrap());
    let mut random = Random(seed);
    let seeded = COLUMNS.iter().cycle().take(count).map(|column| random.query(table, column));
    seeded.chain(COLUMNS.iter().map(|column| column.lookup(table))).collect()
}

/// What one process printed for each query, and the reads of the table that reached the server meanwhile.
struct Asked {
    answers: Vec<String>,
    reads: Vec<String>,
}

fn ask(work: &Workdir, first: &str, queries: &[String], flags: &[&str], log: impl Fn() -> Vec<String>) -> Asked {
    let script: String = queries.iter().map(|query| format!("{query};\nSELECT 1 AS {END};\n")).collect();
    fs::write(work.path("script.sql"), format!("{first}{script}")).unwrap();
    let (before, mut command) = (log().len(), work.command(env!("CARGO_BIN_EXE_redferry")));
    command.args(["sql", "--format", "csv"]).args(flags).stdin(File::open(work.path("script.sql")).unwrap());
    let run = Run::of(command.spawn().unwrap());
    let answers: Vec<_> = run.stdout.split_terminator(&format!("{END}\n1\n")).map(String::from).collect();
    assert_eq!(run.code, Some(0), "{flags:?} {:?}\n{}", queries.get(run.stdout.matches(END).count()), run.stderr);
    assert_eq!(answers.len(), queries.len());
    let is_read = |sql: &String| sql.contains("[traps] AS t") || sql.contains("\"traps\" AS t");
    // The count that decides on UNLOAD would make each read appear twice.
    let reads = log().split_off(before).into_iter().filter(|sql| is_read(sql) && !sql.ends_with("AS counted"));
    Asked { answers, reads: reads.collect() }
}

impl Asked {
    fn reads_with(&self, parts: &[&str]) -> usize {
        self.reads.iter().filter(|sql| parts.iter().any(|part| sql.contains(part))).count()
    }

    fn filters_by(&self, column: &str) -> bool {
        let mut filters =
            self.reads.iter().filter_map(|sql| sql.split(" AS t WHERE ").nth(1)?.split("GROUP BY").next());
        filters.any(|filter| filter.contains(&format!("[{column}]")) || filter.contains(&format!("\"{column}\"")))
    }
}

fn assert_same_answers(queries: &[String], pushed: &Asked, plain: &Asked) {
    for (query, (pushed, plain)) in queries.iter().zip(pushed.answers.iter().zip(&plain.answers)) {
        assert_eq!(pushed, plain, "{query}");
    }
}

/// Equal answers prove nothing if few differ from each other, or if the server was asked the same both times.
fn assert_pushed(queries: &[String], pushed: &Asked, plain: &Asked) {
    assert_same_answers(queries, pushed, plain);
    assert!(plain.answers.iter().collect::<BTreeSet<_>>().len() > queries.len().min(1000) / 2);
    let work: [(&[&str], usize); 4] =
        [(&[" AS t WHERE "], 2), (&["GROUP BY"], 10), (&["SUM("], 40), (&["TOP ", " LIMIT "], 50)];
    for (parts, one_in) in work {
        let count = pushed.reads_with(parts);
        println!("{count} of {} queries sent {parts:?}", queries.len());
        assert!(count >= queries.len() / one_in, "only {count} reads have {parts:?}");
        assert_eq!(plain.reads_with(parts), 0, "{parts:?}");
    }
    let unfiltered: Vec<_> = COLUMNS.iter().map(|column| column.name).filter(|name| !pushed.filters_by(name)).collect();
    assert!(unfiltered.iter().all(|&name| name == "legacy"), "no filter on {unfiltered:?} was sent");
}

#[test]
fn from_sql_server_through_both_drivers() {
    let (server, work, queries) = (TdsServer::start(&traps()), Workdir::new(), queries("source.dbo.traps", 2));
    let plain = ask(&work, "", &queries, &["--source", &server.url(), "--no-pushdown"], || server.statements());
    for driver in DRIVERS {
        let pushed = ask(&work, "", &queries, &["--source", &url(&server, driver)], || server.statements());
        assert_pushed(&queries, &pushed, &plain);
    }
}

/// A view spares each query the login that naming the target takes.
fn ask_redshift(cloud: &Cloud, queries: &[String], flags: &[&str]) -> Asked {
    let (view, target) = ("CREATE VIEW loaded AS SELECT * FROM target.dbo.traps;\n", cloud.target(WIRE));
    ask(cloud, view, queries, &[&["--target", &target], flags].concat(), || cloud.double.statements())
}

#[test]
fn from_redshift_over_the_connection_and_through_unload() {
    let (cloud, queries) = (Cloud::new(), queries("loaded", 3));
    cloud.load(cloud.bacpac(&traps()), WIRE, &[]).exits(0);
    let plain = ask_redshift(&cloud, &queries, &["--no-pushdown"]);
    assert_pushed(&queries, &ask_redshift(&cloud, &queries, &[]), &plain);

    let some = &queries[..queries.len() / 6];
    let unloaded = ask_redshift(&cloud, some, &["--unload-rows", "0"]);
    assert_same_answers(some, &unloaded, &plain);
    assert!(unloaded.reads_with(&["UNLOAD"]) > some.len() / 2);
}
