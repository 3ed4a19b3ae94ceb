//! Resolves the names of tables, views, routines and types.

use redferry_core::schema::{Declarations, ModuleKind};
use redferry_core::{Mapping, SqlType, TableName};

use super::collation::{Collation, Stored, Text};
use super::database::{Entry, Kind};
use super::types::Family;
use super::{Callable, Engine, Field, Result, Translator, qualified, routine};
use crate::syntax::ast::{DataType, Definition, Name, Size, Span, StatementKind, TableBody};
use crate::{Note, Status, syntax};

/// A table, a view, a `#temp` table or a `@table` variable.
#[derive(Debug, Clone)]
pub(super) struct Relation<'a> {
    /// The target's name, quoted and qualified.
    pub sql: String,
    /// Those that the target stores.
    pub columns: Vec<Field>,
    /// For a table of the source.
    pub mapping: Option<&'a Mapping>,
    pub declarations: Option<&'a Declarations>,
    pub is_view: bool,
}

/// Whether two names are the same in any letter case.
pub fn is_same(first: &str, second: &str) -> bool {
    first.eq_ignore_ascii_case(second) || (!first.is_ascii() && first.to_lowercase() == second.to_lowercase())
}

impl<'a> Translator<'a> {
    fn home(&self) -> Option<&'a str> {
        self.current_module().map(|module| module.name.schema.as_str())
    }

    /// The object of this name, or the one that this synonym stands for. It records the need.
    pub fn find(&mut self, name: &Name, span: Span) -> Result<Option<&'a Entry<'a>>> {
        self.check_place(name, span)?;
        let mut entry = self.database.find(name, self.home(), false);
        let is_at_home = name.qualifier(1).is_none() && entry.is_some_and(|own| !is_same(&own.name.schema, "dbo"));
        if self.is_dynamic && !self.is_expanding() && is_at_home {
            self.review(
                span,
                format!("which {name} is meant depends on the caller's default schema; dbo's comes first"),
            );
            entry = self.database.find(name, None, false).or(entry);
        }
        if let Some(Entry { kind: Kind::Synonym(base), .. }) = entry {
            let unreadable = |_| self.manual(span, format!("the synonym {name} stands for no name; correct it"));
            let base = syntax::parse_name(base).map_err(unreadable)?;
            self.check_place(&base, span)?;
            entry = self.database.find(&base, None, false).filter(|entry| !matches!(entry.kind, Kind::Synonym(_)));
            entry.ok_or_else(|| self.missing(&base, span))?;
        }
        self.needs.extend(entry.map(|entry| entry.name.clone()));
        Ok(entry)
    }

    fn check_place(&self, name: &Name, span: Span) -> Result<()> {
        let own = self.database.input.schema.database.as_deref();
        let text = match (name.qualifier(3), name.qualifier(2)) {
            (Some(server), _) => format!("{name} is on the linked server {server}; copy it, or use a federated query"),
            (_, Some(other)) if !own.is_some_and(|own| is_same(own, other)) => {
                format!("{name} is in another database; migrate that too, and name the object as the target does")
            }
            _ => return Ok(()),
        };
        Err(self.manual(span, text))
    }

    pub fn missing(&self, name: &Name, span: Span) -> Note {
        let is_system = match name.qualifier(1) {
            Some(schema) if is_same(schema, "sys") || is_same(schema, "information_schema") => true,
            _ => ["sysobjects", "syscolumns", "sysindexes", "sysusers"].iter().any(|old| is_same(old, name.last())),
        };
        let text = if is_system {
            format!("{name} describes SQL Server itself; read Redshift's SVV_ and SYS_ views in its place")
        } else if self.current_module().is_none() {
            format!("a column's definition in Redshift cannot use {name}; give the value in each statement")
        } else if name.last().starts_with(['#', '@']) {
            format!("{name} is not created here, so its columns are unknown; create it in the same routine")
        } else {
            format!("{name} is not among the tables and objects being converted; add it, or remove this use")
        };
        self.manual(span, text)
    }

    /// Looks through synonyms, and records the need. It is manual if missing, or if it is a manual view.
    pub fn relation(&mut self, name: &Name, span: Span) -> Result<Relation<'a>> {
        if let Some(temporary) = self.temporary(&routine::key(name)) {
            return Ok(temporary.clone());
        }
        let entry = self.find(name, span)?.ok_or_else(|| self.missing(name, span))?;
        match entry.kind {
            Kind::Table(mapping) => return Ok(self.table(mapping)),
            Kind::Module(module) if module.kind == ModuleKind::View => {}
            _ => return Err(self.manual(span, format!("{name} is no table or view; correct the name"))),
        }
        let circular = || self.manual(span, format!("the view {} depends on itself; break the circle", entry.name));
        let converted = self.database.converted(entry).ok_or_else(circular)?;
        let Some(view) = &converted.object.view else {
            return Err(
                self.manual(span, format!("it reads the view {}, which is manual; convert that first", entry.name))
            );
        };
        self.is_repeatable &= view.is_repeatable;
        if converted.object.status() == Status::Review {
            self.review(span, format!("it reads the view {}, and shares its doubts", entry.name));
        }
        let (sql, columns) = (qualified(&entry.target), converted.columns.clone());
        Ok(Relation { sql, columns, mapping: None, declarations: None, is_view: true })
    }

    pub fn table(&self, mapping: &'a Mapping) -> Relation<'a> {
        let columns = mapping.columns.iter().map(|column| {
            let collation = column.source.collation.as_deref().map(|name| Collation::named(Some(name)));
            let field = self.field(&column.source.name, column.source.sql_type, column.nullable);
            let text = self.column_text(field.sql_type, collation, column.ignores_case);
            Field { target: column.name.clone(), text, ..field }
        });
        let (sql, declarations) = (qualified(&mapping.target), self.database.input.schema.tables.get(&mapping.source));
        Relation { sql, columns: columns.collect(), mapping: Some(mapping), declarations, is_view: false }
    }

    /// A column of a table that the object makes itself, with the collation that such a table gets.
    pub fn field(&self, name: &str, sql_type: SqlType, nullable: bool) -> Field {
        let text = self.column_text(sql_type, None, self.database.collation.ignores_case);
        Field { name: name.to_owned(), target: name.to_lowercase(), sql_type, nullable, is_exact: true, text }
    }

    fn column_text(&self, sql_type: SqlType, collation: Option<Collation>, ignores_case: bool) -> Text {
        if !sql_type.is_text() {
            return Text { stored: Stored::Sensitive, ..Text::default() };
        }
        let is_native = ignores_case && self.database.input.engine == Engine::Redshift;
        let stored = if is_native { Stored::Insensitive } else { Stored::Sensitive };
        Text { collation: collation.or(Some(self.database.collation)), stored, ..Text::default() }
    }

    /// Looks through synonyms, and records the need. It is `None` if the source has no such routine.
    pub fn callable(&mut self, name: &Name, span: Span) -> Result<Option<Callable<'a>>> {
        let Some(entry @ Entry { kind: Kind::Module(module), .. }) = self.find(name, span)? else { return Ok(None) };
        if !matches!(module.kind, ModuleKind::Procedure | ModuleKind::Function) {
            return Ok(None);
        }
        let converted = self.database.converted(entry).map(|converted| &converted.object);
        let (routine, returns) = match entry.parsed(module) {
            Ok((Definition::Procedure(routine), _)) => (routine, None),
            Ok((Definition::Function(routine, returns), _)) => (routine, Some(returns)),
            _ => return Err(self.manual(span, format!("it calls {}, which is manual; convert that first", entry.name))),
        };
        Ok(Some(Callable { module, target: &entry.target, routine, returns, converted }))
    }

    /// The source's and the target's name of a sequence. It records the need.
    pub fn sequence(&mut self, name: &Name, span: Span) -> Result<(&'a TableName, &'a TableName)> {
        let entry = self.find(name, span)?.filter(|entry| matches!(entry.kind, Kind::Sequence(_)));
        let entry = entry.ok_or_else(|| self.missing(name, span))?;
        self.database.converted(entry);
        Ok((entry.name, &entry.target))
    }

    /// A built-in or alias type as declared, so a bare `varchar` is 1 long.
    pub fn data_type(&mut self, data_type: &DataType, span: Span) -> Result<SqlType> {
        self.sized_type(data_type, 1, span)
    }

    /// `bare_length` is that of a text or binary type that states none.
    pub fn sized_type(&mut self, data_type: &DataType, bare_length: u32, span: Span) -> Result<SqlType> {
        let name = &data_type.name;
        let small = |number: u32| u8::try_from(number).unwrap_or(u8::MAX);
        let is_decimal = ["decimal", "numeric"].iter().any(|decimal| is_same(decimal, name.last()));
        let (length, precision, scale) = match data_type.size {
            Size::Unstated if is_decimal => (None, 18, 0),
            Size::Unstated => (Some(bare_length), 53, 7),
            Size::Max => (None, 0, 0),
            Size::One(size) => (Some(size), small(size), if is_decimal { 0 } else { small(size) }),
            Size::Two(precision, scale) => (None, small(precision), small(scale)),
        };
        let is_system = name.qualifier(1).is_none_or(|schema| is_same(schema, "sys"));
        let built_in = SqlType::from_name(name.last(), length, precision, scale);
        if let Some(built_in) =
            built_in.filter(|found| is_system && found.limit().is_none_or(|n| (1..=8000).contains(&n)))
        {
            return Ok(built_in);
        }
        match self.find_type(name) {
            Some(Kind::AliasType(alias)) => Ok(alias.base),
            _ => {
                Err(self.manual(span, format!("the type {name} is unknown, or its size is wrong; use a built-in type")))
            }
        }
    }

    /// The columns of the table type of this name, if there is one.
    pub fn table_type(&mut self, name: &Name) -> Option<TableBody> {
        let Kind::TableType(text) = self.find_type(name)? else { return None };
        syntax::parse_batch(text, syntax::Options::default()).ok()?.into_iter().find_map(|statement| {
            let StatementKind::Define(definition) = statement.kind else { return None };
            if let Definition::TableType { body, .. } = *definition { Some(body) } else { None }
        })
    }

    fn find_type(&mut self, name: &Name) -> Option<Kind<'a>> {
        let entry = self.database.find(name, self.home(), true)?;
        self.database.converted(entry);
        Some(entry.kind)
    }
}
