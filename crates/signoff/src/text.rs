//! Markdown, and CSV for a spreadsheet.

use crate::Document;
use crate::sections::{facts, sections};

/// Tells a spreadsheet that the file is UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const CSV_COLUMNS: &str = "source,target,status,source_rows,stage_rows,target_rows,source_checksum,stage_checksum,\
                           target_checksum,stage_checksum_utf16,method,altered_values,quarantined_rows,round,wave,\
                           verified_again_at,error";

/// On one line, with nothing that Markdown or the HTML in it would act on.
fn plain(text: &str) -> String {
    let mut out = String::new();
    for sign in text.chars() {
        match sign {
            '\n' => out += "<br>",
            '<' => out += "&lt;",
            '&' => out += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '>' => out.extend(['\\', sign]),
            _ if sign.is_control() => out.push(' '),
            _ => out.push(sign),
        }
    }
    out
}

pub(crate) fn markdown(document: &Document) -> String {
    let mut out = format!("# Migration sign-off report\n\n**{}**\n\n", document.verdict());
    out.extend(facts(document).into_iter().map(|(name, fact)| format!("- {name}: {}\n", plain(&fact))));
    for section in sections(document) {
        out += &format!("\n## {}\n", section.title);
        if !section.text.is_empty() {
            out += &format!("\n{}\n", section.text);
        }
        if !section.rows.is_empty() {
            out += &format!("\n| {} |\n|{}\n", section.columns.join(" | "), "---|".repeat(section.columns.len()));
        }
        for row in section.rows {
            out += &format!("| {} |\n", Vec::from_iter(row.iter().map(|cell| plain(cell))).join(" | "));
        }
    }
    for plan in &document.plans {
        let name = plan.name.as_ref().map(|name| format!(", {}", plain(name))).unwrap_or_default();
        // Nothing in an indented block can end it.
        out += &format!("\n## Plan {}{name}\n\n", plan.id);
        out.extend(plan.text.split(['\n', '\r']).map(|line| format!("    {line}\n")));
    }
    out
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into() }
}

/// A row for each table. Checksums have a prefix, or a spreadsheet would round them to 15 digits.
pub(crate) fn csv(document: &Document) -> csv::Result<Vec<u8>> {
    let mut out = Vec::from(format!("{BYTE_ORDER_MARK}{CSV_COLUMNS}\n"));
    // Quotes keep a cell whole where a spreadsheet splits at semicolons too.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(&mut out);
    for table in &document.tables {
        let evidence = &table.evidence;
        let altered = table.changes.iter().filter(|count| count.change != redferry_core::Change::Quarantined);
        let sums = evidence.checksum.each().into_iter().chain([evidence.stage_checksum_utf16.as_ref()]);
        let cells = [Some(table.source.clone()), Some(table.target.clone()), Some(evidence.status.to_string())]
            .into_iter()
            .chain(evidence.rows.each().map(|rows| rows.map(u64::to_string)))
            .chain(sums.map(|sum| sum.map(|sum| format!("ck1:{sum}"))))
            .chain([
                evidence.method.map(|method| method.to_string()),
                Some(altered.map(|count| count.values).sum::<u64>().to_string()),
                Some(table.quarantined_rows.to_string()),
                table.round.map(|round| round.to_string()),
                table.wave.clone(),
                table.verified_again_at.clone(),
                evidence.error.as_ref().map(ToString::to_string),
            ]);
        writer.write_record(cells.map(|cell| inert(&cell.unwrap_or_default())))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(out)
}
