//! What would keep an agent from working once its machine's processes are sandboxed.

use std::fs;

use history::json::Loose;
use model::agent::Runtime;

use super::Profile;
use crate::{Node, runtimes::user_settings, sandbox::needs};

impl Node {
    /// With its remedy.
    pub(crate) fn sandbox_obstacle(&self, profile: &Profile) -> Option<String> {
        self.why_not_private(profile.settings.runtime).or_else(|| self.keyring_login(profile).map(str::to_owned))
    }

    /// A keyring is reached through the session's bus, which no sandbox has.
    pub(crate) fn keyring_login(&self, profile: &Profile) -> Option<&'static str> {
        let runtime = profile.settings.runtime;
        let state = self.state_folder_of(profile, None)?;
        let env = self.env_of(profile);
        let in_file = fs::read_to_string(state.join(".env")).unwrap_or_default();
        let has_key = needs(runtime).keys.iter().any(|name| env.get(name).is_some() || in_file.contains(name));
        match runtime {
            Runtime::Codex => {
                let settings = user_settings::read(&state.join("config.toml"));
                let uses_keyring = match settings["cli_auth_credentials_store"].text() {
                    "keyring" => true,
                    "auto" => !state.join("auth.json").exists(),
                    _ => false,
                };
                uses_keyring.then_some(
                    "Codex keeps its login in the keyring, which no sandbox reaches. Set \
                     `cli_auth_credentials_store = \"file\"` in its config.toml, and run `codex login`",
                )
            }
            Runtime::Gemini => {
                let settings = user_settings::read(&state.join("settings.json"));
                let uses_key = settings["security"]["auth"]["selectedType"] == "gemini-api-key";
                (uses_key && !has_key && !state.join("gemini-credentials.json").exists()).then_some(
                    "Gemini CLI keeps its key in the keyring, which no sandbox reaches. Give the agent \
                     GEMINI_API_KEY as a variable",
                )
            }
            Runtime::Claude | Runtime::Opencode | Runtime::Acp | Runtime::Builtin => None,
        }
    }
}
