//! Tool calls as the four agents name them, brought to one form. Live streams and transcripts both use this.

use std::time::Duration;

use model::{
    entry::{Diff, Todo, TodoStatus, Tool, ToolKind},
    text::one_line,
};
use serde_json::Value;
use similar::TextDiff;

use crate::json::Loose;

const SUBJECT_CHARS: usize = 200;
const PATH_FIELDS: &[&str] = &["file_path", "filePath", "absolute_path", "notebook_path", "path", "dir_path"];
const SUBJECT_FIELDS: &[&str] = &["pattern", "query", "url", "skill", "description", "name", "message", "prompt"];

pub fn kind(name: &str) -> ToolKind {
    match name.to_ascii_lowercase().as_str() {
        "read" | "read_file" | "read_many_files" | "view_image" | "notebookread" => ToolKind::Read,
        "edit" | "multiedit" | "notebookedit" | "replace" | "apply_patch" | "patch" => ToolKind::Edit,
        "write" | "write_file" => ToolKind::Write,
        "bash" | "powershell" | "shell" | "shell_command" | "exec_command" | "local_shell" | "run_shell_command"
        | "write_stdin" | "bashoutput" | "killshell" => ToolKind::Shell,
        "grep" | "grep_search" | "grep_files" | "search_file_content" | "codesearch" => ToolKind::Grep,
        "glob" | "ls" | "list" | "list_dir" | "list_directory" => ToolKind::Glob,
        "webfetch" | "web_fetch" => ToolKind::Fetch,
        "websearch" | "web_search" | "google_web_search" => ToolKind::WebSearch,
        "task" | "agent" | "subagent" | "spawn_agent" | "spawnagent" | "invoke_agent" | "delegate_to_agent" => {
            ToolKind::Task
        }
        "skill" | "activate_skill" | "slashcommand" => ToolKind::Skill,
        "enterplanmode" | "exitplanmode" | "enter_plan_mode" | "exit_plan_mode" | "todowrite" | "todoread"
        | "write_todos" | "update_plan" | "tasklist" | "taskget" => ToolKind::Plan,
        "askuserquestion" | "question" | "ask_user" | "request_user_input" => ToolKind::Question,
        "toolsearch" | "tool_search" => ToolKind::ToolSearch,
        "exec" | "js_repl" => ToolKind::Script,
        other if other.starts_with("mcp_") || other.starts_with("mcp.") => ToolKind::Mcp,
        _ => ToolKind::Other,
    }
}

/// A call with all of its input, not yet cut for display.
pub fn describe(name: &str, input: &Value) -> Tool {
    let kind = kind(name);
    let path = input.first_text(PATH_FIELDS);
    let diffs = match kind {
        ToolKind::Edit | ToolKind::Write => diffs(path.unwrap_or_default(), input),
        _ => Vec::new(),
    };
    let command = if kind == ToolKind::Shell { command(input) } else { None };
    let subject = match (kind, &command) {
        (_, Some(command)) => command.clone(),
        _ if !diffs.is_empty() => paths_of(&diffs),
        // Such as one that feeds or polls a running command.
        (ToolKind::Shell, None) => name.to_owned(),
        (ToolKind::Read | ToolKind::Edit | ToolKind::Write, _) => path.unwrap_or_default().to_owned(),
        _ => input.first_text(SUBJECT_FIELDS).or(path).or(input.as_str()).unwrap_or_default().to_owned(),
    };
    let input = match (command, input) {
        (Some(command), _) => command,
        _ if !diffs.is_empty() => String::new(),
        (_, Value::Null) => String::new(),
        (_, Value::Object(fields)) if fields.is_empty() => String::new(),
        (_, Value::String(text)) => text.clone(),
        (_, other) => format!("{other:#}"),
    };
    Tool { name: name.to_owned(), kind, subject: subject_line(&subject), input: input.into(), diffs, ..Tool::default() }
}

pub fn subject_line(text: &str) -> String {
    one_line(text, SUBJECT_CHARS)
}

pub fn paths_of(diffs: &[Diff]) -> String {
    let mut paths: Vec<_> = diffs.iter().map(|diff| diff.path.as_str()).collect();
    paths.dedup();
    paths.join(", ")
}

/// The shell command of a call, without a `bash -lc` around it.
pub fn command(input: &Value) -> Option<String> {
    if let Some(command) = input.first_text(&["command", "cmd"]) {
        return Some(command.to_owned());
    }
    match input["command"].items() {
        [] => None,
        [shell, flag, script] if is_shell(shell.text()) && matches!(flag.text(), "-c" | "-lc") => script.owned_text(),
        words => shlex::try_join(words.iter().map(Loose::text)).ok(),
    }
}

fn is_shell(program: &str) -> bool {
    let folders = ["/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"];
    let name = folders.iter().find_map(|folder| program.strip_prefix(folder)).unwrap_or(program);
    matches!(name, "sh" | "bash" | "zsh")
}

/// The whole list, if this is a tool that sets the to-do list.
pub fn todos(name: &str, input: &Value) -> Option<Vec<Todo>> {
    let list = input["todos"].as_array().or(input["plan"].as_array());
    list.filter(|_| kind(name) == ToolKind::Plan).map(|list| list.iter().map(todo).collect())
}

pub fn todo(item: &Value) -> Todo {
    let text = item.first_text(&["content", "step", "subject", "description"]).unwrap_or_default();
    Todo { text: one_line(text, 1000), status: item["status"].text().parse().unwrap_or(TodoStatus::Pending) }
}

/// The sentence inside a provider's JSON error body, or the text as it is.
pub fn error_message(detail: &str) -> String {
    let body: Value = serde_json::from_str(detail).unwrap_or_default();
    body["error"]["message"].some_text().or(body["message"].some_text()).unwrap_or(detail).trim().to_owned()
}

pub fn diff(path: &str, old: &str, new: &str) -> Diff {
    // Without this, a last line that gains a successor would show as changed.
    let ended =
        |text: &str| if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let (old, new) = (ended(old), ended(new));
    let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    Diff { path: path.to_owned(), patch: lines.unified_diff().to_string().into() }
}

fn diffs(path: &str, input: &Value) -> Vec<Diff> {
    if let Some(patch) = input.as_str().or(input.first_text(&["patchText", "patch", "input"])) {
        return patch_diffs(patch);
    }
    let edits = input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    let edit_diff = |edit: &Value| {
        let new = ["new_string", "newString", "content", "new_source"].iter().find_map(|field| edit[field].as_str())?;
        Some(diff(path, edit.first_text(&["old_string", "oldString"]).unwrap_or_default(), new))
    };
    edits.iter().filter_map(edit_diff).collect()
}

/// Splits the `*** Begin Patch` format by file. Its lines already look like those of a unified diff.
fn patch_diffs(patch: &str) -> Vec<Diff> {
    let mut diffs: Vec<Diff> = Vec::new();
    for line in patch.lines() {
        let header = line.strip_prefix("*** ");
        if let Some((_, path)) = header.and_then(|header| header.split_once(" File: ")) {
            diffs.push(Diff { path: path.trim().to_owned(), patch: Default::default() });
        } else if let Some(diff) = diffs.last_mut().filter(|_| header.is_none_or(|it| it.starts_with("Move to"))) {
            diff.patch.shown += line;
            diff.patch.shown += "\n";
        }
    }
    diffs
}
