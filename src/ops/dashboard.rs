//! `ui`: the page and the metrics of a state folder, whichever process is running in it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use redferry_core::{Error, Result};
use redferry_throttle::{Order, Reading};
use redferry_watch::{Board, Ending, Phase, Run, Server, Table};
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;

use super::{Session, cutover, live};
use crate::state::{History, Memo};

const TOKEN_VARIABLE: &str = "REDFERRY_UI_TOKEN";
const SHORTEST_TOKEN: usize = 16;

/// Serves a page or metrics until it is dropped.
pub struct Dashboard {
    server: Server,
    token: Option<String>,
}

impl Dashboard {
    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// What the page needs to steer a run and to show the values of rows. There is none for metrics, or if
    /// `REDFERRY_UI_TOKEN` has chosen it.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }
}

impl Session {
    /// Serves the live page on loopback. With port 0, it takes any free one.
    pub async fn serve_page(&self, port: u16) -> Result<Dashboard> {
        let chosen = std::env::var(TOKEN_VARIABLE).ok();
        let is_fit = |it: &String| it.len() >= SHORTEST_TOKEN && it.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if !chosen.iter().all(is_fit) {
            return Err(Error::usage(format!("{TOKEN_VARIABLE} must be {SHORTEST_TOKEN} or more letters and digits")));
        }
        let token = chosen.clone().unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        let server = redferry_watch::serve(self.folder().await?, port, &token).await?;
        Ok(Dashboard { server, token: chosen.is_none().then_some(token) })
    }

    /// Serves `/metrics` for Prometheus, and nothing else.
    pub async fn serve_metrics(&self, address: SocketAddr) -> Result<Dashboard> {
        Ok(Dashboard { server: redferry_watch::serve_metrics(self.folder().await?, address).await?, token: None })
    }

    async fn folder(&self) -> Result<Arc<dyn Run>> {
        let (settings, state) = (&self.scope.settings, self.scope.watched_state.subscribe());
        let mut first_board = Board::default();
        // The state is read only now, because that locks it against a run.
        if let (None, Some(memo)) = (History(settings.state.clone()).board(), Memo::read(&settings.state)?) {
            let tables = live::overview(settings).await?.tables.into_iter().map(|(table, shards)| Table {
                name: table.source.to_string(),
                size: 1,
                phase: table.status.into(),
                rows: shards.iter().filter_map(|shard| shard.checksum).map(|checksum| checksum.rows).sum(),
                shards: shards.iter().map(|shard| Table::letter(shard.status)).collect(),
                error: table.error,
                ..Table::default()
            });
            let tables = Vec::from_iter(tables);
            let verified = tables.iter().filter(|table| table.phase == Phase::Verified).count();
            first_board = Board {
                verb: (if memo.is_sync { "sync" } else { "migrate" }).into(),
                ending: memo.finished.then_some(Ending { ok: verified == tables.len(), error: None }),
                progress: verified as f64 / tables.len().max(1) as f64,
                source: memo.source,
                target: memo.target,
                tables,
                ..first_board
            };
        }
        Ok(Arc::new(Folder { state, first_board }))
    }
}

struct Folder {
    /// A plan may name another.
    state: Receiver<PathBuf>,
    /// For a state that has no board, such as an earlier release's.
    first_board: Board,
}

impl Folder {
    fn path(&self) -> PathBuf {
        self.state.borrow().clone()
    }
}

#[async_trait]
impl Run for Folder {
    fn board(&self) -> Result<Board> {
        Ok(History(self.path()).board().unwrap_or_else(|| self.first_board.clone()))
    }

    fn gate(&self) -> Result<Option<Value>> {
        Ok(cutover::newest_gate(&self.path())?.map(|gate| json!(gate)))
    }

    async fn pace(&self) -> Option<Reading> {
        live::pace(&self.path()).await.ok().flatten()
    }

    async fn steer(&self, order: Order) -> Result<()> {
        live::order(&self.path(), order).await.map(drop)
    }
}
