//! `redferry report`.

use std::fs;

use redferry_testkit::{ServerOptions, TdsServer};
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::harness::{Workdir, database, orders, read, write};
use crate::watching::Page;

#[track_caller]
fn report(work: &Workdir, file: &str, flags: &[&str]) -> String {
    work.run(&[&["report", "--out", file], flags].concat()).exits(0);
    fs::read_to_string(work.path(file)).unwrap()
}

#[track_caller]
fn document(work: &Workdir, flags: &[&str]) -> Value {
    serde_json::from_str(&report(work, "report.json", flags)).unwrap()
}

#[test]
fn it_has_the_figures_of_the_run_and_follows_later_checks() {
    let (work, source) = (Workdir::new(), orders(50));
    work.run(&["report", "--out", "r.html"]).refuses(&["no migration has been started"]);
    source.run("CREATE VIEW large AS SELECT id FROM orders WHERE amount > 5");
    let migrated = work.migrate(work.bacpac(&source), &[]).exits(0).table("dbo.orders");
    work.run(&["report", "--out", "r.pdf"]).refuses(&[".html, .md, .json or .csv"]);
    work.run(&["convert", "--out", "converted"]).exits(0);
    let first = document(&work, &[]);
    for member in ["rows", "checksum", "method", "status", "generation"] {
        assert_eq!(first["tables"][0][member], migrated[member], "{member}");
    }
    assert_eq!(
        json!([first["ok"], first["views"][0]["status"], first["objects"][1]["name"]]),
        json!([true, "created", "dbo.large"])
    );
    let sum = migrated["checksum"]["target"].as_str().unwrap();
    for file in ["r.html", "out/r.MD", "r.csv"] {
        assert_eq!(report(&work, file, &[]).matches(sum).count(), 3, "{file}");
    }

    let file = &work.files("warehouse", ".parquet")[0];
    write(file, &read(file).slice(1, 49));
    work.run(&["verify", "--rows"]).exits(1);
    let damaged = document(&work, &[]);
    assert_eq!(
        json!([damaged["ok"], damaged["tables"][0]["status"], damaged["tables"][0]["rows"]["target"]]),
        json!([false, "different", 49])
    );
    assert!(!report(&work, "r.html", &[]).contains("订单") && !damaged.to_string().contains("订单"));
    assert!(report(&work, "r.html", &["--rows"]).contains("订单 1"));

    work.run(&["sync"]).exits(0);
    let mended = document(&work, &[]);
    let verbs = Vec::from_iter(mended["timeline"].as_array().unwrap().iter().map(|it| json!([it["verb"], it["ok"]])));
    assert_eq!(
        json!([mended["ok"], verbs]),
        json!([true, [["migrate", true], ["convert", true], ["verify", false], ["sync", true]]])
    );
    fs::remove_dir_all(work.path("warehouse/dbo/orders")).unwrap();
    assert_eq!(document(&work, &[])["ok"], false);
}

#[test]
fn it_counts_altered_values_and_names_a_row_only_when_asked() {
    let source = database(
        "CREATE TABLE t (name nvarchar(9) PRIMARY KEY, text nvarchar(max), at datetime2(7));
         INSERT t VALUES (N'张三丰', REPLICATE(CONVERT(nvarchar(max), N'长'), 30000), NULL),
                         (N'b', N'', '2020-01-01 00:00:00.0000001')",
    );
    let server = TdsServer::start_with(&source, ServerOptions { major_version: 13, ..ServerOptions::default() });
    let cloud = Cloud::new();
    cloud.load(&server.url(), 0, &[]).exits(2).says(&["张三丰"]);
    let failed = report(&cloud, "r.md", &[]);
    assert!(failed.contains("Not ready for sign-off: 0 of 1") && !failed.contains("张三丰"), "{failed}");
    assert!(report(&cloud, "r.md", &["--rows"]).contains("张三丰"));

    cloud.load(&server.url(), 0, &["--on-unfit", "quarantine"]).exits(0);
    let done = report(&cloud, "r.md", &[]);
    for part in [
        "Verified: 1 of 1 tables",
        "| dbo.t | text | 1 | quarantined with the whole row |",
        "| dbo.t | at | 1 | cut from 100 ns to 1 µs |",
        "| 2<br>1<br>1<br>",
        "| source, bridged |",
        "Computed inside Redshift",
        "migrate --on-unfit quarantine",
    ] {
        assert!(done.contains(part), "no {part} in {done}");
    }
}

#[test]
fn names_and_values_stay_text_in_every_format_and_path() {
    let (work, source) = (Workdir::new(), database("CREATE SCHEMA [=cmd()]"));
    let names = ["<script>", "=cmd()", "a\"b'c", "../x", "处方", "[x](y)|*z*"];
    for name in names {
        let (quoted, value) = (name.replace(']', "]]"), name.replace('\'', "''"));
        source.run(&format!(
            "CREATE TABLE [=cmd()].[{quoted}] ([{quoted}] nvarchar(20), [{quoted}2] time(7));
             INSERT [=cmd()].[{quoted}] VALUES (N'{value}', '00:00:00.0000001')"
        ));
    }
    work.migrate(work.bacpac(&source), &["--wave", "@wave"]).exits(0);
    assert_eq!(work.files("", ".parquet").len(), 2 * names.len());
    assert_eq!(work.files("warehouse", ".parquet").len(), names.len());
    for name in names {
        let quoted = name.replace('"', "\"\"");
        assert_eq!(
            work.query(&format!(r#"SELECT "{quoted}" AS v FROM target."=cmd()"."{quoted}""#)),
            json!([{"v": name}])
        );
    }
    let html = report(&work, "r.html", &[]);
    assert!(!html.contains("<script") && html.contains("=cmd().&lt;script&gt;") && html.contains("=cmd().处方"));
    let markdown = report(&work, "r.md", &[]);
    assert!(!markdown.contains("<script") && markdown.contains(r"=cmd().\[x\](y)\|\*z\*"), "{markdown}");
    let csv = report(&work, "r.csv", &[]);
    assert!(csv.lines().skip(1).all(|line| line.starts_with("\"'=cmd().") && line.contains(",\"'@wave\",")), "{csv}");
    assert!(csv.contains(r#""'=cmd().a""b'c","#) && !csv.contains(",\"="));
}

/// Tables with so many rows each, in a file of their own.
fn day(work: &Workdir, name: &'static str, tables: &[&str], rows: usize) -> &'static str {
    let table = |table: &&str| {
        format!(
            "CREATE TABLE {table} (id int PRIMARY KEY); INSERT {table} SELECT value FROM GENERATE_SERIES(1, {rows});"
        )
    };
    fs::rename(work.path(work.bacpac(&database(&String::from_iter(tables.iter().map(table))))), work.path(name))
        .unwrap();
    name
}

#[test]
fn a_table_is_verified_only_against_the_newest_source() {
    let work = Workdir::new();
    let verdict = |parts: &[&str]| drop(work.run(&["report", "--out", "r.html"]).exits(0).says(parts));
    let (monday, tuesday) = (day(&work, "monday.bacpac", &["a", "b"], 1), day(&work, "tuesday.bacpac", &["a", "b"], 2));
    work.migrate(monday, &["--tables", "a"]).exits(0);
    verdict(&["Verified: 1 of 1", "not migrated: 1."]);
    work.migrate(monday, &[]).exits(0);
    work.run(&["sync", "--source", tuesday, "--tables", "a"]).exits(0);
    verdict(&["Not ready for sign-off: 1 of 2"]);
    work.run(&["sync"]).exits(0);
    verdict(&["Verified: 2 of 2"]);
    work.run(&["rollback", "--tables", "b"]).exits(0);
    work.run(&["rollback", "--tables", "a", "--reload"]).exits(0);
    verdict(&["Not ready for sign-off: 1 of 2"]);
    work.run(&["sync", "--source", day(&work, "wednesday.bacpac", &["a"], 2)]).exits(1);
    verdict(&["Not ready for sign-off: 1 of 2"]);

    work.run(&["sync", "--source", "missing.bacpac"]).exits(2);
    assert!(
        Page::served_in(&work, &[]).0.view(false)["board"]["ending"]["error"].to_string().contains("missing.bacpac")
    );
    assert_eq!(document(&work, &[])["timeline"].as_array().unwrap().last().unwrap()["ok"], false);
}

#[test]
fn another_target_s_check_and_a_failed_pair_of_queries_do_not_pass_for_verified() {
    let work = Workdir::new();
    let verdict = |parts: &[&str]| drop(work.run(&["report", "--out", "r.html"]).exits(0).says(parts));
    let source = work.bacpac(&orders(5));
    work.migrate(source, &["--target", "other"]).exits(0);
    work.migrate(source, &["--target", "warehouse"]).exits(0);
    work.run(&["sql", "COMPARE total (SELECT 1) WITH (SELECT 2)"]).exits(1);
    verdict(&["Not ready for sign-off: 1 of 1", "Pairs of queries that disagree: 1."]);
    work.run(&["sql", "COMPARE total (SELECT 1) WITH (SELECT 1)"]).exits(0);
    verdict(&["Verified: 1 of 1"]);
    let file = &work.files("warehouse", ".parquet")[0];
    write(file, &read(file).slice(1, 4));
    work.run(&["verify"]).exits(1);
    work.run(&["verify", "--target", "other"]).exits(0);
    verdict(&["Not ready for sign-off: 0 of 1"]);

    work.run(&["sql", "MIGRATE INTO target.dw.cast AS SELECT CAST(note AS INT) AS n FROM source.dbo.orders"])
        .exits(2)
        .says(&["订单"]);
    assert!(!report(&work, "r.json", &[]).contains("订单"));
}
