use model::{
    Millis,
    entry::{Notice, ToolResult, ToolStatus},
    ids::{CallKey, EntryId},
    transcript::TitleSource,
    usage::{Call, Usage},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    content::inside,
    json::Loose,
    sink::{Holder, Sink, duration},
    source::{file_name, hash},
};

const INJECTED_OPENINGS: &[&str] = &[
    "<session_context>",
    "<hook_context>",
    "I ran the following shell command",
    "This is the Gemini CLI. We are setting up the context",
    "System: Please continue.",
    "[System: You previously",
    "[Tool execution completed.]",
    "[The previous response was interrupted before it completed.]",
];
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

#[derive(Default, Serialize, Deserialize)]
pub struct Parser {
    /// The list that the log changes.
    messages: Vec<Known>,
    /// Compression writes the turns that it keeps again, under new ids. They are shown already.
    compressing: bool,
}

#[derive(Serialize, Deserialize)]
struct Known {
    id: u64,
    entries: Vec<EntryId>,
    asked_at: Option<Millis>,
    /// Fixed when the message is first seen, so that writing it again cannot count it again.
    call: CallKey,
}

impl Parser {
    pub fn read(&mut self, record: &Value, sink: &mut Sink) -> bool {
        if let Some(fields) = record.get("$set") {
            match fields["summary"].some_text() {
                // A sub-agent's summary is its result.
                Some(_) if sink.memory.facts.subagent => sink.end_turn(),
                summary => sink.title(TitleSource::Agent, summary.unwrap_or_default()),
            }
            if let Some(messages) = fields["messages"].as_array() {
                self.replace_list(messages, sink);
            }
        } else if let Some(id) = record["$rewindTo"].as_str() {
            let from = self.position(id).unwrap_or(self.messages.len());
            self.messages.drain(from..).flat_map(|known| known.entries).for_each(|entry| sink.retract(entry));
            sink.end_turn();
        } else if let Some(patch) = record.get("$patch") {
            // Its `updates` restate messages in the API's form, and add nothing to show.
            let removed: Vec<_> = patch["removeIds"].items().iter().map(|id| hash(id.text())).collect();
            self.drop_where(|known| removed.contains(&known.id), sink);
        } else if record["sessionId"].is_string() && record["type"].is_null() {
            header(record, sink);
        } else {
            return self.message(record, sink);
        }
        true
    }

    fn position(&self, id: &str) -> Option<usize> {
        let id = hash(id);
        self.messages.iter().rposition(|known| known.id == id)
    }

    fn replace_list(&mut self, messages: &[Value], sink: &mut Sink) {
        for message in messages {
            if self.position(message["id"].text()).is_none() {
                self.message(message, sink);
            }
        }
        let kept: std::collections::HashSet<_> = messages.iter().map(|message| hash(message["id"].text())).collect();
        self.drop_where(|known| !kept.contains(&known.id), sink);
    }

    /// What compression drops was still said, so it stays in the chat.
    fn drop_where(&mut self, dropped: impl Fn(&Known) -> bool, sink: &mut Sink) {
        let stays_shown = std::mem::take(&mut self.compressing);
        let entries = self.messages.extract_if(.., |known| dropped(known)).flat_map(|known| known.entries);
        entries.filter(|_| !stays_shown).for_each(|entry| sink.retract(entry));
    }

    fn message(&mut self, message: &Value, sink: &mut Sink) -> bool {
        let kind = message["type"].text();
        let Some(native) = message["id"].some_text() else { return false };
        if !matches!(kind, "user" | "gemini" | "info" | "warning" | "error") {
            return false;
        }
        sink.time = message["timestamp"].time();
        let index = self.position(native).unwrap_or_else(|| {
            // Ids repeat across chats, and a fork keeps both id and time.
            let call = CallKey::new(&format!("gemini:{native}:{}", message["timestamp"].text()));
            self.messages.push(Known { id: hash(native), entries: Vec::new(), asked_at: sink.memory.input_at, call });
            self.messages.len() - 1
        });
        let content =
            if message["displayContent"].is_null() { &message["content"] } else { &message["displayContent"] };
        let (id, text) = (sink.id(Some(native), 0), visible_text(content));
        self.compressing &= !message["tokens"].is_object();
        let entries = match kind {
            _ if self.compressing => Vec::new(),
            "user" if is_summary(&text) => {
                self.compressing = sink.memory.has_conversation;
                sink.notice(id, Notice::Compacted);
                Vec::new()
            }
            "user" => Vec::from_iter(prompt(id, &text, message, sink)),
            "gemini" => answer(native, &text, message, &self.messages[index], sink),
            "error" => vec![sink.model_error(id, &text)],
            _ if text.starts_with("Request cancelled") => vec![sink.notice(id, Notice::Stopped)],
            _ => Vec::from_iter(sink.info(id, &text)),
        };
        let earlier = std::mem::replace(&mut self.messages[index].entries, entries.clone());
        earlier.into_iter().filter(|entry| !entries.contains(entry)).for_each(|entry| sink.retract(entry));
        true
    }
}

fn header(record: &Value, sink: &mut Sink) {
    let path = sink.source.main_path();
    sink.folder(super::project_folder(path, record["projectHash"].text()).as_deref());
    sink.title(TitleSource::Agent, record["summary"].text());
    let parent = path.parent().map(file_name).filter(|folder| *folder != "chats");
    if record["kind"] == "subagent" || parent.is_some() {
        sink.subagent_of(parent.map(str::to_owned));
    }
}

fn is_summary(text: &str) -> bool {
    let text = text.trim().trim_matches('`').trim_start_matches("xml").trim();
    text.starts_with("<scratchpad>") || text.starts_with("<state_snapshot>") || text.ends_with("</state_snapshot>")
}

/// Content is a string, a part or a list of parts.
fn parts(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

fn visible_text(content: &Value) -> String {
    let spoken = parts(content).iter().filter(|part| !part["thought"].is_true());
    let texts = spoken.filter_map(|part| part.as_str().or(part["text"].as_str()));
    texts.filter(|text| !INJECTED_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening))).collect()
}

fn prompt(id: EntryId, text: &str, message: &Value, sink: &mut Sink) -> Option<EntryId> {
    let parts = parts(&message["content"]);
    if parts.iter().any(|part| part["functionResponse"].is_object()) {
        sink.input_arrived();
        return None;
    }
    let typed = text.split(REFERENCED_FILES).next().and_then(|text| text.split("<hook_context>").next())?;
    let images = sink.blobs.images(parts);
    sink.prompt(id, typed.trim(), images)
}

fn answer(native: &str, text: &str, message: &Value, known: &Known, sink: &mut Sink) -> Vec<EntryId> {
    let thoughts = message["thoughts"].items().iter().map(|thought| match thought["subject"].some_text() {
        Some(subject) => format!("**{subject}**\n\n{}", thought["description"].text()),
        None => thought["description"].text().to_owned(),
    });
    let thinking = sink.thinking(sink.id(Some(native), "thinking"), &thoughts.collect::<Vec<_>>().join("\n\n"));
    let images = sink.blobs.images(parts(&message["content"]));
    let reply = sink.reply(sink.id(Some(native), 0), text, images);
    let mut entries: Vec<_> = thinking.into_iter().chain(reply).collect();
    sink.memory.input_at = sink.memory.input_at.max(sink.time);
    for call in message["toolCalls"].items() {
        entries.push(tool_call(call, sink));
        sink.memory.input_at = sink.memory.input_at.max(call["timestamp"].time());
    }
    sink.memory.facts.turn_open = reply.is_none() || !message["toolCalls"].items().is_empty();
    let mut holder = Holder::default();
    holder.offer(reply.or(entries.last().copied()), reply.is_some());
    let tokens = &message["tokens"];
    let usage = Usage {
        input: (tokens["input"].count() - tokens["cached"].count()).max(0) + tokens["tool"].count(),
        output: tokens["output"].count() + tokens["thoughts"].count(),
        cache_read: tokens["cached"].count(),
        cache_write: 0,
    };
    let (model, time) = (message["model"].text().to_owned(), sink.time);
    let duration = duration(known.asked_at, time);
    sink.call(Call { key: known.call, model, time, usage, cache_write_1h: 0, duration }, &mut holder);
    entries
}

fn tool_call(call: &Value, sink: &mut Sink) -> EntryId {
    let entry = sink.tool(call["id"].text(), call["name"].text(), &call["args"]);
    let status = match call["status"].text() {
        "success" => ToolStatus::Done,
        "error" => ToolStatus::Failed,
        "cancelled" => ToolStatus::Cancelled,
        _ => return entry,
    };
    let parts = parts(&call["result"]);
    let responses =
        parts.iter().filter_map(|part| part["functionResponse"]["response"].first_text(&["output", "error"]));
    let unwrapped = responses.map(|text| inside(text, "untrusted_context").unwrap_or(text).trim_matches('\n'));
    let result = ToolResult {
        status,
        output: unwrapped.collect::<Vec<_>>().join("\n").into(),
        images: sink.blobs.images(parts),
        child_session: call["agentId"].owned_text(),
    };
    sink.tool_result(call["id"].text(), result);
    entry
}
