//! Serves the page on loopback, and the metrics wherever they are asked for.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use axum::extract::{Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use redferry_core::{Error, Result};
use redferry_throttle::{Order, Reading};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::AbortHandle;

use crate::{Board, metrics};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      frame-ancestors 'none'; form-action 'none'; base-uri 'none'";
const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("../page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("../page/page.css")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("../page/page.js")),
    ("/drawing.js", "text/javascript; charset=utf-8", include_str!("../page/drawing.js")),
];
/// A run that cannot be asked is taken for dead once its board is so many seconds old.
const STALE_SECONDS: f64 = 15.0;

/// The runs of one state folder.
#[async_trait]
pub trait Run: Send + Sync {
    fn board(&self) -> Result<Board>;

    /// The cut-over's gate, once a round of the dual run has been made.
    fn gate(&self) -> Result<Option<Value>>;

    /// `None` if no live run answers.
    async fn pace(&self) -> Option<Reading>;

    async fn steer(&self, order: Order) -> Result<()>;
}

/// It listens until it is dropped.
pub struct Server {
    pub address: SocketAddr,
    task: AbortHandle,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Clone)]
struct Page {
    run: Arc<dyn Run>,
    token: Arc<str>,
}

struct Refusal(StatusCode, Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(StatusCode::CONFLICT, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1.to_string()}))).into_response()
    }
}

/// With port 0, any free one. Steering the run and seeing the values of rows take the token.
pub async fn serve(run: Arc<dyn Run>, port: u16, token: &str) -> Result<Server> {
    let with_file = |routes: Router<Page>, (path, kind, text): (&str, &'static str, &'static str)| {
        routes.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    };
    let routes = FILES.into_iter().fold(Router::new(), with_file).route("/api/board", get(board));
    let routes = routes.route("/api/steer", post(steer)).with_state(Page { run: run.clone(), token: token.into() });
    listen((Ipv4Addr::LOCALHOST, port).into(), routes.merge(metrics_route(run)).layer(from_fn(guard))).await
}

pub async fn serve_metrics(run: Arc<dyn Run>, address: SocketAddr) -> Result<Server> {
    listen(address, metrics_route(run)).await
}

async fn listen(address: SocketAddr, routes: Router) -> Result<Server> {
    let refused = |cause| Error::usage(format!("cannot listen on {address}: {cause}")).with_hint("Choose another port");
    let socket = TcpListener::bind(address).await.map_err(refused)?;
    let address = socket.local_addr().map_err(refused)?;
    Ok(Server { address, task: tokio::spawn(axum::serve(socket, routes).into_future()).abort_handle() })
}

/// Another site's page can reach loopback too, by its own name or from its own origin. Any port will do, for a tunnel.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST).unwrap_or_default();
    let is_loopback = |it: Authority| ["127.0.0.1", "localhost", "[::1]"].contains(&it.host());
    host.parse().is_ok_and(is_loopback) && header(ORIGIN).is_none_or(|origin| origin == format!("http://{host}"))
}

async fn guard(request: Request, next: Next) -> Response {
    if !is_from_own_page(request.headers()) {
        let refusal = Error::usage("the page answers only at 127.0.0.1 or localhost, and only to itself");
        return Refusal(StatusCode::FORBIDDEN, refusal).into_response();
    }
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    (headers, next.run(request).await).into_response()
}

impl Page {
    /// It takes as long wherever the two differ.
    fn trusts(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        let differences = |given: &[u8]| given.iter().zip(self.token.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
        given.is_some_and(|given| given.len() == self.token.len() && differences(given) == 0)
    }
}

async fn look(run: &dyn Run) -> Result<(Board, Option<Reading>, bool)> {
    let (pace, board) = (run.pace().await, run.board()?);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let is_live = pace.is_some() || (board.ending.is_none() && now - board.written_at < STALE_SECONDS);
    Ok((board, pace, is_live))
}

async fn board(State(page): State<Page>, headers: HeaderMap) -> Result<Response, Refusal> {
    #[derive(serde::Serialize)]
    struct View {
        board: Board,
        pace: Option<Reading>,
        gate: Option<Value>,
        is_live: bool,
        has_token: bool,
    }
    let ((mut board, pace, is_live), has_token) = (look(page.run.as_ref()).await?, page.trusts(&headers));
    if !has_token {
        board.differences.iter_mut().for_each(|row| row.values.clear());
    }
    Ok(Json(View { board, pace, gate: page.run.gate()?, is_live, has_token }).into_response())
}

async fn steer(State(page): State<Page>, headers: HeaderMap, order: String) -> Result<StatusCode, Refusal> {
    if !page.trusts(&headers) {
        let refusal = Error::usage("this takes the token").with_hint("Open the address that redferry printed, whole");
        return Err(Refusal(StatusCode::UNAUTHORIZED, refusal));
    }
    let unclear = |cause| Refusal(StatusCode::BAD_REQUEST, Error::usage(format!("the order is not clear: {cause}")));
    page.run.steer(serde_json::from_str(&order).map_err(unclear)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn metrics_route(run: Arc<dyn Run>) -> Router {
    let answer = |State(run): State<Arc<dyn Run>>| async move {
        let (board, pace, is_live) = look(run.as_ref()).await?;
        Ok::<_, Refusal>(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&board, pace.as_ref(), is_live)?))
    };
    Router::new().route("/metrics", get(answer)).with_state(run)
}
