//! redferry moves a SQL Server warehouse into Amazon Redshift through Parquet, and proves that every row arrived.
//!
//! A [`Session`] runs [`Statement`]s under some [`Settings`]; the command line only builds those and prints the
//! [`Outcome`]. `docs/architecture.md` is the tour of what lies below.
//!
//! ```
//! use redferry::{Outcome, Session, Settings, Statement};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let mut settings = Settings::default();
//! settings.state = folder.path().join("state");
//! settings.target = Some(folder.path().join("warehouse").display().to_string());
//! settings.stage = Some(folder.path().join("stage").display().to_string());
//! settings.demo_rows = 1000;
//!
//! let Outcome::Report(report) = Session::new(settings).execute(Statement::Demo).await? else { panic!() };
//! assert!(report.ok);
//! # Ok(()) }
//! ```

mod engine;
mod location;
mod ops;
mod source;
mod stage;
mod state;
mod stored;
mod suggest;
mod target;

/// The version of DataFusion and Arrow that [`Session::register`] and [`Outcome::Rows`] work with.
pub use datafusion;
pub use ops::{
    Applied, Delta, DifferingRow, Event, FoundBy, Legs, Outcome, Progress, Report, Rollback, Session, Settings,
    ShardCounts, Statement, TablePlan, TableReport,
};
pub use redferry_core::{Change, ChangeCount, Compression, Error, ErrorKind, Method, Policy, Result, TableStatus};
