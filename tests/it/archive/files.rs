//! `ARCHIVE FILES`. The text formats themselves are tested in `crates/archive`.

use std::fs;

use serde_json::json;

use super::{count, done, perform};
use crate::cloud::Cloud;
use crate::harness::{Run, Workdir, read};

fn statement(path: &str, options: &str, location: &str) -> String {
    format!(
        "ARCHIVE FILES '{path}' (user_id BIGINT, ok BOOLEAN, note VARCHAR(200), created_at TIMESTAMP)
           WITH (delimiter = '|', escape = true, addquotes = false{options})
           INTO target.spectrum.old_logs PARTITION BY CAST(created_at AS DATE) AS _dt LOCATION '{location}'"
    )
}

#[test]
fn each_file_is_converted_once_and_a_bad_row_is_named() {
    let (work, all) = (Workdir::new(), statement("unload/*_00", "", "lake/old_logs/"));
    fs::create_dir(work.path("unload")).unwrap();
    let put = |name: &str, text: &str| fs::write(work.path("unload").join(name), text).unwrap();
    put("0000_part_00", "1|t|a\\|b\\\nc|2017-01-01 10:00:00\n2|f||2017-01-02 00:00:00\n3|||\n");
    let run = perform(&work, &all).exits(0).says(&["an empty field is read as NULL"]);
    assert_eq!((&run.json()["archive"]["partitions"], &run.json()["archive"]["bytes_before"]), (&json!(3), &json!(62)));
    assert_eq!(read(&work.files("lake/old_logs/_dt=2017-01-01", "")[0]).num_columns(), 4);
    let expected = json!([
        {"ok": true, "note": "a|b\nc", "_dt": "2017-01-01"},
        {"ok": false, "note": null, "_dt": "2017-01-02"},
        {"ok": null, "note": null, "_dt": null},
    ]);
    assert_eq!(work.query("SELECT ok, note, _dt FROM target.spectrum.old_logs ORDER BY user_id"), expected);

    put("0001_part_00", "4|t|x\\\ny|2017-01-01 11:00:00\n5|maybe||\n");
    perform(&work, &all).exits(2).says(&["0001_part_00, line 3: column ok"]);
    put("0001_part_00", "2|f||2017-01-02 00:00:00\n");
    assert_eq!([done(&work, &all)["rows_written"].clone(), done(&work, &all)["rows_written"].clone()], [1, 0]);
    assert_eq!(count(&work, "target.spectrum.old_logs"), 4);
    put("0001_part_00", "");
    perform(&work, &all).exits(2).says(&["0001_part_00 is archived already"]);
}

#[test]
fn a_timestamp_goes_to_its_own_day_before_1970_too() {
    let work = Workdir::new();
    let times = ["0001-01-01 00:00:01", "1969-12-31 23:59:59.999999", "1970-01-01 00:00:00", "9999-12-31 23:59:59"];
    fs::write(work.path("rows"), times.map(|time| format!("1|t|a|{time}\n")).concat()).unwrap();
    done(&work, &statement("rows", "", "lake"));
    let expected = times.map(|time| json!({"_dt": &time[..10]}));
    assert_eq!(work.query("SELECT _dt FROM target.spectrum.old_logs ORDER BY created_at"), json!(expected));
}

#[test]
fn a_gzip_file_is_converted() {
    let work = Workdir::new();
    fs::write(work.path("rows"), "1|t|a|2017-01-01 10:00:00\n").unwrap();
    Run::of(work.command("/bin/sh").args(["-c", "PATH=/usr/bin:/bin gzip rows"]).spawn().unwrap()).exits(0);
    assert_eq!(done(&work, &statement("*.gz", "", "lake"))["rows_written"], 1);
}

#[test]
fn a_manifest_on_s3_becomes_a_spectrum_table_of_many_partitions() {
    let cloud = Cloud::new();
    let text: String = (0..105).map(|at| format!("{at}|t|NUL|{}-01-01 00:00:00\n", 1900 + at)).collect();
    fs::write(cloud.path("s3/redferry-test/rows"), &text).unwrap();
    let manifest = |rows: usize| {
        let entry =
            json!({"url": "s3://redferry-test/rows", "meta": {"content_length": text.len(), "record_count": rows}});
        fs::write(cloud.path("s3/redferry-test/manifest"), json!({"entries": [entry]}).to_string()).unwrap();
    };
    let statement =
        statement("s3://redferry-test/manifest", ", manifest = true, null_as = 'NUL'", "s3://redferry-test/lake");
    let plan = format!("SET redferry.target = '{}'; {statement}", cloud.target(0));
    manifest(106);
    perform(&cloud, &plan).exits(2).says(&["has 105 rows, and its manifest says 106"]);
    manifest(105);
    perform(&cloud, &plan).exits(0);
    assert_eq!(cloud.row("SELECT COUNT(DISTINCT _dt), COUNT(note), SUM(user_id) FROM spectrum.old_logs"), "105|0|5460");
    assert_eq!(cloud.statements_with("ADD IF NOT EXISTS").len(), 2);
}
