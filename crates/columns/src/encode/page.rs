//! Compresses a page, and gives it its header.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::{self, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::Result;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use redferry_core::Compression;

use super::hybrid::push_varint;

const HEADER_ROOM: usize = 64;
/// After Snappy has saved less than an eighth of a page, so many of the column's next pages are stored as they are.
const UNTRIED_PAGES: u8 = 15;
/// Snappy's tag for a literal whose length, less one, follows in four bytes.
const LONG_LITERAL: u8 = 63 << 2;

pub(super) fn codec(compression: Compression) -> basic::Compression {
    match compression {
        Compression::Zstd => basic::Compression::ZSTD(Default::default()),
        Compression::Gzip => basic::Compression::GZIP(Default::default()),
        _ => basic::Compression::SNAPPY,
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Dictionary,
    Data(Encoding),
}

/// Some pages of one column.
#[derive(Default)]
pub(super) struct Pages {
    pub(super) pieces: Vec<Bytes>,
    pub(super) bytes: usize,
    pub(super) uncompressed_bytes: usize,
    pub(super) untried: u8,
}

/// What the columns of a file share.
pub(super) struct Packer {
    pub(super) codec: basic::Compression,
    snappy: snap::raw::Encoder,
    packed: Vec<u8>,
    /// The next page, before compression.
    pub(super) body: Vec<u8>,
}

impl Packer {
    pub(super) fn new(compression: Compression) -> Self {
        Self { codec: codec(compression), snappy: snap::raw::Encoder::new(), packed: Vec::new(), body: Vec::new() }
    }

    /// Moves `body` into `pages`.
    pub(super) fn pack(&mut self, kind: Kind, values: usize, pages: &mut Pages) -> Result<()> {
        let (buf, num_values) = (self.compress(&mut pages.untried)?, values as u32);
        let mut sink = TrackedWrite::new(Vec::with_capacity(buf.len() + HEADER_ROOM));
        let page = match kind {
            Kind::Dictionary => Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false },
            Kind::Data(encoding) => Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            },
        };
        let written = SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, self.body.len()))?;
        self.body.clear();
        pages.bytes += written.compressed_size;
        pages.uncompressed_bytes += written.uncompressed_size;
        pages.pieces.push(sink.into_inner()?.into());
        Ok(())
    }

    fn compress(&mut self, untried: &mut u8) -> Result<Bytes> {
        let body = self.body.as_slice();
        Ok(match self.codec {
            basic::Compression::ZSTD(level) => zstd::bulk::compress(body, level.compression_level())?.into(),
            basic::Compression::GZIP(_) => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(body)?;
                encoder.finish()?.into()
            }
            _ if *untried > 0 && !body.is_empty() => {
                *untried -= 1;
                let mut literal = Vec::with_capacity(body.len() + HEADER_ROOM);
                push_varint(&mut literal, body.len());
                literal.push(LONG_LITERAL);
                literal.extend((body.len() as u32 - 1).to_le_bytes());
                literal.extend_from_slice(body);
                literal.into()
            }
            _ => {
                self.packed.resize(self.packed.len().max(snap::raw::max_compress_len(body.len())), 0);
                let length = self.snappy.compress(body, &mut self.packed)?;
                *untried = if length > body.len() - body.len() / 8 { UNTRIED_PAGES } else { 0 };
                Bytes::copy_from_slice(&self.packed[..length])
            }
        })
    }
}
