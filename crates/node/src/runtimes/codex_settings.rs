//! Codex's adapter passes over `sandbox_mode` and `approval_policy`, and has four modes of its own.
//! This finds the one that is nearest to the user's configuration without being looser.

use std::path::Path;

use history::json::Loose;
use model::agent::Permissions;
use serde_json::Value;

use super::{
    Quirks,
    codex::{CONFIG_VARIABLE, Codex},
    user_settings::{self, SettingsPlace, UserSettings},
};

pub const READ_ONLY: &str = "read-only";
const WORKSPACE_WRITE: &str = "workspace-write";
/// As `WORKSPACE_WRITE`, but a model answers the questions.
const AUTO_REVIEW: &str = "agent";
const FULL_ACCESS: &str = "agent-full-access";
/// From the strictest to the loosest.
const MODES: [&str; 4] = [READ_ONLY, WORKSPACE_WRITE, AUTO_REVIEW, FULL_ACCESS];

/// Configuration files, the strongest first.
struct Layers(Vec<Value>);

impl Layers {
    fn get(&self, key: &str) -> &Value {
        self.0.iter().map(|layer| &layer[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }
}

pub fn read(place: &SettingsPlace) -> UserSettings {
    let in_variable = serde_json::from_str(&place.env.get(CONFIG_VARIABLE).unwrap_or_default()).unwrap_or_default();
    let in_home = user_settings::read(&place.state_folder.join("config.toml"));
    let in_profile = in_home["profiles"][in_home["profile"].text()].clone();
    let in_system = user_settings::read(Path::new("/etc/codex/config.toml"));
    let own = Layers(vec![in_variable, in_profile, in_home, in_system]);

    let project_files = place.folder.ancestors().map(|folder| folder.join(".codex/config.toml"));
    let in_project =
        project_files.filter(|file| !file.starts_with(place.state_folder)).map(|it| user_settings::read(&it));
    let with_project = Layers(in_project.chain(own.0.iter().cloned()).collect());

    let trust_of = |folder: &Path| own.get("projects")[&*folder.to_string_lossy()]["trust_level"].as_str();
    let is_trusted = place.project.ancestors().find_map(trust_of) == Some("trusted");
    let mut mode = nearest_mode(&with_project, place.permissions, is_trusted);
    // A project that the user has not trusted may only make things stricter.
    if !is_trusted && let Some(own_mode) = nearest_mode(&own, place.permissions, is_trusted) {
        mode = MODES.into_iter().find(|it| *it == own_mode || Some(*it) == mode);
    }

    let has_key = Codex.key_variables().iter().any(|name| place.env.get(name).is_some());
    let uses_openai =
        matches!(own.get("model_provider").text(), "" | "openai") && place.env.get("MODEL_PROVIDER").is_none();
    let may_use_keyring = matches!(own.get("cli_auth_credentials_store").text(), "keyring" | "auto");
    UserSettings {
        mode: mode.filter(|_| place.env.get("INITIAL_AGENT_MODE").is_none()).map(str::to_owned),
        refuses_escalation: with_project.get("approval_policy") == "never",
        has_only_key: has_key && uses_openai && !may_use_keyring && !place.state_folder.join("auth.json").exists(),
        ..UserSettings::default()
    }
}

/// `None` for a permission profile of the user's own, which the adapter does keep to.
fn nearest_mode(config: &Layers, permissions: Permissions, is_trusted: bool) -> Option<&'static str> {
    let approval = config.get("approval_policy").text();
    let is_auto_reviewed = matches!(config.get("approvals_reviewer").text(), "auto_review" | "guardian_subagent");
    let sandbox = match config.get("default_permissions").as_str() {
        Some(profile) => profile.strip_prefix(':')?,
        None => config.get("sandbox_mode").text(),
    };
    let writes = match sandbox {
        "danger-full-access" if approval != "untrusted" => return Some(FULL_ACCESS),
        "workspace-write" | "workspace" => true,
        "" => permissions == Permissions::Allow || (is_trusted && (approval == "never" || is_auto_reviewed)),
        _ => false,
    };
    // The adapter's writing modes always open the temporary folders.
    let limits = config.get("sandbox_workspace_write");
    let closes_tmp = limits["exclude_slash_tmp"].is_true() || limits["exclude_tmpdir_env_var"].is_true();
    if !writes || closes_tmp || approval == "untrusted" {
        return Some(READ_ONLY);
    }
    Some(if is_auto_reviewed { AUTO_REVIEW } else { WORKSPACE_WRITE })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Env;

    #[test]
    fn the_mode_is_never_looser_than_the_configuration() {
        let full = "sandbox_mode = 'danger-full-access'";
        let trusted = "[projects.'PROJECT']\ntrust_level = 'trusted'";
        for (own, project, permissions, expected) in [
            ("", "", Permissions::Ask, Some(READ_ONLY)),
            ("", "", Permissions::Allow, Some(WORKSPACE_WRITE)),
            ("sandbox_mode = 'read-only'", "", Permissions::Allow, Some(READ_ONLY)),
            ("\u{feff}sandbox_mode = 'workspace-write'\r\n", "", Permissions::Ask, Some(WORKSPACE_WRITE)),
            ("sandbox_mode = 'workspace-write'\napproval_policy = 'untrusted'", "", Permissions::Ask, Some(READ_ONLY)),
            (
                "default_permissions = ':workspace'\napprovals_reviewer = 'auto_review'",
                "",
                Permissions::Ask,
                Some(AUTO_REVIEW),
            ),
            ("default_permissions = 'mine'", "", Permissions::Ask, None),
            (full, "", Permissions::Ask, Some(FULL_ACCESS)),
            (full, "sandbox_mode = 'read-only'", Permissions::Ask, Some(READ_ONLY)),
            ("", full, Permissions::Ask, Some(READ_ONLY)),
            (trusted, full, Permissions::Ask, Some(FULL_ACCESS)),
        ] {
            let state = tempfile::tempdir().unwrap();
            let folder = tempfile::tempdir().unwrap();
            let own = own.replace("PROJECT", folder.path().to_str().unwrap());
            std::fs::write(state.path().join("config.toml"), &own).unwrap();
            std::fs::create_dir(folder.path().join(".codex")).unwrap();
            std::fs::write(folder.path().join(".codex/config.toml"), project).unwrap();
            let place = SettingsPlace {
                state_folder: state.path(),
                folder: folder.path(),
                project: folder.path(),
                is_vouched_for: false,
                env: &Env::default(),
                permissions,
            };
            assert_eq!(read(&place).mode.as_deref(), expected, "{own} | {project}");
        }
    }
}
