//! The views of indexes, partitions, space and statistics.

use std::sync::Arc;

use super::{View, ViewBuilder, tables_and_types};
use crate::eval::context::Context;
use crate::store::{Index, Table};
use crate::syntax::ast::IndexRole;
use crate::types::{Kind, Type, Value};

const PRIMARY_FILEGROUP: i32 = 1;

#[derive(Clone)]
struct TableIndex(Arc<Table>, usize);

impl TableIndex {
    fn all(context: &Context) -> impl Iterator<Item = Self> {
        tables_and_types(context).flat_map(|table| (0..table.indexes.len()).map(move |at| Self(table.clone(), at)))
    }

    fn get(&self) -> &Index {
        &self.0.indexes[self.1]
    }

    fn kind(&self) -> (u8, &'static str) {
        match (self.get().id, self.get().role == IndexRole::Columnstore) {
            (0, _) => (0, "HEAP"),
            (1, false) => (1, "CLUSTERED"),
            (_, false) => (2, "NONCLUSTERED"),
            (1, true) => (5, "CLUSTERED COLUMNSTORE"),
            (_, true) => (6, "NONCLUSTERED COLUMNSTORE"),
        }
    }
}

pub(super) fn indexes(context: &Context) -> View {
    ViewBuilder::new(context, TableIndex::all(context))
        .int("object_id", |index| index.0.id)
        .name("name", |index| &index.get().name)
        .int("index_id", |index| index.get().id)
        .column("type", Kind::TinyInt, |index| index.kind().0)
        .description("type_desc", |index| index.kind().1)
        .bit("is_unique", |index| index.get().is_unique())
        .int("data_space_id", |index| index.get().partitioning.as_ref().map_or(PRIMARY_FILEGROUP, |by| by.scheme.id))
        .bit("is_primary_key", |index| index.get().role == IndexRole::PrimaryKey)
        .bit("is_unique_constraint", |index| index.get().role == IndexRole::UniqueConstraint)
        .unset(&["ignore_dup_key", "is_disabled", "is_hypothetical", "has_filter"])
        .build()
}

pub(super) fn index_columns(context: &Context) -> View {
    let entries = TableIndex::all(context).flat_map(|owner| {
        let index = owner.get();
        let mut columns: Vec<usize> =
            index.keys.iter().map(|key| key.0).chain(index.included.iter().copied()).collect();
        // The partitioning column is listed even when it is no part of the index, and for a heap too.
        let partitioning = index.partitioning.as_ref().map(|by| by.column).filter(|column| !columns.contains(column));
        columns.extend(partitioning);
        columns.into_iter().enumerate().map(move |(position, column)| (owner.clone(), position, column))
    });
    ViewBuilder::new(context, entries)
        .int("object_id", |(index, ..)| index.0.id)
        .int("index_id", |(index, ..)| index.get().id)
        .int("index_column_id", |(_, position, _)| position + 1)
        .int("column_id", |(.., column)| column + 1)
        .column(
            "key_ordinal",
            Kind::TinyInt,
            |(index, position, _)| if *position < index.get().keys.len() { position + 1 } else { 0 },
        )
        .column("partition_ordinal", Kind::TinyInt, |(index, _, column)| {
            index.get().partitioning.as_ref().is_some_and(|by| by.column == *column)
        })
        .bit("is_descending_key", |(index, position, _)| index.get().keys.get(*position).is_some_and(|key| key.1))
        .bit("is_included_column", |(index, _, column)| index.get().included.contains(column))
        .build()
}

struct Partition {
    index: TableIndex,
    number: usize,
    rows: usize,
}

impl Partition {
    fn all(context: &Context) -> impl Iterator<Item = Self> {
        TableIndex::all(context).flat_map(|index| {
            let counts = index.get().rows_per_partition(index.0.rows());
            counts.into_iter().zip(1..).map(move |(rows, number)| Self { index: index.clone(), number, rows })
        })
    }

    fn id(&self) -> i64 {
        i64::from(self.index.0.id) << 26 | i64::from(self.index.get().id) << 16 | (self.number as i64) << 2
    }

    /// The pages in rows, and the pages of large values if there can be any.
    fn pages(&self) -> (usize, Option<usize>) {
        const ENTRIES_PER_INDEX_PAGE: usize = 300;
        const COLUMNSTORE_COMPRESSION: usize = 4;
        let (table, index) = (&self.index.0, self.index.get());
        let share = |pages: usize| (pages * self.rows).div_ceil(table.rows().len().max(1));
        let (in_row, large) = (share(table.layout().pages.len()), share(table.layout().lob_pages));
        match index.role {
            IndexRole::Columnstore => (0, Some((in_row + large).div_ceil(COLUMNSTORE_COMPRESSION))),
            _ if index.id > 1 => (self.rows.div_ceil(ENTRIES_PER_INDEX_PAGE), None),
            _ => (in_row, (large > 0 || table.columns.iter().any(|column| column.ty.is_large())).then_some(large)),
        }
    }
}

pub(super) fn partitions(context: &Context) -> View {
    ViewBuilder::new(context, Partition::all(context))
        .column("partition_id", Kind::BigInt, Partition::id)
        .int("object_id", |partition| partition.index.0.id)
        .int("index_id", |partition| partition.index.get().id)
        .int("partition_number", |partition| partition.number)
        .column("hobt_id", Kind::BigInt, Partition::id)
        .column("rows", Kind::BigInt, |partition| partition.rows)
        .column("data_compression", Kind::TinyInt, |partition| {
            if partition.index.get().role == IndexRole::Columnstore { 3 } else { 0 }
        })
        .build()
}

pub(super) fn allocation_units(context: &Context) -> View {
    const IN_ROW: u8 = 1;
    const LOB: u8 = 2;
    let units = Partition::all(context).flat_map(|partition| {
        let (in_row, large) = partition.pages();
        [(partition.id(), IN_ROW, in_row)].into_iter().chain(large.map(|pages| (partition.id(), LOB, pages)))
    });
    // A unit with any pages also has an IAM page.
    let used = |pages: usize| pages + usize::from(pages > 0);
    ViewBuilder::new(context, units)
        .column("allocation_unit_id", Kind::BigInt, |(container, kind, _)| container + i64::from(*kind))
        .column("type", Kind::TinyInt, |(_, kind, _)| *kind)
        .description("type_desc", |(_, kind, _)| if *kind == IN_ROW { "IN_ROW_DATA" } else { "LOB_DATA" })
        .column("container_id", Kind::BigInt, |(container, ..)| *container)
        .column("total_pages", Kind::BigInt, move |(.., pages)| used(pages.next_multiple_of(8)))
        .column("used_pages", Kind::BigInt, move |(.., pages)| used(*pages))
        .column("data_pages", Kind::BigInt, |(_, kind, pages)| if *kind == IN_ROW { *pages } else { 0 })
        .build()
}

pub(super) fn partition_schemes(context: &Context) -> View {
    ViewBuilder::new(context, context.state.partition_schemes.clone())
        .name("name", |scheme| &scheme.name)
        .int("data_space_id", |scheme| scheme.id)
        .int("function_id", |scheme| scheme.function.id)
        .build()
}

pub(super) fn partition_functions(context: &Context) -> View {
    ViewBuilder::new(context, context.state.partition_functions.clone())
        .name("name", |function| &function.name)
        .int("function_id", |function| function.id)
        .int("fanout", |function| function.boundaries.len() + 1)
        .bit("boundary_value_on_right", |function| function.range_right)
        .build()
}

pub(super) fn partition_range_values(context: &Context) -> View {
    let functions = context.state.partition_functions.iter();
    ViewBuilder::new(
        context,
        functions.flat_map(|function| (0..function.boundaries.len()).map(|at| (function.clone(), at))),
    )
    .int("function_id", |(function, _)| function.id)
    .int("boundary_id", |(_, at)| at + 1)
    .int("parameter_id", |_| 1)
    .column("value", Kind::Variant, |(function, at)| Value::variant(function.input, function.boundaries[*at].clone()))
    .build()
}

/// Empty, with no error, for statistics that do not exist or that the login may not read.
pub(super) fn histogram(context: &Context, table_id: i32, statistics_id: i32) -> View {
    let steps = context.state.tables.get(&table_id).and_then(|table| {
        let index = table.indexes.iter().find(|index| index.id == statistics_id)?;
        let column = index.keys.first().map(|key| key.0).filter(|column| context.login.can_select(table, *column))?;
        let ty = table.columns[column].stored_type();
        Some(index.histogram.iter().cloned().zip(1_i32..).map(move |(step, number)| (step, number, ty)))
    });
    let real = |rows: f32| Value::Float(rows.into());
    ViewBuilder::new(context, steps.into_iter().flatten())
        .int("object_id", move |_| table_id)
        .int("stats_id", move |_| statistics_id)
        .int("step_number", |(_, number, _)| *number)
        .column("range_high_key", Kind::Variant, |(step, _, ty)| match &step.high_key {
            variant @ Value::Variant(_) => variant.clone(),
            Value::Hierarchy(node) => Value::variant(Type::sized(Kind::VarBinary, 892), node.bytes.clone().into()),
            key => Value::variant(*ty, key.clone()),
        })
        .column("range_rows", Kind::Real, move |(step, ..)| real(step.range_rows as f32))
        .column("equal_rows", Kind::Real, move |(step, ..)| real(step.equal_rows as f32))
        .column("distinct_range_rows", Kind::BigInt, |(step, ..)| step.distinct_range_rows)
        .column("average_range_rows", Kind::Real, move |(step, ..)| {
            real(step.range_rows.max(1) as f32 / step.distinct_range_rows.max(1) as f32)
        })
        .build()
}
