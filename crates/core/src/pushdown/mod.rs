//! What a query may ask of a server, in terms of migrated values. Each server's crate turns it into its own SQL, or
//! declines. Columns go by their positions.

mod spans;

use std::ops::Range;

use serde::{Deserialize, Serialize};
pub use spans::{Ruler, spans_sql, unit_text, units};

use crate::TargetType;

/// The rows for which a filter is true. It has no NOT above a test, so NULL and false need not be told apart, and a
/// part that a server cannot test only widens it.
#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    Column(usize, Test),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Unknown,
}

/// Only `Null` holds for NULL.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    Null,
    NotNull,
    /// The value, counted in the [`units`] of its type, is in one of the spans, or with `negated` in none.
    Spans {
        spans: Vec<Range<i128>>,
        negated: bool,
    },
    /// Holds for at least the wanted floats. The bounds have a margin, for a server that rounds them otherwise.
    Floats {
        from: Option<f64>,
        to: Option<f64>,
    },
    /// The text has exactly the bytes of one of these, or with `negated` of none.
    Texts {
        texts: Vec<String>,
        negated: bool,
    },
}

/// A condition in one server's SQL, which can stand beside AND and OR.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clause {
    pub sql: String,
    /// If not, it lets more rows pass than the condition does.
    pub is_exact: bool,
}

impl Clause {
    pub fn exact(sql: String) -> Self {
        Self { sql, is_exact: true }
    }

    pub fn wider(sql: String) -> Self {
        Self { sql, is_exact: false }
    }
}

impl Condition {
    /// `None` if the server could rule no row out.
    pub fn clause(&self, test: &dyn Fn(usize, &Test) -> Option<Clause>) -> Option<Clause> {
        let (conditions, word, of_none) = match self {
            Self::Column(column, each) => return test(*column, each),
            Self::Unknown => return None,
            Self::All(conditions) => (conditions, "AND", "1 = 1"),
            Self::Any(conditions) => (conditions, "OR", NEVER),
        };
        let clauses: Vec<_> = conditions.iter().filter_map(|condition| condition.clause(test)).collect();
        let is_whole = clauses.len() == conditions.len();
        if !is_whole && (clauses.is_empty() || matches!(self, Self::Any(_))) {
            return None;
        }
        let is_exact = is_whole && clauses.iter().all(|clause| clause.is_exact);
        let sql = joined(clauses.into_iter().map(|clause| clause.sql).collect(), word);
        Some(Clause { sql: sql.unwrap_or_else(|| of_none.into()), is_exact })
    }
}

const NEVER: &str = "1 = 0";

fn joined(mut terms: Vec<String>, word: &str) -> Option<String> {
    if terms.len() > 1 { Some(format!("({})", terms.join(&format!(" {word} ")))) } else { terms.pop() }
}

/// `name = value`, or `name IN (values)`.
pub fn among(name: &str, values: &[String]) -> String {
    match values {
        [] => NEVER.into(),
        [only] => format!("{name} = {only}"),
        _ => format!("{name} IN ({})", values.join(", ")),
    }
}

/// A column of a server's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Item {
    Column(usize),
    Rows,
    Count(usize),
    Sum(usize),
    Min(usize),
    Max(usize),
}

impl Item {
    /// A server's sums have 38 digits and fail past them. This leaves room for ten billion of the largest values.
    const MOST_SUMMED_DIGITS: u8 = 28;

    /// The type in which it arrives, or `None` if no server is sure to compute it as DataFusion does. A sum of floats
    /// depends on their order, servers take -0 for 0, and they order text in their own ways.
    pub fn target_type(self, type_of: impl Fn(usize) -> TargetType) -> Option<TargetType> {
        use TargetType::{BigInt, Boolean, Decimal, Integer, SmallInt};
        match self {
            Self::Column(column) => Some(type_of(column)),
            Self::Rows | Self::Count(_) => Some(BigInt),
            Self::Sum(column) => match type_of(column) {
                SmallInt | Integer | BigInt => Some(Decimal { precision: 38, scale: 0 }),
                Decimal { precision: ..=Self::MOST_SUMMED_DIGITS, scale } => Some(Decimal { precision: 38, scale }),
                _ => None,
            },
            Self::Min(column) | Self::Max(column) => {
                Some(type_of(column)).filter(|&each| each != Boolean && units(each).is_some())
            }
        }
    }
}

/// One read of one table.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub items: Vec<Item>,
    /// Whether rows are grouped by the items that are columns. Values that differ once migrated are never in one
    /// group, but equal ones may be in several.
    pub is_summary: bool,
    /// All of them must hold.
    pub clauses: Vec<Clause>,
    pub limit: Option<usize>,
}

impl Request {
    /// The clauses as one condition.
    pub fn filter(&self) -> Option<String> {
        self.clauses.iter().map(|clause| clause.sql.clone()).reduce(|all, next| format!("{all} AND {next}"))
    }

    /// The items that are plain columns.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.items.iter().filter_map(|item| if let Item::Column(column) = item { Some(*column) } else { None })
    }

    /// The columns by which it groups.
    pub fn keys(&self) -> impl Iterator<Item = usize> {
        self.columns().filter(|_| self.is_summary)
    }
}
