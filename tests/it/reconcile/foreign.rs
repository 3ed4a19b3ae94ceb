//! Tables that another tool loaded: there is no state and no stage, and names and types are its own.

use std::fs;

use redferry_testkit::TdsServer;

use super::{NOTHING, lines};
use crate::cloud::{Cloud, WIRE};
use crate::harness::{Workdir, database};

/// A source, and its copy `dbo.t` in Redshift and in a folder.
struct Copies {
    server: TdsServer,
    cloud: Cloud,
}

impl Copies {
    fn of(script: &str) -> Self {
        let copies = Self { server: TdsServer::start(&database(script)), cloud: Cloud::new() };
        copies.cloud.double.sql("CREATE SCHEMA dbo; GRANT USAGE ON SCHEMA dbo TO loader");
        copies
    }

    /// Fills both from one query, which Redshift and DataFusion must both take.
    fn load(&self, columns: &str, rows: &str) {
        self.cloud.double.sql(&format!(
            "DROP TABLE IF EXISTS dbo.t; CREATE TABLE dbo.t ({columns}); INSERT INTO dbo.t {rows};
             GRANT SELECT ON dbo.t TO loader"
        ));
        let names: Vec<_> = columns.split(", ").map(|column| column.split(' ').next().unwrap()).collect();
        write_folder(&self.cloud, "dbo/t", &format!("SELECT * FROM ({rows}) AS v ({})", names.join(", ")));
    }

    /// Both copies give these lines.
    #[track_caller]
    fn give(&self, columns: &str, from: &str, expected: &[&str]) {
        for target in [self.cloud.target(WIRE), "lake".into()] {
            let mut found = lines(&self.cloud, &["--source", &self.server.url(), "--target", &target], columns, from);
            found.sort();
            assert_eq!(found, expected, "{target}");
        }
    }
}

fn write_folder(work: &Workdir, table: &str, query: &str) {
    fs::create_dir_all(work.path(&format!("lake/{table}"))).unwrap();
    work.run(&["sql", &format!("COPY ({query}) TO 'lake/{table}/part.parquet'")]).exits(0);
}

#[test]
fn c_24_a_difference_in_the_41st_character_is_found_with_its_key_and_column() {
    let start = "x".repeat(40);
    let copies = Copies::of(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, note nvarchar(200)); INSERT t VALUES (1, N'{start}a'), (2, N'{start}a')"
    ));
    copies.load("id INT, note VARCHAR(600)", &format!("VALUES (1, '{start}a'), (2, '{start}b')"));
    copies.give("key, difference, columns, leg", "diff('t')", &[r#"{"id": "2"}|changed|note|source to target"#]);
}

#[test]
fn c_25_floats_are_compared_by_their_bits() {
    let copies = Copies::of(
        "CREATE TABLE t (id int PRIMARY KEY, x float); INSERT t VALUES (1, 0.1e0), (2, 1e-300), (3, 0.00390625e0)",
    );
    let rows = |first| format!("VALUES (1, '{first}'::FLOAT8), (2, '1e-300'::FLOAT8), (3, '0.00390625'::FLOAT8)");
    copies.load("id INT, x FLOAT8", &rows("0.1"));
    copies.give("key", "diff('t')", &NOTHING);
    copies.give("status", "reconcile('t')", &["equal"]);
    copies.load("id INT, x FLOAT8", &rows("0.10000000000000002"));
    copies.give("columns, target_row", "diff('t')", &[r#"x|{"id": "1", "x": "0.10000000000000002"}"#]);
}

#[test]
fn c_26_duplicates_count_without_a_key() {
    let copies = Copies::of("CREATE TABLE t (n int); INSERT t VALUES (1), (1), (2)");
    copies.load("n INT", "VALUES (2), (2), (2)");
    let expected = [r#"extra|2|-|{"n": "2"}"#, r#"missing|2|{"n": "1"}|-"#];
    copies.give("difference, times, source_row, target_row", "diff('t')", &expected);
    copies.give("status", "reconcile('t', 'counts')", &["equal"]);
    copies.give("status, repeated_keys", "reconcile('t')", &["different|-"]);
}

#[test]
fn c_27_times_are_cut_as_the_load_cuts_them_and_no_further() {
    let copies = Copies::of(
        "CREATE TABLE t (id int PRIMARY KEY, seen datetime2(7)); INSERT t VALUES (1, '2024-03-01 08:00:00.1234567')",
    );
    copies.load("id INT, seen TIMESTAMP", "VALUES (1, '2024-03-01 08:00:00.123456'::TIMESTAMP)");
    copies.give("key", "diff('t')", &NOTHING);
    copies.load("id INT, seen TIMESTAMP", "VALUES (1, '2024-03-01 08:00:00.123000'::TIMESTAMP)");
    copies.give("difference, columns", "diff('t')", &["changed|seen"]);
}

#[test]
fn other_types_names_and_orders_hide_no_difference_and_make_none() {
    let guid = "6f9619ff-8b86-d011-b42d-00c04fc964ff";
    let copies = Copies::of(&format!(
        "CREATE TABLE t (Id int PRIMARY KEY, UnitPrice decimal(9,2), Code char(4), Ok bit, Ratio real, Ref uniqueidentifier);
         INSERT t SELECT value, 1.5, 'ab', 1, 0.1, '{guid}' FROM GENERATE_SERIES(1, 4)"
    ));
    let columns =
        "unit_price DECIMAL(18,4), id BIGINT, label VARCHAR(10), ok SMALLINT, ratio FLOAT8, ref VARCHAR(36), batch INT";
    let row =
        |id: &str, price: &str, ok: u8| format!("('{price}'::DECIMAL(18,4), {id}, 'ab  ', {ok}, 0.1, '{guid}', 7)");
    let load = |rows: [String; 4]| copies.load(columns, &format!("VALUES {}", rows.join(", ")));
    let renamed = "'t', columns => 'Code = label'";
    load(["1", "2", "3", "4"].map(|id| row(id, "1.5", 1)));
    copies.give("key", &format!("diff({renamed})"), &NOTHING);
    copies.give("status, stage_rows, detail", &format!("reconcile({renamed})"), &["equal|-|-"]);
    copies.give("status", &format!("reconcile({renamed}, level => 'profiles')"), &["equal"; 6]);
    copies.give("status", "reconcile('t')", &["columns_missing"]);
    let unpaired = "reconcile('t', 'schema') WHERE status IN ('missing', 'extra')";
    copies.give("source_column, target_column", unpaired, &["-|batch", "-|label", "Code|-"]);
    let flags = ["--source", &copies.server.url(), "--target", &copies.cloud.target(0)];
    assert_eq!(
        lines(&copies.cloud, &flags, "detail", "reconcile('t', 'schema') WHERE source_column = 'UnitPrice'"),
        ["is named unit_price; is DECIMAL(18,4) instead of DECIMAL(9,2); is out of order"]
    );

    load([row("1", "1.5", 1), row("2", "1.5001", 1), row("3", "1.5", 2), row("4294967300", "1.5", 1)]);
    let expected = [
        r#"{"id": "2"}|changed|unitprice"#,
        r#"{"id": "3"}|changed|ok"#,
        r#"{"id": "4"}|missing|-"#,
        r#"{"id": "4294967300"}|extra|-"#,
    ];
    copies.give("key, difference, columns", &format!("diff({renamed})"), &expected);
    assert!(!copies.cloud.path(".redferry").exists());
}

#[test]
fn values_that_were_loaded_as_text_are_read_as_the_types_of_the_source() {
    let copies = Copies::of(
        "CREATE TABLE t (id int PRIMARY KEY, amount decimal(9,2), due date);
         INSERT t SELECT value, 1.5, '2024-03-01' FROM GENERATE_SERIES(1, 4)",
    );
    copies.load(
        "id VARCHAR(9), amount VARCHAR(20), due VARCHAR(30)",
        "VALUES ('1', '1.5', '2024-03-01'), ('2', '1.501', '2024-03-01'), ('3', '1.50', '2024-03-01 00:00:01'), ('4', 'n/a', '2024-03-01')",
    );
    let expected = [r#"{"id": "2"}|amount"#, r#"{"id": "3"}|due"#, r#"{"id": "4"}|amount"#];
    copies.give("key, columns", "diff('t')", &expected);
}

#[test]
fn a_key_may_be_given_or_be_the_targets_and_is_reported_if_it_repeats() {
    let copies = Copies::of("CREATE TABLE t (id int, n int); INSERT t VALUES (1, 1), (1, 2), (2, 3)");
    copies.load("id INT PRIMARY KEY, n INT", "VALUES (1, 1), (1, 2), (2, 3)");
    copies.give("status, repeated_keys", "reconcile('t', key => 'id')", &["key_not_unique|1"]);
    let flags = ["--source", &copies.server.url(), "--target", &copies.cloud.target(1)];
    assert_eq!(
        lines(&copies.cloud, &flags, "detail", "reconcile('t')"),
        ["the key (id) is not unique in the target: 1 of its values repeat"]
    );
    copies.load("id INT, n INT", "VALUES (1, 1), (1, 5), (2, 3)");
    copies.give("key, difference, columns", "diff('t', key => 'ID')", &[r#"{"id": "1"}|changed|n"#]);
}

#[test]
fn the_target_may_have_another_name() {
    let work = Workdir::new();
    let source = work.bacpac(&database("CREATE TABLE a (n int); INSERT a VALUES (1); CREATE TABLE b (n int)"));
    write_folder(&work, "DW/Raw_A", "SELECT 1 AS \"N\"");
    let flags = ["--source", source, "--target", "lake"];
    assert_eq!(
        lines(&work, &flags, "target_table, status", "reconcile('dbo.*', target => 'dw.raw_*')"),
        ["dw.raw_a|equal", "dw.raw_b|missing"]
    );
    assert_eq!(lines(&work, &flags, "difference", "diff('b', 'dw.raw_a')"), ["extra"]);
}
