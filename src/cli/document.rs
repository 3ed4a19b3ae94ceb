//! The one JSON document of `--json`. Its differing rows wait on disk, because there may be as many as a table has.

use std::io::{self, Read, Seek, Write};

use redferry::{DifferingRow, Error, ErrorKind, Report, Result};
use tempfile::SpooledTempFile;

use super::output::{print, print_bytes};

const BYTES_IN_MEMORY: usize = 1 << 20;

/// The members of a JSON array, or why they could not be kept.
pub(super) struct KeptRows(io::Result<SpooledTempFile>);

impl Default for KeptRows {
    fn default() -> Self {
        Self(Ok(SpooledTempFile::new(BYTES_IN_MEMORY)))
    }
}

impl KeptRows {
    pub(super) fn push(&mut self, row: &DifferingRow) {
        let Ok(file) = &mut self.0 else { return };
        let mut append = || {
            let comma = if file.stream_position()? == 0 { "" } else { "," };
            file.write_all(format!("{comma}\n    {}", serde_json::to_string(row)?).as_bytes())
        };
        if let Err(error) = append() {
            self.0 = Err(error);
        }
    }
}

pub(super) fn print_json(report: &Report, rows: KeptRows) -> Result<()> {
    print_with_rows(serde_json::to_string_pretty(report).map_err(Error::internal)?, rows)
}

/// `document` is an object, whose last line is its closing brace.
pub(super) fn print_with_rows(document: String, rows: KeptRows) -> Result<()> {
    let unkept = |cause| {
        Error::new(ErrorKind::Storage, format!("cannot keep the differing rows in a temporary file: {cause}"))
            .with_hint("Set TMPDIR to a folder with room, or leave out --json")
    };
    let mut rows = rows.0.map_err(unkept)?;
    if rows.stream_position().map_err(unkept)? == 0 {
        return print(&(document + "\n"));
    }
    rows.rewind().map_err(unkept)?;
    print(&format!("{},\n  \"differing_rows\": [", document.strip_suffix("\n}").unwrap_or(&document)))?;
    let mut buffer = vec![0; 64 << 10];
    loop {
        match rows.read(&mut buffer).map_err(unkept)? {
            0 => return print("\n  ]\n}\n"),
            bytes => print_bytes(&buffer[..bytes]).map(drop)?,
        }
    }
}
