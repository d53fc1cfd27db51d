//! Collects what a parser finds into a batch, and keeps the rules that all formats share.

use std::collections::HashMap;

use model::{
    Millis,
    entry::{
        Amendment, BlobRef, Body, Diff, Entry, Failure, FailureKind, Message, Notice, Role, ToolResult, ToolStatus,
    },
    ids::{CallKey, EntryId, ThreadId},
    text::{title_from, without_ansi},
    transcript::{Batch, Facts, Order, Placed, TitleSource},
    usage::Call,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{content::Blobs, source::Source, tools};

const MAX_OPEN_TOOLS: usize = 256;
const MAX_SKIPPED_SHOWN: usize = 20;

/// What must be remembered from one batch to the next.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub facts: Facts,
    pub has_conversation: bool,
    /// When the model last got something to answer.
    pub input_at: Option<Millis>,
    open_tools: Vec<EntryId>,
    /// This turn's unreadable lines, which share one note, and their count.
    skipped: (Vec<u64>, u32),
}

/// The entry that shows a call's figures: its last reply, or its last entry if it has no reply.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Holder {
    entry: Option<EntryId>,
    is_reply: bool,
    shown_on: Option<EntryId>,
}

impl Holder {
    pub fn offer(&mut self, entry: Option<EntryId>, is_reply: bool) {
        if entry.is_some() && (is_reply || !self.is_reply) {
            (self.entry, self.is_reply) = (entry, is_reply);
        }
    }
}

pub struct Sink<'a> {
    pub source: &'a Source,
    pub memory: &'a mut Memory,
    pub blobs: Blobs,
    pub line: u64,
    pub time: Option<Millis>,
    /// Set for a record of a sub-agent that is stored inside its parent's transcript.
    pub inline_subagent: bool,
    thread: ThreadId,
    index_in_line: u32,
    /// The record was read before, and only brings the parser up to date: nothing of it goes into the batch.
    is_replay: bool,
    /// How many blobs the batch had when the record began.
    earlier_blobs: usize,
    batch: Batch,
    puts: Vec<Option<Placed>>,
    put_index: HashMap<EntryId, usize>,
    call_index: HashMap<CallKey, usize>,
}

impl<'a> Sink<'a> {
    pub fn new(thread: ThreadId, source: &'a Source, memory: &'a mut Memory) -> Self {
        Self {
            source,
            memory,
            blobs: Blobs::default(),
            line: 0,
            time: None,
            inline_subagent: false,
            thread,
            index_in_line: 0,
            is_replay: false,
            earlier_blobs: 0,
            batch: Batch::default(),
            puts: Vec::new(),
            put_index: HashMap::new(),
            call_index: HashMap::new(),
        }
    }

    pub fn finish(mut self) -> Batch {
        self.end_record();
        let facts = Facts { title: self.memory.facts.title.take(), ..self.memory.facts.clone() };
        Batch { facts, puts: self.puts.into_iter().flatten().collect(), blobs: self.blobs.0, ..self.batch }
    }

    pub fn begin_record(&mut self, line: u64, is_replay: bool) {
        self.end_record();
        self.line = line;
        self.is_replay = is_replay;
        self.index_in_line = 0;
        self.time = None;
        self.inline_subagent = false;
    }

    fn end_record(&mut self) {
        if self.is_replay {
            self.blobs.0.truncate(self.earlier_blobs);
        }
        self.earlier_blobs = self.blobs.0.len();
    }

    pub fn skip_record(&mut self) {
        self.memory.facts.skipped_records += 1;
        let (lines, count) = &mut self.memory.skipped;
        *count += 1;
        if lines.len() < MAX_SKIPPED_SHOWN {
            lines.push(self.line);
        }
        let id = EntryId::new(self.thread, &format!("skipped:{}", lines[0]));
        let entry = Entry::new(id, Role::Agent, None, Body::Notice(Notice::Skipped(*count)));
        let records = lines.clone();
        self.place(Entry { records, ..entry });
    }

    pub fn title(&mut self, source: TitleSource, text: &str) {
        let title = &mut self.memory.facts.title;
        if !text.trim().is_empty() && title.as_ref().is_none_or(|(current, _)| source.replaces(*current)) {
            *title = Some((source, title_from(text)));
        }
    }

    pub fn folder(&mut self, folder: Option<&str>) {
        let known = &mut self.memory.facts.folder;
        *known = known.take().or_else(|| folder.map(str::to_owned));
    }

    pub fn subagent_of(&mut self, parent_session: Option<String>) {
        self.memory.facts.subagent = true;
        self.memory.facts.parent_session = parent_session;
    }

    /// The id of an entry of this record: by its native key, else by its line.
    pub fn id(&self, native: Option<&str>, part: impl std::fmt::Display) -> EntryId {
        match native {
            Some(native) => EntryId::new(self.thread, &format!("{native}#{part}")),
            None => EntryId::new(self.thread, &format!("line {}#{part}", self.line)),
        }
    }

    pub fn tool_id(&self, call_id: &str) -> EntryId {
        EntryId::of_tool(self.thread, call_id)
    }

    /// A prompt begins a turn. In a sub-agent it is the task that its parent gave, and nobody typed it.
    pub fn prompt(&mut self, id: EntryId, text: &str, images: Vec<BlobRef>) -> Option<EntryId> {
        if text.trim().is_empty() && images.is_empty() {
            return None;
        }
        if !self.inline_subagent {
            self.end_turn();
            let is_command = text.strip_prefix(['/', '!']).is_some_and(|rest| !rest.trim().contains([' ', '\n']));
            self.title(if is_command { TitleSource::Command } else { TitleSource::Prompt }, text);
            self.memory.skipped = Default::default();
            self.memory.facts.prompted = self.time;
        }
        self.input_arrived();
        Some(self.interjection(id, text, images))
    }

    /// A prompt that arrives within a turn.
    pub fn interjection(&mut self, id: EntryId, text: &str, images: Vec<BlobRef>) -> EntryId {
        let role = match (self.inline_subagent, self.memory.facts.subagent) {
            (true, _) => Role::Subagent,
            (_, true) => Role::Agent,
            _ => Role::User,
        };
        let text = self.blobs.message(text.to_owned());
        self.put_as(id, role, Body::Prompt(Message::new(text, images)))
    }

    pub fn reply(&mut self, id: EntryId, text: &str, images: Vec<BlobRef>) -> Option<EntryId> {
        let message = Message::new(self.blobs.message(text.to_owned()), images);
        (!text.trim().is_empty() || !message.images.is_empty()).then(|| self.put(id, Body::Reply(message)))
    }

    pub fn thinking(&mut self, id: EntryId, text: &str) -> Option<EntryId> {
        let message = Message::new(self.blobs.message(text.to_owned()), Vec::new());
        (!text.trim().is_empty()).then(|| self.put(id, Body::Thinking(message)))
    }

    pub fn tool(&mut self, call_id: &str, name: &str, input: &Value) -> EntryId {
        let id = self.tool_id(call_id);
        if let Some(todos) = tools::todos(name, input) {
            return self.put(id, Body::Todos(todos));
        }
        if !self.memory.open_tools.contains(&id) && self.memory.open_tools.len() < MAX_OPEN_TOOLS {
            self.memory.open_tools.push(id);
        }
        let tool = self.blobs.fit(tools::describe(name, input));
        self.put(id, Body::Tool(Box::new(tool)))
    }

    pub fn tool_result(&mut self, call_id: &str, mut result: ToolResult) {
        let id = self.tool_id(call_id);
        result.output = self.blobs.tool_text(without_ansi(result.output.shown));
        if result.status != ToolStatus::Running {
            self.memory.open_tools.retain(|open| *open != id);
        }
        self.amend(id, Amendment::Result { result, record: Some(self.line) });
    }

    /// Puts what an edit really changed in place of what its input suggested.
    pub fn tool_diff(&mut self, call_id: &str, mut diff: Diff) {
        diff.patch = self.blobs.tool_text(diff.patch.shown);
        self.amend(self.tool_id(call_id), Amendment::Diffs(vec![diff]));
    }

    pub fn notice(&mut self, id: EntryId, notice: Notice) -> EntryId {
        if notice == Notice::Stopped {
            self.end_turn();
        }
        self.put(id, Body::Notice(notice))
    }

    pub fn info(&mut self, id: EntryId, text: &str) -> Option<EntryId> {
        let text = self.blobs.tool_text(without_ansi(text.trim().to_owned())).shown;
        (!text.is_empty()).then(|| self.notice(id, Notice::Info(text)))
    }

    pub fn model_error(&mut self, id: EntryId, detail: &str) -> EntryId {
        self.end_turn();
        let detail = self.blobs.tool_text(tools::error_message(detail)).shown;
        self.put(id, Body::Error(Failure { kind: FailureKind::Model, detail }))
    }

    pub fn input_arrived(&mut self) {
        self.memory.input_at = self.time;
        self.memory.facts.turn_open = true;
    }

    /// Tool calls that got no result by now never will.
    pub fn end_turn(&mut self) {
        if self.inline_subagent {
            return;
        }
        self.memory.facts.turn_open = false;
        for id in std::mem::take(&mut self.memory.open_tools) {
            let result = ToolResult { status: ToolStatus::Cancelled, ..ToolResult::default() };
            self.amend(id, Amendment::Result { result, record: None });
        }
    }

    /// Counts a call, or corrects an earlier count of it.
    pub fn call(&mut self, call: Call, holder: &mut Holder) {
        if call.usage.total() == 0 {
            return;
        }
        if let Some(earlier) = holder.shown_on.filter(|earlier| Some(*earlier) != holder.entry) {
            self.amend(earlier, Amendment::Call(None));
        }
        holder.shown_on = holder.entry;
        if let Some(entry) = holder.entry {
            self.amend(entry, Amendment::Call(Some(call.clone())));
        }
        if !self.inline_subagent && !call.model.is_empty() {
            self.memory.facts.model = Some(call.model.clone());
        }
        self.memory.has_conversation = true;
        if self.is_replay {
            return;
        }
        let index = *self.call_index.entry(call.key).or_insert(self.batch.calls.len());
        match self.batch.calls.get_mut(index) {
            Some(earlier) if earlier.usage.output > call.usage.output => {}
            Some(earlier) => *earlier = call,
            None => self.batch.calls.push(call),
        }
    }

    pub fn retract(&mut self, id: EntryId) {
        if self.is_replay {
            return;
        }
        if let Some(index) = self.put_index.remove(&id) {
            self.puts[index] = None;
        }
        self.batch.retracts.push(id);
    }

    pub fn put(&mut self, id: EntryId, body: Body) -> EntryId {
        self.put_as(id, if self.inline_subagent { Role::Subagent } else { Role::Agent }, body)
    }

    fn put_as(&mut self, id: EntryId, role: Role, body: Body) -> EntryId {
        self.memory.has_conversation |= !matches!(body, Body::Notice(_));
        let facts = &mut self.memory.facts;
        facts.started = facts.started.or(self.time);
        facts.updated = facts.updated.max(self.time);
        self.place(Entry { records: vec![self.line], ..Entry::new(id, role, self.time, body) });
        id
    }

    /// An entry that is put again keeps its place.
    fn place(&mut self, entry: Entry) {
        if self.is_replay {
            return;
        }
        let order = Order::in_line(self.line, self.index_in_line);
        self.index_in_line += 1;
        if !self.batch.amendments.is_empty() {
            self.batch.amendments.retain(|(id, _)| *id != entry.id);
        }
        match self.put_index.get(&entry.id).and_then(|index| self.puts[*index].as_mut()) {
            Some(earlier) => earlier.entry = entry,
            None => {
                self.put_index.insert(entry.id, self.puts.len());
                self.puts.push(Some(Placed { order, entry }));
            }
        }
    }

    fn amend(&mut self, id: EntryId, amendment: Amendment) {
        if self.is_replay {
            return;
        }
        match self.put_index.get(&id).and_then(|index| self.puts[*index].as_mut()) {
            Some(placed) => placed.entry.amend(amendment),
            None => self.batch.amendments.push((id, amendment)),
        }
    }
}

pub fn duration(from: Option<Millis>, to: Option<Millis>) -> Option<Millis> {
    Some(to? - from?).filter(|millis| *millis >= 0)
}
