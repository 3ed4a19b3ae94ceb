//! Arguments in, progress and tables out.

mod allocator;
mod archive;
mod arguments;
mod document;
mod dual_run;
mod flags;
mod output;
mod progress;
mod prompt;
mod readiness;
mod remap;
mod request;
mod restore;
mod rows;
mod script;
mod shell;
mod summary;
mod views;
mod watching;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use arguments::{Arguments, Format, Verb};
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser};
use document::{KeptRows, print_json};
use output::{complain, one_line, print};
use progress::Display;
use redferry::{Error, Outcome, Report, Result, Session, Statement};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const EQUAL: u8 = 0;
const DIFFERENT: u8 = 1;
const FAILED: u8 = 2;
/// Planning recurses over a query's expressions. Only the part that is touched takes memory.
const STACK_BYTES: usize = 64 << 20;

pub(crate) fn main() -> ExitCode {
    allocator::tune();
    let arguments = Arguments::try_parse().unwrap_or_else(|error| without_secrets(error).exit());
    // A panic in a task becomes the error of its table, and is reported there.
    std::panic::set_hook(Box::new(|_| {}));
    let wants_json = arguments.flags.json && !matches!(arguments.verb, Verb::Sql { .. });
    let status = start(arguments).unwrap_or_else(|error| {
        complain(&error);
        if wants_json {
            let mut report = Report::default();
            report.error = Some(error);
            let _ = print_json(&report, KeptRows::default());
        }
        FAILED
    });
    status.into()
}

/// A stray argument is most often part of an unquoted connection string, so only flags are echoed.
fn without_secrets(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand] {
        if matches!(error.get(kind), Some(ContextValue::String(text)) if !text.starts_with('-') && text.contains(['=', '@', ';']))
        {
            error.insert(kind, ContextValue::String("<part of a connection string; put all of it in quotes>".into()));
        }
    }
    if matches!(error.get(ContextKind::InvalidValue), Some(ContextValue::String(text)) if text.contains(['=', '@', ';']))
    {
        error.insert(ContextKind::InvalidValue, ContextValue::String("<what may be a login>".into()));
    }
    error
}

fn start(arguments: Arguments) -> Result<u8> {
    if let Verb::Completions { shell } = arguments.verb {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "redferry", &mut script);
        return output::print_bytes(&script).map(|_| EQUAL);
    }
    arguments.flags.watching.log_file.as_deref().map_or(Ok(()), watching::start_log)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let runtime = runtime.map_err(Error::internal)?;
    let status = runtime.block_on(runtime.spawn(run(arguments))).map_err(Error::internal).flatten();
    // Work that was stopped gets a moment to remove its partial files.
    runtime.shutdown_timeout(Duration::from_secs(1));
    status
}

async fn run(arguments: Arguments) -> Result<u8> {
    let (display, stop) = (Arc::new(Display::new(arguments.flags.json)), CancellationToken::new());
    let is_prompt = matches!(arguments.verb, Verb::Sql { query: None, .. }) && std::io::stdin().is_terminal();
    stop_on_signal(stop.clone(), is_prompt).map_err(Error::internal)?;
    let settings = arguments.settings()?;
    let state = settings.state.clone();
    let mut session = Session::new(settings).with_progress(display.clone()).with_stop(stop.clone());
    let _served = watching::serve(&session, &arguments).await?;
    if let Verb::Ui { .. } = arguments.verb {
        stop.cancelled().await;
        return Ok(EQUAL);
    }
    if let Verb::Sql { query, format } = &arguments.verb {
        let format = if arguments.flags.json { Format::Json } else { *format };
        if is_prompt {
            return prompt::run(session, format, &display, &stop).await.map(|()| EQUAL);
        }
        let ended = stop.run_until_cancelled(shell::run(&mut session, query.as_deref(), format, &display)).await;
        display.clear();
        session.close().await;
        return Ok(script::conclude(ended.unwrap_or_else(|| Err(Error::usage("interrupted")))));
    }
    if let Some(plan) = arguments.plan()? {
        let format = if let Verb::Run { format, .. } = arguments.verb { format } else { Format::Table };
        let status = match arguments.flags.json || format == Format::Json {
            true => script::run_as_json(&mut session, &plan, &display).await,
            false => Ok(script::conclude(script::run(&mut session, &plan, format, &display).await)),
        };
        session.close().await;
        return status;
    }
    let statement = arguments.statement()?;
    let outcome = session.execute(statement.clone()).await;
    display.clear();
    session.close().await;
    let report = match outcome? {
        Outcome::Report(report) => report,
        Outcome::Done(lines) => return print_done(&lines, arguments.flags.json).map(|()| EQUAL),
        _ => return Err(Error::internal("the verb gave no report")),
    };
    if arguments.flags.json {
        print_json(&report, display.differing_rows())?;
    } else {
        print(&summary::render(&report, statement.verb(), &state))?;
    }
    report.error.iter().for_each(complain);
    if report.ok || statement == Statement::Status {
        return Ok(EQUAL);
    }
    Ok(if report.error.is_none() && report.has_differences() { DIFFERENT } else { FAILED })
}

fn print_done(lines: &[String], as_json: bool) -> Result<()> {
    if as_json {
        return print(&format!("{:#}\n", serde_json::json!({"ok": true, "done": lines})));
    }
    print(&lines.iter().map(|line| one_line(line) + "\n").collect::<String>())
}

/// At the prompt, Ctrl-C is for the running statement alone.
fn stop_on_signal(stop: CancellationToken, is_prompt: bool) -> std::io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // With a handler in place, passing the limit on file size is an error like a full disk, and not a silent death.
    let file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    tokio::spawn(async move {
        let _kept = file_too_large;
        loop {
            tokio::select! { _ = interrupt.recv(), if !is_prompt => {}, _ = terminate.recv() => {} }
            // A second signal does not wait. That is as safe as a kill.
            if stop.is_cancelled() {
                std::process::exit(FAILED.into());
            }
            stop.cancel();
        }
    });
    Ok(())
}
