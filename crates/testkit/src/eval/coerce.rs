//! Implicit conversion, and the precedence of types and collations.

use super::binder::Binder;
use super::scalar::{Coercibility, Scalar};
use crate::error::{Result, SqlError, fail};
use crate::types::convert::{self, Conversion};
use crate::types::{Collation, Kind, MAX, Type, Value};

/// The length that a value takes when it is turned into text without being asked.
fn printed_length(ty: &Type) -> usize {
    match ty.kind {
        Kind::Bit => 1,
        Kind::TinyInt => 4,
        Kind::SmallInt => 6,
        Kind::Int => 12,
        Kind::BigInt => 24,
        Kind::Real | Kind::Float => 23,
        kind if kind.is_decimal() => 41,
        kind if kind.is_text() || kind.is_binary() => ty.length,
        _ => 40,
    }
}

pub(super) fn invalid_argument<T>(ty: &Type, position: usize, function: &str) -> Result<T> {
    fail!(8116, "Argument data type {ty} is invalid for argument {position} of {} function.", function.to_lowercase())
}

impl Binder {
    pub fn convert(&self, scalar: Scalar, to: Type, style: Option<i32>, explicit: bool) -> Result<Scalar> {
        if scalar.untyped {
            return Ok(Scalar::constant(to, Value::Null));
        }
        if scalar.ty == to {
            return Ok(scalar);
        }
        convert::check(&scalar.ty, &to, explicit)?;
        let conversion = Conversion { from: scalar.ty, to, style, major_version: self.context.version() };
        Ok(scalar.map(to, move |value| conversion.apply(value)))
    }

    pub fn coerce(&self, scalar: Scalar, to: impl Into<Type>) -> Result<Scalar> {
        self.convert(scalar, to.into(), None, false)
    }

    /// The collation of an operation on these operands, and how firmly it is held.
    pub fn common_collation(&self, operands: &[Scalar]) -> Result<(Collation, Coercibility)> {
        let texts = || operands.iter().filter(|operand| operand.ty.kind.is_text());
        let Some(firmest) = texts().max_by_key(|text| text.coercibility) else {
            return Ok((self.context.state.collation, Coercibility::Literal));
        };
        let collation = firmest.ty.collation;
        let rival = texts().find(|text| text.coercibility == firmest.coercibility && text.ty.collation != collation);
        match (rival, firmest.coercibility) {
            (None, _) | (_, Coercibility::Literal) => Ok((collation, firmest.coercibility)),
            (Some(rival), Coercibility::Explicit) => Err(collation_conflict(rival.ty.collation, collation)),
            // varchar needs a code page at once, so it cannot wait for a COLLATE further out.
            _ if !texts().any(|text| text.ty.kind.is_wide()) => {
                fail!(457, "Implicit conversion of varchar cannot be performed due to a collation conflict.")
            }
            _ => Ok((collation, Coercibility::Conflict)),
        }
    }

    /// Converts alternatives, such as the arms of CASE, to the one type that they share.
    pub fn unify(&self, scalars: Vec<Scalar>) -> Result<Vec<Scalar>> {
        let typed = scalars.iter().filter(|scalar| !scalar.untyped);
        let Some(mut ty) = typed.map(|scalar| scalar.ty).reduce(Type::common) else { return Ok(scalars) };
        let mut coercibility = Coercibility::Literal;
        if ty.kind.is_text() {
            (ty.collation, coercibility) = self.common_collation(&scalars)?;
        }
        scalars.into_iter().map(|scalar| Ok(self.coerce(scalar, ty)?.with_coercibility(coercibility))).collect()
    }

    /// Any value that converts to text without being asked, as that text.
    pub fn stringify(&self, scalar: Scalar) -> Result<Scalar> {
        if scalar.ty.kind.is_text() {
            return Ok(scalar);
        }
        let length = if scalar.untyped { 1 } else { printed_length(&scalar.ty) };
        self.coerce(scalar, Type::text(Kind::VarChar, length, self.context.state.collation))
    }

    /// An argument of a string function, which text, ntext and the like cannot be.
    pub fn string_argument(&self, scalar: Scalar, position: usize, function: &str) -> Result<Scalar> {
        if !scalar.ty.kind.is_comparable() || scalar.ty.kind == Kind::Variant || scalar.ty.kind.is_clr() {
            return invalid_argument(&scalar.ty, position, function);
        }
        self.stringify(scalar)
    }

    /// Brings texts to one encoding and collation without cutting any. Also gives that type, unbounded.
    pub fn align_texts(&self, texts: Vec<Scalar>) -> Result<(Vec<Scalar>, Type, Coercibility)> {
        let (collation, coercibility) = self.common_collation(&texts)?;
        let wide = texts.iter().any(|text| text.ty.kind.is_wide());
        let ty = Type::text(if wide { Kind::NVarChar } else { Kind::VarChar }, MAX, collation);
        let align = |text: Scalar| {
            let same_bytes =
                text.ty.kind.is_wide() == wide && (wide || text.ty.collation.code_page() == collation.code_page());
            Ok(if same_bytes { Scalar { ty, ..text } } else { self.coerce(text, ty)? }.with_coercibility(coercibility))
        };
        Ok((texts.into_iter().map(align).collect::<Result<_>>()?, ty, coercibility))
    }

    /// Converts two operands so that their keys can be compared.
    pub fn comparable(&mut self, left: Scalar, right: Scalar) -> Result<[Scalar; 2]> {
        let kinds = [left.ty.kind, right.ty.kind];
        let both = |test: fn(Kind) -> bool| kinds.into_iter().all(test);
        let mixes_time = both(Kind::is_temporal) && (kinds[0] == Kind::Time) != (kinds[1] == Kind::Time);
        if kinds.into_iter().any(Kind::is_spatial) {
            fail!(403, "Invalid operator for data type. Type equals {}.", left.ty.common(right.ty));
        }
        if !both(Kind::is_comparable) || mixes_time {
            fail!(402, "The data types {} and {} are incompatible in a comparison operator.", left.ty, right.ty);
        }
        if left.untyped || right.untyped || both(Kind::is_exact) || both(Kind::is_binary) {
            return Ok([left, right]);
        }
        let common = match left.ty.common(right.ty) {
            _ if both(Kind::is_text) => {
                let columns = left.coercibility == Coercibility::Column && right.coercibility == Coercibility::Column;
                if columns && left.ty.collation != right.ty.collation {
                    return Err(collation_conflict(left.ty.collation, right.ty.collation));
                }
                let (texts, ty, _) = self.align_texts(vec![left.clone(), right.clone()])?;
                let reorders =
                    |old: &Scalar| old.ty.kind.is_wide() != ty.kind.is_wide() || old.ty.collation != ty.collation;
                self.reordered_column |= [left, right].iter().any(|old| old.slot.is_some() && reorders(old));
                return Ok([texts[0].clone(), texts[1].clone()]);
            }
            common if common.kind.has_time_scale() => common.kind.into(),
            common => common,
        };
        let keeps_order = both(Kind::is_number) || both(Kind::is_temporal);
        self.reordered_column |=
            !keeps_order && [&left, &right].iter().any(|side| side.slot.is_some() && side.ty.kind != common.kind);
        Ok([self.coerce(left, common)?, self.coerce(right, common)?])
    }
}

fn collation_conflict(one: Collation, other: Collation) -> SqlError {
    SqlError::new(468, format!("Cannot resolve the collation conflict between \"{one}\" and \"{other}\"."))
}
