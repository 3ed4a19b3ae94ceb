//! Runs each `tests/sql/*.slt` through the binary, once with a folder as the target and once with the Redshift double.
//! `docs/testing.md` says what a file may hold.

use std::io;
use std::path::{Path, PathBuf};

use redferry_testkit::TdsServer;
use serde_json::{Deserializer, Value};
use sqllogictest::{Connection, DB, DBOutput, DefaultColumnType, Record, Runner, parse_file};

use crate::cloud::{Cloud, WIRE};
use crate::harness::{Run, Workdir, database};

const BINARY: &str = env!("CARGO_BIN_EXE_redferry");
/// The statements whose effect lasts for a session.
const LASTING: [&str; 6] = ["attach", "create", "drop", "insert", "prepare", "set"];

/// Each record is a process of its own, which first repeats the lasting statements before it.
struct Shell<'a> {
    work: &'a Workdir,
    places: [(&'static str, String); 3],
    earlier: String,
}

impl DB for Shell<'_> {
    type Error = io::Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> io::Result<DBOutput<DefaultColumnType>> {
        let (script, mut command) = (format!("{}{sql}\n;", self.earlier), self.work.command(BINARY));
        command.args(["sql", &script, "--format", "json"]);
        let run = Run::of(command.args(self.places.iter().map(|(name, place)| format!("--{name}={place}"))).spawn()?);
        if run.code != Some(0) {
            return Err(io::Error::other(run.stderr));
        }
        if sql.split_whitespace().next().is_some_and(|verb| LASTING.contains(&verb.to_lowercase().as_str())) {
            self.earlier = script;
        }
        let rows = rows_in(&run.stdout);
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)], rows })
    }
}

/// The values of a JSON answer. Parsed whole, it would lose the order of its columns and the digits of its decimals.
fn rows_in(mut json: &str) -> Vec<Vec<String>> {
    let mut rows: Vec<Vec<String>> = Vec::new();
    while let Some(sign) = json.chars().next() {
        let rest = &json[sign.len_utf8()..];
        json = match sign {
            '{' => {
                rows.push(Vec::new());
                rest
            }
            '"' => first_value(json).1,
            ':' => {
                let (value, rest) = first_value(rest);
                rows.last_mut().unwrap().push(value);
                rest
            }
            _ => rest,
        };
    }
    rows
}

fn first_value(json: &str) -> (String, &str) {
    let mut values = Deserializer::from_str(json).into_iter::<Value>();
    let value = values.next().unwrap().unwrap();
    let (written, rest) = json.split_at(values.byte_offset());
    let shown = match value {
        Value::Null => "NULL".into(),
        Value::String(text) if text.is_empty() => "(empty)".into(),
        Value::String(text) => text,
        _ => written.into(),
    };
    (shown, rest)
}

fn run_file(file: &Path, label: &str, work: &Workdir, target: String, stage: String) {
    let database = database("");
    let server = TdsServer::start(&database);
    let places = [("source", server.url()), ("target", target), ("stage", stage)];
    let mut runner = Runner::new(|| async { Ok(Shell { work, places: places.clone(), earlier: String::new() }) });
    runner.add_label(label);
    let variables = places.iter().map(|(name, place)| (name.to_uppercase(), place.clone())).chain(work.env.clone());
    let exports: String = variables.map(|(name, value)| format!("export {name}='{value}'\n")).collect();
    let preamble = format!("set -e; cd '{}'\n{exports}redferry() {{ '{BINARY}' \"$@\"; }}\n", work.path("").display());
    for mut record in parse_file(file).unwrap() {
        match &mut record {
            Record::Statement { connection: Connection::Named(name), sql, .. } if name == "sqlserver" => {
                database.run(sql);
                continue;
            }
            Record::System { command, .. } => command.insert_str(0, &preamble),
            _ => {}
        }
        if let Err(error) = runner.run(record) {
            panic!("{}", error.display(false));
        }
    }
}

fn files() -> Vec<PathBuf> {
    let part = std::env::var("REDFERRY_SQL_FILES").unwrap_or_default();
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sql")).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| {
        file.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| name.ends_with(".slt") && name.contains(&part))
    });
    assert!(!files.is_empty(), "no file's name holds {part:?}");
    files.sort();
    files
}

#[test]
fn with_a_folder_as_the_target() {
    for file in files() {
        run_file(&file, "folder", &Workdir::new(), "warehouse".into(), "stage".into());
    }
}

#[test]
fn with_redshift_as_the_target() {
    for file in files() {
        let cloud = Cloud::new();
        run_file(&file, "redshift", &cloud, cloud.target(WIRE), cloud.stage.clone());
    }
}
