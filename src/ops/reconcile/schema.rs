//! The level `schema`: the target's columns against those that redferry would give it.

use datafusion::arrow::datatypes::DataType::{self, Utf8};

use super::pair::Pair;
use super::{cell, listed, optional};
use crate::engine::table_function::Cells;

pub(super) const COLUMNS: &[(&str, DataType)] = &[
    ("source_column", Utf8),
    ("target_column", Utf8),
    ("status", Utf8),
    ("source_type", Utf8),
    ("expected_type", Utf8),
    ("target_type", Utf8),
    ("detail", Utf8),
];

/// A column of either side, with how the two differ in it.
struct Finding {
    source: Option<usize>,
    target: Option<usize>,
    expected_type: Option<String>,
    differences: Vec<String>,
}

fn findings(pair: &Pair) -> Vec<Finding> {
    let mut in_order: Vec<_> = pair.found.iter().flatten().copied().collect();
    in_order.sort_unstable();
    let (mut in_order, mut findings) = (in_order.into_iter(), Vec::new());
    for (at, types) in pair.held.expected_types(&pair.whole).into_iter().enumerate() {
        let (column, target) = (&pair.whole.columns[at], pair.found[at]);
        let differences = match target.map(|position| &pair.described[position]) {
            None => vec![Some("is not in the target".into())],
            Some(held) => vec![
                (held.name.to_lowercase() != column.name).then(|| format!("is named {}", held.name)),
                (!types.contains(&held.type_name)).then(|| format!("is {} instead of {}", held.type_name, types[0])),
                (!held.is_comparable).then(|| "cannot be compared".into()),
                (held.nullable != column.nullable)
                    .then(|| if held.nullable { "allows NULL" } else { "does not allow NULL" }.into()),
                (in_order.next() != target).then(|| "is out of order".into()),
            ],
        };
        let differences = differences.into_iter().flatten().collect();
        findings.push(Finding { source: Some(at), target, expected_type: types.into_iter().next(), differences });
    }
    for position in (0..pair.described.len()).filter(|&position| !pair.found.contains(&Some(position))) {
        let differences = vec!["is only in the target".into()];
        findings.push(Finding { source: None, target: Some(position), expected_type: None, differences });
    }
    findings
}

/// A sentence for each column that differs.
pub(super) fn differences(pair: &Pair) -> Vec<String> {
    let sentence = |finding: Finding| {
        let in_source = finding.source.map(|at| &pair.whole.columns[at].source.name);
        let name = in_source.or(finding.target.map(|at| &pair.described[at].name))?;
        (!finding.differences.is_empty()).then(|| format!("{name} {}", finding.differences.join(" and ")))
    };
    findings(pair).into_iter().filter_map(sentence).collect()
}

pub(super) fn rows(pair: &Pair) -> Vec<Cells> {
    let row = |finding: Finding| {
        let source = finding.source.map(|at| &pair.whole.columns[at].source);
        let target = finding.target.map(|at| &pair.described[at]);
        let status = match (source, target) {
            (_, None) => "missing",
            (None, _) => "extra",
            _ if finding.differences.is_empty() => "equal",
            _ => "different",
        };
        vec![
            optional("source_column", source.map(|column| &column.name)),
            optional("target_column", target.map(|column| &column.name)),
            cell("status", status),
            optional("source_type", source.map(|column| column.sql_type)),
            optional("expected_type", finding.expected_type),
            optional("target_type", target.map(|column| &column.type_name)),
            listed("detail", &finding.differences, "; "),
        ]
    };
    findings(pair).into_iter().map(row).collect()
}
