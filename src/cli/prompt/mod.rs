//! `redferry sql` on a terminal: reads a statement, runs it, and says how long it took.

mod editor;
mod history;

use std::time::{Duration, Instant};

use editor::{Editor, Input};
use indicatif::HumanCount;
use redferry::{Error, ErrorKind, Result, Session};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::arguments::Format;
use super::output::{complain, log};
use super::progress::Display;
use super::{FAILED, shell};

/// The keyboard does nothing while Tab waits for a catalog.
const LONGEST_COMPLETION: Duration = Duration::from_secs(10);
const HELP: &str = r"SHOW TABLES [FROM source[.dbo]] [LIKE 'ord%'];   or \d
DESCRIBE source.dbo.orders;                      or \d source.dbo.orders
SELECT * FROM source.dbo.orders JOIN target.dbo.customers USING (customer_id);
ATTACH 'ids.csv' AS ids;                         a file, a folder or another database
A statement may span lines, and ends with a semicolon.
Tab completes a name, Up and Ctrl-R bring back earlier statements, Ctrl-C stops one, and Ctrl-D leaves.";

/// What needs no semicolon.
enum Command {
    Help,
    Leave,
    Sql(String),
    Unknown,
}

impl Command {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches(';');
        let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
        Some(match (word.to_lowercase().as_str(), rest.trim()) {
            ("help" | "\\?" | "\\h", "") => Self::Help,
            ("exit" | "quit" | "\\q", "") => Self::Leave,
            ("\\d" | "\\dt", "") => Self::Sql("SHOW TABLES".into()),
            ("\\d", table) => Self::Sql(format!("DESCRIBE {table}")),
            _ if word.starts_with('\\') => Self::Unknown,
            _ => return None,
        })
    }
}

/// `stop` ends the shell. Ctrl-C ends only a statement.
pub(super) async fn run(
    mut session: Session,
    format: Format,
    display: &Display,
    stop: &CancellationToken,
) -> Result<()> {
    log("End each statement with a semicolon. Tab completes names, help says more, and Ctrl-D leaves.");
    let mut editor = Editor::start();
    loop {
        let input = stop.run_until_cancelled(editor.next()).await.ok_or_else(|| Error::usage("interrupted"))?;
        let text = match input? {
            Input::Entry(text) => text,
            Input::Tab { text, cursor, reply } => {
                let found = tokio::time::timeout(LONGEST_COMPLETION, session.complete(&text, cursor)).await;
                let _ = reply.send(found.unwrap_or_default());
                continue;
            }
            Input::End => break,
        };
        match Command::parse(&text).unwrap_or(Command::Sql(text)) {
            Command::Help => HELP.lines().for_each(log),
            Command::Leave => break,
            Command::Unknown => complain(&Error::usage("there is no such command").with_hint("help lists them")),
            Command::Sql(text) => {
                let (started, interrupt) = (Instant::now(), stop.child_token());
                let _listening = cancel_on_ctrl_c(interrupt.clone()).map_err(Error::internal)?;
                session = session.with_stop(interrupt);
                let ended = shell::run_text(&mut session, &text, format, display).await;
                display.clear();
                tell(ended, started.elapsed());
            }
        }
        if stop.is_cancelled() {
            return Err(Error::usage("interrupted"));
        }
        editor.prompt_again();
    }
    session.close().await;
    Ok(())
}

fn tell(ended: Result<Option<u64>>, took: Duration) {
    let took = format!("{:.3} s", took.as_secs_f64());
    match ended {
        Ok(Some(1)) => log(format_args!("1 row in {took}")),
        Ok(Some(rows)) => log(format_args!("{} rows in {took}", HumanCount(rows))),
        Ok(None) => log(format_args!("done in {took}")),
        Err(error) if error.kind() == ErrorKind::Interrupted => log(format_args!("interrupted after {took}")),
        Err(error) => complain(&error),
    }
}

fn cancel_on_ctrl_c(interrupt: CancellationToken) -> std::io::Result<AbortOnDropHandle<()>> {
    /// A key that is pressed twice in haste must not cost the session's views and attachments.
    const PATIENCE: Duration = Duration::from_secs(2);
    let mut pressed = signal(SignalKind::interrupt())?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        pressed.recv().await;
        interrupt.cancel();
        let cancelled = Instant::now();
        while pressed.recv().await.is_some() {
            if cancelled.elapsed() > PATIENCE {
                std::process::exit(FAILED.into());
            }
        }
    })))
}
