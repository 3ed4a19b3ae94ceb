//! Tables that a plan makes by a query: their rows, their verification, and their later rounds.

use std::collections::HashSet;
use std::fs;

use redferry_testkit::{Fault, TdsServer};
use serde_json::json;

use crate::harness::{Workdir, database, orders, read, rows_of};
use crate::plans::shop;

const MASKED: &str = "MIGRATE dbo.customers INTO dw WITH (shard_rows = 10)
    AS SELECT * EXCEPT (email), md5(email) AS email FROM source.dbo.customers WHERE region = 'eu'";
const TOTALS: &str = "MIGRATE INTO dw.totals WITH (shard_rows = 100) AS
    SELECT c.region, count(*) AS orders, sum(o.amount) AS amount
    FROM source.dbo.orders o JOIN source.dbo.customers c ON c.id = o.id % 30 + 1 GROUP BY c.region";

#[test]
fn a_mask_holds_in_every_later_verb() {
    let (work, database) = (Workdir::new(), shop());
    let server = TdsServer::start(&database);
    let verb = |name| work.run(&[name, "--source", &server.url(), "--json"]);
    work.plan(&format!("MIGRATE dbo.* INTO dw; {MASKED}"), &["--source", &server.url()]).exits(0);
    verb("verify").exits(0);
    // A row that the filter leaves out changes nothing.
    database.run("UPDATE Customers SET Name = 'x' WHERE Id = 1");
    verb("verify").exits(0);
    database.run("UPDATE Customers SET Email = 'new@example.com' WHERE Id = 30");
    verb("verify").exits(1).says(&["the source has changed"]);
    assert_eq!(verb("sync").exits(0).table("dbo.Customers")["shards"], json!({"total": 3, "exported": 1, "reused": 2}));
    verb("migrate").exits(0);
    work.plan("MIGRATE dbo.* INTO dw", &["--source", &server.url()]).exits(0).says(&["keeps its stored query"]);
    let expected = "SELECT id, name, region, md5(email) FROM source.dbo.customers WHERE id % 3 = 0";
    let compare = format!("COMPARE a ({expected}) WITH (SELECT * FROM target.dw.customers)");
    work.run(&["sql", &compare, "--source", &server.url()]).exits(0).says(&["equal, 10 rows"]);
    for file in work.files("", ".parquet") {
        assert!(!format!("{:?}", rows_of(&read(&file))).contains("example.com"), "{file:?}");
    }
}

#[test]
fn a_lost_state_does_not_take_the_mask_off() {
    let (work, server) = (Workdir::new(), TdsServer::start(&shop()));
    let (plan, flags) = (MASKED.replace("INTO dw", ""), ["--source", &server.url(), "--stage", "stage"]);
    work.plan(&plan, &flags).exits(0);
    fs::remove_dir_all(work.path(".redferry")).unwrap();
    for verb in ["sync", "migrate"] {
        work.run(&[&[verb], &flags[..]].concat()).exits(2).says(&["Run the plan again"]);
    }
    work.plan(&plan, &flags).exits(0);
    assert_eq!(work.rows("dbo/customers").len(), 10);
}

#[test]
fn an_unchanged_filtered_table_is_not_read_again() {
    let (work, server) = (Workdir::new(), TdsServer::start(&shop()));
    work.plan(MASKED, &["--source", &server.url()]).exits(0);
    let fault = server.inject(Fault::error_after(5, 824).matching("[Email]").every());
    for verb in ["sync", "verify"] {
        work.run(&[verb, "--source", &server.url()]).exits(0);
    }
    assert_eq!(fault.fired(), 0);
}

#[test]
fn a_value_that_is_altered_on_its_way_into_a_query_is_caught() {
    let server = TdsServer::start(&shop());
    server.inject(Fault::alter_after(2, 0).matching("[amount]").every());
    for query in [
        "SELECT id % 1 AS a, amount FROM source.dbo.orders",
        "SELECT max(id % 1) AS a, sum(amount) AS b FROM source.dbo.orders",
    ] {
        let work = Workdir::new();
        work.plan(&format!("MIGRATE dbo.orders AS {query}"), &["--source", &server.url()]).exits(1);
        assert!(work.rows("dbo/orders").is_empty());
    }
}

#[test]
fn a_join_with_an_aggregate_is_verified_synced_and_rolled_back() {
    let (work, database) = (Workdir::new(), shop());
    let server = TdsServer::start(&database);
    let verb = |name| work.run(&[name, "--source", &server.url(), "--json"]);
    work.plan(TOTALS, &["--source", &server.url()]).exits(0).says(&["dbo.Customers, dbo.orders is compared with"]);
    let expected = || {
        let sql = "SELECT Region, COUNT(*), SUM(amount) FROM orders o JOIN Customers c ON c.Id = o.id % 30 + 1 GROUP BY Region ORDER BY Region";
        database.query(sql).unwrap()
    };
    let first = expected();
    assert_eq!(work.rows("dw/totals"), first);
    assert_eq!(verb("sync").exits(0).table("dw.totals (query)")["shards"]["exported"], 0);
    fs::remove_dir_all(work.path(".redferry/work")).unwrap();
    verb("verify").exits(0);
    assert!(!work.path(".redferry/work").exists());
    database.run("UPDATE orders SET amount = 7 WHERE id = 200");
    verb("verify").exits(1).says(&["the source has changed"]);
    verb("sync").exits(0);
    assert_eq!(work.rows("dw/totals"), expected());
    verb("rollback").exits(0);
    assert_eq!(work.rows("dw/totals"), first);
}

#[test]
fn a_rehearsals_result_is_not_published_later_and_a_salt_stays_out_of_the_stage() {
    let (work, database) = (Workdir::new(), shop());
    let server = TdsServer::start(&database);
    let plan = "MIGRATE INTO dw.n AS SELECT count(*) AS n, max(md5('pepper' || note)) AS m FROM source.dbo.orders";
    work.plan(plan, &["--source", &server.url(), "--target", "rehearsal"]).exits(0);
    database.run("DELETE orders WHERE id = 1");
    work.plan(plan, &["--source", &server.url(), "--target", "warehouse"]).exits(0);
    assert_eq!(work.rows("dw/n")[0][0], "299");
    let stored = [work.contents(".redferry/stage"), work.contents("warehouse")];
    assert!(
        !stored.iter().flat_map(|files| files.values()).any(|bytes| String::from_utf8_lossy(bytes).contains("pepper"))
    );
}

#[test]
fn a_table_is_repartitioned_and_sorted_within_less_memory_than_it_takes() {
    let work = Workdir::new();
    let source = work.bacpac(&orders(20_000));
    let plan =
        "MIGRATE dbo.orders REPARTITION BY (bucket) INTO 4 SORT BY (id DESC) WITH (max_memory = 16, shard_rows = 4000)
        AS SELECT id, id % 10 AS bucket, repeat(note, 100) AS long FROM source.dbo.orders";
    work.plan(plan, &["--source", source]).exits(0);
    let (mut count, mut groups) = (0, Vec::<HashSet<String>>::new());
    for file in work.files("warehouse/dbo/orders", ".parquet") {
        let rows = rows_of(&read(&file).project(&[0, 1]).unwrap());
        assert!(rows.len() <= 4000 && rows.is_sorted_by_key(|row| -row[0].parse::<i32>().unwrap()));
        count += rows.len();
        groups.push(rows.into_iter().map(|row| row[1].clone()).collect());
    }
    assert_eq!(count, 20_000);
    assert!(groups.iter().all(|one| groups.iter().all(|other| one == other || one.is_disjoint(other))));
    assert!(groups.iter().any(|other| other.is_disjoint(&groups[0])));
    // Without room to spill, the same sort fails.
    let mut cramped = Workdir::new();
    cramped.set("TMPDIR", "/dev/null/none");
    cramped.plan(plan, &["--source", work.path(source).to_str().unwrap()]).exits(2).says(&["/dev/null/none"]);
}

#[test]
fn a_query_keeps_its_attachments_and_views_for_later_rounds() {
    let work = Workdir::new();
    let source = work.bacpac(&shop());
    fs::write(work.path("names.csv"), "code|label\neu|Europe\nus|America\n").unwrap();
    let plan = "ATTACH 'names.csv?delimiter=|' AS names;
        CREATE VIEW labelled AS SELECT id, label FROM source.dbo.customers JOIN names ON code = region;
        MIGRATE dbo.customers; MIGRATE dbo.customers INTO dw.labels AS SELECT * FROM labelled WHERE id < 4";
    work.plan(plan, &["--source", source]).exits(0).says(&["names is taken as it is read"]);
    assert_eq!(work.rows("dbo/customers").len(), 30);
    fs::write(work.path("names.csv"), "code|label\neu|Europa\nus|America\n").unwrap();
    work.run(&["verify"]).exits(1);
    work.run(&["sync"]).exits(0);
    assert_eq!(work.rows("dw/labels"), [["1", "America"], ["2", "America"], ["3", "Europa"]]);
}

#[test]
fn computed_columns_arrive_in_redshifts_types() {
    let work = Workdir::new();
    let source = work.bacpac(&database(
        "CREATE TABLE t (Id tinyint NOT NULL, Code nvarchar(4), At time(3), Price money); INSERT t VALUES (1, N'药', '10:00:00.5', 2.5)",
    ));
    let plan =
        "MIGRATE dbo.t AS SELECT *, id > 0 AS yes, price * 2 AS twice, CAST(at AS TIME) AS again, random() AS luck,
        TIMESTAMP '2020-01-01 10:00:00' AS moment, now() AS loaded, sha256(code) AS digest FROM source.dbo.t; VERIFY";
    let types = [
        "\"id\" SMALLINT NOT NULL",
        "\"code\" VARCHAR(12)",
        "\"at\" TIME",
        "\"yes\" BOOLEAN",
        "\"again\" TIME",
        "\"loaded\" TIMESTAMP",
    ];
    work.plan(plan, &["--source", source, "--dry-run"]).exits(0).says(&types);
    work.plan(plan, &["--source", source]).exits(0).says(&["other rows at another time"]);
    let row = work.query("SELECT again, moment, twice FROM target.dbo.t");
    assert_eq!(row, json!([{"again": "10:00:00.500", "moment": "2020-01-01T10:00:00", "twice": 5.0}]));
    work.plan("MIGRATE dbo.t WHERE false", &["--source", source]).exits(0);
    assert_eq!((work.rows("dbo/t").len(), work.columns("dbo/t").len()), (0, 4));
}

#[test]
fn invalid_text_stops_a_filtered_table_only_if_it_passes_the_filter() {
    let server = TdsServer::start(&database(
        "CREATE TABLE t (id int PRIMARY KEY, a nvarchar(4)); INSERT t VALUES (1, N'x'), (2, NCHAR(55357)), (3, N'y'), (4, NCHAR(55357))",
    ));
    let (work, source) = (Workdir::new(), ["--source", &server.url()]);
    work.plan("MIGRATE dbo.t WHERE id % 2 = 1; VERIFY", &source).exits(0);
    work.plan("MIGRATE dbo.t WHERE id > 2", &source).exits(2).says(&["id = 4", "not valid Unicode"]);
    work.plan("MIGRATE dbo.t WHERE id > 2 WITH (on_unfit = null); VERIFY", &source).exits(0);
    assert_eq!(work.rows("dbo/t"), [["3", "y"], ["4", "NULL"]]);
}
