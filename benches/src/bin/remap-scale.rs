//! Times a `REMAP` of 100 million rows against a mapping of 10 million within 4 GiB, and one of a tenth of both.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use redferry_benches::{Cost, Result, exit_code};

const USAGE: &str = "usage: remap-scale PATH_OF_REDFERRY [ROWS]";
const ROWS: u64 = 100_000_000;
const FILES: u64 = 10;
const MOST_RATIO: f64 = 12.0;
const MOST_MIB: f64 = 4096.0;
/// A prime, which scatters the ids over the rows.
const STRIDE: u64 = 7919;
const REMAP: &str = "REMAP target.dw.contract SET new_id FROM old_id
    WHEN product_id LIKE 'CTP%' THEN LOOKUP target.dw.id_mapping (member_id => ali_id) ELSE COPY KEY (id)";

struct Warehouse {
    binary: PathBuf,
    folder: PathBuf,
    rows: u64,
}

fn main() -> ExitCode {
    exit_code(run())
}

/// The small size runs before and after the large one, so that a machine whose speed drifts favours neither.
fn run() -> Result<bool> {
    let (binary, folder) = (std::path::absolute(std::env::args().nth(1).ok_or(USAGE)?)?, tempfile::tempdir()?);
    let rows = std::env::args().nth(2).map_or(Ok(ROWS), |rows| rows.parse()).map_err(|_| USAGE)?;
    let (small, large) =
        (Warehouse::new(&binary, folder.path(), rows / 10)?, Warehouse::new(&binary, folder.path(), rows)?);
    let [first, whole, last] = [small.remap()?, large.remap()?, small.remap()?];
    println!("| rows | mappings | seconds | CPU seconds | peak MiB |\n|--:|--:|--:|--:|--:|");
    for (rows, Cost { seconds, cpu_seconds, peak_mib }) in [(small.rows, first), (rows, whole), (small.rows, last)] {
        println!("| {rows} | {} | {seconds:.1} | {cpu_seconds:.1} | {peak_mib:.0} |", rows / 10);
    }
    let ratio = |figure: fn(Cost) -> f64| 2.0 * figure(whole) / (figure(first) + figure(last));
    let (elapsed, cpu) = (ratio(|cost| cost.seconds), ratio(|cost| cost.cpu_seconds));
    println!(
        "\nTen times both takes {elapsed:.1} times as long, and {cpu:.1} times the CPU time; the bound is {MOST_RATIO}."
    );
    Ok(elapsed.max(cpu) <= MOST_RATIO && whole.peak_mib <= MOST_MIB)
}

impl Warehouse {
    /// Four of five contracts look their id up, and one id in a hundred has no mapping.
    fn new(binary: &Path, parent: &Path, rows: u64) -> Result<Self> {
        let this = Self { binary: binary.into(), folder: parent.join(rows.to_string()), rows };
        let contract = format!(
            "value AS id, CASE WHEN value % 5 = 0 THEN 'ORD' ELSE 'CTP' END || (value % 1000) AS product_id, \
             'member' || (value * {STRIDE} % {}) AS old_id, value % 977 AS amount",
            this.ids()
        );
        let mapping = "'member' || value AS member_id, 'ali' || (value * 3) AS ali_id";
        for (table, columns, rows) in [("contract", contract.as_str(), rows), ("id_mapping", mapping, rows / 10)] {
            std::fs::create_dir_all(this.folder.join("warehouse/dw").join(table))?;
            for file in 0..FILES {
                let range = format!("range({}, {})", rows * file / FILES, rows * (file + 1) / FILES);
                this.sql(&format!("COPY (SELECT {columns} FROM {range}) TO 'warehouse/dw/{table}/{file}.parquet'"))?;
            }
        }
        Ok(this)
    }

    fn ids(&self) -> u64 {
        self.rows / 10 + self.rows / 1000 + 1
    }

    fn command(&self, sql: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(["sql", sql, "--format", "csv", "--max-memory", "4096"]).current_dir(&self.folder);
        command
    }

    /// The last line that it prints.
    fn sql(&self, sql: &str) -> Result<String> {
        let output = self.command(sql).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default().into())
    }

    /// Remaps the table, holds the result against arithmetic, and undoes it.
    fn remap(&self) -> Result<Cost> {
        let cost = Cost::of(self.command(REMAP).stdout(Stdio::null()))?;
        let ids = (0..self.rows).filter(|row| row % 5 != 0).map(|row| row * STRIDE % self.ids());
        let (count, sum) =
            ids.filter(|&id| id < self.rows / 10).fold((0_u64, 0), |(count, sum), id| (count + 1, sum + id * 3));
        let found = self.sql(
            "SELECT count(*), sum(CAST(substr(new_id, 4) AS BIGINT)) FROM target.dw.contract WHERE new_id LIKE 'ali%'",
        )?;
        if found != format!("{count},{sum}") {
            return Err(format!("the count and the sum of the new ids are {found}, and not {count},{sum}").into());
        }
        self.sql("REMAP target.dw.contract UNDO").map(|_| cost)
    }
}
