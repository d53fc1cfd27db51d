//! What "always allow" means for a tool call. A rule allows what was shown, and as little more as is useful.

use std::path::{Component, Path};

use anyhow::Result;
use model::{
    agent::Permissions,
    entry::{RuleScope, Tool, ToolKind},
};

use crate::{Node, agents::Profile, resolved};

/// An edit in one of these can run commands or change what is allowed, so no folder rule covers it.
const CONTROL_FILES: &[&str] =
    &[".git", ".claude", ".codex", ".gemini", ".opencode", ".agents", ".mcp.json", "opencode.json", "opencode.jsonc"];

pub fn scope(tool: &Tool, folder: &str) -> RuleScope {
    let is_project_file = |path: &str| {
        let path = Path::new(folder).join(path);
        let inside = resolved(&path).strip_prefix(folder).map(Path::to_owned);
        let is_plain = |part: Component| matches!(part, Component::Normal(name) if !CONTROL_FILES.iter().any(|it| name.eq_ignore_ascii_case(it)));
        inside.is_ok_and(|inside| inside.components().all(is_plain))
    };
    let edits_project = !tool.diffs.is_empty() && tool.diffs.iter().all(|diff| is_project_file(&diff.path));
    match tool.kind {
        ToolKind::Shell if !tool.input.shown.is_empty() => RuleScope::Command(tool.input.shown.clone()),
        ToolKind::Edit | ToolKind::Write if edits_project => RuleScope::EditsIn(folder.to_owned()),
        ToolKind::Mcp => RuleScope::Tool(tool.name.clone()),
        _ => {
            let changes = tool.diffs.iter().flat_map(|diff| [diff.path.as_str(), &diff.patch.shown]);
            let parts: Vec<_> = [tool.name.as_str(), &tool.input.shown].into_iter().chain(changes).collect();
            RuleScope::Call(parts.join("\n"))
        }
    }
}

pub async fn allows(node: &Node, agent: &Profile, scope: &RuleScope) -> Result<bool> {
    Ok(agent.settings.permissions == Permissions::Allow
        || node.store.rules(agent.id).await?.iter().any(|rule| rule.scope == *scope))
}

#[cfg(test)]
mod tests {
    use history::tools::describe;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_folder_rule_covers_only_plain_files_of_the_project() {
        let project = tempfile::tempdir().unwrap();
        let folder = resolved(project.path()).display().to_string();
        std::os::unix::fs::symlink("/etc", project.path().join("link")).unwrap();
        let covered = |path: &str| {
            let tool = describe("Write", &json!({"file_path": path, "content": "x"}));
            scope(&tool, &folder) == RuleScope::EditsIn(folder.clone())
        };
        assert!(covered("src/new.rs") && covered(&format!("{folder}/a.txt")));
        for path in ["../a.txt", "new/../../a.txt", "/etc/hosts", "link/hosts", ".git/hooks/pre-commit", ".Claude/x"] {
            assert!(!covered(path), "{path}");
        }
    }

    #[test]
    fn a_command_rule_is_the_whole_command() {
        let rule = |command| scope(&describe("Bash", &json!({"command": command})), "/");
        assert_eq!(rule("ls\nrm x"), RuleScope::Command("ls\nrm x".into()));
    }
}
