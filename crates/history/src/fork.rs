//! Where a transcript is cut for a fork, and the copy for runtimes that are forked by copying their file.

use std::{
    fs,
    io::{BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use chrono::DateTime;
use model::{
    Millis,
    agent::Runtime,
    ids::{EntryId, ThreadId},
    transcript::Cursor,
};
use serde_json::{Value, json};

use crate::{
    Error, Reading, Source,
    json::{self, Loose},
    lines::Lines,
    rewound,
};

/// A place between two turns.
pub struct Cut {
    source: Source,
    /// How many records stand before the first prompt that is left out, if one is.
    next_prompt: Option<u64>,
}

impl Cut {
    /// After the turn that holds `entry`. `None` if the transcript no longer has it.
    /// The thread's cursor says how its lines are numbered, on which some entries' ids rest.
    pub fn after(
        source: Source,
        thread: ThreadId,
        cursor: Option<&Cursor>,
        entry: EntryId,
    ) -> Result<Option<Self>, Error> {
        let mut reading = Reading::open(source.clone(), thread, cursor.and_then(rewound).as_ref())?;
        let mut anchor = None;
        let mut next_prompt = None;
        while !reading.is_done() && next_prompt.is_none() {
            let puts = reading.next_batch(None)?.0.puts;
            anchor = anchor.or(puts.iter().find(|placed| placed.entry.id == entry).map(|placed| placed.order));
            let is_later = |order| anchor.is_some_and(|anchor| order > anchor);
            next_prompt =
                puts.iter().find(|it| it.entry.is_users_prompt() && is_later(it.order)).map(|it| it.order.line());
        }
        let next_prompt = next_prompt.and_then(|line| reading.records_before(line));
        Ok(anchor.map(|_| Self { source, next_prompt }))
    }

    pub fn session(&self) -> &str {
        &self.source.session
    }

    /// The runtime's own id for the first turn or message that is left out, if anything is.
    pub fn first_left_out(&self) -> Result<Option<String>, Error> {
        let Some(line) = self.next_prompt else { return Ok(None) };
        let mut id = String::new();
        self.visit(line + 1, |record| {
            let found =
                if self.source.runtime == Runtime::Codex { &record["payload"]["turn_id"] } else { &record["id"] };
            id = found.owned_text().unwrap_or(std::mem::take(&mut id));
            Ok(())
        })?;
        Ok(Some(id))
    }

    /// Writes what comes before the cut beside the original, as the session `id`.
    pub fn copy_as(&self, id: &str, now: Millis) -> Result<(), Error> {
        let path = self.path_of_copy(id, now);
        let partial = path.with_file_name(format!(".{id}.partial"));
        let mut file = BufWriter::new(fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(&partial)?);
        let written = self.visit(self.next_prompt.unwrap_or(u64::MAX), |record| {
            if let Some(record) = self.adopted(record, id) {
                serde_json::to_writer(&mut file, &record)?;
                file.write_all(b"\n")?;
            }
            Ok(())
        });
        let moved = written.and_then(|()| Ok(file.flush().and_then(|()| fs::rename(&partial, path))?));
        moved.inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    fn path_of_copy(&self, id: &str, now: Millis) -> PathBuf {
        let name = if self.source.runtime == Runtime::Gemini {
            let minute = DateTime::from_timestamp_millis(now).unwrap_or_default().format("%Y-%m-%dT%H-%M");
            format!("session-{minute}-{}", id.get(..8).unwrap_or(id))
        } else {
            id.to_owned()
        };
        self.source.main_path().with_file_name(format!("{name}.jsonl"))
    }

    fn adopted(&self, mut record: Value, id: &str) -> Option<Value> {
        if self.source.runtime == Runtime::Claude {
            // Only these are the conversation. The others can already hold the next prompt.
            let uuid = record["uuid"].owned_text()?;
            record["forkedFrom"] = json!({"sessionId": self.source.session, "messageUuid": uuid});
        }
        for field in ["/sessionId", "/$set/sessionId"] {
            if let Some(session) = record.pointer_mut(field) {
                *session = id.into();
            }
        }
        Some(record)
    }

    fn visit(&self, lines: u64, mut take: impl FnMut(Value) -> Result<(), Error>) -> Result<(), Error> {
        let (mut source, mut bytes) = (Lines::from_top(&self.source)?, Vec::new());
        for _ in 0..lines {
            bytes.clear();
            if !source.read_record(&mut bytes)? {
                break;
            }
            json::parse(&bytes).map_or(Ok(()), &mut take)?;
        }
        Ok(())
    }
}
