//! Changes that are found by Change Tracking, a rowversion or a watermark.

use redferry_testkit::{Database, TdsServer};
use serde_json::json;

use super::{Followed, outcome};
use crate::harness::{Workdir, database, orders};

const TRACK: &str = "ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON; ALTER TABLE orders ENABLE CHANGE_TRACKING";
const ROWVERSION: &str = "ALTER TABLE orders ADD version rowversion";

/// Orders that were last written a minute apart.
fn dated_orders(rows: usize) -> Database {
    database(&format!(
        "CREATE TABLE orders (id int PRIMARY KEY, note nvarchar(30), at datetime);
         INSERT orders SELECT value, N'old', DATEADD(minute, value, CAST('2025-01-01' AS datetime))
           FROM GENERATE_SERIES(1, {rows});
         UPDATE STATISTICS orders"
    ))
}

/// How the changes were found, the shards summed for that, and the shards exported.
#[track_caller]
fn found(followed: &Followed<'_>, flags: &[&str]) -> String {
    let table = followed.sync(flags);
    let how = table["sync"]["found_by"].as_str().unwrap();
    format!("{how} {} {}", table["sync"]["shards_summed"], table["shards"]["exported"])
}

#[test]
fn only_the_shards_that_the_server_names_are_summed_and_a_late_commit_is_not_missed() {
    for (setup, how) in [(TRACK, "change_tracking"), (ROWVERSION, "rowversion")] {
        let (work, database) = (Workdir::new(), orders(1000));
        database.run(setup);
        let followed = Followed::new(&work, &database, &[]);
        let sums = || {
            followed
                .server
                .statements()
                .iter()
                .filter(|sql| sql.contains("HASHBYTES") && sql.contains("[orders]"))
                .count()
        };
        let before = sums();
        assert_eq!(found(&followed, &[]), format!("{how} 0 0"));
        let late = database.begin("UPDATE orders SET note = N'late' WHERE id = 150");
        database.run("UPDATE orders SET note = N'early' WHERE id = 450; DELETE orders WHERE id = 850");
        assert_eq!(found(&followed, &[]), format!("{how} 2 2"));
        assert!(sums() - before <= 5, "{} sums", sums() - before);
        late.commit();
        assert_eq!(followed.sync(&[])["shards"]["exported"], 1);
        assert_eq!(work.rows("dbo/orders").iter().filter(|row| row[1] == "late").count(), 1);
        assert_eq!(found(&followed, &["--full-check"]), "checksums 10 0");
    }
}

#[test]
fn a_row_that_leaves_a_range_of_another_key_is_missed_there_by_no_tracker() {
    for (setup, how) in [(TRACK, "change_tracking"), (ROWVERSION, "rowversion")] {
        let database = database(&format!(
            "CREATE TABLE orders (id int PRIMARY KEY NONCLUSTERED, depot int NOT NULL);
             CREATE CLUSTERED INDEX by_depot ON orders (depot);
             INSERT orders SELECT value, 1000 - value FROM GENERATE_SERIES(1, 800); UPDATE STATISTICS orders; {setup}"
        ));
        let work = Workdir::new();
        let followed = Followed::new(&work, &database, &[]);
        database.run("UPDATE orders SET depot = 0 WHERE id = 50; DELETE orders WHERE id = 450");
        assert_eq!(found(&followed, &[]), format!("{how} 3 3"));
        followed.verify();
    }
}

#[test]
fn change_tracking_that_is_cleaned_up_or_closed_gives_way_to_checksums() {
    let (work, database) = (Workdir::new(), orders(300));
    database.run(&format!("{TRACK}; CREATE USER reader WITH PASSWORD = 'secret'; GRANT SELECT TO reader"));
    let followed = Followed::new(&work, &database, &[]);
    database.run("UPDATE orders SET amount = 0 WHERE id = 1");
    database.expire_changes();
    let run = followed.run("sync", &[]).exits(0).says(&["Change Tracking does not reach back"]);
    assert_eq!(outcome(&run.table("dbo.orders")), "checksums 1 patched");
    let url = followed.server.url_for("reader", "secret");
    let as_reader = || outcome(&work.run(&["sync", "--source", &url, "--json"]).exits(0).table("dbo.orders"));
    assert_eq!(as_reader(), "checksums 0 nothing");
    database.run("GRANT VIEW CHANGE TRACKING ON orders TO reader");
    assert_eq!(as_reader(), "change_tracking 0 nothing");
}

#[test]
fn a_watermark_is_remembered_and_misses_neither_a_late_commit_nor_a_delete() {
    let (work, database) = (Workdir::new(), dated_orders(1000));
    let followed = Followed::new(&work, &database, &[]);
    for wrong in ["orders.modified", "note", "refunds.at"] {
        followed.run("sync", &["--watermark", wrong]).exits(2).says(&[&format!("the watermark {wrong} fits no table")]);
    }
    assert_eq!(found(&followed, &["--watermark", "dbo.Orders.[AT]"]), "checksums 10 0");
    // The shard with the highest value is always summed.
    assert_eq!(found(&followed, &[]), "watermark 1 0");
    let late = database.begin("UPDATE orders SET note = N'late', at = '2025-02-01' WHERE id = 150");
    database.run("UPDATE orders SET note = N'early', at = '2025-02-02' WHERE id = 950");
    assert_eq!(found(&followed, &[]), "watermark 1 1");
    late.commit();
    database.run("DELETE orders WHERE id = 450");
    assert_eq!(found(&followed, &[]), "watermark 3 2");
    followed.verify();

    database.run("UPDATE orders SET note = N'unmarked' WHERE id = 1");
    assert_eq!(found(&followed, &[]), "watermark 1 0");
    assert_eq!(found(&followed, &["--full-check"]), "checksums 10 1");
    assert_eq!(found(&followed, &["--watermark", "none"]), "checksums 10 0");
}

#[test]
fn c_23_a_row_with_the_highest_watermark_arrives_exactly_once() {
    let (work, database) = (Workdir::new(), dated_orders(300));
    database.run("UPDATE orders SET at = '2025-04-08T10:00:00.003' WHERE id = 1");
    let followed = Followed::new(&work, &database, &[]);
    followed.sync(&["--watermark", "at"]);
    let before = work.contents("warehouse");
    assert_eq!(found(&followed, &[]), "watermark 1 0");
    assert!(work.contents("warehouse") == before);
    database.run("INSERT orders VALUES (301, N'tie', '2025-04-08T10:00:00.003')");
    assert_eq!(followed.sync(&[])["rows"], json!({"source": 301, "stage": 301, "target": 301}));
    // A second write within the same 1/300 s leaves the watermark as it was.
    database.run("UPDATE orders SET note = N'again' WHERE id = 1");
    assert_eq!(found(&followed, &[]), "watermark 2 1");
    assert_eq!(work.rows("dbo/orders").len(), 301);
    followed.verify();
}

#[test]
fn a_change_during_a_round_is_noticed_without_summing_every_shard() {
    let (work, database) = (Workdir::new(), orders(500));
    database.run(ROWVERSION);
    let server = TdsServer::start(&database);
    work.migrate(&server.url(), &["--shard-rows", "100"]).exits(0);
    database.run("UPDATE orders SET amount = 0 WHERE id = 1");
    let mut once = Some("UPDATE orders SET amount = 0 WHERE id = 350");
    server.after_scan(move |database, sql| {
        once.take_if(|_| sql.starts_with("SELECT t.[id]")).into_iter().for_each(|change| database.run(change))
    });
    let followed = Followed { work: &work, server };
    followed.run("sync", &[]).exits(1).says(&["the source changed during the run: 1 of 5 shards"]);
    assert_eq!(found(&followed, &[]), "rowversion 1 1");
    followed.verify();
}
