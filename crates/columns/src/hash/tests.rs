//! Both ways of hashing, against the recipe written out with `format!` and a plain MD5.

use std::sync::Arc;

use arrow_array::{Decimal128Array, Float64Array, Int64Array};

use super::*;

type Made = (ArrayRef, Vec<String>);

const ROWS: usize = 1500;

/// Sixteen neighbours are of one size, or of all sizes.
fn number(row: usize) -> Option<i64> {
    let scattered = (row as i64 + 1).wrapping_mul(0x2545_f491_4f6c_dd1d);
    let edge = 10_i64.pow(row as u32 / 3 % 19) + row as i64 % 3 - 1;
    (!row.is_multiple_of(7)).then_some(match row {
        ..500 => (scattered as u64 >> (1 + row / 8)) as i64,
        500..1001 => scattered >> (row % 64),
        1001..1004 => [i64::MIN, i64::MAX, 0][row - 1001],
        _ => edge * if row < 1250 { 1 } else { -1 },
    })
}

fn column<T: Clone>(
    values: Vec<Option<T>>,
    array: impl Fn(Vec<Option<T>>) -> ArrayRef,
    token: impl Fn(T) -> String,
) -> Made {
    (array(values.clone()), values.into_iter().map(|value| value.map(&token).unwrap_or_default()).collect())
}

fn numbers<T>(convert: impl Fn(i64) -> T) -> Vec<Option<T>> {
    (0..ROWS).map(|row| number(row).map(&convert)).collect()
}

fn decimals(scale: u32, factor: i128) -> Made {
    let array = |all| Arc::new(Decimal128Array::from(all).with_precision_and_scale(38, scale as i8).unwrap()) as _;
    column(numbers(|number| i128::from(number) * factor), array, |number| {
        let (unit, size, width) = (10_i128.pow(scale), number.abs(), scale as usize);
        let fraction = if scale > 0 { format!(".{:0width$}", size % unit) } else { String::new() };
        format!("{}{}{fraction}", if number < 0 { "-" } else { "" }, size / unit)
    })
}

fn hex_digest(bytes: &[u8]) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()))
}

fn texts(letters: &str, encode: fn(&str) -> Vec<u8>) -> Made {
    let text = |row: usize| String::from_iter(letters.chars().cycle().skip(row).take(row / 20 + row % 3));
    let values = (0..ROWS).map(|row| (row % 11 > 0).then(|| text(row))).collect();
    column(
        values,
        |all| Arc::new(StringArray::from(all)),
        |text| match text.chars().count() {
            count @ ..=60 => format!("{count}:{text}"),
            count => format!("{count}:{}", hex_digest(&encode(&text))),
        },
    )
}

#[test]
fn every_kind_of_token_in_every_lane_is_hashed_by_the_recipe_on_any_processor() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (encoding, encode) in
        [(HashEncoding::Utf8, (|text| text.into()) as fn(&str) -> Vec<u8>), (HashEncoding::Utf16, utf16)]
    {
        let floats = numbers(|it| [it as f64 / 7.0, f64::NAN, -0.0, f64::NEG_INFINITY][(it % 13).clamp(0, 3) as usize]);
        let mut made = vec![
            column(numbers(|it| it), |all| Arc::new(Int64Array::from(all)), |it| it.to_string()),
            column(numbers(|it| it % 3 == 0), |all| Arc::new(BooleanArray::from(all)), |it| u8::from(it).to_string()),
            column(
                floats,
                |all| Arc::new(Float64Array::from(all)),
                |it| match it.is_finite() {
                    true => format!("{}{}", if it < 0.0 { "-" } else { "" }, it.abs().to_bits()),
                    false => it.to_string().replace("inf", "Infinity"),
                },
            ),
            texts("plain", encode),
            texts("a处é", encode),
            texts("😀", encode),
            decimals(2, 1 << 20),
        ];
        made.extend((0..10).map(|scale| decimals(scale, 1)));
        for width in [0, 1, made.len(), 70] {
            let chosen = Vec::from_iter(made.iter().cycle().take(width));
            let group =
                |row: usize, group: &[&Made]| String::from_iter(group.iter().map(|it| format!("{}|", it.1[row])));
            let expected = (5..ROWS).map(|row| {
                let groups = chosen.chunks(32).map(|columns| hex_digest(&encode(&group(row, columns))));
                let text = if width > 32 { String::from_iter(groups) } else { group(row, &chosen) };
                u64::from_str_radix(&hex_digest(&encode(&text))[..14], 16).unwrap()
            });
            let (expected, mut hasher) = (Vec::from_iter(expected), RowHasher::new(encoding));
            let arrays = Vec::from_iter(chosen.iter().map(|it| it.0.slice(5, ROWS - 5)));
            assert_eq!(hasher.hash_rows(&arrays, ROWS - 5).unwrap(), expected, "{width} columns");
            let sources = Vec::from_iter(arrays.iter().map(|array| (Tokens::new(array).unwrap(), array.nulls())));
            assert_eq!(hasher.hash(&sources, ROWS - 5, lanes::absorb), expected, "{width} columns");
        }
    }
}
