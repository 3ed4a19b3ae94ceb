//! How far an unfinished plan got, so that the same command goes on from there.

use std::path::PathBuf;

use redferry_core::{Result, short_hash};
use serde::{Deserialize, Serialize};

use super::check::Checked;
use crate::ops::Scope;
use crate::ops::places::Places;
use crate::stored::{self, io_fault};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Journal {
    /// How many statements have ended well.
    pub(super) done: usize,
    /// What readers saw after those.
    pub(super) seen: String,
    /// Whether the next is a rollback that has begun. A kill may come between its end and its record.
    pub(super) is_rolling_back: bool,
    #[serde(skip)]
    path: PathBuf,
}

impl Journal {
    /// This plan's journal, and whether an earlier run left it.
    pub(super) fn open(scope: &Scope, statements: &[Checked]) -> Result<(Self, bool)> {
        let places = Places::of(scope)?.report();
        let texts: Vec<_> = statements.iter().map(|each| &each.parsed.statement).collect();
        let plan = short_hash(&format!("{texts:?} {} {} {}", places.source, places.stage, places.target));
        let path = scope.settings.state.join(format!("plan-{plan}.json"));
        let earlier = stored::read_file::<Self>(&path)?.filter(|_| !scope.settings.restart);
        let is_resumed = earlier.is_some();
        Ok((Self { path, ..earlier.unwrap_or_default() }, is_resumed))
    }

    pub(super) fn write(&self) -> Result<()> {
        self.path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(io_fault(&self.path))?;
        stored::write_file(&self.path, self)
    }

    pub(super) fn close(self) -> Result<()> {
        match std::fs::remove_file(&self.path) {
            Err(error) if !stored::is_absent(&error) => Err(io_fault(&self.path)(error)),
            _ => Ok(()),
        }
    }
}

/// Differs whenever any table has another live generation.
pub(super) async fn what_readers_see(scope: &Scope) -> Result<String> {
    let standings = Places::of(scope)?.open_target(scope).await?.standings().await?;
    let mut live: Vec<_> =
        standings.iter().map(|it| format!("{} {:?}", it.history.target, it.history.live())).collect();
    live.sort();
    Ok(short_hash(&live.join("\n")))
}
