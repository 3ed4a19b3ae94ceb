//! Whatever stops a run, the same command finishes it, and exports no finished shard again.

use std::fs;
use std::time::{Duration, Instant};

use redferry_testkit::{Database, Fault, TdsServer};
use serde_json::json;

use crate::harness::{DRIVERS, Run, Workdir, orders, url};

const FLAGS: [&str; 4] = ["--shard-rows", "100", "--connections", "2"];

fn shop() -> Database {
    let database = orders(600);
    database.run(
        "CREATE TABLE items (code varchar(9) PRIMARY KEY); INSERT items SELECT CONCAT('i', value) FROM GENERATE_SERIES(1, 300);
         CREATE TABLE nothing (id int)",
    );
    database
}

fn start(work: &Workdir, source: &str) -> std::process::Child {
    work.spawn(&[&["migrate", source, "--json"], &FLAGS[..]].concat())
}

fn staged_shards(work: &Workdir) -> u64 {
    work.files(".redferry/stage", ".receipt.json").len() as u64
}

/// Runs the same command again, and holds the result against that of a run that nothing disturbed.
#[track_caller]
fn assert_resumes(work: &Workdir, source: &str, undisturbed: &Workdir) {
    let finished = staged_shards(work);
    let report = work.migrate(source, &FLAGS).exits(0).json();
    let total = |count: &str| {
        report["tables"].as_array().unwrap().iter().map(|table| table["shards"][count].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!((total("reused"), total("exported")), (finished, staged_shards(undisturbed) - finished));
    assert!(work.contents("warehouse") == undisturbed.contents("warehouse"), "{:?}", work.contents("warehouse").keys());
    // A target's claim is named after the target's path.
    let names = |work: &Workdir| {
        let names = work.contents(".redferry/stage").into_keys().map(|path| path.display().to_string());
        names.map(|name| name.split("kept-").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(names(work), names(undisturbed));
}

fn undisturbed(source: &str) -> (Workdir, Duration) {
    let (work, started) = (Workdir::new(), Instant::now());
    work.migrate(source, &FLAGS).exits(0);
    (work, started.elapsed())
}

/// Kills a run at each of `kills` seeded instants. An instant is some number of receipts and then a short wait,
/// so that the kills spread over the whole run on a machine of any speed.
fn survives_kills(source: &str, kills: u64, mut seed: u64) {
    let (reference, duration) = undisturbed(source);
    let shards = staged_shards(&reference);
    let (mut killed, mut in_the_middle) = (0, 0);
    for attempt in 0.. {
        if killed == kills {
            break;
        }
        assert!(attempt < kills * 4, "most runs ended before their kill");
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let (receipts, fraction) = ((seed >> 33) % (shards + 1), (seed >> 20) % 1000);
        let work = Workdir::new();
        let mut child = start(&work, source);
        while staged_shards(&work) < receipts && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(duration.mul_f64(fraction as f64 / if receipts == 0 { 3000.0 } else { 8000.0 }));
        child.kill().unwrap();
        killed += u64::from(Run::of(child).code.is_none());
        in_the_middle += u64::from((1..shards).contains(&staged_shards(&work)));
        // A reader sees a table whole, or not at all.
        assert!([0, 600].contains(&work.rows("dbo/orders").len()));
        assert_resumes(&work, source, &reference);
    }
    assert!(in_the_middle >= kills / 4, "{in_the_middle}");
}

#[test]
fn a_migration_from_a_server_survives_kill_9_at_50_instants() {
    survives_kills(&TdsServer::start(&shop()).url(), 50, 1);
}

#[test]
fn a_migration_from_a_file_survives_kill_9_at_50_instants() {
    let home = Workdir::new();
    survives_kills(home.path(home.bacpac(&shop())).to_str().unwrap(), 50, 2);
}

#[test]
fn records_that_a_kill_left_half_written_are_swept_away() {
    let (work, folder) = (Workdir::new(), ".redferry/stage/dbo/orders");
    std::fs::create_dir_all(work.path(folder)).unwrap();
    for name in ["current.json#1", "kept-0badcafe.json#1", "notes.json#1"] {
        std::fs::write(work.path(folder).join(name), "{").unwrap();
    }
    work.migrate(work.bacpac(&orders(10)), &[]).exits(0);
    assert_eq!(work.files(folder, "#1"), [work.path(folder).join("notes.json#1")]);
}

#[test]
fn a_connection_cut_in_mid_row_or_a_deadlock_costs_one_more_read() {
    let server = TdsServer::start(&shop());
    let (reference, _) = undisturbed(&server.url());
    for driver in DRIVERS {
        for fault in [Fault::cut_after(50), Fault::error_after(50, 1205)] {
            let (work, fault) = (Workdir::new(), server.inject(fault.matching("[note]").nth(3)));
            work.migrate(&url(&server, driver), &FLAGS).exits(0).says(&["trying again in 250ms"]);
            assert_eq!(fault.fired(), 1);
            assert!(work.contents("warehouse") == reference.contents("warehouse"));
        }
    }
}

#[test]
fn a_fault_that_outlasts_the_retries_fails_one_table_and_is_resumed() {
    let server = TdsServer::start(&shop());
    let (reference, _) = undisturbed(&server.url());
    for driver in DRIVERS {
        let (work, source) = (Workdir::new(), url(&server, driver));
        let fault = server.inject(Fault::cut_after(50).matching("t.[id] >").every());
        let run = work.migrate(&source, &[&FLAGS[..], &["--retries", "1"]].concat()).exits(2).says(&["connection"]);
        assert_eq!(
            (&run.table("dbo.orders")["status"], &run.table("dbo.items")["status"]),
            (&json!("failed"), &json!("verified"))
        );
        assert!(fault.fired() >= 2);
        server.clear_faults();
        assert_resumes(&work, &source, &reference);
    }
}

#[test]
fn an_error_after_good_rows_never_completes_a_shard() {
    let server = TdsServer::start(&orders(100));
    server.inject(Fault::error_after(99, 824).every());
    for driver in DRIVERS {
        let work = Workdir::new();
        work.migrate(&url(&server, driver), &[]).exits(2).says(&["SQL Server error 824"]);
        assert_eq!(staged_shards(&work), 0);
    }
}

/// A limit on the size of files stands in for a full disk, which only root can make: writes fail part-way alike.
#[test]
fn a_full_disk_is_named_and_the_run_resumes() {
    let home = Workdir::new();
    let database = shop();
    database.run("CREATE TABLE wide (noise varbinary(16)); INSERT wide SELECT HASHBYTES('MD5', CONVERT(varchar(9), value)) FROM GENERATE_SERIES(1, 100)");
    let source = home.path(home.bacpac(&database)).display().to_string();
    let (reference, _) = undisturbed(&source);
    for blocks in [0, 1, 2, 4, 8] {
        let work = Workdir::new();
        let script = format!("ulimit -f {blocks}; exec \"$0\" migrate \"$@\"");
        let limited =
            work.command("/bin/sh").args(["-c", &script, env!("CARGO_BIN_EXE_redferry"), &source]).args(FLAGS).spawn();
        Run::of(limited.unwrap()).exits(2).says(&["Free some space"]);
        assert_resumes(&work, &source, &reference);
    }
}

/// Starts a run that stalls in its third shard of orders.
fn stalled(server: &TdsServer, work: &Workdir) -> std::process::Child {
    let stall = server.inject(Fault::stall_after(50).matching("[note]").nth(3));
    let child = start(work, &server.url());
    stall.wait_until_fired();
    child
}

fn interrupt(work: &Workdir, child: std::process::Child) -> Run {
    Run::of(work.command("/bin/sh").args(["-c", &format!("kill -INT {}", child.id())]).spawn().unwrap()).exits(0);
    Run::of(child)
}

#[test]
fn ctrl_c_stops_cleanly_and_a_second_process_is_turned_away_meanwhile() {
    let (server, work) = (TdsServer::start(&shop()), Workdir::new());
    let (reference, _) = undisturbed(&server.url());
    let child = stalled(&server, &work);
    work.run(&["migrate", &server.url()]).refuses(&["another redferry process is using the state folder"]);
    work.run(&["migrate", &server.url(), "--state", "other"])
        .refuses(&["another redferry process is using the warehouse"]);
    let run = interrupt(&work, child).exits(2).says(&["interrupted", "same command to resume"]);
    assert_eq!((&run.json()["ok"], &run.table("dbo.orders")["status"]), (&json!(false), &json!("pending")));
    work.run(&["status"]).exits(0).says(&["pending", " of 6", "unfinished"]);
    work.run(&["verify", "--source", &server.url()]).exits(2).says(&["has not been published"]);
    assert_resumes(&work, &server.url(), &reference);
}

#[test]
fn an_unfinished_run_refuses_another_source_or_other_settings() {
    let database = shop();
    let (server, work) = (TdsServer::start(&database), Workdir::new());
    interrupt(&work, stalled(&server, &work)).exits(2);
    work.run(&["migrate", &server.url(), "--compression", "gzip"]).refuses(&["--compression snappy", "--restart"]);
    work.run(&["migrate", &server.url(), "--on-unfit", "null"]).refuses(&["--on-unfit fail", "--restart"]);
    work.run(&["migrate", work.bacpac(&database)]).refuses(&["another source", "--restart"]);
    database.restore();
    work.run(&["migrate", &server.url()]).refuses(&["another source", "--restart"]);
    let run = work.migrate(&server.url(), &["--restart"]).exits(0);
    assert_eq!(run.table("dbo.orders")["shards"], json!({"total": 1, "exported": 1, "reused": 0}));
    assert_eq!(work.rows("dbo/orders").len(), 600);
}

#[test]
fn a_lost_state_is_rebuilt_from_the_receipts() {
    let work = Workdir::new();
    let (source, flags) = (work.bacpac(&orders(300)), ["--stage", "stage", "--shard-rows", "100"]);
    work.migrate(source, &flags).exits(0);
    fs::remove_dir_all(work.path(".redferry")).unwrap();
    work.run(&["verify", "--source", source, "--stage", "stage"]).exits(0);
    assert_eq!(
        work.migrate(source, &flags).exits(0).table("dbo.orders")["shards"],
        json!({"total": 3, "exported": 0, "reused": 3})
    );
    let done =
        work.query("SELECT count(*) AS shards, sum(row_count) AS rows FROM redferry.shard_state WHERE status = 'done'");
    assert_eq!(done, json!([{"shards": 3, "rows": 300}]));
    fs::write(work.path(".redferry/sled/db"), "not a database").unwrap();
    fs::write(work.path(".redferry/sled/conf"), "not a configuration").unwrap();
    assert_eq!(work.migrate(source, &[]).exits(0).table("dbo.orders")["shards"]["reused"], 3);
}

#[test]
fn a_staged_file_that_was_damaged_before_its_load_is_exported_again() {
    let work = Workdir::new();
    let source = work.bacpac(&orders(300));
    work.migrate(source, &FLAGS).exits(0);
    let (expected, files) = (work.rows("dbo/orders"), work.files(".redferry/stage", ".parquet"));
    fs::remove_dir_all(work.path("warehouse")).unwrap();
    fs::remove_file(&files[0]).unwrap();
    fs::write(&files[1], vec![0; fs::read(&files[1]).unwrap().len()]).unwrap();
    assert_eq!(
        work.migrate(source, &FLAGS).exits(0).table("dbo.orders")["shards"],
        json!({"total": 3, "exported": 2, "reused": 1})
    );
    assert_eq!(work.rows("dbo/orders"), expected);
}
