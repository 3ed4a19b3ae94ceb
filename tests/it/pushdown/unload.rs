//! A large read from Redshift goes through UNLOAD, and leaves no files.

use std::process::Command;

use redferry_redshift_double::Fault;
use serde_json::json;

use crate::cloud::{APIS, Cloud, WIRE};
use crate::harness::{Run, await_line, database, orders, wait_until};

const TOTAL: &str = "SELECT sum(length(note)) AS n FROM target.dbo.orders";

fn loaded() -> Cloud {
    let cloud = Cloud::new();
    cloud.load(cloud.bacpac(&orders(100)), 0, &[]).exits(0);
    cloud
}

fn ask(cloud: &Cloud, sql: &str, unload_rows: &str) -> Run {
    cloud.run(&["sql", sql, "--json", "--unload-rows", unload_rows]).exits(0)
}

fn files_left(cloud: &Cloud) -> usize {
    cloud.files("s3/redferry-test/stage/redferry.unload", "").len()
}

fn unloads(cloud: &Cloud) -> usize {
    cloud.statements_with("UNLOAD").len()
}

#[test]
fn only_a_read_of_more_rows_than_the_setting_is_unloaded() {
    let cloud = loaded();
    assert_eq!(ask(&cloud, TOTAL, "100").json(), json!([{"n": 492}]));
    ask(&cloud, &format!("{TOTAL} WHERE id <= 10"), "10");
    ask(&cloud, "SELECT * FROM target.dbo.orders LIMIT 10", "10");
    ask(&cloud, "SELECT sum(amount) FROM target.dbo.orders", "10");
    assert_eq!(unloads(&cloud), 0);
    assert_eq!(ask(&cloud, TOTAL, "99").json(), json!([{"n": 492}]));
    assert_eq!(ask(&cloud, "SELECT id FROM target.dbo.orders LIMIT 11", "10").json().as_array().unwrap().len(), 11);
    assert_eq!((unloads(&cloud), files_left(&cloud)), (2, 0));
}

#[test]
fn unloaded_values_equal_the_staged_ones_through_every_api() {
    let database = database(
        "CREATE TABLE edges (a bit, b smallint, c bigint, d real, e float, f decimal(38,6), g money, h date, i time(6),
             j datetime2(6), k datetimeoffset(6), l nvarchar(9), m varbinary(max));
         INSERT edges VALUES (1, -32768, 9223372036854775807, 0.1, -1e-300, 12345678901234567890123456789012.654321,
             -922337203685477.5807, '0001-01-01', '23:59:59.999999', '9999-12-31 23:59:59.999999',
             '2024-03-01 07:30:00.123456 +08:00', N'''\\|药 ', 0x00FF);
         INSERT edges (l, m) VALUES (N'', 0x); INSERT edges (a) VALUES (NULL);
         INSERT edges (m) VALUES (CONVERT(varbinary(max), REPLICATE(CONVERT(varchar(max), 'z'), 70000)))",
    );
    let cloud = Cloud::new();
    cloud.load(cloud.bacpac(&database), WIRE, &[]).exits(0);
    let all = |catalog: &str, api| {
        let sql = format!("SELECT * FROM {catalog}.dbo.edges ORDER BY m");
        cloud.run(&["sql", &sql, "--json", "--unload-rows", "1", "--target", &cloud.target(api)]).exits(0).stdout
    };
    let staged = all("stage", WIRE);
    for api in 0..APIS {
        assert!(all("target", api) == staged, "API {api}");
    }
    assert_eq!((unloads(&cloud), files_left(&cloud)), (APIS, 0));
}

#[test]
fn a_query_that_ends_early_or_fails_leaves_no_files() {
    let cloud = loaded();
    ask(&cloud, "SELECT id FROM target.dbo.orders WHERE note LIKE '%1%' LIMIT 1", "1");
    assert_eq!((unloads(&cloud), files_left(&cloud)), (1, 0));
    cloud.run(&["sql", "SELECT CAST(note AS INT) FROM target.dbo.orders", "--unload-rows", "1"]).refuses(&["订单"]);
    assert_eq!((unloads(&cloud), files_left(&cloud)), (2, 0));
}

#[test]
fn an_unload_whose_reply_is_lost_doubles_no_rows() {
    let cloud = loaded();
    cloud.double.inject(Fault::lose_reply("UNLOAD"));
    let run = cloud.run(&["sql", TOTAL, "--json", "--unload-rows", "1", "--target", &cloud.target(WIRE)]).exits(0);
    assert_eq!((run.json(), unloads(&cloud), files_left(&cloud)), (json!([{"n": 492}]), 2, 0));
}

#[test]
fn a_role_that_may_not_write_still_gets_its_rows() {
    let cloud = loaded();
    cloud.double.inject(Fault::fail("UNLOAD", "S3ServiceException:Access Denied,Status 403"));
    let run = ask(&cloud, TOTAL, "1").says(&["UNLOAD failed", "Access Denied"]);
    assert_eq!(run.json(), json!([{"n": 492}]));
}

#[test]
fn an_interrupted_query_awaits_its_unload_and_removes_the_files() {
    let cloud = loaded();
    let hold = cloud.double.hold("pg_last_unload_count");
    let mut child = cloud.spawn(&["sql", TOTAL, "--unload-rows", "1"]);
    hold.wait_reached();
    assert!(files_left(&cloud) > 0);
    assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    await_line(&mut child, "waiting to remove");
    drop(hold);
    Run::of(child).exits(2);
    assert_eq!(files_left(&cloud), 0);
}

#[test]
fn clean_removes_what_a_killed_query_left() {
    let cloud = loaded();
    let hold = cloud.double.hold("UNLOAD");
    let mut child = cloud.spawn(&["sql", TOTAL, "--unload-rows", "1"]);
    hold.wait_reached();
    child.kill().unwrap();
    child.wait().unwrap();
    drop(hold);
    wait_until(|| files_left(&cloud) > 0);
    cloud.double.wait_idle();
    cloud.run(&["clean", "--dry-run"]).exits(0).says(&["would remove", "redferry.unload: 2 files"]);
    cloud.run(&["clean"]).exits(0).says(&["removed", "redferry.unload: 2 files"]);
    assert_eq!(files_left(&cloud), 0);
}
