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
//!
//! A [`Plan`] is checked whole and then run a step at a time, and [`Session::register`] gives a DataFusion context of
//! your own the catalogs and functions:
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use redferry::{Plan, Session, Settings, Statement};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let mut settings = Settings::default();
//! # settings.state = folder.path().join("state");
//! # settings.target = Some(folder.path().join("warehouse").display().to_string());
//! # settings.stage = Some(folder.path().join("stage").display().to_string());
//! # settings.demo_rows = 1000;
//! let mut session = Session::new(settings);
//! session.execute(Statement::Demo).await?;
//!
//! let text = "MIGRATE INTO target.dw.sample AS SELECT * FROM source.dbo.dim_product LIMIT ${ROWS}; VERIFY dw.*";
//! let plan = Plan::parse(text, &[("ROWS".into(), "5".into())].into())?;
//! let mut steps = session.run(&plan).await?;
//! while let Some(step) = steps.next().await? {
//!     println!("line {} is done", step.line);
//! }
//!
//! let context = SessionContext::new();
//! session.register(&context).await?;
//! assert_eq!(context.sql("SELECT * FROM target.dw.sample").await?.count().await?, 5);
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
    Applied, Archival, AssessedTable, Assessment, Clauses, Comparison, Dashboard, Delta, DifferingRow, Event, FoundBy,
    Gate, Legs, Outcome, Plan, Progress, Remap, RemapReport, Report, Restore, Rollback, Round, Session, Setting,
    Settings, ShardCounts, Statement, Step, Steps, TablePlan, TableReport, ViewReport, ViewStatus, WaveResult,
};
pub use redferry_archive::{ArchiveReport, CheckedRows};
pub use redferry_columns::UnfitValues;
pub use redferry_core::remap::Tally as RemapTally;
pub use redferry_core::{
    Change, ChangeCount, Collation, Compression, Error, ErrorKind, Method, Policy, Result, RoundTime, TableStatus,
    Widths,
};
pub use redferry_tsql::Status as ObjectStatus;
pub use redferry_tsql::output::{Conversion, ObjectReport, Tally, UnmaskedColumn};
