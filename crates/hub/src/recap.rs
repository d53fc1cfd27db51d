//! A chat in words, of a bounded size, for an agent that was not there.

use model::{
    entry::{AttachedFile, Body, Entry, Message, Notice, RecapCause, Role, TodoStatus, Tool, ToolStatus},
    text::without_middle,
    transcript::Order,
};
use sea_orm::{ConnectionTrait, QueryOrder, QuerySelect};

use crate::{
    Result,
    access::{Sight, threads_in},
    db::{chat, entry, thread},
    entries::Backwards,
};

/// About 8,000 tokens, which leaves room in a small model's window.
pub const RECAP_BYTES: usize = 32 << 10;
/// A fork goes on with the model that has held all of this already.
pub const FORK_RECAP_BYTES: usize = 128 << 10;
/// Of a tool call's input or output, when there is no room for all.
const BRIEF_TOOL_BYTES: usize = 400;
const LEAD: &str = "You are joining a chat at this point. Below, quoted, is what was said and done in it that you have not \
    seen. Take it as your own memory, and answer only what follows it. Files may have changed since.";

/// The entries that a recap may draw on.
pub struct Source {
    pub sight: Sight,
    /// They begin with the recap that the agent was given when the chat was passed to it, if it was.
    begins_at_pass: bool,
}

impl Source {
    /// For an agent that the chat is passed to: all that the person sees.
    pub fn all_in(sight: Sight) -> Self {
        Self { sight, begins_at_pass: false }
    }

    /// For a session that takes the place of `thread`. It must not learn what other agents of the chat were told.
    pub async fn known_to(
        database: &impl ConnectionTrait,
        thread: &thread::Model,
        chat: &chat::Model,
        sight: Sight,
    ) -> Result<Self> {
        let is_known = |other: &thread::Model| {
            let is_inherited = other.chat != thread.chat;
            other.agent == thread.agent && (is_inherited || other.has_same_part_as(thread).unwrap_or(false))
        };
        Ok(Self { sight: sight.narrowed(&threads_in(database, chat).await?, is_known), begins_at_pass: true })
    }
}

pub struct Recap {
    pub text: String,
    /// The attachments that the text names, the latest first.
    pub files: Vec<AttachedFile>,
}

/// What stands from `first` to `last`, or to the chat's two ends. The latest matters most, and then the first prompt.
pub async fn recap(
    database: &impl ConnectionTrait,
    source: &Source,
    first: Option<Order>,
    last: Option<Order>,
    limit: usize,
) -> Result<Recap> {
    let opening = match first {
        Some(_) => None,
        None => first_prompt(database, &source.sight).await?,
    };
    let opening_text = opening.as_ref().and_then(|entry| told(entry, limit / 8, 0)).unwrap_or_default();
    let mut room = limit.saturating_sub(LEAD.len() + opening_text.len() + 100);
    let mut entries = Backwards::new(database, source.sight.chat, last).within(&source.sight);
    let mut kept = Vec::new();
    let mut is_whole = true;
    while let Some((_, entry)) = entries.next().await?.filter(|(row, _)| Some(row.order()) >= first) {
        let is_pass = matches!(entry.body, Body::Notice(Notice::Recapped { cause: RecapCause::NewAgent, .. }));
        let Some(text) = told(&entry, limit / 3, BRIEF_TOOL_BYTES).filter(|_| !is_pass || source.begins_at_pass) else {
            continue;
        };
        if text.len() > room {
            is_whole = false;
            break;
        }
        room -= text.len();
        kept.push((entry, text));
        if is_pass {
            break;
        }
    }
    // Room that is left goes to what was cut.
    for (entry, text) in &mut kept {
        let whole = told(entry, usize::MAX, usize::MAX).unwrap_or_default();
        if let Some(left) = (room + text.len()).checked_sub(whole.len()) {
            (room, *text) = (left, whole);
        }
    }
    let has_opening = opening.as_ref().is_some_and(|opening| kept.iter().any(|(entry, _)| entry.id == opening.id));
    let gap = if is_whole {
        String::new()
    } else {
        format!("{}[Earlier messages are left out here.]\n\n", if has_opening { "" } else { &opening_text })
    };
    let texts: String = kept.iter().rev().map(|(_, text)| text.as_str()).collect();
    let mut files = Vec::new();
    for entry in kept.into_iter().map(|(entry, _)| entry).chain(opening.filter(|_| !is_whole && !has_opening)) {
        if let Body::Prompt(prompt) = entry.body {
            files.extend(prompt.files);
        }
    }
    Ok(Recap { text: format!("<recap>\n{LEAD}\n\n{gap}{texts}</recap>"), files })
}

async fn first_prompt(database: &impl ConnectionTrait, sight: &Sight) -> Result<Option<Entry>> {
    let first = sight.entries().order_by_asc(entry::Column::Position).order_by_asc(entry::Column::Tie).limit(10);
    Ok(first.all(database).await?.iter().filter_map(|row| row.entry().ok()).find(Entry::is_users_prompt))
}

fn told(entry: &Entry, message_bytes: usize, tool_bytes: usize) -> Option<String> {
    let (speaker, text) = match &entry.body {
        _ if entry.role == Role::Subagent => return None,
        Body::Prompt(message) => ("User", quoted(&with_attachments(message), message_bytes)),
        Body::Reply(message) => ("Assistant", quoted(&message.text.shown, message_bytes)),
        Body::Question(_) => ("Assistant's question, and the answer", quoted(&entry.body.plain(), message_bytes)),
        Body::Card(card) => ("From another agent", quoted(&card.told(), message_bytes)),
        Body::Tool(tool) => ("Tool call", tool_call(tool, tool_bytes)),
        Body::Todos(todos) => {
            let mark = |status| if status == TodoStatus::Completed { "x" } else { " " };
            let list: String = todos.iter().map(|todo| format!("[{}] {}\n", mark(todo.status), todo.text)).collect();
            ("To-do list", quoted(&list, message_bytes))
        }
        Body::Error(_) => ("The turn failed.", String::new()),
        Body::Notice(Notice::Recapped { cause: RecapCause::NewAgent, text, .. }) => {
            ("What you were told when the chat was passed to you", quoted(text, message_bytes))
        }
        Body::Thinking(_) | Body::Permission(_) | Body::Notice(_) => return None,
    };
    Some(if text.is_empty() { format!("{speaker}\n\n") } else { format!("{speaker}:\n{text}\n") })
}

fn with_attachments(message: &Message) -> String {
    message.files.iter().fold(message.text.shown.clone(), |text, file| format!("{text}\n[Attached: {}]", file.name))
}

fn tool_call(tool: &Tool, limit: usize) -> String {
    let patches: String = tool.diffs.iter().map(|diff| format!("{}\n{}", diff.path, diff.patch.shown)).collect();
    let outcome = if tool.result.status == ToolStatus::Done {
        "Result".to_owned()
    } else {
        format!("Result ({})", tool.result.status.as_str())
    };
    let asked = quoted(&format!("{} {}{patches}", tool.name, tool.input.shown), limit);
    format!("{asked}{outcome}:\n{}", quoted(&tool.result.output.shown, limit))
}

/// With every line marked, no text can pass for a new speaker or for the recap's end.
fn quoted(text: &str, limit: usize) -> String {
    let marked = text.trim().replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\n> ");
    match without_middle(&marked, limit) {
        whole if marked.len() <= limit => format!("> {whole}\n"),
        cut => format!("> {}\n", cut.replace("\n> ", "\n").replace('\n', "\n> ")),
    }
}
