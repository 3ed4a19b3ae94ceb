//! What the encoder writes is read back by the parquet crate, which shares none of its code for pages.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int16Array, Int64Array,
    ListArray, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Encoding;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use redferry_columns::ParquetEncoder;
use redferry_core::Compression;

fn scattered(row: usize) -> i64 {
    let mixed = (row as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) as i64 >> 4
}

/// A column of each physical type, all made from the same numbers.
fn table(numbers: &[Option<i64>]) -> RecordBatch {
    let each = || numbers.iter().copied();
    let decimals = |precision: u8| {
        let fit = |number: i64| i128::from(number) * 0x7fff_ffff_ffff % 10_i128.pow(precision.into());
        let values = Decimal128Array::from_iter(each().map(|number| number.map(fit)));
        Arc::new(values.with_precision_and_scale(precision, 1).unwrap()) as ArrayRef
    };
    let text = |number: i64| format!("{number:x}处").repeat(number as usize % 3);
    let columns: [ArrayRef; 12] = [
        Arc::new(Int64Array::from_iter(each())),
        Arc::new(StringArray::from_iter(each().map(|number| number.map(text)))),
        Arc::new(BooleanArray::from_iter(each().map(|number| number.map(|it| it % 3 == 0)))),
        Arc::new(Int16Array::from_iter(each().map(|number| number.map(|it| it as i16)))),
        Arc::new(Float32Array::from_iter(each().map(|number| number.map(|it| f32::from_bits(it as u32))))),
        Arc::new(Float64Array::from_iter(each().map(|number| number.map(|it| f64::from_bits(it as u64))))),
        Arc::new(TimestampMicrosecondArray::from_iter(each()).with_timezone("UTC")),
        Arc::new(BinaryArray::from_iter(each().map(|it| it.map(|it| it.to_le_bytes()[..it as usize % 9].to_vec())))),
        decimals(1),
        decimals(9),
        decimals(19),
        decimals(38),
    ];
    RecordBatch::try_from_iter(columns.into_iter().enumerate().map(|(at, values)| (format!("c{at}"), values))).unwrap()
}

#[track_caller]
fn round_trip(rows: &RecordBatch, batch_rows: usize, compression: Compression) -> Arc<ParquetMetaData> {
    let (mut encoder, mut pieces) = (ParquetEncoder::new(rows.schema(), compression).for_scans(), Vec::new());
    for start in (0..rows.num_rows()).step_by(batch_rows) {
        pieces.extend(encoder.write(&rows.slice(start, batch_rows.min(rows.num_rows() - start))).unwrap());
    }
    pieces.extend(encoder.finish().unwrap());
    let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(pieces.concat())).unwrap();
    let (metadata, schema) = (reader.metadata().clone(), reader.schema().clone());
    let read: Vec<_> = reader.with_batch_size(65_536).build().unwrap().map(Result::unwrap).collect();
    assert!(concat_batches(&schema, &read).unwrap() == *rows);
    metadata
}

#[test]
fn every_shape_of_values_and_nulls_comes_back() {
    let shapes: [fn(usize) -> Option<i64>; 8] = [
        |_| Some(-7),
        |_| None,
        |row| Some(scattered(row)),
        |row| (row % 5 > 0).then(|| scattered(row) % 300),
        |row| Some(row as i64 / 45 + i64::from(row % 211 == 0)),
        |row| (row > 33_000).then_some(row as i64 % 2),
        // The dictionary has pages by the time that it stops paying.
        |row| Some(if row < 35_000 { row as i64 % 17 } else { scattered(row) }),
        |row| (row % 9_001 == 0).then(|| scattered(row)),
    ];
    for (at, shape) in shapes.into_iter().enumerate() {
        let rows = table(&Vec::from_iter((0..55_003).map(shape)));
        round_trip(&rows, [8192, 1001, 55_003][at % 3], Compression::Snappy);
        for (count, compression) in [(0, Compression::Snappy), (1, Compression::Gzip), (77, Compression::Zstd)] {
            round_trip(&rows.slice(3, count), 10, compression);
        }
    }
}

#[test]
fn indices_of_every_width_come_back() {
    for entries in (0..16).map(|bits| (1 << bits) + 1) {
        // New values come rarely enough for the dictionary to stay.
        let numbers = (0..entries * 9 + 50).map(|row| if row % 9 == 0 { row / 9 } else { row * 7 % (row / 9 + 1) });
        let values = Arc::new(Int64Array::from_iter_values(numbers.map(|number| number % entries)));
        let metadata =
            round_trip(&RecordBatch::try_from_iter([("n", values as _)]).unwrap(), 8192, Compression::Snappy);
        assert!(metadata.row_group(0).column(0).encodings().any(|it| it == Encoding::RLE_DICTIONARY), "{entries}");
    }
}

#[test]
fn only_values_that_repeat_get_a_dictionary() {
    let has_dictionary = |number: fn(usize) -> i64| {
        let values = Arc::new(Int64Array::from_iter_values((0..100_000).map(number)));
        let metadata =
            round_trip(&RecordBatch::try_from_iter([("n", values as _)]).unwrap(), 8192, Compression::Snappy);
        metadata.row_group(0).column(0).dictionary_page_offset().is_some()
    };
    assert!(has_dictionary(|row| scattered(row).rem_euclid(10_000)));
    assert!(!has_dictionary(scattered));
    assert!(!has_dictionary(|row| row as i64 / 4));
}

#[test]
fn a_dictionary_lasts_while_rare_names_keep_coming() {
    let name = |row| format!("name {}", scattered(row).rem_euclid(if row % 3 == 0 { 100_000 } else { 500 }));
    let names = Arc::new(StringArray::from_iter_values((0..140_000).map(name)));
    let metadata = round_trip(&RecordBatch::try_from_iter([("n", names as _)]).unwrap(), 8192, Compression::Snappy);
    // Two bytes for each index and 14 for each of 38,000 entries; spelt out, the names take more than twice that.
    assert!(metadata.row_group(0).column(0).uncompressed_size() < 850_000);
}

#[test]
fn statistics_bound_the_values() {
    let metadata = round_trip(&table(&[Some(4), None, Some(-20), Some(1)]), 1, Compression::Snappy);
    let statistics = |column| metadata.row_group(0).column(column).statistics().unwrap();
    let (Statistics::Int64(numbers), Statistics::Int32(small)) = (statistics(0), statistics(3)) else { panic!() };
    assert_eq!((numbers.min_opt(), numbers.max_opt(), numbers.null_count_opt()), (Some(&-20), Some(&4), Some(1)));
    assert_eq!((small.min_opt(), small.max_opt()), (Some(&-20), Some(&4)));
    assert_eq!(statistics(1).min_bytes_opt(), Some("1处".as_bytes()));
    assert_eq!(statistics(1).max_bytes_opt(), Some("ffffffffffffffec处ffffffffffffffec处".as_bytes()));
}

#[test]
fn large_values_end_a_row_group_and_lists_are_written_too() {
    let texts = Arc::new(StringArray::from_iter_values((0..40).map(|row| format!("{row:8}").repeat(1 << 17))));
    let rows = RecordBatch::try_from_iter([("text", texts as _)]).unwrap();
    assert_eq!(round_trip(&rows, 1, Compression::Snappy).num_row_groups(), 2);
    let lists = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]));
    round_trip(&RecordBatch::try_from_iter([("list", lists as _)]).unwrap(), 1, Compression::Snappy);
}
