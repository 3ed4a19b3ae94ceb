//! The views of modules, constraints, sequences, synonyms, principals, and the server's own objects.

use std::sync::Arc;

use super::{AZURE_SQL_DATABASE, View, ViewBuilder, visible_tables};
use crate::error::{Result, fail};
use crate::eval::context::Context;
use crate::store::{Body, ForeignKey, Login, Object, Property, Sequence, Table};
use crate::syntax::ast::Permission;
use crate::types::{Collation, Kind, Type, Value};
use crate::version::SQL_2017;

/// The ids of the principals that every database has come before it.
const FIRST_PRINCIPAL: usize = 5;

pub(super) fn find_view(context: &Context, name: &str) -> Result<Option<View>> {
    let has_server = context.instance.engine_edition != AZURE_SQL_DATABASE;
    let named = |names: &[String]| ViewBuilder::new(context, names.to_vec()).name("name", |name| name);
    Ok(Some(match name {
        "sys.objects" => objects(context),
        "sys.sql_modules" => modules(context),
        "sys.triggers" => triggers(context),
        "sys.foreign_keys" => foreign_keys(context),
        "sys.foreign_key_columns" => foreign_key_columns(context),
        "sys.check_constraints" => checks(context),
        "sys.default_constraints" => defaults(context),
        "sys.sequences" => sequences(context),
        "sys.synonyms" => synonyms(context),
        "sys.table_types" => table_types(context),
        "sys.extended_properties" => properties(context),
        "sys.database_principals" => principals(context),
        "sys.database_role_members" => role_members(context),
        "sys.database_permissions" => permissions(context),
        "sys.assemblies" => named(&context.state.assemblies).bit("is_user_defined", |_| true).build(),
        "sys.servers" if has_server => named(&context.state.linked_servers).bit("is_linked", |_| true).build(),
        "msdb.dbo.sysjobs" if has_server => match context.login {
            Login::Administrator => named(&context.state.jobs).build(),
            Login::User(_) => fail!(229, "The SELECT permission was denied on the object 'sysjobs', database 'msdb'."),
        },
        _ => return Ok(None),
    }))
}

/// A constraint or trigger goes by its table.
fn visible(context: &Context) -> impl Iterator<Item = Arc<Object>> {
    let may = |object: &Object, permission| context.login.has(permission, Some(owner(object)), None);
    let objects = context.state.objects.iter();
    objects.filter(move |object| may(object, Permission::ViewDefinition) || may(object, Permission::Select)).cloned()
}

fn owner(object: &Object) -> i32 {
    if object.parent_id == 0 { object.id } else { object.parent_id }
}

/// A row for each visible object of which `part` has something to say.
fn view_of<T: 'static>(context: &Context, part: impl Fn(&Body) -> Option<T>) -> ViewBuilder<'_, (Arc<Object>, T)> {
    ViewBuilder::new(context, visible(context).filter_map(|object| part(&object.body).map(|part| (object, part))))
        .int("object_id", |(object, _)| object.id)
}

impl<T: 'static> ViewBuilder<'_, (Arc<Object>, T)> {
    fn placed(self) -> Self {
        self.name("name", |(object, _)| &object.name)
            .int("schema_id", |(object, _)| object.schema_id)
            .int("parent_object_id", |(object, _)| object.parent_id)
    }
}

impl<T: 'static> ViewBuilder<'_, T> {
    /// T-SQL that only a login with VIEW DEFINITION on its object sees.
    pub(super) fn definition(self, get: impl Fn(&T) -> (i32, Option<String>) + 'static) -> Self {
        let ty = Type { collation: self.context.state.collation, ..Kind::NVarChar.into() };
        let login = self.context.login.clone();
        self.column("definition", ty, move |item| {
            let (id, text) = get(item);
            Value::from(text.filter(|_| login.has(Permission::ViewDefinition, Some(id), None)).as_deref())
        })
    }

    fn code(self, name: &'static str, width: usize, get: impl Fn(&T) -> &'static str + 'static) -> Self {
        let ty = Type::text(Kind::Char, width, Collation::RESOURCE);
        self.column(name, ty, move |item| format!("{:width$}", get(item)).into_bytes())
    }
}

fn objects(context: &Context) -> View {
    let tables = visible_tables(context).map(|table| (table.id, table.schema_id, table.name.clone(), 0, "U"));
    // A trigger on the database is in no schema, and so is not here.
    let in_schema = visible(context).filter(|object| object.kind() != "TR" || object.parent_id != 0);
    let others = in_schema.map(|o| (o.id, o.schema_id, o.name.clone(), o.parent_id, o.kind()));
    ViewBuilder::new(context, tables.chain(others))
        .int("object_id", |row| row.0)
        .int("schema_id", |row| row.1)
        .name("name", |row| &row.2)
        .int("parent_object_id", |row| row.3)
        .code("type", 2, |row| row.4)
        .bit("is_ms_shipped", |row| row.4 == "TT")
        .build()
}

fn modules(context: &Context) -> View {
    view_of(context, |body| if let Body::Module(module) = body { Some(module.text.clone()) } else { None })
        .definition(|(object, text)| (owner(object), text.clone()))
        .bit("uses_ansi_nulls", |_| true)
        .bit("uses_quoted_identifier", |_| true)
        .build()
}

fn triggers(context: &Context) -> View {
    view_of(context, |body| matches!(body, Body::Module(module) if module.kind == "TR").then_some(()))
        .name("name", |(object, ())| &object.name)
        .column("parent_class", Kind::TinyInt, |(object, ())| object.parent_id != 0)
        .int("parent_id", |(object, ())| object.parent_id)
        .unset(&["is_ms_shipped", "is_disabled"])
        .build()
}

fn foreign_key(body: &Body) -> Option<ForeignKey> {
    if let Body::ForeignKey(key) = body { Some(key.clone()) } else { None }
}

fn foreign_keys(context: &Context) -> View {
    view_of(context, foreign_key)
        .placed()
        .int("referenced_object_id", |(_, key)| key.referenced_id)
        .column("delete_referential_action", Kind::TinyInt, |(_, key)| key.cascades)
        .column("update_referential_action", Kind::TinyInt, |_| 0)
        .unset(&["is_disabled", "is_not_trusted"])
        .build()
}

fn foreign_key_columns(context: &Context) -> View {
    let keys = visible(context).filter_map(|object| Some((object.id, object.parent_id, foreign_key(&object.body)?)));
    let pairs = keys.flat_map(|(id, table, key)| (0..key.columns.len()).map(move |at| (id, table, key.clone(), at)));
    ViewBuilder::new(context, pairs)
        .int("constraint_object_id", |(id, ..)| *id)
        .int("constraint_column_id", |(.., at)| at + 1)
        .int("parent_object_id", |(_, table, ..)| *table)
        .int("parent_column_id", |(.., key, at)| key.columns[*at].0 + 1)
        .int("referenced_object_id", |(.., key, _)| key.referenced_id)
        .int("referenced_column_id", |(.., key, at)| key.columns[*at].1 + 1)
        .build()
}

fn checks(context: &Context) -> View {
    view_of(context, |body| if let Body::Check(text) = body { Some(text.clone()) } else { None })
        .placed()
        .definition(|(object, text)| (object.parent_id, Some(text.clone())))
        .build()
}

fn defaults(context: &Context) -> View {
    let columns = super::tables_and_types(context).flat_map(|table| {
        (0..table.columns.len())
            .map(move |at| (table.clone(), at))
            .filter(|(table, at)| table.columns[*at].default.is_some())
    });
    let text = |(table, at): &(Arc<Table>, usize)| {
        (table.id, table.columns[*at].default.as_ref().map(|script| format!("({})", script.text)))
    };
    ViewBuilder::new(context, columns)
        .int("parent_object_id", |(table, _)| table.id)
        .int("parent_column_id", |(_, at)| at + 1)
        .definition(text)
        .build()
}

fn sequences(context: &Context) -> View {
    let value = |sequence: &Sequence, number: i64| Value::variant(sequence.ty, Value::Exact(number.into()));
    view_of(context, |body| if let Body::Sequence(sequence) = body { Some(*sequence) } else { None })
        .placed()
        .column("start_value", Kind::Variant, move |(_, sequence)| value(sequence, sequence.start))
        .column("increment", Kind::Variant, move |(_, sequence)| value(sequence, sequence.step))
        .column("current_value", Kind::Variant, move |(_, sequence)| value(sequence, sequence.start))
        .since(SQL_2017, |view| view.column("last_used_value", Kind::Variant, |_| Value::Null))
        .bit("is_cycling", |(_, sequence)| sequence.cycles)
        .column("system_type_id", Kind::TinyInt, |(_, sequence)| sequence.ty.kind.system_type_id())
        .column("precision", Kind::TinyInt, |(_, sequence)| sequence.ty.precision)
        .build()
}

fn synonyms(context: &Context) -> View {
    view_of(context, |body| if let Body::Synonym(target) = body { Some(target.clone()) } else { None })
        .placed()
        .name("base_object_name", |(_, target)| target)
        .build()
}

fn table_types(context: &Context) -> View {
    let types = visible(context).filter_map(|object| match &object.body {
        Body::TableType(id, table) => Some((*id, table.clone())),
        _ => None,
    });
    ViewBuilder::new(context, types)
        .name("name", |(_, table)| &table.name)
        .int("schema_id", |(_, table)| table.schema_id)
        .int("user_type_id", |(id, _)| *id)
        .int("type_table_object_id", |(_, table)| table.id)
        .build()
}

fn properties(context: &Context) -> View {
    let is_visible = |property: &&Property| {
        context.state.tables.get(&property.table_id).is_some_and(|table| context.login.sees(table))
    };
    let text = Type::text(Kind::NVarChar, 3750, context.state.collation);
    ViewBuilder::new(context, context.state.properties.iter().filter(is_visible).cloned())
        .column("class", Kind::TinyInt, |_| 1)
        .int("major_id", |property| property.table_id)
        .int("minor_id", |property| property.column.map_or(0, |column| column + 1))
        .name("name", |property| &property.name)
        .column("value", Kind::Variant, move |property| Value::variant(text, property.value.as_str().into()))
        .build()
}

/// The positions of the users and roles that the login sees: all with VIEW DEFINITION, and else its own.
fn visible_principals(context: &Context) -> impl Iterator<Item = usize> {
    (0..context.state.users.len()).filter(|&at| match &context.login {
        Login::User(own) if !context.login.has(Permission::ViewDefinition, None, None) => {
            own.name == context.state.users[at].name || own.roles.contains(&at)
        }
        _ => true,
    })
}

fn principals(context: &Context) -> View {
    let built_in = [("public", "R"), ("dbo", "S"), ("guest", "S"), ("INFORMATION_SCHEMA", "S"), ("sys", "S")];
    let built_in = built_in.into_iter().zip(0..).map(|((name, kind), id)| (id, name.to_owned(), kind, false));
    let own = visible_principals(context).map(|at| {
        let user = &context.state.users[at];
        (FIRST_PRINCIPAL + at, user.name.clone(), if user.password.is_some() { "S" } else { "R" }, false)
    });
    ViewBuilder::new(context, built_in.chain(own).chain([(16384, "db_owner".to_owned(), "R", true)]))
        .int("principal_id", |row| row.0)
        .name("name", |row| &row.1)
        .code("type", 1, |row| row.2)
        .bit("is_fixed_role", |row| row.3)
        .build()
}

fn role_members(context: &Context) -> View {
    let pairs = visible_principals(context).flat_map(|member| {
        context.state.users[member].roles.iter().map(move |role| (FIRST_PRINCIPAL + role, FIRST_PRINCIPAL + member))
    });
    ViewBuilder::new(context, pairs.chain([(16384, 1)]))
        .int("role_principal_id", |(role, _)| *role)
        .int("member_principal_id", |(_, member)| *member)
        .build()
}

fn permissions(context: &Context) -> View {
    let grants = visible_principals(context)
        .flat_map(|at| context.state.users[at].grants.iter().map(move |grant| (at, grant.clone())));
    let of_database = grants.filter(|(_, grant)| grant.permission != Permission::ViewServerState);
    ViewBuilder::new(context, of_database)
        .column("class", Kind::TinyInt, |(_, grant)| grant.table_id.is_some())
        .description("class_desc", |(_, grant)| if grant.table_id.is_some() { "OBJECT_OR_COLUMN" } else { "DATABASE" })
        .int("major_id", |(_, grant)| grant.table_id.unwrap_or(0))
        .int("minor_id", |(_, grant)| grant.column.map_or(0, |column| column + 1))
        .int("grantee_principal_id", |(at, _)| FIRST_PRINCIPAL + at)
        .description("permission_name", |(_, grant)| match grant.permission {
            Permission::Select => "SELECT",
            Permission::ViewDefinition => "VIEW DEFINITION",
            Permission::ViewServerState => "VIEW SERVER STATE",
            Permission::ViewDatabaseState => "VIEW DATABASE STATE",
            Permission::ViewChangeTracking => "VIEW CHANGE TRACKING",
            Permission::Unmask => "UNMASK",
        })
        .code("state", 1, |(_, grant)| if grant.granted { "G" } else { "D" })
        .build()
}
