//! Times `redferry convert` on a script of 4,000 tables and 2,000 procedures, and on a tenth of that.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use redferry_benches::{Cost, Result, exit_code};

const USAGE: &str = "usage: convert-scale PATH_OF_REDFERRY";
const TABLES: [usize; 2] = [400, 4000];
const ROUNDS: usize = 3;
const MOST_RATIO: f64 = 12.0;

fn main() -> ExitCode {
    exit_code(run().map(|ratio| ratio <= MOST_RATIO))
}

/// The ratio of the medians of CPU time. The sizes take turns, so that a machine whose speed drifts favours neither.
fn run() -> Result<f64> {
    let (binary, folder) = (std::path::absolute(std::env::args().nth(1).ok_or(USAGE)?)?, tempfile::tempdir()?);
    let mut times = [const { Vec::new() }; 2];
    for round in 0..ROUNDS {
        for (tables, times) in TABLES.into_iter().zip(&mut times) {
            let folder = folder.path().join(format!("{tables}-{round}"));
            std::fs::create_dir(&folder)?;
            std::fs::write(folder.join("schema.sql"), script(tables)?)?;
            times.push(convert(&binary, &folder, tables / 2)?);
        }
    }
    println!("| tables | procedures | CPU seconds | elapsed seconds |\n|--:|--:|--:|--:|");
    let mut medians = Vec::new();
    for (tables, mut times) in TABLES.into_iter().zip(times) {
        times.sort_by(|left, right| left.cpu_seconds.total_cmp(&right.cpu_seconds));
        let Cost { cpu_seconds, seconds, .. } = times[ROUNDS / 2];
        println!("| {tables} | {} | {cpu_seconds:.2} | {seconds:.2} |", tables / 2);
        medians.push(cpu_seconds);
    }
    let ratio = medians[1] / medians[0];
    println!("\nTen times the script takes {ratio:.1} times the CPU time; the bound is {MOST_RATIO}.");
    Ok(ratio)
}

/// A procedure that is manual would have cost too little, and so is an error.
fn convert(binary: &Path, folder: &Path, procedures: usize) -> Result<Cost> {
    let arguments = ["convert", "schema.sql", "--out", "out"];
    let cost = Cost::of(Command::new(binary).args(arguments).current_dir(folder).stdout(Stdio::null()))?;
    let deployed = std::fs::read_to_string(folder.join("out/deploy.sql"))?.matches("\n-- procedure ").count();
    if deployed != procedures {
        return Err(format!("only {deployed} of {procedures} procedures deploy").into());
    }
    Ok(cost)
}

/// Each table has a foreign key to another, and each procedure joins two tables and calls another procedure.
fn script(tables: usize) -> Result<String> {
    let mut script = String::new();
    for table in 0..tables {
        let parent = table / 2;
        writeln!(
            script,
            "CREATE TABLE dbo.t{table} (id int IDENTITY PRIMARY KEY, parent_id int, code varchar(20) NOT NULL,
    name nvarchar(100), qty int DEFAULT 0, amount decimal(18,2), created_at datetime DEFAULT GETDATE())
GO
ALTER TABLE dbo.t{table} ADD CONSTRAINT fk{table} FOREIGN KEY (parent_id) REFERENCES dbo.t{parent} (id)
GO"
        )?;
    }
    for procedure in 0..tables / 2 {
        let (own, other) = (2 * procedure, 2 * procedure + 1);
        let call = if procedure == 0 { String::new() } else { format!("EXEC dbo.p{} @since", procedure / 2) };
        writeln!(
            script,
            "CREATE PROCEDURE dbo.p{procedure} @since date AS
BEGIN
    -- Adds up what is new.
    DECLARE @rows int
    SELECT @rows = COUNT(*) FROM dbo.t{other} WHERE created_at >= @since
    IF @rows > 0
        INSERT dbo.t{own} (code, name, qty, amount)
        SELECT a.code, MAX(a.name + N' ' + b.code), SUM(ISNULL(b.qty, 0)), SUM(b.amount)
        FROM dbo.t{own} AS a JOIN dbo.t{other} AS b ON b.parent_id = a.id
        WHERE b.created_at < DATEADD(month, 1, @since) GROUP BY a.code
    ELSE
        UPDATE dbo.t{other} SET qty = qty + 1 WHERE code LIKE 'A%'
    {call}
END
GO"
        )?;
    }
    Ok(script)
}
