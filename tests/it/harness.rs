//! Runs the binary in a scratch folder, and reads what it wrote without its help.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use redferry_testkit::{BacpacOptions, Database, TdsServer};
use serde_json::Value;
use tempfile::TempDir;

pub const DRIVERS: [&str; 2] = ["mssql-tds", "tiberius"];

pub fn database(sql: &str) -> Database {
    let database = Database::new("shop");
    database.run(sql);
    database
}

/// One table of `rows` orders, with fresh statistics.
pub fn orders(rows: usize) -> Database {
    database(&format!(
        "CREATE TABLE orders (id int PRIMARY KEY, note nvarchar(30), amount decimal(9,2));
         INSERT orders SELECT value, CONCAT(N'订单 ', value), value * 0.25 FROM GENERATE_SERIES(1, {rows});
         UPDATE STATISTICS orders"
    ))
}

pub fn url(server: &TdsServer, driver: &str) -> String {
    format!("{}&driver={driver}", server.url())
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(180), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Reads a running process's standard error up to a line that holds `part`.
#[track_caller]
pub fn await_line(child: &mut Child, part: &str) -> String {
    let mut lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains(part)).unwrap_or_else(|| panic!("it ended without saying {part:?}"))
}

/// A process that would run on by itself. Dropping it kills it.
pub struct Service(pub Child);

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub struct Workdir {
    folder: TempDir,
    pub env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Some output holds every one of `parts`.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(
                self.stdout.contains(part) || self.stderr.contains(part),
                "no {part:?} in\n{}\n{}",
                self.stdout,
                self.stderr
            );
        }
        self
    }

    /// Exit status 2, and a single line that holds every one of `parts`.
    #[track_caller]
    pub fn refuses(self, parts: &[&str]) -> Self {
        assert_eq!((self.stdout.as_str(), self.stderr.lines().count()), ("", 1), "{}", self.stderr);
        self.exits(2).says(parts)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn table(&self, source: &str) -> Value {
        let tables = self.json()["tables"].as_array().unwrap().clone();
        tables.into_iter().find(|table| table["source"] == source).unwrap()
    }
}

impl Workdir {
    pub fn new() -> Self {
        let env = [
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:9"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        Self { folder: TempDir::new().unwrap(), env: env.map(|(name, value)| (name.into(), value.into())).into() }
    }

    pub fn set(&mut self, variable: &str, value: &str) {
        self.env.retain(|(name, _)| name != variable);
        self.env.push((variable.into(), value.into()));
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Exports the database into this folder, and returns the file's name.
    pub fn bacpac(&self, database: &Database) -> &'static str {
        database
            .write_bacpac(self.path("shop.bacpac"), BacpacOptions { rows_per_part: 70, ..BacpacOptions::default() });
        "shop.bacpac"
    }

    /// `program`, which is redferry or something that starts it, with nothing of the caller's environment.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().envs(self.env.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(env!("CARGO_BIN_EXE_redferry")).args(arguments).spawn().unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(self.spawn(arguments))
    }

    pub fn migrate(&self, source: &str, flags: &[&str]) -> Run {
        self.run(&[&["migrate", source, "--json"], flags].concat())
    }

    #[track_caller]
    pub fn query(&self, sql: &str) -> Value {
        self.run(&["sql", sql, "--format", "json"]).exits(0).json()
    }

    /// The files below `folder` whose names end so, sorted.
    pub fn files(&self, folder: &str, ending: &str) -> Vec<PathBuf> {
        let (mut found, mut folders) = (Vec::new(), vec![self.path(folder)]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path.to_string_lossy().ends_with(ending) {
                    found.push(path);
                }
            }
        }
        found.sort();
        found
    }

    /// The bytes of every file below `folder`, by its path within it.
    pub fn contents(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let read = |path: PathBuf| (path.strip_prefix(self.path(folder)).unwrap().into(), fs::read(&path).unwrap());
        self.files(folder, "").into_iter().map(read).collect()
    }

    /// The sorted rows of a warehouse table such as `dbo/orders`.
    pub fn rows(&self, table: &str) -> Vec<Vec<String>> {
        let mut rows: Vec<_> = self
            .files(&format!("warehouse/{table}"), ".parquet")
            .iter()
            .flat_map(|path| rows_of(&read(path)))
            .collect();
        rows.sort();
        rows
    }

    pub fn columns(&self, table: &str) -> Vec<String> {
        let batch = read(&self.files(&format!("warehouse/{table}"), ".parquet")[0]);
        batch.schema().fields().iter().map(|field| field.name().clone()).collect()
    }
}

pub fn read(path: &Path) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
    let schema = reader.schema().clone();
    let batches: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
    datafusion::arrow::compute::concat_batches(&schema, &batches).unwrap()
}

pub fn write(path: &Path, batch: &RecordBatch) {
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

pub fn rows_of(batch: &RecordBatch) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let columns: Vec<_> =
        batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    (0..batch.num_rows()).map(|row| columns.iter().map(|column| column.value(row).to_string()).collect()).collect()
}
