//! A piece of DataFusion's SQL within a plan, and where in the plan its errors lie.

use std::sync::LazyLock;

use datafusion::sql::sqlparser::tokenizer::Token;
use redferry_core::Error;
use regex::Regex;

use super::text::{Lexeme, Place, Text};

static OWN_PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r" at Line: (\d+), Column: (\d+)").expect("the pattern is fixed"));
/// How errors begin that are about one name.
static BLAMED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:[Nn]o field named|[Nn]o column(?: is named)?|[Nn]o table(?: named)?|table|function|field) ['"]?([^'\s,;]+)"#;
    Regex::new(pattern).expect("the pattern is fixed")
});

#[derive(Debug, Clone, PartialEq)]
pub(in crate::ops) struct Sql {
    pub(in crate::ops) text: String,
    /// Each token's offset in `text`, its place in the plan, and for a word its lower case.
    tokens: Vec<(usize, Place, Option<String>)>,
}

impl Sql {
    /// It has at least one token.
    pub(super) fn new(text: &Text, lexemes: &[Lexeme]) -> Self {
        let token = |lexeme: &Lexeme| {
            let word = if let Token::Word(word) = &lexeme.token { Some(word.value.to_lowercase()) } else { None };
            (lexeme.bytes.start - lexemes[0].bytes.start, lexeme.place, word)
        };
        Self { text: text.spelling(lexemes).into(), tokens: lexemes.iter().map(token).collect() }
    }

    /// This SQL after some that is not in the plan.
    pub(in crate::ops) fn after(&self, prefix: &str) -> Self {
        let moved =
            |(start, place, word): &(usize, Place, Option<String>)| (start + prefix.len(), *place, word.clone());
        Self { text: format!("{prefix}{}", self.text), tokens: self.tokens.iter().map(moved).collect() }
    }

    pub(in crate::ops) fn place(&self) -> Place {
        self.tokens[0].1
    }

    pub(in crate::ops) fn words(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(|(.., word)| word.as_deref())
    }

    pub(in crate::ops) fn names(&self, name: &str) -> bool {
        self.words().any(|word| word == name)
    }

    /// Puts the place that an error of this SQL is about before its message.
    pub(in crate::ops) fn locate(&self, error: Error) -> Error {
        let message = error.message();
        let place = self.place_of_syntax(message).or_else(|| self.place_of_name(message)).unwrap_or(self.place());
        let located = Error::new(error.kind(), OWN_PLACE.replace(message, "")).within(place);
        error.hint().into_iter().fold(located, Error::with_hint)
    }

    fn place_of_syntax(&self, message: &str) -> Option<Place> {
        if message.contains("found: EOF") {
            return self.tokens.last().map(|&(_, place, _)| place);
        }
        let found = OWN_PLACE.captures(message)?;
        let (line, column): (usize, usize) = (found[1].parse().ok()?, found[2].parse().ok()?);
        let start: usize = self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        let offset = start + self.text[start..].chars().take(column.checked_sub(1)?).map(char::len_utf8).sum::<usize>();
        self.tokens.iter().rfind(|(start, ..)| *start <= offset).map(|&(_, place, _)| place)
    }

    fn place_of_name(&self, message: &str) -> Option<Place> {
        let blamed = BLAMED_NAME.captures(message)?[1].trim_end_matches('.').replace('"', "").to_lowercase();
        let last = blamed.rsplit('.').next()?;
        self.tokens.iter().find(|(.., word)| word.as_deref() == Some(last)).map(|&(_, place, _)| place)
    }
}
