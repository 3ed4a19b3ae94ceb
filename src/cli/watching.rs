//! `--log-file`, `--ui` and `--metrics`.

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use redferry::{Dashboard, Error, Result, Session};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;

use super::arguments::{Arguments, Verb};
use super::output::{leave_stderr_to_json, log, print};

/// Only redferry's own events are logged, because those of its drivers may hold secrets.
pub(super) fn start_log(path: &Path) -> Result<()> {
    let writer = if path == Path::new("-") {
        leave_stderr_to_json();
        BoxMakeWriter::new(std::io::stderr)
    } else {
        let file = File::options().create(true).append(true).open(path).map_err(|cause| {
            Error::usage(format!("cannot write the log {}: {cause}", path.display()))
                .with_hint("Give --log-file a file in a folder that exists")
        })?;
        BoxMakeWriter::new(Mutex::new(file))
    };
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let lines = lines.with_span_events(FmtSpan::CLOSE).with_writer(writer);
    let own = Targets::new().with_target("redferry::", Level::INFO);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(own).with(lines))
        .map_err(Error::internal)
}

/// They serve until they are dropped.
pub(super) async fn serve(session: &Session, arguments: &Arguments) -> Result<Vec<Dashboard>> {
    let (flags, mut served) = (&arguments.flags.watching, Vec::new());
    let own_port = if let Verb::Ui { port } = arguments.verb { Some(port) } else { None };
    if flags.ui || flags.ui_port.is_some() || own_port.is_some() {
        let page = session.serve_page(own_port.flatten().or(flags.ui_port).unwrap_or(0)).await?;
        // A browser never sends what follows the #, and no log gets it.
        let token = page.token().map(|token| format!("#token={token}")).unwrap_or_default();
        let url = format!("http://{}/{token}", page.address());
        tracing::info!("the live page is at http://{}/", page.address());
        match own_port {
            Some(_) if arguments.flags.json => print(&format!("{}\n", serde_json::json!({"ok": true, "url": url})))?,
            Some(_) => print(&format!("{url}\n"))?,
            None => log(format_args!("the live page is at {url}")),
        }
        served.push(page);
    }
    if let Some(address) = flags.metrics {
        let metrics = session.serve_metrics(address).await?;
        log(format_args!("metrics are at http://{}/metrics", metrics.address()));
        served.push(metrics);
    }
    Ok(served)
}
