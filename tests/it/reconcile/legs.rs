//! Tables that redferry loaded: the leg on which a row first differs, the levels, and mistakes in a call.

use std::fs;

use redferry_testkit::{ServerOptions, TdsServer};
use serde_json::json;

use super::{NOTHING, lines};
use crate::cloud::{Cloud, WIRE};
use crate::harness::{DRIVERS, Workdir, database, orders, read, url, write};

#[test]
fn each_row_comes_with_the_leg_on_which_it_first_differs() {
    // Before 2019 a server hashes only UTF-16, which Redshift cannot.
    for (api, major_version) in [(0, 16), (WIRE, 13)] {
        let (cloud, database) = (Cloud::new(), orders(300));
        let server = TdsServer::start_with(&database, ServerOptions { major_version, ..ServerOptions::default() });
        let source = url(&server, DRIVERS[api / 2]);
        cloud.load(&source, api, &[]).exits(0);
        let flags = ["--source", &source];
        let diff = || lines(&cloud, &flags, "key, difference, leg, columns", "diff('dbo.orders')");
        let totals = || lines(&cloud, &flags, "status, leg, repeated_keys", "reconcile('orders')");
        assert_eq!((diff().len(), totals()), (0, vec!["equal|-|0".to_owned()]));

        cloud.double.sql(
            "UPDATE dbo.orders SET amount = 0 WHERE id IN (2, 3); DELETE FROM dbo.orders WHERE id = 4;
             INSERT INTO dbo.orders SELECT * FROM dbo.orders WHERE id = 5",
        );
        assert_eq!((diff().len(), totals()), (4, vec!["different|stage to target|1".to_owned()]));
        database.run("UPDATE orders SET note = N'new' WHERE id IN (1, 3); DELETE orders WHERE id = 100");
        let expected = [
            r#"{"id": "1"}|changed|source to stage|note"#,
            r#"{"id": "2"}|changed|stage to target|amount"#,
            r#"{"id": "3"}|changed|source to stage|note, amount"#,
            r#"{"id": "4"}|missing|stage to target|-"#,
            r#"{"id": "5"}|extra|stage to target|-"#,
            r#"{"id": "100"}|extra|source to stage|-"#,
        ];
        assert_eq!(diff(), expected);
        let row = |note: &str, amount: &str| format!(r#"{{"id": "3", "note": "{note}", "amount": "{amount}"}}"#);
        assert_eq!(
            lines(&cloud, &flags, "source_row, stage_row, target_row", "diff('orders') WHERE columns LIKE '%,%'"),
            [[row("new", "0.75"), row("订单 3", "0.75"), row("订单 3", "0.00")].join("|")]
        );

        let run = cloud.run(&["verify", "--rows", "--source", &source]).exits(1);
        assert_eq!(run.stdout.matches(", not in ").count(), 11, "{}", run.stdout);
        run.says(&[
            r#"in target, not in stage: {"id": "2", "note": "订单 2", "amount": "0.00"} (amount changed, stage to target)"#,
            r#"in stage, not in source: {"id": "100", "note": "订单 100", "amount": "25.00"} (extra, source to stage)"#,
        ]);
    }
}

#[test]
fn a_damaged_or_lost_stage_is_told_from_a_damaged_target() {
    let work = Workdir::new();
    work.migrate(work.bacpac(&orders(10)), &[]).exits(0);
    let file = &work.files(".redferry/stage/dbo/orders", ".parquet")[0];
    write(file, &read(file).slice(1, 9));
    assert_eq!(lines(&work, &[], "key, difference, leg", "diff('orders')"), [r#"{"id": "1"}|missing|source to stage"#]);
    assert_eq!(
        lines(&work, &[], "status, leg, source_rows, stage_rows, target_rows", "reconcile('orders', 'counts')"),
        ["different|source to stage|10|9|10"]
    );
    let row = &work.run(&["verify", "--rows", "--json"]).exits(1).json()["differing_rows"][0];
    assert_eq!((&row["leg"], &row["difference"]), (&json!("source to stage"), &json!("missing")));
    assert_eq!((&row["key"], &row["missing_from"]), (&json!(["id"]), &json!("stage")));

    fs::write(file, "not Parquet").unwrap();
    let found = lines(&work, &[], "status, detail", "reconcile('orders')");
    assert!(found[0].starts_with("different|") && found[0].contains(".parquet cannot be read"), "{found:?}");
    fs::remove_file(file).unwrap();
    let found = lines(&work, &[], "status, stage_rows, detail", "reconcile('orders')");
    assert!(found[0].starts_with("equal|-|the stage is left out"), "{found:?}");
}

#[test]
fn what_a_policy_did_is_no_difference() {
    for policy in ["truncate", "null", "quarantine"] {
        let database = database(
            "CREATE TABLE t (id int PRIMARY KEY, note nvarchar(max));
             INSERT t VALUES (1, N'a'), (2, REPLICATE(CONVERT(nvarchar(max), N'x'), 70000)), (3, N'b' + NCHAR(55296))",
        );
        let (server, work) = (TdsServer::start(&database), Workdir::new());
        let flags = ["--source", &server.url()];
        work.migrate(&server.url(), &["--on-unfit", policy]).exits(0);
        for level in ["counts", "checksums", "profiles"] {
            let from = format!("reconcile('t', '{level}') WHERE status <> 'equal'");
            assert_eq!(lines(&work, &flags, "status, detail", &from), NOTHING, "{policy} {level}");
        }
        database.run("UPDATE t SET note = N'c' WHERE id = 1");
        assert_eq!(lines(&work, &flags, "key, difference", "diff('t')"), [r#"{"id": "1"}|changed"#], "{policy}");
    }
}

#[test]
fn the_levels_show_what_changed_in_the_source() {
    let database = orders(4);
    let (server, work) = (TdsServer::start(&database), Workdir::new());
    let flags = ["--source", &server.url()];
    work.migrate(&server.url(), &[]).exits(0);
    database.run("UPDATE orders SET amount = NULL WHERE id = 4; CREATE TABLE later (id int)");
    assert_eq!(
        lines(&work, &flags, "source_table, status, schema_differences", "reconcile('dbo.*', level => 'counts')"),
        ["dbo.later|missing|-", "dbo.orders|equal|-"]
    );
    let figures = "source_column, leg, measure, source_nulls, source_max, target_max, source_sum, target_sum";
    assert_eq!(
        lines(&work, &flags, figures, "reconcile('orders', 'profiles')"),
        ["id|-|value|0|4|4|10|10", "note|-|length|0|4|4|16|16", "amount|source to stage|value|1|0.75|1.00|1.50|2.50"]
    );
    database.run("UPDATE orders SET amount = 1 WHERE id = 4; ALTER TABLE orders ADD added int");
    assert_eq!(
        lines(&work, &flags, "status, schema_differences", "reconcile('source.dbo.orders')"),
        ["columns_missing|added is not in the target"]
    );
    let run = work.run(&["sql", "SELECT * FROM diff('*')", "--source", &server.url()]).exits(0);
    run.says(&["dbo.later", "table_missing", "column added is left out"]);
}

#[test]
fn a_passing_fault_lists_no_row_twice() {
    let database = orders(500);
    let (server, work) = (TdsServer::start(&database), Workdir::new());
    work.migrate(&server.url(), &[]).exits(0);
    database.run("UPDATE orders SET amount = 0 WHERE id = 7");
    let fault = server.inject(redferry_testkit::Fault::cut_after(2).matching("FROM (SELECT"));
    assert_eq!(lines(&work, &["--source", &server.url()], "key, times", "diff('orders')"), [r#"{"id": "7"}|1"#]);
    assert_eq!(fault.fired(), 1);
}

#[test]
fn a_mistake_in_a_call_is_named() {
    let (work, database) = (Workdir::new(), orders(3));
    database.run("CREATE TABLE other (id int)");
    work.migrate(work.bacpac(&database), &[]).exits(0);
    let mistakes = [
        ("reconcile()", "no table is given"),
        ("reconcile(1)", "must be a string"),
        ("reconcile('ordres')", "no table matches ordres"),
        ("reconcile('*', 'deep')", "schema, counts, checksums and profiles"),
        ("reconcile('*', 'counts', level => 'counts')", "level is given twice"),
        ("diff('orders', keys => 'id')", "no argument keys"),
        ("diff('orders', key => 'di')", "There are id, note, amount"),
        ("diff('*', key => 'id')", "fits only one"),
        ("diff('orders', 'copy')", "has no schema"),
        ("diff('orders', 'dbo.copy')", "the target has no table dbo.copy"),
        ("diff('orders', columns => 'note')", "not a pair of names"),
        ("diff('orders', columns => 'note = text')", "has no column text"),
    ];
    for (call, message) in mistakes {
        work.run(&["sql", &format!("SELECT * FROM {call}")]).refuses(&[message]);
    }
}
