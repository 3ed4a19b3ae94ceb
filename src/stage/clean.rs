//! What the stage may forget: the generations that no target keeps, and what killed uploads left.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use redferry_core::{Error, ErrorKind, Generation, Result, short_hash};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::object::{MARKER_ENDING, Marker};
use super::upload::QUARANTINE;
use super::{CURRENT, PARALLEL_REQUESTS, RECEIPT_ENDING, StagedTable};
use crate::stored;

const CLAIM_START: &str = "kept-";

/// The names that redferry gives to files in a generation's folder. A local store adds `#` and a number until a file
/// is whole.
static OWN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        r"(generation|bookmark)\.json|\d+\.receipt\.json|(\d+-\d+-\w+\.)?manifest\.json|(quarantine/)?\d+-\d+\.parquet";
    Regex::new(&format!(r"^({names})(#\d+)?$")).expect("the pattern is fixed")
});

/// The generations that one target may return to. Several targets can be loaded from one stage.
#[derive(Serialize, Deserialize)]
struct Claim {
    target: String,
    generations: Vec<String>,
}

fn claim_name(target: &str) -> String {
    format!("{CLAIM_START}{}.json", short_hash(target))
}

impl StagedTable {
    /// Keeps these generations from being cleaned on behalf of another target.
    pub(crate) async fn claim(&self, target: &str, generations: Vec<String>) -> Result<()> {
        if generations.is_empty() {
            return self.store.remove(&self.path(&claim_name(target))).await;
        }
        self.put(&claim_name(target), stored::encode(&Claim { target: target.into(), generations })?).await
    }

    /// Removes every generation but the newest, `kept`, and those of other targets. Returns a line for each removal.
    pub(crate) async fn clean(&self, target: &str, kept: Vec<String>, dry_run: bool) -> Result<Vec<String>> {
        let prefix = format!("{}/", self.folder);
        let mut sizes = BTreeMap::new();
        for file in self.store.list(&self.folder).await? {
            sizes.extend(file.location.as_ref().strip_prefix(&prefix).map(|name| (name.to_owned(), file.size)));
        }
        let mut wanted = kept.clone();
        wanted.extend(self.current().await?.map(|generation| generation.id));
        for name in sizes.keys().filter(|name| name.starts_with(CLAIM_START) && **name != claim_name(target)) {
            let unreadable = || {
                Error::damaged(format!("{} is damaged, so what its target needs is unknown", self.shown(name)))
                    .with_hint("Delete it if that target is given up")
            };
            wanted.extend(self.get::<Claim>(name).await?.ok_or_else(unreadable)?.generations);
        }
        let (wanted, listed) = self.with_their_files(wanted).await?;

        let mut lines = Vec::new();
        let mut old: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
        for name in sizes.keys() {
            let Some((id, file)) = name.split_once('/').filter(|(id, _)| Generation::number_of(id).is_some()) else {
                continue;
            };
            if file.ends_with(MARKER_ENDING) {
                lines.extend(self.abort_upload(name, dry_run).await?);
            } else if OWN_NAME.is_match(file) && !wanted.contains(id) && !listed.contains(name) {
                old.entry(id).or_default().push(name);
            }
        }
        for folder in self.store.subfolders(&self.folder).await? {
            let partial = folder.filename().filter(|id| Generation::number_of(id).is_some());
            for file in partial.map(|id| self.partial_files(id)).unwrap_or_default() {
                lines.push(format!("the partial file {}", file.display()));
                if !dry_run {
                    std::fs::remove_file(&file).map_err(stored::io_fault(&file))?;
                }
            }
        }
        if !dry_run {
            self.claim(target, kept).await?;
        }
        for (id, names) in old {
            let bytes: u64 = names.iter().map(|&name| sizes[name]).sum();
            lines.push(format!("{}: {} files, {bytes} bytes", self.shown(id), names.len()));
            if !dry_run {
                self.remove_generation(id, names).await?;
            }
        }
        Ok(lines)
    }

    /// These generations and the ones that they still need, with every file that their receipts list.
    async fn with_their_files(&self, mut pending: Vec<String>) -> Result<(BTreeSet<String>, HashSet<String>)> {
        let (mut wanted, mut listed) = (BTreeSet::new(), HashSet::new());
        while let Some(id) = pending.pop() {
            if !wanted.insert(id.clone()) {
                continue;
            }
            let Some(generation) = self.generation(&id).await? else { continue };
            let receipts = self.receipts(&generation).await?;
            // An unfinished generation may yet list any file of its base.
            pending.extend(generation.base.filter(|_| receipts.len() < generation.shards.len()));
            for receipt in receipts.into_values() {
                listed.extend(receipt.files.into_iter().chain(receipt.quarantine).map(|file| file.path));
            }
        }
        Ok((wanted, listed))
    }

    /// Receipts go first, so that none is left to vouch for a missing file.
    async fn remove_generation(&self, id: &str, names: Vec<&String>) -> Result<()> {
        let (receipts, others): (Vec<_>, _) = names.into_iter().partition(|name| name.ends_with(RECEIPT_ENDING));
        for names in [receipts, others] {
            let paths: Vec<_> = names.into_iter().map(|name| self.path(name)).collect();
            let removals = stream::iter(paths).map(|path| async move { self.store.remove(&path).await });
            removals.buffer_unordered(PARALLEL_REQUESTS).try_collect::<()>().await?;
        }
        // A folder that still holds something stays.
        self.folders_on_disk(id).iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
        Ok(())
    }

    async fn abort_upload(&self, marker_name: &str, dry_run: bool) -> Result<Option<String>> {
        let (Some(bucket), Some(marker)) = (&self.store.bucket, self.get::<Marker>(marker_name).await?) else {
            return Ok(None);
        };
        let key = Path::parse(&marker.key).map_err(Error::damaged)?;
        if !dry_run {
            let aborted = self.store.attempt(&key, || bucket.client.abort_multipart(&key, &marker.upload_id)).await;
            // An upload that is gone was completed or aborted before its marker could be removed.
            aborted.or_else(|error| if error.kind() == ErrorKind::Damaged { Ok(()) } else { Err(error) })?;
            self.store.remove(&self.path(marker_name)).await?;
        }
        Ok(Some(format!("the abandoned upload of {}", self.store.shown(&key))))
    }

    /// Innermost first. A stage on S3 has none.
    fn folders_on_disk(&self, generation: &str) -> Vec<PathBuf> {
        let folder = PathBuf::from(self.shown(generation));
        if self.store.bucket.is_some() { Vec::new() } else { vec![folder.join(QUARANTINE), folder] }
    }

    /// What killed uploads left in a local stage, which the object store itself does not list.
    fn partial_files(&self, generation: &str) -> Vec<PathBuf> {
        let is_partial = |name: &str| name.contains('#') && OWN_NAME.is_match(name);
        let folders = self.folders_on_disk(generation);
        let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
        entries.filter(|entry| is_partial(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
    }

    /// Frees the space of the table's and a generation's partial files before it is resumed. One that stays is harmless.
    pub(crate) fn sweep(&self, generation: &str) {
        let is_partial =
            |name: &str| name.contains(".json#") && (name.starts_with(CURRENT) || name.starts_with(CLAIM_START));
        let folder = self.store.bucket.is_none().then(|| self.store.shown(&self.folder));
        let records = folder.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let records =
            records.filter(|entry| is_partial(&entry.file_name().to_string_lossy())).map(|entry| entry.path());
        records.chain(self.partial_files(generation)).for_each(|file| drop(std::fs::remove_file(file)));
    }
}
