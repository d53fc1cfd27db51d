//! Each format's records, and the entries and calls that they must give.

mod claude;
mod codex;
mod fuzzing;
mod gemini;
mod opencode;
mod resuming;

use std::{collections::BTreeMap, fs, path::PathBuf};

use history::Reading;
use model::{
    agent::Runtime,
    entry::{Body, Entry, Tool},
    ids::{CallKey, ThreadId},
    transcript::{Batch, Cursor, Facts, Placed, TitleSource},
    usage::{Call, Usage},
};

pub struct Home {
    folder: tempfile::TempDir,
    runtime: Runtime,
}

impl Home {
    pub fn new(runtime: Runtime) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), runtime }
    }

    /// `path` begins with `home/`, as the paths in `testkit::transcripts` do.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read_on(&self, session: &str, copy: &mut Copy) {
        let env = |name: &str| (name == "HOME").then(|| self.folder.path().join("home").display().to_string());
        let state_folder = history::state_folders(self.runtime, &env).into_iter().next();
        let listing = history::list(self.runtime, &state_folder.unwrap_or(self.folder.path().join("home")), &env);
        let Some(source) = listing.sources.into_iter().find(|source| source.session == session) else { return };
        let mut reading = Reading::open(source, ThreadId::derive(&["test"]), copy.cursor.as_ref()).unwrap();
        while !reading.is_done() {
            let (batch, cursor) = reading.next_batch(None).unwrap();
            copy.apply(batch);
            copy.cursor = Some(cursor);
        }
    }

    pub fn read(&self, session: &str) -> Copy {
        let mut copy = Copy::default();
        self.read_on(session, &mut copy);
        copy
    }
}

/// What a hub would hold after these batches.
#[derive(Default)]
pub struct Copy {
    pub entries: Vec<Placed>,
    pub calls: BTreeMap<CallKey, Call>,
    pub facts: Facts,
    pub title: Option<(TitleSource, String)>,
    pub restarts: usize,
    cursor: Option<Cursor>,
}

impl Copy {
    fn apply(&mut self, batch: Batch) {
        self.restarts += usize::from(batch.restart.is_some());
        self.entries.retain(|placed| !batch.retracts.contains(&placed.entry.id));
        for put in batch.puts {
            match self.entries.iter_mut().find(|placed| placed.entry.id == put.entry.id) {
                Some(earlier) => earlier.entry = put.entry,
                None => self.entries.push(put),
            }
        }
        for (id, amendment) in batch.amendments {
            if let Some(placed) = self.entries.iter_mut().find(|placed| placed.entry.id == id) {
                placed.entry.amend(amendment);
            }
        }
        for call in batch.calls {
            if self.calls.get(&call.key).is_none_or(|earlier| earlier.usage.output <= call.usage.output) {
                self.calls.insert(call.key, call);
            }
        }
        let replaces = |new: &(TitleSource, String)| self.title.as_ref().is_none_or(|old| new.0.replaces(old.0));
        self.title = batch.facts.title.clone().filter(replaces).or(self.title.take());
        self.facts = Facts { title: None, ..batch.facts };
    }

    pub fn lines(&self) -> Vec<String> {
        self.entries
            .iter()
            .map(|it| format!("{}: {}", it.entry.body.kind().as_str(), it.entry.body.plain().trim()))
            .collect()
    }

    pub fn entry(&self, index: usize) -> &Entry {
        &self.entries[index].entry
    }

    pub fn tool(&self, index: usize) -> &Tool {
        let Body::Tool(tool) = &self.entry(index).body else { panic!("{:#?}", self.lines()) };
        tool
    }

    pub fn images(&self, index: usize) -> usize {
        let Body::Prompt(message) = &self.entry(index).body else { return self.tool(index).result.images.len() };
        message.images.len()
    }

    pub fn title(&self) -> &str {
        &self.title.as_ref().unwrap().1
    }

    /// Input, output, cache read and cache write.
    pub fn usage(&self) -> [i64; 4] {
        let mut total = Usage::default();
        self.calls.values().for_each(|call| total += call.usage);
        [total.input, total.output, total.cache_read, total.cache_write]
    }
}
