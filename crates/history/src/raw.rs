//! Packs records, as they were on disk, into the compressed blocks that the hub stores.

use model::transcript::RawBlock;

use crate::content::compress;

const BLOCK_BYTES: usize = 256 << 10;

/// The lines of one block follow one another.
#[derive(Default)]
pub struct RawBlocks {
    closed: Vec<RawBlock>,
    open: Vec<u8>,
    first_line: u64,
    next_line: u64,
}

impl RawBlocks {
    /// `record` has its line end.
    pub fn push(&mut self, line: u64, record: &[u8]) {
        if line != self.next_line || self.open.len() >= BLOCK_BYTES {
            self.close();
            self.first_line = line;
        }
        self.open.extend_from_slice(record);
        self.next_line = line + 1;
    }

    pub fn finish(mut self) -> Vec<RawBlock> {
        self.close();
        self.closed
    }

    fn close(&mut self) {
        if !self.open.is_empty() {
            self.closed.push(RawBlock { first_line: self.first_line, zstd: compress(&self.open) });
            self.open.clear();
        }
    }
}
