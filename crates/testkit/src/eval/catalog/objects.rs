//! The views of databases, schemas, tables, columns, types and security policies.

use std::sync::Arc;

use super::{View, ViewBuilder, tables_and_types, visible_tables};
use crate::eval::context::Context;
use crate::store::{Column, DATABASE_ID, DBO_SCHEMA, SYS_SCHEMA, SYSNAME_TYPE, Table};
use crate::syntax::ast::Permission;
use crate::types::{Collation, Kind, Type, Value, temporal};
use crate::version::{SQL_2014, SQL_2016, SQL_2017, SQL_2025};

pub(super) fn databases(context: &Context) -> View {
    let sysname = Type::sysname(Collation::SERVER);
    let system =
        ["master", "tempdb", "model", "msdb"].into_iter().zip(1..).map(|(name, id)| (id, name.to_owned(), None));
    ViewBuilder::new(context, system.chain([(DATABASE_ID, context.state.name.clone(), Some(context.state.clone()))]))
        .column("name", sysname, |(_, name, _)| Value::from(name.as_str()))
        .int("database_id", |(id, ..)| *id)
        .int("source_database_id", |_| Value::Null)
        .column("create_date", Kind::DateTime, |(.., state)| {
            Value::moment(state.as_ref().map_or(temporal::YEAR_1900, |state| state.created))
        })
        .column("collation_name", sysname, |(.., state)| {
            Value::from(state.as_ref().map_or(Collation::SERVER, |state| state.collation).to_string().as_str())
        })
        .bit("is_read_only", |(.., state)| state.as_ref().is_some_and(|state| state.read_only))
        .unset(&["is_in_standby"])
        .column("snapshot_isolation_state", Kind::TinyInt, |(.., state)| {
            state.as_ref().is_some_and(|state| state.allows_snapshot)
        })
        .bit("is_read_committed_snapshot_on", |(.., state)| {
            state.as_ref().is_some_and(|state| state.read_committed_snapshot)
        })
        .build()
}

pub(super) fn restores(context: &Context) -> View {
    let name = Value::from(context.state.name.as_str());
    ViewBuilder::new(context, context.state.restores.iter().copied().zip(1_i32..))
        .int("restore_history_id", |(_, id)| *id)
        .column("restore_date", Kind::DateTime, |(ticks, _)| Value::moment(*ticks))
        .column("destination_database_name", Type::sysname(Collation::SERVER), move |_| name.clone())
        .build()
}

pub(super) fn schemas(context: &Context) -> View {
    ViewBuilder::new(context, context.state.schemas.iter().cloned().zip(1_i32..))
        .name("name", |(name, _)| name)
        .int("schema_id", |(_, id)| *id)
        .build()
}

pub(super) fn tables(context: &Context) -> View {
    ViewBuilder::new(context, visible_tables(context))
        .name("name", |table| &table.name)
        .int("object_id", |table| table.id)
        .int("schema_id", |table| table.schema_id)
        .column("type", Type::text(Kind::Char, 2, Collation::RESOURCE), |_| b"U ".to_vec())
        .description("type_desc", |_| "USER_TABLE")
        .unset(&["is_ms_shipped", "is_filetable", "is_replicated", "is_tracked_by_cdc"])
        .since(SQL_2014, |view| view.bit("is_memory_optimized", |table| table.memory_optimized))
        .since(SQL_2016, |view| {
            view.unset(&["is_external"])
                .column("temporal_type", Kind::TinyInt, |_| 0)
                .int("history_table_id", |_| Value::Null)
        })
        .since(SQL_2017, |view| view.unset(&["is_node", "is_edge"]))
        .build()
}

pub(super) fn tracked_tables(context: &Context) -> View {
    let versions =
        |table: Arc<Table>| table.tracking.as_ref().map(|own| (table.id, own.begin_version, own.min_valid_version));
    ViewBuilder::new(context, visible_tables(context).filter_map(versions))
        .int("object_id", |(id, ..)| *id)
        .column("begin_version", Kind::BigInt, |&(_, begin, _)| Value::Exact(begin.into()))
        .column("min_valid_version", Kind::BigInt, |&(.., oldest)| Value::Exact(oldest.into()))
        .build()
}

fn collation_name(ty: &Type) -> Value {
    ty.kind.is_text().then(|| ty.collation.to_string()).as_deref().into()
}

/// The columns that `sys.columns` and `sys.types` share.
fn facets<T: 'static>(view: ViewBuilder<T>, ty: fn(&T) -> Type) -> ViewBuilder<T> {
    let sysname = Type::sysname(view.context.state.collation);
    view.column("system_type_id", Kind::TinyInt, move |item| ty(item).kind.system_type_id())
        .column("max_length", Kind::SmallInt, move |item| ty(item).max_length())
        .column("precision", Kind::TinyInt, move |item| ty(item).precision)
        .column("scale", Kind::TinyInt, move |item| ty(item).scale)
        .column("collation_name", sysname, move |item| collation_name(&ty(item)))
}

pub(super) struct TableColumn(Arc<Table>, usize);

impl TableColumn {
    fn get(&self) -> &Column {
        &self.0.columns[self.1]
    }
}

pub(super) fn columns(context: &Context, wanted: fn(&Column) -> bool) -> ViewBuilder<'_, TableColumn> {
    let all = tables_and_types(context)
        .flat_map(|table| (0..table.columns.len()).map(move |at| TableColumn(table.clone(), at)));
    let view = ViewBuilder::new(context, all.filter(|column| wanted(column.get())))
        .int("object_id", |column| column.0.id)
        .name("name", |column| &column.get().name)
        .int("column_id", |column| column.1 + 1)
        .int("user_type_id", |column| {
            column.get().alias.as_ref().map_or(column.get().ty.kind.user_type_id().into(), |alias| alias.id)
        });
    facets(view, |column| column.get().ty)
        .bit("is_nullable", |column| column.get().nullable)
        .bit("is_ansi_padded", |column| column.get().ty.kind.has_length() || column.get().ty.kind == Kind::Variant)
        .bit("is_identity", |column| column.get().identity.is_some())
        .bit("is_computed", |column| column.get().computed.is_some())
        .unset(&["is_rowguidcol", "is_filestream", "is_replicated", "is_xml_document", "is_sparse", "is_column_set"])
        .since(SQL_2016, |view| {
            view.column("generated_always_type", Kind::TinyInt, |_| 0)
                .int("encryption_type", |column| {
                    column.get().encryption.as_ref().map(|how| if how.deterministic { 1 } else { 2 })
                })
                .unset(&["is_hidden"])
                .bit("is_masked", |column| column.get().mask.is_some() && column.get().computed.is_none())
        })
        .since(SQL_2017, |view| view.int("graph_type", |_| Value::Null))
        .since(SQL_2025, |view| {
            view.int("vector_dimensions", |column| {
                (column.get().ty.kind == Kind::Vector).then(|| column.get().ty.length)
            })
        })
}

pub(super) fn computed_columns(context: &Context) -> View {
    columns(context, |column| column.computed.is_some())
        .bit("is_persisted", |column| column.get().computed.as_ref().is_some_and(|computed| computed.persisted))
        .definition(|column| {
            (column.0.id, column.get().computed.as_ref().map(|computed| format!("({})", computed.script.text)))
        })
        .build()
}

pub(super) fn identity_columns(context: &Context) -> View {
    let value =
        |column: &TableColumn, number: Option<i128>| Value::variant(column.get().ty, number.map(Value::Exact).into());
    columns(context, |column| column.identity.is_some())
        .column("seed_value", Kind::Variant, move |column| {
            value(column, column.get().identity.map(|(seed, _)| seed.into()))
        })
        .column("increment_value", Kind::Variant, move |column| {
            value(column, column.get().identity.map(|(_, step)| step.into()))
        })
        .column("last_value", Kind::Variant, move |column| value(column, column.0.last_identity))
        .build()
}

pub(super) fn masked_columns(context: &Context) -> View {
    columns(context, |column| column.mask.is_some() && column.computed.is_none())
        .name("masking_function", |column| column.get().mask.as_ref().map_or("", |mask| &mask.function))
        .build()
}

struct TypeRow {
    name: String,
    id: i32,
    schema_id: i32,
    ty: Type,
    nullable: bool,
}

pub(super) fn types(context: &Context) -> View {
    let built_in = Kind::all().filter(|kind| context.instance.has_kind(*kind)).map(|kind| {
        let ty = match kind {
            Kind::Vector => Type::sized(kind, 1998),
            _ if kind.is_decimal() => Type::decimal(kind, 38, 38),
            _ => Type::text(kind, kind.longest(), context.state.collation),
        };
        TypeRow {
            name: kind.name().into(),
            id: kind.user_type_id().into(),
            schema_id: SYS_SCHEMA,
            ty,
            nullable: kind != Kind::RowVersion,
        }
    });
    let aliases = context.visible_aliases().map(|alias| TypeRow {
        name: alias.name.clone(),
        id: alias.id,
        schema_id: alias.schema_id,
        ty: alias.base,
        nullable: alias.nullable,
    });
    let view = ViewBuilder::new(context, built_in.chain(aliases))
        .name("name", |row| &row.name)
        .int("user_type_id", |row| row.id)
        .int("schema_id", |row| row.schema_id);
    facets(view, |row| row.ty)
        .bit("is_nullable", |row| row.nullable)
        .bit("is_user_defined", |row| row.id > SYSNAME_TYPE)
        .bit("is_assembly_type", |row| row.ty.kind.is_clr())
        .unset(&["is_table_type"])
        .build()
}

/// The tables with a policy, which a login sees only with VIEW DEFINITION on the database.
fn filtered_tables(context: &Context) -> ViewBuilder<'_, (Arc<Table>, String)> {
    let visible = context.login.has(Permission::ViewDefinition, None, None);
    let tables = visible_tables(context).filter(|table| visible && table.row_filter.is_some());
    // Object ids are spaced apart, which leaves the one after a table's free for its policy.
    ViewBuilder::new(context, tables.map(|table| (table.clone(), format!("{}_policy", table.name))))
        .int("object_id", |(table, _)| table.id + 1)
}

pub(super) fn security_policies(context: &Context) -> View {
    filtered_tables(context)
        .name("name", |(_, policy)| policy)
        .int("schema_id", |_| DBO_SCHEMA)
        .bit("is_enabled", |_| true)
        .bit("is_schema_bound", |_| true)
        .build()
}

pub(super) fn security_predicates(context: &Context) -> View {
    filtered_tables(context)
        .int("security_predicate_id", |_| 1)
        .int("target_object_id", |(table, _)| table.id)
        .column(
            "predicate_definition",
            Type { collation: context.state.collation, ..Kind::NVarChar.into() },
            |(table, _)| Value::from(table.row_filter.as_ref().map(|script| script.text.as_str())),
        )
        .int("predicate_type", |_| 0)
        .description("predicate_type_desc", |_| "FILTER")
        .build()
}
