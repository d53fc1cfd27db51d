//! Gives each record of a transcript a line number that it keeps, whatever happens to the file.
//!
//! Positions, raw records and some entry ids rest on line numbers, and the hub's copy outlives its source. So a
//! number is never given twice: a record that was seen before gets its old one, and any other the next that is free.
//! While a file is only appended to, these are the file's own line numbers.

use std::collections::{HashMap, VecDeque};

use model::transcript::SeenRecords;
use xxhash_rust::xxh3::xxh3_64;

const KEY_BYTES: usize = 6;

/// A hash of what tells one record from all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key([u8; KEY_BYTES]);

impl Key {
    /// Of a line that was read by a release which kept no keys.
    const UNKNOWN: Self = Self([0; KEY_BYTES]);

    pub fn of(bytes: &[u8]) -> Self {
        let hash = xxh3_64(bytes.trim_ascii()).to_le_bytes();
        Self(std::array::from_fn(|index| hash[index]))
    }
}

#[derive(Default)]
pub struct Ledger {
    /// By line.
    keys: Vec<[u8; KEY_BYTES]>,
    /// The lines that this pass through the source has not met. Equal records share a key, earliest first.
    missing: HashMap<Key, VecDeque<u64>>,
}

impl Ledger {
    pub fn load(seen: &SeenRecords, lines: u64) -> Self {
        let mut keys = seen.keys.as_chunks().0.to_vec();
        keys.resize(lines as usize, Key::UNKNOWN.0);
        let mut ledger = Self { keys, missing: HashMap::new() };
        ledger.mark_missing(seen.missing.iter().copied());
        ledger
    }

    pub fn save(&self) -> SeenRecords {
        let mut missing: Vec<u64> = self.missing.values().flatten().copied().collect();
        missing.sort_unstable();
        SeenRecords { keys: self.keys.as_flattened().to_vec(), missing }
    }

    /// How many numbers have been given.
    pub fn lines(&self) -> u64 {
        self.keys.len() as u64
    }

    /// Begins a pass from the top of the source.
    pub fn rewind(&mut self) {
        self.missing.clear();
        self.mark_missing(0..self.lines());
    }

    /// The line of a record that was seen before this pass.
    pub fn find(&mut self, key: Key) -> Option<u64> {
        self.missing.get_mut(&key)?.pop_front()
    }

    /// Takes the record to be the first line that has no key yet.
    pub fn adopt(&mut self, key: Key) -> Option<u64> {
        let line = self.find(Key::UNKNOWN)?;
        self.keys[line as usize] = key.0;
        Some(line)
    }

    pub fn add(&mut self, key: Key) -> u64 {
        self.keys.push(key.0);
        self.lines() - 1
    }

    fn mark_missing(&mut self, lines: impl Iterator<Item = u64>) {
        for line in lines {
            if let Some(key) = self.keys.get(line as usize) {
                self.missing.entry(Key(*key)).or_default().push_back(line);
            }
        }
    }
}
