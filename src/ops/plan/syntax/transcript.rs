//! A plan's text as the sign-off report may show it: without comments, logins and the values of parameters.

use datafusion::sql::sqlparser::tokenizer::Token;
use redferry_core::Result;

use super::Parsed;
use super::cursor::is_keyword;
use super::text::{Lexeme, Text};
use crate::engine::shown_location;
use crate::ops::Statement;

/// `statements` are those of `written`. A parameter cannot add or end one.
pub(in crate::ops) fn transcript(written: &str, statements: &[Parsed]) -> Result<String> {
    let text = Text::new(written, None)?;
    let shown = |(lexemes, parsed): (&[Lexeme], &Parsed)| match &parsed.statement {
        Statement::Set(setting) if setting.may_be_secret() => format!("SET redferry.{} = …;\n", setting.name),
        Statement::Attach { location, name } => format!("ATTACH '{}' AS {name};\n", shown_location(location)),
        _ => spelled(&text, lexemes) + ";\n",
    };
    Ok(text.statements().zip(statements).map(shown).collect())
}

fn spelled(text: &Text, lexemes: &[Lexeme]) -> String {
    // The options of an external table or of COPY may hold keys.
    let options = lexemes.iter().position(|lexeme| is_keyword(lexeme, "OPTIONS")).unwrap_or(lexemes.len());
    let (mut out, mut end) = (String::new(), lexemes[0].bytes.start);
    for (at, lexeme) in lexemes.iter().enumerate() {
        out += match &text.filled[end..lexeme.bytes.start] {
            "" => "",
            gap if gap.contains('\n') => "\n  ",
            _ => " ",
        };
        let is_hidden = at > options && !matches!(lexeme.token, Token::LParen | Token::RParen | Token::Comma);
        out += if is_hidden { "…" } else { &text.filled[lexeme.bytes.clone()] };
        end = lexeme.bytes.end;
    }
    out
}
