//! Runs the files of a source against the database.

mod alter;
mod amend;
mod columns;
mod control;
mod dynamic;
mod insert;
mod modules;
mod objects;
mod other;
mod procedures;
mod removal;
mod security;
mod settings;
mod statement;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use md5::Digest;
use redferry_core::{Error, Result};

use self::control::Flow;
use crate::database::Database;
use crate::eval::{Effects, Scope, Session};
use crate::fault::Fault;
use crate::text::{Input, Item, Place, Reader, Window, scripts_in};
use crate::{File, Files, Mode, Options, Script};

/// A file that has been started.
struct Job {
    reader: Reader,
    session: Session,
    /// What is left of a RETURN or GOTO, while the statements that it skips are read.
    flow: Flow,
}

/// A file of a folder that needs what a later one creates.
enum Waiting {
    /// It has changed nothing yet, so it is closed and starts anew. Thousands may wait like this.
    Closed(String),
    Open(Box<Job>),
}

/// What the files of a source share while they run.
struct Run<'a> {
    input: Input<'a>,
    database: Database,
    effects: Effects,
    /// How many statements have changed the database.
    changes: u64,
    /// What `changes` was at each savepoint, by its name in lower case, and under no name at BEGIN TRANSACTION.
    savepoints: HashMap<String, (u64, Place)>,
    /// A trigger whose table is not known, because it does not parse.
    unread_trigger: Option<String>,
}

/// Runs one statement, and those inside it.
struct Runner<'r, 'a> {
    run: &'r mut Run<'a>,
    session: &'r mut Session,
    window: Rc<Window>,
    place: Place,
    /// While `changes` is this, the statement can be postponed, and started afresh later.
    postponable_at: Option<u64>,
    /// Why it is not known whether SQL Server would get here.
    doubt: Option<String>,
    /// An error would send control to a CATCH block.
    is_in_try: bool,
    /// Of dynamic SQL.
    depth: usize,
}

pub(crate) fn read(files: &dyn Files, path: &str, options: &Options, mode: Mode) -> Result<Script> {
    let mut run = Run {
        input: Input::new(files, options, mode)?,
        database: Database::new(),
        effects: Effects::default(),
        changes: 0,
        savepoints: HashMap::new(),
        unread_trigger: None,
    };
    match files.open(path)? {
        Some(file) => run.start(file, false).map(drop)?,
        None => run.folder(path.trim_end_matches('/'))?,
    }
    let Run { input, database, .. } = run;
    let (mut catalog, mut schema, tables) = database.describe(mode)?;
    schema.others.extend(input.unreadable);
    *if mode == Mode::Rows { &mut catalog.warnings } else { &mut schema.warnings } = input.warnings;
    // A variable that is taken for a secret counts only by the rows that it shapes.
    let identity = hex::encode(&input.digest.chain_update(database.spool.digest()).finalize()[..8]);
    Ok(Script { catalog, schema: Arc::new(schema), identity, tables, spool: database.spool })
}

impl Run<'_> {
    /// Files run in the order of their names. One that needs what a later one creates waits at that statement.
    fn folder(&mut self, folder: &str) -> Result<()> {
        self.input.folder = Some(folder.into());
        let (first, included) = scripts_in(folder, &self.input)?;
        // The second list is left over only where files include each other.
        for paths in [first, included] {
            let mut waiting = Vec::new();
            for path in paths {
                if !self.input.opened.contains_key(&path) {
                    waiting.extend(self.retry(Waiting::Closed(path), true)?);
                }
            }
            let mut may_wait = true;
            while !waiting.is_empty() {
                let before = (self.changes, waiting.len());
                for file in std::mem::take(&mut waiting) {
                    waiting.extend(self.retry(file, may_wait)?);
                }
                may_wait = before != (self.changes, waiting.len());
            }
        }
        Ok(())
    }

    fn retry(&mut self, file: Waiting, may_wait: bool) -> Result<Option<Waiting>> {
        let open = |job: Job| Waiting::Open(job.into());
        let path = match file {
            Waiting::Open(job) => return Ok(self.resume(*job, may_wait)?.map(open)),
            Waiting::Closed(path) => path,
        };
        let (Some(file), changes) = (self.input.files.open(&path)?, self.changes) else { return Ok(None) };
        let Some(job) = self.start(file, may_wait)? else { return Ok(None) };
        Ok(Some(if self.changes == changes { Waiting::Closed(path) } else { open(job) }))
    }

    fn start(&mut self, file: File, may_wait: bool) -> Result<Option<Job>> {
        let job = Job { reader: Reader::new(file, &mut self.input), session: Session::new(), flow: Flow::Next };
        self.resume(job, may_wait)
    }

    /// Returns the job if it has to wait.
    fn resume(&mut self, mut job: Job, may_wait: bool) -> Result<Option<Job>> {
        while let Some((window, item)) = job.reader.next(&mut self.input)? {
            let offset = match &item {
                Item::Statement(statement) => statement.span.start,
                Item::Module(module) => module.range.start,
                Item::Unreadable { offset, .. } => *offset,
                Item::EndOfBatch => {
                    self.end_batch(&mut job)?;
                    continue;
                }
            };
            let before = may_wait.then(|| job.session.clone());
            let (place, postponable_at) = (window.place(offset), may_wait.then_some(self.changes));
            let session = &mut job.session;
            let mut runner = Runner {
                run: self,
                session,
                window: window.clone(),
                place,
                postponable_at,
                doubt: None,
                is_in_try: false,
                depth: 0,
            };
            match runner.item(&item, std::mem::replace(&mut job.flow, Flow::Next)) {
                Ok(flow) => job.flow = flow,
                Err(Fault::Fatal(error)) => return Err(error),
                Err(_) => {
                    job.session = before.unwrap_or(job.session);
                    job.reader.put_back(window, item);
                    return Ok(Some(job));
                }
            }
        }
        match self.savepoints.get("") {
            Some((changes, place))
                if job.session.open_transactions > 0 && *changes != self.changes && self.input.mode == Mode::Rows =>
            {
                Err(Error::source("this transaction is never committed, so SQL Server would undo it")
                    .within(place)
                    .with_hint("Add COMMIT, or take the transaction out of the script"))
            }
            _ => Ok(None),
        }
    }

    fn end_batch(&mut self, job: &mut Job) -> Result<()> {
        self.drop_variables(&mut job.session);
        match std::mem::replace(&mut job.flow, Flow::Next) {
            Flow::Goto(label, place) => {
                let reason = format!("redferry follows GOTO only forwards, and no label {label} comes after it");
                self.input.refuse(&place, &reason, "Write the loop with WHILE")
            }
            _ => Ok(()),
        }
    }

    fn drop_variables(&mut self, session: &mut Session) {
        for (name, _) in session.variables.drain() {
            if let Some(&table) = self.database.named(&name).first() {
                self.database.remove(table);
            }
        }
    }
}

impl Runner<'_, '_> {
    fn scope(&self) -> Scope<'_> {
        let Run { database, effects, .. } = &*self.run;
        Scope { database, session: self.session, effects, file: &self.place.file, row: None, group: None }
    }

    fn reads_rows(&self) -> bool {
        self.run.input.mode == Mode::Rows
    }

    fn warn(&mut self, warning: impl Into<String>) {
        self.run.input.warn(&self.place, warning);
    }
}
