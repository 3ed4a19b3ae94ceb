//! What a session can be asked to do.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use super::{Archival, Clauses, Remap, Restore, Rollback, Setting};
use crate::engine::{Query, shown_location};

#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Statement {
    /// Generates a warehouse as a file, and migrates it.
    Demo,
    /// Exports, loads, verifies and publishes the chosen tables. Running it again resumes.
    Migrate,
    /// Brings the migrated tables to the source's present state, and exports only the shards that have changed.
    Sync,
    /// Reads source, stage and target again, and compares them.
    Verify,
    /// Runs views on the live source and in the target, and compares their results. The globs choose among all.
    VerifyViews {
        patterns: Vec<String>,
        except: Vec<String>,
    },
    /// Reports what the state holds, without reading any data. It works beside a live run.
    Status,
    /// Puts earlier generations back, and verifies them against their own receipts.
    Rollback(Rollback),
    /// Removes old generations and abandoned uploads.
    Clean,
    /// Lets the running reads of a live run end, and starts no more until [`Self::Resume`].
    Pause,
    Resume,
    /// Changes these [`Settings`](super::Settings) on a live run. A rate of 0 lifts the cap.
    Limit {
        connections: Option<usize>,
        max_source_load: Option<u8>,
        max_rate: Option<f64>,
    },
    /// One statement of DataFusion's SQL over the catalogs `source`, `stage` and `target`.
    Sql(String),
    /// Gives later queries another source, some CSV or Parquet files, or a PostgreSQL or MySQL database as `name`.
    Attach {
        location: String,
        name: String,
    },
    /// Writes a first plan for the source into a new file.
    Init(PathBuf),
    /// Writes Redshift's SQL for every object of the source into this folder, with `report.json`.
    Convert(PathBuf),
    /// Reports the source's size, what of it converts and what will fail, and how long a round will take.
    Assess,
    /// Restores backups to a temporary instance of Amazon RDS, which becomes the source. Its master password is
    /// `REDFERRY_SOURCE_PASSWORD`. Running it again resumes.
    Restore(Box<Restore>),
    /// Deletes that instance, and all else that [`Self::Restore`] made.
    DeleteRestored,
    /// Runs a query on each system, and reports whether both give the same rows.
    Compare {
        name: String,
        source: String,
        target: String,
    },
    /// Moves cold rows to partitioned Parquet behind an external table, or back. It comes from [`Self::parse`].
    Archive(Box<Archival>),
    /// One round of the dual run or, with `final_round`, the last.
    Cutover,
    /// Changes one of the session's [`Settings`](super::Settings). Like the two below, it comes from [`Self::parse`].
    Set(Setting),
    /// Fills new columns from an old id, swaps the two, or undoes that. It is the verb of a [`Self::With`].
    Remap(Remap),
    /// A verb with what a plan says of its tables and settings.
    With(Box<Statement>, Box<Clauses>),
    Explain {
        analyze: bool,
        statement: Box<Statement>,
    },
    /// Writes the sign-off report, in the format that the file's name tells. With `list_rows` it may hold rows' values.
    Report(PathBuf),
    /// Hands out the work of a cluster at this address, until the session is stopped.
    Scheduler(SocketAddr),
    /// Does the work that the scheduler at `HOST:PORT` hands out, up to `slots` pieces at once.
    Executor {
        scheduler: String,
        address: SocketAddr,
        slots: Option<usize>,
    },
}

/// Written out, because a location may hold a password.
impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Demo => f.write_str("Demo"),
            Self::Migrate => f.write_str("Migrate"),
            Self::Sync => f.write_str("Sync"),
            Self::Verify => f.write_str("Verify"),
            Self::VerifyViews { patterns, except } => {
                f.debug_struct("VerifyViews").field("patterns", patterns).field("except", except).finish()
            }
            Self::Status => f.write_str("Status"),
            Self::Rollback(depth) => f.debug_tuple("Rollback").field(depth).finish(),
            Self::Clean => f.write_str("Clean"),
            Self::Pause => f.write_str("Pause"),
            Self::Resume => f.write_str("Resume"),
            Self::Limit { connections, max_source_load, max_rate } => f
                .debug_struct("Limit")
                .field("connections", connections)
                .field("max_source_load", max_source_load)
                .field("max_rate", max_rate)
                .finish(),
            Self::Convert(out) => f.debug_tuple("Convert").field(out).finish(),
            Self::Archive(archival) => archival.fmt(f),
            Self::Assess => f.write_str("Assess"),
            Self::Restore(request) => fmt::Debug::fmt(request, f),
            Self::DeleteRestored => f.write_str("DeleteRestored"),
            Self::Init(out) => f.debug_tuple("Init").field(out).finish(),
            Self::Compare { name, source, target } => {
                f.debug_struct("Compare").field("name", name).field("source", source).field("target", target).finish()
            }
            Self::Report(out) => f.debug_tuple("Report").field(out).finish(),
            Self::Scheduler(address) => f.debug_tuple("Scheduler").field(address).finish(),
            Self::Executor { address, .. } => {
                f.debug_struct("Executor").field("address", address).finish_non_exhaustive()
            }
            Self::Cutover => f.write_str("Cutover"),
            Self::Remap(remap) => remap.fmt(f),
            Self::Set(setting) => f.debug_tuple("Set").field(setting).finish(),
            Self::With(verb, clauses) => f.debug_tuple("With").field(verb).field(clauses).finish(),
            Self::Explain { analyze, statement } => {
                f.debug_struct("Explain").field("analyze", analyze).field("statement", statement).finish()
            }
            Self::Sql(text) => f.debug_tuple("Sql").field(text).finish(),
            Self::Attach { location, name } => {
                f.debug_struct("Attach").field("location", &shown_location(location)).field("name", name).finish()
            }
        }
    }
}

impl Statement {
    /// Whether the text ends with the semicolon of a statement. A shell reads lines until it does.
    pub fn is_complete(text: &str) -> bool {
        Query::is_complete(text)
    }

    /// What the history calls it, if it belongs there.
    pub(super) fn recorded_name(&self) -> Option<&'static str> {
        Some(match self {
            Self::Demo => "demo",
            Self::Migrate => "migrate",
            Self::Sync => "sync",
            Self::Verify => "verify",
            Self::VerifyViews { .. } => "verify --views",
            Self::Rollback(Rollback::Everything) => "rollback --everything",
            Self::Rollback(_) => "rollback",
            Self::Archive(archival) if archival.filling.is_some() => "archive",
            Self::Archive(_) => "unarchive",
            Self::Convert(_) => "convert",
            Self::Clean => "clean",
            _ => return None,
        })
    }
}
