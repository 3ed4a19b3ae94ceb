//! Where an archive's files lie.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use redferry_core::{Error, ErrorKind, Result};

/// The files below one location, by their paths within it. Every method may block.
pub trait Lake: Send + Sync {
    /// Every file with its size, hidden ones too.
    fn list(&self) -> Result<Vec<(String, u64)>>;

    /// The file appears whole or not at all, and is durable on return.
    fn put(&self, path: &str, pieces: Vec<Bytes>) -> Result<()>;

    /// A missing file is a `Damaged` error.
    fn get(&self, path: &str) -> Result<Bytes>;

    /// A file that is gone already is no fault.
    fn remove(&self, path: &str) -> Result<()>;
}

/// A lake on this machine.
pub struct Folder(pub PathBuf);

pub(crate) fn io_fault(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => Error::damaged(format!("{} is missing", path.display())),
        _ => Error::new(ErrorKind::Storage, format!("{}: {error}", path.display()))
            .with_hint("Check the path, its permissions and the free space, then run the same command"),
    }
}

impl Lake for Folder {
    fn list(&self) -> Result<Vec<(String, u64)>> {
        let (mut files, mut folders) = (Vec::new(), Vec::from_iter(self.0.exists().then(String::new)));
        while let Some(folder) = folders.pop() {
            let place = self.0.join(&folder);
            let mut list = || {
                for entry in fs::read_dir(&place)? {
                    let entry = entry?;
                    let (path, metadata) = (folder.clone() + &entry.file_name().to_string_lossy(), entry.metadata()?);
                    if metadata.is_dir() { folders.push(path + "/") } else { files.push((path, metadata.len())) }
                }
                Ok(())
            };
            list().map_err(io_fault(&place))?;
        }
        Ok(files)
    }

    fn put(&self, path: &str, pieces: Vec<Bytes>) -> Result<()> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (folder, whole) = (self.0.join(folder), self.0.join(path));
        // Readers pass over a name that starts with a dot.
        let partial = folder.join(format!(".{name}.partial"));
        let write = || {
            fs::create_dir_all(&folder)?;
            let mut file = File::create(&partial)?;
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            file.sync_all()?;
            fs::rename(&partial, &whole)?;
            [&folder, &self.0].into_iter().try_for_each(|folder| File::open(folder)?.sync_all())
        };
        write().map_err(io_fault(&whole))
    }

    fn get(&self, path: &str) -> Result<Bytes> {
        let path = self.0.join(path);
        fs::read(&path).map(Bytes::from).map_err(io_fault(&path))
    }

    fn remove(&self, path: &str) -> Result<()> {
        let path = self.0.join(path);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(io_fault(&path)(error)),
            // A folder that still holds something stays.
            _ => drop(path.parent().map(fs::remove_dir)),
        }
        Ok(())
    }
}
