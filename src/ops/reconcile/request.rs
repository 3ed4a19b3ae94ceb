//! The arguments of `reconcile` and `diff`.

use redferry_core::{Error, Result, TableName};

use crate::engine::table_function::Arguments;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Schema,
    Counts,
    Checksums,
    Profiles,
    Rows,
}

impl Level {
    pub(super) fn of(arguments: &Arguments) -> Result<Self> {
        let given = arguments.get("level").unwrap_or("checksums");
        match given.to_lowercase().trim_end_matches('s') {
            "schema" => Ok(Self::Schema),
            "count" => Ok(Self::Counts),
            "checksum" => Ok(Self::Checksums),
            "profile" => Ok(Self::Profiles),
            _ => Err(Error::usage(format!("there is no level {given}"))
                .with_hint("The levels are schema, counts, checksums and profiles; diff(…) lists rows")),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Request {
    pub(super) level: Level,
    /// A glob over source names.
    pub(super) tables: String,
    /// In either part, `*` stands for that part of the name that redferry would give.
    target: Option<TableName>,
    /// Source columns that name a row, in place of the declared key.
    pub(super) key: Option<Vec<String>>,
    /// Source columns with their names in the target.
    pub(super) renames: Vec<(String, String)>,
}

impl Request {
    pub(super) fn new(arguments: &Arguments, level: Level) -> Result<Self> {
        let tables = arguments.get("tables").ok_or_else(|| Error::usage("no table is given"))?;
        let target = |text: &str| match without_catalog(text, "target.").split_once('.') {
            Some((schema, name)) => Ok(TableName::new(unquoted(schema).to_lowercase(), unquoted(name).to_lowercase())),
            None => Err(Error::usage(format!("the target {text} has no schema"))
                .with_hint("Write it as 'schema.table', or as 'schema.*' for several")),
        };
        let rename = |text: &str| match text.split_once('=') {
            Some((source, target)) => Ok((unquoted(source), unquoted(target))),
            None => Err(Error::usage(format!("{} is not a pair of names", text.trim()))
                .with_hint("Write columns => 'source_name = target_name, …'")),
        };
        Ok(Self {
            level,
            tables: without_catalog(tables, "source.").into(),
            target: arguments.get("target").map(target).transpose()?,
            key: arguments.get("key").map(|names| items(names).map(unquoted).collect()),
            renames: items(arguments.get("columns").unwrap_or_default()).map(rename).collect::<Result<_>>()?,
        })
    }

    /// Fails if an argument that is about one table meets several.
    pub(super) fn check_fits(&self, tables: usize) -> Result<()> {
        let names_one = self.target.as_ref().is_some_and(|target| !target.name.contains('*'));
        if tables > 1 && (names_one || !self.renames.is_empty() || self.key.as_ref().is_some_and(|key| !key.is_empty()))
        {
            return Err(Error::usage(format!(
                "{} matches {tables} tables, and an argument fits only one",
                self.tables
            ))
            .with_hint("Give key, columns and a target without * for one table at a time"));
        }
        Ok(())
    }

    pub(super) fn target_of(&self, planned: &TableName) -> Option<TableName> {
        let TableName { schema, name } = self.target.as_ref()?;
        Some(TableName::new(schema.replace('*', &planned.schema), name.replace('*', &planned.name)))
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter(|item| !item.trim().is_empty())
}

fn without_catalog<'a>(name: &'a str, catalog: &str) -> &'a str {
    name.strip_prefix(catalog).filter(|rest| rest.contains('.')).unwrap_or(name)
}

fn unquoted(name: &str) -> String {
    let name = name.trim();
    let within = |open, close| name.strip_prefix(open)?.strip_suffix(close);
    within('"', '"').or(within('[', ']')).unwrap_or(name).into()
}
