//! What the benchmarks share. `docs/performance.md` has their methods and figures.

mod cost;
mod tables;

use std::process::ExitCode;

pub use cost::{Cost, cpu_time};
pub use tables::{TABLES, database};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// 0 if the figures are within their bounds, 1 if not, and 2 after an error.
pub fn exit_code(is_within_bounds: Result<bool>) -> ExitCode {
    is_within_bounds.inspect_err(|error| eprintln!("{error}")).map_or(2, |is_within| u8::from(!is_within)).into()
}
