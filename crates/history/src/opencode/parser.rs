use std::collections::HashSet;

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
    content::text_of,
    json::Loose,
    sink::{Holder, Sink, duration},
    source::hash,
};

const QUIET_PARTS: &[&str] = &["step-start", "step-finish", "patch", "snapshot", "subtask", "agent", "retry", "file"];
const QUIET_ROWS: &[&str] = &["synthetic", "system", "idle", "model-switched", "agent-switched", "skill"];

#[derive(Default, Serialize, Deserialize)]
pub struct Parser {
    /// Of the release that began the session, where that decides how tokens were counted.
    version: Option<[u32; 3]>,
    /// Messages older than this were cloned from another session.
    forked_at: Option<Millis>,
    last_prompt: u64,
    /// Some providers number their calls anew in every reply. A session is read whole, so this need not be stored.
    #[serde(skip)]
    call_ids: HashSet<String>,
    /// The message that an undo has gone back to, and whether a part of it stays.
    #[serde(skip)]
    undone_from: Option<(String, bool)>,
    /// OpenCode keeps undone messages until the next prompt. Only by this mark is their removal told from a loss.
    #[serde(skip)]
    is_undone: bool,
}

impl Parser {
    pub fn read(&mut self, record: &Value, sink: &mut Sink) -> bool {
        if let Some(session) = record.get("session") {
            self.session(session, sink);
            return true;
        }
        let (native, message) = (record["id"].some_text(), &record["data"]);
        sink.time = message["time"]["created"].time();
        // 1.x has parts in rows of their own, 2.x inside the message.
        let stored_parts = record["parts"].items().iter().map(|part| &part["data"]);
        let parts: Vec<_> = stored_parts.chain(message["content"].items()).collect();
        let undo = self.undone_from.take_if(|(id, _)| Some(id.as_str()) == native);
        let is_undone = self.is_undone || undo.as_ref().is_some_and(|(_, stays_in_part)| !stays_in_part);
        self.is_undone |= undo.is_some();
        match record["type"].as_str().or(message["role"].as_str()).filter(|_| message.is_object()) {
            Some("user") if is_undone => self.last_prompt = hash(typed_texts(message, &parts)),
            _ if is_undone => self.count(native, message, &parts, Holder::default(), sink),
            Some("user") => self.prompt(native, message, &parts, sink),
            Some("assistant") => return self.answer(native, message, &parts, sink),
            Some("compaction") => {
                sink.notice(sink.id(native, 0), Notice::Compacted);
                self.count(native, message, &parts, Holder::default(), sink);
            }
            Some("shell") => {
                sink.tool(record["id"].text(), "shell", message);
                let output = message["output"].some_text().unwrap_or(message["output"]["output"].text()).to_owned();
                let result = ToolResult { status: ToolStatus::Done, output: output.into(), ..ToolResult::default() };
                sink.tool_result(record["id"].text(), result);
            }
            other => return other.is_some_and(|kind| QUIET_ROWS.contains(&kind)),
        }
        true
    }

    fn session(&mut self, session: &Value, sink: &mut Sink) {
        let title = session["title"].text();
        let is_placeholder = title.starts_with("New session - ") || title.starts_with("Child session - ");
        sink.title(TitleSource::Agent, if is_placeholder { "" } else { title });
        sink.folder(session["directory"].some_text());
        if let Some(parent) = session["parentID"].owned_text() {
            sink.subagent_of(Some(parent));
        }
        let revert = &session["revert"];
        self.undone_from = revert["messageID"].owned_text().map(|id| (id, revert["partID"].is_string()));
        let is_fork = session["forkSessionID"].is_string() || title.contains(" (fork #");
        self.forked_at = session["time"]["created"].time().filter(|_| is_fork);
        let numbers: Option<Vec<u32>> = session["version"].text().split('.').map(|it| it.parse().ok()).collect();
        self.version = numbers.and_then(|numbers| numbers.try_into().ok());
    }

    fn prompt(&mut self, native: Option<&str>, message: &Value, parts: &[&Value], sink: &mut Sink) {
        if parts.iter().any(|part| part["type"] == "compaction") {
            sink.notice(sink.id(native, "compaction"), Notice::Compacted);
        }
        let texts = typed_texts(message, parts);
        let files = parts.iter().copied().chain(message["files"].items());
        let images = files.flat_map(|file| sink.blobs.images(std::slice::from_ref(file))).collect();
        self.last_prompt = hash(&texts);
        sink.prompt(sink.id(native, 0), &texts.join("\n\n"), images);
    }

    /// Returns whether every part was understood.
    fn answer(&mut self, native: Option<&str>, message: &Value, parts: &[&Value], sink: &mut Sink) -> bool {
        let (mut holder, mut understood) = (Holder::default(), true);
        let is_compaction_summary = message["summary"].is_true();
        for (index, part) in parts.iter().enumerate() {
            let id = sink.id(native, index);
            match part["type"].text() {
                "text" if part["synthetic"].is_true() || is_compaction_summary => {}
                "text" => holder.offer(sink.reply(id, part["text"].text(), Vec::new()), true),
                "reasoning" => holder.offer(sink.thinking(id, part["text"].text()), false),
                "tool" => {
                    let call_id = part.first_text(&["callID", "id"]).unwrap_or_default().to_owned();
                    let call_id = if self.call_ids.insert(call_id.clone()) { call_id } else { id.to_string() };
                    holder.offer(Some(tool_call(&call_id, part, sink)), false);
                }
                other => understood &= QUIET_PARTS.contains(&other),
            }
        }
        self.count(native, message, parts, holder, sink);
        let error = &message["error"];
        if error["name"] == "MessageAbortedError" || error["type"] == "aborted" {
            sink.notice(sink.id(native, "error"), Notice::Stopped);
        } else if let Some(detail) = error["data"]["message"].some_text().or(error.first_text(&["message", "name"])) {
            sink.model_error(sink.id(native, "error"), detail);
        } else {
            // A refused permission ends the turn, although the model asked to go on.
            let refused = parts.iter().any(|part| part["state"]["error"].text().contains("rejected permission"));
            let goes_on = message["finish"] == "tool-calls" && !refused;
            sink.memory.facts.turn_open = message["time"]["completed"].is_null() || goes_on;
        }
        understood
    }

    fn count(&self, native: Option<&str>, message: &Value, parts: &[&Value], mut holder: Holder, sink: &mut Sink) {
        let time = sink.time;
        if self.forked_at.zip(time).is_some_and(|(forked, created)| created < forked) {
            return;
        }
        let model = message["modelID"].some_text().unwrap_or(message["model"]["id"].text());
        let mut steps: Vec<_> = parts.iter().copied().filter(|part| part["type"] == "step-finish").collect();
        if steps.is_empty() {
            steps.push(message);
        }
        // The model is done when its first tool starts, which is also when permission is asked.
        let tools = parts.iter().filter(|part| part["type"] == "tool");
        let tool_start = tools.filter_map(|it| it["state"]["time"]["start"].time().or(it["time"]["ran"].time())).min();
        let duration = duration(time, tool_start.or(message["time"]["completed"].time()));
        for (index, step) in steps.iter().enumerate() {
            let usage = self.usage(&step["tokens"], message["providerID"].text());
            // A fork clones messages under new ids, so only their content can match. Sub-agents are never forks.
            let key = match sink.memory.facts.subagent {
                true => format!("opencode:{}:{index}", native.unwrap_or_default()),
                false => format!("opencode:{}:{model}:{index}:{}", time.unwrap_or(sink.line as i64), self.last_prompt),
            };
            let call =
                Call { key: CallKey::new(&key), model: model.to_owned(), time, usage, cache_write_1h: 0, duration };
            sink.call(call, &mut holder);
        }
    }

    fn usage(&self, tokens: &Value, provider: &str) -> Usage {
        let reasoning = tokens["reasoning"].count();
        let mut usage = Usage {
            input: tokens["input"].count(),
            output: tokens["output"].count(),
            cache_read: tokens["cache"]["read"].count(),
            cache_write: tokens["cache"]["write"].count(),
        };
        let version = self.version.unwrap_or([u32::MAX; 3]);
        let input_includes_cache = match provider {
            "anthropic" | "amazon-bedrock" => ([1, 3, 4]..=[1, 3, 5]).contains(&version),
            _ => version <= [1, 0, 61],
        };
        let total = tokens["total"].count();
        let adds_up = |usage: Usage| total == usage.total() || total == usage.total() + reasoning;
        if input_includes_cache && !adds_up(usage) && usage.input >= usage.cache_read {
            usage.input -= usage.cache_read;
        }
        let reasoning_is_apart =
            if adds_up(usage) { total != usage.total() } else { version >= [1, 3, 16] || reasoning > usage.output };
        if reasoning_is_apart {
            usage.output += reasoning;
        }
        usage
    }
}

fn typed_texts<'a>(message: &'a Value, parts: &[&'a Value]) -> Vec<&'a str> {
    let typed = parts.iter().copied().filter(|part| part["type"] == "text" && !part["synthetic"].is_true());
    typed.chain([message]).filter_map(|part| part["text"].some_text()).collect()
}

fn tool_call(call_id: &str, part: &Value, sink: &mut Sink) -> EntryId {
    let state = &part["state"];
    let entry = sink.tool(call_id, part.first_text(&["tool", "name"]).unwrap_or_default(), &state["input"]);
    let metadata = &state["metadata"];
    let status = match state["status"].text() {
        // A shell command that failed still counts as completed.
        "completed" if metadata["exit"].as_i64().is_none_or(|code| code == 0) => ToolStatus::Done,
        "completed" | "error" => ToolStatus::Failed,
        _ => ToolStatus::Running,
    };
    let output = state.first_text(&["output", "error"]).or(state["error"]["message"].some_text());
    let output = output.or(metadata["output"].some_text()).map_or_else(|| text_of(&state["content"]), str::to_owned);
    let images =
        [&state["attachments"], &state["content"]].iter().flat_map(|it| sink.blobs.images(it.items())).collect();
    let child_session = metadata.first_text(&["sessionId", "sessionID"]).map(str::to_owned);
    sink.tool_result(call_id, ToolResult { status, output: output.into(), images, child_session });
    entry
}
