//! `/api/v1`: thin callers of the hub's operations. The OpenAPI document is generated from these handlers.

mod account;
mod agents;
mod alerts;
mod bots;
mod chats;
mod continuing;
mod entries;
mod files;
mod fleet;
mod handoff;
mod jobs;
mod labels;
mod mcp;
mod people;
mod problem;
mod queue;
mod reports;
mod skills;
mod tasks;
mod voice;
mod workspace;

use axum::{
    Router,
    extract::{FromRequest, FromRequestParts},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use model::error::AppError;
pub use problem::Problem;
use serde::{Deserialize, Serialize};
use utoipa::{
    IntoParams, OpenApi,
    openapi::{
        ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;
pub use voice::Transcriber;

use crate::web::App;

type Reply<T> = Result<Json<T>, Problem>;
type Done = Result<StatusCode, Problem>;

#[derive(OpenApi)]
#[openapi(
    info(title = "MultiAgent", description = "Every AI agent's chats in one list."),
    security(("token" = [])),
    components(schemas(Problem, model::analytics::UsageGrouping))
)]
struct Document;

pub fn routes() -> Router<App> {
    let parts = [
        chats::routes(),
        entries::routes(),
        continuing::routes(),
        jobs::routes(),
        workspace::routes(),
        files::routes(),
        agents::routes(),
        queue::routes(),
        handoff::routes(),
        skills::routes(),
        mcp::routes(),
        tasks::routes(),
        bots::routes(),
        labels::routes(),
        reports::routes(),
        account::routes(),
        fleet::routes(),
        people::routes(),
        alerts::routes(),
        voice::routes(),
    ];
    let (router, mut document) = parts
        .into_iter()
        .fold(OpenApiRouter::with_openapi(Document::openapi()), OpenApiRouter::merge)
        .split_for_parts();
    document.info.license = None;
    document.servers = Some(vec![utoipa::openapi::Server::new(model::urls::Urls.path("/api/v1"))]);
    // OpenAPI has no mark for a parameter that takes the rest of the path.
    document.paths.paths = std::mem::take(&mut document.paths.paths)
        .into_iter()
        .map(|(path, item)| (path.replace("{*", "{"), item))
        .collect();
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let body = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure = ResponseBuilder::new().description("What went wrong").content(problem::MEDIA_TYPE, body).build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    let router = router.route("/openapi.json", get(axum::Json(document))).method_not_allowed_fallback(async || {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
    });
    Router::new().nest("/api/v1", router).route("/api/{*unknown}", any(async || Problem::from(AppError::NotFound)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// From 1 to 200.
    limit: Option<u64>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Paging {
    fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }

    /// A page of a list that is held whole.
    fn of<T>(&self, all: Vec<T>) -> Reply<model::chat::Page<T>> {
        let skip: usize = self.cursor().map_or(Ok(0), str::parse).map_err(|_| AppError::BadCursor)?;
        let limit = self.limit.unwrap_or(model::chat::MAX_PAGE).clamp(1, model::chat::MAX_PAGE) as usize;
        let next_cursor =
            Some(skip.saturating_add(limit)).filter(|next| *next < all.len()).map(|next| next.to_string());
        Ok(Json(model::chat::Page { items: all.into_iter().skip(skip).take(limit).collect(), next_cursor }))
    }
}

// These fail with a `Problem` where axum's own would answer in plain text.

#[derive(FromRequest)]
#[from_request(via(axum::Json), rejection(Problem))]
struct Json<T>(T);

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Query), rejection(Problem))]
struct Query<T>(T);

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Path), rejection(Problem))]
struct Path<T>(T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}
