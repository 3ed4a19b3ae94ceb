//! What other processes may ask of a live run, which alone can open the state: its progress, or a change of pace.

use std::path::Path;
use std::sync::Arc;

use redferry_core::{Error, Result, ShardStatus};
use redferry_throttle::{Listener, Order, Reading, Throttle};
use serde::{Deserialize, Serialize};

use super::settings::MAX_CONNECTIONS;
use super::{Outcome, Scope, Settings};
use crate::state::{ShardState, State, TableState};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Overview,
    Pace,
    Steer(Order),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Overview {
    pub(super) tables: Vec<(TableState, Vec<ShardState>)>,
    /// Only of a live run.
    pub(super) pace: Option<Reading>,
}

fn tables_of(state: &State) -> Result<Vec<(TableState, Vec<ShardState>)>> {
    state.tables()?.into_iter().map(|table| state.shards(&table.source).map(|shards| (table, shards))).collect()
}

/// Answers until the result is dropped. A run that cannot be asked is still worth running.
pub(super) fn serve(scope: &Scope, state: Arc<State>, throttle: Throttle) -> Option<Listener> {
    scope.watch.throttle.get_or_init(|| throttle.clone());
    let answer = move |question| {
        let tables = match question {
            Question::Overview => tables_of(&state)?,
            Question::Pace => Vec::new(),
            Question::Steer(Order::Limit { connections: Some(count), .. }) if count > MAX_CONNECTIONS => {
                return Err(Error::usage(format!("--connections must be from 1 to {MAX_CONNECTIONS}")));
            }
            Question::Steer(order) => throttle.steer(&order).map(|()| Vec::new())?,
        };
        Ok::<_, Error>(Overview { tables, pace: Some(throttle.reading()) })
    };
    let listener = redferry_throttle::serve(&scope.settings.state, answer);
    listener.inspect_err(|error| scope.notice(format_args!("status and pause will not reach this run: {error}"))).ok()
}

async fn ask(state: &Path, question: Question) -> Result<Option<Overview>> {
    redferry_throttle::ask::<_, Result<Overview>>(state, &question).await?.transpose()
}

/// From the live run if there is one, and otherwise from the state.
pub(super) async fn overview(settings: &Settings) -> Result<Overview> {
    if let Some(overview) = ask(&settings.state, Question::Overview).await? {
        return Ok(overview);
    }
    let mut tables = tables_of(&State::open(&settings.state)?)?;
    // These were running when their process died.
    let shards = tables.iter_mut().flat_map(|(_, shards)| shards);
    shards.filter(|shard| shard.status == ShardStatus::Running).for_each(|shard| shard.status = ShardStatus::Pending);
    Ok(Overview { tables, pace: None })
}

pub(super) async fn steer(settings: &Settings, order: Order) -> Result<Outcome> {
    if settings.dry_run {
        return Err(Error::usage("an order to a live run has no dry run").with_hint("`redferry status` shows its pace"));
    }
    Ok(Outcome::Done(vec![self::order(&settings.state, order).await?.to_string()]))
}

pub(super) async fn order(state: &Path, order: Order) -> Result<Reading> {
    ask(state, Question::Steer(order)).await?.and_then(|overview| overview.pace).ok_or_else(|| {
        Error::usage(format!("no run is live with the state folder {}", state.display()))
            .with_hint("`redferry migrate` resumes a stopped run, and --state names another folder")
    })
}

pub(super) async fn pace(state: &Path) -> Result<Option<Reading>> {
    Ok(ask(state, Question::Pace).await?.and_then(|overview| overview.pace))
}
