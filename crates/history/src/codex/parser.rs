use model::{
    entry::{BlobRef, Notice},
    ids::EntryId,
    transcript::TitleSource,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{calls::Calls, tokens::Tokens};
use crate::{
    content::{inside, text_of},
    json::Loose,
    sink::Sink,
    source::hash,
};

const INJECTED_OPENINGS: &[&str] = &[
    "# AGENTS.md",
    "<user_instructions>",
    "<environment_context>",
    "<recommended_plugins>",
    "<turn_aborted>",
    "<user_shell_command>",
    "<user_action>",
    "<skill>",
    "<subagent_notification>",
];
/// Events that repeat a response item, or hold nothing to show.
#[rustfmt::skip]
const QUIET_EVENTS: &[&str] = &[
    "agent_reasoning", "agent_reasoning_raw_content", "context_compacted", "dynamic_tool_call_request",
    "dynamic_tool_call_response", "entered_review_mode", "exec_command_begin", "exec_command_end",
    "exited_review_mode", "guardian_assessment", "image_generation_end", "item_started", "mcp_tool_call_end",
    "patch_apply_begin", "patch_apply_end", "thread_goal_updated", "thread_settings_applied", "undo_completed",
    "view_image_tool_call", "web_search_end",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Parser {
    has_header: bool,
    /// For a fork, the time in its own id. A turn whose id is older was copied from the parent.
    forked_at: Option<u64>,
    first_own_ordinal: u64,
    in_copied_turn: bool,
    /// A reply is written as an event and as an item. This is the one that still lacks its twin.
    unpaired_reply: Option<(bool, u64)>,
    /// A prompt's images are in its response item, which comes before its event.
    prompt_images: Vec<BlobRef>,
    calls: Calls,
    tokens: Tokens,
    last_reply: Option<LastReply>,
}

/// The latest reply of the turn. It may prove to be the summary of a compaction, which is written as any reply is.
#[derive(Serialize, Deserialize)]
struct LastReply {
    entry: EntryId,
    bytes: usize,
    hash: u64,
}

impl Parser {
    pub fn read(&mut self, record: &Value, sink: &mut Sink) -> bool {
        sink.time = record["timestamp"].time();
        let payload = &record["payload"];
        if !payload.is_object() {
            return self.bare_record(record, sink);
        }
        let turn = payload["turn_id"].some_text();
        if let Some(turn) = turn.filter(|_| record["type"] == "turn_context" || payload["type"] == "task_started") {
            self.tokens.enter_scope(turn);
            self.in_copied_turn = self.forked_at.zip(time_in_id(turn)).is_some_and(|(fork, turn)| turn < fork);
        }
        let inherited = self.in_copied_turn || record["ordinal"].as_u64().is_some_and(|it| it < self.first_own_ordinal);
        match record["type"].text() {
            "session_meta" => self.header(payload, sink),
            "turn_context" => payload["model"].text().clone_into(&mut self.tokens.model),
            "token_usage_record" => self.tokens.usage_record(payload, inherited, sink),
            "event_msg" if payload["type"] == "token_count" => {
                self.tokens.token_count(&payload["info"], inherited, sink)
            }
            // A sub-agent's copy of its parent's history is not its conversation.
            _ if inherited && sink.memory.facts.subagent => {}
            "response_item" => return self.response_item(payload, sink),
            "event_msg" => return self.event(payload, sink),
            "compacted" => self.compacted(payload["message"].text().trim_end(), sink),
            "world_state" | "inter_agent_communication_metadata" => {}
            _ => return false,
        }
        true
    }

    /// Before the envelope there were no events, so the items are all there is.
    fn bare_record(&mut self, record: &Value, sink: &mut Sink) -> bool {
        if record["record_type"] == "state" {
            return true;
        }
        if record["type"].is_null() && record["id"].is_string() && !self.has_header {
            self.header(record, sink);
            return true;
        }
        if record["type"] == "message" && record["role"] == "user" {
            let blocks = record["content"].items();
            sink.folder(
                blocks.iter().find_map(|block| inside(inside(block["text"].text(), "environment_context")?, "cwd")),
            );
            self.prompt_images = sink.blobs.images(blocks);
            self.prompt(None, blocks.iter().map(|block| block["text"].text()), sink);
            return true;
        }
        let known = self.response_item(record, sink);
        sink.memory.facts.turn_open &= record["role"] != "assistant";
        known
    }

    fn header(&mut self, meta: &Value, sink: &mut Sink) {
        self.tokens.enter_scope(meta["id"].text());
        if meta["forked_from_id"].is_string() || meta["id"] != sink.source.session {
            self.forked_at = time_in_id(&sink.source.session);
        }
        self.tokens.total_is_known |= !meta["history_base"].is_null();
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        self.first_own_ordinal = meta["subagent_history_start_ordinal"].as_u64().unwrap_or(0);
        sink.folder(meta["cwd"].some_text());
        sink.memory.facts.started = meta["timestamp"].time().or(sink.time);
        let subagent = &meta["source"]["subagent"];
        let parent =
            meta["parent_thread_id"].owned_text().or(subagent["thread_spawn"]["parent_thread_id"].owned_text());
        if !subagent.is_null() || parent.is_some() {
            sink.subagent_of(parent);
        }
    }

    fn response_item(&mut self, item: &Value, sink: &mut Sink) -> bool {
        let native = item["id"].some_text();
        match item["type"].text() {
            "message" if item["role"] == "assistant" => self.reply(native, &text_of(&item["content"]), false, sink),
            "message" => self.prompt_images.extend(sink.blobs.images(item["content"].items())),
            "agent_message" => _ = sink.prompt(sink.id(native, "task"), &text_of(&item["content"]), Vec::new()),
            "reasoning" => {
                let parts = item["summary"].items().iter().chain(item["content"].items());
                let text = parts.filter_map(|part| part["text"].some_text()).collect::<Vec<_>>().join("\n\n");
                let entry = sink.thinking(sink.id(native, "thinking"), &text);
                self.tokens.model_wrote(entry, false, sink);
            }
            "additional_tools" | "ghost_snapshot" | "compaction" | "compaction_summary" | "context_compaction" => {}
            kind if kind.ends_with("_call") => {
                let entry = self.calls.call(item, sink);
                self.tokens.model_wrote(Some(entry), false, sink);
            }
            kind if kind.ends_with("_output") => self.calls.output(item, sink),
            _ => return false,
        }
        true
    }

    fn event(&mut self, event: &Value, sink: &mut Sink) -> bool {
        let item = &event["item"];
        match (event["type"].text(), item["type"].text()) {
            ("user_message", _) => {
                if self.prompt_images.is_empty() {
                    self.prompt_images = sink.blobs.images(event["images"].items());
                }
                self.prompt(None, [event["message"].text()].into_iter(), sink);
            }
            ("item_completed", "UserMessage") => {
                self.prompt(item["id"].some_text(), item["content"].items().iter().map(|it| it["text"].text()), sink);
            }
            ("agent_message", _) => self.reply(None, event["message"].text(), true, sink),
            ("item_completed", "AgentMessage") => {
                self.reply(item["id"].some_text(), &text_of(&item["content"]), true, sink)
            }
            ("item_completed", _) => self.calls.completed(item, sink),
            ("task_started" | "turn_started", _) => {
                sink.memory.facts.context_window = event["model_context_window"].as_i64();
                sink.input_arrived();
            }
            ("task_complete" | "turn_complete", _) => {
                if let Some(error) = event["error"]["message"].some_text().or(event["error"].some_text()) {
                    sink.model_error(sink.id(None, 0), error);
                }
                sink.end_turn();
                self.calls.forget();
                self.last_reply = None;
            }
            ("error", _) => _ = sink.model_error(sink.id(None, 0), event["message"].text()),
            ("turn_aborted", _) => _ = sink.notice(sink.id(None, 0), Notice::Stopped),
            ("thread_rolled_back", _) => _ = sink.notice(sink.id(None, 0), Notice::RolledBack),
            ("thread_name_updated", _) => sink.title(TitleSource::Agent, event["thread_name"].text()),
            (other, _) => return QUIET_EVENTS.contains(&other) || other.starts_with("collab_"),
        }
        true
    }

    fn prompt<'a>(&mut self, native: Option<&str>, blocks: impl Iterator<Item = &'a str>, sink: &mut Sink) {
        let is_typed = |text: &&str| !text.is_empty() && !INJECTED_OPENINGS.iter().any(|it| text.starts_with(it));
        let text = blocks.map(str::trim).filter(is_typed).collect::<Vec<_>>().join("\n\n");
        let answers = question_answers(&text);
        if let Some(answers) = answers.as_ref().filter(|_| sink.memory.facts.turn_open) {
            sink.interjection(sink.id(native, "prompt"), answers, Vec::new());
            return;
        }
        let text = answers.unwrap_or(text);
        let typed = text.split_once("## My request for Codex:").map_or(text.as_str(), |(_, request)| request.trim());
        if sink.prompt(sink.id(native, "prompt"), typed, std::mem::take(&mut self.prompt_images)).is_some() {
            self.unpaired_reply = None;
            self.tokens.forget_output();
        }
    }

    fn reply(&mut self, native: Option<&str>, text: &str, is_event: bool, sink: &mut Sink) {
        // The event's text can lack a trailer that the item has, such as memory citations.
        let opening = hash(text.trim().split("<oai-mem-citation>").next().map(str::trim_end));
        if self.unpaired_reply.take() != Some((!is_event, opening)) {
            self.unpaired_reply = Some((is_event, opening));
            let entry = sink.reply(sink.id(native, "reply"), text, Vec::new());
            self.tokens.model_wrote(entry, true, sink);
            self.last_reply = entry.map(|entry| LastReply { entry, bytes: text.trim().len(), hash: hash(text.trim()) });
        }
    }

    /// `message` is what the model is told in place of the history: a lead, and then the summary.
    fn compacted(&mut self, message: &str, sink: &mut Sink) {
        let is_summary = |reply: &LastReply| {
            let end = message.len().checked_sub(reply.bytes).and_then(|start| message.get(start..));
            end.is_some_and(|end| hash(end) == reply.hash)
        };
        if let Some(summary) = self.last_reply.take().filter(is_summary) {
            sink.retract(summary.entry);
        }
        sink.notice(sink.id(None, 0), Notice::Compacted);
    }
}

/// The answer to a question that Codex asked without waiting comes as a user's message that wraps JSON.
fn question_answers(text: &str) -> Option<String> {
    let body = text.strip_prefix("<send_user_message_question_reply>")?;
    let answers: Vec<Value> = serde_json::from_str(body.strip_suffix("</send_user_message_question_reply>")?).ok()?;
    let quoted = |it: &Value| format!("> {}\n\n{}", it["question"].text(), it["answer"].text());
    Some(answers.iter().map(quoted).collect::<Vec<_>>().join("\n\n"))
}

/// The Unix milliseconds that a version 7 UUID begins with.
fn time_in_id(id: &str) -> Option<u64> {
    let digits = id.get(..13).filter(|_| id.get(14..15) == Some("7"))?.replace('-', "");
    u64::from_str_radix(&digits, 16).ok()
}
