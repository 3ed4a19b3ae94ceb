//! Everything that redferry stores about its work is JSON with a format version, read and written here.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use redferry_core::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A change that an older redferry would misread raises this, and brings a migration for [`decode`].
/// Formats 2 and 3 only add fields, so the earlier ones read as they are.
const FORMAT: u32 = 3;

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    value: &'a T,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

pub(crate) fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    serde_json::to_vec(&Versioned { format: FORMAT, value }).map_err(Error::internal)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], place: impl Display) -> Result<T> {
    let damaged = |cause| Error::damaged(format!("{place} is damaged: {cause}"));
    let Version { format } = serde_json::from_slice(bytes).map_err(damaged)?;
    if format > FORMAT {
        return Err(Error::usage(format!("{place} has format {format}, and this redferry reads format {FORMAT}"))
            .with_hint("Upgrade redferry"));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

/// `None` if there is no such file.
pub(crate) fn read_file<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => decode(&bytes, path.display()).map(Some),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(io_fault(path)(error)),
    }
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Replaces the file in one step: after a crash it is the old one or the new one.
pub(crate) fn write_file<T: Serialize>(path: &Path, value: &T) -> Result<()> {
    let (bytes, partial) = (encode(value)?, path.with_extension("partial"));
    let write = || {
        let mut file = File::create(&partial)?;
        file.write_all(&bytes)?;
        file.sync_all()?;
        fs::rename(&partial, path)
    };
    write().map_err(io_fault(path))
}

/// An absent file counts as the default. Nothing is written if nothing changes.
pub(crate) fn change_file<T>(path: &Path, change: impl FnOnce(&mut T)) -> Result<()>
where
    T: Serialize + DeserializeOwned + Default + Clone + PartialEq,
{
    let before: T = read_file(path)?.unwrap_or_default();
    let mut after = before.clone();
    change(&mut after);
    if after == before { Ok(()) } else { write_file(path, &after) }
}

/// A file, or a folder with all in it. One that is gone already is no fault.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if !is_absent(&error) => Err(io_fault(path)(error)),
        _ => Ok(()),
    }
}

/// Makes `folder`, and holds it against other processes until the returned file is dropped or this process dies.
pub(crate) fn lock_folder(folder: &Path, what: impl Display) -> Result<File> {
    fs::create_dir_all(folder).map_err(io_fault(folder))?;
    let file = File::create(folder.join("lock")).map_err(io_fault(folder))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(fs::TryLockError::WouldBlock) => Err(Error::usage(format!("another redferry process is using {what}"))
            .with_hint("Wait for it to end, or stop it")),
        Err(fs::TryLockError::Error(error)) => Err(io_fault(folder)(error)),
    }
}

pub(crate) fn io_fault(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| storage_fault(path.display(), &error)
}

pub(crate) fn storage_fault(place: impl Display, error: &io::Error) -> Error {
    let hint = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "Free some space, then run the same command to resume"
        }
        _ => "Check the path and its permissions, then run the same command",
    };
    Error::new(ErrorKind::Storage, format!("{place}: {error}")).with_hint(hint)
}
