//! The owner's settings as a borrowed agent gets them: every rule and preference, and no connector, hook or other key.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result};
use history::json::Loose;
use model::{agent::Runtime, text::variables_in};
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::variables::LentVariables;

pub type Settings = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Toml,
    /// Lines of `NAME=value`.
    Variables,
}

impl Format {
    pub fn of(file: &Path) -> Self {
        match file.extension() {
            Some(extension) if extension == "toml" => Self::Toml,
            _ if file.ends_with(".env") => Self::Variables,
            _ => Self::Json,
        }
    }

    /// The error does not quote the text, which may hold a key.
    pub fn parse(self, text: &str) -> Result<Settings> {
        let text = text.trim_start_matches('\u{feff}');
        let parsed = match self {
            _ if text.trim().is_empty() => Some(Settings::new()),
            Self::Json => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
            Self::Toml => toml::from_str(text).ok(),
            Self::Variables => {
                let pairs = text.lines().filter_map(|line| variables_in(line).ok()).flatten();
                Some(pairs.map(|(name, value)| (name, value.into())).collect())
            }
        };
        parsed.context("it has a syntax error")
    }

    pub fn print(self, settings: &Settings) -> String {
        let lines = settings.iter();
        match self {
            Self::Json => Value::Object(settings.clone()).to_string(),
            Self::Toml => lines.map(|(key, value)| toml_pair(key, value) + "\n").collect(),
            Self::Variables => lines.map(|(name, value)| format!("{name}={}\n", value.text())).collect(),
        }
    }
}

/// TOML writes strings, numbers and truth values as JSON does.
fn toml_pair(key: &str, value: &Value) -> String {
    fn inline(value: &Value) -> String {
        match value {
            Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
            Value::Object(table) => {
                format!("{{{}}}", table.iter().map(|(key, value)| toml_pair(key, value)).collect::<Vec<_>>().join(", "))
            }
            plain => plain.to_string(),
        }
    }
    format!("{} = {}", Value::from(key), inline(value))
}

/// What one chat may have of the owner's settings.
pub struct Allowance {
    pub variables: LentVariables,
    /// The model providers whose addresses and keys it gets, where a runtime has several.
    pub providers: BTreeSet<String>,
    /// The chat's folder and its repository.
    pub folders: Vec<PathBuf>,
}

impl Allowance {
    /// Takes out what is the owner's alone, and notes the variables that the rest takes keys from.
    pub fn trim(&mut self, settings: &mut Settings, format: Format) {
        match self.variables.runtime {
            _ if format == Format::Variables => settings.retain(|name, _| self.variables.contains(name)),
            Runtime::Claude => self.trim_claude(settings),
            Runtime::Codex => self.trim_codex(settings),
            Runtime::Gemini => trim_gemini(settings),
            Runtime::Opencode => self.trim_opencode(settings),
            Runtime::Acp | Runtime::Builtin => settings.clear(),
        }
    }

    fn trim_claude(&self, settings: &mut Settings) {
        remove(settings, &["hooks", "statusLine", "fileSuggestion", "otelHeadersHelper"]);
        remove(settings, &["mcpServers", "enabledPlugins", "extraKnownMarketplaces", "pluginConfigs"]);
        retain_in(settings, "env", |name| self.variables.contains(name));
    }

    fn trim_codex(&mut self, settings: &mut Settings) {
        remove(settings, &["mcp_servers", "apps", "plugins", "marketplaces", "hooks", "notify", "otel"]);
        retain_in(settings, "shell_environment_policy", |key| key != "set");
        retain_in(settings, "projects", |project| self.folders.iter().any(|folder| folder.starts_with(project)));
        retain_in(settings, "model_providers", |provider| self.providers.contains(provider));
        for provider in tables_in(settings, "model_providers") {
            let headers = provider.get("env_http_headers").and_then(Value::as_object).into_iter().flat_map(Map::values);
            self.variables.named.extend(headers.chain(provider.get("env_key")).filter_map(Loose::owned_text));
        }
        // Apps and plugins come with the login, so they have to be switched off.
        let switch_off = |settings: &mut Settings| {
            if let Value::Object(features) = settings.entry("features").or_insert(Settings::new().into()) {
                features.extend(["apps", "plugins"].map(|feature| (feature.to_owned(), false.into())));
            }
        };
        tables_in(settings, "profiles").for_each(switch_off);
        switch_off(settings);
    }

    fn trim_opencode(&mut self, settings: &mut Settings) {
        remove(settings, &["mcp", "plugin", "autoshare"]);
        settings.insert("share".into(), "disabled".into());
        retain_in(settings, "provider", |provider| self.providers.contains(provider));
        for provider in tables_in(settings, "provider") {
            let names = provider.get("env").into_iter().flat_map(Loose::items);
            self.variables.named.extend(names.filter_map(Loose::owned_text));
        }
        // With no provider that it can use, it would send the chat to a free one.
        let enabled = settings.get("enabled_providers").and_then(Value::as_array);
        let is_enabled = |provider: &&String| enabled.is_none_or(|enabled| enabled.iter().any(|it| it == *provider));
        let providers: Value = self.providers.iter().filter(is_enabled).cloned().collect();
        settings.insert("enabled_providers".into(), providers);
        let is_lent = |model: &Value| provider_of(model.text()).is_some_and(|it| self.providers.contains(it));
        settings.retain(|key, value| !["model", "small_model"].contains(&key.as_str()) || is_lent(value));
        let text = Format::Json.print(settings);
        let names = text.split("{env:").skip(1).filter_map(|rest| rest.split('}').next());
        self.variables.named.extend(names.map(str::to_owned));
    }
}

fn trim_gemini(settings: &mut Settings) {
    remove(settings, &["mcpServers", "hooks", "telemetry"]);
    retain_in(settings, "mcp", |key| key != "serverCommand");
    retain_in(settings, "tools", |key| !["discoveryCommand", "callCommand"].contains(&key));
    retain_in(settings, "context", |key| key != "includeDirectories");
}

/// OpenCode names a model `provider/model`.
pub fn provider_of(model: &str) -> Option<&str> {
    Some(model.split_once('/')?.0)
}

/// The variables in which OpenCode looks for a provider's key.
pub fn key_variables_of(provider: &str) -> Vec<String> {
    let others: &[&str] = match provider {
        "google" => &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        "azure" => &["AZURE_RESOURCE_NAME"],
        "amazon-bedrock" => &["AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION"],
        _ => &[],
    };
    let prefix = provider.to_ascii_uppercase().replace('-', "_");
    let usual = [format!("{prefix}_API_KEY"), format!("{prefix}_BASE_URL")];
    others.iter().map(|name| (*name).to_owned()).chain(usual).collect()
}

/// Fills in OpenCode's `{file:PATH}` in JSON text, since the sandbox does not have those files.
pub fn with_files_filled_in(json: &str, read: impl Fn(&str) -> Option<String>) -> String {
    static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"\{file:([^}"]+)\}"#).ok());
    let content = |found: &Captures| {
        let Some(content) = read(&found[1]) else { return found[0].to_owned() };
        let quoted = Value::from(content.trim()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    REFERENCE.as_ref().map_or(json.to_owned(), |reference| reference.replace_all(json, content).into_owned())
}

/// The order of the other keys stays, since in OpenCode the last rule that matches wins.
fn remove(settings: &mut Settings, keys: &[&str]) {
    settings.retain(|key, _| !keys.contains(&key.as_str()));
}

fn retain_in(settings: &mut Settings, table: &str, keeps: impl Fn(&str) -> bool) {
    if let Some(Value::Object(table)) = settings.get_mut(table) {
        table.retain(|key, _| keeps(key));
    }
}

fn tables_in<'a>(settings: &'a mut Settings, table: &str) -> impl Iterator<Item = &'a mut Settings> + use<'a> {
    let table = settings.get_mut(table).and_then(Value::as_object_mut);
    table.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is lent of the text, and the variables that this names.
    fn lent(runtime: Runtime, format: Format, text: &str) -> (String, Vec<String>) {
        let variables = LentVariables { runtime, named: BTreeSet::new() };
        let mut allowance =
            Allowance { variables, providers: ["own".into()].into(), folders: vec!["/shop/src".into()] };
        let mut settings = format.parse(text).unwrap();
        allowance.trim(&mut settings, format);
        (format.print(&settings), allowance.variables.named.into_iter().collect())
    }

    #[test]
    fn opencodes_rules_keep_their_order() {
        let text = r#"{"mcp": {"mail": {"headers": {"a": "{env:MAIL}"}}}, // Mine.
            "permission": {"bash": {"touch *": "allow", "*": "deny"}}, "share": "auto", "small_model": "other/small",
            "provider": {"own": {"options": {"apiKey": "{env:OWN}"}}, "other": {"env": ["OTHER"]}},}"#;
        let expected = concat!(
            r#"{"permission":{"bash":{"touch *":"allow","*":"deny"}},"share":"disabled","#,
            r#""provider":{"own":{"options":{"apiKey":"{env:OWN}"}}},"enabled_providers":["own"]}"#
        );
        assert_eq!(lent(Runtime::Opencode, Format::Json, text), (expected.into(), vec!["OWN".into()]));
    }

    #[test]
    fn codex_keeps_its_limits_and_one_provider() {
        let kept =
            "sandbox_mode = 'read-only'\ninstructions = \"a\\n\\\"б\\\"\"\nprojects.'/shop'.trust_level = 'trusted'
            model_providers.own = {env_key = 'OWN', retries = 1, list = [1.5, true]}\n";
        let text = format!("{kept}notify = ['x']\nmodel_providers.other.env_key = 'OTHER'\nprojects.'/diary'.a = 1");
        let (printed, named) = lent(Runtime::Codex, Format::Toml, &text);
        let expected = format!("{kept}features = {{apps = false, plugins = false}}");
        assert_eq!(Format::Toml.parse(&printed).unwrap(), Format::Toml.parse(&expected).unwrap());
        assert_eq!(named, ["OWN"]);
    }

    #[test]
    fn claude_and_gemini_keep_their_refusals() {
        let text =
            r#"{"hooks": {}, "permissions": {"deny": ["Bash"]}, "env": {"ANTHROPIC_MODEL": "m", "GH_TOKEN": "t"}}"#;
        let expected = r#"{"permissions":{"deny":["Bash"]},"env":{"ANTHROPIC_MODEL":"m"}}"#;
        assert_eq!(lent(Runtime::Claude, Format::Json, text).0, expected);
        let text = r#"{"mcpServers": {}, "tools": {"exclude": ["replace"], "callCommand": "x"}}"#;
        assert_eq!(lent(Runtime::Gemini, Format::Json, text).0, r#"{"tools":{"exclude":["replace"]}}"#);
        assert_eq!(
            lent(Runtime::Gemini, Format::Variables, "GH_TOKEN=t\r\nGEMINI_API_KEY='k'").0,
            "GEMINI_API_KEY=k\n"
        );
    }

    #[test]
    fn a_file_is_filled_in_as_text() {
        let read = |path: &str| (path == "key").then(|| "a\"b\n".to_owned());
        assert_eq!(with_files_filled_in(r#"["{file:key}", "{file:gone}"]"#, read), r#"["a\"b", "{file:gone}"]"#);
    }
}
