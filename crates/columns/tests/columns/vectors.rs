//! The vectors of `docs/verification.md`, which SQL Server and Redshift must reproduce too.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array, Int32Array,
    StringArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use md5::{Digest, Md5};
use redferry_columns::RowHasher;
use redferry_core::{Checksum, HashEncoding};

fn hashes(columns: &[ArrayRef], encoding: HashEncoding) -> Vec<u64> {
    RowHasher::new(encoding).hash_rows(columns, columns[0].len()).unwrap()
}

#[track_caller]
fn assert_row(columns: &[ArrayRef], utf8: u64, utf16: u64) {
    assert_eq!((hashes(columns, HashEncoding::Utf8), hashes(columns, HashEncoding::Utf16)), (vec![utf8], vec![utf16]));
}

#[track_caller]
fn assert_token(value: ArrayRef, token: &str) {
    let digest = u128::from_be_bytes(Md5::digest(format!("{token}|")).into());
    assert_eq!(hashes(&[value], HashEncoding::Utf8), [(digest >> 72) as u64], "{token}");
}

fn numbered_texts(rows: &[(i32, Option<&str>)]) -> [ArrayRef; 2] {
    let (numbers, texts): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    [Arc::new(Int32Array::from(numbers)), Arc::new(StringArray::from(texts))]
}

#[test]
fn null_empty_text_and_a_trailing_blank_differ() {
    assert_row(&numbered_texts(&[(1, None)]), 68957040009384744, 2758611425065652);
    assert_row(&numbered_texts(&[(1, Some(""))]), 32175166287493836, 1499325949320853);
    assert_row(&numbered_texts(&[(1, Some("a "))]), 66029866229042712, 15013369040893938);
}

#[test]
fn text_is_counted_in_code_points_and_digested_past_60() {
    assert_row(&numbered_texts(&[(2, Some("é中😀|"))]), 26431716674523722, 68353750632761910);
    assert_row(&numbered_texts(&[(3, Some(&("é".repeat(60) + " ")))]), 22358149315917825, 34440189291843088);
    let longest_plain = "é".repeat(60);
    assert_token(Arc::new(StringArray::from(vec![longest_plain.as_str()])), &format!("60:{longest_plain}"));
}

#[test]
fn numbers_and_bytes() {
    let row: [ArrayRef; 5] = [
        Arc::new(BooleanArray::from(vec![true])),
        Arc::new(Decimal128Array::from(vec![-5000]).with_precision_and_scale(19, 4).unwrap()),
        Arc::new(Float64Array::from(vec![-0.1])),
        Arc::new(Float32Array::from(vec![0.1])),
        Arc::new(BinaryArray::from_vec(vec![&[0x00, 0xff]])),
    ];
    assert_row(&row, 35741490066940430, 42927010196936515);
}

#[test]
fn dates_and_times_at_their_limits() {
    let row: [ArrayRef; 5] = [
        Arc::new(Date32Array::from(vec![-719_162])),
        Arc::new(Time64MicrosecondArray::from(vec![86_399_999_999])),
        Arc::new(TimestampMicrosecondArray::from(vec![-3000])),
        Arc::new(TimestampMicrosecondArray::from(vec![253_402_300_799_999_999])),
        Arc::new(TimestampMicrosecondArray::from(vec![1_709_231_400_000_000]).with_timezone("UTC")),
    ];
    assert_row(&row, 8429445168814265, 63109559662984435);
}

#[test]
fn more_than_32_columns_are_hashed_in_groups() {
    let row: Vec<_> = (1..=33).map(|number| Arc::new(Int32Array::from(vec![number])) as ArrayRef).collect();
    assert_row(&row, 15834549473266227, 25876588061176548);
}

#[test]
fn a_sum_counts_a_doubled_row_twice() {
    let doubled = (2, Some("é中😀|"));
    let rows = numbered_texts(&[(1, None), (1, Some("")), (1, Some("a ")), doubled, doubled]);
    assert_eq!(Checksum::of(&hashes(&rows, HashEncoding::Utf8)), Checksum { rows: 5, sum: 220025505874968736 });
    assert_eq!(Checksum::of(&hashes(&rows, HashEncoding::Utf16)), Checksum { rows: 5, sum: 155978807680804263 });
}

#[test]
fn a_float_is_its_signed_bits() {
    let tokens = [
        (1.0, "4607182418800017408"),
        (-0.0, "0"),
        (5e-324, "1"),
        (f64::MAX, "9218868437227405311"),
        (f64::NAN, "NaN"),
        (f64::INFINITY, "Infinity"),
        (f64::NEG_INFINITY, "-Infinity"),
    ];
    for (number, token) in tokens {
        assert_token(Arc::new(Float64Array::from(vec![number])), token);
    }
}
