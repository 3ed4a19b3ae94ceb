//! Simulates a round of 10 TB on a virtual clock, and holds it against what each stage alone would need.

use std::process::ExitCode;

use redferry_benches::{Result, exit_code};
use redferry_throttle::simulation::ten_terabytes;

const MOST_RATIO: f64 = 1.1;

fn main() -> ExitCode {
    exit_code(run())
}

fn run() -> Result<bool> {
    let (scenario, hours) = (ten_terabytes(), |seconds: f64| seconds / 3600.0);
    let (stages, outcome) = (scenario.stages_alone(), scenario.simulate()?);
    println!("| Stage | Hours that it alone needs |\n|---|--:|");
    stages.iter().for_each(|&(stage, seconds)| println!("| {stage} | {:.2} |", hours(seconds)));
    let slowest = stages.iter().map(|&(_, seconds)| seconds).fold(0.0, f64::max);
    println!("\n| Simulated round, with {} kills | Hours | Times the slowest stage |\n|---|--:|--:|", outcome.kills);
    let restored = outcome.published - outcome.restored;
    for (name, seconds) in [("from the end of the restore", restored), ("with the restore", outcome.published)] {
        println!("| {name} | {:.2} | {:.2} |", hours(seconds), seconds / slowest);
    }
    Ok(restored <= MOST_RATIO * slowest)
}
