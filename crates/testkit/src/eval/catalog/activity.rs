//! The dynamic management views that show the server's load.

use std::sync::Arc;
use std::time::Duration;

use super::{AZURE_SQL_DATABASE, View, ViewBuilder};
use crate::error::{Result, fail};
use crate::eval::context::Context;
use crate::store::DATABASE_ID;
use crate::syntax::ast::Permission;
use crate::types::{Kind, Type, Value, temporal};
use crate::version::SQL_2016;

const LOCK_WAIT_MS: i32 = 5000;
const OUTSIDE_PROGRAM: &str = "the business";

fn is_azure(context: &Context) -> bool {
    context.instance.engine_edition == AZURE_SQL_DATABASE
}

fn may_view(context: &Context) -> bool {
    let permission = if is_azure(context) { Permission::ViewDatabaseState } else { Permission::ViewServerState };
    context.login.has(permission, None, None)
}

pub(super) fn check_permission(context: &Context) -> Result<()> {
    match (may_view(context), is_azure(context)) {
        (true, _) => Ok(()),
        (false, true) => fail!(262, "VIEW DATABASE STATE permission denied in database '{}'.", context.state.name),
        (false, false) => fail!(300, "VIEW SERVER STATE permission was denied on object 'server', database 'master'."),
    }
}

pub(super) fn find_view(context: &Context, name: &str) -> Result<Option<View>> {
    let view = match name {
        // These two refuse nobody, and only hide other people's sessions.
        "sys.dm_exec_sessions" => return Ok(Some(sessions(context))),
        "sys.dm_exec_requests" => return Ok(Some(requests(context))),
        "sys.dm_os_schedulers" => schedulers,
        "sys.dm_os_sys_info" => system,
        "sys.dm_db_resource_stats" if is_azure(context) => resource_statistics,
        _ => return Ok(None),
    };
    check_permission(context).map(|()| Some(view(context)))
}

fn milliseconds(time: Duration) -> i64 {
    time.as_millis() as i64
}

struct Scheduler {
    id: usize,
    status: &'static str,
    is_idle: bool,
    runnable_tasks: usize,
    cpu_ms: usize,
}

fn schedulers(context: &Context) -> View {
    const FIRST_HIDDEN: usize = 1_048_576;
    let activity = context.activity();
    let (cpus, demand) = (activity.model.cpus, activity.load().percent / 100.0);
    let share = |total: usize, id: usize| total / cpus + usize::from(id < total % cpus);
    // The first one runs the query that is looking.
    let last_busy = (demand * (cpus - 1) as f64).round() as usize;
    let queued = ((demand - 1.0).max(0.0) * cpus as f64).round() as usize;
    let cpu_ms = milliseconds(activity.busy * cpus as u32) as usize;
    let online = (0..cpus).map(|id| Scheduler {
        id,
        status: "VISIBLE ONLINE",
        is_idle: id > last_busy,
        runnable_tasks: share(queued, id),
        cpu_ms: share(cpu_ms, id),
    });
    let others = ["VISIBLE ONLINE (DAC)", "HIDDEN ONLINE", "HIDDEN ONLINE"].into_iter().zip(FIRST_HIDDEN..);
    let others = others.map(|(status, id)| Scheduler { id, status, is_idle: true, runnable_tasks: 0, cpu_ms: 0 });
    ViewBuilder::new(context, online.chain(others))
        .int("scheduler_id", |scheduler| scheduler.id)
        .description("status", |scheduler| scheduler.status)
        .bit("is_idle", |scheduler| scheduler.is_idle)
        .int("runnable_tasks_count", |scheduler| scheduler.runnable_tasks)
        .column("work_queue_count", Kind::BigInt, |_| 0)
        .since(SQL_2016, |view| view.column("total_cpu_usage_ms", Kind::BigInt, |scheduler| scheduler.cpu_ms))
        .build()
}

fn system(context: &Context) -> View {
    let activity = context.activity();
    ViewBuilder::new(context, [(activity.uptime, activity.model.cpus)])
        .column("ms_ticks", Kind::BigInt, |(uptime, _)| milliseconds(*uptime))
        .int("cpu_count", |(_, cpus)| *cpus)
        .build()
}

/// `sys.dm_io_virtual_file_stats`, in which NULL stands for every database or file. Only the data file is read.
pub(super) fn file_statistics(context: &Context, database: Option<i32>, file: Option<i32>) -> View {
    let activity = context.activity();
    let files = [(1, activity.disk_reads as i64, activity.disk_wait), (2, 0, Duration::ZERO)];
    let is_wanted = |id: i32| database.is_none_or(|id| id == DATABASE_ID) && file.is_none_or(|file| file == id);
    ViewBuilder::new(context, files.into_iter().filter(|(id, ..)| is_wanted(*id)))
        .column("database_id", Kind::SmallInt, |_| DATABASE_ID)
        .column("file_id", Kind::SmallInt, |(id, ..)| *id)
        .column("num_of_reads", Kind::BigInt, |(_, reads, _)| *reads)
        .column("io_stall_read_ms", Kind::BigInt, |(.., wait)| milliseconds(*wait))
        .build()
}

fn resource_statistics(context: &Context) -> View {
    let (started, percent) = (context.state.created, Type::decimal(Kind::Decimal, 5, 2));
    ViewBuilder::new(context, context.activity().periods.iter().copied())
        .column("end_time", Kind::DateTime, move |period| {
            Value::moment(temporal::round_to_datetime(started + milliseconds(period.end) * temporal::MILLISECOND))
        })
        .column("avg_cpu_percent", percent, |period| (period.cpu_percent * 100.0).round() as i64)
        .column("avg_data_io_percent", percent, |_| 0)
        .build()
}

struct Request {
    session: i32,
    program: Arc<str>,
    blocked_by: Option<i32>,
}

/// Only the sessions that read a user table, and those that wait for them, are listed.
fn visible_requests(context: &Context) -> Vec<Request> {
    let activity = context.activity();
    let Some(&blocker) = activity.queries.keys().next().filter(|_| may_view(context)) else { return Vec::new() };
    let running =
        |(&session, program): (&i32, &Arc<str>)| Request { session, program: program.clone(), blocked_by: None };
    let waiting = |session| Request { session, program: OUTSIDE_PROGRAM.into(), blocked_by: Some(blocker) };
    activity
        .queries
        .iter()
        .map(running)
        .chain(activity.free_sessions().take(activity.lock_waiters).map(waiting))
        .collect()
}

fn sessions(context: &Context) -> View {
    ViewBuilder::new(context, visible_requests(context))
        .column("session_id", Kind::SmallInt, |request| request.session)
        .name("program_name", |request| &request.program)
        .build()
}

fn requests(context: &Context) -> View {
    ViewBuilder::new(context, visible_requests(context))
        .column("session_id", Kind::SmallInt, |request| request.session)
        .column("blocking_session_id", Kind::SmallInt, |request| request.blocked_by.unwrap_or(0))
        .int("wait_time", |request| request.blocked_by.map_or(0, |_| LOCK_WAIT_MS))
        .build()
}
