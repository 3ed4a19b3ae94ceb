//! `ATTACH`: another source, some files, or a PostgreSQL or MySQL database, under a name of the user's choice.

mod csv;
mod csv_reader;
mod files;
mod lookup;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::catalog::{CatalogProvider, TableProvider};
use datafusion::common::TableReference;
use datafusion::prelude::SessionContext;
use redferry_core::{Error, Result};

use self::csv_reader::CsvOptions;
pub(super) use self::files::{parquet_columns, parquet_table};
use super::Notify;
use super::catalogs::{Catalog, Unlisted, default_catalog};
use super::fault::from_engine;
use crate::location::Aws;
use crate::source::SourceSpec;

const RESERVED: [&str; 7] = ["source", "stage", "target", "redferry", "datafusion", "public", "information_schema"];

/// What a location stands for. It prints without its password.
enum Spec {
    Lookup(redferry_lookup::Address),
    Other(SourceSpec, CsvOptions),
}

impl Spec {
    fn parse(location: &str) -> Result<Self> {
        if let Some(address) = redferry_lookup::Address::parse(location) {
            return address.map(Self::Lookup);
        }
        if location.trim().is_empty() {
            return Err(Error::usage("the location is empty").with_hint("Give a path, an s3:// URL or a server"));
        }
        let (location, options) = CsvOptions::split_off(location)?;
        Ok(Self::Other(SourceSpec::parse(location)?, options))
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lookup(address) => address.fmt(f),
            Self::Other(source, _) => source.fmt(f),
        }
    }
}

/// A location that opens the same again, but for its password.
pub(crate) fn stored_location(location: &str) -> String {
    let options = CsvOptions::split_off(location).map_or("", |(path, _)| &location[path.len()..]);
    shown_location(location) + options
}

/// A location as it may be shown: without its password, and nothing of one that cannot be read.
pub(crate) fn shown_location(location: &str) -> String {
    Spec::parse(location).map_or_else(|_| "<an address that cannot be read>".into(), |spec| spec.to_string())
}

#[derive(Clone)]
enum Opened {
    Table(Arc<dyn TableProvider>),
    /// With the schema whose tables go by `name.table` too.
    Catalog(Arc<Catalog>, Option<String>),
}

/// The shown location of each attached name, and what is there. It is kept in the context's configuration.
#[derive(Clone, Default)]
struct Attached(HashMap<String, (String, Opened)>);

impl Attached {
    fn to(context: &SessionContext) -> Self {
        context.copied_config().get_extension::<Self>().as_deref().cloned().unwrap_or_default()
    }
}

/// Opens `location`, and makes it the table or the catalog `name` of the context. The same location again is opened
/// anew, so that a changed file or a new table is seen.
pub(crate) async fn attach(
    context: &SessionContext,
    location: &str,
    name: &str,
    aws: &Aws,
    connections: usize,
    notify: &Notify,
) -> Result<()> {
    let (name, spec) = (name.to_lowercase(), Spec::parse(location)?);
    check_free(context, &name, &spec.to_string())?;
    keep(context, name, spec.to_string(), open(&spec, aws, connections, notify).await?)
}

/// Attaches to `other` all that is attached to `context`, without opening it again.
pub(super) fn share(context: &SessionContext, other: &SessionContext) -> Result<()> {
    Attached::to(context).0.into_iter().try_for_each(|(name, (location, opened))| {
        check_free(other, &name, &location)?;
        keep(other, name, location, opened)
    })
}

fn keep(context: &SessionContext, name: String, location: String, opened: Opened) -> Result<()> {
    register(context, &name, opened.clone()).map_err(from_engine)?;
    let mut attached = Attached::to(context);
    attached.0.insert(name, (location, opened));
    context.state_ref().write().config_mut().set_extension(Arc::new(attached));
    Ok(())
}

fn check_free(context: &SessionContext, name: &str, location: &str) -> Result<()> {
    let is_used = context.catalog(name).is_some()
        || default_catalog(context).is_some_and(|catalog| catalog.schema(name).is_some())
        || context.table_exist(TableReference::bare(name)).unwrap_or(false);
    let fault = match Attached::to(context).0.get(name) {
        _ if name.is_empty() => "the name is empty".into(),
        _ if RESERVED.contains(&name) => format!("the name {name} is reserved"),
        _ if !is_used => return Ok(()),
        Some((held, _)) if held == location => return Ok(()),
        Some((held, _)) => format!("the name {name} is taken by {held}"),
        None => format!("the name {name} is taken by a table, a view or a schema"),
    };
    Err(Error::usage(fault).with_hint("Attach it under another name"))
}

async fn open(spec: &Spec, aws: &Aws, connections: usize, notify: &Notify) -> Result<Opened> {
    let source = match spec {
        Spec::Lookup(address) => return lookup::open(address).await,
        Spec::Other(source, options) => {
            if let SourceSpec::File(location, _) = source
                && let Some(table) = files::open(location, options, aws).await?
            {
                return Ok(Opened::Table(table));
            }
            source.open(super::CONNECTIONS_OF_A_QUERY).await.map_err(|error| match source {
                SourceSpec::File(file, _)
                    if ![".bacpac", ".sql"].iter().any(|end| file.to_string().to_lowercase().ends_with(end)) =>
                {
                    error.with_hint("A file of rows must be named .csv, .tsv, .txt or .parquet")
                }
                _ => error,
            })?
        }
    };
    Ok(Opened::Catalog(Arc::new(Catalog::of_source(&source, connections, notify, true)), Some("dbo".into())))
}

fn register(context: &SessionContext, name: &str, opened: Opened) -> datafusion::error::Result<()> {
    match opened {
        Opened::Table(table) => {
            context.deregister_table(TableReference::bare(name))?;
            context.register_table(TableReference::bare(name), table)?;
        }
        Opened::Catalog(catalog, default_schema) => {
            // To DataFusion, `name.table` is a table of the schema `name` in the default catalog.
            let tables = default_schema.and_then(|schema| catalog.schema(&schema.to_lowercase()));
            if let Some((default_catalog, tables)) = default_catalog(context).zip(tables) {
                default_catalog.register_schema(name, Arc::new(Unlisted(tables)))?;
            }
            context.register_catalog(name, catalog);
        }
    }
    Ok(())
}
