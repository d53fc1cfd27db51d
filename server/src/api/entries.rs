use axum::{extract::State, http::StatusCode, response::Response};
use futures::{StreamExt, stream};
use model::{
    Millis,
    chat::{Chat, Page, StoredEntry, SubagentChat},
    entry::{
        Answer, AttachedFile, BlobRef, Body, Decision, EntryKind, Role, RuleScope, Todo, Tool, ToolKind, ToolStatus,
    },
    error::AppError,
    ids::{AgentId, BlobId, ChatId, EntryId},
    question::{Question, Values},
    usage::Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Problem, Query, Reply, files::download};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_entries))
        .routes(routes!(get_raw_entry))
        .routes(routes!(answer))
        .routes(routes!(export))
        .routes(routes!(get_blob))
}

#[derive(Serialize, ToSchema)]
struct Entry {
    id: EntryId,
    kind: EntryKind,
    /// For a tool call: its name and subject, and from the second line its output.
    text: String,
    agent_id: AgentId,
    role: Role,
    /// The account that sent a prompt from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    sender: Option<String>,
    /// Unix milliseconds.
    time: Option<Millis>,
    /// The whole of each text that was cut, to be fetched from `/chats/{id}/blobs/{blob}`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    downloads: Vec<BlobRef>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<BlobRef>,
    /// What was attached to a prompt, images too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<AttachedFile>,
    /// The model call behind a reply, or behind a step that had none.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<ModelCall>,
    /// For a tool call, and for a request to make one.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    todos: Option<Vec<Todo>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permission: Option<PermissionRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<Question>,
    /// For a handoff and a handback: all that crossed.
    #[serde(skip_serializing_if = "Option::is_none")]
    card: Option<model::handoff::Card>,
}

#[derive(Serialize, ToSchema)]
struct ModelCall {
    model: String,
    usage: Usage,
    cost_usd: Option<f64>,
    /// Null where the record has no times.
    tokens_per_second: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct ToolCall {
    name: String,
    kind: ToolKind,
    status: ToolStatus,
    input: String,
    diffs: Vec<FileDiff>,
    subagent_chat_id: Option<ChatId>,
}

#[derive(Serialize, ToSchema)]
struct FileDiff {
    path: String,
    patch: String,
}

#[derive(Serialize, ToSchema)]
struct PermissionRequest {
    /// Null while it waits for an answer.
    decision: Option<Decision>,
    /// What `always` would allow. Where this is null, it counts as `once`.
    rule: Option<RuleScope>,
}

impl Entry {
    fn page(hub::Entries { subagents, page }: hub::Entries) -> Page<Self> {
        page.map(|(entry, agent)| Self::new(entry, agent, &subagents))
    }

    fn new(StoredEntry { entry, cost_usd, .. }: StoredEntry, agent_id: AgentId, subagents: &[SubagentChat]) -> Self {
        let subagent_chat_id = subagents.iter().find(|child| child.was_started_by(&entry)).map(|child| child.id);
        let call = |call: model::usage::Call| ModelCall {
            tokens_per_second: call.tokens_per_second(),
            model: call.model,
            usage: call.usage,
            cost_usd,
        };
        let tool_call = |tool: Tool| ToolCall {
            name: tool.name,
            kind: tool.kind,
            status: tool.result.status,
            input: tool.input.shown,
            diffs: tool.diffs.into_iter().map(|diff| FileDiff { path: diff.path, patch: diff.patch.shown }).collect(),
            subagent_chat_id,
        };
        let mut shown = Self {
            id: entry.id,
            kind: entry.body.kind(),
            text: entry.body.plain(),
            agent_id,
            role: entry.role,
            sender: if let Body::Prompt(prompt) = &entry.body { prompt.sender.clone() } else { None },
            time: entry.time,
            downloads: entry.body.texts().iter().filter_map(|text| text.whole).collect(),
            images: Vec::new(),
            call: entry.call.map(call),
            tool: None,
            todos: None,
            permission: None,
            question: None,
            card: None,
            attachments: Vec::new(),
        };
        match entry.body {
            Body::Prompt(message) | Body::Reply(message) | Body::Thinking(message) => {
                (shown.images, shown.attachments) = (message.images, message.files)
            }
            Body::Question(question) => shown.question = Some(*question),
            Body::Tool(tool) => (shown.images, shown.tool) = (tool.result.images.clone(), Some(tool_call(*tool))),
            Body::Card(card) => shown.card = Some(*card),
            Body::Todos(todos) => shown.todos = Some(todos),
            Body::Permission(request) => {
                shown.permission = Some(PermissionRequest { decision: request.decision, rule: request.rule });
                shown.tool = Some(tool_call(request.tool));
            }
            Body::Notice(_) | Body::Error(_) => {}
        }
        shown
    }
}

/// The latest entries, oldest first
///
/// `next_cursor` leads to earlier ones.
#[utoipa::path(get, path = "/chats/{id}/entries", params(("id" = String, Path), Paging), responses((status = OK, body = Page<Entry>)))]
async fn list_entries(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Entry>> {
    Ok(Json(Entry::page(app.hub.entries(&viewer, id, paging.cursor(), paging.limit.unwrap_or(100)).await?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportAs {
    /// `markdown` by default, or `json`.
    format: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes a file that is written an entry at a time")]
struct Export {
    chat: Chat,
    entries: Vec<Entry>,
}

/// The whole chat as a file
///
/// No text in it is cut. Images and attachments are named, and not included.
#[utoipa::path(get, path = "/chats/{id}/export", params(("id" = String, Path), ExportAs), responses((status = OK, content((String = "text/markdown"), (Export = "application/json")))))]
async fn export(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(asked): Query<ExportAs>,
) -> Result<Response, Problem> {
    let source = app.hub.export(&viewer, id).await?;
    let name = model::text::one_line(&source.chat.title, 60).replace('…', "");
    let (extension, opening, closing) = match asked.format.unwrap_or_default().to_lowercase().as_str() {
        "" | "markdown" | "md" => ("md", source.markdown_heading(), ""),
        "json" => {
            let chat = serde_json::to_string_pretty(&source.chat).map_err(hub::Error::from)?;
            ("json", format!("{{\n\"chat\": {chat},\n\"entries\": ["), "\n]\n}\n")
        }
        _ => return Err(AppError::Invalid("`format` is `markdown` or `json`".into()).into()),
    };
    let entries = stream::try_unfold((source, None), move |(mut source, role_before)| async move {
        let Some((stored, agent)) = source.next_entry().await? else { return Ok::<_, AppError>(None) };
        let role = stored.entry.role;
        let text = if extension == "md" {
            hub::markdown(&stored.entry, role_before)
        } else {
            let entry = serde_json::to_string_pretty(&Entry::new(stored, agent, &source.subagents));
            format!("{}\n{}", if role_before.is_some() { "," } else { "" }, entry.map_err(hub::Error::from)?)
        };
        Ok(Some((text, (source, Some(role)))))
    });
    // An error breaks the connection, so that a cut file cannot pass for a whole one.
    let file = stream::iter([Ok(opening)]).chain(entries).chain(stream::iter([Ok(closing.to_owned())]));
    Ok(download(Some(&format!("{name}.{extension}")), Vec::new()).map(|_| axum::body::Body::from_stream(file)))
}

/// The transcript's records for an entry, as they were on disk
///
/// A record that is not JSON is given as a string.
#[utoipa::path(get, path = "/chats/{id}/entries/{entry}/raw", params(("id" = String, Path), ("entry" = String, Path)), responses((status = OK, body = Vec<Object>)))]
async fn get_raw_entry(
    State(app): State<App>,
    viewer: SignedIn,
    Path((id, entry)): Path<(ChatId, EntryId)>,
) -> Reply<Vec<Box<RawValue>>> {
    let as_json = |record: &String| serde_json::from_str(record).or_else(|_| serde_json::value::to_raw_value(record));
    let records: Result<_, _> = app.hub.raw_entry(&viewer, id, entry).await?.iter().map(as_json).collect();
    Ok(Json(records.map_err(hub::Error::from)?))
}

#[derive(Deserialize, ToSchema)]
struct Given {
    /// For a permission request. `deny` also skips a question.
    answer: Option<Answer>,
    /// For a question, by the keys of its fields: the ids of the chosen options, or the text.
    #[schema(value_type = Option<std::collections::BTreeMap<String, Vec<String>>>)]
    values: Option<Values>,
}

/// Answer a permission request or a question
///
/// The first answer wins, and a later one gets 409.
#[utoipa::path(post, path = "/chats/{id}/entries/{entry}/answer", params(("id" = String, Path), ("entry" = String, Path)), request_body = Given, responses((status = NO_CONTENT)))]
async fn answer(
    State(app): State<App>,
    viewer: SignedIn,
    Path((id, entry)): Path<(ChatId, EntryId)>,
    Json(given): Json<Given>,
) -> Done {
    match (given.answer, given.values) {
        (Some(answer), None) => app.hub.answer(&viewer, id, entry, answer).await?,
        (None, Some(values)) => app.hub.reply(&viewer, id, entry, values).await?,
        _ => return Err(AppError::Invalid("give either `answer` or `values`".into()).into()),
    }
    Ok(StatusCode::NO_CONTENT)
}

/// An image, an attachment, or the whole of a text that was cut
#[utoipa::path(get, path = "/chats/{id}/blobs/{blob}", params(("id" = String, Path), ("blob" = String, Path)), responses((status = OK, content_type = "application/octet-stream")))]
async fn get_blob(
    State(app): State<App>,
    viewer: SignedIn,
    Path((id, blob)): Path<(ChatId, BlobId)>,
) -> Result<Response, Problem> {
    let hub::Download { media_type, bytes } = app.hub.blob(&viewer, id, blob).await?;
    Ok(download(media_type.starts_with("text/").then(|| format!("{blob}.txt")).as_deref(), bytes))
}
