use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    chat::Page,
    entry::{Answer, Entry},
    ids::{ChatId, EntryId, TurnId},
    live::{ChatUpdate, Row},
};

use crate::remote::Problem;
#[cfg(feature = "ssr")]
use crate::remote::respond;

#[server(prefix = "/ui", endpoint = "open_chat", input = Json)]
pub async fn open_chat(chat: String, at: Option<EntryId>) -> Result<ChatUpdate, Problem> {
    let chat = chat.parse().map_err(|_| model::error::AppError::NotFound);
    respond(|hub, viewer| async move { hub.open_chat(&viewer, chat?, at).await }).await
}

#[server(prefix = "/ui", endpoint = "earlier_rows", input = Json)]
pub async fn earlier_rows(chat: ChatId, cursor: String) -> Result<Page<Row>, Problem> {
    respond(|hub, viewer| async move { hub.earlier_rows(&viewer, chat, &cursor).await }).await
}

#[server(prefix = "/ui", endpoint = "whole_entry", input = Json)]
pub async fn whole_entry(chat: ChatId, entry: EntryId) -> Result<Entry, Problem> {
    respond(|hub, viewer| async move { Ok(hub.entry(&viewer, chat, entry).await?.entry) }).await
}

/// Each record is cut to what a dialog can show.
#[server(prefix = "/ui", endpoint = "raw_records", input = Json)]
pub async fn raw_records(chat: ChatId, entry: EntryId) -> Result<Vec<String>, Problem> {
    const SHOWN_BYTES: usize = 256 << 10;
    let cut = |record: String| match record.floor_char_boundary(SHOWN_BYTES) {
        end if end < record.len() => format!("{}…", &record[..end]),
        _ => record,
    };
    respond(|hub, viewer| async move { Ok(hub.raw_entry(&viewer, chat, entry).await?.into_iter().map(cut).collect()) })
        .await
}

#[server(prefix = "/ui", endpoint = "send_prompt", input = Json)]
pub async fn send_prompt(chat: ChatId, text: String, request: String) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.send_prompt(&viewer, chat, &text, Some(&request)).await.map(drop) }).await
}

#[server(prefix = "/ui", endpoint = "stop_turn", input = Json)]
pub async fn stop_turn(chat: ChatId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.stop(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "withdraw_prompt", input = Json)]
pub async fn withdraw_prompt(chat: ChatId, turn: TurnId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.withdraw(&viewer, chat, turn).await }).await
}

#[server(prefix = "/ui", endpoint = "answer_permission", input = Json)]
pub async fn answer_permission(chat: ChatId, request: EntryId, answer: Answer) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.answer(&viewer, chat, request, answer).await }).await
}
