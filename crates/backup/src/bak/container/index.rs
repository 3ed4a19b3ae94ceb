//! The page index: a file that tells where each extent lies. It is read by entry, and never held in memory.
//!
//! It is chunks of entries, then its [`Summary`] as JSON, then that summary's length.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use md5::{Digest, Md5};
use redferry_core::Result;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::survey::{Findings, survey};
use crate::bak::bytes::Fields;
use crate::bak::fault::scratch_failed;
use crate::bak::storage::ExtentId;
use crate::bak::{KeptIndex, NamedFile};

/// An index of another format is built again.
const FORMAT: u32 = 1;
const ENTRY_BYTES: u64 = 16;
const CHUNK_ENTRIES: u32 = 4096;

/// The stored bytes that hold an extent.
#[derive(Debug, Clone, Copy)]
pub(in crate::bak) struct Place {
    /// The position of its file among those given.
    pub(in crate::bak) file: u8,
    pub(in crate::bak) offset: u64,
    pub(in crate::bak) length: u32,
    /// How much the first compressed block holds before the extent.
    pub(in crate::bak) skip: u16,
    /// Which of the backup's data sections it is in, from 1. A later copy replaces an earlier one.
    pub(in crate::bak) section: u8,
}

pub(super) struct Entries {
    file: File,
    /// Where in the file each chunk is, by its data file and its number there.
    chunks: BTreeMap<u64, u64>,
}

impl Entries {
    fn address(extent: ExtentId) -> (u64, u64) {
        let chunk = u64::from(extent.file) << 32 | u64::from(extent.number / CHUNK_ENTRIES);
        (chunk, u64::from(extent.number % CHUNK_ENTRIES) * ENTRY_BYTES)
    }

    fn end(&self) -> u64 {
        self.chunks.len() as u64 * u64::from(CHUNK_ENTRIES) * ENTRY_BYTES
    }

    pub(super) fn get(&self, extent: ExtentId) -> Result<Option<Place>> {
        let (chunk, inside) = Self::address(extent);
        let Some(start) = self.chunks.get(&chunk) else { return Ok(None) };
        let mut entry = [0; ENTRY_BYTES as usize];
        self.file.read_exact_at(&mut entry, start.saturating_add(inside)).map_err(scratch_failed)?;
        let place = || {
            let (offset, length, skip) = (entry.u64_at(0)?, entry.u32_at(8)?, entry.u16_at(12)?);
            Some(Place { offset, length, skip, file: entry[14], section: entry[15] })
        };
        Ok(place().filter(|place| place.section > 0))
    }

    pub(super) fn set(&mut self, extent: ExtentId, place: Place) -> Result<()> {
        let ((chunk, inside), end) = (Self::address(extent), self.end());
        let start = *self.chunks.entry(chunk).or_insert(end);
        if start == end {
            self.file.set_len(self.end()).map_err(scratch_failed)?;
        }
        let Place { file, offset, length, skip, section } = place;
        let entry = [&offset.to_le_bytes()[..], &length.to_le_bytes(), &skip.to_le_bytes(), &[file, section]].concat();
        self.file.write_all_at(&entry, start + inside).map_err(scratch_failed)
    }
}

#[derive(Serialize, Deserialize)]
struct Summary {
    format: u32,
    /// A digest of what the index is of.
    subject: String,
    chunks: BTreeMap<u64, u64>,
    findings: Findings,
}

pub(in crate::bak) struct Index {
    entries: Entries,
    pub(in crate::bak) findings: Findings,
}

impl Index {
    /// The kept index if it is of these files and this set. Otherwise this reads the files once, from end to end.
    pub(in crate::bak) fn open(stripes: &[NamedFile], set: Option<u32>, kept: Option<&KeptIndex>) -> Result<Self> {
        let Some(KeptIndex { path, stamp }) = kept else {
            return Self::build(stripes, set, tempfile::tempfile().map_err(scratch_failed)?);
        };
        let files: Vec<_> = stripes.iter().map(|stripe| (&stripe.name, stripe.file.size())).collect();
        let subject = hex::encode(Md5::digest(format!("{files:?} {set:?} {stamp}")));
        if let Some(index) = Self::load(path, &subject).filter(|index| index.findings.wrappers.len() == stripes.len()) {
            return Ok(index);
        }
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder).map_err(scratch_failed)?;
        // The index grows without a name, so that a kill leaves nothing behind.
        let Self { entries, findings } =
            Self::build(stripes, set, tempfile::tempfile_in(folder).map_err(scratch_failed)?)?;
        let summary = Summary { format: FORMAT, subject, chunks: entries.chunks.clone(), findings };
        Self::save(&entries, &summary, folder, path).map_err(scratch_failed)?;
        Ok(Self { entries, findings: summary.findings })
    }

    fn build(stripes: &[NamedFile], set: Option<u32>, file: File) -> Result<Self> {
        let mut entries = Entries { file, chunks: BTreeMap::new() };
        let findings = survey(stripes, set, &mut entries)?;
        Ok(Self { entries, findings })
    }

    fn save(entries: &Entries, summary: &Summary, folder: &Path, path: &Path) -> std::io::Result<()> {
        let mut copy = NamedTempFile::new_in(folder)?;
        std::io::copy(&mut &entries.file, copy.as_file_mut())?;
        let mut tail = serde_json::to_vec(summary)?;
        tail.extend((tail.len() as u64).to_le_bytes());
        copy.as_file().write_all_at(&tail, entries.end())?;
        copy.as_file().sync_all()?;
        copy.persist(path)?;
        Ok(())
    }

    fn load(path: &Path, subject: &str) -> Option<Self> {
        let file = File::open(path).ok()?;
        let (end, mut length) = (file.metadata().ok()?.len().checked_sub(8)?, [0; 8]);
        file.read_exact_at(&mut length, end).ok()?;
        let start = end.checked_sub(u64::from_le_bytes(length))?;
        let mut json = vec![0; (end - start) as usize];
        file.read_exact_at(&mut json, start).ok()?;
        let Summary { format, subject: found, chunks, findings } = serde_json::from_slice(&json).ok()?;
        let entries = Entries { file, chunks };
        (format == FORMAT && found == subject && entries.end() == start).then_some(Self { entries, findings })
    }

    pub(in crate::bak) fn place(&self, extent: ExtentId) -> Result<Option<Place>> {
        self.entries.get(extent)
    }
}
