//! The files of the `lzop` program: a header, and then blocks of LZO1X with their checksums.

use std::io::{self, BufRead, Read};

use adler2::adler32_slice as adler32;

const MAGIC: [u8; 9] = [0x89, b'L', b'Z', b'O', 0, b'\r', b'\n', 0x1a, b'\n'];
/// From this version on, the header has three more fields.
const LONG_HEADER: u32 = 0x0940;
const LARGEST_BLOCK: usize = 64 << 20;

const ADLER_OF_PLAIN: u32 = 0x1;
const ADLER_OF_PACKED: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const CRC_OF_PLAIN: u32 = 0x100;
const CRC_OF_PACKED: u32 = 0x200;
const FILTER: u32 = 0x800;

pub(super) struct LzopReader<R> {
    input: R,
    /// Those of the header, until its last block has been read.
    flags: Option<u32>,
    has_begun: bool,
    block: io::Cursor<Vec<u8>>,
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

impl<R: BufRead> LzopReader<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, flags: None, has_begun: false, block: io::Cursor::default() }
    }

    fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.input.by_ref().take(count as u64).read_to_end(&mut bytes)? < count {
            return Err(invalid("the lzop file ends early"));
        }
        Ok(bytes)
    }

    fn number(&mut self, width: usize) -> io::Result<u32> {
        Ok(self.bytes(width)?.into_iter().fold(0, |number, byte| number << 8 | u32::from(byte)))
    }

    fn header(&mut self) -> io::Result<u32> {
        if self.bytes(MAGIC.len())? != MAGIC {
            return Err(invalid("it is not an lzop file"));
        }
        let extra = usize::from(self.number(2)? >= LONG_HEADER);
        self.bytes(2 + 2 * extra)?;
        let method = self.number(1)?;
        self.bytes(extra)?;
        let flags = self.number(4)?;
        if !(1..=3).contains(&method) || flags & FILTER != 0 {
            return Err(invalid("it was made with --filter or a method that Redshift does not read either"));
        }
        // The mode and the time, then the name and the header's checksum.
        self.bytes(8 + 4 * extra)?;
        let name = self.number(1)?;
        self.bytes(name as usize + 4)?;
        if flags & EXTRA_FIELD != 0 {
            let length = self.number(4)?;
            self.bytes((length as usize).min(LARGEST_BLOCK) + 4)?;
        }
        Ok(flags)
    }

    /// `None` after the last block of a header.
    fn next_block(&mut self, flags: u32) -> io::Result<Option<Vec<u8>>> {
        let length = self.number(4)? as usize;
        if length == 0 {
            return Ok(None);
        }
        let packed = self.number(4)? as usize;
        if length > LARGEST_BLOCK || packed > length {
            return Err(invalid("an lzop block has an impossible size"));
        }
        let mut sum_if = |flag: u32| (flags & flag != 0).then(|| self.number(4)).transpose();
        let (adler, crc) = (sum_if(ADLER_OF_PLAIN)?, sum_if(CRC_OF_PLAIN)?);
        if packed < length {
            sum_if(ADLER_OF_PACKED)?;
            sum_if(CRC_OF_PACKED)?;
        }
        let bytes = self.bytes(packed)?;
        let plain = if packed == length { Some(bytes) } else { unpack(&bytes, length) };
        let is_whole = |plain: &Vec<u8>| {
            adler.is_none_or(|sum| sum == adler32(plain)) && crc.is_none_or(|sum| sum == crc32(plain))
        };
        plain.filter(is_whole).map(Some).ok_or_else(|| invalid("an lzop block is damaged"))
    }
}

impl<R: BufRead> Read for LzopReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() {
            match self.flags {
                None if self.has_begun && self.input.fill_buf()?.is_empty() => return Ok(0),
                None => (self.flags, self.has_begun) = (Some(self.header()?), true),
                Some(flags) => match self.next_block(flags)? {
                    Some(block) => self.block = io::Cursor::new(block),
                    None => self.flags = None,
                },
            }
        }
        self.block.read(into)
    }
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

struct Packed<'a>(&'a [u8]);

impl Packed<'_> {
    fn byte(&mut self) -> Option<usize> {
        self.0.split_off_first().map(|&byte| byte.into())
    }

    fn word(&mut self) -> Option<usize> {
        Some(self.byte()? | self.byte()? << 8)
    }

    /// The low bits of an instruction or, if they are zero, more than those can hold: 255 for each zero byte after it.
    fn length(&mut self, code: usize, mask: usize) -> Option<usize> {
        if code & mask != 0 {
            return Some(code & mask);
        }
        let zeros = self.0.iter().take_while(|&&byte| byte == 0).count();
        self.0 = &self.0[zeros..];
        Some(mask + 255 * zeros + self.byte()?)
    }
}

/// An instruction copies earlier output, and then up to three literal bytes. What one below 16 means depends on how many
/// literals came just before it.
fn unpack(packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let (mut input, mut plain, mut literals) = (Packed(packed), Vec::with_capacity(size), 0);
    if *packed.first()? > 17 {
        literals = input.byte()? - 17;
    }
    loop {
        plain.extend_from_slice(input.0.split_off(..literals)?);
        let code = input.byte()?;
        let (length, distance, last) = match (code, literals) {
            (..16, 0) => {
                literals = 3 + input.length(code, 15)?;
                continue;
            }
            (..16, ..4) => (2, 1 + (code >> 2) + (input.byte()? << 2), code),
            (..16, _) => (3, 2049 + (code >> 2) + (input.byte()? << 2), code),
            (..32, _) => {
                let (length, word) = (2 + input.length(code, 7)?, input.word()?);
                match ((code & 8) << 11) + (word >> 2) {
                    0 => return (input.0.is_empty() && plain.len() == size).then_some(plain),
                    far => (length, 16_384 + far, word),
                }
            }
            (..64, _) => {
                let (length, word) = (2 + input.length(code, 31)?, input.word()?);
                (length, 1 + (word >> 2), word)
            }
            _ => (1 + (code >> 5), 1 + (code >> 2 & 7) + (input.byte()? << 3), code),
        };
        let (from, end) = (plain.len().checked_sub(distance)?, Some(plain.len() + length).filter(|&end| end <= size)?);
        while plain.len() < end {
            plain.extend_from_within(from..plain.len().min(from + end - plain.len()));
        }
        literals = last & 3;
    }
}
