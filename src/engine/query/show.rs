//! `SHOW TABLES`, sorted and narrowed. DataFusion's own takes no clauses, and lists `information_schema` in each catalog.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use redferry_core::{Error, Result};

/// The query that stands for the statement, if it is a `SHOW TABLES`. Its words are in lower case.
pub(super) fn tables_query(tokens: &[TokenWithSpan]) -> Result<Option<String>> {
    let tokens: Vec<_> = tokens.iter().map(|token| &token.token).filter(|token| **token != Token::SemiColon).collect();
    let is = |token: &Token, words: &[&str]| matches!(token, Token::Word(word) if words.contains(&word.value.as_str()));
    let literal = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let mut rest = match tokens.as_slice() {
        [show, tables, rest @ ..] if is(show, &["show"]) && is(tables, &["tables"]) => rest,
        _ => return Ok(None),
    };
    let mut query = "SELECT * FROM information_schema.tables WHERE table_schema <> 'information_schema'".to_owned();
    if let [before @ .., like, Token::SingleQuotedString(pattern)] = rest
        && is(like, &["like", "ilike"])
    {
        query += &format!(" AND table_name ILIKE {}", literal(pattern));
        rest = before;
    }
    query += &match rest {
        [] => String::new(),
        [from, Token::Word(name)] if is(from, &["from", "in"]) => {
            format!(" AND {} IN (table_catalog, table_schema)", literal(&name.value))
        }
        [from, Token::Word(catalog), Token::Period, Token::Word(schema)] if is(from, &["from", "in"]) => {
            format!(" AND table_catalog = {} AND table_schema = {}", literal(&catalog.value), literal(&schema.value))
        }
        _ => {
            return Err(Error::usage("SHOW TABLES takes only FROM and LIKE")
                .with_hint("Write it as SHOW TABLES FROM source.dbo LIKE 'order%'"));
        }
    };
    Ok(Some(query + " ORDER BY 1, 2, 3"))
}
