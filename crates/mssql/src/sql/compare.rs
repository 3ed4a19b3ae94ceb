//! Sums by bucket, the rows of some buckets, and profiles, as T-SQL.

use redferry_core::{Buckets, Column, Profile, TargetType};

use super::checksum::{Applied, measures};
use super::{Rows, Select, column_name};

impl Rows {
    fn meeting(&self, condition: String) -> Self {
        let filter = match &self.filter {
            Some(filter) => format!("({filter}) AND {condition}"),
            None => condition,
        };
        Self { filter: Some(filter), ..self.clone() }
    }
}

/// Names the hash `h.v`.
fn hash_applies(hash: &Applied<String>) -> String {
    format!("{} CROSS APPLY (VALUES ({})) AS h (v)", hash.applies, hash.value)
}

/// Queries for the remainder, the count and the sum of each bucket under `modulus` that lies `within` the others.
pub(crate) fn bucket_sums(rows: &Rows, hash: &Applied<String>, within: &Buckets, modulus: u64) -> Vec<Select> {
    let query = |condition| {
        let Rows { source, filter, .. } = rows.meeting(condition);
        let rest = format!(
            "FROM {source} AS t{} CROSS APPLY (VALUES (h.v % {modulus})) AS b (v) WHERE {} GROUP BY b.v {}",
            hash_applies(hash),
            filter.unwrap_or_default(),
            super::ONE_CORE
        );
        Select::texts(&["b.v", "COUNT_BIG(*)", "SUM(CONVERT(decimal(38,0), h.v))"], &rest)
    };
    within.conditions("h.v").into_iter().map(query).collect()
}

/// Sets of rows that together are those `within` the buckets.
pub(crate) fn bucket_rows(rows: &Rows, columns: &[Column], hash: &Applied<String>, within: &Buckets) -> Vec<Rows> {
    let names = columns.iter().map(column_name).collect::<Vec<_>>().join(", ");
    let chosen = |condition| {
        let Rows { source, filter, .. } = rows.meeting(condition);
        let (applies, filter) = (hash_applies(hash), filter.unwrap_or_default());
        Rows::of_query(&format!("SELECT {names} FROM {source} AS t{applies} WHERE {filter}"))
    };
    within.conditions("h.v").into_iter().map(chosen).collect()
}

/// The count of rows, and then for each column what [`Profile::parse`] takes.
pub(crate) fn profiles(rows: &Rows, columns: &[Column], exact_floats: bool) -> Select {
    let measured = measures(columns, exact_floats);
    let mut totals = vec!["COUNT_BIG(*)".to_owned()];
    for (column, measure) in columns.iter().zip(&measured.value) {
        let target_type = TargetType::of(column.sql_type);
        let measure = format!("CONVERT(decimal(38,{}), {measure})", Profile::scale(target_type));
        totals.extend(["COUNT_BIG", "MIN", "MAX"].map(|function| format!("{function}({measure})")));
        totals.push(if Profile::has_sum(target_type) { format!("SUM({measure})") } else { "NULL".into() });
    }
    Select::texts(&totals, &rows.clauses(&measured.applies))
}
