//! Errors of planning, with the name that was probably meant.

use datafusion::common::utils::quote_identifier;
use datafusion::common::{SchemaError, TableReference};
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;
use redferry_core::Error;

use super::Query;
use crate::engine::fault::from_engine;
use crate::suggest::nearest;

const MOST_COLUMNS_NAMED: usize = 12;

pub(super) fn explained(error: DataFusionError, context: &SessionContext, query: &Query) -> Error {
    if let DataFusionError::SchemaError(cause, _) = error.find_root()
        && let SchemaError::FieldNotFound { field, valid_fields } = cause.as_ref()
    {
        let error = Error::usage(format!("no column is named {}", field.quoted_flat_name()));
        let mut names: Vec<_> = valid_fields.iter().map(|column| column.name.as_str()).collect();
        return match nearest(&field.name, &names).and_then(|near| valid_fields.iter().find(|it| it.name == *near)) {
            Some(near) if near.name == field.name => {
                error.with_hint(format!("The nearest is {}", near.quoted_flat_name()))
            }
            Some(near) => error.with_hint(format!("The nearest is {}", quote_identifier(&near.name))),
            None if names.is_empty() => error.with_hint("Text is written in single quotes"),
            None => {
                if names.len() > MOST_COLUMNS_NAMED {
                    names.splice(MOST_COLUMNS_NAMED.., ["and more that DESCRIBE lists"]);
                }
                error.with_hint(format!("There are {}", names.join(", ")))
            }
        };
    }
    let error = from_engine(error);
    if error.hint().is_some() || !error.message().contains("table '") || !error.message().ends_with("not found") {
        return error;
    }
    let state = context.state();
    let named = query.parse().ok().and_then(|statement| state.resolve_table_references(&statement).ok());
    let missing = named.into_iter().flatten().find(|table| !context.table_exist(table.clone()).unwrap_or(false));
    match missing.and_then(|table| nearest_table(context, &table)) {
        Some(near) => error.with_hint(format!("The nearest is {near}")),
        None => error.with_hint(
            "A table is named source.schema.table, stage.schema.table or target.schema.table; SHOW TABLES lists them",
        ),
    }
}

/// Every table of the catalogs that are open.
fn table_names(context: &SessionContext) -> Vec<TableReference> {
    let mut names = Vec::new();
    for (catalog, schemas) in context.catalog_names().iter().filter_map(|it| Some((it, context.catalog(it)?))) {
        for (schema, tables) in schemas.schema_names().iter().filter_map(|it| Some((it, schemas.schema(it)?))) {
            let full = |table| TableReference::full(catalog.as_str(), schema.as_str(), table);
            names.extend(tables.table_names().into_iter().map(full));
        }
    }
    names.sort();
    names
}

/// As a user would write it, which is without the parts that go without saying.
fn written(table: &TableReference) -> String {
    table.to_quoted_string().trim_start_matches("datafusion.").trim_start_matches("public.").into()
}

/// The table's own name decides, and its catalog and schema choose among equals.
fn nearest_table(context: &SessionContext, wanted: &TableReference) -> Option<String> {
    // A catalog is opened only when it is named, so a mistyped one has no tables to look at.
    if let TableReference::Full { catalog, schema, table } = wanted
        && let Some(near) =
            nearest(catalog, ["source", "stage", "target"]).filter(|_| context.catalog(catalog).is_none())
    {
        return Some(written(&TableReference::full(near, schema.clone(), table.clone())));
    }
    let mut tables = table_names(context);
    let catalog = wanted.catalog().or(wanted.schema());
    if tables.iter().any(|table| table.catalog() == catalog) {
        tables.retain(|table| table.catalog() == catalog);
    }
    let name = nearest(wanted.table(), tables.iter().map(TableReference::table))?;
    let equals = tables.iter().filter(|table| table.table() == name).map(written);
    equals.min_by_key(|table| strsim::osa_distance(table, &wanted.to_string()))
}
