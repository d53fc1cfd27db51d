//! A source as a stream of whole records, which can be taken up again where an earlier reading stopped.

use std::{
    collections::VecDeque,
    fs,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
};

use serde::{Deserialize, Serialize};

use crate::{
    Error, gemini, json, opencode,
    source::{File, FileState, Source, Store, hash},
};

/// A longer record is skipped, and only this much of it is kept.
const MAX_RECORD_BYTES: u64 = 256 << 20;
const FINGERPRINT_BYTES: u64 = 2048;

/// A place in a source's last file, with enough about the file to notice that it was rewritten.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bookmark {
    offset: u64,
    seen: FileState,
    earlier_files: u64,
    fingerprint: u64,
}

impl Bookmark {
    /// Whether the bytes before it may still be in the source, be it a copy. A compressed file cannot be checked.
    pub fn may_be_in(&self, source: &Source) -> bool {
        let Some(last) = source.files().last().filter(|last| !last.name().ends_with(".zst")) else { return true };
        let had_one_file = self.earlier_files == hash(Vec::<FileState>::new());
        let fingerprint = crate::opening::open(&last.path)
            .and_then(|file| Tail { file, seen: last.seen, offset: self.offset, last_length: 0 }.fingerprint());
        fingerprint.ok() == Some(self.fingerprint) && had_one_file == (source.files().len() == 1)
    }
}

pub struct Lines {
    current: Box<dyn BufRead + Send>,
    waiting: VecDeque<File>,
    /// Set while `current` is the last file and a plain log, the only kind that can be appended to.
    tail: Option<Tail>,
    earlier_files: u64,
}

struct Tail {
    file: fs::File,
    seen: FileState,
    offset: u64,
    /// Of the record that was read last.
    last_length: u64,
}

impl Lines {
    pub fn from_top(source: &Source) -> Result<Self, Error> {
        let rows = match &source.store {
            Store::Files(_) => Vec::new(),
            Store::Opencode { places, .. } => opencode::as_lines(&source.session, places)?,
        };
        let waiting = source.files().iter().cloned().collect();
        Ok(Self { current: Box::new(io::Cursor::new(rows)), waiting, tail: None, earlier_files: earlier_files(source) })
    }

    /// `None` unless the source has only been appended to since the bookmark.
    pub fn from_bookmark(source: &Source, mark: &Bookmark) -> Result<Option<Self>, Error> {
        let Some(last) = source.files().last() else { return Ok(None) };
        let appended = last.seen.inode == mark.seen.inode && last.seen.length > mark.seen.length;
        if earlier_files(source) != mark.earlier_files || !(appended || last.seen == mark.seen) {
            return Ok(None);
        }
        let tail =
            Tail { file: crate::opening::open(&last.path)?, seen: last.seen, offset: mark.offset, last_length: 0 };
        if tail.fingerprint().ok() != Some(mark.fingerprint) {
            return Ok(None);
        }
        let current = tail.reader()?;
        Ok(Some(Self { current, waiting: VecDeque::new(), tail: Some(tail), earlier_files: mark.earlier_files }))
    }

    pub fn bookmark(&self) -> Option<Bookmark> {
        let tail = self.tail.as_ref()?;
        let fingerprint = tail.fingerprint().ok()?;
        Some(Bookmark { offset: tail.offset, seen: tail.seen, earlier_files: self.earlier_files, fingerprint })
    }

    /// Appends the next record and a line end to `into`. Blank lines are not records.
    pub fn read_record(&mut self, into: &mut Vec<u8>) -> Result<bool, Error> {
        let start = into.len();
        loop {
            let mut length = self.current.by_ref().take(MAX_RECORD_BYTES).read_until(b'\n', into)?;
            if length == 0 {
                let Some(file) = self.waiting.pop_front() else { return Ok(false) };
                self.open(&file)?;
                continue;
            }
            if into.last() != Some(&b'\n') {
                if length as u64 == MAX_RECORD_BYTES {
                    length += self.current.skip_until(b'\n')?;
                } else if self.tail.is_some() && !json::parse(&into[start..]).is_ok_and(|record| record.is_object()) {
                    // The rest of this line is still to be written.
                    into.truncate(start);
                    return Ok(false);
                }
                into.push(b'\n');
            }
            if let Some(tail) = &mut self.tail {
                tail.last_length = length as u64;
                tail.offset += tail.last_length;
            }
            if !into[start..].trim_ascii().is_empty() {
                return Ok(true);
            }
            into.truncate(start);
        }
    }

    /// Sets the bookmark before the record that was just read. Nothing more may be read after this.
    pub fn put_back(&mut self) {
        if let Some(tail) = &mut self.tail {
            tail.offset -= tail.last_length;
        }
    }

    fn open(&mut self, file: &File) -> Result<(), Error> {
        let opened = crate::opening::open(&file.path)?;
        self.current = if file.name().ends_with(".zst") {
            Box::new(BufReader::new(zstd::Decoder::new(opened)?))
        } else if file.name().ends_with(".json") {
            Box::new(io::Cursor::new(gemini::document_as_lines(&crate::opening::read(&file.path)?)?))
        } else if self.waiting.is_empty() {
            self.tail.insert(Tail { file: opened, seen: file.seen, offset: 0, last_length: 0 }).reader()?
        } else {
            Box::new(BufReader::new(opened))
        };
        Ok(())
    }
}

impl Tail {
    /// Stops at the length that was seen, so that the source's stamp describes exactly what was read.
    fn reader(&self) -> io::Result<Box<dyn BufRead + Send>> {
        let mut file = self.file.try_clone()?;
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(Box::new(BufReader::with_capacity(64 << 10, file.take(self.seen.length.saturating_sub(self.offset)))))
    }

    /// Covers the first and the last bytes read.
    fn fingerprint(&self) -> io::Result<u64> {
        let length = self.offset.min(FINGERPRINT_BYTES);
        let mut bytes = vec![0; 2 * length as usize];
        let (head, end) = bytes.split_at_mut(length as usize);
        self.file.read_exact_at(head, 0)?;
        self.file.read_exact_at(end, self.offset - length)?;
        Ok(hash(bytes))
    }
}

fn earlier_files(source: &Source) -> u64 {
    hash(source.files().iter().rev().skip(1).map(|file| file.seen).collect::<Vec<_>>())
}
