//! Paces reads of a source, and lets another process steer a live run.
//!
//! Each read takes a [`Permit`] from the [`Throttle`] and calls [`Throttle::pace`] for each batch. Beside the reads runs
//! [`Throttle::govern`], which moves their number between the [`Limits`]; the decisions themselves are in `rule`.
//! [`serve`] and [`ask`] carry an [`Order`], or any other question, from one process to another.
//! [`schedule`] decides what runs when, and [`simulation`] runs it and the throttle on a virtual clock.

mod control;
mod gate;
mod limits;
mod memory;
mod rate;
mod reading;
mod rule;
pub mod schedule;
pub mod simulation;
mod state;
mod throttle;
mod window;

pub use control::{Listener, ask, serve};
pub use limits::{Limits, Order};
pub use reading::Reading;
pub use throttle::{Permit, Throttle};
pub use window::Window;
