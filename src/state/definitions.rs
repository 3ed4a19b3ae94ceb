//! What plans have said about tables. Every later verb follows it, so a masked column stays masked in `sync`.

use std::path::Path;

use redferry_core::{Catalog, Definition, Derivation, Error, Result, TableName, quote_redshift};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::stored;

const FILE: &str = "definitions.json";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Definitions {
    /// Sorted by name.
    tables: Vec<Defined>,
    /// For the tables that the source gains later. The first that matches holds.
    pub(crate) rules: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Defined {
    /// What the state and the reports call it: the source table's name or, for a second use of one, a name of its own.
    pub(crate) name: TableName,
    /// Whether the plan named it, rather than matched it with a wildcard.
    pub(crate) is_named: bool,
    pub(crate) definition: Definition,
}

/// A `MIGRATE` of many tables.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) tables: Vec<NamePattern>,
    pub(crate) except: Vec<NamePattern>,
    pub(crate) schema: Option<String>,
    /// Its query, if it has one, lacks the `SELECT * FROM table` at its start.
    pub(crate) template: Definition,
}

/// Schema and table, or a table in any schema.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct NamePattern {
    pub(crate) parts: Vec<String>,
    pub(crate) is_glob: bool,
}

/// Some patterns, ready to be held against many names.
pub(crate) struct Matcher(Regex);

impl Definitions {
    pub(crate) fn read(state: &Path) -> Result<Self> {
        stored::read_file(&state.join(FILE)).map(Option::unwrap_or_default)
    }

    pub(crate) fn write(&self, state: &Path) -> Result<()> {
        stored::write_file(&state.join(FILE), self)
    }

    pub(crate) fn tables(&self) -> &[Defined] {
        &self.tables
    }

    pub(crate) fn get(&self, name: &TableName) -> Option<&Defined> {
        self.tables.binary_search_by(|table| table.name.cmp(name)).ok().map(|at| &self.tables[at])
    }

    /// Takes the place of whatever had its name or its target.
    pub(crate) fn put(&mut self, table: Defined) {
        self.tables.retain(|other| other.name != table.name && other.definition.target != table.definition.target);
        let at = self.tables.partition_point(|other| other.name < table.name);
        self.tables.insert(at, table);
    }

    /// Whether `target` is a copy that the table has left behind under an earlier name.
    pub(crate) fn has_left(&self, name: &TableName, target: &TableName) -> bool {
        self.get(name).is_some_and(|table| table.definition.target != *target)
    }

    /// These definitions, and those that the rules give to the catalog's other tables.
    pub(crate) fn completed(&self, catalog: &Catalog) -> Result<Vec<Defined>> {
        let (mut all, names) = (self.tables.clone(), catalog.target_names());
        let matchers = |rule: &Rule| Ok((Matcher::new(&rule.tables)?, Matcher::new(&rule.except)?));
        let matchers = self.rules.iter().map(matchers).collect::<Result<Vec<_>>>()?;
        for name in catalog.tables.iter().map(|table| &table.name).filter(|name| self.get(name).is_none()) {
            let found = matchers.iter().position(|(tables, except)| tables.matches(name) && !except.matches(name));
            if let Some((at, target)) = found.zip(names.get(name)) {
                let definition = self.rules[at].define(catalog, name, target);
                all.push(Defined { name: name.clone(), is_named: false, definition });
            }
        }
        Ok(all)
    }
}

impl Rule {
    /// `usual` is the target name that the table has without a plan.
    pub(crate) fn define(&self, catalog: &Catalog, table: &TableName, usual: &TableName) -> Definition {
        let complete = |query: Derivation| Derivation {
            sql: select_all(catalog, table, usual) + &query.sql,
            base: Some(table.clone()),
            ..query
        };
        let target = TableName::new(self.schema.as_ref().unwrap_or(&usual.schema), &usual.name);
        Definition { target, query: self.template.query.clone().map(complete), ..self.template.clone() }
    }
}

/// A query finds a source table by its name in lower case or, where that would clash, by its usual target name.
pub(crate) fn select_all(catalog: &Catalog, table: &TableName, usual: &TableName) -> String {
    let lower = |name: &TableName| TableName::new(name.schema.to_lowercase(), name.name.to_lowercase());
    let lowered = lower(table);
    let clashes = || catalog.tables.iter().any(|other| other.name != *table && lower(&other.name) == lowered);
    let name = if lowered != *usual && clashes() { usual } else { &lowered };
    format!("SELECT * FROM source.{}.{}", quote_redshift(&name.schema), quote_redshift(&name.name))
}

impl Matcher {
    pub(crate) fn new<'a>(patterns: impl IntoIterator<Item = &'a NamePattern>) -> Result<Self> {
        let translate = |pattern: &NamePattern| {
            let part = |text: &String| match regex::escape(text) {
                glob if pattern.is_glob => glob.replace(r"\*", r"[^\x00]*").replace(r"\?", r"[^\x00]"),
                name => name,
            };
            let parts: Vec<_> = pattern.parts.iter().map(part).collect();
            if parts.len() == 2 { parts.join(r"\x00") } else { format!(r"[^\x00]*\x00{}", parts.concat()) }
        };
        let any = patterns.into_iter().map(translate).collect::<Vec<_>>().join("|");
        Regex::new(&format!("(?i)^(?:{any})$")).map(Self).map_err(|_| Error::usage("the list of tables is too long"))
    }

    pub(crate) fn matches(&self, table: &TableName) -> bool {
        self.0.is_match(&format!("{}\0{}", table.schema, table.name))
    }
}
