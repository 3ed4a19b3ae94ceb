//! Table names and globs, such as `source.sales.*` or `target.dw."order details"`.

use datafusion::sql::sqlparser::tokenizer::Token;
use redferry_core::Result;

use super::cursor::Cursor;
use super::text::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) enum Side {
    Source,
    Target,
}

#[derive(Debug, Clone, PartialEq)]
pub(in crate::ops) struct Pattern {
    /// The catalog that it begins with, if any.
    pub(in crate::ops) side: Option<Side>,
    /// Schema and table, or one name, as they were spelled but without quotes.
    pub(in crate::ops) parts: Vec<String>,
    pub(in crate::ops) is_glob: bool,
    pub(in crate::ops) place: Place,
}

impl Pattern {
    pub(in crate::ops) fn text(&self) -> String {
        self.parts.join(".")
    }

    /// A pattern runs to the next blank. SQL's tokens would cut `sales.2024_*` in other places than its dots.
    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        let (place, rest) = (cursor.place(), cursor.rest());
        let (mut count, mut in_brackets) = (0, false);
        while let Some(next) = rest.get(count) {
            let is_joined = count == 0 || rest[count - 1].bytes.end == next.bytes.start;
            let is_end =
                matches!(next.token, Token::Comma | Token::LParen | Token::RParen | Token::SingleQuotedString(_));
            if !in_brackets && (is_end || !is_joined) {
                break;
            }
            in_brackets = next.token == Token::LBracket || (in_brackets && next.token != Token::RBracket);
            count += 1;
        }
        if count == 0 {
            return Err(cursor.unexpected(&["a table, such as source.dbo.orders"]));
        }
        let spelling = cursor.spelling(&rest[..count]);
        cursor.take(count);
        let (mut parts, is_glob) = split(spelling);
        let side = [("source", Side::Source), ("target", Side::Target)]
            .into_iter()
            .find_map(|(name, side)| parts[0].eq_ignore_ascii_case(name).then_some(side));
        parts.drain(..usize::from(side.is_some()));
        if !(1..=2).contains(&parts.len()) || parts.iter().any(String::is_empty) {
            return Err(place
                .fault("this is no name of a table")
                .with_hint("Write source.schema.table or target.schema.table; AS SELECT reads attached tables"));
        }
        Ok(Self { side, parts, is_glob, place })
    }
}

/// The names between the dots, and whether any has a wildcard outside quotes.
fn split(spelling: &str) -> (Vec<String>, bool) {
    let (mut parts, mut part, mut is_glob) = (Vec::new(), String::new(), false);
    let (mut signs, mut closer) = (spelling.chars().peekable(), None);
    while let Some(sign) = signs.next() {
        match (closer, sign) {
            (Some(end), _) if sign == end && signs.next_if_eq(&end).is_none() => closer = None,
            (None, '"' | '`') => closer = Some(sign),
            (None, '[') => closer = Some(']'),
            (None, '.') => parts.push(std::mem::take(&mut part)),
            _ => {
                is_glob |= closer.is_none() && matches!(sign, '*' | '?');
                part.push(sign);
            }
        }
    }
    parts.push(part);
    (parts, is_glob)
}
