//! Finds the fields of a row.

use super::TextFormat;
use super::plain::PlainRows;

const DOUBTFUL_RETURN: &str =
    "the row ends in a carriage return; give edited = true if the file has Windows line ends, or false if that is data";

/// One field, without its quotes.
pub(super) struct Cell {
    start: usize,
    end: usize,
    is_quoted: bool,
    /// Whether it holds an escape or a doubled quote.
    is_encoded: bool,
}

pub(super) struct Splitter {
    format: TextFormat,
    delimiter: Vec<u8>,
    has_quotes: bool,
    /// Whether a carriage return before a line feed belongs to the line break, if that is known.
    takes_crlf: Option<bool>,
    /// The bytes that mean something outside quotes, and inside.
    stops: [[u8; 3]; 2],
    plain_rows: Option<PlainRows>,
}

/// What follows a field.
enum Edge {
    Delimiter(usize),
    Line(usize),
}

impl Splitter {
    pub(super) fn new(format: &TextFormat, ends_in_text: bool) -> Self {
        let delimiter = format.delimiter().as_bytes().to_vec();
        let stops = [delimiter[0], b'"'].map(|end| [end, b'\n', if format.escapes { b'\\' } else { end }]);
        let has_quotes = format.is_csv || format.adds_quotes;
        let takes_crlf = if has_quotes || format.escapes || !ends_in_text { Some(true) } else { format.is_edited };
        let plain_rows = (delimiter.len() == 1).then(|| PlainRows::new(delimiter[0], has_quotes, format.escapes));
        Self { format: format.clone(), delimiter, has_quotes, takes_crlf, stops, plain_rows }
    }

    #[inline]
    fn edge(&self, data: &[u8], at: usize) -> Option<Edge> {
        match (&data[at..], self.delimiter.as_slice()) {
            ([b'\n', ..], _) => Some(Edge::Line(at + 1)),
            ([first, ..], [only]) if first == only => Some(Edge::Delimiter(at + 1)),
            ([b'\r', b'\n', ..], _) => Some(Edge::Line(at + 2)),
            (rest, delimiter) => rest.starts_with(delimiter).then_some(Edge::Delimiter(at + delimiter.len())),
        }
    }

    /// Where the row that starts at `at` ends, if it is one of [`PlainRows`].
    #[inline]
    pub(super) fn split_plain(&self, data: &[u8], at: usize, cells: &mut Vec<Cell>) -> Option<usize> {
        cells.clear();
        let field = |start, end| cells.push(Cell { start, end, is_quoted: false, is_encoded: false });
        self.plain_rows.as_ref()?.split(data, at, field)
    }

    /// Where the row that starts at `at` ends, and how many lines it takes, or `None` if it goes on past `data`.
    pub(super) fn split(
        &self,
        data: &[u8],
        mut at: usize,
        cells: &mut Vec<Cell>,
    ) -> Result<Option<(usize, u64)>, &'static str> {
        cells.clear();
        let mut lines = 1;
        loop {
            let is_quoted = self.has_quotes && data.get(at) == Some(&b'"');
            at += usize::from(is_quoted);
            let (start, mut is_encoded, stops) = (at, false, &self.stops[usize::from(is_quoted)]);
            // Where the last escape ends.
            let mut bare = start;
            let edge = loop {
                let rest = data.get(at..).unwrap_or_default();
                let Some(plain) = first_of(stops, rest) else { return Ok(None) };
                at += plain;
                let (byte, next) = (data[at], data.get(at + 1).copied());
                if (byte == b'\\' && self.format.escapes) || (is_quoted && self.is_doubled_quote(byte, next)) {
                    lines += u64::from(next == Some(b'\n'));
                    (is_encoded, at, bare) = (true, at + 2, at + 2);
                    continue;
                } else if is_quoted && byte == b'\n' {
                    lines += 1;
                } else if let Some(edge) = self.edge(data, at + usize::from(is_quoted)) {
                    break edge;
                } else if is_quoted && self.format.is_csv {
                    let is_whole = data[at..].contains(&b'\n');
                    return if is_whole { Err("a field goes on after its closing quote") } else { Ok(None) };
                }
                // Without ESCAPE, ADDQUOTES leaves the quotes in a value as they are.
                at += 1;
            };
            let ends_in_return = !is_quoted && data[at] == b'\n' && data[bare..at].ends_with(b"\r");
            let is_crlf = ends_in_return && self.takes_crlf.ok_or(DOUBTFUL_RETURN)?;
            cells.push(Cell { start, end: at - usize::from(is_crlf), is_quoted, is_encoded });
            match edge {
                Edge::Delimiter(next) => at = next,
                Edge::Line(end) => return Ok(Some((end, lines))),
            }
        }
    }

    fn is_doubled_quote(&self, byte: u8, next: Option<u8>) -> bool {
        self.format.is_csv && byte == b'"' && next == Some(b'"')
    }

    /// The cell's value, or `None` for NULL. A text that equals the marker differs from it by an escape or CSV's quotes.
    #[inline]
    pub(super) fn text<'a>(&self, cell: &Cell, data: &'a [u8], unescaped: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let written = &data[cell.start..cell.end];
        if written == self.format.null.as_bytes() && !(cell.is_quoted && self.format.is_csv) {
            return None;
        } else if !cell.is_encoded {
            return Some(written);
        }
        let (escape, mut bytes) = (if self.format.is_csv { b'"' } else { b'\\' }, written.iter());
        unescaped.clear();
        while let Some(&byte) = bytes.next() {
            unescaped.extend(if byte == escape { bytes.next().copied() } else { Some(byte) });
        }
        Some(unescaped)
    }
}

/// Eight bytes at a time. Most fields are too short for a call to `memchr` to pay.
#[inline(always)]
fn first_of(stops: &[u8; 3], text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (at, word) in words.iter().enumerate() {
        let [a, b, c] = stops.map(|stop| u64::from_le_bytes(*word) ^ (u64::from(stop) * ONES));
        // The lowest bit that is set marks the first byte that is zero.
        let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
        if let found @ 1.. = zeros(a) | zeros(b) | zeros(c) {
            return Some(at * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|byte| stops.contains(byte)).map(|at| words.len() * 8 + at)
}
