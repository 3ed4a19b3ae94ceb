//! One file with no script and no outside request. maud escapes all text.

use maud::{DOCTYPE, PreEscaped, html};

use crate::Document;
use crate::sections::{facts, sections};

const STYLE: &str = include_str!("report.css");

pub(crate) fn page(document: &Document) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Migration sign-off report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "Migration sign-off report" }
                p.verdict.ok[document.ok] { (document.verdict()) }
                dl { @for (name, fact) in facts(document) { dt { (name) } dd { (fact) } } }
                @for section in sections(document) {
                    h2 { (section.title) }
                    @if !section.text.is_empty() { p { (section.text) } }
                    @if !section.rows.is_empty() {
                        div.grid { table {
                            thead { tr { @for column in section.columns { th data-column=(column) { (column) } } } }
                            tbody { @for row in &section.rows { tr {
                                @for (cell, column) in row.iter().zip(section.columns) { td data-column=(column) { (cell) } }
                            } } }
                        } }
                    }
                }
                @for plan in &document.plans {
                    h2 { "Plan " (plan.id) @if let Some(name) = &plan.name { ", " (name) } }
                    pre { (plan.text) }
                }
                footer { @for line in ["Name and role", "Date", "Signature"] { span { (line) } } }
            }
        }
    };
    page.into_string()
}
