//! Exchanging some rows of a live table.

use redferry_core::{Checksum, Mapping, TableName, quote_redshift};

use super::checksum::{Operand, checksum};
use super::{guard, list, table};

/// Takes the lock that writers take. LOCK would keep readers out as well.
pub(crate) fn await_writers(target: &TableName) -> String {
    format!("DELETE FROM {} WHERE 1 = 0", table(target))
}

/// Keys that differ at the source can be equal here, and others may have changed the table, so it ends with a check.
pub(crate) fn patch(
    mapping: &Mapping,
    going: &TableName,
    coming: &TableName,
    operands: &[Operand],
    expected: Checksum,
) -> [String; 3] {
    let (target, own, other) =
        (table(&mapping.target), quote_redshift(&mapping.target.name), quote_redshift(&going.name));
    let same = |&at: &usize| format!("{own}.{0} = {other}.{0}", quote_redshift(&mapping.columns[at].name));
    let same_key = mapping.key.iter().map(same).collect::<Vec<_>>().join(" AND ");
    let columns = list(mapping.columns.iter().map(|column| quote_redshift(&column.name)));
    let totals = checksum(0, operands, &target);
    [
        format!("DELETE FROM {target} USING {} WHERE {same_key}", table(going)),
        format!("INSERT INTO {target} ({columns}) SELECT {columns} FROM {}", table(coming)),
        guard(
            "COUNT(*) = 1",
            &format!("({totals}) AS totals WHERE row_count = {} AND hash_sum = '{}'", expected.rows, expected.sum),
        ),
    ]
}
