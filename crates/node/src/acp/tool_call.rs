//! A live tool call, put together from updates that each carry only what changed.

use std::time::Instant;

use history::{json::Loose, tools};
use model::{
    entry::{Todo, Tool, ToolKind, ToolStatus},
    text::without_ansi,
};
use serde_json::{Map, Value};

use crate::runtimes::Quirks;

/// Only the end of a command's live output is kept. The transcript has the rest.
const LIVE_OUTPUT_BYTES: usize = 32 << 10;

pub struct ToolCall {
    /// When we first heard of it.
    pub began: Instant,
    name: String,
    fields: Value,
    terminal_output: String,
}

impl ToolCall {
    pub fn new(first_update: &Value, quirks: &dyn Quirks) -> Self {
        let name = quirks.tool_name(first_update).unwrap_or_default();
        Self { began: Instant::now(), name, fields: Map::new().into(), terminal_output: String::new() }
    }

    pub fn update(&mut self, update: &Value) {
        for (field, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            // The final update of an edit often replaces the diff with a sentence.
            let loses_diff = field == "content" && has_diff(&self.fields["content"]) && !has_diff(value);
            self.fields[if loses_diff { "laterContent" } else { field }] = value.clone();
        }
        self.terminal_output += update["_meta"]["terminal_output_delta"]["data"].text();
        let excess = self.terminal_output.len().saturating_sub(LIVE_OUTPUT_BYTES);
        self.terminal_output.drain(..self.terminal_output.ceil_char_boundary(excess));
    }

    pub fn todos(&self) -> Option<Vec<Todo>> {
        tools::todos(&self.name, &self.fields["rawInput"])
    }

    pub fn kind(&self) -> ToolKind {
        tools::kind(self.described_as())
    }

    /// Its own name if we know that tool, or else the usual name for what it does.
    fn described_as(&self) -> &str {
        let usual_name = match self.fields["kind"].text() {
            "read" => "read",
            "edit" | "delete" | "move" => "edit",
            "execute" => "shell",
            "search" => "grep",
            "fetch" => "web_fetch",
            _ => self.fields["title"].text(),
        };
        if tools::kind(&self.name) == ToolKind::Other { usual_name } else { &self.name }
    }

    /// The call as it stands, with nothing cut.
    pub fn tool(&self) -> Tool {
        let fields = &self.fields;
        let described_as = self.described_as();
        let mut tool = tools::describe(described_as, &fields["rawInput"]);
        if !self.name.is_empty() {
            tool.name.clone_from(&self.name);
        }
        let diffs = fields["content"].items().iter().filter(|block| block["type"] == "diff");
        let diffs: Vec<_> =
            diffs.map(|it| tools::diff(it["path"].text(), it["oldText"].text(), it["newText"].text())).collect();
        if !diffs.is_empty() {
            (tool.subject, tool.input) = (tools::subject_line(&tools::paths_of(&diffs)), Default::default());
            tool.diffs = diffs;
        }
        if (tool.subject.is_empty() || tool.subject == described_as) && fields["title"] != tool.name {
            tool.subject = tools::subject_line(fields["title"].text());
        }
        if let Some(plan) = fields["rawInput"]["plan"].some_text().filter(|_| self.ends_planning()) {
            tool.input = plan.to_owned().into();
        }
        // Gemini never sends the input, and a command's title is the command.
        if tool.input.shown.is_empty() && tool.diffs.is_empty() {
            tool.input = fields["title"].text().to_owned().into();
        }
        tool.result.status = match fields["status"].text() {
            "completed" => ToolStatus::Done,
            "failed" => ToolStatus::Failed,
            _ => ToolStatus::Running,
        };
        tool.result.output = without_ansi(self.output()).into();
        tool
    }

    pub fn ends_planning(&self) -> bool {
        self.fields["kind"] == "switch_mode" || self.name == "exit_plan_mode"
    }

    /// Whether the call says just what it would do. A title alone may be the same for very different calls.
    pub fn is_exact(&self, quirks: &dyn Quirks) -> bool {
        let (content, locations) = (&self.fields["content"], self.fields["locations"].items());
        if has_diff(content) {
            // A move's diff names only where the file goes.
            return locations.iter().all(|place| content.items().iter().any(|diff| diff["path"] == place["path"]));
        }
        let has_input = self.fields["rawInput"].as_object().is_some_and(|input| !input.is_empty());
        // A rule for an MCP tool covers any input.
        has_input
            || tools::kind(&self.name) == ToolKind::Mcp
            || (self.fields["kind"] == "execute" && quirks.titles_are_commands())
    }

    pub fn content_blocks(&self) -> Vec<Value> {
        let content = self.fields.get("laterContent").unwrap_or(&self.fields["content"]);
        content.items().iter().map(|block| block["content"].clone()).collect()
    }

    fn output(&self) -> String {
        match self.fields["rawOutput"].some_text() {
            Some(text) => text.to_owned(),
            None if self.terminal_output.is_empty() => history::content::text_of(&self.content_blocks().into()),
            None => self.terminal_output.clone(),
        }
    }
}

fn has_diff(content: &Value) -> bool {
    content.items().iter().any(|block| block["type"] == "diff")
}
