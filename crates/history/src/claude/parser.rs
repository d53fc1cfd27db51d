use model::{
    Millis,
    entry::{Body, Notice, ToolResult, ToolStatus},
    ids::{CallKey, EntryId},
    transcript::TitleSource,
    usage::{Call, Usage},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    is_subagent,
    tasks::Tasks,
    typed::{UserText, classify},
};
use crate::{
    content::text_of,
    json::{self, Loose},
    sink::{Holder, Sink, duration},
};

#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    "agent-color", "agent-name", "agent-setting", "api-request", "api-request-blob", "api-request-route",
    "api-request-shape", "atis-latch", "attribution-snapshot", "bridge-session", "content-replacement", "cost-state",
    "file-history-delta", "file-history-snapshot", "last-prompt", "mode", "permission-mode", "pr-link", "progress",
    "queue-operation", "relocated", "tag", "task-summary", "tools-used", "worktree-state",
];
/// Inline sub-agents that run side by side interleave the lines of their replies.
const MAX_OPEN_REPLIES: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub struct Parser {
    replies: Vec<OpenReply>,
    tasks: Tasks,
    /// The to-do entry that a further change may update, because nothing has been shown since.
    task_entry: Option<EntryId>,
    last_uuid: String,
    /// The notice of a compaction by `/compact`, which is written before the command that asked for it.
    early_compaction: Option<EntryId>,
}

/// One reply is written as several lines, each repeating its usage.
#[derive(Serialize, Deserialize)]
struct OpenReply {
    key: CallKey,
    asked_at: Option<Millis>,
    /// Earlier lines may hold a placeholder; the largest count is the true one.
    output: i64,
    holder: Holder,
}

impl Parser {
    pub fn read(&mut self, record: &Value, sink: &mut Sink) -> bool {
        sink.time = record["timestamp"].time();
        sink.folder(record["cwd"].some_text());
        if is_subagent(&sink.source.session) {
            describe_subagent(record, sink);
        } else {
            sink.inline_subagent = record["isSidechain"].is_true();
        }
        if let Some(uuid) = record["uuid"].some_text() {
            uuid.clone_into(&mut self.last_uuid);
            let source = sink.source;
            if let Some(title) = source.summaries.as_ref().and_then(|all| all.title_at(source.main_path(), uuid)) {
                sink.title(TitleSource::Agent, title);
            }
        }
        match record["type"].text() {
            "user" | "assistant" if !record["message"].is_object() => return false,
            "user" => self.user(record, sink),
            "assistant" => self.assistant(record, sink),
            "system" => self.system(record, sink),
            "attachment" => queued_prompt(record, sink),
            "ai-title" => sink.title(TitleSource::Agent, record["aiTitle"].text()),
            "custom-title" => sink.title(TitleSource::NamedInAgent, record["customTitle"].text()),
            "summary" if record["leafUuid"] == self.last_uuid => {
                sink.title(TitleSource::Agent, record["summary"].text())
            }
            "summary" => {}
            other => return BOOKKEEPING.contains(&other),
        }
        true
    }

    fn user(&mut self, record: &Value, sink: &mut Sink) {
        let content = &record["message"]["content"];
        let results: Vec<_> = content.items().iter().filter(|block| block["type"] == "tool_result").collect();
        for block in &results {
            self.tool_result(block, &record["toolUseResult"], sink);
        }
        let from_person = record["origin"]["kind"].as_str().is_none_or(|kind| kind == "human");
        let injected = record["isMeta"].is_true()
            || record["isCompactSummary"].is_true()
            || !results.is_empty()
            || !(from_person || sink.memory.facts.subagent);
        let id = sink.id(record["uuid"].some_text(), 0);
        let texts = content.as_str().into_iter().chain(content.items().iter().filter_map(|it| it["text"].as_str()));
        let mut typed = Vec::new();
        sink.memory.input_at = sink.time;
        for text in texts {
            match classify(text) {
                UserText::Interrupt => _ = sink.notice(id, Notice::Stopped),
                UserText::Output(output) => {
                    sink.info(id, &output);
                    sink.end_turn();
                }
                UserText::Typed(text) => typed.push(text),
                UserText::Injected => {}
            }
        }
        if !injected {
            let images = sink.blobs.images(content.items());
            if sink.prompt(id, &typed.join("\n\n"), images).is_some() {
                self.task_entry = None;
                if let Some(early) = self.early_compaction.take().filter(|_| typed.concat().starts_with("/compact")) {
                    sink.retract(early);
                    sink.notice(sink.id(record["uuid"].some_text(), "compacted"), Notice::Compacted);
                }
            }
        }
    }

    fn tool_result(&mut self, block: &Value, details: &Value, sink: &mut Sink) {
        let (call_id, output) = (block["tool_use_id"].text(), text_of(&block["content"]));
        self.tasks.learn_id(call_id, details, &output);
        let result = ToolResult {
            status: if block["is_error"].is_true() { ToolStatus::Failed } else { ToolStatus::Done },
            output: output.into(),
            images: sink.blobs.images(block["content"].items()),
            child_session: details["agentId"].some_text().map(|id| format!("agent-{id}")),
        };
        sink.tool_result(call_id, result);
        // A Write's input has only the new text. What it replaced is in its result.
        if let Some((old, new)) = details["originalFile"].as_str().zip(details["content"].as_str()) {
            sink.tool_diff(call_id, crate::tools::diff(details["filePath"].text(), old, new));
        }
        sink.input_arrived();
    }

    fn assistant(&mut self, record: &Value, sink: &mut Sink) {
        let (message, uuid) = (&record["message"], record["uuid"].some_text());
        if record["isApiErrorMessage"].is_true() {
            sink.model_error(sink.id(uuid, 0), &text_of(&message["content"]));
            return;
        }
        let is_synthetic = message["model"] == "<synthetic>";
        if is_synthetic && text_of(&message["content"]) == "No response requested." {
            return;
        }
        let native = message["id"].some_text().or(uuid).map_or_else(|| sink.id(None, 0).to_string(), str::to_owned);
        let key = CallKey::new(&format!("claude:{native}"));
        let mut reply = match self.replies.iter().position(|reply| reply.key == key) {
            Some(index) => self.replies.remove(index),
            None => OpenReply { key, asked_at: sink.memory.input_at, output: 0, holder: Holder::default() },
        };
        if let Some(text) = message["content"].as_str() {
            reply.holder.offer(sink.reply(sink.id(uuid, 0), text, Vec::new()), true);
        }
        for (index, block) in message["content"].items().iter().enumerate() {
            let entry = self.block(block, sink.id(uuid, index), sink);
            reply.holder.offer(entry, block["type"] == "text");
        }
        let inherited = record["forkedFrom"].is_object();
        if !is_synthetic && !inherited {
            count(&native, message, &mut reply, sink);
        }
        // Older versions write no stop reason. Text may then be the end, and a tool call shows that it was not.
        let last_block = message["content"].items().last().map_or("text", |block| block["type"].text());
        let ended = last_block == "text" && !matches!(message["stop_reason"].text(), "tool_use" | "pause_turn");
        if !sink.inline_subagent {
            sink.memory.facts.turn_open = !ended;
            self.replies.clear();
        } else if self.replies.len() == MAX_OPEN_REPLIES {
            self.replies.remove(0);
        }
        self.replies.push(reply);
    }

    fn system(&mut self, record: &Value, sink: &mut Sink) {
        let id = sink.id(record["uuid"].some_text(), 0);
        match record["subtype"].text() {
            "compact_boundary" => {
                sink.notice(id, Notice::Compacted);
                self.early_compaction = (record["compactMetadata"]["trigger"] == "manual").then_some(id);
            }
            "turn_duration" => sink.end_turn(),
            "local_command" => match classify(record["content"].text()) {
                UserText::Typed(command) => _ = sink.info(id, &command),
                UserText::Output(output) => {
                    sink.info(id, &output);
                    sink.end_turn();
                }
                UserText::Interrupt | UserText::Injected => {}
            },
            _ => {}
        }
    }

    fn block(&mut self, block: &Value, id: EntryId, sink: &mut Sink) -> Option<EntryId> {
        let (call_id, name) = (block["id"].text(), block["name"].text());
        let entry = match block["type"].text() {
            "text" => sink.reply(id, block["text"].text(), Vec::new()),
            "thinking" => sink.thinking(id, block["thinking"].text()),
            "tool_use" | "server_tool_use" => match self.tasks.apply(call_id, name, &block["input"]) {
                Some(todos) => {
                    let id = *self.task_entry.get_or_insert(sink.tool_id(call_id));
                    return Some(sink.put(id, Body::Todos(todos)));
                }
                None => Some(sink.tool(call_id, name, &block["input"])),
            },
            kind if kind.ends_with("_tool_result") => {
                self.tool_result(block, &Value::Null, sink);
                None
            }
            _ => None,
        };
        self.task_entry = self.task_entry.filter(|_| entry.is_none());
        entry
    }
}

fn count(native: &str, message: &Value, reply: &mut OpenReply, sink: &mut Sink) {
    let time = sink.time;
    let call = |key, model: &Value, usage: &Value| Call {
        key,
        model: model.text().to_owned(),
        time,
        usage: Usage {
            input: usage["input_tokens"].count(),
            output: usage["output_tokens"].count(),
            cache_read: usage["cache_read_input_tokens"].count(),
            cache_write: usage["cache_creation_input_tokens"].count(),
        },
        cache_write_1h: usage["cache_creation"]["ephemeral_1h_input_tokens"].count(),
        duration: None,
    };
    let iterations = message["usage"]["iterations"].items().iter().enumerate();
    for (index, advice) in iterations.filter(|(_, iteration)| iteration["type"] == "advisor_message") {
        let key = CallKey::new(&format!("claude:{native}:{index}"));
        sink.call(call(key, &advice["model"], advice), &mut Holder::default());
    }
    let mut own = call(reply.key, &message["model"], &message["usage"]);
    reply.output = reply.output.max(own.usage.output);
    own.usage.output = reply.output;
    own.duration = duration(reply.asked_at, time);
    sink.call(own, &mut reply.holder);
}

/// A prompt sent in mid-turn is stored as an attachment.
fn queued_prompt(record: &Value, sink: &mut Sink) {
    let attachment = &record["attachment"];
    let is_prompt = attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt")
        && attachment["origin"]["kind"].as_str().is_none_or(|kind| kind == "human")
        && !attachment["isMeta"].is_true();
    if attachment["type"] == "queued_command"
        && is_prompt
        && let UserText::Typed(text) = classify(&text_of(&attachment["prompt"]))
    {
        let images = sink.blobs.images(attachment["prompt"].items());
        sink.interjection(sink.id(record["uuid"].some_text(), 0), &text, images);
    }
}

/// A sub-agent's records carry its parent's session id, and a file beside them names the call that started it.
fn describe_subagent(record: &Value, sink: &mut Sink) {
    if sink.memory.facts.parent_session.is_some() {
        return;
    }
    sink.subagent_of(record["sessionId"].owned_text());
    let meta = crate::opening::read(sink.source.main_path().with_extension("meta.json")).unwrap_or_default();
    let meta = json::parse(&meta).unwrap_or_default();
    sink.memory.facts.parent_call = meta["toolUseId"].owned_text();
    sink.title(TitleSource::Agent, meta["description"].text());
}
