//! Reads the transcripts that agents keep on disk: records in, entries out. It never changes one.
//!
//! Every transcript is seen as a stream of JSON lines. A store that is not one (a JSON document, a database) is
//! first turned into lines, so cursors, raw records and positions work alike for all.

pub mod builtin;
mod claude;
mod codex;
pub mod content;
pub mod fork;
mod gemini;
pub mod json;
mod ledger;
mod lines;
mod opencode;
mod opening;
mod price_list;
mod raw;
mod reading;
mod sink;
mod source;
pub mod tools;

use std::path::{Path, PathBuf};

use model::agent::Runtime;
pub use opening::check_opened_files;
pub use price_list::{PriceList, context_window, dollars};
pub use reading::{Reading, is_current, lines_seen, rewound};
pub use source::{Listing, Source};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Cursor(#[from] rmp_serde::encode::Error),
}

/// Looks up an environment variable. An empty one counts as unset.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The places where a runtime may keep its state. The first is the one that it uses under `env`.
pub fn state_folders(runtime: Runtime, env: Env) -> Vec<PathBuf> {
    let home = env("HOME").map(PathBuf::from);
    let usual = |path: &str| home.as_ref().map(|home| home.join(path));
    let moved = |variable: &str| env(variable).map(PathBuf::from);
    let places = match runtime {
        Runtime::Claude => {
            let config = moved("XDG_CONFIG_HOME").or_else(|| usual(".config"));
            vec![moved("CLAUDE_CONFIG_DIR"), usual(".claude"), config.map(|config| config.join("claude"))]
        }
        Runtime::Codex => vec![moved("CODEX_HOME"), usual(".codex")],
        Runtime::Gemini => vec![moved("GEMINI_CLI_HOME").map(|home| home.join(".gemini")), usual(".gemini")],
        Runtime::Opencode => {
            vec![moved("XDG_DATA_HOME").map(|data| data.join("opencode")), usual(".local/share/opencode")]
        }
        Runtime::Acp | Runtime::Builtin => Vec::new(),
    };
    places.into_iter().flatten().collect()
}

/// The variable that makes a runtime keep its state in `folder`.
pub fn relocation(runtime: Runtime, folder: &Path) -> Option<(&'static str, &Path)> {
    match runtime {
        Runtime::Claude => Some(("CLAUDE_CONFIG_DIR", folder)),
        Runtime::Codex => Some(("CODEX_HOME", folder)),
        Runtime::Gemini => Some(("GEMINI_CLI_HOME", folder.parent()?)),
        Runtime::Opencode => Some(("XDG_DATA_HOME", folder.parent()?)),
        Runtime::Acp | Runtime::Builtin => None,
    }
}

/// The parts of a state folder whose whole tree holds transcripts.
pub fn transcript_trees(runtime: Runtime) -> &'static [&'static str] {
    match runtime {
        Runtime::Claude => &["projects"],
        Runtime::Codex => &["sessions", "archived_sessions"],
        Runtime::Gemini => &["tmp"],
        Runtime::Opencode => &["storage/session", "storage/message"],
        Runtime::Acp | Runtime::Builtin => &[],
    }
}

/// Whether a change to this file, which belongs to no known transcript, can change what `list` finds.
pub fn affects_listing(path: &Path) -> bool {
    let name = source::file_name(path);
    let is_store = name.contains(".json") || name.ends_with(".db") || name.ends_with(".db-wal");
    let is_noise = name.starts_with('.') || ["history.jsonl", "logs.json"].contains(&name) || name.ends_with(".lock");
    (is_store && !is_noise) || path.is_dir()
}

/// Finds every thread in a state folder.
pub fn list(runtime: Runtime, state_folder: &Path, env: Env) -> Listing {
    match runtime {
        Runtime::Claude => claude::list(state_folder),
        Runtime::Codex => codex::list(state_folder),
        Runtime::Gemini => gemini::list(state_folder),
        Runtime::Opencode => opencode::list(state_folder, env),
        Runtime::Builtin => builtin::list(state_folder),
        Runtime::Acp => Listing::default(),
    }
}
