//! Which tables a statement's patterns choose.

use std::collections::BTreeSet;

use redferry_core::{Error, Result, TableName};

use super::syntax::{Clauses, Pattern, Side};
use crate::state::{Matcher, NamePattern};
use crate::suggest::nearest;

/// A table by its name in the source, and by its name in the target.
pub(super) type Names = (TableName, TableName);

impl Pattern {
    pub(super) fn stored(&self) -> NamePattern {
        NamePattern { parts: self.parts.clone(), is_glob: self.is_glob }
    }

    /// `usual` is the side of a pattern that names no catalog. Without one, either side may match.
    fn among<'a>(&self, tables: &'a [Names], usual: Option<Side>) -> Result<Vec<&'a TableName>> {
        let (matcher, side) = (Matcher::new([&self.stored()])?, self.side.or(usual));
        let matches = |(source, target): &&Names| {
            (side != Some(Side::Target) && matcher.matches(source))
                || (side != Some(Side::Source) && matcher.matches(target))
        };
        let mut found: Vec<_> = tables.iter().filter(matches).map(|(source, _)| source).collect();
        // Where names differ only in letter case, the spelling decides.
        if !self.is_glob && found.iter().any(|name| name.to_string() == self.text()) {
            found.retain(|name| name.to_string() == self.text());
        }
        Ok(found)
    }

    fn unmatched(&self, tables: &[Names], usual: Option<Side>, what: &str) -> Error {
        let side = self.side.or(usual);
        let names = tables.iter().map(|(source, target)| if side == Some(Side::Target) { target } else { source });
        let error = self.place.fault(format_args!("no {what} matches {}", self.text()));
        let near = match self.parts.as_slice() {
            [schema, _] if self.is_glob => nearest(schema, names.clone().map(|name| &name.schema))
                .filter(|near| !near.eq_ignore_ascii_case(schema))
                .map(|near| format!("{near}.{}", self.parts[1])),
            [.., table] => nearest(table, names.clone().map(|name| &name.name))
                .and_then(|near| names.clone().find(|name| name.name == *near))
                .map(ToString::to_string),
            [] => None,
        };
        match (near, names.min()) {
            (Some(near), _) => error.with_hint(format!("The nearest is {near}")),
            (None, Some(first)) => error.with_hint(format!("Names look like {first}, and * and ? are wildcards")),
            (None, None) => error.with_hint("There is none yet"),
        }
    }
}

impl Clauses {
    /// The chosen tables, each with whether a pattern without wildcards names it. A pattern that matches nothing is most
    /// likely a typo, but a wildcard after `EXCEPT` may well wait for its tables.
    pub(super) fn choose(&self, tables: &[Names], usual: Option<Side>, what: &str) -> Result<Vec<(TableName, bool)>> {
        let matched = |pattern: &Pattern, may_be_empty: bool| match pattern.among(tables, usual)? {
            found if found.is_empty() && !may_be_empty => Err(pattern.unmatched(tables, usual, what)),
            found => Ok(found),
        };
        let (mut chosen, mut named) = (BTreeSet::new(), BTreeSet::<&TableName>::new());
        chosen.extend(tables.iter().map(|(source, _)| source).filter(|_| self.tables.is_empty()));
        for pattern in &self.tables {
            let found = matched(pattern, false)?;
            named.extend(found.iter().copied().filter(|_| !pattern.is_glob));
            chosen.extend(found);
        }
        for pattern in &self.except {
            for table in matched(pattern, pattern.is_glob)? {
                chosen.remove(table);
            }
        }
        if chosen.is_empty() && !self.except.is_empty() {
            return Err(self.except[0].place.fault("EXCEPT leaves no table"));
        }
        Ok(chosen.into_iter().map(|table| (table.clone(), named.contains(table))).collect())
    }
}
