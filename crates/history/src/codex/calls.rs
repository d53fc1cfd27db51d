//! Tool calls. Each can be told twice: as the model's call with its output, and as an item that Codex completed.

use model::{
    entry::{Body, Diff, ToolResult, ToolStatus},
    ids::EntryId,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    content::text_of,
    json::{self, Loose},
    sink::Sink,
    tools,
};

const REMEMBERED_CALLS: usize = 64;

/// The latest calls, and whether an item has given the result, which is cleaner than the model's copy.
#[derive(Default, Serialize, Deserialize)]
pub struct Calls(Vec<(EntryId, bool)>);

impl Calls {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    pub fn call(&mut self, item: &Value, sink: &mut Sink) -> EntryId {
        let kind = item["type"].text().trim_end_matches("_call");
        let name = match (item["namespace"].text(), item["name"].some_text()) {
            (server, Some(name)) if server.starts_with("mcp__") => format!("{}__{name}", server.trim_end_matches('_')),
            (_, name) => name.unwrap_or(kind).to_owned(),
        };
        let input = match [&item["arguments"], &item["input"], &item["action"]].into_iter().find(|it| !it.is_null()) {
            Some(Value::String(text)) if kind == "function" => json::parse(text.as_bytes()).unwrap_or(json!(text)),
            other => other.cloned().unwrap_or_default(),
        };
        let call_id = item.first_text(&["call_id", "id"]).map_or_else(|| format!("line {}", sink.line), str::to_owned);
        let id = match input["command"].items() {
            [program, patch] if program == "apply_patch" => sink.tool(&call_id, "apply_patch", patch),
            _ => sink.tool(&call_id, &name, &input),
        };
        if matches!(kind, "web_search" | "image_generation") {
            let images = sink.blobs.images(&[json!({"mimeType": "image/png", "data": item["result"]})]);
            sink.tool_result(&call_id, ToolResult { status: ToolStatus::Done, images, ..ToolResult::default() });
        }
        if self.0.len() == REMEMBERED_CALLS {
            self.0.remove(0);
        }
        self.0.push((id, false));
        id
    }

    pub fn output(&mut self, item: &Value, sink: &mut Sink) {
        let call_id = item["call_id"].text();
        sink.input_arrived();
        if self.0.contains(&(sink.tool_id(call_id), true)) {
            return;
        }
        let mut output = item["output"]["content"].owned_text().unwrap_or_else(|| text_of(&item["output"]));
        let wrapper = if output.starts_with('{') { json::parse(output.as_bytes()).ok() } else { None };
        let wrapper = wrapper.unwrap_or_default();
        let exit_code = wrapper["metadata"]["exit_code"].as_i64().or_else(|| exit_code_in(&output));
        if let Some(inner) = wrapper["output"].as_str() {
            output = inner.to_owned();
        }
        let result = ToolResult {
            status: if exit_code.is_some_and(|code| code != 0) { ToolStatus::Failed } else { ToolStatus::Done },
            output: output.into(),
            images: sink.blobs.images(item["output"].items()),
            child_session: wrapper["agent_id"].owned_text(),
        };
        sink.tool_result(call_id, result);
    }

    /// A tool that the model reached through JavaScript appears only as such an item.
    pub fn completed(&mut self, item: &Value, sink: &mut Sink) {
        let (name, input, output) = match item["type"].text() {
            "CommandExecution" => ("exec_command".to_owned(), item, item["aggregated_output"].text().to_owned()),
            "FileChange" => {
                ("apply_patch".to_owned(), &Value::Null, item["stdout"].text().to_owned() + item["stderr"].text())
            }
            "McpToolCall" => {
                let name = format!("mcp__{}__{}", item["server"].text(), item["tool"].text());
                (name, &item["arguments"], text_of(&item["result"]["content"]) + item["error"]["message"].text())
            }
            "CollabAgentToolCall" if item["tool"] == "spawn_agent" => {
                ("spawn_agent".to_owned(), &json!({"message": item["prompt"]}), String::new())
            }
            // Newer models' `spawn_agent` answers with a task's name. Only this item names its thread.
            "SubAgentActivity" if item["kind"] == "started" => {
                let child_session = item["agent_thread_id"].owned_text();
                return sink.tool_result(item["id"].text(), ToolResult { child_session, ..ToolResult::default() });
            }
            _ => return,
        };
        let (call_id, id) = (item["id"].text(), sink.tool_id(item["id"].text()));
        match self.0.iter_mut().find(|(known, _)| *known == id) {
            Some((_, has_result)) => *has_result = true,
            None => {
                let mut tool = tools::describe(&name, input);
                if let Some(changes) = item["changes"].as_object() {
                    tool.diffs = changes.iter().map(|(path, change)| file_change(path, change)).collect();
                    tool.subject = tools::subject_line(&tools::paths_of(&tool.diffs));
                }
                let tool = sink.blobs.fit(tool);
                sink.put(id, Body::Tool(Box::new(tool)));
            }
        }
        let status = match (item["status"].text(), item["exit_code"].as_i64()) {
            ("declined", _) => ToolStatus::Cancelled,
            ("completed", None | Some(0)) => ToolStatus::Done,
            _ => ToolStatus::Failed,
        };
        let images = sink.blobs.images(item["result"]["content"].items());
        let child_session = item["receiver_thread_ids"][0].owned_text();
        sink.tool_result(call_id, ToolResult { status, output: output.into(), images, child_session });
    }
}

fn file_change(path: &str, change: &Value) -> Diff {
    match change["type"].text() {
        "add" => tools::diff(path, "", change["content"].text()),
        "delete" => tools::diff(path, change["content"].text(), ""),
        _ => Diff { path: path.to_owned(), patch: change["unified_diff"].text().to_owned().into() },
    }
}

fn exit_code_in(output: &str) -> Option<i64> {
    let mut header = output.lines().take(5).take_while(|line| *line != "Output:");
    header
        .find_map(|line| line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code ")))?
        .parse()
        .ok()
}
