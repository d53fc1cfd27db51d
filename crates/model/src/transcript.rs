//! What reading on in a transcript yields. The hub commits a batch and its cursor together.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    agent::Runtime,
    entry::{Amendment, Entry},
    ids::{BlobId, EntryId, NodeId, ThreadId},
    named_enum,
    usage::Call,
};

/// Where an entry stands in its thread. It comes from the source, never from a clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Order {
    /// The transcript line, and the entry's place among those from that line.
    pub position: i64,
    /// 0 for the transcript's entries. The journal's follow the one at `position`, by this number.
    pub tie: i64,
}

impl Order {
    const PER_LINE: i64 = 1 << 16;

    pub fn in_line(line: u64, index: u32) -> Self {
        Self { position: line.cast_signed() * Self::PER_LINE + i64::from(index).min(Self::PER_LINE - 2), tie: 0 }
    }

    pub fn line(self) -> u64 {
        (self.position / Self::PER_LINE).max(0).cast_unsigned()
    }

    /// The place in a chat, whose threads follow one another.
    pub fn in_leg(self, leg: i64) -> Self {
        Self { position: self.position + (leg << 48), ..self }
    }

    /// Of a place in a chat.
    pub fn leg(self) -> i64 {
        (self.position + 1) >> 48
    }

    /// After all that earlier lines hold.
    pub fn before_line(line: u64, tie: i64) -> Self {
        Self { position: line.cast_signed() * Self::PER_LINE - 1, tie }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placed {
    pub order: Order,
    pub entry: Entry,
}

/// How far a transcript has been read. Only the parser can look inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor(#[serde(with = "serde_bytes")] pub Vec<u8>);

/// Leads every cursor, and can be read alone.
#[derive(Serialize, Deserialize)]
pub struct CursorHeader {
    pub version: u32,
    /// The source's stamp, once all of it has been read.
    pub finished: Option<u64>,
    /// How many line numbers have been given. It never falls, even if the source gets shorter.
    pub lines: u64,
    #[serde(default)]
    pub seen: SeenRecords,
}

/// What lets a record keep its line number when its file is moved, shortened or made anew.
#[derive(Default, Serialize, Deserialize)]
pub struct SeenRecords {
    /// A short hash for each line.
    #[serde(with = "serde_bytes")]
    pub keys: Vec<u8>,
    /// The lines that the source no longer has, or that a reading from the top has not come to yet.
    pub missing: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// Set when reading began at the top.
    pub restart: Option<Restart>,
    pub facts: Facts,
    /// Applied first, then `puts`, then `amendments`.
    pub retracts: Vec<EntryId>,
    pub puts: Vec<Placed>,
    pub amendments: Vec<(EntryId, Amendment)>,
    /// The thread's own calls. Those that a fork is known to have inherited are left out.
    pub calls: Vec<Call>,
    pub blobs: Vec<Blob>,
    /// The records that were not seen before.
    pub raw: Vec<RawBlock>,
    /// Lines that were seen before and have been parsed again. `puts` has all the entries that they now give.
    pub reread: Vec<u64>,
    /// The present form of those lines, for a store that changes its records in place.
    pub rewritten: Vec<RawBlock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Restart {
    /// The thread has a transcript that was never read, and its lines are numbered from 0.
    NewSource,
    /// All that was read earlier stays, whether or not the source still has it.
    SourceChanged,
    /// The source still has every record. Calls read earlier go, because their keys may differ now.
    ParserChanged,
}

/// What is known of the thread after a batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Only sent when this batch found one.
    pub title: Option<(TitleSource, String)>,
    pub folder: Option<String>,
    pub model: Option<String>,
    pub started: Option<Millis>,
    pub updated: Option<Millis>,
    pub parent_session: Option<String>,
    /// The native id of the tool call that started this sub-agent.
    pub parent_call: Option<String>,
    pub subagent: bool,
    pub skipped_records: u32,
    /// The last turn has begun and has not ended.
    pub turn_open: bool,
    /// When the last turn's prompt was given.
    pub prompted: Option<Millis>,
    /// In tokens, where the transcript tells it.
    #[serde(default)]
    pub context_window: Option<i64>,
}

named_enum!(
    /// From weakest to strongest.
    TitleSource {
        Command = "command",
        Prompt = "prompt",
        Agent = "agent",
        NamedInAgent = "named_in_agent",
        NamedHere = "named_here",
    }
);

impl TitleSource {
    /// The first prompt stays the title, while a newer name replaces an older one.
    pub fn replaces(self, current: Self) -> bool {
        self > current || (self == current && self >= Self::Agent)
    }
}

/// An image, or the whole of a text that was cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub id: BlobId,
    pub media_type: String,
    #[serde(with = "serde_bytes")]
    pub zstd: Vec<u8>,
}

/// Whole transcript lines, as they were on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RawBlock {
    pub first_line: u64,
    #[serde(with = "serde_bytes")]
    pub zstd: Vec<u8>,
}

/// What a hub knows of a node. With it, a node that has lost its database does not list its transcripts a second time.
pub struct KnownNode {
    pub id: NodeId,
    pub sessions: Vec<KnownSession>,
}

pub struct KnownSession {
    pub thread: ThreadId,
    pub runtime: Runtime,
    pub state_folder: String,
    pub session: String,
}
