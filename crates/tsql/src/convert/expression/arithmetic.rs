//! Operators, whose meaning depends on the types of their operands.

use redferry_core::{Length, SqlType};

use crate::convert::collation::{Letters, Text};
use crate::convert::types::{Family, MAX_PRECISION, decimal, precedence, varying};
use crate::convert::value::{Constant, list};
use crate::convert::{Level, Result, Translator, Value};
use crate::syntax::ast::{Operator, Span};

/// The precision and scale that SQL Server gives a result.
fn result_digits((p1, s1): (u8, u8), operator: Operator, (p2, s2): (u8, u8)) -> (u8, u8) {
    let (whole, scale) = match operator {
        Operator::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Operator::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        Operator::Modulo => ((p1 - s1).min(p2 - s2), s1.max(s2)),
        _ => {
            let whole = (p1 - s1).max(p2 - s2);
            let scale = s1.max(s2).min(MAX_PRECISION - whole);
            return ((whole + 1 + scale).min(MAX_PRECISION), scale);
        }
    };
    let scale = scale.min(MAX_PRECISION.saturating_sub(whole).max(6));
    ((whole + scale).clamp(1, MAX_PRECISION), scale)
}

fn infix(left: &Value, operator: Operator, right: &Value, sql_type: SqlType) -> Value {
    let (symbol, level, right_level) = match operator {
        Operator::Add => ("+", Level::Sum, Level::Product),
        Operator::Subtract => ("-", Level::Sum, Level::Product),
        Operator::Multiply => ("*", Level::Product, Level::Atom),
        Operator::Divide => ("/", Level::Product, Level::Atom),
        Operator::Modulo => ("%", Level::Product, Level::Atom),
        Operator::BitAnd => ("&", Level::Atom, Level::Atom),
        Operator::BitOr => ("|", Level::Atom, Level::Atom),
        Operator::BitXor => ("#", Level::Atom, Level::Atom),
        Operator::Concat => ("||", Level::Atom, Level::Atom),
    };
    let sql = format!("{} {symbol} {}", left.at(level), right.at(right_level));
    Value::of(sql, sql_type, &[left, right]).binding(if level == Level::Atom { Level::Other } else { level })
}

impl Translator<'_> {
    pub fn arithmetic(&mut self, left: Value, operator: Operator, right: Value, span: Span) -> Result<Value> {
        let (left, right) = match (left.is_bare_null(), right.is_bare_null()) {
            (true, _) => return Ok(Value::null_of(right.sql_type)),
            (_, true) => return Ok(Value::null_of(left.sql_type)),
            _ => (left, right),
        };
        let types = [left.sql_type, right.sql_type];
        let highest = types[usize::from(precedence(types[1]) > precedence(types[0]))];
        let is_bitwise = matches!(operator, Operator::BitAnd | Operator::BitOr | Operator::BitXor);
        match highest {
            _ if operator == Operator::Concat => self.joined(vec![left, right], span),
            text if text.is_text() && operator == Operator::Add => self.joined(vec![left, right], span),
            SqlType::Binary(_) if operator == Operator::Add => {
                let length = types[0].limit().zip(types[1].limit()).map(|(first, second)| (first + second).min(8000));
                Ok(infix(&left, Operator::Concat, &right, SqlType::Binary(length.map_or(Length::Max, Length::UpTo))))
            }
            SqlType::DateTime | SqlType::SmallDateTime if matches!(operator, Operator::Add | Operator::Subtract) => {
                self.add_days(left, operator == Operator::Subtract, right, highest, span)
            }
            SqlType::Bit if is_bitwise => {
                let (left, right) =
                    (self.implicit(left, SqlType::Int, span)?, self.implicit(right, SqlType::Int, span)?);
                self.cast(infix(&left, operator, &right, SqlType::Int), SqlType::Bit, span)
            }
            integer if integer.is_integer() => {
                let (left, right) = (self.implicit(left, highest, span)?, self.implicit(right, highest, span)?);
                let is_narrow = |value: &Value, from| value.is_exact || (from != highest && value.constant.is_some());
                let is_exact = is_narrow(&left, types[0]) && is_narrow(&right, types[1]);
                let folded = left.as_integer().zip(right.as_integer()).and_then(|pair| fold(pair, operator));
                let value = Value { is_exact, ..infix(&left, operator, &right, highest) };
                Ok(folded.filter(|_| highest == SqlType::Int).map_or(value, |number| Value::integer(number.into())))
            }
            float if float.is_float() && !is_bitwise && operator != Operator::Modulo => {
                let (left, right) = (self.implicit(left, highest, span)?, self.implicit(right, highest, span)?);
                Ok(infix(&left, operator, &right, highest))
            }
            SqlType::Decimal { .. } | SqlType::Money | SqlType::SmallMoney if !is_bitwise => {
                let mut number = |value: Value| match value.sql_type {
                    SqlType::Bit => self.implicit(value, SqlType::TinyInt, span),
                    exact if exact.digits().is_some() => Ok(value),
                    _ => self.implicit(value, highest, span),
                };
                let (left, right) = (number(left)?, number(right)?);
                self.decimal_arithmetic(&left, operator, &right, highest, span)
            }
            _ => Err(self
                .manual(span, format!("this operator is not defined for {} and {}; add a CAST", types[0], types[1]))),
        }
    }

    fn decimal_arithmetic(
        &mut self,
        left: &Value,
        operator: Operator,
        right: &Value,
        highest: SqlType,
        span: Span,
    ) -> Result<Value> {
        let (first, second) = (left.digits().unwrap_or_default(), right.digits().unwrap_or_default());
        let (precision, scale) = result_digits(first, operator, second);
        let (result, scale) = if highest.is_money() { (highest, 4) } else { (decimal(precision, scale), scale) };
        let own_scale = if operator == Operator::Multiply { first.1 + second.1 } else { first.1.max(second.1) };
        if own_scale.max(scale) >= MAX_PRECISION {
            return Err(self
                .manual(span, "this needs a scale over 37, where Redshift's ends; CAST the operands to fewer places"));
        }
        let sql = match operator {
            Operator::Divide => return Ok(self.quotient(left, right, result)),
            Operator::Modulo => {
                let wide = decimal(first.0.max(second.0) + own_scale, own_scale).target();
                format!("MOD(CAST({left} AS {wide}), CAST({right} AS {wide}))")
            }
            _ if own_scale <= scale => return Ok(infix(left, operator, right, result).inexact()),
            _ => format!("ROUND({}, {scale})", infix(left, operator, right, result)),
        };
        Ok(Value::of(sql, result, &[left, right]).spelled_out())
    }

    /// SQL Server cuts a quotient at the scale of `result`. In Redshift a dividend of 38 digits gives a quotient with
    /// its own scale, less the divisor's (RS-SQL-9).
    pub fn quotient(&self, dividend: &Value, divisor: &Value, result: SqlType) -> Value {
        let scale_of = |sql_type: SqlType| sql_type.digits().unwrap_or_default().1;
        let (own, scale) = (scale_of(dividend.sql_type), scale_of(result));
        let places = scale + scale_of(divisor.sql_type);
        let wide = decimal(MAX_PRECISION, places.max(own).min(MAX_PRECISION - 1)).target();
        let sql = format!("TRUNC(CAST({dividend} AS {wide}) / {}, {scale})", divisor.operand());
        Value::of(sql, result, &[dividend, divisor]).spelled_out()
    }

    /// Texts joined end to end, which is NULL if any of them is.
    pub fn joined(&mut self, parts: Vec<Value>, span: Span) -> Result<Value> {
        let is_fixed = parts.iter().all(|part| part.sql_type.is_blank_padded());
        let mut parts = parts.into_iter().map(|part| self.text(part, span)).collect::<Result<Vec<_>>>()?;
        let common = self.harmonize(&mut parts);
        let length = parts.iter().try_fold(0, |sum: u32, part| Some(sum.saturating_add(part.sql_type.limit()?)));
        let sql_type = varying(parts.iter().any(|part| part.sql_type.is_unicode()), length);
        let value = match parts.iter().map(Value::as_text).collect::<Option<String>>() {
            Some(text) => Value { sql_type, ..parts[0].relettered(&text) },
            None => {
                let text = Text {
                    letters: if common.letters == Letters::None { Letters::None } else { Letters::Any },
                    is_trimmed: common.is_trimmed,
                    is_filled: parts.iter().any(|part| part.text.is_filled),
                    ..common.changed()
                };
                let write = |(at, part): (usize, &Value)| part.at(if at == 0 { Level::Other } else { Level::Atom });
                let sql = list(parts.iter().enumerate().map(write), " || ");
                let level = if let [only] = &parts[..] { only.level } else { Level::Other };
                Value { text, level, ..Value::of(sql, sql_type, &parts.iter().collect::<Vec<_>>()) }
            }
        };
        Ok(match sql_type {
            SqlType::Char(Length::UpTo(n)) if is_fixed => {
                Value { sql_type: SqlType::Char(Length::Fixed(n)), ..value.trimmed() }
            }
            SqlType::NChar(Length::UpTo(n)) if is_fixed => {
                Value { sql_type: SqlType::NChar(Length::Fixed(n)), ..value.trimmed() }
            }
            _ => value,
        })
    }

    pub fn negate(&mut self, value: Value, span: Span) -> Result<Value> {
        let sql_type = match value.sql_type {
            _ if value.is_null() => return Ok(value),
            SqlType::TinyInt => SqlType::SmallInt,
            number if number.is_number() && number != SqlType::Bit => number,
            other => return Err(self.manual(span, format!("{other} cannot be negated; add a CAST"))),
        };
        if let Some(number) = value.as_integer().filter(|_| sql_type == SqlType::Int) {
            return Ok(Value { is_literal: value.is_literal, ..Value::integer(-number) });
        }
        let negated = Value { is_exact: value.is_exact, ..value.then(format!("-{}", value.operand()), sql_type) };
        Ok(Value { constant: value.constant.map(|_| Constant::Other), ..negated.binding(Level::Product) })
    }

    pub(super) fn complement(&mut self, value: Value, span: Span) -> Result<Value> {
        let (sql, level) = match value.sql_type {
            SqlType::Bit => (format!("NOT {}", value.operand()), Level::Not),
            SqlType::TinyInt => (format!("255 - {}", value.operand()), Level::Sum),
            integer if integer.is_integer() => (format!("-1 - {}", value.operand()), Level::Sum),
            other => return Err(self.manual(span, format!("~ is not defined for {other}; add a CAST"))),
        };
        Ok(value.then(sql, value.sql_type).binding(level).inexact())
    }
}

/// Constants stay known, since styles, lengths and offsets are often sums of them.
fn fold((left, right): (i128, i128), operator: Operator) -> Option<i32> {
    let result = match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        _ => None,
    };
    result?.try_into().ok()
}
