//! Hashes, and bytes as digits.

use datafusion::arrow::datatypes::DataType::{Binary, Int64, Utf8};
use datafusion::common::{exec_datafusion_err, exec_err};
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use crate::redshift::function::{Function, Outcome};
use crate::redshift::value::Value;

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::fixed("md5", 1..=1, Utf8, |values| hex(&Md5::digest(values[0].bytes()?))),
        Function::fixed("sha1", 1..=1, Utf8, |values| hex(&Sha1::digest(values[0].bytes()?))),
        Function::fixed("sha2", 2..=2, Utf8, |values| match values[1].integer()? {
            0 | 256 => hex(&Sha256::digest(values[0].bytes()?)),
            512 => hex(&Sha512::digest(values[0].bytes()?)),
            bits => exec_err!("sha2 with {bits} bits is not served"),
        }),
        Function::fixed("to_hex", 1..=1, Utf8, |values| match &values[0] {
            Value::Integer(number) => Ok(format!("{number:x}").into()),
            other => hex(&other.bytes()?),
        }),
        Function::fixed("from_hex", 1..=1, Binary, |values| from_hex(&values[0].text()?)),
        Function::fixed("to_varbyte", 2..=2, Binary, |values| match values[1].text()?.to_lowercase().as_str() {
            "hex" => from_hex(&values[0].text()?),
            "utf8" | "utf-8" => Ok(Value::Bytes(values[0].bytes()?.into_owned().into())),
            format => exec_err!("the format {format:?} is not served"),
        }),
        Function::fixed("from_varbyte", 2..=2, Utf8, |values| match values[1].text()?.to_lowercase().as_str() {
            "hex" => hex(&values[0].bytes()?),
            "utf8" | "utf-8" => Ok(values[0].text()?.into_owned().into()),
            format => exec_err!("the format {format:?} is not served"),
        }),
        Function::fixed("strtol", 2..=2, Int64, |values| {
            let (text, base) = (values[0].text()?, values[1].integer()?);
            let digits = if base == 16 { text.trim().trim_start_matches("0x") } else { text.trim() };
            let number = (2..=36).contains(&base).then(|| i64::from_str_radix(digits, base as u32).ok()).flatten();
            number.map(Value::Integer).ok_or_else(|| exec_datafusion_err!("{text:?} is no bigint in base {base}"))
        }),
    ]
}

fn hex(bytes: &[u8]) -> Outcome {
    Ok(hex::encode(bytes).into())
}

/// An odd number of digits gets a zero in front.
fn from_hex(text: &str) -> Outcome {
    let digits: Option<Vec<_>> = text.chars().map(|digit| digit.to_digit(16)).collect();
    let digits = digits.ok_or_else(|| exec_datafusion_err!("{text:?} is not hexadecimal"))?;
    let byte = |pair: &[u32]| pair.iter().fold(0, |byte, digit| byte * 16 + *digit as u8);
    Ok(Value::Bytes(digits.rchunks(2).rev().map(byte).collect()))
}
