//! Key ranges as T-SQL. Bounds leave the server as text and return in the column's own type and collation, so that
//! only the server ever orders them, and every range can be a seek.

use redferry_core::{Column, Cut, Error, KeyRange, Length, Result, SqlType};

use super::{Select, column_name, text_literal};

/// Whether a value of this type survives the trip through text.
pub(crate) fn can_bound(sql_type: SqlType) -> bool {
    match sql_type {
        SqlType::Char(length) | SqlType::NChar(length) | SqlType::Binary(length) => length.limit().is_some(),
        SqlType::Xml | SqlType::Json | SqlType::Vector | SqlType::Variant | SqlType::Clr => false,
        other => !other.is_spatial(),
    }
}

/// T-SQL drops a backslash before a line break even inside a literal, so such a value cannot be a bound.
pub(crate) fn is_safe_bound(text: &str) -> bool {
    !text.contains(char::is_control)
}

/// `value`, which is of the type or a sql_variant that holds it, as text that [`literal`] reads back.
pub(crate) fn bound_text(value: &str, sql_type: SqlType) -> String {
    match sql_type {
        SqlType::Char(_) | SqlType::NChar(_) => value.into(),
        SqlType::Binary(_) | SqlType::RowVersion | SqlType::HierarchyId => {
            format!("CONVERT(varchar(4000), CONVERT(varbinary(1700), {value}), 2)")
        }
        SqlType::Real | SqlType::Float => format!("CONVERT(varchar(40), CONVERT(float, {value}), 2)"),
        SqlType::Money | SqlType::SmallMoney => format!("CONVERT(decimal(19,4), {value})"),
        other if is_temporal(other) => format!("CONVERT(varchar(40), CONVERT({other}, {value}), 126)"),
        other => format!("CONVERT({other}, {value})"),
    }
}

fn is_temporal(sql_type: SqlType) -> bool {
    use SqlType::{Date, DateTime, DateTime2, DateTimeOffset, SmallDateTime, Time};
    matches!(sql_type, Date | Time { .. } | DateTime2 { .. } | DateTimeOffset { .. } | DateTime | SmallDateTime)
}

pub(crate) fn literal(text: &str, column: &Column) -> String {
    let text = text_literal(text);
    let binary = format!("CONVERT(varbinary(1700), {text}, 2)");
    match column.sql_type {
        // The collation comes first, so that the conversion uses the column's code page and not the database's.
        SqlType::Char(Length::Fixed(limit) | Length::UpTo(limit)) => {
            format!("CONVERT(varchar({limit}), {text}{})", collate(column))
        }
        SqlType::NChar(_) => text,
        SqlType::Binary(_) | SqlType::RowVersion => binary,
        SqlType::HierarchyId => format!("CONVERT(hierarchyid, {binary})"),
        // ISO 8601 reads the same in every language, and needs no style.
        other if is_temporal(other) => format!("CAST({text} AS {other})"),
        other => format!("CONVERT({other}, {text})"),
    }
}

/// The COLLATE clause for the column's own collation, if it has one.
pub(super) fn collate(column: &Column) -> String {
    let is_plain = |name: &&String| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    column.collation.as_ref().filter(is_plain).map(|name| format!(" COLLATE {name}")).unwrap_or_default()
}

/// The positions of `cuts`, in the order that the server gives their values when it reads them back as bounds.
pub(crate) fn sorted_cuts(key: &[&Column], cuts: &[Cut]) -> Select {
    let width = cuts.iter().map(|cut| cut.values.len()).max().unwrap_or(0);
    let key = &key[..width];
    let row = |(place, cut): (usize, &Cut)| {
        let value =
            |(at, column): (usize, &&Column)| cut.values.get(at).map_or("NULL".into(), |text| literal(text, column));
        let values = key.iter().enumerate().map(value).collect::<Vec<_>>().join(", ");
        format!("({place}, {}, {values})", u8::from(cut.after))
    };
    let rows: Vec<_> = cuts.iter().enumerate().map(row).collect();
    let names: String = (0..width).map(|at| format!(", k{at}")).collect();
    let order: String = key.iter().enumerate().map(|(at, column)| format!("c.k{at}{}, ", collate(column))).collect();
    Select::texts(
        &["c.place"],
        &format!("FROM (VALUES {}) AS c (place, is_after{names}) ORDER BY {order}c.is_after, c.place", rows.join(", ")),
    )
}

/// The condition for the rows of `range`, or `None` if it has them all.
pub(super) fn predicate(range: &KeyRange, columns: &[Column]) -> Result<Option<String>> {
    let find = |name: &String| {
        let column = columns.iter().find(|column| column.name == *name);
        column.ok_or_else(|| Error::source(format!("column {name}, by which the table was cut into shards, is gone")))
    };
    let key = range.columns.iter().map(find).collect::<Result<Vec<_>>>()?;
    let from = range.from.as_ref().map(|cut| side(&key, cut, Side::Above));
    // A lower bound has ruled out NULL in the first column already, and without that term the range is a plain seek.
    let first = key.first().map(|&first| Column { nullable: first.nullable && from.is_none(), ..first.clone() });
    let key: Vec<_> = first.iter().chain(key.into_iter().skip(1)).collect();
    let to = range.to.as_ref().map(|cut| side(&key, cut, Side::Below));
    Ok(from.into_iter().chain(to).reduce(|from, to| format!("{from} AND {to}")))
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Above,
    Below,
}

/// The rows on one side of a cut. Every row is on exactly one side, with NULL below every value.
/// T-SQL cannot compare rows, so `(a, b) >= (x, y)` is `a >= x AND (a > x OR b >= y)`.
fn side(key: &[&Column], cut: &Cut, side: Side) -> String {
    let strictly = if side == Side::Above { ">" } else { "<" };
    let takes_equal = cut.after == (side == Side::Below);
    key.iter().zip(&cut.values).rev().fold(String::new(), |rest, (column, text)| {
        let (name, bound) = (column_name(column), literal(text, column));
        let comparison = if rest.is_empty() {
            format!("{name} {strictly}{} {bound}", if takes_equal { "=" } else { "" })
        } else {
            format!("{name} {strictly}= {bound} AND ({name} {strictly} {bound} OR {rest})")
        };
        if side == Side::Below && column.nullable {
            format!("({name} IS NULL OR {comparison})")
        } else {
            format!("({comparison})")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_composite_range_takes_its_lower_bound_and_gives_nulls_to_the_lower_side() {
        let columns =
            [Column::new("depot", SqlType::NChar(Length::UpTo(5)), false), Column::new("seq", SqlType::Int, true)];
        let cut = Cut { values: vec!["o'k".into(), "2".into()], after: false };
        let ranges = KeyRange::between(&["depot".into(), "seq".into()], &[cut]);
        let conditions: Vec<_> = ranges.iter().map(|range| predicate(range, &columns).unwrap().unwrap()).collect();
        assert_eq!(
            conditions,
            [
                "(t.[depot] <= N'o''k' AND (t.[depot] < N'o''k' OR (t.[seq] IS NULL OR t.[seq] < CONVERT(int, N'2'))))",
                "(t.[depot] >= N'o''k' AND (t.[depot] > N'o''k' OR (t.[seq] >= CONVERT(int, N'2'))))",
            ]
        );
    }
}
