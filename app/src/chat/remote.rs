use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    chat::{NewPrompt, Page, Upload},
    entry::{Answer, Entry},
    ids::{AgentId, ChatId, EntryId, TurnId},
    job::Job,
    live::{ChatUpdate, Row},
    question::Values,
};

use crate::remote::Problem;
#[cfg(feature = "ssr")]
use crate::remote::{respond, respond_to_anyone};

#[server(prefix = "/ui", endpoint = "open_chat", input = Json)]
pub async fn open_chat(chat: String, at: Option<EntryId>) -> Result<ChatUpdate, Problem> {
    let chat = chat.parse().map_err(|_| model::error::AppError::NotFound);
    respond(|hub, viewer| async move { hub.open_chat(&viewer, chat?, at).await }).await
}

#[server(prefix = "/ui", endpoint = "earlier_rows", input = Json)]
pub async fn earlier_rows(chat: ChatId, cursor: String) -> Result<Page<Row>, Problem> {
    respond(|hub, viewer| async move { hub.earlier_rows(&viewer, chat, &cursor).await }).await
}

#[server(prefix = "/ui", endpoint = "later_rows", input = Json)]
pub async fn later_rows(chat: ChatId, cursor: String) -> Result<Page<Row>, Problem> {
    respond(|hub, viewer| async move { hub.later_rows(&viewer, chat, &cursor).await }).await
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
pub async fn send_prompt(chat: ChatId, prompt: NewPrompt) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.send_prompt(&viewer, chat, prompt).await.map(drop) }).await
}

#[server(prefix = "/ui", endpoint = "stop_turn", input = Json)]
pub async fn stop_turn(chat: ChatId, turn: TurnId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.stop_turn(&viewer, chat, turn).await }).await
}

#[server(prefix = "/ui", endpoint = "withdraw_prompt", input = Json)]
pub async fn withdraw_prompt(chat: ChatId, turn: TurnId) -> Result<Vec<Upload>, Problem> {
    respond(|hub, viewer| async move { hub.withdraw(&viewer, chat, turn).await }).await
}

#[server(prefix = "/ui", endpoint = "withdraw_request", input = Json)]
pub async fn withdraw_request(chat: ChatId, request_id: String) -> Result<Option<Vec<Upload>>, Problem> {
    respond(|hub, viewer| async move { hub.withdraw_request(&viewer, chat, &request_id).await }).await
}

#[server(prefix = "/ui", endpoint = "list_jobs", input = Json)]
pub async fn list_jobs(chat: ChatId) -> Result<Vec<Job>, Problem> {
    respond(|hub, viewer| async move { hub.jobs(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "stop_job", input = Json)]
pub async fn stop_job(chat: ChatId, job: String) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.stop_job(&viewer, chat, &job).await }).await
}

#[server(prefix = "/ui", endpoint = "trust_folder", input = Json)]
pub async fn trust_folder(chat: ChatId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.trust_folder(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "answer_permission", input = Json)]
pub async fn answer_permission(chat: ChatId, request: EntryId, answer: Answer) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.answer(&viewer, chat, request, answer).await }).await
}

#[server(prefix = "/ui", endpoint = "answer_question", input = Json)]
pub async fn answer_question(chat: ChatId, question: EntryId, values: Values) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.reply(&viewer, chat, question, values).await }).await
}

#[server(prefix = "/ui", endpoint = "retry_turn", input = Json)]
pub async fn retry_turn(chat: ChatId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.retry(&viewer, chat).await.map(drop) }).await
}

#[server(prefix = "/ui", endpoint = "fork_chat", input = Json)]
pub async fn fork_chat(chat: ChatId, entry: EntryId) -> Result<ChatId, Problem> {
    respond(|hub, viewer| async move { Ok(hub.fork(&viewer, chat, entry).await?.id) }).await
}

#[server(prefix = "/ui", endpoint = "fetch_recap", input = Json)]
pub async fn fetch_recap(chat: ChatId) -> Result<String, Problem> {
    respond(|hub, viewer| async move { hub.recap(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "pass_chat", input = Json)]
pub async fn pass_chat(chat: ChatId, agent: AgentId, folder: String) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.pass_chat(&viewer, chat, agent, Some(folder)).await.map(drop) }).await
}

#[server(prefix = "/ui", endpoint = "resume_command", input = Json)]
pub async fn resume_command(chat: ChatId) -> Result<String, Problem> {
    respond(|hub, viewer| async move { hub.resume_command(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "take_back", input = Json)]
pub async fn take_back(chat: ChatId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.take_back(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "timeline", input = Json)]
pub async fn timeline(chat: String) -> Result<(model::chat::Chat, Vec<model::handoff::Leg>), Problem> {
    respond(|hub, viewer| async move {
        let id = chat.parse().map_err(|_| model::error::AppError::NotFound)?;
        Ok((hub.chat(&viewer, id).await?, hub.timeline(&viewer, id).await?))
    })
    .await
}

// The endpoints that begin with `guest_` need no sign-in.

/// The name of the agent, if it has a widget.
#[server(prefix = "/ui", endpoint = "guest_widget", input = Json)]
pub async fn guest_widget(agent: String) -> Result<(AgentId, String), Problem> {
    respond_to_anyone(|hub| async move {
        let agent = agent.parse().map_err(|_| model::error::AppError::NotFound)?;
        Ok((agent, hub.open_widget(agent).await?.0))
    })
    .await
}

#[server(prefix = "/ui", endpoint = "guest_start", input = Json)]
pub async fn guest_start(agent: AgentId, prompt: NewPrompt) -> Result<String, Problem> {
    respond_to_anyone(|hub| async move { hub.start_as_guest(agent, prompt).await }).await
}

#[server(prefix = "/ui", endpoint = "guest_open", input = Json)]
pub async fn guest_open(token: String) -> Result<ChatUpdate, Problem> {
    respond_to_anyone(|hub| async move { hub.open_as_guest(&token).await }).await
}

#[server(prefix = "/ui", endpoint = "guest_earlier", input = Json)]
pub async fn guest_earlier(token: String, cursor: String) -> Result<Page<Row>, Problem> {
    respond_to_anyone(|hub| async move { hub.earlier_as_guest(&token, &cursor).await }).await
}

#[server(prefix = "/ui", endpoint = "guest_send", input = Json)]
pub async fn guest_send(token: String, prompt: NewPrompt) -> Result<(), Problem> {
    respond_to_anyone(|hub| async move { hub.send_as_guest(&token, prompt).await }).await
}

#[server(prefix = "/ui", endpoint = "guest_stop", input = Json)]
pub async fn guest_stop(token: String) -> Result<(), Problem> {
    respond_to_anyone(|hub| async move { hub.stop_as_guest(&token).await }).await
}
