//! Values as text, in the styles of CONVERT.

use chrono::{NaiveTime, TimeDelta};
use redferry_core::SqlType;

use super::moment::{Moment, SECOND, is_old};
use super::number;
use crate::fault::{Outcome, unknown};

/// The date, and the time up to its seconds. `%Y` is `%y` in the styles from 1 to 12.
#[rustfmt::skip]
const STYLES: [(&[i64], &str, &str); 17] = [
    (&[0, 100], "%b %e %Y", "%l:%M%p"), (&[1, 101], "%m/%d/%Y", ""), (&[2, 102], "%Y.%m.%d", ""),
    (&[3, 103], "%d/%m/%Y", ""), (&[4, 104], "%d.%m.%Y", ""), (&[5, 105], "%d-%m-%Y", ""), (&[6, 106], "%d %b %Y", ""),
    (&[7, 107], "%b %d, %Y", ""), (&[8, 24, 108], "", "%T"), (&[10, 110], "%m-%d-%Y", ""), (&[11, 111], "%Y/%m/%d", ""),
    (&[12, 112], "%Y%m%d", ""), (&[13, 113], "%d %b %Y", "%T"), (&[20, 120], "%Y-%m-%d", "%T"),
    (&[21, 25, 121], "%Y-%m-%d", "%T"), (&[23], "%Y-%m-%d", ""), (&[126], "%Y-%m-%d", "%T"),
];
/// Where each stored byte of a GUID stands in its text.
const GUID_ORDER: [usize; 16] = [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15];

pub(super) fn moment(moment: Moment, sql_type: SqlType, style: Option<i64>) -> Outcome<String> {
    let style = style.unwrap_or(if is_old(sql_type) { 0 } else { 121 });
    let Some(&(_, date, time)) = STYLES.iter().find(|(styles, ..)| styles.contains(&style)) else {
        return unknown(format_args!("style {style} of a date"));
    };
    let date = if (1..=12).contains(&style) { date.replace("%Y", "%y") } else { date.into() };
    let scale = match sql_type {
        SqlType::Time { scale } | SqlType::DateTime2 { scale } | SqlType::DateTimeOffset { scale } => scale.into(),
        _ => 3,
    };
    let mut parts = Vec::new();
    if !date.is_empty() && !matches!(sql_type, SqlType::Time { .. }) {
        parts.push(moment.date().format(&date).to_string());
    }
    if !time.is_empty() && sql_type != SqlType::Date {
        let mut text = (NaiveTime::MIN + TimeDelta::seconds(moment.time() / SECOND)).format(time).to_string();
        let fraction = moment.time() % SECOND;
        if scale > 0 && (matches!(style, 13 | 113 | 21 | 25 | 121) || (style == 126 && fraction > 0)) {
            text.push(if style % 100 == 13 && is_old(sql_type) { ':' } else { '.' });
            text.push_str(&format!("{fraction:07}")[..scale]);
        }
        if let SqlType::DateTimeOffset { .. } = sql_type {
            let (sign, minutes) = (if moment.offset_minutes < 0 { '-' } else { '+' }, moment.offset_minutes.abs());
            text += &format!("{}{sign}{:02}:{:02}", if style == 126 { "" } else { " " }, minutes / 60, minutes % 60);
        }
        parts.push(text);
    }
    Ok(parts.join(if style == 126 { "T" } else { " " }))
}

pub(super) fn exact(unscaled: i128, sql_type: SqlType, style: Option<i64>) -> Outcome<String> {
    match style.unwrap_or(0) {
        0 if number::is_money(sql_type) => Ok(number::print(number::rescale(unscaled, 4, 2).unwrap_or_default(), 2)),
        1 if number::is_money(sql_type) => unknown("style 1 of money"),
        _ => Ok(number::print(unscaled, number::scale_of(sql_type))),
    }
}

/// Six digits at most.
pub(super) fn float(number: f64, style: Option<i64>) -> Outcome<String> {
    if let Some(style @ 1..) = style {
        return unknown(format_args!("style {style} of a float"));
    }
    let trimmed = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{number:.5e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    Ok(match exponent.parse::<i32>().unwrap_or_default() {
        exponent @ -4..6 => trimmed(&format!("{number:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+04}", trimmed(digits)),
    })
}

pub(super) fn guid(stored: &[u8]) -> String {
    let text = hex::encode_upper(GUID_ORDER.map(|place| stored[place]));
    [&text[..8], &text[8..12], &text[12..16], &text[16..20], &text[20..]].join("-")
}

/// Whatever follows the 36 characters is ignored.
pub(super) fn from_guid(text: &str) -> Option<Vec<u8>> {
    let text = text.strip_prefix('{').unwrap_or(text).get(..36)?;
    let bytes =
        hex::decode(text.replace('-', "")).ok().filter(|_| text.split('-').map(str::len).eq([8, 4, 4, 4, 12]))?;
    Some(GUID_ORDER.map(|place| bytes[place]).into())
}
