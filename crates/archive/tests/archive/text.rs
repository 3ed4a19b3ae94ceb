//! Text as UNLOAD writes it. The two `.lzo` files are `lzop 1.04`'s, at its default and with `-9 --crc32`.

use std::io::{Cursor, Write};

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use redferry_archive::text::{TextFormat, TextReader, column_of_type};

type Options<'a> = &'a [(&'a str, &'a str)];

fn read_file(name: &str, bytes: &[u8], types: &[&str], options: Options) -> Result<Vec<Vec<String>>, String> {
    let mut format = TextFormat::default();
    options.iter().for_each(|(name, value)| format.set(name, value).unwrap());
    let fields = types.iter().enumerate().map(|(at, spelling)| column_of_type(&format!("c{at}"), spelling).unwrap());
    let reader = TextReader::new(name, Cursor::new(bytes.to_vec()), &format, &fields.collect::<Vec<_>>());
    let (mut rows, shown) = (Vec::new(), FormatOptions::new().with_null("<null>"));
    for batch in reader.map_err(|error| error.to_string())? {
        let batch = batch.map_err(|error| error.to_string())?;
        let columns: Vec<_> = batch.columns().iter().map(|it| ArrayFormatter::try_new(it, &shown).unwrap()).collect();
        rows.extend((0..batch.num_rows()).map(|row| columns.iter().map(|it| it.value(row).to_string()).collect()));
    }
    Ok(rows)
}

fn read(text: &str, types: &[&str], options: Options) -> Result<Vec<Vec<String>>, String> {
    read_file("part_00", text.as_bytes(), types, options)
}

const TEXTS: [&str; 2] = ["varchar(max)"; 2];

#[test]
fn each_way_of_quoting_gives_the_values_back() {
    let cases: [(&str, Options, &[[&str; 2]]); 9] = [
        ("a|b\n|\"c\\", &[], &[["a", "b"], ["<null>", "\"c\\"]]),
        ("a\\|b\\\\|c\\\nd\\\r\n", &[("escape", "true")], &[["a|b\\", "c\nd\r"]]),
        ("\"a|\"b\"|\"c\nd\"\n\"\"|\"'\"\n", &[("addquotes", "true")], &[["a|\"b", "c\nd"], ["<null>", "'"]]),
        ("\"a\\\"\\|\"|\"\\'\"\n", &[("addquotes", "true"), ("escape", "true")], &[["a\"|", "'"]]),
        ("\"a,\"\"b\n\",\"\"\r\n,c\r\n", &[("csv", "true")], &[["a,\"b\n", ""], ["<null>", "c"]]),
        ("x\ty\n\\N\t\n", &[("delimiter", "\\t"), ("null_as", "\\N"), ("header", "on")], &[["<null>", ""]]),
        ("\\\\N|\\N\nN|\n", &[("escape", "true"), ("null_as", "\\N")], &[["\\N", "<null>"], ["N", ""]]),
        ("a\u{1}b\n", &[("delimiter", "\\001")], &[["a", "b"]]),
        ("a~b~|~é¦\n", &[("delimiter", "~|~")], &[["a~b", "é¦"]]),
    ];
    for (text, options, expected) in cases {
        assert_eq!(read(text, &TEXTS, options).unwrap(), expected, "{text:?}");
    }
    assert!(read("", &TEXTS, &[]).unwrap().is_empty());
}

#[test]
fn what_an_editor_adds_is_left_out_or_asked_about() {
    for (text, option) in
        [("\u{feff}\"a\"|b\r\n", "csv"), ("\u{feff}\"a\"|\"b\"\r\n", "addquotes"), ("a|b\r\n", "escape")]
    {
        assert_eq!(read(text, &TEXTS, &[(option, "true"), ("delimiter", "|")]).unwrap(), [["a", "b"]], "{option}");
    }
    assert_eq!(read("\u{feff}1|N\r\n", &["int"; 2], &[("null_as", "N")]).unwrap(), [["1", "<null>"]]);

    assert!(read("\u{feff}a|b\n", &TEXTS, &[]).unwrap_err().contains("line 1: it starts with a byte order mark"));
    assert!(read("a|b\nc|d\r\n", &TEXTS, &[]).unwrap_err().contains("line 2: the row ends in a carriage return"));
    assert_eq!(read("\u{feff}a|b\r\n", &TEXTS, &[("edited", "true")]).unwrap(), [["a", "b"]]);
    assert_eq!(read("\u{feff}a|b\r\n", &TEXTS, &[("edited", "false")]).unwrap(), [["\u{feff}a", "b\r"]]);
    assert!(read_file("f", b"\xff\xfea\0", &TEXTS, &[]).unwrap_err().contains("UTF-16"));
}

#[test]
fn rows_that_straddle_two_reads_stay_whole() {
    let values: Vec<_> = (0..3000).map(|row| format!("{}\"|\n\\", "é".repeat(row % 701))).collect();
    let escaped = |value: &String| value.replace('\\', "\\\\").replace('|', "\\|").replace('\n', "\\\n");
    let doubled = |value: &String| format!("\"{}\"", value.replace('"', "\"\""));
    for (option, write) in [("escape", &escaped as &dyn Fn(&String) -> String), ("csv", &doubled)] {
        let text: String = values.iter().map(|value| format!("{}|x\n", write(value))).collect();
        let options = [(option, "true"), ("delimiter", "|")];
        assert!(read(&text, &TEXTS, &options).unwrap().iter().map(|row| &row[0]).eq(&values));
        assert!(read(&(text + "y\n"), &TEXTS, &options).unwrap_err().starts_with("part_00, line 6001: the row has 1"));
    }
}

#[test]
fn what_needs_care_is_found_at_any_place_among_plain_rows() {
    let cases: [(&str, &str, &str, &str); 4] = [
        ("escape", "", "\\|", "|"),
        ("escape", "", "\\\n", "\n"),
        ("csv", "\"", "|\"\"", "|\""),
        ("csv", "", "\r", "\r"),
    ];
    for (option, quote, written, meant) in cases {
        let (mut text, mut expected) = (String::new(), Vec::new());
        for (first, second) in (1..70).flat_map(|first| (1..70).map(move |second| (first, second))) {
            let (a, b) = ("a".repeat(first), "b".repeat(second));
            text += &format!("{a}|{b}\n{a}|{quote}{b}{written}c{quote}\n{a}|{b}\r\n");
            expected.extend([[a.clone(), b.clone()], [a.clone(), format!("{b}{meant}c")], [a, b]]);
        }
        assert_eq!(read(&text, &TEXTS, &[(option, "true"), ("delimiter", "|")]).unwrap(), expected, "{written:?}");
    }
}

#[test]
fn a_value_arrives_exactly_or_is_refused() {
    let fits = [
        ("bool", "t", "true"),
        ("boolean", "f", "false"),
        ("int2", "-32768", "-32768"),
        ("bigint", "-9223372036854775808", "-9223372036854775808"),
        ("numeric(5, 2)", "-.5", "-0.50"),
        ("decimal(5,2)", "999.9900", "999.99"),
        ("double precision", "-Infinity", "-inf"),
        ("real", "NaN", "NaN"),
        ("date", "0001-01-01", "0001-01-01"),
        ("time", "23:59:59.5", "23:59:59.500"),
        ("timestamp", "1969-12-31 23:59:59.999999", "1969-12-31T23:59:59.999999"),
        ("timestamptz", "2024-03-01 00:00:00+05:30", "2024-02-29T18:30:00Z"),
        ("char(3)", "a  ", "a"),
        ("varchar(3)", "a  ", "a  "),
        ("varbyte(2)", "00Ff", "00ff"),
    ];
    for (spelling, text, expected) in fits {
        assert_eq!(read(text, &[spelling], &[]).unwrap(), [[expected]], "{spelling}");
    }
    let misfits = [
        ("bool", "yes?"),
        ("int2", "32768"),
        ("int", "1.0"),
        ("int", "-"),
        ("decimal(5,2)", "1000"),
        ("decimal(5,2)", "0.001"),
        ("decimal(5,2)", "."),
        ("real", "1e39"),
        ("date", "2023-02-29"),
        ("time", "24:00:01"),
        ("timestamp", "2024-01-01 00:00:00.0000001"),
        ("timestamp", "2024-01-01 00:00:00+01"),
        ("varchar(2)", "€"),
        ("varbyte", "abc"),
    ];
    for (spelling, text) in misfits {
        let refusal = read(&format!("\n{text}\n"), &[spelling], &[]).unwrap_err();
        assert!(refusal.starts_with("part_00, line 2: column c0"), "{refusal}");
    }
    assert!(read_file("f", b"\xff\n", &["text"], &[]).unwrap_err().contains("not UTF-8"));
    assert!(read("a,b\n\"c,d\n", &TEXTS, &[("csv", "true")]).unwrap_err().contains("line 2: the file ends inside"));
    assert!(read("\"a\"b,c\n", &TEXTS, &[("csv", "true")]).unwrap_err().contains("after its closing quote"));
}

#[test]
fn every_compression_is_read_whole_or_not_at_all() {
    let row = |at: usize| {
        let long = "x".repeat(if at.is_multiple_of(1000) { 400 } else { 0 });
        vec![(at * at % 2503).to_string(), format!("{}{long}row {} of a long run", "ab".repeat(at % 7), at % 11)]
    };
    let rows: Vec<_> = (0..3000).map(row).collect();
    let text: String = rows.iter().map(|row| row.join("|") + "\n").collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(text.as_bytes()).and(bzip2.write_all(text.as_bytes())).unwrap();
    let files = [
        ("a.gz", gzip.finish().unwrap()),
        ("a.bz2", bzip2.finish().unwrap()),
        ("a.zst", zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ("a.lzo", include_bytes!("fast.lzo").into()),
        ("A.LZOP", include_bytes!("best.lzo").into()),
    ];
    for (name, bytes) in &files {
        assert_eq!(read_file(name, &bytes.repeat(2), &TEXTS, &[]).unwrap(), [&rows[..]; 2].concat(), "{name}");
        let refusal = read_file(name, &bytes[..bytes.len() - 3], &TEXTS, &[]).unwrap_err();
        assert!(refusal.starts_with(&format!("{name} cannot be read")), "{refusal}");
    }
    assert_eq!(read_file("no ending", &files[3].1, &TEXTS, &[("lzop", "true")]).unwrap(), rows);
    for at in (60..files[4].1.len() - 8).step_by(97) {
        let mut damaged = files[4].1.clone();
        damaged[at] ^= 0x55;
        assert!(read_file("a.lzo", &damaged, &TEXTS, &[]).is_err(), "{at}");
    }
}
