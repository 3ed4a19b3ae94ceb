//! Reads what UNLOAD wrote as text (RS-SPEC-12, RS-SPEC-13).

mod ahead;
mod format;
mod lzop;
mod plain;
mod split;
mod values;

use std::io::Read;

use ahead::ReadAhead;
use arrow_array::RecordBatch;
pub use format::{Codec, TextFormat, column_of_type};
use redferry_core::{Error, Result, TargetType};
use split::{Cell, Splitter};
use values::{Builder, Room};

use crate::{Field, Layout};

/// Four times what COPY takes. A quote that never closes is reported here, and not at the end of the file.
const LONGEST_ROW: usize = 16 << 20;
const MARK: &[u8] = "\u{feff}".as_bytes();
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

/// The rows of one file, in the types of [`Layout::schema_of`]. It ends after an error.
pub struct TextReader {
    name: String,
    input: ReadAhead,
    format: TextFormat,
    fields: Vec<Field>,
    splitter: Splitter,
    buffer: Vec<u8>,
    /// Where the next row starts in `buffer`, and on which line.
    start: usize,
    line: u64,
    is_at_end: bool,
    cells: Vec<Cell>,
    unescaped: Vec<u8>,
    rooms: Vec<Room>,
}

impl TextReader {
    /// `name` is what errors call the file, and its ending tells the codec unless the format does.
    pub fn new(name: &str, file: impl Read + Send + 'static, format: &TextFormat, fields: &[Field]) -> Result<Self> {
        let input = format.codec.or_else(|| Codec::of_name(name)).unwrap_or_default().open(file);
        Ok(Self {
            name: name.into(),
            input: input.and_then(ReadAhead::new).map_err(|cause| unreadable(name, &cause))?,
            format: format.clone(),
            fields: fields.into(),
            splitter: Splitter::new(format, is_text(fields.last())),
            buffer: Vec::new(),
            start: 0,
            line: 1,
            is_at_end: false,
            cells: Vec::new(),
            unescaped: Vec::new(),
            rooms: vec![Room::default(); fields.len()],
        })
    }

    fn misfit(&self, reason: impl std::fmt::Display) -> Error {
        Error::unfit(format!("{}, line {}: {reason}", self.name, self.line))
            .with_hint("Give the columns and the options that UNLOAD was given; docs/archive.md lists them")
    }

    /// Finds the cells of the next row. Returns where it ends, and how many lines it takes.
    fn next_row(&mut self) -> Result<Option<(usize, u64)>> {
        loop {
            match self.splitter.split(&self.buffer, self.start, &mut self.cells) {
                Err(reason) => return Err(self.misfit(reason)),
                Ok(None) if self.is_at_end && self.start == self.buffer.len() => return Ok(None),
                Ok(None) if self.is_at_end => return Err(self.misfit("the file ends inside a value")),
                Ok(None) if self.buffer.len() - self.start > LONGEST_ROW => {
                    return Err(self.misfit(format_args!("the row is longer than {} MB", LONGEST_ROW >> 20)));
                }
                Ok(None) => self.fill()?,
                row => return Ok(row.unwrap_or_default()),
            }
        }
    }

    fn fill(&mut self) -> Result<()> {
        let is_first = self.line == 1 && self.buffer.is_empty();
        self.buffer.drain(..std::mem::take(&mut self.start));
        let chunk = self.input.next_chunk().map_err(|cause| unreadable(&self.name, &cause))?;
        self.buffer.extend_from_slice(&chunk);
        self.is_at_end = chunk.is_empty();
        // The last row need not end with a line break.
        if self.is_at_end && !self.buffer.is_empty() {
            self.buffer.push(b'\n');
        }
        if is_first { self.skip_mark() } else { Ok(()) }
    }

    fn skip_mark(&mut self) -> Result<()> {
        let TextFormat { has_header, is_csv, adds_quotes, is_edited, .. } = self.format;
        let may_be_data = is_text(self.fields.first()) && !(has_header || is_csv || adds_quotes);
        match if may_be_data { is_edited } else { Some(true) } {
            _ if self.buffer.starts_with(b"\xff\xfe") || self.buffer.starts_with(b"\xfe\xff") => {
                return Err(self.misfit("the file is in UTF-16; save it as UTF-8"));
            }
            _ if !self.buffer.starts_with(MARK) => {}
            Some(is_edited) => self.start = if is_edited { MARK.len() } else { 0 },
            None => {
                return Err(
                    self.misfit("it starts with a byte order mark; give edited = true, or false if that is data")
                );
            }
        }
        Ok(())
    }

    fn push_row(&mut self, builders: &mut [Builder]) -> Result<()> {
        if self.cells.len() != self.fields.len() {
            let (found, expected) = (self.cells.len(), self.fields.len());
            return Err(self.misfit(format_args!("the row has {found} fields, and {expected} columns are declared")));
        }
        for (at, (cell, builder)) in self.cells.iter().zip(builders).enumerate() {
            let text = self.splitter.text(cell, &self.buffer, &mut self.unescaped);
            if builder.push(text).is_none() {
                let (Field { name, target_type, .. }, text) = (&self.fields[at], text.unwrap_or_default());
                let start = String::from_utf8_lossy(&text[..text.len().min(40)]).into_owned();
                let why = match (str::from_utf8(text), target_type.byte_limit()) {
                    (Err(_), _) => " (it is not UTF-8)".into(),
                    (_, Some(limit)) if text.len() > limit => format!(" (it has {} bytes)", text.len()),
                    _ => String::new(),
                };
                return Err(self.misfit(format_args!("column {name}: {start:?} does not fit {target_type}{why}")));
            }
        }
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut builders: Vec<_> =
            self.fields.iter().zip(&self.rooms).map(|(field, &room)| Builder::new(field, room)).collect();
        let (mut rows, mut bytes) = (0, 0);
        while rows < BATCH_ROWS && bytes < BATCH_BYTES {
            let (end, lines) = match self.splitter.split_plain(&self.buffer, self.start, &mut self.cells) {
                Some(end) => (end, 1),
                None => match self.next_row()? {
                    Some(row) => row,
                    None => break,
                },
            };
            if self.line > 1 || !self.format.has_header {
                self.push_row(&mut builders)?;
                rows += 1;
            }
            bytes += end - self.start + 8 * builders.len();
            (self.start, self.line) = (end, self.line + lines);
        }
        let columns = builders.iter_mut().map(Builder::finish).collect();
        let batch = RecordBatch::try_new(Layout::schema_of(&self.fields), columns).map_err(Error::internal)?;
        self.rooms = batch.columns().iter().map(Room::like).collect();
        Ok((rows > 0).then_some(batch))
    }
}

impl Iterator for TextReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch();
        if batch.is_err() {
            (self.is_at_end, self.start) = (true, self.buffer.len());
        }
        batch.transpose()
    }
}

fn is_text(field: Option<&Field>) -> bool {
    field.is_some_and(|field| matches!(field.target_type, TargetType::Varchar(_)))
}

fn unreadable(name: &str, cause: &std::io::Error) -> Error {
    let own = cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>()).cloned();
    own.unwrap_or_else(|| {
        Error::source(format!("{name} cannot be read: {cause}"))
            .with_hint("Check that the file is whole, and that its name or the options give its compression")
    })
}
