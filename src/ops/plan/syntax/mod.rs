//! Turns the text of a plan into [`Statement`]s. Whatever is not a plan statement is left to DataFusion.

mod archive;
mod cursor;
mod migrate;
mod pattern;
mod remap;
mod sql;
mod text;
mod transcript;

use std::collections::BTreeMap;

pub use archive::Archival;
pub(in crate::ops) use archive::{Filling, Taken};
use cursor::{Cursor, is_keyword};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;
pub(in crate::ops) use migrate::Shape;
pub(in crate::ops) use pattern::{Pattern, Side};
use redferry_core::Result;
pub(in crate::ops) use remap::Written;
pub(in crate::ops) use sql::Sql;
pub(in crate::ops) use text::Place;
use text::{Lexeme, Text};
pub(in crate::ops) use transcript::transcript;

use super::Setting;
use crate::ops::{Rollback, Statement};
use crate::suggest::nearest;

const VERBS: [&str; 14] = [
    "ASSESS",
    "CONVERT",
    "MIGRATE",
    "VERIFY",
    "SYNC",
    "ROLLBACK",
    "CUTOVER",
    "COMPARE",
    "ATTACH",
    "SET",
    "EXPLAIN",
    "ARCHIVE",
    "UNARCHIVE",
    "REMAP",
];

#[derive(Debug, Clone, PartialEq)]
pub(in crate::ops) struct At<T> {
    pub(in crate::ops) value: T,
    pub(in crate::ops) place: Place,
}

/// What a plan's text says after a verb: its tables, their shape in the target, and settings of its own.
#[derive(Debug, Clone, PartialEq)]
pub struct Clauses {
    pub(in crate::ops) place: Place,
    pub(in crate::ops) tables: Vec<Pattern>,
    pub(in crate::ops) except: Vec<Pattern>,
    pub(in crate::ops) options: Vec<Setting>,
    pub(in crate::ops) shape: Shape,
}

#[derive(Debug, Clone)]
pub(in crate::ops) struct Parsed {
    pub(in crate::ops) statement: Statement,
    pub(in crate::ops) place: Place,
    /// The pieces of it that are DataFusion's SQL.
    pub(in crate::ops) queries: Vec<Sql>,
}

pub(in crate::ops) fn parse(text: &str, parameters: Option<&BTreeMap<String, String>>) -> Result<Vec<Parsed>> {
    let text = Text::new(text, parameters)?;
    let parse_one = |lexemes: &[Lexeme]| {
        let (mut cursor, mut queries) = (Cursor::new(&text, lexemes), Vec::new());
        let statement = match plan_statement(&mut cursor, &mut queries)? {
            Some(statement) => cursor.expect_end(&[]).map(|()| statement)?,
            None => {
                check_first_word(&lexemes[0])?;
                queries.push(Sql::new(&text, lexemes));
                Statement::Sql(queries[0].text.clone())
            }
        };
        Ok(Parsed { statement, place: lexemes[0].place, queries })
    };
    text.statements().map(parse_one).collect()
}

/// SQL's own message for a mistyped verb would not name the one that was meant.
fn check_first_word(first: &Lexeme) -> Result<()> {
    let Token::Word(word) = &first.token else { return Ok(()) };
    match nearest(&word.value.to_uppercase(), VERBS).filter(|_| word.keyword == Keyword::NoKeyword) {
        Some(verb) => Err(first
            .place
            .fault(format_args!("no statement begins with {}", word.value))
            .with_hint(format!("The nearest word is {verb}"))),
        None => Ok(()),
    }
}

fn plan_statement(cursor: &mut Cursor<'_>, queries: &mut Vec<Sql>) -> Result<Option<Statement>> {
    if matches!(cursor.rest(), [set, prefix, ..] if is_keyword(set, "SET") && is_keyword(prefix, "redferry")) {
        cursor.take(2);
        cursor.expect_sign(&Token::Period)?;
        return setting(cursor).map(|setting| Some(Statement::Set(setting)));
    }
    if cursor.eat("ATTACH") {
        cursor.eat("DATABASE");
        if !matches!(cursor.rest().first().map(|next| &next.token), Some(Token::SingleQuotedString(_))) {
            return Err(cursor.place().fault("expected an address or a path in single quotes"));
        }
        let location = cursor.value("an address")?.value;
        cursor.expect("AS")?;
        return Ok(Some(Statement::Attach { location, name: cursor.name("a name")?.value }));
    }
    if cursor.eat("COMPARE") {
        let name = cursor.value("a name for the pair of queries")?.value;
        queries.push(cursor.sql_until(&["WITH"])?);
        cursor.expect("WITH")?;
        queries.push(cursor.sql_until(&[])?);
        return Ok(Some(Statement::Compare { name, source: queries[0].text.clone(), target: queries[1].text.clone() }));
    }
    if let Some(statement) = verify_views(cursor)? {
        return Ok(Some(statement));
    }
    let analyze = cursor.eat("EXPLAIN ANALYZE");
    if !analyze && !cursor.eat("EXPLAIN") {
        return verb(cursor);
    }
    Ok(verb(cursor)?.map(|statement| Statement::Explain { analyze, statement: Box::new(statement) }))
}

/// `VERIFY views.*` and `VERIFY views, orders` are about tables.
fn verify_views(cursor: &mut Cursor<'_>) -> Result<Option<Statement>> {
    let goes_on = matches!(cursor.rest(), [_, word, next, ..] if word.bytes.end == next.bytes.start || next.token == Token::Comma);
    if goes_on || !cursor.eat("VERIFY VIEWS") {
        return Ok(None);
    }
    let glob = |cursor: &mut Cursor<'_>| Pattern::parse(cursor).map(|pattern| pattern.text());
    let mut patterns = Vec::new();
    if !cursor.rest().is_empty() && !cursor.sees_any(&["EXCEPT"]) {
        patterns.push(glob(cursor)?);
        while cursor.eat_sign(&Token::Comma) {
            patterns.push(glob(cursor)?);
        }
    }
    let except = if cursor.eat("EXCEPT") { cursor.list(glob)? } else { Vec::new() };
    Ok(Some(Statement::VerifyViews { patterns, except }))
}

fn verb(cursor: &mut Cursor<'_>) -> Result<Option<Statement>> {
    if let Some(archival) = Archival::parse(cursor)? {
        return Ok(Some(Statement::Archive(Box::new(archival))));
    }
    if cursor.sees_any(&["ASSESS", "CONVERT"]) {
        return survey(cursor).map(Some);
    }
    if cursor.sees_any(&["REMAP"]) {
        return remap::statement(cursor).map(Some);
    }
    let place = cursor.place();
    let verbs = [
        ("MIGRATE", Statement::Migrate),
        ("VERIFY", Statement::Verify),
        ("SYNC", Statement::Sync),
        ("ROLLBACK", Statement::Rollback(Rollback::Previous)),
        ("CUTOVER", Statement::Cutover),
    ];
    let Some((_, mut verb)) = verbs.into_iter().find(|(word, _)| cursor.eat(word)) else { return Ok(None) };
    let is_rollback = matches!(verb, Statement::Rollback(_));
    // Whoever types these by habit means a transaction, and would lose a round of every table.
    if is_rollback && (cursor.rest().is_empty() || cursor.sees_any(&["TRANSACTION", "TRAN", "WORK"])) {
        return Err(place
            .fault("ROLLBACK needs tables, a wave or a round")
            .with_hint("ROLLBACK target.* takes all tables"));
    }
    if cursor.rest().is_empty() {
        return Ok(Some(verb));
    }
    let mut clauses =
        Clauses { place, tables: Vec::new(), except: Vec::new(), options: Vec::new(), shape: Shape::default() };
    if verb != Statement::Cutover {
        clauses.parse_tables(cursor)?;
    }
    if verb == Statement::Migrate {
        clauses.shape = Shape::parse(cursor, &mut clauses)?;
    } else {
        if is_rollback && cursor.eat("TO") {
            cursor.expect("ROUND")?;
            verb = Statement::Rollback(Rollback::ToRound(cursor.number("the round", u32::MAX)?));
        }
        if cursor.eat("WITH") {
            clauses.parse_options(cursor)?;
        }
        cursor.expect_end(&["WAVE", "EXCEPT", "WITH"])?;
    }
    Ok(Some(Statement::With(Box::new(verb), Box::new(clauses))))
}

/// `ASSESS` or `CONVERT`. They choose among the source's objects as `--tables` and `--exclude` do.
fn survey(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (place, converts) = (cursor.place(), cursor.sees_any(&["CONVERT"]));
    cursor.take(1);
    let mut clauses =
        Clauses { place, tables: Vec::new(), except: Vec::new(), options: Vec::new(), shape: Shape::default() };
    if !cursor.rest().is_empty() {
        clauses.parse_tables(cursor)?;
    }
    for (name, patterns) in [("tables", &mut clauses.tables), ("exclude", &mut clauses.except)] {
        let globs = Vec::from_iter(patterns.drain(..).map(|pattern| pattern.text().replace(',', "?")));
        if !globs.is_empty() {
            clauses.options.push(Setting::new(At { value: name.into(), place }, At { value: globs.join(","), place })?);
        }
    }
    let mut verb = Statement::Assess;
    if converts {
        cursor.expect("INTO")?;
        verb = Statement::Convert(cursor.value("a folder in single quotes")?.value.into());
    }
    if cursor.eat("WITH") {
        clauses.parse_options(cursor)?;
    }
    Ok(if clauses.options.is_empty() { verb } else { Statement::With(Box::new(verb), Box::new(clauses)) })
}

/// `name = value`, where the value may be a list in parentheses.
fn setting(cursor: &mut Cursor<'_>) -> Result<Setting> {
    let name = cursor.name("the name of a setting")?;
    if !cursor.eat("TO") {
        cursor.expect_sign(&Token::Eq)?;
    }
    let place = cursor.place();
    let value = |cursor: &mut Cursor<'_>| cursor.value("a value, such as 16, true or 'text'").map(|at| at.value);
    let is_list = cursor.rest().first().is_some_and(|next| next.token == Token::LParen);
    let value = if is_list { cursor.list(value)?.join(",") } else { value(cursor)? };
    Setting::new(name, At { value, place })
}

impl Clauses {
    fn parse_tables(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let is_qualified = cursor.rest().get(1).is_some_and(|second| second.token == Token::Period);
        let is_clause = cursor.sees_any(&migrate::CLAUSES) || cursor.sees_any(&["EXCEPT", "TO", "WAVE"]);
        if is_qualified || !is_clause {
            self.tables.push(Pattern::parse(cursor)?);
            while cursor.eat_sign(&Token::Comma) {
                self.tables.push(Pattern::parse(cursor)?);
            }
        }
        if cursor.eat("EXCEPT") {
            self.except = cursor.list(Pattern::parse)?;
        }
        let place = cursor.place();
        if cursor.eat("WAVE") {
            self.options.push(Setting::new(At { value: "wave".into(), place }, cursor.value("the name of a wave")?)?);
        }
        Ok(())
    }

    fn parse_options(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.options.extend(cursor.list(setting)?);
        self.options.iter().try_for_each(Setting::check_is_option)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: &str) -> String {
        parse(text, None).unwrap_err().to_string()
    }

    #[test]
    fn bare_verbs_are_the_statements_of_the_command_line() {
        let parsed = parse("migrate; VERIFY;; -- x;\n Sync; SELECT ';'; SET datafusion.a = 1; EXPLAIN SELECT 1", None);
        let sql = |text: &str| Statement::Sql(text.into());
        let expected = [
            Statement::Migrate,
            Statement::Verify,
            Statement::Sync,
            sql("SELECT ';'"),
            sql("SET datafusion.a = 1"),
            sql("EXPLAIN SELECT 1"),
        ];
        assert_eq!(parsed.unwrap().into_iter().map(|each| each.statement).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn patterns_are_read_as_people_write_them() {
        let text =
            r#"MIGRATE source.sales.2024_*, [dbo].[Order Details], "a.b"."c""*" EXCEPT (tmp_?) WHERE sort IS NULL"#;
        let Statement::With(_, clauses) = parse(text, None).unwrap().remove(0).statement else { panic!() };
        let read: Vec<_> =
            clauses.tables.iter().chain(&clauses.except).map(|each| (each.parts.join("|"), each.is_glob)).collect();
        let expected = [("sales|2024_*", true), ("dbo|Order Details", false), ("a.b|c\"*", false), ("tmp_?", true)];
        assert_eq!(read, expected.map(|(text, is_glob)| (text.to_owned(), is_glob)));
        assert_eq!(clauses.shape.filter.unwrap().text, "sort IS NULL");
    }

    #[test]
    fn an_error_has_its_place_and_the_near_word() {
        let cases = [
            ("SELECT 1;\n  MIGRTE dbo.*", "line 2, column 3", "MIGRATE"),
            ("MIGRATE dbo.t DISKEY (a)", "line 1, column 15", "DISTKEY"),
            ("SET redferry.conections = 4", "line 1, column 14", "connections"),
            ("SET redferry.connections = many", "line 1, column 28", "whole number"),
            ("VERIFY dbo.*\nSYNC dbo.*", "line 2, column 1", "semicolon"),
            ("MIGRATE t DISTSTYLE ALL DISTKEY (a)", "line 1, column 11", "no other style"),
            ("ROLLBACK", "line 1, column 1", "needs tables"),
            ("SELECT 'a", "line 1, column 8", "cannot be read"),
        ];
        for (text, place, part) in cases {
            assert!(fault(text).starts_with(place) && fault(text).contains(part), "{}", fault(text));
        }
    }

    #[test]
    fn no_prefix_of_a_plan_panics_or_shows_a_password() {
        let plan = "SET redferry.source = 'mssql://u:hunter2@h/d'; ATTACH 'postgres://u:hunter2@h/d' AS a; \
                    EXPLAIN ANALYZE MIGRATE source.dbo.t EXCEPT (x) INTO target.dw.t INTERLEAVED SORTKEY (a, b) \
                    COLUMNS (c VARCHAR(9) ON UNFIT null) REPARTITION BY (a) INTO 4 SORT BY (b DESC) WHERE a > (1) \
                    WITH (wave = 'w'); ROLLBACK WAVE w TO ROUND 2; COMPARE n (SELECT 1) WITH (SELECT 2)";
        assert_eq!(parse(plan, None).unwrap().len(), 5);
        for end in 0..=plan.len() {
            assert!(!format!("{:?}", parse(&plan[..end], None)).contains("hunter2"), "{}", &plan[..end]);
        }
    }
}
