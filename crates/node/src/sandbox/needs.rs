//! What each runtime needs of its owner's machine in order to reach its model.

use model::agent::Runtime;

pub struct Needs {
    /// The variables that it signs in with.
    pub keys: &'static [&'static str],
    /// The variables that configure it. A name that ends in `_` stands for all that begin so.
    pub variables: &'static [&'static str],
    /// Its folder in `~/.config`, if its settings are not in its state folder.
    pub config_folder: Option<&'static str>,
    /// Among its settings: the files that are lent without the owner's connectors, hooks and other keys.
    pub settings_files: &'static [&'static str],
    /// Among its settings: the folders that hold the owner's rules on what it may run.
    pub rule_folders: &'static [&'static str],
    /// In its state folder: the login, which is lent without its refresh token.
    pub login_file: Option<&'static str>,
    /// In its state folder: the files that are lent as they are.
    pub plain_files: &'static [&'static str],
    /// What it writes in the home folder, beside its state folder and the usual caches.
    pub other_state: &'static [&'static str],
    /// Where an administrator's settings for it are.
    pub system_folder: Option<&'static str>,
}

const NOTHING: Needs = Needs {
    keys: &[],
    variables: &[],
    config_folder: None,
    settings_files: &[],
    rule_folders: &[],
    login_file: None,
    plain_files: &[],
    other_state: &[],
    system_folder: None,
};

pub fn needs(runtime: Runtime) -> Needs {
    match runtime {
        Runtime::Claude => Needs {
            keys: &[
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_AUTH_TOKEN",
                "CLAUDE_CODE_OAUTH_TOKEN",
                "ANTHROPIC_FOUNDRY_API_KEY",
                "AWS_BEARER_TOKEN_BEDROCK",
            ],
            variables: &[
                "ANTHROPIC_",
                "CLAUDE_CODE_",
                "DISABLE_",
                "ENABLE_TOOL_SEARCH",
                "API_TIMEOUT_MS",
                "BASH_DEFAULT_TIMEOUT_MS",
                "BASH_MAX_",
                "MAX_THINKING_TOKENS",
                "MCP_TIMEOUT",
                "MCP_TOOL_TIMEOUT",
                "IS_SANDBOX",
                "AWS_REGION",
                "CLOUD_ML_REGION",
            ],
            settings_files: &["settings.json"],
            login_file: Some(".credentials.json"),
            other_state: &[".claude.json"],
            system_folder: Some("/etc/claude-code"),
            ..NOTHING
        },
        Runtime::Codex => Needs {
            keys: &["OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"],
            variables: &[
                "OPENAI_BASE_URL",
                "OPENAI_ORGANIZATION",
                "OPENAI_PROJECT",
                "CODEX_ACP_",
                "CODEX_OSS_",
                "CODEX_CA_CERTIFICATE",
                "CODEX_PATH",
                "INITIAL_AGENT_MODE",
                "MODEL_PROVIDER",
            ],
            settings_files: &["config.toml"],
            rule_folders: &["rules"],
            login_file: Some("auth.json"),
            system_folder: Some("/etc/codex"),
            ..NOTHING
        },
        Runtime::Gemini => Needs {
            keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            variables: &["GEMINI_", "GOOGLE_GEMINI_", "GOOGLE_GENAI_", "GOOGLE_VERTEX_", "GOOGLE_CLOUD_"],
            settings_files: &["settings.json", ".env"],
            rule_folders: &["policies"],
            // Google's refresh tokens work any number of times, so each copy renews itself.
            plain_files: &["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"],
            system_folder: Some("/etc/gemini-cli"),
            ..NOTHING
        },
        // Its keys depend on the providers that are lent.
        Runtime::Opencode => Needs {
            variables: &[
                "OPENCODE_DISABLE_",
                "OPENCODE_ENABLE_",
                "OPENCODE_EXPERIMENTAL",
                "OPENCODE_EXPERIMENTAL_",
                "OPENCODE_MODELS_URL",
                "OPENCODE_PERMISSION",
            ],
            config_folder: Some("opencode"),
            settings_files: &["config.json", "opencode.json", "opencode.jsonc"],
            rule_folders: &["agent", "agents"],
            login_file: Some("auth.json"),
            other_state: &[".config/opencode", ".local/state/opencode"],
            system_folder: Some("/etc/opencode"),
            ..NOTHING
        },
        Runtime::Acp | Runtime::Builtin => NOTHING,
    }
}
