//! Turns the `MIGRATE`s of a plan into definitions. A table belongs to the statement that names it or, if none does, to
//! the first whose wildcard matches it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use redferry_core::{
    Catalog, Definition, Derivation, Error, ErrorKind, Mapping, Policy, Result, Table, TableName, TargetNames,
};

use super::declared::Declared;
use super::syntax::{At, Clauses, Pattern, Place, Shape, Side, Sql};
use super::tables::Names;
use crate::engine::Transform;
use crate::ops::Scope;
use crate::ops::defined::{Binder, derived_table};
use crate::state::{Defined, Definitions, Matcher, NamePattern, Rule, select_all};
use crate::suggest::nearest;

#[derive(Clone)]
pub(super) struct Intake {
    pub(super) definitions: Definitions,
    /// The tables that statements of this plan name without a wildcard.
    reserved: Vec<NamePattern>,
    /// The patterns of the statements so far.
    earlier: Vec<NamePattern>,
    /// How many of the rules, from the first, are this plan's.
    own_rules: usize,
    taken: BTreeSet<TableName>,
    filled: HashMap<TableName, (TableName, Place)>,
}

/// What a `MIGRATE` is checked against.
pub(super) struct Surroundings<'a> {
    /// With the statement's own settings.
    pub(super) scope: &'a Scope,
    pub(super) catalog: &'a Catalog,
    /// The names that the source's tables have without a plan.
    pub(super) usual: &'a [Names],
    pub(super) published: &'a [Names],
    pub(super) declared: &'a Declared,
    pub(super) binder: &'a mut Binder,
}

/// The tables of one `MIGRATE`.
#[derive(Default)]
pub(super) struct Taken {
    pub(super) tables: Vec<Names>,
    /// Of those that can be copied.
    pub(super) mappings: Vec<Arc<Mapping>>,
    /// The patterns by which `sync` will judge a new table.
    pub(super) patterns: BTreeSet<NamePattern>,
    pub(super) except: BTreeSet<NamePattern>,
}

impl Surroundings<'_> {
    fn usual_name<'a>(&'a self, table: &'a TableName) -> &'a TableName {
        self.catalog.position(table).map_or(table, |at| &self.usual[at].1)
    }

    /// A round changes its tables side by side, so a query over one of them would see the round before.
    fn check_inputs(&self, transform: &Transform) -> Result<()> {
        let migrated =
            || self.published.iter().map(|(_, target)| target).chain(self.binder.planned.iter().map(|it| &it.target));
        let is_migrated =
            |name: &&String| name.starts_with("stage.") || migrated().any(|table| **name == format!("target.{table}"));
        match transform.other_inputs.iter().find(is_migrated) {
            Some(name) => Err(Error::usage(format!("a table's query cannot read {name}, which each round changes"))
                .with_hint("Read the source's table instead")),
            None => Ok(()),
        }
    }
}

impl Intake {
    pub(super) fn new<'a>(definitions: Definitions, all: impl Iterator<Item = &'a Clauses>) -> Self {
        let named = all.flat_map(|clauses| &clauses.tables).filter(|pattern| !pattern.is_glob);
        let (earlier, taken, filled) = Default::default();
        Self { definitions, reserved: named.map(Pattern::stored).collect(), earlier, own_rules: 0, taken, filled }
    }

    pub(super) async fn take(&mut self, clauses: &Clauses, around: &mut Surroundings<'_>) -> Result<Taken> {
        let (shape, catalog) = (&clauses.shape, around.catalog);
        if let Some(pattern) = clauses.tables.iter().find(|pattern| pattern.side == Some(Side::Target)) {
            return Err(pattern.place.fault("MIGRATE takes tables of the source").with_hint("The target follows INTO"));
        }
        let policy =
            clauses.options.iter().rfind(|option| option.name == "on_unfit").map(|it| it.value.parse::<Policy>());
        let (schema, table) = destination(shape)?;
        let is_single = table.is_some() || shape.query.is_some();
        let is_open = !is_single && (clauses.tables.is_empty() || clauses.tables.iter().any(|pattern| pattern.is_glob));
        let reserved = if is_open { self.reserved.as_slice() } else { &[] };
        let rule = Rule {
            tables: match clauses.tables.as_slice() {
                [] => vec![NamePattern { parts: vec!["*".into()], is_glob: true }],
                patterns => patterns.iter().map(Pattern::stored).collect(),
            },
            except: clauses.except.iter().map(Pattern::stored).chain(reserved.iter().cloned()).collect(),
            schema,
            template: template(shape, policy.transpose()?, around.declared),
        };
        let mut chosen = clauses.choose(around.usual, Some(Side::Source), "table")?;
        let mut wanted = Vec::new();
        if let (Some(query), Some(name), true) = (&shape.query, &table, clauses.tables.is_empty()) {
            let target = TableName::new(rule.schema.clone().unwrap_or_default(), name);
            let query = rule.template.query.clone().map(|own| Derivation { sql: query.text.clone(), ..own });
            wanted.push(self.named(None, true, Definition { target, query, ..rule.template.clone() }, around));
        } else {
            if is_single && chosen.len() != 1 {
                let message = format!("{} tables cannot go into one", chosen.len());
                return Err(clauses.place.fault(message).with_hint(
                    "Name one table, or give INTO only a schema; a query of several is MIGRATE INTO target.schema.table AS …",
                ));
            }
            let reserved = Matcher::new(reserved)?;
            chosen.retain(|(name, is_named)| {
                *is_named || is_single || !(reserved.matches(name) || self.taken.contains(name))
            });
            let changes_nothing =
                clauses.tables.is_empty() && rule.schema.is_none() && rule.template == Definition::default();
            let stored: BTreeMap<_, _> = match changes_nothing {
                true => self.definitions.completed(catalog)?.into_iter().map(|it| (it.name.clone(), it)).collect(),
                false => self.kept_from_wildcards(&chosen, is_single, around.scope),
            };
            for (name, is_named) in &chosen {
                let mut definition = rule.define(catalog, name, around.usual_name(name));
                definition.target.name = table.clone().unwrap_or(definition.target.name);
                if let (Some(query), Some(written)) = (&mut definition.query, &shape.query) {
                    query.sql.clone_from(&written.text);
                }
                wanted.push(match stored.get(name) {
                    Some(stored) => stored.clone(),
                    None => self.named(Some(name), *is_named || is_single, definition, around),
                });
            }
            if is_open && !changes_nothing {
                self.remember(rule.clone());
            }
        }
        let earlier = self.earlier.iter().filter(|_| is_open);
        let mut taken = Taken { except: rule.except.iter().chain(earlier).cloned().collect(), ..Taken::default() };
        if !clauses.tables.is_empty() || shape.query.is_none() {
            taken.except.retain(|pattern| !rule.tables.contains(pattern));
            self.earlier.extend(rule.tables.iter().filter(|pattern| pattern.is_glob).cloned());
            taken.patterns.extend(rule.tables);
        }
        let mut columns = BTreeSet::new();
        for defined in wanted {
            self.claim(&defined, clauses, around)?;
            taken.mappings.extend(map(&defined, clauses, around, &mut columns).await?.map(Arc::new));
            taken.tables.push((defined.name.clone(), defined.definition.target.clone()));
            self.definitions.put(defined);
        }
        let is_unknown = |name: &&At<String>| !taken.mappings.is_empty() && !columns.contains(&name.value);
        shape.named.iter().find(is_unknown).map_or(Ok(()), |name| Err(no_column(name, &columns, "the table")))?;
        Ok(taken)
    }

    /// A wildcard never takes the mask off a table that an earlier plan has named.
    fn kept_from_wildcards(
        &self,
        chosen: &[(TableName, bool)],
        is_single: bool,
        scope: &Scope,
    ) -> BTreeMap<TableName, Defined> {
        let matched = chosen.iter().filter(|(_, is_named)| !is_named && !is_single);
        let stored = matched.filter_map(|(name, _)| self.definitions.get(name));
        let kept = stored.filter(|stored| stored.is_named && stored.definition.query.is_some()).inspect(|stored| {
            scope.notice(format_args!("{} keeps its stored query; a MIGRATE that names it changes that", stored.name));
        });
        kept.map(|stored| (stored.name.clone(), stored.clone())).collect()
    }

    fn remember(&mut self, rule: Rule) {
        let rules = &mut self.definitions.rules;
        rules.extract_if(self.own_rules.., |stored| stored.tables == rule.tables).for_each(drop);
        rules.insert(self.own_rules, rule);
        self.own_rules += 1;
    }

    /// A source table's name goes to its first use. A copy that only moves keeps it, if it is plain or if wildcards place it.
    fn named(
        &self,
        base: Option<&TableName>,
        is_named: bool,
        mut definition: Definition,
        around: &Surroundings<'_>,
    ) -> Defined {
        let target = &definition.target;
        let Some(base) = base else {
            let name = TableName::new(&target.schema, format!("{} (query)", target.name));
            return Defined { name, is_named, definition };
        };
        let second = TableName::new(&base.schema, format!("{} (as {target})", base.name));
        let published =
            || around.published.iter().find(|(source, _)| source == base).map(|(_, target)| (target, false));
        let stored = self.definitions.get(base).map(|it| (&it.definition.target, it.definition.query.is_some()));
        let is_free =
            |(held, has_query): (&TableName, bool)| held == target || !(has_query || definition.query.is_some());
        let (held, is_taken) = (stored.or_else(published), self.taken.contains(base));
        let is_new = !is_taken && self.definitions.get(&second).is_none();
        let follows_wildcards = !is_named && self.definitions.get(base).is_some_and(|stored| !stored.is_named);
        if is_new && (follows_wildcards || held.is_none_or(is_free)) {
            return Defined { name: base.clone(), is_named, definition };
        }
        if let Some((held, _)) = held.filter(|_| is_new) {
            around.scope.notice(format_args!("warning: {target} is a second copy of {base}, which still goes into {held} too; INTO target.{held} would replace that one"));
        }
        let sql = select_all(around.catalog, base, around.usual_name(base));
        definition.query.get_or_insert(Derivation { sql, base: Some(base.clone()), ..Derivation::default() });
        Defined { name: second, is_named, definition }
    }

    fn claim(&mut self, defined: &Defined, clauses: &Clauses, around: &Surroundings<'_>) -> Result<()> {
        let (name, target) = (&defined.name, &defined.definition.target);
        let place = clauses.shape.into.as_ref().map_or(clauses.place, |into| into.place);
        if let Some((other, earlier)) = self.filled.insert(target.clone(), (name.clone(), place)) {
            let message = format!("{target} is filled from {other} on line {}", earlier.line());
            return Err(place.fault(message).with_hint("Give one of them another name with INTO"));
        }
        let owner = around.published.iter().find(|(source, held)| held == target && source != name);
        if let Some((owner, _)) = owner.filter(|_| !around.scope.settings.replace) {
            return Err(place
                .fault(format_args!("{target} is the copy of {owner}"))
                .with_hint("Choose another name, or add WITH (replace = true)"));
        }
        self.taken.insert(name.clone());
        Ok(())
    }
}

/// The schema and the table that `INTO` gives.
fn destination(shape: &Shape) -> Result<(Option<String>, Option<String>)> {
    let Some(into) = &shape.into else { return Ok((None, None)) };
    let (schema, table) = (into.parts[0].to_lowercase(), into.parts.get(1).map(|table| table.to_lowercase()));
    let is_any_table = into.is_glob && table.as_deref() == Some("*") && !schema.contains(['*', '?']);
    if into.side == Some(Side::Source) || (into.is_glob && !is_any_table) {
        return Err(into.place.fault("INTO takes target.schema or target.schema.table"));
    }
    let table = table.filter(|_| !is_any_table);
    let name = TableName::new(&schema, table.as_deref().unwrap_or("t"));
    if schema == "redferry" || TargetNames::new([&name]).get(&name) != Some(&name) {
        return Err(into.place.fault(format_args!("{} is no name for a table in Redshift", into.text())).with_hint(
            "Names have at most 127 bytes, and the schemas redferry, information_schema and pg_… are reserved",
        ));
    }
    Ok((Some(schema), table))
}

fn template(shape: &Shape, policy: Option<Policy>, declared: &Declared) -> Definition {
    let written = shape.query.as_ref().or(shape.filter.as_ref());
    let has_query = written.is_some() || shape.repartition.is_some() || !shape.sort.is_empty();
    let query = has_query.then(|| Derivation {
        sql: shape.filter.as_ref().map(|filter| format!(" WHERE {}", filter.text)).unwrap_or_default(),
        repartition: shape.repartition.clone(),
        sort: shape.sort.clone(),
        ..written.map(|sql| declared.needed_by(std::slice::from_ref(sql))).unwrap_or_default()
    });
    let columns = shape.columns.iter().cloned().collect();
    Definition { target: TableName::default(), design: shape.design.clone(), policy, columns, query }
}

/// `None` for a table that cannot be copied, which its run will report. It adds the table's columns to `known`.
async fn map(
    defined: &Defined,
    clauses: &Clauses,
    around: &mut Surroundings<'_>,
    known: &mut BTreeSet<String>,
) -> Result<Option<Mapping>> {
    let (Defined { name, definition, .. }, shape) = (defined.clone(), &clauses.shape);
    let target = definition.target.clone();
    let table = match &definition.query {
        Some(query) => {
            let locate = |error| {
                let filter = |filter: &Sql| Some(filter.after(query.sql.strip_suffix(&filter.text)?));
                match (&shape.query, shape.filter.as_ref().and_then(filter)) {
                    (Some(written), _) => written.locate(error),
                    (None, Some(filter)) => filter.locate(error.within(&name)),
                    (None, None) => error.within(&name).within(clauses.place),
                }
            };
            let transform = around.binder.transform(around.scope, query).await;
            let transform = transform.and_then(|it| around.check_inputs(&it).map(|()| it)).map_err(locate)?;
            derived_table(name.clone(), definition, &transform)
        }
        None => Table { definition: Some(definition), ..around.catalog.table(&name).cloned().unwrap_or_default() },
    };
    if table.refusal.is_some() {
        return Ok(None);
    }
    let columns: BTreeSet<_> = table.columns.iter().map(|column| column.name.to_lowercase()).collect();
    // With wildcards, a rule of COLUMNS holds for the tables that have the column.
    let is_rule = |name: &str| shape.columns.iter().any(|(ruled, _)| ruled == name);
    let mentions = |name: &str| shape.named.iter().filter(|other| other.value == name).count();
    let is_missing =
        |it: &&At<String>| !columns.contains(&it.value) && mentions(&it.value) > usize::from(is_rule(&it.value));
    if let Some(missing) = shape.named.iter().find(is_missing) {
        return Err(no_column(missing, &columns, &name.to_string()));
    }
    known.extend(columns);
    match Mapping::new(&table, target, around.scope.settings.on_unfit.unwrap_or_default()) {
        Err(error) if error.kind() == ErrorKind::Usage => Err(error.within(name).within(clauses.place)),
        mapping => Ok(mapping.ok()),
    }
}

fn no_column(name: &At<String>, columns: &BTreeSet<String>, table: &str) -> Error {
    let error = name.place.fault(format_args!("{table} has no column {}", name.value));
    match nearest(&name.value, columns) {
        Some(near) => error.with_hint(format!("The nearest is {near}")),
        None => error.with_hint("Clauses name the columns of the table that arrives, after any AS SELECT"),
    }
}
