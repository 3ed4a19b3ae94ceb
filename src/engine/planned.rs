//! A catalog with the tables that a plan has yet to make, so that queries over them can be checked beforehand.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::datasource::empty::EmptyTable;
use datafusion::error::Result as EngineResult;
use redferry_columns::loaded_schema;
use redferry_core::Mapping;

#[derive(Debug)]
pub(super) struct Planned {
    present: Arc<dyn CatalogProvider>,
    schemas: HashMap<String, Arc<Tables>>,
}

#[derive(Debug, Default)]
struct Tables {
    present: Option<Arc<dyn SchemaProvider>>,
    planned: HashMap<String, Arc<Mapping>>,
}

impl Planned {
    pub(super) fn over(present: Arc<dyn CatalogProvider>, mappings: &[Arc<Mapping>]) -> Self {
        let mut schemas: HashMap<String, Tables> = HashMap::new();
        for mapping in mappings {
            let tables = schemas.entry(mapping.target.schema.clone()).or_default();
            tables.present = present.schema(&mapping.target.schema);
            tables.planned.insert(mapping.target.name.clone(), mapping.clone());
        }
        Self { present, schemas: schemas.into_iter().map(|(name, tables)| (name, Arc::new(tables))).collect() }
    }
}

impl CatalogProvider for Planned {
    fn schema_names(&self) -> Vec<String> {
        let others = self.present.schema_names().into_iter().filter(|name| !self.schemas.contains_key(name));
        others.chain(self.schemas.keys().cloned()).collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        self.schemas.get(name).map(|tables| tables.clone() as _).or_else(|| self.present.schema(name))
    }
}

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        let others = self.present.iter().flat_map(|present| present.table_names());
        others.filter(|name| !self.planned.contains_key(name)).chain(self.planned.keys().cloned()).collect()
    }

    async fn table(&self, name: &str) -> EngineResult<Option<Arc<dyn TableProvider>>> {
        match (self.planned.get(name), &self.present) {
            (Some(mapping), _) => Ok(Some(Arc::new(EmptyTable::new(loaded_schema(mapping))))),
            (None, Some(present)) => present.table(name).await,
            (None, None) => Ok(None),
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.planned.contains_key(name) || self.present.as_ref().is_some_and(|present| present.table_exist(name))
    }
}
