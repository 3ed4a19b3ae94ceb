//! A plan's text as tokens that know their places, with its parameters filled in.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer, Whitespace};
use redferry_core::{Error, Result};
use regex::Regex;

use crate::suggest::nearest;

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").expect("the pattern is fixed"));
/// What cannot change the structure of the SQL around it.
static NAME_OR_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(-?\d+(\.\d+)?|[\w.*?]+)$").expect("the pattern is fixed"));

/// A place in the text as its author sees it, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) struct Place {
    line: usize,
    column: usize,
}

impl Place {
    pub(in crate::ops) const START: Self = Self { line: 1, column: 1 };

    pub(in crate::ops) fn line(self) -> usize {
        self.line
    }

    pub(in crate::ops) fn fault(self, message: impl fmt::Display) -> Error {
        Error::usage(message).within(self)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Lexeme {
    pub(super) token: Token,
    /// In [`Text::filled`].
    pub(super) bytes: Range<usize>,
    pub(super) place: Place,
}

pub(super) struct Text {
    pub(super) filled: String,
    /// Without white space and comments.
    pub(super) lexemes: Vec<Lexeme>,
}

impl Text {
    /// Without `parameters`, `${name}` is ordinary text.
    pub(super) fn new(written: &str, parameters: Option<&BTreeMap<String, String>>) -> Result<Self> {
        let written = written.trim_start_matches('\u{feff}');
        let lexemes = lex(written)?;
        let Some(parameters) = parameters.filter(|_| PARAMETER.is_match(written)) else {
            return Ok(Self { filled: written.into(), lexemes });
        };
        let (mut filled, mut copied, mut places) = (String::new(), 0, Vec::new());
        let mut ahead = lexemes.iter().enumerate().peekable();
        for found in PARAMETER.captures_iter(written) {
            let (whole, name) = (found.get_match(), &found[1]);
            let mut holder = None;
            while let Some((at, lexeme)) = ahead.peek().copied().filter(|(_, next)| next.bytes.start <= whole.start()) {
                if lexeme.bytes.start >= copied {
                    places.push((filled.len() + lexeme.bytes.start - copied, lexeme.place));
                }
                if lexeme.bytes.end > whole.start() {
                    holder = Some((at, lexeme));
                    break;
                }
                ahead.next();
            }
            // One in a comment stays as it is.
            let Some((at, holder)) = holder else { continue };
            let value = parameters.get(name).ok_or_else(|| unknown_parameter(name, holder.place, parameters))?;
            filled += &written[copied..whole.start()];
            filled += &as_text(name, value, holder, is_passed_through(&lexemes[..at]))?;
            copied = whole.end();
        }
        let later = ahead.map(|(_, lexeme)| lexeme).filter(|lexeme| lexeme.bytes.start >= copied);
        places.extend(later.map(|lexeme| (filled.len() + lexeme.bytes.start - copied, lexeme.place)));
        places.sort_by_key(|&(start, _)| start);
        filled += &written[copied..];

        let mut lexemes = lex(&filled)?;
        for lexeme in &mut lexemes {
            let before = places.partition_point(|&(start, _)| start <= lexeme.bytes.start);
            lexeme.place = places[..before].last().map_or(lexeme.place, |&(_, place)| place);
        }
        Ok(Self { filled, lexemes })
    }

    /// The tokens of each statement.
    pub(super) fn statements(&self) -> impl Iterator<Item = &[Lexeme]> {
        self.lexemes.split(|lexeme| lexeme.token == Token::SemiColon).filter(|lexemes| !lexemes.is_empty())
    }

    /// From the first of the tokens to the last, with what lies between them.
    pub(super) fn spelling(&self, lexemes: &[Lexeme]) -> &str {
        lexemes.first().zip(lexemes.last()).map_or("", |(first, last)| &self.filled[first.bytes.start..last.bytes.end])
    }
}

fn unknown_parameter(name: &str, place: Place, given: &BTreeMap<String, String>) -> Error {
    let near = nearest(name, given.keys().map(String::as_str)).map(|near| format!(" ({near} has one)"));
    place
        .fault(format_args!("the parameter {name} has no value{}", near.unwrap_or_default()))
        .with_hint(format!("Add --set {name}=VALUE"))
}

/// Whether the next token is SQL that a server will read in its turn.
fn is_passed_through(before: &[Lexeme]) -> bool {
    matches!(before, [.., Lexeme { token: Token::Word(function), .. }, Lexeme { token: Token::LParen, .. }]
        if function.value.eq_ignore_ascii_case("source_query"))
}

/// The value, written so that it stays a value inside `holder`. It is never echoed, because it may be a password.
fn as_text(name: &str, value: &str, holder: &Lexeme, is_passed_through: bool) -> Result<String> {
    let is_plain = |sign: char| sign.is_alphanumeric() || " _.:-".contains(sign);
    match &holder.token {
        token if is_passed_through || matches!(token, Token::DollarQuotedString(_)) => {
            if value.chars().all(is_plain) && !value.contains("--") {
                return Ok(value.into());
            }
            Err(holder
                .place
                .fault(format_args!("the parameter {name} has signs that could change the SQL around it"))
                .with_hint("Here a value may have letters, digits, blanks and _ . : -"))
        }
        Token::SingleQuotedString(_) | Token::NationalStringLiteral(_) => Ok(value.replace('\'', "''")),
        Token::Word(word) if word.quote_style == Some('"') => Ok(value.replace('"', "\"\"")),
        _ if NAME_OR_NUMBER.is_match(value) => {
            Ok(if value.starts_with('-') { format!(" {value}") } else { value.into() })
        }
        _ => Err(holder
            .place
            .fault(format_args!("the parameter {name} is neither a name nor a number"))
            .with_hint(format!("For text, write it in quotes: '${{{name}}}'"))),
    }
}

fn lex(text: &str) -> Result<Vec<Lexeme>> {
    let place = |location: Location| Place { line: location.line as usize, column: location.column as usize };
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
    let tokens =
        tokens.map_err(|error| place(error.location).fault(format!("the SQL cannot be read: {}", error.message)))?;
    let (mut signs, mut here, mut offset) = (text.chars(), Location::new(1, 1), 0);
    let mut offset_of = |location: Location| {
        while here < location
            && let Some(sign) = signs.next()
        {
            here =
                if sign == '\n' { Location::new(here.line + 1, 1) } else { Location::new(here.line, here.column + 1) };
            offset += sign.len_utf8();
        }
        offset
    };
    let mut lexemes = Vec::new();
    for token in tokens {
        let (bytes, place) = (offset_of(token.span.start)..offset_of(token.span.end), place(token.span.start));
        match token.token {
            // A comment ends only at LF, so it would swallow lines that an editor shows after a lone CR.
            Token::Whitespace(Whitespace::SingleLineComment { comment, .. }) if comment.trim_end().contains('\r') => {
                return Err(place
                    .fault("a comment ends with a lone CR, which would hide the SQL after it")
                    .with_hint("Save the SQL with LF or CRLF line ends"));
            }
            Token::Whitespace(_) => {}
            token => lexemes.push(Lexeme { token, bytes, place }),
        }
    }
    Ok(lexemes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(written: &str, value: &str) -> Result<Text> {
        Text::new(written, Some(&[("p".into(), value.into())].into()))
    }

    #[test]
    fn a_value_stays_a_value_wherever_it_lands() {
        let cases = [
            ("x = '${p}${p}' -- ${other}", "a'; b", "x = 'a''; ba''; b' -- ${other}"),
            ("\"${p}\"", "a\"b", "\"a\"\"b\""),
            ("dw_${p}.t LIMIT ${p}", "12", "dw_12.t LIMIT 12"),
            ("1 -${p}", "-2", "1 - -2"),
            ("source_query('at > ''${p}''')", "2024-01-01 10:00", "source_query('at > ''2024-01-01 10:00''')"),
        ];
        for (written, value, filled) in cases {
            assert_eq!(fill(written, value).unwrap().filled, filled);
        }
        for written in ["${p}", "$$ '${p}' $$", "source_query('''${p}''')"] {
            assert!(fill(written, "1' or '1").is_err(), "{written}");
        }
    }

    #[test]
    fn places_are_those_of_the_text_as_written() {
        let text = fill("药 '${p}' x\r\n  ${p}2 y", "7777777").unwrap();
        let places: Vec<_> = text.lexemes.iter().map(|lexeme| (lexeme.place.line, lexeme.place.column)).collect();
        assert_eq!(places, [(1, 1), (1, 3), (1, 10), (2, 3), (2, 9)]);
    }
}
