//! What crosses the network when little differs, and what it takes when everything does.

use redferry_testkit::TdsServer;
use serde_json::json;

use super::lines;
use crate::cloud::{Cloud, WIRE};
use crate::harness::{Workdir, database, orders};

/// `docs/reconciliation.md` gives the result for 10,000,000.
fn rows_to_compare() -> u64 {
    std::env::var("REDFERRY_TEST_DIFF_ROWS").map_or(100_000, |rows| rows.parse().unwrap())
}

#[test]
fn a_few_changed_rows_are_listed_while_under_one_percent_cross_the_network() {
    let rows = rows_to_compare();
    // Ten from a million rows on.
    let changed: Vec<_> = (0..(rows / 100_000).clamp(2, 10)).map(|at| 77 + at * (rows / 10)).collect();
    let database = database(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT t SELECT value, value % 7 FROM GENERATE_SERIES(0, {rows} - 1)"
    ));
    let (server, cloud) = (TdsServer::start(&database), Cloud::new());
    cloud.double.sql("CREATE SCHEMA dbo; CREATE TABLE dbo.t (id INT, n INT); INSERT INTO dbo.t VALUES (0, 0)");
    for held in (0..).map(|power| 1 << power).take_while(|&held| held < rows) {
        cloud.double.sql(&format!(
            "INSERT INTO dbo.t SELECT id + {held}, (id + {held}) % 7 FROM dbo.t WHERE id + {held} < {rows}"
        ));
    }
    let ids = changed.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    cloud.double.sql(&format!(
        "UPDATE dbo.t SET n = -1 WHERE id IN ({ids}); GRANT USAGE ON SCHEMA dbo TO loader; GRANT SELECT ON dbo.t TO loader"
    ));

    let flags = ["--source", &server.url(), "--target", &cloud.target(WIRE), "--max-source-load", "100"];
    let expected: Vec<_> = changed.iter().map(|id| format!(r#"{{"id": "{id}"}}|changed|n"#)).collect();
    assert_eq!(lines(&cloud, &flags, "key, difference, columns", "diff('t')"), expected);
    let (from_source, from_target) = (server.rows_sent(), cloud.double.rows_sent());
    let scans = server.rows_scanned() / rows;
    println!("of {rows} rows, the source sent {from_source} in {scans} scans, and the target {from_target}");
    assert!(from_source + from_target < rows / 100);
}

#[test]
fn a_stage_on_s3_is_not_read_while_one_end_still_matches_its_receipts() {
    let (server, cloud) = (TdsServer::start(&orders(3000)), Cloud::new());
    cloud.load(&server.url(), WIRE, &[]).exits(0);
    cloud.double.sql("UPDATE dbo.orders SET amount = 0 WHERE id = 7");
    cloud.staged(".parquet").iter().for_each(|file| std::fs::write(file, "never read").unwrap());
    let before = server.rows_sent();
    let found = lines(&cloud, &["--source", &server.url()], "key, leg", "diff('orders')");
    assert_eq!(found, [r#"{"id": "7"}|stage to target"#]);
    assert!(server.rows_sent() - before < 300);
}

#[test]
fn rows_are_paired_on_disk_when_all_of_them_differ() {
    // Each side has 30 MB of text, and the sort gets 16.
    let table = |letter| {
        database(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, note varchar(6000));
             INSERT t SELECT value, CONCAT(REPLICATE('{letter}', 5000), value) FROM GENERATE_SERIES(1, 6000)"
        ))
    };
    let (mut work, before, after) = (Workdir::new(), TdsServer::start(&table('a')), TdsServer::start(&table('b')));
    work.migrate(&before.url(), &[]).exits(0);
    let sql = "SELECT difference, columns, count(*) AS n FROM diff('t') GROUP BY 1, 2";
    let command = ["sql", sql, "--format", "json", "--source", &after.url(), "--max-memory", "64"];
    assert_eq!(work.run(&command).exits(0).json(), json!([{"difference": "changed", "columns": "note", "n": 6000}]));
    // It fails without a place to spill to, so it did spill.
    let nowhere = work.path("file/tmp").display().to_string();
    std::fs::write(work.path("file"), "").unwrap();
    work.set("TMPDIR", &nowhere);
    work.run(&command).exits(2);
}
