//! Reading on from a cursor, a bounded batch at a time.

use model::{
    agent::Runtime,
    ids::ThreadId,
    transcript::{Batch, Cursor, CursorHeader, Restart, TitleSource},
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    Error, builtin, claude, codex, gemini, json,
    ledger::{Key, Ledger},
    lines::{Bookmark, Lines},
    opencode,
    raw::RawBlocks,
    sink::{Memory, Sink},
    source::{Source, Store},
};

/// Raise it when a parser gives other entries, or keeps other state: every transcript is then read again.
const PARSER_VERSION: u32 = 3;
const BATCH_BYTES: usize = 2 << 20;
/// A file that has shown no conversation by now is given up on.
const MAX_PREAMBLE_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
struct State {
    bookmark: Option<Bookmark>,
    has_records: bool,
    known: KnownRecords,
    memory: Memory,
    parser: Parser,
}

/// What a pass through the source does with the records that an earlier one has read.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum KnownRecords {
    /// They only bring the parser up to date. The hub has their entries, and perhaps more of them than is left here.
    Replay,
    /// Their entries are sent again, because the parser or the records themselves may have changed.
    Resend,
    /// As `Resend`, after a release that only counted lines: they are taken to stand where they stood.
    Adopt,
}

#[derive(Serialize, Deserialize)]
enum Parser {
    Claude(claude::Parser),
    Codex(Box<codex::Parser>),
    Gemini(gemini::Parser),
    Opencode(opencode::Parser),
    Builtin,
}

pub struct Reading {
    source: Source,
    thread: ThreadId,
    lines: Lines,
    ledger: Ledger,
    /// The line of each record that this reading has met, in the source's order.
    met: Vec<u64>,
    state: State,
    restart: Option<Restart>,
    done: bool,
}

/// Whether the cursor has seen all that the source holds.
pub fn is_current(source: &Source, cursor: &Cursor) -> bool {
    header(cursor).is_some_and(|header| header.version == PARSER_VERSION && header.finished == Some(source.stamp()))
}

/// How many lines the cursor has seen.
pub fn lines_seen(cursor: &Cursor) -> u64 {
    header(cursor).map_or(0, |header| header.lines)
}

/// A cursor that numbers lines as this one does, but from which all entries are read again. It holds no text.
pub fn rewound(cursor: &Cursor) -> Option<Cursor> {
    let header = CursorHeader { version: 0, finished: None, ..header(cursor)? };
    rmp_serde::to_vec(&(header, ())).ok().map(Cursor)
}

fn header(cursor: &Cursor) -> Option<CursorHeader> {
    rmp_serde::from_slice(&cursor.0).ok().map(|(header, IgnoredAny)| header)
}

/// For a cursor without keys: false if the source is known to have been replaced or cut since.
fn lines_stand_in_place(source: &Source, cursor: &Cursor) -> bool {
    type StateWithoutKeys = (Option<Bookmark>, IgnoredAny, IgnoredAny, IgnoredAny);
    match rmp_serde::from_slice::<(IgnoredAny, StateWithoutKeys)>(&cursor.0) {
        Ok((_, (Some(bookmark), ..))) => bookmark.may_be_in(source),
        _ => true,
    }
}

impl Reading {
    /// Goes on from `cursor` if the source has only grown since, and starts at the top otherwise.
    pub fn open(source: Source, thread: ThreadId, cursor: Option<&Cursor>) -> Result<Self, Error> {
        let Some((cursor, header)) = cursor.zip(cursor.and_then(header)) else {
            return Self::from_top(source, thread, Ledger::default(), KnownRecords::Replay, Restart::NewSource);
        };
        let ledger = Ledger::load(&header.seen, header.lines);
        if header.version != PARSER_VERSION {
            let has_keys = !header.seen.keys.is_empty();
            let adopts = !has_keys && lines_stand_in_place(&source, cursor);
            let known = if adopts { KnownRecords::Adopt } else { KnownRecords::Resend };
            let is_whole = has_keys && header.seen.missing.is_empty() && header.finished == Some(source.stamp());
            let restart = if is_whole { Restart::ParserChanged } else { Restart::SourceChanged };
            return Self::from_top(source, thread, ledger, known, restart);
        }
        let state = rmp_serde::from_slice::<(IgnoredAny, State)>(&cursor.0).ok().map(|(_, state)| state);
        let unfinished = state.as_ref().map_or(KnownRecords::Replay, |state| state.known);
        if let Some(state) = state
            && let Some(bookmark) = &state.bookmark
            && let Some(lines) = Lines::from_bookmark(&source, bookmark)?
        {
            return Ok(Self { source, thread, lines, ledger, met: Vec::new(), state, restart: None, done: false });
        }
        Self::from_top(source, thread, ledger, unfinished, Restart::SourceChanged)
    }

    fn from_top(
        source: Source,
        thread: ThreadId,
        mut ledger: Ledger,
        mut known: KnownRecords,
        restart: Restart,
    ) -> Result<Self, Error> {
        let parser = match source.runtime {
            Runtime::Claude | Runtime::Acp => Parser::Claude(claude::Parser::default()),
            Runtime::Codex => Parser::Codex(Box::default()),
            Runtime::Gemini => Parser::Gemini(gemini::Parser::default()),
            Runtime::Opencode => Parser::Opencode(opencode::Parser::default()),
            Runtime::Builtin => Parser::Builtin,
        };
        if known == KnownRecords::Replay && matches!(source.store, Store::Opencode { .. }) {
            known = KnownRecords::Resend;
        }
        ledger.rewind();
        let lines = Lines::from_top(&source)?;
        let state = State { bookmark: None, has_records: false, known, memory: Memory::default(), parser };
        Ok(Self { source, thread, lines, ledger, met: Vec::new(), state, restart: Some(restart), done: false })
    }

    /// How many records stand before this line in the source, for a reading that began at its top.
    pub(crate) fn records_before(&self, line: u64) -> Option<u64> {
        self.met.iter().position(|met| *met == line).map(|index| index as u64)
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Whether any record so far was part of a conversation.
    pub fn has_conversation(&self) -> bool {
        self.state.memory.has_conversation
    }

    /// Whether there was something that no parser understood: a record, or bytes that never make a line.
    pub fn met_unknown_content(&self) -> bool {
        let has_bytes = self.source.files().iter().any(|file| file.seen.length > 0);
        self.state.memory.facts.skipped_records > 0 || (!self.state.has_records && has_bytes)
    }

    /// Reads the next batch. It stops at a new record that would get line `until` or a later one.
    pub fn next_batch(&mut self, until: Option<u64>) -> Result<(Batch, Cursor), Error> {
        let changes_in_place = matches!(self.source.store, Store::Opencode { .. });
        // Such a store is read from the top at every change, so it has no bookmark to go on from.
        let budget = if changes_in_place { usize::MAX } else { BATCH_BYTES };
        let State { has_records, known, memory, parser, .. } = &mut self.state;
        let mut sink = Sink::new(self.thread, &self.source, memory);
        let mut raw = RawBlocks::default();
        let mut rewritten = RawBlocks::default();
        let mut reread = Vec::new();
        let mut bytes = Vec::new();
        let mut bytes_read = 0;
        let mut finished = None;
        // A batch without a conversation would be dropped, and its raw records with it.
        while !self.done && (bytes_read < budget || !sink.memory.has_conversation) {
            if bytes_read > MAX_PREAMBLE_BYTES && !sink.memory.has_conversation {
                self.done = true;
                break;
            }
            bytes.clear();
            if !self.lines.read_record(&mut bytes)? {
                self.done = true;
                finished = Some(self.source.stamp());
                *known = KnownRecords::Replay;
                break;
            }
            let record = json::parse(&bytes).ok();
            let row = record.as_ref().filter(|_| changes_in_place);
            let key = Key::of(row.map_or(&bytes[..], opencode::identity));
            let mut seen_as = self.ledger.find(key);
            if seen_as.is_none() && *known == KnownRecords::Adopt {
                seen_as = self.ledger.adopt(key);
            }
            if seen_as.is_none() && until.is_some_and(|until| self.ledger.lines() >= until) {
                self.lines.put_back();
                self.done = true;
                break;
            }
            let line = seen_as.unwrap_or_else(|| self.ledger.add(key));
            let is_replay =
                seen_as.is_some() && (*known == KnownRecords::Replay || row.is_some_and(opencode::is_hollow));
            if seen_as.is_none() {
                raw.push(line, &bytes);
            } else if !is_replay {
                reread.push(line);
                if changes_in_place {
                    rewritten.push(line, &bytes);
                }
            }
            sink.begin_record(line, is_replay);
            if !record.is_some_and(|record| parser.read(record, &mut sink)) {
                sink.skip_record();
            }
            self.met.push(line);
            bytes_read += bytes.len();
            *has_records = true;
        }
        if let Some(title) = &self.source.title {
            sink.title(TitleSource::Agent, title);
        }
        let restart = self.restart.take();
        let batch = Batch { restart, raw: raw.finish(), reread, rewritten: rewritten.finish(), ..sink.finish() };
        self.state.bookmark = self.lines.bookmark();
        let header =
            CursorHeader { version: PARSER_VERSION, finished, lines: self.ledger.lines(), seen: self.ledger.save() };
        Ok((batch, Cursor(rmp_serde::to_vec(&(header, &self.state))?)))
    }
}

impl Parser {
    /// Returns whether the record was understood.
    fn read(&mut self, record: Value, sink: &mut Sink) -> bool {
        match self {
            Self::Claude(parser) => parser.read(&record, sink),
            Self::Codex(parser) => parser.read(&record, sink),
            Self::Gemini(parser) => parser.read(&record, sink),
            Self::Opencode(parser) => parser.read(&record, sink),
            Self::Builtin => builtin::read(record, sink),
        }
    }
}
