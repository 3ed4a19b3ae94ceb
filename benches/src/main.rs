//! Times each step of an export in CPU time. `docs/performance.md` has the method and the figures.

mod server;
mod steps;

use std::process::ExitCode;
use std::time::Duration;

use redferry_benches::{Result, TABLES, cpu_time, database, exit_code};

use crate::server::Server;
use crate::steps::{Step, Workload};

const USAGE: &str = "usage: redferry-benches [ROWS [ROUNDS]]";
const DEFAULT_ROWS: usize = 200_000;
const DEFAULT_ROUNDS: usize = 5;

fn main() -> ExitCode {
    exit_code(run().map(|()| true))
}

fn run() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let count = |text: &str| text.parse().ok().filter(|&count: &usize| count > 0).ok_or(USAGE);
    let (rows, rounds) = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [server::FLAG, rows] => return server::serve(&database(count(rows)?)),
        [server::SCRIPT_FLAG, path] => {
            let database = redferry_testkit::Database::new("bench");
            database.query(&std::fs::read_to_string(path)?)?;
            return server::serve(&database);
        }
        [] => (DEFAULT_ROWS, DEFAULT_ROUNDS),
        [rows] => (count(rows)?, DEFAULT_ROUNDS),
        [rows, rounds] => (count(rows)?, count(rounds)?),
        _ => return Err(USAGE.into()),
    };
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so its figures mean nothing. Add --release.");
    }
    let server = Server::start(rows)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for table in TABLES {
        let measured =
            runtime.block_on(async { measure(&Workload::read(server.url(), table, rows).await?, rounds).await })?;
        println!("\n{table}: {rows} rows, median of {rounds} rounds\n");
        print_table(&measured, rows);
    }
    Ok(())
}

struct Measured {
    step: Step,
    /// In ascending order.
    times: Vec<Duration>,
    output_bytes: Option<usize>,
}

impl Measured {
    fn median(&self) -> Duration {
        self.times[self.times.len() / 2]
    }
}

/// Each round runs every step, so that a machine whose speed drifts favours none of them. The first only warms up.
async fn measure(workload: &Workload, rounds: usize) -> Result<Vec<Measured>> {
    let mut all = Vec::from(Step::ALL.map(|step| Measured { step, times: Vec::new(), output_bytes: None }));
    for round in 0..=rounds {
        for measured in &mut all {
            let started = cpu_time();
            measured.output_bytes = workload.run(measured.step).await?;
            if round > 0 {
                measured.times.push(cpu_time() - started);
            }
        }
    }
    all.iter_mut().for_each(|measured| measured.times.sort());
    Ok(all)
}

fn print_table(all: &[Measured], rows: usize) {
    let rate = |time: Duration| format!("{:.0}", rows as f64 / time.as_secs_f64());
    println!("| step | rows per CPU-second | slowest to fastest round | CPU time, {} = 1 | bytes a row |", all[0].step);
    println!("|---|--:|--:|--:|--:|");
    for measured in all {
        let [slowest, fastest] = [measured.times.len() - 1, 0].map(|place| rate(measured.times[place]));
        let ratio = measured.median().div_duration_f64(all[0].median());
        let size = measured.output_bytes.map(|bytes| format!("{:.1}", bytes as f64 / rows as f64)).unwrap_or_default();
        println!("| {} | {} | {slowest} to {fastest} | {ratio:.3} | {size} |", measured.step, rate(measured.median()));
    }
}
