//! A look at one thread's transcript as it is now, before a turn and after it.

use history::{Reading, fork::Cut};
use model::{
    entry::Body,
    ids::{EntryId, ThreadId},
    transcript::{Facts, Order, Placed},
};

use super::{Library, Root, Work};
use crate::locked;

#[derive(Debug, Default)]
pub struct Inspection {
    /// False while the thread has no session, and for a runtime whose transcripts we cannot read.
    pub is_expected: bool,
    /// It is expected, but gone or unreadable.
    pub is_missing: bool,
    pub lines: u64,
    pub facts: Facts,
    pub entries: Vec<Placed>,
}

impl Inspection {
    pub fn has_prompt(&self) -> bool {
        self.entries.iter().any(|placed| placed.entry.is_users_prompt())
    }

    pub fn has_answer(&self) -> bool {
        self.entries.iter().any(|placed| matches!(placed.entry.body, Body::Reply(_) | Body::Tool(_) | Body::Todos(_)))
    }
}

impl Library {
    /// Blocks. Before a turn there is no `first_line`; after it, the entries from that line on are kept.
    pub fn inspect(&self, thread: ThreadId, root: &Root, first_line: Option<u64>) -> Inspection {
        let key = locked(&self.state).key_of(thread);
        // A turn may have started sub-agents, whose transcripts should reach the hub with its own.
        if first_line.is_some() || !locked(&self.state).refresh(key) {
            self.list(root);
        }
        let cursor = self.cursor_of(thread);
        let lines = cursor.as_ref().map_or(0, history::lines_seen);
        let work = locked(&self.state).work(key).map(|work| Work { cursor, ..work });
        let Some((seen, work)) = work.and_then(|work| Some((read(&work, first_line).ok()?, work))) else {
            // The transcript is gone or cannot be read. What is said now still follows the hub's copy of it.
            return Inspection { is_expected: true, is_missing: true, lines, ..Inspection::default() };
        };
        if first_line.is_none() {
            self.notice_terminal(&work, &seen.facts);
        }
        seen
    }

    /// Blocks. The place after the turn that holds `entry`, if the thread's transcript still has it.
    pub fn cut(&self, thread: ThreadId, root: &Root, entry: EntryId) -> Option<Cut> {
        self.list(root);
        let key = locked(&self.state).key_of(thread);
        let work = locked(&self.state).work(key)?;
        Cut::after(work.source, thread, self.cursor_of(thread).as_ref(), entry).ok()?
    }

    /// Blocks. How long a session's transcript is.
    pub fn lines_of(&self, root: &Root, session: &str) -> Option<u64> {
        self.list(root);
        let work = locked(&self.state).work(self.key(root.runtime, &root.folder, session))?;
        Some(read(&work, None).ok()?.lines)
    }
}

fn read(work: &Work, first_line: Option<u64>) -> Result<Inspection, history::Error> {
    let cursor = match &work.cursor {
        Some(cursor) if first_line.is_some_and(|line| history::lines_seen(cursor) > line) => history::rewound(cursor),
        cursor => cursor.clone(),
    };
    let mut reading = Reading::open(work.source.clone(), work.thread, cursor.as_ref())?;
    let mut seen = Inspection { is_expected: true, ..Inspection::default() };
    while !reading.is_done() {
        let (batch, cursor) = reading.next_batch(None)?;
        seen.entries.retain(|placed| !batch.retracts.contains(&placed.entry.id));
        let is_wanted = |placed: &Placed| first_line.is_some_and(|line| placed.order >= Order::in_line(line, 0));
        seen.entries.extend(batch.puts.into_iter().filter(is_wanted));
        for (id, amendment) in batch.amendments {
            if let Some(placed) = seen.entries.iter_mut().rfind(|placed| placed.entry.id == id) {
                placed.entry.amend(amendment);
            }
        }
        (seen.facts, seen.lines) = (batch.facts, history::lines_seen(&cursor));
    }
    Ok(seen)
}
