//! What a released redferry stored still opens.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::harness::{Run, Workdir};
use crate::watching::Page;

fn copy_of(fixture: &str) -> Workdir {
    let work = Workdir::new();
    let stored = format!("{}/tests/released/{fixture}/.", env!("CARGO_MANIFEST_DIR"));
    Run::of(work.command("/bin/cp").args(["-R", &stored, "."]).spawn().unwrap()).exits(0);
    work
}

#[test]
fn a_migration_in_format_1_is_read_verified_synced_and_rolled_back() {
    let work = copy_of("format-1");
    let run = |arguments: &[&str]| work.run(&[arguments, &["--state", "state", "--json"]].concat()).exits(0);
    assert_eq!(run(&["status"]).table("dbo.dim_product")["status"], "verified");
    assert_eq!(run(&["verify"]).table("dbo.dim_product")["rows"], json!({"source": 60, "stage": 60, "target": 60}));
    assert_eq!(run(&["sql", "SELECT count(*) AS n FROM stage.dbo.dim_product"]).json(), json!([{"n": 60}]));
    // It has neither a history nor a board.
    fs::remove_dir_all(work.path("state/history"))
        .and_then(|()| fs::remove_file(work.path("state/board.json")))
        .unwrap();
    assert!(run(&["report", "--out", "r.html"]).json()["done"][0].as_str().unwrap().starts_with("Verified: "));
    assert_eq!(Page::served_in(&work, &["--state", "state"]).0.view(false)["board"]["tables"][0]["phase"], "verified");
    // The copied file has another time, so it is another source.
    assert_eq!(run(&["sync"]).table("dbo.dim_product")["round"], 2);
    assert_eq!(run(&["rollback"]).table("dbo.dim_product")["round"], 1);
    assert_eq!(work.rows("dbo/dim_product").len(), 60);
}

/// Its plan has published `dim_product`, and `fact_prescription` was stopped after the first of three shards.
#[test]
fn a_migration_in_format_2_is_resumed_as_it_began_and_designed_only_when_copied_afresh() {
    let work = copy_of("format-2");
    let (memo, here) = (work.path("state/run.json"), work.path(".").canonicalize().unwrap());
    fs::write(&memo, fs::read_to_string(&memo).unwrap().replace("/HERE", here.to_str().unwrap())).unwrap();
    let date_source = |seconds| {
        let file = File::options().write(true).open(work.path("pharma.bacpac")).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    };
    let run = |arguments: &[&str]| work.run(&[arguments, &["--state", "state", "--json"]].concat()).exits(0);

    date_source(1_700_000_000);
    let resumed = run(&["migrate", "--tables", "fact_prescription"]).table("dbo.fact_prescription");
    assert_eq!((&resumed["generation"], &resumed["design"]), (&json!("g0001-9ee3e80b"), &json!(null)));
    assert_eq!(resumed["shards"], json!({"total": 3, "exported": 2, "reused": 1}));
    assert_eq!(run(&["run", "plan.sql"]).table("dbo.dim_product")["generation"], "g0001-b69bbc72");
    assert_eq!(run(&["sync"]).table("dbo.fact_prescription")["sync"]["applied"], "nothing");
    run(&["verify"]);
    // Redshift could not join a table that ignores case to those that are there.
    let new = run(&["migrate", "--tables", "dim_hospital", "--dry-run"]).table("dbo.dim_hospital");
    assert!(!new["plan"]["ddl"].as_str().unwrap().contains("COLLATE"), "{new}");

    date_source(1_700_000_001);
    let design = run(&["sync"]).table("dbo.fact_prescription")["design"].clone();
    assert_eq!(design, r#"DISTSTYLE KEY DISTKEY ("hospital_id") SORTKEY ("biz_date")"#);
    assert_eq!(run(&["rollback"]).table("dbo.fact_prescription")["generation"], "g0001-9ee3e80b");
    assert_eq!(work.rows("dbo/fact_prescription").len(), 50);
}
