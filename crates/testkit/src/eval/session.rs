//! One connection's settings and transaction, and the running of its statements.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use super::binder::Binder;
use super::context::{Context, Instance, Parameter, Visibility};
use super::scalar::{Scalar, eval_all};
use crate::Database;
use crate::error::{Result, fail, refuse};
use crate::store::{Login, State};
use crate::syntax::ast::{Change, DatabaseOption, Expr, Query, Script, Setting, Statement};
use crate::syntax::{parse_batch, parse_declarations};
use crate::types::convert::fit_length;
use crate::types::{Kind, Type, Value, temporal};

const DEFAULT_TEXT_SIZE: usize = 4096;

pub(crate) struct ResultColumn {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum TransactionEvent {
    Begin,
    Commit,
    Rollback,
}

/// How a statement ended.
#[derive(Default)]
pub(crate) struct Completion {
    pub is_select: bool,
    pub row_count: Option<u64>,
    pub read_table: bool,
}

/// Where a session sends its results. An error from it ends the batch.
pub(crate) trait Output {
    fn columns(&mut self, columns: Vec<ResultColumn>, from_user_table: bool) -> Result<()>;
    fn row(&mut self, values: Vec<Value>) -> Result<()>;
    fn transaction(&mut self, event: TransactionEvent) -> Result<()>;
    fn complete(&mut self, completion: Completion) -> Result<()>;
}

#[derive(Clone, Copy)]
struct Settings {
    text_size: usize,
    no_count: bool,
    snapshot_isolation: bool,
    identity_insert: Option<i32>,
}

#[derive(Default)]
struct Transaction {
    depth: i32,
    has_read: bool,
    snapshot: Option<Arc<State>>,
}

pub(crate) struct Session {
    database: Database,
    instance: Arc<Instance>,
    /// Absent for `sa`.
    user: Option<String>,
    settings: Settings,
    transaction: Transaction,
    parameters: Vec<Parameter>,
}

impl Session {
    pub fn new(database: Database, instance: Arc<Instance>, user: Option<String>) -> Self {
        let settings = Settings {
            text_size: DEFAULT_TEXT_SIZE,
            no_count: false,
            snapshot_isolation: false,
            identity_insert: None,
        };
        Self { database, instance, user, settings, transaction: Transaction::default(), parameters: Vec::new() }
    }

    /// Back to the state just after login, as a connection pool asks.
    pub fn reset(&mut self) {
        *self = Self::new(self.database.clone(), self.instance.clone(), self.user.take());
    }

    pub fn in_transaction(&self) -> bool {
        self.transaction.depth > 0
    }

    pub fn set_snapshot_isolation(&mut self, on: bool) {
        self.settings.snapshot_isolation = on;
    }

    /// Runs statements until one fails.
    pub fn run_batch(&mut self, sql: &[u16], output: &mut dyn Output) -> Result<()> {
        parse_batch(sql)?.iter().try_for_each(|statement| self.run(statement, output))
    }

    /// `sp_executesql`. As in any procedure, SET lasts only until it returns, and it may not leave a transaction open.
    pub fn run_parameterized(
        &mut self,
        sql: &[u16],
        declarations: &[u16],
        arguments: &[Parameter],
        output: &mut dyn Output,
    ) -> Result<()> {
        let (settings, depth) = (self.settings, self.transaction.depth);
        self.parameters = self.declare(declarations, arguments)?;
        let outcome = self.run_batch(sql, output);
        self.parameters.clear();
        self.settings = settings;
        outcome?;
        if self.transaction.depth != depth {
            fail!(
                266,
                "Transaction count after EXECUTE indicates a mismatching number of BEGIN and COMMIT statements."
            );
        }
        Ok(())
    }

    fn declare(&self, declarations: &[u16], arguments: &[Parameter]) -> Result<Vec<Parameter>> {
        let (binder, declarations) = (self.binder(), parse_declarations(declarations)?);
        if arguments.len() > declarations.len() {
            fail!(8144, "Procedure or function sp_executesql has too many arguments specified.");
        }
        let mut parameters = Vec::new();
        for (position, (name, type_name)) in declarations.into_iter().enumerate() {
            let by_position = arguments.get(position).filter(|argument| argument.name.is_empty());
            let Some(argument) =
                by_position.or(arguments.iter().find(|argument| argument.name.eq_ignore_ascii_case(&name)))
            else {
                fail!(8178, "The parameterized query expects the parameter '{name}', which was not supplied.");
            };
            let (ty, _) = binder.context.declared_type(&type_name)?;
            let given = if argument.value.is_null() {
                Scalar::null()
            } else {
                Scalar::constant(argument.ty, argument.value.clone())
            };
            parameters.push(Parameter { name, ty, value: binder.coerce(given, ty)?.eval(&mut [])? });
        }
        Ok(parameters)
    }

    /// Puts a row-level security filter on a table, after checking that it binds.
    pub fn filter_rows(&self, table: &[String], predicate: Script) -> Result<()> {
        let _writing = self.database.lock_for_writing();
        let mut binder = self.binder();
        let target = binder.context.state.table(table)?.clone();
        let slots = binder.allocate(target.columns.len());
        binder.within_table(&target, &slots, |binder| binder.predicate(&predicate.expr))?;
        self.database.modify(|state| state.table_mut(table).map(|table| table.row_filter = Some(predicate)))
    }

    pub fn control_transaction(&mut self, event: TransactionEvent, output: &mut dyn Output) -> Result<()> {
        let depth = self.transaction.depth;
        self.transaction.depth = match event {
            TransactionEvent::Begin => depth + 1,
            TransactionEvent::Commit if depth > 0 => depth - 1,
            TransactionEvent::Rollback if depth > 0 => 0,
            TransactionEvent::Commit => {
                fail!(3902, "The COMMIT TRANSACTION request has no corresponding BEGIN TRANSACTION.")
            }
            TransactionEvent::Rollback => {
                fail!(3903, "The ROLLBACK TRANSACTION request has no corresponding BEGIN TRANSACTION.")
            }
        };
        if self.transaction.depth == 0 {
            self.transaction = Transaction::default();
        }
        if depth == 0 || self.transaction.depth == 0 { output.transaction(event) } else { Ok(()) }
    }

    fn binder(&self) -> Binder {
        let state = self.database.state();
        let visibility = match &self.transaction {
            _ if !self.settings.snapshot_isolation => Visibility::Latest,
            Transaction { snapshot: Some(snapshot), .. } => Visibility::Snapshot(snapshot.clone()),
            Transaction { has_read: true, .. } => Visibility::TooLateForSnapshot,
            _ => Visibility::Snapshot(state.clone()),
        };
        let user = self.user.as_ref().map(|name| {
            let mut user = state.user(name).expect("users are never dropped").clone();
            user.grants.extend(user.roles.iter().flat_map(|&role| state.users[role].grants.clone()));
            user
        });
        Binder::new(Rc::new(Context {
            instance: self.instance.clone(),
            login: user.map_or(Login::Administrator, Login::User),
            state,
            visibility,
            parameters: self.parameters.clone(),
            transaction_depth: self.transaction.depth,
            started: temporal::now(),
            read_table: Cell::new(false),
            activity: OnceCell::new(),
        }))
    }

    /// A transaction's first access to data fixes its snapshot.
    fn note_access(&mut self, binder: &Binder) {
        if binder.names_user_table && self.in_transaction() {
            self.transaction.has_read = true;
            if let Visibility::Snapshot(state) = &binder.context.visibility {
                self.transaction.snapshot = Some(state.clone());
            }
        }
    }

    fn run(&mut self, statement: &Statement, output: &mut dyn Output) -> Result<()> {
        let mut completion = Completion::default();
        match statement {
            Statement::Select(query) => completion = self.select(query, output)?,
            Statement::Describe(text) => completion = self.binder().describe(text, output)?,
            Statement::CallRds { procedure, arguments } => completion = self.call_rds(procedure, arguments, output)?,
            Statement::Set(setting) => self.set(setting)?,
            Statement::Begin => self.control_transaction(TransactionEvent::Begin, output)?,
            Statement::Commit => self.control_transaction(TransactionEvent::Commit, output)?,
            Statement::Rollback => self.control_transaction(TransactionEvent::Rollback, output)?,
            Statement::If { condition, then, otherwise } => {
                let chosen = if self.holds(condition)? { Some(then) } else { otherwise.as_ref() };
                return chosen.map_or(Ok(()), |statement| self.run(statement, output));
            }
            Statement::Block(statements) => {
                return statements.iter().try_for_each(|statement| self.run(statement, output));
            }
            Statement::Change(change) => completion.row_count = self.change(change)?,
        }
        completion.row_count = completion.row_count.filter(|_| !self.settings.no_count);
        output.complete(completion)
    }

    /// As on RDS, the reply is a row about the new task.
    fn call_rds(&self, procedure: &str, arguments: &[(String, String)], output: &mut dyn Output) -> Result<Completion> {
        let Some(host) = &self.instance.rds else { fail!(2812, "Could not find stored procedure '{procedure}'.") };
        if self.in_transaction() {
            fail!(50000, "RDS-2: the procedure cannot run in a transaction.");
        }
        let task = host.call(procedure, arguments)?;
        output.columns(vec![ResultColumn { name: "task_id".into(), ty: Kind::Int.into(), nullable: false }], false)?;
        output.row(vec![task.id.into()])?;
        Ok(Completion { is_select: true, row_count: Some(1), read_table: false })
    }

    fn holds(&mut self, condition: &Expr) -> Result<bool> {
        let mut binder = self.binder();
        let predicate = binder.predicate(condition)?;
        self.note_access(&binder);
        Ok(predicate(&mut binder.frame())? == Some(true))
    }

    fn set(&mut self, setting: &Setting) -> Result<()> {
        match setting {
            Setting::TextSize(0) => self.settings.text_size = DEFAULT_TEXT_SIZE,
            Setting::TextSize(size) => self.settings.text_size = usize::try_from(*size).unwrap_or(usize::MAX),
            Setting::NoCount(on) => self.settings.no_count = *on,
            Setting::SnapshotIsolation(on) => self.settings.snapshot_isolation = *on,
            Setting::IdentityInsert(table, on) => {
                self.settings.identity_insert = on.then_some(self.database.state().table(table)?.id)
            }
            Setting::Inert => {}
        }
        Ok(())
    }

    fn select(&mut self, query: &Query, output: &mut dyn Output) -> Result<Completion> {
        let mut binder = self.binder();
        let relation = binder.query(query)?;
        self.note_access(&binder);
        let (mut columns, mut scalars) = (Vec::new(), Vec::new());
        for field in &relation.fields {
            let (ty, mut scalar) = (field.reader.ty, field.reader.clone());
            columns.push(ResultColumn { name: field.name.clone(), ty, nullable: scalar.nullable });
            if let Some(mask) = binder.masks.get(&field.slot()).cloned() {
                scalar = scalar.map(ty, move |value| mask.apply(value, &ty));
            }
            scalars.push(cut_to_text_size(scalar, self.settings.text_size));
        }
        output.columns(columns, binder.names_user_table)?;
        let mut count = 0;
        relation.for_each(&mut binder.frame(), |frame| {
            count += 1;
            output.row(eval_all(&scalars, frame)?)
        })?;
        Ok(Completion { is_select: true, row_count: Some(count), read_table: binder.context.read_table.get() })
    }

    fn change(&mut self, change: &Change) -> Result<Option<u64>> {
        if self.user.is_some() {
            fail!(229, "Only sa may change this database.");
        }
        if self.in_transaction() {
            refuse!("writing inside a transaction");
        }
        let _writing = self.database.lock_for_writing();
        if self.database.state().read_only && !matches!(change, Change::AlterDatabase(DatabaseOption::ReadOnly(_))) {
            fail!(3906, "Failed to update database because the database is read-only.");
        }
        let commit = self.binder().change(change, self.settings.identity_insert)?;
        let writes_rows = matches!(change, Change::Insert { .. } | Change::Update { .. } | Change::Delete { .. });
        if writes_rows { self.database.commit(commit) } else { self.database.modify(commit) }
    }
}

/// SET TEXTSIZE cuts large values without a word.
fn cut_to_text_size(scalar: Scalar, text_size: usize) -> Scalar {
    let ty = scalar.ty;
    if !ty.is_max() && !ty.kind.is_legacy_lob() {
        return scalar;
    }
    let limit = Type { length: (if ty.kind.is_wide() { text_size / 2 } else { text_size }).max(1), ..ty };
    scalar.map(ty, move |value| Ok(fit_length(value.clone(), &limit)))
}
