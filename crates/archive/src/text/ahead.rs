//! Fetches and unpacks a file on a thread of its own, so that one large file keeps more than one core busy.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_AHEAD: usize = 4;

/// Dropping it ends the thread.
pub(super) struct ReadAhead(Receiver<io::Result<Vec<u8>>>);

impl ReadAhead {
    pub(super) fn new(mut input: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        thread::Builder::new().name("unpack".into()).spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES);
                let read = input.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
                let is_last = !matches!(read, Ok(1..));
                if sender.send(read.map(|_| chunk)).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Self(chunks))
    }

    /// The last one is empty, so a thread that has died is not taken for the end of the file.
    pub(super) fn next_chunk(&mut self) -> io::Result<Vec<u8>> {
        self.0.recv().map_err(io::Error::other)?
    }
}
