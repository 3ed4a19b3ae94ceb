//! `reconcile(…)` and `diff(…)`.

mod damage;
mod foreign;
mod legs;
mod scale;

use serde_json::Value;

use crate::harness::Workdir;

/// Each row of the result as one line, with `|` between its values and `-` for NULL.
#[track_caller]
fn lines(work: &Workdir, flags: &[&str], columns: &str, from: &str) -> Vec<String> {
    let sql = format!("SELECT {columns} FROM {from}");
    let rows = work.run(&[&["sql", &sql, "--format", "json"], flags].concat()).exits(0).json();
    let text = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let line = |row: &Value| columns.split(", ").map(|name| text(&row[name])).collect::<Vec<_>>().join("|");
    rows.as_array().unwrap().iter().map(line).collect()
}

const NOTHING: [&str; 0] = [];
