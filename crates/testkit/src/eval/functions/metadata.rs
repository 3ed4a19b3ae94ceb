//! Functions that ask about the server, the catalog, permissions and variants.

use std::ops::RangeInclusive;

use super::exactly;
use crate::error::{Result, fail, refuse};
use crate::eval::binder::Binder;
use crate::eval::context::{Context, Instance};
use crate::eval::scalar::Scalar;
use crate::store::{DATABASE_ID, Table};
use crate::syntax::ast::Permission;
use crate::syntax::split_name;
use crate::types::{Collation, Kind, Type, Value};
use crate::version::{self, SQL_2016};

/// Answers from its arguments, all of which it gets as text.
type Lookup = fn(&Context, &[Option<&str>]) -> Result<Value>;

impl Binder {
    pub(super) fn metadata_function(&mut self, name: &str, arguments: &[Scalar]) -> Result<Option<Scalar>> {
        let (int, variant) = (Type::from(Kind::Int), Type::from(Kind::Variant));
        let sysname = Type::sysname(self.context.state.collation);
        let (counts, ty, lookup): (RangeInclusive<usize>, Type, Lookup) = match name {
            "SQL_VARIANT_PROPERTY" => return self.variant_property(exactly(name, arguments)?).map(Some),
            "SERVERPROPERTY" => (1..=1, variant, server_property),
            "COLLATIONPROPERTY" => (2..=2, variant, collation_property),
            "COLUMNPROPERTY" => (3..=3, int, column_property),
            "HAS_PERMS_BY_NAME" => (3..=5, int, has_permission),
            "MIN_ACTIVE_ROWVERSION" => (0..=0, Type::sized(Kind::Binary, 8), min_active_row_version),
            "CHANGE_TRACKING_CURRENT_VERSION" => {
                (0..=0, Kind::BigInt.into(), |context, _| Ok(version_number(context.state.change_version)))
            }
            "CHANGE_TRACKING_MIN_VALID_VERSION" => (1..=1, Kind::BigInt.into(), |context, given| {
                let tracking = table_by_id(context, given[0]).and_then(|table| table.tracking.as_ref());
                Ok(version_number(tracking.map(|tracking| tracking.min_valid_version)))
            }),
            "DATABASEPROPERTYEX" => (2..=2, variant, database_property),
            "DB_ID" => (0..=1, Kind::SmallInt.into(), database_id),
            "DB_NAME" => (0..=1, sysname, database_name),
            "OBJECT_ID" => (1..=2, int, object_id),
            "OBJECT_NAME" => {
                (1..=1, sysname, |context, given| Ok(table_by_id(context, given[0]).map(|table| &*table.name).into()))
            }
            "SCHEMA_ID" => {
                (1..=1, int, |context, given| Ok(given[0].and_then(|name| context.state.schema_id(name)).into()))
            }
            "SCHEMA_NAME" => (0..=1, sysname, schema_name),
            "TYPE_NAME" => (1..=1, sysname, type_name),
            _ => return Ok(None),
        };
        if !counts.contains(&arguments.len()) {
            fail!(
                189,
                "The {} function requires {} to {} arguments.",
                name.to_lowercase(),
                counts.start(),
                counts.end()
            );
        }
        self.nondeterministic = true;
        let (context, text) = (self.context.clone(), Type::from(Kind::NVarChar));
        let arguments = arguments.iter().map(|argument| self.coerce(argument.clone(), text)).collect::<Result<_>>()?;
        let answer = Scalar::combine(arguments, ty, move |values| {
            let given: Vec<_> = values.iter().map(|value| (!value.is_null()).then(|| value.string(&text))).collect();
            lookup(&context, &given.iter().map(Option::as_deref).collect::<Vec<_>>())
        });
        Ok(Some(Scalar { nullable: true, ..answer }))
    }

    fn variant_property(&self, [value, property]: [Scalar; 2]) -> Result<Scalar> {
        let (text, collation) = (Type::from(Kind::NVarChar), self.context.state.collation);
        let name = move |name: &str| Value::variant(Type::sysname(collation), name.into());
        Ok(self.coerce(value, Kind::Variant)?.zip(
            self.coerce(property, text)?,
            Kind::Variant,
            move |value, property| {
                let Value::Variant(variant) = value else { unreachable!("{value:?} was converted to sql_variant") };
                let base = &variant.0;
                Ok(match property.string(&text).to_ascii_lowercase().as_str() {
                    "basetype" => name(base.kind.name()),
                    "precision" => integer_variant(base.precision),
                    "scale" => integer_variant(base.scale),
                    "maxlength" => integer_variant(base.max_length()),
                    "collation" if base.kind.is_text() => name(&base.collation.to_string()),
                    "collation" => Value::Null,
                    other => refuse!("the variant property {other}"),
                })
            },
        ))
    }
}

fn integer_variant(number: impl Into<Value>) -> Value {
    Value::variant(Kind::Int.into(), number.into())
}

fn keyword(argument: Option<&str>) -> String {
    argument.unwrap_or("NULL").to_ascii_uppercase()
}

fn id(argument: Option<&str>) -> Option<i32> {
    argument?.parse().ok()
}

fn table_by_id<'a>(context: &'a Context, argument: Option<&str>) -> Option<&'a Table> {
    context.state.tables.get(&id(argument)?).map(|table| &**table).filter(|table| context.login.sees(table))
}

fn table_by_name<'a>(context: &'a Context, argument: Option<&str>) -> Option<&'a Table> {
    context.state.table(&split_name(argument?)).ok().map(|table| &**table).filter(|table| context.login.sees(table))
}

fn server_property(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let text = |text: &str| Value::variant(Type::sysname(Collation::SERVER), text.into());
    Ok(match keyword(given[0]).as_str() {
        "PRODUCTVERSION" => text(&version::product_version(context.version())),
        "ENGINEEDITION" => integer_variant(context.instance.engine_edition),
        "SERVERNAME" => text(Instance::NAME),
        "COLLATION" => text(&Collation::SERVER.to_string()),
        other => refuse!("the server property {other}"),
    })
}

fn version_number(version: Option<i64>) -> Value {
    version.map_or(Value::Null, |version| Value::Exact(version.into()))
}

fn min_active_row_version(context: &Context, _: &[Option<&str>]) -> Result<Value> {
    let lowest = context.state.active_row_versions.iter().min().copied();
    Ok(lowest.unwrap_or(context.state.last_row_version + 1).to_be_bytes().to_vec().into())
}

fn database_property(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let text = |text: &str| Value::variant(Type::sysname(Collation::SERVER), text.into());
    Ok(match keyword(given[1]).as_str() {
        _ if !given[0].is_some_and(|name| name.eq_ignore_ascii_case(&context.state.name)) => Value::Null,
        "UPDATEABILITY" => text(if context.state.read_only { "READ_ONLY" } else { "READ_WRITE" }),
        other => refuse!("the database property {other}"),
    })
}

fn collation_property(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let collation = given[0].and_then(|name| context.collation(name).ok());
    match keyword(given[1]).as_str() {
        "CODEPAGE" => Ok(integer_variant(collation.map(|collation| i32::from(collation.code_page().0)))),
        other => refuse!("the collation property {other}"),
    }
}

fn column_property(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let column = table_by_id(context, given[0])
        .and_then(|table| Some(&table.columns[context.state.column_position(table, given[1]?).ok()?]));
    match keyword(given[2]).as_str() {
        "ISDETERMINISTIC" => {
            Ok(column.and_then(|column| column.computed.as_ref()).map(|computed| computed.deterministic).into())
        }
        other => refuse!("the column property {other}"),
    }
}

fn has_permission(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let (state, login) = (&context.state, &context.login);
    let permission = match keyword(given[2]).as_str() {
        "SELECT" => Permission::Select,
        "VIEW DEFINITION" => Permission::ViewDefinition,
        "VIEW CHANGE TRACKING" => Permission::ViewChangeTracking,
        "UNMASK" if context.version() < SQL_2016 => return Ok(Value::Null),
        "UNMASK" => Permission::Unmask,
        other => refuse!("the permission {other}"),
    };
    let on_column = |table: &Table, column| login.has(permission, Some(table.id), Some(column));
    let table = || table_by_name(context, given[0]);
    Ok(Value::from(match (keyword(given[1]).as_str(), &given[3..]) {
        ("DATABASE", []) => {
            let is_current = |name| matches!(&split_name(name)[..], [only] if only.eq_ignore_ascii_case(&state.name));
            given[0].is_none_or(is_current) && login.has(permission, None, None)
        }
        ("OBJECT", []) => table().is_some_and(|table| {
            login.has(permission, Some(table.id), None)
                && (0..table.columns.len()).all(|column| on_column(table, column))
        }),
        // The column's name is taken as it is, so brackets round it find nothing.
        ("OBJECT", [Some(column), class]) if keyword(*class) == "COLUMN" => table()
            .is_some_and(|table| state.column_position(table, column).is_ok_and(|column| on_column(table, column))),
        (class, _) => refuse!("HAS_PERMS_BY_NAME for class {class} with {} arguments", given.len()),
    }))
}

fn database_id(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let is_current = given.iter().all(|name| name.is_some_and(|name| name.eq_ignore_ascii_case(&context.state.name)));
    Ok(is_current.then_some(DATABASE_ID).into())
}

fn database_name(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    Ok(given.iter().all(|argument| id(*argument) == Some(DATABASE_ID)).then_some(&*context.state.name).into())
}

fn object_id(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    if given[0].is_some_and(|name| name.to_ascii_lowercase().starts_with("sys.")) {
        refuse!("OBJECT_ID of a system object");
    }
    let wants_table = given[1..].iter().all(|kind| keyword(*kind).trim() == "U");
    Ok(table_by_name(context, given[0]).filter(|_| wants_table).map(|table| table.id).into())
}

fn schema_name(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let position = given.first().map_or(Some(0), |argument| usize::try_from(id(*argument)? - 1).ok());
    Ok(position.and_then(|position| context.state.schemas.get(position)).map(String::as_str).into())
}

/// Like the catalog, it hides an alias type from a login without VIEW DEFINITION.
fn type_name(context: &Context, given: &[Option<&str>]) -> Result<Value> {
    let id = id(given[0]);
    let kind = Kind::all().find(|kind| Some(kind.user_type_id().into()) == id && context.instance.has_kind(*kind));
    let alias = || context.visible_aliases().find(|alias| Some(alias.id) == id).map(|alias| alias.name.as_str());
    Ok(kind.map(Kind::name).or_else(alias).into())
}
