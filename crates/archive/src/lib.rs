//! Cold history as partitioned Parquet. `docs/archive.md` describes the protocol.
//!
//! An [`Archive`] is the record of one external table, which its target keeps as a [`Keeper`]. A [`Job`] writes the rows
//! of an [`Origin`] into a [`Lake`], checks them, and has the keeper move them in one step with the record.

mod cut;
mod difference;
mod files;
mod job;
mod keeper;
mod lake;
mod layout;
mod packing;
mod partition;
mod record;
mod sift;
mod spool;
mod summary;
pub mod text;
mod writing;

pub use cut::{Cut, archived_rows};
pub use files::read_part;
pub use job::{Job, Origin, Request, Rows};
pub use keeper::{Keeper, Shift};
pub use lake::{Folder, Lake};
pub use layout::{BATCH, Field, Layout};
pub use partition::{Key, NULL_VALUE, Value};
pub use record::{Archive, Input, Part, Standing, batch_ranges, total};
pub use sift::{Hashes, restore};
pub use summary::{ArchiveReport, CheckedRows};

use redferry_core::{Error, Result};

/// Files are read and written on threads that may block.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
