//! What a released redferry stored still opens.

use serde_json::json;

use crate::harness::{Run, Workdir};

#[test]
fn a_migration_in_format_1_is_read_verified_synced_and_rolled_back() {
    let work = Workdir::new();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/format-1/.");
    Run::of(work.command("/bin/cp").args(["-R", stored, "."]).spawn().unwrap()).exits(0);
    let run = |arguments: &[&str]| work.run(&[arguments, &["--state", "state", "--json"]].concat()).exits(0);
    assert_eq!(run(&["status"]).table("dbo.dim_product")["status"], "verified");
    assert_eq!(run(&["verify"]).table("dbo.dim_product")["rows"], json!({"source": 60, "stage": 60, "target": 60}));
    assert_eq!(run(&["sql", "SELECT count(*) AS n FROM stage.dbo.dim_product"]).json(), json!([{"n": 60}]));
    // The copied file has another time, so it is another source.
    assert_eq!(run(&["sync"]).table("dbo.dim_product")["round"], 2);
    assert_eq!(run(&["rollback"]).table("dbo.dim_product")["round"], 1);
    assert_eq!(work.rows("dbo/dim_product").len(), 60);
}
