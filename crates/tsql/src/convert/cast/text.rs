//! Conversions to text, which cut it to its length in characters.

use redferry_core::{Length, SqlType};

use super::Conversion;
use crate::convert::types::{Family, decimal, varying};
use crate::convert::{Level, Result, Translator, Value};
use crate::syntax::ast::Span;

const GUID: &str = "'^[{]?[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}'";

pub(super) fn as_guid(value: &Value, how: Conversion) -> Value {
    let text = match value.as_text() {
        Some(text) if !how.is_try => {
            Value::string(&text.trim_start_matches('{').to_uppercase().chars().take(36).collect::<String>(), false)
        }
        _ => value.then(format!("LEFT(LTRIM(UPPER({}), '{{'), 36)", value.sensitive()), SqlType::Guid),
    };
    let checked = || text.written(format!("CASE WHEN UPPER({}) ~ {GUID} THEN {text} END", value.sensitive())).or_null();
    Value { sql_type: SqlType::Guid, ..if how.is_try { checked() } else { text } }
}

/// A number as the target prints it. The text is no longer than its type says.
fn printed(number: &Value) -> Value {
    let (precision, scale) = number.sql_type.digits().unwrap_or_default();
    let length = u32::from(precision) + 1 + u32::from(scale > 0) + u32::from(scale == precision);
    let number = if scale > 0 { number.clone().exact() } else { number.clone() };
    let mut text = match number.as_integer() {
        Some(integer) => Value::string(&integer.to_string(), false),
        None => number.then(format!("CAST({number} AS VARCHAR({length}))"), varying(false, Some(length))).caseless(),
    };
    text.text.is_filled = true;
    text
}

impl Translator<'_> {
    /// Any value as a varchar or nvarchar. A char(n) gets back the blanks that the target does not store.
    pub fn text(&mut self, value: Value, span: Span) -> Result<Value> {
        let value = self.unpadded(value, span)?;
        let (from, Some(length)) = (value.sql_type, value.sql_type.limit()) else { return Ok(value) };
        let sql_type = varying(from.is_unicode(), Some(length));
        if !from.is_blank_padded() || value.is_null() {
            return Ok(Value { sql_type, ..value });
        }
        self.doubt_bytes(&value, from, span);
        Ok(match value.as_text() {
            Some(text) => Value { sql_type, ..value.relettered(&format!("{text:0$}", length as usize)) },
            None => value.then(format!("RPAD({value}, {length}, ' ')"), sql_type),
        })
    }

    /// Any value as text, where trailing blanks do not matter.
    pub fn unpadded(&mut self, value: Value, span: Span) -> Result<Value> {
        match value.sql_type {
            _ if value.is_bare_null() => Ok(Value::null_of(varying(false, Some(1)))),
            text if text.is_text() => Ok(value),
            _ => self.written_out(value, None, span),
        }
    }

    /// The length of a varchar counts bytes of its code page.
    fn doubt_bytes(&mut self, value: &Value, sql_type: SqlType, span: Span) {
        if !sql_type.is_unicode() && self.collation(&value.text).is_multibyte && !value.text.is_ascii() {
            self.review(
                span,
                format!("{sql_type} counts bytes under this collation, and the converted text counts characters"),
            );
        }
    }

    pub(super) fn as_text(&mut self, value: Value, to: SqlType, how: Conversion, span: Span) -> Result<Value> {
        let from = value.sql_type;
        let text = match from {
            _ if from.is_text() && to.is_blank_padded() => value,
            // Storing cuts the blanks that do not fit, without an error.
            _ if how.keeps_text && from.is_blank_padded() && to.limit().is_some() && to.limit() < from.limit() => {
                let (limit, bare) = (to.limit().unwrap_or_default(), value.operand());
                let sql = format!("CASE WHEN LEN({bare}) < {limit} THEN RPAD({bare}, {limit}) ELSE {bare} END");
                value.then(sql, varying(from.is_unicode(), from.limit()))
            }
            _ if from.is_text() => self.text(value, span)?,
            _ => self.written_out(value, how.style, span)?,
        };
        let is_utf8 =
            self.database.input.schema.collation.as_ref().is_some_and(|name| name.to_uppercase().ends_with("UTF8"));
        if from.is_unicode() && !to.is_unicode() && !text.text.is_ascii() && !is_utf8 {
            self.review(
                span,
                format!("{to} turns what its code page lacks into ?, and Redshift keeps such characters"),
            );
        }
        let limit = to.limit().filter(|_| !how.keeps_text || !from.is_text());
        if limit.is_some_and(|limit| {
            text.sql_type.limit().is_none_or(|own| own * if from.is_unicode() { 2 } else { 1 } > limit)
        }) {
            self.doubt_bytes(&text, to, span);
        }
        let text = match limit.filter(|limit| text.sql_type.limit().is_none_or(|own| own > *limit)) {
            None => text,
            // A number that does not fit is an error, or a star.
            Some(limit) if from.is_number() => {
                let is_starred = from.is_integer() && from != SqlType::BigInt && !to.is_unicode();
                let otherwise = if is_starred { "'*'" } else { "NULL" };
                let fits = text.as_text().map_or(limit >= 10, |digits| digits.len() <= limit as usize);
                let checked = text.written(format!("CASE WHEN LEN({text}) > {limit} THEN {otherwise} ELSE {text} END"));
                match (is_starred && !fits, how.is_try && !is_starred) {
                    (true, _) => checked,
                    (_, true) => checked.or_null(),
                    _ => text,
                }
            }
            Some(limit) => match text.as_text() {
                Some(whole) => text.relettered(&whole.chars().take(limit as usize).collect::<String>()),
                None => {
                    let mut cut = text.then(format!("LEFT({text}, {limit})"), text.sql_type);
                    cut.sql_type = varying(false, Some(limit));
                    cut.text.is_filled = text.text.is_filled;
                    cut
                }
            },
        };
        Ok(Value { sql_type: to, ..if to.is_blank_padded() { text.trimmed() } else { text } })
    }

    /// A value of another type as all of its text.
    fn written_out(&mut self, value: Value, style: Option<i128>, span: Span) -> Result<Value> {
        let (from, anything) = (value.sql_type, varying(false, None));
        Ok(match (from, style.unwrap_or(0)) {
            _ if value.is_null() => Value::null_of(varying(false, Some(1))),
            (SqlType::Bit, _) => {
                let sql = format!("CASE WHEN {value} THEN '1' WHEN NOT {} THEN '0' END", value.operand());
                value.then(sql, varying(false, Some(1))).caseless()
            }
            (SqlType::Money | SqlType::SmallMoney, 2 | 126) => printed(&value),
            (SqlType::Money | SqlType::SmallMoney, style) => {
                let cents = value.then(format!("ROUND({value}, 2)"), decimal(18, 2)).spelled_out();
                let grouped = || {
                    cents
                        .then(format!("TO_CHAR({cents}, 'FM999,999,999,999,990.00')"), varying(false, Some(24)))
                        .caseless()
                };
                if style == 0 { printed(&cents) } else { grouped() }
            }
            _ if from.digits().is_some() => printed(&value),
            _ if from.is_float() => {
                self.review(span, "SQL Server prints a float with 6 digits or by its style, and Redshift with up to 17; CAST it to a decimal first");
                value.then(format!("CAST({value} AS VARCHAR(25))"), varying(false, Some(25))).caseless()
            }
            _ if from.is_temporal() => self.styled(value, style, span)?,
            (SqlType::Guid, _) => Value { sql_type: varying(false, Some(36)), ..value },
            (SqlType::HierarchyId, _) => Value { sql_type: varying(true, Some(4000)), ..value.caseless() },
            (SqlType::Xml | SqlType::Json | SqlType::Vector | SqlType::Variant, _) => {
                Value { sql_type: varying(true, None), ..value }
            }
            (SqlType::Binary(length), style @ (1 | 2)) => {
                let digits = value
                    .then(format!("UPPER(TO_HEX({value}))"), varying(false, length.limit().map(|bytes| 2 * bytes + 2)));
                if style == 1 { digits.written(format!("'0x' || {digits}")).binding(Level::Other) } else { digits }
            }
            (SqlType::Binary(length), _) => {
                self.review(span, "binary is read as UTF-8, where SQL Server reads its code page or UTF-16");
                let sql_type = if length == Length::Max { anything } else { varying(false, length.limit()) };
                value.then(format!("FROM_VARBYTE({value}, 'utf8')"), sql_type)
            }
            _ => return Err(self.no_conversion(from, anything, span)),
        })
    }
}
