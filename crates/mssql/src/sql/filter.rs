//! A query's filters as T-SQL. The column always stands bare, and the literal has its type, so that an index can serve.

use std::ops::RangeInclusive;

use redferry_core::pushdown::{Clause, Ruler, Test, among, spans_sql, unit_text, units};
use redferry_core::{Column, Computed, Length, SqlType, TargetType};

use super::range::{collate, is_safe_bound};
use super::select::is_latin_or_utf8;
use super::{column_name, text_literal};

const MICROS_PER_DAY: i128 = 86_400_000_000;
/// A longer literal is an nvarchar(max).
const LONGEST_TEXT: usize = 4000;

pub(crate) fn clause(column: &Column, test: &Test) -> Option<Clause> {
    // The filter would see another value than the one that is sent.
    if column.computed == Computed::Volatile {
        return None;
    }
    let name = column_name(column);
    match test {
        Test::Null => Some(Clause::exact(format!("{name} IS NULL"))),
        Test::NotNull => Some(Clause::exact(format!("{name} IS NOT NULL"))),
        Test::Spans { spans, negated } => spans_sql(&name, spans, *negated, &Values::of(column)?).map(Clause::exact),
        Test::Floats { from, to } => Some(Clause::wider(match (from, to) {
            (Some(from), Some(to)) => format!("({name} >= {from:e} AND {name} <= {to:e})"),
            (Some(from), None) => format!("{name} >= {from:e}"),
            (None, to) => format!("{name} <= {:e}", (*to)?),
        })),
        Test::Texts { texts, negated } if column.sql_type == SqlType::Guid => Some(guids(&name, texts, *negated)),
        Test::Texts { texts, negated: false } => {
            let literals: Option<Vec<_>> = texts.iter().map(|text| text_for(column, text)).collect();
            Some(Clause::wider(among(&name, &literals?)))
        }
        Test::Texts { .. } => None,
    }
}

/// Any collation finds a text equal to itself, padded or not, and most find others equal to it too.
fn text_for(column: &Column, text: &str) -> Option<String> {
    let (SqlType::Char(length) | SqlType::NChar(length)) = column.sql_type else { return None };
    if length == Length::Legacy || text.len() > LONGEST_TEXT || !is_safe_bound(text) {
        return None;
    }
    // Some code pages have two codes for a character, so there the column is converted, as it is when it is read.
    if matches!(column.sql_type, SqlType::NChar(_)) || !(text.is_ascii() || is_latin_or_utf8(column)) {
        return Some(text_literal(text));
    }
    let width = length.limit().map_or("max".into(), |limit| limit.to_string());
    Some(format!("CONVERT(varchar({width}), {}{})", text_literal(text), collate(column)))
}

/// A migrated GUID is in upper case, so no other spelling equals one.
fn guids(name: &str, texts: &[String], negated: bool) -> Clause {
    let is_guid = |text: &&String| {
        text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && text.bytes().all(|letter| matches!(letter, b'0'..=b'9' | b'A'..=b'F' | b'-'))
    };
    let literal = |text: &String| format!("CAST({} AS uniqueidentifier)", text_literal(text));
    let literals: Vec<_> = texts.iter().filter(is_guid).map(literal).collect();
    Clause::exact(match negated {
        true if literals.is_empty() => format!("{name} IS NOT NULL"),
        true => format!("NOT ({})", among(name, &literals)),
        false => among(name, &literals),
    })
}

struct Values {
    sql_type: SqlType,
    range: RangeInclusive<i128>,
}

impl Values {
    fn of(column: &Column) -> Option<Self> {
        // In days since 1970.
        let (year_1, year_1753, year_1900, june_2079, year_10000) = (-719_162, -79_257, -25_567, 39_969, 2_932_897);
        let moments = |first: i128, end: i128| first * MICROS_PER_DAY..=end * MICROS_PER_DAY - 1;
        let range = match column.sql_type {
            SqlType::TinyInt => 0..=255,
            SqlType::RowVersion => 0..=i64::MAX.into(),
            SqlType::Money => units(TargetType::BigInt)?,
            SqlType::SmallMoney => units(TargetType::Integer)?,
            SqlType::Decimal { precision, scale: scale @ ..38 } => units(TargetType::Decimal { precision, scale })?,
            SqlType::Date => year_1..=year_10000 - 1,
            SqlType::DateTime => moments(year_1753, year_10000),
            SqlType::SmallDateTime => moments(year_1900, june_2079),
            SqlType::DateTime2 { .. } | SqlType::DateTimeOffset { .. } => moments(year_1, year_10000),
            other => units(TargetType::of(other))?,
        };
        Some(Self { sql_type: column.sql_type, range })
    }

    fn fraction_digits(&self) -> Option<u8> {
        match self.sql_type {
            SqlType::Time { scale } | SqlType::DateTime2 { scale } | SqlType::DateTimeOffset { scale } => Some(scale),
            _ => None,
        }
    }
}

impl Ruler for Values {
    fn range(&self) -> RangeInclusive<i128> {
        self.range.clone()
    }

    fn ceiling(&self, count: i128) -> i128 {
        let round_up = |step: i128| count + (-count).rem_euclid(step);
        match self.sql_type {
            // Its steps of 1/300 s arrive as the milliseconds that end in 0, 3 and 7.
            SqlType::DateTime => {
                let rest = count.rem_euclid(10_000);
                count - rest + [0, 3000, 7000].into_iter().find(|&step| step >= rest).unwrap_or(10_000)
            }
            SqlType::SmallDateTime => round_up(60_000_000),
            _ => self.fraction_digits().map_or(count, |digits| round_up(10i128.pow(6 - u32::from(digits.min(6))))),
        }
    }

    fn is_finer(&self) -> bool {
        self.fraction_digits() == Some(7)
    }

    fn literal(&self, count: i128) -> Option<String> {
        let sql_type = self.sql_type;
        let text = unit_text(TargetType::of(sql_type), count)?;
        // ISO 8601 reads the same in every language.
        let moment = |text: &str| format!("CAST('{text}' AS {sql_type})");
        Some(match sql_type {
            SqlType::RowVersion => format!("0x{count:016X}"),
            SqlType::DateTime => moment(&text[.."0000-00-00T00:00:00.000".len()]),
            SqlType::SmallDateTime => moment(&text[.."0000-00-00T00:00:00".len()]),
            SqlType::Date | SqlType::Time { .. } | SqlType::DateTime2 { .. } | SqlType::DateTimeOffset { .. } => {
                moment(&text)
            }
            SqlType::Bit | SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::BigInt
                if count.abs() <= i32::MAX.into() =>
            {
                text
            }
            _ => format!("CAST({text} AS {sql_type})"),
        })
    }
}
