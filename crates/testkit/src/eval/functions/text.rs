//! Functions of text.

use std::ops::Range;

use super::exactly;
use crate::error::{Result, fail, refuse};
use crate::eval::binder::Binder;
use crate::eval::coerce::invalid_argument;
use crate::eval::scalar::Scalar;
use crate::types::convert::{fit_length, length_of};
use crate::types::{Kind, MAX, Type, Value, collation, trim_blanks};

impl Binder {
    pub(super) fn text_function(&mut self, name: &str, arguments: &[Scalar]) -> Result<Option<Scalar>> {
        let only_string = || exactly(name, arguments).and_then(|[text]| self.string_argument(text, 1, name));
        let database = self.context.state.collation;
        Ok(Some(match name {
            "CONCAT" if !(2..=254).contains(&arguments.len()) => {
                fail!(189, "The concat function requires 2 to 254 arguments.")
            }
            "CONCAT" => {
                let texts = arguments.iter().map(|argument| self.stringify(argument.clone())).collect::<Result<_>>()?;
                Scalar { nullable: false, ..self.concatenate(texts, true)? }
            }
            "LEN" => {
                let text = only_string()?;
                text.require_collation("len")?;
                let ty = text.ty;
                text.map(if ty.is_max() { Kind::BigInt } else { Kind::Int }, move |value| {
                    Ok(character_count(trim_blanks(&value.units(&ty)), &ty).into())
                })
            }
            "RTRIM" => edit(only_string()?, |units| trim_blanks(units).to_vec()),
            "LTRIM" => edit(only_string()?, |units| units.iter().copied().skip_while(|unit| *unit == 0x20).collect()),
            "LOWER" | "UPPER" => change_case(only_string()?, name == "LOWER")?,
            "LEFT" | "RIGHT" => {
                let [text, count] = exactly(name, arguments)?;
                let text = self.string_argument(text, 1, name)?;
                self.substring(text, Scalar::constant(Kind::Int, 1), count, name == "RIGHT")?
            }
            "SUBSTRING" => {
                let [text, start, count] = exactly(name, arguments)?;
                if !(text.ty.kind.is_text() || text.ty.kind.is_binary() || text.ty.kind == Kind::Image) {
                    return invalid_argument(&text.ty, 1, name);
                }
                self.substring(text, start, count, false)?
            }
            "REPLACE" => self.replace(exactly(name, arguments)?)?,
            "REPLICATE" => self.replicate(exactly(name, arguments)?)?,
            "CHAR" => {
                let [code] = exactly(name, arguments)?;
                let character = |code: &Value| Ok(u8::try_from(code.exact()).ok().map(|byte| vec![byte]).into());
                self.coerce(code, Kind::Int)?.map(Type::text(Kind::Char, 1, database), character)
            }
            "NCHAR" => {
                let [code] = exactly(name, arguments)?;
                let pairs = database.joins_surrogates();
                let ty =
                    if pairs { Type::text(Kind::NVarChar, 2, database) } else { Type::text(Kind::NChar, 1, database) };
                self.coerce(code, Kind::Int)?.map(ty, move |code| {
                    Ok(match (u16::try_from(code.exact()), char::from_u32(code.exact() as u32)) {
                        (Ok(unit), _) => Value::Wide([unit].into()),
                        (_, Some(character)) if pairs => character.to_string().as_str().into(),
                        _ => Value::Null,
                    })
                })
            }
            "UNICODE" => {
                let text = only_string()?;
                let ty = text.ty;
                text.map(Kind::Int, move |value| {
                    let units = value.units(&ty);
                    let first = units.iter().copied().take(if ty.collation.joins_surrogates() { 2 } else { 1 });
                    let code = |decoded: Result<char, std::char::DecodeUtf16Error>| {
                        decoded.map_or_else(|lone| lone.unpaired_surrogate().into(), |character| character as i32)
                    };
                    Ok(char::decode_utf16(first).next().map(code).into())
                })
            }
            "QUOTENAME" if arguments.len() == 2 => refuse!("QUOTENAME with a quote character"),
            "QUOTENAME" => {
                let text = only_string()?;
                let from = text.ty;
                text.map(Type::text(Kind::NVarChar, 258, from.collation), move |value| {
                    let quoted = format!("[{}]", value.string(&from).replace(']', "]]"));
                    Ok((value.units(&from).len() <= 128).then_some(quoted.as_str()).into())
                })
            }
            _ => return Ok(None),
        }))
    }

    fn substring(&self, input: Scalar, start: Scalar, count: Scalar, from_end: bool) -> Result<Scalar> {
        input.require_collation("substring")?;
        let (from, coercibility) = (input.ty, input.coercibility);
        let (start, count) = (self.coerce(start, Kind::BigInt)?, self.coerce(count, Kind::BigInt)?);
        let widest_character = match from.collation {
            collation if collation.joins_surrogates() => {
                if from.kind.is_wide() {
                    2
                } else {
                    4
                }
            }
            collation => 1 + usize::from(!from.kind.is_wide() && collation.code_page().is_double_byte()),
        };
        let ty = match count.constant {
            _ if from.is_max() => from,
            Some(Value::Exact(count @ 0..=8000)) => {
                from.varying().capped(from.length.min(count as usize * widest_character))
            }
            _ => from.varying().capped(from.length),
        };
        let cut = move |values: &[Value]| {
            let (start, count) = (values[1].exact() - 1, values[2].exact());
            if count < 0 {
                fail!(537, "Invalid length parameter passed to the LEFT or SUBSTRING function.");
            }
            let within = |length: usize| {
                let start = if from_end { length as i128 - count } else { start };
                start.clamp(0, length as i128) as usize..(start + count).clamp(0, length as i128) as usize
            };
            if !from.kind.is_text() {
                let bytes = values[0].bytes();
                return Ok(fit_length(Value::Bytes(bytes[within(bytes.len())].into()), &ty));
            }
            let units = values[0].units(&from);
            let Range { start, end } = within(character_count(&units, &from));
            let piece = &units[unit_offset(&units, start, &from)..unit_offset(&units, end, &from)];
            Ok(fit_length(Value::from_units(piece, &ty), &ty))
        };
        Ok(Scalar::combine_known(vec![input, start, count], ty, cut).with_coercibility(coercibility))
    }

    fn replace(&self, arguments: [Scalar; 3]) -> Result<Scalar> {
        let texts = (1..).zip(arguments).map(|(position, text)| self.string_argument(text, position, "replace"));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let is_max = texts[0].ty.is_max();
        let (texts, unbounded, coercibility) = self.align_texts(texts)?;
        texts[0].require_collation("replace")?;
        let ty = if is_max { unbounded } else { unbounded.capped(MAX) };
        let replace = move |values: &[Value]| {
            let (text, pattern, replacement) = (values[0].units(&ty), values[1].units(&ty), values[2].units(&ty));
            let collation = ty.collation;
            if pattern.iter().all(|unit| collation.passes_over(*unit, ty.kind.is_wide())) {
                return Ok(fit_length(values[0].clone(), &ty));
            }
            let same = |(one, other): (&u16, &u16)| collation.fold(*one) == collation.fold(*other);
            let (mut rest, mut result) = (&text[..], Vec::with_capacity(text.len()));
            let first = collation.fold(pattern[0]);
            while let [unit, after @ ..] = rest {
                if collation.fold(*unit) == first && rest.len() >= pattern.len() && rest.iter().zip(&*pattern).all(same)
                {
                    result.extend_from_slice(&replacement);
                    rest = &rest[pattern.len()..];
                } else {
                    result.push(*unit);
                    rest = after;
                }
            }
            Ok(fit_length(Value::from_units(&result, &ty), &ty))
        };
        Ok(Scalar::combine_known(texts, ty, replace).with_coercibility(coercibility))
    }

    fn replicate(&self, [text, count]: [Scalar; 2]) -> Result<Scalar> {
        let (text, count) = (self.string_argument(text, 1, "replicate")?, self.coerce(count, Kind::BigInt)?);
        let ty = match count.constant {
            _ if text.ty.is_max() => text.ty,
            Some(Value::Exact(count @ 0..=8000)) => text.ty.varying().capped(text.ty.length * count as usize),
            _ => text.ty.varying().capped(MAX),
        };
        let coercibility = text.coercibility;
        let repeat = move |text: &Value, count: &Value| {
            let Ok(count) = usize::try_from(count.exact()) else { return Ok(Value::Null) };
            // Only whole copies are kept.
            let count = count.min(ty.length / length_of(text).max(1));
            Ok(match text {
                Value::Wide(units) => Value::Wide(units.repeat(count).into()),
                narrow => narrow.bytes().repeat(count).into(),
            })
        };
        Ok(text.zip(count, ty, repeat).with_coercibility(coercibility))
    }
}

fn edit(text: Scalar, change: impl Fn(&[u16]) -> Vec<u16> + 'static) -> Scalar {
    let ty = text.ty.varying();
    text.map(ty, move |value| Ok(Value::from_units(&change(&value.units(&ty)), &ty)))
}

fn change_case(text: Scalar, to_lower: bool) -> Result<Scalar> {
    text.require_collation("upper or lower")?;
    let ty = text.ty.varying();
    let change = if to_lower { collation::lower } else { collation::upper };
    Ok(text.map(ty, move |value| {
        Ok(match value {
            Value::Bytes(ascii) if to_lower && ascii.is_ascii() => ascii.to_ascii_lowercase().into(),
            _ => Value::from_units(&value.units(&ty).iter().map(|unit| change(*unit)).collect::<Vec<_>>(), &ty),
        })
    }))
}

/// The units of the character that `units` starts with. A surrogate pair is one character only under `_SC`.
fn character_width(units: &[u16]) -> usize {
    if let [0xD800..=0xDBFF, 0xDC00..=0xDFFF, ..] = units { 2 } else { 1 }
}

fn character_count(units: &[u16], ty: &Type) -> usize {
    if !ty.collation.joins_surrogates() {
        return units.len();
    }
    let (mut rest, mut count) = (units, 0);
    while let [first, after @ ..] = rest {
        rest = if *first < 0xD800 { after } else { &rest[character_width(rest)..] };
        count += 1;
    }
    count
}

fn unit_offset(units: &[u16], characters: usize, ty: &Type) -> usize {
    match ty.collation.joins_surrogates() {
        true => (0..characters).fold(0, |offset, _| offset + character_width(&units[offset..])),
        false => characters,
    }
}
