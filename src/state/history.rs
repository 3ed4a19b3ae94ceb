//! What has run: a file for each statement and for each plan, and the board of the newest statement.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use redferry_core::Result;
use redferry_signoff::{Comparison, Evidence, Object, Plan, Row, Statement};
use redferry_watch::{Board, Ending};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::stored::{self, io_fault, is_absent};

const FOLDER: &str = "history";
const BOARD: &str = "board.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub(crate) statement: Statement,
    /// Without its password, like the source below.
    pub(crate) target: String,
    pub(crate) source: Option<SourceSeen>,
    pub(crate) consistency: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// By target name. Only those of `verify` have figures, because the receipts have the others'.
    pub(crate) checks: BTreeMap<String, Evidence>,
    pub(crate) differing_rows: Vec<Row>,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) objects: Vec<Object>,
    pub(crate) views: Vec<Object>,
}

/// The source as a statement found it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SourceSeen {
    pub(crate) name: String,
    pub(crate) fingerprint: String,
    pub(crate) tables: Vec<String>,
}

pub(crate) struct History(pub(crate) PathBuf);

impl History {
    /// It makes no state folder.
    fn write(&self, name: &str, record: &impl Serialize) -> Result<()> {
        if !self.0.is_dir() {
            return Ok(());
        }
        let folder = self.0.join(FOLDER);
        fs::create_dir_all(&folder).map_err(io_fault(&folder))?;
        stored::write_file(&folder.join(format!("{name}.json")), record)
    }

    /// A statement is written when it starts, and again when it ends.
    pub(crate) fn put(&self, entry: &Entry) -> Result<()> {
        self.write(&format!("run-{}", entry.statement.started_at.replace([':', '.'], "-")), entry)
    }

    pub(crate) fn put_plan(&self, plan: &Plan) -> Result<()> {
        self.write(&format!("plan-{}", plan.id), plan)
    }

    /// Oldest first, and each read when it is wanted.
    fn read<T: DeserializeOwned>(&self, prefix: &str) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
        let folder = self.0.join(FOLDER);
        let mut paths: Vec<PathBuf> = match fs::read_dir(&folder).and_then(|all| all.map(|it| Ok(it?.path())).collect())
        {
            Err(error) if is_absent(&error) => Vec::new(),
            listed => listed.map_err(io_fault(&folder))?,
        };
        let is_wanted = |name: &str| name.starts_with(prefix) && name.ends_with(".json");
        paths.retain(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_wanted));
        paths.sort();
        Ok(paths.into_iter().filter_map(|path| stored::read_file(&path).transpose()))
    }

    pub(crate) fn entries(&self) -> Result<impl Iterator<Item = Result<Entry>> + use<>> {
        self.read("run-")
    }

    pub(crate) fn plans(&self) -> Result<Vec<Plan>> {
        self.read("plan-")?.collect()
    }

    /// `None` also if a crash has damaged it. It only serves the page.
    pub(crate) fn board(&self) -> Option<Board> {
        stored::read_file(&self.0.join(BOARD)).ok().flatten()
    }

    /// It is written too often to wait for the disk. Returns its size.
    pub(crate) fn put_board(&self, board: &Board) -> Result<usize> {
        let (bytes, path) = (stored::encode(board)?, self.0.join(BOARD));
        let write = |partial: &Path| fs::write(partial, &bytes).and_then(|()| fs::rename(partial, &path));
        match write(&path.with_extension("partial")) {
            Err(error) if !is_absent(&error) => Err(io_fault(&path)(error)),
            _ => Ok(bytes.len()),
        }
    }

    /// Tells the page of a statement that failed before it began, unless another one is running.
    pub(crate) fn end_board(&self, verb: &str, ending: Ending) -> Result<()> {
        let (Ok(_lock), Some(earlier)) = (stored::lock_folder(&self.0, ""), self.board()) else { return Ok(()) };
        let Board { source, target, tables, .. } = earlier;
        self.put_board(&Board { verb: verb.into(), source, target, tables, ending: Some(ending), ..Board::default() })
            .map(drop)
    }

    pub(crate) fn remove_board(&self) -> Result<()> {
        stored::remove(&self.0.join(BOARD))
    }
}
