//! What a sync found and did for one table.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delta {
    pub found_by: FoundBy,
    /// How many shards the source summed to find those that changed.
    pub shards_summed: usize,
    /// In a dry run, the rows that would be.
    pub rows_exported: u64,
    pub rows_reused: u64,
    pub applied: Applied,
}

/// How the changed shards were found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FoundBy {
    /// Nothing staged was of use, so the table was cut and exported whole.
    #[default]
    Afresh,
    /// The source is the same file as before.
    Fingerprint,
    Checksums,
    Rowversion,
    ChangeTracking,
    Watermark,
}

/// What the round did to the table that readers see.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Applied {
    #[default]
    Nothing,
    /// A new copy took its place.
    Replaced,
    /// The rows of the changed shards were exchanged within it.
    Patched,
}

impl fmt::Display for FoundBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Afresh => "afresh",
            Self::Fingerprint => "fingerprint",
            Self::Checksums => "checksums",
            Self::Rowversion => "rowversion",
            Self::ChangeTracking => "Change Tracking",
            Self::Watermark => "watermark",
        })
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nothing => "unchanged",
            Self::Replaced => "replaced",
            Self::Patched => "patched",
        })
    }
}
