//! The entries of a running turn, as the agent streams them. They stand in until the transcript covers the turn.

use std::collections::{BTreeSet, HashMap};

use history::{content::Blobs, json::Loose, tools};
use model::{
    Millis,
    entry::{Body, Entry, Message, Notice, Role, Tool, ToolKind, ToolStatus},
    ids::{EntryId, ThreadId, TurnId},
    link::{Attachment, JournalItem, Layer, Tail},
    transcript::{Order, Placed},
    usage::Call,
};
use serde_json::Value;

use crate::{acp::ToolCall, now, runtimes::Quirks, store::Turn};

/// Entries of one turn are numbered within this many, so that those of a later turn follow.
const ENTRIES_PER_TURN: i64 = 1 << 24;
/// A longer stream goes on in a new entry, so that a flush never rewrites more than this.
const STREAMED_ENTRY_BYTES: usize = 128 << 10;

pub struct Overlay {
    thread: ThreadId,
    turn: TurnId,
    turn_no: i64,
    pub first_line: u64,
    /// The prompt comes first.
    pub entries: Vec<(Layer, Placed)>,
    index: HashMap<EntryId, usize>,
    changed: BTreeSet<usize>,
    /// An entry whose text has grown, and which has not changed otherwise.
    grown: Option<usize>,
    pub has_new_tail: bool,
    /// How long the streamed text was when it was last journalled, and the time before.
    journalled: (usize, usize),
    tool_calls: HashMap<String, ToolCall>,
    /// The entry that the next chunk joins, and the message that it is part of.
    streaming: Option<(usize, Value)>,
    blobs: Blobs,
    /// For the journal, beside the entries.
    notes: Vec<JournalItem>,
    /// Whether a transcript will have the same tool calls, under the same ids.
    pub has_transcript: bool,
}

impl Overlay {
    /// The hub has the files' bytes already.
    pub fn begin(turn: &Turn, files: &[Attachment]) -> Self {
        let mut overlay = Self::recover(turn, Vec::new());
        let prompt = Message::new(overlay.blobs.message(turn.text.clone()), Vec::new()).with_attachments(files);
        overlay.keep("prompt", Body::Prompt(prompt));
        overlay
    }

    /// For a turn that the agent began by itself.
    pub fn begin_unprompted(turn: &Turn, reason: String) -> Self {
        let mut overlay = Self::recover(turn, Vec::new());
        overlay.keep("prompt", Body::Notice(Notice::OwnTurn(reason)));
        overlay
    }

    /// The place of a thread's notice of this number, after all of the turn `turn_no`, which ended before `line`.
    pub fn order_after(turn_no: i64, line: u64, notice_no: u32) -> Order {
        let half = ENTRIES_PER_TURN / 2;
        Order::before_line(line, turn_no * ENTRIES_PER_TURN + half + i64::from(notice_no) % half)
    }

    /// The overlay as far as it was journalled.
    pub fn recover(turn: &Turn, items: Vec<JournalItem>) -> Self {
        let entry = |item| match item {
            JournalItem::Entry { layer, placed, .. } => placed.map(|placed| (layer, *placed)),
            _ => None,
        };
        let mut entries: Vec<_> = items.into_iter().filter_map(entry).collect();
        entries.sort_by_key(|(_, placed)| placed.order);
        Self {
            thread: turn.thread,
            turn: turn.id,
            turn_no: turn.no,
            first_line: turn.first_line,
            index: entries.iter().enumerate().map(|(index, (_, placed))| (placed.entry.id, index)).collect(),
            entries,
            changed: BTreeSet::new(),
            grown: None,
            has_new_tail: false,
            journalled: (0, 0),
            tool_calls: HashMap::new(),
            streaming: None,
            blobs: Blobs::default(),
            notes: Vec::new(),
            has_transcript: false,
        }
    }

    pub fn began(&self) -> Millis {
        self.entries.first().and_then(|(_, prompt)| prompt.entry.time).unwrap_or_else(now)
    }

    pub fn restart_at(&mut self, first_line: u64) {
        self.first_line = first_line;
        for (index, (_, placed)) in self.entries.iter_mut().enumerate() {
            placed.order = Order::before_line(first_line, placed.order.tie);
            self.changed.insert(index);
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty() || !self.notes.is_empty()
    }

    pub fn has_grown(&self) -> bool {
        self.grown.is_some()
    }

    /// It reaches back past the journal's last row, which the hub may not have committed yet.
    pub fn tail(&mut self) -> Option<Tail> {
        self.has_new_tail = false;
        let ((entry, text), start) = (self.streamed()?, self.journalled.1);
        Some(Tail { thread: self.thread, entry, start: start as u64, text: text.get(start..)?.to_owned() })
    }

    fn streamed(&self) -> Option<(EntryId, &str)> {
        let entry = &self.entries[self.streaming.as_ref()?.0].1.entry;
        let (Body::Reply(message) | Body::Thinking(message)) = &entry.body else { return None };
        Some((entry.id, &message.text.shown))
    }

    /// What has changed since the last call, for the journal.
    pub fn changes(&mut self) -> Vec<JournalItem> {
        self.changed.extend(self.grown.take());
        self.journalled = (self.streamed().map_or(0, |(_, text)| text.len()), self.journalled.0);
        let entries = std::mem::take(&mut self.changed).into_iter().map(|index| {
            let (layer, placed) = &self.entries[index];
            JournalItem::Entry { id: placed.entry.id, layer: *layer, placed: Some(Box::new(placed.clone())) }
        });
        let blobs = self.blobs.0.drain(..).map(JournalItem::Blob);
        blobs.chain(entries).chain(self.notes.drain(..)).collect()
    }

    pub fn apply(&mut self, update: &Value, quirks: &dyn Quirks) {
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => self.chunk(update, Body::Reply, quirks),
            "agent_thought_chunk" => match quirks.retry_in(update["content"]["text"].text()) {
                Some(reason) => self.show_retry(reason),
                None => self.chunk(update, Body::Thinking, quirks),
            },
            "tool_call" | "tool_call_update" => _ = self.tool_call(update, quirks),
            "plan" => self.show("plan", Body::Todos(update["entries"].items().iter().map(tools::todo).collect())),
            "usage_update" if update["used"].count() > 0 => {
                self.note(JournalItem::Context { used: update["used"].count(), size: update["size"].count() });
            }
            "notice" if update["_meta"]["retrying"].is_true() => self.show_retry(update["title"].text()),
            // The job's own notice says so.
            "notice" if update["title"] == "Task stopped by user" => {}
            "notice" => {
                let text = [update["title"].text(), update["description"].text()].join("\n");
                let layer = if update["_meta"]["lasting"].is_true() { Layer::Journal } else { Layer::Overlay };
                self.put(self.id(&format!("notice {text}")), layer, Body::Notice(Notice::Info(text.trim().to_owned())));
            }
            _ => {}
        }
    }

    fn chunk(&mut self, update: &Value, body: fn(Message) -> Body, quirks: &dyn Quirks) {
        let text = quirks.chunk(update["content"]["text"].text());
        // Claude sends the output of some of its own commands twice.
        let is_repeat =
            text.contains('\n') && self.streamed().is_some_and(|(_, streamed)| streamed.trim() == text.trim());
        if is_repeat && self.is_command() {
            return;
        }
        let images = self.blobs.images(std::slice::from_ref(&update["content"]));
        let kind = body(Message::default()).kind();
        if let Some((index, _)) = self.streaming.as_ref().filter(|(_, message)| *message == update["messageId"])
            && self.entries[*index].1.entry.body.kind() == kind
            && let Body::Reply(message) | Body::Thinking(message) = &mut self.entries[*index].1.entry.body
            && message.text.shown.len() < STREAMED_ENTRY_BYTES
        {
            message.text.shown += text;
            self.changed.extend((!images.is_empty()).then_some(*index));
            message.images.extend(images);
            self.changed.extend(self.grown.replace(*index).filter(|earlier| earlier != index));
            self.has_new_tail = true;
        } else if !text.trim().is_empty() || !images.is_empty() {
            let (index, text) = (self.entries.len(), self.blobs.message(text.to_owned()));
            self.show(&format!("text {index}"), body(Message::new(text, images)));
            (self.streaming, self.journalled) = (Some((index, update["messageId"].clone())), (0, 0));
        }
    }

    pub fn tool_call(&mut self, update: &Value, quirks: &dyn Quirks) -> &ToolCall {
        let call_id = update["toolCallId"].text();
        let call = self.tool_calls.entry(call_id.to_owned()).or_insert_with(|| ToolCall::new(update, quirks));
        call.update(update);
        let body = call.todos().map(Body::Todos).unwrap_or_else(|| {
            let mut tool = call.tool();
            if tool.result.status == ToolStatus::Running {
                // Output that is still growing is not stored whole at every step.
                let output = &mut tool.result.output.shown;
                output
                    .drain(..output.ceil_char_boundary(output.len().saturating_sub(history::content::TOOL_TEXT_BYTES)));
            }
            tool.result.images = self.blobs.images(&call.content_blocks());
            Body::Tool(Box::new(self.blobs.fit(tool)))
        });
        // Without a transcript to match, ids need only differ, and some agents number their calls anew each turn.
        let id = match self.has_transcript {
            true => EntryId::of_tool(self.thread, call_id),
            false => self.id(&format!("tool {call_id}")),
        };
        self.put(id, Layer::Overlay, body);
        &self.tool_calls[call_id]
    }

    /// The tool call that an update, once applied, has ended.
    pub fn call_ended_by(&self, update: &Value) -> Option<&ToolCall> {
        let has_ended = matches!(update["status"].text(), "completed" | "failed");
        self.tool_calls.get(update["toolCallId"].text()).filter(|_| has_ended)
    }

    pub fn has_running_tool(&self) -> bool {
        self.tools().any(|tool| tool.result.status == ToolStatus::Running)
    }

    /// The agent's ids of the tool calls that are not over.
    pub fn running_calls(&self) -> Vec<String> {
        let running = self.tool_calls.iter().filter(|(_, call)| call.tool().result.status == ToolStatus::Running);
        running.map(|(id, _)| id.clone()).collect()
    }

    /// Whether the prompt looks like one of the agent's own commands.
    pub fn is_command(&self) -> bool {
        let prompt = self.entries.first().map(|(_, placed)| &placed.entry.body);
        matches!(prompt, Some(Body::Prompt(prompt)) if prompt.text.shown.starts_with('/'))
    }

    pub fn has_answer(&self) -> bool {
        self.entries.iter().any(|(_, placed)| matches!(placed.entry.body, Body::Reply(_) | Body::Tool(_)))
    }

    pub fn started_subagent(&self) -> bool {
        self.tools().any(|tool| tool.kind == ToolKind::Task)
    }

    fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.entries.iter().filter_map(|(_, placed)| match &placed.entry.body {
            Body::Tool(tool) => Some(&**tool),
            _ => None,
        })
    }

    pub fn add_notice(&mut self, notice: Notice) {
        self.keep(&format!("notice {}", self.entries.len()), Body::Notice(notice));
    }

    /// Adds a request to the person.
    pub fn ask(&mut self, request: Body) -> EntryId {
        self.keep(&format!("request {}", self.entries.len()), request)
    }

    pub fn change(&mut self, id: EntryId, change: impl FnOnce(&mut Body)) {
        if let Some(&index) = self.index.get(&id) {
            change(&mut self.entries[index].1.entry.body);
            self.changed.insert(index);
        }
    }

    pub fn note(&mut self, item: JournalItem) {
        self.notes.push(item);
    }

    pub fn show_retry(&mut self, reason: &str) {
        self.show("retry", Body::Notice(Notice::Retrying(tools::error_message(reason))));
    }

    /// For a runtime without a transcript, the turn's usage is known only from its result.
    pub fn count(&mut self, call: Call) {
        if let Some(index) = self.entries.iter().rposition(|(_, placed)| matches!(placed.entry.body, Body::Reply(_))) {
            self.entries[index].1.entry.call = Some(call.clone());
            self.changed.insert(index);
        }
        self.note(JournalItem::Call(call));
    }

    /// Adds what no transcript will have.
    pub fn keep(&mut self, key: &str, body: Body) -> EntryId {
        let id = self.id(key);
        self.put(id, Layer::Journal, body);
        id
    }

    /// Adds what stands only while the turn runs.
    fn show(&mut self, key: &str, body: Body) {
        self.put(self.id(key), Layer::Overlay, body);
    }

    fn id(&self, key: &str) -> EntryId {
        EntryId::in_turn(self.thread, self.turn, key)
    }

    fn put(&mut self, id: EntryId, layer: Layer, body: Body) {
        let index = *self.index.entry(id).or_insert(self.entries.len());
        match self.entries.get_mut(index) {
            Some((_, placed)) if placed.entry.body == body => return,
            Some((_, placed)) => placed.entry.body = body,
            None => {
                let role = if matches!(body, Body::Prompt(_)) { Role::User } else { Role::Agent };
                let order = Order::before_line(self.first_line, self.turn_no * ENTRIES_PER_TURN + index as i64);
                self.entries.push((layer, Placed { order, entry: Entry::new(id, role, Some(now()), body) }));
                self.streaming = None;
            }
        }
        self.changed.insert(index);
    }
}
