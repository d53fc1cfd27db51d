//! The ends of the chats that were read last. A private chat is never among them.

use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    chat::{Chat, ChatFilter},
    entry::Body,
    ids::ChatId,
    live::{ChatHead, ChatUpdate, Revision, Row, UpdateScope},
    urls::ListQuery,
};

use crate::{remote::Problem, ui::browser};

pub(super) const PREFIX: &str = "multiagent read";
/// Their ids, the latest first.
const ORDER: &str = "multiagent read order";
const MAX_CHATS: usize = 20;
const MAX_ROWS: usize = 60;
/// Together they leave half of a browser's storage to drafts.
const MAX_BYTES: usize = 60_000;

fn key(chat: &str) -> String {
    format!("{PREFIX} {chat}")
}

fn order() -> Vec<String> {
    browser::stored(ORDER).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

fn reorder(mut ids: Vec<String>) {
    ids.truncate(MAX_CHATS);
    let is_listed = |stored: &String| stored == ORDER || ids.iter().any(|id| key(id) == *stored);
    browser::stored_keys(PREFIX)
        .iter()
        .filter(|stored| !is_listed(stored))
        .for_each(|stored| _ = browser::store(stored, ""));
    browser::store(ORDER, &ids.join(" "));
}

/// `rows` go from the last backwards.
pub fn keep(head: ChatHead, rows: impl Iterator<Item = Row>) {
    // Another tab may have signed out.
    if head.chat.private || browser::stored(super::ACCOUNT).as_ref() != Some(&head.viewer) {
        return;
    }
    let (id, mut bytes) = (head.chat.id.to_string(), 0);
    let fits = |row: &Row| {
        bytes += serde_json::to_string(row).map_or(0, |json| json.len());
        bytes <= MAX_BYTES
    };
    let shortened = |mut row: Row| {
        // A reply is drawn from its HTML, unless that alone would fill the room.
        if let Body::Reply(message) = &mut row.stored.entry.body
            && row.html.len() > MAX_BYTES / 4
        {
            let text = &mut message.text.shown;
            *text = format!("{}…", &text[..text.floor_char_boundary(MAX_BYTES / 8)]);
            row.html = format!("<pre>{}</pre>", text.replace('&', "&amp;").replace('<', "&lt;"));
        }
        row
    };
    let rows = rows.take(MAX_ROWS).map(shortened).take_while(fits).collect();
    // With a revision that the hub cannot compare, it sends the chat's end anew.
    let update = ChatUpdate {
        revision: Revision { epoch: 0, number: i64::MAX },
        head,
        rows,
        scope: UpdateScope::Latest { earlier: None },
    };
    browser::store(&key(&id), &serde_json::to_string(&update).unwrap_or_default());
    reorder([id.clone()].into_iter().chain(order().into_iter().filter(|other| *other != id)).collect());
}

pub fn kept(chat: &str) -> Option<ChatUpdate> {
    serde_json::from_slice(browser::stored(&key(chat))?.as_bytes()).ok()
}

/// The kept chats that the list would show. A search looks for each word, as typed, in the title and the kept rows.
pub fn matching(query: &ListQuery) -> Vec<Chat> {
    let search = query.search.as_deref().unwrap_or_default().to_lowercase().replace(['"', '«', '»'], " ");
    let has_words = |update: &ChatUpdate| {
        let rows = update.rows.iter().map(|row| row.stored.entry.body.plain());
        let text = rows.chain([update.head.chat.title.clone()]).collect::<Vec<_>>().join("\n").to_lowercase();
        search.split_whitespace().all(|word| text.contains(word))
    };
    let all = order().into_iter().filter_map(|id| kept(&id));
    all.filter(|update| passes(&update.head.chat, &query.filter) && has_words(update)).map(|it| it.head.chat).collect()
}

/// What was read is listed unless a filter rules it out, even if it is archived or a sub-agent's.
fn passes(chat: &Chat, filter: &ChatFilter) -> bool {
    let has_label = |name: &String| chat.labels.iter().any(|it| it.look.is_named(name) || it.id.to_string() == *name);
    filter.agent.is_none_or(|agent| agent == chat.agent_id)
        && (filter.project.is_none() || filter.project == chat.folder)
        && filter.status.is_none_or(|status| status == chat.status)
        && filter.kind.is_none_or(|kind| kind == chat.kind)
        && filter.archived.is_none_or(|archived| archived == chat.archived)
        && filter.unread.is_none_or(|unread| unread == chat.unread)
        && filter.label.as_ref().is_none_or(has_label)
}

pub fn forget(chat: ChatId) {
    reorder(order().into_iter().filter(|id| *id != chat.to_string()).collect());
}

#[server(prefix = "/ui", endpoint = "gone_chats", input = Json)]
async fn gone_chats(ids: Vec<ChatId>) -> Result<Vec<ChatId>, Problem> {
    crate::remote::respond(|hub, viewer| async move {
        let mut gone = Vec::new();
        for id in ids.into_iter().take(MAX_CHATS) {
            gone.extend(
                matches!(hub.chat(&viewer, id).await, Err(hub::Error(model::error::AppError::NotFound))).then_some(id),
            );
        }
        Ok(gone)
    })
    .await
}

/// Those that were deleted, or are shared no longer.
pub async fn forget_gone() {
    let ids: Vec<ChatId> = order().iter().filter_map(|id| id.parse().ok()).collect();
    if !ids.is_empty() {
        gone_chats(ids).await.into_iter().flatten().for_each(forget);
    }
}
