//! The names and words that could go on from a statement's cursor.

use std::collections::BTreeSet;

use datafusion::common::TableReference;
use datafusion::common::utils::quote_identifier;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::keywords::{Keyword, RESERVED_FOR_COLUMN_ALIAS};
use datafusion::sql::sqlparser::tokenizer::{Token, Whitespace};

use super::text::tokenize;
use crate::engine::source_query;
use crate::engine::table_function::{DIFF, RECONCILE};

const KEYWORDS: &str = "ANALYZE ATTACH BETWEEN CASE CAST COPY CREATE CUTOVER DESC DESCRIBE DISTINCT DISTKEY ELSE \
    EXCEPT EXISTS EXPLAIN FROM GROUP HAVING INTERSECT INTERVAL INTO JOIN LEFT LIKE LIMIT MIGRATE NULL OFFSET ORDER \
    OVER PARTITION ROLLBACK SELECT SET SHOW SORTKEY SYNC TABLES THEN UNION USING VALUES VERIFY VIEW WHEN WHERE WITH";
const BEFORE_TABLES: [&str; 9] = ["from", "join", "describe", "into", "copy", "migrate", "verify", "sync", "rollback"];
/// They can be named before they are opened.
const PLACES: [&str; 4] = ["source", "stage", "target", "information_schema"];

/// A statement that is being typed.
pub(crate) struct Draft {
    /// Where the word under the cursor starts.
    pub(crate) start: usize,
    /// As it was typed, without its quote.
    partial: String,
    /// The names before it, as in `source.dbo.`
    qualifiers: Vec<String>,
    wants_table: bool,
    /// Every other name of the statement, in its parts.
    names: Vec<Vec<String>>,
}

fn tokens_of(text: &str) -> Option<Vec<Token>> {
    Some(tokenize(text, false).ok()?.into_iter().map(|token| token.token).collect())
}

fn folded(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    Some(word.value.to_lowercase().replace("\"\"", "\""))
}

fn names_in(tokens: &[Token]) -> Vec<Vec<String>> {
    let names = tokens.split(|token| !matches!(token, Token::Word(_) | Token::Period));
    names.map(|name| name.iter().filter_map(folded).collect::<Vec<_>>()).filter(|name| !name.is_empty()).collect()
}

impl Draft {
    /// `None` within a string or a comment. The columns of `earlier`'s tables serve until this one names some.
    pub(crate) fn new(text: &str, cursor: usize, earlier: &str) -> Option<Self> {
        let (before, after) = text.split_at_checked(cursor)?;
        let closed = tokens_of(before);
        let in_quotes = closed.is_none();
        let mut tokens = closed.or_else(|| tokens_of(&format!("{before}\"")))?;
        let partial = match tokens.last() {
            Some(Token::Word(word)) if in_quotes || word.quote_style.is_none() => Some(word.value.clone()),
            Some(Token::Word(_)) => return None,
            Some(Token::Whitespace(Whitespace::SingleLineComment { .. })) if !before.ends_with('\n') => return None,
            _ => None,
        };
        let partial = partial.inspect(|_| drop(tokens.pop())).unwrap_or_default();
        let mut qualifiers = Vec::new();
        while let [.., word, Token::Period] = tokens.as_slice() {
            qualifiers.insert(0, folded(word)?);
            tokens.truncate(tokens.len() - 2);
        }
        let previous = tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))).and_then(folded);
        let wants_table =
            previous.is_some_and(|word| BEFORE_TABLES.contains(&word.as_str())) || text.starts_with("\\d ");
        let mut names = names_in(&tokens);
        names.extend(names_in(&tokens_of(after).unwrap_or_default()));
        if !wants_table && !names.iter().any(|name| name == &["from"]) {
            names.extend(names_in(&tokens_of(earlier).unwrap_or_default()));
        }
        let start = cursor.checked_sub(partial.len() + usize::from(in_quotes))?;
        Some(Self { start, partial, qualifiers, wants_table, names })
    }

    /// Whether the answer depends on this catalog.
    pub(crate) fn needs(&self, catalog: &str) -> bool {
        let holds_columns = |name: &Vec<String>| !self.wants_table && name.len() == 3 && name[0] == catalog;
        self.qualifiers.first().is_some_and(|first| first == catalog) || self.names.iter().any(holds_columns)
    }

    pub(super) async fn completions(&self, context: &SessionContext) -> Vec<String> {
        let (mut names, mut prefixes) = contents(context, &self.qualifiers);
        // A bare word where no table can stand is most often a column.
        if !self.wants_table && self.qualifiers.is_empty() {
            (names, prefixes) = Default::default();
        }
        if !self.wants_table && names.is_empty() && prefixes.is_empty() {
            names = self.columns(context).await;
        }
        let typed = self.partial.to_lowercase().replace("\"\"", "\"");
        // A name must not be able to steer the terminal.
        let fits = |name: &String| name.starts_with(&typed) && !name.contains(char::is_control);
        let mut found: BTreeSet<_> = names.into_iter().filter(fits).map(|name| written(&name)).collect();
        found.extend(prefixes.into_iter().filter(fits).map(|name| written(&name) + "."));
        // Names come first, so that a few letters of a column are enough.
        if found.is_empty() && self.qualifiers.is_empty() && !typed.is_empty() {
            found.extend(self.words(context).into_iter().filter(|word| word.to_lowercase().starts_with(&typed)));
        }
        found.into_iter().collect()
    }

    async fn columns(&self, context: &SessionContext) -> Vec<String> {
        let qualifier = self.qualifiers.last();
        let (mut all, mut qualified) = (Vec::new(), Vec::new());
        for (at, name) in self.names.iter().enumerate() {
            let table = match name.as_slice() {
                [table] => TableReference::bare(table.as_str()),
                [schema, table] => TableReference::partial(schema.as_str(), table.as_str()),
                [catalog, schema, table] => TableReference::full(catalog.as_str(), schema.as_str(), table.as_str()),
                _ => continue,
            };
            let Ok(provider) = context.table_provider(table).await else { continue };
            let alias = self.names[at + 1..].iter().find(|next| *next != &["as"]).and_then(|next| next.first());
            let is_meant = qualifier.is_some() && (qualifier == alias || qualifier == name.last());
            let columns = if is_meant { &mut qualified } else { &mut all };
            columns.extend(provider.schema().fields().iter().map(|field| field.name().clone()));
        }
        if qualified.is_empty() { all } else { qualified }
    }

    /// Keywords, in the letter case that is being typed, and functions.
    fn words(&self, context: &SessionContext) -> Vec<String> {
        let state = context.state();
        if self.wants_table {
            let functions =
                state.table_functions().keys().map(String::as_str).chain([source_query::NAME, RECONCILE, DIFF]);
            return functions.map(|name| format!("{name}(")).collect();
        }
        let is_upper = self.partial.starts_with(char::is_uppercase);
        let in_case = |word: String| if is_upper { word.to_uppercase() } else { word.to_lowercase() };
        let functions = (state.scalar_functions().keys())
            .chain(state.aggregate_functions().keys())
            .chain(state.window_functions().keys());
        let functions = functions.filter(|_| !self.names.is_empty()).map(|name| format!("{name}("));
        KEYWORDS.split(' ').map(String::from).chain(functions).map(in_case).collect()
    }
}

/// The tables that go by these qualifiers, and the catalogs and schemas.
fn contents(context: &SessionContext, qualifiers: &[String]) -> (Vec<String>, Vec<String>) {
    let defaults = context.copied_config().options().catalog.clone();
    let schemas = |catalog: &str| context.catalog(catalog).map(|it| it.schema_names()).unwrap_or_default();
    let tables = |catalog: &str, schema: &str| match schema {
        "information_schema" => ["columns", "schemata", "tables", "views"].map(String::from).into(),
        _ => context.catalog(catalog).and_then(|it| it.schema(schema)).map(|it| it.table_names()).unwrap_or_default(),
    };
    match qualifiers {
        [] => {
            let mut prefixes = [context.catalog_names(), schemas(&defaults.default_catalog)].concat();
            prefixes.retain(|name| *name != defaults.default_catalog && *name != defaults.default_schema);
            prefixes.extend(PLACES.map(String::from));
            (tables(&defaults.default_catalog, &defaults.default_schema), prefixes)
        }
        [first] => (tables(&defaults.default_catalog, first), schemas(first)),
        [catalog, schema] => (tables(catalog, schema), Vec::new()),
        _ => Default::default(),
    }
}

/// In quotes if SQL would not take it for a name without them.
fn written(name: &str) -> String {
    let is_reserved = |keyword: Keyword| RESERVED_FOR_COLUMN_ALIAS.contains(&keyword) || keyword == Keyword::TABLE;
    match Token::make_word(name, None) {
        Token::Word(word) if is_reserved(word.keyword) => format!("\"{name}\""),
        _ => quote_identifier(name).into(),
    }
}
