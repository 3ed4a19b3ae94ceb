//! Functions of numbers, of NULL, and of values of any type.

use std::sync::atomic::{AtomicU64, Ordering};

use md5::{Digest, Md5};

use super::exactly;
use crate::error::{Result, fail, refuse};
use crate::eval::binder::Binder;
use crate::eval::coerce::invalid_argument;
use crate::eval::predicate::compare_keys;
use crate::eval::scalar::Scalar;
use crate::random::scramble;
use crate::syntax::ast::Comparison;
use crate::types::number::{fit_exact, power_of_ten};
use crate::types::{Kind, Type, Value, wire};
use crate::version::SQL_2016;

static GUIDS_MADE: AtomicU64 = AtomicU64::new(0);

/// A function of a float, and the same function of exact units, given how many of them make one.
type NumericFunction = (fn(f64) -> f64, fn(i128, i128) -> i128);

impl Binder {
    pub(super) fn general_function(&mut self, name: &str, arguments: &[Scalar]) -> Result<Option<Scalar>> {
        Ok(Some(match name {
            "COALESCE" if arguments.len() < 2 => fail!(189, "The coalesce function requires at least 2 arguments."),
            "COALESCE" if arguments.iter().all(|argument| argument.untyped) => {
                fail!(4127, "At least one of the arguments to COALESCE must not be the NULL constant.")
            }
            "COALESCE" => first_known(self.unify(arguments.to_vec())?),
            "ISNULL" => match exactly(name, arguments)? {
                [value, fallback] if value.untyped => fallback,
                [value, fallback] => {
                    let nullable = value.nullable && fallback.nullable;
                    let fallback = self.coerce(fallback, value.ty)?;
                    Scalar { nullable, ..first_known(vec![value, fallback]) }
                }
            },
            "NULLIF" => {
                let [value, other] = exactly(name, arguments)?;
                let equal = compare_keys(Comparison::Equal, self.comparison_keys(value.clone(), other)?);
                let (ty, coercibility) = (value.ty, value.coercibility);
                Scalar::new(
                    ty,
                    move |frame| if equal(frame)? == Some(true) { Ok(Value::Null) } else { value.eval(frame) },
                )
                .with_coercibility(coercibility)
            }
            "DATALENGTH" => {
                let [value] = exactly(name, arguments)?;
                let ty = value.ty;
                value.map(if ty.is_max() { Kind::BigInt } else { Kind::Int }, move |value| {
                    Ok(match value {
                        Value::Bytes(bytes) => bytes.len().into(),
                        Value::Wide(units) => (2 * units.len()).into(),
                        Value::Variant(variant) => wire::encode(&variant.1, &variant.0).len().into(),
                        other => wire::encode(other, &ty).len().into(),
                    })
                })
            }
            "ABS" | "SIGN" | "FLOOR" | "CEILING" => self.numeric_function(name, exactly(name, arguments)?)?,
            "NEWID" => {
                exactly::<0>(name, arguments)?;
                self.nondeterministic = true;
                let half = || scramble(GUIDS_MADE.fetch_add(1, Ordering::Relaxed)).to_le_bytes();
                Scalar::new(Kind::Guid, move |_| Ok([half(), half()].concat().into()))
            }
            "HASHBYTES" => self.hash(exactly(name, arguments)?)?,
            _ => return Ok(None),
        }))
    }

    fn numeric_function(&self, name: &str, [number]: [Scalar; 1]) -> Result<Scalar> {
        let from = match number.ty.kind {
            kind if kind.is_integer() => kind.max(Kind::Int).into(),
            kind if kind.is_money() => Kind::Money.into(),
            kind if kind.is_decimal() => number.ty,
            _ => Kind::Float.into(),
        };
        let (float, exact): NumericFunction = match name {
            "ABS" => (f64::abs, |units, _| units.abs()),
            "SIGN" => (|number| if number == 0.0 { 0.0 } else { number.signum() }, |units, one| units.signum() * one),
            "FLOOR" => (f64::floor, |units, one| units.div_euclid(one) * one),
            _ => (f64::ceil, |units, one| -(-units).div_euclid(one) * one),
        };
        let drops_places = from.kind.is_decimal() && matches!(name, "FLOOR" | "CEILING");
        let ty = if drops_places { Type { scale: 0, ..from } } else { from };
        let (one, dropped) = (power_of_ten(from.scale), power_of_ten(from.scale - ty.scale));
        Ok(self.coerce(number, from)?.map(ty, move |value| match value {
            Value::Float(number) => Ok(Value::Float(float(*number))),
            _ => fit_exact(Some(exact(value.exact(), one) / dropped), &ty),
        }))
    }

    fn hash(&self, [algorithm, input]: [Scalar; 2]) -> Result<Scalar> {
        match &algorithm.constant {
            Some(name)
                if algorithm.ty.kind.is_string()
                    && !name.is_null()
                    && name.string(&algorithm.ty).eq_ignore_ascii_case("MD5") => {}
            _ => refuse!("HASHBYTES with an algorithm other than 'MD5'"),
        }
        let ty = input.ty;
        if !ty.kind.is_string() && !ty.kind.is_binary() {
            return invalid_argument(&ty, 2, "hashbytes");
        }
        let (limited, wrong) = (self.context.version() < SQL_2016, self.context.instance.wrong_hashes);
        Ok(input.map(Type::sized(Kind::VarBinary, 8000), move |value| {
            let bytes = wire::encode(value, &ty);
            if limited && bytes.len() > 8000 {
                fail!(8152, "String or binary data would be truncated.");
            }
            let mut digest = Md5::digest(&bytes).to_vec();
            digest[0] ^= u8::from(wrong);
            Ok(digest.into())
        }))
    }
}

/// The first of several values of one type that is not NULL.
fn first_known(candidates: Vec<Scalar>) -> Scalar {
    let (ty, coercibility) = (candidates[0].ty, candidates[0].coercibility);
    let first = Scalar::new(ty, move |frame| {
        for candidate in &candidates {
            match candidate.eval(frame)? {
                Value::Null => {}
                known => return Ok(known),
            }
        }
        Ok(Value::Null)
    });
    first.with_coercibility(coercibility)
}
