//! Which of the machine's variables a borrowed agent gets.

use std::collections::BTreeSet;

use model::agent::Runtime;

use crate::sandbox::needs;

/// What any program needs. A name that ends in `_` stands for all that begin so.
const GENERAL: [&str; 23] = [
    "PATH",
    "SHELL",
    "USER",
    "LOGNAME",
    "TERM",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "NO_BROWSER",
    "DO_NOT_TRACK",
    "NPM_CONFIG_OFFLINE",
    "JAVA_HOME",
    "GOROOT",
    "LOCALE_ARCHIVE",
    "NIX_SSL_CERT_FILE",
];
/// A variable with one of these words in its name is lent only by that name, never as one of a family.
const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSPHRASE", "CREDENTIALS"];
/// These would lead a runtime out of the chat's own home folder, so not even the owner can pass them on.
const PLACES: [&str; 10] = [
    "HOME",
    "XDG_",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_SECURESTORAGE_CONFIG_DIR",
    "CODEX_HOME",
    "CODEX_SQLITE_HOME",
    "GEMINI_CLI_HOME",
    "OPENCODE_DB",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
];

pub struct LentVariables {
    pub runtime: Runtime,
    /// Those that the owner has granted, and those that the runtime's settings take a key from.
    pub named: BTreeSet<String>,
}

impl LentVariables {
    pub fn contains(&self, name: &str) -> bool {
        let needs = needs(self.runtime);
        let upper = name.to_ascii_uppercase();
        let looks_secret = upper.split('_').any(|word| SECRET_WORDS.contains(&word));
        let is_setting = is_among(&GENERAL, &upper) || is_among(needs.variables, name);
        !names_a_place(name)
            && (self.named.contains(name) || needs.keys.contains(&name) || (is_setting && !looks_secret))
    }
}

pub fn names_a_place(name: &str) -> bool {
    is_among(&PLACES, name)
}

fn is_among(list: &[&str], name: &str) -> bool {
    list.iter().any(|listed| name == *listed || (listed.ends_with('_') && name.starts_with(listed)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_gets_its_own_keys_and_settings_only() {
        let lent =
            LentVariables { runtime: Runtime::Claude, named: ["NPM_TOKEN".into(), "XDG_DATA_HOME".into()].into() };
        for name in ["PATH", "https_proxy", "LC_ALL", "ANTHROPIC_API_KEY", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "NPM_TOKEN"]
        {
            assert!(lent.contains(name), "{name}");
        }
        for name in ["OPENAI_API_KEY", "ANTHROPIC_ADMIN_KEY", "AWS_PROFILE", "SSH_AUTH_SOCK", "XDG_DATA_HOME", "PATHS"]
        {
            assert!(!lent.contains(name), "{name}");
        }
    }
}
