//! `ATTACH` of files and other sources. crates/lookup tests PostgreSQL and MySQL.

use std::fs;

use redferry_testkit::{SA_PASSWORD, TdsServer};
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::harness::{Run, Workdir, orders};

fn with_file(name: &str, contents: impl AsRef<[u8]>, options: &str, query: &str) -> Run {
    let work = Workdir::new();
    fs::write(work.path(name), contents).unwrap();
    work.run(&["sql", "--format", "json", &format!("ATTACH '{name}{options}' AS f; {query}")])
}

fn rows(contents: impl AsRef<[u8]>, options: &str) -> Value {
    with_file("f.csv", contents, options, "SELECT * FROM f").exits(0).json()
}

#[test]
fn a_csv_column_has_a_type_only_if_every_value_fits_it() {
    let plain = "1,1,1,1.5,2024-02-29,2024-02-29\n".repeat(3000);
    let file = format!("Id,Code,Huge,Cost,Day,Not Day\n{plain}2,007,12345678901234567890,-10.25,,2023-02-29\n");
    let described = with_file("f.csv", &file, "", "DESCRIBE f").exits(0).json();
    let types: Vec<_> = described.as_array().unwrap().iter().map(|column| column["data_type"].clone()).collect();
    assert_eq!(types, ["Int64", "Utf8", "Decimal128(20, 0)", "Decimal128(4, 2)", "Date32", "Utf8"]);
    let query = r#"SELECT CODE, CAST(huge AS text) AS huge, cost, day, "Not Day" FROM f WHERE id = 2"#;
    assert_eq!(
        with_file("f.csv", &file, "", query).exits(0).json(),
        json!([{"code": "007", "huge": "12345678901234567890", "cost": -10.25, "day": null, "not day": "2023-02-29"}])
    );
}

#[test]
fn csv_is_read_as_spreadsheets_save_it() {
    let expected = json!([{"id": 1, "name": "Zoë, \"Z\"\nsecond line"}, {"id": 2, "name": null}]);
    let plain = "id,name\n1,\"Zoë, \"\"Z\"\"\nsecond line\"\n2,";
    assert_eq!(rows(plain, ""), expected);
    assert_eq!(rows("\u{feff}id,name,\r\n1,\"Zoë, \"\"Z\"\"\nsecond line\",\r\n,,\r\n\r\n2,,\r\n", ""), expected);
    assert_eq!(
        rows(Vec::from_iter(format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes)), ""),
        expected
    );
    let european = b"Members\n\nid;name\n1;\"Zo\xeb, \"\"Z\"\"\nsecond line\"\n2;\n";
    assert_eq!(rows(european, "?delimiter=;&encoding=windows-1252&skip=2"), expected);
}

#[test]
fn a_csv_file_that_could_be_misread_is_refused_with_the_fix() {
    let refuses = |contents: &[u8], parts| with_file("f.csv", contents, "", "SELECT * FROM f").refuses(parts);
    refuses(b"id;name\n1;a\n", &["f.csv", "?delimiter=;"]);
    refuses(b"id,name\n1,Zo\xeb\n", &["f.csv", "?encoding="]);
    refuses(b"Members\nid,name\n1,a\n", &["line 2", "?skip="]);
    refuses(b"Members,\nid,name\n1,a\n", &["column 2 has no name", "?skip="]);
    refuses(b"id,name\n1,\"a\n2,b\n", &["quote"]);
    refuses(b"id,id\n1,2\n", &["two columns are named id"]);
    refuses(b"", &["empty"]);
}

#[test]
fn a_folder_is_one_table_on_disk_or_on_s3() {
    let cloud = Cloud::new();
    for folder in ["parts".to_owned(), format!("{}/parts", cloud.stage)] {
        let copy = |id, file| format!(r#"COPY (SELECT {id} AS "Member Id") TO '{folder}/{file}.parquet';"#);
        let written = [copy(1, "a"), copy(2, "more/b"), copy(4, "_temporary/c")].concat();
        let query = format!(r#"{written} ATTACH '{folder}' AS p; SELECT sum("MEMBER ID") AS total FROM p"#);
        assert_eq!(cloud.query(&query), json!([{"total": 3}]));
        cloud.query(&format!("COPY (SELECT 'x' AS other) TO '{folder}/d.parquet'"));
        cloud.run(&["sql", &format!("ATTACH '{folder}' AS p")]).refuses(&["d.parquet has other columns than"]);
    }
}

#[test]
fn a_file_a_backup_a_server_and_the_target_join() {
    let (server, work) = (TdsServer::start(&orders(5)), Workdir::new());
    work.migrate(work.bacpac(&orders(4)), &[]).exits(0);
    fs::write(work.path("ids.csv"), "id,code\n4,007\n5,008\n").unwrap();
    let attach = format!("ATTACH 'ids.csv' AS ids; ATTACH 'shop.bacpac' AS old; ATTACH '{}' AS Live;", server.url());
    let query = "SELECT code, l.note FROM ids JOIN old.dbo.orders USING (id) JOIN live.orders l ON l.id = ids.id \
                 JOIN target.dbo.orders t ON t.id = ids.id";
    assert_eq!(work.query(&format!("{attach} {attach} {query}")), json!([{"code": "007", "note": "订单 4"}]));
    let explained = work.run(&["sql", &format!("{attach} EXPLAIN VERBOSE {query}")]).exits(0).stdout;
    assert!(!explained.contains(SA_PASSWORD));
}

#[test]
fn names_and_locations_that_cannot_be_used_are_refused() {
    let work = Workdir::new();
    fs::write(work.path("a.csv"), "a\n1\n").unwrap();
    fs::write(work.path("a.parquet"), "a\n1\n").unwrap();
    let sql = |text| work.run(&["sql", text]);
    sql("ATTACH 'a.csv' AS Target").refuses(&["target is reserved"]);
    sql("ATTACH 'a.csv' AS a; ATTACH 'a.parquet' AS a").refuses(&["taken by", "a.csv"]);
    sql("CREATE VIEW a AS SELECT 1; ATTACH 'a.csv' AS a").refuses(&["taken by a table, a view"]);
    sql("ATTACH 'b.csv' AS b").refuses(&["b.csv is neither a file nor a folder"]);
    sql("ATTACH 'a.parquet' AS a").refuses(&["a.parquet cannot be read"]);
}

#[test]
fn no_password_is_shown() {
    for location in ["postgres://ann:s3cret@127.0.0.1:9/ids", "mssql://ann:s3cret@127.0.0.1:9/ids", "ann:s3cret@x"] {
        let run = Workdir::new().run(&["sql", &format!("ATTACH '{location}' AS crm")]).refuses(&["cannot attach crm"]);
        let statement = redferry::Statement::Attach { location: location.into(), name: "crm".into() };
        assert!(!format!("{} {statement:?}", run.stderr).contains("s3cret"));
    }
}
