//! Queries that hold more than `--max-memory` allows.

use crate::harness::{Run, Workdir};

/// 40 MB, in no order.
const WIDE: &str = "CREATE VIEW wide AS SELECT value AS id, \
    repeat(CAST(100000 + value * 7919 % 40000 AS text), 167) AS pad FROM range(40000)";

fn within_30_mb(work: &Workdir, query: &str) -> Run {
    let settings = "SET datafusion.execution.target_partitions = 2; SET datafusion.execution.batch_size = 256";
    work.run(&["sql", "--max-memory", "30", "--format", "csv", &format!("{settings}; {WIDE}; {query}")])
}

#[test]
fn a_sort_spills_and_leaves_no_files() {
    let mut work = Workdir::new();
    let query = "SELECT left(pad, 6) AS head FROM wide ORDER BY pad";
    work.set("TMPDIR", "/dev/null/none");
    within_30_mb(&work, query).exits(2).says(&["TMPDIR"]);
    work.set("TMPDIR", &work.path("").display().to_string());
    let sorted = within_30_mb(&work, query).exits(0).stdout;
    assert!(sorted.lines().skip(1).eq((100_000..140_000).map(|head| head.to_string())));
    assert!(work.files("", "").is_empty());
}

#[test]
fn a_join_that_does_not_fit_starts_again_on_disk() {
    let query = "SELECT count(*) AS pairs FROM wide a JOIN wide b ON a.pad = b.pad";
    assert_eq!(within_30_mb(&Workdir::new(), query).exits(0).says(&["spills to disk"]).stdout, "pairs\n40000\n");
}

#[test]
fn what_cannot_spill_names_the_limit() {
    within_30_mb(&Workdir::new(), "SELECT max(a.pad || b.pad) FROM wide a, wide b").exits(2).says(&["--max-memory"]);
}
