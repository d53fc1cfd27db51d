//! What an agent means by the error with which it refuses a request.

use std::sync::LazyLock;

use history::{json::Loose, tools::error_message};
use regex::Regex;
use serde_json::Value;

pub const AUTH_REQUIRED: i64 = -32000;
const NOT_FOUND: i64 = -32002;

/// The agent's own words.
pub fn words(error: &Value) -> String {
    let message = error["message"].text();
    let more = error["data"].first_text(&["details", "message"]).or(error["data"].as_str());
    let more = more.filter(|more| !message.contains(more)).unwrap_or_default();
    let message = error_message(message.strip_prefix("Internal error: ").unwrap_or(message));
    format!("{message}\n{more}").trim().to_owned()
}

/// Agents use the code of a missing login for other faults too, and then give a reason.
pub fn is_missing_login(error: &Value) -> bool {
    let words = words(error);
    let reason = words.trim_start_matches("Authentication required").trim_matches(['.', ':', ' ']);
    error["code"] == AUTH_REQUIRED && (reason.is_empty() || reason.contains("API key is missing"))
}

/// Whether the agent says that it does not have the session.
pub fn is_unknown_session(error: &Value) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            r"(session|thread|conversation)( \S+)? (not found|does not exist)",
            r"no (such|previous) session|unknown session|no (rollout|conversation) found|invalid session id",
        ];
        Regex::new(&format!("(?i){}", phrases.join("|"))).expect("a valid pattern")
    });
    error["code"] == NOT_FOUND || WORDS.is_match(&words(error))
}
