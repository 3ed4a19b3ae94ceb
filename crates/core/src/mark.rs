//! Where a source's own record of changes stood, so that a later round can ask what has happened since.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Checksum;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The server's id of the table, which tells it from another that has taken its name.
    pub table_id: i32,
    pub tracker: Tracker,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tracker {
    /// Versions are given at the commit. The server has forgotten what happened up to `oldest`.
    ChangeTracking { version: i64, oldest: i64 },
    /// Versions are given at the write, so the mark is the lowest one that may still be uncommitted.
    Rowversion { column: String, lowest_active: i64 },
    /// The server's text for the column's highest value.
    Watermark { column: String, highest: Option<String> },
}

impl Mark {
    /// Whether the source can still tell all that has changed since `earlier`.
    pub fn reaches_back_to(&self, earlier: &Self) -> bool {
        use Tracker::{ChangeTracking, Rowversion, Watermark};
        self.table_id == earlier.table_id
            && match (&self.tracker, &earlier.tracker) {
                (&ChangeTracking { version, oldest }, ChangeTracking { version: then, .. }) => {
                    (oldest..=version).contains(then)
                }
                (Rowversion { column, lowest_active }, Rowversion { column: same, lowest_active: then }) => {
                    column == same && then <= lowest_active
                }
                (Watermark { column, .. }, Watermark { column: same, .. }) => column == same,
                _ => false,
            }
    }
}

/// A moment after which each of a generation's receipts was made, or was found to hold.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub mark: Mark,
    /// With a watermark, each shard's checksum over its keys and watermarks alone. A transaction that commits late
    /// stays below the mark, but cannot leave this as it was.
    pub outlines: BTreeMap<usize, Checksum>,
}
