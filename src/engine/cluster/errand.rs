//! What an executor is asked to do. Nothing in it is secret.

use std::sync::Arc;

use object_store::ObjectMeta;
use redferry_core::{Bounds, HashEncoding, Mapping, Receipt};
use redferry_mssql::Read;
use serde::{Deserialize, Serialize};

use crate::engine::{ShardPlan, Spent};
use crate::location::{Aws, Store};
use crate::source::{Check, Slice};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Errand {
    pub(super) terms: Arc<Terms>,
    pub(super) work: Work,
}

/// What the errands of one statement share.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) version: String,
    /// An executor opens the source anew for each.
    pub(super) statement: String,
    /// Without its password.
    pub(super) source: String,
    pub(super) aws: Aws,
}

/// `fingerprint` is the table's, as the coordinator found it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Work {
    Greet,
    Export { fingerprint: String, plan: ShardPlan },
    SumSource { fingerprint: String, slice: Slice, check: Check },
    SumFiles { files: Files, mapping: Arc<Mapping>, encoding: HashEncoding },
    ScanSource { fingerprint: String, read: Arc<Read>, bounds: Bounds },
    ScanFiles { files: Files, limit: Option<usize> },
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Files {
    /// `file://` or `s3://bucket`.
    pub(super) origin: String,
    pub(super) paths: Vec<String>,
}

impl Files {
    pub(super) fn of(store: &Store, files: &[ObjectMeta]) -> Self {
        Self { origin: store.origin.clone(), paths: files.iter().map(|file| file.location.to_string()).collect() }
    }
}

/// The answer to [`Work::Export`].
#[derive(Serialize, Deserialize)]
pub(super) struct Exported {
    pub(super) receipt: Receipt,
    pub(super) spent: Spent,
}
