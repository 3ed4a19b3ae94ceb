//! LIKE, whose patterns have classes in T-SQL and no escape unless one is named.

use super::condition::{side, test};
use crate::convert::collation::{Letters, Stored, Text};
use crate::convert::types::Family;
use crate::convert::{Result, Translator, Value, literal};
use crate::syntax::ast::Span;

#[derive(Debug, Clone, PartialEq)]
enum Piece {
    Any,
    One,
    Literal(char),
    /// Whether it is negated, and its ranges.
    Class(bool, Vec<(char, char)>),
}

#[derive(Debug, Clone)]
pub struct Pattern(Vec<Piece>);

impl Pattern {
    /// It is `None` if nothing can match, as after an open bracket or a last escape.
    pub fn read(text: &str, escape: Option<char>) -> Option<Self> {
        let (mut pieces, mut characters) = (Vec::new(), text.chars().peekable());
        while let Some(character) = characters.next() {
            pieces.push(match character {
                _ if Some(character) == escape => Piece::Literal(characters.next()?),
                '%' => Piece::Any,
                '_' => Piece::One,
                '[' => {
                    let (is_negated, mut members) = (characters.next_if_eq(&'^').is_some(), Vec::new());
                    loop {
                        match characters.next()? {
                            ']' => break,
                            member if Some(member) == escape => members.push((characters.next()?, false)),
                            member => members.push((member, member == '-')),
                        }
                    }
                    class(is_negated, &members)?
                }
                other => Piece::Literal(other),
            });
        }
        Some(Self(pieces))
    }

    pub fn of_text(text: &str) -> Self {
        Self(text.chars().map(Piece::Literal).collect())
    }

    fn ranges(&self) -> impl Iterator<Item = (char, char)> {
        let ranges =
            self.0.iter().filter_map(|piece| if let Piece::Class(_, ranges) = piece { Some(ranges) } else { None });
        ranges.flatten().copied()
    }

    /// As Redshift's LIKE writes it, if it has no class.
    fn as_like(&self) -> Option<String> {
        let write = |piece: &Piece| match piece {
            Piece::Any => Some("%".to_owned()),
            Piece::One => Some("_".to_owned()),
            Piece::Literal(special @ ('%' | '_' | '\\')) => Some(format!("\\{special}")),
            Piece::Literal(character) => Some(character.to_string()),
            Piece::Class(..) => None,
        };
        self.0.iter().map(write).collect()
    }

    /// A regular expression that finds the same, with the first character of the match where PATINDEX has it.
    /// `ending` is what may follow a pattern that does not end in `%`.
    pub fn as_regex(&self, ending: &str) -> String {
        let start = self.0.iter().take_while(|piece| **piece == Piece::Any).count();
        let end = self.0.len() - self.0[start..].iter().rev().take_while(|piece| **piece == Piece::Any).count();
        let is_open = self.0.last() == Some(&Piece::Any);
        let middle = Self(self.0[start..end].to_vec()).unanchored(false);
        format!(
            "{}{middle}{}",
            if start == 0 { "^" } else { "" },
            if is_open { String::new() } else { format!("{ending}$") }
        )
    }

    /// With `any_case`, each letter stands for both of its cases.
    pub fn unanchored(&self, any_case: bool) -> String {
        let escaped = |character: char, special: &str| {
            if special.contains(character) { format!("\\{character}") } else { character.to_string() }
        };
        let member = |character| escaped(character, "\\]^-[");
        let write = |piece: &Piece| match piece {
            Piece::Any => ".*".to_owned(),
            Piece::One => ".".to_owned(),
            Piece::Literal(letter) if any_case && letter.to_lowercase().ne(letter.to_uppercase()) => {
                let (lower, upper) = (letter.to_lowercase(), letter.to_uppercase());
                if letter.is_ascii() { format!("[{lower}{upper}]") } else { format!("({lower}|{upper})") }
            }
            Piece::Literal(character) => escaped(*character, "\\.^$|?*+()[]{}"),
            Piece::Class(is_negated, ranges) => {
                let range = |(low, high): &(char, char)| {
                    if low == high { member(*low) } else { format!("{}-{}", member(*low), member(*high)) }
                };
                format!("[{}{}]", if *is_negated { "^" } else { "" }, ranges.iter().map(range).collect::<String>())
            }
        };
        self.0.iter().map(write).collect()
    }
}

/// Each member comes with whether it is a dash that may make a range.
fn class(is_negated: bool, mut members: &[(char, bool)]) -> Option<Piece> {
    let mut ranges = Vec::new();
    while let [(low, _), rest @ ..] = members {
        let (high, rest) = if let [(_, true), (high, _), rest @ ..] = rest { (high, rest) } else { (low, rest) };
        ranges.extend((low <= high).then_some((*low, *high)));
        members = rest;
    }
    match ranges[..] {
        [] => is_negated.then_some(Piece::One),
        [(low, high)] if low == high && !is_negated => Some(Piece::Literal(low)),
        _ => Some(Piece::Class(is_negated, ranges)),
    }
}

impl Translator<'_> {
    pub(super) fn like(
        &mut self,
        value: Value,
        not: &str,
        pattern: Value,
        escape: Option<Value>,
        span: Span,
    ) -> Result<Value> {
        let escape = match escape.as_ref().map(Value::as_text) {
            Some(None) => return Err(self.manual(span, "the ESCAPE of LIKE varies; make it a constant")),
            Some(Some(text)) => text.chars().next(),
            None => None,
        };
        let mut sides = [self.unpadded(value, span)?, self.text(pattern, span)?];
        let common = self.harmonize(&mut sides);
        let [value, pattern] = sides;
        let ignores_case = self.collation(&common).ignores_case && !pattern.text.is_caseless();
        if pattern.text.letters != Letters::None {
            self.doubt_accents(&common, span);
        }
        // Only Unicode text must match with its trailing blanks.
        let keeps_blanks = value.sql_type.is_unicode() || pattern.sql_type.is_unicode();
        let folds = ignores_case && common.stored != Stored::Insensitive;
        let fold = |value: Value| if folds { value.lowered() } else { value };
        let Some(text) = pattern.as_text() else {
            if !pattern.is_null() {
                self.review(span, "the pattern of LIKE varies, and Redshift takes a [class] in it as plain characters");
            }
            let is_open = pattern.sql.ends_with("%'");
            let value = if keeps_blanks || is_open { self.text(value, span)? } else { value.trimmed() };
            let (value, pattern) = (fold(value), fold(pattern));
            let sql = match escape {
                Some(escape) => format!("{} ESCAPE {}", side(&pattern), literal(&escape.to_string())),
                None => format!("REPLACE({pattern}, '\\\\', '\\\\\\\\')"),
            };
            return Ok(test(format!("{} {not}LIKE {sql}", side(&value)), &[value, pattern]));
        };
        let lowered = if ignores_case { text.to_lowercase() } else { text.to_owned() };
        let escape = escape.map(|escape| if ignores_case { escape.to_ascii_lowercase() } else { escape });
        let Some(read) = Pattern::read(&lowered, escape) else {
            return Ok(test(format!("LEN({value}) {} 0", if not.is_empty() { "<" } else { ">=" }), &[value]));
        };
        let may_be_blank = |piece: &Piece| match piece {
            Piece::Class(is_negated, ranges) => {
                *is_negated != ranges.iter().any(|(low, high)| (*low..=*high).contains(&' '))
            }
            other => matches!(other, Piece::One | Piece::Literal(' ')),
        };
        let is_open = read.0.last() == Some(&Piece::Any);
        let meets_blanks = read.0.iter().rfind(|piece| **piece != Piece::Any).is_some_and(may_be_blank);
        let (value, ending) = match (meets_blanks, is_open, keeps_blanks) {
            (false, true, _) => (value, ""),
            (false, false, false) => (value.trimmed(), ""),
            (true, false, false) => (self.text(value, span)?, " *"),
            _ => (self.text(value, span)?, ""),
        };
        let sql = match read.as_like().filter(|_| ending.is_empty()) {
            Some(like) => format!("{} {not}LIKE {}", side(&fold(value.clone())), literal(&like)),
            None => {
                self.doubt_ranges(&read, &common, span);
                let subject = if ignores_case { value.sensitive().lowered() } else { value.sensitive() };
                format!(
                    "{} {} {}",
                    side(&subject),
                    if not.is_empty() { "~" } else { "!~" },
                    literal(&read.as_regex(ending))
                )
            }
        };
        Ok(test(sql, &[value]))
    }

    pub fn doubt_ranges(&mut self, pattern: &Pattern, subject: &Text, span: Span) {
        let is_of_letters = |(low, high): (char, char)| low != high && !(low.is_ascii_digit() && high.is_ascii_digit());
        if !self.collation(subject).is_binary && pattern.ranges().any(is_of_letters) {
            let text = "a range such as [a-z] follows the collation in SQL Server, so it holds accented letters too; in \
                        Redshift it follows character codes";
            self.review(span, text);
        }
    }
}
