//! OpenCode: a tree of JSON files up to 1.1, then SQLite tables, and other tables from 2.0.
//! An upgrade leaves the older copy behind, so a session is put together from every generation that holds it.

mod database;
mod parser;
mod tree;

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use model::{Millis, agent::Runtime};
pub use parser::Parser;
use serde_json::{Value, json};

use crate::{
    Env, Error,
    json::Loose,
    source::{Listing, Source, Store, file_name},
};

/// From newest to oldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Generation {
    TablesV2,
    Tables,
    Tree,
}

/// One copy of a session.
#[derive(Clone, Debug)]
pub struct Place {
    /// The database, or the session's file in the tree.
    pub path: PathBuf,
    pub stamp: u64,
    generation: Generation,
    created: Millis,
    modified: Millis,
}

/// A session's own record, and one record per message with its parts inside.
struct Copy {
    session: Value,
    messages: Vec<Value>,
}

pub fn list(state_folder: &Path, env: Env) -> Listing {
    let mut listing = Listing::default();
    let mut found = tree::sessions(&state_folder.join("storage"), &mut listing);
    let in_folder = fs::read_dir(state_folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut databases: Vec<_> =
        in_folder.filter(|path| file_name(path).starts_with("opencode") && file_name(path).ends_with(".db")).collect();
    databases.extend(env("OPENCODE_DB").map(|name| state_folder.join(name)).filter(|path| path.is_file()));
    databases.sort();
    databases.dedup();
    for path in databases {
        match database::sessions(&path) {
            Ok(Some(sessions)) => found.extend(sessions),
            Ok(None) => listing.unknown(&path),
            Err(error) => listing.failed(&path, error),
        }
    }
    // The earliest versions kept a tree per project, in a layout of their own.
    for project in fs::read_dir(state_folder.join("project")).into_iter().flatten().flatten() {
        if project.path().join("storage").is_dir() {
            listing.unknown(&project.path().join("storage"));
        }
    }
    let mut sessions: BTreeMap<String, Vec<Place>> = BTreeMap::new();
    for (id, place) in found {
        sessions.entry(id).or_default().push(place);
    }
    for (session, mut places) in sessions {
        places.sort_by_key(|place| place.generation);
        let modified = places.iter().map(|place| place.modified).max().unwrap_or(0);
        let store = Store::Opencode { created: places[0].created, modified, places };
        listing.sources.push(Source { runtime: Runtime::Opencode, session, store, title: None, summaries: None });
    }
    listing
}

pub fn as_lines(session: &str, places: &[Place]) -> Result<Vec<u8>, Error> {
    let mut header = None;
    let (mut messages, mut seen) = (Vec::new(), HashSet::new());
    for place in places {
        let copy = match place.generation {
            Generation::Tree => tree::read(&place.path, session)?,
            generation => database::read(&place.path, generation, session)?,
        };
        header.get_or_insert(copy.session);
        let from_newer = messages.len();
        messages.extend(copy.messages.into_iter().filter(|message| seen.insert(message["id"].text().to_owned())));
        if from_newer > 0 && messages.len() > from_newer {
            sort_by_time(&mut messages);
        }
    }
    let mut lines = serde_json::to_vec(&json!({"session": header}))?;
    for message in messages {
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, &message)?;
    }
    Ok(lines)
}

/// A message changes in place, and is known by its id. The session's own record is the one without.
pub fn identity(record: &Value) -> &[u8] {
    record["id"].text().as_bytes()
}

/// Whether a message has nothing to show: its parts are still to come, or they have been deleted.
pub fn is_hollow(record: &Value) -> bool {
    record["parts"].as_array().is_some_and(Vec::is_empty) && record["data"]["error"].is_null()
}

fn sort_by_time(messages: &mut [Value]) {
    messages.sort_by_cached_key(|it| (it["data"]["time"]["created"].time(), it["id"].text().to_owned()));
}

/// What is not JSON is kept as a string, and the parser counts it as unreadable.
fn data(bytes: &[u8]) -> Value {
    crate::json::parse(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
}
