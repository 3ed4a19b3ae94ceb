//! Rounds that need no more than SELECT.

use std::fs;

use redferry_testkit::{Fault, TdsServer};
use serde_json::json;

use super::{Followed, outcome};
use crate::harness::{Workdir, database, orders};

#[test]
fn after_a_thousandth_of_a_table_changes_in_one_key_range_under_a_twentieth_is_exported() {
    let (work, database) = (Workdir::new(), orders(20_000));
    let server = TdsServer::start(&database);
    work.migrate(&server.url(), &["--shard-rows", "400"]).exits(0);
    // The range lies across a cut, which is the worst place.
    database.run("UPDATE orders SET note = N'new' WHERE id BETWEEN 9991 AND 10010");
    let followed = Followed { work: &work, server };
    let table = followed.sync(&[]);
    assert_eq!(table["shards"], json!({"total": 50, "exported": 2, "reused": 48}));
    assert_eq!(table["sync"]["rows_exported"], 815);
    assert_eq!(followed.server.statements().iter().filter(|sql| sql.starts_with("SELECT t.[id]")).count(), 50 + 2);
    assert_eq!(work.rows("dbo/orders").iter().filter(|row| row[1] == "new").count(), 20);
}

#[test]
fn inserts_updates_and_deletes_arrive_with_no_right_but_select() {
    let (work, database) = (Workdir::new(), orders(1000));
    database.run("CREATE USER reader WITH PASSWORD = 'secret'; GRANT SELECT TO reader");
    let server = TdsServer::start(&database);
    let url = server.url_for("reader", "secret");
    work.migrate(&url, &["--shard-rows", "100"]).exits(0);
    let sync = |flags: &[&str]| work.run(&[&["sync", "--source", &url, "--json"], flags].concat()).exits(0);
    assert_eq!(outcome(&sync(&[]).table("dbo.orders")), "checksums 0 nothing");
    database.run(
        "INSERT orders VALUES (-1, N'a', 1); UPDATE orders SET amount = 0 WHERE id = 450; DELETE orders WHERE id = 950",
    );
    let before = work.contents("warehouse");
    assert_eq!(outcome(&sync(&["--dry-run"]).table("dbo.orders")), "checksums 3 nothing");
    assert!(work.contents("warehouse") == before);
    let table = sync(&[]).table("dbo.orders");
    assert_eq!((&table["shards"]["exported"], &table["round"]), (&json!(3), &json!(2)));
    work.run(&["verify", "--source", &url]).exits(0);
}

#[test]
fn a_shard_that_has_outgrown_its_size_is_split() {
    let (work, database) = (Workdir::new(), orders(300));
    let followed = Followed::new(&work, &database, &[]);
    database.run("INSERT orders SELECT value, N'late', 1 FROM GENERATE_SERIES(301, 600)");
    assert_eq!(followed.sync(&[])["shards"], json!({"total": 6, "exported": 4, "reused": 2}));
    database.run("UPDATE orders SET amount = 2 WHERE id = 600");
    assert_eq!(followed.sync(&[])["sync"]["rows_exported"], 100);
    followed.verify();
}

#[test]
fn a_killed_round_resumes_and_takes_what_has_changed_meanwhile() {
    let (work, database) = (Workdir::new(), orders(1000));
    let followed = Followed::new(&work, &database, &[]);
    let before = work.rows("dbo/orders");
    database.run("UPDATE orders SET amount = 0 WHERE id IN (50, 250, 450)");
    let stall = followed.server.inject(Fault::stall_after(10).matching("SELECT t.[id]").nth(3));
    let mut child = followed.spawn("sync", &["--connections", "1"]);
    stall.wait_until_fired();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(work.rows("dbo/orders"), before);
    work.run(&["status"]).says(&["`redferry sync` resumes it"]);
    database.run("DELETE orders WHERE id = 950");
    let table = followed.sync(&[]);
    assert_eq!((&table["shards"]["exported"], &table["round"]), (&json!(2), &json!(2)));
    followed.verify();
    work.run(&["rollback"]).exits(0);
    assert_eq!(work.rows("dbo/orders"), before);
}

#[test]
fn a_newer_backup_is_exported_afresh_and_the_same_one_not_at_all() {
    let (work, database) = (Workdir::new(), orders(200));
    work.migrate(work.bacpac(&database), &[]).exits(0);
    let sync = || outcome(&work.run(&["sync", "--json"]).exits(0).table("dbo.orders"));
    assert_eq!(sync(), "fingerprint 0 nothing");
    database.run("DELETE orders WHERE id = 1");
    work.bacpac(&database);
    assert_eq!(sync(), "afresh 1 replaced");
    assert_eq!(work.rows("dbo/orders").len(), 199);
}

#[test]
fn a_new_restore_of_the_database_keeps_the_shards_whose_checksum_is_the_same() {
    let (work, database) = (Workdir::new(), orders(500));
    database.run("ALTER TABLE orders ADD version rowversion");
    let followed = Followed::new(&work, &database, &[]);
    database.run("UPDATE orders SET amount = 0 WHERE id = 250");
    database.restore();
    assert_eq!(outcome(&followed.sync(&[])), "checksums 1 patched");
    followed.verify();
}

#[test]
fn damage_to_the_stage_or_the_target_is_mended_once_it_is_seen() {
    let (work, database) = (Workdir::new(), orders(300));
    let followed = Followed::new(&work, &database, &[]);
    let spoil = |folder| {
        let file = &work.files(folder, ".parquet")[0];
        fs::write(file, vec![0; file.metadata().unwrap().len() as usize]).unwrap();
    };
    spoil(".redferry/stage");
    followed.run("verify", &[]).exits(1);
    assert_eq!(outcome(&followed.sync(&[])), "checksums 1 replaced");
    spoil("warehouse/dbo");
    assert_eq!(outcome(&followed.sync(&["--full-check"])), "checksums 0 replaced");
    followed.verify();
}

#[test]
fn each_table_keeps_its_policy_after_the_state_has_seen_another() {
    let (work, database) = (Workdir::new(), orders(300));
    database.run("CREATE TABLE notes (t nvarchar(9))");
    let followed = Followed::new(&work, &database, &["--tables", "orders", "--on-unfit", "quarantine"]);
    followed.run("migrate", &["--tables", "notes", "--on-unfit", "fail"]).exits(0);
    database.run("UPDATE orders SET note = NCHAR(55357) WHERE id = 1; INSERT notes VALUES (NCHAR(55357))");
    let run = followed.run("sync", &[]).exits(2);
    assert_eq!(run.table("dbo.orders")["rows"], json!({"source": 300, "stage": 299, "target": 299}));
    assert_eq!(run.table("dbo.notes")["status"], "failed");
    database.run("UPDATE orders SET note = N'whole' WHERE id = 1; DELETE notes");
    assert_eq!(followed.sync(&[])["rows"]["target"], 300);
}

#[test]
fn a_wave_is_synced_alone_and_whole() {
    let tables = ["a", "b", "c"].map(|name| format!("CREATE TABLE {name} (t nvarchar(9))"));
    let (work, database) = (Workdir::new(), database(&tables.join(";")));
    let followed = Followed::new(&work, &database, &["--tables", "a,b", "--wave", "first"]);
    followed.run("migrate", &["--tables", "c", "--wave", "second"]).exits(0);
    let counts = || ["dbo/a", "dbo/b", "dbo/c"].map(|table| work.rows(table).len());
    database.run("INSERT a VALUES (N'a'); INSERT b VALUES (NCHAR(55357)); INSERT c VALUES (N'c')");
    followed.run("sync", &[]).exits(2).says(&["others of their wave failed"]);
    assert_eq!(counts(), [0, 0, 1]);
    database.run("UPDATE b SET t = N'b'; INSERT c VALUES (N'c')");
    followed.run("sync", &["--wave", "frist"]).exits(2).says(&["wave named frist"]);
    followed.run("sync", &["--wave", "first"]).exits(0);
    assert_eq!(counts(), [1, 1, 1]);
    followed.run("verify", &["--wave", "first"]).exits(0);
    followed.run("verify", &["--wave", "second"]).exits(1);
    followed.run("verify", &["--wave", "frist"]).exits(2).says(&["wave named frist"]);
    work.run(&["rollback", "--wave", "first"]).exits(0);
    assert_eq!(counts(), [0, 0, 1]);
}
