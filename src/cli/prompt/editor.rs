//! The line editor. It blocks, so it has a thread, and asks the session for whatever it cannot know.

use std::borrow::Cow;
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::mpsc;

use redferry::{Error, Result, Statement};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::MemHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Command;
use super::history::{self, SavedHistory};

const PROMPT: &str = "redferry> ";

pub(super) enum Input {
    Entry(String),
    Tab { text: String, cursor: usize, reply: mpsc::Sender<(usize, Vec<String>)> },
    End,
}

pub(super) struct Editor {
    inputs: UnboundedReceiver<Result<Input>>,
    prompts: mpsc::Sender<()>,
    /// How the terminal was set, for as long as the editor may have changed that.
    terminal: Option<libc::termios>,
}

impl Editor {
    pub(super) fn start() -> Self {
        let ((sender, inputs), (prompts, turns)) = (unbounded_channel(), mpsc::channel());
        let terminal = terminal_modes();
        std::thread::spawn(move || {
            let unreadable = |cause| Error::usage(format!("cannot read the terminal: {cause}"));
            let _ = sender.send(edit(Helper(sender.clone()), &turns).map(|()| Input::End).map_err(unreadable));
        });
        Self { inputs, prompts, terminal }
    }

    /// After an entry, nothing more comes until [`Self::prompt_again`].
    pub(super) async fn next(&mut self) -> Result<Input> {
        let input = self.inputs.recv().await.unwrap_or_else(|| Err(Error::internal("the line editor has failed")));
        if matches!(input, Ok(Input::Entry(_) | Input::End)) {
            self.terminal = None;
        }
        input
    }

    pub(super) fn prompt_again(&mut self) {
        self.terminal = terminal_modes();
        let _ = self.prompts.send(());
    }
}

/// A signal can end the shell in the middle of a line, which would leave the terminal without echo.
impl Drop for Editor {
    fn drop(&mut self) {
        const END_BRACKETED_PASTE: &str = "\x1b[?2004l";
        if let Some(modes) = &self.terminal {
            // SAFETY: the modes came from tcgetattr.
            unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, modes) };
            let _ = writeln!(std::io::stderr(), "{END_BRACKETED_PASTE}");
        }
    }
}

fn terminal_modes() -> Option<libc::termios> {
    let mut modes = MaybeUninit::zeroed();
    // SAFETY: the struct holds only integers, so zeroes are valid wherever tcgetattr does not write.
    unsafe { (libc::tcgetattr(libc::STDIN_FILENO, modes.as_mut_ptr()) == 0).then(|| modes.assume_init()) }
}

fn edit(helper: Helper, turns: &mpsc::Receiver<()>) -> rustyline::Result<()> {
    // On /dev/tty, the prompt stays out of results that are sent to a file.
    let config = Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
    let config = config.max_history_size(history::ENTRIES)?.build();
    let (inputs, mut saved) = (helper.0.clone(), SavedHistory::load(&config));
    let mut editor = rustyline::Editor::with_history(config.clone(), MemHistory::with_config(&config))?;
    editor.set_helper(Some(helper));
    for entry in saved.entries() {
        editor.add_history_entry(entry)?;
    }
    loop {
        let entry = match editor.readline(PROMPT) {
            Ok(entry) if entry.trim().is_empty() => continue,
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error),
        };
        editor.add_history_entry(entry.trim())?;
        saved.add(entry.trim());
        if inputs.send(Ok(Input::Entry(entry))).is_err() || turns.recv().is_err() {
            return Ok(());
        }
    }
}

struct Helper(UnboundedSender<Result<Input>>);

impl rustyline::Helper for Helper {}

impl Completer for Helper {
    type Candidate = String;

    fn complete(&self, text: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let (reply, replies) = mpsc::channel();
        let _ = self.0.send(Ok(Input::Tab { text: text.into(), cursor, reply }));
        Ok(replies.recv().unwrap_or_default())
    }
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let text = context.input();
        let is_whole = text.trim().is_empty() || Command::parse(text).is_some() || Statement::is_complete(text);
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

/// Says why Enter ran nothing.
struct Unfinished;

impl Hint for Unfinished {
    fn display(&self) -> &str {
        "  -- a semicolon ends the statement, and Ctrl-C drops it"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Helper {
    type Hint = Unfinished;

    fn hint(&self, text: &str, cursor: usize, _: &Context<'_>) -> Option<Unfinished> {
        (cursor == text.len() && text.ends_with('\n') && !Statement::is_complete(text)).then_some(Unfinished)
    }
}

impl Highlighter for Helper {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        format!("\x1b[2m{hint}\x1b[0m").into()
    }
}
