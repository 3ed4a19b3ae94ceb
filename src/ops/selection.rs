//! Which tables a statement is about: `--tables` and `--exclude`.

use std::collections::BTreeSet;
use std::sync::Arc;

use redferry_core::{Error, Result, TableName};
use regex::Regex;

use super::Settings;
use crate::state::{Choice, Patterns};

pub(super) struct Selection {
    included: Vec<Glob>,
    excluded: Vec<Glob>,
    /// Where a plan has chosen, the patterns only say what is wanted of the tables that the source may gain.
    only: Option<Arc<BTreeSet<TableName>>>,
}

struct Glob {
    text: String,
    pattern: Regex,
}

impl Glob {
    /// Only `*` and `?` are special. A name also matches as T-SQL quotes it, `[dbo].[Order Details]`.
    fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        let unquoted = text.replace("]]", "\0").replace(['[', ']', '"'], "").replace('\0', "]");
        let translate = |glob: &str| regex::escape(glob).replace(r"\*", ".*").replace(r"\?", ".");
        let pattern = Regex::new(&format!("(?is)^(?:{}|{})$", translate(text), translate(&unquoted)));
        Ok(Self { text: text.into(), pattern: pattern.map_err(|_| Error::usage("a table pattern is too long"))? })
    }

    /// A pattern without a schema matches in every schema.
    fn matches(&self, table: &TableName) -> bool {
        self.pattern.is_match(&table.to_string()) || self.pattern.is_match(&table.name)
    }
}

impl Selection {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { only: settings.only.clone(), ..Self::of(&settings.tables, &settings.exclude)? })
    }

    pub(super) fn of(tables: &[String], exclude: &[String]) -> Result<Self> {
        let globs = |texts: &[String]| texts.iter().map(|text| Glob::new(text)).collect::<Result<_>>();
        Ok(Self { included: globs(tables)?, excluded: globs(exclude)?, only: None })
    }

    /// What the state remembers of this selection, by which `sync` judges the tables that the source gains.
    pub(super) fn patterns(&self) -> Patterns {
        let texts = |globs: &[Glob]| globs.iter().map(|glob| glob.text.clone()).collect();
        Patterns { tables: texts(&self.included), exclude: texts(&self.excluded) }
    }

    /// Whether it asks for certain tables, and not for all.
    pub(super) fn is_narrowed(&self) -> bool {
        !self.included.is_empty()
    }

    /// Without regard to `--exclude`.
    pub(super) fn includes(&self, table: &TableName) -> bool {
        self.included.is_empty() || self.included.iter().any(|glob| glob.matches(table))
    }

    /// Whether it asks for the table by its name, and not by a wildcard.
    pub(super) fn names(&self, table: &TableName) -> bool {
        self.included.iter().any(|glob| !glob.text.contains(['*', '?']) && glob.matches(table))
    }

    /// One of `these` that a pattern matches, if the pattern matches none of `others`.
    pub(super) fn only_matches<'a>(
        &self,
        these: &'a BTreeSet<TableName>,
        others: impl Iterator<Item = &'a TableName> + Clone,
    ) -> Option<&'a TableName> {
        let mut unmatched = self.included.iter().filter(|glob| !others.clone().any(|table| glob.matches(table)));
        unmatched.find_map(|glob| these.iter().find(|table| glob.matches(table)))
    }

    pub(super) fn excludes(&self, table: &TableName) -> bool {
        self.excluded.iter().any(|glob| glob.matches(table))
    }

    /// The chosen ones. A pattern of `--tables` that matches nothing is an error, because it is most likely a typo.
    pub(super) fn choose<T>(&self, mut tables: Vec<T>, name: impl Fn(&T) -> &TableName) -> Result<Vec<T>> {
        if let Some(only) = &self.only {
            tables.retain(|table| only.contains(name(table)));
            let none = || Error::usage("none of the chosen tables has been migrated").with_hint("MIGRATE them first");
            return if tables.is_empty() { Err(none()) } else { Ok(tables) };
        }
        if let Some(unmatched) = self.included.iter().find(|glob| !tables.iter().any(|table| glob.matches(name(table))))
        {
            let example = tables.first().map(|table| format!(", such as {}", name(table))).unwrap_or_default();
            return Err(Error::usage(format!("no table matches {}", unmatched.text))
                .with_hint(format!("Patterns match source names{example}, with * and ?")));
        }
        let had_tables = !tables.is_empty();
        tables.retain(|table| self.includes(name(table)) && !self.excludes(name(table)));
        if had_tables && tables.is_empty() {
            return Err(Error::usage("--exclude leaves no table"));
        }
        Ok(tables)
    }
}

/// The selections of earlier runs, oldest first.
pub(super) struct Wishes<'a>(Vec<(&'a Choice, Selection)>);

impl<'a> Wishes<'a> {
    pub(super) fn new(runs: &'a [Choice]) -> Result<Self> {
        let recall = |run: &'a Choice| Ok((run, Selection::of(&run.patterns.tables, &run.patterns.exclude)?));
        runs.iter().map(recall).collect::<Result<_>>().map(Self)
    }

    /// The newest run that would have chosen the table, unless a later one would have left it out. Excluding the very
    /// pattern that an earlier run chose by only divides the tables into waves.
    pub(super) fn choice_of(&self, table: &TableName) -> Option<&'a Choice> {
        let at = self.0.iter().rposition(|(_, selection)| selection.includes(table) && !selection.excludes(table))?;
        let (choice, selection) = &self.0[at];
        let chose_by = |text: &str| selection.included.iter().any(|glob| glob.text.eq_ignore_ascii_case(text));
        let mut later = self.0[at + 1..].iter().flat_map(|(_, selection)| &selection.excluded);
        (!later.any(|glob| glob.matches(table) && !chose_by(&glob.text))).then_some(choice)
    }

    pub(super) fn excludes(&self, table: &TableName) -> bool {
        self.0.iter().any(|(_, selection)| selection.excludes(table))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_names_as_people_type_them() {
        let table = TableName::new("Sales", "Order [Détails]");
        for glob in ["sales.*", "SALES.order [DÉTAILS]", "order*", " *.Order ?D?tails? ", "[Sales].[Order*]"] {
            assert!(Glob::new(glob).unwrap().matches(&table), "{glob}");
        }
        for glob in ["sales", "order", "dbo.*", "Sales_Order*"] {
            assert!(!Glob::new(glob).unwrap().matches(&table), "{glob}");
        }
    }
}
