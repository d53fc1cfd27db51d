//! What the model can call. Changing a file, reading a hidden one and every MCP tool need permission.

mod files;
mod mcp;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use files::Files;
use genai::chat::Tool;
use history::json::Loose;
use mcp::Servers;
pub use mcp::list_tools;
use model::text::{one_line, without_middle};
use serde_json::{Value, json};

use crate::{GuestTools, Skill, session::Client};

const OUTPUT_BYTES: usize = 48 << 10;

pub struct Tools {
    files: Files,
    skills: Vec<Skill>,
    servers: Servers,
    /// False for a model that refuses any request with tools.
    pub are_offered: bool,
    pub are_for_guest: bool,
}

impl Tools {
    pub async fn open(
        folder: &Path,
        skills: Vec<Skill>,
        for_guest: Option<GuestTools>,
        servers: &[Value],
    ) -> Result<Self> {
        let servers = Servers::connect(servers, for_guest.as_ref()).await;
        Ok(Self { files: Files::open(folder)?, skills, servers, are_offered: true, are_for_guest: for_guest.is_some() })
    }

    /// Why MCP servers could not be used. Each is given once.
    pub fn take_failures(&mut self) -> Vec<String> {
        std::mem::take(&mut self.servers.failures)
    }

    /// For the system prompt: the project's own instructions, and the skills.
    pub fn guidance(&self) -> String {
        let project = self
            .files
            .plain_text("AGENTS.md")
            .map(|text| format!("The project's AGENTS.md:\n{}\n\n", without_middle(&text, 32 << 10)));
        let offered = self.skills.iter().filter(|skill| !skill.is_manual);
        let skills: String = offered.map(|it| format!("\n- {}: {}", it.slug, one_line(&it.description, 300))).collect();
        let lead = if skills.is_empty() {
            ""
        } else {
            "When one of these skills fits the task, first read it with the `skill` tool:"
        };
        project.unwrap_or_default() + lead + &skills
    }

    pub fn offered(&self, is_planning: bool) -> Vec<Tool> {
        if !self.are_offered {
            return Vec::new();
        }
        let tool = |name: &str, description: &str, required: &[&str], properties: Value| {
            let schema = json!({"type": "object", "properties": properties, "required": required});
            Tool::new(name).with_description(description).with_schema(schema)
        };
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let status = json!({"type": "string", "enum": ["pending", "in_progress", "completed"]});
        let todo = json!({"type": "object", "properties": {"content": text, "status": status}});
        let mut tools = vec![
            tool(
                "read_file",
                "Read a text file, from line `offset` on.",
                &["path"],
                json!({"path": text, "offset": number}),
            ),
            tool("list_dir", "List a folder.", &[], json!({"path": text})),
            tool(
                "grep",
                "Search files for a regular expression.",
                &["pattern"],
                json!({"pattern": text, "path": text}),
            ),
            tool(
                "write_todos",
                "Set the whole to-do list of a long task.",
                &["todos"],
                json!({"todos": {"type": "array", "items": todo}}),
            ),
            tool(
                "ask_user",
                "Ask the user a question.",
                &["question"],
                json!({"question": text, "options": {"type": "array", "items": text}}),
            ),
        ];
        if self.are_for_guest {
            tools.retain(|tool| tool.name.as_str() == "write_todos");
            return tools.into_iter().chain(self.servers.tools()).collect();
        }
        if !self.skills.is_empty() {
            tools.push(tool(
                "skill",
                "Read a skill, or another `file` of it.",
                &["name"],
                json!({"name": text, "file": text}),
            ));
        }
        if !is_planning {
            let (write, edit) =
                (json!({"path": text, "content": text}), json!({"path": text, "old_string": text, "new_string": text}));
            tools.push(tool("write_file", "Create or replace a file.", &["path", "content"], write));
            tools.push(tool(
                "edit",
                "Replace text that occurs once in a file.",
                &["path", "old_string", "new_string"],
                edit,
            ));
            tools.extend(self.servers.tools());
        }
        tools
    }

    /// Gives what the model is told, and whether the call failed.
    pub async fn run(&self, client: &Client, id: &str, name: &str, input: &Value, is_planning: bool) -> (String, bool) {
        client.update("tool_call", json!({"toolCallId": id, "name": name, "title": name, "rawInput": input}));
        let is_offered = self.offered(is_planning).iter().any(|tool| tool.name.as_str() == name);
        let result = if is_offered {
            self.dispatch(client, id, name, input).await
        } else {
            Err(anyhow::anyhow!("there is no tool {name} now"))
        };
        let failed = result.is_err();
        let output = without_middle(&result.unwrap_or_else(|error| format!("Error: {error:#}")), OUTPUT_BYTES);
        let status = if failed { "failed" } else { "completed" };
        client.update("tool_call_update", json!({"toolCallId": id, "status": status, "rawOutput": output}));
        (output, failed)
    }

    async fn dispatch(&self, client: &Client, id: &str, name: &str, input: &Value) -> Result<String> {
        let field = |field: &str| input[field].as_str().with_context(|| format!("`{field}` must be a string"));
        let path = input["path"].some_text().unwrap_or(".");
        if matches!(name, "read_file" | "grep" | "edit") && self.files.is_hidden(path)? {
            permit(client, id, Value::Null).await?;
        }
        match name {
            "read_file" => self.files.read(field("path")?, input["offset"].count() as usize),
            "list_dir" => self.files.list(path),
            "grep" => self.files.grep(field("pattern")?, path),
            "write_file" | "edit" => {
                let change = match name {
                    "edit" => self.files.plan_edit(field("path")?, field("old_string")?, field("new_string")?)?,
                    _ => self.files.plan_write(field("path")?, field("content")?)?,
                };
                permit(client, id, change.as_diff()).await?;
                self.files.apply(&change).map(|()| "Saved.".to_owned())
            }
            "write_todos" => Ok("Noted.".to_owned()),
            "ask_user" => ask(client, field("question")?, input["options"].items()).await,
            "skill" => {
                let skill =
                    self.skills.iter().find(|skill| input["name"] == skill.slug).context("there is no such skill")?;
                Files::open(&skill.folder)?.plain_text(input["file"].some_text().unwrap_or("SKILL.md"))
            }
            _ if self.are_for_guest => self.servers.call(name, input).await,
            _ => {
                permit(client, id, Value::Null).await?;
                self.servers.call(name, input).await
            }
        }
    }
}

async fn permit(client: &Client, id: &str, content: Value) -> Result<()> {
    let options = ["allow_once", "reject_once"].map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
    let request = json!({"toolCall": {"toolCallId": id, "content": content}, "options": options});
    ensure!(
        client.ask("session/request_permission", request).await["outcome"]["optionId"] == "allow_once",
        "the user did not allow this"
    );
    Ok(())
}

async fn ask(client: &Client, question: &str, options: &[Value]) -> Result<String> {
    let mut properties = json!({});
    if !options.is_empty() {
        properties["option"] = json!({"type": "string", "enum": options});
    }
    properties["text"] = json!({"type": "string"});
    let form =
        json!({"mode": "form", "message": question, "requestedSchema": {"type": "object", "properties": properties}});
    let given = &client.ask("elicitation/create", form).await["content"];
    match ["option", "text"].iter().filter_map(|key| given[key].some_text()).collect::<Vec<_>>().join("\n") {
        answer if answer.is_empty() => bail!("the user did not answer"),
        answer => Ok(answer),
    }
}
