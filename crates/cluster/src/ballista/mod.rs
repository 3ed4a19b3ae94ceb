//! Everything that names Ballista.

mod cancelling;
mod codec;
mod link;
mod services;

pub use link::Link;
use redferry_core::{Error, Result};
pub use services::{run_executor, run_scheduler};

fn host_and_port(address: &str) -> Result<(&str, u16)> {
    let is_host = |host: &str| !host.is_empty() && !host.contains(['/', '@']);
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    parts.filter(|(host, _)| is_host(host)).ok_or_else(|| {
        Error::usage("a scheduler's address is written HOST:PORT").with_hint("`redferry scheduler` prints its own")
    })
}
