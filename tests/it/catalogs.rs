//! Finding tables and columns: listings, others' tables in the target, and near names.

use std::fs;

use serde_json::json;

use crate::cloud::{Cloud, WIRE};
use crate::harness::{Workdir, database, orders};

fn lines(work: &Workdir, query: &str) -> Vec<String> {
    work.run(&["sql", "--format", "csv", query]).exits(0).stdout.lines().skip(1).map(String::from).collect()
}

#[test]
fn tables_and_columns_are_listed() {
    let work = Workdir::new();
    let tables = "CREATE SCHEMA Sales; CREATE TABLE Sales.Items (Id int, Cost money); CREATE TABLE Notes (a date)";
    work.migrate(work.bacpac(&database(tables)), &["--tables", "sales.*"]).exits(0);
    assert_eq!(
        lines(&work, "CREATE VIEW v AS SELECT 1; SHOW TABLES"),
        [
            "datafusion,public,v,VIEW",
            "source,dbo,notes,BASE TABLE",
            "source,sales,items,BASE TABLE",
            "stage,sales,items,BASE TABLE",
            "target,sales,items,BASE TABLE"
        ]
    );
    for narrowed in ["FROM Source.DBO", "IN dbo", "FROM source LIKE 'N%'"] {
        assert_eq!(lines(&work, &format!("SHOW TABLES {narrowed}")), ["source,dbo,notes,BASE TABLE"]);
    }
    assert_eq!(lines(&work, "DESCRIBE target.Sales.Items"), ["id,Int32,YES", "cost,\"Decimal128(19, 4)\",YES"]);
    let holders = "SELECT table_catalog FROM information_schema.columns WHERE column_name = 'cost' ORDER BY 1";
    assert_eq!(lines(&work, holders), ["source", "stage", "target"]);
    work.run(&["sql", "SHOW TABLES WHERE true"]).refuses(&["only FROM and LIKE"]);
}

#[test]
fn a_folder_that_another_tool_wrote_is_a_target_table() {
    let work = Workdir::new();
    work.migrate(work.bacpac(&orders(3)), &[]).exits(0);
    for (file, columns) in [("CRM/Ids/a", r#"2 AS "Order Id""#), ("crm/mixed/a", "1 AS a"), ("crm/mixed/b", "1 AS b")] {
        fs::create_dir_all(work.path(&format!("warehouse/{file}")).parent().unwrap()).unwrap();
        work.query(&format!("COPY (SELECT {columns}) TO 'warehouse/{file}.parquet'"));
    }
    let joined = r#"SELECT note FROM target.crm.ids JOIN target.dbo.orders ON id = "order id""#;
    assert_eq!(work.query(joined), json!([{"note": "订单 2"}]));
    let listed = "SELECT column_name FROM information_schema.columns WHERE table_schema = 'crm'";
    work.run(&["sql", listed]).exits(0).says(&["order id", "target.crm.mixed is left out", "has other columns"]);
}

#[test]
fn tables_and_views_that_another_tool_made_in_redshift_are_target_tables() {
    let cloud = Cloud::new();
    cloud.load(cloud.bacpac(&orders(3)), WIRE, &[]).exits(0);
    let more: String = (0..10).map(|at| format!("CREATE TABLE crm.t{at} (c{at} INT);")).collect();
    cloud.double.sql(&format!(
        "CREATE SCHEMA crm; CREATE TABLE crm.ids (id BIGINT, share DECIMAL(5,2), since DATE); {more}
         INSERT INTO crm.ids VALUES (2, 1.25, '2024-02-29'); CREATE VIEW crm.seen AS SELECT id FROM crm.ids;
         GRANT USAGE ON SCHEMA crm TO PUBLIC; GRANT SELECT ON ALL TABLES IN SCHEMA crm TO PUBLIC"
    ));
    let sql = |query| cloud.run(&["sql", "--target", &cloud.target(WIRE), "--format", "csv", query]).exits(0).stdout;
    let joined = "SELECT note, share, since FROM target.crm.ids JOIN target.crm.seen USING (id) \
                  JOIN target.dbo.orders o ON o.id = ids.id";
    assert_eq!(sql(joined), "note,share,since\n订单 2,1.25,2024-02-29\n");
    let listed = "SELECT table_schema AS s, count(*) AS n FROM information_schema.columns \
                  WHERE table_catalog = 'target' GROUP BY 1 ORDER BY 1";
    assert_eq!(sql(listed), "s,n\ncrm,14\ndbo,3\n");
}

#[test]
fn a_mistaken_name_gets_the_near_one() {
    let work = Workdir::new();
    work.migrate(work.bacpac(&orders(1)), &[]).exits(0);
    let cases = [
        ("SELECT * FROM source.dbo.odrers", "source.dbo.orders"),
        ("SELECT * FROM target.orders", "target.dbo.orders"),
        ("SELECT * FROM taget.dbo.orders", "target.dbo.orders"),
        ("DESCRIBE stage.sales.Order", "stage.dbo.orders"),
        ("SELECT amuont FROM target.dbo.orders", "The nearest is amount"),
        ("SELECT zzz FROM target.dbo.orders", "There are id, note, amount"),
        ("SELECT row_hsah(1)", "row_hash"),
    ];
    for (query, near) in cases {
        work.run(&["sql", query]).refuses(&[near]);
    }
}
