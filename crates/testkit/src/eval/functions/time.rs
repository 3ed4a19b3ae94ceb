//! Functions of dates and times.

use super::exactly;
use crate::error::{Result, fail, refuse};
use crate::eval::binder::Binder;
use crate::eval::coerce::invalid_argument;
use crate::eval::scalar::Scalar;
use crate::syntax::ast::Expr;
use crate::types::number::fit_exact;
use crate::types::temporal::{self, DAY, HOUR, MILLISECOND, MINUTE, SECOND};
use crate::types::{Kind, Type, Value};
use crate::version::SQL_2016;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Year,
    Month,
    Day,
    /// A part of the time of day: its length in nanoseconds, and the ticks after which it starts again.
    Clock {
        nanoseconds: i64,
        period: i64,
    },
    Offset,
}

impl Part {
    fn named(expr: Option<&Expr>) -> Result<Self> {
        let Some(Expr::Column(name)) = expr else { fail!(1023, "Invalid parameter 1 specified for a date function.") };
        let clock = |ticks: i64, period| Self::Clock { nanoseconds: ticks * 100, period };
        Ok(match name.join(".").to_ascii_lowercase().as_str() {
            "year" | "yy" | "yyyy" => Self::Year,
            "month" | "mm" | "m" => Self::Month,
            "day" | "dd" | "d" => Self::Day,
            "hour" | "hh" => clock(HOUR, DAY),
            "minute" | "mi" | "n" => clock(MINUTE, HOUR),
            "second" | "ss" | "s" => clock(SECOND, MINUTE),
            "millisecond" | "ms" => clock(MILLISECOND, SECOND),
            "microsecond" | "mcs" => clock(10, SECOND),
            "nanosecond" | "ns" => Self::Clock { nanoseconds: 1, period: SECOND },
            "tzoffset" | "tz" => Self::Offset,
            other => refuse!("the date part {other}"),
        })
    }

    fn check(self, ty: &Type) -> Result<()> {
        let present = match self {
            Self::Year | Self::Month | Self::Day => ty.kind != Kind::Time,
            Self::Clock { .. } => ty.kind != Kind::Date,
            Self::Offset => matches!(ty.kind, Kind::DateTime2 | Kind::DateTimeOffset),
        };
        if !present {
            fail!(9810, "The datepart is not supported by this date function for data type {ty}.");
        }
        Ok(())
    }

    /// How many boundaries of this part lie before an instant.
    fn boundaries(self, ticks: i64) -> i128 {
        match self {
            Self::Clock { nanoseconds, .. } => ticks as i128 * 100 / nanoseconds as i128,
            Self::Day => (ticks / DAY).into(),
            _ => {
                let (year, month, _) = temporal::civil(ticks);
                (if self == Self::Year { year } else { year * 12 + month - 1 }).into()
            }
        }
    }

    fn add(self, ticks: i64, count: i64) -> Option<i64> {
        let added = match self {
            Self::Clock { nanoseconds, .. } => (count as i128 * nanoseconds as i128 + 50).div_euclid(100),
            Self::Day => count as i128 * DAY as i128,
            _ => {
                let months = Self::Month.boundaries(ticks) as i64 + count * if self == Self::Year { 12 } else { 1 };
                let (year, month) = (months / 12, months % 12 + 1);
                let day = temporal::civil(ticks).2.min(temporal::days_in_month(year, month));
                return Some(temporal::midnight(year, month, day)? + ticks % DAY);
            }
        };
        (added.abs() < (i64::MAX / 2).into()).then(|| ticks + added as i64)
    }
}

impl Binder {
    pub(super) fn time_function(&mut self, name: &str, arguments: &[Scalar]) -> Result<Option<Scalar>> {
        Ok(Some(match name {
            "GETDATE" | "GETUTCDATE" | "SYSDATETIME" | "SYSUTCDATETIME" => {
                exactly::<0>(name, arguments)?;
                self.nondeterministic = true;
                let ty = Type::from(if name.starts_with("GET") { Kind::DateTime } else { Kind::DateTime2 });
                Scalar::constant(ty, temporal::fit(self.context.started, 0, &ty)?)
            }
            "YEAR" => self.date_part(Part::Year, exactly(name, arguments)?)?,
            "MONTH" => self.date_part(Part::Month, exactly(name, arguments)?)?,
            "DAY" => self.date_part(Part::Day, exactly(name, arguments)?)?,
            "SWITCHOFFSET" => self.switch_offset(exactly(name, arguments)?)?,
            _ => return Ok(None),
        }))
    }

    /// The functions whose first argument is a keyword such as `day`.
    pub(super) fn date_part_function(&mut self, name: &str, arguments: &[Expr]) -> Result<Scalar> {
        let part = Part::named(arguments.first())?;
        let arguments = self.scalars(&arguments[1..])?;
        match name {
            "DATEPART" => self.date_part(part, exactly(name, &arguments)?),
            _ if part == Part::Offset => fail!(9806, "The datepart tzoffset is not supported by {name}."),
            "DATEADD" => self.date_add(part, exactly(name, &arguments)?),
            "DATEDIFF" => self.date_difference(part, exactly(name, &arguments)?, Kind::Int.into()),
            _ if self.context.version() < SQL_2016 => {
                fail!(195, "'{name}' is not a recognized built-in function name.")
            }
            _ => self.date_difference(part, exactly(name, &arguments)?, Kind::BigInt.into()),
        }
    }

    fn temporal_argument(&self, scalar: Scalar, for_text: Kind) -> Result<Scalar> {
        match scalar.ty.kind {
            kind if kind.is_temporal() => Ok(scalar),
            kind if kind.is_string() => self.coerce(scalar, for_text),
            _ => self.coerce(scalar, Kind::DateTime),
        }
    }

    fn date_part(&self, part: Part, [moment]: [Scalar; 1]) -> Result<Scalar> {
        let moment = self.temporal_argument(moment, Kind::DateTimeOffset)?;
        let kind = moment.ty.kind;
        part.check(&moment.ty)?;
        Ok(moment.map(Kind::Int, move |value| {
            let mut ticks = temporal::local(value, kind);
            if kind == Kind::DateTime {
                ticks = temporal::round(ticks, MILLISECOND);
            }
            Ok(Value::from(match part {
                Part::Year => temporal::civil(ticks).0,
                Part::Month => temporal::civil(ticks).1,
                Part::Day => temporal::civil(ticks).2,
                Part::Clock { nanoseconds, period } => ticks % period * 100 / nanoseconds,
                Part::Offset => value.instant().1.into(),
            }))
        }))
    }

    fn date_add(&self, part: Part, [count, moment]: [Scalar; 2]) -> Result<Scalar> {
        let moment = self.temporal_argument(moment, Kind::DateTime)?;
        let ty = moment.ty;
        part.check(&ty)?;
        Ok(self.coerce(count, Kind::Int)?.zip(moment, ty, move |count, moment| {
            let moved = part.add(temporal::local(moment, ty.kind), count.exact() as i64);
            match moved.map(|local| temporal::fit(local, moment.instant().1, &ty)) {
                Some(Ok(value)) => Ok(value),
                _ => fail!(517, "Adding a value to a '{ty}' column caused an overflow."),
            }
        }))
    }

    fn date_difference(&self, part: Part, [start, end]: [Scalar; 2], ty: Type) -> Result<Scalar> {
        let (start, end) =
            (self.temporal_argument(start, Kind::DateTimeOffset)?, self.temporal_argument(end, Kind::DateTimeOffset)?);
        let (start_kind, end_kind) = (start.ty.kind, end.ty.kind);
        let utc = |value: &Value, kind| temporal::local(value, kind) - value.instant().1 as i64 * MINUTE;
        Ok(start.zip(end, ty, move |start, end| {
            match fit_exact(Some(part.boundaries(utc(end, end_kind)) - part.boundaries(utc(start, start_kind))), &ty) {
                Err(_) => fail!(535, "The datediff function resulted in an overflow."),
                difference => difference,
            }
        }))
    }

    fn switch_offset(&self, [moment, zone]: [Scalar; 2]) -> Result<Scalar> {
        let scale = if moment.ty.kind.is_temporal() { moment.ty.scale } else { 7 };
        let (ty, zone_type) = (Type::timed(Kind::DateTimeOffset, scale), zone.ty);
        if !zone_type.kind.is_string() && !zone_type.kind.is_integer() {
            return invalid_argument(&zone_type, 2, "switchoffset");
        }
        Ok(self.coerce(moment, ty)?.zip(zone, ty, move |moment, zone| {
            let offset = match zone {
                Value::Exact(minutes) => (minutes.abs() <= 14 * 60).then_some(*minutes as i16),
                text => temporal::parse_offset(&text.string(&zone_type)),
            };
            let Some(offset) = offset else {
                fail!(9812, "The timezone provided to builtin function switchoffset is invalid.")
            };
            temporal::fit(moment.instant().0 + offset as i64 * MINUTE, offset, &ty)
        }))
    }
}
