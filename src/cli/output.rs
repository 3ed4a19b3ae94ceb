//! Standard output and standard error, which may be closed or full.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use redferry::{Error, ErrorKind, Result};

/// A reader that has left, as `head` does, is no fault.
pub(super) fn print_bytes(bytes: &[u8]) -> Result<Reader> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Reader::Reading),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Error::new(ErrorKind::Storage, format!("cannot write to standard output: {error}"))),
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum Reader {
    Reading,
    Gone,
}

pub(super) fn print(text: &str) -> Result<()> {
    print_bytes(text.as_bytes()).map(drop)
}

/// Users' names and values can hold line breaks and terminal escapes; here they become plain text on one line.
pub(super) fn one_line(text: impl std::fmt::Display) -> String {
    let mut line = String::new();
    for character in text.to_string().trim_end().chars() {
        match character {
            '\n' | '\r' | '\t' => line.push(' '),
            control if control.is_control() => line.extend(control.escape_default()),
            other => line.push(other),
        }
    }
    line
}

static STDERR_IS_JSON: AtomicBool = AtomicBool::new(false);

pub(super) fn leave_stderr_to_json() {
    STDERR_IS_JSON.store(true, Ordering::Relaxed);
}

pub(super) fn stderr_is_json() -> bool {
    STDERR_IS_JSON.load(Ordering::Relaxed)
}

/// One line on standard error. If that cannot be written, there is nowhere to say so.
pub(super) fn log(text: impl std::fmt::Display) {
    if !stderr_is_json() {
        let _ = writeln!(io::stderr(), "{}", one_line(text));
    }
}

pub(super) fn complain(error: &Error) {
    tracing::error!(hint = error.hint(), "{}", error.message());
    log(format_args!("error: {error}"));
}
