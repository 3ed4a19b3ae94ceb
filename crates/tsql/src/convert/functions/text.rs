//! Functions that cut, join and change text.

use redferry_core::{Length, SqlType};

use super::{Function, MANY};
use crate::convert::collation::Letters;
use crate::convert::types::{Family, decimal, varying, widest};
use crate::convert::value::list;
use crate::convert::{Level, Result, Translator, Value, literal};
use crate::syntax::ast::{Operator, Span};

/// The functions whose later arguments are positions or lengths in their first.
pub(super) const TAKE_POSITIONS: [&str; 5] = ["charindex", "left", "right", "stuff", "substring"];
/// A character beyond U+FFFF or, to an engine that reads bytes, the first byte of one.
const SUPPLEMENTARY: &str = "'[^[:cntrl:] -\u{FFFD}]'";

pub(super) const FUNCTIONS: &[Function] = &[
    ("ascii", 1..=1, |t, a, span| code(t, &a[0], false, span)),
    ("char", 1..=1, |t, a, span| character(t, &a[0], false, span)),
    ("concat", 1..=MANY, |t, a, span| t.concat(a.to_vec(), span)),
    ("concat_ws", 2..=MANY, concat_ws),
    ("datalength", 1..=1, datalength),
    ("left", 2..=2, |t, a, span| part(t, "LEFT", a, span)),
    ("len", 1..=1, len),
    ("lower", 1..=1, |t, a, span| mapped(t, "LOWER", &a[0], span)),
    ("ltrim", 1..=2, |t, a, span| trim(t, "LTRIM", a, span)),
    ("nchar", 1..=1, |t, a, span| character(t, &a[0], true, span)),
    ("parsename", 2..=2, parsename),
    ("quotename", 1..=2, quotename),
    ("replicate", 2..=2, |t, a, span| replicate(t, &a[0], &a[1], span)),
    ("reverse", 1..=1, |t, a, span| mapped(t, "REVERSE", &a[0], span)),
    ("right", 2..=2, |t, a, span| part(t, "RIGHT", a, span)),
    ("rtrim", 1..=2, |t, a, span| trim(t, "RTRIM", a, span)),
    ("space", 1..=1, |t, a, span| replicate(t, &Value::string(" ", false), &a[0], span)),
    ("str", 1..=3, str),
    ("stuff", 4..=4, stuff),
    ("substring", 2..=3, |t, a, span| part(t, "SUBSTRING", a, span)),
    ("trim", 1..=2, |t, a, span| trim(t, "BTRIM", a, span)),
    ("unicode", 1..=1, |t, a, span| code(t, &a[0], true, span)),
    ("upper", 1..=1, |t, a, span| mapped(t, "UPPER", &a[0], span)),
];

impl Translator<'_> {
    /// Texts joined end to end, with NULL as empty.
    pub fn concat(&mut self, parts: Vec<Value>, span: Span) -> Result<Value> {
        let mut texts = Vec::new();
        for part in parts.into_iter().filter(|part| !part.is_null()) {
            texts.push(or_empty(self.text(part, span)?));
        }
        if texts.is_empty() { Ok(Value::string("", false)) } else { self.joined(texts, span) }
    }
}

fn or_empty(text: Value) -> Value {
    let mut filled = if text.nullable { text.written(format!("COALESCE({text}, '')")) } else { return text };
    (filled.nullable, filled.constant, filled.text.is_filled) = (false, None, false);
    filled
}

/// `sql` gives a part or a change of `text`, and is NULL if one of `others` is.
pub(super) fn made_from(text: &Value, sql: String, sql_type: SqlType, others: &[&Value]) -> Value {
    Value { text: text.text.changed(), ..Value::of(sql, sql_type, &[&[text], others].concat()) }
}

fn mapped(t: &mut Translator, function: &str, value: &Value, span: Span) -> Result<Value> {
    let text = t.text(value.clone(), span)?;
    let mut mapped = text.then(format!("{function}({text})"), text.sql_type);
    mapped.text.is_trimmed = text.is_trimmed() && function != "REVERSE";
    Ok(mapped)
}

fn len(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let text =
        if let SqlType::Binary(_) = a[0].sql_type { a[0].clone() } else { t.unpadded(a[0].clone(), span)?.trimmed() };
    let counts_pairs = text.sql_type.is_unicode() && !t.is_position && !t.collation(&text.text).joins_surrogates;
    let length =
        if counts_pairs { utf16_length(&text, &a[0]) } else { text.then(format!("LEN({text})"), SqlType::Int) };
    if text.sql_type.limit().is_none() { t.cast(length, SqlType::BigInt, span) } else { Ok(length) }
}

/// `whole` is `text`, but for any trailing blanks.
fn utf16_length(text: &Value, whole: &Value) -> Value {
    match text.as_text() {
        Some(known) => Value::integer(known.encode_utf16().count() as i128),
        None if text.text.is_ascii() || text.is_null() => text.then(format!("LEN({text})"), SqlType::Int),
        None => text
            .then(format!("LEN({text}) + REGEXP_COUNT({}, {SUPPLEMENTARY})", whole.sensitive()), SqlType::Int)
            .binding(Level::Sum),
    }
}

fn datalength(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    use SqlType::*;
    let value = &a[0];
    let time = |scale: u8| u32::from(3 + scale.saturating_sub(1) / 2).min(5);
    let bytes = match value.sql_type {
        Char(Length::Fixed(length)) => length,
        NChar(Length::Fixed(length)) => 2 * length,
        Char(_) if t.collation(&value.text).is_multibyte && !value.text.is_ascii() => {
            t.review(span, "DATALENGTH counts UTF-8 bytes here, and those of the collation's code page in SQL Server");
            return Ok(value.then(format!("OCTET_LENGTH({value})"), Int));
        }
        Char(_) | Binary(_) => return Ok(value.then(format!("LEN({})", value.clone().typed()), Int)),
        NChar(_) => {
            return Ok(value
                .then(format!("2 * {}", utf16_length(value, value).operand()), Int)
                .binding(Level::Product));
        }
        Bit | TinyInt => 1,
        SmallInt => 2,
        Date => 3,
        Int | Real | SmallMoney | SmallDateTime => 4,
        BigInt | Float | Money | DateTime | RowVersion => 8,
        Guid => 16,
        Time { scale } => time(scale),
        DateTime2 { scale } => time(scale) + 3,
        DateTimeOffset { scale } => time(scale) + 5,
        other => {
            return Err(t.manual(
                span,
                format!("DATALENGTH of {other} measures SQL Server's storage; use OCTET_LENGTH of its text"),
            ));
        }
    };
    Ok(value.then(format!("CASE WHEN {} IS NOT NULL THEN {bytes} END", value.operand()), Int))
}

/// LEFT, RIGHT and SUBSTRING, whose last argument is a length.
fn part(t: &mut Translator, function: &str, a: &[Value], span: Span) -> Result<Value> {
    let is_binary = matches!(a[0].sql_type, SqlType::Binary(_)) && function == "SUBSTRING";
    let text = if is_binary { a[0].clone() } else { t.text(a[0].clone(), span)? };
    let numbers = a[1..].iter().map(|number| t.int(number, span)).collect::<Result<Vec<_>>>()?;
    let stated = numbers.last().filter(|_| function != "SUBSTRING" || a.len() == 3).and_then(Value::as_integer);
    let length = text
        .sql_type
        .limit()
        .map(|own| stated.and_then(|stated| stated.try_into().ok()).map_or(own, |stated| own.min(stated)));
    let sql_type = if is_binary {
        SqlType::Binary(length.map_or(Length::Max, Length::UpTo))
    } else {
        varying(text.sql_type.is_unicode(), length)
    };
    let sql = format!("{function}({text}, {})", list(&numbers, ", "));
    Ok(made_from(&text, sql, sql_type, &numbers.iter().collect::<Vec<_>>()))
}

fn trim(t: &mut Translator, function: &str, a: &[Value], span: Span) -> Result<Value> {
    let Some(characters) = a.get(1) else {
        let text = if function == "LTRIM" { t.text(a[0].clone(), span)? } else { t.unpadded(a[0].clone(), span)? };
        let sql_type = varying(text.sql_type.is_unicode(), text.sql_type.limit());
        let mut trimmed = text.then(format!("{}({text})", function.trim_start_matches('B')), sql_type);
        trimmed.text.is_trimmed = function != "LTRIM" || text.is_trimmed();
        return Ok(trimmed);
    };
    let mut sides = [t.text(a[0].clone(), span)?, t.text(characters.clone(), span)?];
    let common = t.harmonize(&mut sides);
    let [text, characters] = sides;
    let is_any_case = t.collation(&common).ignores_case && !characters.text.is_caseless();
    let set = if is_any_case { format!("LOWER({characters}) || UPPER({characters})") } else { characters.sql.clone() };
    Ok(made_from(&text, format!("{function}({text}, {set})"), text.sql_type, &[&characters]))
}

fn concat_ws(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let separator = or_empty(t.text(a[0].clone(), span)?);
    let parts =
        a[1..].iter().map(|part| t.joined(vec![separator.clone(), part.clone()], span)).collect::<Result<_>>()?;
    let all = t.concat(parts, span)?;
    Ok(all.then(format!("SUBSTRING({all}, {})", after(&separator)), all.sql_type))
}

/// The position after `separator`, at the start of a text.
pub(super) fn after(separator: &Value) -> String {
    separator.as_text().map_or_else(|| format!("LEN({separator}) + 1"), |text| (text.chars().count() + 1).to_string())
}

fn replicate(t: &mut Translator, text: &Value, count: &Value, span: Span) -> Result<Value> {
    let (text, count) = (t.text(text.clone(), span)?, t.int(count, span)?);
    let length = text.sql_type.limit().zip(count.as_integer().and_then(|count| u32::try_from(count).ok()));
    let sql_type = length.map_or(widest(text.sql_type), |(own, count)| {
        varying(text.sql_type.is_unicode(), Some(own.saturating_mul(count)))
    });
    let repeated = made_from(&text, format!("REPEAT({text}, {count})"), sql_type, &[&count]);
    let checked = || repeated.written(format!("CASE WHEN {} >= 0 THEN {repeated} END", count.at(Level::Sum))).or_null();
    Ok(if count.as_integer() >= Some(0) { repeated } else { checked() })
}

/// It is NULL if the start is outside the text, or the length is negative.
fn stuff(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let mut texts = [t.text(a[0].clone(), span)?, t.text(a[3].clone(), span)?];
    let common = t.harmonize(&mut texts);
    let ([text, inserted], start, length) = (texts, t.int(&a[1], span)?, t.int(&a[2], span)?);
    let mut parts = Vec::new();
    let mut checks = vec![format!("{} BETWEEN 1 AND LEN({text})", start.at(Level::Sum))];
    if start.as_integer() != Some(1) {
        parts.push(format!("LEFT({text}, {} - 1)", start.at(Level::Sum)));
    } else if text.text.is_filled {
        checks.clear();
    }
    parts.extend((inserted.as_text() != Some("") && !inserted.is_null()).then(|| or_empty(inserted.clone()).operand()));
    let end = t.arithmetic(start.clone(), Operator::Add, length.clone(), span)?;
    parts.push(format!("SUBSTRING({text}, {end})"));
    checks.extend((length.as_integer() < Some(0)).then(|| format!("{} >= 0", length.at(Level::Sum))));
    let sql = match checks.is_empty() {
        true => parts.join(" || "),
        false => format!("CASE WHEN {} THEN {} END", checks.join(" AND "), parts.join(" || ")),
    };
    let sum = text.sql_type.limit().zip(inserted.sql_type.limit()).map(|(first, second)| first + second);
    let sql_type = varying(text.sql_type.is_unicode() || inserted.sql_type.is_unicode(), sum);
    let level = if checks.is_empty() && parts.len() > 1 { Level::Other } else { Level::Atom };
    Ok(Value { text: common.changed(), level, ..Value::of(sql, sql_type, &[&text, &start, &length]).or_null() })
}

fn character(t: &mut Translator, code: &Value, is_unicode: bool, span: Span) -> Result<Value> {
    let code = t.int(code, span)?;
    let known = code.as_integer().and_then(|code| char::from_u32(code.try_into().ok()?));
    let is_same_code = |known: char| match known {
        '\u{1}'..='\u{7F}' => true,
        '\u{A0}'..='ÿ' => is_unicode || t.database.collation.is_western,
        '\u{100}'..='\u{FFFF}' => is_unicode,
        _ => false,
    };
    match known.filter(|known| is_same_code(*known)) {
        Some(known) if known.is_control() && !matches!(known, '\n' | '\r') => {
            Ok(Value { sql: format!("CHR({code})"), constant: None, ..Value::string(&known.to_string(), is_unicode) })
        }
        Some(known) => Ok(Value::string(&known.to_string(), is_unicode)),
        None => {
            t.review(span, "CHR is documented for ASCII only, so a code over 127 may give another character, or NULL");
            let sql = format!(
                "CASE WHEN {} BETWEEN 0 AND {} THEN CHR({code}) END",
                code.at(Level::Sum),
                if is_unicode { 65535 } else { 255 }
            );
            Ok(Value::new(sql, varying(is_unicode, Some(1))))
        }
    }
}

fn code(t: &mut Translator, value: &Value, is_unicode: bool, span: Span) -> Result<Value> {
    let text = t.text(value.clone(), span)?;
    if !is_unicode && !text.text.is_ascii() {
        t.review(span, "ASCII gives the Unicode code point in Redshift, and the code page's byte in SQL Server");
    }
    Ok(text.then(format!("NULLIF(ASCII({text}), 0)"), SqlType::Int).or_null())
}

/// One of up to four parts between dots, counted from the right.
fn parsename(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let (text, place) = (t.text(a[0].clone(), span)?.typed(), t.int(&a[1], span)?);
    if text.text.letters != Letters::None {
        t.review(span, "PARSENAME also reads brackets and quotes round a part; here they are plain characters");
    }
    let dots = format!("LEN({text}) - LEN(REPLACE({text}, '.', ''))");
    let part = format!("NULLIF(REVERSE(SPLIT_PART(REVERSE({text}), '.', {place})), '')");
    let sql = format!("CASE WHEN {dots} < 4 AND {} BETWEEN 1 AND 4 THEN {part} END", place.at(Level::Sum));
    Ok(text.then(sql, varying(true, Some(128))).or_null())
}

fn quotename(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let mark = a.get(1).map_or(Some("["), Value::as_text);
    let pairs = [("[", "]"), ("(", ")"), ("<", ">"), ("{", "}"), ("'", "'"), ("\"", "\""), ("`", "`")];
    let pair = pairs.into_iter().find(|(open, close)| mark == Some(open) || mark == Some(close));
    let (open, close) =
        pair.ok_or_else(|| t.manual(span, "the mark of QUOTENAME varies or is none; make it a constant"))?;
    let text = t.text(a[0].clone(), span)?;
    let quoted = format!(
        "{} || REPLACE({text}, {}, {}) || {}",
        literal(open),
        literal(close),
        literal(&close.repeat(2)),
        literal(close)
    );
    let fits = text.sql_type.limit().is_some_and(|limit| limit <= 128);
    let sql = if fits { format!("({quoted})") } else { format!("CASE WHEN LEN({text}) <= 128 THEN {quoted} END") };
    let mut quoted = text.then(sql, varying(true, Some(258))).or_null();
    quoted.text.letters = Letters::Any;
    Ok(quoted)
}

/// A number at the right of a field, or stars if it does not fit.
fn str(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let stated = |at: usize, default| a.get(at).map_or(Some(default), |value| u8::try_from(value.as_integer()?).ok());
    let unknown = || t.manual(span, "the width or the places of STR vary; make them constants");
    let (width, places) = stated(1, 10).zip(stated(2, 0)).ok_or_else(unknown)?;
    if places > 0 && !a[0].sql_type.is_integer() {
        t.review(span, "STR rounds a float, and drops places to fit its width; here a half always rounds up, and what is too wide is stars");
    }
    let number = t.cast(a[0].clone(), decimal(38, places.min(16)), span)?;
    let digits = t.text(number, span)?;
    let sql =
        format!("CASE WHEN LEN({digits}) > {width} THEN REPEAT('*', {width}) ELSE LPAD({digits}, {width}, ' ') END");
    Ok(digits.then(sql, varying(false, Some(width.into()))).caseless())
}
