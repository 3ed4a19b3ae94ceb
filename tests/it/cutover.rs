//! The dual run, its gate, and the final round.

use std::fs;

use redferry_testkit::{Fault, TdsServer};
use serde_json::json;

use crate::cloud::Cloud;
use crate::harness::{Run, Workdir};
use crate::plans::shop;

const PLAN: &str = "SET redferry.clean_rounds = 2;
    MIGRATE dbo.customers WAVE people INTO dw; MIGRATE dbo.orders WAVE sales INTO dw; VERIFY;
    COMPARE revenue (SELECT * FROM source_query('SELECT SUM(amount) AS total FROM orders'))
    WITH (SELECT sum(amount) FROM target.dw.orders WHERE id < 1000)";

fn round(work: &Workdir, server: &TdsServer, flags: &[&str]) -> Run {
    fs::write(work.path("plan.sql"), PLAN).unwrap();
    work.run(&[&["cutover", "plan.sql", "--source", &server.url()], flags].concat())
}

#[test]
fn the_gate_opens_after_clean_rounds_and_the_final_round_proves_a_still_source() {
    let (work, database) = (Workdir::new(), shop());
    let server = TdsServer::start(&database);
    round(&work, &server, &[]).exits(0).says(&["revenue: equal", "closed: 1 of 2"]);
    round(&work, &server, &["--final"]).exits(2).says(&["the gate is closed"]);
    database.run("DELETE orders WHERE id = 1");
    let gate = round(&work, &server, &["--json"]).exits(0).json()["cutover"].clone();
    let slowest =
        gate["rounds"].as_array().unwrap().iter().map(|round| round["seconds"].as_f64().unwrap()).fold(0.0, f64::max);
    assert_eq!((&gate["is_open"], &gate["predicted_seconds"]), (&json!(true), &json!(slowest)));
    assert_eq!(gate["rounds"][1]["waves"][1], json!({"name": "sales", "tables": 1, "faults": [], "rolled_back": 0}));

    // A write comes after the sync, while the queries are compared.
    let fault = server.inject(Fault::stall_after(0).matching("SUM(amount)").every());
    let child = work.spawn(&["cutover", "--final", "--source", &server.url()]);
    fault.wait_until_fired();
    database.run("UPDATE Customers SET Name = 'late' WHERE Id = 1");
    server.clear_faults();
    fault.release();
    Run::of(child).exits(1).says(&["The source moved during the final round"]);
    round(&work, &server, &["--final"]).exits(0).says(&["did not move during the final round"]);
    assert_eq!(work.query("SELECT name FROM target.dw.customers WHERE id = 1"), json!([{"name": "late"}]));
}

#[test]
fn a_failed_wave_rolls_back_alone_and_closes_the_gate() {
    let (cloud, database) = (Cloud::new(), shop());
    let server = TdsServer::start(&database);
    round(&cloud, &server, &["--target", &cloud.target(0), "--stage", &cloud.stage, "--rounds", "1"]).exits(0);
    database.run("INSERT orders VALUES (1000, N'x', 9); DELETE Customers WHERE Id = 1");
    round(&cloud, &server, &[]).exits(1).says(&[
        "revenue: different",
        "wave people, 1 table: clean",
        "wave sales, 1 table: failed, and 1 table rolled back",
        "closed: 0 of",
    ]);
    assert_eq!(cloud.row("SELECT (SELECT COUNT(*) FROM dw.customers), (SELECT COUNT(*) FROM dw.orders)"), "29|300");
    cloud.run(&["cutover", "--dry-run"]).exits(0).says(&["not clean", "closed"]);
}

#[test]
fn a_wave_that_cannot_sync_publishes_nothing_and_other_pairs_start_the_count_again() {
    let (work, database) = (Workdir::new(), shop());
    let server = TdsServer::start(&database);
    round(&work, &server, &[]).exits(0);
    work.plan("COMPARE other (SELECT 1) WITH (SELECT 1.0); CUTOVER", &["--source", &server.url()])
        .exits(0)
        .says(&["1 of 2"]);
    database.run("DELETE orders WHERE id = 1; DELETE Customers WHERE Id = 1");
    server.inject(Fault::error_after(5, 824).matching("[Email]").every());
    work.run(&["cutover", "--source", &server.url()])
        .exits(2)
        .says(&["wave people, 1 table: failed", "wave sales, 1 table: clean"]);
    assert_eq!((work.rows("dw/customers").len(), work.rows("dw/orders").len()), (30, 299));
}
