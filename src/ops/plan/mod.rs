//! Plans: SQL files that are parsed, checked whole, and then run a statement at a time.

mod check;
mod declared;
mod explain;
mod intake;
mod journal;
mod perform;
mod remap;
mod setting;
mod steps;
mod syntax;
mod tables;

use std::collections::BTreeMap;
use std::path::Path;

pub(super) use declared::Declared;
use redferry_core::{Error, Result};
pub use setting::Setting;
pub use steps::{Step, Steps};
use syntax::Parsed;
pub use syntax::{Archival, Clauses};
pub(super) use syntax::{Filling, Pattern, Side, Sql, Taken};

use super::Statement;

/// A plan for 4,000 tables, each with its own query, is a tenth of this.
const MAX_BYTES: u64 = 32 << 20;

/// The statements of a plan, with its parameters filled in. [`Session::run`](super::Session::run) runs it.
#[derive(Debug, Clone)]
pub struct Plan {
    statements: Vec<Parsed>,
    /// What errors call it.
    name: Option<String>,
    transcript: String,
}

impl Plan {
    /// Each `${name}` takes its value from `parameters`. An error names its line and column.
    pub fn parse(text: &str, parameters: &BTreeMap<String, String>) -> Result<Self> {
        let statements = syntax::parse(text, Some(parameters))?;
        if statements.is_empty() {
            return Err(Error::usage("the plan has no statement").with_hint("`redferry init` writes a first plan"));
        }
        Ok(Self { transcript: syntax::transcript(text, &statements)?, statements, name: None })
    }

    /// The file is in UTF-8, or in UTF-16 with a byte order mark.
    pub fn read(path: &Path, parameters: &BTreeMap<String, String>) -> Result<Self> {
        let name = path.display().to_string();
        let unreadable = |cause| {
            Error::usage(format!("cannot read {name}: {cause}")).with_hint("`redferry init` writes a first plan")
        };
        if std::fs::metadata(path).map_err(unreadable)?.len() > MAX_BYTES {
            return Err(
                Error::usage(format!("{name} has more than {} MB", MAX_BYTES >> 20)).with_hint("Split the plan")
            );
        }
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed || text.contains('\0') {
            return Err(Error::usage(format!("{name} is not UTF-8")).with_hint("Save it as UTF-8"));
        }
        let plan = Self::parse(&text, parameters).map_err(|error| error.within(&name))?;
        Ok(Self { name: Some(name), ..plan })
    }

    /// One round of the dual run, with this plan's settings, tables and comparisons, and nothing else of it.
    #[must_use]
    pub fn into_cutover(mut self) -> Self {
        let last = self.statements.last().map(|last| last.place);
        self.statements.retain(|each| {
            use Statement::{Attach, Compare, Cutover, Migrate, Set};
            matches!(each.statement.verb(), Set(_) | Attach { .. } | Migrate | Compare { .. } | Cutover)
                || each.declares()
        });
        if let Some(place) = last.filter(|_| !self.has_cutover()) {
            self.statements.push(Parsed { statement: Statement::Cutover, place, queries: Vec::new() });
        }
        self
    }

    fn has_cutover(&self) -> bool {
        self.statements.iter().any(|each| *each.statement.verb() == Statement::Cutover)
    }
}

impl Statement {
    /// The statements of a text, which semicolons separate.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        Ok(syntax::parse(text, None)?.into_iter().map(|each| each.statement).collect())
    }

    /// The statement without the clauses that a plan gave it.
    pub fn verb(&self) -> &Self {
        match self {
            Self::With(verb, _) => verb,
            other => other,
        }
    }

    fn clauses(&self) -> Option<&Clauses> {
        match self {
            Self::With(_, clauses) => Some(clauses),
            _ => None,
        }
    }

    /// Whether it reads the source alone, and needs neither stage nor target.
    fn is_survey(&self) -> bool {
        matches!(self.verb(), Self::Convert(_) | Self::Assess)
    }

    /// What really runs, where `EXPLAIN` stands before it.
    fn performed(&self) -> Option<&Self> {
        match self {
            Self::Explain { analyze, statement } => analyze.then_some(statement),
            other => Some(other),
        }
    }
}

impl Parsed {
    fn first_word(&self) -> Option<&str> {
        self.queries.first().filter(|_| matches!(self.statement, Statement::Sql(_)))?.words().next()
    }

    /// Whether it is SQL that later statements of the session may build on.
    fn declares(&self) -> bool {
        matches!(self.first_word(), Some("create" | "drop" | "insert" | "set" | "reset" | "prepare" | "deallocate"))
    }

    fn changes_target(&self) -> bool {
        use Statement::{Archive, Cutover, Migrate, Remap, Rollback, Sync};
        matches!(
            self.statement.performed().map(Statement::verb),
            Some(Migrate | Sync | Rollback(_) | Cutover | Archive(_) | Remap(_))
        )
    }
}
