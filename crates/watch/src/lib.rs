//! A run as people watch it. A [`Tracker`] in the running process keeps a [`Board`], which is stored in the state
//! folder. Any process can then [`serve`] it as a page and as Prometheus metrics.

mod board;
mod metrics;
mod server;
mod tracker;

pub use board::{Board, Difference, Ending, Phase, Step, Table};
pub use server::{Run, Server, serve, serve_metrics};
pub use tracker::Tracker;
