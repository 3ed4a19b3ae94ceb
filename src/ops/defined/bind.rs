//! Plans a stored query again, with the attachments and views that it was written against.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use redferry_core::{Definition, Derivation, Mapping, Result, Table, TableName};

use crate::engine::Transform;
use crate::ops::Scope;
use crate::ops::sql::Queries;
use crate::source::Source;

/// The attachments and the views of a query.
type Surroundings = (BTreeMap<String, String>, Vec<String>);

pub(in crate::ops) struct Binder {
    source: Arc<dyn Source>,
    /// Tables that count as being in the target already.
    pub(in crate::ops) planned: Vec<Arc<Mapping>>,
    opened: HashMap<Surroundings, Queries>,
}

impl Binder {
    pub(in crate::ops) fn new(source: Arc<dyn Source>) -> Self {
        Self { source, planned: Vec::new(), opened: HashMap::new() }
    }

    pub(in crate::ops) async fn transform(&mut self, scope: &Scope, query: &Derivation) -> Result<Transform> {
        let surroundings = (query.attachments.clone(), query.views.clone());
        let (mut queries, is_new) = match self.opened.remove(&surroundings) {
            Some(queries) => (queries, false),
            None => (Queries::over(self.source.clone()), true),
        };
        queries.expect(&self.planned);
        if is_new {
            queries.provide(scope, query).await?;
        }
        let plan = queries.plan(scope, &query.sql).await;
        self.opened.insert(surroundings, queries);
        Transform::new(plan?, query)
    }
}

/// The table as the source's catalog would list it.
pub(in crate::ops) fn derived_table(name: TableName, definition: Definition, transform: &Transform) -> Table {
    let inputs = || transform.inputs.iter().map(|input| &input.table);
    let mut warnings = vec![what_is_compared(transform)];
    warnings.extend(transform.notes.iter().chain(inputs().flat_map(|table| &table.warnings)).cloned());
    Table {
        name,
        columns: transform.columns.clone(),
        key: transform.key.clone(),
        estimated_bytes: inputs().map(|table| table.estimated_bytes).sum(),
        warnings,
        refusal: inputs().find_map(|table| Some(table.refusal.clone()?.within(&table.name))),
        definition: Some(definition),
    }
}

fn what_is_compared(transform: &Transform) -> String {
    let mut note = "the stage and the target are compared with the result of its query".to_owned();
    let inputs: Vec<_> = transform.inputs.iter().map(|input| input.table.name.to_string()).collect();
    if !inputs.is_empty() {
        note += &format!("; what the query reads of {} is compared with the source's checksum", inputs.join(", "));
    }
    if !transform.other_inputs.is_empty() {
        let others: Vec<_> = transform.other_inputs.iter().map(String::as_str).collect();
        note += &format!("; {} is taken as it is read", others.join(", "));
    }
    if transform.is_volatile {
        note += "; the query can give other rows at another time, so verify holds to the result that was stored";
    }
    note
}
