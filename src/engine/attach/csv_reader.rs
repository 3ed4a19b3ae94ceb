//! One CSV file as batches of text.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::{Array, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::csv::ReaderBuilder;
use datafusion::arrow::csv::reader::{Decoder, Format};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::arrow::error::ArrowError;
use encoding_rs::{DecoderResult, Encoding};
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::path::Path;
use redferry_core::{Error, Result};

use crate::location::Store;

/// The header, and any lines above it, lie within so much text.
const HEAD_BYTES: usize = 1 << 20;
/// A quote that is never closed would otherwise take the rest of the file into memory.
const MAX_BATCH_BYTES: usize = 256 << 20;
const MAX_COLUMNS: usize = 4096;
const BATCH_ROWS: usize = 1024;
const OPTIONS_HINT: &str = "A CSV file's options are written 'ids.csv?delimiter=;&encoding=windows-1252&skip=2'";
pub(super) const LAYOUT_HINT: &str =
    "Add ?delimiter=; to the path for another delimiter, or ?skip=N for N lines above the header";

/// What may follow the path, after a `?`.
#[derive(Debug, Clone, Default)]
pub(super) struct CsvOptions {
    delimiter: Option<u8>,
    encoding: Option<&'static Encoding>,
    skip: usize,
}

impl CsvOptions {
    pub(super) fn split_off(location: &str) -> Result<(&str, Self)> {
        let mut options = Self::default();
        let is_option = |text: &str| ["delimiter=", "encoding=", "skip="].iter().any(|name| text.starts_with(name));
        let Some((path, given)) = location.rsplit_once('?').filter(|(_, given)| is_option(given)) else {
            return Ok((location, options));
        };
        for option in given.split('&') {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let unusable = || Error::usage(format!("the option {name} cannot be used")).with_hint(OPTIONS_HINT);
            match (name, value.as_bytes()) {
                ("delimiter", b"tab" | b"\\t") => options.delimiter = Some(b'\t'),
                ("delimiter", &[delimiter]) => options.delimiter = Some(delimiter),
                ("encoding", label) => options.encoding = Some(Encoding::for_label(label).ok_or_else(unusable)?),
                ("skip", _) => options.skip = value.parse().map_err(|_| unusable())?,
                _ => return Err(unusable()),
            }
        }
        Ok((path, options))
    }
}

/// A file's bytes as UTF-8. A byte order mark overrules the encoding that was given.
struct Text {
    store: Store,
    path: Path,
    chunks: BoxStream<'static, Result<Bytes>>,
    decoder: encoding_rs::Decoder,
    has_ended: bool,
}

impl Text {
    fn fault(&self, what: impl std::fmt::Display, hint: &str) -> Error {
        Error::usage(what).within(self.store.shown(&self.path)).with_hint(hint)
    }

    /// The last piece ends with a line break, whether or not the file does.
    async fn next(&mut self) -> Result<Option<String>> {
        if self.has_ended {
            return Ok(None);
        }
        let chunk = self.chunks.next().await.transpose()?;
        self.has_ended = chunk.is_none();
        let bytes = chunk.unwrap_or_default();
        let room = self.decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        let mut text = String::with_capacity(room.unwrap_or_default());
        let (outcome, _) = self.decoder.decode_to_string_without_replacement(&bytes, &mut text, self.has_ended);
        if outcome != DecoderResult::InputEmpty || text.contains('\0') {
            let hint = "Save it as UTF-8, or add its encoding to the path, as in ?encoding=windows-1252";
            return Err(self.fault(format!("it is not text in {}", self.decoder.encoding().name()), hint));
        }
        Ok(Some(if self.has_ended { text + "\n" } else { text }))
    }
}

pub(super) struct CsvReader {
    pub(super) header: Vec<String>,
    text: Text,
    unread: Bytes,
    rows: Decoder,
}

impl CsvReader {
    pub(super) async fn open(store: &Store, path: &Path, options: &CsvOptions) -> Result<Self> {
        let chunks = store.stream(path).await?;
        let decoder = options.encoding.unwrap_or(encoding_rs::UTF_8).new_decoder();
        let mut text = Text { store: store.clone(), path: path.clone(), chunks, decoder, has_ended: false };
        let mut head = String::new();
        while head.len() < HEAD_BYTES
            && let Some(more) = text.next().await?
        {
            head += &more;
        }
        let head: String = head.split_inclusive('\n').skip(options.skip).collect();
        let is_tsv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tsv"));
        let delimiter = options.delimiter.unwrap_or(if is_tsv { b'\t' } else { b',' });
        let format = Format::default().with_header(true).with_delimiter(delimiter);
        let (named, _) =
            format.infer_schema(head.as_bytes(), Some(0)).map_err(|error| text.fault(error, LAYOUT_HINT))?;
        let header: Vec<_> = named.fields().iter().map(|field| field.name().trim().to_owned()).collect();
        match header.as_slice() {
            [] => return Err(text.fault("it is empty", "Its first line must name the columns")),
            [only] if options.delimiter.is_none() && only.contains([';', '\t', '|']) => {
                let hint = "Add its delimiter to the path, as in ?delimiter=; or ?delimiter=tab";
                return Err(text.fault("its header is not separated by commas", hint));
            }
            all if all.len() > MAX_COLUMNS => {
                return Err(text.fault(format!("it has more than {MAX_COLUMNS} columns"), LAYOUT_HINT));
            }
            _ => {}
        }
        let as_text = Schema::new(header.iter().map(|name| Field::new(name, DataType::Utf8, true)).collect::<Vec<_>>());
        let rows =
            ReaderBuilder::new(Arc::new(as_text)).with_format(format).with_batch_size(BATCH_ROWS).build_decoder();
        Ok(Self { header, text, unread: head.into(), rows })
    }

    /// An empty field is NULL, and a line of nothing else is no row: spreadsheets save their blank rows so.
    pub(super) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let unclosed = |text: &Text| text.fault("a quote is opened and not closed", "Double each quote within a value");
        let mut taken = 0;
        while self.rows.capacity() > 0 {
            if self.unread.is_empty() {
                let Some(more) = self.text.next().await? else { break };
                self.unread = more.into();
                continue;
            }
            let read = self.rows.decode(&self.unread).map_err(|error| self.unreadable(error))?;
            self.unread.advance(read);
            taken += read;
            if taken > MAX_BATCH_BYTES {
                return Err(unclosed(&self.text));
            }
        }
        // To the decoder, no input is the end of the file, where it would close an open quote by itself.
        let room = self.rows.capacity();
        if room > 0 && (self.rows.decode(&[]).is_err() || self.rows.capacity() != room) {
            return Err(unclosed(&self.text));
        }
        let Some(batch) = self.rows.flush().map_err(|error| self.unreadable(error))? else { return Ok(None) };
        let has_value = |row| Some(batch.columns().iter().any(|column| column.is_valid(row)));
        let kept: BooleanArray = (0..batch.num_rows()).map(has_value).collect();
        filter_record_batch(&batch, &kept).map(Some).map_err(Error::internal)
    }

    fn unreadable(&self, error: ArrowError) -> Error {
        self.text.fault(error.to_string().trim_start_matches("Csv error: "), LAYOUT_HINT)
    }
}
