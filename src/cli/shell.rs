//! `redferry sql`: statements from the argument or from a pipe.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use redferry::{Error, Outcome, Plan, Result, Session, Statement};
use tokio::io::AsyncReadExt;

use super::arguments::Format;
use super::output::log;
use super::progress::Display;
use super::{rows, script};

pub(super) async fn run(session: &mut Session, query: Option<&str>, format: Format, display: &Display) -> Result<()> {
    let text = match query {
        Some(text) => text.to_owned(),
        None => {
            let mut text = String::new();
            tokio::io::stdin().read_to_string(&mut text).await.map_err(unreadable)?;
            text
        }
    };
    if Statement::parse(&text)?.is_empty() {
        return Err(Error::usage("the query is empty").with_hint("Give SQL as the argument or on standard input"));
    }
    run_text(session, &text, format, display).await.map(drop)
}

fn unreadable(cause: std::io::Error) -> Error {
    Error::usage(format!("cannot read standard input: {cause}")).with_hint("Save the SQL as UTF-8")
}

/// Returns how many rows the last statement printed, if it has columns.
pub(super) async fn run_text(
    session: &mut Session,
    text: &str,
    format: Format,
    display: &Display,
) -> Result<Option<u64>> {
    let mut printed = None;
    let statements = Statement::parse(text)?;
    // Which tables a MIGRATE takes depends on the others, so several run as one plan.
    if statements.iter().filter(|statement| *statement.verb() == Statement::Migrate).count() > 1 {
        return script::run(session, &Plan::parse(text, &BTreeMap::new())?, format, display).await.map(|()| None);
    }
    let mut statements = statements.into_iter().peekable();
    while let Some(statement) = statements.next() {
        let is_shown = format != Format::Json || statements.peek().is_none();
        let outcome = session.execute(statement.clone()).await;
        display.clear();
        let (schema, batches) = match outcome? {
            Outcome::Rows { schema, batches } => (schema, batches),
            outcome => {
                let failure = if let Outcome::Report(report) = &outcome { report.failure() } else { None };
                if is_shown {
                    script::show(outcome, &statement, format).await?;
                }
                printed = failure.map_or(Ok(None), Err)?;
                continue;
            }
        };
        if is_shown {
            let has_columns = !schema.fields().is_empty();
            printed = Some(rows::print(schema, batches, format).await?).filter(|_| has_columns);
        } else if batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await? > 0 {
            log("JSON is one document, so only the last statement's rows are printed");
        }
    }
    Ok(printed)
}
