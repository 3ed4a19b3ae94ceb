//! SELECT.

use super::ast::{Expr, FromItem, Query, Sample, Select, SelectItem, SortTerm, Source};
use super::cursor::Parser;
use super::lexer::Token;
use crate::error::{Result, fail};

/// Each join's words, whether it is lateral, whether its right side is optional, and whether ON follows.
const JOINS: [(&str, bool, bool, bool); 8] = [
    (",", false, false, false),
    ("CROSS JOIN", false, false, false),
    ("JOIN", false, false, true),
    ("INNER JOIN", false, false, true),
    ("LEFT JOIN", false, true, true),
    ("LEFT OUTER JOIN", false, true, true),
    ("CROSS APPLY", true, false, false),
    ("OUTER APPLY", true, true, false),
];

impl Parser<'_> {
    pub fn query(&mut self) -> Result<Query> {
        let mut branches = vec![self.select()?];
        while self.eat_phrase("UNION ALL") {
            branches.push(self.select()?);
        }
        Ok(Query { branches, order_by: self.order_by()? })
    }

    /// A query with the hints that only an outermost one may have.
    pub fn hinted_query(&mut self) -> Result<Query> {
        let query = self.query()?;
        let hint = |parser: &mut Self| match parser.eat("MAXDOP") {
            true => parser.number::<u16>().map(drop),
            false => parser.expect("RECOMPILE"),
        };
        self.after("OPTION", |parser| parser.parenthesized_list(hint))?;
        Ok(query)
    }

    pub fn order_by(&mut self) -> Result<Vec<SortTerm>> {
        let term = |parser: &mut Self| Ok(SortTerm { expr: parser.scalar()?, descending: parser.descending() });
        Ok(self.after("ORDER BY", |parser| parser.list(term))?.unwrap_or_default())
    }

    pub fn descending(&mut self) -> bool {
        !self.eat("ASC") && self.eat("DESC")
    }

    pub fn value_rows(&mut self) -> Result<Vec<Vec<Expr>>> {
        self.list(|parser| parser.parenthesized_list(Self::scalar))
    }

    fn select(&mut self) -> Result<Select> {
        self.expect("SELECT")?;
        let count = |parser: &mut Self| match parser.is(0, "(") {
            true => parser.parenthesized(Self::scalar),
            false => parser.number().map(Expr::Number),
        };
        Ok(Select {
            distinct: self.eat("DISTINCT"),
            top: self.after("TOP", count)?,
            items: self.list(Self::select_item)?,
            from: self.after("FROM", Self::joined_sources)?.unwrap_or_default(),
            filter: self.after("WHERE", Self::expression)?,
            group_by: self.after("GROUP BY", |parser| parser.list(Self::scalar))?.unwrap_or_default(),
            having: self.after("HAVING", Self::expression)?,
        })
    }

    fn select_item(&mut self) -> Result<SelectItem> {
        if self.eat("*") {
            return Ok(SelectItem::Wildcard(Vec::new()));
        }
        if self.is(1, ".") && self.is(2, "*") {
            let qualifier = self.name()?;
            return self.expect(". *").map(|()| SelectItem::Wildcard(qualifier));
        }
        if self.is(1, "=") && self.at_identifier() {
            let alias = Some(self.identifier()?);
            self.advance();
            return Ok(SelectItem::Expr { expr: self.scalar()?, alias });
        }
        let expr = self.scalar()?;
        let alias = if self.is(0, "AS") && matches!(self.peek(1), Token::Text { .. }) {
            self.after("AS", Self::string)?
        } else {
            self.alias()?
        };
        Ok(SelectItem::Expr { expr, alias })
    }

    fn alias(&mut self) -> Result<Option<String>> {
        (self.eat("AS") || self.at_identifier()).then(|| self.identifier()).transpose()
    }

    fn joined_sources(&mut self) -> Result<Vec<FromItem>> {
        let mut items = vec![self.aliased_source()?];
        while let Some(&(_, lateral, optional, has_condition)) = JOINS.iter().find(|join| self.eat_phrase(join.0)) {
            let item = self.aliased_source()?;
            let on = has_condition.then(|| self.expect("ON").and_then(|()| self.expression())).transpose()?;
            items.push(FromItem { lateral, optional, on, ..item });
        }
        Ok(items)
    }

    fn aliased_source(&mut self) -> Result<FromItem> {
        let mut source = if self.is(0, "(") {
            self.parenthesized(|parser| match parser.eat("VALUES") {
                true => parser.value_rows().map(Source::Values),
                false => Ok(Source::Derived(Box::new(parser.query()?))),
            })?
        } else if self.eat_phrase("CHANGETABLE ( CHANGES") {
            let table = self.name()?;
            self.expect(",")?;
            let after = self.scalar()?;
            self.expect(")")?;
            Source::Changes { table, after }
        } else {
            let name = self.name()?;
            match self.is(0, "(") {
                true => Source::Function { name, arguments: self.arguments()? },
                false => Source::Table { name, sample: None },
            }
        };
        let alias = self.alias()?;
        let mut column_aliases = Vec::new();
        match &mut source {
            Source::Table { sample, .. } => *sample = self.after("TABLESAMPLE", Self::sample)?,
            Source::Changes { .. } if alias.is_none() => {
                fail!(22104, "A table returned by the CHANGETABLE function must be aliased.")
            }
            Source::Derived(_) | Source::Values(_) if alias.is_none() => return Err(self.unexpected()),
            _ => column_aliases = self.column_list()?,
        }
        Ok(FromItem { source, alias, column_aliases, lateral: false, optional: false, on: None })
    }

    fn sample(&mut self) -> Result<Sample> {
        self.eat("SYSTEM");
        self.expect("(")?;
        let percent = self.number()?;
        self.expect("PERCENT )")?;
        if !(0.0..=100.0).contains(&percent) {
            fail!(476, "Invalid PERCENT tablesample size {percent}. It must be between 0 and 100.");
        }
        let seed = self.after("REPEATABLE", |parser| parser.parenthesized(Self::number))?.unwrap_or(0);
        Ok(Sample { percent, seed })
    }
}
