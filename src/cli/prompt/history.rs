//! The statements that outlast the shell, in a file that only its owner reads.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use rustyline::Config;
use rustyline::history::{FileHistory, History};

use crate::cli::output::log;

pub(super) const ENTRIES: usize = 1000;

/// It goes by the text, since a statement with a mistake holds its password too. So it errs towards leaving out.
static MAY_HOLD_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is):/.*@|:\S*@|passw|pwd|secret|token|credential|access.?key|signature")
        .expect("the pattern is fixed")
});

pub(super) struct SavedHistory {
    entries: FileHistory,
    path: Option<PathBuf>,
}

impl SavedHistory {
    pub(super) fn load(config: &Config) -> Self {
        let folder = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let state = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
        let path = state.map(|state| state.join("redferry/history"));
        let mut history = Self { entries: FileHistory::with_config(config), path };
        history.with_file(|entries, path| if path.exists() { entries.load(path) } else { Ok(()) });
        history
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &String> {
        self.entries.iter()
    }

    pub(super) fn add(&mut self, entry: &str) {
        if !MAY_HOLD_SECRET.is_match(entry) {
            self.with_file(|entries, path| {
                path.parent().map(std::fs::create_dir_all).transpose()?;
                entries.add(entry)?;
                entries.append(path)
            });
        }
    }

    /// The shell works without the file, so a fault is told once.
    fn with_file(&mut self, work: impl FnOnce(&mut FileHistory, &PathBuf) -> rustyline::Result<()>) {
        if let Some(path) = &self.path
            && let Err(cause) = work(&mut self.entries, path)
        {
            log(format_args!("the history is not saved in {}: {cause}", path.display()));
            self.path = None;
        }
    }
}
