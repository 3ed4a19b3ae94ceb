//! Dates and times as text, by the styles of CONVERT.

use redferry_core::SqlType;

use crate::convert::types::{Family, varying};
use crate::convert::{Level, Result, Translator, Value, literal};
use crate::syntax::ast::Span;

/// Each style's date, what stands between, and its time. A `.` or `:` at the end comes before the fraction, and an `_`
/// makes the zero that may lead the next number a blank.
#[rustfmt::skip]
const STYLES: [(&[i128], &str, &str, &str); 27] = [
    (&[0, 100], "Mon _DD YYYY", " ", "_HH12:MIAM"),
    (&[1], "MM/DD/YY", "", ""), (&[101], "MM/DD/YYYY", "", ""),
    (&[2], "YY.MM.DD", "", ""), (&[102], "YYYY.MM.DD", "", ""),
    (&[3], "DD/MM/YY", "", ""), (&[103], "DD/MM/YYYY", "", ""),
    (&[4], "DD.MM.YY", "", ""), (&[104], "DD.MM.YYYY", "", ""),
    (&[5], "DD-MM-YY", "", ""), (&[105], "DD-MM-YYYY", "", ""),
    (&[6], "DD Mon YY", "", ""), (&[106], "DD Mon YYYY", "", ""),
    (&[7], "Mon DD, YY", "", ""), (&[107], "Mon DD, YYYY", "", ""),
    (&[8, 24, 108], "", "", "HH24:MI:SS"),
    (&[10], "MM-DD-YY", "", ""), (&[110], "MM-DD-YYYY", "", ""),
    (&[11], "YY/MM/DD", "", ""), (&[111], "YYYY/MM/DD", "", ""),
    (&[12], "YYMMDD", "", ""), (&[112], "YYYYMMDD", "", ""),
    (&[20, 120], "YYYY-MM-DD", " ", "HH24:MI:SS"),
    (&[21, 25, 121], "YYYY-MM-DD", " ", "HH24:MI:SS."),
    (&[22], "MM/DD/YY", " ", "_HH12:MI:SS AM"),
    (&[23], "YYYY-MM-DD", "", ""),
    (&[126, 127], "YYYY-MM-DD", "\"T\"", "HH24:MI:SS."),
];
/// Those whose fraction follows a colon in a datetime, and a point in the newer types.
const COLON_STYLES: [(&[i128], &str, &str, &str); 3] = [
    (&[9, 109], "Mon _DD YYYY", " ", "_HH12:MI:SS:"),
    (&[13, 113], "DD Mon YYYY", " ", "HH24:MI:SS:"),
    (&[14, 114], "", "", "HH24:MI:SS:"),
];

impl Translator<'_> {
    pub(super) fn styled(&mut self, value: Value, style: Option<i128>, span: Span) -> Result<Value> {
        let from = value.sql_type;
        let is_old = matches!(from, SqlType::DateTime | SqlType::SmallDateTime);
        let style = style.unwrap_or(if is_old { 0 } else { 121 });
        let unknown = || self.manual(span, format!("style {style} is not converted for {from}; use TO_CHAR"));
        let &(_, date, between, time) =
            STYLES.iter().chain(&COLON_STYLES).find(|row| row.0.contains(&style)).ok_or_else(unknown)?;
        let picture = match from {
            SqlType::Date => date.to_owned(),
            SqlType::Time { .. } => time.to_owned(),
            _ => format!("{date}{between}{time}"),
        };
        if picture.is_empty() {
            return Err(unknown());
        }
        let (digits, has_fraction) =
            (if is_old { 3 } else { from.fraction().unwrap_or(0) }, picture.ends_with(['.', ':']));
        let mark = if is_old && picture.ends_with(':') { ':' } else { '.' };
        let fraction = match digits {
            _ if !has_fraction => String::new(),
            0 => String::new(),
            3 => format!("{mark}MS"),
            7 => format!("{mark}US\"0\""),
            _ => format!("{mark}US"),
        };
        let picture = format!("{}{fraction}", picture.trim_end_matches(['.', ':']));
        // With its offset, an instant is shown in UTC.
        let moment = self.timestamp(
            &Value { zone: value.zone.filter(|zone| time.is_empty() || *zone == "UTC"), ..value.clone() },
            span,
        )?;
        let mut sql = format!("TO_CHAR({moment}, {})", literal(&picture));
        let mut length = picture
            .replace(['_', '"'], "")
            .replace("HH12", "HH")
            .replace("HH24", "HH")
            .replace("MS", "MMM")
            .replace("US", "UUUUUU")
            .len();
        if picture.contains('_') {
            sql = format!("REPLACE(REPLACE({sql}, '_0', ' '), '_', '')");
        }
        if has_fraction && matches!(digits, 1 | 2 | 4 | 5) {
            length -= usize::from(6 - digits);
            sql = format!("LEFT({sql}, {length})");
        }
        if picture.starts_with('_') && style != 22 {
            sql = format!("LTRIM({sql})");
        }
        if has_fraction && digits > 0 && style >= 126 {
            sql = format!("REPLACE({sql}, '.{}', '')", "0".repeat(digits.into()));
        }
        let ending = match (style, from) {
            (9 | 109, _) if has_fraction => Some(format!("TO_CHAR({moment}, 'AM')")),
            (127, SqlType::DateTimeOffset { .. }) => Some("'Z'".into()),
            (126, SqlType::DateTimeOffset { .. }) => Some("'+00:00'".into()),
            (_, SqlType::DateTimeOffset { .. }) if !time.is_empty() => Some("' +00:00'".into()),
            _ => None,
        };
        let mut text = match ending {
            Some(ending) => {
                value.then(format!("{sql} || {ending}"), varying(false, Some(length as u32 + 7))).binding(Level::Other)
            }
            None => value.then(sql, varying(false, Some(length as u32))),
        };
        (text.text.is_trimmed, text.text.is_filled) = (true, true);
        Ok(if picture.contains("Mon") || time.contains(['A', '_']) || style >= 126 {
            text.one_spelling()
        } else {
            text.caseless()
        })
    }
}
